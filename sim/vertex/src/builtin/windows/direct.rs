//! A convolution by multiplying and adding vectors that lie along the groups.

use super::super::prelude::*;
use super::super::work_space::WorkSpace;
use super::Sweep;
use super::taps::Taps;
use crate::Mode;

/// PopLibs' depthwise vertex adds so many products to a partial before it stores that.
const PRODUCTS_BETWEEN_ROUNDINGS: usize = 4;

#[inline(always)]
pub(super) fn run<B: Stored<Wide: Arithmetic>>(
    sweep: &Sweep,
    [x, kernel]: [&[B::Wide]; 2],
    taps: &mut Taps,
    out: &mut [B],
    mode: Mode,
) {
    let Sweep {
        groups,
        inputs,
        outputs,
        ..
    } = *sweep;
    let mut sums = WorkSpace::new(groups);
    for (position, out) in out.chunks_exact_mut(outputs * groups).enumerate() {
        let found = taps.of(position);
        for (output, out) in out.chunks_exact_mut(groups).enumerate() {
            sums.fill(B::Wide::ZERO);
            let terms = found
                .iter()
                .flat_map(|tap| (0..inputs).map(move |input| (tap, input)));
            for (count, (tap, input)) in terms.enumerate() {
                if B::DTYPE == DataType::Float16
                    && count > 0
                    && count % PRODUCTS_BETWEEN_ROUNDINGS == 0
                {
                    Stored::narrow_all(out, &sums, mode);
                    B::widen(out, &mut sums, mode);
                }
                let values = &x[(tap.source * inputs + input) * groups..][..groups];
                let weights = &kernel
                    [((tap.number * outputs + output) * inputs + input) * groups..][..groups];
                for ((sum, &value), &weight) in sums.iter_mut().zip(values).zip(weights) {
                    *sum = sum.plus(value.times(weight));
                }
            }
            Stored::narrow_all(out, &sums, mode);
        }
    }
}
