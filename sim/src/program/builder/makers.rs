//! Looking back at how a value came about, for front ends that choose by that.

use super::ProgramBuilder;
use crate::program::{Step, Tiles, ValueId};

#[derive(Clone, Copy, Debug)]
pub(super) enum Maker {
    /// It is an input of the program or of a block.
    None,
    /// The step with this index in the value's own block.
    Step(u32),
    /// It stands for this value of the block around its own.
    Captured(ValueId),
}

impl ProgramBuilder {
    /// The value itself, where this is only a block's name for it.
    pub(crate) fn uncaptured(&self, mut value: ValueId) -> ValueId {
        while let Maker::Captured(outer) = self.makers[value.index()] {
            value = outer;
        }
        value
    }

    /// The step that made a value, if that is in reach.
    pub(crate) fn maker(&self, value: ValueId) -> Option<&Step> {
        match self.makers[value.index()] {
            Maker::Step(index) => self.block_of(value)?.steps.get(index as usize),
            _ => None,
        }
    }

    /// Whether the next step could use it.
    pub(crate) fn is_in_reach(&self, value: ValueId) -> bool {
        self.block_of(value).is_some()
    }

    pub(crate) fn resident_tiles(&self, value: ValueId) -> Option<&Tiles> {
        let found = self
            .residents
            .binary_search_by_key(&value, |known| self.main.inputs[known.input]);
        found
            .ok()
            .and_then(|index| self.residents[index].tiles.as_ref())
    }
}
