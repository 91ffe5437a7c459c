//! Row, block and MX casts of any bits give the reference's scales and codes on every back end, and decode to its
//! values. Stochastic rounding gives a neighbour, whatever the cut.

#![no_main]

use quartile_core::fp8::Format;
use quartile_core::half::{bf16, f16};
use quartile_tests::blocks::{Blocks, check_blocks};
use quartile_tests::fp8::{check_stochastic, encoders};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&[choice, columns, height, width], bytes)) = data.split_first_chunk() else {
        return;
    };
    let format = Format::ALL[usize::from(choice % 4)];
    let [columns, height, width] = [columns, height % 8, width].map(|size| usize::from(size) + 1);
    let blocks = [Blocks::Rows, Blocks::Mx, Blocks::Of(height, width)][usize::from(choice / 4 % 3)];
    macro_rules! check {
        ($($float:ty),*) => {$(
            let values: Vec<$float> = bytes.as_chunks().0.iter().map(|&bits| <$float>::from_le_bytes(bits)).collect();
            check_blocks(format, blocks, columns, &values[..values.len() / columns * columns]);
        )*};
    }
    check!(f16, bf16, f32, f64);

    let encoder = encoders()
        .nth(2 * usize::from(choice) + height % 2)
        .unwrap();
    let values: Vec<f64> = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&bits| f32::from_le_bytes(bits).into())
        .collect();
    check_stochastic(encoder, width as u64, &values);
});
