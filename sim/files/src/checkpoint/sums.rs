//! The sums that measure a cast. They take as long as the cast itself, so they are laid out for vectors.

use std::array::from_fn;
use std::hint::black_box;

use half::bf16;

pub(super) const GROUP: usize = 2 * LANES;
const LANES: usize = 8;

type Lanes = [f32; LANES];

pub(super) trait Summed: Copy {
    /// The values of a group, in any order that is always the same.
    fn lanes(group: &[Self; GROUP]) -> [Lanes; 2];
}

impl Summed for f32 {
    #[inline(always)]
    fn lanes(group: &[Self; GROUP]) -> [Lanes; 2] {
        bytemuck::cast(*group)
    }
}

impl Summed for bf16 {
    #[inline(always)]
    fn lanes(group: &[Self; GROUP]) -> [Lanes; 2] {
        let pairs: [u32; LANES] = bytemuck::cast(*group);
        [
            from_fn(|lane| f32::from_bits(pairs[lane] << 16)),
            from_fn(|lane| f32::from_bits(pairs[lane] & 0xffff_0000)),
        ]
    }
}

/// The sums of the squares of some values and of their errors, and how many were not zero and how many became so.
pub(super) struct Sums {
    pub signal: f64,
    pub noise: f64,
    pub non_zero: u64,
    pub zeroed: u64,
}

impl Sums {
    /// The bits are the same with any instructions.
    #[allow(unsafe_code, reason = "a function that enables AVX2 needs it")]
    pub fn of<F: Summed>(values: &[[F; GROUP]], results: &[[F; GROUP]]) -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            #[target_feature(enable = "avx2")]
            fn with_avx2<F: Summed>(values: &[[F; GROUP]], results: &[[F; GROUP]]) -> Sums {
                Sums::in_lanes(values, results)
            }
            // SAFETY: the processor was just found to have it.
            return unsafe { with_avx2(values, results) };
        }
        Self::in_lanes(values, results)
    }

    #[inline(always)]
    fn in_lanes<F: Summed>(values: &[[F; GROUP]], results: &[[F; GROUP]]) -> Self {
        let (mut signal, mut noise) = ([0.0; LANES], [0.0; LANES]);
        let (mut non_zero, mut zeroed) = ([0; LANES], [0; LANES]);
        let squares = |a: f32, b: f32| a * a + b * b;
        let is_zeroed = |value: f32, result: f32| u32::from((value != 0.0) & (result == 0.0));
        for (values, results) in values.iter().zip(results) {
            let ([a, b], [a_result, b_result]) = (F::lanes(values), F::lanes(results));
            signal = from_fn(|lane| signal[lane] + squares(a[lane], b[lane]));
            noise = from_fn(|lane| {
                noise[lane] + squares(a[lane] - a_result[lane], b[lane] - b_result[lane])
            });
            non_zero = from_fn(|lane| {
                non_zero[lane] + u32::from(a[lane] != 0.0) + u32::from(b[lane] != 0.0)
            });
            zeroed = from_fn(|lane| {
                zeroed[lane]
                    + is_zeroed(a[lane], a_result[lane])
                    + is_zeroed(b[lane], b_result[lane])
            });
        }
        // The compiler keeps the lanes in vectors only while it cannot see them being added up.
        let total = |lanes: Lanes| black_box(lanes).into_iter().map(f64::from).sum();
        let count = |lanes: [u32; LANES]| black_box(lanes).into_iter().map(u64::from).sum();
        Self {
            signal: total(signal),
            noise: total(noise),
            non_zero: count(non_zero),
            zeroed: count(zeroed),
        }
    }
}
