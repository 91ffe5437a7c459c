//! Casts to fp8. [`Encoder::encode_f64`] is the definition that every other path must match.

use core::ops::AddAssign;

use half::{bf16, f16};

use super::{
    Backend, Decoder, Float, Format, LengthMismatch, Log2Scale, ScaleError, auto_scale, float,
};

/// What becomes of a value that rounds to more than the format's largest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Overflow {
    /// It becomes NaN, or infinity in [`Format::E5M2`]. This is popxl's default.
    #[default]
    Nan,
    /// It becomes the largest value of its sign. Infinity does too in the OCP formats; in Graphcore's it
    /// is still NaN.
    Saturate,
}

/// A cast to fp8: `code = round(x · 2^scale)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Encoder {
    format: Format,
    scale: Log2Scale,
    overflow: Overflow,
}

impl Encoder {
    /// Scale 0, and NaN on overflow.
    pub const fn new(format: Format) -> Self {
        Self {
            format,
            scale: Log2Scale::ZERO,
            overflow: Overflow::Nan,
        }
    }

    /// Multiplies by 2^`scale` before rounding.
    #[must_use]
    pub const fn with_scale(self, scale: Log2Scale) -> Self {
        Self { scale, ..self }
    }

    /// Chooses what overflow gives.
    #[must_use]
    pub const fn with_overflow(self, overflow: Overflow) -> Self {
        Self { overflow, ..self }
    }

    /// Takes the best scale for these values, as [`ScaleSearch`](super::ScaleSearch) defines it. Choose the overflow first.
    #[must_use]
    pub fn with_auto_scale<F: Float>(self, values: &[F]) -> Self {
        self.with_scale(auto_scale::of_slice(self.format, self.overflow, values))
    }

    /// The format of the codes.
    pub const fn format(self) -> Format {
        self.format
    }

    /// The scale applied before rounding.
    pub const fn scale(self) -> Log2Scale {
        self.scale
    }

    /// What overflow gives.
    pub const fn overflow(self) -> Overflow {
        self.overflow
    }

    /// The cast that undoes this one. There is none for scale −32, as +32 is out of range.
    pub const fn decoder(self) -> Result<Decoder, ScaleError> {
        match Log2Scale::new(-self.scale.get()) {
            Ok(scale) => Ok(Decoder::new(self.format).with_scale(scale)),
            Err(error) => Err(error),
        }
    }

    /// The highest unsigned code that a finite value can get.
    pub(super) const fn ceiling(self) -> u8 {
        match self.overflow {
            Overflow::Nan => self.format.max_code() + 1,
            Overflow::Saturate => self.format.max_code(),
        }
    }

    /// Encodes one `f64`, rounding once. NaN keeps its sign where the format has two, and so does zero.
    pub const fn encode_f64(self, value: f64) -> u8 {
        let format = self.format;
        let sign = (value.to_bits() >> 56) as u8 & 0x80;
        if value.is_nan() || (value.is_infinite() && format.is_graphcore()) {
            return format.nan_code() | sign;
        }
        let exponent = (value.to_bits() >> 52 & 0x7ff) as i32 - 1023 + self.scale.get();
        let significand = value.to_bits() & ((1 << 52) - 1) | 1 << 52;

        let above_subnormals = exponent - format.min_exponent();
        let (binade, lost) = if above_subnormals < 0 {
            (0, -above_subnormals)
        } else {
            (above_subnormals, 0)
        };
        let shift = 52 - format.fraction_bits() + lost as u32;
        let rounded = match shift {
            ..54 => (significand + (1 << (shift - 1)) - 1 + (significand >> shift & 1)) >> shift,
            _ => 0,
        };
        // The significand's leading one carries into the exponent field, as does a rounding up.
        let code = ((binade as u64) << format.fraction_bits()) + rounded;

        match code {
            0 if format.is_graphcore() => 0,
            _ if code > self.ceiling() as u64 => self.ceiling() | sign,
            _ => code as u8 | sign,
        }
    }

    /// Encodes one `f32`.
    pub const fn encode_f32(self, value: f32) -> u8 {
        self.encode_f64(float::widen(value))
    }

    /// Encodes one `f16`.
    pub const fn encode_f16(self, value: f16) -> u8 {
        self.encode_f64(value.to_f64_const())
    }

    /// Encodes one `bf16`.
    pub const fn encode_bf16(self, value: bf16) -> u8 {
        self.encode_f32(value.to_f32_const())
    }

    /// Encodes one value of any float type.
    pub fn encode<F: Float>(self, value: F) -> u8 {
        self.encode_f64(value.widen())
    }

    /// Encodes a slice on the fastest back end.
    pub fn encode_slice<F: Float>(
        self,
        values: &[F],
        codes: &mut [u8],
    ) -> Result<(), LengthMismatch> {
        Backend::fastest().encode(self, values, codes)
    }

    /// Encodes a slice, and counts the values that did not survive.
    pub fn encode_slice_counting<F: Float>(
        self,
        values: &[F],
        codes: &mut [u8],
    ) -> Result<Counts, LengthMismatch> {
        Backend::fastest().encode_counting(self, values, codes)
    }
}

/// How many values of a cast were lost, by cause. No value is counted twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Counts {
    /// Finite values that rounded to more than the format's largest, whether or not they saturated.
    pub overflowed: u64,
    /// Non-zero values that became zero.
    pub zeroed: u64,
    /// Values that were NaN.
    pub nan: u64,
    /// Values that were infinite.
    pub infinite: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.overflowed = self.overflowed.saturating_add(more.overflowed);
        self.zeroed = self.zeroed.saturating_add(more.zeroed);
        self.nan = self.nan.saturating_add(more.nan);
        self.infinite = self.infinite.saturating_add(more.infinite);
    }
}
