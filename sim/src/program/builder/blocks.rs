//! The blocks that are open, and how a value from outside gets into one.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{BuildErrorKind, Built, ProgramBuilder};
use crate::limits;
use crate::program::labels::{BlockName, Position};
use crate::program::{Block, Op, Repeat, StepId, StepInfo, ValueId};
use crate::{BuildError, TensorType};

/// Tells a block from every other, past and present.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BlockId {
    /// The number of steps around it.
    depth: u32,
    serial: u32,
}

impl BlockId {
    pub const MAIN: Self = Self {
        depth: 0,
        serial: 0,
    };
}

/// What is known of a step before its blocks are.
#[derive(Clone, Debug)]
pub(super) enum Head {
    /// With an empty body.
    Repeat(Repeat),
    /// With the number of values that it carries.
    While {
        carried: usize,
    },
    Switch {
        index: ValueId,
    },
}

impl Head {
    fn title(&self) -> &'static str {
        match self {
            Self::Repeat(_) => "repeat",
            Self::While { .. } => "while",
            Self::Switch { .. } => "switch",
        }
    }
}

/// A step whose blocks are being built.
#[derive(Clone, Debug)]
pub(super) struct OpenStep {
    id: StepId,
    pub head: Head,
    /// Its own operands, and then the outer values that its blocks have used.
    pub operands: Vec<ValueId>,
    /// The place of each of the latter in that list.
    captured: FxHashMap<ValueId, usize>,
    /// The blocks before the current one.
    pub earlier: Vec<(BlockId, Block)>,
    block_id: BlockId,
    pub block_name: BlockName,
    /// The current block, which has an input for each operand.
    pub block: Block,
}

impl OpenStep {
    /// Drops the outer values that were captured after it had this many operands.
    pub fn release_from(&mut self, operands: usize) {
        self.captured.retain(|_, index| *index < operands);
        self.operands.truncate(operands);
        self.block.inputs.truncate(operands);
    }

    /// All its blocks, the current one last.
    pub fn blocks(&self) -> Vec<Block> {
        let earlier = self.earlier.iter().map(|(_, block)| block);
        earlier.chain([&self.block]).cloned().collect()
    }
}

impl ProgramBuilder {
    pub(super) fn types_of(&self, values: &[ValueId]) -> Vec<TensorType> {
        values.iter().map(|&value| self.ty(value).clone()).collect()
    }
    /// Drops the innermost step that has begun and not ended, with all the steps in it.
    pub fn abandon(&mut self) {
        self.open.pop();
    }

    pub(crate) fn is_nested(&self) -> bool {
        !self.open.is_empty()
    }

    /// The operands of the step that was added last.
    pub(crate) fn last_operands(&mut self) -> Vec<ValueId> {
        self.current_block()
            .steps
            .last()
            .map_or(Vec::new(), |step| step.inputs.clone())
    }

    pub(super) fn current_block(&mut self) -> &mut Block {
        self.open
            .last_mut()
            .map_or(&mut self.main, |open| &mut open.block)
    }

    pub(super) fn current_block_id(&self) -> BlockId {
        self.open.last().map_or(BlockId::MAIN, |open| open.block_id)
    }

    pub(in crate::program) fn next_position(&self) -> Position {
        match self.open.last() {
            Some(open) => Position {
                parent: Some(open.id),
                block: open.block_name,
                index: open.block.steps.len(),
            },
            None => Position {
                parent: None,
                block: BlockName::Only,
                index: self.main.steps.len(),
            },
        }
    }

    /// The block that a value belongs to, if that is still open.
    fn block_of(&self, value: ValueId) -> Option<&Block> {
        let owner = self.owners[value.index()];
        let Some(level) = (owner.depth as usize).checked_sub(1) else {
            return Some(&self.main);
        };
        let open = self.open.get(level).filter(|open| open.block_id == owner)?;
        Some(&open.block)
    }

    /// These values as the current block knows them.
    pub(crate) fn reach_all(&mut self, title: &str, values: &[ValueId]) -> Built<Vec<ValueId>> {
        values
            .iter()
            .map(|&value| self.reach(title, value))
            .collect()
    }

    /// A value from outside becomes a further operand of each step between its block and the current one.
    fn reach(&mut self, title: &str, mut value: ValueId) -> Built<ValueId> {
        self.tensor_type(value)?;
        let depth = self.owners[value.index()].depth as usize;
        if self.block_of(value).is_none() {
            let name = self.name(value);
            let message = format!(
                "`{name}` was made in a loop or a branch, and exists only there; return it from that block"
            );
            return Err(self.refuse(BuildErrorKind::UnknownValue, title, message));
        }
        for level in depth..self.open.len() {
            value = self.capture(level, value);
        }
        Ok(value)
    }

    fn capture(&mut self, level: usize, outer: ValueId) -> ValueId {
        let open = &mut self.open[level];
        if let Some(&index) = open.captured.get(&outer) {
            return open.block.inputs[index];
        }
        open.captured.insert(outer, open.operands.len());
        open.operands.push(outer);
        let block_id = open.block_id;
        let inner = self.stand_in(outer, block_id);

        self.open[level].block.inputs.push(inner);
        inner
    }

