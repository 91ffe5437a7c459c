//! Strided boxes, and the arithmetic that cuts them.

use std::ops::Range;

use smallvec::SmallVec;

use crate::plan::rows::RowId;

/// One axis of a [`Piece`]: its length, and how far each of the three coordinates moves along it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Dim {
    pub len: usize,
    pub at: usize,
    pub row: usize,
    pub byte: usize,
}

/// A box of a value's elements. `at` is a position in the value, flat and in C order, so a piece does not
/// depend on the value's shape. `row` and `byte` say where that element is stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub at: usize,
    pub row: usize,
    pub byte: usize,
    pub dims: SmallVec<[Dim; 2]>,
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Calls `visit` with `[at, row, byte]` for each point of a box, the last axis fastest.
#[inline]
pub(crate) fn for_each_point(
    dims: &[Dim],
    [at, row, byte]: [usize; 3],
    visit: &mut impl FnMut([usize; 3]),
) {
    let step = |dim: &Dim, i: usize| [at + i * dim.at, row + i * dim.row, byte + i * dim.byte];
    match dims {
        [] => visit([at, row, byte]),
        [last] => (0..last.len).for_each(|i| visit(step(last, i))),
        [first, rest @ ..] => {
            (0..first.len).for_each(|i| for_each_point(rest, step(first, i), visit))
        }
    }
}

/// Visits the rows that a box touches, starting from row `first`, in ranges as long as its strides allow.
#[inline]
pub(crate) fn for_each_range(dims: &[Dim], first: usize, mut visit: impl FnMut(Range<RowId>)) {
    let mut visit = |row: usize, count: usize| visit(row as RowId..(row + count) as RowId);
    let mut across = dims.iter().filter(|dim| dim.row != 0 && dim.len > 1);
    match (across.next(), across.next()) {
        (None, _) => visit(first, 1),
        (Some(&Dim { len, row: 1, .. }), None) => visit(first, len),
        _ => {
            let across: SmallVec<[Dim; 2]> =
                dims.iter().copied().filter(|dim| dim.row != 0).collect();
            for_each_point(&across, [0, first, 0], &mut |[_, row, _]| visit(row, 1));
        }
    }
}

impl Piece {
    pub fn origin(&self) -> [usize; 3] {
        [self.at, self.row, self.byte]
    }

    pub fn elements(&self) -> usize {
        self.dims.iter().map(|dim| dim.len).product()
    }

    /// The highest position that it covers.
    pub fn last_position(&self) -> usize {
        self.at
            + self
                .dims
                .iter()
                .map(|dim| (dim.len - 1) * dim.at)
                .sum::<usize>()
    }

    /// One box for this and a later one, if that carries it on along one axis within the same rows. Both must be
    /// normalised.
    pub fn joined(&self, next: &Self) -> Option<Self> {
        let gap = Dim {
            len: 1,
            at: next.at.checked_sub(self.at)?,
            row: 0,
            byte: next.byte.checked_sub(self.byte)?,
        };
        if next.row != self.row {
            return None;
        }
        // The axis is one that either has already, or else a new one.
        let mut axes = self
            .dims
            .iter()
            .chain(&next.dims)
            .chain([&gap])
            .filter(|axis| axis.row == 0);
        axes.find_map(|axis| {
            let is_along = |dim: &Dim| (dim.at, dim.row, dim.byte) == (axis.at, 0, axis.byte);
            let length = |piece: &Self| {
                piece
                    .dims
                    .iter()
                    .find(|dim| is_along(dim))
                    .map_or(1, |dim| dim.len)
            };
            let others = |piece: &Self| -> SmallVec<[Dim; 2]> {
                piece
                    .dims
                    .iter()
                    .copied()
                    .filter(|dim| !is_along(dim))
                    .collect()
            };
            let follows = (gap.at, gap.byte) == (length(self) * axis.at, length(self) * axis.byte);
            (follows && others(self) == others(next)).then(|| {
                let mut dims = others(self);
                dims.push(Dim {
                    len: length(self) + length(next),
                    ..*axis
                });
                Self { dims, ..*self }.normalised()
            })
        })
    }

    /// Drops axes of length 1, puts the rest in the value's order, and joins those that continue each other.
    pub fn normalised(mut self) -> Self {
        self.dims.retain(|dim| dim.len != 1);
        self.dims
            .sort_unstable_by_key(|dim| std::cmp::Reverse(dim.at));
        self.dims.dedup_by(|inner, outer| {
            let continues = [outer.at, outer.row, outer.byte]
                == [inner.at, inner.row, inner.byte].map(|stride| stride * inner.len);
            if continues {
                *outer = Dim {
                    len: outer.len * inner.len,
                    ..*inner
                };
            }
            continues
        });
        self
    }

