//! Views of arrays, and the values that show arrays to steps.

use std::ops::Range;
use std::rc::Rc;

use super::Placer;
use super::array::{Array, Blocks, Source, Storage};
use super::chip::Layout;
use super::cut::{Cut, lengths};
use crate::compiler::ir::{Value, View};
use crate::compiler::shapes::{have_common_axes, inverse, permuted, with_length};
use crate::program::{Cause, Tiles};
use crate::{Result, TensorType, limits};

/// A longer chain of views is copied, which bounds its pieces.
const DEEPEST_VIEW: usize = 24;
/// What is repeated more often than this is repeated where it is wanted, as its tiles would send too slowly.
const MOST_SENT_REPEATS: usize = 16;

/// About the longest rows that the boxes of a large array have.
const USUAL_ROW: usize = 256;

impl Placer {
    pub fn view(&mut self, view: View, operands: &[Array]) -> Result<Array> {
        let types: Vec<_> = operands.iter().map(|operand| &operand.ty).collect();
        let ty = view.step().result_types(&types)?.swap_remove(0);
        let x = &operands[0];
        if ty == x.ty && !matches!(view, View::Transpose(_)) {
            return Ok(x.clone());
        }
        if let (View::Reshape(_), Some((View::Reshape(_), original))) = (&view, x.reordered()) {
            return self.view(view, std::slice::from_ref(original));
        }
        let array = Array::new(ty, Storage::View(view, operands.into()));
        if array.ty.elements() == 0 || array.depth > DEEPEST_VIEW && array.is_hand_placed() {
            let value = self.as_it_is(&array)?;
            return Ok(self.hand_placed(value));
        }
        if array.depth > DEEPEST_VIEW {
            let blocks = self.stored(&array)?;
            return Ok(Array::new(array.ty.clone(), Storage::Stored(blocks)));
        }
        Ok(array)
    }

    pub fn reshape(&mut self, x: &Array, shape: &[usize]) -> Result<Array> {
        self.view(View::Reshape(shape.into()), std::slice::from_ref(x))
    }

    pub fn transpose(&mut self, x: &Array, permutation: &[usize]) -> Result<Array> {
        self.view(View::Transpose(permutation.into()), std::slice::from_ref(x))
    }

    pub fn part(&mut self, x: &Array, axis: usize, range: Range<usize>) -> Result<Array> {
        self.view(View::part(x.shape(), axis, range), std::slice::from_ref(x))
    }

    pub fn concatenate(&mut self, parts: &[Array], axis: usize) -> Result<Array> {
        self.view(View::Concatenate { axis }, parts)
    }

    pub fn hand_placed(&self, value: Value) -> Array {
        Array::new(self.b.ty(value).clone(), Storage::HandPlaced(value, None))
    }

    /// The array of a hand-placed value that has one index of its first axis on each of these tiles.
    pub fn hand_placed_rows(&mut self, value: Value, tiles: &Tiles) -> Result<Array> {
        let ty = self.b.ty(value).clone();
        if ty.elements() == 0 || ty.shape.first() != Some(&tiles.len()) {
            return Ok(self.hand_placed(value));
        }
        let shape = [tiles.len(), ty.elements() / tiles.len()];
        let layout = Layout {
            cut: Cut::grid(&shape, &[1, shape[1]]),
            tiles: tiles.clone(),
        };
        let rows = self.b.reshape(value, &shape)?;
        let blocks = Blocks {
            is_writable: false,
            ..self.blocks(rows, &layout)
        };
        Ok(Array::new(
            ty,
            Storage::HandPlaced(value, Some(Rc::new(blocks))),
        ))
    }

    pub fn on_host(&self, value: Value, is_constant: bool, is_shared: bool) -> Array {
        if self.b.elements(value) == 0 {
            return self.hand_placed(value);
        }
        Array::source(
            self.b.ty(value).clone(),
            Source::Host { value, is_constant },
            is_shared,
        )
    }

    /// An array whose elements are all `number`.
    pub fn full(&mut self, ty: &TensorType, number: f64) -> Result<Array> {
        let one = self.b.full(ty.dtype, &vec![1; ty.shape.len()], number)?;
        self.view(
            View::Expand(ty.shape.clone()),
            &[self.on_host(one, true, false)],
        )
    }

