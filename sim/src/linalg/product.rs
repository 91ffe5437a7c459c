//! Matrix products of any size on the matrix unit, within a list of tiles.

use quartile_core::DataType;
use quartile_core::fp8::Format;

use super::Pool;
use crate::error::ensure;
use crate::program::{ArrayOp, tile_list};
use crate::{Result, Tensor};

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
    let operands: Vec<_> = [x, weights].into_iter().chain(log2_scale).collect();
    let tiles = tile_list(pool.0)?.to_vec();
    x.graph().array_op(ArrayOp::MatmulOn { tiles }, &operands)
}
