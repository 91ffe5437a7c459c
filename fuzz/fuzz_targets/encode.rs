//! Every back end encodes any bits as the reference does, in any format, scale and mode.

#![no_main]

use quartile_core::half::{bf16, f16};
use quartile_tests::fp8::{check_encoding, encoders};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((choice, bytes)) = data.split_first_chunk() else {
        return;
    };
    let encoder = encoders()
        .nth(usize::from(u16::from_le_bytes(*choice) % 512))
        .unwrap();
    macro_rules! check {
        ($($float:ty => $widen:expr),*) => {$(
            let values: Vec<$float> = bytes.as_chunks().0.iter().map(|&bits| <$float>::from_le_bytes(bits)).collect();
            check_encoding(encoder, &values, &values.iter().copied().map($widen).collect::<Vec<f64>>());
        )*};
    }
    check!(f16 => f16::to_f64_const, bf16 => bf16::to_f64_const, f32 => f64::from, f64 => f64::from);
});
