//! One number as an element of any type that a tile can hold.

use quartile_core::DataType;
use quartile_core::fp8::{Encoder, Format};

use super::convert;
use crate::error::ensure;
use crate::{Error, HostTensor, Result, TensorType};

impl HostTensor<'static> {
    /// Floats round to the nearest. An integer type must hold the number exactly.
    #[doc(hidden)]
    pub fn scalar_of(dtype: DataType, value: f64) -> Result<Self> {
        Self::from_bytes(TensorType::new(dtype, &[]), bytes_of(value, dtype)?)
    }
}

fn bytes_of(value: f64, dtype: DataType) -> Result<Vec<u8>> {
    macro_rules! whole {
        ($type:ty) => {{
            ensure!(
                f64::from(value as $type) == value,
                "{dtype} cannot hold {value}"
            );
            (value as $type).to_le_bytes().to_vec()
        }};
    }
    Ok(match (dtype, Format::of(dtype)) {
        (_, Some(format)) => vec![Encoder::new(format).encode(value)],
        (DataType::Float32 | DataType::Float16, _) => {
            convert::elements(DataType::Float64, &value.to_le_bytes(), dtype)?
        }
        (DataType::Int32, _) => whole!(i32),
        (DataType::Uint32, _) => whole!(u32),
        (DataType::Int16, _) => whole!(i16),
        (DataType::Uint16, _) => whole!(u16),
        (DataType::Int8, _) => whole!(i8),
        (DataType::Uint8, _) => whole!(u8),
        (DataType::Bool, _) if value == 0.0 || value == 1.0 => vec![value as u8],
        _ => {
            return Err(Error::invalid(format!(
                "{dtype} cannot hold {value} on a tile"
            )));
        }
    })
}
