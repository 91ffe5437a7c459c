//! Casting one tensor to fp8.

use quartile_core::fp8::{
    BlockCast, BlockScale, Encoder, Float, Format, Log2Scale, ScaleSearch, Stochastic,
};

use super::loss::{Loss, Results, Room};
use super::scaling::Factors;
use super::values::{CHUNK, Chunk, Values, with_values};
use crate::entry::Entry;
use crate::error::ensure;
use crate::writer::Writer;
use crate::{Error, Result, limits};

pub(super) fn best_scale(encoder: Encoder, mut values: Values) -> Result<Log2Scale> {
    let mut search = ScaleSearch::new(encoder.format(), encoder.overflow());
    while let Some(chunk) = values.next(CHUNK)? {
        with_values!(chunk, |values| search.add(values));
    }
    Ok(search.best())
}

pub(super) fn at_one_scale(
    encoder: Encoder,
    mut values: Values,
    mut rounding: Option<Stochastic>,
    writer: &mut Writer,
) -> Result<Loss> {
    let (mut codes, mut results) = (Vec::new(), Results::default());
    let mut loss = Loss::default();
    let mut overflowed = 0;

    while let Some(chunk) = values.next(CHUNK)? {
        with_values!(chunk, |values| {
            codes.resize(values.len(), 0);
            overflowed += encoder
                .encode_slice_counting(values, &mut codes)
                .map_err(Error::invalid)?
                .overflowed;
            if let Some(rounding) = &mut rounding {
                rounding
                    .encode_slice(encoder, values, &mut codes)
                    .map_err(Error::invalid)?;
            }
        });
        match results.room(chunk, codes.len()) {
            Room::Halves(room) => decode(encoder, &codes, room),
            Room::Singles(room) => decode(encoder, &codes, room),
        }?;
        loss.add_chunk(chunk, &results);
        writer.write(&codes)?;
    }
    loss.counts.overflowed = overflowed.max(loss.spoiled);
    Ok(loss)
}

/// As one row, whose scale can be any. No `Decoder` undoes a scale of -32.
fn decode<F: Float>(encoder: Encoder, codes: &[u8], values: &mut [F]) -> Result<()> {
    let scale =
        BlockScale::from_bits((i32::from(BlockScale::ONE.to_bits()) - encoder.scale().get()) as u8);
    BlockCast::rows(encoder.format())
        .decode(codes, codes.len(), &[scale], values)
        .map_err(Error::invalid)
}

/// A tensor as a stack of matrices. A vector is one row.
#[derive(Clone, Copy)]
struct Matrices {
    rows: usize,
    columns: usize,
}

/// The next part of a tensor to cast by itself.
struct Band {
    elements: usize,
    columns: usize,
}

impl Matrices {
    fn of(entry: &Entry) -> Self {
        let mut lengths = entry.shape.iter().rev().copied();
        let columns = lengths.next().unwrap_or(1);
        Self {
            rows: lengths.next().unwrap_or(1),
            columns,
        }
    }

    /// Whole bands of blocks; or, of a long row that is a band by itself, whole blocks. The tensor is not empty.
    fn band_at(self, cast: BlockCast, position: usize) -> Band {
        let Self { rows, columns } = self;
        let [height, width] = cast.block();
        let height = height.min(rows);
        if height == 1 && columns > CHUNK {
            let elements = ((CHUNK / width).max(1) * width).min(columns - position % columns);
            return Band {
                elements,
                columns: elements,
            };
        }
        let wanted = (CHUNK / (height * columns)).max(1) * height;
        let rows_left = if cast.block()[0] == 1 {
            wanted
        } else {
            rows - position / columns % rows
        };
        Band {
            elements: wanted.min(rows_left) * columns,
            columns,
        }
    }
}

/// The most values of a tensor that are held at once.
pub(super) fn largest_band(cast: BlockCast, entry: &Entry) -> usize {
    if entry.elements() == 0 {
        0
    } else {
        Matrices::of(entry).band_at(cast, 0).elements
    }
}

pub(super) fn check_band(cast: BlockCast, entry: &Entry) -> Result<()> {
    let (values, most) = (largest_band(cast, entry), limits::CAST_BAND);
    ensure!(
        values <= most,
        "a row or band of blocks of `{}` has {values} values, and the limit is {most}; use --scales tensor or mx, or smaller blocks",
        entry.name
    );
    Ok(())
}

pub(super) struct ByBlocks {
    pub cast: BlockCast,
    /// For MX, whose blocks can saturate.
    pub saturating: Option<Format>,
    pub rounding: Option<Stochastic>,
}

impl ByBlocks {
    pub fn encode(
        mut self,
        entry: &Entry,
        mut values: Values,
        writer: &mut Writer,
    ) -> Result<(Loss, Factors)> {
        let matrices = Matrices::of(entry);
        let (mut codes, mut results, mut scales) = (Vec::new(), Results::default(), Vec::new());
        let mut loss = Loss::default();
        let mut position = 0;
        while position < entry.elements() {
            let Band { elements, columns } = matrices.band_at(self.cast, position);
            let Some(chunk) = values.next(elements)? else {
                break;
            };
            let count = with_values!(chunk, |values| values.len());
            let [down, across] = self.cast.grid(count / columns, columns);
            let first_scale = scales.len();
            scales.resize(first_scale + down * across, BlockScale::ONE);
            let scales = &mut scales[first_scale..];
            codes.resize(count, 0);

            loss.counts.overflowed += with_values!(chunk, |values| self
                .encode_band(values, columns, &mut codes, scales))?;
            match results.room(chunk, count) {
                Room::Halves(room) => self.cast.decode(&codes, columns, scales, room),
                Room::Singles(room) => self.cast.decode(&codes, columns, scales, room),
            }
            .map_err(Error::invalid)?;
            loss.add_chunk(chunk, &results);
            writer.write(&codes)?;
            position += count;
        }
        Ok((loss, Factors::Exponents(bytemuck::cast_vec(scales))))
    }

    /// Returns how many values saturated.
    fn encode_band<F: Float + Into<f64>>(
        &mut self,
        values: &[F],
        columns: usize,
        codes: &mut [u8],
        scales: &mut [BlockScale],
    ) -> Result<u64> {
        let encoded = match &mut self.rounding {
            Some(rounding) => self
                .cast
                .encode_stochastic(rounding, values, columns, codes, scales),
            None => self.cast.encode(values, columns, codes, scales),
        };
        encoded.map_err(Error::invalid)?;
        let Some(format) = self.saturating else {
            return Ok(0);
        };

        let strict = Encoder::new(format);
        let largest = strict.encode(format.largest());
        let width = self.cast.block()[1];
        let rows = values.chunks(columns).zip(codes.chunks(columns));
        let blocks = rows.flat_map(|(values, codes)| values.chunks(width).zip(codes.chunks(width)));
        let mut saturated = 0;
        for ((values, codes), scale) in blocks.zip(scales) {
            let at_the_top = values
                .iter()
                .zip(codes)
                .filter(|&(_, code)| code & 0x7f == largest);
            saturated += at_the_top
                .filter(|&(&value, &code)| strict.encode(value.into() / scale.to_f64()) != code)
                .count();
        }
        Ok(saturated as u64)
    }
}
