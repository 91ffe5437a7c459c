//! Casts of a matrix in which each row or block has a scale of its own.

use core::fmt;
use core::num::NonZeroUsize;
use core::ops::Range;

use super::float::sealed::Kind;
use super::{
    Backend, BlockScale, Decoder, Encoder, Float, Format, Log2Scale, Overflow, Stochastic, mx,
};

/// A cast that chooses a [`BlockScale`] for each block of a matrix.
///
/// Values, codes and scales are all in row-major order. Blocks start at the first row and column, and the last in
/// each direction may be short. So a matrix can be cast a band of blocks at a time.
///
/// ```
/// use quartile_core::fp8::{BlockCast, BlockScale, Format};
///
/// let weights = [448.0_f32, -1.0, 0.004, 0.003];
/// let cast = BlockCast::rows(Format::E4M3Fn);
/// let (mut codes, mut scales) = ([0; 4], [BlockScale::ONE; 2]);
/// cast.encode(&weights, 2, &mut codes, &mut scales)?;
/// assert_eq!(scales.map(BlockScale::exponent), [Some(0), Some(-16)]);
///
/// let mut back = [0.0_f32; 4];
/// cast.decode(&codes, 2, &scales, &mut back)?;
/// assert_eq!(back, [448.0, -1.0, 0.00390625, 0.0029296875]);
/// # Ok::<(), quartile_core::fp8::BlockError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct BlockCast {
    encoder: Encoder,
    height: NonZeroUsize,
    width: NonZeroUsize,
    is_mx: bool,
    backend: Option<Backend>,
}

impl BlockCast {
    /// As [`BlockCast::blocks`], with each row a block.
    pub const fn rows(format: Format) -> Self {
        Self::blocks(format, NonZeroUsize::MIN, NonZeroUsize::MAX)
    }

    /// Each block gets the least scale under which none of its finite values is above the format's largest. One with
    /// only zeros gets 1.
    pub const fn blocks(format: Format, height: NonZeroUsize, width: NonZeroUsize) -> Self {
        Self {
            encoder: Encoder::new(format),
            height,
            width,
            is_mx: false,
            backend: None,
        }
    }

    /// The OCP's microscaling: 32 neighbours in a row share the scale that puts the largest in the format's top binade,
    /// and saturate. A block with NaN or infinity becomes all NaN, scale and codes.
    pub const fn mx(format: Format) -> Self {
        let encoder = Encoder::new(format).with_overflow(Overflow::Saturate);
        Self {
            encoder,
            height: NonZeroUsize::MIN,
            width: NonZeroUsize::MIN.saturating_add(mx::WIDTH - 1),
            is_mx: true,
            backend: None,
        }
    }

    /// Chooses what infinity gives, and an `f64` that no scale can cover. MX always saturates.
    #[must_use]
    pub const fn with_overflow(self, overflow: Overflow) -> Self {
        if self.is_mx {
            self
        } else {
            Self {
                encoder: self.encoder.with_overflow(overflow),
                ..self
            }
        }
    }

    /// Uses this back end and not the fastest, to test or time it.
    #[must_use]
    pub const fn on(self, backend: Backend) -> Self {
        Self {
            backend: Some(backend),
            ..self
        }
    }

    /// The height and width of a block. That of a row is `usize::MAX`.
    pub const fn block(self) -> [usize; 2] {
        [self.height.get(), self.width.get()]
    }

    /// The rows and columns of the scales of a matrix.
    pub const fn grid(self, rows: usize, columns: usize) -> [usize; 2] {
        [
            rows.div_ceil(self.height.get()),
            columns.div_ceil(self.width.get()),
        ]
    }

    /// Chooses the scales, and rounds each value over its scale once, to nearest.
    pub fn encode<F: Float>(
        self,
        values: &[F],
        columns: usize,
        codes: &mut [u8],
        scales: &mut [BlockScale],
    ) -> Result<(), BlockError> {
        let matrix = self.matrix(values.len(), columns, codes.len(), scales.len())?;
        if self.is_mx && !matches!(F::KIND, Kind::F64) {
            self.encode_mx(matrix, values, codes, scales);
            return Ok(());
        }
        for (index, scale) in scales.iter_mut().enumerate() {
            *scale = self.scale_of(matrix.spans(index).map(|span| within(values, &span)));
            for span in matrix.spans(index) {
                self.encode_span(*scale, within(values, &span), within_mut(codes, &span));
            }
        }
        Ok(())
    }

