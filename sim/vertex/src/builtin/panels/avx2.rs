//! One block of the product in twelve AVX2 registers, a row in each two.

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
