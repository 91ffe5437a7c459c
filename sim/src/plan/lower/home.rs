//! Homes: the rows in which a block finds a value and leaves its successor, whichever pass or branch it is.

use std::rc::Rc;

use super::chip::Chip;
use super::fetch::{self, Need, Wanted};
use super::host;
use super::moves::{self, Overwrite, Reason};
use crate::host::element_size;
use crate::plan::actions::Action;
use crate::plan::error::Planned;
use crate::plan::geometry::places::Places;
use crate::plan::geometry::region::Picker;
use crate::plan::geometry::view::View;
use crate::plan::homes::{Layout, Part};
use crate::plan::memory::Leased;
use crate::plan::rows::{Content, Guest, Owner, RowId};
use crate::plan::transfer::Implicit;
use crate::plan::value::Value;
use crate::program::{Cause, Program, ValueId};

/// It has no lease of its own, so that a block can tell when the value in it has died.
pub(super) struct Home {
    /// Each part of its layout, and the rows of that.
    parts: Vec<(Part, Places)>,
    view: Rc<View>,
    size: usize,
}

impl Home {
    /// A home in these rows, and the value in it.
    pub fn new(
        chip: &mut Chip,
        layout: Layout,
        rows: Vec<Leased>,
        size: usize,
    ) -> Planned<(Self, Value)> {
        let mut view = View::default();
        let mut parts = Vec::new();
        for (part, rows) in layout.parts.into_iter().zip(&rows) {
            let own = View::of_rows(&rows.places, part.row_length(), size);
            view.pieces.append(&mut part.region.put_back(own)?.pieces);
            parts.push((part, rows.places.clone()));
        }
        chip.spend(view.pieces.len())?;
        let home = Self {
            parts,
            view: Rc::new(view),
            size,
        };
        let value = home.value(chip);
        Ok((home, value))
    }

    /// A home in new rows, which hold nothing yet.
    pub fn empty(
        chip: &mut Chip,
        layout: Layout,
        id: ValueId,
        size: usize,
    ) -> Planned<(Self, Value)> {
        let mut rows = Vec::new();
        for part in &layout.parts {
            chip.spend(part.tiles.len())?;
            rows.push(chip.allocate(Owner::Value(id), part.row_length() * size, &part.tiles)?);
        }
        Self::new(chip, layout, rows, size)
    }

    pub fn parts(&self) -> &[(Part, Places)] {
        &self.parts
    }

    /// What it holds now. Its memory is kept from its birth until this dies.
    pub fn value(&self, chip: &mut Chip) -> Value {
        Value::new(self.view.clone(), Some(chip.memory.lease_view(&self.view)))
    }
}

/// The view of each part of a value, in the order of that part's rows.
pub(super) fn pick_parts<'a>(
    chip: &mut Chip,
    value: &Value,
    parts: impl Iterator<Item = &'a Part> + Clone,
) -> Planned<Vec<View>> {
    let elements = parts.clone().map(|part| part.region.elements()).sum();
    let picker = Picker::new(&*value.view()?, elements);
    let pick = |part: &Part| {
        chip.spend(picker.near(&part.region).len())?;
        picker.pick(&part.region)
    };
    parts.map(pick).collect()
}

/// A value that is to move into a home.
pub(super) struct Arrival {
    pub layout: Layout,
    pub value: Value,
    pub id: ValueId,
    /// What the block calls it.
    pub inner_id: ValueId,
}

/// Gives each value a home that nothing else can see: its own rows if they will do, and otherwise copies.
pub(super) fn move_in(
    chip: &mut Chip,
    program: &Program,
    arrivals: Vec<Arrival>,
    cause: Cause,
) -> Planned<(Vec<Home>, Vec<Value>)> {
    let mut fetched = Vec::new();
    for arrival in &arrivals {
        fetched.push(fetch_parts(
            chip,
            arrival,
            cause,
            element_size(program.ty(arrival.id).dtype),
        )?);
    }
    // From here on, an operand at its last use has no lease but that of its home.
    let arrivals: Vec<_> = arrivals
        .into_iter()
        .map(|arrival| (arrival.layout, arrival.id, arrival.inner_id))
        .collect();
    chip.flush();

    let mut homes = Vec::new();
    let mut values = Vec::new();
    for ((layout, value, inner_id), rows) in arrivals.into_iter().zip(fetched) {
        let size = element_size(program.ty(value).dtype);
        let reason = Reason {
            owner: Owner::Value(inner_id),
            implicit: Some(Implicit { cause, value }),
        };
        let mut private = Vec::new();
        for (part, rows) in layout.parts.iter().zip(rows) {
            chip.tick();
            private.push(fetch::make_private(
                chip,
                rows,
                part.row_length() * size,
                reason.clone(),
            )?);
        }
        let (home, value) = Home::new(chip, layout, private, size)?;
        homes.push(home);
        values.push(value);
    }
    Ok((homes, values))
}

