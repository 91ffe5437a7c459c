//! The operations that go along an axis in order: counting, reversing and running results.

use super::Placer;
use super::array::Array;
use super::cut::{Cut, lengths};
use crate::compiler::ir::Fused;
use crate::compiler::shapes::with_length;
use crate::program::{Annotation, Cause};
use crate::vertex::builtin::arrays::fold::{self, Block, Reducer};
use crate::vertex::builtin::fill;
use crate::vertex::builtin::map::{Access, ElementOp, Expression, Loop, Map, Term, dense_strides};
use crate::{DataType, Result, TensorType};

/// About what a running result takes, as each element waits for the one before.
const RUNNING_CYCLES_PER_ELEMENT: f64 = 3.0;

impl Placer {
    pub fn iota(&mut self, length: usize) -> Result<Array> {
        let cut = self.fresh_cut(&[length]);
        let layout = self.chip.lay_out(cut, size_of::<i32>());
        let firsts = self.numbers_on(&layout.tiles, DataType::Int32, &layout.cut.firsts(0))?;
        let equation = fill::counting_equation(TensorType::new(
            DataType::Int32,
            &[layout.cut.block_elements()],
        ));
        let rows = self.run(
            equation,
            &layout.tiles,
            &[firsts],
            DataType::Int32,
            Annotation::default(),
        )?;
        Ok(self.array_of(self.blocks(rows, &layout), &[length]))
    }

    /// Each tile gets the block from the other end, and reads it backwards.
    pub fn reverse(&mut self, x: &Array, axes: &[usize]) -> Result<Array> {
        let layout = self.fresh_layout(x);
        let cut = &layout.cut;
        // With the padding in front, it ends up behind, where the cut has it.
        let mut value = self.on_tiles(x)?;
        let mut shape = x.shape().to_vec();
        for &axis in axes {
            let margin = self
                .b
                .part(value, axis, 0..cut.padded_length(axis) - shape[axis])?;
            value = self.b.concatenate(&[margin, value], axis)?;
            shape[axis] = cut.padded_length(axis);
        }
        let blocks = self.in_rows(
            value,
            &Cut {
                shape,
                ..cut.clone()
            },
        )?;
        let opposite = backwards(&cut.outer, axes);
        let opposite = crate::compiler::shapes::offsets(
            &lengths(&cut.outer),
            opposite.offset,
            &opposite.strides,
        );
        let rows = self.hand_out(blocks, &opposite, &layout.tiles, Some(Cause::Layout))?;
        let map = Map {
            body: Expression::identity(x.ty.dtype),
            reduction: None,
            loops: cut
                .inner
                .iter()
                .map(|digit| Loop {
                    length: digit.length,
                    is_reduced: false,
                })
                .collect(),
            fields: vec![self.b.ty(rows).row()],
            inputs: vec![backwards(&cut.inner, axes)],
            padded_axes: Vec::new(),
            is_in_place: false,
            gives_peak: false,
        };
        let rows = self.run(
            map.equation("reverse")?,
            &layout.tiles,
            &[rows],
            x.ty.dtype,
            Annotation::default(),
        )?;
        Ok(self.array_of(self.blocks(rows, &layout), x.shape()))
    }

    /// Each block of a matrix runs on its own, and then takes in the total of those before it.
    pub fn running(&mut self, x: &Array, reducer: Reducer, axis: usize) -> Result<Array> {
        let dtype = x.ty.dtype;
        let block = self.fresh_block(x.shape(), &[axis], RUNNING_CYCLES_PER_ELEMENT);
        let layout = self
            .chip
            .lay_out(Cut::grid(x.shape(), &block), x.element_bytes());
        let rows = self.rows(x, &layout, Cause::Layout)?.rows;
        let equation = fold::running_equation(
            reducer,
            Block {
                shape: [block[0], block[1]],
                axis,
            },
            dtype,
        )?;
        let rows = self.run(
            equation,
            &layout.tiles,
            &[rows],
            dtype,
            Annotation::default(),
        )?;
        let (length, parts) = (block[axis], x.shape()[axis].div_ceil(block[axis]));
        let padded = with_length(x.shape(), axis, parts * length);
        if parts == 1 {
            return Ok(self.array_of(self.blocks(rows, &layout), x.shape()));
        }
        let own = self.array_of(
            self.blocks(rows, &layout.with_cut(Cut::grid(&padded, &block))),
            &padded,
        );
        let by_part = [&padded[..axis], &[parts, length], &padded[axis + 1..]].concat();
        let own = self.reshape(&own, &by_part)?;

        let totals = self.part(&own, axis + 1, length - 1..length)?;
        let totals = self.part(&totals, axis, 0..parts - 1)?;
        let totals = self.reshape(&totals, &with_length(&padded, axis, parts - 1))?;
        let totals = if parts > 2 {
            self.running(&totals, reducer, axis)?
        } else {
            totals
        };
        let nothing = self.full(
            &x.ty.with_shape(&with_length(&padded, axis, 1)),
            reducer.identity_for(dtype),
        )?;
        let before = self.concatenate(&[nothing, totals], axis)?;
        let before = self.reshape(&before, &with_length(&by_part, axis + 1, 1))?;

        let result = self.map(
            &Fused::new(&by_part, combining(reducer, dtype)?),
            vec![before, own],
            None,
        )?;
        let result = self.reshape(&result, &padded)?;
        self.part(&result, axis, 0..x.shape()[axis])
    }
}

/// The expression that combines two inputs as a reducer does.
pub fn combining(reducer: Reducer, dtype: DataType) -> Result<Expression> {
    let mut expression = Expression::default();
    let inputs = vec![
        expression.push(Term::Input(0, dtype))?,
        expression.push(Term::Input(1, dtype))?,
    ];
    expression.push(Term::Apply(ElementOp::Binary(reducer.binary_op()), inputs))?;
    Ok(expression)
}

/// The way through a C-order array of these digits that takes some axes from their ends.
fn backwards(digits: &[crate::program::Digit], axes: &[usize]) -> Access {
    let mut access = Access {
        field: 0,
        offset: 0,
        strides: dense_strides(&lengths(digits)),
        partials: None,
    };
    for (digit, stride) in digits
        .iter()
        .zip(&mut access.strides)
        .filter(|(digit, _)| axes.contains(&digit.axis))
    {
        access.offset += (digit.length - 1) * stride.unsigned_abs();
        *stride = -*stride;
    }
    access
}
