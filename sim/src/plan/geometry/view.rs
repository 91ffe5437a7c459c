//! Values as lists of strided boxes over rows of memory. No view moves data, or keeps anything per element.

use std::ops::Range;

use smallvec::smallvec;

use super::piece::{Dim, Piece, for_each_range};
use super::places::{Place, Places, Stretch};
use crate::limits;
use crate::plan::PlanErrorKind;
use crate::plan::error::Planned;
use crate::plan::rows::RowId;

/// Where each element of a value is. The pieces cover the value exactly once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct View {
    pub pieces: Vec<Piece>,
}

fn product(lengths: &[usize]) -> usize {
    lengths.iter().product()
}

/// The distance in a flat C-order array from one index of each axis to the next.
pub(super) fn strides(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len())
        .map(|axis| product(&shape[axis..]))
        .collect()
}

impl View {
    /// A value whose rows, of `length` elements of `size` bytes, each lie whole at a place.
    pub fn of_rows(places: &Places, length: usize, size: usize) -> Self {
        let mut view = Self::default();
        let mut at = 0;
        for &Stretch { ref rows, byte } in places.stretches().iter().filter(|_| length > 0) {
            if rows.len() == 1 {
                view.push_row(at, (rows.start, byte), length, size);
            } else {
                let across = Dim {
                    len: rows.len(),
                    at: length,
                    row: 1,
                    byte: 0,
                };
                let dims = smallvec![
                    across,
                    Dim {
                        len: length,
                        at: 1,
                        row: 0,
                        byte: size
                    }
                ];
                view.pieces.push(Piece {
                    at,
                    row: rows.start as usize,
                    byte,
                    dims,
                });
            }
            at += rows.len() * length;
        }
        view
    }

    /// A value that fills one row.
    pub fn of_row(row: RowId, length: usize, size: usize) -> Self {
        Self::of_rows(&Places::starts(row..row + 1), length, size)
    }

    /// Adds one such row at position `at`, as a longer last piece if it continues that one.
    #[inline]
    pub fn push_row(&mut self, at: usize, (row, byte): Place, length: usize, size: usize) {
        let row = row as usize;
        let elements = Dim {
            len: length,
            at: 1,
            row: 0,
            byte: size,
        };
        if let Some(last) = self
            .pieces
            .last_mut()
            .filter(|last| last.byte == byte && last.row <= row)
            && let [rows, inner] = &mut last.dims[..]
            && (*inner, rows.at, rows.byte) == (elements, length, 0)
            && last.at + rows.len * length == at
            && (rows.len == 1 || last.row + rows.len * rows.row == row)
        {
            if rows.len == 1 {
                rows.row = row - last.row;
            }
            rows.len += 1;
            return;
        }
        self.pieces.push(Piece {
            at,
            row,
            byte,
            dims: smallvec![
                Dim {
                    len: 1,
                    at: length,
                    row: 0,
                    byte: 0
                },
                elements
            ],
        });
    }

    /// The place of each row of `length` elements, if the pieces have them all whole and in order. That is the
    /// usual case, and needs no cutting.
    pub fn whole_rows(&self, length: usize, size: usize) -> Option<Places> {
        let mut places = Places::default();
        let mut at = 0;
        for piece in &self.pieces {
            let mut dims = piece
                .dims
                .iter()
                .copied()
                .filter(|dim| dim.len > 1)
                .peekable();
            let across = dims.next_if(|dim| dim.at == length).unwrap_or(Dim {
                len: 1,
                at: length,
                row: 1,
                byte: 0,
            });
            let within = (length > 1).then_some(Dim {
                len: length,
                at: 1,
                row: 0,
                byte: size,
            });
            if piece.at != at || !dims.eq(within) {
                return None;
            }
            let Piece { row, byte, .. } = *piece;
            if (across.row, across.byte) == (1, 0) {
                places.push(Stretch {
                    rows: row as RowId..(row + across.len) as RowId,
                    byte,
                });
            } else {
                places.extend(
                    (0..across.len)
                        .map(|i| ((row + i * across.row) as RowId, byte + i * across.byte)),
                );
            }
            at += across.len * length;
        }
        Some(places)
    }

    /// Visits each row that holds some of the value, once for each piece and place in it.
    pub fn for_each_range(&self, mut visit: impl FnMut(Range<RowId>)) {
        self.pieces
            .iter()
            .for_each(|piece| for_each_range(&piece.dims, piece.row, &mut visit));
    }

    fn checked(pieces: Vec<Piece>) -> Planned<Self> {
        if pieces.len() > limits::VIEW_PIECES {
            return Err(PlanErrorKind::TooManyPieces);
        }
        Ok(Self { pieces })
    }

    /// This view, cut so that no piece wraps around a block of this many elements.
    pub fn aligned(&self, block: usize) -> Planned<Self> {
        let mut pieces = Vec::with_capacity(self.pieces.len());
        self.pieces.iter().for_each(|piece| {
            piece
                .clone()
                .normalised()
                .align(block, &mut pieces, limits::VIEW_PIECES)
        });
        Self::checked(pieces)
    }

