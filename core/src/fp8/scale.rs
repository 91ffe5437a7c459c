//! The power-of-two scale of a cast.

use core::fmt;

/// An exponent in `-32..32`. A cast multiplies by two to this power, whichever way it goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Log2Scale(i8);

impl Log2Scale {
    /// Leaves values as they are.
    pub const ZERO: Self = Self(0);

    /// Checks the range.
    pub const fn new(exponent: i32) -> Result<Self, ScaleError> {
        match exponent {
            -32..32 => Ok(Self(exponent as i8)),
            _ => Err(ScaleError { exponent }),
        }
    }

    /// Reads the low six bits as a signed number.
    pub(super) const fn from_low_bits(bits: u8) -> Self {
        Self((bits << 2) as i8 >> 2)
    }

    /// The exponent.
    pub const fn get(self) -> i32 {
        self.0 as i32
    }

    /// Every scale, from the lowest up.
    pub fn all() -> impl Iterator<Item = Self> {
        (-32..32).map(Self)
    }
}

impl fmt::Display for Log2Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A scale is outside `-32..32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct ScaleError {
    /// The exponent that was refused.
    pub exponent: i32,
}

impl fmt::Display for ScaleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "log2 scale {} is outside [-32, 32)", self.exponent)
    }
}

impl core::error::Error for ScaleError {}
