//! The operations that move no data.

use std::ops::Range;

use crate::DataType;
use crate::compiler::shapes::with_length;
use crate::program;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum View {
    /// `start:limit:stride` along each axis.
    Slice {
        start: Vec<usize>,
        limit: Vec<usize>,
        strides: Vec<usize>,
    },
    Reshape(Vec<usize>),
    Transpose(Vec<usize>),
    Concatenate {
        axis: usize,
    },
    /// Repeats axes of length 1 to give this shape, which has the same rank.
    Expand(Vec<usize>),
    Bitcast(DataType),
}

impl View {
    /// A range of one axis of an array of this shape.
    pub fn part(shape: &[usize], axis: usize, range: Range<usize>) -> Self {
        Self::Slice {
            start: with_length(&vec![0; shape.len()], axis, range.start),
            limit: with_length(shape, axis, range.end),
            strides: vec![1; shape.len()],
        }
    }

    /// The step of a tile program that does the same.
    pub fn step(&self) -> program::Op {
        use program::Op;
        match self.clone() {
            Self::Slice {
                start,
                limit,
                strides,
            } => Op::Slice {
                start,
                limit,
                strides,
            },
            Self::Reshape(shape) => Op::Reshape { shape },
            Self::Transpose(permutation) => Op::Transpose { permutation },
            Self::Concatenate { axis } => Op::Concatenate { axis },
            Self::Expand(shape) => Op::Broadcast {
                axes: (0..shape.len()).collect(),
                shape,
            },
            Self::Bitcast(dtype) => Op::Bitcast { dtype },
        }
    }
}
