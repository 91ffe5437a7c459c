//! Slice casts in AVX2, 32 values at a time. The only `unsafe` is in the calls that need the processor to have been
//! checked. Loads and stores go through `bytemuck`.

#![allow(unsafe_code)]

use core::arch::x86_64::*;
use core::array::from_fn;

use bytemuck::{Pod, bytes_of, cast, cast_slice, cast_slice_mut, pod_read_unaligned};

use super::avx2_f16::HalfEncoder;
use super::float::sealed::Kind;
use super::float::{INFINITY, SIGN};
use super::portable::{self, Thresholds};
use super::{BlockScale, Decoder, Encoder, Float, Format, Overflow, avx2_mx, mx};

cpufeatures::new!(features, "avx2", "fma", "f16c");

/// Proof that the processor has AVX2, FMA and F16C.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub(super) struct Avx2(());

impl Avx2 {
    #[inline]
    pub(super) fn detect() -> Option<Self> {
        features::get().then_some(Self(()))
    }

    pub(super) fn encode<F: Float>(self, cast: Encoder, values: &[F], codes: &mut [u8]) {
        // When overflow gives NaN, clamping already turns NaN into NaN.
        let clamp_gives_nan =
            cast.overflow() == Overflow::Nan && cast.ceiling() == cast.format().nan_code();
        let encode = if clamp_gives_nan {
            encode::<F, false>
        } else {
            encode::<F, true>
        };
        // SAFETY: `self` exists only if `detect` found the features that the function enables.
        unsafe { encode(cast, values, codes) }
    }

    pub(super) fn vectorise<T>(self, work: impl FnOnce() -> T) -> T {
        // SAFETY: `self` exists only if `detect` found the features that the function enables.
        unsafe { vectorise(work) }
    }

    pub(super) fn divide_mx<F: Float>(
        self,
        format: Format,
        blocks: &[mx::Block<F>],
        quotients: &mut [mx::Block<f32>],
        scales: &mut [BlockScale],
    ) {
        // SAFETY: `self` exists only if `detect` found the features that the function enables.
        unsafe { avx2_mx::divide(format, blocks, quotients, scales) }
    }

    pub(super) fn decode<F: Float>(self, cast: Decoder, codes: &[u8], values: &mut [F]) {
        // SAFETY: `self` exists only if `detect` found the features that the function enables.
        unsafe { decode(cast, codes, values) }
    }
}

#[inline(always)]
pub(super) fn load<V: Pod, F: Pod, const N: usize>(block: &[F; N], index: usize) -> V {
    pod_read_unaligned(&cast_slice(block)[index * size_of::<V>()..][..size_of::<V>()])
}

#[inline(always)]
pub(super) fn store<V: Pod, F: Pod, const N: usize>(block: &mut [F; N], index: usize, vector: V) {
    cast_slice_mut(block)[index * size_of::<V>()..][..size_of::<V>()]
        .copy_from_slice(bytes_of(&vector));
}

#[target_feature(enable = "avx2,fma,f16c")]
fn vectorise<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// The sum of a value and its anchor has its exponent in the high half and the rounded significand in the low half,
/// so one multiply-add of the halves gives the code, shifted up by `weight_bits`.
pub(super) struct Rounder {
    /// As `f32` bits. Its own low half cancels the exponent's bias.
    pub anchor_per_binade: u32,
    pub half_weights: u32,
    pub weight_bits: u32,
}

impl Rounder {
    #[inline(always)]
    pub fn new(encoder: Encoder) -> Self {
        let dropped_bits = 23 - encoder.format().fraction_bits();
        let bias =
            (Thresholds::new(encoder).smallest_normal + (dropped_bits << 23)) >> dropped_bits;
        Self {
            anchor_per_binade: (127 + dropped_bits) << 23 | (0x1_0000 - bias),
            half_weights: 1 << 16 | 1 << (dropped_bits - 16),
            weight_bits: dropped_bits - 16,
        }
    }
}

