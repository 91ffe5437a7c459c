//! Casting one tensor to a float type that is not fp8, rounding once.

use bytemuck::{Pod, cast_slice};
use half::{bf16, f16};
use quartile_core::DataType;
use quartile_core::fp8::{Format, Overflow, Stochastic};

use super::loss::Loss;
use super::values::{Bytes, CHUNK, Chunk, Values, code_values, translate, with_values};
use crate::Result;
use crate::host::convert::to_odd_f32;
use crate::writer::Writer;

/// Where the values come from.
pub(super) enum Input<'a> {
    Values(Box<Values<'a>>, Option<Stochastic>),
    /// Codes with one scale have only 256 results.
    Codes(Format, Bytes<'a>),
}

trait WideFloat: Pod + Into<f64> {
    const LARGEST: Self;

    /// A value that is too large becomes infinite. Only the 16-bit types round stochastically.
    fn round(value: f64, rounding: Option<&mut Stochastic>) -> Self;
}

impl WideFloat for f16 {
    const LARGEST: Self = Self::MAX;

    fn round(value: f64, rounding: Option<&mut Stochastic>) -> Self {
        match rounding {
            Some(rounding) => rounding.round_to_f16(value),
            None => Self::from_f32(to_odd_f32(value)),
        }
    }
}

impl WideFloat for bf16 {
    const LARGEST: Self = Self::MAX;

    fn round(value: f64, rounding: Option<&mut Stochastic>) -> Self {
        match rounding {
            Some(rounding) => rounding.round_to_bf16(value),
            None => Self::from_f32(to_odd_f32(value)),
        }
    }
}

impl WideFloat for f32 {
    const LARGEST: Self = Self::MAX;

    fn round(value: f64, _: Option<&mut Stochastic>) -> Self {
        value as f32
    }
}

impl WideFloat for f64 {
    const LARGEST: Self = Self::MAX;

    fn round(value: f64, _: Option<&mut Stochastic>) -> Self {
        value
    }
}

#[derive(Clone, Copy)]
pub(super) struct Widening {
    pub to: DataType,
    /// What each value is multiplied by first.
    pub factor: f64,
    /// With none, a finite value that is too large becomes infinite.
    pub overflow: Option<Overflow>,
}

impl Widening {
    pub fn write(self, input: Input, writer: &mut Writer) -> Result<Loss> {
        match self.to {
            DataType::Float16 => self.write_as::<f16>(input, writer),
            DataType::Bfloat16 => self.write_as::<bf16>(input, writer),
            DataType::Float32 => self.write_as::<f32>(input, writer),
            _ => self.write_as::<f64>(input, writer),
        }
    }

    fn write_as<T: WideFloat>(self, input: Input, writer: &mut Writer) -> Result<Loss> {
        let mut loss = Loss::default();
        match input {
            Input::Values(mut values, mut rounding) => {
                let mut results = Vec::<T>::new();
                while let Some(chunk) = values.next(CHUNK)? {
                    results.clear();
                    let mut round = |value| self.round::<T>(value, 1, rounding.as_mut(), &mut loss);
                    with_values!(chunk, |values| results
                        .extend(exact(values).map(&mut round)));
                    writer.write(cast_slice(&results))?;
                }
            }
            Input::Codes(format, bytes) => {
                let values = code_values(format);
                let table: [T; 256] = values.map(|value| self.round(value, 0, None, &mut loss));
                let histogram = translate(bytes, &table, writer)?;
                for (value, times) in values.into_iter().zip(histogram) {
                    self.round::<T>(value, times, None, &mut loss);
                }
            }
        }
        Ok(loss)
    }

    /// Rounds a value that occurs this many times, and adds what that loses.
    #[inline]
    fn round<T: WideFloat>(
        self,
        value: f64,
        times: u64,
        rounding: Option<&mut Stochastic>,
        loss: &mut Loss,
    ) -> T {
        let scaled = value * self.factor;
        let nearest = T::round(scaled, rounding);
        if !value.is_finite() || !nearest.into().is_infinite() {
            loss.add(scaled, nearest.into(), times);
            return nearest;
        }
        let result = match self.overflow {
            None => nearest,
            Some(Overflow::Saturate) => {
                loss.counts.overflowed += times;
                T::round(T::LARGEST.into().copysign(scaled), None)
            }
            Some(_) => T::round(f64::NAN, None),
        };
        loss.add(scaled.clamp(f64::MIN, f64::MAX), result.into(), times);
        result
    }
}

fn exact<F: Copy + Into<f64>>(values: &[F]) -> impl Iterator<Item = f64> {
    values.iter().map(|&value| value.into())
}
