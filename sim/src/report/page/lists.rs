//! The report's lists, as the page's tables. Each is costliest first, so a cut loses the least.

use serde_json::{Value, json};

use super::table::{Count, Strings, Table};
use crate::program::Program;
use crate::report::tally::Tally;
use crate::report::timeline::Timeline;
use crate::report::{Group, Report, Step, groups};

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
    json!({"scope": table(&groups.scope_totals), "source": table(&groups.by_source), "vertex": table(&groups.by_vertex)})
}

/// The lines of each C++ vertex, with their slots and those of the whole vertex.
pub(super) fn counted(report: &Report, strings: &mut Strings) -> Table {
    let lines = report.counted.iter().flat_map(|vertex| {
        let slots = groups::sum(vertex.lines.iter().map(|line| line.count));
        vertex.lines.iter().map(move |line| (vertex, line, slots))
    });
    Table::within(
        MOVE_BYTES / 2,
        lines,
        strings,
        |(vertex, line, slots), strings| {
            (
                strings.index(&vertex.vertex),
                strings.index(&line.name),
                Count(line.count),
                Count(slots),
            )
        },
    )
}

fn figures(step: &Step) -> [u64; 6] {
    [
        step.runs,
        step.cycles,
        step.critical_cycles,
        step.tile_cycles,
        step.bytes_sent,
        step.bytes_copied,
    ]
}

/// Identical steps are of one kind. If the cut parts such steps, `rest` has the totals of those that it left out.
pub(super) fn steps(
    program: &Program,
    report: &Report,
    tally: &Tally,
    timeline: &Timeline,
    strings: &mut Strings,
) -> Value {
    let ids: Vec<_> = tally.steps.keys().copied().collect();
    let kinds = groups::identical_steps(&report.steps);
    let all = || {
        kinds
            .iter()
            .enumerate()
            .flat_map(|(kind, steps)| steps.all.iter().map(move |&step| (kind, step)))
    };
    let table = Table::within(STEP_BYTES, all(), strings, |(kind, step), strings| {
        let id = report
            .steps
            .element_offset(step)
            .map(|index| ids[index])
            .unwrap_or_default();
        // A result's name is among the values too, and so is stored once.
        let (operation, result) = step.title.split_once(" -> ").unwrap_or(("", &step.title));
        let parts = step.parts.iter().map(|part| {
            [
                Some(&*part.operation),
                part.scope.as_deref(),
                part.source.as_deref(),
            ]
            .map(|text| strings.optional(text))
        });
        let parts: Vec<_> = parts.collect();
        json!([
            id,
            kind,
            step.step,
            strings.index(operation),
            strings.index(result),
            strings.index(&step.vertex),
            strings.optional(step.scope.as_deref()),
            strings.optional(step.source.as_deref()),
            strings.index(&step.origin.to_string()),
            figures(step).map(Count),
            timeline.entry_of(program, id),
            u8::from(tally.host_steps.contains(&id)),
            parts,
        ])
    });
    let left_out: Vec<_> = all().skip(report.steps.len() - table.cut).collect();
    let rest = left_out.chunk_by(|a, b| a.0 == b.0).next().map(|alike| {
        let total = |index: usize| Count(groups::sum(alike.iter().map(|(_, step)| figures(step)[index])));
        json!({"kind": alike[0].0, "count": alike.len(), "figures": std::array::from_fn::<_, 6, _>(total)})
    });
    json!({"table": table, "rest": rest})
}
