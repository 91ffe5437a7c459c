//! Row, block and MX casts against a reference.

use quartile_core::fp8::{BlockCast, BlockError, BlockScale, Format};
use quartile_core::half::{bf16, f16};
use quartile_tests::blocks::{Blocks, check_blocks};

#[test]
fn matrices_of_any_shape_size_and_type_get_the_references_scales_and_codes() {
    let mut random = fastrand::Rng::with_seed(1);
    for case in 0..400 {
        let columns = [1, 7, 32, 33, 96, 200, 1100][case % 7];
        let size =
            2_f64.powi([0, -9, 12, random.i32(-150..130), random.i32(-1070..1020)][case % 5]);
        let odd = [0.0, -0.0, f64::NAN, f64::NEG_INFINITY];
        let mut values: Vec<f64> = (0..columns * random.usize(0..6))
            .map(|_| {
                if random.u8(..) == 0 {
                    odd[random.usize(..4)]
                } else {
                    size * (random.f64() - 0.5).powi(5)
                }
            })
            .collect();
        values
            .iter_mut()
            .take(if case % 3 == 0 { 40 } else { 0 })
            .for_each(|value| *value = 0.0);

        let format = Format::ALL[case % 4];
        for blocks in [
            Blocks::Rows,
            Blocks::Mx,
            Blocks::Of(random.usize(1..5), random.usize(1..130)),
        ] {
            check_blocks(format, blocks, columns, &values);
            let singles: Vec<_> = values.iter().map(|&value| value as f32).collect();
            check_blocks(format, blocks, columns, &singles);
            check_blocks(
                format,
                blocks,
                columns,
                &singles
                    .iter()
                    .map(|&x| f16::from_f32(x))
                    .collect::<Vec<_>>(),
            );
            check_blocks(
                format,
                blocks,
                columns,
                &singles
                    .iter()
                    .map(|&x| bf16::from_f32(x))
                    .collect::<Vec<_>>(),
            );
        }
    }
}

#[test]
fn mx_clips_where_a_row_takes_the_next_scale() {
    let exponents = |cast: BlockCast| {
        let mut scales = [BlockScale::NAN; 6];
        cast.encode(
            &[0.0_f32, 300.0, 448.0, 460.0, 500.0, 512.0],
            1,
            &mut [0; 6],
            &mut scales,
        )
        .unwrap();
        scales.map(|scale| scale.exponent().unwrap())
    };
    assert_eq!(
        exponents(BlockCast::mx(Format::E4M3Fn)),
        [-127, 0, 0, 0, 0, 1]
    );
    assert_eq!(
        exponents(BlockCast::rows(Format::E4M3Fn)),
        [0, 0, 0, 1, 1, 1]
    );
}

#[test]
fn slices_that_do_not_fit_together_are_errors() {
    let encode = |values: usize, columns, codes: usize, scales: usize| {
        BlockCast::mx(Format::F143).encode(
            &vec![1.0_f32; values],
            columns,
            &mut vec![0; codes],
            &mut vec![BlockScale::ONE; scales],
        )
    };
    assert_eq!(
        encode(66, 33, 65, 4),
        Err(BlockError::Codes {
            values: 66,
            codes: 65
        })
    );
    assert_eq!(
        encode(66, 0, 66, 4),
        Err(BlockError::PartialRow {
            values: 66,
            columns: 0
        })
    );
    assert_eq!(
        encode(66, 33, 66, 3),
        Err(BlockError::Scales {
            needed: 4,
            given: 3
        })
    );
    assert_eq!(
        [encode(0, 0, 0, 0), encode(0, usize::MAX, 0, 0)],
        [Ok(()); 2]
    );
}
