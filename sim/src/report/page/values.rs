//! What every tile holds, and when.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::table::{Count, Strings, Table, shortened};
use crate::Plan;
use crate::plan::contents::Held;
use crate::plan::rows::{Content, RowId, Tick};
use crate::report::loads::{LoadId, Loads};
use crate::report::{Report, Tile};

const TILE_BYTES: usize = 150_000;
const VALUE_BYTES: usize = 1_150_000;

/// Rows that are made together and die together.
struct Cohort {
    first: RowId,
    /// How many each tile has.
    rows: LoadId,
}

/// The sentences of the message, and its table with the moment at which each value is made.
pub(super) fn out_of_memory(plan: &Plan, report: &Report) -> Option<Value> {
    const LISTED: usize = 5;
    let is_sentence = |line: &&str| !line.starts_with(' ');
    let sentences: Vec<_> = report
        .out_of_memory
        .as_ref()?
        .lines()
        .filter(is_sentence)
        .map(shortened)
        .collect();
    let tile = plan.overflowing_tile().unwrap_or(plan.worst_tile());
    let row = |value: &Held| {
        json!({
            "name": shortened(&plan.row_name(value.row)),
            "bytes": Count(value.bytes),
            "source": shortened(plan.row_site(value.row).source().unwrap_or_default()),
            "position": plan.program.position(plan.responsible_step(value.row)),
            "step": plan.responsible_step(value.row),
            "tick": plan.rows.buffer(value.row).birth,
        })
    };
    let values = plan.values_of(&plan.rows_at(tile, plan.worst_moment(tile)));
    Some(
        json!({"sentences": sentences, "tile": tile, "values": Vec::from_iter(values.iter().take(LISTED).map(row))}),
    )
}

/// One row for each tile in use, and one for each place where a tile overflows.
pub(super) fn tiles(plan: &Plan, report: &Report, strings: &mut Strings) -> Value {
    let totals = |tile: &Tile| {
        let memory = &plan.tiles[usize::from(tile.tile)];
        let gaps = memory.extent.saturating_sub(memory.peak);
        json!([
            tile.tile,
            Count(tile.peak_bytes),
            Count(gaps),
            Count(tile.compute_cycles),
            memory.peak_tick
        ])
    };
    let others = report.tiles.iter().map(|tile| usize::from(tile.tile));
    let fullest_first = plan.overflowing_tile().into_iter().chain(others);
    let overflows = fullest_first.filter_map(|tile| Some((tile, plan.first_without_room(tile)?)));
    let overflows = Table::within(TILE_BYTES, overflows, strings, |(tile, row), strings| {
        let step = plan
            .program
            .step_info(plan.responsible_step(row))
            .to_string();
        (
            tile,
            plan.rows.buffer(row).birth,
            strings.index(&plan.row_name(row)),
            strings.index(&step),
        )
    });
    json!({"totals": report.tiles.iter().map(totals).collect::<Vec<_>>(), "overflows": overflows})
}

/// What is on the fullest tile at its peak comes first, and then the largest.
pub(super) fn all(plan: &Plan, report: &Report, strings: &mut Strings) -> Value {
    let mut loads = Loads::default();
    let mut cohorts = cohorts(plan, &mut loads);
    let fullest = report.memory.peak_tile;
    let peak = plan.tiles[usize::from(fullest)].peak_tick;
    cohorts.sort_by_cached_key(|cohort| {
        let is_at_peak = plan.rows.lifetime(cohort.first).contains(&peak)
            && loads.amount(cohort.rows, fullest).is_some();
        let most_rows = loads
            .get(cohort.rows)
            .iter()
            .map(|run| run.2)
            .max()
            .unwrap_or(0);
        Reverse((
            is_at_peak,
            plan.rows
                .buffer(cohort.first)
                .bytes
                .saturating_mul(most_rows),
        ))
    });

    let end = plan.rows.ticks.len() as Tick;
    // A load is spelled out in the first row that has it, so it counts against the budget.
    let mut is_sent = vec![false; loads.all.len()];
    let table = Table::within(
        VALUE_BYTES,
        cohorts,
        strings,
        |Cohort { first, rows }, strings| {
            let buffer = plan.rows.buffer(first);
            let kind = match buffer.content {
                Content::Constant(_) => 1,
                Content::Resident => 2,
                Content::Blank | Content::Input(_) => 0,
            };
            let mut row = vec![
                json!(strings.index(&plan.row_name(first))),
                json!(plan.responsible_step(first)),
                json!(plan.program.position(plan.responsible_step(first))),
                json!(strings.optional(plan.row_site(first).source())),
                json!(kind),
                json!(buffer.padded_bytes()),
                json!(buffer.birth),
                json!(plan.rows[first].death.min(end).saturating_sub(buffer.birth)),
                json!(rows),
            ];
            if !std::mem::replace(&mut is_sent[rows.index()], true) {
                row.push(json!(loads.get(rows)));
            }
            row
        },
    );
    json!(table)
}

fn cohorts(plan: &Plan, loads: &mut Loads) -> Vec<Cohort> {
    let mut cohorts = Vec::new();
    let mut next: RowId = 0;
    let mut ids = Vec::new();
    let mut tiles = Vec::new();
    for made_together in plan.rows.list.chunk_by(|a, b| a.buffer == b.buffer) {
        let needs_memory = |&id: &RowId| plan.rows[id].needs_memory();
        ids.clear();
        ids.extend((next..).take(made_together.len()).filter(needs_memory));
        next += made_together.len() as RowId;
        ids.sort_by_key(|&id| plan.rows[id].death);
        for dying_together in ids.chunk_by(|&a, &b| plan.rows[a].death == plan.rows[b].death) {
            tiles.clear();
            tiles.extend(dying_together.iter().map(|&id| (plan.rows[id].tile, 1)));
            cohorts.push(Cohort {
                first: dying_together[0],
                rows: loads.add(&mut tiles),
            });
        }
    }
    cohorts
}
