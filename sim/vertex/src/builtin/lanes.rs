//! Elementwise loops that vectorise for every element type. `f16` goes through `f32` a block at a time.

#![allow(
    clippy::needless_range_loop,
    reason = "one index into slices of one length is what vectorises"
)]

use std::array::from_fn;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::work_space::WorkSpace;
use crate::Mode;
use crate::{Bool, Element};

/// A type that kernels compute in.
pub(super) trait Wide: Element + PartialOrd {
    /// From the 32 bits that a register holds it in, where a narrow integer is extended.
    fn from_lane(lane: u32) -> Self;

    fn to_lane(self) -> u32;

    /// Replaces any NaN by the same one. Which NaN an operation gives depends on the host and the compiler.
    #[inline(always)]
    fn tidy(self) -> Self {
        self
    }

    /// Whether it is less than `other`, or is −0 and that is +0.
    #[inline(always)]
    fn is_below(self, other: Self) -> bool {
        self < other
    }
}

impl Wide for f32 {
    #[inline(always)]
    fn from_lane(lane: u32) -> Self {
        Self::from_bits(lane)
    }

    #[inline(always)]
    fn to_lane(self) -> u32 {
        self.to_bits()
    }

    #[inline(always)]
    fn is_below(self, other: Self) -> bool {
        (self < other) | ((self == other) & (self.to_bits() > other.to_bits()))
    }

    #[inline(always)]
    fn tidy(self) -> Self {
        // Setting every bit takes one instruction fewer than choosing `f32::NAN`.
        Self::from_bits(self.to_bits() | u32::from(self.is_nan()).wrapping_neg())
    }
}

/// The chip's arithmetic: integers wrap, and a maximum or minimum passes over NaN.
pub(super) trait Arithmetic: Wide {
    const ZERO: Self;
    const ONE: Self;
    const LOWEST: Self;
    const HIGHEST: Self;

    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn over(self, other: Self) -> Self;
    fn remainder(self, other: Self) -> Self;

    /// IEEE 754's `maximum`, which passes NaN on and puts −0 below +0.
    #[inline(always)]
    fn larger_or_nan(self, other: Self) -> Self {
        if self.is_below(other) || other.partial_cmp(&other).is_none() {
            other
        } else {
            self
        }
    }

    #[inline(always)]
    fn smaller_or_nan(self, other: Self) -> Self {
        if other.is_below(self) || other.partial_cmp(&other).is_none() {
            other
        } else {
            self
        }
    }

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if other > self || self.partial_cmp(&self).is_none() {
            other
        } else {
            self
        }
    }

    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if other < self || self.partial_cmp(&self).is_none() {
            other
        } else {
            self
        }
    }
}

macro_rules! arithmetic {
    ($type:ty, $zero:expr, $one:expr, [$lowest:expr, $highest:expr], |$a:ident, $b:ident| $($method:ident: $result:expr),*) => {
        impl Arithmetic for $type {
            const ZERO: Self = $zero;
            const ONE: Self = $one;
            const LOWEST: Self = $lowest;
            const HIGHEST: Self = $highest;

            $(#[inline(always)]
            fn $method(self, $b: Self) -> Self {
                let $a = self;
                $result
            })*
        }
    };
}

arithmetic!(f32, 0.0, 1.0, [f32::NEG_INFINITY, f32::INFINITY], |a, b| plus: a + b, minus: a - b, times: a * b, over: a / b, remainder: a % b);

macro_rules! integers {
    ($($type:ty),*) => {$(
        // Division by zero is undefined on the chip; these are JAX's results.
        arithmetic!($type, 0, 1, [<$type>::MIN, <$type>::MAX], |a, b| plus: a.wrapping_add(b), minus: a.wrapping_sub(b), times: a.wrapping_mul(b),
            over: if b == 0 { !0 } else { a.wrapping_div(b) }, remainder: if b == 0 { a } else { a.wrapping_rem(b) });
    )*};
}

integers!(i32, u32);

/// An element type as it lies in memory.
pub(super) trait Stored: Element {
    type Wide: Wide;
    /// Room for one block of wide values, where they are not the stored ones.
    type Buffer;
    const EMPTY: Self::Buffer;
    /// The most elements that `load`, `edit` and `store` take at once.
    const BLOCK: usize;

