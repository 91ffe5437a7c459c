//! Padding and reversing, which views can often do alone.

use super::with_axes;
use crate::Result;
use crate::compiler::build::Builder;
use crate::compiler::ir::{Op, Value};
use crate::compiler::shapes::{around, with_length};
use crate::error::ensure;

pub fn pad(
    b: &mut Builder,
    x: Value,
    value: Value,
    axis: usize,
    edges: [isize; 2],
    between: usize,
) -> Result<Value> {
    let ty = with_axes(b, x, &[axis])?;
    ensure!(
        *b.ty(value) == ty.with_shape(&[]),
        "cannot pad {ty} with {}",
        b.ty(value)
    );
    let x = spaced(b, x, value, axis, between)?;
    let [before, after] =
        edges.map(|edge| with_length(&ty.shape, axis, edge.max(0).unsigned_abs()));
    let parts = [b.expand(value, &before)?, x, b.expand(value, &after)?];
    let x = b.concatenate(&parts, axis)?;
    let [start, dropped] = edges.map(|edge| edge.min(0).unsigned_abs());
    let length = b.ty(x).shape[axis];
    ensure!(
        start.saturating_add(dropped) <= length,
        "cannot remove {start} and {dropped} of {length} elements"
    );
    b.part(x, axis, start..length - dropped)
}

/// With `between` copies of a scalar between each two elements along an axis.
fn spaced(b: &mut Builder, x: Value, value: Value, axis: usize, between: usize) -> Result<Value> {
    let shape = b.shape(x);
    let [before, length, after] = around(&shape, axis);
    if between == 0 || length <= 1 {
        return Ok(x);
    }
    let apart = b.reshape(x, &[before, length, 1, after])?;
    let gaps = b.expand(value, &[before, length, between, after])?;
    let joined = b.concatenate(&[apart, gaps], 2)?;
    let with_last_gap = length.saturating_mul(between.saturating_add(1));
    let joined = b.reshape(joined, &with_length(&shape, axis, with_last_gap))?;
    b.part(joined, axis, 0..with_last_gap - between)
}

pub fn reverse(b: &mut Builder, x: Value, axes: &[usize]) -> Result<Value> {
    /// Up to this many layers are simply taken in the other order.
    const MOST_LAYERS: usize = 32;
    let ty = with_axes(b, x, axes)?;
    let mut distinct = b.unexpanded(x);
    let shape = b.shape(distinct);
    let mut axes: Vec<_> = axes
        .iter()
        .copied()
        .filter(|&axis| ty.elements() > 0 && shape[axis] > 1)
        .collect();
    axes.sort_unstable();
    if axes.iter().map(|&axis| shape[axis]).product::<usize>() > MOST_LAYERS {
        distinct = b.pure(Op::Reverse { axes }, &[distinct])?;
    } else {
        for axis in axes {
            let layers = (0..shape[axis])
                .rev()
                .map(|layer| b.part(distinct, axis, layer..layer + 1));
            let layers = layers.collect::<Result<Vec<_>>>()?;
            distinct = b.concatenate(&layers, axis)?;
        }
    }
    b.expand(distinct, &ty.shape)
}
