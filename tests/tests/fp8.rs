//! The fp8 casts against a reference, over every value of the 8- and 16-bit types.

use std::num::FpCategory;

use quartile_core::float8::{F8E4M3, F8E5M2};
use quartile_core::fp8::{
    Decoder, Encoder, F8F143, F8F152, Format, Fp8, Log2Scale, Overflow, ScaleSearch,
};
use quartile_core::half::{bf16, f16};
use quartile_tests::corpus;
use quartile_tests::fp8::{
    MODES, Reference, check_auto_scale, check_decoding, check_encoding, encoders,
};

fn scale(exponent: i32) -> Log2Scale {
    Log2Scale::new(exponent).unwrap()
}

#[test]
fn every_f16_at_every_scale_format_and_mode() {
    let values: Vec<f16> = (0..=u16::MAX).map(f16::from_bits).collect();
    let exact: Vec<f64> = values.iter().map(|value| value.to_f64_const()).collect();
    encoders().for_each(|encoder| check_encoding(encoder, &values, &exact));
}

#[test]
fn every_bf16_at_every_scale_format_and_mode() {
    let values: Vec<bf16> = (0..=u16::MAX).map(bf16::from_bits).collect();
    let exact: Vec<f64> = values.iter().map(|value| value.to_f64_const()).collect();
    encoders().for_each(|encoder| check_encoding(encoder, &values, &exact));
}

#[test]
fn ties_and_their_neighbours_round_once_from_f32_and_f64() {
    for encoder in encoders() {
        let magnitudes = Reference::new(encoder).magnitudes;
        let ties = magnitudes
            .windows(2)
            .map(|pair| (pair[0] + pair[1]) / 2.0)
            .flat_map(|tie| [tie, -tie]);
        let near = |tie: f64| {
            [
                tie,
                tie.next_up(),
                tie.next_down(),
                tie * (1.0 + 1e-9),
                tie * (1.0 - 1e-9),
            ]
        };
        let edges = [
            0.0,
            -0.0,
            5e-324,
            -1e-300,
            1e300,
            f64::MIN,
            f64::INFINITY,
            f64::NAN,
        ];
        let doubles: Vec<f64> = edges
            .into_iter()
            .chain(ties.clone().flat_map(near))
            .collect();
        check_encoding(encoder, &doubles, &doubles);

        let edges = [
            1e-45,
            f32::MAX,
            f32::NEG_INFINITY,
            f32::from_bits(0x7f80_0001),
        ];
        let near = |tie: f32| [tie, tie.next_up(), tie.next_down()];
        let singles: Vec<f32> = edges
            .into_iter()
            .chain(ties.flat_map(|tie| near(tie as f32)))
            .collect();
        check_encoding(
            encoder,
            &singles,
            &singles
                .iter()
                .map(|&single| single.into())
                .collect::<Vec<_>>(),
        );
    }
}

#[test]
fn every_code_decodes_exactly_at_every_scale() {
    // Long enough for a table.
    let codes: Vec<u8> = (0..=255).cycle().take(4200).collect();
    for (&format, scale) in Format::ALL
        .iter()
        .flat_map(|format| Log2Scale::all().map(move |scale| (format, scale)))
    {
        let (decoder, reference) = (
            Decoder::new(format).with_scale(scale),
            Reference::new(Encoder::new(format)),
        );
        for code in 0..=255 {
            let exact = reference.value(code) * 2_f64.powi(scale.get());
            let same = |got: f64, want: f64| {
                got.to_bits() == want.to_bits() || (got.is_nan() && want.is_nan())
            };
            assert!(
                same(decoder.decode_f64(code), exact),
                "{decoder:?} {code:#x}"
            );
            assert!(same(decoder.decode_f32(code).into(), exact));
            assert!(same(decoder.decode_bf16(code).to_f64(), exact));
            // Four significant bits survive in `f16` unless they fall below its last place, 2^-24.
            let in_f16 = (exact * 2_f64.powi(24)).round_ties_even() / 2_f64.powi(24);
            let in_f16 = if in_f16.abs() > 65504.0 {
                in_f16 * f64::INFINITY
            } else {
                in_f16
            };
            assert!(
                same(decoder.decode_f16(code).to_f64(), in_f16),
                "{decoder:?} {code:#x}"
            );
        }
        check_decoding::<f16>(decoder, &codes);
        check_decoding::<bf16>(decoder, &codes);
        check_decoding::<f32>(decoder, &codes);
        check_decoding::<f64>(decoder, &codes);
        check_decoding::<f32>(decoder, &codes[..256]);
    }
}

