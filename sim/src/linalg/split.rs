//! How to share a matrix product out over tiles and over time. The search goes by the vertices' own cost formulas.

use quartile_core::DataType;

use crate::Device;
use crate::host::element_size;
use crate::vertex::builtin::panels::{Form, Groups};
use crate::vertex::builtin::reduce_add;

/// `[rows, depth]` by `[depth, columns]`.
#[derive(Clone, Copy)]
pub(super) struct Problem {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub form: Form,
    /// The type in which the weights travel. If it is not the form's, each tile converts its block.
    pub weights: DataType,
}

/// Instances go by depth part, then row part and then column part, so that neighbours share their rows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Split {
    pub row_parts: usize,
    pub column_parts: usize,
    pub depth_parts: usize,
    /// Each makes a further band of columns, on the same tiles.
    pub passes: usize,
    /// What one instance does in one pass.
    pub groups: Groups,
    /// How many of the instances that differ only in depth share the sum of their partials, each taking equally many rows.
    pub owners: usize,
}

/// What a split costs, in order of importance.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Price {
    lacking_bytes: usize,
    excess_decoded_bytes: usize,
    cycles: usize,
}

/// Poplar's `availableMemoryProportion`: the rest of a tile is for the operands' and the result's own storage.
const WORKING_BYTES: usize = Device::Gc200.tile_bytes() as usize * 6 / 10;
/// A tile that decoded all its weights at once would need more memory for fp8 than for `float16`.
const MOST_DECODED_BYTES: usize = 32 * 1024;
/// What the counts and offsets of the vertices can reach.
const MOST_ELEMENTS: usize = u16::MAX as usize;
/// About what any exchange takes before its bytes.
const EXCHANGE_CYCLES: usize = 300;
/// Each pass is a few more steps of the program.
const MOST_PASSES: usize = 64;

/// Each way to cut `count` things into at most `most` parts that gives shorter parts than any with fewer.
fn useful_parts(count: usize, most: usize) -> impl Iterator<Item = usize> {
    (1..=count.min(most)).filter(move |&parts| count.div_ceil(count.div_ceil(parts)) == parts)
}

impl Problem {
    fn split(self, [row_parts, column_parts, depth_parts]: [usize; 3], passes: usize) -> Split {
        let rows = self.rows.div_ceil(row_parts);
        let owners = rows.div_ceil(rows.div_ceil(depth_parts));
        let groups = Groups {
            rows: rows.next_multiple_of(owners),
            in_depth: self.depth.div_ceil(self.form.depth * depth_parts),
            in_columns: self
                .columns
                .div_ceil(self.form.columns * column_parts * passes),
        };
        let row_parts = self.rows.div_ceil(groups.rows);
        let passes = self
            .columns
            .div_ceil(self.form.columns * column_parts * groups.in_columns);
        Split {
            row_parts,
            column_parts,
            depth_parts,
            passes,
            groups,
            owners,
        }
    }

    fn price(self, split: Split) -> Price {
        let Self { form, weights, .. } = self;
        let Split {
            groups,
            depth_parts,
            passes,
            ..
        } = split;
        let depth = groups.in_depth * form.depth;
        let columns = groups.in_columns * form.columns;
        let left = groups.rows * depth * element_size(form.operand);
        let right = columns * depth * element_size(weights);
        let converted = if weights == form.operand {
            0
        } else {
            columns * depth * element_size(form.operand)
        };
        let partials = groups.rows * columns * element_size(form.partial);
        let owned = groups.rows * columns / split.owners;
        let owned_bytes = owned * element_size(form.partial);

        let mut pass = EXCHANGE_CYCLES + right / 4 + form.cycles(groups);
        let mut bytes = left + right + converted + partials;
        if depth_parts > 1 {
            pass += EXCHANGE_CYCLES
                + (depth_parts - 1) * owned_bytes / 4
                + reduce_add::cycles(form.partial, depth_parts, owned);
            let kept = if passes > 1 { left } else { 0 };
            bytes = bytes.max(kept + partials + depth_parts * owned_bytes);
            bytes += owned.saturating_sub(MOST_ELEMENTS) * WORKING_BYTES;
        }
        // The bands of earlier passes stay where they were summed.
        bytes += (passes - 1) * owned_bytes;
        let left_bytes_a_cycle = if split.column_parts.is_multiple_of(2) {
            8
        } else {
            4
        };
        Price {
            lacking_bytes: bytes.saturating_sub(WORKING_BYTES),
            excess_decoded_bytes: converted.saturating_sub(MOST_DECODED_BYTES),
            cycles: left / left_bytes_a_cycle + passes * pass,
        }
    }

    /// The quickest split that fits in the working memory, or else the one that comes nearest to fitting.
    pub fn best_split(self, tiles: usize) -> Split {
        let depth_groups = self.depth.div_ceil(self.form.depth);
        let column_groups = self.columns.div_ceil(self.form.columns);
        let mut best = self.split([1; 3], 1);
        let mut best_price = self.price(best);
        for passes in useful_parts(column_groups, MOST_PASSES) {
            for depth_parts in useful_parts(depth_groups, tiles) {
                for column_parts in 1..=column_groups.div_ceil(passes).min(tiles / depth_parts) {
                    let row_parts = self.rows.min(tiles / depth_parts / column_parts);
                    let split = self.split([row_parts, column_parts, depth_parts], passes);
                    let price = self.price(split);
                    if price < best_price {
                        (best, best_price) = (split, price);
                    }
                }
            }
        }
        best
    }
}
