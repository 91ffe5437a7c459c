//! Matrix products on the matrix unit: choose a [`split`], hand out the blocks of the [`panels`], multiply, and bring
//! the partials together.

mod choice;
mod orientation;
mod panels;
mod split;

use std::rc::Rc;

pub use self::choice::Wanted;
pub use self::orientation::wanted_transposed;
use self::panels::Panels;
use self::split::{COLUMNS, DEPTH, ROWS, opposite};
pub use self::split::{Problem, Split};
use super::Placer;
use super::array::{Array, Blocks, Storage};
use super::bands::{Band, Banded, Outcome};
use super::chip::Layout;

use super::sequences::combining;
use crate::compiler::ir::{Fused, Product, Value};

use crate::program::{self, Annotation, Cause, Tiles};
use crate::vertex::builtin::arrays::fold::Reducer;
use crate::{DataType, Error, Result, TensorType};

/// A product whose split is known. If that is transposed, the sides have changed places already.
struct Multiplication<'p> {
    product: &'p Product,
    panels: Panels,
    tiles: Tiles,
    /// Without the zeros that fill a word.
    depth: usize,
    /// The operands that come after the two matrices, as the unit or the decoding takes them.
    scales: Vec<Value>,
}

impl Placer {
    /// The result may still be partials, which the next operation can sum as it reads them.
    pub fn product(
        &mut self,
        product: &Product,
        operands: Vec<Array>,
        is_wanted_transposed: bool,
    ) -> Result<Array> {
        let Some(pool) = &product.tiles else {
            return self.multiply(product, operands, is_wanted_transposed);
        };
        let whole_chip = std::mem::replace(&mut self.chip.pool, pool.clone());
        let result = self
            .multiply(product, operands, is_wanted_transposed)
            .and_then(|result| self.summed_up(&result));
        self.chip.pool = whole_chip;
        result
    }

    fn multiply(
        &mut self,
        product: &Product,
        mut operands: Vec<Array>,
        is_wanted_transposed: bool,
    ) -> Result<Array> {
        let mut scales = operands.split_off(2);
        let on_host = operands.iter().filter(|operand| operand.is_on_host());
        let arriving_bytes = on_host.map(|operand| operand.ty.bytes()).sum();
        let wanted = Wanted {
            product,
            types: [&operands[ROWS].ty, &operands[COLUMNS].ty],
            arriving_bytes,
            is_wanted_transposed,
        };
        let (split, tiles) = self.choose_split(wanted, &operands)?;
        if split.is_transposed {
            operands.reverse();
            scales.reverse();
        }
        let panels = Panels {
            split,
            form: product.form,
            batch: operands[0].shape()[0],
        };
        let depth = operands[0].shape()[DEPTH];
        let scales = scales
            .iter()
            .map(|scale| self.scale_for(product, scale, &tiles))
            .collect::<Result<_>>()?;
        let result = self.passes(
            &Multiplication {
                product,
                panels,
                tiles,
                depth,
                scales,
            },
            operands,
        )?;
        if split.is_transposed {
            self.transpose(&result, &[0, 2, 1])
        } else {
            Ok(result)
        }
    }

    fn scale_for(&mut self, product: &Product, scale: &Array, tiles: &Tiles) -> Result<Value> {
        if product.form.takes_fp8() {
            self.on_each_tile(scale, tiles)
        } else if scale.is_constant() {
            self.as_it_is(scale)
        } else {
            self.on_tiles(scale)
        }
    }

