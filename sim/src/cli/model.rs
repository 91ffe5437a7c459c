//! The report, page and trace that every command with a plan can write.

use std::path::{Path, PathBuf};

use quartile_sim::files::OutputFile;
use quartile_sim::report::Profile;
use quartile_sim::{Report, Result, System};

use crate::args::Model;
use crate::terminal::{print, warn};

/// The files that were asked for. They are opened before a run, so that a bad path does not waste it.
pub struct Reports {
    /// The program's.
    name: String,
    json: Option<OutputFile>,
    html: Option<OutputFile>,
    trace: Option<OutputFile>,
}

/// Whether to print the report of a program that does not fit.
#[derive(Clone, Copy, PartialEq)]
pub enum Overflow {
    InDetail,
    Briefly,
}

impl Reports {
    /// If the program does not fit, its reports are written at once and that is the error.
    pub fn open(system: &System, name: String, model: &Model, overflow: Overflow) -> Result<Self> {
        if model.verify {
            system.verify()?;
        }
        let create = |path: &Option<PathBuf>| path.as_ref().map(OutputFile::create).transpose();
        let reports = Self {
            name,
            json: create(&model.report)?,
            html: create(&model.html)?,
            trace: create(&model.trace)?,
        };
        let Some(fault) = system.out_of_memory() else {
            return Ok(reports);
        };
        let report = reports.commit(system.into(), None)?;
        if overflow == Overflow::InDetail {
            print(format!("{report:#}"))?;
        }
        Err(fault.into())
    }

    /// Writes the reports, and only then gives them and any other finished file their names.
    pub fn commit(mut self, profile: Profile, other: Option<OutputFile>) -> Result<Report> {
        let report = profile.report();
        show_warnings(&report);
        if let Some(file) = &mut self.json {
            file.write(report.to_json())?;
        }
        if let Some(file) = &mut self.html {
            file.write(profile.named(&self.name).html())?;
        }
        if let Some(file) = &mut self.trace {
            let trace = profile.trace_with_cuts();
            trace.cuts.iter().for_each(warn);
            file.write(trace.json)?;
        }
        let files = [self.json, self.html, self.trace, other];
        files
            .into_iter()
            .flatten()
            .try_for_each(OutputFile::commit)?;
        Ok(report)
    }
}

impl Model {
    /// The files that were asked for, each with its option.
    pub fn outputs(&self) -> Vec<(&'static str, &Path)> {
        let all = [
            ("--report", &self.report),
            ("--html", &self.html),
            ("--trace", &self.trace),
        ];
        all.into_iter()
            .filter_map(|(option, path)| Some((option, path.as_deref()?)))
            .collect()
    }
}

/// A saved program is always `program.json`, so its folder tells more.
pub fn program_name(path: &Path) -> String {
    let whole = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let name = match whole.file_stem() {
        Some(stem) if stem == "program" => whole.parent().and_then(Path::file_name),
        stem => stem,
    };
    name.unwrap_or(path.as_os_str()).to_string_lossy().into()
}

fn show_warnings(report: &Report) {
    const MOST_WARNINGS: usize = 20;
    report.warnings.iter().take(MOST_WARNINGS).for_each(warn);
    if let more @ 1.. = report.warnings.len().saturating_sub(MOST_WARNINGS) {
        warn(format!("the JSON report has {more} more warnings"));
    }
}
