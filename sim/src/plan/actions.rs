//! What a plan tells the machine to do.

use std::ops::Range;
use std::sync::Arc;

use super::geometry::places::Places;
use super::geometry::span::Span;
use super::rows::RowId;
use crate::program::{StepId, Tiles, ValueId};
use crate::vertex::{Bound, Cost};

#[derive(Debug)]
pub(crate) enum Action {
    Launch(Launch),
    /// Deliveries that need no exchange: each comes from the host or from its own tile.
    Copy(Transfer),
    /// All tiles wait for each other, and then these transfers happen at once.
    Exchange {
        transfers: Vec<Transfer>,
        cost: Cost,
    },
    /// These tiles wait for each other.
    Sync {
        step: StepId,
        tiles: Tiles,
        cost: Cost,
    },
    /// Collects spans into a row on the host.
    Store {
        spans: Vec<Span>,
        row: RowId,
        bytes_from_tiles: u64,
    },
    /// Runs a cast on the host, with the spans of each input field, and leaves its result in a row there.
    HostCast {
        step: StepId,
        bound: Arc<Bound>,
        inputs: Vec<Vec<Span>>,
        row: RowId,
        bytes_from_tiles: u64,
    },
    Loop(Loop),
}

impl Action {
    /// Whether this is an exchange, or a loop with one in it.
    pub fn exchanges(&self) -> bool {
        matches!(
            self,
            Self::Exchange { .. }
                | Self::Loop(Loop {
                    exchanges: true,
                    ..
                })
        )
    }
}

#[derive(Debug)]
pub(crate) struct Loop {
    pub step: StepId,
    /// At least 1.
    pub count: u64,
    pub body: Vec<Action>,
    /// Whether there is an exchange in it, at any depth.
    pub exchanges: bool,
}

/// One vertex instance on each of a list of tiles.
#[derive(Debug)]
pub(crate) struct Launch {
    pub step: StepId,
    pub bound: Arc<Bound>,
    pub tiles: Tiles,
    pub cost: Cost,
    /// Where each slot is for each instance. A slot of no bytes is nowhere.
    pub places: Vec<Places>,
}

/// Why data moves when the program did not ask for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// An operand is on the host or on another tile.
    Elsewhere,
    /// An operand is on the right tile, but not in one run.
    Strided,
    /// An operand does not start on the boundary that the vertex needs.
    Misaligned,
    /// A row that is to be updated in place is still needed, or is a constant.
    StillNeeded,
    /// A loop's initial value moves to where the body leaves its result.
    LoopEntry,
    /// A loop's result could not be written straight to where the next pass reads it.
    LoopCarry,
}

/// Bytes that a step moves.
#[derive(Debug)]
pub(crate) struct Transfer {
    pub step: StepId,
    /// The cause and the value moved, unless the program asked for it.
    pub implicit: Option<(Cause, ValueId)>,
    pub spans: Vec<Span>,
    pub messages: Vec<Message>,
    /// For an exchange, in order of message.
    pub deliveries: Vec<Delivery>,
    /// Whether some destination is also a source, so that all must be read before any is written.
    pub is_simultaneous: bool,
    pub traffic: Traffic,
    /// Its share of the cycles of its exchange.
    pub exchange_cycles: u64,
}

/// Bytes that are gathered once, however many listen.
#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub spans: Range<u32>,
    pub bytes: usize,
    /// What it costs a tile to copy it, outside an exchange. The host's transfers cost nothing.
    pub copy_cycles: u64,
}

/// A message goes to the start of each of these rows.
#[derive(Clone, Debug)]
pub(crate) struct Delivery {
    pub message: u32,
    pub rows: Range<RowId>,
}

impl Transfer {
    /// Each message, with its deliveries.
    pub fn by_message(&self) -> impl Iterator<Item = (&Message, &[Delivery])> {
        let groups = self.deliveries.chunk_by(|a, b| a.message == b.message);
        groups.map(|deliveries| (&self.messages[deliveries[0].message as usize], deliveries))
    }

    /// Each row that is written, after its message.
    pub fn targets(&self) -> impl Iterator<Item = (&Message, RowId)> {
        self.deliveries
            .iter()
            .flat_map(|Delivery { message, rows }| {
                rows.clone()
                    .map(|row| (&self.messages[*message as usize], row))
            })
    }

    pub fn spans_of(&self, message: &Message) -> &[Span] {
        &self.spans[message.spans.start as usize..message.spans.end as usize]
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Traffic {
    pub sent: u64,
    pub received: u64,
    /// Bytes that stay on their tile.
    pub copied: u64,
    pub from_host: u64,
}

impl Traffic {
    pub fn add(&mut self, more: Self, times: u64) {
        let add = |total: &mut u64, bytes: u64| {
            *total = total.saturating_add(bytes.saturating_mul(times))
        };
        add(&mut self.sent, more.sent);
        add(&mut self.received, more.received);
        add(&mut self.copied, more.copied);
        add(&mut self.from_host, more.from_host);
    }
}
