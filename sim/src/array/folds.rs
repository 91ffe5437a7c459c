//! Reductions and running results. Each tile folds its own block, and the partial results are then an array to fold.

use super::Arrays;
use super::layout::{Grid, Layout};
use super::moves::Short;
use super::placer::is_float;
use super::views::{computed_as, inverse};
use crate::error::ensure;
use crate::vertex::builtin::arrays::fold::{self, Block, Reducer};
use crate::vertex::builtin::arrays::repeat::Repeats;
use crate::vertex::{BinaryOp, ReduceOp};
use crate::{DataType, Result, ValueId};

/// An array as a matrix that has some of its axes along one side, and the rest along the other.
struct Flattened {
    matrix: ValueId,
    axis: usize,
    /// The order in which the array's axes now come.
    order: Vec<usize>,
}

/// What leaves any value as it is.
fn identity(fold: Reducer, dtype: DataType) -> f64 {
    let [lowest, highest] = match dtype {
        DataType::Bool => [0.0, 1.0],
        DataType::Int32 => [i32::MIN, i32::MAX].map(f64::from),
        DataType::Uint32 => [0, u32::MAX].map(f64::from),
        DataType::Int16 => [i16::MIN, i16::MAX].map(f64::from),
        DataType::Uint16 => [0, u16::MAX].map(f64::from),
        DataType::Int8 => [i8::MIN, i8::MAX].map(f64::from),
        DataType::Uint8 => [0, u8::MAX].map(f64::from),
        _ => [f64::NEG_INFINITY, f64::INFINITY],
    };
    match fold {
        Reducer::Sum | Reducer::Bits => 0.0,
        Reducer::Product => 1.0,
        Reducer::Min => highest,
        Reducer::Max => lowest,
    }
}

pub(super) fn binary_form(fold: Reducer) -> BinaryOp {
    match fold {
        Reducer::Sum => BinaryOp::Add,
        Reducer::Product => BinaryOp::Mul,
        Reducer::Min => BinaryOp::Min,
        Reducer::Max => BinaryOp::Max,
        Reducer::Bits => BinaryOp::BitwiseOr,
    }
}

/// The type in which the vertices fold this one.
pub(super) fn folded_as(dtype: DataType) -> DataType {
    if dtype == DataType::Bool {
        DataType::Uint32
    } else {
        computed_as(dtype)
    }
}

fn fold_of(op: ReduceOp, dtype: DataType) -> Result<Reducer> {
    let is_logical = matches!(op, ReduceOp::And | ReduceOp::Or);
    ensure!(
        !is_logical || dtype == DataType::Bool,
        "{op:?} takes bool, not {dtype}"
    );
    Ok(Reducer::of(op))
}

