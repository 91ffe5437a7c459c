//! A program for each chip, from one for a single chip. Steps go to their weights, and other values follow them.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::owners::{Owners, owners};
use crate::program::{ArrayOp, Link, Op, Program, Role, Routes, Step, StepId, ValueId};

/// Where a value can be had.
#[derive(Clone, Copy)]
enum Home {
    /// Any chip can make it: it is an input, a small constant, or a view of those.
    Anywhere,
    /// It is a weight, or comes from weights alone.
    Weight(usize),
    Chip(usize),
}

struct Spreader<'p> {
    program: &'p Program,
    homes: FxHashMap<ValueId, Home>,
    /// The steps that make the values which can be had anywhere.
    makers: FxHashMap<ValueId, &'p Step>,
    /// The steps of each chip so far, and the values that it has.
    steps: Vec<Vec<Step>>,
    held: Vec<FxHashSet<ValueId>>,
}

pub(super) fn spread(program: &Program, chips: usize) -> Vec<Program> {
    let owners = owners(program, chips);
    let mut spreader = Spreader {
        program,
        homes: FxHashMap::default(),
        makers: FxHashMap::default(),
        steps: vec![Vec::new(); chips],
        held: vec![FxHashSet::default(); chips],
    };
    for &input in &program.main.inputs {
        match owners.of.get(&input) {
            Some(&chip) => spreader.settle(input, Home::Weight(chip)),
            None => spreader.settle(input, Home::Anywhere),
        }
    }
    for (index, step) in program.main.steps.iter().enumerate() {
        spreader.step(index, step, &owners);
    }
    let last = program
        .main
        .steps
        .last()
        .map_or(StepId::default(), |step| step.id);
    let mut outputs = vec![Vec::new(); chips];
    for &output in program.output_ids() {
        let chip = spreader.chip_of(output).unwrap_or(0);
        spreader.bring(output, chip, last);
        outputs[chip].push(output);
    }
    for resident in program.residents.iter() {
        if let (Some(next), Some(chip)) = (
            resident.next,
            spreader.chip_of(program.main.inputs[resident.input]),
        ) {
            spreader.bring(next, chip, last);
        }
    }
    let inputs = program.part_inputs();
    let of_chip = |(chip, (steps, outputs)): (usize, _)| {
        let is_own = |id| {
            owners
                .of
                .get(&id)
                .map_or(spreader.held[chip].contains(&id), |&owner| owner == chip)
        };
        let own: Vec<_> = inputs
            .iter()
            .filter(|input| is_own(input.id))
            .cloned()
            .collect();
        program.part(&own, steps, outputs)
    };
    spreader
        .steps
        .iter()
        .cloned()
        .zip(outputs)
        .enumerate()
        .map(of_chip)
        .collect()
}

impl<'p> Spreader<'p> {
    fn chip_of(&self, value: ValueId) -> Option<usize> {
        match self.homes.get(&value)? {
            Home::Anywhere => None,
            &Home::Weight(chip) | &Home::Chip(chip) => Some(chip),
        }
    }

    fn settle(&mut self, value: ValueId, home: Home) {
        self.homes.insert(value, home);
        if let Some(chip) = self.chip_of(value) {
            self.held[chip].insert(value);
        }
    }

    fn step(&mut self, index: usize, step: &'p Step, owners: &Owners) {
        let owner = step
            .outputs
            .first()
            .and_then(|result| owners.of.get(result))
            .copied();
        let is_view = matches!(
            *step.op,
            Op::Slice { .. }
                | Op::Reshape { .. }
                | Op::Transpose { .. }
                | Op::Broadcast { .. }
                | Op::Bitcast { .. }
        );
        let is_given = matches!(
            *step.op,
            Op::Constant(_)
                | Op::Array {
                    op: ArrayOp::Arange { .. },
                    ..
                }
        );
        if owner.is_none()
            && (is_view || is_given)
            && step
                .inputs
                .iter()
                .all(|&operand| self.chip_of(operand).is_none())
        {
            self.makers.insert(step.outputs[0], step);
            return self.settle(step.outputs[0], Home::Anywhere);
        }
        let is_weight = |operand: &ValueId| matches!(self.homes[operand], Home::Weight(_));
        let is_of_weights = owner.is_some()
            || step.inputs.iter().any(is_weight)
                && step.inputs.iter().all(|operand| {
                    is_weight(operand)
                        || self.program.ty(*operand).elements() == 1
                            && self.chip_of(*operand).is_none()
                });
        let chip = owner.unwrap_or_else(|| self.choose(step, owners.stages.get(index).copied()));
        step.inputs
            .iter()
            .for_each(|&operand| self.bring(operand, chip, step.id));
        self.steps[chip].push(step.clone());
        for &result in &step.outputs {
            self.settle(
                result,
                if is_of_weights {
                    Home::Weight(chip)
                } else {
                    Home::Chip(chip)
                },
            );
        }
    }

    /// The chip of its largest weight, or of its layer, or else the one that the fewest bytes must be brought to.
    fn choose(&self, step: &Step, stage: Option<usize>) -> usize {
        let bytes = |value: ValueId| self.program.ty(value).bytes();
        let weights = step
            .inputs
            .iter()
            .filter_map(|&operand| match self.homes[&operand] {
                Home::Weight(chip) => Some((bytes(operand), chip)),
                _ => None,
            });
        let to_bring = |&chip: &usize| -> usize {
            let absent = step.inputs.iter().filter(|operand| {
                self.chip_of(**operand).is_some() && !self.held[chip].contains(operand)
            });
            absent.map(|&operand| bytes(operand)).sum()
        };
        // Of equals, that of the latest operand is where the work has come to.
        let mut latest_first = step.inputs.clone();
        latest_first.sort_by_key(|operand| std::cmp::Reverse(*operand));
        let nearest = latest_first
            .iter()
            .filter_map(|&operand| self.chip_of(operand))
            .min_by_key(to_bring);
        weights
            .max()
            .map(|(_, chip)| chip)
            .or(stage)
            .or(nearest)
            .unwrap_or(self.steps.len() - 1)
    }

    /// Makes sure that a chip has a value, which the step `user` needs.
    fn bring(&mut self, value: ValueId, to: usize, user: StepId) {
        if !self.held[to].insert(value) {
            return;
        }
        let Some(from) = self.chip_of(value) else {
            let mut makers = Vec::new();
            let mut made = Some(value);
            while let Some(&maker) = made.and_then(|value| self.makers.get(&value)) {
                makers.push(maker.clone());
                made = maker
                    .inputs
                    .first()
                    .copied()
                    .filter(|&operand| self.held[to].insert(operand));
            }
            return self.steps[to].extend(makers.into_iter().rev());
        };
        let sources = (0..self.steps.len()).map(|chip| vec![(chip == to).then_some((from, 0))]);
        let routes = Arc::new(Routes {
            sources: sources.collect(),
        });
        for (chip, steps) in self.steps.iter_mut().enumerate() {
            let (role, inputs, outputs) = match chip {
                _ if chip == from => (Role::Sender, vec![value], Vec::new()),
                _ if chip == to => (
                    Role::Receiver(self.program.ty(value).clone()),
                    Vec::new(),
                    vec![value],
                ),
                _ => (Role::Bystander, Vec::new(), Vec::new()),
            };
            steps.push(Step {
                id: user,
                op: Arc::new(Op::Link(Link {
                    routes: routes.clone(),
                    role,
                })),
                inputs,
                outputs,
            });
        }
    }
}
