//! Conversion of host data from one element type to another.

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use half::{bf16, f16};
use quartile_core::DataType;
use quartile_core::fp8::{Decoder, Encoder, Format};

use super::element_size;
use crate::{Error, Result};

/// Holds any element exactly.
#[derive(Clone, Copy)]
enum Exact {
    Integer(i128),
    Float(f64),
}

impl Exact {
    /// Rounds to odd, so that rounding again to fewer bits is as good as rounding once.
    fn to_odd_f32(self) -> f32 {
        let (nearest, overshoot) = match self {
            Self::Integer(value) => (
                value as f32,
                ((value as f32 as i128).abs() - value.abs()) as f64,
            ),
            Self::Float(value) => (value as f32, f64::from(value as f32).abs() - value.abs()),
        };
        if overshoot == 0.0 || overshoot.is_nan() {
            return nearest;
        }
        f32::from_bits((nearest.to_bits() - u32::from(overshoot > 0.0)) | 1)
    }

    fn to_integer<T: TryFrom<i128>>(self) -> Option<T> {
        match self {
            Self::Integer(value) => value.try_into().ok(),
            Self::Float(value) => (value as i128).try_into().ok().filter(|_| !value.is_nan()),
        }
    }

    fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

/// The step from `f64` on the way to a 16-bit float.
pub fn to_odd_f32(value: f64) -> f32 {
    Exact::Float(value).to_odd_f32()
}

fn unsupported(dtype: DataType) -> Error {
    Error::invalid(format!("{dtype} data cannot be converted"))
}

fn read(dtype: DataType, bytes: &[u8]) -> Result<Exact> {
    fn integer<T: Pod + Into<i128>>(bytes: &[u8]) -> Exact {
        Exact::Integer(pod_read_unaligned::<T>(bytes).into())
    }
    fn float<T: Pod + Into<f64>>(bytes: &[u8]) -> Exact {
        Exact::Float(pod_read_unaligned::<T>(bytes).into())
    }
    Ok(match dtype {
        DataType::Bool => Exact::Integer((bytes[0] != 0).into()),
        DataType::Uint8 => integer::<u8>(bytes),
        DataType::Int8 => integer::<i8>(bytes),
        DataType::Uint16 => integer::<u16>(bytes),
        DataType::Int16 => integer::<i16>(bytes),
        DataType::Uint32 => integer::<u32>(bytes),
        DataType::Int32 => integer::<i32>(bytes),
        DataType::Uint64 => integer::<u64>(bytes),
        DataType::Int64 => integer::<i64>(bytes),
        DataType::Float16 => float::<f16>(bytes),
        DataType::Bfloat16 => float::<bf16>(bytes),
        DataType::Float32 => float::<f32>(bytes),
        DataType::Float64 => float::<f64>(bytes),
        _ => Exact::Float(
            Decoder::new(Format::of(dtype).ok_or_else(|| unsupported(dtype))?).decode_f64(bytes[0]),
        ),
    })
}

pub fn elements(from: DataType, bytes: &[u8], to: DataType) -> Result<Vec<u8>> {
    let mut converted = Vec::with_capacity(bytes.len() / element_size(from) * element_size(to));
    for (index, bytes) in bytes.chunks_exact(element_size(from)).enumerate() {
        let value = read(from, bytes)?;
        let too_large = || {
            let value = match value {
                Exact::Integer(value) => value.to_string(),
                Exact::Float(value) => format!("{value:?}"),
            };
            Error::invalid(format!(
                "element {index} is {value}, which does not fit in {to}"
            ))
        };
        macro_rules! integer {
            ($type:ty) => {
                converted.extend(
                    value
                        .to_integer::<$type>()
                        .ok_or_else(too_large)?
                        .to_le_bytes(),
                )
            };
        }
        macro_rules! float {
            ($rounded:expr) => {{
                let rounded = $rounded;
                if rounded.is_infinite() && value.to_f64().is_finite() {
                    return Err(too_large());
                }
                converted.extend(bytes_of(&rounded))
            }};
        }
        match (to, value) {
            (DataType::Bool, _) => converted.push((value.to_f64() != 0.0).into()),
            (DataType::Uint8, _) => integer!(u8),
            (DataType::Int8, _) => integer!(i8),
            (DataType::Uint16, _) => integer!(u16),
            (DataType::Int16, _) => integer!(i16),
            (DataType::Uint32, _) => integer!(u32),
            (DataType::Int32, _) => integer!(i32),
            (DataType::Uint64, _) => integer!(u64),
            (DataType::Int64, _) => integer!(i64),
            (DataType::Float16, _) => float!(f16::from_f32(value.to_odd_f32())),
            (DataType::Bfloat16, _) => float!(bf16::from_f32(value.to_odd_f32())),
            (DataType::Float32, Exact::Integer(value)) => float!(value as f32),
            (DataType::Float32, Exact::Float(value)) => float!(value as f32),
            (DataType::Float64, _) => converted.extend(value.to_f64().to_le_bytes()),
            _ => converted.push(
                Encoder::new(Format::of(to).ok_or_else(|| unsupported(to))?).encode(value.to_f64()),
            ),
        }
    }
    Ok(converted)
}
