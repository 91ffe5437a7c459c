//! From a program to a module. Array operations are expanded, and all is simplified as the [`Builder`] does.

mod scans;

use std::sync::Arc;

use super::Target;
use super::build::{Builder, RegionKind};
use super::expand::expand;
use super::ir::{self, Module, Op, Origin, Region, Value, View};
use crate::program::{self, Block, Passes, Product, Step};
use crate::{DataType, Device, Error, Program, Result, ValueId};

/// The share of the chip that values which were taken out of a loop may fill.
const HOISTING_SHARE: usize = 8;

struct Importer<'p> {
    program: &'p Program,
    device: Device,
    kept: &'p [ValueId],
    products: &'p [(ValueId, Product)],
    b: Builder,
    values: Vec<Option<Value>>,
}

/// The outputs and the `kept` values will have their names in the compiled program too.
/// The steps whose results are among `products`, which are in order, are made as those say.
pub fn import(
    program: &Program,
    target: Target,
    products: &[(ValueId, Product)],
) -> Result<Module> {
    let Target { device, kept, .. } = target;
    let mut importer = Importer {
        program,
        device,
        kept,
        products,
        b: Builder::new(target.chip_bytes() / HOISTING_SHARE),
        values: vec![None; program.value_ids().len()],
    };
    let inputs = importer.new_inputs(&program.main.inputs);
    for resident in program
        .residents
        .iter()
        .filter(|resident| resident.next.is_none())
    {
        importer.b.mark_steady(inputs[resident.input]);
    }
    program
        .streamed
        .iter()
        .for_each(|&input| importer.b.values.mark_streamed(inputs[input]));
    let mut outputs = importer.block(&program.main, &inputs)?;
    for (output, &id) in outputs.iter_mut().zip(program.output_ids()) {
        *output = importer.named(id, *output)?;
    }
    let residents = program.residents.iter().map(|resident| ir::Resident {
        input: resident.input,
        tiles: resident.tiles.clone(),
        packing: resident.packing.clone(),
        is_updated: resident.next.is_some(),
    });
    Ok(importer.b.finish(inputs, outputs, residents.collect()))
}

