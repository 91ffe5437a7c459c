//! The scale with the least squared error, in one pass over the data.
//!
//! Raising the scale by one only adds points to the grid that values round to, until some overflow. So each
//! value's error changes at just a few scales: where it leaves zero, at each subnormal bit that it gains, and
//! from where it overflows. Those changes are summed for each scale, which makes a tie an exact zero.

use super::float::power_of_two;
use super::outline::{HIGHEST, LOWEST, Outline};
use super::{Float, Format, Log2Scale, Overflow};

const SCALES: usize = (HIGHEST - LOWEST + 1) as usize;

/// Finds the scale in `-31..=31` with the least mean squared error over the finite values that it is shown.
///
/// It takes the middle one among ties, rounding down, so zeros or no values at all give 0. Under
/// [`Overflow::Nan`] no value overflows at the chosen scale, unless one does at every scale.
/// For a single slice, use [`Encoder::with_auto_scale`](super::Encoder::with_auto_scale).
#[derive(Clone, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct ScaleSearch {
    format: Format,
    overflow: Overflow,
    /// All that is needed if no value may overflow.
    outline: Outline,
    scales: [AtScale; SCALES],
}

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
struct AtScale {
    /// The squared error here less that one scale below, over the values that did not overflow there.
    change: f64,
    /// The number and the sum of the magnitudes that first overflow here.
    overflows: f64,
    overflow_sum: f64,
}

/// What a [`ScaleSearch`] would find. With all the values at hand, their errors seldom need to be summed.
pub(super) fn of_slice<F: Float>(format: Format, overflow: Overflow, values: &[F]) -> Log2Scale {
    let mut outline = Outline::new(format);
    outline.add(values);
    if overflow == Overflow::Nan || !outline.may_gain_by_saturating(values.len()) {
        return outline.best();
    }
    let mut search = ScaleSearch::new(format, overflow);
    search.add(values);
    search.best()
}

fn square(x: f64) -> f64 {
    x * x
}

impl ScaleSearch {
    /// A search that has seen no values.
    #[inline]
    pub const fn new(format: Format, overflow: Overflow) -> Self {
        Self {
            format,
            overflow,
            scales: [AtScale {
                change: 0.0,
                overflows: 0.0,
                overflow_sum: 0.0,
            }; SCALES],
            outline: Outline::new(format),
        }
    }

    /// Takes more values into account.
    pub fn add<F: Float>(&mut self, values: &[F]) {
        if self.overflow == Overflow::Nan {
            return self.outline.add(values);
        }
        let fraction_bits = self.format.fraction_bits() as i32;
        let largest = self.largest_at(0);
        for value in values {
            let magnitude = value.widen().abs();
            // A smaller value is zero at every scale, and a larger one overflows at every scale.
            if !(1e-20..=f64::MAX).contains(&magnitude) {
                continue;
            }
            let magnitude = magnitude.min(1e100);
            let exponent = (magnitude.to_bits() >> 52) as i32 - 1023;
            let first_normal = self.format.min_exponent() - exponent;
            let rounded_without = |lost_bits: i32| {
                let anchor = power_of_two(exponent - fraction_bits + lost_bits + 52);
                (magnitude + anchor) - anchor
            };
            let rounded = rounded_without(0);
            let least_error = square(magnitude - rounded);

            let mut error = least_error;
            for lost_bits in 0..fraction_bits + 2 {
                let error_below = square(magnitude - rounded_without(lost_bits + 1));
                let index = (first_normal - lost_bits - LOWEST) as usize;
                if let Some(scale) = self.scales.get_mut(index) {
                    scale.change += error - error_below;
                }
                error = error_below;
            }

            // The difference of the bits counts how many doublings keep `rounded` within `largest`.
            let first_overflow =
                ((largest.to_bits() as i64 - rounded.to_bits() as i64) >> 52) as i32 + 1;
            let first_overflow = first_overflow.max(LOWEST);
            let saturated = self.largest_at(first_overflow);
            if let Some(scale) = self.scales.get_mut((first_overflow - LOWEST) as usize) {
                scale.change += square(magnitude - saturated) - least_error;
                scale.overflows += 1.0;
                scale.overflow_sum += magnitude;
            }
        }
    }

    /// The input magnitude that gets the largest code at this scale.
    fn largest_at(&self, scale: i32) -> f64 {
        self.format.largest() * power_of_two(-scale)
    }

    /// The best scale for the values so far.
    pub fn best(&self) -> Log2Scale {
        if self.overflow == Overflow::Nan {
            return self.outline.best();
        }
        let (mut first, mut last) = (LOWEST, LOWEST);
        // Measured from the best error so far, so that large early gains cannot hide small later ones.
        let mut excess = 0.0;
        let (mut overflows, mut overflow_sum) =
            (self.scales[0].overflows, self.scales[0].overflow_sum);
        for (scale, here) in (LOWEST..).zip(&self.scales).skip(1) {
            // Each value that had saturated already now falls short by this much more.
            let drop = self.largest_at(scale);
            excess += here.change + drop * (2.0 * overflow_sum - 3.0 * drop * overflows);
            overflows += here.overflows;
            overflow_sum += here.overflow_sum;
            if excess < 0.0 {
                (first, last, excess) = (scale, scale, 0.0);
            } else if excess == 0.0 && last == scale - 1 {
                last = scale;
            }
        }
        Log2Scale::from_low_bits((first + last).div_euclid(2) as u8)
    }
}
