//! MX's blocks of 32 are too short to set a cast up for each. So they are divided by their scales, which is exact,
//! and then encoded together.

use super::{BlockScale, Float, Format, peak};

pub(super) const WIDTH: usize = 32;

pub(super) type Block<F> = [F; WIDTH];

/// For any type but `f64`. The quotients of a block whose scale is NaN mean nothing.
#[inline(always)]
pub(super) fn divide<F: Float>(
    format: Format,
    blocks: &[Block<F>],
    quotients: &mut [Block<f32>],
    scales: &mut [BlockScale],
) {
    for ((block, quotients), scale) in blocks.iter().zip(quotients).zip(scales) {
        let singles: Block<f32> =
            core::array::from_fn(|index| f32::from_bits(block[index].stand_in()));
        *scale = BlockScale::of_mx(peak::of(&singles), format);
        let reciprocal = f32::from_bits(254_u32.saturating_sub(scale.to_bits().into()) << 23);
        *quotients = singles.map(|value| value * reciprocal);
    }
}
