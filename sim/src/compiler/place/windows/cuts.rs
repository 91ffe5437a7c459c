//! The cuts in which the vertices for windows take their operands and leave their results.

use super::super::cut::Cut;
use super::split::{Parts, Split};
use crate::program::Digit;
use crate::vertex::builtin::windows::{Axis, Method, Sweep};

/// The lengths of the inner digits of a [result](Split::result_cut).
pub fn result_lengths(sweep: &Sweep) -> Vec<usize> {
    result_digits(sweep)
        .iter()
        .map(|digit| digit.length)
        .collect()
}

fn along_axes(sweep: &Sweep, length: impl Fn(&Axis) -> usize) -> Vec<Digit> {
    sweep
        .axes
        .iter()
        .enumerate()
        .map(|(number, axis)| Digit::new(number, 1, length(axis)))
        .collect()
}

/// The digits of so many channels along an axis: that of their blocks, and that within a block.
fn in_blocks(axis: usize, channels: usize, block: usize) -> [Digit; 2] {
    [
        Digit::new(axis, block, channels / block),
        Digit::new(axis, 1, block),
    ]
}

fn result_digits(sweep: &Sweep) -> Vec<Digit> {
    let rank = sweep.axes.len();
    let groups = Digit::new(rank, 1, sweep.groups);
    let [blocks, outputs] = in_blocks(rank + 1, sweep.outputs, sweep.method.output_block());
    let positions = along_axes(sweep, |axis| axis.outputs);
    match sweep.method {
        Method::Unit(_) => [&[groups, blocks], &positions[..], &[outputs]].concat(),
        _ => [&positions[..], &[blocks, groups]].concat(),
    }
}

impl Split {
    /// The digits that number the instances, for an array that has its inputs and its outputs along these axes, if at
    /// all. `block` gives its block's length along an axis of the field, if the parts of that differ in it.
    fn outer(
        &self,
        inputs: Option<usize>,
        outputs: Option<usize>,
        block: impl Fn(Parts, Axis) -> Option<usize>,
    ) -> Vec<Digit> {
        let sweep = &self.sweep;
        let digit = |place: Option<(usize, usize)>, count| {
            place.map_or(Digit::copies(count), |(axis, block)| {
                Digit::new(axis, block, count)
            })
        };
        let mut outer = vec![
            Digit::new(sweep.axes.len(), sweep.groups, self.group_parts),
            digit(inputs.zip(Some(sweep.inputs)), self.input_parts),
        ];
        for (number, (&parts, &axis)) in self.parts.iter().zip(&sweep.axes).enumerate() {
            outer.push(digit(Some(number).zip(block(parts, axis)), parts.count));
        }
        outer.push(digit(outputs.zip(Some(sweep.outputs)), self.output_parts));
        outer
    }

    /// For `[batch, field.., groups, inputs]`, with the boxes along each axis one after another.
    pub fn box_cut(&self, shape: &[usize]) -> Cut {
        let sweep = &self.sweep;
        let rank = sweep.axes.len();
        let groups = Digit::new(rank, 1, sweep.groups);
        let [blocks, inputs] = in_blocks(
            rank + 1,
            sweep.inputs,
            sweep.method.input_block(sweep.inputs),
        );
        let positions = along_axes(sweep, |axis| axis.length);
        let inner = match sweep.method {
            Method::Unit(_) => [&[groups, blocks], &positions[..], &[inputs]].concat(),
            _ => [&positions[..], &[blocks, groups]].concat(),
        };
        Cut::new(
            shape,
            &self.outer(Some(rank + 1), None, |_, axis| Some(axis.length)),
            &inner,
        )
    }

    /// For `[1, taps.., groups, outputs, inputs]`.
    pub fn weight_cut(&self, shape: &[usize]) -> Cut {
        let sweep = &self.sweep;
        let rank = sweep.axes.len();
        let groups = Digit::new(rank, 1, sweep.groups);
        let [output_blocks, outputs] =
            in_blocks(rank + 1, sweep.outputs, sweep.method.output_block());
        let [input_blocks, inputs] = in_blocks(
            rank + 2,
            sweep.inputs,
            sweep.method.input_block(sweep.inputs),
        );
        let taps = along_axes(sweep, |axis| axis.taps);
        let inner = match sweep.method {
            Method::Unit(_) => [
                &[groups, input_blocks, output_blocks],
                &taps[..],
                &[outputs, inputs],
            ]
            .concat(),
            _ => [&taps[..], &[output_blocks, input_blocks, groups]].concat(),
        };
        let outer = self.outer(Some(rank + 2), Some(rank + 1), |parts, axis| {
            parts.are_of_taps.then_some(axis.taps)
        });
        Cut::new(shape, &outer, &inner)
    }

    /// For `[batch, field.., groups, outputs]`. Its copies are partials.
    pub fn result_cut(&self, shape: &[usize]) -> Cut {
        let outputs = self.sweep.axes.len() + 1;
        let outer = self.outer(None, Some(outputs), |parts, axis| {
            (!parts.are_of_taps).then_some(axis.outputs)
        });
        Cut {
            shape: shape.into(),
            outer,
            inner: result_digits(&self.sweep),
        }
    }
}
