//! The scale that a row or block of codes shares.

use super::Format;
use super::float::power_of_two;

/// A power of two from 2^-127 to 2^127, or NaN, as the OCP's E8M0 byte. A code stands for its value *times* this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(transparent)]
pub struct BlockScale(u8);

const BIAS: i32 = 127;

/// The floor of the logarithm of a magnitude. It is far below any scale for zero.
#[inline]
const fn exponent_of(magnitude: f64) -> i32 {
    (magnitude.to_bits() >> 52) as i32 - 1023
}

impl BlockScale {
    /// Leaves values as they are.
    pub const ONE: Self = Self(BIAS as u8);
    /// Makes every value NaN.
    pub const NAN: Self = Self(u8::MAX);

    /// The scale with this encoding.
    pub const fn from_bits(bits: u8) -> Self {
        Self(bits)
    }

    /// The encoding: the exponent plus 127.
    pub const fn to_bits(self) -> u8 {
        self.0
    }

    /// `None` for NaN.
    pub const fn exponent(self) -> Option<i32> {
        if self.0 == Self::NAN.0 {
            None
        } else {
            Some(self.0 as i32 - BIAS)
        }
    }

    /// The exact value. An `f32` holds it too.
    pub const fn to_f64(self) -> f64 {
        match self.exponent() {
            Some(exponent) => power_of_two(exponent),
            None => f64::NAN,
        }
    }

    /// The exponent of a format's largest value.
    #[inline]
    pub(super) const fn top_binade(format: Format) -> i32 {
        exponent_of(format.largest())
    }

    #[inline]
    fn clamped(exponent: i32) -> Self {
        Self((exponent.clamp(-BIAS, BIAS) + BIAS) as u8)
    }

    /// The least under which a finite magnitude is no more than the format's largest. Zero gets 1.
    pub(super) fn covering(peak: f64, format: Format) -> Self {
        if peak == 0.0 {
            return Self::ONE;
        }
        let exponent = (exponent_of(peak) - Self::top_binade(format)).clamp(-2 * BIAS, 2 * BIAS);
        Self::clamped(exponent + i32::from(peak > format.largest() * power_of_two(exponent)))
    }

    /// The OCP's rule, which puts a magnitude in the format's top binade, where it may be too large.
    #[inline]
    pub(super) fn of_mx(peak: f64, format: Format) -> Self {
        if peak.is_finite() {
            Self::clamped(exponent_of(peak) - Self::top_binade(format))
        } else {
            Self::NAN
        }
    }
}
