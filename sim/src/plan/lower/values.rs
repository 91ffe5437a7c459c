//! The values that are still to be used.

use crate::plan::value::Value;
use crate::program::{Block, Program, ValueId};

#[derive(Clone, Default)]
struct Entry {
    value: Option<Value>,
    /// How many more times it is an operand or an output.
    uses: u32,
}

pub(super) struct Values(Vec<Entry>);

impl Values {
    pub fn new(program: &Program) -> Self {
        Self(vec![Entry::default(); program.value_ids().len()])
    }

    /// Counts the uses in a block that is about to be lowered.
    pub fn expect(&mut self, block: &Block) {
        let operands = block.steps.iter().flat_map(|step| &step.inputs);
        for id in operands.chain(&block.outputs) {
            self.0[id.index()].uses += 1;
        }
    }

    /// A value that nothing uses dies at once.
    pub fn define(&mut self, id: ValueId, value: Value) {
        let entry = &mut self.0[id.index()];
        entry.value = (entry.uses > 0).then_some(value);
    }

    /// One use of each of these. After its last, a value lives only as long as the caller keeps it.
    pub fn take(&mut self, ids: &[ValueId]) -> Vec<Value> {
        let take = |id: &ValueId| {
            let entry = &mut self.0[id.index()];
            entry.uses -= 1;
            let value = if entry.uses == 0 {
                entry.value.take()
            } else {
                entry.value.clone()
            };
            value.unwrap_or_default()
        };
        ids.iter().map(take).collect()
    }
}
