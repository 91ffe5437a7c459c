//! The builder's loops.

use super::blocks::{Head, OpenStep};
use super::{Built, ProgramBuilder};
use crate::program::labels::BlockName;
use crate::program::{Op, ValueId};

impl ProgramBuilder {
    /// Begins a loop of `count` passes, and returns the carried values as its body sees them.
    pub fn begin_repeat(&mut self, count: u64, carried: &[ValueId]) -> Built<Vec<ValueId>> {
        let operands = self.reach_all("repeat", carried)?;
        let types = self.types_of(&operands);
        self.begin(Head::Repeat { count }, BlockName::Only, operands, types)
    }

    /// Ends the body with the values for the next pass, and returns those of the last.
    pub fn end_repeat(&mut self, carried: &[ValueId]) -> Built<Vec<ValueId>> {
        self.end("repeat", carried, |open: &OpenStep| {
            let Head::Repeat { count } = open.head else {
                return None;
            };
            Some(Op::Repeat {
                count,
                body: open.block.clone(),
            })
        })
    }
}
