//! The values that stay on their tiles from run to run. A run is to them what a pass is to a carried value.

use super::chip::Chip;
use super::home::{self, Home, Homecoming};
use crate::host::element_size;
use crate::plan::error::Planned;
use crate::plan::geometry::places::Places;
use crate::plan::homes::Layout;
use crate::plan::rows::{Content, Owner};
use crate::plan::value::Value;
use crate::program::{Cause, Program, Resident};

#[derive(Default)]
pub(super) struct Residents {
    /// The rows of each.
    pub places: Vec<Places>,
    /// Those of the ones that the program updates.
    homes: Vec<Home>,
    /// The leases that last to the end of the run.
    staying: Vec<Value>,
}

impl Residents {
    /// Makes room for the next of the program's resident values.
    pub fn add(
        &mut self,
        chip: &mut Chip,
        program: &Program,
        resident: &Resident,
    ) -> Planned<Value> {
        let id = program.main.inputs[resident.input];
        let ty = program.ty(id);
        let layout = Layout::sharded(ty.elements(), &resident.tiles.clone().unwrap_or_default());
        let tiles = layout.parts.first().map_or(&[][..], |part| &part.tiles);
        chip.spend(tiles.len())?;
        let rows =
            chip.memory
                .allocate(Owner::Value(id), Content::Resident, ty.row().bytes(), tiles)?;
        self.places.push(rows.places.clone());
        let (home, value) = Home::new(chip, layout, vec![rows], element_size(ty.dtype))?;
        match resident.next {
            Some(_) => self.homes.push(home),
            None => self.staying.push(value.clone()),
        }
        Ok(value)
    }

    /// Leaves the successors of the updated values in their homes.
    pub fn update(
        &mut self,
        chip: &mut Chip,
        program: &Program,
        results: Vec<Value>,
    ) -> Planned<()> {
        let result_ids: Vec<_> = program
            .residents
            .iter()
            .filter_map(|resident| resident.next)
            .collect();
        let end = Homecoming {
            homes: &self.homes,
            results,
            result_ids: &result_ids,
            first_new_row: 0,
            cause: Cause::ResidentUpdate,
        };
        self.staying.append(&mut home::come_home(chip, end)?.values);
        Ok(())
    }
}
