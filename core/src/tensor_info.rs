//! A data type and a shape, and the sizes that follow from them.

use core::{fmt, ops::Deref};

use crate::{DataType, DataTypeError, MAX_RANK, Shape, ShapeError};

/// PopART's description of a tensor.
///
/// ```
/// # use quartile_core::TensorInfo;
/// let info = TensorInfo::parse("FLOAT16", "(5,3)")?;
/// assert_eq!(info.nbytes()?, 30);
/// assert_eq!(*info.strides()?, [6, 2]);
/// # Ok::<(), quartile_core::TensorInfoError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TensorInfo {
    data_type: DataType,
    shape: Shape,
    meta_shape: Shape,
}

impl TensorInfo {
    /// A tensor with an empty meta shape.
    pub fn new(data_type: DataType, shape: Shape) -> Self {
        Self {
            data_type,
            shape,
            meta_shape: Shape::default(),
        }
    }

    /// Reads a type name, such as `FLOAT16`, and a shape, such as `(5,5)`.
    pub fn parse(data_type: &str, shape: &str) -> Result<Self, TensorInfoError> {
        Ok(Self::new(data_type.parse()?, shape.parse()?))
    }

    /// Adds the meta shape: that of the whole tensor of which this one is a shard.
    #[must_use]
    pub fn with_meta_shape(self, meta_shape: Shape) -> Self {
        Self { meta_shape, ..self }
    }

    /// Replaces the data type.
    pub fn set_data_type(&mut self, data_type: DataType) -> &mut Self {
        self.data_type = data_type;
        self
    }

    /// Replaces the shape.
    pub fn set_shape(&mut self, shape: Shape) -> &mut Self {
        self.shape = shape;
        self
    }

    /// Replaces the meta shape.
    pub fn set_meta_shape(&mut self, meta_shape: Shape) -> &mut Self {
        self.meta_shape = meta_shape;
        self
    }

    /// The type of the elements.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The length of each axis.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The meta shape, which has no axes unless one was set.
    pub fn meta_shape(&self) -> &Shape {
        &self.meta_shape
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.shape.rank()
    }

    /// The length of one axis, if there is such an axis.
    pub fn dim(&self, axis: usize) -> Option<usize> {
        self.shape.get(axis).copied()
    }

    /// The number of elements.
    pub fn nelms(&self) -> usize {
        self.shape.nelms()
    }

    /// The size of the data. Like NumPy, refuses one that does not fit in an `isize`.
    pub fn nbytes(&self) -> Result<usize, TensorInfoError> {
        Ok(self.element_size()? * self.nelms())
    }

    /// The bytes from one element to the next along each axis, in C order. An empty axis counts as length 1.
    pub fn strides(&self) -> Result<Strides, TensorInfoError> {
        let mut strides = Strides {
            bytes: [0; MAX_RANK],
            rank: self.rank(),
        };
        let mut stride = self.element_size()?;
        for (slot, &dim) in strides.bytes.iter_mut().zip(self.shape.iter()).rev() {
            *slot = stride;
            stride *= dim.max(1);
        }
        Ok(strides)
    }

    /// The element size, once it is known that no product of it with the lengths overflows.
    fn element_size(&self) -> Result<usize, TensorInfoError> {
        let size = self
            .data_type
            .size()
            .ok_or(TensorInfoError::Unsized(self.data_type))?;
        self.shape.span_times(size)?;
        Ok(size)
    }
}

/// Prints `float32(2,3)`.
impl fmt::Display for TensorInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.data_type, self.shape)
    }
}

/// One byte stride for each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Strides {
    bytes: [usize; MAX_RANK],
    rank: usize,
}

impl Deref for Strides {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        self.bytes.get(..self.rank).unwrap_or_default()
    }
}

/// Why a [`TensorInfo`] could not be read or sized.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum TensorInfoError {
    /// The type name is unknown.
    DataType(DataTypeError),
    /// The shape is malformed or too large.
    Shape(ShapeError),
    /// Elements of this type have no size.
    Unsized(DataType),
}

impl From<DataTypeError> for TensorInfoError {
    fn from(error: DataTypeError) -> Self {
        Self::DataType(error)
    }
}

impl From<ShapeError> for TensorInfoError {
    fn from(error: ShapeError) -> Self {
        Self::Shape(error)
    }
}

impl fmt::Display for TensorInfoError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DataType(error) => error.fmt(f),
            Self::Shape(error) => error.fmt(f),
            Self::Unsized(dtype) => write!(f, "{} elements have no size", dtype.name()),
        }
    }
}

impl core::error::Error for TensorInfoError {}