    /// An input of a block that has the type of an outer value and, where names are not reused, its name.
    fn stand_in(&mut self, outer: ValueId, block: BlockId) -> ValueId {
        let inner = self.new_value(self.ty(outer).clone(), block);
        if self.leaves_unnamed {
            self.set_name(inner, self.name(outer).into());
        } else {
            self.name_after(inner, outer);
        }
        inner
    }

    /// So that reports show a block's input under the name that it has outside.
    fn name_after(&mut self, inner: ValueId, outer: ValueId) {
        if let Some(stem) = self
            .name(outer)
            .split('%')
            .next()
            .filter(|stem| !stem.is_empty())
        {
            self.set_name(inner, format!("{stem}%in{}", inner.index()));
        }
    }

    /// Begins a step and its first block, which has an input of each of these types, one for each operand.
    pub(super) fn begin(
        &mut self,
        head: Head,
        block_name: BlockName,
        operands: Vec<ValueId>,
        types: Vec<TensorType>,
    ) -> Built<Vec<ValueId>> {
        let title = head.title();
        if self.open.len() >= limits::LOOP_DEPTH {
            let message = format!("`{title}` nests more than {} deep", limits::LOOP_DEPTH);
            return Err(self.refuse(BuildErrorKind::Limit, title, message));
        }
        let id = self.new_label(title)?;
        let block_id = self.new_block_id(self.open.len() + 1);
        let inputs: Vec<_> = types
            .into_iter()
            .map(|ty| self.new_value(ty, block_id))
            .collect();
        if !self.leaves_unnamed {
            for (&inner, &outer) in inputs.iter().zip(&operands) {
                self.name_after(inner, outer);
            }
        }
        let block = Block {
            inputs: inputs.clone(),
            ..Block::default()
        };
        self.open.push(OpenStep {
            id,
            head,
            operands,
            captured: FxHashMap::default(),
            earlier: Vec::new(),
            block_id,
            block_name,
            block,
        });
        Ok(inputs)
    }

    /// Ends the current block with these outputs, and begins the one that `next_name` says comes after it. Returns
    /// its inputs.
    pub(super) fn next_block(
        &mut self,
        title: &str,
        outputs: &[ValueId],
        next_name: impl FnOnce(BlockName) -> Option<BlockName>,
    ) -> Built<Vec<ValueId>> {
        let name = self
            .open
            .last()
            .and_then(|open| next_name(open.block_name))
            .ok_or_else(|| self.not_open(title))?;
        let outputs = self.reach_all(title, outputs)?;
        let block_id = self.new_block_id(self.open.len());
        let mut open = self.open.pop().ok_or_else(|| self.not_open(title))?;
        let inputs: Vec<_> = open
            .operands
            .iter()
            .map(|&outer| self.stand_in(outer, block_id))
            .collect();

        let ended = std::mem::replace(
            &mut open.block,
            Block {
                inputs: inputs.clone(),
                ..Block::default()
            },
        );
        open.earlier
            .push((open.block_id, Block { outputs, ..ended }));
        self.open.push(OpenStep {
            block_id,
            block_name: name,
            ..open
        });
        Ok(inputs)
    }

    fn new_block_id(&mut self, depth: usize) -> BlockId {
        self.blocks_opened += 1;
        BlockId {
            depth: depth as u32,
            serial: self.blocks_opened,
        }
    }

    /// Ends the current block with these outputs, and with it the step that `complete` makes an operation of.
    /// If that is refused, the step stays open.
    pub(super) fn end(
        &mut self,
        title: &str,
        outputs: &[ValueId],
        complete: impl FnOnce(&OpenStep) -> Option<Op>,
    ) -> Built<Vec<ValueId>> {
        let outputs = self.reach_all(title, outputs)?;
        let Some(mut open) = self.open.pop() else {
            return Err(self.not_open(title));
        };
        open.block.outputs = outputs;
        // Every block takes every operand, also those that only a later one uses.
        for (id, block) in &mut open.earlier {
            let unused = &open.operands[block.inputs.len()..];
            block
                .inputs
                .extend(unused.iter().map(|&outer| self.stand_in(outer, *id)));
        }
        let Some(op) = complete(&open) else {
            self.open.push(open);
            return Err(self.not_open(title));
        };
        let mut inputs = open.operands.clone();
        if let Head::Switch { index } = open.head {
            inputs.insert(0, index);
        }
        match self.result_types(&op, &inputs) {
            Ok(types) => Ok(self.append(open.id, Arc::new(op), inputs, types)),
            Err(error) => {
                let site = self.labels[open.id.index()].site.clone();
                let refused = self.refuse(BuildErrorKind::Operands, title, error);
                self.open.push(open);
                Err(BuildError {
                    step: StepInfo {
                        site,
                        ..refused.step
                    },
                    ..refused
                })
            }
        }
    }

    pub(super) fn not_open(&self, title: &str) -> BuildError {
        self.refuse(
            BuildErrorKind::Nesting,
            title,
            format!("the innermost open block is not the right part of a `{title}`"),
        )
    }
}
