//! One block of the product in twelve AVX-512 registers, a row in each.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::must_cast;

use super::Form;
use super::host::{Block, Lanes};
use crate::DataType;

pub(super) const ROWS: usize = 12;

pub(super) fn is_available() -> bool {
    is_x86_feature_detected!("avx512f")
}

/// Returns false in the same cases as [with AVX2](super::avx2::block).
#[inline]
pub(super) fn block(
    form: Form,
    _rows: usize,
    left: &[f32],
    right: &[Lanes],
    out: &mut Block<ROWS>,
) -> bool {
    if !is_available() {
        return false;
    }
    // SAFETY: the processor was just found to have them.
    unsafe {
        match (form.operand, form.partial) {
            (DataType::Float32, _) => sums::<8, false, false>(left, right, out),
            (_, DataType::Float32) => sums::<16, true, false>(left, right, out),
            (DataType::Float16, _) => sums::<16, true, true>(left, right, out),
            _ => sums::<32, true, true>(left, right, out),
        }
    }
}

/// As [the AVX2 one](super::avx2).
#[target_feature(enable = "avx512f")]
fn sums<const STEP: usize, const FUSES: bool, const ROUNDS: bool>(
    left: &[f32],
    right: &[Lanes],
    out: &mut Block<ROWS>,
) -> bool {
    let mut sums = [_mm512_setzero_ps(); ROWS];
    let left = left.as_chunks::<STEP>().0.as_chunks::<ROWS>().0;
    for (rows, right) in left.iter().zip(right.as_chunks::<STEP>().0) {
        for (k, &weights) in right.iter().enumerate() {
            let weights: __m512 = must_cast(weights);
            for (sum, row) in sums.iter_mut().zip(rows) {
                let x = _mm512_set1_ps(row[k]);
                *sum = match FUSES {
                    true => _mm512_fmadd_ps(x, weights, *sum),
                    false => _mm512_add_ps(*sum, _mm512_mul_ps(x, weights)),
                };
            }
        }
        if ROUNDS {
            for sum in &mut sums {
                *sum = _mm512_cvtph_ps(_mm512_cvtps_ph::<
                    { _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC },
                >(*sum));
            }
        }
    }
    let total = sums
        .into_iter()
        .fold(_mm512_setzero_ps(), |total, row| _mm512_add_ps(total, row));
    *out = must_cast(sums);
    !ROUNDS || _mm512_reduce_add_ps(total).is_finite()
}
