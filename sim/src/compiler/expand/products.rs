//! Matrix products as NumPy has them.

use super::contraction::{Contraction, Operands};
use super::elementwise::scalar_scale;
use crate::DataType::{Float16, Float32};
use crate::compiler::build::Builder;
use crate::compiler::ir::{self, Op, Value};
use crate::compiler::shapes::{elements, joint_shape};
use crate::error::ensure;
use crate::host::is_fp8;
use crate::program::{Product, tile_list};
use crate::vertex::builtin::panels::Form;
use crate::{Device, Result};

pub fn matmul(
    b: &mut Builder,
    [x, y]: [Value; 2],
    log2_scales: Option<[Value; 2]>,
    product: Product,
    device: Device,
) -> Result<Value> {
    let contraction = Contraction::new(b, [x, y], product, device)?;
    let (arrays, shape) = as_batches(b, x, y)?;
    let mut operands = Operands::new(arrays, &[]);
    for (side, log2_scale) in operands
        .sides
        .iter_mut()
        .zip(log2_scales.into_iter().flatten())
    {
        ensure!(
            is_fp8(b.dtype(side.array)),
            "an operand that has a scale must be fp8, not {}",
            b.dtype(side.array)
        );
        side.log2_scale = Some(scalar_scale(b, log2_scale)?);
    }
    if arrays.iter().any(|&array| b.elements(array) == 0) {
        return b.zeros(contraction.result, &shape);
    }
    let matrices = contraction.apply(b, operands)?;
    b.reshape(matrices, &shape)
}

/// The operands as `[batch, rows, depth]` and `[batch, columns, depth]`, and the shape of their product.
fn as_batches(b: &mut Builder, mut x: Value, mut y: Value) -> Result<([Value; 2], Vec<usize>)> {
    let (first, second) = (b.ty(x).clone(), b.ty(y).clone());
    let (left, right) = (first.shape(), second.shape());
    ensure!(
        !left.is_empty() && !right.is_empty(),
        "cannot multiply {first} by {second}: a scalar is no matrix"
    );
    let (left_batch, rows) = left[..left.len() - 1].split_at(left.len().saturating_sub(2));
    let (right_batch, right) = right.split_at(right.len().saturating_sub(2));
    let (depth, columns) = (right[0], &right[1..]);
    ensure!(
        left.last() == Some(&depth),
        "cannot multiply {first} by {second}: the inner lengths differ"
    );
    let batch = joint_shape(left_batch, right_batch)?;
    let result = [&batch, rows, columns].concat();
    first.with_shape(&result).check()?;
    let [mut count, mut rows, columns] = [&batch, rows, columns].map(elements);
    if elements(right_batch) == 1 {
        // One matrix serves the whole batch, whose rows are then one matrix too.
        rows *= count;
        count = 1;
    } else {
        x = b.reshape(x, &[left_batch, &[rows, depth]].concat())?;
        x = b.expand(x, &[&batch[..], &[rows, depth]].concat())?;
        y = b.expand(y, &[&batch[..], &[depth, columns]].concat())?;
    }
    let x = b.reshape(x, &[count, rows, depth])?;
    let y = b.reshape(y, &[count, depth, columns])?;
    Ok(([x, b.transpose(y, &[0, 2, 1])?], result))
}

/// `x·weightsᵀ` in `float32`, on these tiles alone. Weights that have a scale are fp8, and each tile decodes its own.
pub fn matmul_on(
    b: &mut Builder,
    x: Value,
    weights: Value,
    log2_scale: &[Value],
    tiles: &[u16],
) -> Result<Value> {
    let (left, right) = (b.ty(x).clone(), b.ty(weights).clone());
    ensure!(!tiles.is_empty(), "there are no tiles to work on");
    ensure!(left.dtype == Float16, "{left} is not float16");
    match log2_scale {
        [] => ensure!(
            right.dtype == Float16,
            "the weights, {right}, are not float16"
        ),
        _ => ensure!(is_fp8(right.dtype), "the weights, {right}, are not fp8"),
    }
    let are_matrices =
        left.shape.len() == 2 && right.shape.len() == 2 && left.shape[1] == right.shape[1];
    ensure!(
        are_matrices && left.elements() > 0 && right.elements() > 0,
        "{left} and {right} are not non-empty matrices [N, K] and [M, K]"
    );
    let mut operands = vec![
        b.reshape(x, &left.stacked(1).shape)?,
        b.reshape(weights, &right.stacked(1).shape)?,
    ];
    if let Some(&log2_scale) = log2_scale.first() {
        operands.push(scalar_scale(b, log2_scale)?);
    }
    let tiles = Some(tile_list(tiles.iter().copied())?);
    let product = ir::Product {
        form: Form::new(Float16, Float32)?,
        result: Float32,
        tiles,
        note: None,
    };
    let product = b.pure(Op::Product(product), &operands)?;
    b.reshape(product, &[left.shape[0], right.shape[0]])
}
