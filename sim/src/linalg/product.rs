//! Matrix products of any size on the matrix unit, within a list of tiles.

use quartile_core::DataType;
use quartile_core::fp8::Format;

use super::Pool;
use crate::array::{Placer, Side};
use crate::error::ensure;
use crate::vertex::builtin::panels::Form;
use crate::{Device, Result, Tensor};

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
    product(x, weights, None, Pool::new(tiles)?)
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
    product(x, weights, Some(log2_scale), Pool::new(tiles)?)
}

#[track_caller]
fn product<'g>(
    x: Tensor<'g>,
    weights: Tensor<'g>,
    log2_scale: Option<Tensor<'g>>,
    pool: Pool,
) -> Result<Tensor<'g>> {
    ensure!(
        x.dtype() == DataType::Float16,
        "matmul: {x:?} is not float16"
    );
    let (left, right) = (x.shape(), weights.shape());
    let are_matrices = left.len() == 2 && right.len() == 2 && left[1] == right[1];
    ensure!(
        are_matrices && !left.contains(&0) && !right.contains(&0),
        "matmul: {x:?} and {weights:?} are not non-empty matrices [N, K] and [M, K]"
    );
    let operands: Vec<_> = [x, weights].into_iter().chain(log2_scale).collect();
    let mut placer = Placer::within(Device::default(), crate::program::tile_list(pool.0)?);
    x.graph()
        .with_placer("matmul", &operands, Some(&mut placer), |arrays, values| {
            let sides = [
                Side {
                    array: arrays.reshape(values[0], &[1, left[0], left[1]])?,
                    log2_scale: None,
                },
                Side {
                    array: arrays.reshape(values[1], &[1, right[0], right[1]])?,
                    log2_scale: values.get(2).copied(),
                },
            ];
            let form = Form::new(DataType::Float16, DataType::Float32)?;
            let product = arrays.multiply(sides, form, DataType::Float32, None)?;
            arrays.reshape(product, &[left[0], right[0]])
        })
}
