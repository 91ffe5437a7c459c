//! Matrix products of any size on the matrix unit.

use ndarray::s;
use quartile_core::DataType;
use quartile_core::fp8::Format;

use super::{Pool, cropped, padded};
use crate::error::ensure;
use crate::vertex::BinaryOp;
use crate::{Error, Result, Tensor};

/// The matrix unit sums this many `f16` products at once, and takes weights in groups of this many rows.
const DEPTH: usize = 16;
const COLUMN_GROUP: usize = 8;

/// The inner axis is split too, at the price of an exchange, once a tile would need more bytes than this.
const COMFORTABLE_BYTES: usize = 192 * 1024;

/// How many parts each axis is cut into, and the length of each part: rows, columns, and blocks of the inner axis.
#[derive(Clone, Copy)]
struct Tiling {
    parts: [usize; 3],
    lengths: [usize; 3],
}

impl Tiling {
    fn new(
        [rows, columns, inner]: [usize; 3],
        [row_parts, column_parts, inner_parts]: [usize; 3],
    ) -> Self {
        let lengths = [
            rows.div_ceil(row_parts),
            columns
                .div_ceil(column_parts)
                .next_multiple_of(COLUMN_GROUP),
            inner.div_ceil(DEPTH * inner_parts),
        ];
        Self {
            parts: [
                rows.div_ceil(lengths[0]),
                columns.div_ceil(lengths[1]),
                inner_parts,
            ],
            lengths,
        }
    }

    /// Both operands in `f16`, and the sum and one product in `f32`.
    fn bytes(self) -> usize {
        let [rows, columns, blocks] = self.lengths;
        (2 * DEPTH * blocks)
            .saturating_mul(rows + columns)
            .saturating_add((8 * rows).saturating_mul(columns))
    }

    fn best(sizes: [usize; 3], tiles: usize) -> Self {
        let whole = Self::new(sizes, [1; 3]);
        let with_inner_parts = |inner_parts: usize| {
            let grids = (1..=tiles / inner_parts)
                .map(|rows| Self::new(sizes, [rows, tiles / inner_parts / rows, inner_parts]));
            grids.min_by_key(|tiling| tiling.bytes()).unwrap_or(whole)
        };
        let candidates = (0..=tiles.ilog2()).map(|power| with_inner_parts(1 << power));
        candidates
            .min_by_key(|tiling| tiling.bytes().max(COMFORTABLE_BYTES))
            .unwrap_or(whole)
    }

    /// One operand as `[instances, blocks, its part's length, DEPTH]`. `axis` is 0 for the rows of the result
    /// and 1 for its columns. Instances go by inner part, then row part, then column part.
    fn blocks(self, operand: Tensor<'_>, axis: usize) -> Result<Tensor<'_>> {
        let Self { parts, lengths } = self;
        let length = self.lengths[axis];
        let matrix = padded(
            operand,
            [parts[axis] * length, parts[2] * lengths[2] * DEPTH],
        )?;
        let blocks = matrix
            .reshape(&[parts[axis], length, parts[2], lengths[2], DEPTH])?
            .transpose(&[2, 0, 3, 1, 4])?;
        let spread = blocks.broadcast(
            &[parts[2], parts[0], parts[1], lengths[2], length, DEPTH],
            &[0, 1 + axis, 3, 4, 5],
        )?;
        spread.reshape(&[parts.iter().product(), lengths[2], length, DEPTH])
    }
}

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
    let sizes = match (&x.shape()[..], &weights.shape()[..]) {
        (&[rows @ 1..=usize::MAX, inner @ 1..=usize::MAX], &[columns @ 1..=usize::MAX, same])
            if inner == same =>
        {
            [rows, columns, inner]
        }
        _ => {
            return Err(Error::invalid(format!(
                "matmul: {x:?} and {weights:?} are not non-empty matrices [N, K] and [M, K]"
            )));
        }
    };
    let tiling @ Tiling { parts, lengths } = Tiling::best(sizes, pool.0.len());
    let mut instances = parts.iter().product();
    let x = tiling.blocks(x, 0)?.put_sharded(pool.deal(0..instances))?;
    let weights = tiling
        .blocks(weights, 1)?
        .put_sharded(pool.deal(0..instances))?;

    let term = |block: usize| {
        x.slice(s![.., block])?
            .matrix_unit_product(decode(weights.slice(s![.., block])?)?, DataType::Float32)
    };
    let mut sum = (1..lengths[2]).try_fold(term(0)?, |sum, block| {
        sum.binary_in_place(BinaryOp::Add, term(block)?)
    })?;
    while instances > parts[0] * parts[1] {
        instances /= 2;
        let upper = sum
            .slice(s![instances..])?
            .put_sharded(pool.deal(0..instances))?;
        sum = sum
            .slice(s![..instances])?
            .binary_in_place(BinaryOp::Add, upper)?;
    }
    let grid = sum
        .unplaced()
        .reshape(&[parts[0], parts[1], lengths[0], lengths[1]])?
        .transpose(&[0, 2, 1, 3])?;
    cropped(
        grid.reshape(&[parts[0] * lengths[0], parts[1] * lengths[1]])?,
        [sizes[0], sizes[1]],
    )
}
