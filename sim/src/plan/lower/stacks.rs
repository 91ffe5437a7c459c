//! The values that a loop slices or stacks, and its pass number.
//!
//! No address or transfer may depend on the pass. So each row of a slice has a row on the same tile that holds it
//! for every pass, and the tile copies between the two by itself.

use super::chip::Chip;
use super::fetch::{self, Need, Wanted};
use super::home::{self, Home};
use super::host;
use crate::host::element_size;
use crate::plan::actions::{Action, IterationWork, PerIteration, Stack};
use crate::plan::costs::{self, FREE};
use crate::plan::error::Planned;
use crate::plan::geometry::places::Places;
use crate::plan::geometry::region::Picker;
use crate::plan::geometry::view::View;
use crate::plan::homes::{Layout, Part};
use crate::plan::memory::Leased;
use crate::plan::rows::{HOST, Owner};
use crate::plan::value::Value;
use crate::program::{Cause, PassNumber, Program, Repeat, ValueId};

/// All the slices of one value.
pub(super) struct Stacked<'p> {
    repeat: &'p Repeat,
    /// The id and the layout of one slice, and the rows that hold each part of that for all passes.
    slice: ValueId,
    layout: Layout,
    rows: Vec<Leased>,
    /// The elements in a slice, and their size.
    elements: usize,
    size: usize,
}

impl<'p> Stacked<'p> {
    fn without_rows(program: &Program, repeat: &'p Repeat, slice: ValueId, layout: Layout) -> Self {
        let ty = program.ty(slice);
        Self {
            repeat,
            slice,
            layout,
            rows: Vec::new(),
            elements: ty.elements(),
            size: element_size(ty.dtype),
        }
    }

    fn count(&self) -> usize {
        self.repeat.count as usize
    }

    /// Gets an operand, with this id, ready to be sliced into the body's input `slice`.
    pub fn of_operand(
        chip: &mut Chip,
        program: &Program,
        repeat: &'p Repeat,
        (value, id): (&Value, ValueId),
        slice: ValueId,
        layout: Layout,
    ) -> Planned<Self> {
        let mut stacked = Self::without_rows(program, repeat, slice, layout);
        let count = stacked.count();
        let picker = Picker::new(&*value.view()?, count * stacked.elements);
        for part in &stacked.layout.parts {
            let region = part.region.in_each(count, stacked.elements);
            chip.spend(picker.near(&region).len())?;
            let by_row = swap_leading_axes(
                &picker.pick(&region)?,
                [count, part.tiles.len(), part.row_length()],
            )?;
            stacked.rows.push(gather(
                chip,
                &by_row,
                id,
                part,
                count * part.row_length(),
                stacked.size,
            )?);
        }
        Ok(stacked)
    }

    /// Makes room for the stack, with this id, of the body's output `slice`.
    pub fn of_result(
        chip: &mut Chip,
        program: &Program,
        repeat: &'p Repeat,
        id: ValueId,
        slice: ValueId,
        layout: Layout,
    ) -> Planned<Self> {
        let mut stacked = Self::without_rows(program, repeat, slice, layout);
        for part in &stacked.layout.parts {
            chip.spend(part.tiles.len())?;
            let bytes = stacked.count() * part.row_length() * stacked.size;
            stacked
                .rows
                .push(chip.allocate(Owner::Value(id), bytes, &part.tiles)?);
        }
        Ok(stacked)
    }

    /// This pass's slice.
    pub fn take(&self, chip: &mut Chip) -> Planned<Value> {
        let (slice, value) = Home::empty(chip, self.layout.clone(), self.slice, self.size)?;
        for ((part, places), rows) in slice.parts().iter().zip(&self.rows) {
            if part.is_on_host() {
                let port = chip.rows().port(&chip.rows()[rows.places.first_row()]);
                chip.memory.set_port(places.first_row(), port);
            }
            self.copy(chip, IterationWork::Take, part, rows, places.clone());
        }
        Ok(value)
    }

    /// Adds this pass's slice.
    pub fn put(&self, chip: &mut Chip, value: &Value) -> Planned<()> {
        let parts = &self.layout.parts;
        let views = home::pick_parts(chip, value, parts.iter())?;
        for ((part, rows), view) in parts.iter().zip(&self.rows).zip(views) {
            let slice = gather(chip, &view, self.slice, part, part.row_length(), self.size)?;
            chip.await_places(&slice.places);
            self.copy(chip, IterationWork::Put, part, rows, slice.places.clone());
        }
        Ok(())
    }

    fn copy(
        &self,
        chip: &mut Chip,
        work: fn(Stack) -> IterationWork,
        part: &Part,
        rows: &Leased,
        places: Places,
    ) {
        let stack = Stack {
            places: rows.places.clone(),
            count: self.repeat.count,
            reverse: self.repeat.reverse,
        };
        let bytes = part.row_length() * self.size;
        let cost = if part.is_on_host() {
            FREE
        } else {
            costs::copy(chip.device, bytes, 1)
        };
        let tiles = part.tiles.as_slice().into();
        chip.actions.push(Action::PerIteration(PerIteration {
            step: chip.step,
            work: work(stack),
            tiles,
            places,
            bytes,
            cost,
        }));
    }

    /// The whole stack, once every pass has added to it.
    pub fn finish(self, chip: &mut Chip) -> Planned<Value> {
        let count = self.count();
        let mut view = View::default();
        for (part, rows) in self.layout.parts.iter().zip(&self.rows) {
            let by_row = View::of_rows(&rows.places, count * part.row_length(), self.size);
            let per_iteration =
                swap_leading_axes(&by_row, [part.tiles.len(), count, part.row_length()])?;
            view.pieces.append(
                &mut part
                    .region
                    .in_each(count, self.elements)
                    .put_back(per_iteration)?
                    .pieces,
            );
        }
        chip.value(view)
    }
}

fn swap_leading_axes(view: &View, [first, second, third]: [usize; 3]) -> Planned<View> {
    view.rearrange(&[first, second, third], &[second, first, third], &[1, 0, 2])
}

/// A run of `length` elements where each row of a part is: the view's own if it has them, and otherwise copies.
fn gather(
    chip: &mut Chip,
    view: &View,
    id: ValueId,
    part: &Part,
    length: usize,
    size: usize,
) -> Planned<Leased> {
    if !part.is_on_host() {
        let wanted = Wanted {
            tiles: &part.tiles,
            length,
            size,
            need: Need::Run(Cause::Stacked),
        };
        return fetch::fetch(chip, view, id, wanted);
    }
    let is_on_host = |places: &Places| chip.rows()[places.first_row()].tile == HOST;
    if let Some(places) = view.whole_rows(length, size).filter(is_on_host) {
        return Ok(chip.memory.lease_places(places));
    }
    let copy = chip.allocate(Owner::CopyOf(id), length * size, &[HOST])?;
    host::store(chip, view, size, copy.places.first_row())?;
    Ok(copy)
}

pub(super) fn pass_number(chip: &mut Chip, number: &PassNumber) -> Planned<Value> {
    let bytes = size_of::<i32>();
    chip.spend(number.tiles.len())?;
    let rows = chip.allocate(Owner::Value(number.value), bytes, &number.tiles)?;
    chip.actions.push(Action::PerIteration(PerIteration {
        step: chip.step,
        work: IterationWork::Number,
        tiles: number.tiles.clone(),
        places: rows.places.clone(),
        bytes,
        cost: costs::PASS_NUMBER,
    }));
    chip.value_of_rows(rows, 1, bytes)
}
