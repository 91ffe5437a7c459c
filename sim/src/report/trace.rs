//! The timeline as Chrome trace JSON, which Perfetto opens.

use serde_json::json;

use super::Profile;
use super::timeline::{self, Activity, Event};

/// With the waits between them, these stay under 50 MB.
const MOST_EVENTS: usize = 150_000;
const LONGEST_NAME: usize = 80;

impl Profile<'_> {
    /// A trace for Perfetto, in which one microsecond stands for one cycle. `otherData` says what is folded.
    pub fn trace(self) -> String {
        let plan = self.plan;
        let timeline = timeline::of(self, MOST_EVENTS);
        let process = format!(
            "{} (1 µs here is 1 cycle; loops are folded after their first pass)",
            plan.device
        );
        let mut events = vec![
            json!({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": process}})
                .to_string(),
        ];
        for (thread, track) in (1..).zip(&timeline.tracks) {
            events.push(json!({"ph": "M", "pid": 1, "tid": thread, "name": "thread_name", "args": {"name": track.name}}).to_string());
            let mut slice = |name: &str, category: &str, start: u64, end: u64| {
                let name = &name[..name.floor_char_boundary(LONGEST_NAME)];
                events.push(json!({"ph": "X", "pid": 1, "tid": thread, "name": name, "cat": category, "ts": start, "dur": end - start}).to_string());
            };
            let mut now = 0;
            for &Event(activity, step, start, end) in &track.events {
                if start > now {
                    slice("waiting", "waiting", now, start);
                }
                match activity {
                    Activity::Compute => slice(&plan.program.describe(step), "compute", start, end),
                    Activity::Exchange => slice(
                        &format!("exchange for {}", plan.program.describe(step)),
                        "exchange",
                        start,
                        end,
                    ),
                    Activity::Folded => slice(
                        &format!("folded passes of {}", plan.program.describe(step)),
                        "folded",
                        start,
                        end,
                    ),
                }
                now = end;
            }
        }
        let about =
            json!({"device": plan.device, "time_unit": "1 µs = 1 cycle", "folded": timeline.notes});
        format!(
            "{{\"otherData\":{about},\"traceEvents\":[\n{}\n]}}\n",
            events.join(",\n")
        )
    }
}