/// The portable method, with the work on narrow lanes wherever the source allows it.
#[target_feature(enable = "avx2,fma,f16c")]
fn encode<F: Float, const FIND_NAN: bool>(encoder: Encoder, values: &[F], codes: &mut [u8]) {
    let format = encoder.format();
    let limits = Thresholds::new(encoder);
    let splat = |bits: u32| _mm256_set1_epi32(bits as i32);
    let splat16 = |bits: u32| _mm256_set1_epi16(bits as i16);

    let rounder = Rounder::new(encoder);
    let anchor_per_binade: __m256 = cast(splat(rounder.anchor_per_binade));
    let half_weights = splat(rounder.half_weights);
    let weight_bits = splat(rounder.weight_bits);
    let round = |clamped: __m256i| {
        let binade = _mm256_and_si256(
            _mm256_max_epi32(clamped, splat(limits.smallest_normal)),
            splat(INFINITY),
        );
        _mm256_madd_epi16(
            cast(_mm256_fmadd_ps(
                cast(binade),
                anchor_per_binade,
                cast(clamped),
            )),
            half_weights,
        )
    };
    let to_bytes = |clamped: [__m256i; 4]| {
        let pair = |a, b| _mm256_srlv_epi32(_mm256_packus_epi32(round(a), round(b)), weight_bits);
        _mm256_packus_epi16(pair(clamped[0], clamped[1]), pair(clamped[2], clamped[3]))
    };
    // Saturating packs keep each lane's sign.
    let signs_of = |v: [__m256i; 4]| {
        _mm256_packs_epi16(
            _mm256_packs_epi32(v[0], v[1]),
            _mm256_packs_epi32(v[2], v[3]),
        )
    };
    let clamp = |magnitude| _mm256_min_epi32(magnitude, splat(limits.ceiling));
    let nan = _mm256_set1_epi8(format.nan_code() as i8);
    let unsigned_code = _mm256_set1_epi8(if format.is_graphcore() { 0 } else { -1 });
    let finish = |rounded, signs, is_nan| {
        let rounded = if FIND_NAN {
            _mm256_blendv_epi8(rounded, nan, is_nan)
        } else {
            rounded
        };
        let signs = _mm256_andnot_si256(_mm256_cmpeq_epi8(rounded, unsigned_code), signs);
        _mm256_or_si256(rounded, _mm256_and_si256(signs, _mm256_set1_epi8(i8::MIN)))
    };
    // Packs work within each 128-bit half; these put the bytes back in order.
    let order_quads =
        |bytes| _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    let order_octets = |bytes| _mm256_permute4x64_epi64::<0b11_01_10_00>(bytes);
    let above16 = |v: [__m256i; 2], last: u32| {
        _mm256_packs_epi16(
            _mm256_cmpgt_epi16(v[0], splat16(last)),
            _mm256_cmpgt_epi16(v[1], splat16(last)),
        )
    };

    let (blocks, rest) = values.as_chunks::<32>();
    let (code_blocks, rest_codes) = codes.as_chunks_mut::<32>();
    let halves = matches!(F::KIND, Kind::F16)
        .then(|| HalfEncoder::new(encoder))
        .flatten();
    let mut blocks = blocks.iter().zip(code_blocks);
    // `f16` has a quicker method of its own, and comes this way only for the blocks which that hands back.
    while let Some((block, codes)) = match &halves {
        Some(halves) => halves.encode::<F, FIND_NAN>(&mut blocks),
        None => blocks.next(),
    } {
        *codes = cast(match F::KIND {
            Kind::F32 | Kind::F64 => {
                let bits: [u32; 32] = from_fn(|i| block[i].stand_in());
                let bits: [__m256i; 4] = cast(bits);
                let magnitudes = bits.map(|v| _mm256_andnot_si256(splat(SIGN), v));
                let is_nan =
                    signs_of(magnitudes.map(|v| _mm256_cmpgt_epi32(v, splat(limits.last_number))));
                order_quads(finish(
                    to_bytes(magnitudes.map(clamp)),
                    signs_of(bits),
                    is_nan,
                ))
            }
            Kind::Bf16 => {
                let bits: [__m256i; 2] = from_fn(|i| load(block, i));
                let magnitudes = bits.map(|v| _mm256_and_si256(v, splat16(0x7fff)));
                let [a, b] = magnitudes.map(|v| _mm256_min_epi16(v, splat16(limits.ceiling >> 16)));
                let (low, high, zero) = (_mm256_unpacklo_epi16, _mm256_unpackhi_epi16, splat(0));
                let rounded = to_bytes([low(zero, a), high(zero, a), low(zero, b), high(zero, b)]);
                let is_nan = above16(magnitudes, limits.last_number >> 16);
                order_octets(finish(
                    rounded,
                    _mm256_packs_epi16(bits[0], bits[1]),
                    is_nan,
                ))
            }
            Kind::F16 => {
                let bits: [__m256i; 2] = from_fn(|i| load(block, i));
                let magnitudes = bits.map(|v| _mm256_and_si256(v, splat16(0x7fff)));
                let widened =
                    cast::<_, [__m128i; 4]>(magnitudes).map(|v| clamp(cast(_mm256_cvtph_ps(v))));
                let rounded = order_octets(order_quads(to_bytes(widened)));
                let is_nan = above16(magnitudes, 0x7c00 - u32::from(format.is_graphcore()));
                order_octets(finish(
                    rounded,
                    _mm256_packs_epi16(bits[0], bits[1]),
                    is_nan,
                ))
            }
        });
    }
    portable::encode(encoder, rest, rest_codes);
}

