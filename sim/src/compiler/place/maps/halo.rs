//! Stencils. When several operands are one array shifted a little, each tile gets one box of it, with a halo, and
//! reads them all from that.

use std::rc::Rc;

use super::super::Placer;
use super::super::array::{Array, Blocks, Storage};
use super::super::cut::Cut;
use super::Sharing;
use super::vertex::Fields;
use crate::Result;
use crate::compiler::ir::{Fused, View};

use crate::program::Cause;
use crate::vertex::builtin::map::dense_strides;

/// Operands that are windows of one array.
struct Stencil {
    base: Array,
    /// Where the first of the windows starts along each axis, and how much further the last does.
    corner: Vec<usize>,
    reach: Vec<usize>,
}

/// The stencils of one map, and the grid of its domain.
pub(super) struct Stencils {
    all: Vec<Stencil>,
    block: Vec<usize>,
    pub sharing: Sharing,
}

/// The array that an operand is a window of, and where it starts.
fn as_window<'a>(x: &'a Array, domain: &[usize]) -> Option<(&'a Array, &'a [usize])> {
    match &x.storage {
        Storage::View(View::Slice { start, strides, .. }, base)
            if x.shape() == domain && strides.iter().all(|&stride| stride == 1) =>
        {
            Some((&base[0], start))
        }
        _ => None,
    }
}

/// Those whose boxes, for blocks of these lengths, are smaller than their windows together.
fn stencils(operands: &[Array], domain: &[usize], block: &[usize]) -> Vec<Stencil> {
    let windows: Vec<_> = operands
        .iter()
        .filter_map(|x| as_window(x, domain))
        .collect();
    let mut stencils: Vec<Stencil> = Vec::new();
    for &(base, _) in &windows {
        let starts: Vec<_> = windows
            .iter()
            .filter(|(other, _)| other.is(base))
            .map(|&(_, start)| start)
            .collect();
        // An exchange moves whole words.
        let step = |axis: usize| {
            if axis + 1 == domain.len() {
                (4 / base.element_bytes()).max(1)
            } else {
                1
            }
        };
        let along = |axis: usize| starts.iter().map(move |start| start[axis]);
        let corner: Vec<_> = (0..domain.len())
            .map(|axis| along(axis).min().unwrap_or(0) / step(axis) * step(axis))
            .collect();
        let reach: Vec<_> = (0..domain.len())
            .map(|axis| {
                (along(axis).max().unwrap_or(0) - corner[axis]).next_multiple_of(step(axis))
            })
            .collect();
        let is_near = reach
            .iter()
            .zip(block)
            .all(|(reach, block)| reach <= &(2 * block));
        let box_elements: usize = reach
            .iter()
            .zip(block)
            .map(|(reach, block)| reach + block)
            .product();
        let saves = box_elements < starts.len() * block.iter().product::<usize>();
        if is_near && saves && !stencils.iter().any(|known| known.base.is(base)) {
            stencils.push(Stencil {
                base: base.clone(),
                corner,
                reach,
            });
        }
    }
    stencils
}

impl Placer {
    pub(super) fn stencils(&mut self, fused: &Fused, operands: &[Array]) -> Option<Stencils> {
        let domain = &fused.domain;
        if operands
            .iter()
            .filter(|x| as_window(x, domain).is_some())
            .count()
            < 2
        {
            return None;
        }
        let block = self.fresh_block_for(fused);
        let all = stencils(operands, domain, &block);
        let layout = self
            .chip
            .lay_out(Cut::grid(domain, &block), all.first()?.base.element_bytes());
        Some(Stencils {
            all,
            block,
            sharing: Sharing {
                layout,
                original: (0..domain.len()).collect(),
            },
        })
    }

    pub(super) fn run_stencils(
        &mut self,
        fused: &Fused,
        operands: Vec<Array>,
        stencils: &Stencils,
    ) -> Result<Blocks> {
        let Stencils {
            all,
            block,
            sharing,
        } = stencils;
        let boxes = all
            .iter()
            .map(|stencil| self.boxes(stencil, sharing, block))
            .collect::<Result<Vec<_>>>()?;
        let axes = 0..block.len();
        let mut fields = Fields::default();
        for x in operands {
            let in_stencil = |(base, start): (&Array, &[usize])| {
                Some((
                    all.iter().position(|stencil| stencil.base.is(base))?,
                    start.to_vec(),
                ))
            };
            let Some((index, start)) = as_window(&x, &fused.domain).and_then(in_stencil) else {
                self.add_operand(&mut fields, fused, &x, sharing)?;
                continue;
            };
            let Stencil { corner, reach, .. } = &all[index];
            let strides = dense_strides(
                &axes
                    .clone()
                    .map(|axis| block[axis] + reach[axis])
                    .collect::<Vec<_>>(),
            );
            let offset = axes
                .clone()
                .map(|axis| (start[axis] - corner[axis]) * strides[axis].unsigned_abs())
                .sum();
            let looped_axes = axes.clone().filter(|&axis| block[axis] > 1);
            fields.add(
                boxes[index].clone(),
                offset,
                looped_axes.map(|axis| strides[axis]).collect(),
            );
        }
        self.run_on(fused, fields, sharing)
    }

    /// Gives each tile the box of a stencil's array that its block of the domain reads.
    fn boxes(
        &mut self,
        stencil: &Stencil,
        sharing: &Sharing,
        block: &[usize],
    ) -> Result<Rc<Blocks>> {
        let mut value = self.on_tiles(&stencil.base)?;
        let mut lengths = Vec::new();
        for (axis, &length) in sharing.layout.cut.shape.iter().enumerate() {
            value = self.b.part(
                value,
                axis,
                stencil.corner[axis]..self.b.ty(value).shape[axis],
            )?;
            value = self.overlapping(
                value,
                axis,
                length.div_ceil(block[axis]),
                block[axis],
                block[axis] + stencil.reach[axis],
            )?;
            lengths.push(block[axis] + stencil.reach[axis]);
        }
        let layout = sharing
            .layout
            .with_cut(Cut::grid(&self.b.shape(value), &lengths));
        self.moved(value, &layout, Cause::Halo)
    }
}
