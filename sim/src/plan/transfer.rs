//! Bytes on the move, and who answers for them.

use std::ops::Range;

use super::geometry::span::Span;
use super::rows::{Port, RowId};
use crate::program::{Cause, StepId, ValueId};

/// A move that the program did not ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Implicit {
    pub cause: Cause,
    pub value: ValueId,
}

/// A step's part in a transfer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Account {
    pub step: StepId,
    pub implicit: Option<Implicit>,
    pub traffic: Traffic,
    /// Its share of the cycles of its exchange.
    pub exchange_cycles: u64,
}

impl Account {
    pub fn new(step: StepId, implicit: Option<Implicit>) -> Self {
        Self {
            step,
            implicit,
            traffic: Traffic::default(),
            exchange_cycles: 0,
        }
    }
}

/// Messages, and the rows that get them.
#[derive(Debug, Default)]
pub(crate) struct Transfer {
    pub spans: Vec<Span>,
    pub messages: Vec<Message>,
    pub deliveries: Vec<Delivery>,
    /// Whether some destination is also a source, so that all must be read before any is written.
    pub is_simultaneous: bool,
}

/// Bytes that are gathered once, however many listen.
#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub spans: Range<u32>,
    pub bytes: usize,
}

/// A message fills each of these rows.
#[derive(Clone, Debug)]
pub(crate) struct Delivery {
    pub message: u32,
    pub rows: Range<RowId>,
}

impl Transfer {
    pub fn add_message(&mut self, spans: &[Span], bytes: usize) -> u32 {
        let first = self.spans.len() as u32;
        self.spans.extend_from_slice(spans);
        self.messages.push(Message {
            spans: first..self.spans.len() as u32,
            bytes,
        });
        self.messages.len() as u32 - 1
    }

    /// Adds a message of its own for these rows.
    pub fn add(&mut self, spans: &[Span], bytes: usize, rows: Range<RowId>) {
        let message = self.add_message(spans, bytes);
        self.deliveries.push(Delivery { message, rows });
    }

    pub fn message(&self, message: u32) -> &Message {
        &self.messages[message as usize]
    }

    /// Each message, with its deliveries.
    pub fn by_message(&self) -> impl Iterator<Item = (&Message, &[Delivery])> {
        let groups = self.deliveries.chunk_by(|a, b| a.message == b.message);
        groups.map(|deliveries| (self.message(deliveries[0].message), deliveries))
    }

    /// Each row that is written, after the number of its message.
    pub fn targets(&self) -> impl Iterator<Item = (u32, RowId)> {
        self.deliveries
            .iter()
            .flat_map(|Delivery { message, rows }| rows.clone().map(|row| (*message, row)))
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
    pub streamed: u64,
}

impl Traffic {
    /// That of so many bytes from a row that is on no tile.
    pub fn arriving(port: Port, bytes: u64) -> Self {
        match port {
            Port::Host => Self {
                from_host: bytes,
                ..Self::default()
            },
            Port::StreamingMemory => Self {
                streamed: bytes,
                ..Self::default()
            },
            Port::Link => Self::default(),
        }
    }

    pub fn add(&mut self, more: Self, times: u64) {
        let add = |total: &mut u64, bytes: u64| {
            *total = total.saturating_add(bytes.saturating_mul(times))
        };
        add(&mut self.sent, more.sent);
        add(&mut self.received, more.received);
        add(&mut self.copied, more.copied);
        add(&mut self.from_host, more.from_host);
        add(&mut self.streamed, more.streamed);
    }
}
