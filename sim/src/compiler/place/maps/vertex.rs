//! The vertex of a map, once its layout is known.

use std::rc::Rc;

use super::super::Placer;
use super::super::array::{Array, Blocks};
use super::super::cut::{Cut, lengths};
use super::Sharing;
use crate::compiler::ir::{Fused, Origin, Value};
use crate::program::{Annotation, Cause, Part};
use crate::vertex::builtin::map::{Access, Loop, Map, Term, dense_strides};
use crate::{DataType, Result};

/// The rows that a vertex reads, and where each input of its expression is among them.
#[derive(Default)]
pub(super) struct Fields {
    pub blocks: Vec<Rc<Blocks>>,
    pub inputs: Vec<Access>,
}

impl Fields {
    pub fn add(&mut self, blocks: Rc<Blocks>, offset: usize, strides: Vec<isize>) {
        let partials = blocks.partials;
        let known = self
            .blocks
            .iter()
            .position(|known| known.rows == blocks.rows);
        self.inputs.push(Access {
            field: known.unwrap_or(self.blocks.len()),
            offset,
            strides,
            partials,
        });
        if known.is_none() {
            self.blocks.push(blocks);
        }
    }

    /// Puts a field first, where a vertex can overwrite it.
    fn lead_with(&mut self, field: usize) {
        self.blocks.swap(0, field);
        for access in self
            .inputs
            .iter_mut()
            .filter(|access| access.field == 0 || access.field == field)
        {
            access.field = field - access.field;
        }
    }
}

/// How far each inner digit of a cut moves in a block that has only these axes.
pub(super) fn strides_within(cut: &Cut, axes: &[usize]) -> Vec<isize> {
    let has = |digit: &crate::program::Digit| axes.contains(&digit.axis);
    let lengths: Vec<_> = cut
        .inner
        .iter()
        .map(|digit| if has(digit) { digit.length } else { 1 })
        .collect();
    let dense = dense_strides(&lengths).into_iter().zip(&cut.inner);
    dense
        .map(|(stride, digit)| if has(digit) { stride } else { 0 })
        .collect()
}

/// Makes one loop of any two that go through everything as one would.
fn join_loops(map: &mut Map) {
    for level in (1..map.loops.len()).rev() {
        let inner = map.loops[level];
        let mut lists: Vec<_> = map
            .inputs
            .iter_mut()
            .map(|access| &mut access.strides)
            .chain(&mut map.padded_axes)
            .collect();
        let runs_on = |strides: &&mut Vec<isize>| {
            strides[level - 1] == strides[level] * inner.length as isize
        };
        if map.loops[level - 1].is_reduced == inner.is_reduced && lists.iter().all(runs_on) {
            map.loops[level - 1].length *= inner.length;
            map.loops.remove(level);
            for strides in &mut lists {
                strides.remove(level - 1);
            }
        }
    }
}

impl Placer {
    /// One round of a map, which leaves its result in the [cut of its totals](Sharing::cut_of_totals).
    pub(super) fn run_map(
        &mut self,
        fused: &Fused,
        operands: Vec<Array>,
        sharing: &Sharing,
    ) -> Result<Blocks> {
        let mut fields = Fields::default();
        for x in operands {
            self.add_operand(&mut fields, fused, &x, sharing)?;
        }
        self.run_on(fused, fields, sharing)
    }

    pub(super) fn add_operand(
        &mut self,
        fields: &mut Fields,
        fused: &Fused,
        x: &Array,
        sharing: &Sharing,
    ) -> Result<()> {
        let layout = sharing.layout_of(x.shape());
        let holds_totals =
            fused.reduced.is_some() && x.found().is_some_and(|found| found.blocks.are_totals);
        let cause = match () {
            () if layout.cut.has_copies() => Cause::Broadcast,
            () if holds_totals => Cause::Partials,
            () => Cause::Layout,
        };
        let blocks = match x
            .found()
            .filter(|found| found.blocks.partials.is_some() && found.is_in(&layout))
        {
            Some(partials) => partials.blocks,
            None => {
                let reader = fused
                    .first_reader(fields.inputs.len())
                    .unwrap_or(&self.b.origin)
                    .clone();
                let whole = std::mem::replace(&mut self.b.origin, reader);
                let blocks = self.rows(x, &layout, cause);
                self.b.origin = whole;
                blocks?
            }
        };
        fields.add(
            blocks,
            0,
            strides_within(&sharing.layout.cut, &sharing.axes_of(x.shape())),
        );
        Ok(())
    }