#[test]
fn back_ends_agree_at_every_short_length_and_alignment() {
    let mut random = fastrand::Rng::with_seed(1);
    let halves: Vec<f16> = (0..140).map(|_| f16::from_bits(random.u16(..))).collect();
    let exact: Vec<f64> = halves.iter().map(|half| half.to_f64_const()).collect();
    let singles: Vec<f32> = halves.iter().map(|half| half.to_f32()).collect();
    let brains: Vec<bf16> = singles
        .iter()
        .map(|&single| bf16::from_f32(single))
        .collect();
    let exact_brains: Vec<f64> = brains.iter().map(|brain| brain.to_f64_const()).collect();
    let codes: Vec<u8> = (0..140).map(|_| random.u8(..)).collect();
    let encoders: Vec<Encoder> = encoders().collect();
    for range in (0..32).flat_map(|start| (0..=100).map(move |length| start..start + length)) {
        let encoder = *random.choice(&encoders).unwrap();
        check_encoding(encoder, &halves[range.clone()], &exact[range.clone()]);
        check_encoding(encoder, &singles[range.clone()], &exact[range.clone()]);
        check_encoding(encoder, &exact[range.clone()], &exact[range.clone()]);
        check_encoding(
            encoder,
            &brains[range.clone()],
            &exact_brains[range.clone()],
        );
        let decoder = Decoder::new(encoder.format()).with_scale(encoder.scale());
        check_decoding::<f16>(decoder, &codes[range.clone()]);
        check_decoding::<bf16>(decoder, &codes[range.clone()]);
        check_decoding::<f32>(decoder, &codes[range.clone()]);
        check_decoding::<f64>(decoder, &codes[range]);
    }
}

#[test]
fn unequal_lengths_and_scales_out_of_range_are_errors() {
    let error = Encoder::new(Format::F143)
        .encode_slice(&[1.0_f32; 3], &mut [0; 2])
        .unwrap_err();
    assert_eq!((error.values, error.codes), (3, 2));
    assert!(
        Decoder::new(Format::F143)
            .decode_slice(&[0; 2], &mut [0.0_f32; 3])
            .is_err()
    );
    assert!(Log2Scale::new(32).is_err() && Log2Scale::new(-33).is_err());
    assert_eq!(
        Encoder::new(Format::F143)
            .with_scale(scale(-32))
            .decoder()
            .unwrap_err()
            .exponent,
        32
    );
}

#[test]
fn the_metadata_byte_holds_the_decoding_scale() {
    let encoder = Encoder::new(Format::F143).with_scale(scale(3));
    assert_eq!(encoder.decoder().unwrap().metadata(), Some(0b1011_1101));
    assert_eq!(
        Decoder::from_metadata(0b1011_1101).decode_f32(encoder.encode_f32(1.5)),
        1.5
    );
    assert_eq!(
        Decoder::from_metadata(0b0110_0000),
        Decoder::new(Format::F152).with_scale(scale(-32))
    );
    assert!((0..=255).all(|byte| Decoder::from_metadata(byte).metadata() == Some(byte & !0x40)));
    assert_eq!(Decoder::new(Format::E5M2).metadata(), None);
}

