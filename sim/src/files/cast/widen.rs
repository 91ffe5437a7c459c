//! Casting one tensor to a float type that is not fp8, rounding once.

use bytemuck::{Pod, cast_slice};
use half::{bf16, f16};
use quartile_core::DataType;
use quartile_core::fp8::{Format, Stochastic};

use super::loss::Loss;
use super::values::{Bytes, CHUNK, Chunk, Values, code_values, translate, with_values};
use crate::Result;
use crate::files::writer::Writer;
use crate::host::convert::to_odd_f32;

/// Where the values come from.
pub(super) enum Input<'a> {
    Values(Box<Values<'a>>, Option<Stochastic>),
    /// Codes with one scale have only 256 results.
    Codes(Format, Bytes<'a>),
}

/// Multiplies by `factor` first.
pub(super) fn to(dtype: DataType, input: Input, factor: f64, writer: &mut Writer) -> Result<Loss> {
    match dtype {
        DataType::Float16 => rounded(input, factor, writer, |value, rounding| match rounding {
            Some(rounding) => rounding.round_to_f16(value),
            None => f16::from_f32(to_odd_f32(value)),
        }),
        DataType::Bfloat16 => rounded(input, factor, writer, |value, rounding| match rounding {
            Some(rounding) => rounding.round_to_bf16(value),
            None => bf16::from_f32(to_odd_f32(value)),
        }),
        DataType::Float32 => rounded(input, factor, writer, |value, _| value as f32),
        _ => rounded(input, factor, writer, |value, _| value),
    }
}

fn rounded<T: Pod + Into<f64>>(
    input: Input,
    factor: f64,
    writer: &mut Writer,
    round: impl Fn(f64, Option<&mut Stochastic>) -> T,
) -> Result<Loss> {
    match input {
        Input::Values(mut values, mut rounding) => {
            let mut loss = Loss::default();
            let mut results = Vec::new();
            while let Some(chunk) = values.next(CHUNK)? {
                results.clear();
                with_values!(chunk, |values| results.extend(exact(values).map(|value| {
                    let result = round(value * factor, rounding.as_mut());
                    loss.add(value * factor, result.into(), 1);
                    result
                })));
                writer.write(cast_slice(&results))?;
            }
            Ok(loss)
        }
        Input::Codes(format, bytes) => {
            let values = code_values(format).map(|value| value * factor);
            let table = values.map(|value| round(value, None));
            translate(
                bytes,
                &table,
                |code| (values[code], table[code].into()),
                writer,
            )
        }
    }
}

fn exact<F: Copy + Into<f64>>(values: &[F]) -> impl Iterator<Item = f64> {
    values.iter().map(|&value| value.into())
}
