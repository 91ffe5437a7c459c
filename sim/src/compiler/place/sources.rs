//! Choosing the home of an array that has none yet: data from the host, a resident array, or an input of a loop.
//!
//! It takes the layout that its first use wants, unless that would have copies or crowd some tiles.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::Placer;
use super::array::{Array, Blocks, Input, Role, Settled, Source, Storage};
use super::chip::Layout;
use super::cut::Cut;
use crate::compiler::ir::{Value, View};
use crate::compiler::shapes::inverse;
use crate::program::Cause;
use crate::{Error, Result, TensorType};

/// A block that fills less of a tile than this share does not crowd it, however few tiles have one.
const SMALL_SHARE: usize = 32;

/// Beyond a quarter of an array's own bytes.
const ALLOWED_PADDING_BYTES: usize = 4096;

/// The bytes that an array which lasts may fill.
pub struct Room {
    pub on_each_tile: usize,
    pub with_padding: usize,
}

/// The cut of the [base](Array::base) of an array that has this cut.
fn cut_of_base(x: &Array, cut: Cut) -> Option<Cut> {
    match x.reordered() {
        None => Some(cut.canonical()),
        Some((View::Transpose(permutation), operand)) => {
            cut_of_base(operand, cut.transposed(x.shape(), &inverse(permutation))?)
        }
        Some((_, operand)) => cut_of_base(operand, cut),
    }
}

/// How many blocks of a source a tile holds.
fn depth_of_stack(x: &Array) -> usize {
    match x.unsettled() {
        Some(Source::Input(input)) => input.role.stacked(),
        _ => 1,
    }
}

impl Role {
    pub fn stacked(self) -> usize {
        match self {
            Self::Slice { count } => count,
            Self::Resident { .. } | Self::Carried => 1,
        }
    }
}

impl Placer {
    /// The room for one of `count` arrays like `x` that share a cut.
    pub fn room_for(&self, x: &Array, count: usize) -> Room {
        let even = self.chip.even_share(count.saturating_mul(x.ty.bytes()));
        Room {
            on_each_tile: (even + even / 4).max(self.chip.tile_bytes() / SMALL_SHARE) / count,
            with_padding: x.ty.bytes() + x.ty.bytes() / 4 + ALLOWED_PADDING_BYTES,
        }
    }

    /// Whether `count` arrays like `x` can stay in this cut for long.
    pub fn is_even_enough(&self, x: &Array, cut: &Cut, count: usize) -> bool {
        let block_bytes = cut.block_elements() * x.element_bytes();
        let room = self.room_for(x, count);
        !cut.has_copies()
            && self.chip.blocks_each(cut) * block_bytes <= room.on_each_tile
            && cut.blocks() * block_bytes <= room.with_padding
    }

    /// The cut with the smallest blocks, for one of `count` arrays that each tile must have its part of.
    pub fn cut_for_stack(&mut self, shape: &[usize], count: usize) -> Cut {
        Cut::grid(shape, &self.fresh_block(shape, &[], count as f64))
    }

    /// Gives an [unsettled](Array::unsettled) array a home.
    pub fn settle(&mut self, x: &Array, wanted: Option<&Layout>) -> Result<()> {
        let base = x.base();
        let Storage::Source { is_shared, .. } = base.storage else {
            return Ok(());
        };
        let count = depth_of_stack(x);
        let as_wanted = wanted.filter(|layout| self.is_even_enough(x, &layout.cut, count));
        let as_wanted = as_wanted
            .and_then(|layout| cut_of_base(x, layout.cut.clone()).map(|cut| layout.with_cut(cut)));
        // Other uses may go by its own axes, and would find a cut across those in countless pieces.
        let suits_all = |cut: &Cut| !is_shared || cut.aligned(base.shape()).is_some();
        if let Some(layout) = as_wanted.filter(|layout| suits_all(&layout.cut)) {
            return self.settle_in(base, layout);
        }
        let [as_shown, as_it_is] = [x, base].map(|x| {
            if count == 1 {
                self.fresh_cut(x.shape())
            } else {
                self.cut_for_stack(x.shape(), count)
            }
        });
        let cut = cut_of_base(x, as_shown)
            .filter(suits_all)
            .unwrap_or(as_it_is.canonical());
        let layout = self
            .chip
            .lay_out(cut, count.saturating_mul(x.element_bytes()));
        self.settle_in(base, layout)
    }

