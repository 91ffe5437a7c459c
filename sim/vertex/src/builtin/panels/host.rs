//! The product on the host, in blocks whose sums stay in registers. Each sum runs in order of depth, so the blocks
//! do not show in the bits.

use super::Form;
use crate::DataType;
use crate::Mode;
use crate::builtin::lanes::{Stored, write_narrowed};
use crate::builtin::work_space::WorkSpace;

const BLOCK_COLUMNS: usize = 16;
const PORTABLE_ROWS: usize = 6;

pub(super) type Lanes = [f32; BLOCK_COLUMNS];
pub(super) type Block<const ROWS: usize> = [Lanes; ROWS];

/// A form, and where each row of its three fields starts.
pub(super) struct Product {
    pub form: Form,
    pub rows: usize,
    pub inputs: Vec<usize>,
    pub panels: Vec<usize>,
    pub outputs: Vec<usize>,
}

impl Product {
    #[inline(always)]
    pub fn run<A: Stored<Wide = f32>, B: Stored<Wide = f32>>(
        &self,
        x: &[A],
        weights: &[A],
        out: &mut [B],
        mode: Mode,
    ) {
        #[cfg(target_arch = "x86_64")]
        // The order of the draws must not depend on the size of the host's blocks.
        if !mode.portable && mode.noise.is_none() {
            use super::{avx2, avx512};
            return match avx512::is_available() {
                true => self.in_blocks(x, weights, out, mode, avx512::block),
                false => self.in_blocks(x, weights, out, mode, avx2::block),
            };
        }
        self.in_blocks::<A, B, PORTABLE_ROWS>(x, weights, out, mode, |_, _, _| None);
    }

    /// `quick` makes a block with the processor's own instructions, if it can.
    #[inline(always)]
    fn in_blocks<A: Stored<Wide = f32>, B: Stored<Wide = f32>, const ROWS: usize>(
        &self,
        x: &[A],
        weights: &[A],
        out: &mut [B],
        mode: Mode,
        quick: impl Fn(Form, &[f32], &[Lanes]) -> Option<Block<ROWS>>,
    ) {
        let columns = self.form.columns;
        let depth = self.inputs.len() * self.form.depth;
        let mut left = self.left::<A, ROWS>(x, mode);
        let left = &*left.as_mut::<f32>();
        let mut right = vec![[0.0; BLOCK_COLUMNS]; depth];
        let groups_in_block = BLOCK_COLUMNS / columns;
        // The chip saturates `f16` partials, which only the portable code does.
        let is_right = |block: &Block<ROWS>| {
            let is_finite = || {
                block
                    .as_flattened()
                    .iter()
                    .fold(true, |all, sum| all & sum.is_finite())
            };
            self.form.partial == DataType::Float32 || is_finite()
        };
        for (strip, outputs) in self.outputs.chunks(groups_in_block).enumerate() {
            if outputs.len() < groups_in_block {
                // The lanes that are left over must not saturate again.
                right.fill([0.0; BLOCK_COLUMNS]);
            }
            for offset in 0..outputs.len() {
                self.fill_right(
                    &mut right,
                    offset * columns,
                    weights,
                    strip * groups_in_block + offset,
                    mode,
                );
            }
            for (index, left) in left.chunks_exact(ROWS * depth).enumerate() {
                let block = match quick(self.form, left, &right) {
                    Some(block) if is_right(&block) => block,
                    _ => self.portable_block::<B, ROWS>(left, &right, mode),
                };
                let first = index * ROWS;
                let rows = ROWS.min(self.rows - first);
                for (offset, &start) in outputs.iter().enumerate() {
                    let out = &mut out[start + first * columns..][..rows * columns];
                    if columns == BLOCK_COLUMNS {
                        write_narrowed(out, &block.as_flattened()[..out.len()], mode);
                        continue;
                    }
                    for (out, sums) in out.chunks_exact_mut(columns).zip(&block) {
                        write_narrowed(out, &sums[offset * columns..][..columns], mode);
                    }
                }
            }
        }
    }

    /// As `[blocks, depth groups, ROWS, depth]`, so that a block reads straight on. Zeros fill the last.
    #[inline(always)]
    fn left<A: Stored<Wide = f32>, const ROWS: usize>(&self, x: &[A], mode: Mode) -> WorkSpace {
        let step = self.form.depth;
        let groups = self.inputs.len();
        let mut space = WorkSpace::new(self.rows.next_multiple_of(ROWS) * groups * step);
        let left = space.as_mut::<f32>();
        left[self.rows / ROWS * ROWS * groups * step..].fill(0.0);
        for (group, &start) in self.inputs.iter().enumerate() {
            let parts = x[start..][..self.rows * step].chunks(ROWS * step);
            for (part, block) in parts.zip(left.chunks_exact_mut(groups * ROWS * step)) {
                A::widen(part, &mut block[group * ROWS * step..][..part.len()], mode);
            }
        }
        space
    }

    /// Transposes one column group's panels into these lanes.
    #[inline(always)]
    fn fill_right<A: Stored<Wide = f32>>(
        &self,
        right: &mut [Lanes],
        first_lane: usize,
        weights: &[A],
        group: usize,
        mode: Mode,
    ) {
        const SQUARE: usize = 8;
        let Form { depth, columns, .. } = self.form;
        let mut buffer = A::EMPTY;
        let by_depth = self.panels.chunks_exact(self.outputs.len());
        for (panels, right) in by_depth.zip(right.chunks_exact_mut(depth)) {
            let panel = &weights[panels[panels.len() - 1 - group]..][..columns * depth];
            let panel = A::load(panel, &mut buffer, mode).as_chunks::<SQUARE>().0;
            for (across, panel) in panel.chunks_exact(depth).enumerate() {
                for (down, right) in right.as_chunks_mut::<SQUARE>().0.iter_mut().enumerate() {
                    let square: [_; SQUARE] =
                        std::array::from_fn(|column| panel[column * depth / SQUARE + down]);
                    for (k, lanes) in right.iter_mut().enumerate() {
                        lanes.as_chunks_mut().0[first_lane / SQUARE + across] =
                            square.map(|column| column[k]);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn portable_block<B: Stored<Wide = f32>, const ROWS: usize>(
        &self,
        left: &[f32],
        right: &[Lanes],
        mode: Mode,
    ) -> Block<ROWS> {
        let step = self.form.depth;
        let mut block = [[0.0; BLOCK_COLUMNS]; ROWS];
        for (rows, right) in left.chunks_exact(ROWS * step).zip(right.chunks_exact(step)) {
            for (sums, row) in block.iter_mut().zip(rows.chunks_exact(step)) {
                for (x, weights) in row.iter().zip(right) {
                    *sums = std::array::from_fn(|lane| sums[lane] + x * weights[lane]);
                }
                if self.form.partial == DataType::Float16 {
                    *sums = sums.map(|sum| B::narrow(sum, mode).to_wide());
                }
            }
        }
        block
    }
}
