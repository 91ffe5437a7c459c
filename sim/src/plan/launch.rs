//! Planning `tile_map`: getting each field's bytes to the right place, and updating in place where that is safe.

use std::rc::Rc;
use std::sync::Arc;

use super::actions::{Action, Cause, Launch};
use super::geometry::places::{Place, Places, Stretch};
use super::geometry::span::Split;
use super::geometry::view::View;
use super::planner::Planner;
use super::rows::{Content, Hold, Owner, Siting};
use super::traffic::SYNC;
use crate::Result;
use crate::host::element_size;
use crate::program::{Map, Step, Tiles, ValueId};
use crate::vertex::{Bound, Cost, Role, Slot};

/// What an input field gets.
pub(super) enum Source<'a> {
    /// The rows of this view, which shows this value or a part of it.
    View(Rc<View>, ValueId),
    Constant(&'a [u8]),
}

/// What a row must be like to be used where it is.
#[derive(Clone, Copy)]
pub(super) enum Need {
    Readable {
        alignment: usize,
    },
    Writable {
        alignment: usize,
    },
    /// A whole allocation, to be the home of a loop's carried value.
    Home,
}

impl Planner<'_> {
    pub fn map(
        &mut self,
        step: &Step,
        Map {
            equation,
            bound,
            tiles,
        }: &Map,
    ) -> Result<()> {
        self.warnings.extend(
            bound
                .warnings
                .iter()
                .map(|warning| (step.id, warning.clone())),
        );
        let mut operands = step
            .inputs
            .iter()
            .map(|&operand| Source::View(self.view(operand), operand));
        let sources = equation.inputs.iter().filter_map(|field| {
            field
                .constant
                .as_deref()
                .map(Source::Constant)
                .or_else(|| operands.next())
        });
        let sources: Vec<_> = sources.collect();
        if equation.vertex.is_empty() {
            if equation.sync {
                self.sync(tiles.iter().copied(), SYNC);
            }
            for ((source, slot), &result) in
                sources.into_iter().zip(&bound.slots).zip(&step.outputs)
            {
                self.reinterpret(source, slot, tiles, result)?;
            }
            return self.finish(step, Vec::new());
        }
        if bound.kernel.is_none() && self.unknown_vertex.is_none() {
            self.unknown_vertex = Some((step.id, bound.warnings.concat()));
        }
        let cost = bound.cost(self.device);
        let bound = &self
            .overwriting
            .remove(&step.id)
            .unwrap_or_else(|| bound.clone());
        let places = self.launch(
            (bound, cost),
            tiles,
            sources,
            &step.inputs,
            &step.outputs,
            equation.sync,
        )?;
        let written = bound
            .slots
            .iter()
            .zip(&places)
            .filter(|(slot, _)| matches!(slot.role, Role::InOut | Role::Out));
        for ((slot, places), &result) in written.zip(&step.outputs) {
            let size = element_size(slot.dtype);
            self.define(result, View::of_rows(places, slot.bytes / size, size))?;
        }
        places.iter().for_each(|places| self.release(places));
        Ok(())
    }

    /// Gives an operand's bytes a new type. They move only if they are not on the right tiles.
    fn reinterpret(
        &mut self,
        source: Source,
        slot: &Slot,
        tiles: &Tiles,
        result: ValueId,
    ) -> Result<()> {
        let ty = self.program.ty(result);
        let size = element_size(ty.dtype);
        match source {
            Source::View(view, operand)
                if size == element_size(slot.dtype) && ty.elements() > 0 =>
            {
                let split = self.split(&view, ty, slot.bytes / size)?;
                let view = self.place(
                    &split,
                    ty,
                    tiles,
                    |row| (row, true),
                    Owner::Value(result),
                    Some((Cause::Elsewhere, operand)),
                )?;
                self.define(result, view)
            }
            source => {
                let places = self.supply(
                    source,
                    &Slot {
                        alignment: size,
                        role: Role::In,
                        ..slot.clone()
                    },
                    tiles,
                )?;
                self.define(result, View::of_rows(&places, slot.bytes / size, size))?;
                self.release(&places);
                Ok(())
            }
        }
    }

    /// Runs a vertex, uses up `operands`, and returns the places of each slot, retained. `results` name the new rows.
    pub fn launch(
        &mut self,
        (bound, cost): (&Arc<Bound>, Cost),
        tiles: &Tiles,
        sources: Vec<Source>,
        operands: &[ValueId],
        results: &[ValueId],
        sync: bool,
    ) -> Result<Vec<Places>> {
        let slots = &bound.slots;
        self.spend(tiles.len().saturating_mul(slots.len().max(1)))?;
        let mut places = sources
            .into_iter()
            .zip(slots)
            .map(|(source, slot)| self.supply(source, slot, tiles))
            .collect::<Result<Vec<_>>>()?;
        operands.iter().for_each(|&operand| self.consume(operand));
        if !self.waiting.is_empty()
            && places
                .iter()
                .flat_map(Places::row_ranges)
                .any(|rows| self.rows.any_arriving(rows))
        {
            self.exchange();
        }
        self.rows.tick(self.step);
        // In-out fields come first among the slots, the operands and the results alike.
        let updated = slots
            .iter()
            .take_while(|slot| slot.role == Role::InOut)
            .count();
        for index in 0..updated {
            self.make_private(
                &mut places[index],
                slots[index].bytes,
                Owner::Value(results[index]),
                (Cause::StillNeeded, operands[index]),
            )?;
        }

        let fresh = &slots[places.len()..];
        self.make_room(
            tiles.iter().copied(),
            fresh.iter().map(|slot| slot.bytes).sum(),
            true,
        );
        self.rows.tick(self.step);
        for (index, slot) in fresh.iter().enumerate() {
            let owner = results.get(updated + index).map_or_else(
                || Owner::Field(slot.name.as_str().into()),
                |&result| Owner::Value(result),
            );
            let buffer = self.rows.new_buffer(owner, Content::Blank, slot.bytes);
            let holders = if slot.bytes > 0 { &tiles[..] } else { &[] };
            let rows = self.rows.new_rows(buffer, holders.iter().copied());
            places.push(self.retained(Places::starts(rows)));
        }
        for (_, places) in slots
            .iter()
            .zip(&places)
            .filter(|(slot, _)| slot.alignment == 16)
        {
            places
                .iter()
                .for_each(|(row, _)| self.rows[row].siting = Siting::On16Bytes);
        }
        if sync {
            self.sync(tiles.iter().copied(), SYNC);
        }
        self.reads_clock |= bound
            .kernel
            .as_ref()
            .is_some_and(|kernel| kernel.reads_clock);
        let step = self.step;
        self.actions.push(Action::Launch(Launch {
            step,
            bound: bound.clone(),
            tiles: tiles.clone(),
            cost,
            places: places.clone(),
        }));
        Ok(places)
    }

    /// The place of an input field on each tile, retained; none if it has no bytes.
    fn supply(&mut self, source: Source, slot: &Slot, tiles: &Tiles) -> Result<Places> {
        match source {
            _ if slot.bytes == 0 || tiles.is_empty() => Ok(Places::default()),
            Source::Constant(bytes) => {
                let (constant, owner) = (
                    self.constants.intern(bytes),
                    Owner::Field(slot.name.as_str().into()),
                );
                let places = self.load_on_each(constant, tiles, &owner);
                Ok(self.retained(places))
            }
            Source::View(view, operand) => {
                let (size, alignment) = (element_size(slot.dtype), slot.alignment);
                let length = slot.bytes / size;
                if let Some(places) = view
                    .whole_rows(length, size)
                    .filter(|places| self.are_on(places, tiles, alignment))
                {
                    return Ok(self.retained(places));
                }
                let split = self
                    .patterns
                    .split(&view, length * tiles.len(), length, size)?;
                self.spend(split.span_count() - tiles.len())?;
                self.fetch(
                    &split,
                    tiles,
                    if slot.role == Role::In {
                        Need::Readable { alignment }
                    } else {
                        Need::Writable { alignment }
                    },
                    operand,
                )
            }
        }
    }

    fn are_on(&self, places: &Places, mut tiles: &[u16], alignment: usize) -> bool {
        places.stretches().iter().all(|Stretch { rows, byte }| {
            let (rows, wanted) = (
                self.rows.slice(rows.clone()),
                tiles.split_off(..rows.len()).unwrap_or_default(),
            );
            byte & (alignment - 1) == 0 && rows.iter().map(|row| &row.tile).eq(wanted)
        })
    }

    /// The place of each row of `split` on its tile, retained. Those that do not meet the need are copied.
    pub fn fetch(
        &mut self,
        split: &Split,
        tiles: &[u16],
        need: Need,
        value: ValueId,
    ) -> Result<Places> {
        let mut places = Vec::with_capacity(tiles.len());
        let mut wanted = Vec::new();
        for (index, &tile) in tiles.iter().enumerate() {
            let run = self
                .patterns
                .contiguous(split.spans(index))
                .filter(|&(row, _)| self.rows[row].tile == tile);
            let cause = match (run, need) {
                (Some((_, byte)), Need::Readable { alignment } | Need::Writable { alignment }) => {
                    (byte & (alignment - 1) != 0).then_some(Cause::Misaligned)
                }
                (Some((row, 0)), Need::Home)
                    if self.rows.buffer(row).bytes == split.row_bytes as u64 =>
                {
                    None
                }
                (_, Need::Home) => Some(Cause::LoopEntry),
                _ if self.location(split.spans(index)) == Some(tile) => Some(Cause::Strided),
                _ => Some(Cause::Elsewhere),
            };
            let place = run.filter(|_| cause.is_none());
            place.inspect(|&(row, _)| self.rows.retain(row..row + 1));
            places.push(place.unwrap_or_default());
            wanted.extend(cause.map(|cause| (cause, index)));
        }
        wanted.sort_unstable();
        for same in wanted.chunk_by(|a, b| a.0 == b.0) {
            let requests: Vec<_> = same
                .iter()
                .map(|&(_, index)| (index, tiles[index]))
                .collect();
            let copy = if matches!(need, Need::Readable { .. }) {
                Self::copy_or_load
            } else {
                Self::copy
            };
            let copies = copy(
                self,
                split,
                &requests,
                Owner::CopyOf(value),
                Some((same[0].0, value)),
            )?;
            self.retain(&copies);
            requests
                .iter()
                .zip(copies.iter())
                .for_each(|(&(index, _), copy)| places[index] = copy);
        }
        Ok(places.into_iter().collect())
    }

    /// Replaces each place that anything else can see by a copy, so that all can be overwritten.
    pub fn make_private(
        &mut self,
        places: &mut Places,
        bytes: usize,
        owner: Owner,
        why: (Cause, ValueId),
    ) -> Result<()> {
        // A constant always has another user.
        let (mut any_shared, mut must_wait) = (false, false);
        for rows in places.row_ranges() {
            for (row, &users) in self
                .rows
                .slice(rows.clone())
                .iter()
                .zip(self.rows.users(rows))
            {
                any_shared |= users > 1;
                must_wait |= users == 1 && row.hold != Hold::None;
            }
        }
        if must_wait {
            self.exchange();
        }
        if !any_shared {
            return Ok(());
        }
        let is_shared: Vec<_> = places
            .row_ranges()
            .flat_map(|rows| self.rows.users(rows))
            .map(|&users| users > 1)
            .collect();
        let shared: Places = places
            .iter()
            .zip(&is_shared)
            .filter_map(|(place, is)| is.then_some(place))
            .collect();
        let split = self.patterns.whole_rows(&shared, bytes);
        let requests: Vec<_> = shared
            .iter()
            .map(|(row, _)| self.rows[row].tile)
            .enumerate()
            .collect();
        let copies = self.copy(&split, &requests, owner, Some(why))?;
        self.retain(&copies);
        self.release(&shared);
        let mut copies = copies.iter();
        let replace = |(place, is_shared): (Place, bool)| {
            if is_shared {
                copies.next()
            } else {
                Some(place)
            }
        };
        *places = places.iter().zip(is_shared).filter_map(replace).collect();
        Ok(())
    }

    fn retained(&mut self, places: Places) -> Places {
        self.retain(&places);
        places
    }

    pub fn retain(&mut self, places: &Places) {
        places.row_ranges().for_each(|rows| self.rows.retain(rows));
    }

    pub fn release(&mut self, places: &Places) {
        places.row_ranges().for_each(|rows| self.rows.release(rows));
    }
}
