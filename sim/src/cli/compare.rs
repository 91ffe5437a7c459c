//! `quartile compare`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use quartile_sim::Result;
use quartile_sim::files::OutputFile;
use quartile_sim::report::{Comparison, Figure};

use crate::overwrite::Overwrite;
use crate::terminal::{self, print};

#[derive(Args)]
pub struct Compare {
    /// A file that --report wrote
    #[arg(value_name = "BEFORE.json")]
    pub before: PathBuf,
    /// Another, after the change
    #[arg(value_name = "AFTER.json")]
    pub after: PathBuf,
    /// Write the comparison as a page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Exit with 1 if cycles, memory or exchange, or the one that is named, grows by more, or if it stops fitting or has a new step on the host
    #[arg(long, value_name = "[FIGURE=]PERCENT", value_parser = limit)]
    max_growth: Vec<Limit>,
    #[command(flatten)]
    overwrite: Overwrite,
}

#[derive(Clone, Copy)]
struct Limit {
    /// `None` for every figure that has no limit of its own.
    figure: Option<Figure>,
    percent: f64,
}

fn limit(text: &str) -> Result<Limit, &'static str> {
    let named = |name| {
        Figure::ALL
            .iter()
            .copied()
            .find(|figure| figure.name() == name)
    };
    let (figure, number) = match text.split_once('=') {
        Some((name, number)) => (
            Some(named(name).ok_or("the figures are cycles, memory and exchange")?),
            number,
        ),
        None => (None, text),
    };
    match number.strip_suffix('%').unwrap_or(number).parse() {
        Ok(percent @ 0.0..f64::INFINITY) => Ok(Limit { figure, percent }),
        _ => Err("expected a percentage of 0 or more, such as 5 or cycles=2.5%"),
    }
}

pub fn run(args: &Compare) -> Result<ExitCode> {
    let comparison = Comparison::of_files(&args.before, &args.after)?;
    if let Some(path) = &args.html {
        args.overwrite.check(
            &[("--html", path)],
            &[("a report", &args.before), ("a report", &args.after)],
        )?;
        let mut file = OutputFile::create(path)?;
        file.write(comparison.html())?;
        file.commit()?;
    }
    print(&comparison)?;

    let given = |figure| args.max_growth.iter().rfind(|limit| limit.figure == figure);
    let limit_of = |&figure| Some((figure, given(Some(figure)).or(given(None))?.percent));
    let limits: Vec<_> = Figure::ALL.iter().filter_map(limit_of).collect();
    if limits.is_empty() {
        return Ok(ExitCode::SUCCESS);
    }
    let regressions = comparison.regressions(&limits);
    regressions.iter().for_each(terminal::error);
    Ok(ExitCode::from(u8::from(!regressions.is_empty())))
}
