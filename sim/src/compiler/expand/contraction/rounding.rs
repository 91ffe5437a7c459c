//! Rounding one operand of a product to fp8.

use super::super::elementwise::{binary, cast, clamp, unary, with_number};
use super::super::reductions::{reduce, reduce_keeping};
use crate::DataType::{Float16, Float32, Int32};
use crate::Result;
use crate::compiler::build::Builder;
use crate::compiler::ir::{Value, View};
use crate::fp8::{Format, Overflow};
use crate::vertex::builtin::map::ElementOp;
use crate::vertex::{BinaryOp, ReduceOp, UnaryOp};

const FRACTION_BITS: i32 = 23;
/// 2 to this power, and to its negative, are normal in `float32`.
pub const LARGEST_EXPONENT: i32 = 126;
/// The same for the scale that a cast, or the unit, applies itself.
const LARGEST_CAST_EXPONENT: i32 = 31;

/// An array as fp8. Its values are the codes times the factors, over 2^`log2_scale`.
#[derive(Clone, Copy)]
pub struct Coded {
    pub codes: Value,
    /// An `int32` scalar.
    pub log2_scale: Value,
    /// `float32` of the codes' rank, with length 1 along the axes that are summed.
    pub factors: Option<Value>,
}

impl Coded {
    /// What a code of 1 stands for, in `float32`.
    pub fn unit(self, b: &mut Builder) -> Result<Value> {
        let exponent = unary(b, UnaryOp::Neg, self.log2_scale)?;
        let unit = power_of_two(b, exponent)?;
        self.factors
            .map_or(Ok(unit), |factors| binary(b, BinaryOp::Mul, factors, unit))
    }
}

/// With one scale. If that is not fixed, it is the largest at which no finite value overflows.
///
/// The array is rounded before any reshape or transpose. So all its products share the codes, the cast is beside the
/// work that made the array, and half as many bytes move.
pub fn as_whole(b: &mut Builder, x: Value, format: Format, fixed: Option<i8>) -> Result<Coded> {
    let (x, views) = b.behind_views(x, |view| {
        matches!(
            view,
            View::Reshape(_) | View::Transpose(_) | View::Expand(_)
        )
    });
    let (log2_scale, overflow) = match fixed {
        Some(fixed) => (b.full(Int32, &[], fixed.into())?, Overflow::Saturate),
        None => {
            let magnitudes = b.apply(ElementOp::FiniteAbs, &[x])?;
            let peak = reduce(
                b,
                ReduceOp::Max,
                magnitudes,
                &Vec::from_iter(0..b.ty(x).shape.len()),
            )?;
            (log2_room(b, peak, format)?, Overflow::Nan)
        }
    };
    // `float32` has far more range than a cast's own scale.
    let is_in_reach = b.dtype(x) == Float16
        || fixed.is_some_and(|fixed| i32::from(fixed).abs() <= LARGEST_CAST_EXPONENT);
    let largest = if is_in_reach {
        LARGEST_CAST_EXPONENT
    } else {
        LARGEST_EXPONENT
    };
    let log2_scale = clamp(b, log2_scale, -largest, largest)?;
    let operands = match is_in_reach {
        true => [x, log2_scale],
        false => [times_power_of_two(b, x, log2_scale)?, b.zeros(Int32, &[])?],
    };
    let codes = b.apply(ElementOp::ToFp8(format.data_type(), overflow), &operands)?;
    Ok(Coded {
        codes: b.through_views(codes, &views)?,
        log2_scale,
        factors: None,
    })
}

/// With a scale for each index of the axes that are not `summed`.
pub fn by_rows(b: &mut Builder, x: Value, format: Format, summed: &[usize]) -> Result<Coded> {
    let x = cast(b, x, Float32)?;
    let magnitudes = b.apply(ElementOp::FiniteAbs, &[x])?;
    let peaks = reduce_keeping(b, ReduceOp::Max, magnitudes, summed)?;
    let exponents = log2_room(b, peaks, format)?;
    let exponents = clamp(b, exponents, -LARGEST_EXPONENT, LARGEST_EXPONENT)?;
    let scaled = times_power_of_two(b, x, exponents)?;
    let undoing = unary(b, UnaryOp::Neg, exponents)?;
    Ok(Coded {
        codes: cast(b, scaled, format.data_type())?,
        log2_scale: b.zeros(Int32, &[])?,
        factors: Some(power_of_two(b, undoing)?),
    })
}

/// How many times each peak can be doubled within a format's range.
fn log2_room(b: &mut Builder, peaks: Value, format: Format) -> Result<Value> {
    let peaks = cast(b, peaks, Float32)?;
    // The bits of positive floats are in their order, and differ by 2²³ for each factor of two.
    let peaks = b.apply(ElementOp::Bitcast(Int32), &[peaks])?;
    let ceiling = b.full(Int32, &[], (format.largest() as f32).to_bits().into())?;
    let room = binary(b, BinaryOp::Sub, ceiling, peaks)?;
    with_number(b, BinaryOp::ShiftRightArithmetic, room, FRACTION_BITS)
}

/// In `float32`, for `int32` exponents of at most [`LARGEST_EXPONENT`] either way.
pub fn power_of_two(b: &mut Builder, exponent: Value) -> Result<Value> {
    const EXPONENT_BIAS: i32 = 127;
    let biased = with_number(b, BinaryOp::Add, exponent, EXPONENT_BIAS)?;
    let bits = with_number(b, BinaryOp::ShiftLeft, biased, FRACTION_BITS)?;
    b.apply(ElementOp::Bitcast(Float32), &[bits])
}

fn times_power_of_two(b: &mut Builder, x: Value, exponent: Value) -> Result<Value> {
    let factor = power_of_two(b, exponent)?;
    binary(b, BinaryOp::Mul, x, factor)
}
