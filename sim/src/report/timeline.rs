//! What each tile does when. It is one list for the whole chip, from which any tile's track can be replayed, so its
//! size does not grow with the tiles. A loop shows its first pass, and the rest are folded into one entry.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Profile;
use super::loads::{LoadId, Loads};
use super::tally::Tally;
use crate::plan::clock::{Clocks, Observer};
use crate::plan::timing::Meeting;
use crate::program::{Program, StepId};
use crate::text::grouped;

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
        /// Among [`Timeline::loops`].
        index: usize,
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

/// Some passes of a loop, or of several that run side by side.
pub(super) struct Fold {
    pub steps: Vec<StepId>,
    /// Counted from 0. Only the first of them is drawn.
    pub passes: Range<u64>,
    /// The entries of that pass. The next is the one for the rest.
    pub entries: Range<usize>,
    /// From the start of its first work on any tile to the end of its last.
    pub cycles: Range<u64>,
}

impl Fold {
    /// Such as `passes 2 to 10`.
    pub fn folded_passes(&self) -> String {
        match (self.passes.start.saturating_add(2), self.passes.end) {
            (first, last) if first < last => {
                format!("passes {} to {}", grouped(first), grouped(last))
            }
            (first, last) if first == last => format!("pass {}", grouped(last)),
            _ => "the end".into(),
        }
    }
}

/// Tiles that do the same things at the same times.
pub(super) struct Track {
    pub name: String,
    pub tiles: Vec<u16>,
}

pub(super) struct Timeline {
    pub entries: Vec<Entry>,
    pub loads: Loads,
    /// In the order in which they end.
    pub loops: Vec<Fold>,
    /// The first entry that each step has a part in.
    first_entries: FxHashMap<StepId, usize>,
    /// The first entry that has folded passes of each loop.
    folds: FxHashMap<StepId, usize>,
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
            loops: Vec::new(),
            open_loops: Vec::new(),
            first_entries: FxHashMap::default(),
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
        let with_more_passes = recorder
            .loops
            .iter()
            .rev()
            .filter(|fold| fold.passes.end - fold.passes.start > 1);
        Self {
            folds: with_more_passes
                .flat_map(|fold| fold.steps.iter().map(|&step| (step, fold.entries.end)))
                .collect(),
            tracks: tracks(profile, tally, &recorder.loads),
            entries: recorder.entries,
            loads: recorder.loads,
            loops: recorder.loops,
            first_entries: recorder.first_entries,
            is_cut: recorder.is_cut,
        }
    }

    /// The entry that shows a step or, if that runs only in passes that are folded, the one that hides it.
    pub fn entry_of(&self, program: &Program, step: StepId) -> Option<usize> {
        let hiding = || {
            program
                .loops_around(step)
                .find_map(|outer| self.folds.get(&outer).copied())
        };
        let rest = self.is_cut.then(|| self.entries.len() - 1);
        self.first_entries
            .get(&step)
            .copied()
            .or_else(hiding)
            .or(rest)
    }

    /// The entries that take a tile's time, each with its cycles. The gaps between them are waiting.
    pub fn events(&self, tile: u16) -> impl Iterator<Item = (&Entry, Range<u64>)> {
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
    loops: Vec<Fold>,
    /// Those whose first pass is being recorded, outermost first.
    open_loops: Vec<Fold>,
    first_entries: FxHashMap<StepId, usize>,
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
            let start = not_before.max(*clock);
            *clock = start.saturating_add(cycles);
            if let Some(open) = self.open_loops.last_mut() {
                open.cycles = open.cycles.start.min(start)..open.cycles.end.max(*clock);
            }
        }
        let load = self.loads.add(&mut self.pending);
        self.entries.push(Entry {
            activity,
            step,
            not_before,
            load,
        });
    }

    fn note_in_last_entry(&mut self, step: StepId) {
        if !self.is_cut {
            self.first_entries
                .entry(step)
                .or_insert(self.entries.len() - 1);
        }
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
            self.note_in_last_entry(step);
        }
        self.pending.clear();
    }

    fn exchange(&mut self, meeting: Meeting, start: u64) {
        let (step, others) = meeting.main_step();
        self.pending
            .extend((0..self.clocks.len() as u16).map(|tile| (tile, meeting.cycles)));
        self.record(Activity::Exchange { others }, step, start);
        for step in meeting
            .accounts
            .iter()
            .map(|account| account.step)
            .chain([step])
        {
            self.note_in_last_entry(step);
        }
    }

    fn entered(&mut self, step: StepId) {
        self.record(Activity::Enter, step, 0);
        let first = self.entries.len();
        let nothing_yet = Range {
            start: u64::MAX,
            end: 0,
        };
        self.open_loops.push(Fold {
            steps: vec![step],
            passes: 0..0,
            entries: first..first,
            cycles: nothing_yet,
        });
    }

    fn folded(&mut self, step: StepId, joined: &[StepId], passes: Range<u64>, times: &[u64]) {
        let Some(mut fold) = self.open_loops.pop() else {
            return;
        };
        fold.steps.extend(joined);
        (fold.passes, fold.entries.end) = (passes, self.entries.len());
        if let Some(outer) = self.open_loops.last_mut() {
            outer.cycles =
                outer.cycles.start.min(fold.cycles.start)..outer.cycles.end.max(fold.cycles.end);
        }
        self.catch_up(times);
        self.record(
            Activity::Folded {
                index: self.loops.len(),
            },
            step,
            0,
        );
        if !self.is_cut {
            self.loops.push(fold);
        }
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
