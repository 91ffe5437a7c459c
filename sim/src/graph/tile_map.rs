//! Running an equation on tiles.

use super::{Graph, Tensor};
use crate::error::ensure;
use crate::program::{Map, Op, Tiles, tile_list};
use crate::text::counted;
use crate::vertex::Equation;
use crate::{Error, Result};

impl Graph {
    /// Runs an equation on the tiles of its operands, and returns its `N` outputs.
    #[track_caller]
    pub fn tile_map<const N: usize>(
        &self,
        equation: Equation,
        operands: &[Tensor],
    ) -> Result<[Tensor<'_>; N]> {
        let first = operands.first().ok_or_else(|| {
            Error::invalid("tile_map: with no operand to take tiles from, use `tile_map_on`")
        })?;
        let tiles = first.sharding()?;
        for other in &operands[1..] {
            ensure!(
                other.sharding()? == tiles,
                "tile_map: `{}` and `{}` are not on the same tiles in the same order",
                first.id(),
                other.id()
            );
        }
        self.map(tiles, equation, operands)
    }

    /// Runs an equation on these tiles. An operand that is elsewhere is fetched, and the report says so.
    #[track_caller]
    pub fn tile_map_on<const N: usize>(
        &self,
        tiles: impl IntoIterator<Item = usize>,
        equation: Equation,
        operands: &[Tensor],
    ) -> Result<[Tensor<'_>; N]> {
        self.map(tile_list(tiles)?, equation, operands)
    }

    #[track_caller]
    fn map<const N: usize>(
        &self,
        tiles: Tiles,
        equation: Equation,
        operands: &[Tensor],
    ) -> Result<[Tensor<'_>; N]> {
        ensure!(
            equation.outputs.len() == N,
            "tile_map: the equation has {}, not {N}",
            counted(equation.outputs.len(), "output")
        );
        let sync = equation.sync || self.state.borrow().syncs;
        let equation = equation.sync(sync);
        // A vertex's own code runs here, so the graph is not borrowed for writing yet.
        let nodes = self.nodes(operands)?;
        let map = Map::new(
            equation,
            tiles.clone(),
            self.state.borrow().builder.registry(),
        )?;
        ensure!(
            map.bound.kernel.is_some() || map.equation.vertex.is_empty(),
            "tile_map: {}",
            map.bound.warnings.concat()
        );
        let op = Op::Map(map);
        let mut state = self.state.borrow_mut();
        let stem = op.title().to_owned();
        let results = state.push(None, &stem, op, &nodes)?;
        Ok(std::array::from_fn(|index| Tensor {
            graph: self,
            node: state.node(results[index], Some(tiles.clone())),
        }))
    }

    /// Calls `build`. The tiles of each vertex that it adds wait for each other before they start.
    pub fn synced<T>(&self, build: impl FnOnce() -> T) -> T {
        let before = std::mem::replace(&mut self.state.borrow_mut().syncs, true);
        let built = build();
        self.state.borrow_mut().syncs = before;
        built
    }
}
