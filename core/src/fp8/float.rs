//! The wide side of a cast.

use half::{bf16, f16};

/// `f16`, `bf16`, `f32` or `f64`.
pub trait Float: sealed::Wide {}

impl Float for f16 {}
impl Float for bf16 {}
impl Float for f32 {}
impl Float for f64 {}

pub(super) mod sealed {
    /// Which float a generic function holds, so that a back end can choose its loads and stores.
    pub enum Kind {
        F16,
        Bf16,
        F32,
        F64,
    }

    pub trait Wide: bytemuck::Pod {
        const KIND: Kind;

        /// The exact value.
        fn widen(self) -> f64;

        /// The bits of an `f32` that every fp8 cast treats as it does this value. Has no branches.
        fn stand_in(self) -> u32;

        /// Rounds a decoded value. Only `f16` can lose anything.
        fn from_decoded(value: f32) -> Self;

        /// Rounds a code's value times any block scale. An `f32` holds that exactly, unless it overflows.
        fn from_product(value: f64) -> Self {
            Self::from_decoded(value as f32)
        }
    }
}

use sealed::{Kind, Wide};

pub(super) const SIGN: u32 = 0x8000_0000;
pub(super) const INFINITY: u32 = 0x7f80_0000;

/// For an exponent of a normal `f64`.
#[inline]
pub(super) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// Chooses by masking, where `if` might be compiled to a branch.
#[inline(always)]
pub(super) fn select(condition: bool, yes: u32, no: u32) -> u32 {
    let mask = u32::from(condition).wrapping_neg();
    yes & mask | no & !mask
}

impl Wide for f16 {
    const KIND: Kind = Kind::F16;

    fn widen(self) -> f64 {
        self.to_f64_const()
    }

    #[inline(always)]
    fn stand_in(self) -> u32 {
        let bits = u32::from(self.to_bits());
        let magnitude = bits & 0x7fff;
        let normal = (magnitude << 13) + select(magnitude >= 0x7c00, 224 << 23, 112 << 23);
        let subnormal = (magnitude as i32 as f32 * (1.0 / 16_777_216.0)).to_bits();
        select(magnitude < 0x400, subnormal, normal) | (bits << 16) & SIGN
    }

    #[inline(always)]
    fn from_decoded(value: f32) -> Self {
        Self::from_f32_const(value)
    }
}

impl Wide for bf16 {
    const KIND: Kind = Kind::Bf16;

    fn widen(self) -> f64 {
        f32::from_bits(self.stand_in()).widen()
    }

    #[inline(always)]
    fn stand_in(self) -> u32 {
        u32::from(self.to_bits()) << 16
    }

    #[inline(always)]
    fn from_decoded(value: f32) -> Self {
        Self::from_bits((value.to_bits() >> 16) as u16)
    }

    fn from_product(value: f64) -> Self {
        Self::from_f32_const(value as f32)
    }
}

/// Widens an `f32`, and keeps the sign of a NaN, which `as` need not do.
pub(super) const fn widen(value: f32) -> f64 {
    let sign = ((value.to_bits() & SIGN) as u64) << 32;
    f64::from_bits((value as f64).abs().to_bits() | sign)
}

impl Wide for f32 {
    const KIND: Kind = Kind::F32;

    fn widen(self) -> f64 {
        widen(self)
    }

    #[inline(always)]
    fn stand_in(self) -> u32 {
        self.to_bits()
    }

    #[inline(always)]
    fn from_decoded(value: f32) -> Self {
        value
    }
}

impl Wide for f64 {
    const KIND: Kind = Kind::F64;

    fn widen(self) -> f64 {
        self
    }

    /// Rounds to odd, so that a value just off a tie stays off it. Exponents that no scale can bring
    /// into range are clamped, which keeps finite values finite and non-zero ones non-zero.
    #[inline(always)]
    fn stand_in(self) -> u32 {
        const REBIAS: u32 = (1023 - 127) << 20;
        let bits = self.to_bits();
        let high = (bits >> 32) as u32;
        let magnitude = high & !SIGN | u32::from(bits as u32 != 0);
        let finite = (magnitude.clamp(REBIAS + (1 << 20), REBIAS + (254 << 20)) - REBIAS) << 3;
        let special = INFINITY | magnitude & 0xf_ffff;
        select(
            magnitude >= 0x7ff0_0000,
            special,
            select(magnitude == 0, 0, finite),
        ) | high & SIGN
    }

    #[inline(always)]
    fn from_decoded(value: f32) -> Self {
        widen(value)
    }

    fn from_product(value: f64) -> Self {
        value
    }
}
