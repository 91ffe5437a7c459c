//! Loops that share no tile become one, so that their passes share exchanges. Where their counts differ, the
//! longer ones carry on in a further loop.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Values, overlap};
use crate::program::{Block, Op, PassNumber, Repeat, Step, ValueId};

/// Each further count in a group copies the bodies that are left once more.
const MOST_COUNTS: usize = 8;

/// A loop that can run beside others, and its operands for the passes that it has yet to make.
struct Part<'a> {
    step: &'a Step,
    repeat: &'a Repeat,
    operands: Vec<ValueId>,
}

/// Whether nothing in a block is known to a run only by its step, as that may be copied.
fn is_plain(block: &Block) -> bool {
    block.steps.iter().all(|step| match &*step.op {
        Op::Map(map) => !map.bound.cost_depends_on_data(),
        op => op.blocks().iter().all(is_plain),
    })
}

/// Steps that do what these loops do. No two of them may share a tile.
pub(super) fn run_together(loops: Vec<Step>, values: &mut Values) -> Vec<Step> {
    let mut steps = Vec::new();
    let mut parts = Vec::new();
    for step in &loops {
        match &*step.op {
            Op::Repeat(repeat)
                if repeat.only_carries() && repeat.count > 0 && is_plain(&repeat.body) =>
            {
                parts.push(Part {
                    step,
                    repeat,
                    operands: step.inputs.clone(),
                });
            }
            _ => steps.push(step.clone()),
        }
    }
    let counts: Vec<_> = BTreeSet::from_iter(parts.iter().map(|part| part.repeat.count))
        .into_iter()
        .collect();
    for counts in counts.chunks(MOST_COUNTS) {
        let mut group: Vec<_> = parts
            .extract_if(.., |part| counts.contains(&part.repeat.count))
            .collect();
        let mut done = 0;
        for &count in counts {
            steps.push(fused(&mut group, done..count, values));
            group.retain(|part| part.repeat.count > count);
            done = count;
        }
    }
    steps
}

/// One loop that makes these passes of each part, and is known by the first one's step.
fn fused(parts: &mut [Part], passes: std::ops::Range<u64>, values: &mut Values) -> Step {
    let mut inputs = Vec::new();
    let mut outputs = Vec::new();
    let mut body = Block::default();
    let mut fixed_operands = Vec::new();
    let mut fixed_inputs = Vec::new();
    for part in parts.iter_mut() {
        let carried = part.repeat.carried;
        inputs.extend_from_slice(&part.operands[..carried]);
        fixed_operands.extend_from_slice(&part.operands[carried..]);
        // The last passes have the program's own values, as those are the ones that a user can keep.
        let mut own = part.repeat.body.clone();
        let mut results = part.step.outputs.clone();
        if passes.end < part.repeat.count {
            let mut renamer = Renamer {
                values,
                new_ids: FxHashMap::default(),
            };
            own = renamer.block(&own);
            results = renamer.all(&results);
        }
        part.operands[..carried].copy_from_slice(&results);
        outputs.extend(results);
        fixed_inputs.extend(own.inputs.split_off(carried));
        body.inputs.extend(own.inputs);
        body.steps.extend(own.steps);
        body.outputs.extend(own.outputs);
    }
    inputs.extend(fixed_operands);
    body.inputs.extend(fixed_inputs);
    let body = overlap(&body, values).unwrap_or(body);
    let repeat = Repeat {
        count: passes.end - passes.start,
        first_pass: passes.start,
        joined: parts[1..].iter().map(|part| part.step.id).collect(),
        carried: outputs.len(),
        body,
        ..Repeat::default()
    };
    Step {
        id: parts[0].step.id,
        op: Arc::new(Op::Repeat(repeat)),
        inputs,
        outputs,
    }
}

/// Copies steps with new values, as each value is defined only once.
struct Renamer<'a, 'p> {
    values: &'a mut Values<'p>,
    new_ids: FxHashMap<ValueId, ValueId>,
}

impl Renamer<'_, '_> {
    fn one(&mut self, id: ValueId) -> ValueId {
        let new = || {
            self.values
                .add_like(id, "", self.values.spreads[id].clone())
        };
        *self.new_ids.entry(id).or_insert_with(new)
    }

    fn all(&mut self, ids: &[ValueId]) -> Vec<ValueId> {
        ids.iter().map(|&id| self.one(id)).collect()
    }

    fn block(&mut self, block: &Block) -> Block {
        let inputs = self.all(&block.inputs);
        let steps = block.steps.iter().map(|step| self.step(step)).collect();
        Block {
            inputs,
            steps,
            outputs: self.all(&block.outputs),
        }
    }

    fn step(&mut self, step: &Step) -> Step {
        // No other step with blocks is in a loop that can be fused.
        let op = match &*step.op {
            Op::Repeat(repeat) => {
                let pass_number = repeat.pass_number.clone().map(|number| PassNumber {
                    value: self.one(number.value),
                    ..number
                });
                Arc::new(Op::Repeat(Repeat {
                    pass_number,
                    ..repeat.with_body(self.block(&repeat.body))
                }))
            }
            _ => step.op.clone(),
        };
        Step {
            id: step.id,
            op,
            inputs: self.all(&step.inputs),
            outputs: self.all(&step.outputs),
        }
    }
}
