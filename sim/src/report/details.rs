//! The lists that follow a summary: implicit moves, groups, costliest steps and the fullest tiles.

use std::cmp::Reverse;
use std::fmt::{self, Formatter};

use super::groups::{self, NO_SCOPE, NO_SOURCE};
use super::{CountedVertex, Group, HeldValue, Report};
use crate::text::{counted, grouped, percent, printable};

const LISTED: usize = 5;

pub(super) fn write(report: &Report, f: &mut Formatter<'_>) -> fmt::Result {
    moves(report, f)?;
    let total = report.cycles.total;
    let (inner, outer): (Vec<_>, Vec<_>) = report
        .groups
        .scope_totals
        .iter()
        .cloned()
        .partition(|scope| scope.name.contains('/'));
    time_by(
        "scope",
        &outer,
        &inner[..inner.len().min(2 * LISTED)],
        total,
        f,
    )?;
    time_by("source line", &report.groups.by_source, &[], total, f)?;
    time_by("vertex", &report.groups.by_vertex, &[], total, f)?;
    steps(report, f)?;
    report
        .counted
        .iter()
        .take(LISTED)
        .try_for_each(|vertex| lines_within(vertex, f))?;
    memory(report, f)?;
    overheads(report, f)
}

fn lines_within(vertex: &CountedVertex, f: &mut Formatter<'_>) -> fmt::Result {
    writeln!(
        f,
        "\nSlots of all workers in `{}`, by C++ line",
        printable(&vertex.vertex)
    )?;
    let total = groups::sum(vertex.lines.iter().map(|line| line.count));
    for line in vertex.lines.iter().take(LISTED) {
        writeln!(
            f,
            "  {:>13}  {:>4}  {}",
            grouped(line.count),
            percent(line.count, total),
            printable(&line.name)
        )?;
    }
    let commonest: Vec<_> = vertex
        .operations
        .iter()
        .take(LISTED)
        .map(|kind| format!("{} {}", grouped(kind.count), kind.name))
        .collect();
    writeln!(f, "  Its commonest operations: {}", commonest.join("; "))
}

fn overheads(report: &Report, f: &mut Formatter<'_>) -> fmt::Result {
    let memory = &report.memory;
    if memory.overhead_bytes.high > 0 {
        writeln!(
            f,
            "\nWhat tile {} holds besides data, in bytes",
            memory.worst_tile
        )?;
    }
    for overhead in memory
        .overheads
        .iter()
        .filter(|overhead| overhead.bytes.high > 0)
    {
        writeln!(
            f,
            "  {:>19}  {}, {}",
            overhead.bytes.to_string(),
            overhead.kind.words(),
            overhead.origin
        )?;
    }
    Ok(())
}

/// A phrase to put after a step's name. It may be empty.
fn site(scope: Option<&str>, source: Option<&str>) -> String {
    let scope = scope.iter().map(|scope| format!(" in {scope}"));
    let source = source.iter().map(|source| format!(" at {source}"));
    printable(&scope.chain(source).collect::<String>())
}

fn like_it(count: usize) -> String {
    match count {
        1 => String::new(),
        _ => format!(" and {} like it", grouped(count as u64 - 1)),
    }
}

fn moves(report: &Report, f: &mut Formatter<'_>) -> fmt::Result {
    let count = grouped(report.implicit_moves.len() as u64);
    writeln!(f, "\nMoves that the program did not ask for: {count}")?;
    let kinds = groups::identical_moves(&report.implicit_moves);
    for moves in kinds.iter().take(LISTED) {
        let first = moves.first;
        writeln!(
            f,
            "  step {}{}{}: {} of {} bytes in {} cycles, as `{}` {}",
            first.step,
            site(moves.common(|moved| &moved.scope), first.source.as_deref()),
            like_it(moves.all.len()),
            if first.exchanged { "exchange" } else { "copy" },
            grouped(moves.sum(|moved| moved.bytes)),
            grouped(moves.sum(|moved| moved.cycles)),
            printable(&first.value),
            first.cause
        )?;
        writeln!(f, "    to avoid it: {}", printable(first.remedy()))?;
    }
    match kinds
        .iter()
        .skip(LISTED)
        .map(|moves| moves.all.len() as u64)
        .sum()
    {
        0 => Ok(()),
        more => writeln!(
            f,
            "  and {} more, which the JSON report lists",
            grouped(more)
        ),
    }
}

