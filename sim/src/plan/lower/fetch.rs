//! Getting rows to where they are needed, by moves that the program did not ask for.

use std::collections::BTreeMap;

use super::chip::Chip;
use super::moves::{self, Reason, Requests};
use crate::plan::error::Planned;
use crate::plan::geometry::places::{Place, Places, Stretch};
use crate::plan::geometry::span::Span;
use crate::plan::geometry::view::View;
use crate::plan::memory::{Leased, Transit};
use crate::plan::rows::{Owner, Rows};
use crate::plan::transfer::Implicit;
use crate::program::Cause;
use crate::program::ValueId;

/// What a row must be like to be used where it is.
#[derive(Clone, Copy)]
pub(super) enum Need {
    Readable {
        alignment: usize,
    },
    Writable {
        alignment: usize,
    },
    /// A whole allocation, to be a home. Any other row moves for this cause.
    Whole(Cause),
    /// One run, at any byte. Any other row moves for this cause.
    Run(Cause),
}

/// A row of `length` elements of `size` bytes on each of some tiles.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub tiles: &'a [u16],
    pub length: usize,
    pub size: usize,
    pub need: Need,
}

/// The place of each row of a view, which shows `value` or a part of it. Those that will not do are copied.
pub(super) fn fetch(
    chip: &mut Chip,
    view: &View,
    value: ValueId,
    wanted: Wanted,
) -> Planned<Leased> {
    let Wanted {
        tiles,
        length,
        size,
        need,
    } = wanted;
    if let Need::Readable { alignment } | Need::Writable { alignment } = need
        && let Some(places) = view.whole_rows(length, size)
        && are_on(&places, tiles, alignment, chip.rows())
    {
        return Ok(chip.memory.lease_places(places));
    }

    let split = chip.split(view, tiles.len(), length, size)?;
    let mut places = vec![Place::default(); tiles.len()];
    let mut missing = BTreeMap::<Cause, Requests>::new();
    for (index, &tile) in tiles.iter().enumerate() {
        match usable(chip, split.spans(index), split.row_bytes, tile, need) {
            Ok(place) => places[index] = place,
            Err(cause) => missing.entry(cause).or_default().push(index, tile),
        }
    }
    let mut copies = Vec::new();
    for (cause, requests) in missing {
        let reason = Reason {
            owner: Owner::CopyOf(value),
            implicit: Some(Implicit { cause, value }),
        };
        let copied = match need {
            Need::Readable { .. } | Need::Run(_) => {
                moves::copy_or_load(chip, &split, &requests, reason)
            }
            _ => moves::copy(chip, &split, &requests, reason),
        }?;
        for (&index, place) in requests.indices.iter().zip(copied.places.iter()) {
            places[index] = place;
        }
        copies.push(copied);
    }
    Ok(chip.memory.lease_places(places.into_iter().collect()))
}

fn are_on(places: &Places, mut tiles: &[u16], alignment: usize, rows: &Rows) -> bool {
    places
        .stretches()
        .iter()
        .all(|Stretch { rows: range, byte }| {
            let wanted = tiles.split_off(..range.len()).unwrap_or_default();
            let found = rows.slice(range.clone()).iter().map(|row| &row.tile);
            byte & (alignment - 1) == 0 && found.eq(wanted)
        })
}

/// The place of one row, or why it must be copied.
fn usable(
    chip: &Chip,
    spans: &[Span],
    bytes: usize,
    tile: u16,
    need: Need,
) -> Result<Place, Cause> {
    let run = chip
        .patterns
        .contiguous(spans)
        .filter(|&(row, _)| chip.rows()[row].tile == tile);
    match (run, need) {
        (Some((row, 0)), Need::Whole(_)) if chip.rows().buffer(row).bytes == bytes as u64 => {
            Ok((row, 0))
        }
        (Some(place), Need::Run(_)) => Ok(place),
        (_, Need::Whole(cause) | Need::Run(cause)) => Err(cause),
        (Some((row, byte)), Need::Readable { alignment } | Need::Writable { alignment }) => {
            if byte & (alignment - 1) == 0 {
                Ok((row, byte))
            } else {
                Err(Cause::Misaligned)
            }
        }
        (None, _) if chip.location(spans) == Some(tile) => Err(Cause::Strided),
        (None, _) => Err(Cause::Elsewhere),
    }
}

/// Replaces each place, of this many bytes, that anything else can see by a copy, so that all can be overwritten.
pub(super) fn make_private(
    chip: &mut Chip,
    rows: Leased,
    bytes: usize,
    reason: Reason,
) -> Planned<Leased> {
    let leases = chip.memory.lease_counts();
    let any_shared = rows.places.row_ranges().any(|range| {
        leases[range.start as usize..range.end as usize]
            .iter()
            .any(|&count| count > 1)
    });
    if !any_shared && chip.exchange.is_idle() {
        return Ok(rows);
    }
    let leases = chip.memory.lease_counts();
    let is_shared: Vec<bool> = rows
        .places
        .iter()
        .map(|(row, _)| leases[row as usize] > 1)
        .collect();
    let marked = || rows.places.iter().zip(is_shared.iter().copied());
    if marked().any(|((row, _), is_shared)| {
        !is_shared && chip.memory.transit(row..row + 1) != [Transit::None]
    }) {
        chip.flush();
    }
    if !any_shared {
        return Ok(rows);
    }

    let shared: Places = marked()
        .filter_map(|(place, is_shared)| is_shared.then_some(place))
        .collect();
    let mut requests = Requests::default();
    for (index, (row, _)) in shared.iter().enumerate() {
        requests.push(index, chip.rows()[row].tile);
    }
    let split = chip.patterns.whole_rows(&shared, bytes);
    let copied = moves::copy(chip, &split, &requests, reason)?;

    let mut copies = copied.places.iter();
    let private = marked().filter_map(|(place, is_shared)| {
        if is_shared {
            copies.next()
        } else {
            Some(place)
        }
    });
    Ok(chip.memory.lease_places(private.collect()))
}