    /// A value that shows an array wherever its parts are, which may be the host.
    pub fn as_it_is(&mut self, x: &Array) -> Result<Value> {
        if let Some(value) = x.as_it_is.get().filter(|&value| self.b.is_in_scope(value)) {
            return Ok(value);
        }
        let value = match &x.storage {
            Storage::Source {
                source: Source::Host { value, .. },
                ..
            } => *value,
            Storage::View(view, operands) => {
                let operands = operands
                    .iter()
                    .map(|operand| self.as_it_is(operand))
                    .collect::<Result<Vec<_>>>()?;
                self.b.view(view.clone(), &operands)?
            }
            _ => self.on_tiles(x)?,
        };
        x.as_it_is.set(Some(value));
        Ok(value)
    }

    /// A value that shows an array, all of which is on tiles.
    pub fn on_tiles(&mut self, x: &Array) -> Result<Value> {
        if let Some(value) = x.on_tiles.get().filter(|&value| self.b.is_in_scope(value)) {
            return Ok(value);
        }
        let value = match &x.storage {
            Storage::HandPlaced(value, _) => *value,
            Storage::View(View::Reshape(shape), operands)
                if !have_common_axes(operands[0].shape(), shape)
                    && has_many_rows(&operands[0], shape) =>
            {
                self.by_way_of_runs(&operands[0], shape)?
            }
            Storage::View(view, operands) if !is_filling(x) => {
                let operands = operands
                    .iter()
                    .map(|operand| self.on_tiles(operand))
                    .collect::<Result<Vec<_>>>()?;
                self.b.view(view.clone(), &operands)?
            }
            _ => {
                let blocks = self.stored(x)?;
                self.joined(&blocks, x.shape())?
            }
        };
        x.on_tiles.set(Some(value));
        Ok(value)
    }

    /// A value that shows an array on tiles, and is not in countless pieces once it has been cut in this way.
    pub fn ready_to_cut(&mut self, x: &Array, cut: &Cut) -> Result<Value> {
        let unshaped = match x.reordered() {
            Some((View::Reshape(_), operand)) => operand,
            _ => x,
        };
        let is_shuffled = matches!(unshaped.reordered(), Some((View::Transpose(_), _)))
            && unshaped
                .shape()
                .iter()
                .filter(|&&length| length > 1)
                .count()
                > 2;
        let is_irregular = is_shuffled || !have_common_axes(unshaped.shape(), &cut.shape);
        if is_irregular
            && cut.aligned(unshaped.shape()).is_none()
            && has_many_rows(unshaped, &cut.shape)
        {
            return self.by_way_of_runs(unshaped, x.shape());
        }
        self.on_tiles(x)
    }

    /// An array in another shape, once it has moved into runs of its elements, which are in few pieces in any shape.
    fn by_way_of_runs(&mut self, x: &Array, shape: &[usize]) -> Result<Value> {
        let layout = self.chip.lay_out(
            Cut::in_runs(x.shape(), self.chip.tiles()),
            x.element_bytes(),
        );
        let runs = self.rows(x, &layout, Cause::Layout)?;
        self.joined(&runs, shape)
    }

    /// The array of this shape that these are the blocks of, less their padding.
    fn joined(&mut self, blocks: &Blocks, shape: &[usize]) -> Result<Value> {
        let cut = &blocks.layout.cut;
        let digits: Vec<_> = cut.digits().collect();
        let by_digit = self.b.reshape(blocks.rows, &lengths(&digits))?;
        let in_order = self.b.transpose(by_digit, &order_of_significance(cut))?;
        let padded = self.b.reshape(in_order, &padded_shape(cut))?;
        let rank = cut.shape.len();
        let inside = View::Slice {
            start: vec![0; rank],
            limit: cut.shape.clone(),
            strides: vec![1; rank],
        };
        let inside = self.b.view(inside, &[padded])?;
        self.b.reshape(inside, shape)
    }

    /// Lengthens an axis with copies of the value's own last elements, which take no vertex to make.
    pub fn lengthened(&mut self, mut x: Value, axis: usize, length: usize) -> Result<Value> {
        while let own = self.b.ty(x).shape[axis]
            && own < length
        {
            let margin = self.b.part(x, axis, own - own.min(length - own)..own)?;
            x = self.b.concatenate(&[x, margin], axis)?;
        }
        Ok(x)
    }

