//! The parts of a report's JSON that a comparison needs, in any version.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::error::ensure;
use crate::report::Verdict;
use crate::report::groups::sum;
use crate::{Error, Result};

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Stored {
    pub device: String,
    pub fits: bool,
    /// Reports that counted only data had none.
    pub verdict: Option<Verdict>,
    pub memory: Memory,
    pub exchange: Exchange,
    pub host: Host,
    pub cycles: Cycles,
    /// The first reports had none.
    pub groups: Option<Groups>,
    steps: Vec<Step>,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Memory {
    pub peak_bytes: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Exchange {
    pub bytes_sent: u64,
    pub count: u64,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Host {
    bytes_to_tiles: u64,
    bytes_from_tiles: u64,
    #[serde(default)]
    pub steps: u64,
    #[serde(default)]
    pub seconds: f64,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Cycles {
    pub total: u64,
    pub seconds: f64,
    pub exact: Option<bool>,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Groups {
    pub by_scope: Vec<Group>,
    pub by_source: Vec<Group>,
    pub by_vertex: Vec<Group>,
}

#[derive(Clone, Debug, Deserialize)]
pub(super) struct Group {
    pub name: String,
    pub cycles: u64,
    pub bytes_sent: u64,
}

#[derive(Clone, Debug, Deserialize)]
struct Step {
    title: String,
    cycles: u64,
    bytes_sent: u64,
    source: Option<String>,
    #[serde(default)]
    parts: Vec<Part>,
}

#[derive(Clone, Debug, Deserialize)]
struct Part {
    operation: String,
    source: Option<String>,
}

impl Step {
    /// It starts the title, as in `add -> sum` and `add.3`.
    fn operation(&self) -> &str {
        let split = self.title.split_once(" -> ").or(self.title.split_once('.'));
        split.map_or(&self.title, |(operation, _)| operation)
    }
}

/// Enough to tell a report from another kind of file.
#[derive(Deserialize)]
struct Kind {
    format: Option<u64>,
    fits: Option<bool>,
}

impl Stored {
    pub fn parse(json: &str) -> Result<Self> {
        let json = json.strip_prefix('\u{feff}').unwrap_or(json);
        let not_a_report =
            |error| Error::invalid(format!("not a report that `--report` wrote: {error}"));
        let kind: Kind = serde_json::from_str(json).map_err(not_a_report)?;
        ensure!(
            kind.fits.is_some(),
            "not a report. For a program, `quartile check PROGRAM --report FILE.json` writes one"
        );
        if let Some(format) = kind.format {
            ensure!(
                format == 1,
                "report format {format} is not one that this version of quartile reads"
            );
        }
        serde_json::from_str(json).map_err(not_a_report)
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict.unwrap_or(if self.fits {
            Verdict::Fits
        } else {
            Verdict::DoesNotFit
        })
    }

    pub fn host_bytes(&self) -> u64 {
        sum([self.host.bytes_to_tiles, self.host.bytes_from_tiles])
    }

    /// Each step under its operation.
    pub fn steps_by_operation(&self) -> Vec<Group> {
        let group = |step: &Step| Group {
            name: step.operation().into(),
            cycles: step.cycles,
            bytes_sent: step.bytes_sent,
        };
        self.steps.iter().map(group).collect()
    }

    /// The `FILE:LINE` and the name of each operation.
    pub fn operations_by_source(&self) -> impl Iterator<Item = (&str, &str)> {
        let plain = self
            .steps
            .iter()
            .filter(|step| step.parts.is_empty())
            .map(|step| (&step.source, step.operation()));
        let fused = self
            .steps
            .iter()
            .flat_map(|step| &step.parts)
            .map(|part| (&part.source, &*part.operation));
        plain
            .chain(fused)
            .filter_map(|(source, operation)| Some((source.as_deref()?, operation)))
    }
}

/// The cycles and bytes sent under each name.
pub(super) type Totals<'r> = BTreeMap<&'r str, (u64, u64)>;

/// `names` gives those that a group counts under.
pub(super) fn totals<'r, I: IntoIterator<Item = &'r str>>(
    groups: &'r [Group],
    names: impl Fn(&'r str) -> I,
) -> Totals<'r> {
    let mut totals = Totals::new();
    for group in groups {
        for name in names(&group.name) {
            let (cycles, sent) = totals.entry(name).or_default();
            *cycles = cycles.saturating_add(group.cycles);
            *sent = sent.saturating_add(group.bytes_sent);
        }
    }
    totals
}
