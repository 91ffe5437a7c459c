//! Encodes all 2^32 `f32` values in each format and mode, with the scalar cast and on every back end, and
//! compares them with the reference.
//!
//! `cargo run --release -p quartile-tests --example fp8_sweep [LOG2_SCALE]`

use std::process::ExitCode;

use quartile_core::fp8::{Backend, Log2Scale};
use quartile_tests::fp8::{Reference, encoders};

/// Never straddles infinity, so the reference is monotonic over a block, or constant but for its first value.
const BLOCK: u32 = 1 << 12;

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let scale = Log2Scale::new(std::env::args().nth(1).map_or(Ok(0), |text| text.parse())?)?;
    let mut exit = ExitCode::SUCCESS;
    for encoder in encoders().filter(|encoder| encoder.scale() == scale) {
        let reference = Reference::new(encoder);
        let encode = |value: f32| {
            reference.encode(f64::from(value).copysign(if value.is_sign_negative() {
                -1.0
            } else {
                1.0
            }))
        };
        let (mut codes, mut wrong) = ([0; BLOCK as usize], 0);
        for start in (0..=u32::MAX).step_by(BLOCK as usize) {
            let values: [f32; BLOCK as usize] =
                std::array::from_fn(|i| f32::from_bits(start + i as u32));
            let (first, last) = (encode(values[0]), encode(values[values.len() - 1]));
            let expected = if first == last {
                [first; BLOCK as usize]
            } else {
                values.map(encode)
            };
            let differences = |codes: &[u8]| {
                codes
                    .iter()
                    .zip(&expected)
                    .filter(|(got, want)| got != want)
                    .count()
            };
            wrong += differences(&values.map(|value| encoder.encode_f32(value)));
            for backend in Backend::available() {
                backend.encode(encoder, &values, &mut codes)?;
                wrong += differences(&codes);
            }
        }
        println!(
            "{:14} {:?} at scale {scale}: {wrong} wrong",
            encoder.format(),
            encoder.overflow()
        );
        if wrong > 0 {
            exit = ExitCode::FAILURE;
        }
    }
    Ok(exit)
}
