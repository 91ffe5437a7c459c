//! The options for users' C++ vertices.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use quartile_sim::Result;
use quartile_sim::vertex::Registry;
use quartile_sim::vertex::codelets::{Branch, Checks, Codelets, Costs};

#[derive(Args)]
#[command(next_help_heading = "C++ vertices")]
pub struct CodeletArgs {
    /// Compile and run the program's C++ files that are in this folder, and search it for includes. QUARTILE_CODELETS lists more
    #[arg(long, value_name = "DIR")]
    codelets: Vec<PathBuf>,
    /// Run a vertex's source even where a built-in one has its name
    #[arg(long)]
    prefer_source: bool,
    /// Whether to define __IPU__
    #[arg(long, value_enum, value_name = "BRANCH", default_value_t = BranchName::Auto)]
    codelet_branch: BranchName,
    /// How closely a vertex is watched
    #[arg(long, value_enum, value_name = "LEVEL", default_value_t = ChecksName::Indices)]
    codelet_checks: ChecksName,
    /// What the clock of a run follows
    #[arg(long, value_enum, value_name = "KIND", default_value_t = CostsName::Counted)]
    codelet_costs: CostsName,
    /// The longest that one instance of a vertex may run
    #[arg(long, value_name = "SECONDS", default_value = "5", value_parser = seconds)]
    codelet_timeout: Duration,
}

#[derive(Clone, Copy, ValueEnum)]
enum BranchName {
    /// Only if the file does not compile without it
    Auto,
    /// Never
    Plain,
    /// Always
    Ipu,
}

#[derive(Clone, Copy, ValueEnum)]
enum ChecksName {
    /// Discard what is written just past a field, with a warning
    Lenient,
    /// Only for writes to inputs, and just outside fields
    Fast,
    /// Also for indices that are out of range
    Indices,
    /// Also every store, with warnings for races between workers and for unwritten outputs; slow
    All,
}

#[derive(Clone, Copy, ValueEnum)]
enum CostsName {
    /// What each worker does
    Counted,
    /// The equation's perf_estimate
    Declared,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .filter(|seconds| !seconds.is_zero())
        .ok_or("expected a number of seconds above 0")
}

impl CodeletArgs {
    pub fn registry(&self) -> Result<Registry> {
        let branch = match self.codelet_branch {
            BranchName::Auto => Branch::Auto,
            BranchName::Plain => Branch::Plain,
            BranchName::Ipu => Branch::Ipu,
        };
        let checks = match self.codelet_checks {
            ChecksName::Lenient => Checks::Lenient,
            ChecksName::Fast => Checks::Fast,
            ChecksName::Indices => Checks::Indices,
            ChecksName::All => Checks::All,
        };
        let costs = match self.codelet_costs {
            CostsName::Counted => Costs::Counted,
            CostsName::Declared => Costs::Declared,
        };
        let codelets = Codelets::new(&self.codelets)?.prefer_source(self.prefer_source);
        let mut registry = Registry::default();
        registry.use_codelets(
            codelets
                .branch(branch)
                .checks(checks)
                .costs(costs)
                .time_limit(self.codelet_timeout),
        );
        Ok(registry)
    }
}
