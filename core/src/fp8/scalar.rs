//! Casts for processors with no vector unit, where a branch past the rare cases is cheaper than masking them out.

use super::float::SIGN;
use super::portable::Thresholds;
use super::{Decoder, Encoder, Float};

pub(super) fn encode<F: Float>(cast: Encoder, values: &[F], codes: &mut [u8]) {
    let Thresholds {
        ceiling,
        smallest_normal,
        last_number,
    } = Thresholds::new(cast);
    let format = cast.format();
    let dropped_bits = 23 - format.fraction_bits();
    let normal_range = ceiling - smallest_normal;
    // The lowest normal binade has the exponent field 1. Just under half a step rounds all but ties.
    let offset = (1 << 23) + (1 << (dropped_bits - 1)) - 1;
    // Its last place is one subnormal step, so the float adder rounds to those.
    let anchor = smallest_normal + (dropped_bits << 23);
    let sign_of_zero = if format.is_graphcore() { 0 } else { 0x80 };
    for (code, value) in codes.iter_mut().zip(values) {
        let bits = value.stand_in();
        let magnitude = bits & !SIGN;
        let above_subnormals = magnitude.wrapping_sub(smallest_normal);
        let unsigned = if above_subnormals < normal_range {
            (above_subnormals + offset + (above_subnormals >> dropped_bits & 1)) >> dropped_bits
        } else if magnitude < smallest_normal {
            let steps = (f32::from_bits(magnitude) + f32::from_bits(anchor)).to_bits() - anchor;
            if steps == 0 {
                *code = (bits >> 24) as u8 & sign_of_zero;
                continue;
            }
            steps
        } else if magnitude > last_number {
            format.nan_code().into()
        } else {
            cast.ceiling().into()
        };
        *code = (unsigned | bits >> 24 & 0x80) as u8;
    }
}

/// A decoder with its constants worked out.
#[derive(Clone, Copy)]
pub(super) struct Unpacker {
    cast: Decoder,
    first_normal: u32,
    normal_codes: u32,
    dropped_bits: u32,
    smallest_normal: u32,
}

impl Unpacker {
    pub(super) fn new(cast: Decoder) -> Self {
        let format = cast.format();
        let first_normal = 1 << format.fraction_bits();
        Self {
            cast,
            first_normal: first_normal.into(),
            normal_codes: (format.max_code() + 1 - first_normal).into(),
            dropped_bits: 23 - format.fraction_bits(),
            smallest_normal: format.magnitude_bits(first_normal, cast.scale().get()),
        }
    }

    #[inline(always)]
    pub(super) fn value(&self, code: u8) -> f32 {
        let above_subnormals = u32::from(code & 0x7f).wrapping_sub(self.first_normal);
        if above_subnormals >= self.normal_codes {
            return self.rare_value(code);
        }
        let magnitude = self.smallest_normal + (above_subnormals << self.dropped_bits);
        f32::from_bits(magnitude | u32::from(code) << 24 & SIGN)
    }

    #[cold]
    #[inline(never)]
    fn rare_value(&self, code: u8) -> f32 {
        self.cast.decode_f32(code)
    }

    /// The value of every code.
    fn table<F: Float>(&self) -> [F; 256] {
        let mut table = [F::zeroed(); 256];
        let (positives, negatives) = table.split_at_mut(128);
        for (code, (positive, negative)) in (0..128).zip(positives.iter_mut().zip(negatives)) {
            let value = self.value(code);
            *positive = F::from_decoded(value);
            *negative = F::from_decoded(f32::from_bits(value.to_bits() | SIGN));
        }
        // In Graphcore's formats this is NaN, and not a negative zero.
        table[0x80] = F::from_decoded(self.rare_value(0x80));
        table
    }
}

pub(super) fn decode<F: Float>(cast: Decoder, codes: &[u8], values: &mut [F]) {
    const WORTH_A_TABLE: usize = 256;
    let unpacker = Unpacker::new(cast);
    if codes.len() > WORTH_A_TABLE {
        let table = unpacker.table();
        for (value, &code) in values.iter_mut().zip(codes) {
            *value = table[usize::from(code)];
        }
    } else {
        for (value, &code) in values.iter_mut().zip(codes) {
            *value = F::from_decoded(unpacker.value(code));
        }
    }
}
