//! The steps of a matrix product on the matrix unit: hand out the blocks, multiply, and sum the partials.

use super::Arrays;
use super::layout::as_matrix;
use super::split::{COLUMNS, DEPTH, Problem, ROWS, Split};
use crate::fp8::Format;
use crate::host::element_size;
use crate::program::{Op, Tiles};
use crate::vertex::BinaryOp;
use crate::vertex::builtin::panels::Form;
use crate::vertex::builtin::{binary, reduce_add};
use crate::{DataType, Error, Result, TensorType, ValueId};

/// An operand as `[batch, rows or columns, depth]`.
#[derive(Clone, Copy)]
pub(crate) struct Side {
    pub array: ValueId,
    /// For fp8, the power of two that its codes are multiplied by. Where the unit cannot take fp8, each tile decodes
    /// its block.
    pub log2_scale: Option<ValueId>,
}

/// A product that is being emitted. If its split is transposed, the sides have changed places already.
struct Job {
    problem: Problem,
    split: Split,
    sides: [Side; 2],
    tiles: Tiles,
    /// The format and scale of each side on each tile, for the fp8 unit.
    metadata: Vec<ValueId>,
    note: Option<&'static str>,
}

impl Job {
    /// The tiles that sum the partials, which are among those that made them.
    fn owners(&self) -> Tiles {
        let Split { parts, owners, .. } = self.split;
        let owning = owners * parts[ROWS] * parts[COLUMNS];
        let products = self.tiles.chunks(self.split.instances());
        products
            .flat_map(|tiles| &tiles[..owning])
            .copied()
            .collect()
    }
}

