//! Casting one tensor, a chunk at a time.

use bytemuck::{cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use quartile_core::DataType;
use quartile_core::fp8::{Counts, Decoder, Encoder, Float, Format, Log2Scale, ScaleSearch};

use super::loss::Power;
use super::{CastTensor, FileCast};
use crate::files::{ArrayFile, writer::Writer};
use crate::host::{convert, element_size};
use crate::{Error, Result};

/// Elements in a chunk: few enough that each pass over it stays in cache.
const CHUNK: usize = 1 << 15;

pub(super) struct Job {
    pub index: usize,
    /// `None` for an array that is copied as it is.
    pub from: Option<DataType>,
    /// What fp8 codes are multiplied by.
    pub factor: f64,
}

/// A chunk of a tensor's values.
#[derive(Clone, Copy)]
enum Values<'a> {
    F16(&'a [f16]),
    Bf16(&'a [bf16]),
    F32(&'a [f32]),
    F64(&'a [f64]),
}

macro_rules! with_values {
    ($chunk:expr, |$values:ident| $body:expr) => {
        match $chunk {
            Values::F16($values) => $body,
            Values::Bf16($values) => $body,
            Values::F32($values) => $body,
            Values::F64($values) => $body,
        }
    };
}

pub(super) struct Stream<'a> {
    cast: &'a FileCast,
    input: ArrayFile,
    writer: Writer,
    /// Raw bytes, aligned for any float.
    raw: Vec<u64>,
}

impl<'a> Stream<'a> {
    pub fn new(cast: &'a FileCast, input: ArrayFile, writer: Writer) -> Self {
        Self {
            cast,
            input,
            writer,
            raw: vec![0; CHUNK],
        }
    }

    pub fn cast(&mut self, job: &Job) -> Result<CastTensor> {
        let entry = &self.input.entries[job.index];
        let mut tensor = CastTensor {
            name: entry.name.clone(),
            shape: entry.shape.clone(),
            log2_scale: None,
            signal_to_noise_db: None,
            counts: Counts::default(),
        };
        self.writer.begin()?;
        let Some(from) = job.from else {
            self.for_each_chunk(job.index, size_of::<u64>(), |bytes, writer| {
                writer.write(bytes)
            })?;
            return Ok(tensor);
        };
        let (scale, power) = match Format::of(self.cast.to) {
            Some(format) => self.encode(job, from, format, &mut tensor.counts)?,
            None => self.widen(job, from, &mut tensor.counts)?,
        };
        Ok(CastTensor {
            log2_scale: Some(scale),
            signal_to_noise_db: power.decibels(),
            ..tensor
        })
    }

    pub fn write_scalar(&mut self, value: f32) -> Result<()> {
        self.writer.begin()?;
        self.writer.write(&value.to_le_bytes())
    }

    pub fn finish(self) -> Result<()> {
        self.writer.finish()
    }

    fn for_each_chunk(
        &mut self,
        index: usize,
        size: usize,
        mut visit: impl FnMut(&[u8], &mut Writer) -> Result<()>,
    ) -> Result<()> {
        let mut data = self.input.data(index)?;
        while data.left > 0 {
            let bytes = data.next(&mut cast_slice_mut(&mut self.raw)[..CHUNK * size])?;
            self.cast.progress.advance(bytes.len() as u64);
            visit(bytes, &mut self.writer)?;
        }
        Ok(())
    }

    fn for_each_values(
        &mut self,
        job: &Job,
        from: DataType,
        mut visit: impl FnMut(Values, &mut Writer) -> Result<()>,
    ) -> Result<()> {
        let (table, mut decoded) = (code_values(from, job.factor), Vec::new());
        self.for_each_chunk(job.index, element_size(from), |bytes, writer| {
            let values = match from {
                DataType::Float16 => Values::F16(cast_slice(bytes)),
                DataType::Bfloat16 => Values::Bf16(cast_slice(bytes)),
                DataType::Float32 => Values::F32(cast_slice(bytes)),
                DataType::Float64 => Values::F64(cast_slice(bytes)),
                _ => {
                    decoded.clear();
                    decoded.extend(bytes.iter().map(|&code| table[usize::from(code)]));
                    Values::F64(&decoded)
                }
            };
            visit(values, writer)
        })
    }

    fn encode(
        &mut self,
        job: &Job,
        from: DataType,
        format: Format,
        counts: &mut Counts,
    ) -> Result<(Log2Scale, Power)> {
        let mut search = ScaleSearch::new(format, self.cast.overflow);
        if self.cast.scale.is_none() {
            self.for_each_values(job, from, |chunk, _| {
                with_values!(chunk, |values| search.add(values));
                Ok(())
            })?;
        }
        let scale = self.cast.scale.unwrap_or_else(|| search.best());
        let (encoder, factor) = (
            Encoder::new(format)
                .with_scale(scale)
                .with_overflow(self.cast.overflow),
            2_f32.powi(scale.get()),
        );
        let (mut codes, mut results, mut singles, mut power) =
            (Vec::new(), Vec::new(), Vec::new(), Power::default());
        self.for_each_values(job, from, |chunk, writer| {
            *counts += with_values!(chunk, |values| encode_chunk(
                encoder,
                values,
                &mut codes,
                &mut results
            ))?;
            singles.resize(codes.len(), 0.0);
            match chunk {
                Values::F16(values) => values.convert_to_f32_slice(&mut singles),
                Values::Bf16(values) => values.convert_to_f32_slice(&mut singles),
                Values::F32(_) | Values::F64(_) => {}
            }
            match chunk {
                Values::F64(values) => values.iter().zip(&results).for_each(|(value, &result)| {
                    power.add(value * f64::from(factor), result.into())
                }),
                Values::F32(values) => power.add_singles(values, &results, factor),
                Values::F16(_) | Values::Bf16(_) => power.add_singles(&singles, &results, factor),
            }
            writer.write(&codes)
        })?;
        Ok((scale, power))
    }

    /// A cast to a float type that is not fp8, rounding once.
    fn widen(
        &mut self,
        job: &Job,
        from: DataType,
        counts: &mut Counts,
    ) -> Result<(Log2Scale, Power)> {
        let (scale, to) = (self.cast.scale.unwrap_or_default(), self.cast.to);
        let (factor, mut power) = (2_f64.powi(scale.get()), Power::default());
        // The bytes of each value in the new type. `times` says how many elements have each value.
        let mut round = |values: &[f64], times: &dyn Fn(usize) -> u64| {
            let bytes = convert::elements(DataType::Float64, cast_slice(values), to)?;
            let results: Vec<f64> =
                bytemuck::pod_collect_to_vec(&convert::elements(to, &bytes, DataType::Float64)?);
            for (index, (&value, result)) in values.iter().zip(results).enumerate() {
                let times = times(index);
                counts.overflowed += times * u64::from(value.is_finite() && result.is_infinite());
                counts.zeroed += times * u64::from(value != 0.0 && result == 0.0);
                counts.nan += times * u64::from(value.is_nan());
                counts.infinite += times * u64::from(value.is_infinite());
                let weight = (times as f64).sqrt();
                power.add(value * weight, result * weight);
            }
            Result::<_>::Ok(bytes)
        };
        if Format::of(from).is_some() {
            let values = code_values(from, job.factor * factor);
            let (table, mut histogram, mut output) =
                (round(&values, &|_| 0)?, [0; 256], Vec::new());
            self.for_each_chunk(job.index, 1, |codes, writer| {
                codes
                    .iter()
                    .for_each(|&code| histogram[usize::from(code)] += 1);
                match element_size(to) {
                    2 => look_up::<2>(&table, codes, &mut output),
                    4 => look_up::<4>(&table, codes, &mut output),
                    _ => look_up::<8>(&table, codes, &mut output),
                }
                writer.write(&output)
            })?;
            round(&values, &|code| histogram[code])?;
        } else {
            self.for_each_values(job, from, |chunk, writer| {
                let scaled: Vec<f64> = with_values!(chunk, |values| scaled(values, factor));
                writer.write(&round(&scaled, &|_| 1)?)
            })?;
        }
        Ok((scale, power))
    }
}

fn scaled<F: Copy + Into<f64>>(values: &[F], factor: f64) -> Vec<f64> {
    values.iter().map(|&value| value.into() * factor).collect()
}

/// What each code stands for; nothing for a type that is not fp8.
fn code_values(dtype: DataType, factor: f64) -> Vec<f64> {
    Format::of(dtype)
        .into_iter()
        .flat_map(|format| {
            (0..=255).map(move |code| Decoder::new(format).decode_f64(code) * factor)
        })
        .collect()
}

fn look_up<const SIZE: usize>(table: &[u8], codes: &[u8], output: &mut Vec<u8>) {
    output.resize(codes.len() * SIZE, 0);
    let table = &table.as_chunks::<SIZE>().0[..256];
    output
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(codes)
        .for_each(|(element, &code)| *element = table[usize::from(code)]);
}

/// Leaves the codes, and their values at scale 0.
fn encode_chunk<F: Float>(
    encoder: Encoder,
    values: &[F],
    codes: &mut Vec<u8>,
    results: &mut Vec<f32>,
) -> Result<Counts> {
    codes.resize(values.len(), 0);
    results.resize(values.len(), 0.0);
    let counts = encoder
        .encode_slice_counting(values, codes)
        .map_err(Error::invalid)?;
    Decoder::new(encoder.format())
        .decode_slice(codes, results)
        .map_err(Error::invalid)?;
    Ok(counts)
}
