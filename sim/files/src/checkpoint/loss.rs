//! What a cast loses: its noise, and the values that do not survive.

use half::bf16;
use half::slice::HalfFloatSliceExt;
use quartile_core::fp8::Counts;

use super::sums::{GROUP, Summed, Sums};
use super::values::Chunk;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Loss {
    /// The sums of the squares of the values and of their errors, where both value and result are finite.
    signal: f64,
    noise: f64,
    /// A result does not show that its value saturated, so the cast itself adds those to `overflowed`.
    pub counts: Counts,
    /// The finite values that are not zero.
    pub non_zero: u64,
    /// The finite values that became NaN or infinite.
    pub spoiled: u64,
    pub infinities_to_nan: u64,
    pub infinities_clipped: u64,
}

/// Room for a chunk's codes, decoded again. Rounding a `bf16` gives one, and those are quicker to make and to read.
#[derive(Default)]
pub(super) struct Results {
    halves: Vec<bf16>,
    singles: Vec<f32>,
}

/// Where to decode a chunk's codes to.
pub(super) enum Room<'a> {
    Halves(&'a mut [bf16]),
    Singles(&'a mut [f32]),
}

impl Results {
    pub fn room(&mut self, values: Chunk, count: usize) -> Room<'_> {
        if let Chunk::Bf16(_) = values {
            self.halves.resize(count, bf16::ZERO);
            return Room::Halves(&mut self.halves);
        }
        self.singles.resize(count, 0.0);
        Room::Singles(&mut self.singles)
    }
}

impl Loss {
    /// For this many elements with the same value.
    #[inline]
    pub fn add(&mut self, value: f64, result: f64, times: u64) {
        let error = value - result;
        if error.is_finite() {
            self.signal += value * value * times as f64;
            self.noise += error * error * times as f64;
            self.non_zero += times * u64::from(value != 0.0);
            self.counts.zeroed += times * u64::from((value != 0.0) & (result == 0.0));
        } else if value.is_nan() {
            self.counts.nan += times;
        } else if value.is_infinite() {
            self.counts.infinite += times;
            self.infinities_to_nan += times * u64::from(result.is_nan());
            self.infinities_clipped += times * u64::from(result.is_finite());
        } else {
            self.counts.overflowed += times;
            self.spoiled += times;
        }
    }

    pub fn add_chunk(&mut self, values: Chunk, results: &Results) {
        match values {
            Chunk::F32(values) => self.add_summed(values, &results.singles),
            Chunk::Bf16(values) => self.add_summed(values, &results.halves),
            Chunk::F16(values) => {
                let mut singles = [0.0; 4096];
                for (values, results) in values
                    .chunks(singles.len())
                    .zip(results.singles.chunks(singles.len()))
                {
                    let singles = &mut singles[..values.len()];
                    values.convert_to_f32_slice(singles);
                    self.add_summed(singles, results);
                }
            }
            Chunk::F64(values) => values
                .iter()
                .zip(&results.singles)
                .for_each(|(&value, &result)| self.add(value, result.into(), 1)),
        }
    }

    /// Sums in `f32` lanes, unless something overflows, underflows or is not finite.
    fn add_summed<F: Summed + Into<f64>>(&mut self, values: &[F], results: &[F]) {
        // Longer sums would lose their last terms.
        const LONGEST: usize = 1 << 13;
        for (values, results) in values.chunks(LONGEST).zip(results.chunks(LONGEST)) {
            let groups = values.as_chunks().0;
            let Sums {
                signal,
                noise,
                non_zero,
                zeroed,
            } = Sums::of(groups, results.as_chunks().0);
            let mut summed = 0;
            if (signal + noise).is_finite() && signal > 1e-20 {
                self.signal += signal;
                self.noise += noise;
                self.non_zero += non_zero;
                self.counts.zeroed += zeroed;
                summed = groups.len() * GROUP;
            }
            for (&value, &result) in values[summed..].iter().zip(&results[summed..]) {
                self.add(value.into(), result.into(), 1);
            }
        }
    }

    /// The sign of a zero does not count.
    pub fn changes_finite_values(self) -> bool {
        self.noise != 0.0 || self.counts.overflowed + self.counts.zeroed > 0
    }

    pub fn is_exact(self) -> bool {
        !self.changes_finite_values() && self.infinities_to_nan + self.infinities_clipped == 0
    }

    pub fn decibels(self) -> Option<f64> {
        (self.signal > 0.0)
            .then(|| 10.0 * (self.signal / self.noise).log10())
            .filter(|decibels| !decibels.is_nan())
    }
}
