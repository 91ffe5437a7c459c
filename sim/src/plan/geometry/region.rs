//! Some of a value's positions, in an order of their own: how to pick them out of a view, and put them back.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::piece::Piece;
use super::view::{View, strides};
use crate::plan::error::Planned;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub len: usize,
    pub stride: usize,
}

/// A strided box of positions, taken with the last axis fastest. Its axes must [nest](Region::nests).
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Region {
    pub at: usize,
    axes: SmallVec<[Axis; 2]>,
}

fn reach(axes: &[Axis]) -> usize {
    axes.iter().map(|axis| (axis.len - 1) * axis.stride).sum()
}

impl Region {
    pub fn new(at: usize, given: impl IntoIterator<Item = Axis>) -> Self {
        let mut axes = SmallVec::<[Axis; 2]>::new();
        for axis in given.into_iter().filter(|axis| axis.len > 1) {
            match axes.last_mut() {
                Some(outer) if outer.stride == axis.len * axis.stride => {
                    *outer = Axis {
                        len: outer.len * axis.len,
                        ..axis
                    }
                }
                _ => axes.push(axis),
            }
        }
        Self { at, axes }
    }

    /// Consecutive positions.
    pub fn run(at: usize, len: usize) -> Self {
        Self::new(at, [Axis { len, stride: 1 }])
    }

    pub fn elements(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// This region in each of `count` values of this many elements, one after another.
    pub fn in_each(&self, count: usize, elements: usize) -> Self {
        let outer = Axis {
            len: count,
            stride: elements,
        };
        Self::new(
            self.at,
            [outer].into_iter().chain(self.axes.iter().copied()),
        )
    }

    pub fn is_run(&self) -> bool {
        matches!(self.axes[..], [] | [Axis { stride: 1, .. }])
    }

    /// Whether one step along any axis passes all the steps along the finer ones.
    pub fn nests(&self) -> bool {
        let axes: Vec<_> = self
            .coarsest_first()
            .into_iter()
            .map(|axis| self.axes[axis])
            .collect();
        (0..axes.len()).all(|axis| reach(&axes[axis + 1..]) < axes[axis].stride)
    }

    fn coarsest_first(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.axes.len()).collect();
        order.sort_by_key(|&axis| Reverse(self.axes[axis].stride));
        order
    }

    fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    /// Takes a view of the region's own elements, in its order, to their positions in the value.
    pub fn put_back(&self, own: View) -> Planned<View> {
        if self.at == 0 && self.is_run() {
            return Ok(own);
        }
        let steps: Vec<_> = self.axes.iter().map(|axis| axis.stride).collect();
        own.spread(&self.shape(), &steps, self.at)
    }
}

/// A view whose pieces are sorted, so that picking a region looks only at those near it.
pub(crate) struct Picker {
    pieces: Vec<Piece>,
    /// The highest position of each piece and all before it.
    reached: Vec<usize>,
    elements: usize,
}

impl Picker {
    pub fn new(view: &View, elements: usize) -> Self {
        let mut pieces = view.pieces.clone();
        pieces.sort_by_key(|piece| piece.at);
        let mut highest = 0;
        let mut reached = Vec::with_capacity(pieces.len());
        for piece in &pieces {
            highest = piece.last_position().max(highest);
            reached.push(highest);
        }
        Self {
            pieces,
            reached,
            elements,
        }
    }

    /// The pieces that may have some of a region.
    pub fn near(&self, region: &Region) -> &[Piece] {
        let first = self.reached.partition_point(|&reached| reached < region.at);
        let end = self
            .pieces
            .partition_point(|piece| piece.at <= region.at + reach(&region.axes));
        &self.pieces[first..end]
    }

    /// A view of a region's own elements, in its order.
    pub fn pick(&self, region: &Region) -> Planned<View> {
        let near = View {
            pieces: self.near(region).to_vec(),
        };
        let end = region.at + reach(&region.axes) + 1;
        let mut view = near.window(self.elements, (region.at, end), self.elements, 0)?;
        if region.is_run() {
            return Ok(view);
        }
        let order = region.coarsest_first();
        let axes: Vec<_> = order.iter().map(|&axis| region.axes[axis]).collect();
        for (index, axis) in axes.iter().enumerate() {
            // Each step along this axis keeps what the finer ones reach, in a block that the next one divides.
            let finer = &axes[index + 1..];
            let new_block = finer.first().map_or(1, |next| next.len * next.stride);
            view = view.window(axis.stride, (0, reach(finer) + 1), new_block, 0)?;
        }
        let own_strides = strides(&region.shape());
        let shape: Vec<_> = axes.iter().map(|axis| axis.len).collect();
        let steps: Vec<_> = order.iter().map(|&axis| own_strides[axis]).collect();
        view.spread(&shape, &steps, 0)
    }
}
