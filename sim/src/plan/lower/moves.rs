//! Moving rows. A copy from the host or within a tile happens at once; anything else waits for an exchange.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::chip::{Chip, Purpose};
use crate::plan::error::Planned;
use crate::plan::geometry::places::Places;
use crate::plan::geometry::span::Split;
use crate::plan::memory::Leased;
use crate::plan::rows::{HOST, Owner, RowId};
use crate::plan::transfer::{Account, Implicit, Transfer};

/// Rows of a split, and the tile that wants each.
#[derive(Default)]
pub(super) struct Requests {
    pub indices: Vec<usize>,
    pub tiles: Vec<u16>,
}

impl Requests {
    pub fn push(&mut self, index: usize, tile: u16) {
        self.indices.push(index);
        self.tiles.push(tile);
    }

    /// Each run of requests for one row: that row, and their range.
    fn runs(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let mut end = 0;
        self.indices.chunk_by(|a, b| a == b).map(move |same| {
            end += same.len();
            (same[0], end - same.len()..end)
        })
    }
}

/// Whose the new rows are, and why they are made if the program did not ask for them.
#[derive(Clone)]
pub(super) struct Reason {
    pub owner: Owner,
    pub implicit: Option<Implicit>,
}

/// Copies rows of a split, each to a new row on a tile.
pub(super) fn copy(
    chip: &mut Chip,
    split: &Split,
    requests: &Requests,
    reason: Reason,
) -> Planned<Leased> {
    if requests.tiles.is_empty() {
        return Ok(chip.memory.lease_places(Places::default()));
    }
    let bytes = split.row_bytes;
    chip.spend(requests.tiles.len())?;
    chip.await_spans(requests.runs().flat_map(|(index, _)| split.spans(index)));
    chip.make_room(&requests.tiles, bytes, Purpose::Transfer);
    let new = chip.allocate(reason.owner, bytes, &requests.tiles)?;

    let account = Account::new(chip.step, reason.implicit);
    let first_row = new.places.first_row();
    let mut near = Vec::new();
    let mut far = Vec::new();
    for (index, run) in requests.runs() {
        let rows = first_row + run.start as RowId..first_row + run.end as RowId;
        match chip.location(split.spans(index)) {
            Some(source)
                if source == HOST || requests.tiles[run].iter().all(|&tile| tile == source) =>
            {
                near.push((index, rows))
            }
            _ => far.push((index, rows)),
        }
    }
    let exchanges = !far.is_empty();
    if exchanges {
        chip.exchange.open(account);
    }
    for (index, rows) in far {
        chip.send_later(split.spans(index), bytes, rows);
    }
    let mut direct = Transfer::default();
    for (index, rows) in near {
        // A tile listens to its own broadcast, which is quicker than a copy that all would wait for.
        if exchanges && chip.exchange.will_send(split.spans(index)) {
            chip.send_later(split.spans(index), bytes, rows);
        } else {
            direct.add(split.spans(index), bytes, rows);
        }
    }
    chip.copy_now(direct, account);
    Ok(new)
}

/// As [`copy`], but constants on the host become constants of the tile.
pub(super) fn copy_or_load(
    chip: &mut Chip,
    split: &Split,
    requests: &Requests,
    reason: Reason,
) -> Planned<Leased> {
    let could_fit = split.row_bytes as u64 <= chip.device.tile_bytes();
    let is_constant = |(index, _)| chip.rows().is_constant(split.spans(index)[0].row);
    if !(could_fit && requests.runs().any(is_constant)) {
        return copy(chip, split, requests, reason);
    }
    chip.spend(requests.tiles.len())?;
    let mut known = FxHashMap::default();
    let mut loaded = Vec::new();
    let mut others = Requests::default();
    for (&index, &tile) in requests.indices.iter().zip(&requests.tiles) {
        let spans = split.spans(index);
        let constant = match known.get(spans) {
            Some(&constant) => constant,
            None => chip.constants.made_of(
                spans,
                split.row_bytes,
                chip.memory.rows(),
                &chip.patterns,
            )?,
        };
        known.insert(spans, constant);
        loaded.push(match constant {
            Some(constant) => Some((
                chip.constants
                    .load(constant, tile, &reason.owner, &mut chip.memory)?,
                0,
            )),
            None => {
                others.push(index, tile);
                None
            }
        });
    }
    let copied = copy(chip, split, &others, reason)?;
    let mut copies = copied.places.iter();
    let places = loaded
        .into_iter()
        .filter_map(|place| place.or_else(|| copies.next()));
    Ok(chip.memory.lease_places(places.collect()))
}

/// Rows that exist already, each with the row of a split that is to overwrite it.
pub(super) struct Overwrite {
    pub split: Split,
    pub targets: Vec<(usize, RowId)>,
}

/// Overwrites rows as if all at once, in one transfer. Nothing may be waiting.
pub(super) fn overwrite_together(chip: &mut Chip, moves: &[Overwrite], implicit: Implicit) {
    let all = || {
        moves.iter().flat_map(|Overwrite { split, targets }| {
            targets
                .iter()
                .map(|&(index, row)| (split.spans(index), split.row_bytes, row))
        })
    };
    let targets: FxHashSet<RowId> = all().map(|(_, _, row)| row).collect();
    let mut overlaps = false;
    let mut crosses = false;
    for (spans, _, row) in all() {
        let location = chip.location(spans);
        crosses |= location != Some(HOST) && location != Some(chip.rows()[row].tile);
        for span in spans {
            span.for_each_range(&chip.patterns.list, |mut sources| {
                overlaps |= sources.any(|source| targets.contains(&source))
            });
        }
    }

    let account = Account::new(chip.step, Some(implicit));
    if crosses {
        chip.exchange.open(account);
        if overlaps {
            chip.exchange.read_all_first();
        }
        for (spans, bytes, row) in all() {
            chip.send_later(spans, bytes, row..row + 1);
        }
        chip.flush();
    } else {
        let mut transfer = Transfer {
            is_simultaneous: overlaps,
            ..Transfer::default()
        };
        for (spans, bytes, row) in all() {
            transfer.add(spans, bytes, row..row + 1);
        }
        chip.copy_now(transfer, account);
    }
}
