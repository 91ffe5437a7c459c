//! Slice casts in NEON, 16 values at a time. The only `unsafe` is in the calls of functions that enable it.

#![allow(unsafe_code)]

use core::arch::aarch64::*;
use core::array::from_fn;

use bytemuck::{cast, cast_slice_mut};
use half::bf16;

use super::decoder::QUIET_NAN;
use super::float::sealed::Kind;
use super::lanes16::Halves;
use super::{Decoder, Encoder, Float, portable};

pub(super) fn encode<F: Float>(encoder: Encoder, values: &[F], codes: &mut [u8]) {
    // SAFETY: this module is compiled only for targets that have NEON.
    unsafe { encode_blocks(encoder, values, codes) }
}

pub(super) fn decode<F: Float>(decoder: Decoder, codes: &[u8], values: &mut [F]) {
    // SAFETY: this module is compiled only for targets that have NEON.
    unsafe { decode_blocks(decoder, codes, values) }
}

/// The method of [`lanes16`](super::lanes16). A subnormal code drops one more bit for each binade that it is short.
#[target_feature(enable = "neon")]
fn encode_blocks<F: Float>(encoder: Encoder, values: &[F], codes: &mut [u8]) {
    let format = encoder.format();
    let limits = Halves::new(encoder);
    let splat = |lane: i16| vdupq_n_u16(lane as u16);
    let round = |magnitude: uint16x8_t| {
        let clamped = vminq_u16(magnitude, splat(limits.ceiling));
        let short = vqsubq_u16(
            splat(limits.smallest_normal >> 7),
            vshrq_n_u16::<7>(clamped),
        );
        let bits = vsubq_u16(
            vaddq_u16(clamped, vshlq_n_u16::<7>(short)),
            splat(limits.rebase),
        );
        // Ten binades short is zero already, and a shift must fit in a byte.
        let shift = cast(vsubq_u16(
            splat(-(limits.dropped_bits as i16)),
            vminq_u16(short, splat(10)),
        ));
        // The rounding shift takes a tie up, so an even code starts one lower.
        let is_even = vbicq_u16(splat(1), vshlq_u16(bits, shift));
        vrshlq_u16(vsubq_u16(bits, is_even), shift)
    };
    let low_bytes = |[a, b]: [uint16x8_t; 2]| vuzp1q_u8(cast(a), cast(b));
    let always_signed = vdupq_n_u8(if format.is_graphcore() { 0 } else { u8::MAX });

    let (blocks, rest) = values.as_chunks::<16>();
    let (code_blocks, rest_codes) = codes.as_chunks_mut::<16>();
    for (block, codes) in blocks.iter().zip(code_blocks) {
        let halves: [uint16x8_t; 2] = match F::KIND {
            Kind::Bf16 => cast(*block),
            _ => {
                let bits: [[uint16x8_t; 2]; 2] =
                    cast::<[u32; 16], _>(from_fn(|i| block[i].stand_in()));
                bits.map(|[a, b]| {
                    vorrq_u16(vuzp2q_u16(a, b), vminq_u16(vuzp1q_u16(a, b), splat(1)))
                })
            }
        };
        let magnitudes = halves.map(|half| vandq_u16(half, splat(i16::MAX)));
        let is_nan =
            low_bytes(magnitudes.map(|magnitude| vcgtq_u16(magnitude, splat(limits.last_number))));
        let rounded = vbslq_u8(
            is_nan,
            vdupq_n_u8(format.nan_code()),
            low_bytes(magnitudes.map(round)),
        );
        let signs = vandq_u8(
            vuzp2q_u8(cast(halves[0]), cast(halves[1])),
            vdupq_n_u8(0x80),
        );
        let is_signed = vorrq_u8(vtstq_u8(rounded, rounded), always_signed);
        *codes = cast(vorrq_u8(rounded, vandq_u8(signs, is_signed)));
    }
    portable::encode(encoder, rest, rest_codes);
}

/// Every decoded value is a `bf16`, and two tables of 128 bytes give the two bytes of each magnitude.
#[target_feature(enable = "neon")]
fn decode_blocks<F: Float>(decoder: Decoder, codes: &[u8], values: &mut [F]) {
    const WORTH_A_TABLE: usize = 256;
    if codes.len() < WORTH_A_TABLE || matches!(F::KIND, Kind::F16 | Kind::F64) {
        return portable::decode(decoder, codes, values);
    }
    let mut magnitudes = [bf16::ZERO; 128];
    portable::decode(
        decoder,
        &from_fn::<u8, 128, _>(|code| code as u8),
        &mut magnitudes,
    );
    let table = |shift: u32| -> [uint8x16x4_t; 2] {
        cast(magnitudes.map(|value| (value.to_bits() >> shift) as u8))
    };
    let tables = [table(0), table(8)];
    let has_lone_nan = vdupq_n_u8(if decoder.format().is_graphcore() {
        u8::MAX
    } else {
        0
    });
    let [_, _, nan_low, nan_high] = QUIET_NAN.to_le_bytes().map(|byte| vdupq_n_u8(byte));

    let (code_blocks, rest_codes) = codes.as_chunks::<16>();
    let (blocks, rest) = values.as_chunks_mut::<16>();
    for (&codes, block) in code_blocks.iter().zip(blocks) {
        let codes: uint8x16_t = cast(codes);
        let index = vandq_u8(codes, vdupq_n_u8(0x7f));
        let upper_index = veorq_u8(index, vdupq_n_u8(0x40));
        let [low, high] =
            tables.map(|[lower, upper]| vqtbx4q_u8(vqtbl4q_u8(lower, index), upper, upper_index));
        let is_nan = vandq_u8(vceqq_u8(codes, vdupq_n_u8(0x80)), has_lone_nan);
        let low = vbslq_u8(is_nan, nan_low, low);
        let high = vbslq_u8(is_nan, nan_high, vorrq_u8(high, veorq_u8(codes, index)));
        let halves: [uint16x8_t; 2] = cast([vzip1q_u8(low, high), vzip2q_u8(low, high)]);

        let bytes: &mut [u8] = cast_slice_mut(block);
        let zero = vdupq_n_u16(0);
        match F::KIND {
            Kind::Bf16 => bytes.copy_from_slice(bytemuck::bytes_of(&halves)),
            _ => bytes.copy_from_slice(bytemuck::bytes_of(
                &halves.map(|half| [vzip1q_u16(zero, half), vzip2q_u16(zero, half)]),
            )),
        }
    }
    portable::decode(decoder, rest_codes, rest);
}
