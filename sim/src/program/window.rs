//! The settings of convolutions and pooling.

use serde::Deserialize;

use super::Product;

/// How a window moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Window {
    pub(crate) taps: usize,
    pub(crate) stride: usize,
    pub(crate) padding: [isize; 2],
    pub(crate) dilation: usize,
    pub(crate) spacing: usize,
}

impl Window {
    /// So many neighbours, at every place where they fit. A window of 1 leaves its axis as it is.
    pub fn new(taps: usize) -> Self {
        Self {
            taps,
            stride: 1,
            padding: [0, 0],
            dilation: 1,
            spacing: 1,
        }
    }

    /// How far one window is from the next.
    pub fn stride(self, stride: usize) -> Self {
        Self { stride, ..self }
    }

    /// Adds places before and after the array, which count as zeros in a convolution and are passed over in pooling.
    /// A negative number removes some.
    pub fn padding(self, before: isize, after: isize) -> Self {
        Self {
            padding: [before, after],
            ..self
        }
    }

    /// How far one tap is from the next.
    pub fn dilation(self, dilation: usize) -> Self {
        Self { dilation, ..self }
    }

    /// Sets the array's elements this far apart, with padding between them, as a transposed convolution does. JAX
    /// calls it `lhs_dilation` or `base_dilation`.
    pub fn spacing(self, spacing: usize) -> Self {
        Self { spacing, ..self }
    }
}

/// A convolution of `[batch, field.., inputs]` with a kernel `[taps.., inputs, outputs]`, which gives `[batch,
/// field.., outputs]`. As in neural networks, the kernel is not flipped. For other orders of axes, transpose: that is free.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Convolution {
    pub(crate) windows: Vec<Window>,
    pub(crate) feature_groups: usize,
    pub(crate) batch_groups: usize,
    pub(crate) product: Product,
}

impl Convolution {
    /// With a window for each axis of the field, which has as many taps as the kernel.
    pub fn new(windows: impl Into<Vec<Window>>) -> Self {
        Self {
            windows: windows.into(),
            feature_groups: 1,
            batch_groups: 1,
            product: Product::default(),
        }
    }

    /// Divides the inputs and the outputs into groups that do not mix. The kernel has the inputs of one group.
    pub fn feature_groups(self, feature_groups: usize) -> Self {
        Self {
            feature_groups,
            ..self
        }
    }

    /// Divides the batch and the outputs into groups that do not mix. The result has the batch of one group.
    pub fn batch_groups(self, batch_groups: usize) -> Self {
        Self {
            batch_groups,
            ..self
        }
    }

    /// Chooses the types that it is rounded to and summed in.
    pub fn product(self, product: Product) -> Self {
        Self { product, ..self }
    }
}
