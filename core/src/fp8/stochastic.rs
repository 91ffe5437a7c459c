//! Rounding up or down at random, so that errors cancel on average.

use half::{bf16, f16};

use super::float::sealed::Kind;
use super::float::{INFINITY, SIGN, power_of_two, select};
use super::{Backend, Encoder, Float, Format, LengthMismatch};

/// A source of stochastic rounding. A value between two neighbours becomes the farther from zero with a probability
/// equal to how far towards it it lies, so the mean result is the value. Exact values never move. Beyond the largest
/// finite value there is no upper neighbour, and rounding is to nearest.
///
/// Each value takes one draw, and a draw depends only on the seed and its number. So the bits are the same however a
/// slice is cut up: [`Stochastic::skip`] starts part of the way in. They are not the IPU's own bits.
///
/// ```
/// use quartile_core::fp8::{Encoder, Format, Stochastic};
///
/// let encoder = Encoder::new(Format::F143);
/// let mut codes = [0; 1000];
/// // A quarter of the way from 1, which is 0x40, to the next value.
/// Stochastic::new(7).encode_slice(encoder, &[1.03125_f32; 1000], &mut codes)?;
/// assert!((200..300).contains(&codes.iter().filter(|&&code| code == 0x41).count()));
/// assert_eq!(Stochastic::new(7).skip(999).encode(encoder, 1.03125_f32), codes[999]);
/// # Ok::<(), quartile_core::fp8::LengthMismatch>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Stochastic {
    /// That of Steele, Lea and Flood's SplitMix64, which only counts.
    state: u64,
}

/// Firmware has little stack.
const TOGETHER: usize = if size_of::<usize>() < 8 { 16 } else { 512 };
const INCREMENT: u64 = 0x9e37_79b9_7f4a_7c15;

