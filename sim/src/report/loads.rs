//! An amount on each of some tiles, stored once however often it recurs.

use rustc_hash::FxHashMap;
use serde::Serialize;

/// Neighbouring tiles with the same amount: the first, the last, and that amount.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(super) struct Run(pub u16, pub u16, pub u64);

impl Run {
    pub fn tiles(self) -> std::ops::RangeInclusive<usize> {
        usize::from(self.0)..=usize::from(self.1)
    }
}

/// An index into [`Loads`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(super) struct LoadId(usize);

impl LoadId {
    pub fn index(self) -> usize {
        self.0
    }
}

#[derive(Default)]
pub(super) struct Loads {
    pub all: Vec<Vec<Run>>,
    ids: FxHashMap<Vec<Run>, LoadId>,
    /// In all of them.
    pub runs: usize,
}

impl Loads {
    /// The amounts of a tile that repeats are added up.
    pub fn add(&mut self, amounts: &mut [(u16, u64)]) -> LoadId {
        amounts.sort_unstable_by_key(|&(tile, _)| tile);
        let mut load: Vec<Run> = Vec::new();
        for of_tile in amounts.chunk_by(|a, b| a.0 == b.0) {
            let tile = of_tile[0].0;
            let amount = super::groups::sum(of_tile.iter().map(|&(_, amount)| amount));
            match load.last_mut() {
                Some(Run(_, last, same)) if *last + 1 == tile && *same == amount => *last = tile,
                _ => load.push(Run(tile, tile, amount)),
            }
        }
        *self.ids.entry(load).or_insert_with_key(|load| {
            self.runs += load.len();
            self.all.push(load.clone());
            LoadId(self.all.len() - 1)
        })
    }

    pub fn get(&self, id: LoadId) -> &[Run] {
        &self.all[id.0]
    }

    pub fn amount(&self, id: LoadId, tile: u16) -> Option<u64> {
        let load = self.get(id);
        let &Run(first, _, amount) = load.get(load.partition_point(|run| run.1 < tile))?;
        (first <= tile).then_some(amount)
    }

    /// For each tile, a number that it shares with those that have the same amount in every load.
    pub fn classes(&self, tiles: usize) -> Vec<usize> {
        let mut classes = vec![0; tiles];
        let mut count = 1;
        for load in &self.all {
            let mut split = FxHashMap::default();
            for run in load {
                for class in &mut classes[run.tiles()] {
                    let fresh = count + split.len();
                    *class = *split.entry((*class, run.2)).or_insert(fresh);
                }
            }
            count += split.len();
        }
        classes
    }
}
