//! A tensor's values, a chunk at a time, with its scales applied.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::{bf16, f16};
use quartile_core::DataType;
use quartile_core::fp8::{Decoder, Format, Stochastic};

use super::Cast;
use super::grid::Grid;
use super::input::Reader;
use super::jobs::Job;
use super::scaling::Factors;
use crate::data::Data;
use crate::host::element_size;
use crate::writer::Writer;
use crate::{Error, Result};

/// Elements in a chunk: few enough that each pass over it stays in cache.
pub(super) const CHUNK: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) enum Chunk<'a> {
    F16(&'a [f16]),
    Bf16(&'a [bf16]),
    F32(&'a [f32]),
    F64(&'a [f64]),
}

macro_rules! with_values {
    ($chunk:expr, |$values:ident| $body:expr) => {
        match $chunk {
            Chunk::F16($values) => $body,
            Chunk::Bf16($values) => $body,
            Chunk::F32($values) => $body,
            Chunk::F64($values) => $body,
        }
    };
}

pub(super) use with_values;

/// A tensor's bytes as they are stored.
pub(super) struct Bytes<'a> {
    cast: &'a Cast<'a>,
    data: Data<'a>,
    /// Aligned for any float.
    buffer: Vec<u64>,
}

impl<'a> Bytes<'a> {
    pub fn new(cast: &'a Cast, job: &Job, reader: &'a mut Reader) -> Result<Self> {
        Ok(Self {
            cast,
            data: reader.data(job.source)?,
            buffer: Vec::new(),
        })
    }

    /// At most this many more.
    pub fn next(&mut self, count: usize) -> Result<Option<&[u8]>> {
        if self.cast.options.cancel.is_cancelled() {
            return Err(Error::Cancelled);
        }
        let count = self.data.left.min(count as u64) as usize;
        if count == 0 {
            return Ok(None);
        }
        self.buffer.resize(count.div_ceil(size_of::<u64>()), 0);
        self.cast.options.progress.advance(count as u64);
        Ok(Some(
            self.data
                .next(&mut cast_slice_mut(&mut self.buffer)[..count])?,
        ))
    }
}

/// Writes the table's entry for each code, and returns how often each code occurred.
pub(super) fn translate<T: Pod>(
    mut codes: Bytes,
    table: &[T; 256],
    writer: &mut Writer,
) -> Result<[u64; 256]> {
    let mut histogram = [0; 256];
    let mut results = Vec::new();
    while let Some(codes) = codes.next(CHUNK)? {
        codes
            .iter()
            .for_each(|&code| histogram[usize::from(code)] += 1);
        results.clear();
        results.extend(codes.iter().map(|&code| table[usize::from(code)]));
        writer.write(cast_slice(&results))?;
    }
    Ok(histogram)
}

/// The value of each code, at scale 0.
pub(super) fn code_values(format: Format) -> [f64; 256] {
    std::array::from_fn(|code| Decoder::new(format).decode_f64(code as u8))
}

pub(super) struct Values<'a> {
    bytes: Bytes<'a>,
    dtype: DataType,
    table: [f64; 256],
    scales: Option<(&'a Grid, Factors)>,
    /// Of the next element.
    position: usize,
    /// fp8 times its scale, which is exact in `f64` unless the scale is one too.
    decoded: Vec<f64>,
}

impl<'a> Values<'a> {
    pub fn new(
        cast: &'a Cast,
        job: &'a Job,
        dtype: DataType,
        reader: &'a mut Reader,
    ) -> Result<Self> {
        let scales = match &job.scaling {
            Some(scaling) => Some((&scaling.grid, scaling.read(cast.checkpoint, reader)?)),
            None => None,
        };
        let table = Format::of(dtype).map_or([0.0; 256], code_values);
        Ok(Self {
            bytes: Bytes::new(cast, job, reader)?,
            dtype,
            table,
            scales,
            position: 0,
            decoded: Vec::new(),
        })
    }

    /// At most this many more.
    pub fn next(&mut self, count: usize) -> Result<Option<Chunk<'_>>> {
        let Some(bytes) = self.bytes.next(count * element_size(self.dtype))? else {
            return Ok(None);
        };
        Ok(Some(match self.dtype {
            DataType::Float16 => Chunk::F16(cast_slice(bytes)),
            DataType::Bfloat16 => Chunk::Bf16(cast_slice(bytes)),
            DataType::Float32 => Chunk::F32(cast_slice(bytes)),
            DataType::Float64 => Chunk::F64(cast_slice(bytes)),
            _ => {
                self.decoded.clear();
                let mut codes = bytes;
                while !codes.is_empty() {
                    let (factor, run) =
                        self.scales
                            .as_ref()
                            .map_or((1.0, codes.len()), |(grid, factors)| {
                                let (index, run) = grid.run_at(self.position);
                                (factors.get(index), run.min(codes.len()))
                            });
                    self.decoded.extend(
                        codes[..run]
                            .iter()
                            .map(|&code| self.table[usize::from(code)] * factor),
                    );
                    codes = &codes[run..];
                    self.position += run;
                }
                Chunk::F64(&self.decoded)
            }
        }))
    }
}

/// A tensor's own draws, which depend on neither its place in the file nor the other tensors.
pub(super) fn rounding(cast: &Cast, job: &Job) -> Option<Stochastic> {
    let start = Stochastic::new(cast.options.rounding_seed?);
    Some(
        job.name
            .bytes()
            .fold(start, |rounding, byte| rounding.stream(byte.into())),
    )
}
