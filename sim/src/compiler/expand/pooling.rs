//! Pooling and its gradient. Pooling whose windows do not overlap is a reduction.

use std::sync::Arc;

use super::elementwise::{cast, with_number};
use super::is_float;
use super::reductions::{reduce, reduced_as, reducer_for};
use super::windows::{slide, tiled};
use crate::compiler::build::Builder;
use crate::compiler::ir::{Op, Slide, Value, Windowed};
use crate::compiler::shapes::{elements, inverse, permuted};
use crate::error::ensure;
use crate::program::Window;
use crate::vertex::ReduceOp;
use crate::vertex::builtin::windows::{Method, Sweep};
use crate::{DataType, Result};

/// A larger window is folded along one axis at a time, which takes the sum of its taps and not their product.
const MOST_TAPS_AT_ONCE: usize = 32;
/// A shorter axis would leave most of each vector empty.
const LEAST_GROUPS: usize = 4;

/// The shape of the result.
fn pooled_shape(b: &Builder, x: Value, windows: &[Window]) -> Result<Vec<usize>> {
    let ty = b.ty(x);
    ensure!(
        ty.shape.len() == windows.len(),
        "{ty} needs a window for each axis"
    );
    windows
        .iter()
        .zip(&ty.shape)
        .map(|(window, &length)| window.count(length))
        .collect()
}

pub fn pool(b: &mut Builder, op: ReduceOp, x: Value, windows: &[Window]) -> Result<Value> {
    let (dtype, shape) = (b.dtype(x), pooled_shape(b, x, windows)?);
    let reducer = reducer_for(op, dtype)?;
    let (slides, used) = slides(b, x, windows)?;
    if shape.contains(&0) || b.elements(used) == 0 {
        return b.full(dtype, &shape, reducer.identity_for(dtype));
    }
    if slides
        .iter()
        .zip(b.shape(used))
        .all(|(slide, length)| slide.is_tiling(length))
    {
        let apart = tiled(b, used, &slides)?;
        return reduce(
            b,
            op,
            apart,
            &Vec::from_iter((1..2 * slides.len()).step_by(2)),
        );
    }
    let moving: Vec<_> = (0..windows.len())
        .filter(|&axis| windows[axis].moves())
        .collect();
    let taps = windows
        .iter()
        .fold(1_usize, |taps, window| taps.saturating_mul(window.taps));
    let is_at_once =
        moving.len() == 1 || taps <= MOST_TAPS_AT_ONCE && moving.len() < Sweep::MOST_AXES;
    let is_rounded = is_float(dtype) && matches!(op, ReduceOp::Sum | ReduceOp::Product);
    let wide = if is_rounded && !is_at_once {
        DataType::Float32
    } else {
        reduced_as(dtype)
    };
    let mut totals = cast(b, x, wide)?;
    for axes in moving.chunks(if is_at_once { moving.len() } else { 1 }) {
        let own = |axis| {
            if axes.contains(&axis) {
                windows[axis]
            } else {
                Window::new(1)
            }
        };
        let own: Vec<_> = (0..windows.len()).map(own).collect();
        totals = sweep(b, Method::Fold(reducer, wide), &[totals], &own)?;
    }
    // A window of padding alone has the identity of the wide type, which a cast would not make that of the narrow one.
    if !is_float(dtype)
        && matches!(op, ReduceOp::Min | ReduceOp::Max | ReduceOp::And)
        && wide != dtype
    {
        totals = with_number(b, reducer.binary_op(), totals, reducer.identity_for(dtype))?;
    }
    cast(b, totals, dtype)
}

pub fn gradient(
    b: &mut Builder,
    op: ReduceOp,
    [x, gradient]: [Value; 2],
    windows: &[Window],
) -> Result<Value> {
    let ty = b.ty(x).clone();
    let pooled = ty.with_shape(&pooled_shape(b, x, windows)?);
    ensure!(
        *b.ty(gradient) == pooled,
        "the gradient should be {pooled}, not {}",
        b.ty(gradient)
    );
    let back = windows
        .iter()
        .zip(&ty.shape)
        .map(|(window, &length)| window.transposed(length));
    let back = back.collect::<Result<Vec<_>>>()?;
    if op == ReduceOp::Sum {
        return pool(b, op, gradient, &back);
    }
    ensure!(
        matches!(op, ReduceOp::Max | ReduceOp::Min),
        "pooling by {op:?} has no gradient"
    );
    let (_, used) = slides(b, x, windows)?;
    let (_, returned) = slides(b, gradient, &back)?;
    if b.elements(used) == 0 || b.elements(returned) == 0 {
        return b.zeros(ty.dtype, &ty.shape);
    }
    let wide = reduced_as(ty.dtype);
    let (x, gradient) = (cast(b, x, wide)?, cast(b, gradient, wide)?);
    let choices = sweep(
        b,
        Method::Choose(reducer_for(op, wide)?, wide),
        &[x],
        windows,
    )?;
    let sums = sweep(b, Method::Route(wide), &[gradient, choices], &back)?;
    cast(b, sums, ty.dtype)
}

/// The windows along each axis, and the part of the array that they cover.
fn slides(b: &mut Builder, mut x: Value, windows: &[Window]) -> Result<(Vec<Slide>, Value)> {
    let mut slides = Vec::new();
    for (axis, &window) in windows.iter().enumerate() {
        let (own, used) = slide(b, x, axis, window)?;
        slides.push(own);
        x = used;
    }
    Ok((slides, x))
}

/// Runs a method on operands of one shape. Of the axes that no window moves along, the last is the groups, and the
/// others are the batch.
fn sweep(b: &mut Builder, method: Method, operands: &[Value], windows: &[Window]) -> Result<Value> {
    let lengths = b.shape(operands[0]);
    let (moving, mut batch): (Vec<_>, Vec<_>) =
        (0..windows.len()).partition(|&axis| windows[axis].moves());
    ensure!(
        moving.len() < Sweep::MOST_AXES,
        "windows may move along at most {} axes",
        Sweep::MOST_AXES - 1
    );
    let groups = Vec::from_iter(batch.pop_if(|&mut axis| lengths[axis] >= LEAST_GROUPS));
    let order = [&batch[..], &moving, &groups].concat();
    let (batch_length, group_count) = (
        elements(&permuted(&lengths, &batch)),
        elements(&permuted(&lengths, &groups)),
    );

    let mut arranged = Vec::new();
    let mut along = Vec::new();
    for &operand in operands {
        let (own, used) = slides(b, operand, windows)?;
        let shape = [
            &[batch_length],
            &permuted(&b.shape(used), &moving)[..],
            &[group_count, 1],
        ]
        .concat();
        let in_order = b.transpose(used, &order)?;
        arranged.push(b.reshape(in_order, &shape)?);
        along = own;
    }
    let windowed = Windowed {
        method,
        slides: [vec![Slide::batch(batch_length)], permuted(&along, &moving)].concat(),
        result: method.result_type(),
        note: None,
    };
    let result = b.pure(Op::Windowed(Arc::new(windowed)), &arranged)?;
    let shape: Vec<_> = order.iter().map(|&axis| along[axis].outputs).collect();
    let result = b.reshape(result, &shape)?;
    b.transpose(result, &inverse(&order))
}
