//! How to share a matrix product out over tiles and over time. The search goes by the vertices' own cost formulas.

use super::super::EXCHANGE_CYCLES;
use super::super::fresh::useful_parts;
use crate::host::element_size;
use crate::vertex::builtin::panels::{Form, Groups};
use crate::vertex::builtin::reduce_add;
use crate::{DataType, Device};

pub(super) const ROWS: usize = 0;
pub(super) const COLUMNS: usize = 1;
pub(super) const DEPTH: usize = 2;

/// `batch` products of `[rows, depth]` by `[depth, columns]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub batch: usize,
    /// By [`ROWS`], [`COLUMNS`] and [`DEPTH`].
    pub lengths: [usize; 3],
    pub form: Form,
    /// The type in which the right operand travels. If it is not the form's, each tile converts its block.
    pub right: DataType,
    pub device: Device,
    pub tiles: usize,
    /// What a tile can spare for its blocks and partials.
    pub working_bytes: usize,
    pub stationary: Option<Stationary>,
    /// Whether the uses of the result want its rows innermost.
    pub is_wanted_transposed: bool,
}

/// An operand that can stay where the product wants it, if each of its blocks is wanted on just one tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stationary {
    /// [`ROWS`] for the left operand, and [`COLUMNS`] for the right.
    pub side: usize,
    /// What a tile may hold of it, and what all may with the padding.
    pub most_bytes_each: usize,
    pub most_bytes: usize,
}

/// The other operand.
pub fn opposite(side: usize) -> usize {
    if side == ROWS { COLUMNS } else { ROWS }
}

/// Instances go by batch, depth part, row part and then column part, so that neighbours share their rows.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    /// Whether the operands change places, which transposes the result. All else here is said of that product.
    pub is_transposed: bool,
    /// The parts of each axis in one pass.
    pub parts: [usize; 3],
    /// The axis of which each pass takes a further band, on the same tiles.
    pub serial: usize,
    pub passes: usize,
    /// What one instance does in one pass.
    pub groups: Groups,
    /// How many of the instances that differ only in depth share the sum of their partials, each taking equally many rows.
    pub owners: usize,
    /// What a tile needs for its blocks and partials.
    pub working_bytes: usize,
}

impl Split {
    /// The lengths of one instance's blocks.
    pub fn block(self, form: Form) -> [usize; 3] {
        let Groups {
            rows,
            in_depth,
            in_columns,
        } = self.groups;
        [rows, in_columns * form.columns, in_depth * form.depth]
    }

    /// The lengths that one pass covers, padding included.
    pub fn band(self, form: Form) -> [usize; 3] {
        [ROWS, COLUMNS, DEPTH].map(|axis| self.parts[axis] * self.block(form)[axis])
    }

    /// Those of one product of the batch.
    pub fn instances(self) -> usize {
        self.parts.iter().product()
    }
}

/// What a split costs, in order of importance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Price {
    /// How far it passes what the counts and offsets of the vertices can reach.
    beyond_reach: usize,
    lacking_bytes: usize,
    excess_decoded_bytes: usize,
    cycles: usize,
}

/// A tile that decoded all its weights at once would need more memory for fp8 than for `float16`.
const MOST_DECODED_BYTES: usize = 32 * 1024;
const MOST_COUNT: usize = u16::MAX as usize;
/// A worklist counts 64-bit words in 16 bits, and a row of results has up to eight.
const MOST_ROWS: usize = MOST_COUNT / 8;
/// The unit's loop takes as long for fewer rows than three for each worker.
const LEAST_ROWS: usize = 18;
/// About what it takes to transpose one element of `float16`.
const CYCLES_TO_TURN: usize = 4;
/// The numbers of passes that are tried.
const PASSES: [usize; 16] = [1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32, 48, 64, 128, 256];

impl Problem {
    pub fn transposed(mut self) -> Self {
        self.lengths.swap(ROWS, COLUMNS);
        if let Some(stationary) = &mut self.stationary {
            stationary.side = opposite(stationary.side);
        }
        self
    }

    /// The side that never has to move in a split.
    pub fn stationary_side(self, split: Split) -> Option<usize> {
        let Stationary {
            side,
            most_bytes_each,
            most_bytes,
        } = self.stationary?;
        let block = split.block(self.form);
        let bytes = block[side] * block[DEPTH] * element_size(self.form.operand);
        let instances = self.batch * split.instances();
        let is_whole = split.parts[opposite(side)] == 1
            && (split.passes == 1 || split.serial == opposite(side));
        let is_even = instances.div_ceil(self.tiles) * bytes <= most_bytes_each
            && instances * bytes <= most_bytes;
        (is_whole && is_even).then_some(side)
    }

    fn split(self, mut parts: [usize; 3], serial: usize, passes: usize) -> Split {
        let Self { form, lengths, .. } = self;
        let mut cuts = parts;
        cuts[serial] *= passes;
        let rows = lengths[ROWS].div_ceil(cuts[ROWS]);
        let owners = rows.div_ceil(rows.div_ceil(parts[DEPTH]));
        let groups = Groups {
            rows: rows.next_multiple_of(owners),
            in_depth: lengths[DEPTH].div_ceil(form.depth * cuts[DEPTH]),
            in_columns: lengths[COLUMNS].div_ceil(form.columns * cuts[COLUMNS]),
        };
        parts[ROWS] = parts[ROWS].min(lengths[ROWS].div_ceil(groups.rows));
        let mut split = Split {
            is_transposed: false,
            parts,
            serial,
            passes,
            groups,
            owners,
            working_bytes: 0,
        };
        split.passes = lengths[serial].div_ceil(split.band(form)[serial]);
        split
    }

