//! Splitting an operation over time, when a tile has no room for its part of all of it.

use super::Placer;
use super::array::Array;
use super::loops::Looped;
use crate::compiler::ir::Repeat;
use crate::compiler::shapes::{inverse, leading, with_length};
use crate::{Error, Result};

/// A loop slices only stacks, so it needs a copy of its operands in bands. So few passes do without.
const MOST_UNROLLED: usize = 4;

/// An operand, and the axis of which each pass takes a band.
pub struct Banded {
    pub array: Array,
    pub axis: usize,
}

#[derive(Clone, Copy)]
pub struct Band {
    pub length: usize,
    /// What a pass needs on each tile.
    pub working_bytes: usize,
}

/// What becomes of the result of each pass.
pub enum Outcome {
    Joined {
        axis: usize,
    },
    /// The next pass gets it. This is what the first gets.
    Carried(Option<Array>),
}

/// A pass. It gets a band of each operand, and any carried array.
pub type Pass<'p> = &'p mut dyn FnMut(&mut Placer, Vec<Array>, Option<Array>) -> Result<Array>;

impl Placer {
    /// Goes through operands, of which there is at least one, in bands.
    pub fn in_bands(
        &mut self,
        operands: Vec<Banded>,
        Band {
            length: band,
            working_bytes,
        }: Band,
        outcome: Outcome,
        pass: Pass,
    ) -> Result<Array> {
        let length = operands
            .iter()
            .map(|operand| operand.array.shape()[operand.axis])
            .min()
            .unwrap_or(0);
        let (joined_axis, mut carried) = match outcome {
            Outcome::Joined { axis } => (Some(axis), None),
            Outcome::Carried(initial) => (None, initial),
        };
        if band >= length {
            return pass(
                self,
                operands.into_iter().map(|operand| operand.array).collect(),
                carried,
            );
        }
        // An operand that is still on the host arrives first, and is then copied.
        let with_copy = |Banded { array, .. }: &Banded| {
            if array.is_on_host() {
                2 * array.ty.bytes()
            } else {
                array.ty.bytes()
            }
        };
        let copy_bytes = self.chip.even_share(operands.iter().map(with_copy).sum());
        let has_room = self
            .chip
            .spare_bytes()
            .is_none_or(|spare| copy_bytes + working_bytes <= spare / 2);
        let mut parts = Vec::new();
        let mut first = 0;
        while first < length {
            let whole_bands = (length - first) / band;
            let can_loop = has_room
                && whole_bands > MOST_UNROLLED
                && (joined_axis.is_some() || carried.is_some());
            let end = if can_loop {
                first + whole_bands * band
            } else {
                length.min(first + band)
            };
            let bands = operands
                .iter()
                .map(|Banded { array, axis }| self.part(array, *axis, first..end));
            let bands = bands.collect::<Result<Vec<_>>>()?;
            let result = if can_loop {
                let stacks = bands
                    .iter()
                    .zip(&operands)
                    .map(|(array, operand)| self.as_stack(array, operand.axis, band));
                let stacks = stacks.collect::<Result<_>>()?;
                self.looped_bands(stacks, carried.take(), joined_axis, pass)?
            } else {
                pass(self, bands, carried.take())?
            };
            // Partials would wait for their sum in memory.
            let result = self.summed_up(&result)?;
            match joined_axis {
                Some(_) => parts.push(result),
                None => carried = Some(result),
            }
            first = end;
        }
        match joined_axis {
            Some(axis) => self.concatenate(&parts, axis),
            None => carried.ok_or_else(|| Error::Bug("there were no bands".into())),
        }
    }

    /// With its bands along a new first axis.
    fn as_stack(&mut self, x: &Array, axis: usize, band: usize) -> Result<Array> {
        let shape = x.shape();
        let by_band = self.reshape(
            x,
            &[
                &shape[..axis],
                &[shape[axis] / band, band],
                &shape[axis + 1..],
            ]
            .concat(),
        )?;
        self.transpose(&by_band, &leading(axis, shape.len() + 1))
    }

    fn looped_bands(
        &mut self,
        stacks: Vec<Array>,
        carried: Option<Array>,
        joined_axis: Option<usize>,
        pass: Pass,
    ) -> Result<Array> {
        let count = stacks[0].shape()[0];
        let head = Repeat {
            count: count as u64,
            carried: carried.iter().len(),
            ..Repeat::default()
        };
        let carried = carried.into_iter().map(Looped::from).collect();
        let (open, mut inputs) = self.begin_loop(
            count,
            carried,
            stacks.into_iter().map(Looped::from).collect(),
        )?;
        let slices = inputs.split_off(head.carried);
        let result = pass(self, slices, inputs.pop())?;
        let Some(axis) = joined_axis else {
            return Ok(self
                .end_repeat(head, &open, vec![result], Vec::new())?
                .swap_remove(0));
        };
        let shape = with_length(result.shape(), axis, count * result.shape()[axis]);
        let stack = self
            .end_repeat(head, &open, Vec::new(), vec![result.into()])?
            .swap_remove(0);
        let by_band = self.transpose(&stack, &inverse(&leading(axis, shape.len() + 1)))?;
        self.reshape(&by_band, &shape)
    }
}
