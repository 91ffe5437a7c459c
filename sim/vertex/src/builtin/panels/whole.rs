//! The unit's arithmetic on whole matrices, as if one tile could hold them.

use half::f16;

use super::Form;
use super::host::{LeftBlock, Results, Weights};
use crate::builtin::lanes::Stored;
use crate::kernel::with_widest_vectors;
use crate::{DataType, Mode};

/// The weights of so many columns stay in the host's cache.
const COLUMNS_AT_ONCE: usize = 128;

impl Form {
    /// Sets `out` to `left·rightᵀ`, for rows of `depth` values. None of them may be empty.
    pub fn multiply(self, [left, right]: [&[f32]; 2], depth: usize, out: &mut [f32]) {
        with_widest_vectors(
            #[inline(always)]
            || match self.partial {
                DataType::Float16 => self.multiply_in::<f16>([left, right], depth, out),
                _ => self.multiply_in::<f32>([left, right], depth, out),
            },
        );
    }

    #[inline(always)]
    fn multiply_in<B: Stored<Wide = f32>>(
        self,
        [left, right]: [&[f32]; 2],
        depth: usize,
        out: &mut [f32],
    ) {
        let (rows, columns) = (left.len() / depth, right.len() / depth);
        let (in_depth, mode) = (depth.div_ceil(self.depth), Mode::default());
        let mut panel = vec![0.0; self.columns * self.depth];
        let mut sums = vec![
            B::narrow(0.0, mode);
            rows * COLUMNS_AT_ONCE.min(columns.next_multiple_of(self.columns))
        ];
        for (band, right) in right.chunks(COLUMNS_AT_ONCE * depth).enumerate() {
            let groups = right.chunks(self.columns * depth);
            let starts: Vec<_> = (0..groups.len())
                .map(|group| group * rows * self.columns)
                .collect();
            let mut weights = Weights::new(self, in_depth, groups.len(), mode);
            for (column_group, right) in groups.enumerate() {
                for depth_group in 0..in_depth {
                    self.cut_out(right, depth, depth_group, &mut panel);
                    weights.set_panel(depth_group, column_group, &panel);
                }
            }
            weights.multiply(
                #[inline(always)]
                |LeftBlock {
                     rows,
                     height,
                     values,
                 }| {
                    for (depth_group, values) in
                        values.chunks_exact_mut(height * self.depth).enumerate()
                    {
                        self.cut_out(
                            &left[rows.start * depth..rows.end * depth],
                            depth,
                            depth_group,
                            values,
                        );
                    }
                },
                Results {
                    rows,
                    starts: &starts,
                    values: &mut sums,
                },
            );
            for (row, out) in out.chunks_exact_mut(columns).enumerate() {
                for (out, start) in out[band * COLUMNS_AT_ONCE..]
                    .chunks_mut(self.columns)
                    .zip(&starts)
                {
                    B::widen(&sums[start + row * self.columns..][..out.len()], out, mode);
                }
            }
        }
    }

    /// One depth group of some rows, filled up with zeros.
    #[inline(always)]
    fn cut_out(self, rows: &[f32], depth: usize, depth_group: usize, block: &mut [f32]) {
        let along = depth_group * self.depth..depth.min((depth_group + 1) * self.depth);
        block.fill(0.0);
        for (own, row) in block
            .chunks_exact_mut(self.depth)
            .zip(rows.chunks_exact(depth))
        {
            own[..along.len()].copy_from_slice(&row[along.clone()]);
        }
    }
}
