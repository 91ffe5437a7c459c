//! The report as one page that needs no other file.

use std::collections::BTreeMap;

use serde_json::json;

use super::Profile;
use super::timeline::{self, ranges};

use crate::plan::rows::Tick;

const MOST_EVENTS: usize = 50_000;

impl Profile<'_> {
    /// A self-contained HTML page: heat maps of the chip, memory over time, a timeline and a table of steps.
    pub fn html(self) -> String {
        let plan = self.plan;
        let report = self.report();
        let timeline = timeline::of(self, MOST_EVENTS);
        // Rows that were made together and die together are one entry, with all their tiles.
        let mut lifetimes = BTreeMap::new();
        for (tile, memory) in (0..).zip(&plan.tiles) {
            for &row in &memory.rows {
                let lifetime = plan.rows.lifetime(row);
                let (_, layers): &mut (_, Vec<Vec<u16>>) = lifetimes
                    .entry((plan.rows[row].buffer, (lifetime.start, lifetime.end)))
                    .or_insert((row, Vec::new()));
                // A tile that repeats goes in one more layer each time.
                match layers.partition_point(|tiles| tiles.last() == Some(&tile)) {
                    layer if layer < layers.len() => layers[layer].push(tile),
                    _ => layers.push(vec![tile]),
                }
            }
        }
        let end = plan.rows.ticks.len() as Tick;
        let values = lifetimes
            .iter()
            .flat_map(|(&(_, (birth, death)), (row, layers))| {
                layers.iter().map(move |tiles| {
                    json!([
                        plan.row_name(*row),
                        plan.rows.buffer(*row).padded_bytes(),
                        birth,
                        death.min(end),
                        ranges(tiles)
                    ])
                })
            });
        let data = json!({
            "summary": report.to_string(),
            "chipTiles": plan.device.tiles(),
            "values": values.collect::<Vec<_>>(),
            "ticks": plan.rows.ticks,
            "labels": plan.program.step_ids().map(|step| plan.program.step_info(step).to_string()).collect::<Vec<_>>(),
            "tracks": timeline.tracks,
            "notes": timeline.notes,
            "report": report,
        });
        // With no `<`, nothing in the data can end its element; the script puts it on the page only as text.
        let data = data.to_string().replace('<', "\\u003c");
        format!(
            include_str!("page.html"),
            style = include_str!("page.css"),
            script = include_str!("page.js"),
            data = data
        )
    }
}
