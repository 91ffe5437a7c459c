//! Convolutions and pooling.

use std::cmp::Ordering;

use super::data::Data;
use super::folds::Fold;
use super::products::read;
use crate::compiler::ir::{Slide, Windowed};
use crate::compiler::shapes::elements;
use crate::vertex::builtin::arrays::fold::Reducer;
use crate::vertex::builtin::panels::Form;
use crate::vertex::builtin::windows::Method;
use crate::{Result, TensorType};

/// So many windows are laid out as rows at a time.
const WINDOWS_AT_ONCE: usize = 1024;

/// The windows on an array `[field.., groups, inputs]`.
struct Windows<'w> {
    slides: &'w [Slide],
    field: &'w [usize],
    groups: usize,
    inputs: usize,
    outputs: usize,
}

impl Windows<'_> {
    fn count(&self) -> usize {
        self.slides.iter().map(|slide| slide.outputs).product()
    }

    fn tap_count(&self) -> usize {
        self.slides.iter().map(|slide| slide.taps).product()
    }

    /// For each tap of a window, where the channels of its element start. Padding has none.
    fn taps(&self, window: usize) -> Vec<Option<usize>> {
        let (mut taps, mut later_windows) = (vec![Some(0)], self.count());
        for (slide, &length) in self.slides.iter().zip(self.field) {
            later_windows /= slide.outputs;
            let first = window / later_windows % slide.outputs * slide.stride;
            let element = move |tap: usize| {
                let place = (first + tap * slide.dilation).checked_sub(slide.before)?;
                (place.is_multiple_of(slide.spacing) && place / slide.spacing < length)
                    .then_some(place / slide.spacing)
            };
            let along = |outer: Option<usize>| {
                (0..slide.taps).map(move |tap| Some(outer? * length + element(tap)?))
            };
            taps = taps.into_iter().flat_map(along).collect();
        }
        taps.into_iter()
            .map(|tap| Some(tap? * self.groups * self.inputs))
            .collect()
    }

    /// Gives each channel of each window the lane that `make` finds from its taps.
    fn lanes(&self, make: impl Fn(&[Option<usize>], usize) -> u32) -> Vec<u32> {
        let channels = self.groups * self.outputs;
        let mut lanes = Vec::with_capacity(self.count() * channels);
        for taps in (0..self.count()).map(|window| self.taps(window)) {
            lanes.extend((0..channels).map(|channel| make(&taps, channel)));
        }
        lanes
    }

    /// Each window is a row of a product, for each group.
    fn on_unit(&self, form: Form, x: &[f32], kernel: &[f32]) -> Vec<f32> {
        let Self {
            groups,
            inputs,
            outputs,
            ..
        } = *self;
        let depth = self.tap_count() * inputs;
        let mut weights = Vec::with_capacity(kernel.len());
        for channel in 0..groups * outputs {
            for tap in kernel.chunks_exact(groups * outputs * inputs) {
                weights.extend(&tap[channel * inputs..][..inputs]);
            }
        }
        let mut result = vec![0.0; self.count() * groups * outputs];
        for (band, result) in result
            .chunks_mut(WINDOWS_AT_ONCE * groups * outputs)
            .enumerate()
        {
            let windows = (band * WINDOWS_AT_ONCE..).take(result.len() / (groups * outputs));
            let taps: Vec<_> = windows.flat_map(|window| self.taps(window)).collect();
            let (mut rows, mut sums) = (
                vec![0.0; taps.len() * inputs],
                vec![0.0; result.len() / groups],
            );
            for (group, weights) in weights.chunks_exact(outputs * depth).enumerate() {
                for (row, &tap) in rows.chunks_exact_mut(inputs).zip(&taps) {
                    if let Some(first) = tap {
                        row.copy_from_slice(&x[first + group * inputs..][..inputs]);
                    }
                }
                form.multiply([&rows, weights], depth, &mut sums);
                for (result, sums) in result
                    .chunks_exact_mut(groups * outputs)
                    .zip(sums.chunks_exact(outputs))
                {
                    result[group * outputs..][..outputs].copy_from_slice(sums);
                }
            }
        }
        result
    }
}

pub fn windowed(windowed: &Windowed, operands: &[Data], ty: TensorType) -> Result<Data> {
    let (rank, given) = (windowed.slides.len(), &operands[0].ty);
    let (groups, inputs, outputs) = (given.shape[rank], given.shape[rank + 1], ty.shape[rank + 1]);
    let windows = Windows {
        slides: &windowed.slides,
        field: &given.shape[..rank],
        groups,
        inputs,
        outputs,
    };
    if let Method::Unit(form) = windowed.method {
        let [x, kernel] = read(operands)?;
        return Ok(Data::of_floats(ty, windows.on_unit(form, &x, &kernel)));
    }
    let (x, other) = (operands[0].lanes()?, operands[operands.len() - 1].lanes()?);
    let [sum, times] = [Reducer::Sum, Reducer::Product].map(|reducer| Fold(reducer, given.dtype));
    let lanes = match windowed.method {
        Method::Unit(_) | Method::Direct { .. } => windows.lanes(|taps, channel| {
            let of_tap = elements(&[groups, outputs, inputs]);
            let present = taps
                .iter()
                .enumerate()
                .filter_map(|(tap, first)| Some((tap, (*first)?)));
            let pairs = present.flat_map(|(tap, first)| {
                x[first + channel / outputs * inputs..][..inputs]
                    .iter()
                    .zip(&other[tap * of_tap + channel * inputs..])
            });
            pairs.fold(0, |total, (&value, &weight)| {
                sum.of(total, times.of(value, weight))
            })
        }),
        Method::Fold(reducer, dtype) => windows.lanes(|taps, group| {
            let fold = Fold(reducer, dtype);
            taps.iter().flatten().fold(fold.identity(), |total, first| {
                fold.of(total, x[first + group])
            })
        }),
        Method::Choose(reducer, dtype) => windows.lanes(|taps, group| {
            let fold = Fold(reducer, dtype);
            let worse = if reducer == Reducer::Max {
                Ordering::Less
            } else {
                Ordering::Greater
            };
            let values = taps
                .iter()
                .map(|tap| tap.map_or(fold.identity(), |first| x[first + group]));
            let better = |best: (u32, u32), next: (u32, u32)| {
                if fold
                    .compare(best.0, next.0)
                    .is_none_or(|order| order == worse)
                {
                    next
                } else {
                    best
                }
            };
            values.zip(0..).reduce(better).map_or(0, |(_, tap)| tap)
        }),
        // A transposed window has its taps in the opposite order.
        Method::Route(_) => windows.lanes(|taps, group| {
            let places = taps
                .iter()
                .rev()
                .zip(0..)
                .filter_map(|(first, tap)| Some(((*first)? + group, tap)));
            places
                .filter(|&(place, tap)| other[place] == tap)
                .fold(0, |total, (place, _)| sum.of(total, x[place]))
        }),
    };
    Ok(Data::of_lanes(ty, lanes))
}
