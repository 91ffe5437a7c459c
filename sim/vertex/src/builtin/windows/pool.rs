//! Pooling, and the two halves of the gradient of a maximum or a minimum.

use super::super::arrays::fold::Reducer;
use super::super::prelude::*;
use super::super::work_space::WorkSpace;
use super::Sweep;
use super::taps::Taps;

#[inline(always)]
pub(super) fn fold<T: Wide>(
    sweep: &Sweep,
    x: &[T],
    taps: &mut Taps,
    start: T,
    f: impl Fn(T, T) -> T,
) -> WorkSpace<T> {
    let mut all_totals = WorkSpace::filled(sweep.result_elements(), start);
    for (position, totals) in all_totals.chunks_exact_mut(sweep.groups).enumerate() {
        for tap in taps.of(position) {
            for (total, &value) in totals.iter_mut().zip(&x[tap.source * sweep.groups..]) {
                *total = f(*total, value);
            }
        }
    }
    all_totals
}

/// As XLA's `select_and_scatter`: a tap takes over unless the best so far is at least as good, so it does if either
/// is NaN. Padding competes as the worst value that there is.
#[inline(always)]
pub(super) fn choose<T: Arithmetic>(
    sweep: &Sweep,
    reducer: Reducer,
    x: &[T],
    taps: &mut Taps,
    out: &mut [i32],
) {
    let is_max = reducer == Reducer::Max;
    let worst = if is_max { T::LOWEST } else { T::HIGHEST };
    let padding = WorkSpace::filled(sweep.groups, worst);
    let mut bests = WorkSpace::filled(sweep.groups, worst);
    for (position, choices) in out.chunks_exact_mut(sweep.groups).enumerate() {
        let mut found = taps.of(position).iter().peekable();
        for number in 0..sweep.taps() {
            let tap = found.next_if(|tap| tap.number == number);
            let values = tap.map_or(&padding[..], |tap| &x[tap.source * sweep.groups..]);
            for ((best, choice), &value) in bests.iter_mut().zip(&mut *choices).zip(values) {
                let holds = if is_max {
                    *best >= value
                } else {
                    *best <= value
                };
                if number == 0 || !holds {
                    (*best, *choice) = (value, number as i32);
                }
            }
        }
    }
}

#[inline(always)]
pub(super) fn route<T: Arithmetic>(
    sweep: &Sweep,
    values: &[T],
    choices: &[i32],
    taps: &mut Taps,
) -> WorkSpace<T> {
    let mut all_sums = WorkSpace::filled(sweep.result_elements(), T::ZERO);
    let last_tap = sweep.taps() - 1;
    for (position, sums) in all_sums.chunks_exact_mut(sweep.groups).enumerate() {
        for tap in taps.of(position) {
            // A transposed window has its taps in the opposite order.
            let own = (last_tap - tap.number) as i32;
            let first = tap.source * sweep.groups;
            for ((sum, &value), &choice) in
                sums.iter_mut().zip(&values[first..]).zip(&choices[first..])
            {
                *sum = sum.plus(if choice == own { value } else { T::ZERO });
            }
        }
    }
    all_sums
}
