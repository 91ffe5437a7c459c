//! What the steps that made a value say about it. The answers only choose between layouts, so a cautious one costs
//! cycles at worst.

use std::sync::Arc;

use super::Arrays;
use super::layout::{Grid, Layout};
use super::placer::Blocks;
use crate::host::element_size;
use crate::program::Op;
use crate::{Result, ValueId};

/// A value behind more views than this is taken as it comes.
pub(super) const DEEPEST_VIEW: usize = 64;

/// A step that has one result.
pub(super) struct Made {
    pub op: Arc<Op>,
    pub operands: Vec<ValueId>,
}

impl Made {
    pub fn is_view(&self) -> bool {
        matches!(
            *self.op,
            Op::Slice { .. }
                | Op::Reshape { .. }
                | Op::Transpose { .. }
                | Op::Concatenate { .. }
                | Op::Broadcast { .. }
                | Op::Bitcast { .. }
        )
    }
}

impl Arrays<'_> {
    pub(super) fn made(&self, x: ValueId) -> Option<Made> {
        let step = self.builder.maker(self.builder.uncaptured(x))?;
        let operands = step
            .inputs
            .iter()
            .map(|&operand| self.builder.uncaptured(operand));
        Some(Made {
            op: step.op.clone(),
            operands: operands.collect(),
        })
    }

    /// The value that has the same elements in the same order, and is no reshape.
    pub(super) fn unshaped(&self, mut x: ValueId) -> ValueId {
        while let Some(made) = self
            .made(x)
            .filter(|made| matches!(*made.op, Op::Reshape { .. }))
        {
            x = made.operands[0];
        }
        self.builder.uncaptured(x)
    }

    /// Whether all of it is certain to be on tiles.
    pub(super) fn is_on_tiles(&mut self, x: ValueId, depth: usize) -> bool {
        let x = self.builder.uncaptured(x);
        if let Some(&known) = self.placer.is_on_tiles.get(&x) {
            return known;
        }
        let answer = match self.made(x) {
            _ if self.elements(x) == 0 => true,
            None => self.builder.resident_tiles(x).is_some(),
            Some(_) if depth == DEEPEST_VIEW => false,
            Some(made) => match *made.op {
                Op::Put { .. } | Op::Gather { .. } | Op::TileConstant { .. } | Op::Map(_) => true,
                Op::Cast { .. } | Op::ToFp8 { .. } | Op::FromFp8 { .. } => {
                    self.is_on_tiles(made.operands[0], depth + 1)
                }
                _ => {
                    made.is_view()
                        && made
                            .operands
                            .iter()
                            .all(|&operand| self.is_on_tiles(operand, depth + 1))
                }
            },
        };
        self.placer.is_on_tiles.insert(x, answer);
        answer
    }

    /// The blocks that `x` is in: those that an operation left, and those of a tensor that was placed by hand.
    pub(super) fn known_blocks(&self, x: ValueId) -> Vec<Blocks> {
        let x = self.unshaped(x);
        let noted = self.placer.blocks.get(&x).into_iter().flatten();
        let mut known: Vec<_> = noted
            .filter(|blocks| self.builder.is_in_reach(blocks.rows))
            .cloned()
            .collect();
        let tiles = match self.made(x) {
            Some(made)
                if made.op.blocks().is_empty() && !matches!(*made.op, Op::Barrier { .. }) =>
            {
                made.op.tile_lists().first().cloned()
            }
            Some(_) => None,
            None => self.builder.resident_tiles(x).cloned(),
        };
        if let Some(tiles) = tiles.filter(|_| self.elements(x) > 0) {
            let length = self.elements(x) / tiles.len();
            let grid = Grid {
                matrix: [tiles.len(), length],
                block: [1, length],
            };
            known.push(Blocks {
                layout: Layout { grid, tiles },
                rows: x,
            });
        }
        known
    }

    /// The same array with length 1 along each axis that it only repeats along. It broadcasts back to `x`.
    pub(super) fn unrepeated(&mut self, x: ValueId) -> Result<ValueId> {
        let rank = self.shape(x).len();
        let mut source = x;
        // The axis of `x` that each axis of the source becomes.
        let mut places: Vec<usize> = (0..rank).collect();
        while let Some(made) = self.made(source)
            && let Op::Broadcast { axes, .. } = &*made.op
            && axes.is_sorted()
        {
            places = axes.iter().map(|&axis| places[axis]).collect();
            source = made.operands[0];
        }
        let mut shape = vec![1; rank];
        for (place, length) in places.into_iter().zip(self.shape(source)) {
            shape[place] = length;
        }
        self.reshape(source, &shape)
    }

    pub(super) fn is_constant(&self, x: ValueId) -> bool {
        self.made(self.unshaped(x))
            .is_some_and(|made| matches!(*made.op, Op::Constant(_)))
    }

    /// Whether its last axis seems to lie in whole 32-bit words, which an exchange can move as they are.
    pub(super) fn has_whole_words(&self, mut x: ValueId) -> bool {
        let per_word = 4 / element_size(self.dtype(x));
        let last_long_axis = |x| self.shape(x).iter().rposition(|&length| length > 1);
        for _ in 0..DEEPEST_VIEW {
            let Some(axis) = last_long_axis(x).filter(|_| per_word > 1) else {
                return true;
            };
            if !self.shape(x)[axis].is_multiple_of(per_word) {
                return false;
            }
            let Some(made) = self.made(x).filter(Made::is_view) else {
                return true;
            };
            x = made.operands[0];
            let keeps_words = match &*made.op {
                Op::Transpose { permutation } => last_long_axis(x) == Some(permutation[axis]),
                Op::Broadcast { axes, .. } => last_long_axis(x).map(|own| axes[own]) == Some(axis),
                Op::Slice { start, strides, .. } => {
                    last_long_axis(x) == Some(axis)
                        && strides[axis] == 1
                        && start[axis].is_multiple_of(per_word)
                }
                _ => true,
            };
            if !keeps_words {
                return false;
            }
        }
        false
    }
}
