//! Getting an array into a layout. It moves only if it is not there already.

use std::rc::Rc;

use super::array::{Array, Blocks, Storage};
use super::chip::Layout;
use super::cut::Cut;
use super::fresh::{LAST_AXIS_STEP, Request};
use super::views::is_filling;
use super::{EXCHANGE_CYCLES, Placer};
use crate::compiler::ir::{Fused, Value};
use crate::compiler::shapes::{elements, with_length};
use crate::program::{self, Annotation, Cause, Digit, Tiles};
use crate::vertex::builtin::map::Expression;
use crate::vertex::builtin::reduce_add;
use crate::{DataType, Result, TensorType};

/// With less work than this, a vertex spends most of its time starting.
const LEAST_CYCLES: f64 = 120.0;
/// About what an addition of `float32` takes. An array that is merely stored is cut as for that.
const USUAL_CYCLES_PER_ELEMENT: f64 = 1.5;
/// A constant whose blocks are this small is loaded on each tile that wants it, and stays there.
const MOST_LOADED_BYTES: usize = 64;
/// The share of a tile that copies may fill which were made before a loop, to save making them in each pass.
const HOISTING_SHARE: usize = 8;

/// Those of one product, and the first of the next.
const RECENT_OPERANDS: usize = 3;
/// The share of what a tile has left that one of them may go on filling.
const KEEPING_SHARE: usize = 4;

/// A copy of a value in a layout.
pub struct Copied {
    of: Value,
    layout: Layout,
    rows: Value,
}

impl Placer {
    /// The lengths of a block, for work on each point of a shape.
    pub fn fresh_block(
        &mut self,
        shape: &[usize],
        reduced: &[usize],
        cycles_per_element: f64,
    ) -> Vec<usize> {
        self.fresh_block_in_steps(shape, reduced, cycles_per_element, LAST_AXIS_STEP)
    }

    pub fn fresh_block_in_steps(
        &mut self,
        shape: &[usize],
        reduced: &[usize],
        cycles_per_element: f64,
        last_axis_step: usize,
    ) -> Vec<usize> {
        let worthwhile =
            (elements(shape) as f64 * cycles_per_element / LEAST_CYCLES).ceil() as usize;
        let request = Request {
            shape: shape.into(),
            reduced: reduced.into(),
            last_axis_step,
            most_blocks: worthwhile.min(self.chip.tiles()),
            cost_of_cutting: (EXCHANGE_CYCLES as f64 / cycles_per_element.max(1.0)) as usize,
        };
        self.fresh_blocks
            .entry(request)
            .or_insert_with_key(Request::block)
            .clone()
    }

    pub fn fresh_cut(&mut self, shape: &[usize]) -> Cut {
        Cut::grid(
            shape,
            &self.fresh_block(shape, &[], USUAL_CYCLES_PER_ELEMENT),
        )
    }

    pub fn fresh_layout(&mut self, x: &Array) -> Layout {
        let cut = self.fresh_cut(x.shape());
        self.chip.lay_out(cut, x.element_bytes())
    }

    pub fn array_of(&self, blocks: Blocks, shape: &[usize]) -> Array {
        Array::new(
            TensorType::new(self.b.dtype(blocks.rows), shape),
            Storage::Stored(Rc::new(blocks)),
        )
    }

    /// The layout that an array has, or else a fresh one.
    pub fn natural_layout(&mut self, x: &Array) -> Result<Layout> {
        if x.unsettled().is_some() {
            self.settle(x, None)?;
        }
        Ok(match x.found() {
            Some(found) => found.into_layout(),
            None => self.fresh_layout(x),
        })
    }

    /// An array's blocks in that layout.
    pub fn stored(&mut self, x: &Array) -> Result<Rc<Blocks>> {
        let layout = self.natural_layout(x)?;
        self.rows(x, &layout, Cause::Layout)
    }

