//! The builder's steps that go by a value: `while` and `switch`.

use super::blocks::{Head, OpenStep};
use super::{Built, ProgramBuilder};
use crate::program::labels::BlockName;
use crate::program::{Op, Passes, ValueId};

impl ProgramBuilder {
    /// Begins the condition of a `while`, and returns the carried values as that sees them.
    pub fn begin_while(&mut self, carried: &[ValueId]) -> Built<Vec<ValueId>> {
        let operands = self.reach_all("while", carried)?;
        let types = self.types_of(&operands);
        self.begin(
            Head::While {
                carried: carried.len(),
            },
            BlockName::Condition,
            operands,
            types,
        )
    }

    /// Ends the condition with one bool or integer, which is not zero while the loop is to go on. Begins the body,
    /// and returns the carried values as that sees them.
    pub fn begin_while_body(&mut self, predicate: ValueId) -> Built<Vec<ValueId>> {
        let next_name = |name| (name == BlockName::Condition).then_some(BlockName::Body);
        let mut inputs = self.next_block("while", &[predicate], next_name)?;
        if let Some(OpenStep {
            head: Head::While { carried },
            ..
        }) = self.open.last()
        {
            inputs.truncate(*carried);
        }
        Ok(inputs)
    }

    /// Ends the body with the values for the next pass, and returns those at which the condition fails. A report
    /// that is made without a run takes the body to run `expected_count` times.
    pub fn end_while(&mut self, carried: &[ValueId], expected_count: u64) -> Built<Vec<ValueId>> {
        self.end_while_with(
            carried,
            Passes {
                expected: expected_count,
                is_counted: false,
            },
        )
    }

    /// As [`Self::end_while`], for a condition that gives the number of passes, and uses no carried value.
    /// The tiles are told that once, and need no exchange for each pass.
    pub fn end_counted_while(
        &mut self,
        carried: &[ValueId],
        expected_count: u64,
    ) -> Built<Vec<ValueId>> {
        self.end_while_with(
            carried,
            Passes {
                expected: expected_count,
                is_counted: true,
            },
        )
    }

    pub(crate) fn end_while_with(
        &mut self,
        carried: &[ValueId],
        passes: Passes,
    ) -> Built<Vec<ValueId>> {
        self.end("while", carried, |open| {
            let blocks = open
                .blocks()
                .try_into()
                .ok()
                .filter(|_| open.block_name == BlockName::Body)?;
            Some(Op::While { blocks, passes })
        })
    }

    /// Begins branch 0 of a `switch` on one bool or integer. An index that is out of range takes the nearest
    /// branch, as in JAX.
    pub fn begin_switch(&mut self, index: ValueId) -> Built<()> {
        self.begin_switch_with(index, &[]).map(drop)
    }

    /// As [`Self::begin_switch`], with operands that every branch has as inputs. Returns those of the first.
    pub(crate) fn begin_switch_with(
        &mut self,
        index: ValueId,
        operands: &[ValueId],
    ) -> Built<Vec<ValueId>> {
        let index = self.reach_all("switch", &[index])?[0];
        let types = self.types_of(operands);
        self.begin(
            Head::Switch { index },
            BlockName::Branch(0),
            operands.into(),
            types,
        )
    }

    /// Ends a branch with its results, and begins the next.
    pub fn next_branch(&mut self, results: &[ValueId]) -> Built<()> {
        self.next_branch_with_inputs(results).map(drop)
    }

    pub(crate) fn next_branch_with_inputs(&mut self, results: &[ValueId]) -> Built<Vec<ValueId>> {
        self.next_block("switch", results, |name| match name {
            BlockName::Branch(branch) => Some(BlockName::Branch(branch + 1)),
            _ => None,
        })
    }

    /// Ends the last branch with its results, and returns those of the branch that is taken. All branches must give
    /// the same types.
    pub fn end_switch(&mut self, results: &[ValueId]) -> Built<Vec<ValueId>> {
        self.end("switch", results, |open| {
            matches!(open.head, Head::Switch { .. }).then(|| Op::Switch {
                branches: open.blocks(),
            })
        })
    }
}