#[test]
fn value_types_behave_like_floats() {
    const THREE: F8F143 = F8F143::from_f32(3.0);
    assert_eq!((THREE.to_bits(), THREE.to_string()), (0x4c, "3".to_owned()));
    let constants = [
        F8F143::MIN,
        F8F143::ONE,
        F8F143::EPSILON,
        F8F143::MIN_POSITIVE,
        F8F143::MIN_POSITIVE_SUBNORMAL,
    ];
    assert_eq!(
        constants.map(f32::from),
        [-240.0, 1.0, 0.125, 1.0 / 128.0, 1.0 / 1024.0]
    );
    assert_eq!(
        [F8F152::MAX, F8F152::EPSILON, F8F152::NEG_ONE].map(f64::from),
        [57344.0, 0.25, -1.0]
    );
    let classes = [0x00, 0x80, 0x83, 0x04].map(|bits| F8F152::from_bits(bits).classify());
    assert_eq!(
        classes,
        [
            FpCategory::Zero,
            FpCategory::Nan,
            FpCategory::Subnormal,
            FpCategory::Normal
        ]
    );
    assert!(F8F143::NAN != F8F143::NAN && F8F143::NAN.partial_cmp(&THREE).is_none());
    assert!(
        -THREE < F8F143::NEG_ONE
            && (-THREE).abs() == THREE
            && F8F143::NAN.total_cmp(&F8F143::MAX).is_gt()
    );
    assert!(
        (-F8F143::ZERO).to_bits() == 0 && (-F8F143::NAN).is_nan() && F8F143::NAN.abs().is_nan()
    );
    assert_eq!(F8F143::from_f64(1.0625 + 2_f64.powi(-30)).to_bits(), 0x41);

    let mut codes = [F8E4M3::ZERO; 2];
    F8E4M3::encode_slice(&[0.5_f32, 1e9], &mut codes, scale(1), Overflow::Saturate).unwrap();
    assert_eq!(codes.map(|code| code.to_f32()), [1.0, 448.0]);
    assert_eq!(F8E5M2::from_f32(3.0).decode::<f32>(scale(-1)), 1.5);
}

#[test]
fn automatic_scale_takes_the_middle_of_the_best() {
    let auto = |format, values: &[f32]| Encoder::new(format).with_auto_scale(values).scale().get();
    let uniform = |low: f32| {
        (0..1000)
            .map(|i| low * (1.0 + i as f32 / 1000.0))
            .collect::<Vec<_>>()
    };
    assert_eq!(auto(Format::F143, &[0.00098, 240.0]), 0);
    assert_eq!(auto(Format::F152, &[2_f32.powi(-17), 57344.0]), 0);
    assert_eq!(
        auto(Format::F143, &uniform(32.0)),
        -6,
        "the middle of -12..=1"
    );
    assert_eq!(
        auto(Format::F143, &uniform(1.0 / 64.0)),
        5,
        "the middle of -1..=12"
    );
    assert_eq!(
        auto(Format::F143, &[1.0, f32::NAN, f32::INFINITY]),
        -2,
        "the middle of -10..=7"
    );
    assert_eq!(
        auto(Format::F143, &[0.00098, 250.0]),
        -1,
        "250 would be NaN at 0"
    );
    assert_eq!(
        [
            auto(Format::F143, &[]),
            auto(Format::F143, &[0.0; 9]),
            auto(Format::F143, &[1e30])
        ],
        [0, 0, -31]
    );
}

#[test]
fn automatic_scale_saturates_one_value_to_keep_many() {
    // At scale 0, 248 saturates to 240; at -1 it rounds to 256, which is as far off, and the rest are lost.
    let mut search = ScaleSearch::new(Format::F143, Overflow::Saturate);
    search.add(&[248.0_f32]);
    search.add(&[1.0_f64 / 1024.0; 100]);
    assert_eq!(search.best().get(), 0);
}

#[test]
fn automatic_scale_equals_a_brute_force_search() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..100 {
        let (centre, spread) = (random.f32() * 100.0 - 50.0, random.f32() * 40.0);
        let values: Vec<f32> = (0..random.usize(1..300))
            .map(|_| (centre + spread * (random.f32() - 0.5)).exp2())
            .collect();
        Format::ALL.iter().for_each(|&format| {
            MODES
                .iter()
                .for_each(|&mode| check_auto_scale(format, mode, &values))
        });
    }
}

#[test]
fn automatic_scale_does_not_depend_on_the_order_of_the_values() {
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..300 {
        let (centre, spread) = (random.f32() * 100.0 - 50.0, random.f32() * 12.0);
        let mut values: Vec<f32> = (0..500)
            .map(|_| (centre + spread * random.f32()).exp2())
            .collect();
        let shuffled = Encoder::new(Format::F143).with_auto_scale(&values);
        // In rising order each value is the largest so far, so the search can pass over none.
        values.sort_by(f32::total_cmp);
        assert_eq!(
            shuffled,
            Encoder::new(Format::F143).with_auto_scale(&values)
        );
    }
}

