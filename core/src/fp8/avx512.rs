//! Slice casts of `f32` and `bf16` in AVX-512, 64 values at a time. They use the methods of [`avx2`], and leave the
//! rest to it. The only `unsafe` is in the calls that need the processor to have been checked.

#![allow(unsafe_code)]

use core::arch::x86_64::*;
use core::array::from_fn;

use bytemuck::cast;

use super::avx2::{self, Avx2, Rounder, load, store};
use super::float::sealed::Kind;
use super::float::{INFINITY, SIGN};
use super::portable::Thresholds;
use super::{Decoder, Encoder, Float};

cpufeatures::new!(features, "avx512f", "avx512bw", "avx512dq");

const BLOCK: usize = 64;

/// Proof that the processor has AVX-512 F, BW and DQ, and all that [`Avx2`] needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub(super) struct Avx512(pub Avx2);

fn suits<F: Float>(length: usize) -> bool {
    matches!(F::KIND, Kind::F32 | Kind::Bf16) && length >= BLOCK
}

impl Avx512 {
    #[inline]
    pub(super) fn detect() -> Option<Self> {
        Avx2::detect().filter(|_| features::get()).map(Self)
    }

    pub(super) fn encode<F: Float>(self, cast: Encoder, values: &[F], codes: &mut [u8]) {
        if !suits::<F>(values.len()) {
            return self.0.encode(cast, values, codes);
        }
        // SAFETY: `self` exists only if `detect` found the features that the function enables.
        unsafe { encode(self.0, cast, values, codes) }
    }

    pub(super) fn decode<F: Float>(self, cast: Decoder, codes: &[u8], values: &mut [F]) {
        if !suits::<F>(values.len()) {
            return self.0.decode(cast, codes, values);
        }
        // SAFETY: `self` exists only if `detect` found the features that the function enables.
        unsafe { decode(self.0, cast, codes, values) }
    }
}

/// Packs and unpacks work within each 128 bits. This order of 32-bit lanes makes up for two of either.
const TRANSPOSED: [i32; 16] = [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];