    /// An array whose partials, if it is still in those, have been summed.
    pub fn summed_up(&mut self, x: &Array) -> Result<Array> {
        match x.found().filter(|found| found.blocks.partials.is_some()) {
            Some(_) => Ok(Array::new(x.ty.clone(), Storage::Stored(self.stored(x)?))),
            None => Ok(x.clone()),
        }
    }

    /// Whether an array will be in this layout with no move.
    pub fn is_free_in(&self, x: &Array, layout: &Layout) -> bool {
        match x.unsettled() {
            Some(_) => !layout.cut.has_copies() || is_loaded(x, &layout.cut),
            None => x.found().is_some_and(|found| found.is_in(layout)) || is_loaded(x, &layout.cut),
        }
    }

    /// An array's blocks in a layout. If it has to move, the report gives this cause.
    pub fn rows(&mut self, x: &Array, layout: &Layout, cause: Cause) -> Result<Rc<Blocks>> {
        if is_loaded(x, &layout.cut) {
            let constant = self.as_it_is(x)?;
            let rows = self.put(constant, layout, None)?;
            return Ok(Rc::new(Blocks {
                is_writable: false,
                ..self.blocks(rows, layout)
            }));
        }
        if x.unsettled().is_some() {
            self.settle(x, Some(layout))?;
        }
        if let Some(found) = x.found().filter(|found| found.is_in(layout)) {
            return self.as_type(found.blocks, x.ty.dtype, layout);
        }
        if let Storage::View(_, distinct) = &x.storage
            && is_filling(x)
        {
            let filling = Fused::new(x.shape(), Expression::identity(x.ty.dtype));
            if let Some(blocks) = self.map_in(&filling, distinct.clone(), layout)? {
                return Ok(Rc::new(blocks));
            }
        }
        let value = self.ready_to_cut(x, &layout.cut)?;
        if cause == Cause::Operand {
            self.handed_out(value, layout)
        } else {
            self.moved(value, layout, cause)
        }
    }

    /// Rows that each hold a copy of one number.
    pub fn on_each_tile(&mut self, number: &Array, tiles: &Tiles) -> Result<Value> {
        let cut = Cut::new(&[1], &[Digit::copies(tiles.len())], &[]);
        Ok(self
            .rows(
                number,
                &Layout {
                    cut,
                    tiles: tiles.clone(),
                },
                Cause::Broadcast,
            )?
            .rows)
    }

    /// Copies an operand of a product into its layout, unless the product before did and there is room to keep that.
    fn handed_out(&mut self, value: Value, layout: &Layout) -> Result<Rc<Blocks>> {
        let is_same = |copy: &&Copied| {
            copy.of == value && copy.layout == *layout && self.b.is_in_scope(copy.rows)
        };
        let has_room = |copy: &&Copied| {
            KEEPING_SHARE * self.b.ty(copy.rows).row().bytes()
                <= self.chip.spare_bytes().unwrap_or(0)
        };
        let blocks = match self.recent_operands.iter().filter(is_same).find(has_room) {
            Some(copy) => Rc::new(self.blocks(copy.rows, layout)),
            None => self.moved(value, layout, Cause::Operand)?,
        };
        self.recent_operands.push_front(Copied {
            of: value,
            layout: layout.clone(),
            rows: blocks.rows,
        });
        self.recent_operands.truncate(RECENT_OPERANDS);
        Ok(blocks)
    }

    /// An array's blocks in a layout, with zeros as the padding along one axis of its cut.
    pub fn zero_padded_rows(
        &mut self,
        x: &Array,
        layout: &Layout,
        axis: usize,
        cause: Cause,
    ) -> Result<Rc<Blocks>> {
        if x.unsettled().is_some() {
            self.settle(x, Some(layout))?;
        }
        let length = layout.cut.padded_length(axis);
        let is_ready = x
            .found()
            .is_some_and(|found| found.is_in(layout) && found.blocks.has_zero_padding);
        if is_ready || length == x.shape()[axis] {
            return self.rows(x, layout, cause);
        }
        let padded = self.padded(x, axis, length, 0.0)?;
        self.rows(
            &padded,
            &layout.with_cut(Cut {
                shape: padded.shape().into(),
                ..layout.cut.clone()
            }),
            cause,
        )
    }

