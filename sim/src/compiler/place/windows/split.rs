//! How to share windows out over tiles. The search goes by the vertices' own cost formulas.

use super::super::EXCHANGE_CYCLES;
use super::super::fresh::useful_parts;
use super::super::partials::owners_along;
use crate::compiler::ir::Slide;
use crate::host::element_size;
use crate::vertex::builtin::reduce_add;
use crate::vertex::builtin::windows::{Axis, Method, Sweep};
use crate::{DataType, Device};

/// An array, a kernel and the chip that they are for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub method: Method,
    pub slides: Vec<Slide>,
    /// The array's length along each.
    pub lengths: Vec<usize>,
    pub groups: usize,
    pub inputs: usize,
    pub outputs: usize,
    pub device: Device,
    pub tiles: usize,
    /// What a tile can spare for its box, its weights and its partials.
    pub working_bytes: usize,
}

/// How one axis is shared out.
#[derive(Clone, Copy, Debug)]
pub struct Parts {
    pub count: usize,
    /// Whether each part has some taps of every window, and not every tap of some windows.
    pub are_of_taps: bool,
    /// The first box starts `lead` elements before the array does, and each further one `step` after that.
    pub lead: usize,
    pub step: usize,
}

/// Instances go by group, input, each axis and then output, so that neighbours share their box.
#[derive(Clone, Debug)]
pub struct Split {
    /// What one instance does.
    pub sweep: Sweep,
    pub group_parts: usize,
    pub input_parts: usize,
    pub parts: Vec<Parts>,
    pub output_parts: usize,
    pub working_bytes: usize,
}

/// What a split costs, in order of importance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Price {
    lacking_bytes: usize,
    cycles: usize,
}

/// `poplin::ReduceAdd` counts in 16 bits.
const MOST_SUMS: usize = u16::MAX as usize;

impl Split {
    /// How many instances have partials of the same results.
    fn depth_parts(&self) -> usize {
        let of_taps = self.parts.iter().filter(|parts| parts.are_of_taps);
        self.input_parts * of_taps.map(|parts| parts.count).product::<usize>()
    }
}

/// Some of an axis's windows or some of its taps, with the box that they read.
fn part_of(slide: Slide, length: usize, count: usize, are_of_taps: bool) -> (Parts, Axis) {
    let Slide {
        mut outputs,
        mut taps,
        stride,
        dilation,
        spacing,
        before,
    } = slide;
    let (own, distance) = if are_of_taps {
        (&mut taps, dilation)
    } else {
        (&mut outputs, stride)
    };
    let all = *own;
    // Every box must begin at the same place between two elements.
    let is_in_step = |own: &usize| (own * distance).is_multiple_of(spacing);
    *own = (all.div_ceil(count)..all).find(is_in_step).unwrap_or(all);
    let (count, step) = (all.div_ceil(*own), *own * distance / spacing);
    let lead = if count == 1 { 0 } else { before / spacing };
    let before = before - lead * spacing;
    let places = (outputs - 1) * stride + (taps - 1) * dilation + 1;
    let length = if count == 1 {
        length
    } else {
        places.saturating_sub(before).div_ceil(spacing).max(1)
    };
    (
        Parts {
            count,
            are_of_taps,
            lead,
            step,
        },
        Axis {
            length,
            outputs,
            taps,
            stride,
            dilation,
            spacing,
            before,
        },
    )
}

struct Search<'p> {
    problem: &'p Problem,
    /// The ways to cut each axis, in order of their number of parts.
    choices: Vec<Vec<(Parts, Axis)>>,
    current: Split,
    best: Option<(Price, Split)>,
}

impl Problem {
    /// Only the partials of floats are summed across tiles.
    fn can_split_depth(&self) -> bool {
        self.method.has_weights()
            && matches!(
                self.method.result_type(),
                DataType::Float16 | DataType::Float32
            )
    }

    fn choices(&self, slide: Slide, length: usize) -> Vec<(Parts, Axis)> {
        let are_of_taps = self.can_split_depth() && slide.taps > slide.outputs;
        let most = if are_of_taps {
            slide.taps
        } else {
            slide.outputs
        };
        let mut choices: Vec<_> = useful_parts(most, self.tiles)
            .map(|count| part_of(slide, length, count, are_of_taps))
            .collect();
        choices.dedup_by_key(|(parts, _)| parts.count);
        choices
    }