    /// Puts so many copies of the value's own first elements before it along an axis.
    pub fn with_lead(&mut self, mut x: Value, axis: usize, mut lead: usize) -> Result<Value> {
        while lead > 0 {
            let length = lead.min(self.b.ty(x).shape[axis]);
            let margin = self.b.part(x, axis, 0..length)?;
            x = self.b.concatenate(&[margin, x], axis)?;
            lead -= length;
        }
        Ok(x)
    }

    /// Along an axis, so many parts of this length one after another, which start `step` apart in the value.
    pub fn overlapping(
        &mut self,
        x: Value,
        axis: usize,
        parts: usize,
        step: usize,
        length: usize,
    ) -> Result<Value> {
        let shape = self.b.shape(x);
        let shifts = length.div_ceil(step);
        let x = self.lengthened(x, axis, (parts + shifts - 1) * step)?;
        let mut pieces = Vec::new();
        if parts < shifts {
            for first in (0..parts).map(|part| part * step) {
                pieces.push(self.b.part(x, axis, first..first + length)?);
            }
            return self.b.concatenate(&pieces, axis);
        }
        for first in (0..shifts).map(|shift| shift * step) {
            let shifted = self.b.part(x, axis, first..first + parts * step)?;
            let by_part = self.b.reshape(
                shifted,
                &[&shape[..axis], &[parts, step], &shape[axis + 1..]].concat(),
            )?;
            pieces.push(
                self.b
                    .part(by_part, axis + 1, 0..step.min(length - first))?,
            );
        }
        let joined = self.b.concatenate(&pieces, axis + 1)?;
        self.b
            .reshape(joined, &with_length(&shape, axis, parts * length))
    }

    /// A view with each distinct block of a value, flat, in a row. Its padding is copies of other elements.
    pub fn in_rows(&mut self, x: Value, cut: &Cut) -> Result<Value> {
        let mut x = self.b.reshape(x, &cut.shape)?;
        for axis in cut.padded_axes() {
            x = self.lengthened(x, axis, cut.padded_length(axis))?;
        }
        let digits: Vec<_> = cut.digits().filter(|digit| digit.stride > 0).collect();
        let order = order_of_significance(cut);
        let by_digit = self.b.reshape(x, &permuted(&lengths(&digits), &order))?;
        let by_block = self.b.transpose(by_digit, &inverse(&order))?;
        let block = cut.block_elements();
        self.b
            .reshape(by_block, &[self.b.elements(by_block) / block, block])
    }
}

/// Whether an array could be in too many pieces, were it cut across its own axes in this shape.
fn has_many_rows(x: &Array, shape: &[usize]) -> bool {
    let is_in_runs = x
        .found()
        .is_some_and(|found| found.cut.has_runs_of(found.cut.block_elements()));
    // There is about a piece for each row of a box, and several where both sides are cut.
    let row = |shape: &[usize]| {
        shape
            .iter()
            .copied()
            .rfind(|&length| length > 1)
            .unwrap_or(1)
            .min(USUAL_ROW)
    };
    let rows = x.ty.elements() / row(x.shape()).min(row(shape));
    rows > limits::VIEW_PIECES / 64 && !is_in_runs
}

/// Whether an array is a broadcast that a vertex should make.
pub fn is_filling(x: &Array) -> bool {
    let Storage::View(View::Expand(shape), operands) = &x.storage else {
        return false;
    };
    let distinct = &operands[0];
    let splits_words = distinct.element_bytes() < 4 && distinct.shape().last() != shape.last();
    splits_words || x.ty.elements() > MOST_SENT_REPEATS * distinct.ty.elements()
}

fn padded_shape(cut: &Cut) -> Vec<usize> {
    (0..cut.shape.len())
        .map(|axis| cut.padded_length(axis))
        .collect()
}

/// The numbers of a cut's digits, but for those of copies, in the order in which a C-order array has them.
fn order_of_significance(cut: &Cut) -> Vec<usize> {
    let digits: Vec<_> = cut.digits().filter(|digit| digit.stride > 0).collect();
    let mut order: Vec<_> = (0..digits.len()).collect();
    order.sort_by_key(|&number| {
        (
            digits[number].axis,
            std::cmp::Reverse(digits[number].stride),
        )
    });
    order
}
