//! The messages of an exchange by their listeners, and the rounds in which they take their turns.

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::plan::rows::Rows;
use crate::plan::transfer::Transfer;

/// All the messages that one set of tiles listens to. That set may be a single tile.
pub(super) struct Multicast {
    pub listeners: SmallVec<[u16; 8]>,
    pub messages: SmallVec<[u32; 4]>,
}

pub(super) fn of_transfer(transfer: &Transfer, rows: &Rows) -> Vec<Multicast> {
    let mut multicasts: Vec<Multicast> = Vec::new();
    let mut known = FxHashMap::with_capacity_and_hasher(transfer.messages.len(), FxBuildHasher);
    for (_, deliveries) in transfer.by_message() {
        let targets = deliveries
            .iter()
            .flat_map(|delivery| rows.slice(delivery.rows.clone()));
        let listeners: SmallVec<_> = targets.map(|row| row.tile).collect();
        let index = *known.entry(listeners).or_insert_with_key(|listeners| {
            multicasts.push(Multicast {
                listeners: listeners.clone(),
                messages: SmallVec::new(),
            });
            multicasts.len() - 1
        });
        multicasts[index].messages.push(deliveries[0].message);
    }
    multicasts
}

/// Puts each multicast in the first round in which none of its listeners has another. Were they simply taken in order,
/// each might wait for the one before, in a chain across the whole chip.
pub(super) fn in_rounds(multicasts: Vec<Multicast>, tiles: usize) -> Vec<Vec<Multicast>> {
    let mut rounds: Vec<Vec<Multicast>> = Vec::new();
    let mut taken = vec![TakenRounds::default(); tiles];
    for multicast in multicasts {
        let listeners = || multicast.listeners.iter().map(|&tile| usize::from(tile));
        let first = listeners().map(|tile| taken[tile].first).max().unwrap_or(0);
        let taken_by_any = listeners().fold(0, |bits, tile| bits | taken[tile].bits_from(first));
        let round = first + taken_by_any.trailing_ones() as usize;
        listeners().for_each(|tile| taken[tile].take(round));
        if round == rounds.len() {
            rounds.push(Vec::new());
        }
        rounds[round].push(multicast);
    }
    rounds
}

/// The rounds in which a tile listens. So that a search is quick, all but the latest 64 count as taken.
#[derive(Clone, Copy, Default)]
struct TakenRounds {
    first: usize,
    /// One for each round from `first` on.
    bits: u64,
}

impl TakenRounds {
    /// `round` is not before `first`.
    fn bits_from(self, round: usize) -> u64 {
        self.bits.unbounded_shr((round - self.first) as u32)
    }

    fn take(&mut self, round: usize) {
        let first = self.first.max(round.saturating_sub(63));
        let bits = self.bits_from(first) | 1 << (round - first);
        *self = Self { first, bits };
    }
}
