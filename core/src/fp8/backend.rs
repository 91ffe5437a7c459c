//! The choice between implementations of the slice casts.

use core::fmt;

#[cfg(all(
    target_arch = "aarch64",
    target_feature = "neon",
    target_endian = "little"
))]
use super::neon;
use super::{
    BlockScale, Counts, Decoder, Encoder, Float, Format, lanes16, mx, peak, portable, scalar,
};
#[cfg(target_arch = "x86_64")]
use super::{avx2::Avx2, avx512::Avx512};

/// An implementation of the slice casts that this processor can run. All give the same bits.
///
/// [`Encoder`] and [`Decoder`] use the fastest. Name one only to test or time it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Backend(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
enum Kind {
    Scalar,
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(all(
        target_arch = "aarch64",
        target_feature = "neon",
        target_endian = "little"
    ))]
    Neon,
}

impl Backend {
    /// Plain Rust with no branches on the data, for the compiler to vectorise on any processor.
    pub const PORTABLE: Self = Self(Kind::Portable);

    /// AVX-512, AVX2 or NEON, where the processor and its operating system support it, and otherwise the portable one.
    /// A processor with no vector unit, such as a microcontroller, has a scalar one of its own.
    #[inline]
    pub fn fastest() -> Self {
        if portable::HAS_VECTORS {
            Self::available().last().unwrap_or(Self::PORTABLE)
        } else {
            Self(Kind::Scalar)
        }
    }

    /// Every back end that works here, from the slowest up.
    #[inline]
    pub fn available() -> impl Iterator<Item = Self> {
        let kinds = [
            Some(Kind::Scalar),
            portable::HAS_VECTORS.then_some(Kind::Portable),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Kind::Avx2),
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Kind::Avx512),
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Some(Kind::Neon),
        ];
        kinds.into_iter().flatten().map(Self)
    }

    /// [`Encoder::encode_slice`] on this back end.
    pub fn encode<F: Float>(
        self,
        cast: Encoder,
        values: &[F],
        codes: &mut [u8],
    ) -> Result<(), LengthMismatch> {
        LengthMismatch::check(values.len(), codes.len())?;
        self.encode_equal(cast, values, codes);
        Ok(())
    }

    /// [`Encoder::encode_slice_counting`] on this back end.
    pub fn encode_counting<F: Float>(
        self,
        cast: Encoder,
        values: &[F],
        codes: &mut [u8],
    ) -> Result<Counts, LengthMismatch> {
        // Small enough that the second pass finds the values in cache.
        const BLOCK: usize = 4096;
        LengthMismatch::check(values.len(), codes.len())?;
        let mut counts = Counts::default();
        for (values, codes) in values.chunks(BLOCK).zip(codes.chunks_mut(BLOCK)) {
            self.encode(cast, values, codes)?;
            counts += self.vectorise(
                #[inline(always)]
                || portable::count(cast, values),
            );
        }
        Ok(counts)
    }

    /// [`Decoder::decode_slice`] on this back end.
    pub fn decode<F: Float>(
        self,
        cast: Decoder,
        codes: &[u8],
        values: &mut [F],
    ) -> Result<(), LengthMismatch> {
        LengthMismatch::check(values.len(), codes.len())?;
        self.decode_equal(cast, codes, values);
        Ok(())
    }
}

/// For slices whose lengths have been checked.
impl Backend {
    pub(super) fn encode_equal<F: Float>(self, cast: Encoder, values: &[F], codes: &mut [u8]) {
        match self.0 {
            Kind::Scalar => scalar::encode(cast, values, codes),
            Kind::Portable => lanes16::encode(cast, values, codes),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(avx2) => avx2.encode(cast, values, codes),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(avx512) => avx512.encode(cast, values, codes),
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Kind::Neon => neon::encode(cast, values, codes),
        }
    }

    pub(super) fn decode_equal<F: Float>(self, cast: Decoder, codes: &[u8], values: &mut [F]) {
        match self.0 {
            Kind::Scalar => scalar::decode(cast, codes, values),
            Kind::Portable => portable::decode(cast, codes, values),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(avx2) => avx2.decode(cast, codes, values),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(avx512) => avx512.decode(cast, codes, values),
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Kind::Neon => neon::decode(cast, codes, values),
        }
    }

    pub(super) fn finite_peak<F: Float>(self, values: &[F]) -> f64 {
        self.vectorise(
            #[inline(always)]
            || peak::of_finite(values),
        )
    }

    pub(super) fn divide_mx<F: Float>(
        self,
        format: Format,
        blocks: &[mx::Block<F>],
        quotients: &mut [mx::Block<f32>],
        scales: &mut [BlockScale],
    ) {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(avx2) | Kind::Avx512(Avx512(avx2)) => {
                avx2.divide_mx(format, blocks, quotients, scales)
            }
            _ => mx::divide(format, blocks, quotients, scales),
        }
    }

    /// Compiles plain Rust with this back end's instructions, if it is inlined.
    #[inline(always)]
    pub(super) fn vectorise<T>(self, work: impl FnOnce() -> T) -> T {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(avx2) | Kind::Avx512(Avx512(avx2)) => avx2.vectorise(work),
            _ => work(),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            Kind::Scalar => "scalar",
            Kind::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(_) => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(_) => "AVX-512",
            #[cfg(all(
                target_arch = "aarch64",
                target_feature = "neon",
                target_endian = "little"
            ))]
            Kind::Neon => "NEON",
        })
    }
}

/// The two slices of a cast differ in length. Nothing was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct LengthMismatch {
    /// The length of the float slice.
    pub values: usize,
    /// The length of the fp8 slice.
    pub codes: usize,
}

impl LengthMismatch {
    pub(super) fn check(values: usize, codes: usize) -> Result<(), Self> {
        if values == codes {
            Ok(())
        } else {
            Err(Self { values, codes })
        }
    }
}

impl fmt::Display for LengthMismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a cast needs equal lengths, but has {} values and {} codes",
            self.values, self.codes
        )
    }
}

impl core::error::Error for LengthMismatch {}
