//! The timeline, as `script/tracks.js` replays it.

use serde_json::{Value, json};

use super::table::{Strings, Table};
use crate::report::Profile;
use crate::report::tally::Tally;
use crate::report::timeline::{Activity, Entry, Timeline};

const TIMELINE_BYTES: usize = 900_000;
const LOOP_BYTES: usize = 50_000;

pub(super) fn timeline(profile: Profile, tally: &Tally, strings: &mut Strings) -> Value {
    // An entry takes at least ten bytes. Long numbers make it more, and then fewer have room.
    let mut limit = TIMELINE_BYTES / 10;
    let (timeline, entries) = loop {
        let timeline = Timeline::of(profile, tally, limit);
        let entries: Vec<_> = timeline.entries.iter().map(row).collect();
        let bytes = json!([entries, timeline.loads.all]).to_string().len();
        if bytes <= TIMELINE_BYTES {
            break (timeline, entries);
        }
        let used = timeline.entries.len() + timeline.loads.runs;
        limit = used.min(limit) * (TIMELINE_BYTES * 9 / 10) / bytes;
    };

    let program = &profile.plan.program;
    let loops = timeline
        .entries
        .iter()
        .filter(|entry| entry.activity == Activity::Enter);
    let loops = Table::within(LOOP_BYTES, loops, strings, |entry, strings| {
        (
            entry.step,
            strings.index(&program.step_info(entry.step).to_string()),
        )
    });
    let tracks = timeline
        .tracks
        .iter()
        .map(|track| (&track.name, &track.tiles));
    json!({"entries": entries, "loads": timeline.loads.all, "tracks": tracks.collect::<Vec<_>>(), "loops": loops})
}

/// The activity, step, load, earliest start and count, with zeros at the end left off.
fn row(entry: &Entry) -> Vec<u64> {
    let (activity, count) = match entry.activity {
        Activity::Compute => (0, 0),
        Activity::Exchange { others } => (1, others as u64),
        Activity::Enter => (2, 0),
        Activity::Folded { passes } => (3, passes),
        Activity::Rest => (4, 0),
    };
    let mut row = vec![
        activity,
        entry.step.index() as u64,
        entry.load.index() as u64,
        entry.not_before,
        count,
    ];
    while row.pop_if(|last| *last == 0).is_some() {}
    row
}
