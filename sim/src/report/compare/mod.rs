//! What changed between two reports.

mod headline;
mod lines;
mod show;
mod stored;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Serialize;

use self::stored::{Stored, Totals, totals};
use super::Verdict;
use super::groups::{NO_SCOPE, NO_SOURCE, enclosing_scopes};
use crate::error::ensure;
use crate::text::{counted, duration, grouped};
use crate::{Error, Result, limits};

/// Two reports, side by side. `Display` gives it as text.
///
/// ```
/// use quartile_sim::report::{Comparison, Figure};
/// use quartile_sim::{Graph, Session};
///
/// let report_on = |tiles: [usize; 2]| -> quartile_sim::Result<String> {
///     let graph = Graph::new();
///     let x = graph.variable("x", [[1.0, 2.0], [3.0, 4.0]])?.put_sharded(tiles)?;
///     x.mul(x)?.store("squares")?;
///     Ok(Session::new(&graph)?.report().to_json())
/// };
/// let comparison = Comparison::of_json([("spread", &report_on([0, 1])?), ("crowded", &report_on([0, 0])?)])?;
/// assert_eq!(comparison.cycles.after, 2 * comparison.cycles.before);
/// assert!(comparison.growth_past(Figure::Cycles, 50.0).is_some());
/// # Ok::<(), quartile_sim::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// What the reports are called.
    pub names: Change<String>,
    /// The verdict.
    pub verdict: Change<Verdict>,
    /// Whether that is any but [`Verdict::DoesNotFit`].
    pub fits: Change<bool>,
    /// The total.
    pub cycles: Change<u64>,
    /// The time on the chip.
    pub chip_seconds: Change<f64>,
    /// That of a whole call, with the host link.
    pub seconds: Change<f64>,
    /// Steps on the host, whose time is not counted.
    pub host_steps: Change<u64>,
    /// Bytes on the fullest tile.
    pub memory: Change<u64>,
    /// Bytes sent between tiles.
    pub exchange: Change<u64>,
    /// The number of exchanges.
    pub exchanges: Change<u64>,
    /// Bytes to and from the host.
    pub host: Change<u64>,
    /// For each way of grouping steps, the groups that changed.
    pub groups: Vec<GroupChanges>,
    /// What limits the comparison, such as different devices.
    pub notes: Vec<String>,
}

/// One figure in both reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Change<T> {
    /// In the first.
    pub before: T,
    /// In the second.
    pub after: T,
}

/// The groups of one kind that changed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GroupChanges {
    /// `scope`, `source line` or `vertex`; or `operation`, if a report is too old to have groups. A scope includes those within it.
    pub by: &'static str,
    /// The largest change of cycles first. A group that a report lacks counts as zero there.
    pub changes: Vec<GroupChange>,
}

/// One group in both reports.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GroupChange {
    /// Its name.
    pub name: String,
    /// Its cycles.
    pub cycles: Change<u64>,
    /// Its bytes sent.
    pub bytes_sent: Change<u64>,
}

/// A figure whose growth can be limited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Figure {
    /// [`Comparison::cycles`].
    Cycles,
    /// [`Comparison::memory`].
    Memory,
    /// [`Comparison::exchange`].
    Exchange,
}

impl Figure {
    /// Every figure.
    pub const ALL: &[Self] = &[Self::Cycles, Self::Memory, Self::Exchange];

    /// The name that `--max-growth` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Cycles => "cycles",
            Self::Memory => "memory",
            Self::Exchange => "exchange",
        }
    }
}

impl<T> Change<T> {
    fn map<'a, U>(&'a self, part: impl Fn(&'a T) -> U) -> Change<U> {
        Change {
            before: part(&self.before),
            after: part(&self.after),
        }
    }
}

impl Change<u64> {
    fn size(self) -> u64 {
        self.after.abs_diff(self.before)
    }
}

impl Comparison {
    /// Compares two files that `--report` wrote, in this version or an earlier one.
    pub fn of_files(before: impl AsRef<Path>, after: impl AsRef<Path>) -> Result<Self> {
        let paths = [before.as_ref(), after.as_ref()];
        let names = paths.map(|path| path.display().to_string());
        Self::of_json([
            (&names[0], &Self::read(paths[0])?),
            (&names[1], &Self::read(paths[1])?),
        ])
    }

    /// The text of a report file, for [`Comparison::of_json`].
    pub fn read(path: impl AsRef<Path>) -> Result<String> {
        let path = path.as_ref();
        let file = File::open(path).map_err(Error::io(path))?;
        let stated_size = file.metadata().map_err(Error::io(path))?.len();
        let check = |size: u64| {
            ensure!(
                size <= limits::REPORT_BYTES,
                "{}: a report has at most {} bytes",
                path.display(),
                limits::REPORT_BYTES
            );
            Ok(())
        };
        check(stated_size)?;
        let text = std::io::read_to_string(file.take(limits::REPORT_BYTES + 1))
            .map_err(Error::io(path))?;
        check(text.len() as u64)?;
        Ok(text)
    }

