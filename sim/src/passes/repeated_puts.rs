//! A put that repeats an earlier one, whose result is still there, becomes a copy of that within each tile.
//!
//! Puts that share an exchange need no such help: the exchange sends equal bytes once.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Values;
use crate::program::{Block, Op, Step, ValueId};

pub(super) fn copy_locally(block: &Block, values: &mut Values) -> Option<Block> {
    // What each reshaped value is a reshape of, the first result of each put, and the values that are known to have
    // arrived.
    let mut sources = FxHashMap::default();
    let mut firsts = FxHashMap::default();
    let mut arrived = FxHashSet::<ValueId>::default();
    let mut repeats = Vec::new();
    for (index, step) in block.steps.iter().enumerate() {
        let source = step
            .inputs
            .first()
            .map(|operand| *sources.get(operand).unwrap_or(operand));
        match (&*step.op, source) {
            (Op::Reshape { .. }, Some(source)) => drop(sources.insert(step.outputs[0], source)),
            (Op::Map(_), _) => arrived.extend(&step.inputs),
            (Op::Put { tiles, replicated }, Some(source))
                if values.spreads[source].spreads_to(tiles) =>
            {
                let result = step.outputs[0];
                let first = *firsts.entry((source, tiles, replicated)).or_insert(result);
                if arrived.contains(&first) && values.ty(first) == values.ty(result) {
                    repeats.push((index, first, tiles));
                }
            }
            _ => {}
        }
    }
    if repeats.is_empty() {
        return None;
    }

    // Keeping the first result any longer would cost memory.
    let mut last_uses = FxHashMap::default();
    for (index, step) in block.steps.iter().enumerate() {
        last_uses.extend(step.inputs.iter().map(|&operand| (operand, index)));
    }
    last_uses.extend(block.outputs.iter().map(|&output| (output, usize::MAX)));
    repeats.retain(|(index, first, _)| last_uses[first] > *index);
    let mut steps = (!repeats.is_empty()).then(|| block.steps.clone())?;
    for (index, first, tiles) in repeats {
        let op = Arc::new(Op::Put {
            tiles: tiles.clone(),
            replicated: false,
        });
        steps[index] = Step {
            op,
            inputs: vec![first],
            ..steps[index].clone()
        };
    }
    Some(block.with_steps(steps))
}
