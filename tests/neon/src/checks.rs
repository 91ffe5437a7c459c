//! A back end against the scalar casts, which the host's tests hold to a reference.

use core::array::from_fn;

use quartile_core::fp8::{Backend, Decoder, Encoder, Float, Format, Log2Scale, Overflow};
use quartile_core::half::{bf16, f16};

/// Not a multiple of any vector.
const RUN: usize = 1031;

pub fn all(backend: Backend) {
    for &format in Format::ALL {
        for scale in Log2Scale::all() {
            let decoder = Decoder::new(format).with_scale(scale);
            decoding::<f16>(backend, decoder);
            decoding::<bf16>(backend, decoder);
            decoding::<f32>(backend, decoder);
            decoding::<f64>(backend, decoder);
        }
        for scale in Log2Scale::all().filter(|scale| [-32, -9, 0, 10, 31].contains(&scale.get())) {
            for overflow in [Overflow::Nan, Overflow::Saturate] {
                let encoder = Encoder::new(format)
                    .with_scale(scale)
                    .with_overflow(overflow);
                encoding(backend, encoder, f16::from_bits);
                encoding(backend, encoder, bf16::from_bits);
                // Every tie has a low half of zero, so these are it and both its neighbours.
                for low in [0, 1, 0xffff] {
                    encoding(backend, encoder, |high| {
                        f32::from_bits(u32::from(high) << 16 | low)
                    });
                }
                encoding(backend, encoder, |high| {
                    bf16::from_bits(high).to_f64().next_up()
                });
            }
        }
    }
}

/// Every pattern of 16 bits, with the two signs side by side.
fn encoding<F: Float>(backend: Backend, encoder: Encoder, value: impl Fn(u16) -> F) {
    for first in (0..1 << 16).step_by(RUN) {
        let bits = |index: usize| ((first + index) as u16).rotate_right(1);
        let values: [F; RUN] = from_fn(|index| value(bits(index)));
        let mut codes = [0xaa; RUN];
        backend.encode(encoder, &values, &mut codes).unwrap();
        for (index, (&value, code)) in values.iter().zip(codes).enumerate() {
            assert_eq!(
                code,
                encoder.encode(value),
                "{encoder:?}, bits {:#06x}",
                bits(index)
            );
        }
    }
}

fn decoding<F: Float>(backend: Backend, decoder: Decoder) {
    let codes: [u8; RUN] = from_fn(|index| (index * 37) as u8);
    let mut values = [decoder.decode::<F>(0x55); RUN];
    backend.decode(decoder, &codes, &mut values).unwrap();
    for (value, code) in values.iter().zip(codes) {
        assert_eq!(
            bytemuck::bytes_of(value),
            bytemuck::bytes_of(&decoder.decode::<F>(code)),
            "{decoder:?}, {code:#04x}"
        );
    }
}
