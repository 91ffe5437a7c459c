//! Products whose wider operands are rounded to fp8, each at a scale that is found on the tiles.

use super::super::elementwise::{binary, cast, clamp, unary, with_number};
use super::super::reductions::reduce;
use super::{Contraction, Operands};
use crate::DataType::{Float16, Float32, Int32};
use crate::Result;
use crate::compiler::build::Builder;
use crate::compiler::ir::Value;
use crate::fp8::{Format, Overflow};
use crate::host::is_fp8;
use crate::vertex::builtin::map::ElementOp;
use crate::vertex::{BinaryOp, ReduceOp, UnaryOp};

const FRACTION_BITS: i32 = 23;
/// 2 to this power, and to its negative, are normal in `float32`.
const LARGEST_EXPONENT: i32 = 126;

/// An array as the fp8 codes of its values times 2^`log2_scale`.
#[derive(Clone, Copy)]
struct Rounded {
    codes: Value,
    log2_scale: Value,
}

/// At the largest scale at which no finite value overflows.
fn rounded(b: &mut Builder, x: Value, format: Format) -> Result<Rounded> {
    let x = if is_fp8(b.dtype(x)) {
        cast(b, x, Float16)?
    } else {
        x
    };
    let magnitudes = b.apply(ElementOp::FiniteAbs, &[x])?;
    let peak = reduce(
        b,
        ReduceOp::Max,
        magnitudes,
        &Vec::from_iter(0..b.ty(x).shape.len()),
    )?;
    let peak = cast(b, peak, Float32)?;
    // The bits of positive floats are in their order, and differ by 2²³ for each factor of two.
    let peak = b.apply(ElementOp::Bitcast(Int32), &[peak])?;
    let ceiling = b.full(Int32, &[], (format.largest() as f32).to_bits().into())?;
    let room = binary(b, BinaryOp::Sub, ceiling, peak)?;
    let log2_scale = with_number(b, BinaryOp::ShiftRightArithmetic, room, FRACTION_BITS)?;
    if b.dtype(x) == Float16 {
        let log2_scale = clamp(b, log2_scale, -31, 31)?;
        let codes = b.apply(
            ElementOp::ToFp8(format.data_type(), Overflow::Nan),
            &[x, log2_scale],
        )?;
        return Ok(Rounded { codes, log2_scale });
    }
    // `float32` has far more range than a cast's own scale.
    let log2_scale = clamp(b, log2_scale, -LARGEST_EXPONENT, LARGEST_EXPONENT)?;
    let scaled = times_power_of_two(b, x, log2_scale)?;
    Ok(Rounded {
        codes: cast(b, scaled, format.data_type())?,
        log2_scale,
    })
}

/// `float32` times 2^`exponent`, an `int32` scalar of at most [`LARGEST_EXPONENT`] either way.
fn times_power_of_two(b: &mut Builder, x: Value, exponent: Value) -> Result<Value> {
    const EXPONENT_BIAS: i32 = 127;
    let biased = with_number(b, BinaryOp::Add, exponent, EXPONENT_BIAS)?;
    let bits = with_number(b, BinaryOp::ShiftLeft, biased, FRACTION_BITS)?;
    let factor = b.apply(ElementOp::Bitcast(Float32), &[bits])?;
    binary(b, BinaryOp::Mul, x, factor)
}

impl Contraction {
    /// If all is `float16` anyway, the unit undoes the scales itself. Otherwise it gets the codes at a scale at which
    /// no sum can overflow `float16`, and the result is scaled back in `float32`.
    pub(super) fn in_fp8(self, b: &mut Builder, given: Operands, format: Format) -> Result<Value> {
        const LOG2_LARGEST_SUM: i32 = 15;
        let [x, y] = given.arrays();
        let operands = [rounded(b, x, format)?, rounded(b, y, format)?];
        let mut codes = Operands::new(operands.map(|operand| operand.codes), given.slides);
        if self.natural == Float16 && self.result == Float16 {
            for (side, operand) in codes.sides.iter_mut().zip(operands) {
                side.log2_scale = Some(unary(b, UnaryOp::Neg, operand.log2_scale)?);
            }
            return self.of_floats(b, codes, Float16, Float16);
        }
        let log2_depth = given.depth(b).next_power_of_two().ilog2() as i32;
        let log2_codes = (format.largest() as f32).log2().ceil() as i32;
        let in_unit = ((LOG2_LARGEST_SUM - log2_depth).div_euclid(2) - log2_codes).max(-32);
        let unit_scale = b.full(Int32, &[], in_unit.into())?;
        let mut exponent = b.full(Int32, &[], (-2 * in_unit).into())?;
        for (side, operand) in codes.sides.iter_mut().zip(operands) {
            side.log2_scale = Some(unit_scale);
            exponent = binary(b, BinaryOp::Sub, exponent, operand.log2_scale)?;
        }
        let scaled = self.of_floats(b, codes, Float16, Float32)?;
        if b.dtype(x) != Float32 && b.dtype(y) != Float32 {
            return times_power_of_two(b, scaled, exponent);
        }
        // The whole power may be out of range where the result is not.
        let exponent = clamp(b, exponent, -2 * LARGEST_EXPONENT, 2 * LARGEST_EXPONENT)?;
        let half = with_number(b, BinaryOp::ShiftRightArithmetic, exponent, 1)?;
        let rest = binary(b, BinaryOp::Sub, exponent, half)?;
        let scaled = times_power_of_two(b, scaled, half)?;
        times_power_of_two(b, scaled, rest)
    }
}
