//! The walk over a program's steps. Each kind of step has a function that takes its operands, adds its actions to
//! the [`Chip`], and returns its results.

mod casts;
mod chip;
mod choices;
mod fetch;
mod home;
mod host;
mod keep;
mod launch;
mod loops;
mod moves;
mod placement;
mod residents;
mod stacks;
mod values;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use self::chip::Chip;
use self::keep::Keep;
pub(crate) use self::keep::find_all;
use self::placement::Operand;
use self::residents::Residents;
use self::values::Values;
use super::actions::Action;
use super::error::{Planned, check_cancelled};
use super::homes::{self, Layout, Patience};
use super::notes::Notes;
use super::rows::{Content, Port, RowId};
use super::transfer::Implicit;
use super::value::Value;
use super::{Plan, PlanError, PlanOptions, survey};
use crate::Cancel;
use crate::program::{Block, Op, Program, Step, ValueId};

struct Walk<'p> {
    program: &'p Program,
    chip: Chip,
    values: Values,
    keep: Keep,
    notes: Notes,
    patience: Patience,
    cancel: &'p Cancel,
}

/// A plan with all but its addresses.
pub(super) fn plan(
    program: &Program,
    options: &PlanOptions,
    keep: &[ValueId],
) -> Result<Plan, PlanError> {
    let device = options.device;
    let expected_rows = survey::expected_rows(program, device)?;
    let mut walk = Walk {
        program,
        chip: Chip::new(device, expected_rows),
        values: Values::new(program),
        keep: Keep::new(keep),
        notes: Notes::default(),
        patience: Patience::default(),
        cancel: &options.cancel,
    };
    let mut residents = Residents::default();
    let inputs = walk.inputs(&mut residents)?;
    let mut results = walk
        .block(&program.main, inputs)
        .map_err(|kind| kind.at(program.step_info(walk.chip.step)))?;
    let successors = results.split_off(program.output_ids().len());
    let outputs = walk.outputs(&results)?;
    residents.update(&mut walk.chip, program, successors)?;

    static PLANS_MADE: AtomicU64 = AtomicU64::new(0);
    let Walk {
        chip, keep, notes, ..
    } = walk;
    Ok(Plan {
        program: program.clone(),
        device,
        keeps_clocks: notes.reads_clock || chip.actions.iter().any(Action::varies),
        actions: chip.actions,
        patterns: chip.patterns.list,
        // The constants, the resident values and the results still have their leases, and so live to the end.
        rows: chip.memory.finish(),
        constants: chip.constants.list().to_vec(),
        first_users: Default::default(),
        tiles: Vec::new(),
        overheads: Vec::new(),
        outputs,
        kept: keep.finish(program)?,
        residents: residents.places,
        set_ups: Vec::new(),
        notes,
        serial: PLANS_MADE.fetch_add(1, Relaxed),
    })
}

