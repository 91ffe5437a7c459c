//! The chip as the planner has it so far. Its parts own their state; this keeps them in step with each other.

use std::ops::Range;

use crate::plan::PlanErrorKind;
use crate::plan::actions::{Action, Copy, HostCall, Outside};
use crate::plan::constants::Constants;
use crate::plan::costs::{self, FREE};
use crate::plan::error::Planned;
use crate::plan::exchange::Exchange;
use crate::plan::geometry::places::Places;
use crate::plan::geometry::span::{Patterns, Span, Split};
use crate::plan::geometry::view::View;
use crate::plan::memory::{Leased, Memory, Transit};
use crate::plan::rows::{Content, HOST, Owner, RowId, Rows};
use crate::plan::transfer::{Account, Traffic, Transfer};
use crate::plan::value::Value;
use crate::program::StepId;
use crate::vertex::Cost;
use crate::{Device, limits};

/// What new rows are for, which decides how keen the planner is to free space for them.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    /// Any rise of a tile's peak is worth an early exchange.
    Vertex,
    /// These gain from waiting, so only an overflow is.
    Transfer,
}

pub(super) struct Chip {
    pub device: Device,
    pub memory: Memory,
    pub exchange: Exchange,
    pub constants: Constants,
    pub patterns: Patterns,
    /// The step that is being lowered, and the actions so far of its block.
    pub step: StepId,
    pub actions: Vec<Action>,
    /// Rows, fields and pieces, towards [`limits::PLAN_SIZE`].
    size: usize,
}

impl Chip {
    pub fn new(device: Device, expected_rows: usize) -> Self {
        Self {
            device,
            memory: Memory::new(device, expected_rows),
            exchange: Exchange::new(device),
            constants: Constants::default(),
            patterns: Patterns::default(),
            step: StepId::default(),
            actions: Vec::new(),
            size: 0,
        }
    }

    pub fn rows(&self) -> &Rows {
        self.memory.rows()
    }

    pub fn begin(&mut self, step: StepId) {
        self.step = step;
        self.tick();
    }

    pub fn tick(&mut self) {
        self.memory.tick(self.step);
    }

    pub fn spend(&mut self, items: usize) -> Planned<()> {
        self.size = self.size.saturating_add(items);
        if self.size > limits::PLAN_SIZE {
            return Err(PlanErrorKind::TooLarge);
        }
        Ok(())
    }

    pub fn allocate(&mut self, owner: Owner, bytes: usize, tiles: &[u16]) -> Planned<Leased> {
        self.memory.allocate(owner, Content::Blank, bytes, tiles)
    }

    /// A value that keeps the rows of this view alive.
    pub fn value(&mut self, view: View) -> Planned<Value> {
        self.spend(view.pieces.len())?;
        let lease = self.memory.lease_view(&view);
        Ok(Value::new(view, Some(lease)))
    }

    /// A value whose rows, of `length` elements of `size` bytes, each lie whole at one of these places.
    pub fn value_of_rows(&mut self, rows: Leased, length: usize, size: usize) -> Planned<Value> {
        let view = View::of_rows(&rows.places, length, size);
        self.spend(view.pieces.len())?;
        Ok(Value::new(view, Some(rows.lease)))
    }

    /// Cuts a view into `count` rows of `length` elements of `size` bytes.
    pub fn split(
        &mut self,
        view: &View,
        count: usize,
        length: usize,
        size: usize,
    ) -> Planned<Split> {
        let split = self.patterns.split(view, count * length, length, size)?;
        self.spend(split.span_count() - count)?;
        Ok(split)
    }

    /// The one tile, or the host, that holds all of these spans.
    #[inline]
    pub fn location(&self, spans: &[Span]) -> Option<u16> {
        let rows = self.rows();
        let tile = rows[spans.first()?.row].tile;
        let mut alone = true;
        for &span in spans {
            // Checking the far corner first rules out most boxes that cross tiles, without visiting them.
            let reach: usize = self
                .patterns
                .get(span)
                .dims
                .iter()
                .map(|dim| (dim.len - 1) * dim.row)
                .sum();
            if rows[span.row + reach as RowId].tile != tile {
                return None;
            }
            span.for_each_range(&self.patterns.list, |range| {
                alone &= rows.slice(range).iter().all(|row| row.tile == tile);
            });
        }
        alone.then_some(tile)
    }

