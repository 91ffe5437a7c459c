//! A first look at a program, which refuses what cannot be planned before any memory is spent on it.

use super::{PlanError, PlanErrorKind};
use crate::program::{Block, Op, Program, Step, Tiles};
use crate::{Device, limits};

pub(super) struct Survey<'p> {
    program: &'p Program,
    device: Device,
    /// A guess at the number of rows.
    rows: usize,
    /// Those of every vertex instance that runs, which count towards the size of the plan.
    fields: usize,
}

/// Checks a program's tiles and size, and guesses how many rows its plan will have.
pub(super) fn expected_rows(program: &Program, device: Device) -> Result<usize, PlanError> {
    let mut survey = Survey {
        program,
        device,
        rows: 0,
        fields: 0,
    };
    for resident in program.residents.iter() {
        survey.check_tiles(resident.tiles.as_slice())?;
    }
    survey.block(&program.main, true)?;
    Ok(survey.rows)
}

impl Survey<'_> {
    fn block(&mut self, block: &Block, runs: bool) -> Result<(), PlanError> {
        for step in &block.steps {
            self.step(step, runs)
                .map_err(|kind| kind.at(self.program.step_info(step.id)))?;
            for inner in step.op.blocks() {
                self.block(inner, runs && !step.op.is_skipped())?;
            }
        }
        Ok(())
    }

    fn check_tiles(&self, lists: &[Tiles]) -> Result<(), PlanErrorKind> {
        let tile = lists
            .iter()
            .filter_map(|tiles| tiles.iter().copied().max())
            .max()
            .unwrap_or(0);
        if usize::from(tile) >= self.device.tiles() {
            return Err(PlanErrorKind::NoSuchTile {
                tile,
                device: self.device,
            });
        }
        Ok(())
    }

    fn step(&mut self, step: &Step, runs: bool) -> Result<(), PlanErrorKind> {
        let lists = step.op.tile_lists();
        self.check_tiles(lists)?;
        self.rows += lists.first().map_or(0, |tiles| tiles.len()) * step.outputs.len();
        if let Op::Map(map) = &*step.op
            && runs
            && !map.equation.vertex.is_empty()
        {
            self.fields += map.tiles.len() * map.bound.slots.len();
        }
        if self.fields > limits::PLAN_SIZE {
            return Err(PlanErrorKind::TooLarge);
        }
        Ok(())
    }
}
