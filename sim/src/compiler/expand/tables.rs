//! Gathers, scatters and windows. Where the indices are known, a window is a view.

use std::ops::Range;

use super::elementwise::{arange, binary, cast, clamp, select, with_number};
use super::reductions::reduced_as;
use super::{is_float, with_axes};
use std::sync::Arc;

use crate::compiler::build::Builder;
use crate::compiler::ir::{Op, Step, Value};
use crate::compiler::shapes::{around, joint_shape, with_length};
use crate::error::ensure;
use crate::program;
use crate::vertex::builtin::arrays::fold::Reducer;
use crate::vertex::{BinaryOp, ScatterOp};
use crate::{DataType, Result, TensorType};

/// Fewer rows are replaced in turn sooner than a further scatter and gather could start.
const LEAST_SPREAD_REPLACEMENTS: usize = 512;
/// With more rows of the table for each update, to gather for them all would take longer.
const MOST_ROWS_EACH: usize = 32;

/// Checks a table and its indices, and returns the type of the rows that those name.
fn picked_type(b: &Builder, table: Value, indices: Value) -> Result<TensorType> {
    let table = with_axes(b, table, &[0])?;
    let indices = b.ty(indices);
    ensure!(
        !is_float(indices.dtype) && indices.dtype != DataType::Bool,
        "indices must be integers, not {indices}"
    );
    ensure!(
        i32::try_from(table.shape[0]).is_ok(),
        "{table} has too many rows for 32-bit indices"
    );
    let picked = table.with_shape(&[indices.shape(), &table.shape[1..]].concat());
    picked.check()?;
    Ok(picked)
}

/// Indices as a vector of `int32`, in which a negative one counts from the end.
fn wrapped(b: &mut Builder, indices: Value, length: usize) -> Result<Value> {
    let indices = b.reshape(indices, &[b.elements(indices)])?;
    if b.dtype(indices) == DataType::Uint32 {
        let within = with_number(b, BinaryOp::Min, indices, i32::MAX)?;
        return cast(b, within, DataType::Int32);
    }
    let indices = cast(b, indices, DataType::Int32)?;
    let is_negative = with_number(b, BinaryOp::Lt, indices, 0)?;
    let from_end = with_number(b, BinaryOp::Add, indices, length as f64)?;
    select(b, is_negative, from_end, indices)
}

/// The range that indices are, if they are known, count up in ones, and are all below `length`.
fn known_range(b: &Builder, indices: Value, length: usize) -> Option<Range<usize>> {
    let vector = b
        .small_constant(indices)
        .filter(|data| data.shape().len() == 1)?;
    let indices = vector.to_vec::<i32>().ok()?;
    let first = usize::try_from(*indices.first()?).ok()?;
    let range = first..first + indices.len();
    let are_in_order = indices
        .iter()
        .map(|&index| index as usize)
        .eq(range.clone());
    (are_in_order && range.end <= length).then_some(range)
}

/// A vector, if the indices are the same for each of a batch.
fn shared(b: &mut Builder, indices: Value) -> Result<Value> {
    match (&b.shape(b.unexpanded(indices))[..], &b.shape(indices)[..]) {
        ([1, _], &[batch, count]) if batch > 0 => {
            let first = b.part(indices, 0, 0..1)?;
            b.reshape(first, &[count])
        }
        _ => Ok(indices),
    }
}

/// `x` at indices along an axis, which must be in range. They are a vector, or one for each index of the axis before.
fn look_up(b: &mut Builder, x: Value, axis: usize, indices: Value) -> Result<Value> {
    let shape = b.shape(x);
    let indices = shared(b, indices)?;
    let picked = with_length(&shape, axis, b.shape(indices).pop().unwrap_or(1));
    if picked.contains(&0) {
        return b.zeros(b.dtype(x), &picked);
    }
    if let Some(range) = known_range(b, indices, shape[axis]) {
        return b.part(x, axis, range);
    }
    let table = b.reshape(x, &around(&shape, axis))?;
    let rows = if b.values.is_streamed(table) {
        let step = Step {
            op: Arc::new(program::Op::StreamRows),
            annotation: None,
        };
        let arrived = b.push(Op::Step(step), &[table, indices], Vec::new())?[0];
        b.pure(Op::Placed, &[arrived])?
    } else {
        b.pure(Op::Take, &[table, indices])?
    };
    b.reshape(rows, &picked)
}

