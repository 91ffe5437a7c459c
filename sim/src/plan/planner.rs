//! The walk over a program's steps. Each kind of step is planned in a file of its own.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Plan;
use super::actions::{Action, Transfer};
use super::constants::Constants;
use super::geometry::span::{Patterns, Split};
use super::geometry::view::View;
use super::rows::{Content, Owner, RowId, Rows};
use super::survey::{Survey, check_size};
use super::traffic::Meter;
use crate::error::ensure;
use crate::host::element_size;
use crate::program::{Block, Op, Program, Step, StepId, ValueId};
use crate::suggestion::suggestion;
use crate::vertex::{Bound, Cost};
use crate::{Device, Error, Result, TensorType, limits};

pub(super) struct Planner<'a> {
    pub program: &'a Program,
    pub device: Device,
    pub step: StepId,
    pub actions: Vec<Action>,
    pub rows: Rows,
    pub patterns: Patterns,
    pub constants: Constants,
    /// The transfers that will share the next exchange.
    pub waiting: Vec<Transfer>,
    pub meter: Meter,
    pub warnings: Vec<(StepId, String)>,
    pub unknown_vertex: Option<(StepId, String)>,
    pub reads_clock: bool,
    /// The steps that write a loop's result over its old value, each with the in-place form of its vertex.
    pub overwriting: FxHashMap<StepId, Arc<Bound>>,
    views: Vec<Rc<View>>,
    /// How many more times each value is an operand or an output.
    uses: Vec<usize>,
    /// The values to save as soon as they exist, and where they went.
    kept: Vec<(ValueId, Option<RowId>)>,
    size: usize,
    host_bytes: u64,
}

pub(super) fn plan(program: &Program, device: Device, keep: &[&str]) -> Result<Plan> {
    let Survey { uses, rows, .. } = Survey::of(program, device)?;
    let kept = keep
        .iter()
        .map(|name| Ok((find(program, name)?, None)))
        .collect::<Result<_>>()?;
    let mut planner = Planner {
        program,
        device,
        step: StepId::default(),
        actions: Vec::new(),
        rows: Rows::new(device, rows.min(1 << 20)),
        patterns: Patterns::default(),
        constants: Constants::default(),
        waiting: Vec::new(),
        meter: Meter::new(device),
        warnings: Vec::new(),
        unknown_vertex: None,
        reads_clock: false,
        overwriting: FxHashMap::default(),
        views: vec![Rc::default(); uses.len()],
        uses,
        kept,
        size: 0,
        host_bytes: 0,
    };
    let results = planner.main()?;
    let Planner {
        actions,
        rows,
        patterns,
        constants,
        warnings,
        unknown_vertex,
        reads_clock,
        ..
    } = planner;
    let (program, patterns, constants) = (program.clone(), patterns.list, constants.list);
    Ok(Plan {
        program,
        device,
        actions,
        rows,
        patterns,
        constants,
        tiles: Vec::new(),
        results,
        warnings,
        unknown_vertex,
        reads_clock,
    })
}

/// The value with a name. One outside any loop hides those within.
fn find(program: &Program, name: &str) -> Result<ValueId> {
    let outermost = program
        .main
        .inputs
        .iter()
        .chain(program.main.steps.iter().flat_map(|step| &step.outputs));
    if let Some(&value) = outermost
        .into_iter()
        .find(|&&value| program.name(value) == name)
    {
        return Ok(value);
    }
    let named: Vec<_> = program
        .value_ids()
        .filter(|&value| program.name(value) == name)
        .collect();
    ensure!(
        named.len() < 2,
        "cannot keep `{name}`: several loop bodies have a value of that name"
    );
    let hint = || suggestion(name, program.value_ids().map(|value| program.name(value)));
    named.first().copied().ok_or_else(|| {
        Error::invalid(format!(
            "cannot keep `{name}`: there is no such value{}",
            hint()
        ))
    })
}

