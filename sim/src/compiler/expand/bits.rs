//! Operations on the bits of numbers.

use super::elementwise::{binary, cast, select, unsigned, with_number};
use super::is_float;
use crate::compiler::build::Builder;
use crate::compiler::ir::Value;
use crate::compiler::shapes::unsigned_like;
use crate::error::ensure;
use crate::host::{element_size, is_fp8};
use crate::vertex::BinaryOp;
use crate::vertex::builtin::map::ElementOp;
use crate::{DataType, Result};

/// An array's bits, as the low ones of a `uint32`.
pub fn as_words(b: &mut Builder, x: Value) -> Result<Value> {
    let bits = unsigned(b, x)?;
    cast(b, bits, DataType::Uint32)
}

/// Undoes [`as_words`].
pub fn from_words(b: &mut Builder, words: Value, dtype: DataType) -> Result<Value> {
    let bits = cast(b, words, unsigned_like(dtype))?;
    b.bitcast(bits, dtype)
}

pub fn leading_zeros(b: &mut Builder, x: Value) -> Result<Value> {
    let dtype = b.dtype(x);
    ensure!(
        !is_float(dtype) && dtype != DataType::Bool,
        "{} does not hold integers",
        b.ty(x)
    );
    let words = as_words(b, x)?;
    let mut zeros = b.apply(ElementOp::LeadingZeros, &[words])?;
    let added_bits = u32::BITS - 8 * element_size(dtype) as u32;
    if added_bits > 0 {
        zeros = with_number(b, BinaryOp::Sub, zeros, added_bits)?;
    }
    cast(b, zeros, dtype)
}

/// The widths of a float's fields.
#[derive(Clone, Copy)]
pub struct Precision {
    pub exponent_bits: u32,
    pub mantissa_bits: u32,
}

impl Precision {
    fn of(dtype: DataType) -> Self {
        let (exponent_bits, mantissa_bits) = match dtype {
            DataType::Float32 => (8, 23),
            DataType::Float16 => (5, 10),
            DataType::Float8F143 | DataType::Float8E4M3Fn => (4, 3),
            _ => (5, 2),
        };
        Self {
            exponent_bits,
            mantissa_bits,
        }
    }

    fn bias(self) -> u32 {
        (1 << (self.exponent_bits - 1)) - 1
    }
}

pub fn reduce_precision(b: &mut Builder, x: Value, wanted: Precision) -> Result<Value> {
    let dtype = b.dtype(x);
    ensure!(is_float(dtype), "{} does not hold floats", b.ty(x));
    ensure!(
        wanted.exponent_bits > 0,
        "an exponent needs at least one bit"
    );
    let own = Precision::of(dtype);
    if wanted.exponent_bits >= own.exponent_bits && wanted.mantissa_bits >= own.mantissa_bits {
        return Ok(x);
    }
    if is_fp8(dtype) {
        let wide = cast(b, x, DataType::Float32)?;
        let reduced = reduce_precision(b, wide, wanted)?;
        return cast(b, reduced, dtype);
    }
    let mut bits = as_words(b, x)?;
    if wanted.mantissa_bits < own.mantissa_bits {
        bits = without_low_bits(b, bits, own.mantissa_bits - wanted.mantissa_bits)?;
    }
    if wanted.exponent_bits < own.exponent_bits {
        bits = within_range(b, bits, own, wanted)?;
    }
    let reduced = from_words(b, bits, dtype)?;
    let is_nan = binary(b, BinaryOp::Ne, x, x)?;
    select(b, is_nan, x, reduced)
}

/// Rounds so many bits away, with ties to even. A carry goes on into the exponent, as it should.
fn without_low_bits(b: &mut Builder, bits: Value, dropped: u32) -> Result<Value> {
    let kept = with_number(b, BinaryOp::ShiftRightLogical, bits, dropped)?;
    let is_odd = with_number(b, BinaryOp::BitwiseAnd, kept, 1)?;
    let bias = with_number(b, BinaryOp::Add, is_odd, (1_u32 << (dropped - 1)) - 1)?;
    let raised = binary(b, BinaryOp::Add, bits, bias)?;
    with_number(b, BinaryOp::BitwiseAnd, raised, u32::MAX << dropped)
}

/// What is too large for the narrower exponent becomes infinite, and what would be subnormal becomes zero.
fn within_range(b: &mut Builder, bits: Value, own: Precision, wanted: Precision) -> Result<Value> {
    let in_place = |exponent: u32| exponent << own.mantissa_bits;
    let all_ones = in_place((1 << own.exponent_bits) - 1);
    let exponent = with_number(b, BinaryOp::BitwiseAnd, bits, all_ones)?;
    let overflows = with_number(
        b,
        BinaryOp::Gt,
        exponent,
        in_place(own.bias() + wanted.bias()),
    )?;
    let underflows = with_number(
        b,
        BinaryOp::Le,
        exponent,
        in_place(own.bias() - wanted.bias()),
    )?;
    let zero = with_number(
        b,
        BinaryOp::BitwiseAnd,
        bits,
        in_place(1 << own.exponent_bits),
    )?;
    let infinity = with_number(b, BinaryOp::BitwiseOr, zero, all_ones)?;
    let bits = select(b, overflows, infinity, bits)?;
    select(b, underflows, zero, bits)
}
