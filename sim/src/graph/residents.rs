//! Values that stay on their tiles from run to run.

use super::arrays::Array;
use super::state::refused;
use super::{Graph, Tensor};
use crate::program::tile_list;
use crate::{HostTensor, IntoHost, Result};

impl Graph {
    /// A sharded tensor that an [`Instance`](crate::Instance) sends to its tiles once, and keeps there. `data` is
    /// its first value, with a row of axis 0 for each tile. A [`Session`](crate::Session) starts from that on
    /// every run.
    pub fn resident<'a>(
        &self,
        name: &str,
        data: impl IntoHost<'a>,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Result<Tensor<'_>> {
        let value = HostTensor::new(data)?.into_owned();
        let tiles = tile_list(tiles)?;
        let mut state = self.state.borrow_mut();
        state
            .builder
            .check_rows(name, value.tensor_type(), &tiles)
            .map_err(refused)?;
        let node = state.input(name, value.tensor_type().clone())?;
        state.builder.make_resident(Some(tiles.clone()), None);
        state.nodes[node].tiles = Some(tiles);
        state.variables.push((name.into(), value));
        Ok(Tensor { graph: self, node })
    }

    /// An array that an [`Instance`](crate::Instance) keeps on the chip, laid out as its uses want it.
    pub fn resident_array<'a>(&self, name: &str, data: impl IntoHost<'a>) -> Result<Array<'_>> {
        let value = HostTensor::new(data)?.into_owned();
        let mut state = self.state.borrow_mut();
        state
            .builder
            .check_resident_array(name, value.tensor_type())
            .map_err(refused)?;
        let node = state.input(name, value.tensor_type().clone())?;
        state.builder.make_resident(None, None);
        state.variables.push((name.into(), value));
        drop(state);
        Ok(Tensor { graph: self, node }.array())
    }

    /// Says what a resident tensor becomes when a run ends. Made from it in place, `next` needs no more memory.
    #[track_caller]
    pub fn update(&self, resident: Tensor, next: Tensor) -> Result<()> {
        let values = self.values(&[resident, next])?;
        let mut state = self.state.borrow_mut();
        state.note_caller();
        state.builder.update(values[0], values[1]).map_err(refused)
    }
}
