//! What rounding does to one operand of a product.

use std::collections::BTreeMap;

use serde::Serialize;

use super::data::Data;
use crate::Result;
use crate::compiler::ir::Probe;
use crate::fp8::Format;

/// Sums over the finite elements of an operand that are not zero, and over all the passes of any loop.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Operand {
    /// The index of its product among those that were asked for.
    pub product: usize,
    /// 0 for the left, and 1 for the right or the kernel.
    pub side: usize,
    /// Whether it is the same in every run.
    pub is_weight: bool,
    /// The largest magnitude.
    pub peak: f32,
    /// The sum of their squares.
    pub signal: f64,
    /// The sum of the squares of their errors.
    pub noise: f64,
    /// How many are beyond the format's largest value.
    pub clipped: u64,
    /// How many become zero.
    pub flushed: u64,
    /// How many, once scaled, are from each power of two up to the next.
    pub binades: BTreeMap<i32, u64>,
    /// How many other elements are infinite or NaN.
    pub not_finite: u64,
}

impl Operand {
    pub(super) fn new(
        Probe {
            product,
            side,
            is_weight,
        }: Probe,
    ) -> Self {
        Self {
            product,
            side,
            is_weight,
            ..Self::default()
        }
    }

    /// Takes in the operands of a probe.
    pub(super) fn add(&mut self, exact: &Data, rounded: &Data, units: &Data) -> Result<()> {
        const EXPONENT_BIAS: i32 = 127;
        let largest = Format::of(rounded.ty.dtype)
            .map_or(half::f16::MAX.to_f32(), |format| format.largest() as f32);
        let mut by_exponent = [0; 256];
        let (exact, rounded) = (exact.floats()?, rounded.floats()?);
        for ((&exact, &rounded), &unit) in exact
            .iter()
            .zip(&*rounded)
            .zip(units.elements::<f32>().iter().cycle())
        {
            self.not_finite += u64::from(!exact.is_finite());
            if exact == 0.0 || !exact.is_finite() {
                continue;
            }
            let scaled = (exact / unit).abs();
            self.peak = self.peak.max(exact.abs());
            self.signal += f64::from(exact).powi(2);
            self.noise += (f64::from(rounded) * f64::from(unit) - f64::from(exact)).powi(2);
            self.clipped += u64::from(scaled > largest);
            self.flushed += u64::from(rounded == 0.0);
            by_exponent[usize::from((scaled.to_bits() >> 23) as u8)] += 1;
        }
        for (exponent, count) in (-EXPONENT_BIAS..)
            .zip(by_exponent)
            .filter(|&(_, count)| count > 0)
        {
            *self.binades.entry(exponent).or_default() += count;
        }
        Ok(())
    }
}