impl Arrays<'_> {
    /// `left·rightᵀ` as `[batch, rows, columns]` of type `result`. No length may be 0. The report gets the `note`.
    pub(crate) fn multiply(
        &mut self,
        sides: [Side; 2],
        form: Form,
        result: DataType,
        note: Option<&'static str>,
    ) -> Result<ValueId> {
        let mut problem = self.problem(sides, form, result)?;
        let split = self.split_of(problem)?;
        let mut sides = sides;
        for side in &mut sides {
            side.array = self.in_words(side.array)?;
        }
        if split.is_transposed {
            sides.reverse();
            problem = problem.transposed();
        }
        let tiles = self.placer.take_tiles(problem.batch * split.instances());
        let mut metadata = Vec::new();
        for side in sides.into_iter().filter(|_| form.takes_fp8()) {
            metadata.push(self.metadata(side, &tiles)?);
        }
        let product = self.passes(
            &Job {
                problem,
                split,
                sides,
                tiles,
                metadata,
                note,
            },
            result,
        )?;
        self.transpose(
            product,
            if split.is_transposed {
                &[0, 2, 1]
            } else {
                &[0, 1, 2]
            },
        )
    }

    fn problem(&self, sides: [Side; 2], form: Form, result: DataType) -> Result<Problem> {
        let [left, right] = sides.map(|side| self.builder.ty(side.array));
        let product = TensorType::new(result, &[left.shape[0], left.shape[1], right.shape[1]]);
        product.check()?;
        let device = self.placer.device;
        let tiles = self.tile_count();
        let capacity = device.tile_bytes() as usize;
        let allowed = (self.placer.working_share * capacity as f64) as usize;
        let stored = (left.bytes() + right.bytes() + product.bytes()) / tiles;
        Ok(Problem {
            batch: left.shape[0],
            lengths: [left.shape[1], right.shape[1], left.shape[2]],
            form,
            right: if form.takes_fp8() {
                form.operand
            } else {
                right.dtype
            },
            device,
            tiles,
            working_bytes: match capacity.checked_sub(stored) {
                // Layouts are not quite even, so a tile may have an eighth more than its share.
                Some(spare) => allowed.min(spare - (stored / 8).min(spare / 2)),
                // It cannot fit, and more passes would only hide why.
                None => allowed,
            },
        })
    }

    fn split_of(&mut self, problem: Problem) -> Result<Split> {
        if let Some(&split) = self.placer.splits.get(&problem) {
            return Ok(split);
        }
        let [rows, columns, depth] = problem.lengths;
        let split = problem.best_split().ok_or_else(|| {
            Error::invalid(format!("a product of [{rows}, {depth}] by [{depth}, {columns}] is many times too large for the tiles"))
        })?;
        self.placer.splits.insert(problem, split);
        Ok(split)
    }

    /// An operand on tiles, with its depth in whole words. To pick words apart is far cheaper here, where each
    /// element is on one tile, than in every block that has it.
    fn in_words(&mut self, x: ValueId) -> Result<ValueId> {
        let mut shape = self.shape(x);
        let per_word = 4 / element_size(self.dtype(x));
        let mut x = x;
        if !self.is_yet_to_arrive(x) {
            x = self.placed(x)?;
            if self.has_whole_words(x) && shape[DEPTH].is_multiple_of(per_word) {
                return Ok(x);
            }
        }
        shape[DEPTH] = shape[DEPTH].next_multiple_of(per_word);
        let x = self.deepened(x, shape[DEPTH])?;
        let layout = self.fresh_layout(as_matrix(&shape));
        let rows = self.rows(x, &layout)?;
        self.array_of(rows, &layout, &shape)
    }

    /// With zeros up to this depth.
    fn deepened(&mut self, x: ValueId, depth: usize) -> Result<ValueId> {
        let mut margin = self.shape(x);
        margin[DEPTH] = depth - margin[DEPTH];
        if margin[DEPTH] == 0 {
            return Ok(x);
        }
        let zeros = self.zeros(self.dtype(x), &margin)?;
        self.concatenate(&[x, zeros], DEPTH)
    }

    /// The byte that the fp8 unit takes with an operand: the format in bit 7, and the scale in the low six.
    fn metadata(&mut self, side: Side, tiles: &Tiles) -> Result<ValueId> {
        let is_f143 = Format::of(self.dtype(side.array)) == Some(Format::F143);
        let format_bit = u8::from(is_f143) << 7;
        let byte = match side.log2_scale {
            Some(scale) => {
                let low_bits = self.with(BinaryOp::BitwiseAnd, scale, 0x3f)?;
                let word = self.with(BinaryOp::BitwiseOr, low_bits, format_bit)?;
                self.cast(word, DataType::Uint8)?
            }
            None => self.full(DataType::Uint8, &[], format_bit.into())?,
        };
        self.on_each(byte, tiles)
    }

    fn passes(&mut self, job: &Job, result: DataType) -> Result<ValueId> {
        let Job { problem, split, .. } = job;
        let serial = split.serial;
        let band = split.band(problem.form)[serial];
        let mut blocks = [None; 2];
        let mut bands = Vec::new();
        let mut sum = None;
        for first in (0..problem.lengths[serial]).step_by(band) {
            let mut ranges = problem.lengths.map(|length| 0..length);
            ranges[serial] = first..problem.lengths[serial].min(first + band);
            for axis in [ROWS, COLUMNS] {
                if blocks[axis].is_none() || serial == axis || serial == DEPTH {
                    blocks[axis] = Some(self.blocks(job, axis, &ranges)?);
                }
            }
            let operands: Vec<_> = blocks
                .iter()
                .flatten()
                .chain(&job.metadata)
                .copied()
                .collect();
            let partials = self.run(problem.form.equation(split.groups)?, &job.tiles, &operands)?;
            let lengths = ranges.map(|range| range.len());
            let flops = lengths
                .iter()
                .fold(2 * problem.batch as u64, |flops, &length| {
                    flops.saturating_mul(length as u64)
                });
            self.builder.annotate(Some(flops), job.note);

            if serial != DEPTH || split.passes == 1 {
                let sums = self.summed(job, partials, result)?;
                bands.push(self.matrix_of(job, sums, lengths)?);
                continue;
            }
            let more = self.summed(job, partials, problem.form.partial)?;
            sum = Some(match sum {
                Some(sum) => {
                    let equation =
                        binary::equation(BinaryOp::Add, self.field(sum), self.field(more), true)?;
                    self.run(equation, &job.owners(), &[sum, more])?
                }
                None => more,
            });
        }
        match sum {
            Some(sum) => {
                let sum = self.cast_rows(sum, result)?;
                self.matrix_of(job, sum, problem.lengths)
            }
            None => self.concatenate(&bands, if serial == ROWS { 1 } else { 2 }),
        }
    }

    /// Gives each instance its block of one side, in the order in which the unit takes it. `axis` says which side.
    fn blocks(
        &mut self,
        job: &Job,
        axis: usize,
        ranges: &[std::ops::Range<usize>; 3],
    ) -> Result<ValueId> {
        let Job { problem, split, .. } = job;
        let Problem { batch, form, .. } = *problem;
        let Split { parts, groups, .. } = *split;
        let side = job.sides[axis];
        let band = split.band(form);
        let length = split.block(form)[axis];

        // The last band keeps any zeros that the operand has gained.
        let depth = ranges[DEPTH].start
            ..self.shape(side.array)[DEPTH].min(ranges[DEPTH].start + band[DEPTH]);
        let x = self.part(side.array, 1, ranges[axis].clone())?;
        let x = self.part(x, DEPTH, depth)?;
        let x = self.deepened(x, band[DEPTH])?;
        let x = self.placed(x)?;
        let x = self.lengthened(x, 1, band[axis])?;
        let x = self.reshape(
            x,
            &[
                batch,
                parts[axis],
                length,
                parts[DEPTH],
                groups.in_depth,
                form.depth,
            ],
        )?;
        let x = self.transpose(x, &[0, 3, 1, 4, 2, 5])?;
        let count = batch * parts[DEPTH] * parts[axis];
        let x = match axis {
            ROWS => self.reshape(x, &[count, groups.in_depth, length, form.depth])?,
            _ => self.reshape(
                x,
                &[
                    count,
                    groups.in_depth,
                    groups.in_columns,
                    form.columns,
                    form.depth,
                ],
            )?,
        };
        let wanted = |instance: usize| match axis {
            ROWS => instance / parts[COLUMNS],
            _ => {
                instance / (parts[ROWS] * parts[COLUMNS]) * parts[COLUMNS]
                    + instance % parts[COLUMNS]
            }
        };
        let blocks = self.hand_out(x, &job.tiles, wanted)?;
        let Some(log2_scale) = side.log2_scale.filter(|_| !form.takes_fp8()) else {
            return Ok(blocks);
        };
        let log2_scale = self.beside_tiles(log2_scale)?;
        self.step(
            Op::FromFp8 {
                dtype: form.operand,
            },
            &[blocks, log2_scale],
        )
    }

    fn cast_rows(&mut self, rows: ValueId, dtype: DataType) -> Result<ValueId> {
        if self.dtype(rows) == dtype {
            Ok(rows)
        } else {
            self.step(Op::Cast { dtype }, &[rows])
        }
    }

    /// Sends each instance's partials to those that own their rows, and sums them there all at once.
    fn summed(&mut self, job: &Job, partials: ValueId, result: DataType) -> Result<ValueId> {
        let Problem { batch, form, .. } = job.problem;
        let Split {
            parts,
            groups,
            owners,
            ..
        } = job.split;
        if parts[DEPTH] == 1 {
            return self.cast_rows(partials, result);
        }
        let places = parts[ROWS] * parts[COLUMNS];
        let run = groups.rows / owners * form.columns;
        let length = groups.in_columns * run;
        let terms = self.reshape(
            partials,
            &[batch, parts[DEPTH], places, groups.in_columns, owners, run],
        )?;
        let terms = self.transpose(terms, &[0, 4, 2, 1, 3, 5])?;
        let terms = self.reshape(terms, &[batch * owners * places, parts[DEPTH], length])?;
        let tiles = job.owners();
        let terms = self.step(
            Op::Put {
                tiles: tiles.clone(),
                replicated: false,
            },
            &[terms],
        )?;
        self.run(
            reduce_add::equation(form.partial, result, parts[DEPTH], length)?,
            &tiles,
            &[terms],
        )
    }

    /// The owners' rows as `[batch, rows, columns]`, less the padding past these lengths.
    fn matrix_of(&mut self, job: &Job, sums: ValueId, lengths: [usize; 3]) -> Result<ValueId> {
        let Problem { batch, form, .. } = job.problem;
        let Split {
            parts,
            groups,
            owners,
            ..
        } = job.split;
        let band = job.split.band(form);
        let strips = parts[COLUMNS] * groups.in_columns;
        let x = self.reshape(
            sums,
            &[
                batch,
                owners,
                parts[ROWS],
                strips,
                groups.rows / owners,
                form.columns,
            ],
        )?;
        let x = self.transpose(x, &[0, 2, 1, 4, 3, 5])?;
        let x = self.reshape(x, &[batch, band[ROWS], band[COLUMNS]])?;
        let x = self.part(x, 1, 0..lengths[ROWS])?;
        self.part(x, 2, 0..lengths[COLUMNS])
    }
}
