//! What each tile does when, folded in two ways: a loop shows only its first pass, and tiles that do the same
//! things at the same times share one track.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Profile;
use crate::Plan;
use crate::plan::clock::{Clocks, Observer};
use crate::program::StepId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Activity {
    Compute,
    Exchange,
    /// The passes of a loop after its first.
    Folded,
}

/// An activity, its step, and its first and last cycle. The gaps between a track's events are waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub(super) struct Event(pub Activity, pub StepId, pub u64, pub u64);

#[derive(Serialize)]
pub(super) struct Track {
    pub name: String,
    pub tiles: Vec<(u16, u16)>,
    pub events: Vec<Event>,
}

pub(super) struct Timeline {
    /// The busiest first.
    pub tracks: Vec<Track>,
    /// Each thing that was folded or left out.
    pub notes: Vec<String>,
}

/// Ascending tiles as inclusive ranges.
pub(super) fn ranges(tiles: &[u16]) -> Vec<(u16, u16)> {
    tiles
        .chunk_by(|a, b| a + 1 == *b)
        .map(|run| (run[0], run[run.len() - 1]))
        .collect()
}

struct Recorder<'a> {
    plan: &'a Plan,
    /// Each tile's events; `None` for one that the program does not use.
    events: Vec<Option<Vec<Event>>>,

    most_per_tile: usize,
    notes: Vec<String>,
}

impl Recorder<'_> {
    fn record(&mut self, tile: usize, event: Event) {
        let Some(events) = self.events[tile].as_mut().filter(|_| event.3 > event.2) else {
            return;
        };
        match events.last_mut() {
            Some(last) if (last.0, last.1, last.3) == (event.0, event.1, event.2) => {
                last.3 = event.3
            }
            _ => {
                if events.len() < self.most_per_tile {
                    events.push(event);
                }
            }
        }
    }
}

impl Observer for Recorder<'_> {
    fn work(&mut self, step: StepId, tile: u16, start: u64, end: u64) {
        self.events[usize::from(tile)].get_or_insert_default();
        self.record(tile.into(), Event(Activity::Compute, step, start, end));
    }

    fn exchange(&mut self, step: StepId, start: u64, end: u64) {
        for tile in 0..self.events.len() {
            self.record(tile, Event(Activity::Exchange, step, start, end));
        }
    }

    fn folded(&mut self, step: StepId, passes: u64, before: &[u64], after: &[u64]) {
        for tile in 0..before.len() {
            self.record(
                tile,
                Event(Activity::Folded, step, before[tile], after[tile]),
            );
        }
        if passes > 1 {
            let step = self.plan.program.position(step);
            self.notes.push(format!("The loop at step {step} shows the first of its {passes} passes; the rest are folded into one block."));
        }
    }
}

/// The timeline, with at most `most_events` over all its tracks.
pub(super) fn of(profile: Profile, most_events: usize) -> Timeline {
    let plan = profile.plan;
    let events = plan
        .tiles
        .iter()
        .map(|tile| (tile.peak > 0).then(Vec::new))
        .collect();
    let mut recorder = Recorder {
        plan,
        events,

        most_per_tile: most_events.min(8192),
        notes: Vec::new(),
    };
    Clocks::new(&plan.rows, plan.tiles.len(), profile.history)
        .advance(&plan.actions, &mut recorder);
    let Recorder {
        events,
        mut notes,
        most_per_tile,
        ..
    } = recorder;
    if events
        .iter()
        .flatten()
        .any(|events| events.len() == most_per_tile)
    {
        notes.push(format!(
            "Only the first {most_per_tile} events of each tile are shown."
        ));
    }

    let mut groups = FxHashMap::<Vec<Event>, Vec<u16>>::default();
    (0..).zip(events).for_each(|(tile, events)| {
        events
            .into_iter()
            .for_each(|events| groups.entry(events).or_default().push(tile))
    });
    let mut tracks: Vec<_> = groups
        .into_iter()
        .map(|(events, tiles)| track(events, &tiles))
        .collect();
    let computing = |track: &Track| {
        track
            .events
            .iter()
            .filter(|event| event.0 == Activity::Compute)
            .map(|event| event.3 - event.2)
            .sum::<u64>()
    };
    tracks.sort_by_cached_key(|track| (Reverse(computing(track)), track.tiles[0]));
    notes.push("Tiles that do the same things at the same times share one track.".into());

    let all = tracks.len();
    let mut room = most_events;
    tracks.retain(|track| {
        room.checked_sub(track.events.len())
            .map(|rest| room = rest)
            .is_some()
    });
    if tracks.len() < all {
        notes.push(format!(
            "Only the busiest {} of {all} tracks are shown.",
            tracks.len()
        ));
    }
    Timeline { tracks, notes }
}

fn track(events: Vec<Event>, tiles: &[u16]) -> Track {
    const NAMED_RANGES: usize = 3;
    let ranges = ranges(tiles);
    let named = ranges.iter().take(NAMED_RANGES).map(|&(first, last)| {
        if first == last {
            first.to_string()
        } else {
            format!("{first}-{last}")
        }
    });
    let plural = if tiles.len() == 1 { "" } else { "s" };
    let more = if ranges.len() > NAMED_RANGES {
        ", ..."
    } else {
        ""
    };
    Track {
        name: format!(
            "tile{plural} {}{more}",
            named.collect::<Vec<_>>().join(", ")
        ),
        tiles: ranges,
        events,
    }
}
