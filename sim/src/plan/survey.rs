//! A first look at a program, which refuses what cannot be planned before any memory is spent on it.

use crate::error::ensure;
use crate::program::{Block, Op, Program};
use crate::{Device, Result, limits};

pub(super) struct Survey {
    /// How many times each value is an operand or an output.
    pub uses: Vec<usize>,
    /// A guess at the number of rows.
    pub rows: usize,
    /// Those of every vertex instance that runs, which count towards the size of the plan.
    fields: usize,
}

impl Survey {
    pub fn of(program: &Program, device: Device) -> Result<Self> {
        let mut survey = Self {
            uses: vec![0; program.value_ids().len()],
            rows: 0,
            fields: 0,
        };
        survey.block(program, &program.main, device, true)?;
        Ok(survey)
    }

    fn block(
        &mut self,
        program: &Program,
        block: &Block,
        device: Device,
        runs: bool,
    ) -> Result<()> {
        block
            .outputs
            .iter()
            .for_each(|&value| self.uses[value.index()] += 1);
        for step in &block.steps {
            step.inputs
                .iter()
                .for_each(|&value| self.uses[value.index()] += 1);
            let (lists, last) = (step.op.tile_lists(), device.tiles() - 1);
            let highest = lists
                .iter()
                .filter_map(|tiles| tiles.iter().copied().max())
                .max()
                .unwrap_or(0);
            ensure!(
                usize::from(highest) <= last,
                "{}: tile {highest} does not exist on {device}, which has tiles 0..={last}",
                program.step_info(step.id)
            );
            self.rows += lists.first().map_or(0, |tiles| tiles.len()) * step.outputs.len();
            match &*step.op {
                Op::Repeat { count, body } => {
                    self.block(program, body, device, runs && *count > 0)?
                }
                Op::Map(map) if runs && !map.equation.vertex.is_empty() => {
                    self.fields += map.tiles.len() * map.bound.slots.len();
                    check_size(self.fields)
                        .map_err(|error| error.within(program.step_info(step.id)))?;
                }
                _ => {}
            }
        }
        Ok(())
    }
}

pub(super) fn check_size(items: usize) -> Result<()> {
    ensure!(
        items <= limits::PLAN_SIZE,
        "the plan passes the limit of {} rows, fields and pieces",
        limits::PLAN_SIZE
    );
    Ok(())
}