impl Arrays<'_> {
    /// The last axis stays last, as to move it would break up its words.
    fn flatten(&mut self, x: ValueId, axes: &[usize]) -> Result<Flattened> {
        let shape = self.shape(x);
        let (folded, kept): (Vec<usize>, _) =
            (0..shape.len()).partition(|axis| axes.contains(axis));
        let last = shape.iter().rposition(|&length| length > 1);
        let axis = usize::from(last.is_none_or(|last| folded.contains(&last)));
        let sides = if axis == 0 {
            [folded, kept]
        } else {
            [kept, folded]
        };
        let lengths = sides
            .each_ref()
            .map(|side| side.iter().map(|&axis| shape[axis]).product());
        let order = sides.concat();
        let x = self.transpose(x, &order)?;
        Ok(Flattened {
            matrix: self.reshape(x, &lengths)?,
            axis,
            order,
        })
    }

    /// A layout whose blocks are long enough along the axis for each round to leave much less to fold.
    fn layout_along(&mut self, x: ValueId, axis: usize) -> Result<Layout> {
        const SHORTEST: usize = 8;
        let shape = self.shape(x);
        let matrix = [shape[0], shape[1]];
        let fresh = [Grid::upright, Grid::spread][axis](matrix, self.tile_count());
        let known = self.layouts(x)?;
        let mut known = known.iter().filter_map(|layout| layout.seen_as(matrix));
        let will_do = |layout: &Layout| {
            layout.is_as_good_as(fresh) && layout.grid.block[axis] >= SHORTEST.min(matrix[axis])
        };
        Ok(known
            .find(will_do)
            .unwrap_or_else(|| self.placer.lay_out(fresh)))
    }

    /// Folds some axes away. Sums and products of `float16` are made in `float32`, and rounded once. `Min` and `Max`
    /// pass NaN on.
    pub fn reduce(&mut self, op: ReduceOp, x: ValueId, axes: &[usize]) -> Result<ValueId> {
        let ty = self.checked(x)?;
        for (index, &axis) in axes.iter().enumerate() {
            self.with_axis(x, axis)?;
            ensure!(!axes[..index].contains(&axis), "axis {axis} is given twice");
        }
        let fold = fold_of(op, ty.dtype)?;
        let kept = (0..ty.shape.len()).filter(|axis| !axes.contains(axis));
        let shape: Vec<_> = kept.map(|axis| ty.shape[axis]).collect();
        if ty.elements() == 0 {
            return self.full(ty.dtype, &shape, identity(fold, ty.dtype));
        }
        let wide = self.cast(x, folded_as(ty.dtype))?;
        let Flattened { matrix, axis, .. } = self.flatten(wide, axes)?;
        let folded = self.fold(fold, matrix, axis, self.dtype(wide))?;
        let folded = self.reshape(folded, &shape)?;
        self.cast(folded, ty.dtype)
    }

    /// Folds one axis of a non-empty matrix to length 1.
    pub(super) fn fold(
        &mut self,
        fold: Reducer,
        mut x: ValueId,
        axis: usize,
        dtype: DataType,
    ) -> Result<ValueId> {
        while self.shape(x)[axis] > 1 {
            let layout = self.layout_along(x, axis)?;
            let grid = layout.grid;
            let parts = grid.counts()[axis];
            let rows = self.rows(x, &layout)?;
            let from = self.field(rows).dtype;
            let to = match from {
                _ if fold == Reducer::Bits => from,
                DataType::Float16 if parts > 1 => DataType::Float32,
                _ if parts > 1 => from,
                _ => dtype,
            };
            // Only `float16` is narrowed by the vertex itself.
            let to = if from == DataType::Float32 { from } else { to };
            let length = grid.block[axis];
            let count = |block| length.min(grid.matrix[axis] - grid.position(block, axis) * length);
            let counts = self.one_each(DataType::Uint32, &layout.tiles, count)?;
            let equation = fold::reduce_equation(
                fold,
                Block {
                    shape: grid.block,
                    axis,
                },
                from,
                to,
            )?;
            let partials = self.run(equation, &layout.tiles, &[rows, counts])?;

            let mut thin = grid.thinned(axis, 1);
            thin.matrix[axis] = parts;
            x = self.array_of(partials, &layout.with_grid(thin), &thin.matrix)?;
        }
        if fold == Reducer::Bits {
            self.bitcast(x, dtype)
        } else {
            self.cast(x, dtype)
        }
    }

    /// The running result along an axis, such as NumPy's `cumsum`. `float16` runs in `float32`.
    pub fn running(&mut self, op: ReduceOp, x: ValueId, axis: usize) -> Result<ValueId> {
        let ty = self.with_axis(x, axis)?;
        let fold = fold_of(op, ty.dtype)?;
        if ty.elements() == 0 {
            return Ok(x);
        }
        let wide = if is_float(ty.dtype) {
            DataType::Float32
        } else {
            folded_as(ty.dtype)
        };
        let wide = self.cast(x, wide)?;
        let Flattened {
            matrix,
            axis,
            order,
        } = self.flatten(wide, &[axis])?;
        let result = self.run_along(fold, matrix, axis)?;
        let result = self.cast(result, ty.dtype)?;
        let shape: Vec<_> = order.iter().map(|&axis| ty.shape[axis]).collect();
        let result = self.reshape(result, &shape)?;
        self.transpose(result, &inverse(&order))
    }

    /// Each block runs on its own, and then takes in the total of those before it.
    fn run_along(&mut self, fold: Reducer, x: ValueId, axis: usize) -> Result<ValueId> {
        let layout = self.layout_along(x, axis)?;
        let grid = layout.grid;
        let dtype = self.dtype(x);
        let rows = self.rows(x, &layout)?;
        let equation = fold::running_equation(
            fold,
            Block {
                shape: grid.block,
                axis,
            },
            dtype,
        )?;
        let mut rows = self.run(equation, &layout.tiles, &[rows])?;
        let parts = grid.counts()[axis];
        if parts > 1 {
            let [height, width] = grid.block;
            let length = grid.block[axis];
            let own = self.joined(rows, grid)?;
            let totals = self.strided(own, axis, length - 1..length * (parts - 1), length)?;
            let totals = self.run_along(fold, totals, axis)?;
            let mut thin = grid.thinned(axis, 1);
            let nothing = self.full(dtype, &thin.matrix, identity(fold, dtype))?;
            let before = self.concatenate(&[nothing, totals], axis)?;
            thin.matrix[axis] = parts;
            let short = Short {
                rows: self.rows(before, &layout.with_grid(thin))?,
                repeats: [
                    Repeats {
                        each: 1,
                        whole: height,
                    },
                    Repeats {
                        each: width,
                        whole: 1,
                    },
                ][axis],
            };
            rows = self.combine_rows(binary_form(fold), rows, short, true, &layout.tiles)?;
        }
        self.array_of(rows, &layout, &grid.matrix)
    }

    /// Folds an axis, and leaves it there with length 1.
    pub(super) fn reduce_keeping(
        &mut self,
        op: ReduceOp,
        x: ValueId,
        axis: usize,
    ) -> Result<ValueId> {
        let mut shape = self.with_axis(x, axis)?.shape;
        shape[axis] = 1;
        let folded = self.reduce(op, x, &[axis])?;
        self.reshape(folded, &shape)
    }

    /// The `int32` index of the first largest element along an axis. As in NumPy, NaN is larger than any number.
    pub fn argmax(&mut self, x: ValueId, axis: usize) -> Result<ValueId> {
        self.index_of(ReduceOp::Max, x, axis)
    }

    /// The same for the smallest, where NaN is smaller than any number.
    pub fn argmin(&mut self, x: ValueId, axis: usize) -> Result<ValueId> {
        self.index_of(ReduceOp::Min, x, axis)
    }

    fn index_of(&mut self, op: ReduceOp, x: ValueId, axis: usize) -> Result<ValueId> {
        let ty = self.with_axis(x, axis)?;
        let length = ty.shape[axis];
        ensure!(
            length > 0,
            "axis {axis} of {ty} is empty, so it has no {op:?}"
        );
        let x = self.cast(x, folded_as(ty.dtype))?;
        let extreme = self.reduce_keeping(op, x, axis)?;
        let mut is_extreme = self.binary(BinaryOp::Eq, x, extreme)?;
        if is_float(ty.dtype) {
            let is_nan = self.binary(BinaryOp::Ne, x, x)?;
            is_extreme = self.binary(BinaryOp::LogicalOr, is_extreme, is_nan)?;
        }
        let mut shape = vec![1; ty.shape.len()];
        shape[axis] = length;
        let indices = self.iota(DataType::Int32, length)?;
        let indices = self.reshape(indices, &shape)?;
        let none = self.like(indices, i32::MAX)?;
        let candidates = self.select(is_extreme, indices, none)?;
        self.reduce(ReduceOp::Min, candidates, &[axis])
    }
}
