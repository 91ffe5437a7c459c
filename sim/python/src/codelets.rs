//! The options for C++ vertices.

use std::path::PathBuf;
use std::time::Duration;

use pyo3::prelude::*;
use quartile_sim::vertex::Registry;
use quartile_sim::vertex::codelets::{Branch, Checks, Codelets, Costs};

use crate::error::{invalid, raised};

/// `quartile.Codelets`.
#[derive(FromPyObject)]
pub struct Options {
    folders: Vec<PathBuf>,
    prefer_source: bool,
    branch: String,
    checks: String,
    timeout: f64,
    costs: String,
}

impl Options {
    /// The built-in vertices and these.
    pub fn registry(&self) -> PyResult<Registry> {
        let branch = match &*self.branch {
            "auto" => Branch::Auto,
            "plain" => Branch::Plain,
            "ipu" => Branch::Ipu,
            other => {
                return Err(invalid(format!(
                    "branch must be auto, plain or ipu, not `{other}`"
                )));
            }
        };
        let checks = match &*self.checks {
            "lenient" => Checks::Lenient,
            "fast" => Checks::Fast,
            "indices" => Checks::Indices,
            "all" => Checks::All,
            other => {
                return Err(invalid(format!(
                    "checks must be lenient, fast, indices or all, not `{other}`"
                )));
            }
        };
        let costs = match &*self.costs {
            "counted" => Costs::Counted,
            "declared" => Costs::Declared,
            other => {
                return Err(invalid(format!(
                    "costs must be counted or declared, not `{other}`"
                )));
            }
        };
        let time_limit = Duration::try_from_secs_f64(self.timeout)
            .ok()
            .filter(|limit| !limit.is_zero());
        let time_limit =
            time_limit.ok_or_else(|| invalid("timeout must be a number of seconds above 0"))?;
        let codelets = Codelets::new(&self.folders)
            .map_err(raised)?
            .prefer_source(self.prefer_source);
        let mut registry = Registry::default();
        registry.use_codelets(
            codelets
                .branch(branch)
                .checks(checks)
                .costs(costs)
                .time_limit(time_limit),
        );
        Ok(registry)
    }
}