    /// An array with a number after its elements, up to this length along an axis.
    pub fn padded(&mut self, x: &Array, axis: usize, length: usize, number: f64) -> Result<Array> {
        if length == x.shape()[axis] {
            return Ok(x.clone());
        }
        let margin =
            x.ty.with_shape(&with_length(x.shape(), axis, length - x.shape()[axis]));
        let margin = self.full(&margin, number)?;
        self.concatenate(&[x.clone(), margin], axis)
    }

    /// Copies a value on tiles into a layout: before the loops in which it does not change, if there is room.
    pub fn moved(&mut self, value: Value, layout: &Layout, cause: Cause) -> Result<Rc<Blocks>> {
        let depth = self.b.depth_of(value).max(self.b.depth_of_branch());
        let bytes = self.chip.blocks_each(&layout.cut)
            * layout.cut.block_elements()
            * crate::host::element_size(self.b.dtype(value));
        let hoisted: usize = self
            .hoisted
            .iter()
            .map(|blocks| self.b.ty(blocks.rows).row().bytes())
            .sum();
        let room = self.chip.spare_bytes().unwrap_or(0) / HOISTING_SHARE;
        if depth == self.b.depth() || hoisted + bytes > room {
            let rows = self.put(value, layout, Some(cause))?;
            return Ok(Rc::new(self.blocks(rows, layout)));
        }
        let rows = self.outside(depth, |placer| placer.put(value, layout, Some(cause)))?;
        let blocks = Rc::new(self.blocks(rows, layout));
        self.hoisted.push(blocks.clone());
        Ok(blocks)
    }

    /// Adds steps to the open region at this depth, before the loop or branch that is being placed.
    pub fn outside<T>(
        &mut self,
        depth: usize,
        add: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let inner = self.b.step_out(depth);
        let added = add(self);
        self.b.step_in(inner);
        added
    }

    /// Blocks as those of an array of this type in this layout: with any partials summed, or their bits read anew.
    fn as_type(
        &mut self,
        blocks: Rc<Blocks>,
        dtype: DataType,
        layout: &Layout,
    ) -> Result<Rc<Blocks>> {
        let (rows, is_shared) = match blocks.partials {
            Some(count) => {
                let user = std::mem::replace(&mut self.b.origin, blocks.origin.clone());
                let sums = self.summed(&blocks, count, dtype);
                self.b.origin = user;
                (sums?, false)
            }
            None if self.b.dtype(blocks.rows) == dtype
                && blocks.layout.cut == layout.cut.canonical() =>
            {
                return Ok(blocks);
            }
            None => (self.b.bitcast(blocks.rows, dtype)?, true),
        };
        let has_zero_padding = is_shared && blocks.has_zero_padding;
        Ok(Rc::new(Blocks {
            is_writable: !is_shared,
            has_zero_padding,
            ..self.blocks(rows, layout)
        }))
    }

    fn summed(&mut self, partials: &Blocks, count: usize, dtype: DataType) -> Result<Value> {
        if count == 1 {
            return self.step(
                program::Op::Cast { dtype },
                &[partials.rows],
                Annotation::default(),
            );
        }
        let Layout { cut, tiles } = &partials.layout;
        let equation = reduce_add::equation(
            self.b.dtype(partials.rows),
            dtype,
            count,
            cut.block_elements(),
        )?;
        self.run(
            equation,
            tiles,
            &[partials.rows],
            dtype,
            Annotation::default(),
        )
    }
}

fn is_loaded(x: &Array, cut: &Cut) -> bool {
    x.is_constant() && cut.block_elements() * x.element_bytes() <= MOST_LOADED_BYTES
}
