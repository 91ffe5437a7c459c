//! For each value in a step's blocks, how its place follows from those of others.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::program::{Block, Op, Repeat, Step, Tiles, ValueId};

pub(super) enum Rule<'p> {
    /// An operand of the step itself, by its index.
    Given(usize),
    /// New rows on these tiles, or on the host, made inside this many steps with blocks.
    Made {
        tiles: Option<&'p Tiles>,
        depth: u32,
    },
    /// Where another value is, position for position.
    Same(ValueId),
    /// A slice, transpose, broadcast or concatenation.
    Shown(&'p Step),
    /// The first index of axis 0.
    FirstSlice(ValueId),
    /// Where another value is, for each index of a new axis 0.
    Stacked(ValueId),
    /// A home, which takes the best of these places.
    Best {
        candidates: Vec<ValueId>,
        depth: u32,
    },
    /// The result of a `switch`, which does too, but is on tiles if any branch leaves it there.
    Merged {
        candidates: Vec<ValueId>,
        depth: u32,
    },
}

impl Rule<'_> {
    pub fn sources(&self) -> SmallVec<[ValueId; 2]> {
        match self {
            Self::Given(_) | Self::Made { .. } => SmallVec::new(),
            Self::Same(value) | Self::FirstSlice(value) | Self::Stacked(value) => {
                smallvec::smallvec![*value]
            }
            Self::Shown(step) => SmallVec::from_slice(&step.inputs),
            Self::Best { candidates, .. } | Self::Merged { candidates, .. } => {
                SmallVec::from_slice(candidates)
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Rules<'p>(pub FxHashMap<ValueId, Rule<'p>>);

impl<'p> Rules<'p> {
    pub fn of(step: &'p Step) -> Self {
        let mut rules = Self::default();
        for (index, &operand) in step.inputs.iter().enumerate() {
            rules.0.insert(operand, Rule::Given(index));
        }
        rules.step(step, 0);
        rules
    }

    fn block(&mut self, block: &'p Block, depth: u32) {
        for step in &block.steps {
            self.step(step, depth);
        }
    }

    fn same(&mut self, values: &[ValueId], sources: &[ValueId]) {
        let rules = sources.iter().map(|&source| Rule::Same(source));
        self.0.extend(values.iter().copied().zip(rules));
    }

    fn made(&mut self, values: &[ValueId], tiles: Option<&'p Tiles>, depth: u32) {
        self.0.extend(
            values
                .iter()
                .map(|&value| (value, Rule::Made { tiles, depth })),
        );
    }

    fn step(&mut self, step: &'p Step, depth: u32) {
        match &*step.op {
            Op::Put { .. }
            | Op::Gather { .. }
            | Op::TileConstant { .. }
            | Op::Map(_)
            | Op::Constant(_)
            | Op::Array { .. }
            | Op::Host(_)
            | Op::Link(_)
            | Op::StreamRows => {
                self.made(&step.outputs, step.op.tile_lists().first(), depth);
            }
            // A cast makes new rows, but beside the old ones.
            Op::Barrier { .. }
            | Op::Reshape { .. }
            | Op::Bitcast { .. }
            | Op::Cast { .. }
            | Op::ToFp8 { .. }
            | Op::FromFp8 { .. } => {
                self.same(&step.outputs, &step.inputs);
            }
            Op::Slice { .. }
            | Op::Transpose { .. }
            | Op::Broadcast { .. }
            | Op::Concatenate { .. } => {
                self.0.insert(step.outputs[0], Rule::Shown(step));
            }
            Op::Repeat(repeat) => self.repeat(step, repeat, depth + 1),
            Op::While {
                blocks: [_, body], ..
            } => self.carrying(step, body, body.outputs.len(), depth + 1),
            Op::Switch { branches } => self.switch(step, branches, depth + 1),
        }
    }

    fn repeat(&mut self, step: &'p Step, repeat: &'p Repeat, depth: u32) {
        let body = &repeat.body;
        self.carrying(step, body, repeat.carried, depth);
        if repeat.count == 0 {
            self.same(&step.outputs[..repeat.carried], &step.inputs);
        }
        for index in repeat.slices() {
            self.0
                .insert(body.inputs[index], Rule::FirstSlice(step.inputs[index]));
        }
        for (&stack, &result) in step.outputs[repeat.carried..].iter().zip(repeat.stacked()) {
            self.0.insert(stack, Rule::Stacked(result));
        }
        if let Some(number) = &repeat.pass_number {
            self.made(&[number.value], Some(&number.tiles), depth);
        }
    }

    fn switch(&mut self, step: &'p Step, branches: &'p [Block], depth: u32) {
        for branch in branches {
            self.same(&branch.inputs, &step.inputs[1..]);
            self.block(branch, depth);
        }
        for (index, &result) in step.outputs.iter().enumerate() {
            let candidates = branches
                .iter()
                .map(|branch| branch.outputs[index])
                .collect();
            self.0.insert(result, Rule::Merged { candidates, depth });
        }
    }

    /// A loop's body, whose first `carried` inputs have homes.
    fn carrying(&mut self, step: &'p Step, body: &'p Block, carried: usize, depth: u32) {
        self.same(&body.inputs, &step.inputs);
        for index in 0..carried {
            let candidates = vec![step.inputs[index], body.outputs[index]];
            self.0
                .insert(body.inputs[index], Rule::Best { candidates, depth });
        }
        self.same(&step.outputs[..carried], &body.inputs);
        self.block(body, depth);
    }
}
