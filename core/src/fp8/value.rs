//! Typed fp8 values: our own for Graphcore's formats, and the `float8` crate's for the OCP ones.

use core::{cmp::Ordering, fmt, num::FpCategory, ops::Neg};

use bytemuck::{Pod, Zeroable, cast, cast_slice, cast_slice_mut};
use float8::{F8E4M3, F8E5M2};

use super::{Decoder, Encoder, Float, Format, LengthMismatch, Log2Scale, Overflow};

mod sealed {
    pub trait OneByte: bytemuck::Pod {}
}

/// An fp8 value type, for casts whose format is known at compile time.
///
/// ```
/// use quartile_core::{float8::F8E4M3, fp8::{Fp8, Log2Scale, Overflow}};
///
/// let code = F8E4M3::encode(0.75_f32, Log2Scale::new(2)?, Overflow::Nan);
/// assert_eq!(code.decode::<f32>(Log2Scale::ZERO), 3.0);
/// # Ok::<(), quartile_core::fp8::ScaleError>(())
/// ```
pub trait Fp8: sealed::OneByte {
    /// The encoding of this type.
    const FORMAT: Format;

    /// Rounds `value · 2^scale`.
    fn encode<F: Float>(value: F, scale: Log2Scale, overflow: Overflow) -> Self {
        cast(
            Encoder::new(Self::FORMAT)
                .with_scale(scale)
                .with_overflow(overflow)
                .encode(value),
        )
    }

    /// This value times 2^`scale`.
    fn decode<F: Float>(self, scale: Log2Scale) -> F {
        Decoder::new(Self::FORMAT)
            .with_scale(scale)
            .decode(cast(self))
    }

    /// [`Fp8::encode`] for a slice.
    fn encode_slice<F: Float>(
        values: &[F],
        codes: &mut [Self],
        scale: Log2Scale,
        overflow: Overflow,
    ) -> Result<(), LengthMismatch> {
        let encoder = Encoder::new(Self::FORMAT)
            .with_scale(scale)
            .with_overflow(overflow);
        encoder.encode_slice(values, cast_slice_mut(codes))
    }

    /// [`Fp8::decode`] for a slice.
    fn decode_slice<F: Float>(
        codes: &[Self],
        values: &mut [F],
        scale: Log2Scale,
    ) -> Result<(), LengthMismatch> {
        Decoder::new(Self::FORMAT)
            .with_scale(scale)
            .decode_slice(cast_slice(codes), values)
    }
}

macro_rules! formats {
    ($($name:ident: $format:ident),*) => {$(
        impl sealed::OneByte for $name {}

        impl Fp8 for $name {
            const FORMAT: Format = Format::$format;
        }
    )*};
}

formats!(F8F143: F143, F8F152: F152, F8E4M3: E4M3Fn, F8E5M2: E5M2);

macro_rules! graphcore_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        ///
        /// It has one NaN, which compares unequal to itself, and neither infinity nor negative zero.
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            /// Zero.
            pub const ZERO: Self = Self(0);
            /// One.
            pub const ONE: Self = Self(0x40);
            /// Minus one.
            pub const NEG_ONE: Self = Self(0xc0);
            /// The only NaN.
            pub const NAN: Self = Self(0x80);
            /// The largest value.
            pub const MAX: Self = Self(0x7f);
            /// The most negative value.
            pub const MIN: Self = Self(0xff);
            /// The smallest positive normal value.
            pub const MIN_POSITIVE: Self = Self(1 << Self::FORMAT.fraction_bits());
            /// The smallest positive value.
            pub const MIN_POSITIVE_SUBNORMAL: Self = Self(1);
            /// The gap between one and the next value.
            pub const EPSILON: Self = Self::from_f32(Self(0x41).to_f32() - 1.0);
            /// The number of significant bits, the implicit one included.
            pub const MANTISSA_DIGITS: u32 = Self::FORMAT.fraction_bits() + 1;

            /// The value with this encoding.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// The encoding.
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// The nearest value, with ties to even. Overflow and infinity give NaN.
            pub const fn from_f32(value: f32) -> Self {
                Self(Encoder::new(Self::FORMAT).encode_f32(value))
            }

            /// As [`Self::from_f32`], rounding once.
            pub const fn from_f64(value: f64) -> Self {
                Self(Encoder::new(Self::FORMAT).encode_f64(value))
            }

            /// The exact value.
            pub const fn to_f32(self) -> f32 {
                Decoder::new(Self::FORMAT).decode_f32(self.0)
            }

            /// The exact value.
            pub const fn to_f64(self) -> f64 {
                Decoder::new(Self::FORMAT).decode_f64(self.0)
            }

            /// Whether this is the NaN.
            pub const fn is_nan(self) -> bool {
                self.0 == Self::NAN.0
            }

            /// Whether this is anything but the NaN.
            pub const fn is_finite(self) -> bool {
                !self.is_nan()
            }

            /// Whether this is neither zero, subnormal nor NaN.
            pub const fn is_normal(self) -> bool {
                matches!(self.classify(), FpCategory::Normal)
            }

            /// Whether the sign bit is set, as it is in the NaN.
            pub const fn is_sign_negative(self) -> bool {
                self.0 & 0x80 != 0
            }

            /// Whether the sign bit is clear.
            pub const fn is_sign_positive(self) -> bool {
                !self.is_sign_negative()
            }

            /// The kind of value; never `Infinite`.
            pub const fn classify(self) -> FpCategory {
                match self.0 {
                    0 => FpCategory::Zero,
                    0x80 => FpCategory::Nan,
                    bits if bits & 0x7f < Self::MIN_POSITIVE.0 => FpCategory::Subnormal,
                    _ => FpCategory::Normal,
                }
            }

            /// The magnitude. NaN stays NaN.
            #[must_use]
            pub const fn abs(self) -> Self {
                if self.is_nan() { self } else { Self(self.0 & 0x7f) }
            }

            /// A total order, with NaN above every number.
            pub fn total_cmp(&self, other: &Self) -> Ordering {
                self.to_f32().total_cmp(&other.to_f32())
            }
        }

        impl Neg for $name {
            type Output = Self;

            fn neg(self) -> Self {
                if self.0 & 0x7f == 0 { self } else { Self(self.0 ^ 0x80) }
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.0 == other.0 && !self.is_nan()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl From<$name> for f32 {
            fn from(value: $name) -> Self {
                value.to_f32()
            }
        }

        impl From<$name> for f64 {
            fn from(value: $name) -> Self {
                value.to_f64()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        #[cfg(feature = "defmt")]
        impl defmt::Format for $name {
            fn format(&self, f: defmt::Formatter<'_>) {
                self.to_f32().format(f);
            }
        }
    };
}

graphcore_type! {
    /// A `float8_143` value: four exponent bits and three fraction bits, from 2^-10 to 240.
    F8F143
}

graphcore_type! {
    /// A `float8_152` value: five exponent bits and two fraction bits, from 2^-17 to 57344.
    F8F152
}
