//! [`mx::divide`] in AVX2. The compiler does not find how to keep a block's scale in a vector.

use core::arch::x86_64::*;

use bytemuck::cast;

use super::avx2::load;
use super::float::sealed::Kind;
use super::{BlockScale, Float, Format, mx};

#[target_feature(enable = "avx2,f16c")]
pub(super) fn divide<F: Float>(
    format: Format,
    blocks: &[mx::Block<F>],
    quotients: &mut [mx::Block<f32>],
    scales: &mut [BlockScale],
) {
    let splat = |lane| _mm256_set1_epi32(lane);
    let top_binade = splat(BlockScale::top_binade(format));
    for ((block, quotients), scale) in blocks.iter().zip(quotients).zip(scales) {
        let singles: [__m256i; 4] = core::array::from_fn(|index| match F::KIND {
            Kind::F16 => cast(_mm256_cvtph_ps(load(block, index))),
            Kind::Bf16 => _mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(load(block, index))),
            Kind::F32 | Kind::F64 => load(block, index),
        });
        // Doubling drops the sign, and leaves the exponent in the top byte.
        let [a, b, c, d] = singles.map(|bits| _mm256_add_epi32(bits, bits));
        let peak = _mm256_max_epu32(_mm256_max_epu32(a, b), _mm256_max_epu32(c, d));
        let peak = _mm256_max_epu32(peak, _mm256_permute2x128_si256::<1>(peak, peak));
        let peak = _mm256_max_epu32(peak, _mm256_shuffle_epi32::<0b01_00_11_10>(peak));
        let peak = _mm256_max_epu32(peak, _mm256_shuffle_epi32::<0b10_11_00_01>(peak));
        let exponent = _mm256_srli_epi32::<24>(peak);
        let bits = _mm256_subs_epu16(exponent, top_binade);

        let is_nan = _mm256_cmpeq_epi32(exponent, splat(255));
        *scale = BlockScale::from_bits(_mm256_cvtsi256_si32(_mm256_or_si256(bits, is_nan)) as u8);
        let reciprocal = _mm256_slli_epi32::<23>(_mm256_sub_epi32(splat(254), bits));
        *quotients = cast(singles.map(|single| _mm256_mul_ps(cast(single), cast(reciprocal))));
    }
}
