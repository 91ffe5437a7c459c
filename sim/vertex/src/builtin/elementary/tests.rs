//! Each function against `libm`'s in `f64`.

use super::*;

const SPECIAL: [f32; 14] = [
    0.0,
    1e-45,
    f32::MIN_POSITIVE,
    0.5,
    0.625,
    1.0,
    2.0,
    3.0,
    88.72,
    103.9,
    16_777_215.0,
    f32::MAX,
    f32::INFINITY,
    f32::NAN,
];
/// Of all `f32`, this is the nearest to a multiple of π/2.
const HARDEST_ANGLE: f32 = 16_367_173.0 * (1_u128 << 72) as f32;

/// The special values, and bit patterns this far apart.
fn values(step: usize) -> impl Iterator<Item = f32> + Clone {
    let special = SPECIAL
        .into_iter()
        .chain([HARDEST_ANGLE])
        .flat_map(|x| [x, -x]);
    special.chain((0..=u32::MAX).step_by(step).map(f32::from_bits))
}

/// Infinite if a NaN, an infinity or the sign of a zero is wrong.
fn error_in_last_places(found: f32, exact: f64) -> f64 {
    let nearest = exact as f32;
    if !nearest.is_finite() || !found.is_finite() || exact == 0.0 {
        let is_same = found.to_bits() == nearest.to_bits() || found.is_nan() && nearest.is_nan();
        return if is_same { 0.0 } else { f64::INFINITY };
    }
    let last_place = nearest.abs() - nearest.abs().next_down();
    (f64::from(found) - exact).abs() / f64::from(last_place)
}

#[test]
fn unary_functions_are_within_two_last_places() {
    macro_rules! check {
        ($($function:ident: $exact:expr),*) => {$(
            for x in values(40_009) {
                let error = error_in_last_places($function(x), $exact(f64::from(x)));
                assert!(error <= 2.0, "{}({x:e}) is off by {error}", stringify!($function));
            }
        )*};
    }
    check!(exp: libm::exp, expm1: libm::expm1, tanh: libm::tanh, log: libm::log, log1p: libm::log1p);
    check!(sin: libm::sin, cos: libm::cos, tan: libm::tan, asin: libm::asin);
    check!(erf: libm::erf, erfc: libm::erfc, sigmoid: |x: f64| 1.0 / (1.0 + libm::exp(-x)));
}

#[test]
fn binary_functions_are_within_two_last_places_and_have_cs_special_cases() {
    let moderate = (-60..60).map(|step| step as f32 * 0.375);
    let near_one = (-20..20).map(|step| 1.0 + step as f32 * 3e-7);
    let operands = values(16_000_057).chain(moderate).chain(near_one);
    for a in operands.clone() {
        for b in operands.clone() {
            let (wide_a, wide_b) = (f64::from(a), f64::from(b));
            let error = error_in_last_places(pow(a, b), libm::pow(wide_a, wide_b));
            assert!(error <= 2.0, "pow({a:e}, {b:e}) is off by {error}");
            let error = error_in_last_places(atan2(a, b), libm::atan2(wide_a, wide_b));
            assert!(error <= 2.0, "atan2({a:e}, {b:e}) is off by {error}");
        }
    }
}

#[test]
fn results_that_a_float_can_hold_are_exact() {
    assert_eq!(
        [exp(0.0), log(1.0), cos(0.0), sigmoid(0.0), erfc(0.0)],
        [1.0, 0.0, 1.0, 0.5, 1.0]
    );
    assert_eq!([tanh(20.0), erf(-6.0), expm1(-50.0)], [1.0, -1.0, -1.0]);
    for whole in (-255..=255).map(|whole| whole as f32) {
        assert_eq!(pow(whole, 3.0), whole * whole * whole);
        assert_eq!(pow(whole * whole, 0.5), whole.abs());
    }
}