    /// Encodes with stochastic rounding. The values take their draws in row-major order.
    pub fn encode_stochastic<F: Float>(
        self,
        rounding: &mut Stochastic,
        values: &[F],
        columns: usize,
        codes: &mut [u8],
        scales: &mut [BlockScale],
    ) -> Result<(), BlockError> {
        let matrix = self.matrix(values.len(), columns, codes.len(), scales.len())?;
        for (index, scale) in scales.iter_mut().enumerate() {
            *scale = self.scale_of(matrix.spans(index).map(|span| within(values, &span)));
            for span in matrix.spans(index) {
                let mut rounding = rounding.skip(span.start as u64);
                let (values, codes) = (within(values, &span), within_mut(codes, &span));
                match scale.exponent().map(|exponent| Log2Scale::new(-exponent)) {
                    Some(Ok(scale)) => {
                        rounding.encode_equal(self.encoder.with_scale(scale), values, codes)
                    }
                    _ => rounding
                        .encode_each(self.encoder, values, codes, |value| quotient(value, *scale)),
                }
            }
        }
        *rounding = rounding.skip(values.len() as u64);
        Ok(())
    }

    /// Multiplies each code by its block's scale, and rounds once.
    pub fn decode<F: Float>(
        self,
        codes: &[u8],
        columns: usize,
        scales: &[BlockScale],
        values: &mut [F],
    ) -> Result<(), BlockError> {
        let matrix = self.matrix(values.len(), columns, codes.len(), scales.len())?;
        for (index, &scale) in scales.iter().enumerate() {
            for span in matrix.spans(index) {
                self.decode_span(scale, within(codes, &span), within_mut(values, &span));
            }
        }
        Ok(())
    }

    fn backend(self) -> Backend {
        self.backend.unwrap_or_else(Backend::fastest)
    }

    fn matrix(
        self,
        values: usize,
        columns: usize,
        codes: usize,
        scales: usize,
    ) -> Result<Layout, BlockError> {
        if values != codes {
            return Err(BlockError::Codes { values, codes });
        }
        if !values.is_multiple_of(columns) {
            return Err(BlockError::PartialRow { values, columns });
        }
        let rows = values.checked_div(columns).unwrap_or(0);
        let [down, across] = self.grid(rows, columns);
        if scales != down * across {
            return Err(BlockError::Scales {
                needed: down * across,
                given: scales,
            });
        }
        Ok(Layout {
            rows,
            columns,
            height: self.height.get(),
            width: self.width.get(),
            across: NonZeroUsize::new(across).unwrap_or(NonZeroUsize::MIN),
        })
    }

