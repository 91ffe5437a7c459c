//! One block of the product in twelve AVX2 registers, a row in each two, and the transposition of a panel.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::must_cast;

use super::Form;
use super::host::{Block, Lanes};
use crate::DataType;
use crate::kernel::has_avx2;

pub(super) const ROWS: usize = 6;

/// `None` if the processor lacks the instructions. `f16` partials that overflow become infinite.
#[inline]
pub(super) fn block(form: Form, left: &[f32], right: &[Lanes]) -> Option<Block<ROWS>> {
    // SAFETY: the processor was just found to have them.
    has_avx2().then(|| unsafe {
        match (form.operand, form.partial) {
            (DataType::Float32, _) => sums::<8, false, false>(left, right),
            (_, DataType::Float32) => sums::<16, true, false>(left, right),
            (DataType::Float16, _) => sums::<16, true, true>(left, right),
            _ => sums::<32, true, true>(left, right),
        }
    })
}

/// A product of two `f16` or fp8 values is exact in `f32`, so to fuse it with its sum changes no bit.
#[target_feature(enable = "avx2,fma,f16c")]
fn sums<const STEP: usize, const FUSES: bool, const ROUNDS: bool>(
    left: &[f32],
    right: &[Lanes],
) -> Block<ROWS> {
    let mut sums = [[_mm256_setzero_ps(); 2]; ROWS];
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
    must_cast(sums)
}

/// Sets `strip[k][first + column]` to `panel[column][k]`, if the processor has the instructions.
#[inline]
pub(super) fn transpose(panel: &[f32], strip: &mut [Lanes], first: usize) -> bool {
    // SAFETY: the processor was just found to have them.
    has_avx2()
        .then(|| unsafe { by_squares(panel, strip, first) })
        .is_some()
}

#[target_feature(enable = "avx2")]
fn by_squares(panel: &[f32], strip: &mut [Lanes], first: usize) {
    const SIDE: usize = 8;
    let depth = strip.len();
    for (across, columns) in panel.as_chunks::<SIDE>().0.chunks_exact(depth).enumerate() {
        for (down, strip) in strip.as_chunks_mut::<SIDE>().0.iter_mut().enumerate() {
            let mut square = [_mm256_setzero_ps(); SIDE];
            for (column, vector) in square.iter_mut().enumerate() {
                *vector = must_cast(columns[column * (depth / SIDE) + down]);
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
