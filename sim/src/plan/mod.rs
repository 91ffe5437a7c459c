//! The plan: every address, transfer and cost, fixed before any value is computed.
//!
//! [`lower`] walks the program once. It keeps each value as a view of [`rows`] that it leases from [`memory`],
//! hands transfers to the [`exchange`], and emits [`actions`]. Once every row's lifetime is known, the rows get
//! [`addresses`], and [`clock`] can time the actions. docs/architecture.md has a glossary.

pub(crate) mod actions;
pub(crate) mod addresses;
pub(crate) mod clock;
mod constants;
pub(crate) mod contents;
pub(crate) mod costs;
mod error;
mod exchange;
pub(crate) mod geometry;
pub(crate) mod history;
mod homes;
mod host_memory;
mod links;
mod lower;
mod memory;
pub(crate) mod notes;
mod options;
mod overflow;
mod overheads;
pub(crate) mod rows;
mod survey;
pub(crate) mod timing;
pub(crate) mod transfer;
mod value;
mod verdict;

use std::sync::Arc;

use self::actions::Action;
use self::addresses::TileMemory;
use self::clock::Clocks;
pub use self::error::{PlanError, PlanErrorKind};
use self::geometry::places::Places;
use self::geometry::span::Pattern;
use self::history::History;
pub(crate) use self::lower::find_all as find_kept;
use self::notes::Notes;
pub use self::options::PlanOptions;
pub(crate) use self::overheads::Overheads;
pub use self::overheads::{Estimate, OverheadKind};
use self::rows::{RowId, Rows};
pub use self::verdict::Verdict;
use crate::Device;
use crate::program::{Program, ValueId};

/// A [`Program`] laid out on a [`Device`]. It needs no inputs, and can be run any number of times.
///
/// There is a plan even for a program that does not fit, so that its report can say why.
#[derive(Debug)]
pub struct Plan {
    pub(crate) program: Program,
    pub(crate) device: Device,
    pub(crate) actions: Vec<Action>,
    pub(crate) rows: Rows,
    pub(crate) patterns: Vec<Pattern>,
    pub(crate) constants: Vec<Arc<[u8]>>,
    pub(crate) tiles: Vec<TileMemory>,
    pub(crate) overheads: Vec<Overheads>,
    /// The host row that each output ends up in.
    pub(crate) outputs: Vec<(ValueId, RowId)>,
    /// The host row of each value that was asked for besides the outputs.
    pub(crate) kept: Vec<(ValueId, RowId)>,
    /// The rows of each resident value.
    pub(crate) residents: Vec<Places>,
    /// One for each of the program's set-ups.
    pub(crate) set_ups: Vec<Plan>,
    pub(crate) notes: Notes,
    /// The first step of the main block that takes each value. Only reports need it.
    pub(crate) first_users:
        std::sync::OnceLock<rustc_hash::FxHashMap<ValueId, crate::program::StepId>>,
    /// Whether a run must keep time: if the program reads the counter, or the plan cannot know how long it takes.
    pub(crate) keeps_clocks: bool,
    /// Tells this plan's runs from those of any other.
    pub(crate) serial: u64,
}

impl Plan {
    /// When the last tile finishes, in a run or by the plan's own assumptions.
    pub(crate) fn cycles(&self, history: Option<&History>) -> u64 {
        let mut clocks = Clocks::new(&self.rows, self.tiles.len(), history);
        clocks.advance(&self.actions, &mut ());
        clocks.latest()
    }

    /// Plans the steps in the order in which they stand.
    pub(crate) fn in_order(
        program: &Program,
        options: &PlanOptions,
        keep: &[ValueId],
    ) -> Result<Self, PlanError> {
        let mut plan = lower::plan(program, options, keep)?;
        plan.tiles = addresses::assign(&mut plan.rows, options)?;
        plan.overheads = overheads::count(&plan);
        Ok(plan)
    }

    /// The program that was planned, with its array operations compiled into steps.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The device that it was planned for.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Each step that a real chip would refuse to run, such as a product of a shape that its vertex cannot take, and why.
    pub fn refusals(&self) -> Vec<String> {
        notes::listed(&self.notes.refusals, &self.program)
    }
}