    /// Compares two reports, each given as a name and its JSON.
    pub fn of_json([before, after]: [(&str, &str); 2]) -> Result<Self> {
        let parse = |(name, json)| Stored::parse(json).map_err(|error| error.within(name));
        let names = Change {
            before: before.0.to_owned(),
            after: after.0.to_owned(),
        };
        let reports = Change {
            before: parse(before)?,
            after: parse(after)?,
        };
        Ok(Self {
            verdict: reports.map(Stored::verdict),
            fits: reports.map(|report| report.fits),
            cycles: reports.map(|report| report.cycles.total),
            chip_seconds: reports.map(|report| report.cycles.seconds),
            seconds: reports.map(|report| report.cycles.seconds + report.host.seconds),
            host_steps: reports.map(|report| report.host.steps),
            memory: reports.map(|report| report.memory.peak_bytes),
            exchange: reports.map(|report| report.exchange.bytes_sent),
            exchanges: reports.map(|report| report.exchange.count),
            host: reports.map(Stored::host_bytes),
            groups: all_group_changes(&reports),
            notes: notes(&names, &reports),
            names,
        })
    }

    /// A sentence, if a figure grew by more than a percentage. Any growth from zero is more.
    pub fn growth_past(&self, figure: Figure, percent: f64) -> Option<String> {
        let change = match figure {
            Figure::Cycles => self.cycles,
            Figure::Memory => self.memory,
            Figure::Exchange => self.exchange,
        };
        let is_within = change.after <= change.before
            || 100.0 * change.size() as f64 <= percent * change.before as f64;
        (!is_within).then(|| {
            let Change { before, after } = change.map(|&count| grouped(count));
            format!(
                "{} grew from {before} to {after} ({}), past the limit of {percent}%",
                figure.name(),
                show::relative(change)
            )
        })
    }

    /// A sentence, if more steps run on the host than did.
    fn new_host_steps(&self) -> Option<String> {
        let more = self
            .host_steps
            .after
            .checked_sub(self.host_steps.before)
            .filter(|&more| more > 0)?;
        Some(format!(
            "it has {} on the host, whose time is not counted",
            counted(more as usize, "new step")
        ))
    }

    /// A sentence for each limit that is passed. A program that stops fitting, or has new steps on the host, passes any.
    pub fn regressions(&self, limits: &[(Figure, f64)]) -> Vec<String> {
        let stopped_fitting =
            (self.fits.before && !self.fits.after).then(|| "the program no longer fits".to_owned());
        let grown = limits
            .iter()
            .filter_map(|&(figure, percent)| self.growth_past(figure, percent));
        self.new_host_steps()
            .into_iter()
            .chain(stopped_fitting)
            .chain(grown)
            .collect()
    }

    /// The comparison as indented JSON.
    pub fn to_json(&self) -> String {
        // Nothing here can fail to serialise.
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }
}

fn all_group_changes(reports: &Change<Stored>) -> Vec<GroupChanges> {
    let (Some(before), Some(after)) = (&reports.before.groups, &reports.after.groups) else {
        let steps = reports.map(Stored::steps_by_operation);
        return vec![group_changes(
            "operation",
            steps.map(|steps| totals(steps, |name| [name])),
        )];
    };
    let renamed = lines::renamed(reports);
    let by_line = Change {
        before: (&before.by_source, &renamed.before),
        after: (&after.by_source, &renamed.after),
    };
    let groups = Change { before, after };
    vec![
        group_changes(
            "scope",
            groups.map(|groups| totals(&groups.by_scope, enclosing_scopes)),
        ),
        group_changes(
            "source line",
            by_line.map(|(lines, renamed)| {
                totals(lines, |line| {
                    [renamed.get(line).map_or(line, String::as_str)]
                })
            }),
        ),
        group_changes(
            "vertex",
            groups.map(|groups| totals(&groups.by_vertex, |name| [name])),
        ),
    ]
}

fn group_changes(by: &'static str, totals: Change<Totals>) -> GroupChanges {
    let mut names: BTreeSet<_> = totals
        .before
        .keys()
        .chain(totals.after.keys())
        .copied()
        .collect();
    if names
        .iter()
        .all(|name| [NO_SCOPE, NO_SOURCE].contains(name))
    {
        names.clear();
    }
    let change = |name: &str| {
        let both = totals.map(|totals| totals.get(name).copied().unwrap_or_default());
        GroupChange {
            name: name.into(),
            cycles: both.map(|&(cycles, _)| cycles),
            bytes_sent: both.map(|&(_, sent)| sent),
        }
    };
    let size = |change: &GroupChange| (change.cycles.size(), change.bytes_sent.size());
    let mut changes: Vec<_> = names
        .into_iter()
        .map(change)
        .filter(|change| size(change) != (0, 0))
        .collect();
    changes.sort_by_key(|change| Reverse(size(change)));
    GroupChanges { by, changes }
}

fn notes(names: &Change<String>, reports: &Change<Stored>) -> Vec<String> {
    let mut notes = Vec::new();
    if reports.before.device != reports.after.device {
        let time = reports
            .map(|report| format!("{} on {}", duration(report.cycles.seconds), report.device));
        notes.push(format!(
            "the devices differ: it takes {}, and then {}",
            time.before, time.after
        ));
    }
    for (name, report) in [
        (&names.before, &reports.before),
        (&names.after, &reports.after),
    ] {
        if report.cycles.exact == Some(false) || report.cycles.total == u64::MAX {
            notes.push(format!(
                "the cycles of {name} rest on an assumption, or are only a lower bound"
            ));
        }
        if report.verdict.is_none() && report.groups.is_some() {
            notes.push(format!(
                "the verdict of {name} leaves out code, stacks and exchange tables"
            ));
        }
        if report.groups.is_none() {
            notes.push(format!(
                "{name} is from an earlier quartile, whose model may differ. It has no critical path, so groups have each step's own cycles, which can overlap"
            ));
        }
    }
    notes
}
