//! Random convolutions and pooling.

use quartile_sim::vertex::ReduceOp;

use super::Op;
use super::generate::{Generator, Known, SMALL};
use super::windows::{Along, Kind, Windowed};

/// No window has more.
const MOST_TAPS: usize = 150;

impl Generator<'_> {
    /// A window for each of these lengths. Together they make no array much longer.
    fn windows(&mut self, lengths: &[usize]) -> Vec<Along> {
        let mut taps_left = MOST_TAPS;
        let mut may_grow = lengths.len() < 4;
        let along = |&length: &usize| {
            let taps = self
                .pick(&[1, 2, 3, 3, 5, length.max(2) - 1, length.max(1)])
                .min(taps_left);
            taps_left /= taps;
            let spacing = if may_grow {
                self.pick(&[1, 1, 1, 1, 2, 3])
            } else {
                1
            };
            may_grow &= spacing == 1;
            let edges = [0, 0, 1, taps as isize / 2, -1, 3];
            let padding =
                [(); 2].map(|()| self.pick(&edges[..if lengths.len() < 4 { 6 } else { 3 }]));
            match self.below(6) {
                0 => Along::STILL,
                1 => Along {
                    taps,
                    stride: taps,
                    ..Along::STILL
                },
                _ => Along {
                    taps,
                    stride: self.pick(&[1, 1, 2, 3, 7]),
                    padding,
                    dilation: self.pick(&[1, 1, 1, 2]),
                    spacing,
                },
            }
        };
        lengths.iter().map(along).collect()
    }

    pub fn convolution(&mut self, x: usize) -> usize {
        let mut shape = self.shape_of(x);
        while shape.len() < 3 {
            let place = self.below(shape.len() + 1);
            shape.insert(place, 1);
        }
        let x = self.small(x);
        let x = self.view(Op::Reshape(shape.clone()), x);
        let (batch, field, channels) =
            (shape[0], &shape[1..shape.len() - 1], shape[shape.len() - 1]);
        let mut divisor_of = |length: usize| {
            let divisors: Vec<_> = (1..=length.max(1))
                .filter(|&divisor| length.is_multiple_of(divisor))
                .collect();
            self.pick(&divisors)
        };
        let choices = [
            (1, 1),
            (1, 1),
            (divisor_of(channels), 1),
            (1, divisor_of(batch)),
        ];
        let (feature_groups, batch_groups) = self.pick(&choices);
        let (groups, inputs) = (feature_groups * batch_groups, channels / feature_groups);
        let axes = self.windows(field);
        let taps: Vec<_> = axes.iter().map(|along| along.taps).collect();
        let depth = inputs * taps.iter().product::<usize>();
        let windows: usize = axes
            .iter()
            .zip(field)
            .map(|(along, &length)| along.windows(length).len())
            .product();
        let outputs = self
            .length(groups * depth.max(batch / batch_groups * windows))
            .min(40);
        let dtype = self.known[x].dtype;
        let kernel = self.like(&[&taps[..], &[inputs, groups * outputs]].concat(), dtype);
        let (product, result) = self.product_of(dtype, depth);
        let kind = Kind::Convolve {
            feature_groups,
            batch_groups,
            product,
        };
        self.add(
            Op::Windowed(Windowed { kind, axes }),
            &[x, kernel],
            &[result],
        )
    }

    pub fn pooling(&mut self, x: usize) -> usize {
        let shape = self.shape_of(x);
        let axes = self.windows(&shape);
        // The extreme of no elements is no whole number.
        let has_element = |(along, &length): (&Along, &usize)| {
            along
                .windows(length)
                .iter()
                .all(|window| window.iter().any(Option::is_some))
        };
        let op = match axes.iter().zip(&shape).all(has_element) {
            true => self.pick(&[ReduceOp::Max, ReduceOp::Min, ReduceOp::Sum]),
            false => ReduceOp::Sum,
        };
        let bound = axes.iter().map(|along| along.taps).product::<usize>() * SMALL as usize;
        let (x, dtype) = self.with_room(x, bound);
        let result = [Known {
            dtype,
            bound: bound as i64,
        }];
        let pooling = Windowed {
            kind: Kind::Pool(op),
            axes,
        };
        if self.below(2) == 0 {
            return self.add(Op::Windowed(pooling), &[x], &result);
        }
        let gradient = self.like(&pooling.pooled_shape(&shape), dtype);
        self.add(
            Op::Windowed(Windowed {
                kind: Kind::PoolGradient(op),
                ..pooling
            }),
            &[x, gradient],
            &result,
        )
    }
}