    fn to_wide(self) -> Self::Wide;
    fn narrow(wide: Self::Wide, mode: Mode) -> Self;
    fn load<'a>(block: &'a [Self], buffer: &'a mut Self::Buffer, mode: Mode) -> &'a [Self::Wide];
    /// For slices of one length, which may be any.
    fn widen(values: &[Self], wide: &mut [Self::Wide], mode: Mode);
    /// [`Self::narrow`], for slices of one length.
    fn narrow_all(values: &mut [Self], wide: &[Self::Wide], mode: Mode);
    /// Where to put the wide values that `store` then narrows into `block`.
    fn edit<'a>(block: &'a mut [Self], buffer: &'a mut Self::Buffer) -> &'a mut [Self::Wide];
    fn store(block: &mut [Self], buffer: &mut Self::Buffer, mode: Mode);
}

macro_rules! stored_as_computed {
    ($($type:ty),*) => {$(
        impl Stored for $type {
            type Wide = Self;
            type Buffer = ();
            const EMPTY: () = ();
            const BLOCK: usize = usize::MAX;

            #[inline(always)]
            fn to_wide(self) -> Self {
                self
            }

            #[inline(always)]
            fn narrow(wide: Self, _: Mode) -> Self {
                wide.tidy()
            }

            #[inline(always)]
            fn load<'a>(block: &'a [Self], (): &mut (), _: Mode) -> &'a [Self] {
                block
            }

            #[inline(always)]
            fn widen(values: &[Self], wide: &mut [Self], _: Mode) {
                wide.copy_from_slice(values);
            }

            #[inline(always)]
            fn narrow_all(values: &mut [Self], wide: &[Self], _: Mode) {
                for (value, wide) in values.iter_mut().zip(wide) {
                    *value = wide.tidy();
                }
            }

            #[inline(always)]
            fn edit<'a>(block: &'a mut [Self], (): &mut ()) -> &'a mut [Self] {
                block
            }

            #[inline(always)]
            fn store(_: &mut [Self], (): &mut (), _: Mode) {}
        }
    )*};
}

stored_as_computed!(Bool, i8, u8, i16, u16, i32, u32, f32);

impl Wide for Bool {
    #[inline(always)]
    fn from_lane(lane: u32) -> Self {
        (lane != 0).into()
    }

    #[inline(always)]
    fn to_lane(self) -> u32 {
        bool::from(self).into()
    }
}

macro_rules! wide_integers {
    ($($type:ty),*) => {$(
        impl Wide for $type {
            #[inline(always)]
            fn from_lane(lane: u32) -> Self {
                lane as Self
            }

            #[inline(always)]
            fn to_lane(self) -> u32 {
                self as u32
            }
        }
    )*};
}

wide_integers!(i8, u8, i16, u16, i32, u32);

/// The smallest magnitude that rounds to infinity in `f16`.
pub(super) const LEAST_OVERFLOW: f32 = 65520.0;

/// Whether a finite value would round to infinity.
#[inline(always)]
fn overflows_f16(value: f32) -> bool {
    (LEAST_OVERFLOW..f32::INFINITY).contains(&value.abs())
}

