//! Whole slices between `f16` and `f32`. The `half` crate makes a call for every eight, which is most of its time.

#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::must_cast;
use half::f16;

use super::lanes::LEAST_OVERFLOW;

const LANES: usize = 8;

/// Proof that the processor has the instructions.
#[derive(Clone, Copy)]
pub(super) struct F16c(());

impl F16c {
    #[inline]
    pub fn detect() -> Option<Self> {
        is_x86_feature_detected!("f16c").then_some(Self(()))
    }

    /// For slices of one length.
    #[inline]
    pub fn widen(self, halves: &[f16], wide: &mut [f32]) {
        // SAFETY: `self` exists only if the processor has F16C.
        unsafe { widen(halves, wide) }
    }

    /// For slices of one length. It rounds to nearest. Returns whether that is all there was to do: whether no value
    /// is NaN, and no finite one overflows.
    #[inline]
    pub fn narrow(self, wide: &[f32], halves: &mut [f16]) -> bool {
        // SAFETY: `self` exists only if the processor has F16C.
        unsafe { narrow(wide, halves) }
    }
}

#[inline]
#[target_feature(enable = "f16c")]
fn widen(halves: &[f16], wide: &mut [f32]) {
    by_vectors(halves, wide, |x| must_cast(_mm256_cvtph_ps(must_cast(x))));
}

#[inline]
#[target_feature(enable = "f16c")]
fn narrow(wide: &[f32], halves: &mut [f16]) -> bool {
    let mut unusual = _mm256_setzero_ps();
    by_vectors(wide, halves, |x| {
        let size = _mm256_andnot_ps(_mm256_set1_ps(-0.0), must_cast(x));
        let is_large_or_nan = _mm256_cmp_ps::<_CMP_NLT_UQ>(size, _mm256_set1_ps(LEAST_OVERFLOW));
        let is_infinite = _mm256_cmp_ps::<_CMP_EQ_OQ>(size, _mm256_set1_ps(f32::INFINITY));
        unusual = _mm256_or_ps(unusual, _mm256_andnot_ps(is_infinite, is_large_or_nan));
        must_cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(must_cast(x)))
    });
    _mm256_movemask_ps(unusual) == 0
}

#[inline(always)]
fn by_vectors<A: Copy + Default, B: Copy>(
    from: &[A],
    to: &mut [B],
    mut convert: impl FnMut([A; LANES]) -> [B; LANES],
) {
    let (vectors, rest) = from.as_chunks();
    let (outputs, last) = to.as_chunks_mut();
    for (output, &vector) in outputs.iter_mut().zip(vectors) {
        *output = convert(vector);
    }
    if !rest.is_empty() {
        let padded = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or_default());
        for (output, value) in last.iter_mut().zip(convert(padded)) {
            *output = value;
        }
    }
}