    /// Gives a source, and not a view of one, its home in exactly this layout.
    pub fn settle_in(&mut self, x: &Array, layout: Layout) -> Result<()> {
        let Storage::Source { source, home, .. } = &x.storage else {
            return Err(Error::Bug("only a source can be given a home".into()));
        };
        let blocks = match source {
            &Source::Host { value, is_constant } => {
                let rows = self.outside(self.b.depth_of(value), |placer| {
                    placer.put(value, &layout, None)
                })?;
                if let Some(name) = self.b.values.name(value).cloned() {
                    self.b.values.suggest_name(rows, name);
                }
                Blocks {
                    is_writable: !is_constant,
                    ..self.blocks(rows, &layout)
                }
            }
            Source::Input(input) => self.input_blocks(input, layout),
        };
        let blocks = Rc::new(blocks);
        if !blocks.is_writable && self.b.depth_of(blocks.rows) == 0 {
            self.permanent.push(blocks.clone());
        }
        home.get_or_init(|| blocks);
        Ok(())
    }

    fn input_blocks(&mut self, input: &Input, layout: Layout) -> Blocks {
        let Settled { rows, layout } = input.settled.get_or_init(|| {
            let rows = self.b.input_at(
                input.depth,
                input
                    .ty
                    .with_shape(&[layout.cut.blocks(), layout.cut.block_elements()]),
            );
            if let Some(name) = &input.name {
                self.b.values.suggest_name(rows, name.clone());
            }
            if let Role::Resident { .. } = input.role {
                self.chip.promised_bytes -= input.ty.bytes();
            }
            Settled {
                rows,
                layout: layout.with_cut(layout.cut.canonical()),
            }
        });
        let blocks = self.blocks(*rows, layout);
        match input.role {
            Role::Resident { is_updated } => Blocks {
                is_writable: is_updated,
                has_zero_padding: !is_updated,
                ..blocks
            },
            Role::Carried => blocks,
            Role::Slice { count } => {
                let with_stack = (count + 1).saturating_mul(self.b.ty(*rows).row().bytes());
                Blocks {
                    _lease: self.chip.lease(&layout.tiles, with_stack),
                    ..blocks
                }
            }
        }
    }

    /// An input of the open region, which is to be given a layout by its first use.
    pub fn new_input(&self, ty: TensorType, role: Role, name: Option<Arc<str>>) -> Rc<Input> {
        Rc::new(Input {
            ty,
            role,
            name,
            depth: self.b.depth(),
            settled: OnceCell::new(),
        })
    }

    /// The layout of an input. One that nothing has used is given one now.
    pub fn settled(&mut self, input: &Rc<Input>, wanted: Option<&Layout>) -> Result<Settled> {
        if input.settled.get().is_none() {
            self.settle(&Array::of_input(input, false), wanted)?;
        }
        input
            .settled
            .get()
            .cloned()
            .ok_or_else(|| Error::Bug("an input has no layout".into()))
    }

    /// The rows of an array that is to take the place of an input.
    pub fn come_home(&mut self, input: &Rc<Input>, next: &Array, cause: Cause) -> Result<Value> {
        if next.unsettled().is_some() {
            self.settle(next, input.settled.get().map(|home| &home.layout))?;
        }
        let wanted = next.found().map(|found| found.into_layout());
        let home = self.settled(input, wanted.as_ref())?;
        Ok(self.rows(next, &home.layout, cause)?.rows)
    }
}
