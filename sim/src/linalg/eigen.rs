//! Jacobi's eigenvalue method, with the columns meeting in a round-robin tournament.

use ndarray::s;
use quartile_core::DataType;

use super::{Pool, cropped, identity, padded, square_size};
use crate::vertex::builtin::jacobi::HEADER;
use crate::{Result, Tensor, TensorType};

/// The two columns that each tile holds.
type Pairs<'g> = [Tensor<'g>; 2];

/// Deals the rows of a symmetric matrix out in pairs, each behind its header.
fn paired<'g>(matrix: Tensor<'g>, tiles: impl Iterator<Item = usize> + Clone) -> Result<Pairs<'g>> {
    let graph = matrix.graph();
    let size = matrix.shape()[0];
    let headers = graph.constant(
        (0..size as u32)
            .map(|index| [f32::from_bits(index), 0.0])
            .collect::<Vec<_>>(),
    )?;
    let columns = graph.concatenate(&[headers, matrix.unplaced()], 1)?;
    Ok([
        columns.slice(s![..;2])?.put_sharded(tiles.clone())?,
        columns.slice(s![1..;2])?.put_sharded(tiles)?,
    ])
}

/// The matrix whose rows are those columns, once a whole sweep has brought them back to their first places.
fn unpaired(pairs: Pairs<'_>) -> Result<Tensor<'_>> {
    let graph = pairs[0].graph();
    let size = 2 * pairs[0].shape()[0];
    let entries = [
        pairs[0].slice(s![.., HEADER..])?.unplaced(),
        pairs[1].slice(s![.., HEADER..])?.unplaced(),
    ];
    graph.concatenate(&entries, 1)?.reshape(&[size, size])
}

/// The first column stays, and all the others move one seat round.
fn next_round(pairs: Pairs<'_>) -> Result<Pairs<'_>> {
    let all = pairs[0].graph().concatenate(&pairs, 0)?;
    let tiles = pairs[0].tiles().unwrap_or_default();
    let half = tiles.len();
    Ok([
        all.gather([0, half].into_iter().chain(1..half - 1), tiles.clone())?,
        all.gather((half + 1..2 * half).chain([half - 1]), tiles)?,
    ])
}

/// The eigenvalues of a symmetric `float32` matrix, in no order, and a matrix with their eigenvectors as its
/// columns. Each sweep rotates every pair of columns once; 6 to 10 sweeps usually reach full precision.
#[track_caller]
pub fn eigh(
    x: Tensor<'_>,
    sweeps: u64,
    tiles: impl IntoIterator<Item = usize>,
) -> Result<[Tensor<'_>; 2]> {
    let pool = Pool::new(tiles)?;
    x.graph().as_one_call(|| diagonalise(x, sweeps, &pool))
}

fn diagonalise<'g>(x: Tensor<'g>, sweeps: u64, pool: &Pool) -> Result<[Tensor<'g>; 2]> {
    let graph = x.graph();
    let size = square_size(x)?;
    // A row and column of zeros is never mixed with the rest.
    let even = size.next_multiple_of(2).max(4);
    let matrix_tiles = pool.deal(0..even / 2);
    let vector_tiles = pool.deal(even / 2..even);
    let [p, q] = paired(padded(x, [even; 2])?, matrix_tiles.clone())?;
    let [vp, vq] = paired(
        identity(graph, even, vector_tiles.clone().flat_map(|tile| [tile; 2]))?,
        vector_tiles.clone(),
    )?;
    let own = graph.constant_sharded(
        (0..even as u32 / 2).collect::<Vec<_>>(),
        matrix_tiles.clone(),
    )?;
    let padding = graph.fill(TensorType::new(DataType::Uint32, &[2]), 0, pool.deal(0..1))?;

    let [p, q, vp, vq] = graph.repeat(
        sweeps.saturating_mul(even as u64 - 1),
        [p, q, vp, vq],
        |[p, q, vp, vq]| {
            let [p, q] = next_round([p, q])?;
            let vectors = next_round([vp, vq])?;
            let [indices, rotation, p, q] = p.jacobi_first_step(q)?;
            let all_indices = graph
                .concatenate(&[indices, padding], 0)?
                .put_replicated(matrix_tiles.clone())?;
            let all_rotations = rotation.put_replicated(matrix_tiles)?;
            let same_rotation = rotation.put_sharded(vector_tiles)?;
            let [_, p, q] = all_rotations.jacobi_second_step(all_indices, own, [p, q])?;
            let [vp, vq] = same_rotation.jacobi_eigenvectors(vectors)?;
            Ok([p, q, vp, vq])
        },
    )?;
    let diagonal = unpaired([p, q])?
        .reshape(&[even * even])?
        .slice(s![..size * (even + 1);even + 1])?;
    Ok([
        diagonal,
        cropped(unpaired([vp, vq])?, [size; 2])?.transpose(&[1, 0])?,
    ])
}
