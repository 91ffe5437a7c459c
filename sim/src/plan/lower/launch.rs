//! Lowering `tile_map`: getting each field's bytes to the right place, and updating in place where that is safe.

use std::sync::Arc;

use super::Walk;
use super::chip::{Chip, Purpose};
use super::fetch::{self, Need, Wanted};
use super::moves::Reason;
use super::placement;
use crate::host::element_size;
use crate::plan::actions::{Action, Launch};
use crate::plan::costs::SYNC;
use crate::plan::error::Planned;
use crate::plan::geometry::places::Places;
use crate::plan::memory::Leased;
use crate::plan::rows::Owner;
use crate::plan::transfer::Implicit;
use crate::plan::value::Value;
use crate::program::{Cause, Map, Step, Tiles, ValueId};
use crate::vertex::{Bound, Role, Slot};

/// What an input field gets.
pub(super) enum Source<'a> {
    /// The rows of this, which is the value with that id or a part of it.
    Operand(Value, ValueId),
    Constant(&'a [u8]),
}

/// A vertex on some tiles.
pub(super) struct Call<'a> {
    pub bound: &'a Arc<Bound>,
    pub tiles: &'a Tiles,
    /// One for each input field.
    pub sources: Vec<Source<'a>>,
    /// One for each in-out and output field.
    pub results: &'a [ValueId],
    pub sync: bool,
}

pub(super) fn map(
    walk: &mut Walk,
    step: &Step,
    map: &Map,
    operands: Vec<Value>,
) -> Planned<Vec<Value>> {
    let Map {
        equation,
        bound,
        tiles,
    } = map;
    walk.notes
        .of_vertex(walk.program, step.id, map, walk.chip.device);
    let mut operands = operands
        .into_iter()
        .zip(&step.inputs)
        .map(|(value, &id)| Source::Operand(value, id));
    let sources = equation
        .inputs
        .iter()
        .filter_map(|field| match &field.constant {
            Some(bytes) => Some(Source::Constant(bytes)),
            None => operands.next(),
        });
    let call = Call {
        bound,
        tiles,
        sources: sources.collect(),
        results: &step.outputs,
        sync: equation.sync,
    };
    if equation.vertex.is_empty() {
        return reinterpret(walk, call);
    }

    let fields = launch(&mut walk.chip, call)?;
    let written = bound
        .slots
        .iter()
        .zip(fields)
        .filter(|(slot, _)| matches!(slot.role, Role::InOut | Role::Out));
    let result = |(slot, rows): (&Slot, Leased)| {
        let size = element_size(slot.dtype);
        walk.chip.value_of_rows(rows, slot.bytes / size, size)
    };
    written.map(result).collect()
}

/// Gives each operand's bytes a new type. They move only if they are not on the right tiles.
fn reinterpret(walk: &mut Walk, call: Call) -> Planned<Vec<Value>> {
    let chip = &mut walk.chip;
    if call.sync {
        chip.sync(call.tiles.iter().copied(), SYNC);
    }
    let mut values = Vec::new();
    for ((source, slot), &result) in call.sources.iter().zip(&call.bound.slots).zip(call.results) {
        let ty = walk.program.ty(result);
        let size = element_size(ty.dtype);
        let length = slot.bytes / size;
        values.push(match *source {
            Source::Operand(ref operand, value)
                if size == element_size(slot.dtype) && ty.elements() > 0 =>
            {
                let split = chip.split(&*operand.view()?, call.tiles.len(), length, size)?;
                let reason = Reason {
                    owner: Owner::Value(result),
                    implicit: Some(Implicit {
                        cause: Cause::Elsewhere,
                        value,
                    }),
                };
                placement::place(chip, &split, size, call.tiles, |row| (row, true), reason)?
            }
            _ => {
                let in_one_run = Slot {
                    alignment: size,
                    role: Role::In,
                    ..slot.clone()
                };
                let rows = supply(chip, source, &in_one_run, call.tiles)?;
                chip.value_of_rows(rows, length, size)?
            }
        });
    }
    Ok(values)
}

