//! Functions in `f64`, with no more digits and no more range than a result in `f32` needs.

use std::f64::consts::{
    FRAC_1_SQRT_2, FRAC_2_SQRT_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2,
};

/// The coefficients start with the constant. Even and odd powers are summed apart, so neither waits for the other.
#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut sums = [0.0; 2];
    for power in (0..N).rev() {
        let sum = &mut sums[power % 2];
        *sum = if power + 2 >= N {
            coefficients[power]
        } else {
            f64::mul_add(*sum, x * x, coefficients[power])
        };
    }
    sums[1].mul_add(x, sums[0])
}

/// The sum of xᵏ/`divisors[k]`, as in a Taylor series.
macro_rules! series {
    ($x:expr, [$($divisor:expr),* $(,)?]) => {
        polynomial($x, [$(1.0 / $divisor as f64),*])
    };
}

/// Adding it rounds to a whole number, which is then in the low bits.
const ROUNDER: f64 = 1.5 * (1_u64 << 52) as f64;
const ONE: u64 = 1_f64.to_bits();

/// Beyond ±200, where `f32` has long since ended, it stays level.
#[inline(always)]
pub(super) fn exp(x: f64) -> f64 {
    let x = x.clamp(-200.0, 200.0);
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let r = (rounded - ROUNDER).mul_add(-LN_2, x);
    let power_of_two = f64::from_bits((rounded.to_bits() << 52).wrapping_add(ONE));
    power_of_two * series!(r, [1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880])
}

/// Not for subnormal numbers, which no `f32` becomes.
#[inline(always)]
pub(super) fn log(x: f64) -> f64 {
    // x = 2ⁿ·m, with m from 1/√2 to √2.
    let biased = x.to_bits().wrapping_add(ONE - FRAC_1_SQRT_2.to_bits()) >> 52;
    let n = f64::from_bits(ROUNDER.to_bits() | biased) - (ROUNDER + 1023.0);
    let m = f64::from_bits(x.to_bits().wrapping_sub(biased << 52).wrapping_add(ONE));
    // ln(m) = 2·atanh(s).
    let s = (m - 1.0) / (m + 1.0);
    let ordinary = n.mul_add(LN_2, 2.0 * s * series!(s * s, [1, 3, 5, 7, 9, 11, 13]));

    let positive = if x == f64::INFINITY { x } else { ordinary };
    let otherwise = if x == 0.0 {
        f64::NEG_INFINITY
    } else {
        f64::NAN
    };
    if x > 0.0 { positive } else { otherwise }
}

/// An angle as whole quarter turns, from 0 to 3, and a rest of at most π/4. It is right for the largest angle too.
#[inline(always)]
fn quarter_turns(angle: f32) -> (f64, f64) {
    /// The bits of 2/π, so few at a time that their product with an `f32` is exact.
    const PIECES: [u32; 7] = [
        0xa2f9836, 0xe4e4415, 0x29fc275, 0x7d1f534, 0xddc0db6, 0x295993c, 0x439041f,
    ];
    const PLACE: f64 = 1.0 / (1 << 28) as f64;

    let (mut turns, mut rest, mut place) = (0.0, 0.0, PLACE);
    for piece in PIECES {
        let product = f64::from(angle) * (f64::from(piece) * place);
        let whole = (product + rest).round_ties_even();
        rest += product - whole;
        turns += modulo_four(whole);
        place *= PLACE;
    }
    (modulo_four(turns), rest * FRAC_PI_2)
}

#[inline(always)]
fn modulo_four(x: f64) -> f64 {
    (x / 4.0).floor().mul_add(-4.0, x)
}

#[inline(always)]
pub(super) fn sin_cos(angle: f32) -> (f64, f64) {
    let (turns, r) = quarter_turns(angle.abs());
    let sine = r * series!(-r * r, [1, 6, 120, 5040, 362880, 39916800]);
    let cosine = series!(-r * r, [1, 2, 24, 720, 40320, 3628800]);
    let is_odd = (turns == 1.0) | (turns == 3.0);
    let (sine, cosine) = if is_odd {
        (cosine, -sine)
    } else {
        (sine, cosine)
    };
    let sign = if turns >= 2.0 { -1.0 } else { 1.0 };
    (sine * sign * 1_f64.copysign(angle.into()), cosine * sign)
}

#[inline(always)]
pub(super) fn atan2(y: f64, x: f64) -> f64 {
    const TAN_OF_PI_OVER_8: f64 = SQRT_2 - 1.0;
    // With these bounds, 0/0 and ∞/∞ give what C's `atan2` does.
    let (across, up) = (x.abs().clamp(1e-100, 1e100), y.abs().clamp(0.0, 1e100));
    let is_steep = up > across;
    let (short, long) = if is_steep { (across, up) } else { (up, across) };
    // The series is quick only near 0, so an angle over π/8 is measured from the diagonal.
    let (start, rise, run) = if short > TAN_OF_PI_OVER_8 * long {
        (FRAC_PI_4, short - long, short + long)
    } else {
        (0.0, short, long)
    };
    let t = rise / run;
    let in_octant = t.mul_add(series!(-t * t, [1, 3, 5, 7, 9, 11, 13, 15, 17, 19]), start);
    let in_quadrant = if is_steep {
        FRAC_PI_2 - in_octant
    } else {
        in_octant
    };
    if x.is_sign_negative() {
        PI - in_quadrant
    } else {
        in_quadrant
    }
    .copysign(y)
}

/// For x up to 0.5.
#[inline(always)]
pub(super) fn erf_near_zero(x: f64) -> f64 {
    FRAC_2_SQRT_PI * x * series!(-x * x, [1, 3, 10, 42, 216, 1320, 9360])
}

/// For x that is not negative.
#[inline(always)]
pub(super) fn erfc(x: f64) -> f64 {
    /// From here on, the result is 0 in `f32`.
    const END: f64 = 10.1;
    /// A minimax fit of erfc(x)·exp(x²)/t in t = 3/(3 + x), with a relative error of 2e-9.
    const FIT: [f64; 10] = [
        0.1880359936655,
        0.1886807295691,
        0.1714739584583,
        0.1919066163262,
        -0.00122666294266,
        0.402218109063,
        -0.4396323982746,
        0.5345789021539,
        -0.2916644428772,
        0.05562919285786,
    ];
    let x = x.clamp(0.0, END);
    let t = 3.0 / (3.0 + x);
    t * polynomial(t, FIT) * exp(-x * x)
}
