//! Rounding up or down at random, so that errors cancel on average.

use half::{bf16, f16};

use super::float::sealed::Kind;
use super::float::{SIGN, power_of_two, select};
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
const TOGETHER: usize = if size_of::<usize>() < 8 { 16 } else { 1024 };
const INCREMENT: u64 = 0x9e37_79b9_7f4a_7c15;

const fn mix(bits: u64) -> u64 {
    let bits = second_round(first_round(bits));
    bits ^ (bits >> 31)
}

#[inline(always)]
const fn first_round(bits: u64) -> u64 {
    (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

/// What [`mix`] does after this leaves the leading 31 bits as they are.
#[inline(always)]
const fn second_round(bits: u64) -> u64 {
    (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb)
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

/// What an encoder can hold, in the terms of an `f32` that has not been scaled.
#[derive(Clone, Copy)]
struct Bounds {
    dropped_bits: u32,
    smallest_normal: u32,
    largest: u32,
}

impl Bounds {
    fn new(encoder: Encoder) -> Self {
        let (format, unscale) = (encoder.format(), -encoder.scale().get());
        Self {
            dropped_bits: 23 - format.fraction_bits(),
            smallest_normal: format.magnitude_bits(1 << format.fraction_bits(), unscale),
            largest: format.magnitude_bits(format.max_code(), unscale),
        }
    }
}

/// The work space for values that are rounded together.
#[repr(align(32))]
struct Space {
    half_mixed: [u64; TOGETHER],
    draws: [u32; TOGETHER],
    rounded: [f32; TOGETHER],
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
        let (backend, bounds) = (Backend::fastest(), Bounds::new(encoder));
        let mut space = Space {
            half_mixed: [0; TOGETHER],
            draws: [0; TOGETHER],
            rounded: [0.0; TOGETHER],
        };
        for (values, codes) in values.chunks(TOGETHER).zip(codes.chunks_mut(TOGETHER)) {
            let is_settled = !matches!(F::KIND, Kind::F64)
                && backend.vectorise(
                    #[inline(always)]
                    || self.round_by_leading_bits(bounds, values, &mut space),
                );
            match space.rounded.get(..values.len()).filter(|_| is_settled) {
                Some(rounded) => {
                    backend.encode_equal(encoder, rounded, codes);
                    *self = self.skip(values.len() as u64);
                }
                None => self.encode_each(encoder, values, codes, F::widen),
            }
        }
    }

    /// So many leading bits of the next draws, up to 31. In one loop, each step would wait for the one before.
    #[inline(always)]
    fn draw_leading_bits(&self, bits: u32, count: usize, space: &mut Space) {
        let mut state = self.state;
        for half_mixed in space.half_mixed.iter_mut().take(count) {
            state = state.wrapping_add(INCREMENT);
            *half_mixed = first_round(state);
        }
        for (draw, &half_mixed) in space.draws.iter_mut().zip(&space.half_mixed).take(count) {
            *draw = (second_round(half_mixed) >> (64 - bits)) as u32;
        }
    }

    /// As [`Grid::round`], with only as many bits of each draw as the format drops from an `f32`. Returns false if
    /// that is too few to decide, which happens to two values in a million.
    #[inline(always)]
    fn round_by_leading_bits<F: Float>(
        &self,
        bounds: Bounds,
        values: &[F],
        space: &mut Space,
    ) -> bool {
        let Bounds {
            dropped_bits,
            smallest_normal,
            largest,
        } = bounds;
        let dropped = (1 << dropped_bits) - 1;
        self.draw_leading_bits(dropped_bits, values.len(), space);

        let mut least_margin = u32::MAX;
        for ((rounded, value), &draw) in space.rounded.iter_mut().zip(values).zip(&space.draws) {
            let bits = value.stand_in();
            let magnitude = bits & !SIGN;
            // Subnormal values are moved into the lowest binade, which has their spacing. That can round their last bit.
            let is_subnormal = magnitude.cast_signed() < smallest_normal.cast_signed();
            let offset = f32::from_bits(select(is_subnormal, smallest_normal, 0));
            let margin = (f32::from_bits(magnitude) + offset)
                .to_bits()
                .wrapping_sub(draw);
            least_margin = least_margin.min(margin & dropped);
            let on_grid = f32::from_bits(margin.wrapping_add(dropped) & !dropped) - offset;
            let is_beyond = magnitude.cast_signed() > largest.cast_signed();
            *rounded =
                f32::from_bits(select(is_beyond, magnitude, on_grid.to_bits()) | bits & SIGN);
        }
        least_margin > 1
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
