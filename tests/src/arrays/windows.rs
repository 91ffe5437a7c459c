//! Convolutions and pooling, worked out one tap at a time.

use ndarray::{Dimension, IxDyn, indices};
use quartile_sim::array::{ArrayOp, Convolution, Product, Window};
use quartile_sim::vertex::ReduceOp;

use super::Numbers;
use super::evaluate::combined;

#[derive(Clone, Copy, Debug)]
pub struct Along {
    pub taps: usize,
    pub stride: usize,
    pub padding: [isize; 2],
    pub dilation: usize,
    pub spacing: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Convolve {
        feature_groups: usize,
        batch_groups: usize,
        product: Product,
    },
    Pool(ReduceOp),
    PoolGradient(ReduceOp),
}

#[derive(Clone, Debug)]
pub struct Windowed {
    pub kind: Kind,
    pub axes: Vec<Along>,
}

impl Along {
    pub const STILL: Self = Self {
        taps: 1,
        stride: 1,
        padding: [0, 0],
        dilation: 1,
        spacing: 1,
    };

    /// The element that each place of the spaced and padded axis has, if any.
    fn places(self, length: usize) -> Vec<Option<usize>> {
        let spaced = (length * self.spacing).saturating_sub(self.spacing - 1) as isize;
        let element = |place: isize| {
            ((0..spaced).contains(&place) && (place as usize).is_multiple_of(self.spacing))
                .then(|| place as usize / self.spacing)
        };
        (-self.padding[0]..spaced + self.padding[1])
            .map(element)
            .collect()
    }

    /// For each window, the element of each tap.
    pub fn windows(self, length: usize) -> Vec<Vec<Option<usize>>> {
        let places = self.places(length);
        let windows = places
            .windows((self.taps - 1) * self.dilation + 1)
            .step_by(self.stride);
        windows
            .map(|window| window.iter().copied().step_by(self.dilation).collect())
            .collect()
    }
}

impl Windowed {
    pub fn array_op(&self) -> ArrayOp {
        let window = |along: &Along| {
            let [before, after] = along.padding;
            Window::new(along.taps)
                .stride(along.stride)
                .padding(before, after)
                .dilation(along.dilation)
                .spacing(along.spacing)
        };
        let windows: Vec<_> = self.axes.iter().map(window).collect();
        match self.kind {
            Kind::Convolve {
                feature_groups,
                batch_groups,
                product,
            } => ArrayOp::Convolve {
                convolution: Convolution::new(windows)
                    .feature_groups(feature_groups)
                    .batch_groups(batch_groups)
                    .product(product),
            },
            Kind::Pool(op) => ArrayOp::Pool { op, windows },
            Kind::PoolGradient(op) => ArrayOp::PoolGradient { op, windows },
        }
    }

    pub fn pooled_shape(&self, lengths: &[usize]) -> Vec<usize> {
        self.axes
            .iter()
            .zip(lengths)
            .map(|(along, &length)| along.windows(length).len())
            .collect()
    }

    /// Visits each window with the index of each element in it, after that of its tap.
    fn for_each_window(
        &self,
        lengths: &[usize],
        mut visit: impl FnMut(&[usize], Vec<(IxDyn, Vec<usize>)>),
    ) {
        let windows: Vec<_> = self
            .axes
            .iter()
            .zip(lengths)
            .map(|(along, &length)| along.windows(length))
            .collect();
        let taps: Vec<_> = self.axes.iter().map(|along| along.taps).collect();
        for window in indices(self.pooled_shape(lengths)) {
            let element = |tap: IxDyn| {
                let index: Option<_> = (0..taps.len())
                    .map(|axis| windows[axis][window[axis]][tap[axis]])
                    .collect();
                Some((tap, index?))
            };
            visit(
                window.slice(),
                indices(&taps[..]).into_iter().filter_map(element).collect(),
            );
        }
    }

    pub fn evaluate(&self, operands: &[Numbers]) -> Numbers {
        let x = &operands[0];
        match self.kind {
            Kind::Convolve {
                feature_groups,
                batch_groups,
                ..
            } => self.convolve(x, &operands[1], feature_groups, batch_groups),
            Kind::Pool(op) => {
                let mut pooled = Numbers::zeros(self.pooled_shape(x.shape()));
                self.for_each_window(x.shape(), |window, elements| {
                    let numbers = elements.iter().map(|(_, index)| x[&index[..]]);
                    pooled[window] = numbers.reduce(|a, b| combined(op, a, b)).unwrap_or(0);
                });
                pooled
            }
            Kind::PoolGradient(op) => {
                let mut gradient = Numbers::zeros(x.shape());
                self.for_each_window(x.shape(), |window, elements| {
                    let elements = elements.iter().map(|(_, index)| &index[..]);
                    let chosen: Vec<_> = match op {
                        ReduceOp::Max => elements
                            .min_by_key(|&index| -x[index])
                            .into_iter()
                            .collect(),
                        ReduceOp::Min => {
                            elements.min_by_key(|&index| x[index]).into_iter().collect()
                        }
                        _ => elements.collect(),
                    };
                    chosen
                        .into_iter()
                        .for_each(|index| gradient[index] += operands[1][window]);
                });
                gradient
            }
        }
    }

    fn convolve(
        &self,
        x: &Numbers,
        kernel: &Numbers,
        feature_groups: usize,
        batch_groups: usize,
    ) -> Numbers {
        let rank = self.axes.len();
        let (batch, field) = (x.shape()[0] / batch_groups, &x.shape()[1..=rank]);
        let (inputs, outputs) = (kernel.shape()[rank], kernel.shape()[rank + 1]);
        let mut result =
            Numbers::zeros([&[batch], &self.pooled_shape(field)[..], &[outputs]].concat());
        let (x, kernel) = (x.as_standard_layout(), kernel.as_standard_layout());
        let start = |strides: &[isize], index: &[usize]| {
            index
                .iter()
                .zip(strides)
                .map(|(&at, &stride)| at * stride as usize)
                .sum::<usize>()
        };
        let result_strides = result.strides().to_vec();
        self.for_each_window(field, |window, elements| {
            for ((tap, index), item) in elements
                .iter()
                .flat_map(|element| (0..batch).map(move |item| (element, item)))
            {
                let weights = &kernel.as_slice().unwrap()[start(kernel.strides(), tap.slice())..];
                let sums = &mut result.as_slice_mut().unwrap()
                    [start(&result_strides, &[&[item], window].concat())..];
                let in_field = start(&x.strides()[1..], index);
                for output in 0..outputs {
                    let group = output / (outputs / feature_groups / batch_groups);
                    let first = group % batch_groups * batch + item;
                    let values = &x.as_slice().unwrap()[start(x.strides(), &[first])
                        + in_field
                        + group % feature_groups * inputs..];
                    sums[output] += (0..inputs)
                        .map(|input| values[input] * weights[input * outputs + output])
                        .sum::<i64>();
                }
            }
        });
        result
    }
}