const fn mix(bits: u64) -> u64 {
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The finite values of a float type.
struct Grid {
    fraction_bits: i32,
    min_exponent: i32,
    largest: f64,
}

impl Grid {
    const F16: Self = Self {
        fraction_bits: 10,
        min_exponent: -14,
        largest: f16::MAX.to_f64_const(),
    };
    const BF16: Self = Self {
        fraction_bits: 7,
        min_exponent: -126,
        largest: bf16::MAX.to_f64_const(),
    };

    /// The inputs that have exact codes, if they are multiplied by 2^`scale`.
    fn fp8(format: Format, scale: i32) -> Self {
        Self {
            fraction_bits: format.fraction_bits() as i32,
            min_exponent: format.min_exponent() - scale,
            largest: format.largest() * power_of_two(-scale),
        }
    }

    /// The result is on the grid, or has no upper bound and is as if the grid went on.
    #[inline]
    fn round(&self, value: f64, draw: u64) -> f64 {
        if !value.is_finite() {
            return value;
        }
        let magnitude = value.abs();
        let exponent = ((magnitude.to_bits() >> 52) as i32 - 1023).max(self.min_exponent);
        let steps = magnitude * power_of_two(self.fraction_bits - exponent);
        let below = steps as u32;
        let fraction = steps - f64::from(below);
        let goes_up = if magnitude <= self.largest {
            ((draw >> 11) as i64 as f64) < fraction * power_of_two(53)
        } else {
            fraction > 0.5 || (fraction == 0.5 && below % 2 == 1)
        };
        let rounded =
            f64::from(below + u32::from(goes_up)) * power_of_two(exponent - self.fraction_bits);
        rounded.min(f64::MAX).copysign(value)
    }
}

impl Stochastic {
    /// The start of the draws for a seed.
    pub const fn new(seed: u64) -> Self {
        Self { state: mix(seed) }
    }

    /// Unrelated draws for one of several users, such as a tensor or a tile.
    #[must_use]
    pub const fn stream(&self, number: u64) -> Self {
        Self {
            state: mix(self.state ^ mix(number.wrapping_add(INCREMENT))),
        }
    }

    /// As it will be after rounding this many values.
    #[must_use]
    pub const fn skip(&self, values: u64) -> Self {
        Self {
            state: self.state.wrapping_add(values.wrapping_mul(INCREMENT)),
        }
    }

    #[inline]
    fn draw(&mut self) -> u64 {
        *self = self.skip(1);
        mix(self.state)
    }

    /// As [`Encoder::encode`], but for the rounding.
    pub fn encode<F: Float>(&mut self, encoder: Encoder, value: F) -> u8 {
        let grid = Grid::fp8(encoder.format(), encoder.scale().get());
        encoder.encode_f64(grid.round(value.widen(), self.draw()))
    }

    /// As [`Encoder::encode_slice`], but for the rounding.
    pub fn encode_slice<F: Float>(
        &mut self,
        encoder: Encoder,
        values: &[F],
        codes: &mut [u8],
    ) -> Result<(), LengthMismatch> {
        LengthMismatch::check(values.len(), codes.len())?;
        self.encode_equal(encoder, values, codes);
        Ok(())
    }

    /// Rounds a few values at a time in lanes of 32 bits, and leaves those exact results to the fast cast.
    pub(super) fn encode_equal<F: Float>(
        &mut self,
        encoder: Encoder,
        values: &[F],
        codes: &mut [u8],
    ) {
        let backend = Backend::fastest();
        let mut rounded = [0.0; TOGETHER];
        for (values, codes) in values.chunks(TOGETHER).zip(codes.chunks_mut(TOGETHER)) {
            let is_settled = !matches!(F::KIND, Kind::F64)
                && backend.vectorise(
                    #[inline(always)]
                    || self.round_by_leading_bits(encoder, values, &mut rounded),
                );
            match rounded.get(..values.len()).filter(|_| is_settled) {
                Some(rounded) => {
                    backend.encode_equal(encoder, rounded, codes);
                    *self = self.skip(values.len() as u64);
                }
                None => self.encode_each(encoder, values, codes, F::widen),
            }
        }
    }

    /// As [`Grid::round`], with only 24 bits of each draw and fraction. Returns false if any two of those are equal,
    /// which happens to one value in 2^24.
    #[inline(always)]
    fn round_by_leading_bits<F: Float>(
        &self,
        encoder: Encoder,
        values: &[F],
        rounded: &mut [f32; TOGETHER],
    ) -> bool {
        const FRACTION: u32 = (1 << 24) - 1;
        let (format, unscale) = (encoder.format(), -encoder.scale().get());
        let fraction_bits = format.fraction_bits();
        let smallest_normal = format.magnitude_bits(1 << fraction_bits, unscale) as i32;
        let largest = format.magnitude_bits(format.max_code(), unscale) as i32;
        let mut draws = [0; TOGETHER];
        let mut source = self.clone();
        for (draw, _) in draws.iter_mut().zip(values) {
            *draw = (source.draw() >> 40) as u32;
        }
        let mut undecided = 0;
        for ((rounded, value), draw) in rounded.iter_mut().zip(values).zip(&draws) {
            let bits = value.stand_in();
            let magnitude = (bits & !SIGN) as i32;
            let binade = magnitude.max(smallest_normal) as u32 & INFINITY;
            let lost_bits = ((binade >> 23) - (magnitude as u32 >> 23)).min(31);
            let steps = (bits & 0x7f_ffff | 1 << 23) << (fraction_bits + 1) >> lost_bits;
            undecided |= u32::from(steps & FRACTION == *draw);
            let whole_steps = (steps + FRACTION - draw) >> 24;
            let on_grid =
                whole_steps as i32 as f32 * f32::from_bits(binade - (fraction_bits << 23));
            *rounded = f32::from_bits(select(
                magnitude > largest,
                bits,
                on_grid.to_bits() | bits & SIGN,
            ));
        }
        undecided == 0
    }

    /// For any value that an `f64` holds.
    pub(super) fn encode_each<F: Copy>(
        &mut self,
        encoder: Encoder,
        values: &[F],
        codes: &mut [u8],
        exact: impl Fn(F) -> f64,
    ) {
        let grid = Grid::fp8(encoder.format(), encoder.scale().get());
        let mut rounded = [0.0; TOGETHER];
        for (values, codes) in values.chunks(TOGETHER).zip(codes.chunks_mut(TOGETHER)) {
            for (rounded, &value) in rounded.iter_mut().zip(values) {
                *rounded = grid.round(exact(value), self.draw());
            }
            Backend::fastest().encode_equal(
                encoder,
                rounded.get(..values.len()).unwrap_or_default(),
                codes,
            );
        }
    }

    /// Rounds to `f16`. A value of 65520 or more becomes infinite.
    #[inline]
    pub fn round_to_f16<F: Float>(&mut self, value: F) -> f16 {
        f16::from_f32_const(Grid::F16.round(value.widen(), self.draw()) as f32)
    }

    /// Rounds to `bf16`.
    #[inline]
    pub fn round_to_bf16<F: Float>(&mut self, value: F) -> bf16 {
        bf16::from_f32_const(Grid::BF16.round(value.widen(), self.draw()) as f32)
    }
}
