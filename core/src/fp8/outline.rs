//! The best scale at which nothing overflows, in a few integer operations for each value.
//!
//! Until a value overflows, raising the scale only adds points to the grid, so no error grows. It is then enough to
//! know at which scales some error falls, and the first at which the largest value overflows.

use super::float::{INFINITY, SIGN, power_of_two};
use super::{Float, Format, Log2Scale};

/// The search covers the scales that can be undone.
pub(super) const LOWEST: i32 = -31;
pub(super) const HIGHEST: i32 = 31;

#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub(super) struct Outline {
    format: Format,
    /// The `f32` bits of the largest finite magnitude.
    peak: u32,
    /// Bit `HIGHEST - scale` says that some value has less error there than one scale below.
    gains: u64,
}

impl Outline {
    pub(super) const fn new(format: Format) -> Self {
        Self {
            format,
            peak: 0,
            gains: 0,
        }
    }

    pub(super) fn add<F: Float>(&mut self, values: &[F]) {
        let dropped_bits = 23 - self.format.fraction_bits();
        // Values from so many binades below the normal ones can still round to the smallest step.
        let subnormal_binades = self.format.fraction_bits() + 1;
        let lowest_binade = (127 + self.format.min_exponent() - HIGHEST) as u32 - subnormal_binades;
        let (mut peak, mut gains) = (self.peak, self.gains);
        let mut below_range = 0;
        for value in values {
            let magnitude = value.stand_in() & !SIGN;
            if magnitude >= INFINITY {
                continue;
            }
            peak = peak.max(magnitude);
            // A step's size matters if the value rounds to an odd number of them. So it does where a bit differs
            // from the next one down, unless that is a tie.
            let significand = magnitude & 0x7f_ffff | 1 << 23;
            let tie = (significand & significand.wrapping_neg()) << 1;
            let odd_steps = ((significand ^ significand << 1) & !tie) >> dropped_bits;
            match (magnitude >> 23).wrapping_sub(lowest_binade) {
                binade @ 0..8 => below_range |= odd_steps << binade,
                binade @ 8..72 => {
                    gains |= u64::from(odd_steps) << (binade - 8) << (8 - subnormal_binades)
                }
                _ => {}
            }
        }
        self.peak = peak;
        self.gains = gains | u64::from(below_range >> subnormal_binades);
    }

    /// The peak, rounded as if there were no largest value.
    fn rounded_peak(&self) -> u32 {
        let dropped_bits = 23 - self.format.fraction_bits();
        let just_under_half = (1 << (dropped_bits - 1)) - 1;
        (self.peak + just_under_half + (self.peak >> dropped_bits & 1)) >> dropped_bits
            << dropped_bits
    }

    fn first_overflow(&self) -> i32 {
        // The difference of the bits counts how many doublings keep the peak within the largest value.
        let largest = self.format.magnitude_bits(self.format.max_code(), 0);
        ((largest as i32 - self.rounded_peak() as i32) >> 23) + 1
    }

    /// The middle one of those with the least error.
    pub(super) fn best(&self) -> Log2Scale {
        let last = (self.first_overflow() - 1).clamp(LOWEST, HIGHEST);
        let since_last_gain = (self.gains >> (HIGHEST - last)).trailing_zeros() as i32;
        let first = (last - since_last_gain).max(LOWEST);
        Log2Scale::from_low_bits((first + last).div_euclid(2) as u8)
    }

    /// False only if clipping the peak surely costs more than a finer step could gain for this many values.
    pub(super) fn may_gain_by_saturating(&self, values: usize) -> bool {
        // The peak stands in for an `f64` that may be smaller by so many of its last places.
        const DOUBT: u32 = 16;
        let scale = match self.first_overflow() {
            ..=LOWEST => return true,
            scale @ ..=HIGHEST => scale,
            _ => return false,
        };
        let [peak, rounded] =
            [self.peak - DOUBT, self.rounded_peak()].map(|bits| f64::from(f32::from_bits(bits)));
        let clipped = self.format.largest() * power_of_two(-scale);
        let cost = (rounded - clipped) * (2.0 * peak - clipped - rounded);
        let step = f64::from(f32::from_bits(self.format.magnitude_bits(1, 1 - scale)));
        // No error is more than half a step, so this leaves a margin of four.
        cost <= values as f64 * step * step
    }
}
