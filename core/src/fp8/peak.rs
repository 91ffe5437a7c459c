//! The largest magnitude of a slice. The bits of magnitudes are in the same order as they are, so this works on
//! integers, which every vector unit can compare.

use bytemuck::{Pod, cast, cast_slice};

use super::Float;
use super::float::sealed::Kind;

/// Infinite or NaN if any value is.
#[inline(always)]
pub(super) fn of<F: Float>(values: &[F]) -> f64 {
    #[inline(always)]
    fn by_bits<F: Float, Bits: Pod + Ord + core::ops::BitAnd<Output = Bits>>(
        values: &[F],
        all_but_sign: Bits,
    ) -> f64 {
        let magnitudes = cast_slice::<F, Bits>(values)
            .iter()
            .map(|&bits| bits & all_but_sign);
        cast::<Bits, F>(magnitudes.fold(Bits::zeroed(), Bits::max)).widen()
    }
    match F::KIND {
        Kind::F16 | Kind::Bf16 => by_bits(values, i16::MAX),
        Kind::F32 => by_bits(values, i32::MAX),
        Kind::F64 => by_bits(values, i64::MAX),
    }
}

/// That of the finite values.
#[inline(always)]
pub(super) fn of_finite<F: Float>(values: &[F]) -> f64 {
    let peak = of(values);
    if peak.is_finite() {
        return peak;
    }
    let magnitudes = values.iter().map(|value| value.widen().abs());
    magnitudes
        .filter(|magnitude| magnitude.is_finite())
        .fold(0.0, f64::max)
}
