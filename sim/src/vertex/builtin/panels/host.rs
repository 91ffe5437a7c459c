//! The product on the host, in blocks whose sums stay in registers. Each sum runs in order of depth, so the blocks
//! do not show in the bits.

use super::Form;
use crate::DataType;
use crate::vertex::Mode;
use crate::vertex::builtin::lanes::{Stored, Wide};

pub(super) const BLOCK_ROWS: usize = 6;
pub(super) const BLOCK_COLUMNS: usize = 16;

pub(super) type Block = [[f32; BLOCK_COLUMNS]; BLOCK_ROWS];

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
        let columns = self.form.columns;
        let depth = self.inputs.len() * self.form.depth;
        let left = self.left(x, mode);
        let mut right = vec![[0.0; BLOCK_COLUMNS]; depth];
        let mut buffer = B::EMPTY;
        let groups_in_block = BLOCK_COLUMNS / columns;
        for (strip, outputs) in self.outputs.chunks(groups_in_block).enumerate() {
            for offset in 0..outputs.len() {
                self.fill_right(
                    &mut right,
                    offset * columns,
                    weights,
                    strip * groups_in_block + offset,
                    mode,
                );
            }
            for (index, left) in left.chunks_exact(BLOCK_ROWS * depth).enumerate() {
                let block = self.block::<B>(left, &right, mode);
                let first = index * BLOCK_ROWS;
                let rows = BLOCK_ROWS.min(self.rows - first);
                for (offset, &start) in outputs.iter().enumerate() {
                    let out = &mut out[start + first * columns..][..rows * columns];
                    for (out, sums) in B::edit(out, &mut buffer)
                        .chunks_exact_mut(columns)
                        .zip(&block)
                    {
                        out.iter_mut()
                            .zip(&sums[offset * columns..])
                            .for_each(|(out, sum)| *out = sum.tidy());
                    }
                    B::store(out, &mut buffer, mode);
                }
            }
        }
    }

    /// The rows at their whole depth, with zeros up to a whole block.
    #[inline(always)]
    fn left<A: Stored<Wide = f32>>(&self, x: &[A], mode: Mode) -> Vec<f32> {
        const ROWS_AT_ONCE: usize = 16;
        let step = self.form.depth;
        let depth = self.inputs.len() * step;
        let mut left = vec![0.0; self.rows.next_multiple_of(BLOCK_ROWS) * depth];
        let mut buffer = A::EMPTY;
        for (group, &start) in self.inputs.iter().enumerate() {
            let parts = x[start..][..self.rows * step].chunks(ROWS_AT_ONCE * step);
            for (part, rows) in parts.zip(left.chunks_mut(ROWS_AT_ONCE * depth)) {
                for (from, row) in A::load(part, &mut buffer, mode)
                    .chunks_exact(step)
                    .zip(rows.chunks_exact_mut(depth))
                {
                    row[group * step..][..step].copy_from_slice(from);
                }
            }
        }
        left
    }

    /// Transposes one column group's panels into these lanes.
    #[inline(always)]
    fn fill_right<A: Stored<Wide = f32>>(
        &self,
        right: &mut [[f32; BLOCK_COLUMNS]],
        first_lane: usize,
        weights: &[A],
        group: usize,
        mode: Mode,
    ) {
        let Form { depth, columns, .. } = self.form;
        let mut buffer = A::EMPTY;
        for (panels, right) in self
            .panels
            .chunks_exact(self.outputs.len())
            .zip(right.chunks_exact_mut(depth))
        {
            let panel = A::load(
                &weights[panels[panels.len() - 1 - group]..][..columns * depth],
                &mut buffer,
                mode,
            );
            for (lane, column) in (first_lane..).zip(panel.chunks_exact(depth)) {
                right
                    .iter_mut()
                    .zip(column)
                    .for_each(|(lanes, &weight)| lanes[lane] = weight);
            }
        }
    }

    #[inline(always)]
    fn block<B: Stored<Wide = f32>>(
        &self,
        left: &[f32],
        right: &[[f32; BLOCK_COLUMNS]],
        mode: Mode,
    ) -> Block {
        #[cfg(target_arch = "x86_64")]
        if !mode.portable
            && let Some(block) = super::avx2::block(self.form, left, right)
        {
            return block;
        }
        let step = self.form.depth;
        let mut block = [[0.0; BLOCK_COLUMNS]; BLOCK_ROWS];
        for (sums, row) in block.iter_mut().zip(left.chunks_exact(right.len())) {
            for (row, right) in row.chunks_exact(step).zip(right.chunks_exact(step)) {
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