    /// Runs the waiting transfers, if there are any.
    pub fn flush(&mut self) {
        let Some(departure) = self.exchange.depart(&mut self.memory, &mut self.patterns) else {
            return;
        };
        let accounts = departure.exchange.accounts.clone();
        self.actions.push(Action::Exchange(departure.exchange));
        accounts
            .into_iter()
            .for_each(|account| self.await_read(account));
        self.actions
            .extend(departure.unpackings.into_iter().map(Action::Copy));
        for echo in departure.echoes {
            self.copy_now(
                echo.transfer,
                Account::new(echo.account.step, echo.account.implicit),
            );
        }
        self.actions.extend(departure.afterwards);
        self.tick();
    }

    pub fn is_arriving(&self, rows: Range<RowId>) -> bool {
        !self.exchange.is_idle() && self.memory.transit(rows).contains(&Transit::Arriving)
    }

    /// Makes sure that a view can be read.
    pub fn await_view(&mut self, view: &View) {
        let mut is_arriving = false;
        view.for_each_range(|rows| is_arriving |= self.is_arriving(rows));
        if is_arriving {
            self.flush();
        }
    }

    /// Makes sure that places can be read.
    pub fn await_places(&mut self, places: &Places) {
        if places.row_ranges().any(|rows| self.is_arriving(rows)) {
            self.flush();
        }
    }

    /// Makes sure that spans can be read.
    pub fn await_spans<'s>(&mut self, spans: impl Iterator<Item = &'s Span>) {
        let mut is_arriving = false;
        for span in spans.take_while(|_| !self.exchange.is_idle()) {
            span.for_each_range(&self.patterns.list, |rows| {
                is_arriving |= self.is_arriving(rows)
            });
        }
        if is_arriving {
            self.flush();
        }
    }

    /// Exchanges early if that frees space that new rows of this size would otherwise add to.
    pub fn make_room(&mut self, tiles: &[u16], bytes: usize, purpose: Purpose) {
        if self.exchange.is_idle() {
            return;
        }
        let capacity = self.device.tile_bytes();
        let pressures = self.memory.pressure();
        let is_crowded = |&tile: &u16| {
            let pressure = pressures[usize::from(tile)];
            let room = match purpose {
                Purpose::Vertex => pressure.peak,
                Purpose::Transfer => capacity,
            };
            pressure.lingering > 0 && pressure.live.saturating_add(bytes as u64) > room
        };
        if tiles.iter().any(is_crowded) {
            self.flush();
        }
    }

    /// Does a transfer whose messages each come from the host, or from the tile that they go to.
    pub fn copy_now(&mut self, transfer: Transfer, mut account: Account) {
        if transfer.deliveries.is_empty() {
            return;
        }
        let mut costs = vec![FREE; transfer.messages.len()];
        for delivery in &transfer.deliveries {
            let message = transfer.message(delivery.message);
            let spans = transfer.spans_of(message);
            let mut traffic = Traffic::default();
            if self.rows()[spans[0].row].tile == HOST {
                for &span in spans {
                    let (pattern, port) = (
                        self.patterns.get(span),
                        self.rows().port(&self.rows()[span.row]),
                    );
                    traffic.add(
                        Traffic::arriving(port, (pattern.run * pattern.runs()) as u64),
                        1,
                    );
                }
            } else {
                let runs = spans
                    .iter()
                    .map(|&span| self.patterns.get(span).runs())
                    .sum();
                costs[delivery.message as usize] = costs::copy(self.device, message.bytes, runs);
                traffic.copied = message.bytes as u64;
            }
            account.traffic.add(traffic, delivery.rows.len() as u64);
        }
        self.actions.push(Action::Copy(Copy {
            transfer,
            account,
            costs,
        }));
        self.await_read(account);
    }

    /// All tiles wait while a move reads streaming memory.
    fn await_read(&mut self, account: Account) {
        if account.traffic.streamed > 0 {
            let cost = costs::streamed_read(self.device, account.traffic.streamed);
            self.actions.push(Action::HostCall(HostCall::new(
                account.step,
                Outside::Read,
                cost,
            )));
        }
    }

    /// Has these spans sent to each of these rows in the next exchange.
    pub fn send_later(&mut self, spans: &[Span], bytes: usize, rows: Range<RowId>) {
        self.exchange
            .send(spans, bytes, rows, &mut self.memory, &self.patterns);
    }

    pub fn sync(&mut self, tiles: impl Iterator<Item = u16>, cost: Cost) {
        let mut tiles: Vec<u16> = tiles.collect();
        tiles.sort_unstable();
        tiles.dedup();
        self.actions.push(Action::Sync {
            step: self.step,
            tiles: tiles.into(),
            cost,
        });
    }
}
