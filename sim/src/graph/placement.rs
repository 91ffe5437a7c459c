//! TessellateIPU's operations that put data on tiles and move it between them.

use super::{Graph, Tensor};
use crate::error::ensure;

use crate::program::{Op, check_tile_constant, tile_list};
use crate::{Error, HostTensor, IntoHost, Result};

impl Graph {
    /// A constant with one row of axis 0 on each tile.
    #[track_caller]
    pub fn constant_sharded<'a>(
        &self,
        data: impl IntoHost<'a>,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Result<Tensor<'_>> {
        self.tile_constant(HostTensor::new(data)?, tiles, false)
    }

    /// A constant with a copy on each tile, along a new axis 0.
    #[track_caller]
    pub fn constant_replicated<'a>(
        &self,
        data: impl IntoHost<'a>,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Result<Tensor<'_>> {
        self.tile_constant(HostTensor::new(data)?, tiles, true)
    }

    #[track_caller]
    fn tile_constant(
        &self,
        data: HostTensor,
        tiles: impl IntoIterator<Item = usize>,
        replicated: bool,
    ) -> Result<Tensor<'_>> {
        check_tile_constant(data.tensor_type())?;
        let tiles = tile_list(tiles)?;
        self.apply(
            Op::TileConstant {
                data: data.into_owned(),
                tiles: tiles.clone(),
                replicated,
            },
            &[],
            Some(tiles),
        )
    }

    /// These tensors, once the tiles of all of them are ready. Their elements must be equally wide, and not
    /// bool. A single tensor comes back as it is.
    #[track_caller]
    pub fn barrier<'g, const N: usize>(
        &'g self,
        tensors: [Tensor<'g>; N],
    ) -> Result<[Tensor<'g>; N]> {
        let nodes = self.nodes(&tensors)?;
        let operand_tiles = tensors
            .iter()
            .map(|tensor| tensor.sharding())
            .collect::<Result<Vec<_>>>()?;
        if N < 2 {
            return Ok(tensors);
        }
        let op = Op::barrier(operand_tiles.clone(), tensors[0].dtype());
        let mut state = self.state.borrow_mut();
        let results = state.push(None, op.name(), op, &nodes)?;
        Ok(std::array::from_fn(|index| Tensor {
            graph: self,
            node: state.node(results[index], Some(operand_tiles[index].clone())),
        }))
    }
}

impl Tensor<'_> {
    /// A copy with row `t` of axis 0 on the `t`th tile.
    #[track_caller]
    pub fn put_sharded(self, tiles: impl IntoIterator<Item = usize>) -> Result<Self> {
        self.put(tiles, false)
    }

    /// A whole copy on each tile, along a new axis 0.
    #[track_caller]
    pub fn put_replicated(self, tiles: impl IntoIterator<Item = usize>) -> Result<Self> {
        self.put(tiles, true)
    }

    #[track_caller]
    fn put(self, tiles: impl IntoIterator<Item = usize>, replicated: bool) -> Result<Self> {
        let tiles = tile_list(tiles)?;
        self.graph.apply(
            Op::Put {
                tiles: tiles.clone(),
                replicated,
            },
            &[self],
            Some(tiles),
        )
    }

    /// Row `indices[t]` on the `t`th tile. A row that is there already is shared and not copied, unless this
    /// tensor is [`unplaced`](Tensor::unplaced).
    #[track_caller]
    pub fn gather(
        self,
        indices: impl IntoIterator<Item = usize>,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Result<Self> {
        let index = |index: usize| {
            i32::try_from(index)
                .map_err(|_| Error::invalid(format!("tile_gather: index {index} is out of range")))
        };
        let indices = indices.into_iter().map(index).collect::<Result<Vec<_>>>()?;
        let tiles = tile_list(tiles)?;
        ensure!(!indices.is_empty(), "tile_gather: there are no indices");
        let rows = self.shape().first().copied().unwrap_or(0);
        ensure!(
            rows <= crate::limits::PLAN_SIZE,
            "tile_gather: {self:?} has too many rows"
        );
        let previous_tiles = self.placement().map_or_else(
            || vec![-1; rows],
            |tiles| tiles.iter().map(|&tile| tile.into()).collect(),
        );
        self.graph.apply(
            Op::Gather {
                indices,
                previous_tiles,
                tiles: tiles.clone(),
            },
            &[self],
            Some(tiles),
        )
    }
}