#[test]
#[ignore = "needs QUARTILE_CORPUS"]
fn every_row_of_the_vector_files() {
    for (file, rows) in [("fp8/vectors.tsv", 4220), ("fp8/popxl-table.tsv", 31)] {
        let text = std::fs::read_to_string(corpus(file)).unwrap();
        assert_eq!(text.lines().count(), rows + 1);
        for line in text.lines().skip(1) {
            let [format, source, bits, exponent, mode, expected] =
                line.split('\t').collect::<Vec<_>>()[..]
            else {
                panic!("{line}")
            };
            let encoder = Encoder::new(Format::of(format.parse().unwrap()).unwrap())
                .with_scale(scale(exponent.parse().unwrap()))
                .with_overflow(if mode == "nan" {
                    Overflow::Nan
                } else {
                    Overflow::Saturate
                });
            let (bits, mut codes) = (u64::from_str_radix(bits, 16).unwrap(), [0; 33]);
            let scalar = match source {
                "f16" => encode_both_ways(encoder, f16::from_bits(bits as u16), &mut codes),
                "bf16" => encode_both_ways(encoder, bf16::from_bits(bits as u16), &mut codes),
                "f32" => encode_both_ways(encoder, f32::from_bits(bits as u32), &mut codes),
                _ => encode_both_ways(encoder, f64::from_bits(bits), &mut codes),
            };
            let expected = u8::from_str_radix(expected, 16).unwrap();
            assert_eq!((scalar, codes), (expected, [expected; 33]), "{line}");
        }
    }
}

fn encode_both_ways(
    encoder: Encoder,
    value: impl quartile_core::fp8::Float,
    codes: &mut [u8; 33],
) -> u8 {
    encoder.encode_slice(&[value; 33], codes).unwrap();
    encoder.encode(value)
}

/// Few bits make ties, in rounding and between scales.
fn with_few_bits(random: &mut fastrand::Rng) -> Vec<f32> {
    let (centre, spread, bits) = (random.i32(-60..50), random.i32(1..30), random.u32(1..9));
    let value = |_| random.u32(..1 << bits) as f32 * 2.0_f32.powi(centre + random.i32(0..spread));
    (0..spread.min(6)).map(value).collect()
}

#[test]
fn with_no_overflow_the_scale_is_midway_between_the_last_gain_and_the_first_loss() {
    let mut random = fastrand::Rng::with_seed(5);
    for &format in Format::ALL {
        let references: Vec<_> = (-31..=31)
            .map(|exponent| Reference::new(Encoder::new(format).with_scale(scale(exponent))))
            .collect();
        for _ in 0..1000 {
            let values = with_few_bits(&mut random);
            let wide = || values.iter().map(|&value| f64::from(value));
            let errors = |reference: &Reference| {
                Vec::from_iter(wide().map(|x| (x - reference.value(reference.encode(x))).abs()))
            };
            let last = references
                .iter()
                .rposition(|reference| !wide().any(|x| reference.overflows(x)));
            let expected = last.map_or(0, |last| {
                let first = references
                    .iter()
                    .position(|reference| errors(reference) == errors(&references[last]));
                (first.unwrap() + last) / 2
            });
            assert_eq!(
                Encoder::new(format).with_auto_scale(&values).scale().get(),
                expected as i32 - 31,
                "{format} {values:?}"
            );
        }
    }
}

#[test]
fn a_slice_gets_the_scale_of_the_full_search_when_it_may_saturate() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..5000 {
        let values = with_few_bits(&mut random);
        let format = *random.choice(Format::ALL).unwrap();
        let mut search = quartile_core::fp8::ScaleSearch::new(format, Overflow::Saturate);
        search.add(&values);
        let encoder = Encoder::new(format).with_overflow(Overflow::Saturate);
        assert_eq!(
            encoder.with_auto_scale(&values).scale(),
            search.best(),
            "{format} {values:?}"
        );
    }
}