/// Runs a vertex, and returns the rows of each of its slots.
pub(super) fn launch(chip: &mut Chip, call: Call) -> Planned<Vec<Leased>> {
    let Call {
        bound,
        tiles,
        sources,
        results,
        sync,
    } = call;
    let slots = &bound.slots;
    chip.spend(tiles.len().saturating_mul(slots.len().max(1)))?;
    let mut supplied = Vec::with_capacity(sources.len());
    for (source, slot) in sources.iter().zip(slots) {
        supplied.push(supply(chip, source, slot, tiles)?);
    }
    // From here on, an operand at its last use has no lease but that of its field.
    let operand_ids: Vec<_> = sources
        .into_iter()
        .map(|source| match source {
            Source::Operand(_, id) => Some(id),
            Source::Constant(_) => None,
        })
        .collect();
    for field in &supplied {
        chip.await_places(&field.places);
    }
    chip.tick();

    // In-out fields come first among the slots and the results alike.
    let mut results = results.iter().copied();
    let mut fields = Vec::with_capacity(slots.len());
    for ((mut field, slot), operand) in supplied.into_iter().zip(slots).zip(operand_ids) {
        if slot.role == Role::InOut
            && let Some((result, value)) = results.next().zip(operand)
        {
            let reason = Reason {
                owner: Owner::Value(result),
                implicit: Some(Implicit {
                    cause: Cause::StillNeeded,
                    value,
                }),
            };
            field = fetch::make_private(chip, field, slot.bytes, reason)?;
        }
        fields.push(field);
    }

    let fresh = &slots[fields.len()..];
    chip.make_room(
        tiles,
        fresh.iter().map(|slot| slot.bytes).sum(),
        Purpose::Vertex,
    );
    chip.tick();
    for slot in fresh {
        let owner = results
            .next()
            .map_or_else(|| Owner::Field(slot.name.as_str().into()), Owner::Value);
        let holders = if slot.bytes > 0 { &tiles[..] } else { &[] };
        fields.push(chip.allocate(owner, slot.bytes, holders)?);
    }
    for (_, field) in slots
        .iter()
        .zip(&fields)
        .filter(|(slot, _)| slot.alignment == 16)
    {
        for (row, _) in field.places.iter() {
            chip.memory.align_on_16_bytes(row);
        }
    }

    if sync {
        chip.sync(tiles.iter().copied(), SYNC);
    }
    chip.actions.push(Action::Launch(Launch {
        step: chip.step,
        bound: bound.clone(),
        tiles: tiles.clone(),
        cost: bound.cost(chip.device)?,
        places: fields.iter().map(|field| field.places.clone()).collect(),
    }));
    Ok(fields)
}

/// The place of an input field on each tile; none if it has no bytes.
fn supply(chip: &mut Chip, source: &Source, slot: &Slot, tiles: &Tiles) -> Planned<Leased> {
    match *source {
        _ if slot.bytes == 0 || tiles.is_empty() => Ok(chip.memory.lease_places(Places::default())),
        Source::Constant(bytes) => {
            let constant = chip.constants.intern(bytes);
            let owner = Owner::Field(slot.name.as_str().into());
            let places = chip
                .constants
                .load_on_each(constant, tiles, &owner, &mut chip.memory)?;
            Ok(chip.memory.lease_places(places))
        }
        Source::Operand(ref operand, id) => {
            let size = element_size(slot.dtype);
            let alignment = slot.alignment;
            let need = match slot.role {
                Role::In => Need::Readable { alignment },
                _ => Need::Writable { alignment },
            };
            fetch::fetch(
                chip,
                &*operand.view()?,
                id,
                Wanted {
                    tiles,
                    length: slot.bytes / size,
                    size,
                    need,
                },
            )
        }
    }
}
