//! Reductions, running results, and the indices of extremes.

use super::elementwise::{arange, binary, cast, select, unary, unsigned};
use super::{computed_as, is_float, with_axes};
use crate::compiler::build::Builder;
use crate::compiler::ir::{Op, Value};
use crate::compiler::shapes::{around, inverse, leading, permuted, with_length};
use crate::error::ensure;
use crate::vertex::builtin::arrays::fold::Reducer;
use crate::vertex::{BinaryOp, ReduceOp, UnaryOp};
use crate::{DataType, Result};

/// The type in which the vertices reduce this one.
pub fn reduced_as(dtype: DataType) -> DataType {
    if dtype == DataType::Bool {
        DataType::Uint32
    } else {
        computed_as(dtype)
    }
}

pub fn reducer_for(op: ReduceOp, dtype: DataType) -> Result<Reducer> {
    ensure!(
        op != ReduceOp::Xor,
        "only a whole reduction can be an {op:?}"
    );
    let is_logical = matches!(op, ReduceOp::And | ReduceOp::Or);
    ensure!(
        !is_logical || dtype == DataType::Bool,
        "{op:?} takes bool, not {dtype}"
    );
    Ok(Reducer::of(op))
}

/// Reduces some axes to length 1.
pub fn reduce_keeping(b: &mut Builder, op: ReduceOp, x: Value, axes: &[usize]) -> Result<Value> {
    let ty = with_axes(b, x, axes)?;
    let is_bitwise = matches!(op, ReduceOp::And | ReduceOp::Or) && ty.dtype != DataType::Bool
        || op == ReduceOp::Xor;
    if is_bitwise {
        return reduce_bits(b, op, x, axes);
    }
    let reducer = reducer_for(op, ty.dtype)?;
    reduce_with(b, reducer, x, axes)
}

fn reduce_bits(b: &mut Builder, op: ReduceOp, x: Value, axes: &[usize]) -> Result<Value> {
    let dtype = b.dtype(x);
    ensure!(
        !is_float(dtype),
        "{op:?} takes bool or integers, not {dtype}"
    );
    if op == ReduceOp::And {
        let flipped = unary(b, UnaryOp::BitwiseNot, x)?;
        let lacking = reduce_bits(b, ReduceOp::Or, flipped, axes)?;
        return unary(b, UnaryOp::BitwiseNot, lacking);
    }
    let reducer = if op == ReduceOp::Or {
        Reducer::Bits
    } else {
        Reducer::Parity
    };
    if dtype == DataType::Bool {
        return reduce_with(b, reducer, x, axes);
    }
    let bits = unsigned(b, x)?;
    let totals = reduce_with(b, reducer, bits, axes)?;
    b.bitcast(totals, dtype)
}

fn reduce_with(b: &mut Builder, reducer: Reducer, x: Value, axes: &[usize]) -> Result<Value> {
    let ty = b.ty(x).clone();
    let shape = axes.iter().fold(ty.shape.clone(), |shape, &axis| {
        with_length(&shape, axis, 1)
    });
    if ty.elements() == 0 {
        return b.full(ty.dtype, &shape, reducer.identity_for(ty.dtype));
    }
    if shape == ty.shape {
        return Ok(x);
    }
    let wide = cast(b, x, reduced_as(ty.dtype))?;
    let totals = b.reduce_axes(reducer, wide, axes)?;
    cast(b, totals, ty.dtype)
}

pub fn reduce(b: &mut Builder, op: ReduceOp, x: Value, axes: &[usize]) -> Result<Value> {
    let totals = reduce_keeping(b, op, x, axes)?;
    let kept = b
        .shape(x)
        .into_iter()
        .enumerate()
        .filter(|(axis, _)| !axes.contains(axis));
    b.reshape(totals, &kept.map(|(_, length)| length).collect::<Vec<_>>())
}

pub fn running(b: &mut Builder, op: ReduceOp, x: Value, axis: usize) -> Result<Value> {
    let ty = with_axes(b, x, &[axis])?;
    let reducer = reducer_for(op, ty.dtype)?;
    let [before, length, after] = around(&ty.shape, axis);
    if ty.elements() == 0 || length == 1 {
        return Ok(x);
    }
    let wide = cast(
        b,
        x,
        if is_float(ty.dtype) {
            DataType::Float32
        } else {
            reduced_as(ty.dtype)
        },
    )?;
    let result = if after == 1 {
        let rows = b.reshape(wide, &[before, length])?;
        b.pure(Op::Running { reducer, axis: 1 }, &[rows])?
    } else {
        // The last axis stays last, as to move it would break up its words.
        let order = leading(axis, ty.shape.len());
        let axis_first = b.transpose(wide, &order)?;
        let columns = b.reshape(axis_first, &[length, before * after])?;
        let result = b.pure(Op::Running { reducer, axis: 0 }, &[columns])?;
        let result = b.reshape(result, &permuted(&ty.shape, &order))?;
        b.transpose(result, &inverse(&order))?
    };
    let result = b.reshape(result, &ty.shape)?;
    cast(b, result, ty.dtype)
}

/// The `int32` index of the first extreme element along an axis, or of the first NaN.
pub fn index_of(b: &mut Builder, op: ReduceOp, x: Value, axis: usize) -> Result<Value> {
    let ty = with_axes(b, x, &[axis])?;
    let length = ty.shape[axis];
    ensure!(
        length > 0,
        "axis {axis} of {ty} is empty, so it has no {op:?}"
    );
    let x = cast(b, x, reduced_as(ty.dtype))?;
    let extreme = reduce_keeping(b, op, x, &[axis])?;
    let mut is_extreme = binary(b, BinaryOp::Eq, x, extreme)?;
    if is_float(ty.dtype) {
        let is_nan = binary(b, BinaryOp::Ne, x, x)?;
        is_extreme = binary(b, BinaryOp::LogicalOr, is_extreme, is_nan)?;
    }
    let indices = arange(b, DataType::Int32, length)?;
    let indices = b.broadcast(indices, &ty.shape, &[axis])?;
    let none = b.full(DataType::Int32, &[], i32::MAX.into())?;
    let candidates = select(b, is_extreme, indices, none)?;
    reduce(b, ReduceOp::Min, candidates, &[axis])
}
