//! Moving rows. A copy from the host or within a tile happens at once. A transfer between tiles waits until
//! its result or its source's space is needed, and then all that are waiting share one exchange.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::actions::{Action, Cause, Delivery, Message, Traffic, Transfer};
use super::geometry::places::Places;
use super::geometry::span::{Pattern, Span, Split};
use super::geometry::view::View;
use super::planner::Planner;
use super::rows::{Content, HOST, Hold, Owner, RowId};
use super::traffic::copy_cycles;
use crate::Result;
use crate::program::ValueId;

/// A row of a split, and the tile that wants it.
pub(super) type Request = (usize, u16);

/// A value, its rows, and for some of those the row that each is to overwrite.
pub(super) type Overwrite = (ValueId, Split, Vec<(usize, RowId)>);

/// A transfer being put together.
pub(super) struct Draft<'a> {
    transfer: Transfer,
    /// Equal bytes are one message, which makes a broadcast of them.
    messages: FxHashMap<&'a [Span], u32>,
}

impl<'a> Draft<'a> {
    fn add(&mut self, spans: &'a [Span], bytes: usize, rows: Range<RowId>) {
        let Transfer {
            spans: all,
            messages,
            deliveries,
            ..
        } = &mut self.transfer;
        let message = *self.messages.entry(spans).or_insert_with(|| {
            let first = all.len() as u32;
            all.extend_from_slice(spans);
            messages.push(Message {
                spans: first..all.len() as u32,
                bytes,
                copy_cycles: 0,
            });
            messages.len() as u32 - 1
        });
        deliveries.push(Delivery { message, rows });
    }
}

/// Visits the rows that a transfer reads and writes.
fn for_each_held(
    transfer: &Transfer,
    patterns: &[Pattern],
    mut visit: impl FnMut(Range<RowId>, Hold),
) {
    transfer
        .spans
        .iter()
        .for_each(|span| span.for_each_range(patterns, |rows| visit(rows, Hold::Leaving)));
    transfer
        .deliveries
        .iter()
        .for_each(|delivery| visit(delivery.rows.clone(), Hold::Arriving));
}

