//! Types and arrays as they cross the border. NumPy lacks fp8, so an array crosses as a type and its bytes.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use quartile_sim::{DataType, HostTensor, TensorType};

use crate::error::{invalid, raised};

/// The name of a data type, and a shape.
pub type Type = (String, Vec<usize>);

pub fn data_type(name: &str) -> PyResult<DataType> {
    name.parse()
        .map_err(|_| invalid(format!("unknown dtype `{name}`")))
}

pub fn tensor_type((dtype, shape): &Type) -> PyResult<TensorType> {
    Ok(TensorType::new(data_type(dtype)?, shape))
}

pub fn tensor_types(types: &[Type]) -> PyResult<Vec<TensorType>> {
    types.iter().map(tensor_type).collect()
}

pub fn python_type(ty: &TensorType) -> Type {
    (ty.dtype().numpy_name().into(), ty.shape().into())
}

/// An array that Python lends.
#[derive(FromPyObject)]
pub struct Lent<'py>(Type, PyReadonlyArray1<'py, u8>);

impl Lent<'_> {
    pub fn tensor(&self) -> PyResult<HostTensor<'_>> {
        HostTensor::from_bytes(tensor_type(&self.0)?, self.1.as_slice()?).map_err(raised)
    }
}

/// An array that Python gets to keep.
pub type Given<'py> = (Type, Bound<'py, PyArray1<u8>>);

pub fn give<'py>(py: Python<'py>, tensor: HostTensor) -> Given<'py> {
    (
        python_type(tensor.tensor_type()),
        tensor.into_bytes().into_pyarray(py),
    )
}
