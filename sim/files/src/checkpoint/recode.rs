//! Casting fp8 to its own format or to that format's twin, with every value kept.
//!
//! Graphcore's formats have a bias one higher than their OCP twins, so a code means half as much there, and doubling
//! the scale makes up for it. The other way needs a choice for each scale, as the OCP's formats spend their top codes on
//! NaN and infinity: halving the scale has no room for the largest values, and keeping it none for the smallest.

use quartile_core::fp8::{BlockScale, Encoder, Format};

use super::grid::Grid;
use super::loss::Loss;
use super::scaling::Factors;
use super::values::{Bytes, CHUNK, code_values};
use crate::Result;
use crate::writer::Writer;

/// The format with the same numbers of exponent and fraction bits.
pub(super) fn twin(format: Format) -> Format {
    match format {
        Format::F143 => Format::E4M3Fn,
        Format::E4M3Fn => Format::F143,
        Format::F152 => Format::E5M2,
        _ => Format::F152,
    }
}

pub(super) fn is_graphcores(format: Format) -> bool {
    matches!(format, Format::F143 | Format::F152)
}

/// What each code becomes if its value is multiplied by 2^`shift`, and its scale divided by that.
struct Table {
    shift: i32,
    codes: [u8; 256],
    /// What each new code stands for, under the old scale.
    results: [f64; 256],
}

impl Table {
    fn new(values: [f64; 256], to: Format, shift: i32) -> Self {
        let factor = 2_f64.powi(shift);
        let codes = values.map(|value| Encoder::new(to).encode(value * factor));
        let meanings = code_values(to);
        Self {
            shift,
            codes,
            results: codes.map(|code| meanings[usize::from(code)] / factor),
        }
    }
}

pub(super) struct Recoding<'a> {
    grid: &'a Grid,
    values: [f64; 256],
    /// The second is for the scales whose codes the first would round.
    tables: [Table; 2],
    /// For each scale, the index of its table.
    choices: Vec<u8>,
}

/// Whether [`Recoding::choose_tables`] has anything to choose, and so must read the codes first.
pub(super) fn has_choices(from: Format, to: Format) -> bool {
    is_graphcores(from) && !is_graphcores(to)
}

impl<'a> Recoding<'a> {
    pub fn new(from: Format, to: Format, grid: &'a Grid) -> Self {
        let values = code_values(from);
        let halves = !is_graphcores(from) && is_graphcores(to);
        let shifts = if halves { [-1, -1] } else { [0, 1] };
        let scales = grid.counts().into_iter().fold(1, usize::saturating_mul);
        Self {
            grid,
            values,
            tables: shifts.map(|shift| Table::new(values, to, shift)),
            choices: vec![0; scales.max(1)],
        }
    }

    pub fn choose_tables(&mut self, codes: Bytes) -> Result<()> {
        let is_rounded: [bool; 256] = std::array::from_fn(|code| {
            self.values[code].is_finite() && self.tables[0].results[code] != self.values[code]
        });
        for_each_run(codes, self.grid, |scale, codes| {
            if codes.iter().any(|&code| is_rounded[usize::from(code)]) {
                self.choices[scale] = 1;
            }
            Ok(())
        })
    }

    /// The power of two that the values under this scale are multiplied by.
    pub fn shift(&self, scale: usize) -> i32 {
        self.tables[usize::from(self.choices[scale])].shift
    }

    /// Undoes the shifts in the scales. It fails if one would leave the range of its type.
    pub fn rescale(&self, factors: &mut Factors) -> Option<()> {
        match factors {
            Factors::Floats(floats) => {
                let is_single = |factor: f64| f64::from(factor as f32) == factor;
                for (scale, factor) in floats.iter_mut().enumerate() {
                    let new = *factor / 2_f64.powi(self.shift(scale));
                    if !new.is_finite() || (is_single(*factor) && !is_single(new)) {
                        return None;
                    }
                    *factor = new;
                }
            }
            Factors::Exponents(bytes) => {
                let nan = BlockScale::NAN.to_bits();
                for (scale, byte) in bytes
                    .iter_mut()
                    .enumerate()
                    .filter(|(_, byte)| **byte != nan)
                {
                    let new = u8::try_from(i32::from(*byte) - self.shift(scale));
                    *byte = new.ok().filter(|&new| new != nan)?;
                }
            }
        }
        Some(())
    }

    pub fn write(&self, codes: Bytes, writer: &mut Writer) -> Result<Loss> {
        let mut histograms = [[0; 256]; 2];
        let mut results = Vec::new();
        for_each_run(codes, self.grid, |scale, codes| {
            let choice = usize::from(self.choices[scale]);
            results.clear();
            for &code in codes {
                histograms[choice][usize::from(code)] += 1;
                results.push(self.tables[choice].codes[usize::from(code)]);
            }
            writer.write(&results)
        })?;
        let mut loss = Loss::default();
        for (table, histogram) in self.tables.iter().zip(histograms) {
            for (code, times) in histogram.into_iter().enumerate() {
                loss.add(self.values[code], table.results[code], times);
            }
        }
        Ok(loss)
    }
}

/// Visits all the codes in order, in runs that share a scale, with the index of that scale.
fn for_each_run(
    mut bytes: Bytes,
    grid: &Grid,
    mut visit: impl FnMut(usize, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut position = 0;
    while let Some(mut codes) = bytes.next(CHUNK)? {
        while !codes.is_empty() {
            let (scale, length) = grid.run_at(position);
            let (run, rest) = codes.split_at(length.min(codes.len()));
            visit(scale, run)?;
            position += run.len();
            codes = rest;
        }
    }
    Ok(())
}
