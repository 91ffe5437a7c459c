//! What each tile holds besides data. It grows with the text of the actions, so a loop pays once.
//!
//! The ranges are from Poplar's profiles of whole models, and those of exchange code from a third party's compiler.
//! docs/machine.md has them all.

use std::ops::{Index, IndexMut};

use quartile_base::device::WORKERS;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::Plan;
use super::actions::{self, Action, Exchange, Launch};
use super::geometry::span::Span;
use super::rows::HOST;
use crate::vertex::{Footprint, builtin};

/// A low and a high estimate of some bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Estimate {
    /// A real tile needs at least about this many.
    pub low: u64,
    /// And at most about this many.
    pub high: u64,
}

/// What a tile holds besides data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OverheadKind {
    /// Those of the supervisor and the workers, and the code that starts them.
    Stacks,
    /// One copy of each kind of vertex.
    VertexCode,
    /// That which vertices declare, or which C++ ones have.
    StaticData,
    /// The pointers and sizes of each vertex, and the code that calls it.
    VertexStateAndControl,
    /// The timed sends and receives of each message.
    ExchangeCode,
    /// The bytes that come with a move of parts of words, and are discarded.
    Staging,
    /// Room that is lost in gaps, and as code and data may not share a bank.
    Banks,
}

const STACKS: Estimate = Estimate {
    low: 2000,
    high: 6000,
};
const SMALL_VERTEX: Estimate = Estimate {
    low: 150,
    high: 700,
};
/// A product, a convolution, a reduction or a sort.
const LARGE_VERTEX: Estimate = Estimate {
    low: 1200,
    high: 2800,
};
const EACH_CALL: Estimate = Estimate { low: 16, high: 64 };
const BANKS: Estimate = Estimate {
    low: 0,
    high: 32 << 10,
};
const EACH_EXCHANGE: Estimate = Estimate::exactly(8);
const EACH_SEND: u64 = 8;
/// A longer message takes a further instruction, and a longer one still is several.
const WORDS_OF_SHORT_SEND: u64 = 64;
const MOST_WORDS_OF_SEND: u64 = 4148;
/// The high one is for a message that does not land just after the one before.
const EACH_RECEIVE: Estimate = Estimate { low: 8, high: 12 };
/// What comes from outside the chip does so in packets.
const PACKET_BYTES: u64 = 1024;
/// How far, in hundredths, real exchange code was from that count.
const EXCHANGE_PERCENT: Estimate = Estimate { low: 85, high: 120 };

impl OverheadKind {
    /// Every kind.
    pub const ALL: [Self; 7] = [
        Self::Stacks,
        Self::VertexCode,
        Self::StaticData,
        Self::VertexStateAndControl,
        Self::ExchangeCode,
        Self::Staging,
        Self::Banks,
    ];
}

impl Estimate {
    const fn exactly(bytes: u64) -> Self {
        Self {
            low: bytes,
            high: bytes,
        }
    }

    fn add(&mut self, more: Self, times: u64) {
        self.low = self.low.saturating_add(more.low.saturating_mul(times));
        self.high = self.high.saturating_add(more.high.saturating_mul(times));
    }
}

/// Those of one tile. An idle tile has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Overheads([Estimate; OverheadKind::ALL.len()]);

impl Overheads {
    pub fn total(&self) -> Estimate {
        let mut total = Estimate::default();
        self.0.iter().for_each(|&kind| total.add(kind, 1));
        total
    }
}

impl Index<OverheadKind> for Overheads {
    type Output = Estimate;

    fn index(&self, kind: OverheadKind) -> &Estimate {
        &self.0[kind as usize]
    }
}

impl IndexMut<OverheadKind> for Overheads {
    fn index_mut(&mut self, kind: OverheadKind) -> &mut Estimate {
        &mut self.0[kind as usize]
    }
}

