//! Rewrites of a program that may make it quicker. None changes a vertex, a result, or the order of the steps on
//! any one tile. The planner tries the program both ways, so none can make it slower or too large either.

mod fetches;
mod joined_loops;
mod order;
mod repeated_puts;
mod spread;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::spread::{Spread, Spreads};
use crate::TensorType;
use crate::program::{Block, Op, Program, Step, ValueId};

/// The values of the program that is being rewritten, and those that the passes have added.
struct Values<'p> {
    program: &'p Program,
    added: Vec<(String, TensorType)>,
    spreads: Spreads,
}

impl Values<'_> {
    fn name_and_type(&self, id: ValueId) -> (&str, &TensorType) {
        match id.index().checked_sub(self.program.value_ids().len()) {
            Some(index) => (&self.added[index].0, &self.added[index].1),
            None => (self.program.name(id), self.program.ty(id)),
        }
    }

    fn ty(&self, id: ValueId) -> &TensorType {
        self.name_and_type(id).1
    }

    /// A new value with the type of another, and its name with a suffix.
    fn add_like(&mut self, id: ValueId, suffix: &str, spread: Spread) -> ValueId {
        let (name, ty) = self.name_and_type(id);
        self.added.push((format!("{name}{suffix}"), ty.clone()));
        self.spreads.push(spread)
    }
}

/// The rewritten program, or `None` if there is nothing to gain.
pub(crate) fn rewrite(program: &Program) -> Option<Program> {
    let mut values = Values {
        program,
        added: Vec::new(),
        spreads: Spreads::of(program),
    };
    let main = rewrite_block(&program.main, &mut values)?;
    Some(program.rewritten(main, values.added))
}

fn rewrite_block(block: &Block, values: &mut Values) -> Option<Block> {
    let mut rewritten = None;
    for pass in [rewrite_inner_blocks, repeated_puts::copy_locally, overlap] {
        rewritten = pass(rewritten.as_ref().unwrap_or(block), values).or(rewritten);
    }
    rewritten
}

/// Lets work on different tiles share exchanges.
fn overlap(block: &Block, values: &mut Values) -> Option<Block> {
    let fetching = fetches::make_explicit(block, values);
    let rounds = order::rounds(fetching.as_ref().unwrap_or(block), values)?;
    let mut steps = Vec::new();
    for round in rounds {
        steps.extend(round.steps);
        steps.extend(joined_loops::run_together(round.loops, values));
    }
    Some(block.with_steps(steps))
}

fn rewrite_inner_blocks(block: &Block, values: &mut Values) -> Option<Block> {
    let mut steps = None;
    for (index, step) in block.steps.iter().enumerate() {
        let inner: Vec<_> = step
            .op
            .blocks()
            .iter()
            .map(|inner| rewrite_block(inner, values))
            .collect();
        if inner.iter().any(Option::is_some) {
            let blocks = inner
                .into_iter()
                .zip(step.op.blocks())
                .map(|(new, old)| new.unwrap_or_else(|| old.clone()));
            let op = Op::with_blocks(&step.op, blocks.collect());
            steps.get_or_insert_with(|| block.steps.clone())[index] = Step { op, ..step.clone() };
        }
    }
    steps.map(|steps| block.with_steps(steps))
}

impl Block {
    fn with_steps(&self, steps: Vec<Step>) -> Self {
        Self {
            inputs: self.inputs.clone(),
            steps,
            outputs: self.outputs.clone(),
        }
    }
}

impl Op {
    /// An operation with other blocks, one for each of its own.
    fn with_blocks(op: &Arc<Self>, mut blocks: Vec<Block>) -> Arc<Self> {
        Arc::new(match &**op {
            Self::Repeat(repeat) => Self::Repeat(repeat.with_body(blocks.swap_remove(0))),
            Self::While { passes, .. } => {
                let body = blocks.swap_remove(1);
                Self::While {
                    blocks: [blocks.swap_remove(0), body],
                    passes: *passes,
                }
            }
            Self::Switch { .. } => Self::Switch { branches: blocks },
            _ => return op.clone(),
        })
    }
}
