//! Encodes `f16` in its own 16-bit lanes, which is quicker than widening it.
//!
//! A magnitude with its exponent rebased is the code, followed by the bits to drop. One that becomes subnormal
//! drops one more bit for each binade that it is short, so a table gives each lane the multiplier that shifts it.

use core::arch::x86_64::*;
use core::array::from_fn;

use bytemuck::{Pod, cast};

use super::Encoder;
use super::avx2::load;

const BINADE: i16 = 0x400;
const INFINITY: i16 = 0x7c00;

pub(super) struct HalfEncoder {
    encoder: Encoder,
    /// The magnitude that gets the code for overflow.
    ceiling: i16,
    /// The magnitude one binade below the smallest normal code. It is negative if an `f16` subnormal can have
    /// a normal code.
    rebase: i16,
    /// For each number of binades short, the multiplier less one.
    multipliers: [u8; 16],
}

impl HalfEncoder {
    /// `None` unless the ceiling is a normal `f16` or infinity, as only then is clamping to it exact.
    #[inline]
    pub(super) fn new(encoder: Encoder) -> Option<Self> {
        let dropped_bits = 10 - encoder.format().fraction_bits();
        let rebase =
            (encoder.format().min_exponent() - encoder.scale().get() + 14) * i32::from(BINADE);
        let ceiling =
            i16::try_from(rebase + (i32::from(encoder.ceiling()) << dropped_bits)).ok()?;
        let multipliers = from_fn(|short| (0x7fff >> dropped_bits >> short) as u8);
        (BINADE..=INFINITY).contains(&ceiling).then_some(Self {
            encoder,
            ceiling,
            rebase: rebase as i16,
            multipliers,
        })
    }

    /// Encodes blocks until one has a subnormal or zero that needs the general method, and returns that one.
    #[target_feature(enable = "avx2")]
    pub(super) fn encode<'a, F: Pod, const FIND_NAN: bool>(
        &self,
        blocks: &mut impl Iterator<Item = (&'a [F; 32], &'a mut [u8; 32])>,
    ) -> Option<(&'a [F; 32], &'a mut [u8; 32])> {
        let (splat, format) = (|lane| _mm256_set1_epi16(lane), self.encoder.format());
        let table = _mm256_broadcastsi128_si256(cast(self.multipliers));
        // Both factors are negated, as only then does the largest fit in a lane.
        let negate = splat(!(i16::from(self.multipliers[0]) << 8));
        let most_short = splat(self.rebase.max(0));
        let rounded_up_and_down = |magnitude| {
            let magnitude = _mm256_min_epi16(magnitude, splat(self.ceiling));
            // Saturating makes a subnormal's exponent count as 1.
            let binade =
                _mm256_subs_epu16(_mm256_and_si256(magnitude, splat(INFINITY)), splat(BINADE));
            let short = _mm256_subs_epu16(most_short, binade);
            let bits = _mm256_sub_epi16(_mm256_sub_epi16(splat(self.rebase), magnitude), short);
            let multiplier = _mm256_xor_si256(
                _mm256_shuffle_epi8(table, _mm256_srli_epi16::<10>(short)),
                negate,
            );
            (
                _mm256_mulhrs_epi16(bits, multiplier),
                _mm256_mulhrs_epi16(_mm256_add_epi16(bits, splat(1)), multiplier),
            )
        };
        let encode = |bits: [__m256i; 2], magnitudes: [__m256i; 2]| {
            let (a, b) = (
                rounded_up_and_down(magnitudes[0]),
                rounded_up_and_down(magnitudes[1]),
            );
            // The two differ only in a tie, and clearing the last bit then gives the even one.
            let (up, down) = (_mm256_packus_epi16(a.0, b.0), _mm256_packus_epi16(a.1, b.1));
            let mut codes = _mm256_andnot_si256(_mm256_sub_epi8(up, down), up);
            if FIND_NAN {
                let [a, b] = magnitudes.map(|v| {
                    _mm256_cmpgt_epi16(v, splat(INFINITY - i16::from(format.is_graphcore())))
                });
                codes = _mm256_blendv_epi8(
                    codes,
                    _mm256_set1_epi8(format.nan_code() as i8),
                    _mm256_packs_epi16(a, b),
                );
            }
            let signs = _mm256_and_si256(
                _mm256_packs_epi16(bits[0], bits[1]),
                _mm256_set1_epi8(i8::MIN),
            );
            let signs = if format.is_graphcore() {
                _mm256_sign_epi8(signs, codes)
            } else {
                signs
            };
            cast(_mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_or_si256(
                codes, signs,
            )))
        };
        for (block, codes) in blocks {
            let bits: [__m256i; 2] = from_fn(|i| load(block, i));
            let magnitudes = bits.map(|v| _mm256_and_si256(v, splat(i16::MAX)));
            if self.rebase < 0 {
                let shortfall = _mm256_subs_epu16(
                    splat(BINADE),
                    _mm256_min_epi16(magnitudes[0], magnitudes[1]),
                );
                if _mm256_testz_si256(shortfall, shortfall) == 0 {
                    return Some((block, codes));
                }
            }
            *codes = encode(bits, magnitudes);
        }
        None
    }
}
