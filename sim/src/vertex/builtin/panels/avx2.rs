//! One block of the product in twelve AVX2 registers.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::cast;

use super::Form;
use super::host::{BLOCK_COLUMNS, BLOCK_ROWS, Block};
use crate::DataType;

/// `None` if the processor lacks the instructions, or if `f16` partials may have overflowed: the chip saturates them.
#[inline]
pub(super) fn block(form: Form, left: &[f32], right: &[[f32; BLOCK_COLUMNS]]) -> Option<Block> {
    if !(is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c"))
    {
        return None;
    }
    // SAFETY: the processor was just found to have all three.
    let block = unsafe {
        match (form.operand, form.partial) {
            (DataType::Float32, _) => sums::<8, false, false>(left, right),
            (_, DataType::Float32) => sums::<16, true, false>(left, right),
            _ => sums::<16, true, true>(left, right),
        }
    };
    let is_finite = || {
        block
            .as_flattened()
            .iter()
            .fold(true, |all, sum| all & sum.is_finite())
    };
    (form.partial == DataType::Float32 || is_finite()).then_some(block)
}

/// A product of two `f16` is exact in `f32`, so to fuse it with its sum changes no bit.
#[target_feature(enable = "avx2,fma,f16c")]
fn sums<const STEP: usize, const FUSES: bool, const ROUNDS: bool>(
    left: &[f32],
    right: &[[f32; BLOCK_COLUMNS]],
) -> Block {
    let depth = right.len();
    let right = right.as_chunks::<STEP>().0;
    let rows: [_; BLOCK_ROWS] =
        std::array::from_fn(|row| &left[row * depth..].as_chunks::<STEP>().0[..right.len()]);
    let mut sums = [[_mm256_setzero_ps(); 2]; BLOCK_ROWS];
    for (group, right) in right.iter().enumerate() {
        for (k, &weights) in right.iter().enumerate() {
            let weights: [__m256; 2] = cast(weights);
            for (sums, row) in sums.iter_mut().zip(rows) {
                let x = _mm256_set1_ps(row[group][k]);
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
    cast(sums)
}
