//! What each tile does when. It is one list for the whole chip, from which any tile's track can be replayed, so its
//! size does not grow with the tiles. A loop shows its first pass, and the rest are folded into one entry.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::Profile;
use super::loads::{LoadId, Loads};
use super::tally::Tally;
use crate::plan::clock::{Clocks, Observer};
use crate::program::StepId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Activity {
    Compute,
    /// It is under the step with the largest share, and this many others have one.
    Exchange {
        others: usize,
    },
    /// A loop starts. It takes no time.
    Enter,
    /// The latest loop to start ends, with all but the first of its passes.
    Folded {
        passes: u64,
    },
    /// All that comes after the timeline has reached its limit.
    Rest,
}

/// Each tile of the load waits until `not_before`, and then spends its amount of cycles.
pub(super) struct Entry {
    pub activity: Activity,
    pub step: StepId,
    pub not_before: u64,
    pub load: LoadId,
}

/// Tiles that do the same things at the same times.
pub(super) struct Track {
    pub name: String,
    pub tiles: Vec<u16>,
}

pub(super) struct Timeline {
    pub entries: Vec<Entry>,
    pub loads: Loads,
    /// The busiest first, counting every pass.
    pub tracks: Vec<Track>,
    /// Whether it ends with [`Activity::Rest`].
    pub is_cut: bool,
}

impl Timeline {
    /// `limit` is on the entries and the runs of their loads together.
    pub fn of(profile: Profile, tally: &Tally, limit: usize) -> Self {
        let plan = profile.plan;
        let mut recorder = Recorder {
            entries: Vec::new(),
            loads: Loads::default(),
            pending: Vec::new(),
            clocks: vec![0; plan.tiles.len()],
            limit,
            is_cut: false,
        };
        let mut clocks = Clocks::new(&plan.rows, plan.tiles.len(), profile.history);
        clocks.advance(&plan.actions, &mut recorder);
        if recorder.is_cut {
            recorder.catch_up(clocks.times());
            recorder.push(Activity::Rest, StepId::default(), 0);
        }
        Self {
            tracks: tracks(profile, tally, &recorder.loads),
            entries: recorder.entries,
            loads: recorder.loads,
            is_cut: recorder.is_cut,
        }
    }

    /// The entries that take a tile's time, each with its cycles. The gaps between them are waiting.
    pub fn events(&self, tile: u16) -> impl Iterator<Item = (&Entry, std::ops::Range<u64>)> {
        let mut now = 0_u64;
        self.entries.iter().filter_map(move |entry| {
            let cycles = self.loads.amount(entry.load, tile)?;
            let start = now.max(entry.not_before);
            now = start.saturating_add(cycles);
            (start < now).then_some((entry, start..now))
        })
    }
}

struct Recorder {
    entries: Vec<Entry>,
    loads: Loads,
    /// The cycles of the next entry.
    pending: Vec<(u16, u64)>,
    /// Where the entries so far leave each tile.
    clocks: Vec<u64>,
    limit: usize,
    is_cut: bool,
}

impl Recorder {
    /// Makes an entry of the pending cycles, if there is room.
    fn record(&mut self, activity: Activity, step: StepId, not_before: u64) {
        self.is_cut |= self.entries.len() + self.loads.runs >= self.limit;
        if !self.is_cut {
            self.push(activity, step, not_before);
        }
        self.pending.clear();
    }

    fn push(&mut self, activity: Activity, step: StepId, not_before: u64) {
        for &(tile, cycles) in &self.pending {
            let clock = &mut self.clocks[usize::from(tile)];
            *clock = not_before.max(*clock).saturating_add(cycles);
        }
        let load = self.loads.add(&mut self.pending);
        self.entries.push(Entry {
            activity,
            step,
            not_before,
            load,
        });
    }

    fn catch_up(&mut self, times: &[u64]) {
        let gains = times
            .iter()
            .zip(&self.clocks)
            .map(|(time, clock)| time.saturating_sub(*clock));
        self.pending
            .extend((0..).zip(gains).filter(|&(_, gain)| gain > 0));
    }
}

impl Observer for Recorder {
    fn work(&mut self, tile: u16, cycles: u64) {
        self.pending.push((tile, cycles));
    }

    fn worked(&mut self, step: StepId, not_before: u64) {
        if not_before > 0 || self.pending.iter().any(|&(_, cycles)| cycles > 0) {
            self.record(Activity::Compute, step, not_before);
        }
        self.pending.clear();
    }

    fn exchange(&mut self, owners: impl FnOnce() -> (StepId, usize), start: u64, cycles: u64) {
        let (step, others) = owners();
        self.pending
            .extend((0..self.clocks.len() as u16).map(|tile| (tile, cycles)));
        self.record(Activity::Exchange { others }, step, start);
    }

    fn entered(&mut self, step: StepId) {
        self.record(Activity::Enter, step, 0);
    }

    fn folded(&mut self, step: StepId, passes: u64, times: &[u64]) {
        self.catch_up(times);
        self.record(Activity::Folded { passes }, step, 0);
    }
}

fn tracks(profile: Profile, tally: &Tally, loads: &Loads) -> Vec<Track> {
    let tiles = &profile.plan.tiles;
    let compute = |tile: usize| tally.compute[tile].total();
    let mut by_class = FxHashMap::<_, Vec<u16>>::default();
    for (tile, class) in loads.classes(tiles.len()).into_iter().enumerate() {
        if tiles[tile].peak > 0 || compute(tile) > 0 {
            by_class
                .entry((class, compute(tile)))
                .or_default()
                .push(tile as u16);
        }
    }
    let track = |tiles: Vec<u16>| Track {
        name: track_name(&tiles),
        tiles,
    };
    let mut tracks: Vec<_> = by_class.into_values().map(track).collect();
    tracks.sort_by_key(|track| (Reverse(compute(track.tiles[0].into())), track.tiles[0]));
    tracks
}

/// Such as `tiles 0-7, 9`.
fn track_name(tiles: &[u16]) -> String {
    const NAMED_RANGES: usize = 3;
    let mut ranges = tiles.chunk_by(|a, b| a + 1 == *b).map(|range| match range {
        [first, .., last] => format!("{first}-{last}"),
        _ => range[0].to_string(),
    });
    let named: Vec<_> = ranges.by_ref().take(NAMED_RANGES).collect();
    let plural = if tiles.len() == 1 { "" } else { "s" };
    let more = if ranges.next().is_some() { ", ..." } else { "" };
    format!("tile{plural} {}{more}", named.join(", "))
}
