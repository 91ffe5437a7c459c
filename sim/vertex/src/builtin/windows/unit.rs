//! A convolution by the matrix unit's own kernel. The windows are gathered into its rows, a few at a time.

use super::super::panels::Form;
use super::super::panels::host::{LeftBlock, Results, Weights};
use super::super::prelude::*;
use super::Sweep;
use super::taps::Taps;
use crate::Mode;

/// The fp8 unit's is the largest.
const LARGEST_PANEL: usize = Form::FP8.columns * Form::FP8.depth;

/// The depth of the product goes by input block, then by tap, and then by channel.
pub(super) struct OnUnit {
    sweep: Sweep,
    form: Form,
    /// The channels of an input block.
    block: usize,
    /// Where each block of one group's outputs starts.
    starts: Vec<usize>,
}

impl OnUnit {
    pub fn new(sweep: &Sweep, form: Form) -> Self {
        let starts =
            (0..sweep.outputs / form.columns).map(|block| block * sweep.positions() * form.columns);
        Self {
            sweep: sweep.clone(),
            form,
            block: sweep.method.input_block(sweep.inputs),
            starts: starts.collect(),
        }
    }

    #[inline(always)]
    pub fn run<B: Stored<Wide = f32>>(
        &self,
        x: &[f32],
        kernels: &[f32],
        taps: &mut Taps,
        out: &mut [B],
        mode: Mode,
    ) {
        let groups = self.sweep.groups;
        let operands = x
            .chunks_exact(x.len() / groups)
            .zip(kernels.chunks_exact(kernels.len() / groups));
        for ((x, kernel), values) in
            operands.zip(out.chunks_exact_mut(self.sweep.result_elements() / groups))
        {
            self.weights(kernel, taps, mode).multiply(
                #[inline(always)]
                |left| self.gather(x, taps, left),
                Results {
                    rows: self.sweep.positions(),
                    starts: &self.starts,
                    values,
                },
            );
        }
    }

    #[inline(always)]
    fn weights<'a>(&self, kernel: &[f32], taps: &Taps, mode: Mode<'a>) -> Weights<'a> {
        let Self { form, block, .. } = *self;
        let (tap_count, taps_in_panel) = (self.sweep.taps(), form.depth / block);
        let all_taps = self.sweep.inputs / block * tap_count;
        let in_depth = all_taps.div_ceil(taps_in_panel);
        let mut weights = Weights::new(form, in_depth, self.starts.len(), mode);
        let mut panel = [0.0; LARGEST_PANEL];
        let panel = &mut panel[..form.columns * form.depth];
        for depth_group in 0..in_depth {
            let own = depth_group * taps_in_panel..all_taps.min((depth_group + 1) * taps_in_panel);
            for output_block in 0..self.starts.len() {
                panel.fill(0.0);
                for (place, number) in own.clone().enumerate() {
                    let (input_block, tap) = (number / tap_count, number % tap_count);
                    if taps.is_padding(tap) {
                        continue;
                    }
                    let first = ((input_block * self.starts.len() + output_block) * tap_count
                        + tap)
                        * form.columns
                        * block;
                    for (row, channels) in panel
                        .chunks_exact_mut(form.depth)
                        .zip(kernel[first..].chunks_exact(block))
                    {
                        copy(channels, &mut row[place * block..][..block]);
                    }
                }
                weights.set_panel(depth_group, output_block, panel);
            }
        }
        weights
    }

    #[inline(always)]
    fn gather(&self, x: &[f32], taps: &mut Taps, left: LeftBlock) {
        let (block, depth) = (self.block, self.form.depth);
        let (per_input_block, log2_depth) = (self.sweep.taps() * block, depth.ilog2());
        let box_elements = self.sweep.box_positions() * block;
        left.values.fill(0.0);
        for (row, position) in left.rows.enumerate() {
            let found = taps.of(position);
            for (input_block, x) in x.chunks_exact(box_elements).enumerate() {
                for tap in found {
                    let along_depth = input_block * per_input_block + tap.number * block;
                    let (depth_group, within) =
                        (along_depth >> log2_depth, along_depth & (depth - 1));
                    let first = (depth_group * left.height + row) * depth + within;
                    copy(
                        &x[tap.source * block..][..block],
                        &mut left.values[first..][..block],
                    );
                }
            }
        }
    }
}

/// For a few channels, a call to `memcpy` would take longer than the copy.
#[inline(always)]
fn copy(from: &[f32], to: &mut [f32]) {
    match from.len() {
        4 => to[..4].copy_from_slice(&from[..4]),
        8 => to[..8].copy_from_slice(&from[..8]),
        16 => to[..16].copy_from_slice(&from[..16]),
        _ => to.copy_from_slice(from),
    }
}