    fn scale_of<'a, F: Float>(self, spans: impl Iterator<Item = &'a [F]>) -> BlockScale {
        let format = self.encoder.format();
        if self.is_mx {
            let peak = spans.map(super::peak::of).next().unwrap_or(0.0);
            return BlockScale::of_mx(peak, format);
        }
        let backend = self.backend();
        BlockScale::covering(
            spans
                .map(|span| backend.finite_peak(span))
                .fold(0.0, f64::max),
            format,
        )
    }

    fn encode_span<F: Float>(self, scale: BlockScale, values: &[F], codes: &mut [u8]) {
        match scale.exponent().map(|exponent| Log2Scale::new(-exponent)) {
            Some(Ok(scale)) => {
                self.backend()
                    .encode_equal(self.encoder.with_scale(scale), values, codes)
            }
            _ => {
                for (code, &value) in codes.iter_mut().zip(values) {
                    *code = self.encoder.encode_f64(quotient(value, scale));
                }
            }
        }
    }

    fn decode_span<F: Float>(self, scale: BlockScale, codes: &[u8], values: &mut [F]) {
        let decoder = Decoder::new(self.encoder.format());
        match scale.exponent().map(Log2Scale::new) {
            Some(Ok(scale)) => {
                self.backend()
                    .decode_equal(decoder.with_scale(scale), codes, values)
            }
            _ => {
                for (value, &code) in values.iter_mut().zip(codes) {
                    *value = F::from_product(decoder.decode_f64(code) * scale.to_f64());
                }
            }
        }
    }

    fn encode_mx<F: Float>(
        self,
        matrix: Layout,
        values: &[F],
        codes: &mut [u8],
        scales: &mut [BlockScale],
    ) {
        // Firmware has little stack, and no cast to set up.
        const TOGETHER: usize = if size_of::<usize>() < 8 { 2 } else { 32 };
        if matrix.columns == 0 {
            return;
        }
        let backend = self.backend();
        let mut quotients = [[0.0; mx::WIDTH]; TOGETHER];
        let rows = values
            .chunks(matrix.columns)
            .zip(codes.chunks_mut(matrix.columns));
        for ((values, codes), scales) in rows.zip(scales.chunks_mut(matrix.across.get())) {
            let (blocks, short) = values.as_chunks();
            let (code_blocks, short_codes) = codes.as_chunks_mut::<{ mx::WIDTH }>();
            let groups = blocks
                .chunks(TOGETHER)
                .zip(code_blocks.chunks_mut(TOGETHER));
            for ((blocks, codes), scales) in groups.zip(scales.chunks_mut(TOGETHER)) {
                let quotients = within_mut(&mut quotients, &(0..blocks.len()));
                backend.divide_mx(self.encoder.format(), blocks, quotients, scales);
                backend.encode_equal(
                    self.encoder,
                    quotients.as_flattened(),
                    codes.as_flattened_mut(),
                );
                for (codes, _) in codes
                    .iter_mut()
                    .zip(scales)
                    .filter(|(_, scale)| **scale == BlockScale::NAN)
                {
                    codes.fill(self.encoder.format().nan_code());
                }
            }
            if let Some(scale) = scales.get_mut(blocks.len()) {
                *scale = self.scale_of([short].into_iter());
                self.encode_span(*scale, short, short_codes);
            }
        }
    }
}

/// A layout's spans are all in range. Indexing would leave a panic in the firmware all the same.
fn within<'a, T>(all: &'a [T], span: &Range<usize>) -> &'a [T] {
    all.get(span.clone()).unwrap_or_default()
}

fn within_mut<'a, T>(all: &'a mut [T], span: &Range<usize>) -> &'a mut [T] {
    all.get_mut(span.clone()).unwrap_or_default()
}

/// Exact, or too small or large for any code. A NaN keeps its sign, which dividing need not do.
fn quotient<F: Float>(value: F, scale: BlockScale) -> f64 {
    let value = value.widen();
    match scale {
        BlockScale::NAN => f64::NAN.copysign(1.0),
        _ if !value.is_finite() => value,
        _ => value / scale.to_f64(),
    }
}

/// Dimensions that have been checked against the slices.
#[derive(Clone, Copy)]
struct Layout {
    rows: usize,
    columns: usize,
    height: usize,
    width: usize,
    /// Blocks in a band, or 1 if there are no columns.
    across: NonZeroUsize,
}

impl Layout {
    /// Where each row of a block is.
    fn spans(self, block: usize) -> impl Iterator<Item = Range<usize>> {
        let top = block / self.across * self.height;
        let left = block % self.across * self.width;
        let width = self.width.min(self.columns - left);
        let starts = (top..self.rows)
            .take(self.height)
            .map(move |row| row * self.columns + left);
        starts.map(move |start| start..start + width)
    }
}

/// The slices of a block cast do not fit together. Nothing was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "the fields are lengths, named after their slices"
)]
pub enum BlockError {
    /// There must be a code for each value.
    Codes { values: usize, codes: usize },
    /// The values must be whole rows.
    PartialRow { values: usize, columns: usize },
    /// There must be a scale for each block.
    Scales { needed: usize, given: usize },
}

impl fmt::Display for BlockError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Codes { values, codes } => write!(
                f,
                "a cast needs equal lengths, but has {values} values and {codes} codes"
            ),
            Self::PartialRow { values, columns } => {
                write!(f, "{values} values are not whole rows of {columns}")
            }
            Self::Scales { needed, given } => {
                write!(f, "there are {needed} blocks, but {given} scales")
            }
        }
    }
}

impl core::error::Error for BlockError {}