    /// Takes `range` of each block of `block` elements, and puts it at `offset` in a block of `new_block`.
    pub fn window(
        &self,
        block: usize,
        range: (usize, usize),
        new_block: usize,
        offset: usize,
    ) -> Planned<Self> {
        let mut kept = Vec::new();
        for piece in self.aligned(block)?.pieces {
            piece.clip(block, range, &mut kept);
            if kept.len() > limits::VIEW_PIECES {
                break;
            }
        }
        let place = |at| at / block * new_block + at % block;
        let shift = offset as isize - range.0 as isize;
        Self::checked(
            kept.into_iter()
                .map(|piece| piece.moved(place, shift))
                .collect(),
        )
    }

    /// `start`, `limit` and `strides` must select at least one element.
    pub fn slice(
        &self,
        shape: &[usize],
        start: &[usize],
        limit: &[usize],
        steps: &[usize],
    ) -> Planned<Self> {
        let mut view = None;
        // From the outside in, so that the axes within the current one still have their old lengths.
        for (axis, inner) in strides(shape).into_iter().enumerate() {
            let length = limit[axis] - start[axis];
            let step = steps[axis].min(length);
            if length < shape[axis] || step > 1 {
                let range = (start[axis] * inner, limit[axis] * inner);
                let padded = length.next_multiple_of(step) * inner;
                let cut =
                    view.as_ref()
                        .unwrap_or(self)
                        .window(shape[axis] * inner, range, padded, 0)?;
                view = Some(if step > 1 {
                    cut.window(step * inner, (0, inner), inner, 0)?
                } else {
                    cut
                });
            }
        }
        Ok(view.unwrap_or_else(|| self.clone()))
    }

    /// Moves the element at index `i` of a non-empty value to position `origin` + Σ `i[axis]` · `steps[axis]`.
    pub fn spread(&self, shape: &[usize], steps: &[usize], origin: usize) -> Planned<Self> {
        let blocks = strides(shape);
        let mut pieces: Vec<Piece> = self.pieces.iter().cloned().map(Piece::normalised).collect();
        for &block in &blocks {
            let mut parts = Vec::new();
            for piece in pieces {
                piece.align(block, &mut parts, limits::VIEW_PIECES);
            }
            pieces = Self::checked(parts)?.pieces;
        }
        let place = |at| {
            (0..shape.len())
                .map(|axis| at / blocks[axis] % shape[axis] * steps[axis])
                .sum()
        };
        let moved = pieces
            .into_iter()
            .map(|piece| piece.moved(place, origin as isize));
        Ok(Self {
            pieces: moved.collect(),
        })
    }

    /// Makes axis `i` of a non-empty value axis `axes[i]` of a new shape, and repeats it along the rest.
    pub fn rearrange(&self, shape: &[usize], new_shape: &[usize], axes: &[usize]) -> Planned<Self> {
        let new_strides = strides(new_shape);
        let steps: Vec<_> = axes.iter().map(|&axis| new_strides[axis]).collect();
        let is_repeated = |new_axis: &usize| {
            axes.iter()
                .zip(shape)
                .all(|(axis, &length)| axis != new_axis || length == 1)
        };
        let repeat = |axis: usize| Dim {
            len: new_shape[axis],
            at: new_strides[axis],
            row: 0,
            byte: 0,
        };
        let repeats: Vec<_> = (0..new_shape.len())
            .filter(is_repeated)
            .map(repeat)
            .collect();
        let repeated = |mut piece: Piece| {
            piece.dims.extend_from_slice(&repeats);
            piece.normalised()
        };
        let pieces = self.spread(shape, &steps, 0)?.pieces;
        Ok(Self {
            pieces: pieces.into_iter().map(repeated).collect(),
        })
    }

    /// A value of `shape` as the box at `corner` of a larger one. The result covers only that box.
    pub fn inset(&self, shape: &[usize], corner: &[usize], outer_shape: &[usize]) -> Planned<Self> {
        let mut view = None;
        // From the inside out, so that the axes within the current one have their new lengths.
        for (axis, inner) in strides(outer_shape).into_iter().enumerate().rev() {
            if shape[axis] < outer_shape[axis] {
                let block = shape[axis] * inner;
                let so_far: &Self = view.as_ref().unwrap_or(self);
                view = Some(so_far.window(
                    block,
                    (0, block),
                    outer_shape[axis] * inner,
                    corner[axis] * inner,
                )?);
            }
        }
        Ok(view.unwrap_or_else(|| self.clone()))
    }

    /// This view in order of position, with neighbouring pieces of the same rows joined where they can be.
    pub fn coalesced(&self) -> Self {
        let mut sorted: Vec<_> = self.pieces.iter().cloned().map(Piece::normalised).collect();
        sorted.sort_by_key(|piece| piece.at);
        let mut pieces: Vec<Piece> = Vec::new();
        for mut piece in sorted {
            while let Some(joined) = pieces.last().and_then(|last| last.joined(&piece)) {
                pieces.pop();
                piece = joined;
            }
            pieces.push(piece);
        }
        Self { pieces }
    }
}
