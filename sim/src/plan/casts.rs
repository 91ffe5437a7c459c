//! Planning casts. Each part of the operand is converted where it lives, and what a broadcast repeats is
//! converted once.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use quartile_core::fp8::Overflow;

use super::actions::Action;
use super::geometry::piece::{Dim, Piece, for_each_point};
use super::geometry::view::View;
use super::launch::Source;
use super::planner::Planner;
use super::rows::{Content, HOST, RowId};
use crate::error::ensure;
use crate::host::element_size;
use crate::program::{Op, Step, ValueId};
use crate::vertex::Bound;
use crate::vertex::builtin::{cast, fp8};
use crate::{Result, TensorType};

/// Pieces that are converted by one launch, as they have equally many elements in each row.
#[derive(Default)]
struct Group {
    /// Their distinct elements, packed row after row.
    packed: View,
    elements: usize,
    tiles: Vec<u16>,
    /// The pieces of the result. `row` counts instances, and `byte` elements, until it has memory.
    results: Vec<Piece>,
}

impl Group {
    /// `piece` has its axes across rows first, then those within a row, and then its repeats.
    fn add(&mut self, piece: &Piece, on_host: bool) {
        let (mut packed, mut result) = (
            Piece {
                at: self.elements,
                ..piece.clone()
            },
            Piece {
                row: self.tiles.len(),
                byte: 0,
                ..piece.clone()
            },
        );
        let (mut elements, mut rows) = (1, 1);
        for (from, to) in packed
            .dims
            .iter_mut()
            .zip(&mut result.dims)
            .rev()
            .filter(|(dim, _)| dim.row != 0 || dim.byte != 0)
        {
            (to.row, to.byte) = if from.row == 0 {
                (0, elements)
            } else {
                (rows, 0)
            };
            rows *= if from.row == 0 { 1 } else { from.len };
            (from.at, elements) = (elements, elements * from.len);
        }
        packed.dims.retain(|dim| dim.row != 0 || dim.byte != 0);
        if on_host {
            result.byte = self.elements;
        }
        self.packed.pieces.push(packed);
        self.results.push(result);
        self.elements = self.elements.saturating_add(elements);
    }
}

fn bound(op: &Op, from: TensorType, to: quartile_core::DataType) -> Result<Arc<Bound>> {
    Ok(Arc::new(match op {
        Op::ToFp8 { overflow, .. } => fp8::bound(from, to, *overflow),
        Op::FromFp8 { .. } => fp8::bound(from, to, Overflow::Nan),
        _ => cast::equation(from, to).and_then(|equation| Bound::new(&equation, cast::bind)),
    }?))
}

impl Planner<'_> {
    pub fn cast(&mut self, step: &Step, result: ValueId) -> Result<View> {
        // By elements in each row; the host's pieces are all one row, under the key 0.
        let mut groups = BTreeMap::<usize, Group>::new();
        for piece in &self.view(step.inputs[0]).pieces {
            let mut piece = piece.clone().normalised();
            piece
                .dims
                .sort_by_key(|dim| std::cmp::Reverse((dim.row, dim.byte)));
            let (across, rest) = piece
                .dims
                .split_at(piece.dims.partition_point(|dim| dim.row != 0));
            let on_host = self.rows[piece.row as RowId].tile == HOST;
            let length = if on_host {
                0
            } else {
                rest.iter()
                    .filter(|dim| dim.byte != 0)
                    .map(|dim| dim.len)
                    .product()
            };
            let group = groups.entry(length).or_default();
            group.add(&piece, on_host);
            if !on_host {
                self.spend(across.iter().map(|dim| dim.len).product())?;
                for_each_point(across, piece.origin(), &mut |[_, row, _]| {
                    group.tiles.push(self.rows[row as RowId].tile)
                });
            }
        }

        let (size, mut view, mut outputs) = (
            element_size(self.program.ty(result).dtype),
            View::default(),
            Vec::new(),
        );
        for (length, group) in groups {
            let first_row = if length == 0 {
                self.cast_on_host(step, result, &group)?
            } else {
                let mut sources = vec![Source::View(Rc::new(group.packed), step.inputs[0])];
                if let Some(&scale) = step.inputs.get(1) {
                    sources.push(Source::View(
                        Rc::new(self.view(scale).rearrange(&[], &[group.tiles.len()], &[])?),
                        scale,
                    ));
                }
                let bound = bound(
                    &step.op,
                    self.program.ty(step.inputs[0]).with_shape(&[length]),
                    self.program.ty(result).dtype,
                )?;
                let mut places = self.launch(
                    (&bound, bound.cost(self.device)),
                    &group.tiles.into(),
                    sources,
                    &[],
                    &[result],
                    false,
                )?;
                let written = places.pop().unwrap_or_default();
                places.iter().for_each(|places| self.release(places));
                let first_row = written.stretches()[0].rows.start;
                outputs.push(written);
                first_row
            };
            view.pieces.extend(group.results.into_iter().map(|piece| {
                let dims = piece
                    .dims
                    .iter()
                    .map(|dim| Dim {
                        byte: dim.byte * size,
                        ..*dim
                    })
                    .collect();
                Piece {
                    at: piece.at,
                    row: first_row as usize + piece.row,
                    byte: piece.byte * size,
                    dims,
                }
                .normalised()
            }));
        }
        // The caller defines the result at this same tick, so the rows do not die.
        outputs.iter().for_each(|places| self.release(places));
        Ok(view)
    }

    fn cast_on_host(&mut self, step: &Step, result: ValueId, group: &Group) -> Result<RowId> {
        let program = self.program;
        let (from, to) = (
            program.ty(step.inputs[0]).with_shape(&[group.elements]),
            program.ty(result).with_shape(&[group.elements]),
        );
        ensure!(
            from.bytes().max(to.bytes()) <= 1 << 30,
            "a cast on the host is limited to 1 GiB, but {from} becomes {to}"
        );
        let (row, _) = self.on_host(result, Content::Blank, &to)?;
        let (spans, mut bytes_from_tiles) = self.collect(&group.packed, &from)?;
        let mut inputs = vec![spans];
        if let Some(&scale) = step.inputs.get(1) {
            let (spans, bytes) = self.collect(&self.view(scale), program.ty(scale))?;
            inputs.push(spans);
            bytes_from_tiles += bytes;
        }
        let bound = bound(&step.op, from, to.dtype)?;
        self.actions.push(Action::HostCast {
            step: step.id,
            bound,
            inputs,
            row,
            bytes_from_tiles,
        });
        Ok(row)
    }
}