/// The sign stays with each value as it is rounded, and the ceiling waits until the codes are bytes. A block whose
/// sums are not all finite is handed back.
#[target_feature(enable = "avx512f,avx512bw,avx512dq")]
fn encode<F: Float>(fallback: Avx2, encoder: Encoder, values: &[F], codes: &mut [u8]) {
    const LARGER_WITH_SIGN_OF_FIRST: i32 = 0b00_11;
    const NAN_OR_INFINITE: i32 = 0b1001_1001;
    const FIRST_OR_BOTH_OTHERS: i32 = 0xf8;
    let splat = |bits: u32| _mm512_set1_epi32(bits as i32);
    let rounder = Rounder::new(encoder);
    let smallest_normal = cast(splat(Thresholds::new(encoder).smallest_normal));
    let add_anchor = |value: __m512| {
        let at_least_normal = _mm512_range_ps::<LARGER_WITH_SIGN_OF_FIRST>(value, smallest_normal);
        let binade = _mm512_and_ps(at_least_normal, cast(splat(SIGN | INFINITY)));
        _mm512_fmadd_ps(binade, cast(splat(rounder.anchor_per_binade)), value)
    };
    let to_words = |a: __m512, b: __m512| {
        let [a, b] = [a, b].map(|sum| _mm512_madd_epi16(cast(sum), splat(rounder.half_weights)));
        _mm512_packs_epi32(a, b)
    };
    let weight_bits = _mm512_set1_epi16(rounder.weight_bits as i16);
    let magnitude = |words| {
        _mm512_srlv_epi16(
            _mm512_and_si512(words, _mm512_set1_epi16(i16::MAX)),
            weight_bits,
        )
    };
    let ceiling = _mm512_set1_epi8(encoder.ceiling() as i8);
    let unsigned_code = _mm512_set1_epi8(if encoder.format().is_graphcore() {
        0
    } else {
        -1
    });

    let (blocks, rest) = values.as_chunks::<BLOCK>();
    let (code_blocks, rest_codes) = codes.as_chunks_mut::<BLOCK>();
    for (block, codes) in blocks.iter().zip(code_blocks) {
        let [a, b, c, d] = from_fn(|index| match F::KIND {
            Kind::Bf16 => add_anchor(cast(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(load(
                block, index,
            ))))),
            _ => add_anchor(load(block, index)),
        });
        let total = _mm512_add_ps(_mm512_add_ps(a, b), _mm512_add_ps(c, d));
        if _mm512_fpclass_ps_mask::<NAN_OR_INFINITE>(total) != 0 {
            fallback.encode(encoder, block, codes);
            continue;
        }
        let words = [to_words(a, b), to_words(c, d)];
        let rounded = _mm512_min_epu8(
            _mm512_packus_epi16(magnitude(words[0]), magnitude(words[1])),
            ceiling,
        );
        let signs = _mm512_maskz_packs_epi16(
            _mm512_cmpneq_epi8_mask(rounded, unsigned_code),
            words[0],
            words[1],
        );
        let signed = _mm512_ternarylogic_epi32::<FIRST_OR_BOTH_OTHERS>(
            rounded,
            signs,
            _mm512_set1_epi8(i8::MIN),
        );
        *codes = cast(_mm512_permutexvar_epi32(cast(TRANSPOSED), signed));
    }
    if !rest.is_empty() {
        fallback.encode(encoder, rest, rest_codes);
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512dq")]
fn decode<F: Float>(fallback: Avx2, decoder: Decoder, codes: &[u8], values: &mut [F]) {
    let format = decoder.format();
    let [low_table, high_table] =
        avx2::corrections(decoder).map(|table| _mm512_broadcast_i32x4(cast(table)));
    let splat = |byte: u8| _mm512_set1_epi8(byte as i8);
    let lone_nan_entry = splat(if format.is_graphcore() { 15 } else { 0 });
    let place = _mm512_set1_epi16(1 << (7 - format.fraction_bits()));
    let deal: __m512i = cast(match F::KIND {
        Kind::Bf16 => [0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15],
        _ => TRANSPOSED,
    });
    let zero = splat(0);
    let join =
        |correction, magnitude| _mm512_add_epi16(correction, _mm512_mullo_epi16(magnitude, place));

    let (code_blocks, rest_codes) = codes.as_chunks::<BLOCK>();
    let (blocks, rest) = values.as_chunks_mut::<BLOCK>();
    for (&codes, block) in code_blocks.iter().zip(blocks) {
        let codes = _mm512_permutexvar_epi32(deal, cast(codes));
        let magnitudes = _mm512_and_si512(codes, splat(0x7f));
        let specials = _mm512_subs_epu8(magnitudes, splat(format.max_code()));
        let entries = _mm512_add_epi8(_mm512_min_epu8(magnitudes, splat(8)), specials);
        let entries = _mm512_mask_mov_epi8(
            entries,
            _mm512_cmpeq_epi8_mask(codes, splat(0x80)),
            lone_nan_entry,
        );
        let low = _mm512_shuffle_epi8(low_table, entries);
        let high = _mm512_xor_si512(
            _mm512_shuffle_epi8(high_table, entries),
            _mm512_xor_si512(codes, magnitudes),
        );
        let halves = [
            join(
                _mm512_unpacklo_epi8(low, high),
                _mm512_unpacklo_epi8(magnitudes, zero),
            ),
            join(
                _mm512_unpackhi_epi8(low, high),
                _mm512_unpackhi_epi8(magnitudes, zero),
            ),
        ];
        for (index, half) in halves.into_iter().enumerate() {
            match F::KIND {
                Kind::Bf16 => store(block, index, half),
                _ => store(
                    block,
                    index,
                    [
                        _mm512_unpacklo_epi16(zero, half),
                        _mm512_unpackhi_epi16(zero, half),
                    ],
                ),
            }
        }
    }
    fallback.decode(decoder, rest_codes, rest);
}