struct Count<'p> {
    plan: &'p Plan,
    tiles: Vec<Overheads>,
    /// Which tiles have the code of each vertex.
    loaded: FxHashMap<&'p str, Vec<bool>>,
    exchanges: u64,
    /// The bytes and the number of messages of each exchange so far.
    shapes: FxHashSet<Vec<u64>>,
    /// The words that each tile has of the current message, and the tiles that have any.
    words: Vec<u64>,
    senders: Vec<usize>,
}

pub(super) fn count(plan: &Plan) -> Vec<Overheads> {
    let tiles = plan.device.tiles();
    let mut count = Count {
        plan,
        tiles: vec![Overheads::default(); tiles],
        loaded: FxHashMap::default(),
        exchanges: 0,
        shapes: FxHashSet::default(),
        words: vec![0; tiles],
        senders: Vec::new(),
    };
    actions::flattened(&plan.actions).for_each(|action| count.action(action));
    count.finish()
}

fn code_of(name: &str, footprint: Footprint) -> Estimate {
    const LARGE_KINDS: [&str; 6] = ["Conv", "Reduce", "Sort", "Merge", "Pool", " | "];
    match footprint.code_bytes {
        Some(bytes) => Estimate::exactly(bytes.into()),
        None if !builtin::has(name) => Estimate {
            low: SMALL_VERTEX.low,
            high: LARGE_VERTEX.high,
        },
        None if LARGE_KINDS.iter().any(|kind| name.contains(kind)) => LARGE_VERTEX,
        None => SMALL_VERTEX,
    }
}

impl<'p> Count<'p> {
    fn action(&mut self, action: &'p Action) {
        match action {
            Action::Launch(launch) => self.launch(launch),
            Action::Copy(copy) => {
                for (message, row) in copy.transfer.targets() {
                    let (message, tile) =
                        (copy.transfer.message(message), self.plan.rows[row].tile);
                    match self.plan.rows[copy.transfer.spans_of(message)[0].row].tile {
                        HOST => self.receive_packets(tile.into(), message.bytes as u64),
                        _ => self.call("a copy", SMALL_VERTEX, Footprint::default(), &[tile]),
                    }
                }
            }
            Action::PerIteration(work) if !work.is_on_host() => {
                self.call("a copy", SMALL_VERTEX, Footprint::default(), &work.tiles)
            }
            Action::Exchange(exchange) => self.exchange(exchange),
            Action::While(_) | Action::Switch(_) | Action::HostCall(_) => self.exchanges += 1,
            Action::PerIteration(_)
            | Action::Sync { .. }
            | Action::Store(_)
            | Action::HostCast(_)
            | Action::Adopt { .. }
            | Action::Loop(_) => {}
        }
    }

    fn launch(&mut self, launch: &'p Launch) {
        let (name, footprint) = (
            self.plan.program.vertex_name(launch.step),
            launch.bound.footprint(),
        );
        self.call(name, code_of(name, footprint), footprint, &launch.tiles);
    }

    fn call(&mut self, name: &'p str, code: Estimate, footprint: Footprint, tiles: &[u16]) {
        let is_loaded = self
            .loaded
            .entry(name)
            .or_insert_with(|| vec![false; self.tiles.len()]);
        let stacks = WORKERS as u64 * u64::from(footprint.stack_bytes);
        for tile in tiles.iter().map(|&tile| usize::from(tile)) {
            let own = &mut self.tiles[tile];
            own[OverheadKind::VertexStateAndControl].add(EACH_CALL, 1);
            if !std::mem::replace(&mut is_loaded[tile], true) {
                own[OverheadKind::VertexCode].add(code, 1);
                own[OverheadKind::StaticData]
                    .add(Estimate::exactly(footprint.static_bytes.into()), 1);
            }
            own[OverheadKind::Stacks] =
                Estimate::exactly(stacks.max(own[OverheadKind::Stacks].low));
        }
    }

    /// At best they are a loop.
    fn receive_packets(&mut self, tile: usize, bytes: u64) {
        let code = Estimate {
            high: EACH_RECEIVE.high * bytes.div_ceil(PACKET_BYTES),
            ..EACH_RECEIVE
        };
        self.tiles[tile][OverheadKind::ExchangeCode].add(code, 1);
    }

