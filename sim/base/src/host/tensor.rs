//! Tensors in host memory.

use std::borrow::Cow;

use ndarray::{ArrayD, IxDyn};
use quartile_core::DataType;

use super::{Conversion, IntoHost, Scalar, TensorType, convert, element_size};
use crate::error::ensure;
use crate::{Error, Result};

/// An array on the host: a type, and bytes in C order that are borrowed or owned.
///
/// ```
/// # use {quartile_base::HostTensor, quartile_core::DataType};
/// let tensor = HostTensor::new([[1.0, 2.0], [3.0, 4.0]])?;
/// assert_eq!((tensor.dtype(), tensor.shape()), (DataType::Float32, &[2, 2][..]));
/// assert_eq!(tensor.to_array::<f32>()?[[1, 0]], 3.0);
/// # Ok::<(), quartile_base::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostTensor<'a> {
    ty: TensorType,
    bytes: Cow<'a, [u8]>,
}

impl<'a> HostTensor<'a> {
    /// Takes arrays, views, slices, nested lists and scalars. 64-bit types narrow to 32 bits.
    pub fn new(data: impl IntoHost<'a>) -> Result<Self> {
        Self::convert(data, Conversion::default())
    }

    /// As [`HostTensor::new`], with a say in the data type and in copying.
    pub fn convert(data: impl IntoHost<'a>, conversion: Conversion) -> Result<Self> {
        let tensor = data.into_host()?;
        let dtype = conversion.target(tensor.dtype());
        if dtype != tensor.dtype() {
            let bytes = convert::elements(tensor.dtype(), &tensor.bytes, dtype)?;
            return Self::from_bytes(tensor.ty.with_dtype(dtype), bytes);
        }
        Ok(if conversion.copy {
            tensor.into_owned()
        } else {
            tensor
        })
    }

    /// Takes little-endian bytes in C order.
    pub fn from_bytes(ty: TensorType, bytes: impl Into<Cow<'a, [u8]>>) -> Result<Self> {
        let bytes = bytes.into();
        ensure!(
            ty.dtype.size().is_some(),
            "a tensor cannot hold {} elements",
            ty.dtype
        );
        ensure!(
            bytes.len() == ty.bytes(),
            "{ty} takes {} bytes, but the data has {}",
            ty.bytes(),
            bytes.len()
        );
        Ok(Self { ty, bytes })
    }

    /// The data type and shape.
    pub fn tensor_type(&self) -> &TensorType {
        &self.ty
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DataType {
        self.ty.dtype
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.ty.shape
    }

    /// The elements' bytes, in C order.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its bytes, which are copied only if they are borrowed.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes.into_owned()
    }

    /// Copies the data if it is borrowed.
    pub fn into_owned(self) -> HostTensor<'static> {
        HostTensor {
            ty: self.ty,
            bytes: self.bytes.into_owned().into(),
        }
    }

    /// The elements in C order. `T` must be the tensor's own type.
    pub fn to_vec<T: Scalar>(&self) -> Result<Vec<T>> {
        ensure!(
            T::DTYPE == self.dtype(),
            "the tensor holds {}, not {}",
            self.dtype(),
            T::DTYPE
        );
        let read = |bytes: &[u8]| {
            // Any byte but zero is true.
            let bytes = if T::DTYPE == DataType::Bool && bytes[0] > 1 {
                &[1]
            } else {
                bytes
            };
            bytemuck::checked::try_pod_read_unaligned(bytes).map_err(Error::invalid)
        };
        self.bytes
            .chunks_exact(element_size(T::DTYPE))
            .map(read)
            .collect()
    }

    /// The tensor as an ndarray. `T` must be the tensor's own type.
    pub fn to_array<T: Scalar>(&self) -> Result<ArrayD<T>> {
        ArrayD::from_shape_vec(IxDyn(self.shape()), self.to_vec()?).map_err(Error::invalid)
    }
}
