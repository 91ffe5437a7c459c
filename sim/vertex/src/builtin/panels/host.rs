//! The product on the host, in blocks whose sums stay in registers. Each sum runs in order of depth, so the blocks
//! do not show in the bits.

use std::ops::Range;

use super::Form;
use crate::DataType;
use crate::Mode;
use crate::builtin::lanes::Stored;
use crate::builtin::work_space::WorkSpace;

const BLOCK_COLUMNS: usize = 16;
const PORTABLE_ROWS: usize = 6;
/// So many blocks of rows are widened at a time, and stay in cache while each strip of columns passes them.
const BLOCKS_IN_BAND: usize = 16;

pub(super) type Lanes = [f32; BLOCK_COLUMNS];
pub(super) type Block<const ROWS: usize> = [Lanes; ROWS];

/// The weights of one call, as strips of columns that each run the whole depth.
pub(in super::super) struct Weights<'a> {
    form: Form,
    mode: Mode<'a>,
    depth: usize,
    strips: WorkSpace<f32>,
}

/// Room for a few rows of the left operand, as `[depth groups, height, depth]`.
pub(in super::super) struct LeftBlock<'a> {
    pub rows: Range<usize>,
    pub height: usize,
    pub values: &'a mut [f32],
}

/// Where the results go: `rows` rows for each column group, from that group's start.
pub(in super::super) struct Results<'a, B> {
    pub rows: usize,
    pub starts: &'a [usize],
    pub values: &'a mut [B],
}

impl<'a> Weights<'a> {
    /// Each panel must then be [set](Self::set_panel).
    #[inline(always)]
    pub fn new(form: Form, in_depth: usize, in_columns: usize, mode: Mode<'a>) -> Self {
        let (depth, columns) = (in_depth * form.depth, in_columns * form.columns);
        let mut strips = WorkSpace::new(depth * columns.next_multiple_of(BLOCK_COLUMNS));
        // Lanes that no panel fills must not saturate.
        strips[columns / BLOCK_COLUMNS * BLOCK_COLUMNS * depth..].fill(0.0);
        Self {
            form,
            mode,
            depth,
            strips,
        }
    }

    /// Widens and transposes a panel, `[columns, depth]`, into its strip.
    #[inline(always)]
    pub fn set_panel<A: Stored<Wide = f32>>(
        &mut self,
        depth_group: usize,
        column_group: usize,
        panel: &[A],
    ) {
        let Form { depth, columns, .. } = self.form;
        let first_column = column_group * columns;
        let first = first_column / BLOCK_COLUMNS * self.depth + depth_group * depth;
        let strip = &mut self.strips.as_chunks_mut::<BLOCK_COLUMNS>().0[first..][..depth];
        let first_lane = first_column % BLOCK_COLUMNS;
        #[cfg(target_arch = "x86_64")]
        if !self.mode.portable && super::avx2::transpose(panel, strip, first_lane) {
            return;
        }
        for (lane, column) in (first_lane..).zip(panel.chunks_exact(depth)) {
            for (lanes, &weight) in strip.iter_mut().zip(column) {
                lanes[lane] = weight.to_wide();
            }
        }
    }

    /// Multiplies the rows that `fill` gives by these weights.
    #[inline(always)]
    pub fn multiply<B: Stored<Wide = f32>>(
        &mut self,
        fill: impl FnMut(LeftBlock),
        results: Results<B>,
    ) {
        #[cfg(target_arch = "x86_64")]
        // The order of the draws must not depend on the size of the host's blocks.
        if !self.mode.portable && self.mode.noise.is_none() {
            use super::{avx2, avx512};
            return match avx512::is_available() {
                true => self.in_blocks(fill, results, avx512::block),
                false => self.in_blocks(fill, results, avx2::block),
            };
        }
        self.in_blocks::<B, PORTABLE_ROWS>(fill, results, |_, _, _, _, _| false);
    }

    /// `quick` makes so many rows of a block with the processor's own instructions, if it can.
    #[inline(always)]
    fn in_blocks<B: Stored<Wide = f32>, const ROWS: usize>(
        &mut self,
        mut fill: impl FnMut(LeftBlock),
        results: Results<B>,
        quick: impl Fn(Form, usize, &[f32], &[Lanes], &mut Block<ROWS>) -> bool,
    ) {
        let Self {
            form, mode, depth, ..
        } = *self;
        let strips = self.strips.as_chunks::<BLOCK_COLUMNS>().0;
        let rows_from = |first: usize| first..results.rows.min(first + ROWS);
        let mut space =
            WorkSpace::new(results.rows.div_ceil(ROWS).min(BLOCKS_IN_BAND) * ROWS * depth);
        let mut block = [[0.0; BLOCK_COLUMNS]; ROWS];
        for band in (0..results.rows).step_by(BLOCKS_IN_BAND * ROWS) {
            let blocks = (band..results.rows).step_by(ROWS).map(rows_from);
            let left = &mut *space;
            for (rows, values) in blocks.clone().zip(left.chunks_exact_mut(ROWS * depth)) {
                if rows.len() < ROWS {
                    values.fill(0.0);
                }
                fill(LeftBlock {
                    rows,
                    height: ROWS,
                    values,
                });
            }
            let strips = strips
                .chunks_exact(depth)
                .zip(results.starts.chunks(BLOCK_COLUMNS / form.columns));
            for (right, starts) in strips {
                for (rows, left) in blocks.clone().zip(left.chunks_exact(ROWS * depth)) {
                    if !quick(form, rows.len(), left, right, &mut block) {
                        block = portable_block::<B, ROWS>(form, left, right, mode);
                    }
                    for (group, &start) in starts.iter().enumerate() {
                        let out = &mut results.values[start..]
                            [rows.start * form.columns..rows.end * form.columns];
                        store(
                            &block,
                            group * form.columns..(group + 1) * form.columns,
                            out,
                            mode,
                        );
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn store<B: Stored<Wide = f32>>(block: &[Lanes], columns: Range<usize>, out: &mut [B], mode: Mode) {
    if columns.len() == BLOCK_COLUMNS {
        return Stored::narrow_all(out, &block.as_flattened()[..out.len()], mode);
    }
    for (out, sums) in out.chunks_exact_mut(columns.len()).zip(block) {
        Stored::narrow_all(out, &sums[columns.clone()], mode);
    }
}

#[inline(always)]
fn portable_block<B: Stored<Wide = f32>, const ROWS: usize>(
    form: Form,
    left: &[f32],
    right: &[Lanes],
    mode: Mode,
) -> Block<ROWS> {
    let step = form.depth;
    let mut block = [[0.0; BLOCK_COLUMNS]; ROWS];
    for (rows, right) in left.chunks_exact(ROWS * step).zip(right.chunks_exact(step)) {
        for (sums, row) in block.iter_mut().zip(rows.chunks_exact(step)) {
            for (x, weights) in row.iter().zip(right) {
                *sums = std::array::from_fn(|lane| sums[lane] + x * weights[lane]);
            }
            if form.partial == DataType::Float16 {
                *sums = sums.map(|sum| B::narrow(sum, mode).to_wide());
            }
        }
    }
    block
}
