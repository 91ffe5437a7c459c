//! QR and Hessenberg reduction by Householder reflections.

use ndarray::s;

use super::{Pool, cropped, identity, padded, square_size};
use crate::vertex::{ReduceOp, UnaryOp};
use crate::{Result, Tensor};

/// Signs that oppose a column's entries and are never zero, so that making the reflection cannot cancel.
fn opposing_signs(column: Tensor<'_>) -> Result<Tensor<'_>> {
    let bias = column
        .graph()
        .fill(column.row_type(), -0.5, column.tiles().unwrap_or_default())?;
    bias.sub(column.unary(UnaryOp::Sign)?)?
        .unary_in_place(UnaryOp::Sign)
}

/// I − `scale`·v·vᵀ, on the tile that found it.
#[derive(Clone, Copy)]
struct Reflection<'g> {
    v: Tensor<'g>,
    scale: Tensor<'g>,
}

impl<'g> Reflection<'g> {
    /// A column that is clear already has an infinite scale, and needs no reflection.
    fn new([v, scale]: [Tensor<'g>; 2]) -> Result<Self> {
        let zero = v
            .graph()
            .constant_replicated([0.0], v.tiles().unwrap_or_default())?;
        Ok(Self {
            v,
            scale: scale.unary(UnaryOp::IsFinite)?.select(scale, zero)?,
        })
    }

    /// What reflecting each of `rows` takes: `v` from `start` on, and the two scales of the update.
    fn against(self, rows: Tensor<'g>, start: usize) -> Result<(Tensor<'g>, [Tensor<'g>; 2])> {
        let tiles = rows.tiles().unwrap_or_default();
        let v = self
            .v
            .unplaced()
            .slice(s![0, start..])?
            .put_replicated(tiles.clone())?;
        let overlap = v
            .dot_partials(rows.slice(s![.., start..])?)?
            .reduce(ReduceOp::Sum, 1)?;
        Ok((
            v,
            [
                overlap,
                self.scale.unplaced().slice(s![0])?.put_replicated(tiles)?,
            ],
        ))
    }
}

/// Factors a square `float32` matrix into an orthogonal Q and an upper triangular R, and returns `[Q, R]`.
#[track_caller]
pub fn qr(x: Tensor<'_>, tiles: impl IntoIterator<Item = usize>) -> Result<[Tensor<'_>; 2]> {
    let pool = Pool::new(tiles)?;
    x.graph().as_one_call(|| factor(x, &pool))
}

fn factor<'g>(x: Tensor<'g>, pool: &Pool) -> Result<[Tensor<'g>; 2]> {
    let graph = x.graph();
    let size = square_size(x)?;
    let even = size.next_multiple_of(2);
    // Each reflection acts alike on the rows of Rᵀ and of Q, so they are one tensor.
    let columns = padded(x, [even; 2])?
        .transpose(&[1, 0])?
        .put_sharded(pool.deal(0..even))?;
    let mut rows = graph.concatenate(
        &[columns, identity(graph, even, pool.deal(even..2 * even))?],
        0,
    )?;
    for pivot in 0..size - 1 {
        let column = rows.slice(s![pivot])?;
        let start = pivot - pivot % 2;
        let (v, scales) =
            Reflection::new(column.qr_correction_vector(opposing_signs(column)?, pivot)?)?
                .against(rows, start)?;
        rows = rows.qr_row_update(v, scales, start)?;
    }
    Ok([
        cropped(rows.slice(s![even..])?, [size; 2])?,
        cropped(rows, [size; 2])?.transpose(&[1, 0])?,
    ])
}

/// Finds an orthogonal Q and an upper Hessenberg H with `x = Q·H·Qᵀ`, and returns `[Q, H]`.
#[track_caller]
pub fn hessenberg<'g>(
    x: Tensor<'g>,
    tiles: impl IntoIterator<Item = usize>,
) -> Result<[Tensor<'g>; 2]> {
    let pool = Pool::new(tiles)?;
    x.graph().as_one_call(|| reduce(x, &pool))
}

fn reduce<'g>(x: Tensor<'g>, pool: &Pool) -> Result<[Tensor<'g>; 2]> {
    let graph = x.graph();
    let size = square_size(x)?;
    let even = size.next_multiple_of(2);
    let transposed =
        |matrix: Tensor<'g>| matrix.transpose(&[1, 0])?.put_sharded(pool.deal(0..even));
    let mut columns = transposed(padded(x, [even; 2])?)?;
    let mut q = identity(graph, even, pool.deal(even..2 * even))?;
    for pivot in 1..size.saturating_sub(1) {
        let column = columns.slice(s![pivot - 1])?;
        let index = graph.constant_replicated(pivot as i32, column.tiles().unwrap_or_default())?;
        let reflection =
            Reflection::new(column.hessenberg_correction_vector(opposing_signs(column)?, index)?)?;
        let rows = transposed(reflect(columns, reflection)?)?;
        let both = reflect(graph.concatenate(&[rows, q], 0)?, reflection)?;
        (columns, q) = (
            transposed(both.slice(s![..even])?)?,
            both.slice(s![even..])?,
        );
    }
    Ok([
        cropped(q, [size; 2])?,
        cropped(columns, [size; 2])?.transpose(&[1, 0])?,
    ])
}

fn reflect<'g>(rows: Tensor<'g>, reflection: Reflection<'g>) -> Result<Tensor<'g>> {
    let (v, scales) = reflection.against(rows, 0)?;
    rows.hessenberg_row_update(
        v,
        scales,
        rows.graph()
            .constant_replicated(0, rows.tiles().unwrap_or_default())?,
    )
}
