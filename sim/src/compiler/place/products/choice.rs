//! Choosing a product's split and tiles, by the memory that is left and by where its operands lie.

use super::super::Placer;
use super::super::array::{Array, Role, Source, Storage};
use super::super::chip::Layout;
use super::panels::Panels;
use super::split::{COLUMNS, Problem, ROWS, Split, Stationary, opposite};
use crate::compiler::ir::Product;
use crate::program::Tiles;
use crate::{Error, Result, TensorType};

/// A product that a split is wanted for.
#[derive(Clone, Copy)]
pub struct Wanted<'p> {
    pub product: &'p Product,
    pub types: [&'p TensorType; 2],
    /// Those of its operands that are still on the host.
    pub arriving_bytes: usize,
    pub is_wanted_transposed: bool,
}

impl Placer {
    /// Gives a stationary operand that has no home yet the one that a product will want, if it can stay there.
    pub fn claim(&mut self, wanted: Wanted, side: usize, operand: &Array) -> Result<()> {
        if let Some((_, layout)) = self.stationary_split(wanted, side, operand) {
            self.settle(operand, Some(&layout))?;
        }
        Ok(())
    }

    pub(super) fn choose_split(
        &mut self,
        wanted: Wanted,
        operands: &[Array],
    ) -> Result<(Split, Tiles)> {
        let types = wanted.types;
        let larger = if types[ROWS].bytes() > types[COLUMNS].bytes() {
            ROWS
        } else {
            COLUMNS
        };
        for side in [larger, opposite(larger)] {
            if let Some((split, layout)) = self.stationary_split(wanted, side, &operands[side]) {
                return Ok((split, layout.tiles));
            }
        }
        let split = self.best_split(wanted, None).ok_or_else(|| {
            Error::invalid(format!(
                "a product of {} by the transpose of {} is many times too large for the tiles",
                types[0], types[1]
            ))
        })?;
        Ok((
            split,
            self.chip
                .take(types[0].shape[0] * split.instances(), usize::MAX),
        ))
    }

    /// The best split, and the layout of one operand in it, if that operand can lie so for good.
    fn stationary_split(
        &mut self,
        wanted: Wanted,
        side: usize,
        operand: &Array,
    ) -> Option<(Split, Layout)> {
        let stack = match &operand.base().storage {
            Storage::Source {
                source: Source::Input(input),
                ..
            } if input.role != Role::Carried => input.role.stacked(),
            &Storage::Source {
                source: Source::Host { value, .. },
                ..
            } if self.b.depth_of(value) < self.b.depth() => 1,
            _ => return None,
        };
        let room = self.room_for(operand, stack);
        let stationary = Stationary {
            side,
            most_bytes_each: room.on_each_tile,
            most_bytes: room.with_padding,
        };
        let split = self.best_split(wanted, Some(stationary))?;
        let problem = self.problem(wanted, Some(stationary));
        let problem = if split.is_transposed {
            problem.transposed()
        } else {
            problem
        };
        let panels = Panels {
            split,
            form: problem.form,
            batch: problem.batch,
        };
        let cut = panels.operand_cut(problem.stationary_side(split)?, operand.shape());
        let layout = match operand.unsettled() {
            Some(_) => self.chip.lay_out(cut, operand.element_bytes()),
            None => operand
                .found()
                .filter(|found| found.cut == cut.canonical())?
                .blocks
                .layout
                .with_cut(cut),
        };
        Some((split, layout))
    }

    fn problem(&self, wanted: Wanted, stationary: Option<Stationary>) -> Problem {
        let Wanted {
            product,
            types: [left, right],
            ..
        } = wanted;
        Problem {
            batch: left.shape[0],
            lengths: [left.shape[1], right.shape[1], left.shape[2]],
            form: product.form,
            right: if product.form.takes_fp8() {
                product.form.operand
            } else {
                right.dtype
            },
            device: self.chip.device,
            tiles: self.chip.tiles(),
            working_bytes: self.chip.most_working_bytes(),
            stationary,
            is_wanted_transposed: wanted.is_wanted_transposed,
        }
    }

    fn best_split(&mut self, wanted: Wanted, stationary: Option<Stationary>) -> Option<Split> {
        let roomy = self.problem(wanted, stationary);
        let split = *self
            .splits
            .entry(roomy)
            .or_insert_with(|| roomy.best_split());
        let result = TensorType::new(
            wanted.product.result,
            &[roomy.batch, roomy.lengths[ROWS], roomy.lengths[COLUMNS]],
        );
        let Some(working_bytes) = self
            .chip
            .working_bytes(result.bytes() + wanted.arriving_bytes)
        else {
            return split;
        };
        let tight = Problem {
            working_bytes,
            ..roomy
        };
        match split {
            Some(split) if split.working_bytes > tight.working_bytes => *self
                .splits
                .entry(tight)
                .or_insert_with(|| tight.best_split()),
            _ => split,
        }
    }
}
