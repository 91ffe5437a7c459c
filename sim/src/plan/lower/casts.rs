//! Lowering casts. Each part of the operand is converted where it lives, and what a broadcast repeats is
//! converted once.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use quartile_core::fp8::Overflow;

use super::chip::Chip;
use super::host;
use super::launch::{self, Call, Source};
use crate::host::element_size;

use crate::plan::actions::{Action, HostCast};
use crate::plan::error::Planned;
use crate::plan::geometry::piece::{Dim, Piece, for_each_point};
use crate::plan::geometry::view::View;
use crate::plan::memory::Leased;
use crate::plan::rows::{HOST, Owner, RowId};
use crate::plan::value::Value;
use crate::program::{Op, Program, Step};
use crate::vertex::Bound;
use crate::vertex::builtin::{cast, fp8};

/// Pieces that are converted together: those on the host, or those with equally many elements in each row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    OnHost,
    OnTiles { length: usize },
}

#[derive(Default)]
struct Group {
    /// Their distinct elements, packed row after row.
    packed: View,
    elements: usize,
    tiles: Vec<u16>,
    /// The pieces of the result. `row` counts instances, and `byte` elements, until it has memory.
    results: Vec<Piece>,
}

fn is_stored(dim: &Dim) -> bool {
    dim.row != 0 || dim.byte != 0
}

impl Group {
    /// `piece` has its axes across rows first, then those within a row, and then its repeats.
    fn add(&mut self, piece: &Piece, kind: Kind) {
        let mut packed = Piece {
            at: self.elements,
            ..piece.clone()
        };
        let byte = if kind == Kind::OnHost {
            self.elements
        } else {
            0
        };
        let mut result = Piece {
            row: self.tiles.len(),
            byte,
            ..piece.clone()
        };
        let mut elements = 1;
        let mut rows = 1;
        let axes = packed.dims.iter_mut().zip(&mut result.dims);
        for (from, to) in axes.rev().filter(|(from, _)| is_stored(from)) {
            if from.row == 0 {
                to.byte = elements;
            } else {
                to.row = rows;
                to.byte = 0;
                rows *= from.len;
            }
            from.at = elements;
            elements *= from.len;
        }
        packed.dims.retain(|dim| is_stored(dim));
        self.packed.pieces.push(packed);
        self.results.push(result);
        self.elements = self.elements.saturating_add(elements);
    }
}

fn groups(chip: &mut Chip, view: &View) -> Planned<BTreeMap<Kind, Group>> {
    let mut groups = BTreeMap::<Kind, Group>::new();
    for piece in &view.pieces {
        let mut piece = piece.clone().normalised();
        piece.dims.sort_by_key(|dim| Reverse((dim.row, dim.byte)));
        if chip.rows()[piece.row as RowId].tile == HOST {
            groups
                .entry(Kind::OnHost)
                .or_default()
                .add(&piece, Kind::OnHost);
            continue;
        }
        let (across, within) = piece
            .dims
            .split_at(piece.dims.partition_point(|dim| dim.row != 0));
        let length = within
            .iter()
            .filter(|dim| is_stored(dim))
            .map(|dim| dim.len)
            .product();
        let kind = Kind::OnTiles { length };
        let group = groups.entry(kind).or_default();
        group.add(&piece, kind);
        chip.spend(across.iter().map(|dim| dim.len).product())?;
        for_each_point(across, piece.origin(), &mut |[_, row, _]| {
            group.tiles.push(chip.rows()[row as RowId].tile)
        });
    }
    Ok(groups)
}

/// A step that casts, and its scale if it has one.
struct Cast<'a> {
    program: &'a Program,
    step: &'a Step,
    scale: Option<&'a Value>,
}

pub(super) fn cast(
    chip: &mut Chip,
    program: &Program,
    step: &Step,
    operands: &[Value],
) -> Planned<Value> {
    let cast = Cast {
        program,
        step,
        scale: operands.get(1),
    };
    let size = element_size(program.ty(step.outputs[0]).dtype);
    let mut view = View::default();
    let mut written = Vec::new();
    for (kind, group) in groups(chip, &*operands[0].view()?)? {
        let rows = match kind {
            Kind::OnHost => cast.on_host(chip, &group.packed, group.elements)?,
            Kind::OnTiles { length } => cast.on_tiles(chip, group.packed, group.tiles, length)?,
        };
        for mut piece in group.results {
            piece.row += rows.places.first_row() as usize;
            piece.byte *= size;
            piece.dims.iter_mut().for_each(|dim| dim.byte *= size);
            view.pieces.push(piece.normalised());
        }
        written.push(rows);
    }
    chip.value(view)
}

impl Cast<'_> {
    /// The vertex for this many elements.
    fn bound(&self, elements: usize) -> Planned<Arc<Bound>> {
        let from = self.program.ty(self.step.inputs[0]).with_shape(&[elements]);
        let to = self.program.ty(self.step.outputs[0]).dtype;
        let bound = match *self.step.op {
            Op::ToFp8 { overflow, .. } => fp8::bound(from, to, overflow),
            Op::FromFp8 { .. } => fp8::bound(from, to, Overflow::Nan),
            _ => cast::equation(from, to).and_then(|equation| Bound::new(&equation, cast::bind)),
        };
        Ok(Arc::new(bound?))
    }

    fn on_tiles(
        &self,
        chip: &mut Chip,
        packed: View,
        tiles: Vec<u16>,
        length: usize,
    ) -> Planned<Leased> {
        // The step's operands keep these rows alive.
        let mut sources = vec![Source::Operand(
            Value::new(packed, None),
            self.step.inputs[0],
        )];
        if let Some(scale) = self.scale {
            let one_each = scale.view()?.rearrange(&[], &[tiles.len()], &[])?;
            sources.push(Source::Operand(
                Value::new(one_each, None),
                self.step.inputs[1],
            ));
        }
        let output = sources.len();
        let call = Call {
            bound: &self.bound(length)?,
            tiles: &tiles.into(),
            sources,
            results: &self.step.outputs,
            sync: false,
        };
        Ok(launch::launch(chip, call)?.swap_remove(output))
    }

    fn on_host(&self, chip: &mut Chip, packed: &View, elements: usize) -> Planned<Leased> {
        let [from, to] = [self.step.inputs[0], self.step.outputs[0]]
            .map(|id| element_size(self.program.ty(id).dtype));
        let result = chip.allocate(Owner::Value(self.step.outputs[0]), elements * to, &[HOST])?;
        let mut inputs = vec![host::collect(chip, packed, elements, from)?];
        if let Some(scale) = self.scale {
            inputs.push(host::collect(chip, &*scale.view()?, 1, size_of::<i32>())?);
        }
        chip.actions.push(Action::HostCast(HostCast {
            step: self.step.id,
            bound: self.bound(elements)?,
            bytes_from_tiles: inputs.iter().map(|input| input.bytes_from_tiles).sum(),
            inputs: inputs.into_iter().map(|input| input.spans).collect(),
            row: result.places.first_row(),
        }));
        Ok(result)
    }
}
