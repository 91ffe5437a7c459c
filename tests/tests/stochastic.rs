//! Stochastic rounding: its neighbours, its mean, and its independence.

use quartile_core::fp8::{Encoder, Format, Stochastic};
use quartile_core::half::{bf16, f16};
use quartile_tests::fp8::{Reference, check_stochastic, encoders};

const DRAWS: u32 = 40_000;

/// The share of results that are `above` must be within five standard deviations of how far along the value lies.
#[track_caller]
fn assert_unbiased(below: f64, above: f64, mut round: impl FnMut(f64) -> f64) {
    for along in [0.0, 1.0 / 1024.0, 0.1, 0.5, 0.9375] {
        let value = below + along * (above - below);
        let results = (0..DRAWS).map(|_| round(value));
        let ups = results
            .inspect(|&result| assert!(result == below || result == above))
            .filter(|&result| result == above);
        let share = ups.count() as f64 / f64::from(DRAWS);
        let deviation = (along * (1.0 - along) / f64::from(DRAWS)).sqrt();
        assert!(
            (share - along).abs() <= 5.0 * deviation,
            "{value:e} went up {share} of the time"
        );
    }
}

#[test]
fn every_result_is_a_neighbour_in_any_format_scale_and_mode() {
    let mut random = fastrand::Rng::with_seed(1);
    for encoder in encoders() {
        let mut values = Reference::new(encoder).magnitudes;
        let top = values[values.len() - 1];
        values.extend(
            (0..300)
                .map(|_| top * (2.4 * random.f64() - 1.2) * 0.5_f64.powi(random.i32(0..4).pow(3))),
        );
        values.extend([f64::NAN, f64::NEG_INFINITY, f64::MAX, 5e-324, -0.0]);
        check_stochastic(encoder, random.u64(..), &values);
    }
}

#[test]
fn fp8_is_unbiased_from_zero_to_its_largest() {
    let mut rounding = Stochastic::new(2);
    for &format in Format::ALL {
        let encoder = Encoder::new(format);
        let reference = Reference::new(encoder);
        let last = reference.magnitudes.len() - 3;
        for (code, sign) in [(0, 1.0), (3, -1.0), (7, 1.0), (64, -1.0), (last, 1.0)] {
            let [below, above] = [code, code + 1].map(|code| sign * reference.magnitudes[code]);
            assert_unbiased(below, above, |value| {
                reference.value(rounding.encode(encoder, value))
            });
        }
    }
}

#[test]
fn the_16_bit_floats_are_unbiased_too() {
    let mut rounding = Stochastic::new(3);
    for bits in [0, 0x03ff, 0x3bff, 0xe800, 0x7bfe] {
        let [below, above] = [bits, bits + 1].map(|bits| f16::from_bits(bits).to_f64());
        assert_unbiased(below, above, |value| rounding.round_to_f16(value).to_f64());
        let [below, above] = [bits, bits + 1].map(|bits| bf16::from_bits(bits).to_f64());
        assert_unbiased(below, above, |value| rounding.round_to_bf16(value).to_f64());
    }
    let edges = [65519.9, 65520.0, -1e300].map(|value| rounding.round_to_f16(value));
    assert_eq!(edges, [f16::MAX, f16::INFINITY, f16::NEG_INFINITY]);
    assert!(rounding.round_to_f16(f32::NAN).is_nan());
}

#[test]
fn seeds_streams_and_neighbouring_draws_are_unrelated() {
    let coins = |mut rounding: Stochastic| (0..DRAWS).map(move |_| rounding.round_to_f16(2049.0));
    let first = Stochastic::new(0);
    for other in [
        Stochastic::new(1),
        first.stream(0),
        first.stream(1),
        first.skip(1),
    ] {
        let same = coins(first.clone())
            .zip(coins(other))
            .filter(|(a, b)| a == b)
            .count();
        // Half, with a standard deviation of 100.
        assert!((19_500..20_500).contains(&same), "{same}");
    }
}

#[test]
fn a_slice_of_f32_gets_the_codes_of_its_values_one_by_one() {
    let mut random = fastrand::Rng::with_seed(4);
    for encoder in encoders() {
        let top = Reference::new(encoder).magnitudes.last().copied().unwrap() as f32;
        let mut values: Vec<_> = (0..700)
            .map(|_| top * (2.4 * random.f32() - 1.2) * 0.5_f32.powi(random.i32(0..7).pow(2)))
            .collect();
        values.extend([
            f32::NAN,
            -f32::NAN,
            f32::NEG_INFINITY,
            f32::MAX,
            1e-45,
            -0.0,
        ]);
        let (mut whole, mut codes) = (Stochastic::new(random.u64(..)), vec![0; values.len()]);
        let mut single = whole.clone();
        whole.encode_slice(encoder, &values, &mut codes).unwrap();
        assert!(
            values
                .iter()
                .map(|&value| single.encode(encoder, value))
                .eq(codes)
                && single == whole,
            "{encoder:?}"
        );
    }
}

/// About one draw in 2^24 is so near a value's fraction that its later bits decide.
#[test]
fn a_close_draw_is_settled_by_its_last_bits() {
    let (encoder, rounding) = (Encoder::new(Format::F143), Stochastic::new(9));
    let step = 2.0_f32.powi(-10);
    let mut checked = 0;
    for skipped in 0..200 {
        let goes_up = |bits| rounding.skip(skipped).encode(encoder, f32::from_bits(bits)) == 1;
        let (mut low, mut high) = (0, step.to_bits());
        while high - low > 1 {
            let middle = low.midpoint(high);
            *if goes_up(middle) { &mut high } else { &mut low } = middle;
        }
        for (bits, expected) in [(low, 0), (high, 1)] {
            let mut code = [9];
            rounding
                .skip(skipped)
                .encode_slice(encoder, &[f32::from_bits(bits)], &mut code)
                .unwrap();
            assert_eq!(code, [expected]);
        }
        checked += usize::from(f32::from_bits(high) < step / 4.0);
    }
    assert!(checked > 20);
}
