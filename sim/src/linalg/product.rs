//! Matrix products of any size on the matrix unit.

use ndarray::s;
use quartile_core::DataType;
use quartile_core::fp8::Format;

use super::split::{Problem, Split};
use super::{Pool, cropped, padded};
use crate::error::ensure;
use crate::vertex::builtin::panels::{Form, Groups};
use crate::vertex::builtin::reduce_add;
use crate::{Error, Result, Tensor, TensorType};

/// `x·weightsᵀ` in `float32`, for `float16` matrices `[N, K]` and `[M, K]`.
#[track_caller]
pub fn matmul<'g>(
    x: Tensor<'g>,
    weights: Tensor<'g>,
    tiles: impl IntoIterator<Item = usize>,
) -> Result<Tensor<'g>> {
    ensure!(
        weights.dtype() == DataType::Float16,
        "matmul: the weights, {weights:?}, are not float16"
    );
    let pool = Pool::new(tiles)?;
    x.graph().as_one_call(|| product(x, weights, pool, Ok))
}

/// As [`matmul`], with fp8 weights. They stay fp8 on the tiles, and each block is decoded, times
/// 2^`log2_scale`, just before it is used.
#[track_caller]
pub fn matmul_fp8<'g>(
    x: Tensor<'g>,
    weights: Tensor<'g>,
    log2_scale: Tensor<'g>,
    tiles: impl IntoIterator<Item = usize>,
) -> Result<Tensor<'g>> {
    ensure!(
        Format::of(weights.dtype()).is_some(),
        "matmul_fp8: the weights, {weights:?}, are not fp8"
    );
    let pool = Pool::new(tiles)?;
    let decode = |block: Tensor<'g>| block.pow2scale_cast_from_fp8(log2_scale, DataType::Float16);
    x.graph().as_one_call(|| product(x, weights, pool, decode))
}

/// An operand as the instances take it, in parts of `length` rows: `[instances, in_depth, length, step]`.
/// `axis` is 0 if those are rows of the result, and 1 if they are its columns.
fn blocks<'g>(
    operand: Tensor<'g>,
    split: Split,
    axis: usize,
    length: usize,
    step: usize,
) -> Result<Tensor<'g>> {
    let Split {
        row_parts,
        column_parts,
        depth_parts,
        ..
    } = split;
    let in_depth = split.groups.in_depth;
    let parts = [row_parts, column_parts][axis];
    padded(operand, [parts * length, depth_parts * in_depth * step])?
        .reshape(&[parts, length, depth_parts, in_depth, step])?
        .transpose(&[2, 0, 3, 1, 4])?
        .broadcast(
            &[depth_parts, row_parts, column_parts, in_depth, length, step],
            &[0, 1 + axis, 3, 4, 5],
        )?
        .reshape(&[
            depth_parts * row_parts * column_parts,
            in_depth,
            length,
            step,
        ])
}

/// Sends each instance's partials to those that own their rows, sums them there, and returns the band as a matrix.
fn summed<'g>(partials: Tensor<'g>, split: Split, form: Form, pool: &Pool) -> Result<Tensor<'g>> {
    let Split {
        row_parts,
        column_parts,
        depth_parts,
        owners,
        groups,
        ..
    } = split;
    let places = row_parts * column_parts;
    let rows = groups.rows / owners;
    let mut sums = partials;
    if depth_parts > 1 {
        let length = groups.in_columns * rows * form.columns;
        let terms = partials
            .unplaced()
            .reshape(&[
                depth_parts,
                places,
                groups.in_columns,
                owners,
                rows * form.columns,
            ])?
            .transpose(&[3, 1, 0, 2, 4])?
            .reshape(&[owners * places, depth_parts, length])?
            .put_sharded(pool.deal(0..owners * places))?;
        let equation = reduce_add::equation(form.partial, form.partial, depth_parts, length)?;
        [sums] = partials.graph().tile_map(equation, &[terms])?;
    }
    sums.unplaced()
        .reshape(&[
            owners,
            row_parts,
            column_parts * groups.in_columns,
            rows,
            form.columns,
        ])?
        .transpose(&[1, 0, 3, 2, 4])?
        .reshape(&[
            row_parts * groups.rows,
            column_parts * groups.in_columns * form.columns,
        ])
}

fn product<'g>(
    x: Tensor<'g>,
    weights: Tensor<'g>,
    pool: Pool,
    decode: impl Fn(Tensor<'g>) -> Result<Tensor<'g>>,
) -> Result<Tensor<'g>> {
    ensure!(
        x.dtype() == DataType::Float16,
        "matmul: {x:?} is not float16"
    );
    let form = Form::new(DataType::Float16, DataType::Float32)?;
    let problem = match (&x.shape()[..], &weights.shape()[..]) {
        (&[rows @ 1..=usize::MAX, depth @ 1..=usize::MAX], &[columns @ 1..=usize::MAX, same])
            if depth == same =>
        {
            Problem {
                rows,
                columns,
                depth,
                form,
                weights: weights.dtype(),
            }
        }
        _ => {
            return Err(Error::invalid(format!(
                "matmul: {x:?} and {weights:?} are not non-empty matrices [N, K] and [M, K]"
            )));
        }
    };
    let result = TensorType::new(form.partial, &[problem.rows, problem.columns]);
    result.check().map_err(|error| error.within("matmul"))?;
    let split = problem.best_split(pool.0.len());
    let Groups {
        rows,
        in_depth,
        in_columns,
    } = split.groups;
    let instances = split.depth_parts * split.row_parts * split.column_parts;
    let band = split.column_parts * in_columns * form.columns;

    let graph = x.graph();
    let left = blocks(x, split, 0, rows, form.depth)?.put_sharded(pool.deal(0..instances))?;
    let mut bands = Vec::new();
    for first in (0..problem.columns).step_by(band) {
        let weights = weights
            .unplaced()
            .slice(s![first..problem.columns.min(first + band)])?;
        let right = blocks(weights, split, 1, in_columns * form.columns, form.depth)?
            .reshape(&[instances, in_depth, in_columns, form.columns, form.depth])?
            .put_sharded(pool.deal(0..instances))?;
        let [partials] = graph.tile_map(form.equation(split.groups)?, &[left, decode(right)?])?;
        bands.push(summed(partials, split, form, &pool)?);
    }
    cropped(
        graph.concatenate(&bands, 1)?,
        [problem.rows, problem.columns],
    )
}
