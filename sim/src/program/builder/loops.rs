//! The builder's loops of a known number of passes.

use quartile_core::DataType;

use super::blocks::{Head, OpenStep};
use super::{BuildErrorKind, Built, ProgramBuilder};
use crate::TensorType;
use crate::program::labels::BlockName;
use crate::program::{Op, PassNumber, Repeat, Tiles, ValueId};

const TITLE: &str = "repeat";

/// A `repeat` that may do all that JAX's `scan` does. `T` is [`ValueId`] for a [`ProgramBuilder`], and
/// [`Tensor`](crate::Tensor) for a [`Graph`](crate::Graph).
#[derive(Clone, Debug)]
#[must_use]
pub struct Scan<T> {
    pub(crate) count: u64,
    /// Those carried, and then those sliced.
    pub(crate) operands: Vec<T>,
    carried: usize,
    reverse: bool,
    pub(crate) number_tiles: Option<Vec<usize>>,
}

impl<T> Scan<T> {
    /// A loop of `count` passes, with the first values of those that it carries.
    pub fn new(count: u64, carried: impl IntoIterator<Item = T>) -> Self {
        let operands: Vec<_> = carried.into_iter().collect();
        Self {
            count,
            carried: operands.len(),
            operands,
            reverse: false,
            number_tiles: None,
        }
    }

    /// Gives each pass one index of axis 0 of these, whose length must be the count.
    ///
    /// An exchange cannot depend on the pass. So each tile that has a part of the first slice must have that part
    /// of them all, and gets them before the loop if it does not. A stack on the host stays there.
    pub fn slicing(mut self, stacks: impl IntoIterator<Item = T>) -> Self {
        self.operands.extend(stacks);
        self
    }

    /// Gives the body the number of the pass, from 0, as an `int32` on each of these tiles.
    pub fn numbered_on(self, tiles: impl IntoIterator<Item = usize>) -> Self {
        Self {
            number_tiles: Some(tiles.into_iter().collect()),
            ..self
        }
    }

    /// Takes slices, and stacks results, from the last index to the first. Pass numbers still rise.
    pub fn reversed(self, reverse: bool) -> Self {
        Self { reverse, ..self }
    }

    /// This loop, with other handles for its operands.
    pub(crate) fn with_operands<U>(&self, operands: Vec<U>) -> Scan<U> {
        Scan {
            count: self.count,
            operands,
            carried: self.carried,
            reverse: self.reverse,
            number_tiles: self.number_tiles.clone(),
        }
    }
}

/// What the body of a [`Scan`] gets.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pass<T> {
    /// The carried values.
    pub carried: Vec<T>,
    /// This pass's slice of each stack.
    pub slices: Vec<T>,
    /// The number of the pass, if it was asked for.
    pub number: Option<T>,
}

impl ProgramBuilder {
    /// Begins a loop of `count` passes, and returns the carried values as its body sees them.
    pub fn begin_repeat(&mut self, count: u64, carried: &[ValueId]) -> Built<Vec<ValueId>> {
        Ok(self
            .begin_scan(&Scan::new(count, carried.iter().copied()))?
            .carried)
    }

    /// Begins a loop that may also slice its operands and number its passes.
    pub fn begin_scan(&mut self, scan: &Scan<ValueId>) -> Built<Pass<ValueId>> {
        let operands = self.reach_all(TITLE, &scan.operands)?;
        let tiles = scan
            .number_tiles
            .clone()
            .map(|tiles| self.tiles(TITLE, tiles))
            .transpose()?;
        let head = Repeat {
            count: scan.count,
            carried: scan.carried,
            sliced: operands.len() - scan.carried,
            reverse: scan.reverse,
            ..Repeat::default()
        };
        let (mut carried, number) = self.begin_loop(head, operands, tiles)?;
        let slices = carried.split_off(scan.carried);
        Ok(Pass {
            carried,
            slices,
            number,
        })
    }

    /// Returns the body's input for each operand, and the pass number if it has tiles.
    pub(crate) fn begin_loop(
        &mut self,
        head: Repeat,
        operands: Vec<ValueId>,
        number_tiles: Option<Tiles>,
    ) -> Built<(Vec<ValueId>, Option<ValueId>)> {
        let count = head.count;
        let mut types = self.types_of(&operands);
        for index in head.slices() {
            let stack = &mut types[index];
            if stack
                .shape
                .first()
                .is_none_or(|&length| length as u64 != count)
            {
                let name = self.name(operands[index]);
                let message = format!(
                    "`{name}` is {stack}, but axis 0 must have one slice for each of {count} passes"
                );
                return Err(self.refuse(BuildErrorKind::Operands, TITLE, message));
            }
            *stack = stack.row();
        }
        if number_tiles.is_some() && i32::try_from(count.saturating_sub(1)).is_err() {
            let message = format!("{count} passes are too many to number with an int32");
            return Err(self.refuse(BuildErrorKind::Parameters, TITLE, message));
        }

        let inputs = self.begin(Head::Repeat(head), BlockName::Only, operands, types)?;
        let Some(tiles) = number_tiles else {
            return Ok((inputs, None));
        };
        let value = self.new_value(
            TensorType::new(DataType::Int32, &[tiles.len()]),
            self.current_block_id(),
        );
        if let Some(OpenStep {
            head: Head::Repeat(head),
            ..
        }) = self.open.last_mut()
        {
            head.pass_number = Some(PassNumber { value, tiles });
        }
        Ok((inputs, Some(value)))
    }

    /// Ends the body with the carried values for the next pass, and then any values to stack. Returns the carried
    /// values of the last pass, and then the stacks, which have the passes along a new axis 0.
    pub fn end_repeat(&mut self, results: &[ValueId]) -> Built<Vec<ValueId>> {
        if let Some(OpenStep {
            head: Head::Repeat(head),
            ..
        }) = self.open.last()
            && results.len() < head.carried
        {
            let message = format!(
                "the loop carries {}, but its body gives {}",
                head.carried,
                results.len()
            );
            return Err(self.refuse(BuildErrorKind::Operands, TITLE, message));
        }
        self.end(TITLE, results, |open| match &open.head {
            Head::Repeat(head) => Some(Op::Repeat(head.with_body(open.block.clone()))),
            _ => None,
        })
    }
}
