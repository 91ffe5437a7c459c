//! Encoding in 16-bit lanes, for vector units of 128 bits.
//!
//! The high half of an `f32` is all that a cast needs, if its last bit also says whether the low half is zero. With
//! its exponent rebased, that half is a normal code followed by the bits to drop.

use core::array::from_fn;

use super::portable::{self, Thresholds};
use super::{Encoder, Float};

/// An encoder's constants, for high halves.
#[derive(Clone, Copy)]
pub(super) struct Halves {
    pub ceiling: i16,
    pub smallest_normal: i16,
    pub last_number: i16,
    /// What to take from a half, to leave a code and the bits to drop.
    pub rebase: i16,
    pub dropped_bits: u32,
}

pub(super) const BINADE: i16 = 0x80;

impl Halves {
    #[inline(always)]
    pub fn new(encoder: Encoder) -> Self {
        let whole = Thresholds::new(encoder);
        let half = |bits: u32| (bits >> 16) as i16;
        Self {
            ceiling: half(whole.ceiling),
            smallest_normal: half(whole.smallest_normal),
            last_number: half(whole.last_number),
            rebase: half(whole.smallest_normal) - BINADE,
            dropped_bits: 7 - encoder.format().fraction_bits(),
        }
    }
}

/// Plain Rust, in passes over arrays of one width, which is what the compiler vectorises well. Few baseline
/// instruction sets can shift each lane by its own amount, so subnormal codes come from the float adder.
#[inline(always)]
pub(super) fn encode<F: Float>(encoder: Encoder, values: &[F], codes: &mut [u8]) {
    const BLOCK: usize = 64;
    let format = encoder.format();
    let Halves {
        ceiling,
        smallest_normal,
        last_number,
        rebase,
        dropped_bits,
    } = Halves::new(encoder);
    let anchor = Thresholds::new(encoder).smallest_normal + ((16 + dropped_bits) << 23);
    let just_under_half = (1 << (dropped_bits - 1)) - 1;
    let nan = i16::from(format.nan_code());
    let unsigned_code = if format.is_graphcore() { 0 } else { -1 };
    let saturated = |lane: i32| lane.clamp(i16::MIN.into(), i16::MAX.into()) as i16;

    let (blocks, rest) = values.as_chunks::<BLOCK>();
    let (code_blocks, rest_codes) = codes.as_chunks_mut::<BLOCK>();
    for (block, codes) in blocks.iter().zip(code_blocks) {
        let bits: [u32; BLOCK] = from_fn(|i| block[i].stand_in());
        let halves: [i16; BLOCK] =
            from_fn(|i| ((((bits[i] & 0xffff) + 0xffff) | bits[i]) as i32 >> 16) as i16);
        let subnormals: [i16; BLOCK] = from_fn(|i| {
            let sum = f32::from_bits(bits[i]).abs() + f32::from_bits(anchor);
            saturated(sum.to_bits().wrapping_sub(anchor) as i32)
        });
        *codes = from_fn(|i| {
            let magnitude = halves[i] & i16::MAX;
            let rebased = magnitude.min(ceiling) - rebase;
            let normal =
                (rebased + just_under_half + (rebased >> dropped_bits & 1)) >> dropped_bits;
            let code = if magnitude < smallest_normal {
                subnormals[i]
            } else {
                normal
            };
            let code = if magnitude > last_number { nan } else { code };
            let sign = if code == unsigned_code {
                0
            } else {
                halves[i] >> 8 & 0x80
            };
            (code | sign) as u8
        });
    }
    portable::encode(encoder, rest, rest_codes);
}
