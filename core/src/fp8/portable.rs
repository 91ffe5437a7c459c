//! Slice casts in plain arithmetic, with no branch on the data.
//!
//! Encoding lets the float adder round. Adding a power of two whose last place is one fp8 step leaves the
//! rounded significand in the low bits of the sum, for normal and subnormal results alike. The scale never
//! touches the data: it moves the thresholds.

use super::decoder::QUIET_NAN;
use super::float::sealed::Kind;
use super::float::{INFINITY, SIGN, select};
use super::{Counts, Decoder, Encoder, Float, Format, scalar};

pub(super) const HAS_VECTORS: bool = cfg!(any(
    target_pointer_width = "64",
    target_feature = "sse2",
    target_feature = "simd128"
));

/// An encoder's thresholds, as `f32` bits on the scale of the input.
#[derive(Clone, Copy)]
pub(super) struct Thresholds {
    /// Magnitudes are clamped to this, which gives the code for overflow.
    pub(super) ceiling: u32,
    pub(super) smallest_normal: u32,
    /// Magnitudes above this become NaN.
    pub(super) last_number: u32,
}

impl Thresholds {
    #[inline(always)]
    pub(super) fn new(cast: Encoder) -> Self {
        let (format, unscale) = (cast.format(), -cast.scale().get());
        Self {
            ceiling: format.magnitude_bits(cast.ceiling(), unscale),
            smallest_normal: format.magnitude_bits(1 << format.fraction_bits(), unscale),
            last_number: INFINITY - u32::from(format.is_graphcore()),
        }
    }
}

#[inline(always)]
pub(super) fn encode<F: Float>(cast: Encoder, values: &[F], codes: &mut [u8]) {
    let Thresholds {
        ceiling,
        smallest_normal,
        last_number,
    } = Thresholds::new(cast);
    let dropped_bits = 23 - cast.format().fraction_bits();
    let nan = u32::from(cast.format().nan_code());
    let unsigned_code = if cast.format().is_graphcore() {
        0
    } else {
        u32::MAX
    };
    for (code, value) in codes.iter_mut().zip(values) {
        let bits = value.stand_in();
        // Magnitudes compare as signed numbers, which more vector units can do.
        let magnitude = (bits & !SIGN) as i32;
        let clamped = magnitude.min(ceiling as i32);
        let binade = clamped.max(smallest_normal as i32) as u32 & INFINITY;
        let anchor = binade + (dropped_bits << 23);
        let steps = (f32::from_bits(clamped as u32) + f32::from_bits(anchor)).to_bits() - anchor;
        let rounded = select(
            magnitude > last_number as i32,
            nan,
            steps + ((binade - smallest_normal) >> dropped_bits),
        );
        *code = (rounded | select(rounded == unsigned_code, 0, bits >> 24 & 0x80)) as u8;
    }
}

/// `values` must be shorter than 2^32.
#[inline(always)]
pub(super) fn count<F: Float>(cast: Encoder, values: &[F]) -> Counts {
    let (format, unscale) = (cast.format(), -cast.scale().get());
    let top = format.max_code();
    let tie = format
        .magnitude_bits(top, unscale)
        .midpoint(format.magnitude_bits(top + 1, unscale));
    // The tie above the largest value goes to whichever of the two codes is even.
    let last_in_range = tie - u32::from(top % 2);
    let last_zeroed = format.magnitude_bits(1, unscale - 1);

    let thresholds = [0, last_zeroed, last_in_range, INFINITY - 1, INFINITY];
    let mut above = [0_u32; 5];
    for value in values {
        let magnitude = (value.stand_in() & !SIGN) as i32;
        for (count, threshold) in above.iter_mut().zip(thresholds) {
            *count = count.wrapping_add(u32::from(magnitude > threshold as i32));
        }
    }
    let [nonzero, kept, too_large, not_finite, nan] = above.map(u64::from);
    Counts {
        overflowed: too_large - not_finite,
        zeroed: nonzero - kept,
        nan,
        infinite: not_finite - nan,
    }
}

#[inline(always)]
pub(super) fn decode<F: Float>(cast: Decoder, codes: &[u8], values: &mut [F]) {
    // A table is quicker than arithmetic in 128 bits, once it is paid for. Narrowing to `f16` branches, so it is sooner.
    let worth_a_table = if matches!(F::KIND, Kind::F16) {
        256
    } else {
        4096
    };
    if codes.len() > worth_a_table {
        return scalar::decode(cast, codes, values);
    }
    let (format, scale) = (cast.format(), cast.scale().get());
    let fraction_bits = format.fraction_bits();
    let step = f32::from_bits(format.magnitude_bits(1, scale));
    let rebias = format.magnitude_bits(1 << fraction_bits, scale) - (1 << 23);
    let top = u32::from(format.max_code());
    let infinity_code = if format == Format::E5M2 {
        top + 1
    } else {
        u32::MAX
    };
    let lone_nan_code = if format.is_graphcore() {
        0x80
    } else {
        u32::MAX
    };
    for (value, &code) in values.iter_mut().zip(codes) {
        let code = u32::from(code);
        let magnitude = code & 0x7f;
        let subnormal = (magnitude as i32 as f32 * step).to_bits();
        let finite = select(
            magnitude >> fraction_bits == 0,
            subnormal,
            (magnitude << (23 - fraction_bits)) + rebias,
        );
        let special = select(magnitude == infinity_code, INFINITY, QUIET_NAN);
        let bits = select(magnitude > top, special, finite) | (code << 24) & SIGN;
        *value = F::from_decoded(f32::from_bits(select(
            code == lone_nan_code,
            QUIET_NAN,
            bits,
        )));
    }
}