    /// The part with indices `start..end` along one axis.
    pub fn part(&self, axis: usize, start: usize, end: usize) -> Self {
        let dim = self.dims[axis];
        let mut part = Self {
            at: self.at + start * dim.at,
            row: self.row + start * dim.row,
            byte: self.byte + start * dim.byte,
            dims: self.dims.clone(),
        };
        part.dims[axis].len = end - start;
        part.dims.retain(|dim| dim.len != 1);
        part
    }

    /// How far the position within a block of `block` elements moves over the whole box, if nothing wraps.
    fn reach(&self, block: usize) -> usize {
        self.dims
            .iter()
            .map(|dim| (dim.len - 1).saturating_mul(dim.at % block))
            .fold(0, usize::saturating_add)
    }

    /// The axis that moves furthest within a block in one step, that step, and the reach of the other axes.
    fn coarsest_axis(&self, block: usize) -> Option<(usize, usize, usize)> {
        let (axis, dim) = self
            .dims
            .iter()
            .enumerate()
            .max_by_key(|(_, dim)| dim.at % block)?;
        Some((axis, dim.at % block, self.part(axis, 0, 1).reach(block)))
    }

    /// Cuts the box until, in each part, `at / block` and `at % block` are both linear along every axis.
    /// Stops early once `parts` is longer than `most`.
    pub fn align(self, block: usize, parts: &mut Vec<Self>, most: usize) {
        let mut pending: SmallVec<[Self; 2]> = smallvec::smallvec![self];
        while let Some(piece) = pending.pop().filter(|_| parts.len() <= most) {
            let offset = piece.at % block;
            let wraps = offset.saturating_add(piece.reach(block)) >= block;
            let Some((axis, stride, others)) = wraps.then(|| piece.coarsest_axis(block)).flatten()
            else {
                parts.push(piece);
                continue;
            };
            let dim = piece.dims[axis];
            let period = block / gcd(block, stride);
            let cut = if dim.len >= 2 * period {
                // Each period of this axis ends where it began in the block, so it factors into two axes.
                let periods = dim.len / period;
                let mut whole = piece.part(axis, 0, period);
                whole.dims.push(Dim {
                    len: periods,
                    at: dim.at * period,
                    row: dim.row * period,
                    byte: dim.byte * period,
                });
                (whole, periods * period)
            } else {
                let fitting =
                    (block - 1).saturating_sub(offset.saturating_add(others)) / stride + 1;
                (piece.part(axis, 0, fitting), fitting)
            };
            if cut.1 < dim.len {
                pending.push(piece.part(axis, cut.1, dim.len));
            }
            pending.push(cut.0);
        }
    }

    /// Keeps the parts of an aligned box whose position within the block is in `start..end`.
    pub fn clip(self, block: usize, (start, end): (usize, usize), parts: &mut Vec<Self>) {
        let first = self.at % block;
        let last = first + self.reach(block);
        if last < start || first >= end {
            return;
        }
        let Some((axis, stride, others)) = self
            .coarsest_axis(block)
            .filter(|_| first < start || last >= end)
        else {
            return parts.push(self);
        };
        // The first index along the axis at which a position `from` has reached `limit`.
        let reaches = |from: usize, limit: usize| {
            limit
                .saturating_sub(from)
                .div_ceil(stride)
                .min(self.dims[axis].len)
        };
        let touching = reaches(first + others, start)..reaches(first, end);
        let inside = reaches(first, start)..reaches(first + others, end);
        let inside = if inside.is_empty() {
            touching.end..touching.end
        } else {
            inside
        };
        for index in (touching.start..inside.start).chain(inside.end..touching.end) {
            self.part(axis, index, index + 1)
                .clip(block, (start, end), parts);
        }
        if !inside.is_empty() {
            parts.push(self.part(axis, inside.start, inside.end));
        }
    }

    /// Moves an aligned box to other positions. `place` must be linear but for the offset `shift`.
    pub fn moved(mut self, place: impl Fn(usize) -> usize, shift: isize) -> Self {
        self.at = place(self.at).wrapping_add_signed(shift);
        self.dims.iter_mut().for_each(|dim| dim.at = place(dim.at));
        self.normalised()
    }
}
