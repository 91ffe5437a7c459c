//! The Rust values that become host tensors.

use ndarray::{Array, ArrayBase, ArrayView, Data, Dimension};
use quartile_core::DataType;

use super::{HostTensor, Scalar, TensorType};
use crate::Result;
use crate::error::ensure;

/// How [`HostTensor::convert`] treats its data. The default narrows 64-bit types and borrows where it can.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conversion {
    dtype: Option<DataType>,
    keep_64_bits: bool,
    pub(super) copy: bool,
}

impl Conversion {
    /// Converts to this type, whatever else is asked. Floats round to nearest, fp8 at scale 0 with NaN on
    /// overflow. A float loses its fraction to become an integer, and a number that does not fit, or would
    /// become infinite, is an error.
    #[must_use]
    pub fn dtype(self, dtype: DataType) -> Self {
        Self {
            dtype: Some(dtype),
            ..self
        }
    }

    /// Leaves 64-bit types as they are.
    #[must_use]
    pub fn keep_64_bits(self) -> Self {
        Self {
            keep_64_bits: true,
            ..self
        }
    }

    /// Copies even data that could be borrowed.
    #[must_use]
    pub fn copy(self) -> Self {
        Self { copy: true, ..self }
    }

    #[doc(hidden)]
    pub fn target(self, source: DataType) -> DataType {
        self.dtype.unwrap_or(match source {
            _ if self.keep_64_bits => source,
            DataType::Float64 => DataType::Float32,
            DataType::Int64 => DataType::Int32,
            DataType::Uint64 => DataType::Uint32,
            _ => source,
        })
    }
}

/// Data that can become a [`HostTensor`]: a scalar, an ndarray of any layout, a slice, or nested arrays and
/// vectors. Data that is behind a reference and in C order is borrowed.
pub trait IntoHost<'a> {
    /// The tensor, with the data's own type.
    fn into_host(self) -> Result<HostTensor<'a>>;
}

/// A scalar, or arrays and vectors of scalars nested to any depth.
pub trait Nested: Sized {
    #[doc(hidden)]
    type Leaf: Scalar;

    /// Appends the lengths of the first item at each depth.
    #[doc(hidden)]
    fn first_shape(items: &[Self], shape: &mut Vec<usize>);

    /// The leaves, if they already lie next to each other.
    #[doc(hidden)]
    fn as_flat(items: &[Self]) -> Option<&[Self::Leaf]>;

    /// Appends the leaves, or returns false if an item does not have this shape.
    #[doc(hidden)]
    fn flatten(items: &[Self], shape: &[usize], bytes: &mut Vec<u8>) -> bool;
}

impl<T: Scalar> Nested for T {
    type Leaf = T;

    fn first_shape(_: &[Self], _: &mut Vec<usize>) {}

    fn as_flat(items: &[Self]) -> Option<&[T]> {
        Some(items)
    }

    fn flatten(items: &[Self], _: &[usize], bytes: &mut Vec<u8>) -> bool {
        bytes.extend_from_slice(bytemuck::cast_slice(items));
        true
    }
}

impl<T: Nested, const N: usize> Nested for [T; N] {
    type Leaf = T::Leaf;

    fn first_shape(items: &[Self], shape: &mut Vec<usize>) {
        shape.push(N);
        T::first_shape(items.as_flattened(), shape);
    }

    fn as_flat(items: &[Self]) -> Option<&[T::Leaf]> {
        T::as_flat(items.as_flattened())
    }

    fn flatten(items: &[Self], shape: &[usize], bytes: &mut Vec<u8>) -> bool {
        T::flatten(items.as_flattened(), &shape[1..], bytes)
    }
}

impl<T: Nested> Nested for Vec<T> {
    type Leaf = T::Leaf;

    fn first_shape(items: &[Self], shape: &mut Vec<usize>) {
        let first = items.first().map_or(&[][..], Vec::as_slice);
        shape.push(first.len());
        T::first_shape(first, shape);
    }

    fn as_flat(_: &[Self]) -> Option<&[T::Leaf]> {
        None
    }

    fn flatten(items: &[Self], shape: &[usize], bytes: &mut Vec<u8>) -> bool {
        items
            .iter()
            .all(|item| item.len() == shape[0] && T::flatten(item, &shape[1..], bytes))
    }
}

/// `items` along the axes of `shape`, followed by the items' own axes.
fn list<T: Nested>(items: &[T], mut shape: Vec<usize>) -> Result<HostTensor<'_>> {
    let outer_axes = shape.len();
    T::first_shape(items, &mut shape);
    let ty = TensorType::new(T::Leaf::DTYPE, &shape);
    if let Some(leaves) = T::as_flat(items) {
        return HostTensor::from_bytes(ty, bytemuck::cast_slice(leaves));
    }
    let mut bytes = Vec::new();
    ensure!(
        T::flatten(items, &shape[outer_axes..], &mut bytes),
        "the nested lists are ragged: they start as {ty}"
    );
    HostTensor::from_bytes(ty, bytes)
}

impl<'a, T: Nested> IntoHost<'a> for &'a [T] {
    fn into_host(self) -> Result<HostTensor<'a>> {
        list(self, vec![self.len()])
    }
}

impl<'a, T: Nested> IntoHost<'a> for &'a Vec<T> {
    fn into_host(self) -> Result<HostTensor<'a>> {
        self.as_slice().into_host()
    }
}

impl<'a, T: Nested, const N: usize> IntoHost<'a> for &'a [T; N] {
    fn into_host(self) -> Result<HostTensor<'a>> {
        self.as_slice().into_host()
    }
}

impl<'a, T: Nested> IntoHost<'a> for T {
    fn into_host(self) -> Result<HostTensor<'a>> {
        Ok(list(&[self], Vec::new())?.into_owned())
    }
}

impl<'a, T: Scalar, D: Dimension> IntoHost<'a> for ArrayView<'a, T, D> {
    fn into_host(self) -> Result<HostTensor<'a>> {
        let ty = TensorType::new(T::DTYPE, self.shape());
        match self.to_slice() {
            Some(elements) => HostTensor::from_bytes(ty, bytemuck::cast_slice(elements)),
            None => HostTensor::from_bytes(
                ty,
                self.iter()
                    .flat_map(bytemuck::bytes_of)
                    .copied()
                    .collect::<Vec<_>>(),
            ),
        }
    }
}

impl<'a, T: Scalar, S: Data<Elem = T>, D: Dimension> IntoHost<'a> for &'a ArrayBase<S, D, T> {
    fn into_host(self) -> Result<HostTensor<'a>> {
        self.view().into_host()
    }
}

impl<'a, T: Scalar, D: Dimension> IntoHost<'a> for Array<T, D> {
    fn into_host(self) -> Result<HostTensor<'a>> {
        Ok(self.view().into_host()?.into_owned())
    }
}

impl<'a> IntoHost<'a> for HostTensor<'a> {
    fn into_host(self) -> Result<Self> {
        Ok(self)
    }
}

impl<'a> IntoHost<'a> for &'a HostTensor<'_> {
    fn into_host(self) -> Result<HostTensor<'a>> {
        HostTensor::from_bytes(self.tensor_type().clone(), self.bytes())
    }
}
