//! The parts of a neural network that are made of simpler operations.

use super::elementwise::{binary, cast, erfc, unary, with_number};
use super::is_float;
use super::reductions::reduce_keeping;
use crate::compiler::build::Builder;
use crate::compiler::ir::Value;
use crate::error::ensure;
use crate::vertex::{BinaryOp, ReduceOp, UnaryOp};
use crate::{DataType, Result};

fn check_floats(b: &Builder, x: Value) -> Result<()> {
    ensure!(is_float(b.dtype(x)), "{} does not hold floats", b.ty(x));
    Ok(())
}

pub fn softmax(b: &mut Builder, x: Value, axis: usize) -> Result<Value> {
    check_floats(b, x)?;
    let largest = reduce_keeping(b, ReduceOp::Max, x, &[axis])?;
    let lowered = binary(b, BinaryOp::Sub, x, largest)?;
    let powers = unary(b, UnaryOp::Exp, lowered)?;
    let sum = reduce_keeping(b, ReduceOp::Sum, powers, &[axis])?;
    binary(b, BinaryOp::Div, powers, sum)
}

pub fn layer_norm(b: &mut Builder, x: Value, epsilon: f32) -> Result<Value> {
    check_floats(b, x)?;
    let wide = cast(b, x, DataType::Float32)?;
    let mean = mean_of_last_axis(b, wide)?;
    let centred = binary(b, BinaryOp::Sub, wide, mean)?;
    let squares = unary(b, UnaryOp::Square, centred)?;
    let variance = mean_of_last_axis(b, squares)?;
    let variance = with_number(b, BinaryOp::Add, variance, epsilon)?;
    let scale = unary(b, UnaryOp::Rsqrt, variance)?;
    let normal = binary(b, BinaryOp::Mul, centred, scale)?;
    cast(b, normal, b.dtype(x))
}

fn mean_of_last_axis(b: &mut Builder, x: Value) -> Result<Value> {
    let shape = b.shape(x);
    let axis = shape.len().saturating_sub(1);
    let sum = reduce_keeping(b, ReduceOp::Sum, x, &[axis])?;
    with_number(b, BinaryOp::Div, sum, shape[axis] as f64)
}

pub fn gelu(b: &mut Builder, x: Value) -> Result<Value> {
    check_floats(b, x)?;
    let scaled = with_number(b, BinaryOp::Mul, x, -std::f64::consts::FRAC_1_SQRT_2)?;
    let tail = erfc(b, scaled)?;
    let share = with_number(b, BinaryOp::Mul, tail, 0.5)?;
    binary(b, BinaryOp::Mul, x, share)
}
