//! The timeline as Chrome trace JSON, which Perfetto opens.

use std::ops::Range;

use serde_json::json;

use super::Profile;
use super::tally::Tally;
use super::timeline::{Activity, Entry, Timeline, Track};
use crate::program::Program;
use crate::text::{counted, grouped, printable};

/// With the waits between them, these stay under 50 MB.
const MOST_EVENTS: usize = 150_000;
const LONGEST_NAME: usize = 80;

/// A trace for Perfetto, in which one microsecond stands for one cycle.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trace {
    /// The file's text. Its `otherData` says what is folded or cut.
    pub json: String,
    /// A sentence on each thing that was left out to keep it small enough to open.
    pub cuts: Vec<String>,
}

impl Profile<'_> {
    /// A trace for Perfetto, in which one microsecond stands for one cycle. `otherData` says what is folded.
    pub fn trace(self) -> String {
        self.trace_with_cuts().json
    }

    /// The trace, with what to tell the user about the parts that it leaves out.
    #[doc(hidden)]
    pub fn trace_with_cuts(self) -> Trace {
        let plan = self.plan;
        let timeline = Timeline::of(self, &Tally::of(self), MOST_EVENTS - 1);
        let process = format!(
            "{} (1 µs here is 1 cycle; loops are folded after their first pass)",
            plan.device
        );
        let mut lines = vec![
            json!({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": process}})
                .to_string(),
        ];

        let mut room = MOST_EVENTS;
        let has_room = |track: &&Track| {
            let events = timeline.events(track.tiles[0]).count();
            room.checked_sub(events).map(|rest| room = rest).is_some()
        };
        let tracks: Vec<_> = timeline.tracks.iter().take_while(has_room).collect();
        for (thread, track) in (1..).zip(&tracks) {
            write_track(&plan.program, &timeline, track, thread, &mut lines);
        }

        if let Some(chips) = self.chips {
            write_chips(chips, &mut lines);
        }
        let cuts = cuts(&timeline, tracks.len());
        let notes = [folds(&plan.program, &timeline), cuts.clone()].concat();
        let about = json!({"device": plan.device, "time_unit": "1 µs = 1 cycle", "folded": notes});
        let json = format!(
            "{{\"otherData\":{about},\"traceEvents\":[\n{}\n]}}\n",
            lines.join(",\n")
        );
        Trace { json, cuts }
    }
}

/// A further process, with a track for each chip.
fn write_chips(chips: super::chips::Chips, lines: &mut Vec<String>) {
    let process = format!(
        "all chips (the tiles are those of chip {}, without its waits for the others)",
        chips.worst
    );
    lines.push(
        json!({"ph": "M", "pid": 2, "name": "process_name", "args": {"name": process}}).to_string(),
    );
    for (chip, stretches) in chips.stretches().into_iter().enumerate() {
        lines.push(json!({"ph": "M", "pid": 2, "tid": chip + 1, "name": "thread_name", "args": {"name": format!("chip {chip}")}}).to_string());
        let mut now = 0;
        for working in stretches.into_iter().filter(|stretch| !stretch.is_empty()) {
            for (name, cycles) in [
                ("waiting for other chips", now..working.start),
                ("working", working.clone()),
            ] {
                if !cycles.is_empty() {
                    lines.push(json!({"ph": "X", "pid": 2, "tid": chip + 1, "name": name, "cat": "chips", "ts": cycles.start, "dur": cycles.end - cycles.start}).to_string());
                }
            }
            now = working.end;
        }
    }
}

fn write_track(
    program: &Program,
    timeline: &Timeline,
    track: &Track,
    thread: usize,
    lines: &mut Vec<String>,
) {
    let name = json!({"ph": "M", "pid": 1, "tid": thread, "name": "thread_name", "args": {"name": track.name}});
    lines.push(name.to_string());
    let mut slice = |name: &str, category: &str, cycles: &Range<u64>| {
        let name = printable(&name[..name.floor_char_boundary(LONGEST_NAME)]);
        let duration = cycles.end - cycles.start;
        let slice = json!({"ph": "X", "pid": 1, "tid": thread, "name": name, "cat": category, "ts": cycles.start, "dur": duration});
        lines.push(slice.to_string());
    };
    let mut now = 0;
    for (entry, cycles) in timeline.events(track.tiles[0]) {
        if cycles.start > now {
            slice("waiting", "waiting", &(now..cycles.start));
        }
        let (name, category) = label(program, timeline, entry);
        slice(&name, category, &cycles);
        now = cycles.end;
    }
}

/// A name and a category.
fn label(program: &Program, timeline: &Timeline, entry: &Entry) -> (String, &'static str) {
    let step = program.describe(entry.step);
    match entry.activity {
        Activity::Compute | Activity::Enter => (step, "compute"),
        Activity::Exchange { others: 0 } => (format!("exchange for {step}"), "exchange"),
        Activity::Exchange { others } => (
            format!("exchange for {step} and {}", counted(others, "other")),
            "exchange",
        ),
        Activity::Folded { index } => {
            let loops: Vec<_> = timeline.loops[index]
                .steps
                .iter()
                .map(|&step| program.describe(step))
                .collect();
            (
                format!("folded passes of {}", loops.join(" and ")),
                "folded",
            )
        }
        Activity::Rest => ("the rest of the run, folded".into(), "folded"),
    }
}

fn folds(program: &Program, timeline: &Timeline) -> Vec<String> {
    let loops = timeline
        .loops
        .iter()
        .filter(|fold| fold.passes.end - fold.passes.start > 1);
    let sentences = loops.flat_map(|fold| {
        fold.steps.iter().map(|&step| {
            format!(
                "The loop at step {} has {} folded into one block.",
                program.position(step),
                fold.folded_passes()
            )
        })
    });
    let shared = "Tiles that do the same things at the same times share one track.".into();
    sentences.chain([shared]).collect()
}

fn cuts(timeline: &Timeline, tracks: usize) -> Vec<String> {
    let mut cuts = Vec::new();
    if timeline.is_cut {
        let shown = grouped(timeline.entries.len() as u64 - 1);
        cuts.push(format!(
            "The trace folds all that follows its first {shown} events into one block."
        ));
    }
    if tracks < timeline.tracks.len() {
        cuts.push(format!(
            "The trace has only the busiest {tracks} of {} tracks.",
            timeline.tracks.len()
        ));
    }
    cuts
}
