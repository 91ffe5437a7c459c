//! The machine: tiles that own their bytes, and run a plan.
//!
//! The [`schedule`] turns the plan into phases, in each of which every [`tile`] works through a list of its own
//! while its bytes are in cache. Bytes reach another tile only in the exchange between two phases.

mod grain;
mod memory;
mod options;
mod outputs;
mod phase;
mod runner;
mod schedule;
mod stage;
mod stop;
mod tile;
mod worker;

pub use options::RunOptions;
pub use outputs::Outputs;

use crate::error::ensure;
use crate::suggestion::suggestion;
use crate::{Error, HostTensor, Plan, Result};

impl Plan {
    /// Runs the plan. Each input must be given once, with exactly its type; see [`Program::inputs`].
    ///
    /// [`Program::inputs`]: crate::Program::inputs
    pub fn run(&self, inputs: &[(&str, HostTensor)], options: &RunOptions) -> Result<Outputs> {
        self.check_runnable()?;
        let mut given = rustc_hash::FxHashMap::default();
        let known: rustc_hash::FxHashSet<&str> =
            self.program.inputs().map(|(name, _)| name).collect();
        for (name, tensor) in inputs {
            ensure!(
                known.contains(name),
                "the program has no input `{name}`{}",
                suggestion(name, known.iter().copied())
            );
            ensure!(
                given.insert(*name, tensor).is_none(),
                "input `{name}` is given twice"
            );
        }
        let bytes = self.program.inputs().map(|(name, ty)| {
            let tensor = given.get(name).ok_or_else(|| {
                Error::invalid(format!("input `{name}` is missing: expected {ty}"))
            })?;
            ensure!(
                tensor.tensor_type() == ty,
                "input `{name}`: expected {ty}, found {}",
                tensor.tensor_type()
            );
            Ok(tensor.bytes())
        });
        runner::run(self, &bytes.collect::<Result<Vec<_>>>()?, options)
    }

    /// Fails as [`Plan::run`] would whatever its inputs: if a vertex is unknown, or the data does not fit the host
    /// or the tiles.
    pub fn check_runnable(&self) -> Result<()> {
        if let Some((step, message)) = &self.notes.unrunnable {
            return Err(Error::invalid(message).within(self.program.step_info(*step)));
        }
        self.check_host_memory()?;
        self.out_of_memory()
            .map_or(Ok(()), |fault| Err(fault.into()))
    }
}
