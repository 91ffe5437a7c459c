//! Linear algebra built from the vertices. Each function adds its steps to its operand's graph.
//!
//! The matrices may be anywhere and of any size. Work is dealt out over the `tiles` that you give, several
//! rows to a tile if there are too few. Results are unplaced views of data that is still on those tiles.

mod eigen;
mod householder;
mod product;

pub use eigen::eigh;
pub use householder::{hessenberg, qr};
pub use product::{matmul, matmul_fp8};

use ndarray::s;
use quartile_core::DataType;

use crate::error::ensure;
use crate::{HostTensor, Result, Tensor, TensorType};

/// The tiles to work on, which are not none.
struct Pool(Vec<usize>);

impl Pool {
    fn new(tiles: impl IntoIterator<Item = usize>) -> Result<Self> {
        let tiles: Vec<usize> = crate::program::tile_list(tiles)?
            .iter()
            .map(|&tile| tile.into())
            .collect();
        ensure!(!tiles.is_empty(), "there are no tiles to work on");
        Ok(Self(tiles))
    }

    /// The tiles for a range of rows, going round as often as it takes.
    fn deal(&self, rows: std::ops::Range<usize>) -> impl Iterator<Item = usize> + Clone {
        rows.map(|row| self.0[row % self.0.len()])
    }
}

/// The size of a square `float32` matrix.
fn square_size(x: Tensor) -> Result<usize> {
    /// The worker tables count pairs in 16 bits, and the rows would not fit on a chip anyway.
    const LARGEST: usize = 1 << 14;
    let shape = x.shape();
    ensure!(
        x.dtype() == DataType::Float32
            && matches!(shape[..], [rows @ 1..=LARGEST, columns] if rows == columns),
        "{x:?} is not a square float32 matrix of size 1 to {LARGEST}"
    );
    Ok(shape[0])
}

/// A matrix with zeros below it and to its right.
fn padded<'g>(x: Tensor<'g>, shape: [usize; 2]) -> Result<Tensor<'g>> {
    let (graph, mut x) = (x.graph(), x.unplaced());
    for axis in [1, 0] {
        let mut margin = x.shape();
        margin[axis] = shape[axis] - margin[axis];
        if margin[axis] > 0 {
            let ty = TensorType::new(x.dtype(), &[]);
            let zero = graph.constant(HostTensor::from_bytes(ty.clone(), vec![0; ty.bytes()])?)?;
            x = graph.concatenate(&[x, zero.broadcast(&margin, &[])?], axis)?;
        }
    }
    Ok(x)
}

/// The top left corner of a matrix.
fn cropped(x: Tensor<'_>, [rows, columns]: [usize; 2]) -> Result<Tensor<'_>> {
    x.unplaced().slice(s![..rows, ..columns])
}

/// An identity matrix on tiles. It is made there, so that no constant of its size stays in memory.
fn identity(
    graph: &crate::Graph,
    size: usize,
    tiles: impl Iterator<Item = usize> + Clone,
) -> Result<Tensor<'_>> {
    let zeros = graph.fill(
        TensorType::new(DataType::Float32, &[size]),
        0.0,
        tiles.clone(),
    )?;
    let diagonal = graph.constant_sharded(
        (0..size as u32).map(|row| [[row]]).collect::<Vec<_>>(),
        tiles.clone(),
    )?;
    zeros.scatter(
        crate::vertex::ScatterOp::Replace,
        diagonal,
        graph.constant_replicated([1.0], tiles)?,
    )
}
