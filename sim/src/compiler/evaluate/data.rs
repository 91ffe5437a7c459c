//! An array's elements, in C order.

use std::borrow::Cow;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::fp8::{Decoder, Format};
use crate::{DataType, Error, HostTensor, Result, TensorType};

/// It is cheap to clone.
#[derive(Clone)]
pub struct Data {
    pub ty: TensorType,
    /// Words, so that elements of any type are aligned.
    pub words: Arc<Vec<u32>>,
}

impl Data {
    /// One that starts as zeros, and that `fill` then writes.
    pub fn filled<T: Pod>(ty: TensorType, fill: impl FnOnce(&mut [T])) -> Self {
        let mut words = vec![0; ty.bytes().div_ceil(4)];
        fill(&mut cast_slice_mut(&mut words)[..ty.bytes() / size_of::<T>()]);
        Self {
            ty,
            words: Arc::new(words),
        }
    }

    pub fn of(tensor: &HostTensor) -> Self {
        Self::filled(tensor.tensor_type().clone(), |bytes| {
            bytes.copy_from_slice(tensor.bytes())
        })
    }

    /// As `float32` or `float16`, which saturates as on the chip.
    pub fn of_floats(ty: TensorType, mut floats: Vec<f32>) -> Self {
        if ty.dtype != DataType::Float16 {
            return Self {
                ty,
                words: Arc::new(bytemuck::cast_vec(floats)),
            };
        }
        let largest = f16::MAX.to_f32();
        for float in &mut floats {
            *float = if float.is_finite() {
                float.clamp(-largest, largest)
            } else {
                *float
            };
        }
        Self::filled(ty, |halves: &mut [f16]| {
            halves.convert_from_f32_slice(&floats)
        })
    }

    /// The opposite of [`lanes`](Self::lanes).
    pub fn of_lanes(ty: TensorType, lanes: Vec<u32>) -> Self {
        Self::of_floats(ty, bytemuck::cast_vec(lanes))
    }

    pub fn tensor(&self) -> Result<HostTensor<'static>> {
        HostTensor::from_bytes(self.ty.clone(), self.elements::<u8>().to_vec())
    }

    pub fn elements<T: Pod>(&self) -> &[T] {
        &cast_slice(&self.words)[..self.ty.bytes() / size_of::<T>()]
    }

    pub fn with_type(&self, ty: TensorType) -> Self {
        Self {
            ty,
            words: self.words.clone(),
        }
    }

    /// The values of any float type. Those of fp8 have a scale of 1.
    pub fn floats(&self) -> Result<Cow<'_, [f32]>> {
        match (self.ty.dtype, Format::of(self.ty.dtype)) {
            (_, Some(format)) => self.decoded(Decoder::new(format)).map(Cow::Owned),
            (DataType::Float16, _) => Ok(self.elements::<f16>().to_f32_vec().into()),
            (DataType::Float32, _) => Ok(self.elements().into()),
            _ => Err(Error::Bug(format!("{} are not floats", self.ty))),
        }
    }

    pub fn decoded(&self, decoder: Decoder) -> Result<Vec<f32>> {
        let mut floats = vec![0.0; self.ty.elements()];
        decoder
            .decode_slice(self.elements(), &mut floats)
            .map_err(Error::invalid)?;
        Ok(floats)
    }

    /// The bits of 32-bit elements, or of `float16` as `float32`.
    pub fn lanes(&self) -> Result<Cow<'_, [u32]>> {
        match self.ty.dtype {
            DataType::Int32 | DataType::Uint32 | DataType::Float32 => Ok(self.elements().into()),
            _ => Ok(bytemuck::cast_vec(self.floats()?.into_owned()).into()),
        }
    }

    /// `float16` becomes `float32`, and all else stays.
    pub fn widened(self) -> Result<Self> {
        self.converted(DataType::Float16, DataType::Float32)
    }

    /// Undoes that, if it should have had this type.
    pub fn narrowed_to(self, dtype: DataType) -> Result<Self> {
        self.converted(DataType::Float32, dtype)
    }

    fn converted(self, from: DataType, to: DataType) -> Result<Self> {
        if self.ty.dtype != from || from == to {
            return Ok(self);
        }
        Ok(Self::of_floats(
            self.ty.with_dtype(to),
            self.floats()?.into_owned(),
        ))
    }
}
