//! Elementary functions of `f32` that have no branch and no table, so that a loop over them vectorises. Each is within
//! 2 units in the last place. They use only operations that IEEE 754 rounds exactly, and so give the same bits on any
//! processor.
//!
//! Networks spend their time in `exp`, `log` and `tanh`, which work in `f32`. The rest work in `f64`, and round once.

mod double;
#[cfg(test)]
mod tests;

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

const REST_OF_LN_2: f32 = (std::f64::consts::LN_2 - LN_2 as f64) as f32;
/// Below this, eˣ − 1 and ln(1 + x) round to x, and 1 + x would lose its digits even in `f64`.
const NEGLIGIBLE: f32 = f32::EPSILON / 4.0;

/// The coefficients start with the constant.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[N - 1];
    for &coefficient in coefficients[..N - 1].iter().rev() {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// eˣ as 2ⁿ·eʳ, where |r| is at most ln(2)/2. Returns n and eʳ.
#[inline(always)]
fn split_exp(x: f32) -> (i32, f32) {
    /// Adding it rounds to a whole number, which is then in the low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    /// A minimax fit of (eʳ − 1 − r)/r², which leaves a relative error of 3.1e-9 in eʳ.
    const FIT: [f32; 5] = [
        0.49999994,
        0.16666521,
        0.04166839,
        0.008368735,
        0.0013814559,
    ];

    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    let r = n.mul_add(-REST_OF_LN_2, n.mul_add(-LN_2, x));
    let exponent = rounded.to_bits().wrapping_sub(ROUNDER.to_bits());
    (
        exponent.cast_signed(),
        1.0 + (r * r).mul_add(polynomial(r, FIT), r),
    )
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(exponent.wrapping_add(127).cast_unsigned() << 23)
}

#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    // Some processors are slow to underflow, and a softmax's mask would make them do so all the time.
    let vanishes = x < -104.0;
    let (n, fraction) = split_exp(if vanishes {
        0.0
    } else {
        x.clamp(f32::MIN, 89.0)
    });
    // In two steps, as 2ⁿ alone can be out of range when the result is not.
    let result = fraction * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
    if vanishes { 0.0 } else { result }
}

#[inline(always)]
pub(super) fn tanh(x: f32) -> f32 {
    const END_OF_FIT: f32 = 0.625;
    /// A minimax fit of (tanh(x) − x)/x³ in x², which leaves a relative error of 4.4e-9.
    const FIT: [f32; 5] = [
        -0.3333328,
        0.13331442,
        -0.053739715,
        0.020639088,
        -0.0057049873,
    ];

    let size = x.abs().clamp(0.0, 10.0);
    let square = size * size;
    let near_zero = (square * polynomial(square, FIT)).mul_add(size, size);
    let (n, fraction) = split_exp(2.0 * size);
    let far = 1.0 - 2.0 / fraction.mul_add(power_of_two(n), 1.0);
    if size < END_OF_FIT { near_zero } else { far }.copysign(x)
}

#[inline(always)]
pub(super) fn expm1(x: f32) -> f32 {
    let result = (double::exp(x.into()) - 1.0) as f32;
    if x.abs() < NEGLIGIBLE { x } else { result }
}

#[inline(always)]
pub(super) fn sigmoid(x: f32) -> f32 {
    (1.0 / (1.0 + double::exp((-x).into()))) as f32
}

#[inline(always)]
pub(super) fn log(x: f32) -> f32 {
    /// A minimax fit of (ln(1 + f) − f)/f², which leaves a relative error of 4.1e-9.
    const FIT: [f32; 9] = [
        -0.49999988,
        0.33333325,
        -0.25001583,
        0.20001976,
        -0.16609077,
        0.1418178,
        -0.13242976,
        0.1290469,
        -0.07622109,
    ];
    const SHIFT: u32 = 24;

    // x = 2ⁿ·(1 + f), with 1 + f from 1/√2 to √2. A subnormal number is first made normal.
    let (normal, shift) = if x < f32::MIN_POSITIVE {
        (x * (1 << SHIFT) as f32, SHIFT as f32)
    } else {
        (x, 0.0)
    };
    let exponent = normal
        .to_bits()
        .wrapping_sub(FRAC_1_SQRT_2.to_bits())
        .cast_signed()
        >> 23;
    let f = f32::from_bits(
        normal
            .to_bits()
            .wrapping_sub(exponent.cast_unsigned() << 23),
    ) - 1.0;
    let n = exponent as f32 - shift;
    let small_terms = (f * f).mul_add(polynomial(f, FIT), n * REST_OF_LN_2);
    let ordinary = n.mul_add(LN_2, f + small_terms);

    let positive = if x == f32::INFINITY { x } else { ordinary };
    let otherwise = if x == 0.0 {
        f32::NEG_INFINITY
    } else {
        f32::NAN
    };
    if x > 0.0 { positive } else { otherwise }
}

#[inline(always)]
pub(super) fn log1p(x: f32) -> f32 {
    let result = double::log(1.0 + f64::from(x)) as f32;
    if x.abs() < NEGLIGIBLE { x } else { result }
}

/// With the special cases of C's `powf`.
#[inline(always)]
pub(super) fn pow(base: f32, power: f32) -> f32 {
    let is_whole = power.trunc() == power;
    let is_odd = is_whole & ((power / 2.0).trunc() != power / 2.0);
    let is_complex = (base < 0.0) & base.is_finite() & !is_whole;

    let size = double::exp(f64::from(power) * double::log(base.abs().into())) as f32;
    let size = if (power == 0.0) | (base.abs() == 1.0) {
        1.0
    } else {
        size
    };
    let signed = if is_odd { size.copysign(base) } else { size };
    if is_complex { f32::NAN } else { signed }
}

#[inline(always)]
pub(super) fn sin(x: f32) -> f32 {
    double::sin_cos(x).0 as f32
}

#[inline(always)]
pub(super) fn cos(x: f32) -> f32 {
    double::sin_cos(x).1 as f32
}

#[inline(always)]
pub(super) fn tan(x: f32) -> f32 {
    let (sine, cosine) = double::sin_cos(x);
    (sine / cosine) as f32
}

#[inline(always)]
pub(super) fn asin(x: f32) -> f32 {
    let sine = f64::from(x);
    double::atan2(sine, sine.mul_add(-sine, 1.0).sqrt()) as f32
}

#[inline(always)]
pub(super) fn atan2(y: f32, x: f32) -> f32 {
    double::atan2(y.into(), x.into()) as f32
}

#[inline(always)]
pub(super) fn erf(x: f32) -> f32 {
    let size = f64::from(x.abs());
    let (near_zero, far) = (double::erf_near_zero(size), 1.0 - double::erfc(size));
    (if size < 0.5 { near_zero } else { far } as f32).copysign(x)
}

#[inline(always)]
pub(super) fn erfc(x: f32) -> f32 {
    let tail = double::erfc(x.abs().into());
    (if x < 0.0 { 2.0 - tail } else { tail }) as f32
}