/// Each of `parts` is indented under the group whose name its own starts with.
fn time_by(
    key: &str,
    all: &[Group],
    parts: &[Group],
    total: u64,
    f: &mut Formatter<'_>,
) -> fmt::Result {
    let is_unnamed = |group: &Group| [NO_SCOPE, NO_SOURCE].contains(&&*group.name);
    if total == 0 || all.iter().all(is_unnamed) {
        return Ok(());
    }
    writeln!(f, "\nCycles on the critical path, and bytes sent, by {key}")?;
    let mut line = |groups: &[Group], name: String| {
        let cycles = groups::sum(groups.iter().map(|group| group.cycles));
        let sent = groups::sum(groups.iter().map(|group| group.bytes_sent));
        writeln!(
            f,
            "  {:>13}  {:>4}  {:>13}  {name}",
            grouped(cycles),
            percent(cycles, total),
            grouped(sent)
        )
    };
    let (listed, rest) = all.split_at(all.len().min(LISTED));
    let mut pending: Vec<_> = listed.iter().rev().map(|group| (0, group)).collect();
    while let Some((depth, group)) = pending.pop() {
        line(
            std::slice::from_ref(group),
            "  ".repeat(depth) + &printable(&group.name),
        )?;
        let is_part = |part: &&Group| {
            part.name
                .rsplit_once('/')
                .is_some_and(|(outer, _)| outer == group.name)
        };
        pending.extend(
            parts
                .iter()
                .filter(is_part)
                .rev()
                .map(|part| (depth + 1, part)),
        );
    }
    if !rest.is_empty() {
        line(rest, format!("and {}", counted(rest.len(), "other")))?;
    }
    Ok(())
}

fn steps(report: &Report, f: &mut Formatter<'_>) -> fmt::Result {
    let mut kinds = groups::identical_steps(&report.steps);
    kinds.retain(|steps| steps.first.cycles > 0);
    if !kinds.is_empty() {
        writeln!(f, "\nCostliest steps, in cycles")?;
    }
    for steps in kinds.iter().take(LISTED) {
        let first = steps.first;
        writeln!(
            f,
            "  {:>13}  step {} ({}{}){}, {}, {}",
            grouped(steps.sum(|step| step.cycles)),
            first.step,
            printable(&first.title),
            site(steps.common(|step| &step.scope), first.source.as_deref()),
            like_it(steps.all.len()),
            counted(steps.sum(|step| step.runs) as usize, "run"),
            first.origin
        )?;
    }
    Ok(())
}

fn memory(report: &Report, f: &mut Formatter<'_>) -> fmt::Result {
    let memory = &report.memory;
    if memory.peak_bytes == 0 {
        return Ok(());
    }
    let mut tiles: Vec<_> = report
        .tiles
        .iter()
        .filter(|tile| tile.peak_bytes > 0)
        .collect();
    tiles.sort_by_key(|tile| Reverse(tile.peak_bytes));
    writeln!(f, "\nFullest tiles, in bytes")?;
    for tile in tiles.iter().take(LISTED) {
        writeln!(f, "  {:>13}  tile {}", grouped(tile.peak_bytes), tile.tile)?;
    }

    writeln!(
        f,
        "\nLargest values on tile {} at its peak, in bytes",
        memory.peak_tile
    )?;
    let values = &memory.values_at_peak;
    let (listed, rest) = values.split_at(values.len().min(LISTED));
    for value in listed {
        writeln!(f, "  {:>13}  {}", grouped(value.bytes), describe(value))?;
    }
    let bytes = |values: &[HeldValue], counts: fn(&HeldValue) -> bool| {
        grouped(groups::sum(
            values
                .iter()
                .filter(|value| counts(value))
                .map(|value| value.bytes),
        ))
    };
    if !rest.is_empty() {
        writeln!(
            f,
            "  {:>13}  and {}",
            bytes(rest, |_| true),
            counted(rest.len(), "other")
        )?;
    }
    writeln!(
        f,
        "  Constants take {} and resident values {}; gaps need {} more",
        bytes(values, |value| value.constant),
        bytes(values, |value| value.resident),
        grouped(memory.gap_bytes)
    )
}

fn describe(value: &HeldValue) -> String {
    let mut text = printable(&value.name);
    if value.rows > 1 {
        text += &format!(", {}", counted(value.rows as usize, "row"));
    }
    if value.constant {
        text += ", a constant";
    }
    if value.resident {
        text += ", resident";
    }
    format!(
        "{text}, from step {}{}",
        value.step,
        site(None, value.source.as_deref())
    )
}
