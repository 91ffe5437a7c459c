//! Showing the evaluator what rounding would do to a product's operands.

use super::super::elementwise::cast;
use super::decoded::decoded;
use super::{Contraction, Operands};
use crate::DataType::Float32;
use crate::Result;
use crate::compiler::build::Builder;
use crate::compiler::ir::{Op, Probe};
use crate::fp8::Format;

impl Contraction {
    /// An operand that was fp8 already has no probe.
    pub(super) fn probe(self, b: &mut Builder, given: Operands, product: usize) -> Result<()> {
        let Some(narrow) = self.product.rounding else {
            return Ok(());
        };
        for (side, x) in given.arrays().into_iter().enumerate() {
            if decoded(b, x, &[])?.is_some() {
                continue;
            }
            let coded = Format::of(narrow)
                .map(|format| self.coded(b, given, side, format))
                .transpose()?;
            let (rounded, unit) = match coded.flatten() {
                Some(coded) => (coded.codes, coded.unit(b)?),
                None => (cast(b, x, narrow)?, b.full(Float32, &[], 1.0)?),
            };
            let unit = if b.elements(unit) == 1 {
                unit
            } else {
                b.expand(unit, &b.shape(x))?
            };
            let probe = Probe {
                product,
                side,
                is_weight: b.is_steady(x),
            };
            b.push(Op::Probe(probe), &[x, rounded, unit], Vec::new())?;
        }
        Ok(())
    }
}