impl Planner<'_> {
    fn main(&mut self) -> Result<Vec<(ValueId, RowId)>> {
        let main = &self.program.main;
        for (index, &input) in main.inputs.iter().enumerate() {
            let (_, view) = self.on_host(input, Content::Input(index), self.program.ty(input))?;
            self.define(input, view)?;
        }
        self.block(main)?;
        self.exchange();
        let mut results = main
            .outputs
            .iter()
            .map(|&output| Ok((output, self.save(output)?)))
            .collect::<Result<Vec<_>>>()?;
        for &(value, row) in &self.kept {
            let name = self.program.name(value);
            let row = row.ok_or_else(|| {
                Error::invalid(format!("cannot keep `{name}`: its loop runs no times"))
            })?;
            if results
                .iter()
                .all(|&(result, _)| self.program.name(result) != name)
            {
                results.push((value, row));
            }
        }
        Ok(results)
    }

    pub fn block(&mut self, block: &Block) -> Result<()> {
        for step in &block.steps {
            self.begin(step.id);
            match &*step.op {
                Op::Repeat { count, body } => self.repeat(step, *count, body)?,
                _ => self
                    .simple_step(step)
                    .map_err(|error| error.within(self.program.step_info(step.id)))?,
            }
        }
        Ok(())
    }

    pub fn begin(&mut self, step: StepId) {
        self.step = step;
        self.rows.tick(step);
    }

    fn simple_step(&mut self, step: &Step) -> Result<()> {
        if let Op::Map(map) = &*step.op {
            return self.map(step, map);
        }
        let program = self.program;
        let views = match (&*step.op, step.outputs.first()) {
            (Op::Barrier { operand_tiles, .. }, _) => self.barrier(step, operand_tiles),
            (_, Some(&result)) if program.ty(result).elements() > 0 => {
                vec![self.single_result(step, result)?]
            }
            _ => vec![Rc::default()],
        };
        self.finish(step, views)
    }

    /// Gives a step's results their views, and lets go of its operands.
    pub fn finish(&mut self, step: &Step, views: Vec<Rc<View>>) -> Result<()> {
        step.outputs
            .iter()
            .zip(views)
            .try_for_each(|(&result, view)| self.define(result, view))?;
        step.inputs
            .iter()
            .for_each(|&operand| self.consume(operand));
        Ok(())
    }

    /// Plans a step whose one result has elements.
    fn single_result(&mut self, step: &Step, result: ValueId) -> Result<Rc<View>> {
        let program = self.program;
        let ty = program.ty(result);
        let (operand, operand_ty) = step.inputs.first().map_or((Rc::default(), ty), |&first| {
            (self.view(first), program.ty(first))
        });
        let view = match &*step.op {
            Op::Put { tiles, replicated } => {
                self.put(&operand, operand_ty, tiles, *replicated, result)?
            }
            Op::TileConstant {
                data,
                tiles,
                replicated,
            } => {
                let view = self.constant(result, data)?;
                self.put(&view, data.tensor_type(), tiles, *replicated, result)?
            }
            Op::Gather {
                indices,
                previous_tiles,
                tiles,
            } => {
                let source = |row: usize| {
                    (
                        indices[row] as usize,
                        previous_tiles[indices[row] as usize] != -1,
                    )
                };
                let split = self.split(&operand, operand_ty, operand_ty.row().elements())?;
                self.place(&split, ty, tiles, source, Owner::Value(result), None)?
            }
            Op::Constant(data) => self.constant(result, data)?,
            Op::Slice {
                start,
                limit,
                strides,
            } => operand.slice(&operand_ty.shape, start, limit, strides)?,
            Op::Transpose { permutation } => {
                let mut axes = vec![0; permutation.len()];
                permutation
                    .iter()
                    .enumerate()
                    .for_each(|(new_axis, &axis)| axes[axis] = new_axis);
                operand.rearrange(&operand_ty.shape, &ty.shape, &axes)?
            }
            Op::Broadcast { shape, axes } => operand.rearrange(&operand_ty.shape, shape, axes)?,
            Op::Concatenate { axis } => View::concatenate(
                step.inputs
                    .iter()
                    .map(|&part| (&*self.views[part.index()], program.ty(part).shape())),
                &ty.shape,
                *axis,
            )?,
            Op::Cast { .. } | Op::ToFp8 { .. } | Op::FromFp8 { .. } => self.cast(step, result)?,
            // A piece does not depend on the shape. The other operations do not come this way.
            Op::Reshape { .. } | Op::Barrier { .. } | Op::Map(_) | Op::Repeat { .. } => {
                return Ok(operand);
            }
        };
        Ok(Rc::new(view))
    }

    pub fn sync(&mut self, tiles: impl Iterator<Item = u16>, cost: Cost) {
        let mut tiles: Vec<u16> = tiles.collect();
        tiles.sort_unstable();
        tiles.dedup();
        self.actions.push(Action::Sync {
            step: self.step,
            tiles: tiles.into(),
            cost,
        });
    }

    pub fn split(&mut self, view: &View, ty: &TensorType, row_length: usize) -> Result<Split> {
        let split = self
            .patterns
            .split(view, ty.elements(), row_length, element_size(ty.dtype))?;
        self.spend(split.span_count())?;
        Ok(split)
    }

    pub fn view(&self, value: ValueId) -> Rc<View> {
        self.views[value.index()].clone()
    }

    pub fn define(&mut self, value: ValueId, view: impl Into<Rc<View>>) -> Result<()> {
        self.views[value.index()] = view.into();
        self.spend(self.views[value.index()].pieces.len())?;
        self.views[value.index()].for_each_range(|rows| self.rows.retain(rows));
        if let Some(index) = self.kept.iter().position(|&(kept, _)| kept == value) {
            self.kept[index].1 = Some(self.save(value)?);
        }
        self.uses[value.index()] += 1;
        self.consume(value);
        Ok(())
    }

    /// Notes one use of a value. After the last, its rows have one user fewer.
    pub fn consume(&mut self, value: ValueId) {
        self.uses[value.index()] -= 1;
        if self.uses[value.index()] == 0 {
            std::mem::take(&mut self.views[value.index()])
                .for_each_range(|rows| self.rows.release(rows));
        }
    }

    pub fn spend(&mut self, items: usize) -> Result<()> {
        self.size = self.size.saturating_add(items);
        check_size(self.size)
    }

    pub fn spend_host(&mut self, bytes: usize) -> Result<()> {
        self.host_bytes += bytes as u64;
        ensure!(
            self.host_bytes <= limits::HOST_BYTES,
            "the program passes the limit of {} bytes of host memory",
            limits::HOST_BYTES
        );
        Ok(())
    }
}