impl Walk<'_> {
    fn inputs(&mut self, residents: &mut Residents) -> Planned<Vec<Value>> {
        let mut values = Vec::new();
        let mut coming = self.program.residents.iter().peekable();
        for (index, &id) in self.program.main.inputs.iter().enumerate() {
            if let Some(resident) = coming.next_if(|resident| resident.input == index) {
                values.push(residents.add(&mut self.chip, self.program, resident)?);
                continue;
            }
            let ty = self.program.ty(id);
            let row = host::new_row(&mut self.chip, id, Content::Input(index), ty.bytes())?;
            if self.program.streamed.binary_search(&index).is_ok() {
                self.chip.memory.set_port(row, Port::StreamingMemory);
            }
            values.push(host::value_in(row, ty));
        }
        Ok(values)
    }

    fn outputs(&mut self, results: &[Value]) -> Planned<Vec<(ValueId, RowId)>> {
        self.chip.flush();
        let save = |(&id, value)| {
            Ok((
                id,
                host::save(&mut self.chip, value, id, self.program.ty(id))?,
            ))
        };
        self.program
            .output_ids()
            .iter()
            .zip(results)
            .map(save)
            .collect()
    }

    fn block(&mut self, block: &Block, inputs: Vec<Value>) -> Planned<Vec<Value>> {
        self.values.expect(block);
        self.define(&block.inputs, inputs)?;
        self.steps(block)
    }

    /// The rest of a block whose uses have been counted, and whose inputs defined.
    fn steps(&mut self, block: &Block) -> Planned<Vec<Value>> {
        for step in &block.steps {
            check_cancelled(self.cancel)?;
            self.chip.begin(step.id);
            let operands = self.values.take(&step.inputs);
            let results = self.step(step, operands)?;
            self.define(&step.outputs, results)?;
        }
        Ok(self.values.take(&block.outputs))
    }

    fn define(&mut self, ids: &[ValueId], values: Vec<Value>) -> Planned<()> {
        for (&id, value) in ids.iter().zip(values) {
            self.keep.peek(&mut self.chip, self.program, id, &value)?;
            self.values.define(id, value);
        }
        Ok(())
    }

    fn step(&mut self, step: &Step, mut operands: Vec<Value>) -> Planned<Vec<Value>> {
        let program = self.program;
        let chip = &mut self.chip;
        let result = || step.outputs[0];
        let cause = program
            .annotation(step.id)
            .and_then(|annotation| annotation.cause);
        let first = || Operand {
            value: &operands[0],
            ty: program.ty(step.inputs[0]),
            result: result(),
            implicit: cause.map(|cause| Implicit {
                cause,
                value: step.inputs[0],
            }),
        };
        let value = match &*step.op {
            Op::Map(map) => return launch::map(self, step, map, operands),
            Op::Barrier { operand_tiles, .. } => {
                return placement::barrier(chip, operands, operand_tiles);
            }
            Op::Repeat(repeat) => return loops::repeat(self, step, repeat, operands),
            Op::While { blocks, passes } => {
                return loops::repeat_while(self, step, blocks, *passes, operands);
            }
            Op::Switch { branches } => return choices::switch(self, step, branches, operands),
            Op::Host(host) => {
                self.notes.of_host_step(step.id, host);
                return host::call(chip, program, step, &operands);
            }
            Op::Link(_) | Op::StreamRows => return host::call(chip, program, step, &operands),
            Op::Array { .. } => {
                return Err(super::PlanErrorKind::Bug(
                    "an array operation was left".into(),
                ));
            }
            // Each of the rest has one result.
            _ if program.ty(result()).elements() == 0 => Value::default(),
            Op::Put { tiles, replicated } => placement::put(chip, first(), tiles, *replicated)?,
            Op::Gather {
                indices,
                previous_tiles,
                tiles,
            } => placement::gather(chip, first(), indices, previous_tiles, tiles)?,
            Op::Constant(data) => host::constant(chip, result(), data)?,
            Op::TileConstant {
                data,
                tiles,
                replicated,
            } => {
                let value = &host::constant(chip, result(), data)?;
                let operand = Operand {
                    value,
                    ty: data.tensor_type(),
                    result: result(),
                    implicit: None,
                };
                placement::put(chip, operand, tiles, *replicated)?
            }
            // A view depends on neither the shape nor the type.
            Op::Reshape { .. } | Op::Bitcast { .. } => operands.swap_remove(0),
            op @ (Op::Slice { .. } | Op::Transpose { .. } | Op::Broadcast { .. }) => {
                let view = operands[0].view()?;
                chip.value(view.shown_by(op, first().ty.shape(), program.ty(result()).shape())?)?
            }
            Op::Concatenate { axis } => {
                let shapes = step.inputs.iter().map(|&part| program.ty(part).shape());
                Value::join(
                    operands.into_iter().zip(shapes),
                    program.ty(result()).shape(),
                    *axis,
                )?
            }
            Op::Cast { .. } | Op::ToFp8 { .. } | Op::FromFp8 { .. } => {
                casts::cast(chip, program, step, &operands)?
            }
        };
        Ok(vec![value])
    }

    /// The layouts of the homes of these values, which are in the blocks of `step` or are its results.
    fn layouts(
        &mut self,
        step: &Step,
        operands: &[Value],
        wanted: &[ValueId],
    ) -> Planned<Vec<Layout>> {
        homes::solve(
            self.program,
            self.chip.rows(),
            step,
            operands,
            wanted,
            &mut self.patience,
        )
    }
}