/// `x` with `updates` at indices along an axis, which are as for [`look_up`].
fn write(
    b: &mut Builder,
    reducer: Option<Reducer>,
    x: Value,
    axis: usize,
    indices: Value,
    updates: Value,
) -> Result<Value> {
    let shape = b.shape(x);
    if shape.contains(&0) || b.elements(indices) == 0 {
        return Ok(x);
    }
    let indices = shared(b, indices)?;
    if let Some(range) = known_range(b, indices, shape[axis]) {
        let old = b.part(x, axis, range.clone())?;
        let new = reducer.map_or(Ok(updates), |reducer| {
            binary(b, reducer.binary_op(), old, updates)
        })?;
        return replaced(b, x, axis, range, new);
    }
    let table = b.reshape(x, &around(&shape, axis))?;
    let updates = b.reshape(updates, &around(&b.shape(updates), axis))?;
    let count = b.ty(updates).shape[1];
    let is_long = (LEAST_SPREAD_REPLACEMENTS..=i32::MAX as usize).contains(&count)
        && shape[axis] / MOST_ROWS_EACH <= count;
    let table = match reducer {
        None if is_long => replaced_by_last(b, table, indices, updates)?,
        _ => b.pure(Op::Scatter(reducer), &[table, indices, updates])?,
    };
    b.reshape(table, &shape)
}

/// The last of equal indices must win, so a tile that replaces rows has to see every index. Copies of a table can
/// share them out if each row only finds the number of its last update, and then takes that.
fn replaced_by_last(
    b: &mut Builder,
    table: Value,
    indices: Value,
    updates: Value,
) -> Result<Value> {
    let (rows, count) = (b.ty(table).shape[1], b.ty(updates).shape[1]);
    let lists = b.elements(indices) / count;
    let numbers = arange(b, DataType::Int32, count)?;
    let numbers = b.broadcast(numbers, &[lists, count, 1], &[1])?;
    let none = b.full(DataType::Int32, &[lists, rows, 1], -1.0)?;
    let lasts = b.pure(Op::Scatter(Some(Reducer::Max)), &[none, indices, numbers])?;
    let is_updated = with_number(b, BinaryOp::Ge, lasts, 0)?;
    let in_range = with_number(b, BinaryOp::Max, lasts, 0)?;
    let in_range = b.reshape(in_range, &[lists, rows])?;
    let new = look_up(b, updates, 1, in_range)?;
    select(b, is_updated, new, table)
}

fn replaced(
    b: &mut Builder,
    x: Value,
    axis: usize,
    range: Range<usize>,
    new: Value,
) -> Result<Value> {
    let length = b.ty(x).shape[axis];
    let parts = [
        b.part(x, axis, 0..range.start)?,
        new,
        b.part(x, axis, range.end..length)?,
    ];
    b.concatenate(&parts, axis)
}

pub fn take(b: &mut Builder, table: Value, indices: Value) -> Result<Value> {
    let picked = picked_type(b, table, indices)?;
    let length = b.ty(table).shape[0];
    ensure!(
        length > 0 || picked.elements() == 0,
        "cannot take rows from a table that has none"
    );
    let indices = wrapped(b, indices, length)?;
    let indices = clamp(b, indices, 0, length as f64 - 1.0)?;
    let rows = look_up(b, table, 0, indices)?;
    b.reshape(rows, &picked.shape)
}

pub fn scatter(
    b: &mut Builder,
    op: ScatterOp,
    table: Value,
    indices: Value,
    updates: Value,
) -> Result<Value> {
    let picked = picked_type(b, table, indices)?;
    let given = b.ty(updates);
    ensure!(
        given.dtype == picked.dtype,
        "cannot update {picked} with {given}: cast one of them"
    );
    ensure!(
        joint_shape(&given.shape, &picked.shape)? == picked.shape,
        "cannot broadcast {given} to {:?}",
        picked.shape
    );
    let shape = b.shape(table);
    let updates = b.expand(updates, &picked.shape)?;
    let updates = b.reshape(updates, &with_length(&shape, 0, b.elements(indices)))?;
    let indices = wrapped(b, indices, shape[0])?;
    fold_in(b, op, table, 0, indices, updates)
}

fn fold_in(
    b: &mut Builder,
    op: ScatterOp,
    table: Value,
    axis: usize,
    indices: Value,
    updates: Value,
) -> Result<Value> {
    let dtype = b.dtype(table);
    let Some(reducer) = Reducer::of_scatter(op) else {
        return write(b, None, table, axis, indices, updates);
    };
    let table = cast(b, table, reduced_as(dtype))?;
    let updates = cast(b, updates, reduced_as(dtype))?;
    let table = write(b, Some(reducer), table, axis, indices, updates)?;
    cast(b, table, dtype)
}

/// Checks a table `[batch, rows, ..]` and its indices `[batch, count]`, and returns the type of the rows that those name.
fn picked_in_batches(b: &Builder, table: Value, indices: Value) -> Result<TensorType> {
    let (table, indices) = (with_axes(b, table, &[1])?, b.ty(indices));
    ensure!(
        indices.dtype == DataType::Int32
            && indices.shape.len() == 2
            && indices.shape[0] == table.shape[0],
        "the indices of {table} should be int32[batch, count], not {indices}"
    );
    ensure!(
        i32::try_from(table.shape[1]).is_ok(),
        "{table} has too many rows for 32-bit indices"
    );
    let picked = table.with_shape(&with_length(&table.shape, 1, indices.shape[1]));
    picked.check()?;
    Ok(picked)
}

