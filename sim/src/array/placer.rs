//! What is remembered from one array operation to the next, and the handle that adds them to a program.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::layout::{Grid, Layout};
use super::split::{Problem, Split};
use crate::error::ensure;
use crate::host::is_fp8;
use crate::program::{Mark, Op, Tiles};
use crate::vertex::Equation;
use crate::{DataType, Device, ProgramBuilder, Result, TensorType, ValueId};

/// A value in blocks: `rows` has one block, flat, on each tile of the layout.
#[derive(Clone, Debug)]
pub(super) struct Blocks {
    pub layout: Layout,
    pub rows: ValueId,
}

/// Chooses tiles for the arrays of one [`ProgramBuilder`], and remembers where they are.
#[derive(Clone, Debug)]
pub struct Placer {
    pub(super) device: Device,
    /// The tiles to use, and the place among them of the next to take.
    pub(super) pool: Tiles,
    next: usize,
    pub(super) working_share: f64,
    /// For values that are not reshapes of others, the blocks that they are known to be in.
    pub(super) blocks: FxHashMap<ValueId, Vec<Blocks>>,
    /// For values that may be on the host, the same elements on tiles.
    pub(super) arrived: FxHashMap<ValueId, ValueId>,
    pub(super) is_on_tiles: FxHashMap<ValueId, bool>,
    /// The rows of each resident array, by the array.
    pub(super) residents: FxHashMap<ValueId, Blocks>,
    pub(super) splits: FxHashMap<Problem, Split>,
}

impl Default for Placer {
    fn default() -> Self {
        Self::new(Device::default())
    }
}

impl Placer {
    /// One that uses every tile of a device, and its fp8 unit if it has one.
    pub fn new(device: Device) -> Self {
        Self::within(device, (0..device.tiles() as u16).collect())
    }

    /// `pool` must not be empty.
    pub(crate) fn within(device: Device, pool: Tiles) -> Self {
        Self {
            device,
            pool,
            next: 0,
            working_share: 0.6,
            blocks: FxHashMap::default(),
            arrived: FxHashMap::default(),
            is_on_tiles: FxHashMap::default(),
            residents: FxHashMap::default(),
            splits: FxHashMap::default(),
        }
    }

    /// Sets the share of a tile that a matrix product may use for its blocks and partials: Poplar's
    /// `availableMemoryProportion`. It is 0.6 at first. With less, a large product takes more passes.
    #[must_use]
    pub fn working_share(self, share: f64) -> Self {
        Self {
            working_share: share,
            ..self
        }
    }

    /// The operations, which add their steps to this builder. The values that they make are called `name%N`.
    pub fn on<'a>(&'a mut self, builder: &'a mut ProgramBuilder, name: &'a str) -> Arrays<'a> {
        Arrays {
            placer: self,
            builder,
            name,
        }
    }

    /// Forgets the values that a builder has taken back.
    #[allow(dead_code)]
    pub(crate) fn forget_since(&mut self, mark: &Mark) {
        self.blocks.retain(|&array, known| {
            known.retain(|blocks| !mark.precedes(blocks.rows));
            !mark.precedes(array)
        });
        self.arrived
            .retain(|&array, on_tiles| !mark.precedes(array) && !mark.precedes(*on_tiles));
        self.is_on_tiles.retain(|&array, _| !mark.precedes(array));
    }

    /// The next tiles in turn, so that small arrays do not pile up on the first few. They start at a pair.
    pub(super) fn take_tiles(&mut self, count: usize) -> Tiles {
        let tiles = self
            .pool
            .iter()
            .copied()
            .cycle()
            .skip(self.next)
            .take(count)
            .collect();
        self.next = (self.next + count.next_multiple_of(2)) % self.pool.len();
        tiles
    }

    pub(super) fn lay_out(&mut self, grid: Grid) -> Layout {
        Layout {
            grid,
            tiles: self.take_tiles(grid.blocks()),
        }
    }
}

/// The operations of [`Array`](super::Array) on plain ids, for front ends that cannot hold a borrow.
///
/// Any value of the builder is an array, and the builder's own views apply to it. An operation that fails may leave
/// steps behind, whose results nothing uses.
#[derive(Debug)]
pub struct Arrays<'a> {
    pub(super) placer: &'a mut Placer,
    pub(super) builder: &'a mut ProgramBuilder,
    name: &'a str,
}

/// An equation cannot hold fp8, so a vertex takes its codes as bytes.
pub(super) fn as_field(dtype: DataType) -> DataType {
    if is_fp8(dtype) {
        DataType::Uint8
    } else {
        dtype
    }
}

pub(super) fn is_float(dtype: DataType) -> bool {
    is_fp8(dtype) || matches!(dtype, DataType::Float16 | DataType::Float32)
}

impl Arrays<'_> {
    /// The type of a value that a caller gave.
    pub(super) fn checked(&self, x: ValueId) -> Result<TensorType> {
        Ok(self.builder.tensor_type(x)?.clone())
    }

    /// The same for a value with this axis.
    pub(super) fn with_axis(&self, x: ValueId, axis: usize) -> Result<TensorType> {
        let ty = self.checked(x)?;
        ensure!(axis < ty.shape.len(), "{ty} has no axis {axis}");
        Ok(ty)
    }

    pub(super) fn shape(&self, x: ValueId) -> Vec<usize> {
        self.builder.ty(x).shape.clone()
    }

    pub(super) fn dtype(&self, x: ValueId) -> DataType {
        self.builder.ty(x).dtype
    }

    pub(super) fn elements(&self, x: ValueId) -> usize {
        self.builder.ty(x).elements()
    }

    /// The type of one tile's row, as a vertex takes it.
    pub(super) fn field(&self, rows: ValueId) -> TensorType {
        self.builder
            .ty(rows)
            .row()
            .with_dtype(as_field(self.dtype(rows)))
    }

    pub(super) fn tile_count(&self) -> usize {
        self.placer.pool.len()
    }

    pub(super) fn named(&mut self, value: ValueId) -> ValueId {
        self.builder
            .set_name(value, format!("{}%{}", self.name, value.index()));
        value
    }

    /// Adds a step with one result.
    pub(super) fn step(&mut self, op: impl Into<Arc<Op>>, operands: &[ValueId]) -> Result<ValueId> {
        let result = self.builder.push(op.into(), operands)?[0];
        Ok(self.named(result))
    }

    /// Runs a vertex with one result.
    pub(super) fn run(
        &mut self,
        equation: Equation,
        tiles: &Tiles,
        operands: &[ValueId],
    ) -> Result<ValueId> {
        let mut fields = Vec::new();
        for &operand in operands {
            fields.push(self.bitcast(operand, as_field(self.dtype(operand)))?);
        }
        let tiles = tiles.iter().map(|&tile| tile.into());
        let result = self.builder.tile_map(equation, tiles, &fields)?[0];
        Ok(self.named(result))
    }
}
