//! Decoding is exact and encodes back to the same code, and the automatic scale is as good as the best.

#![no_main]

use quartile_core::half::{bf16, f16};
use quartile_tests::fp8::{Reference, check_auto_scale, check_decoding, encoders};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((choice, codes)) = data.split_first_chunk() else {
        return;
    };
    let encoder = encoders()
        .nth(usize::from(u16::from_le_bytes(*choice) % 512))
        .unwrap();
    if let Ok(decoder) = encoder.decoder() {
        check_decoding::<f16>(decoder, codes);
        check_decoding::<bf16>(decoder, codes);
        check_decoding::<f32>(decoder, codes);
        check_decoding::<f64>(decoder, codes);
        let reference = Reference::new(encoder);
        for &code in codes {
            let (value, expected) = (decoder.decode_f64(code), reference.value(code));
            assert!(value.to_bits() == expected.to_bits() || (value.is_nan() && expected.is_nan()));
            assert!(!value.is_finite() || encoder.encode_f64(value) == code);
        }
    }
    let values: Vec<f32> = codes
        .as_chunks()
        .0
        .iter()
        .take(24)
        .map(|&bits| f32::from_le_bytes(bits))
        .collect();
    check_auto_scale(encoder.format(), encoder.overflow(), &values);
});
