//! The report as one page that needs no other file.
//!
//! The page is its data, as JSON, and the scripts that draw it. Each part of the data has a budget of bytes, so the
//! page stays under 5 MB, and says what it left out.

mod lists;
mod study;
mod table;
mod tracks;
mod values;

use serde_json::json;

pub use self::study::study_page;
use self::table::{Count, Strings};
use super::Profile;
use super::markup::{self, STYLE};
use super::tally::Tally;
use crate::text::printable;

const SCRIPTS: [&str; 13] = [
    include_str!("script/dom.js"),
    include_str!("script/data.js"),
    include_str!("script/table.js"),
    include_str!("script/steps.js"),
    include_str!("script/groups.js"),
    include_str!("script/heat_map.js"),
    include_str!("script/holdings.js"),
    include_str!("script/memory.js"),
    include_str!("script/overflow.js"),
    include_str!("script/tracks.js"),
    include_str!("script/lanes.js"),
    include_str!("script/timeline.js"),
    include_str!("script/main.js"),
];

impl Profile<'_> {
    /// A self-contained HTML page: where the time went, what fills each tile, and a timeline.
    pub fn html(self) -> String {
        let plan = self.plan;
        let tally = Tally::of(self);
        let report = self.report_from(&tally);
        let whole = self.with_other_chips(report.clone());
        let timeline = tracks::recorded(self, &tally);
        let mut strings = Strings::default();
        let data = json!({
            "summary": whole.to_string(),
            "verdict": report.verdict,
            "outOfMemory": values::out_of_memory(plan, &whole),
        "counted": lists::counted(&whole, &mut strings),
            "totalCycles": Count(report.cycles.total),
            "chipTiles": plan.device.tiles(),
            "tileBytes": report.memory.tile_bytes,
            "firstTile": plan.overflowing_tile().unwrap_or(report.memory.peak_tile.into()),
            "warnings": lists::warnings(&whole, &mut strings),
            "moves": lists::moves(&report, &mut strings),
            "groups": lists::groups(&report, &mut strings),
            "steps": lists::steps(&plan.program, &report, &tally, &timeline, &mut strings),
            "tiles": values::tiles(plan, &report, &mut strings),
            "memory": values::all(plan, &report, &mut strings),
            "timeline": tracks::timeline(&plan.program, &timeline, &mut strings),
            "strings": strings.into_list(),
        });
        format!(
            include_str!("page.html"),
            name = markup::escaped(&printable(self.name.unwrap_or("A tile program"))),
            device = plan.device,
            style = STYLE,
            script = markup::script(&SCRIPTS),
            data = markup::data(&data.to_string()),
        )
    }
}