impl Importer<'_> {
    fn new_inputs(&mut self, ids: &[ValueId]) -> Vec<Value> {
        let mut inputs = Vec::new();
        for &id in ids {
            let input = self.b.input(self.program.ty(id).clone());
            self.b.values.suggest_name(input, self.program.name(id));
            inputs.push(input);
        }
        inputs
    }

    fn named(&mut self, id: ValueId, value: Value) -> Result<Value> {
        let name = self.program.name(id);
        let is_that_input = self.program.main.inputs.binary_search(&id).is_ok();
        if is_that_input {
            return Ok(value);
        }
        Ok(self.b.push(Op::Named(name.into()), &[value], Vec::new())?[0])
    }

    fn define(&mut self, ids: &[ValueId], values: &[Value]) -> Result<()> {
        for (&id, &value) in ids.iter().zip(values) {
            self.values[id.index()] = Some(value);
            if self.kept.contains(&id) {
                self.named(id, value)?;
            }
        }
        Ok(())
    }

    fn find(&self, ids: &[ValueId]) -> Result<Vec<Value>> {
        let values: Option<_> = ids.iter().map(|id| self.values[id.index()]).collect();
        values.ok_or_else(|| Error::Bug("a value is used before it is made".into()))
    }

    /// Adds a block's steps to the open region, and returns its outputs.
    fn block(&mut self, block: &Block, inputs: &[Value]) -> Result<Vec<Value>> {
        self.define(&block.inputs, inputs)?;
        for step in &block.steps {
            self.begin(step);
            let results = self.step(step, &self.find(&step.inputs)?)?;
            if !matches!(*step.op, program::Op::Array { .. }) {
                for (&id, &result) in step.outputs.iter().zip(&results) {
                    self.b.values.suggest_name(result, self.program.name(id));
                }
            }
            self.define(&step.outputs, &results)?;
        }
        self.find(&block.outputs)
    }

    fn begin(&mut self, step: &Step) {
        let name = step
            .outputs
            .first()
            .map(|&result| self.program.name(result))
            .filter(|name| !name.starts_with('%'));
        self.b.origin = Origin {
            site: self.program.site(step.id),
            label: step.op.name(),
            name: name.map(Into::into),
        };
    }

    fn step(&mut self, step: &Step, operands: &[Value]) -> Result<Vec<Value>> {
        use program::Op as Recorded;
        let b = &mut self.b;
        let result = match &*step.op {
            Recorded::Array { op, .. } => {
                let found = self
                    .products
                    .binary_search_by_key(&step.outputs[0], |&(result, _)| result);
                let changed = found
                    .ok()
                    .map(|index| op.with_product(self.products[index].1));
                expand(b, changed.as_ref().unwrap_or(op), operands, self.device)
                    .map_err(|error| error.within(self.program.step_info(step.id)))
            }
            Recorded::Constant(data) => b.constant(data.clone()),
            Recorded::Slice {
                start,
                limit,
                strides,
            } => b.view(
                View::Slice {
                    start: start.clone(),
                    limit: limit.clone(),
                    strides: strides.clone(),
                },
                operands,
            ),
            Recorded::Reshape { shape } => b.reshape(operands[0], shape),
            Recorded::Transpose { permutation } => b.transpose(operands[0], permutation),
            Recorded::Concatenate { axis } => b.concatenate(operands, *axis),
            Recorded::Broadcast { shape, axes } => b.broadcast(operands[0], shape, axes),
            Recorded::Bitcast { dtype } => b.bitcast(operands[0], *dtype),
            Recorded::Repeat(repeat) => return self.repeat(step, repeat, operands),
            Recorded::While { blocks, passes } => {
                return self.repeat_while(step, blocks, *passes, operands);
            }
            Recorded::Switch { branches } => return self.switch(step, branches, operands),
            _ => {
                let annotation = self.program.annotation(step.id).cloned().map(Arc::new);
                return b.push(
                    Op::Step(ir::Step {
                        op: step.op.clone(),
                        annotation,
                    }),
                    operands,
                    Vec::new(),
                );
            }
        };
        Ok(vec![result?])
    }

    /// A block whose first `own` inputs are new values. The rest are the `fixed` ones from outside.
    fn region(
        &mut self,
        kind: RegionKind,
        block: &Block,
        own: usize,
        fixed: &[Value],
    ) -> Result<Region> {
        self.b.open(kind);
        let inputs = self.new_inputs(&block.inputs[..own]);
        let outputs = self.block(block, &[&inputs, fixed].concat())?;
        Ok(self.b.close(inputs, outputs))
    }

    fn repeat_while(
        &mut self,
        step: &Step,
        blocks: &[Block; 2],
        passes: Passes,
        operands: &[Value],
    ) -> Result<Vec<Value>> {
        let (carried, fixed) = operands.split_at(step.outputs.len());
        let mut regions = Vec::new();
        for block in blocks {
            regions.push(self.region(RegionKind::Loop, block, carried.len(), fixed)?);
        }
        self.begin(step);
        self.b.push(Op::While { passes }, carried, regions)
    }

    fn switch(
        &mut self,
        step: &Step,
        branches: &[Block],
        operands: &[Value],
    ) -> Result<Vec<Value>> {
        let (index, fixed) = operands.split_at(1);
        if let Some(bits) = self.b.uniform_bits(index[0]) {
            let index = match self.b.dtype(index[0]) {
                DataType::Int8 => (bits as i8).max(0) as usize,
                DataType::Int16 => (bits as i16).max(0) as usize,
                DataType::Int32 => (bits as i32).max(0) as usize,
                _ => bits as usize,
            };
            return self.block(&branches[index.min(branches.len() - 1)], fixed);
        }
        let mut regions = Vec::new();
        for branch in branches {
            regions.push(self.region(RegionKind::Branch, branch, 0, fixed)?);
        }
        self.begin(step);
        self.b.push(Op::Switch, index, regions)
    }
}
