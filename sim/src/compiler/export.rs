//! From a module that has only steps, views and constants left, to a program.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::ir::{Module, Node, Op, Region, Value};
use crate::program;
use crate::{Error, Program, ProgramBuilder, Result, ValueId};

struct Exporter<'m> {
    module: &'m Module,
    builder: ProgramBuilder,
    ids: Vec<Option<ValueId>>,
    taken_names: FxHashSet<Arc<str>>,
}

pub fn export(module: &Module) -> Result<Program> {
    let mut exporter = Exporter {
        module,
        builder: ProgramBuilder::unnamed(),
        ids: vec![None; module.values.count()],
        taken_names: FxHashSet::default(),
    };
    exporter.reserve_names(&module.main);
    let inputs = exporter.inputs()?;
    exporter.region(&module.main)?;
    let (outputs, successors) = module.split_outputs();
    let updated = module
        .residents
        .iter()
        .filter(|resident| resident.is_updated);
    for (resident, next) in updated.zip(exporter.find(successors)?) {
        exporter.builder.update(inputs[resident.input], next)?;
    }
    let outputs = exporter.find(outputs)?;
    Ok(exporter.builder.finish(&outputs)?)
}

impl Exporter<'_> {
    fn reserve_names(&mut self, region: &Region) {
        for node in &region.nodes {
            if let Op::Named(name) = &node.op {
                self.taken_names.insert(name.clone());
            }
            node.regions
                .iter()
                .for_each(|inner| self.reserve_names(inner));
        }
    }

    fn inputs(&mut self) -> Result<Vec<ValueId>> {
        let mut residents = self.module.residents.iter().peekable();
        for (index, &input) in self.module.main.inputs.iter().enumerate() {
            let name = self.module.values.name(input).cloned().unwrap_or_default();
            self.ids[input.index()] = Some(
                self.builder
                    .named_input(&name, self.module.values.ty(input).clone())?,
            );
            self.taken_names.insert(name);
            if let Some(resident) = residents.next_if(|resident| resident.input == index) {
                self.builder
                    .make_resident(resident.tiles.clone(), resident.packing.clone());
            }
        }
        self.find(&self.module.main.inputs)
    }

    fn find(&self, values: &[Value]) -> Result<Vec<ValueId>> {
        let ids: Option<_> = values.iter().map(|value| self.ids[value.index()]).collect();
        ids.ok_or_else(|| Error::Bug("a value is used before it is made".into()))
    }

    /// A value gets its own name if that is free, and otherwise a number after that or after `stem`.
    fn define(&mut self, values: &[Value], ids: &[ValueId], stem: &str) {
        for (&value, &id) in values.iter().zip(ids) {
            let own = self
                .module
                .values
                .name(value)
                .filter(|name| !stem_of(name).is_empty());
            let mut name = own
                .filter(|&name| !self.taken_names.contains(name))
                .cloned();
            let mut number = id.index();
            while name
                .as_ref()
                .is_none_or(|name| self.taken_names.contains(name))
            {
                name = Some(format!("{}%{number}", own.map_or(stem, |own| stem_of(own))).into());
                number += self.ids.len();
            }
            self.builder
                .set_name(id, name.as_deref().unwrap_or_default().into());
            self.taken_names.extend(name);
            self.ids[value.index()] = Some(id);
        }
    }

    /// Adds the nodes to the open block, and returns the outputs.
    fn region(&mut self, region: &Region) -> Result<Vec<ValueId>> {
        for node in &region.nodes {
            self.node(node)?;
        }
        self.find(&region.outputs)
    }

    fn node(&mut self, node: &Node) -> Result<()> {
        let operands = self.find(&node.operands)?;
        let mut stem = node
            .origin
            .name
            .as_deref()
            .map_or(node.origin.label, stem_of)
            .to_owned();
        self.builder.set_site(node.origin.site.clone());
        let results = match &node.op {
            Op::Constant(constant) => self
                .builder
                .push(Arc::new(program::Op::Constant(constant.0.clone())), &[])?,
            Op::View(view) => {
                stem = stem_of(self.builder.name(operands[0])).into();
                self.builder.push(Arc::new(view.step()), &operands)?
            }
            Op::Step(step) => {
                if step
                    .annotation
                    .as_ref()
                    .is_some_and(|annotation| annotation.cause.is_some())
                {
                    stem = stem_of(self.builder.name(operands[0])).into();
                }
                let results = self.builder.push(step.op.clone(), &operands)?;
                self.builder
                    .set_annotation(step.annotation.as_deref().cloned().unwrap_or_default());
                results
            }
            Op::Named(name) => {
                let shape = self.builder.ty(operands[0]).shape.clone();
                let id = self.builder.reshape(operands[0], &shape)?;
                self.builder.set_name(id, name.to_string());
                self.ids[node.results[0].index()] = Some(id);
                return Ok(());
            }
            Op::Repeat(repeat) => {
                let sliced = operands.len() - repeat.carried;
                let head = program::Repeat {
                    count: repeat.count,
                    carried: repeat.carried,
                    sliced,
                    reverse: repeat.reverse,
                    ..Default::default()
                };
                let operands = self.builder.reach_all("repeat", &operands)?;
                let (mut inputs, number) =
                    self.builder
                        .begin_loop(head, operands, repeat.number_tiles.clone())?;
                inputs.extend(number);
                let outputs = self.inner(&node.regions[0], &inputs, &stem)?;
                self.builder.end_repeat(&outputs)?
            }
            Op::While { passes } => {
                let inputs = self.builder.begin_while(&operands)?;
                let predicate = self.inner(&node.regions[0], &inputs, &stem)?[0];
                let inputs = self.builder.begin_while_body(predicate)?;
                let outputs = self.inner(&node.regions[1], &inputs, &stem)?;
                self.builder.end_while_with(&outputs, *passes)?
            }
            Op::Switch => {
                self.builder.begin_switch(operands[0])?;
                let mut outputs = self.region(&node.regions[0])?;
                for branch in &node.regions[1..] {
                    self.builder.next_branch(&outputs)?;
                    outputs = self.region(branch)?;
                }
                self.builder.end_switch(&outputs)?
            }
            unplaced => return Err(Error::Bug(format!("`{unplaced}` was not placed"))),
        };
        self.define(&node.results, &results, &stem);
        Ok(())
    }

    fn inner(&mut self, region: &Region, inputs: &[ValueId], stem: &str) -> Result<Vec<ValueId>> {
        self.define(&region.inputs, inputs, stem);
        self.region(region)
    }
}

/// A name without the number that tells it from others.
fn stem_of(name: &str) -> &str {
    name.split('%').next().unwrap_or(name)
}
