//! Casts from fp8. [`Decoder::decode_f32`] is the definition that every other path must match.

use half::{bf16, f16};

use super::float::{self, INFINITY};
use super::{Backend, Float, Format, LengthMismatch, Log2Scale};

pub(super) const QUIET_NAN: u32 = 0x7fc0_0000;

/// A cast from fp8: `x = value(code) · 2^scale`.
///
/// The result is exact in `bf16`, `f32` and `f64`. In `f16` it is rounded once as IEEE 754 says, so it can
/// become infinite, subnormal or a signed zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Decoder {
    format: Format,
    scale: Log2Scale,
}

impl Decoder {
    /// Scale 0.
    pub const fn new(format: Format) -> Self {
        Self {
            format,
            scale: Log2Scale::ZERO,
        }
    }

    /// Multiplies each value by 2^`scale`.
    #[must_use]
    pub const fn with_scale(self, scale: Log2Scale) -> Self {
        Self { scale, ..self }
    }

    /// Reads Poplar's metadata byte, which holds the format and the scale for *decoding*. Bit 6 is unused.
    pub const fn from_metadata(byte: u8) -> Self {
        let format = if byte & 0x80 == 0 {
            Format::F152
        } else {
            Format::F143
        };
        Self {
            format,
            scale: Log2Scale::from_low_bits(byte),
        }
    }

    /// Poplar's metadata byte. The OCP formats have none.
    pub const fn metadata(self) -> Option<u8> {
        let scale = self.scale.get() as u8 & 0x3f;
        match self.format {
            Format::F143 => Some(0x80 | scale),
            Format::F152 => Some(scale),
            Format::E4M3Fn | Format::E5M2 => None,
        }
    }

    /// The format of the codes.
    pub const fn format(self) -> Format {
        self.format
    }

    /// The scale applied to each value.
    pub const fn scale(self) -> Log2Scale {
        self.scale
    }

    /// Decodes one code to `f32`. NaN comes out quiet, with its sign if the format gives it one.
    #[inline]
    pub const fn decode_f32(self, code: u8) -> f32 {
        let magnitude = code & 0x7f;
        let sign = ((code & 0x80) as u32) << 24;
        f32::from_bits(match self.format {
            Format::F143 | Format::F152 if code == 0x80 => QUIET_NAN,
            Format::E5M2 if magnitude == 0x7c => INFINITY | sign,
            format if magnitude > format.max_code() => QUIET_NAN | sign,
            format => format.magnitude_bits(magnitude, self.scale.get()) | sign,
        })
    }

    /// Decodes one code to `f64`.
    pub const fn decode_f64(self, code: u8) -> f64 {
        float::widen(self.decode_f32(code))
    }

    /// Decodes one code to `f16`.
    pub const fn decode_f16(self, code: u8) -> f16 {
        f16::from_f32_const(self.decode_f32(code))
    }

    /// Decodes one code to `bf16`.
    #[inline]
    pub const fn decode_bf16(self, code: u8) -> bf16 {
        bf16::from_f32_const(self.decode_f32(code))
    }

    /// Decodes one code to any float type.
    pub fn decode<F: Float>(self, code: u8) -> F {
        F::from_decoded(self.decode_f32(code))
    }

    /// Decodes a slice on the fastest back end.
    pub fn decode_slice<F: Float>(
        self,
        codes: &[u8],
        values: &mut [F],
    ) -> Result<(), LengthMismatch> {
        Backend::fastest().decode(self, codes, values)
    }
}
