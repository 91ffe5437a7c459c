//! The timeline, as `script/tracks.js` replays it.

use serde_json::{Value, json};

use super::table::{Count, Strings, Table};
use crate::program::{Program, StepId};
use crate::report::Profile;
use crate::report::tally::Tally;
use crate::report::timeline::{Activity, Entry, Fold, Timeline};

const TIMELINE_BYTES: usize = 900_000;
const LOOP_BYTES: usize = 80_000;

/// As much of it as the page has room for.
pub(super) fn recorded(profile: Profile, tally: &Tally) -> Timeline {
    // An entry takes at least ten bytes. Long numbers make it more, and then fewer have room.
    let mut limit = TIMELINE_BYTES / 10;
    loop {
        let timeline = Timeline::of(profile, tally, limit);
        let entries: Vec<_> = timeline.entries.iter().map(row).collect();
        let bytes = json!([entries, timeline.loads.all]).to_string().len();
        if bytes <= TIMELINE_BYTES {
            return timeline;
        }
        let used = timeline.entries.len() + timeline.loads.runs;
        limit = used.min(limit) * (TIMELINE_BYTES * 9 / 10) / bytes;
    }
}

pub(super) fn timeline(program: &Program, timeline: &Timeline, strings: &mut Strings) -> Value {
    let loops = timeline
        .loops
        .iter()
        .enumerate()
        .flat_map(|(index, fold)| fold.steps.iter().map(move |&step| (index, fold, step)));
    let loops = Table::within(
        LOOP_BYTES,
        loops,
        strings,
        |(index, fold, step), strings| {
            json!([
                step,
                strings.index(&program.step_info(step).to_string()),
                Count(program.passes_of(step).unwrap_or(fold.passes.end)),
                index,
                strings.index(&fold.folded_passes()),
                fold.cycles.start.min(fold.cycles.end),
                fold.cycles.end,
                busiest_entry(program, timeline, fold, step),
            ])
        },
    );
    let entries: Vec<_> = timeline.entries.iter().map(row).collect();
    let tracks: Vec<_> = timeline
        .tracks
        .iter()
        .map(|track| (&track.name, &track.tiles))
        .collect();
    json!({"entries": entries, "loads": timeline.loads.all, "tracks": tracks, "loops": loops})
}

/// The longest work in a loop's first pass, which shows the tiles that it runs on.
fn busiest_entry(
    program: &Program,
    timeline: &Timeline,
    fold: &Fold,
    step: StepId,
) -> Option<usize> {
    let is_its_work = |&index: &usize| {
        let entry = &timeline.entries[index];
        entry.activity == Activity::Compute
            && program.loops_around(entry.step).any(|outer| outer == step)
    };
    let longest = |&index: &usize| {
        timeline
            .loads
            .get(timeline.entries[index].load)
            .iter()
            .map(|run| run.2)
            .max()
    };
    fold.entries.clone().filter(is_its_work).max_by_key(longest)
}

/// The activity, step, load, earliest start and count, with zeros at the end left off.
fn row(entry: &Entry) -> Vec<u64> {
    let (activity, count) = match entry.activity {
        Activity::Compute => (0, 0),
        Activity::Exchange { others } => (1, others as u64),
        Activity::Enter => (2, 0),
        Activity::Folded { index } => (3, index as u64),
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
