//! Products in fp8: the scales at which their codes are multiplied, and how those are undone.

use super::super::elementwise::{binary, cast, clamp, with_number};
use super::decoded::{Decoded, decoded};
use super::rounding::{Coded, LARGEST_EXPONENT, as_whole, by_rows, power_of_two};
use super::{Contraction, Operands};
use crate::DataType::{Float16, Float32, Int32};
use crate::Result;
use crate::compiler::build::Builder;
use crate::compiler::ir::Value;
use crate::fp8::Format;
use crate::vertex::BinaryOp;

const BLOCKS_ARE_DECODED: &str = "an fp8 operand with scales for its blocks is decoded before its product, at that cost: the fp8 unit can take one scale for a tensor, or for each of its rows";

impl Contraction {
    pub(super) fn in_fp8(self, b: &mut Builder, given: Operands, format: Format) -> Result<Value> {
        let coded = match [
            self.coded(b, given, 0, format)?,
            self.coded(b, given, 1, format)?,
        ] {
            [Some(left), Some(right)] => [left, right],
            partly => return self.beside_blocks(b, given, partly),
        };
        self.at_safe_scale(b, given, coded)
    }

    /// One side as codes. There are none for one that has scales for its blocks.
    pub(super) fn coded(
        self,
        b: &mut Builder,
        given: Operands,
        side: usize,
        format: Format,
    ) -> Result<Option<Coded>> {
        let (x, summed) = (given.sides[side].array, given.summed_axes(b, side));
        Ok(Some(match (decoded(b, x, &summed)?, b.is_steady(x)) {
            (Some(Decoded::Blocks), _) => return Ok(None),
            (Some(Decoded::Codes(coded)), _) => coded,
            (None, true) if self.product.has_row_scales => by_rows(b, x, format, &summed)?,
            (None, true) => as_whole(b, x, format, None)?,
            (None, false) => as_whole(b, x, format, self.product.fixed_scales[side])?,
        }))
    }

    /// The other side is rounded, and both are then multiplied as wide floats.
    fn beside_blocks(
        self,
        b: &mut Builder,
        mut given: Operands,
        coded: [Option<Coded>; 2],
    ) -> Result<Value> {
        for (side, coded) in given.sides.iter_mut().zip(coded) {
            if let Some(coded) = coded {
                let codes = cast(b, coded.codes, Float32)?;
                let unit = coded.unit(b)?;
                side.array = binary(b, BinaryOp::Mul, codes, unit)?;
            }
        }
        let result = if self.result == Float16 {
            Float16
        } else {
            Float32
        };
        Self {
            note: Some(BLOCKS_ARE_DECODED),
            ..self
        }
        .of_floats(b, given, self.natural, result)
    }

    /// The exponent at which to read codes, so that no sum of `float16` can overflow. Sums of `float32` never do.
    fn safe_scale(self, b: &Builder, given: Operands, codes: Value) -> i32 {
        const LOG2_LARGEST_SUM: i32 = 15;
        if !self.product.has_half_partials {
            return 0;
        }
        let log2_depth = given.depth(b).next_power_of_two().ilog2() as i32;
        let log2_codes = Format::of(b.dtype(codes))
            .map_or(0, |format| (format.largest() as f32).log2().ceil() as i32);
        ((LOG2_LARGEST_SUM - log2_depth).div_euclid(2) - log2_codes).max(-32)
    }

    /// The codes are read at a scale at which no sum can overflow, and the result is scaled back in `float32`.
    fn at_safe_scale(self, b: &mut Builder, given: Operands, coded: [Coded; 2]) -> Result<Value> {
        let mut codes = Operands::new(coded.map(|operand| operand.codes), given.slides);
        let mut exponent = b.zeros(Int32, &[])?;
        for (side, operand) in codes.sides.iter_mut().zip(coded) {
            let read_at = b.full(Int32, &[], self.safe_scale(b, given, operand.codes).into())?;
            side.log2_scale = Some(read_at);
            let in_all = binary(b, BinaryOp::Add, read_at, operand.log2_scale)?;
            exponent = binary(b, BinaryOp::Sub, exponent, in_all)?;
        }
        let mut factors = Vec::new();
        if self.natural == Float32 {
            // The whole power may be out of range where the result is not.
            let exponent = clamp(b, exponent, -2 * LARGEST_EXPONENT, 2 * LARGEST_EXPONENT)?;
            let half = with_number(b, BinaryOp::ShiftRightArithmetic, exponent, 1)?;
            let rest = binary(b, BinaryOp::Sub, exponent, half)?;
            factors.extend([power_of_two(b, half)?, power_of_two(b, rest)?]);
        } else {
            factors.push(power_of_two(b, exponent)?);
        }
        for (side, operand) in coded.into_iter().enumerate() {
            if let Some(own) = operand.factors {
                factors.push(given.along_result(b, side, own)?);
            }
        }
        // The factors come first, so that the map which applies them can sum the partials as it reads them.
        let sums = self.of_floats(b, codes, Float16, Float32)?;
        factors
            .into_iter()
            .try_fold(sums, |sums, factor| binary(b, BinaryOp::Mul, sums, factor))
    }
}