fn fetch_parts(
    chip: &mut Chip,
    arrival: &Arrival,
    cause: Cause,
    size: usize,
) -> Planned<Vec<Leased>> {
    let parts = &arrival.layout.parts;
    let mut rows = Vec::new();
    for (part, view) in parts
        .iter()
        .zip(pick_parts(chip, &arrival.value, parts.iter())?)
    {
        let length = part.row_length();
        rows.push(if part.is_on_host() {
            let row = chip.allocate(Owner::Value(arrival.inner_id), length * size, &part.tiles)?;
            host::store(chip, &view, size, row.places.first_row())?;
            row
        } else {
            let wanted = Wanted {
                tiles: &part.tiles,
                length,
                size,
                need: Need::Whole(cause),
            };
            fetch::fetch(chip, &view, arrival.id, wanted)?
        });
    }
    Ok(rows)
}

/// The end of a block.
pub(super) struct Homecoming<'a> {
    pub homes: &'a [Home],
    pub results: Vec<Value>,
    pub result_ids: &'a [ValueId],
    /// Rows from this one on were made in the block.
    pub first_new_row: RowId,
    pub cause: Cause,
}

/// What is left to do once the results that can be have been sited at home.
#[derive(Default)]
struct Moves {
    guests: Vec<Guest>,
    overwrites: Vec<Overwrite>,
    /// Copies on the host, and the homes there that they are for, with the size of an element.
    staged: Vec<(View, RowId, usize)>,
}

/// The values in the homes once a block has ended.
pub(super) struct AtHome {
    pub values: Vec<Value>,
    /// The indices of the results that had to be copied there.
    pub copied: Vec<usize>,
}

/// Gets each result of a block to its home.
pub(super) fn come_home(chip: &mut Chip, end: Homecoming) -> Planned<AtHome> {
    chip.flush();
    let mut moves = Moves::default();
    let mut copied = Vec::new();
    for (index, (home, result)) in end.homes.iter().zip(&end.results).enumerate() {
        let before = moves.overwrites.len();
        if result.view()? != home.view {
            route(
                chip,
                home,
                result,
                end.result_ids[index],
                end.first_new_row,
                &mut moves,
            )?;
        }
        copied.extend((moves.overwrites.len() > before).then_some(index));
    }

    let values = end.homes.iter().map(|home| home.value(chip)).collect();
    if let Some(&first) = copied.first() {
        let implicit = Implicit {
            cause: end.cause,
            value: end.result_ids[first],
        };
        moves::overwrite_together(chip, &moves.overwrites, implicit);
    }
    for (copy, home, size) in moves.staged {
        host::store(chip, &copy, size, home)?;
    }
    if !moves.guests.is_empty() {
        chip.actions.push(Action::Adopt {
            step: chip.step,
            guests: moves.guests,
        });
    }
    Ok(AtHome { values, copied })
}

fn route(
    chip: &mut Chip,
    home: &Home,
    result: &Value,
    id: ValueId,
    first_new_row: RowId,
    moves: &mut Moves,
) -> Planned<()> {
    let size = home.size;
    let views = pick_parts(chip, result, home.parts.iter().map(|(part, _)| part))?;
    for ((part, places), view) in home.parts.iter().zip(views) {
        let length = part.row_length();
        if part.is_on_host() {
            // Another result may yet be read from this home.
            let copy = host::new_row(chip, id, Content::Blank, length * size)?;
            host::store(chip, &view, size, copy)?;
            moves
                .staged
                .push((View::of_row(copy, length, size), places.first_row(), size));
            continue;
        }
        chip.spend(part.tiles.len())?;
        let split = chip.split(&view, part.tiles.len(), length, size)?;
        let mut targets = Vec::new();
        for (index, (home, _)) in places.iter().enumerate() {
            match chip.patterns.contiguous(split.spans(index)) {
                Some((row, 0)) if row == home => {}
                Some((row, 0))
                    if row >= first_new_row
                        && chip.memory.try_site_at_home(Guest { row, home }) =>
                {
                    moves.guests.push(Guest { row, home });
                }
                _ => targets.push((index, home)),
            }
        }
        if !targets.is_empty() {
            moves.overwrites.push(Overwrite { split, targets });
        }
    }
    Ok(())
}
