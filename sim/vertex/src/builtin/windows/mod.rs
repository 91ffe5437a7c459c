//! The vertices that slide a window over one tile's box of an array: convolutions, and pooling with its gradient.
//!
//! They stand for PopLibs' `ConvPartialnx1`, `ConvPartial1xNSLIC`, `ConvPartialVerticalMac` and pooling vertices. Where
//! those have worklists, these have the geometry of each [`Axis`] and each instance's limits. So padding is passed
//! over, and takes no zeros in memory.

mod cost;
mod direct;
mod equation;
mod pool;
mod taps;
mod unit;

pub use self::taps::{Axis, Limits};
use super::arrays::fold::Reducer;
use super::panels::Form;
use super::prelude::*;

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "quartile::Convolution",
        about: || "A convolution of one box, on the matrix unit or directly".into(),
        bind: equation::bind_convolution,
    },
    Family {
        name: "quartile::Pool",
        about: || {
            "Folds each window of one box, finds its extreme, or routes a gradient back to that"
                .into()
        },
        bind: equation::bind_pool,
    },
];

/// What is made of each window, and so how the fields are laid out. `box`, `taps` and `positions` each have an axis
/// for each [`Axis`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    /// A convolution on the matrix unit, with its channels in blocks. The input is `[groups, input blocks, box,
    /// inputs]`, the weights `[groups, input blocks, output blocks, taps, outputs, inputs]`, and the result `[groups,
    /// output blocks, positions, outputs]`.
    Unit(Form),
    /// A convolution with vectors that lie along the groups, as a depthwise one needs. The input is `[box, inputs,
    /// groups]`, the weights `[taps, outputs, inputs, groups]`, and the result `[positions, outputs, groups]`.
    Direct {
        operand: DataType,
        partial: DataType,
    },
    /// The fold of each window of `[box, groups]`.
    Fold(Reducer, DataType),
    /// The `int32` number of the first tap that has the window's maximum or minimum.
    Choose(Reducer, DataType),
    /// The gradient of such a choice. Its windows are the transposed ones, and it sums each value of its first
    /// operand whose choice, in the second, was the position of the result.
    Route(DataType),
}

impl Method {
    pub fn has_weights(self) -> bool {
        matches!(self, Self::Unit(_) | Self::Direct { .. })
    }

    pub fn operand_type(self) -> DataType {
        match self {
            Self::Unit(form) => form.operand,
            Self::Direct { operand: dtype, .. }
            | Self::Fold(_, dtype)
            | Self::Choose(_, dtype)
            | Self::Route(dtype) => dtype,
        }
    }

    pub fn result_type(self) -> DataType {
        match self {
            Self::Unit(form) => form.partial,
            Self::Choose(..) => DataType::Int32,
            Self::Direct { partial: dtype, .. } | Self::Fold(_, dtype) | Self::Route(dtype) => {
                dtype
            }
        }
    }

    pub fn takes_fp8(self) -> bool {
        matches!(self, Self::Unit(form) if form.takes_fp8())
    }

    /// The length of a block of so many input channels. A panel of the unit can be two or four taps of a few.
    pub fn input_block(self, inputs: usize) -> usize {
        match self {
            Self::Unit(form) => inputs
                .min(form.depth)
                .next_power_of_two()
                .max(form.depth / 4),
            _ => 1,
        }
    }

    pub fn output_block(self) -> usize {
        match self {
            Self::Unit(form) => form.columns,
            _ => 1,
        }
    }
}

/// What one instance does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sweep {
    pub method: Method,
    pub axes: Vec<Axis>,
    pub groups: usize,
    /// The channels of each group, in whole blocks. Pooling has one of each.
    pub inputs: usize,
    pub outputs: usize,
}

impl Sweep {
    /// A batch and seven more.
    pub const MOST_AXES: usize = 8;

    fn over_axes(&self, length: impl Fn(&Axis) -> usize) -> usize {
        self.axes.iter().map(length).fold(1, usize::saturating_mul)
    }

    fn taps(&self) -> usize {
        self.over_axes(|axis| axis.taps)
    }

    fn positions(&self) -> usize {
        self.over_axes(|axis| axis.outputs)
    }

    fn box_positions(&self) -> usize {
        self.over_axes(|axis| axis.length)
    }

    pub fn input_elements(&self) -> usize {
        [self.groups, self.inputs]
            .into_iter()
            .fold(self.box_positions(), usize::saturating_mul)
    }

    pub fn weight_elements(&self) -> usize {
        [self.groups, self.inputs, self.outputs]
            .into_iter()
            .fold(self.taps(), usize::saturating_mul)
    }

    pub fn result_elements(&self) -> usize {
        [self.groups, self.outputs]
            .into_iter()
            .fold(self.positions(), usize::saturating_mul)
    }
}