    fn passes(&mut self, job: &Multiplication, operands: Vec<Array>) -> Result<Array> {
        let Panels { split, form, .. } = job.panels;
        let length = if split.passes == 1 {
            usize::MAX
        } else {
            split.band(form)[split.serial]
        };
        let band = Band {
            length,
            working_bytes: split.working_bytes,
        };
        let mut sides = Vec::new();
        for (side, operand) in operands.into_iter().enumerate() {
            let has_copies = split.parts[opposite(side)] > 1;
            sides.push(if has_copies {
                self.in_words(operand)?
            } else {
                operand
            });
        }
        if split.serial == DEPTH && split.passes > 1 {
            let banded = sides
                .into_iter()
                .map(|array| Banded { array, axis: DEPTH })
                .collect();
            let sum = self.in_bands(
                banded,
                band,
                Outcome::Carried(None),
                &mut |placer, bands, sum| {
                    let blocks = [
                        placer.operand_blocks(job, ROWS, &bands[ROWS])?,
                        placer.operand_blocks(job, COLUMNS, &bands[COLUMNS])?,
                    ];
                    let more = placer.one_pass(job, blocks, form.partial)?;
                    let Some(sum) = sum else { return Ok(more) };
                    placer.map(
                        &Fused::new(more.shape(), combining(Reducer::Sum, form.partial)?),
                        vec![sum, more],
                        None,
                    )
                },
            )?;
            return self.cast(sum, job.product.result);
        }
        let cut_side = if split.serial == DEPTH {
            ROWS
        } else {
            split.serial
        };
        let array = sides.remove(cut_side);
        // The other side is sent once, and stays for all the passes.
        let mut whole = Some(self.operand_blocks(job, opposite(cut_side), &sides.remove(0))?);

        self.in_bands(
            vec![Banded { array, axis: 1 }],
            band,
            Outcome::Joined { axis: 1 + cut_side },
            &mut |placer, mut bands, _| {
                let own = placer.operand_blocks(job, cut_side, &bands.remove(0))?;
                let other = if split.passes == 1 {
                    whole.take()
                } else {
                    whole.clone()
                };
                let other =
                    other.ok_or_else(|| Error::Bug("a product made a pass too many".into()))?;
                placer.one_pass(
                    job,
                    if cut_side == ROWS {
                        [own, other]
                    } else {
                        [other, own]
                    },
                    job.product.result,
                )
            },
        )
    }

    /// Gives each instance its block of one side, in the order in which the unit takes it.
    fn operand_blocks(
        &mut self,
        job: &Multiplication,
        side: usize,
        x: &Array,
    ) -> Result<HandedOut> {
        let layout = Layout {
            cut: job.panels.operand_cut(side, x.shape()),
            tiles: job.tiles.clone(),
        };
        let mut blocks = self.zero_padded_rows(x, &layout, DEPTH, Cause::Operand)?;
        let form = job.panels.form;
        if let (COLUMNS, false, [log2_scale]) = (side, form.takes_fp8(), &job.scales[..]) {
            let decoded = self.step(
                program::Op::FromFp8 {
                    dtype: form.operand,
                },
                &[blocks.rows, *log2_scale],
                Annotation::default(),
            )?;
            blocks = Rc::new(self.blocks(decoded, &layout));
        }
        Ok(HandedOut {
            blocks,
            length: x.shape()[1],
            depth: x.shape()[DEPTH],
        })
    }

    fn one_pass(
        &mut self,
        job: &Multiplication,
        [left, right]: [HandedOut; 2],
        result: DataType,
    ) -> Result<Array> {
        let Panels { split, form, batch } = job.panels;
        let shape = [batch, left.length, right.length];
        let mut fields = vec![left.blocks.rows, right.blocks.rows];
        fields.extend(job.scales.iter().filter(|_| form.takes_fp8()));
        let annotation = Annotation {
            useful_flops: Some(
                shape
                    .iter()
                    .fold(2 * left.depth.min(job.depth) as u64, |flops, &length| {
                        flops.saturating_mul(length as u64)
                    }),
            ),
            report_note: job.product.note.map(Into::into),
            ..Annotation::default()
        };
        let mut partials = self.run(
            form.equation(split.groups)?,
            &job.tiles,
            &fields,
            form.partial,
            annotation,
        )?;
        drop((left, right));
        let layout = Layout {
            cut: job.panels.result_cut(&shape),
            tiles: job.panels.owners(&job.tiles),
        };
        let count = split.parts[DEPTH];
        if count > 1 {
            let by_owner = job.panels.by_owner(&mut self.b, partials)?;
            partials = self.hand_out(
                by_owner,
                &Vec::from_iter(0..layout.tiles.len()),
                &layout.tiles,
                Some(Cause::Partials),
            )?;
        }
        let is_finished = count == 1 && result == form.partial;
        let blocks = Blocks {
            partials: (!is_finished).then_some(count),
            ..self.blocks(partials, &layout)
        };
        Ok(Array::new(
            TensorType::new(result, &shape),
            Storage::Stored(Rc::new(blocks)),
        ))
    }

    fn cast(&mut self, x: Array, dtype: DataType) -> Result<Array> {
        use crate::vertex::builtin::map::{ElementOp, Expression, Term};
        if x.ty.dtype == dtype {
            return Ok(x);
        }
        let mut body = Expression::identity(x.ty.dtype);
        body.push(Term::Apply(ElementOp::Cast(dtype), vec![0]))?;
        self.map(&Fused::new(x.shape(), body), vec![x], None)
    }
}

/// One side of a pass on its tiles, and its lengths without padding.
#[derive(Clone)]
struct HandedOut {
    blocks: Rc<Blocks>,
    length: usize,
    depth: usize,
}
