//! Products straight from codes, beside sums of the reference's values.

use quartile_core::fp8::{Format, Matrix, Scales};
use quartile_tests::fp8::{Reference, encoders};

#[test]
fn a_dot_product_sums_in_order_in_f32_for_every_code() {
    let mut random = fastrand::Rng::with_seed(1);
    for encoder in encoders() {
        let (Ok(decoder), reference) = (encoder.decoder(), Reference::new(encoder)) else {
            continue;
        };
        for code in 0..=u8::MAX {
            let (codes, values) = ([0x35, code, 0xb9], [(); 3].map(|()| random.f32() - 0.5));
            let products = codes
                .iter()
                .zip(values)
                .map(|(&code, value)| reference.value(code) as f32 * value);
            let (expected, got) = (products.sum::<f32>(), decoder.dot(&codes, &values).unwrap());
            assert!(
                got == expected || got.is_nan() && expected.is_nan(),
                "{decoder:?} {code}: {got}, not {expected}"
            );
        }
    }
}

#[test]
fn a_matrix_scales_its_rows_and_checks_every_length() {
    // 1, 2, 4 and -1, 0, 0.5.
    let codes = [0x38, 0x40, 0x48, 0xb8, 0, 0x30];
    let matrix = |shape, scales| Matrix::new(Format::E4M3Fn, &codes, shape, scales);
    let mut outputs = [0.0; 2];
    for (scales, expected) in [
        (Scales::Tensor(3.0), [1263.0, 147.0]),
        (Scales::Rows(&[1.0, -2.0]), [421.0, -98.0]),
    ] {
        matrix([2, 3], scales)
            .unwrap()
            .multiply(&[1.0, 10.0, 100.0], &mut outputs)
            .unwrap();
        assert_eq!(outputs, expected);
    }

    let whole = matrix([2, 3], Scales::Tensor(1.0)).unwrap();
    let errors = [
        matrix([2, 4], Scales::Tensor(1.0)).err(),
        matrix([3, 2], Scales::Rows(&[1.0; 2])).err(),
        whole.multiply(&[0.0; 2], &mut outputs).err(),
        whole.multiply(&[0.0; 3], &mut outputs[..1]).err(),
    ];
    let needs = [
        "8 codes, but has 6",
        "3 scales, but has 2",
        "3 inputs, but has 2",
        "2 outputs, but has 1",
    ];
    assert_eq!(
        errors.map(|error| error.unwrap().to_string()),
        needs.map(|needs| format!("the matrix needs {needs}"))
    );
    assert_eq!(outputs, [421.0, -98.0]);

    Matrix::new(Format::F143, &[], [2, 0], Scales::Tensor(1.0))
        .unwrap()
        .multiply(&[], &mut outputs)
        .unwrap();
    assert_eq!(outputs, [0.0; 2]);
}
