//! The report's lists, as the page's tables. Each is costliest first, so a cut loses the least.

use serde_json::{Value, json};

use super::table::{Count, Strings, Table};
use crate::report::tally::Tally;
use crate::report::{Group, Report, groups};

const STEP_BYTES: usize = 2_100_000;
const GROUP_BYTES: usize = 100_000;
const MOVE_BYTES: usize = 100_000;
const WARNING_BYTES: usize = 50_000;

pub(super) fn warnings(report: &Report, strings: &mut Strings) -> Table {
    let assumptions = report
        .cycles
        .assumptions
        .iter()
        .map(|assumed| format!("assumed: {assumed}"));
    let all = report.warnings.iter().cloned().chain(assumptions);
    Table::within(WARNING_BYTES, all, strings, |warning, strings| {
        [strings.index(&warning)]
    })
}

pub(super) fn moves(report: &Report, strings: &mut Strings) -> Table {
    let kinds = groups::identical_moves(&report.implicit_moves);
    Table::within(MOVE_BYTES, kinds, strings, |moves, strings| {
        let first = moves.first;
        json!([
            first.step,
            moves.all.len(),
            strings.optional(moves.common(|moved| &moved.scope)),
            strings.optional(first.source.as_deref()),
            strings.index(&first.value),
            strings.index(&first.cause.to_string()),
            strings.index(first.remedy()),
            first.exchanged,
            Count(moves.sum(|moved| moved.bytes)),
            Count(moves.sum(|moved| moved.cycles)),
        ])
    })
}

pub(super) fn groups(report: &Report, strings: &mut Strings) -> Value {
    let mut table = |groups: &[Group]| {
        Table::within(GROUP_BYTES, groups, strings, |group, strings| {
            let counts = [group.runs, group.cycles, group.bytes_sent, group.flops];
            let [runs, cycles, sent, flops] = counts.map(Count);
            (strings.index(&group.name), runs, cycles, sent, flops)
        })
    };
    let groups = &report.groups;
    json!({"scope": table(&groups.by_scope), "source": table(&groups.by_source), "vertex": table(&groups.by_vertex)})
}

pub(super) fn steps(report: &Report, tally: &Tally, strings: &mut Strings) -> Table {
    let ids: Vec<_> = tally.steps.keys().collect();
    let kinds = groups::identical_steps(&report.steps);
    let steps = kinds
        .iter()
        .enumerate()
        .flat_map(|(kind, steps)| steps.all.iter().map(move |&step| (kind, step)));
    Table::within(STEP_BYTES, steps, strings, |(kind, step), strings| {
        // A result's name is among the values too, and so is stored once.
        let (operation, result) = step.title.split_once(" -> ").unwrap_or(("", &step.title));
        json!([
            report.steps.element_offset(step).map(|index| ids[index]),
            kind,
            step.step,
            strings.index(operation),
            strings.index(result),
            strings.index(&step.vertex),
            strings.optional(step.scope.as_deref()),
            strings.optional(step.source.as_deref()),
            strings.index(&step.origin.to_string()),
            Count(step.runs),
            Count(step.cycles),
            Count(step.critical_cycles),
            Count(step.tile_cycles),
            Count(step.bytes_sent),
            Count(step.bytes_copied),
        ])
    })
}