impl Planner<'_> {
    /// The one tile, or the host, that holds all of these spans.
    #[inline]
    pub fn location(&self, spans: &[Span]) -> Option<u16> {
        let tile = self.rows[spans.first()?.row].tile;
        let mut alone = true;
        for &span in spans {
            let pattern = self.patterns.get(span);
            // Checking the far corner first rules out most boxes that cross tiles, without visiting them.
            let far = span.row as usize
                + pattern
                    .dims
                    .iter()
                    .map(|dim| (dim.len - 1) * dim.row)
                    .sum::<usize>();
            if self.rows[far as RowId].tile != tile {
                return None;
            }
            span.for_each_range(&self.patterns.list, |rows| {
                alone &= self.rows.slice(rows).iter().all(|row| row.tile == tile)
            });
        }
        alone.then_some(tile)
    }

    /// Runs the waiting transfers, if there are any.
    pub fn exchange(&mut self) {
        let mut transfers = std::mem::take(&mut self.waiting);
        if transfers.is_empty() {
            return;
        }
        let cost = self
            .meter
            .exchange(&mut transfers, &self.rows, &self.patterns.list);
        for transfer in &transfers {
            for_each_held(transfer, &self.patterns.list, |rows, _| {
                self.rows.let_go(rows)
            });
        }
        self.actions.push(Action::Exchange { transfers, cost });
        self.rows.tick(self.step);
    }

    /// Makes sure that a view can be read.
    pub fn await_view(&mut self, view: &View) {
        let mut arriving = false;
        view.for_each_range(|rows| arriving |= self.rows.any_arriving(rows));
        if arriving {
            self.exchange();
        }
    }

    /// Makes sure that spans can be read.
    fn await_spans<'s>(&mut self, spans: impl Iterator<Item = &'s Span>) {
        let mut arriving = false;
        for &span in spans.take_while(|_| !self.waiting.is_empty()) {
            span.for_each_range(&self.patterns.list, |rows| {
                arriving |= self.rows.any_arriving(rows)
            });
        }
        if arriving {
            self.exchange();
        }
    }

    /// Exchanges early if that frees space that new rows would otherwise add to. For a vertex's outputs that
    /// is any rise of a tile's peak; for further transfers, which gain from waiting, only an overflow.
    pub fn make_room(
        &mut self,
        mut tiles: impl Iterator<Item = u16>,
        bytes: usize,
        for_vertex: bool,
    ) {
        let crowded = |tile: u16| {
            let pressure = self.rows.pressure[usize::from(tile)];
            let room = if for_vertex {
                pressure.peak
            } else {
                self.device.tile_bytes()
            };
            pressure.lingering > 0 && pressure.live.saturating_add(bytes as u64) > room
        };
        if !self.waiting.is_empty() && tiles.any(crowded) {
            self.exchange();
        }
    }

    /// As [`Self::copy`], but host constants become constants of the tile.
    pub fn copy_or_load(
        &mut self,
        split: &Split,
        requests: &[Request],
        owner: Owner,
        implicit: Option<(Cause, ValueId)>,
    ) -> Result<Places> {
        let is_constant = |same: &[Request]| self.rows.is_constant(split.spans(same[0].0)[0].row);
        if !requests.chunk_by(|a, b| a.0 == b.0).any(is_constant) {
            return self.copy(split, requests, owner, implicit);
        }
        self.spend(requests.len())?;
        let (mut constants, mut loaded, mut others) =
            (FxHashMap::default(), Vec::new(), Vec::new());
        for &(index, tile) in requests {
            let spans = split.spans(index);
            let constant = match constants.get(spans) {
                Some(&known) => known,
                None => self.constant_of(spans, split.bytes(index))?,
            };
            constants.insert(spans, constant);
            loaded.push(constant.map(|constant| self.load(constant, tile, &owner)));
            others.extend(constant.is_none().then_some((index, tile)));
        }
        let copied = self.copy(split, &others, owner, implicit)?;
        let mut copied = copied.iter();
        Ok(loaded
            .into_iter()
            .filter_map(|row| row.map(|row| (row, 0)).or_else(|| copied.next()))
            .collect())
    }

    /// Copies rows of `split`, each to a new row on a tile. The caller must retain those before the next tick.
    pub fn copy(
        &mut self,
        split: &Split,
        requests: &[Request],
        owner: Owner,
        implicit: Option<(Cause, ValueId)>,
    ) -> Result<Places> {
        if requests.is_empty() {
            return Ok(Places::default());
        }
        self.spend(requests.len())?;
        self.await_spans(
            requests
                .chunk_by(|a, b| a.0 == b.0)
                .flat_map(|same| split.spans(same[0].0)),
        );
        self.make_room(
            requests.iter().map(|&(_, tile)| tile),
            split.row_bytes,
            false,
        );
        let buffer = self.rows.new_buffer(owner, Content::Blank, split.row_bytes);
        let rows = self
            .rows
            .new_rows(buffer, requests.iter().map(|&(_, tile)| tile));

        let (mut direct, mut remote, mut next) =
            (self.draft(implicit), self.draft(implicit), rows.start);
        for listeners in requests.chunk_by(|a, b| a.0 == b.0) {
            let (spans, bytes) = (split.spans(listeners[0].0), split.bytes(listeners[0].0));
            let location = self.location(spans);
            let is_direct = |&(_, tile): &Request| location == Some(tile) || location == Some(HOST);
            for alike in listeners.chunk_by(|a, b| is_direct(a) == is_direct(b)) {
                let (draft, end) = (
                    if is_direct(&alike[0]) {
                        &mut direct
                    } else {
                        &mut remote
                    },
                    next + alike.len() as RowId,
                );
                draft.add(spans, bytes, next..end);
                next = end;
            }
        }
        self.copy_now(direct.transfer);
        self.send_later(remote.transfer);
        Ok(Places::starts(rows))
    }

    /// Overwrites rows with rows of splits, as if all at once. Nothing may be waiting.
    pub fn move_together(&mut self, moves: &[Overwrite]) {
        let targets: FxHashSet<RowId> = moves
            .iter()
            .flat_map(|(_, _, rows)| rows)
            .map(|&(_, row)| row)
            .collect();
        let (mut overlaps, mut crosses) = (false, false);
        for (split, &(index, row)) in moves
            .iter()
            .flat_map(|(_, split, rows)| rows.iter().map(move |row| (split, row)))
        {
            let location = self.location(split.spans(index));
            crosses |= location != Some(HOST) && location != Some(self.rows[row].tile);
            for &span in split.spans(index) {
                span.for_each_range(&self.patterns.list, |mut sources| {
                    overlaps |= sources.any(|row| targets.contains(&row))
                });
            }
        }
        // One transfer keeps the order of reads and writes in one place.
        let Some(&(value, ..)) = moves.iter().find(|(_, _, rows)| !rows.is_empty()) else {
            return;
        };
        let mut draft = self.draft(Some((Cause::LoopCarry, value)));
        for (_, split, rows) in moves {
            rows.iter().for_each(|&(index, row)| {
                draft.add(split.spans(index), split.bytes(index), row..row + 1)
            });
        }
        let transfer = Transfer {
            is_simultaneous: overlaps,
            ..draft.transfer
        };
        if crosses {
            self.send_later(transfer);
            self.exchange();
        } else {
            self.copy_now(transfer);
        }
    }

    fn draft<'s>(&self, implicit: Option<(Cause, ValueId)>) -> Draft<'s> {
        let transfer = Transfer {
            step: self.step,
            implicit,
            spans: Vec::new(),
            messages: Vec::new(),
            deliveries: Vec::new(),
            is_simultaneous: false,
            traffic: Traffic::default(),
            exchange_cycles: 0,
        };
        Draft {
            transfer,
            messages: FxHashMap::default(),
        }
    }

    fn copy_now(&mut self, mut transfer: Transfer) {
        for delivery in &transfer.deliveries {
            let message = &transfer.messages[delivery.message as usize];
            let (spans, bytes) = (transfer.spans_of(message), message.bytes);
            let listeners = delivery.rows.len() as u64;
            if self.rows[spans[0].row].tile == HOST {
                transfer.traffic.add(
                    Traffic {
                        from_host: bytes as u64,
                        ..Traffic::default()
                    },
                    listeners,
                );
            } else {
                let runs = spans
                    .iter()
                    .map(|&span| self.patterns.get(span).runs())
                    .sum();
                transfer.messages[delivery.message as usize].copy_cycles = copy_cycles(bytes, runs);
                transfer.traffic.add(
                    Traffic {
                        copied: bytes as u64,
                        ..Traffic::default()
                    },
                    listeners,
                );
            }
        }
        if !transfer.deliveries.is_empty() {
            self.actions.push(Action::Copy(transfer));
        }
    }

    fn send_later(&mut self, mut transfer: Transfer) {
        if transfer.deliveries.is_empty() {
            return;
        }
        transfer.deliveries.sort_by_key(|delivery| delivery.message);
        for_each_held(&transfer, &self.patterns.list, |rows, hold| {
            self.rows.hold(rows, hold)
        });
        self.waiting.push(transfer);
    }
}
