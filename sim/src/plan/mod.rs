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
mod lower;
mod memory;
pub(crate) mod notes;
mod options;
mod overflow;
pub(crate) mod rows;
mod survey;
pub(crate) mod timing;
pub(crate) mod transfer;
mod value;

use std::sync::Arc;

use self::actions::Action;
use self::addresses::TileMemory;
use self::clock::Clocks;
pub use self::error::{PlanError, PlanErrorKind};
use self::geometry::places::Places;
use self::geometry::span::Pattern;
use self::history::History;
use self::notes::Notes;
pub use self::options::PlanOptions;
use self::rows::{RowId, Rows};
use crate::program::{Program, ValueId};
use crate::{Device, Result, compiler, passes};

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
    /// The host row that each output ends up in.
    pub(crate) outputs: Vec<(ValueId, RowId)>,
    /// The host row of each value that was asked for besides the outputs.
    pub(crate) kept: Vec<(ValueId, RowId)>,
    /// The rows of each resident value.
    pub(crate) residents: Vec<Places>,
    /// One for each of the program's set-ups.
    pub(crate) set_ups: Vec<Plan>,
    pub(crate) notes: Notes,
    /// Whether a run must keep time: if the program reads the counter, or the plan cannot know how long it takes.
    pub(crate) keeps_clocks: bool,
    /// Tells this plan's runs from those of any other.
    pub(crate) serial: u64,
}

impl Plan {
    /// Plans a program.
    pub fn new(program: &Program, device: Device) -> Result<Self> {
        Ok(Self::with_options(program, &PlanOptions::new(device))?)
    }

    /// Plans a program, with an error that says which kind of thing was wrong and at which step.
    pub fn with_options(program: &Program, options: &PlanOptions) -> Result<Self, PlanError> {
        let kept = &lower::find_all(program, &options.keep)?;
        let compile = |may_set_up| {
            let target = compiler::Target {
                device: options.device,
                most_tiles: options.array_tiles,
                kept,
                may_set_up,
                cancel: &options.cancel,
            };
            compiler::compile(program, target).map_err(PlanErrorKind::of_compiler)
        };
        let mut compiled = compile(true)?;
        let for_set_up = PlanOptions {
            keep: Vec::new(),
            ..options.clone()
        };
        let set_ups = compiled
            .set_ups
            .iter()
            .map(|set_up| Self::of_steps(&set_up.program, &for_set_up));
        let mut set_ups = set_ups.collect::<Result<Vec<_>, _>>()?;
        // What does not fit is left in the program, where its report can say why.
        if program.has_arrays() && !set_ups.iter().all(Self::fits) {
            compiled = compile(false)?;
            set_ups.clear();
        }
        Ok(Self {
            set_ups,
            ..Self::of_steps(&compiled, options)?
        })
    }

    /// Plans a program that has no array operations.
    fn of_steps(program: &Program, options: &PlanOptions) -> Result<Self, PlanError> {
        let keep = lower::find_all(program, &options.keep)?;
        let mut plan = Self::in_order(program, options, &keep)?;
        if let Some(rewritten) = passes::rewrite(program) {
            match Self::in_order(&rewritten, options, &keep) {
                Ok(other) if other.is_better_than(&plan) => {
                    plan = Self {
                        program: rewritten.as_written(program),
                        ..other
                    }
                }
                Err(error)
                    if matches!(
                        error.kind,
                        PlanErrorKind::Unsound(_) | PlanErrorKind::Cancelled
                    ) =>
                {
                    return Err(error);
                }
                // One that passes a limit is merely no better.
                _ => {}
            }
        }
        if !options.report_only {
            plan.check_each_host_value()?;
        }
        Ok(plan)
    }

    fn is_better_than(&self, other: &Self) -> bool {
        self.fits() && (!other.fits() || self.cycles(None) < other.cycles(None))
    }

    /// When the last tile finishes, in a run or by the plan's own assumptions.
    pub(crate) fn cycles(&self, history: Option<&History>) -> u64 {
        let mut clocks = Clocks::new(&self.rows, self.tiles.len(), history);
        clocks.advance(&self.actions, &mut ());
        clocks.latest()
    }

    /// Plans the steps in the order in which they stand.
    fn in_order(
        program: &Program,
        options: &PlanOptions,
        keep: &[ValueId],
    ) -> Result<Self, PlanError> {
        let mut plan = lower::plan(program, options, keep)?;
        plan.tiles = addresses::assign(&mut plan.rows, options)?;
        if cfg!(debug_assertions) {
            plan.verify().map_err(PlanErrorKind::Unsound)?;
        }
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

    /// Whether every tile can hold its data. Code, stack and exchange tables are not counted.
    pub fn fits(&self) -> bool {
        self.tiles
            .iter()
            .all(|tile| tile.extent <= self.device.tile_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DataType, Graph, TensorType};

    /// Fills of this many floats on tile 0, one after another.
    fn filling(elements: usize, fills: usize) -> Result<Plan> {
        let graph = Graph::new();
        for _ in 0..fills {
            graph.fill(TensorType::new(DataType::Float32, &[elements]), 0, [0])?;
        }
        Plan::new(&graph.program()?, Device::Gc200)
    }

    #[test]
    fn a_plan_that_fits_beats_a_quicker_one_that_does_not() -> Result<()> {
        let slow = filling(100_000, 4)?;
        let quick = filling(100_000, 1)?;
        let overflowing = filling(200_000, 1)?;
        assert!(slow.fits() && !overflowing.fits());
        assert!(overflowing.cycles(None) < slow.cycles(None));

        assert!(slow.is_better_than(&overflowing) && !overflowing.is_better_than(&slow));
        assert!(quick.is_better_than(&slow) && !slow.is_better_than(&quick));
        Ok(())
    }
}
