//! A data type and a shape.

use std::fmt;

use quartile_core::{DataType, IpuType, fp8::Format};

use crate::error::ensure;
use crate::{Result, limits};

/// The data type and shape of a tensor, or of one tile's share of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    #[doc(hidden)]
    pub dtype: DataType,
    #[doc(hidden)]
    pub shape: Vec<usize>,
}

impl TensorType {
    /// Sizes are checked where the type is used.
    pub fn new(dtype: DataType, shape: &[usize]) -> Self {
        Self {
            dtype,
            shape: shape.to_vec(),
        }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DataType {
        self.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements, or `usize::MAX` if that overflows.
    pub fn elements(&self) -> usize {
        self.shape
            .iter()
            .fold(1, |count, &dim| count.saturating_mul(dim))
    }

    /// The size of the data, or `usize::MAX` if that overflows.
    pub fn bytes(&self) -> usize {
        self.elements().saturating_mul(element_size(self.dtype))
    }

    #[doc(hidden)]
    pub fn with_dtype(&self, dtype: DataType) -> Self {
        Self::new(dtype, &self.shape)
    }

    #[doc(hidden)]
    pub fn with_shape(&self, shape: &[usize]) -> Self {
        Self::new(self.dtype, shape)
    }

    /// The type of one row of axis 0.
    #[doc(hidden)]
    pub fn row(&self) -> Self {
        self.with_shape(self.shape.get(1..).unwrap_or_default())
    }

    /// The type of `rows` of these, along a new axis 0.
    #[doc(hidden)]
    pub fn stacked(&self, rows: usize) -> Self {
        Self {
            dtype: self.dtype,
            shape: [&[rows], &self.shape[..]].concat(),
        }
    }

    /// Checks that a program can hold a value of this type. No product of its lengths overflows afterwards.
    #[doc(hidden)]
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.shape.len() <= limits::RANK,
            "a shape has {} axes; the limit is {}",
            self.shape.len(),
            limits::RANK
        );
        ensure!(
            on_device(self.dtype),
            "{} is not a type that a tile can hold",
            self.dtype
        );
        let span = self
            .shape
            .iter()
            .fold(element_size(self.dtype), |span, &dim| {
                span.saturating_mul(dim.max(1))
            });
        ensure!(
            span <= limits::VALUE_BYTES,
            "{self} is too large: the limit is {} bytes",
            limits::VALUE_BYTES
        );
        Ok(())
    }
}

/// Prints `float32[2, 3]`.
impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}

/// Types with no size never reach a tensor, so this need not fail.
#[doc(hidden)]
pub fn element_size(dtype: DataType) -> usize {
    dtype.size().unwrap_or(1)
}

#[doc(hidden)]
pub fn is_fp8(dtype: DataType) -> bool {
    Format::of(dtype).is_some()
}

#[doc(hidden)]
pub fn on_device(dtype: DataType) -> bool {
    IpuType::try_from(dtype).is_ok() || is_fp8(dtype)
}
