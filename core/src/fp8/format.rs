//! The four encodings.

use core::fmt;

use crate::DataType;

/// An 8-bit float format: a sign bit, then exponent and fraction bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Format {
    /// Graphcore's `float8_143`, also called E4M3FNUZ: up to 240, one NaN, no infinity and no −0.
    F143,
    /// Graphcore's `float8_152`, also called E5M2FNUZ: up to 57344, one NaN, no infinity and no −0.
    F152,
    /// OCP `float8_e4m3fn`: up to 448, no infinity.
    E4M3Fn,
    /// OCP `float8_e5m2`: up to 57344, with infinities.
    E5M2,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] = &[Self::F143, Self::F152, Self::E4M3Fn, Self::E5M2];

    /// The data type of a tensor in this format.
    pub const fn data_type(self) -> DataType {
        match self {
            Self::F143 => DataType::Float8F143,
            Self::F152 => DataType::Float8F152,
            Self::E4M3Fn => DataType::Float8E4M3Fn,
            Self::E5M2 => DataType::Float8E5M2,
        }
    }

    /// The format of an fp8 data type.
    pub fn of(data_type: DataType) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|format| format.data_type() == data_type)
    }

    /// The largest finite value.
    #[inline]
    pub const fn largest(self) -> f64 {
        f32::from_bits(self.magnitude_bits(self.max_code(), 0)) as f64
    }

    pub(super) const fn fraction_bits(self) -> u32 {
        match self {
            Self::F143 | Self::E4M3Fn => 3,
            Self::F152 | Self::E5M2 => 2,
        }
    }

    /// The exponent of the smallest normal value.
    pub(super) const fn min_exponent(self) -> i32 {
        match self {
            Self::F143 => -7,
            Self::F152 => -15,
            Self::E4M3Fn => -6,
            Self::E5M2 => -14,
        }
    }

    /// The code of the largest finite value. In every format, the next code is what overflow gives.
    pub(super) const fn max_code(self) -> u8 {
        match self {
            Self::F143 | Self::F152 => 0x7f,
            Self::E4M3Fn => 0x7e,
            Self::E5M2 => 0x7b,
        }
    }

    /// The code that NaN gets, before its sign is added.
    pub(super) const fn nan_code(self) -> u8 {
        match self {
            Self::F143 | Self::F152 => 0x80,
            Self::E4M3Fn => 0x7f,
            Self::E5M2 => 0x7e,
        }
    }

    /// Whether `0x80` is NaN, so that there is no negative zero.
    pub(super) const fn is_graphcore(self) -> bool {
        matches!(self, Self::F143 | Self::F152)
    }

    /// The `f32` bits of 2^`scale` times an unsigned `code`, read as if every code were finite.
    pub(super) const fn magnitude_bits(self, code: u8, scale: i32) -> u32 {
        if code == 0 {
            return 0;
        }
        let fraction_bits = self.fraction_bits();
        // A subnormal is shifted up until it looks like a code of the lowest normal binade.
        let shift = fraction_bits.saturating_sub(code.ilog2());
        let exponent_below_codes = 126 + self.min_exponent() + scale - shift as i32;
        ((code as u32) << (shift + 23 - fraction_bits)) + ((exponent_below_codes as u32) << 23)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.data_type().fmt(f)
    }
}
