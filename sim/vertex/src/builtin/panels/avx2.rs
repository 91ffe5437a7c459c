//! One block of the product in twelve AVX2 registers, a row in each two, and the transposition of a panel.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::{cast_slice, must_cast, pod_read_unaligned};

use super::Form;
use super::host::{Block, Lanes};
use crate::DataType;
use crate::builtin::lanes::Stored;
use crate::kernel::has_avx2;

pub(super) const ROWS: usize = 6;

/// Returns false if the processor lacks the instructions, or if an `f16` partial is not finite: the chip may have saturated it.
#[inline]
pub(super) fn block(
    form: Form,
    rows: usize,
    left: &[f32],
    right: &[Lanes],
    out: &mut Block<ROWS>,
) -> bool {
    if !has_avx2() {
        return false;
    }
    // SAFETY: the processor was just found to have them.
    unsafe {
        match rows {
            ..=3 => first_rows::<3>(form, left, right, out),
            _ => first_rows::<ROWS>(form, left, right, out),
        }
    }
}

#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn first_rows<const USED: usize>(
    form: Form,
    left: &[f32],
    right: &[Lanes],
    out: &mut Block<ROWS>,
) -> bool {
    match (form.operand, form.partial) {
        (DataType::Float32, _) => sums::<USED, 8, false, false>(left, right, out),
        (_, DataType::Float32) => sums::<USED, 16, true, false>(left, right, out),
        (DataType::Float16, _) => sums::<USED, 16, true, true>(left, right, out),
        _ => sums::<USED, 32, true, true>(left, right, out),
    }
}

/// A product of two `f16` or fp8 values is exact in `f32`, so to fuse it with its sum changes no bit.
#[target_feature(enable = "avx2,fma,f16c")]
fn sums<const USED: usize, const STEP: usize, const FUSES: bool, const ROUNDS: bool>(
    left: &[f32],
    right: &[Lanes],
    out: &mut Block<ROWS>,
) -> bool {
    let mut sums = [[_mm256_setzero_ps(); 2]; USED];
    let left = left.as_chunks::<STEP>().0.as_chunks::<ROWS>().0;
    for (rows, right) in left.iter().zip(right.as_chunks::<STEP>().0) {
        for (k, &weights) in right.iter().enumerate() {
            let weights: [__m256; 2] = must_cast(weights);
            for (sums, row) in sums.iter_mut().zip(rows) {
                let x = _mm256_set1_ps(row[k]);
                for (sum, weights) in sums.iter_mut().zip(weights) {
                    *sum = match FUSES {
                        true => _mm256_fmadd_ps(x, weights, *sum),
                        false => _mm256_add_ps(*sum, _mm256_mul_ps(x, weights)),
                    };
                }
            }
        }
        if ROUNDS {
            for sum in sums.as_flattened_mut() {
                *sum = _mm256_cvtph_ps(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(*sum));
            }
        }
    }
    // Finite values of `f16` cannot add up to an infinite `f32`.
    let by_row = sums.map(|[low, high]| _mm256_add_ps(low, high));
    let total = by_row
        .into_iter()
        .fold(_mm256_setzero_ps(), |total, row| _mm256_add_ps(total, row));
    let is_finite = _mm256_cmp_ps::<_CMP_EQ_OQ>(_mm256_sub_ps(total, total), _mm256_setzero_ps());
    for (out, sums) in out.iter_mut().zip(sums) {
        *out = must_cast(sums);
    }
    !ROUNDS || _mm256_movemask_ps(is_finite) == 0xff
}

/// Sets `strip[k][first + column]` to `panel[column][k]`, if the processor has the instructions.
#[inline]
pub(super) fn transpose<A: Stored<Wide = f32>>(
    panel: &[A],
    strip: &mut [Lanes],
    first: usize,
) -> bool {
    // SAFETY: the processor was just found to have them.
    has_avx2()
        .then(|| unsafe { by_squares(panel, strip, first) })
        .is_some()
}

#[target_feature(enable = "avx2,f16c")]
fn by_squares<A: Stored<Wide = f32>>(panel: &[A], strip: &mut [Lanes], first: usize) {
    const SIDE: usize = 8;
    let depth = strip.len();
    for (across, columns) in panel.as_chunks::<SIDE>().0.chunks_exact(depth).enumerate() {
        for (down, strip) in strip.as_chunks_mut::<SIDE>().0.iter_mut().enumerate() {
            let mut square = [_mm256_setzero_ps(); SIDE];
            for (column, vector) in square.iter_mut().enumerate() {
                let weights = columns[column * (depth / SIDE) + down];
                *vector = match A::DTYPE {
                    DataType::Float16 => _mm256_cvtph_ps(pod_read_unaligned(cast_slice(&weights))),
                    _ => pod_read_unaligned(cast_slice(&weights)),
                };
            }
            for (lanes, vector) in strip.iter_mut().zip(transposed(square)) {
                lanes.as_chunks_mut::<SIDE>().0[first / SIDE + across] = must_cast(vector);
            }
        }
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn transposed([a, b, c, d, e, f, g, h]: [__m256; 8]) -> [__m256; 8] {
    // Shuffles stay within the halves of a vector, so first the squares of four change places, and then each is turned.
    let low = |x, y| _mm256_permute2f128_ps::<0x20>(x, y);
    let high = |x, y| _mm256_permute2f128_ps::<0x31>(x, y);
    let interleaved = |[a, b, c, d]: [__m256; 4]| {
        [
            _mm256_unpacklo_ps(a, c),
            _mm256_unpackhi_ps(a, c),
            _mm256_unpacklo_ps(b, d),
            _mm256_unpackhi_ps(b, d),
        ]
    };
    must_cast([
        interleaved(interleaved([low(a, e), low(b, f), low(c, g), low(d, h)])),
        interleaved(interleaved([
            high(a, e),
            high(b, f),
            high(c, g),
            high(d, h),
        ])),
    ])
}
