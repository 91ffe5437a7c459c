//! The report, page and trace that every command with a plan can write.

use quartile_sim::files::OutputFile;
use quartile_sim::{Plan, Report, Result};

use crate::args::Model;
use crate::terminal::{print, warn};

/// Returns the report, and the files that were asked for, ready to commit. If the program does not fit, they
/// are committed at once and that is the error; with `in_detail`, the report is printed first.
pub fn examine(plan: &Plan, model: &Model, in_detail: bool) -> Result<(Report, Vec<OutputFile>)> {
    const MOST_WARNINGS: usize = 20;
    if model.verify {
        plan.verify()?;
    }
    let report = plan.report();
    report.warnings.iter().take(MOST_WARNINGS).for_each(warn);
    if report.warnings.len() > MOST_WARNINGS {
        warn(format!(
            "the JSON report has {} more warnings",
            report.warnings.len() - MOST_WARNINGS
        ));
    }
    let contents: [(_, &dyn Fn() -> String); 3] = [
        (&model.report, &|| report.to_json()),
        (&model.html, &|| plan.html()),
        (&model.trace, &|| plan.trace()),
    ];
    let mut files = Vec::new();
    for (path, content) in contents {
        if let Some(path) = path {
            let mut file = OutputFile::create(path)?;
            file.write(content())?;
            files.push(file);
        }
    }
    if let Some(fault) = plan.out_of_memory() {
        files.into_iter().try_for_each(OutputFile::commit)?;
        if in_detail {
            print(format!("{report:#}"))?;
        }
        return Err(fault.into());
    }
    Ok((report, files))
}