    /// The quickest split that fits in the working memory, or else the one that comes nearest to fitting.
    pub fn best_split(&self) -> Split {
        let method = self.method;
        let choices: Vec<_> = self
            .slides
            .iter()
            .zip(&self.lengths)
            .map(|(&slide, &length)| self.choices(slide, length))
            .collect();
        let (parts, axes) = choices.iter().map(|choices| choices[0]).unzip();
        let sweep = Sweep {
            method,
            axes,
            groups: self.groups,
            inputs: self.inputs,
            outputs: self.outputs,
        };
        let current = Split {
            sweep,
            group_parts: 1,
            input_parts: 1,
            parts,
            output_parts: 1,
            working_bytes: 0,
        };
        let mut search = Search {
            problem: self,
            choices,
            current,
            best: None,
        };

        // Vectors lie along the groups, but for the unit's.
        let group_block = if let Method::Unit(_) = method {
            1
        } else {
            self.groups.min(4)
        };
        let most_input_parts = if self.can_split_depth() {
            self.tiles
        } else {
            1
        };
        for (group_parts, groups) in shares(self.groups, group_block, self.tiles) {
            let tiles = self.tiles / group_parts;
            for (input_parts, inputs) in shares(
                self.inputs,
                method.input_block(self.inputs),
                tiles.min(most_input_parts),
            ) {
                for (output_parts, outputs) in
                    shares(self.outputs, method.output_block(), tiles / input_parts)
                {
                    let split = &mut search.current;
                    (split.group_parts, split.input_parts, split.output_parts) =
                        (group_parts, input_parts, output_parts);
                    (split.sweep.groups, split.sweep.inputs, split.sweep.outputs) =
                        (groups, inputs, outputs);
                    search.cut_axes(self.slides.len() - 1, tiles / input_parts / output_parts);
                }
            }
        }
        search.best.map_or(search.current, |(_, split)| split)
    }
}

/// Each useful number of parts for a length that comes in blocks, with the length of a part.
fn shares(length: usize, block: usize, most: usize) -> impl Iterator<Item = (usize, usize)> {
    let blocks = length.div_ceil(block);
    useful_parts(blocks, most).map(move |parts| (parts, blocks.div_ceil(parts) * block))
}

impl Search<'_> {
    /// Tries the axes up to this one on so many tiles.
    fn cut_axes(&mut self, axis: usize, tiles: usize) {
        let fitting = self.choices[axis].partition_point(|(parts, _)| parts.count <= tiles);
        // The batch takes all the tiles that are left, as to cut it adds no work.
        let first = if axis == 0 { fitting - 1 } else { 0 };
        for choice in first..fitting {
            let (parts, own) = self.choices[axis][choice];
            (self.current.parts[axis], self.current.sweep.axes[axis]) = (parts, own);
            match axis {
                0 => self.consider(),
                _ => self.cut_axes(axis - 1, tiles / parts.count),
            }
        }
    }

    fn consider(&mut self) {
        let Problem {
            method,
            device,
            working_bytes,
            ..
        } = *self.problem;
        let split = &self.current;
        let sweep = &split.sweep;
        let size = element_size(method.operand_type());
        let box_bytes = sweep.input_elements().saturating_mul(size);
        let other_bytes = match method {
            Method::Route(_) => sweep.input_elements().saturating_mul(size_of::<i32>()),
            _ if method.has_weights() => sweep.weight_elements().saturating_mul(size),
            _ => 0,
        };
        let partial_size = element_size(method.result_type());
        let partial_bytes = sweep.result_elements().saturating_mul(partial_size);
        let mut bytes = box_bytes
            .saturating_add(other_bytes)
            .saturating_add(partial_bytes);
        let mut price = Price {
            lacking_bytes: bytes.saturating_sub(working_bytes),
            cycles: usize::MAX,
        };
        // Blocks that are many times a tile have no cost worth working out.
        if bytes < 64 * device.tile_bytes() as usize {
            let box_bytes_a_cycle = if split.output_parts.is_multiple_of(2) {
                8
            } else {
                4
            };
            price.cycles = box_bytes / box_bytes_a_cycle
                + other_bytes / 4
                + sweep.cost(device).cycles as usize;
            let count = split.depth_parts();
            let mut owned = sweep.result_elements();
            if count > 1 {
                owned /= owners_along(&super::cuts::result_lengths(sweep), count)
                    .iter()
                    .product::<usize>();
                let received = count * owned * partial_size;
                price.cycles += EXCHANGE_CYCLES
                    + received / 4
                    + reduce_add::cycles(method.result_type(), count, owned);
                bytes = bytes.max(partial_bytes + received);
                price.lacking_bytes =
                    bytes.saturating_sub(working_bytes) + owned.saturating_sub(MOST_SUMS);
            }
            // The next operation works on these blocks too, at about a cycle for each element.
            price.cycles += owned;
            if let Method::Unit(_) = method {
                price.lacking_bytes +=
                    partial_bytes.saturating_sub(device.interleaved_bytes() as usize);
            }
        }
        if self.best.as_ref().is_none_or(|(best, _)| price < *best) {
            self.best = Some((
                price,
                Split {
                    working_bytes: bytes,
                    ..split.clone()
                },
            ));
        }
    }
}
