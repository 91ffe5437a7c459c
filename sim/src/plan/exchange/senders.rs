//! Which tiles have the bytes of a message, and how long each takes to send its part.

use super::audience::Audience;
use crate::Device;
use crate::plan::costs::WORD;
use crate::plan::geometry::span::{Pattern, Patterns, Span};
use crate::plan::rows::{HOST, Rows};
use crate::plan::transfer::{Message, Traffic, Transfer};

/// Cycles if every message goes a word at a time, and if those that can go two.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Cycles {
    pub narrow: u64,
    pub wide: u64,
}

impl Cycles {
    pub fn plus(self, other: Self) -> Self {
        Self {
            narrow: self.narrow.saturating_add(other.narrow),
            wide: self.wide.saturating_add(other.wide),
        }
    }

    pub fn max(self, other: Self) -> Self {
        Self {
            narrow: self.narrow.max(other.narrow),
            wide: self.wide.max(other.wide),
        }
    }

    pub fn quicker(self) -> u64 {
        self.narrow.min(self.wide)
    }
}

/// Some of a message.
#[derive(Clone, Copy, Default)]
pub(super) struct Amount {
    pub bytes: u64,
    pub cycles: Cycles,
}

impl Amount {
    /// What a span reads in each of its rows.
    fn of(span: Span, pattern: &Pattern, message: &Message, audience: Audience) -> Self {
        let bytes = pattern.bytes_per_row() as u64;
        if !span.is_whole_words(pattern, message.bytes) {
            let words = span.words_per_row(pattern) as u64;
            return Self {
                bytes,
                cycles: Cycles {
                    narrow: words,
                    wide: words,
                },
            };
        }
        let narrow = bytes.div_ceil(WORD);
        let is_one_run = bytes == pattern.run as u64;
        let goes_wide =
            audience == Audience::Pairs && (is_one_run || pattern.run.is_multiple_of(8));
        let wide = if goes_wide {
            bytes.div_ceil(2 * WORD)
        } else {
            narrow
        };
        Self {
            bytes,
            cycles: Cycles { narrow, wide },
        }
    }

    /// Within a tile, 8 bytes go in a cycle.
    pub fn cycles_to_copy(self) -> u64 {
        self.bytes.div_ceil(8)
    }

    fn add(&mut self, more: Self) {
        self.bytes = self.bytes.saturating_add(more.bytes);
        self.cycles = self.cycles.plus(more.cycles);
    }
}

/// What each tile has of the current messages. It is quick to clear when few tiles have any.
pub(super) struct Senders {
    pub amounts: Vec<Amount>,
    pub tiles: Vec<u16>,
    pub total: Amount,
    pub arriving: Traffic,
}

impl Senders {
    pub fn new(device: Device) -> Self {
        Self {
            amounts: vec![Amount::default(); device.tiles()],
            tiles: Vec::new(),
            total: Amount::default(),
            arriving: Traffic::default(),
        }
    }

    pub fn find(
        &mut self,
        transfer: &Transfer,
        messages: &[u32],
        audience: Audience,
        rows: &Rows,
        patterns: &Patterns,
    ) {
        for tile in self.tiles.drain(..) {
            self.amounts[usize::from(tile)] = Amount::default();
        }
        self.total = Amount::default();
        self.arriving = Traffic::default();
        for &message in messages {
            self.add_message(
                transfer,
                transfer.message(message),
                audience,
                rows,
                patterns,
            );
        }
    }

    fn add_message(
        &mut self,
        transfer: &Transfer,
        message: &Message,
        audience: Audience,
        rows: &Rows,
        patterns: &Patterns,
    ) {
        for &span in transfer.spans_of(message) {
            let amount = Amount::of(span, patterns.get(span), message, audience);
            span.for_each_range(&patterns.list, |sources| {
                for source in rows.slice(sources) {
                    match source.tile {
                        HOST => self
                            .arriving
                            .add(Traffic::arriving(rows.port(source), amount.bytes), 1),
                        tile => self.add(tile, amount),
                    }
                }
            });
        }
    }

    fn add(&mut self, tile: u16, amount: Amount) {
        let own = &mut self.amounts[usize::from(tile)];
        if own.bytes == 0 {
            self.tiles.push(tile);
        }
        own.add(amount);
        self.total.add(amount);
    }
}