    pub(super) fn run_on(
        &mut self,
        fused: &Fused,
        mut fields: Fields,
        sharing: &Sharing,
    ) -> Result<Blocks> {
        let cut = &sharing.layout.cut;
        let is_reduced = |axis: usize| fused.is_reduced(sharing.original[axis]);
        let padded_axes = cut.padded_axes();
        let moves_along = |&axis: &usize| {
            cut.inner
                .iter()
                .map(|digit| {
                    if digit.axis == axis {
                        digit.stride as isize
                    } else {
                        0
                    }
                })
                .collect()
        };
        let mut map = Map {
            body: fused.body.clone(),
            reduction: fused
                .reduced
                .as_ref()
                .map(|reduced| reduced.reduction.clone()),
            loops: cut
                .inner
                .iter()
                .map(|digit| Loop {
                    length: digit.length,
                    is_reduced: is_reduced(digit.axis),
                })
                .collect(),
            fields: Vec::new(),
            inputs: Vec::new(),
            padded_axes: padded_axes.iter().map(moves_along).collect(),
            is_in_place: false,
            gives_peak: fused.gives_peak,
        };
        let result = map.result_type()?;
        let in_order = dense_strides(&lengths(&cut.inner));
        let can_overwrite = |field: usize| {
            let blocks = &fields.blocks[field];
            let mut accesses = fields.inputs.iter().filter(|access| access.field == field);
            let is_dead = Rc::strong_count(blocks) == 1 && blocks.is_writable;
            is_dead
                && self.b.ty(blocks.rows).row() == result
                && accesses.all(|access| {
                    access.strides == in_order && access.offset == 0 && access.partials.is_none()
                })
        };
        if let Some(field) =
            (0..fields.blocks.len()).find(|&field| fused.reduced.is_none() && can_overwrite(field))
        {
            fields.lead_with(field);
            map.is_in_place = true;
        }
        let mut operands: Vec<_> = fields.blocks.iter().map(|blocks| blocks.rows).collect();
        map.fields = operands.iter().map(|&rows| self.b.ty(rows).row()).collect();
        map.inputs = fields.inputs;
        join_loops(&mut map);
        if !padded_axes.is_empty() {
            operands.push(self.limits(sharing, &padded_axes)?);
        }
        let equation = map.equation(self.b.origin.label)?;
        let annotation = Annotation {
            parts: self.parts(fused, &map, &fields.blocks),
            ..Annotation::default()
        };
        let types = [result.dtype, DataType::Float32];
        let results = self.run_with_results(
            equation,
            &sharing.layout.tiles,
            &operands,
            &types,
            annotation,
        )?;
        let (rows, tiles) = (results[0], sharing.layout.tiles.len());
        let peaks = results.get(1).map(|&peaks| {
            let layout = sharing.layout.with_cut(Cut::grid(&[tiles, 1], &[1, 1]));
            self.array_of(
                Blocks {
                    are_totals: true,
                    ..self.blocks(peaks, &layout)
                },
                &[tiles, 1],
            )
        });
        drop(fields.blocks);
        let totals = sharing.cut_of_totals(fused);
        let are_totals = totals.shape[0] > 1;
        Ok(Blocks {
            has_zero_padding: fused.reduced.is_none(),
            are_totals,
            peaks,
            ..self.blocks(rows, &sharing.layout.with_cut(totals))
        })
    }

    /// The user's operations that a vertex's time and its clipped values are charged to.
    fn parts(&self, fused: &Fused, map: &Map, fields: &[Rc<Blocks>]) -> Vec<Part> {
        let origin_of = |term: usize| match map.body.terms().get(term) {
            // To sum partials is the product's work.
            Some(&Term::Input(input, _)) if map.inputs[input].partials.is_some() => {
                &fields[map.inputs[input].field].origin
            }
            _ => fused.origins.get(term).unwrap_or(&self.b.origin),
        };
        let weighted: Vec<_> = map
            .weights(self.chip.device)
            .into_iter()
            .enumerate()
            .map(|(term, weight)| (origin_of(term), weight))
            .collect();
        let part = |run: &[(&Origin, usize)]| Part {
            operation: run[0].0.label.into(),
            site: run[0].0.site.clone(),
            terms: run.len(),
            weight: run
                .iter()
                .map(|&(_, weight)| weight)
                .sum::<usize>()
                .try_into()
                .unwrap_or(u32::MAX),
        };
        weighted.chunk_by(|a, b| a.0 == b.0).map(part).collect()
    }

    /// How much of each padded axis is left from the start of each block.
    fn limits(&mut self, sharing: &Sharing, axes: &[usize]) -> Result<Value> {
        let cut = &sharing.layout.cut;
        let firsts: Vec<_> = axes.iter().map(|&axis| cut.firsts(axis)).collect();
        let mut limits = Vec::new();
        for block in 0..cut.blocks() {
            let left = |(&axis, firsts): (&usize, &Vec<usize>)| {
                cut.shape[axis]
                    .saturating_sub(firsts[block])
                    .min(cut.reach(axis))
            };
            limits.extend(axes.iter().zip(&firsts).map(left));
        }
        self.numbers_on(&sharing.layout.tiles, DataType::Uint32, &limits)
    }
}