    /// The split, with its working memory filled in, and what it costs.
    fn priced(self, split: Split) -> (Price, Split) {
        let Self { form, .. } = self;
        let Split {
            groups,
            parts,
            serial,
            passes,
            ..
        } = split;
        let [rows, columns, depth] = split.block(form);
        let stationary_side = self.stationary_side(split);
        let unless_stationary = |side, bytes| {
            if stationary_side == Some(side) {
                0
            } else {
                bytes
            }
        };
        let left = unless_stationary(ROWS, rows * depth * element_size(form.operand));
        let right = unless_stationary(COLUMNS, columns * depth * element_size(self.right));
        let is_converted = self.right != form.operand;
        let converted = if is_converted {
            columns * depth * element_size(form.operand)
        } else {
            0
        };
        let partials = rows * columns * element_size(form.partial);
        let owned = rows * columns / split.owners;
        let owned_bytes = owned * element_size(form.partial);

        // An operand that is not cut into bands is sent once, and stays.
        let left_passes = if serial == COLUMNS { 1 } else { passes };
        let right_passes = if serial == ROWS { 1 } else { passes };
        let staying = match serial {
            ROWS if passes > 1 => right + converted,
            COLUMNS if passes > 1 => left,
            _ => 0,
        };
        let left_bytes_a_cycle = if parts[COLUMNS].is_multiple_of(2) {
            8
        } else {
            4
        };
        let sending = left_passes * left / left_bytes_a_cycle + right_passes * right / 4;

        let mut pass = EXCHANGE_CYCLES + form.cycles_on(self.device, groups);
        let mut bytes = left + right + converted + partials;
        let mut counts = groups.in_depth.max(groups.in_columns);
        if parts[DEPTH] > 1 {
            pass += EXCHANGE_CYCLES
                + (parts[DEPTH] - 1) * owned_bytes / 4
                + reduce_add::cycles(form.partial, parts[DEPTH], owned);
            bytes = bytes.max(staying + partials + parts[DEPTH] * owned_bytes);
            counts = counts.max(owned);
        }
        if serial == DEPTH && passes > 1 {
            // An addition takes three slots for 64 bits, and the running sum stays.
            pass += 3 * owned_bytes / 8;
            bytes += owned_bytes;
        }
        let in_turn = (self.batch * split.instances()).div_ceil(self.tiles);
        let misplaced = partials.saturating_sub(self.device.interleaved_bytes() as usize);
        let price = Price {
            beyond_reach: counts.saturating_sub(MOST_COUNT) + rows.saturating_sub(MOST_ROWS),
            lacking_bytes: (in_turn * bytes).saturating_sub(self.working_bytes) + misplaced,
            excess_decoded_bytes: converted.saturating_sub(MOST_DECODED_BYTES),
            cycles: in_turn.saturating_mul(sending + passes * pass),
        };
        (
            price,
            Split {
                working_bytes: in_turn * bytes,
                ..split
            },
        )
    }

    /// The best split that takes this many passes along one axis.
    fn best_in(self, serial: usize, passes: usize) -> Option<(Price, Split)> {
        let units = [LEAST_ROWS, self.form.columns, self.form.depth];
        let mut most = [ROWS, COLUMNS, DEPTH].map(|axis| self.lengths[axis].div_ceil(units[axis]));
        if passes > most[serial] {
            return None;
        }
        most[serial] = most[serial].div_ceil(passes);
        let tiles = (self.tiles / self.batch).max(1);
        let splits = useful_parts(most[DEPTH], tiles).flat_map(|depth_parts| {
            (1..=most[COLUMNS].min(tiles / depth_parts)).map(move |column_parts| {
                let row_parts = most[ROWS].min(tiles / depth_parts / column_parts);
                self.split([row_parts, column_parts, depth_parts], serial, passes)
            })
        });
        splits
            .map(|split| self.priced(split))
            .min_by_key(|&(price, _)| price)
    }

    fn best_as_given(self) -> Option<(Price, Split)> {
        let mut best = self.best_in(COLUMNS, 1)?;
        for passes in PASSES.into_iter().skip(1) {
            let (price, split) = best;
            let fits = price.beyond_reach + price.lacking_bytes + price.excess_decoded_bytes == 0;
            // Each pass pays all the fixed costs again, so there is no gain in many more than it takes to fit.
            if fits && passes > 2 * split.passes + 2 {
                break;
            }
            let others = [ROWS, COLUMNS, DEPTH]
                .into_iter()
                .filter_map(|serial| self.best_in(serial, passes));
            best = others.fold(
                best,
                |best, other| if other.0 < best.0 { other } else { best },
            );
        }
        Some(best)
    }

    /// The quickest split that fits in the working memory, or else the one that comes nearest to fitting. There is
    /// none if the vertices cannot count that far.
    pub fn best_split(self) -> Option<Split> {
        let mut best = self.best_as_given()?;
        if self.right == self.form.operand {
            let (price, split) = self.transposed().best_as_given()?;
            let mut turned = (
                price,
                Split {
                    is_transposed: true,
                    ..split
                },
            );
            // Whatever uses a result that is the wrong way round has to pick its words apart, and move it twice.
            if self.form.partial == DataType::Float16 {
                let results = self.batch * self.lengths[ROWS] * self.lengths[COLUMNS];
                let (wrong, _) = if self.is_wanted_transposed {
                    &mut best
                } else {
                    &mut turned
                };
                wrong.cycles = wrong
                    .cycles
                    .saturating_add(EXCHANGE_CYCLES + CYCLES_TO_TURN * results / self.tiles);
            }
            if turned.0 < best.0 {
                best = turned;
            }
        }
        (best.0.beyond_reach == 0).then_some(best.1)
    }
}