/// Every decoded value is a `bf16`: the code's magnitude shifted into place, its sign, and a correction.
/// All normal codes share one correction, so a 16-entry shuffle holds them all. These are their low and high bytes.
#[inline(always)]
pub(super) fn corrections(decoder: Decoder) -> [[u8; 16]; 2] {
    let format = decoder.format();
    let place = 1_u16 << (7 - format.fraction_bits());
    let words: [u16; 16] = from_fn(|entry| {
        let code = match entry as u8 {
            subnormal_or_first_normal @ ..=8 => subnormal_or_first_normal,
            15 => 0x80,
            special => (format.max_code() + special - 8).min(0x7f),
        };
        let uncorrected = u16::from(code & 0x7f) * place + (u16::from(code & 0x80) << 8);
        decoder
            .decode_bf16(code)
            .to_bits()
            .wrapping_sub(uncorrected)
    });
    [0, 8].map(|shift| words.map(|word| (word >> shift) as u8))
}

#[target_feature(enable = "avx2,fma,f16c")]
fn decode<F: Float>(decoder: Decoder, codes: &[u8], values: &mut [F]) {
    let (code_blocks, rest_codes) = codes.as_chunks::<32>();
    let (blocks, rest) = values.as_chunks_mut::<32>();
    portable::decode(decoder, rest_codes, rest);
    if blocks.is_empty() {
        return;
    }
    let format = decoder.format();
    let place = 1_u16 << (7 - format.fraction_bits());
    let [low_table, high_table] =
        corrections(decoder).map(|table| _mm256_broadcastsi128_si256(cast(table)));
    let splat = |byte: u8| _mm256_set1_epi8(byte as i8);
    let lone_nan_entry = splat(if format.is_graphcore() { 15 } else { 0 });
    // Unpacks work within each 128-bit half, so the bytes are dealt out beforehand.
    let deal = match F::KIND {
        Kind::Bf16 => _mm256_setr_epi32(0, 1, 4, 5, 2, 3, 6, 7),
        _ => _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7),
    };

    for (codes, block) in code_blocks.iter().zip(blocks) {
        let codes = _mm256_permutevar8x32_epi32(cast(*codes), deal);
        let magnitudes = _mm256_and_si256(codes, splat(0x7f));
        let specials = _mm256_subs_epu8(magnitudes, splat(format.max_code()));
        let lone_nans = _mm256_and_si256(_mm256_cmpeq_epi8(codes, splat(0x80)), lone_nan_entry);
        let entries = _mm256_add_epi8(
            _mm256_min_epu8(magnitudes, splat(8)),
            _mm256_or_si256(specials, lone_nans),
        );
        let low = _mm256_shuffle_epi8(low_table, entries);
        let high = _mm256_xor_si256(
            _mm256_shuffle_epi8(high_table, entries),
            _mm256_xor_si256(codes, magnitudes),
        );
        let zero = splat(0);
        let join = |correction, magnitude| {
            _mm256_add_epi16(
                correction,
                _mm256_mullo_epi16(magnitude, _mm256_set1_epi16(place as i16)),
            )
        };
        let halves = [
            join(
                _mm256_unpacklo_epi8(low, high),
                _mm256_unpacklo_epi8(magnitudes, zero),
            ),
            join(
                _mm256_unpackhi_epi8(low, high),
                _mm256_unpackhi_epi8(magnitudes, zero),
            ),
        ];
        for (i, half) in halves.into_iter().enumerate() {
            let singles: [__m256; 2] = cast([
                _mm256_unpacklo_epi16(zero, half),
                _mm256_unpackhi_epi16(zero, half),
            ]);
            match F::KIND {
                Kind::Bf16 => store(block, i, half),
                Kind::F32 => {
                    store(block, 2 * i, singles[0]);
                    store(block, 2 * i + 1, singles[1]);
                }
                Kind::F16 => store(
                    block,
                    i,
                    singles.map(|v| _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(v)),
                ),
                Kind::F64 => store(
                    block,
                    i,
                    cast::<_, [__m128; 4]>(singles).map(|v| _mm256_cvtps_pd(v)),
                ),
            }
        }
    }
}
