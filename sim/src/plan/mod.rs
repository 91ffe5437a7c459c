//! The plan: every address, transfer and cost, fixed before any value is computed.
//!
//! The [`planner`] walks the program once. It keeps each value as a view of [`rows`] of memory, and emits
//! [`actions`]. Once every row's lifetime is known, [`addresses`] gives it an address, and [`clock`] times the
//! actions.

pub(crate) mod actions;
pub(crate) mod addresses;
mod casts;
pub(crate) mod clock;
mod constants;
pub(crate) mod geometry;
mod homes;
mod host;
mod launch;

mod loops;
mod overflow;

mod placement;

mod planner;
pub(crate) mod rows;

mod survey;
mod traffic;
mod transfers;

use std::sync::Arc;

use self::actions::Action;
use self::addresses::TileMemory;
use self::geometry::span::Pattern;
use self::rows::{RowId, Rows};
use crate::program::{Program, StepId, ValueId};
use crate::{Device, Result};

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
    /// The host row that each output or kept value ends up in.
    pub(crate) results: Vec<(ValueId, RowId)>,
    pub(crate) warnings: Vec<(StepId, String)>,
    /// The first step whose vertex is unknown, and a message that says so.
    pub(crate) unknown_vertex: Option<(StepId, String)>,
    pub(crate) reads_clock: bool,
}

impl Plan {
    /// Plans a program.
    pub fn new(program: &Program, device: Device) -> Result<Self> {
        Self::keeping(program, device, &[])
    }

    /// Plans a program so that a run also returns the values with these names; for one in a loop, that of the
    /// last pass. This takes no tile memory, but may bring an exchange forward.
    pub fn keeping(program: &Program, device: Device, names: &[&str]) -> Result<Self> {
        let mut plan = planner::plan(program, device, names)?;
        plan.tiles = addresses::assign_addresses(&mut plan.rows, device);
        Ok(plan)
    }

    /// The program that was planned.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The device that it was planned for.
    pub fn device(&self) -> Device {
        self.device
    }

    /// Whether every tile can hold its data. Code, stack and exchange tables are not counted.
    pub fn fits(&self) -> bool {
        self.tiles
            .iter()
            .all(|tile| tile.extent <= self.device.tile_bytes())
    }
}
