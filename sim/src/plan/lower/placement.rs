//! Lowering the steps that say where rows are: puts, gathers and barriers.

use super::chip::Chip;
use super::moves::{self, Reason, Requests};
use crate::TensorType;
use crate::host::element_size;
use crate::plan::costs::FREE;
use crate::plan::error::Planned;
use crate::plan::geometry::span::Split;
use crate::plan::geometry::view::View;
use crate::plan::rows::Owner;
use crate::plan::transfer::Implicit;
use crate::plan::value::Value;
use crate::program::{Tiles, ValueId};

/// The operand of a step, and the id of its one result.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub value: &'a Value,
    pub ty: &'a TensorType,
    pub result: ValueId,
    /// If the user did not write the step.
    pub implicit: Option<Implicit>,
}

impl Operand<'_> {
    fn reason(self) -> Reason {
        Reason {
            owner: Owner::Value(self.result),
            implicit: self.implicit,
        }
    }

    fn split(self, chip: &mut Chip, count: usize) -> Planned<Split> {
        chip.spend(count)?;
        chip.split(
            &*self.value.view()?,
            count,
            self.ty.elements() / count,
            element_size(self.ty.dtype),
        )
    }
}

pub(super) fn put(
    chip: &mut Chip,
    operand: Operand,
    tiles: &[u16],
    replicated: bool,
) -> Planned<Value> {
    let split = operand.split(chip, if replicated { 1 } else { tiles.len() })?;
    let indices = (0..tiles.len())
        .map(|row| if replicated { 0 } else { row })
        .collect();
    let requests = Requests {
        indices,
        tiles: tiles.to_vec(),
    };
    let rows = moves::copy_or_load(chip, &split, &requests, operand.reason())?;
    let size = element_size(operand.ty.dtype);
    chip.value_of_rows(rows, split.row_bytes / size, size)
}

pub(super) fn gather(
    chip: &mut Chip,
    operand: Operand,
    indices: &[i32],
    previous_tiles: &[i32],
    tiles: &[u16],
) -> Planned<Value> {
    let split = operand.split(chip, previous_tiles.len())?;
    let source = |row: usize| {
        let index = indices[row] as usize;
        (index, previous_tiles[index] != -1)
    };
    place(
        chip,
        &split,
        element_size(operand.ty.dtype),
        tiles,
        source,
        operand.reason(),
    )
}

/// A value with one row on each of `tiles`. `source` gives the row of `split` for each, and whether it may stay
/// where it is if that is the right tile.
pub(super) fn place(
    chip: &mut Chip,
    split: &Split,
    size: usize,
    tiles: &[u16],
    source: impl Fn(usize) -> (usize, bool),
    reason: Reason,
) -> Planned<Value> {
    let mut staying = Vec::with_capacity(tiles.len());
    let mut moving = Requests::default();
    for (row, &tile) in tiles.iter().enumerate() {
        let (index, may_stay) = source(row);
        let stays = may_stay && chip.location(split.spans(index)) == Some(tile);
        staying.push(stays.then_some(index));
        if !stays {
            moving.push(index, tile);
        }
    }
    let moved = moves::copy_or_load(chip, split, &moving, reason)?;
    let length = split.row_bytes / size;
    if moving.tiles.len() == tiles.len() {
        return chip.value_of_rows(moved, length, size);
    }

    let mut view = View::default();
    let mut moved_places = moved.places.iter();
    for (row, index) in staying.into_iter().enumerate() {
        let spans = index.map_or(&[][..], |index| split.spans(index));
        let run = if index.is_some() {
            chip.patterns.contiguous(spans)
        } else {
            moved_places.next()
        };
        match run {
            Some(place) => view.push_row(row * length, place, length, size),
            None => {
                chip.spend(spans.len())?;
                view.pieces.extend(
                    spans
                        .iter()
                        .map(|&span| chip.patterns.piece(span, row * length, size)),
                );
            }
        }
    }
    chip.value(view)
}

pub(super) fn barrier(
    chip: &mut Chip,
    operands: Vec<Value>,
    operand_tiles: &[Tiles],
) -> Planned<Vec<Value>> {
    for operand in &operands {
        chip.await_view(&*operand.view()?);
    }
    chip.sync(
        operand_tiles.iter().flat_map(|tiles| tiles.iter().copied()),
        FREE,
    );
    Ok(operands)
}