/// Deals with a value that overflows.
#[inline(always)]
fn within_f16(value: f32, mode: Mode) -> f32 {
    let overflowed = if mode.f16_overflow_is_nan {
        f32::NAN
    } else {
        65504_f32.copysign(value)
    };
    if overflows_f16(value) {
        overflowed
    } else {
        value
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn f16c(mode: Mode) -> Option<super::f16c::F16c> {
    super::f16c::F16c::detect().filter(|_| !mode.portable)
}

impl Stored for f16 {
    type Wide = f32;
    type Buffer = [f32; 256];
    const EMPTY: Self::Buffer = [0.0; 256];
    const BLOCK: usize = 256;

    #[inline(always)]
    fn to_wide(self) -> f32 {
        self.to_f32_const()
    }

    #[inline(always)]
    fn narrow(wide: f32, mode: Mode) -> Self {
        mode.count_f16_overflows(overflows_f16(wide).into());
        let value = within_f16(wide.tidy(), mode);
        match mode.noise {
            Some(noise) if !value.is_nan() => noise.take(1).round_to_f16(value),
            _ => Self::from_f32_const(value),
        }
    }

    #[inline(always)]
    fn load<'a>(block: &'a [Self], buffer: &'a mut Self::Buffer, mode: Mode) -> &'a [f32] {
        let wide = &mut buffer[..block.len()];
        Self::widen(block, wide, mode);
        wide
    }

    #[inline(always)]
    fn widen(values: &[Self], wide: &mut [f32], mode: Mode) {
        #[cfg(target_arch = "x86_64")]
        if let Some(f16c) = f16c(mode) {
            return f16c.widen(values, wide);
        }
        if mode.portable {
            for (wide, half) in wide.iter_mut().zip(values) {
                *wide = half.to_wide();
            }
        } else {
            values.convert_to_f32_slice(wide);
        }
    }

    #[inline(always)]
    fn edit<'a>(block: &'a mut [Self], buffer: &'a mut Self::Buffer) -> &'a mut [f32] {
        &mut buffer[..block.len()]
    }

    #[inline(always)]
    fn store(block: &mut [Self], buffer: &mut Self::Buffer, mode: Mode) {
        Self::narrow_all(block, &buffer[..block.len()], mode);
    }

    #[inline(always)]
    fn narrow_all(halves: &mut [Self], wide: &[f32], mode: Mode) {
        #[cfg(target_arch = "x86_64")]
        if mode.noise.is_none() && f16c(mode).is_some_and(|f16c| f16c.narrow(wide, halves)) {
            return;
        }
        narrow_any(wide, halves, mode);
    }
}

/// Narrows in any mode, whatever the values are.
fn narrow_any(wide: &[f32], halves: &mut [f16], mode: Mode) {
    if mode.portable || mode.noise.is_some() {
        for (half, &value) in halves.iter_mut().zip(wide) {
            *half = f16::narrow(value, mode);
        }
        return;
    }
    let mut buffer = f16::EMPTY;
    for (halves, wide) in halves.chunks_mut(f16::BLOCK).zip(wide.chunks(f16::BLOCK)) {
        let (in_range, mut overflows) = (&mut buffer[..wide.len()], 0_u32);
        for (in_range, &value) in in_range.iter_mut().zip(wide) {
            overflows += u32::from(overflows_f16(value));
            *in_range = within_f16(value.tidy(), mode);
        }
        mode.count_f16_overflows(overflows.into());
        halves.convert_from_f32_slice(in_range);
    }
}

#[inline(always)]
pub(super) fn widened<T: Stored>(values: &[T], mode: Mode) -> WorkSpace<T::Wide> {
    let mut wide = WorkSpace::new(values.len());
    T::widen(values, &mut wide, mode);
    wide
}

/// The wide values of `length` elements from `start` in each input.
#[inline(always)]
fn load_all<'a, T: Stored, const N: usize>(
    inputs: [&'a [T]; N],
    buffers: &'a mut [T::Buffer; N],
    (start, length): (usize, usize),
    mode: Mode,
) -> [&'a [T::Wide]; N] {
    let mut wide = [&[][..]; N];
    for (n, buffer) in buffers.iter_mut().enumerate() {
        wide[n] = &T::load(&inputs[n][start..][..length], buffer, mode)[..length];
    }
    wide
}

/// `out[i] = f(inputs[..][i])`. No input may be shorter than `out`.
#[inline(always)]
pub(super) fn zip<T: Stored, U: Stored, const N: usize>(
    mode: Mode,
    inputs: [&[T]; N],
    out: &mut [U],
    f: impl Fn([T::Wide; N]) -> U::Wide,
) {
    let (mut buffers, mut out_buffer, block_size) =
        ([T::EMPTY; N], U::EMPTY, T::BLOCK.min(U::BLOCK));
    for (index, block) in out.chunks_mut(block_size).enumerate() {
        let results = U::edit(block, &mut out_buffer);
        let operands = load_all(
            inputs,
            &mut buffers,
            (index * block_size, results.len()),
            mode,
        );
        for i in 0..results.len() {
            results[i] = f(from_fn(|n| operands[n][i])).tidy();
        }
        U::store(block, &mut out_buffer, mode);
    }
}

/// `target[i] = f(target[i], others[..][i])`. None of the others may be shorter than `target`.
#[inline(always)]
pub(super) fn update<T: Stored, const N: usize>(
    mode: Mode,
    target: &mut [T],
    others: [&[T]; N],
    f: impl Fn(T::Wide, [T::Wide; N]) -> T::Wide,
) {
    let (mut buffers, mut own_buffer) = ([T::EMPTY; N], T::EMPTY);
    for (index, block) in target.chunks_mut(T::BLOCK).enumerate() {
        T::load(block, &mut own_buffer, mode);
        let values = T::edit(block, &mut own_buffer);
        let operands = load_all(others, &mut buffers, (index * T::BLOCK, values.len()), mode);
        for i in 0..values.len() {
            values[i] = f(values[i], from_fn(|n| operands[n][i])).tidy();
        }
        T::store(block, &mut own_buffer, mode);
    }
}