    /// One that is like an earlier one, as in the next layer of a model, might call the same code.
    fn exchange(
        &mut self,
        Exchange {
            transfer, accounts, ..
        }: &Exchange,
    ) {
        self.exchanges += 1;
        let traffic = accounts
            .iter()
            .flat_map(|account| [account.traffic.sent, account.traffic.received]);
        let is_new = self
            .shapes
            .insert(traffic.chain([transfer.messages.len() as u64]).collect());
        let unless_shared = |code: Estimate| Estimate {
            low: if is_new { code.low } else { 0 },
            ..code
        };
        for (message, deliveries) in transfer.by_message() {
            let (from_outside, word_bytes) =
                self.find_senders(transfer.spans_of(message), message.bytes);
            let discarded = (word_bytes + from_outside)
                .saturating_sub(message.bytes.next_multiple_of(4) as u64);
            for delivery in deliveries {
                for tile in self
                    .plan
                    .rows
                    .slice(delivery.rows.clone())
                    .iter()
                    .map(|row| usize::from(row.tile))
                {
                    let others = self.senders.len() - usize::from(self.words[tile] > 0);
                    self.tiles[tile][OverheadKind::ExchangeCode]
                        .add(unless_shared(EACH_RECEIVE), others as u64);
                    let staging = &mut self.tiles[tile][OverheadKind::Staging].high;
                    *staging = discarded.max(*staging);
                    if from_outside > 0 {
                        self.receive_packets(tile, from_outside);
                    }
                }
            }
            for tile in self.senders.drain(..) {
                let words = std::mem::take(&mut self.words[tile]);
                let each = EACH_SEND + if words > WORDS_OF_SHORT_SEND { 4 } else { 0 };
                self.tiles[tile][OverheadKind::ExchangeCode].add(
                    unless_shared(Estimate::exactly(each)),
                    words.div_ceil(MOST_WORDS_OF_SEND),
                );
            }
        }
    }

    /// Returns the bytes of a message that come from outside the chip, and those of the words that hold the rest.
    fn find_senders(&mut self, spans: &[Span], message_bytes: usize) -> (u64, u64) {
        let (mut from_outside, mut word_bytes) = (0, 0);
        for &span in spans {
            let pattern = &self.plan.patterns[span.pattern as usize];
            let bytes = pattern.bytes_per_row() as u64;
            let words = if span.is_whole_words(pattern, message_bytes) {
                bytes.div_ceil(4)
            } else {
                span.words_per_row(pattern) as u64
            };
            span.for_each_range(&self.plan.patterns, |rows| {
                for row in self.plan.rows.slice(rows) {
                    if row.tile == HOST {
                        from_outside += bytes;
                        continue;
                    }
                    let own = &mut self.words[usize::from(row.tile)];
                    if *own == 0 {
                        self.senders.push(row.tile.into());
                    }
                    *own += words;
                    word_bytes += 4 * words;
                }
            });
        }
        (from_outside, word_bytes)
    }

    fn finish(mut self) -> Vec<Overheads> {
        for (own, memory) in self.tiles.iter_mut().zip(&self.plan.tiles) {
            if memory.rows.is_empty() && *own == Overheads::default() {
                continue;
            }
            let declared = own[OverheadKind::Stacks].low;
            own[OverheadKind::Stacks] = Estimate {
                low: STACKS.low.max(declared),
                high: STACKS.high + declared,
            };
            own[OverheadKind::Banks] = BANKS;
            let code = &mut own[OverheadKind::ExchangeCode];
            code.add(EACH_EXCHANGE, self.exchanges);
            *code = Estimate {
                low: code.low.saturating_mul(EXCHANGE_PERCENT.low) / 100,
                high: code.high.saturating_mul(EXCHANGE_PERCENT.high) / 100,
            };
        }
        self.tiles
    }
}
