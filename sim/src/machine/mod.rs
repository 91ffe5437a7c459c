//! The machine: tiles that own their bytes, and run a plan.
//!
//! The [`schedule`] turns the plan into phases, in each of which every [`tile`] works through a list of its own
//! while its bytes are in cache. Bytes reach another tile only in the exchange between two phases.

mod grain;
mod host;
mod inputs;
mod instance;
mod links;
mod memory;
mod options;
mod outputs;
mod outside;
mod phase;
mod pool;
mod prepared;
mod random_state;
mod runner;
mod schedule;
pub(crate) mod set_up;
mod stage;
mod stop;
mod tile;
mod upcoming;
mod worker;

pub use instance::Instance;
pub(crate) use links::LinkEnd;
pub use options::RunOptions;
pub use outputs::Outputs;
pub use random_state::RandomState;

use self::inputs::InputNames;
use self::memory::Arena;
use crate::plan::history::History;
use crate::{Error, HostTensor, Plan, Result};

impl Plan {
    /// Runs the plan on fresh tiles. Each input must be given once, with exactly its type; see
    /// [`Program::inputs`]. To keep resident values for another run, use an [`Instance`].
    ///
    /// [`Program::inputs`]: crate::Program::inputs
    pub fn run(&self, inputs: &[(&str, HostTensor)], options: &RunOptions) -> Result<Outputs> {
        self.check_runnable()?;
        let given = InputNames::of(&self.program).arrange(&self.program, inputs, |_| false)?;
        let mut given: Vec<_> = given.into_iter().flatten().collect();
        let derived = set_up::derive(&self.program, &self.set_ups, |input| given[input], options)?;
        given.extend(derived.values.iter().map(HostTensor::bytes));
        let mut arena = Arena::new(self)?;
        for (index, resident) in self.program.residents.iter().enumerate() {
            arena.set_resident(self, index, &resident.packed(given[resident.input]));
        }
        let history = History::new(self, self.program.resident_bytes(), derived.histories);
        runner::run(self, &mut arena, &given, history, options)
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