pub fn take_in_batches(b: &mut Builder, table: Value, indices: Value) -> Result<Value> {
    let picked = picked_in_batches(b, table, indices)?;
    let length = b.ty(table).shape[1];
    ensure!(
        length > 0 || picked.elements() == 0,
        "cannot take rows from a table that has none"
    );
    let indices = clamp(b, indices, 0, length as f64 - 1.0)?;
    look_up(b, table, 1, indices)
}

pub fn scatter_in_batches(
    b: &mut Builder,
    op: ScatterOp,
    table: Value,
    indices: Value,
    updates: Value,
) -> Result<Value> {
    let picked = picked_in_batches(b, table, indices)?;
    ensure!(
        *b.ty(updates) == picked,
        "the updates should be {picked}, not {}",
        b.ty(updates)
    );
    fold_in(b, op, table, 1, indices, updates)
}

/// Where a window lies along one axis.
enum Window {
    Known(Range<usize>),
    Indices(Value),
}

/// The window of `size` along an axis of `length` that starts at `start`, or as near as it can.
fn window(b: &mut Builder, start: Value, size: usize, length: usize) -> Result<Window> {
    let ty = b.ty(start).clone();
    ensure!(
        ty.elements() == 1 && !is_float(ty.dtype),
        "a start must be one integer, not {ty}"
    );
    ensure!(
        size <= length,
        "a window of {size} does not fit in an axis of {length}"
    );
    if size == length || size == 0 {
        return Ok(Window::Known(0..size));
    }
    let start = b.reshape(start, &[])?;
    let start = cast(b, start, reduced_as(ty.dtype))?;
    let start = clamp(b, start, 0, (length - size) as f64)?;
    let start = cast(b, start, DataType::Int32)?;
    if let Some(first) = b.uniform_bits(start) {
        return Ok(Window::Known(first as usize..first as usize + size));
    }
    if size == 1 {
        return b.reshape(start, &[1]).map(Window::Indices);
    }
    let offsets = arange(b, DataType::Int32, size)?;
    binary(b, BinaryOp::Add, offsets, start).map(Window::Indices)
}

/// The window along each axis that it does not span. Those that are known come first, as they cost nothing.
fn windows(
    b: &mut Builder,
    x: Value,
    starts: &[Value],
    sizes: &[usize],
) -> Result<Vec<(usize, Window)>> {
    let ty = b.ty(x).clone();
    let rank = ty.shape.len();
    ensure!(
        starts.len() == rank && sizes.len() == rank,
        "{ty} needs a start and a length for each axis"
    );
    let mut windows = Vec::new();
    for axis in 0..rank {
        windows.push((axis, window(b, starts[axis], sizes[axis], ty.shape[axis])?));
    }
    windows.retain(|&(axis, _)| sizes[axis] != ty.shape[axis]);
    windows.sort_by_key(|(_, window)| matches!(window, Window::Indices(_)));
    Ok(windows)
}

fn within(b: &mut Builder, x: Value, (axis, window): &(usize, Window)) -> Result<Value> {
    match window {
        Window::Known(range) => b.part(x, *axis, range.clone()),
        Window::Indices(indices) => look_up(b, x, *axis, *indices),
    }
}

pub fn dynamic_slice(
    b: &mut Builder,
    x: Value,
    starts: &[Value],
    shape: &[usize],
) -> Result<Value> {
    windows(b, x, starts, shape)?
        .iter()
        .try_fold(x, |x, window| within(b, x, window))
}

pub fn dynamic_update_slice(
    b: &mut Builder,
    x: Value,
    update: Value,
    starts: &[Value],
) -> Result<Value> {
    let (ty, new) = (b.ty(x), b.ty(update).clone());
    ensure!(
        new.dtype == ty.dtype && new.shape.len() == ty.shape.len(),
        "cannot update {ty} with {new}"
    );
    let windows = windows(b, x, starts, &new.shape)?;
    updated(b, x, update, &windows)
}

/// Takes out the first window, updates the rest within it, and puts it back.
fn updated(b: &mut Builder, x: Value, update: Value, windows: &[(usize, Window)]) -> Result<Value> {
    let Some((first @ (axis, window), rest)) = windows.split_first() else {
        return Ok(update);
    };
    let old = within(b, x, first)?;
    let new = updated(b, old, update, rest)?;
    match window {
        Window::Known(range) => replaced(b, x, *axis, range.clone(), new),
        Window::Indices(indices) => write(b, None, x, *axis, *indices, new),
    }
}
