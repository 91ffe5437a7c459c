//! Random operations on the values so far.

use quartile_sim::DataType::{self, Bool, Float16, Float32, Int32};
use quartile_sim::array::{ArrayOp, Product};
use quartile_sim::vertex::{BinaryOp, ReduceOp, ScatterOp, UnaryOp};

use super::Op;
use super::generate::{Generator, Known, SMALL, TYPES, largest};

impl Generator<'_> {
    pub fn operations(&mut self, count: usize) {
        for _ in 0..count {
            let x = self.any();
            let has_axes = self.numbers[x].ndim() > 0;
            match self.below(27) {
                0..=3 => self.elementwise(x),
                4 => self.selection(x),
                5 | 6 if has_axes => self.reduction(x),
                7 | 8 => self.product(x),
                9..=11 if has_axes => self.rearrangement(x),
                12 if has_axes => self.stencil(x),
                13 | 14 if has_axes && self.shape_of(x)[0] > 0 => self.table(x),
                15 => self.window(x),
                16 if self.depth < 2 => self.scan(x),
                17 if self.depth < 2 => self.choice(x),
                18..=20 => self.convolution(x),
                21 | 22 => self.pooling(x),
                23 | 24 if has_axes => self.sorting(x),
                _ => self.other(x),
            };
        }
    }

    fn elementwise(&mut self, x: usize) -> usize {
        use BinaryOp::{Add, Max, Min, Mul, Sub};
        let dtype = self.known[x].dtype;
        let x = if self.known[x].bound * SMALL + SMALL > largest(dtype) {
            self.small(x)
        } else {
            x
        };
        let mut shape = self.shape_of(x);
        if let (Some(unit), 0) = (shape.iter().position(|&length| length == 1), self.below(2)) {
            shape[unit] = self.length(self.numbers[x].len());
        }
        let mut operands = [x, self.broadcasting_to(&shape, dtype)];
        operands.rotate_left(self.below(2));
        let (op, bound) = (self.pick(&[Add, Sub, Mul, Min, Max]), self.known[x].bound);
        self.array(
            ArrayOp::Binary { op },
            &operands,
            dtype,
            if op == Mul {
                bound * SMALL
            } else {
                bound + SMALL
            },
        )
    }

    fn selection(&mut self, x: usize) -> usize {
        let (shape, dtype) = (self.shape_of(x), self.known[x].dtype);
        let [a, b, no] = [(); 3].map(|()| self.broadcasting_to(&shape, dtype));
        let op = self.pick(&[BinaryOp::Lt, BinaryOp::Eq]);
        let mask = self.array(ArrayOp::Binary { op }, &[a, b], Bool, 1);
        self.array(
            ArrayOp::Select,
            &[mask, x, no],
            dtype,
            self.known[x].bound.max(SMALL),
        )
    }

    /// Small numbers in a type that can hold this bound.
    pub fn with_room(&mut self, x: usize, bound: usize) -> (usize, DataType) {
        let x = self.small(x);
        let wide = self.pick(&[Float32, Int32]);
        let x = if bound as i64 > largest(self.known[x].dtype) {
            self.cast(x, wide)
        } else {
            x
        };
        (x, self.known[x].dtype)
    }

    fn reduction(&mut self, x: usize) -> usize {
        let shape = self.shape_of(x);
        let axis = self.below(shape.len());
        let axes: Vec<_> = (0..shape.len())
            .filter(|&other| other == axis || self.below(3) == 0)
            .collect();
        let is_empty = self.numbers[x].is_empty();
        let op = if is_empty {
            ReduceOp::Sum
        } else {
            self.pick(&[ReduceOp::Sum, ReduceOp::Max, ReduceOp::Min])
        };
        let bound = axes
            .iter()
            .map(|&axis| shape[axis].max(1))
            .product::<usize>()
            * SMALL as usize;
        let (x, dtype) = self.with_room(x, bound);
        match self.below(5) {
            0 => self.array(ArrayOp::Running { op, axis }, &[x], dtype, bound as i64),
            1 if !is_empty => self.array(ArrayOp::Argmax { axis }, &[x], Int32, shape[axis] as i64),
            _ => self.array(ArrayOp::Reduce { op, axes }, &[x], dtype, bound as i64),
        }
    }

    fn sorting(&mut self, x: usize) -> usize {
        let shape = self.shape_of(x);
        let axis = self.below(shape.len());
        if self.below(2) == 0 {
            let k = self
                .pick(&[1, 2, 5, 50, shape[axis] / 2, shape[axis]])
                .min(shape[axis]);
            return match self.below(2) {
                0 => self.view(
                    Op::Array(ArrayOp::TopK {
                        axis,
                        k,
                        gives_indices: false,
                    }),
                    x,
                ),
                _ => self.array(
                    ArrayOp::TopK {
                        axis,
                        k,
                        gives_indices: true,
                    },
                    &[x],
                    Int32,
                    shape[axis] as i64,
                ),
            };
        }
        let mut operands = vec![x];
        for _ in 0..self.below(3) {
            let (place, dtype) = (self.below(operands.len() + 1), self.pick(&TYPES));
            operands.insert(place, self.like(&shape, dtype));
        }
        let (keys, result) = (1 + self.below(operands.len()), self.below(operands.len()));
        let Known { dtype, bound } = self.known[operands[result]];
        self.array(
            ArrayOp::Sort { axis, keys, result },
            &operands,
            dtype,
            bound,
        )
    }

    fn product(&mut self, x: usize) -> usize {
        let (shape, dtype) = (self.shape_of(x), self.known[x].dtype);
        let split = self
            .below(shape.len() + 1)
            .min(shape.len().saturating_sub(1));
        let depth = shape.last().copied().unwrap_or(1);
        let batch: usize = shape[..split].iter().product();
        let rows: usize = shape[split..shape.len().saturating_sub(1)].iter().product();
        let columns = self.length(batch.max(1) * rows.max(depth));
        let right_batch = self.pick(&[batch, 1]);
        let x = self.small(x);
        let left = self.view(Op::Reshape(vec![batch, rows, depth]), x);
        let right = if self.below(2) == 0 {
            self.like(&[right_batch, depth, columns], dtype)
        } else {
            let turned = self.like(&[right_batch, columns, depth], dtype);
            self.view(Op::Transpose(vec![0, 2, 1]), turned)
        };
        let (product, Known { dtype, bound }) = self.product_of(dtype, depth);
        self.array(ArrayOp::Matmul { product }, &[left, right], dtype, bound)
    }

    /// A way to sum so many products of small numbers exactly, and what is known of the sums.
    pub fn product_of(&mut self, dtype: DataType, depth: usize) -> (Product, Known) {
        let bound = depth as i64 * SMALL * SMALL;
        let is_float = matches!(dtype, Float16 | Float32);
        let result = if bound <= largest(dtype) {
            dtype
        } else if is_float {
            Float32
        } else {
            Int32
        };
        let mut product = Product::default().result(result);
        if is_float && bound <= largest(Float16) {
            product = product.half_partials(self.below(2) == 0);
            if self.below(3) == 0 {
                product = product.rounding_to(self.pick(&[Float16, DataType::Float8F143]));
            }
        }
        (
            product,
            Known {
                dtype: result,
                bound,
            },
        )
    }

    fn rearrangement(&mut self, x: usize) -> usize {
        let mut shape = self.shape_of(x);
        let (dtype, bound) = (self.known[x].dtype, self.known[x].bound.max(SMALL));
        let axis = self.below(shape.len());
        let can_grow = 3 * self.numbers[x].len() <= self.size.most_elements;
        let mut permutation: Vec<_> = (0..shape.len()).collect();
        (0..shape.len()).for_each(|place| permutation.swap(place, self.below(place + 1)));
        match self.below(7) {
            0 => {
                let range = |&length: &usize| {
                    let start = self.below(length / 2 + 1);
                    [
                        start,
                        length - self.below((length - start) / 2 + 1),
                        self.pick(&[1, 1, 2, 3]),
                    ]
                };
                let ranges = shape.iter().map(range).collect();
                self.view(Op::Slice(ranges), x)
            }
            1 => {
                let mut shuffled: Vec<_> = permutation.iter().map(|&axis| shape[axis]).collect();
                let merged = shuffled.split_off(axis).iter().product();
                shuffled.push(merged);
                self.view(Op::Reshape(shuffled), x)
            }
            2 if can_grow => {
                shape[axis] = self.pick(&[0, 1, 2, shape[axis]]).min(shape[axis]);
                let mut parts = [x, self.like(&shape, dtype)];
                parts.rotate_left(self.below(2));
                self.add(Op::Concatenate(axis), &parts, &[Known { dtype, bound }])
            }
            3 if can_grow && shape[axis] > 2 => {
                let op = ArrayOp::Pad {
                    axis,
                    edges: [(); 2].map(|()| self.pick(&[0, 1, 2, -1])),
                    between: self.pick(&[0, 0, 1]),
                };
                let value = self.like(&[], dtype);
                self.array(op, &[x, value], dtype, bound)
            }
            4 => self.view(
                Op::Array(ArrayOp::Reverse {
                    axes: permutation[axis..].into(),
                }),
                x,
            ),
            _ => self.view(Op::Transpose(permutation), x),
        }
    }

    /// The sum of shifted windows of one array.
    fn stencil(&mut self, x: usize) -> usize {
        let (shape, dtype) = (self.shape_of(x), self.known[x].dtype);
        let reaches: Vec<_> = shape
            .iter()
            .map(|&length| self.below(4).min(length / 2))
            .collect();
        let x = self.small(x);
        let shifted = |g: &mut Self| {
            let range = |(&length, &reach): (&usize, &usize)| {
                let start = g.below(reach + 1);
                [start, length - reach + start, 1]
            };
            let ranges = shape.iter().zip(&reaches).map(range).collect();
            g.view(Op::Slice(ranges), x)
        };
        let mut sum = shifted(self);
        for terms in 2..=4 {
            let more = shifted(self);
            sum = self.array(
                ArrayOp::Binary { op: BinaryOp::Sub },
                &[sum, more],
                dtype,
                terms * SMALL,
            );
        }
        sum
    }

    /// Indices that go all over a length, and some that go past it.
    fn indices(&mut self, shape: &[usize], length: usize) -> usize {
        let [coarse, fine] = [(); 2].map(|()| self.like(shape, Int32));
        let step = length as i64 / SMALL;
        let factor = self.number(step, Int32);
        let coarse = self.array(
            ArrayOp::Binary { op: BinaryOp::Mul },
            &[coarse, factor],
            Int32,
            step * SMALL,
        );
        self.array(
            ArrayOp::Binary { op: BinaryOp::Add },
            &[coarse, fine],
            Int32,
            step * SMALL + SMALL,
        )
    }

    fn table(&mut self, x: usize) -> usize {
        let mut shape = self.shape_of(x);
        let is_batched = shape.get(1).is_some_and(|&rows| rows > 0) && self.below(2) == 0;
        let axis = usize::from(is_batched);
        let count = self.length(self.numbers[x].len() / shape[axis]);
        let indices = self.indices(&[&shape[..axis], &[count]].concat(), shape[axis]);
        if self.below(2) == 0 {
            let op = if is_batched {
                ArrayOp::TakeInBatches
            } else {
                ArrayOp::Take
            };
            return self.array(op, &[x, indices], self.known[x].dtype, self.known[x].bound);
        }
        let bound = (count + 1) * SMALL as usize;
        let (x, dtype) = self.with_room(x, bound);
        shape[axis] = count;
        let updates = self.like(&shape, dtype);
        let op = self.pick(&[ScatterOp::Replace, ScatterOp::Add, ScatterOp::Max]);
        let op = if is_batched {
            ArrayOp::ScatterInBatches { op }
        } else {
            ArrayOp::Scatter { op }
        };
        self.array(op, &[x, indices, updates], dtype, bound as i64)
    }

    fn window(&mut self, x: usize) -> usize {
        let (whole, dtype, bound) = (
            self.shape_of(x),
            self.known[x].dtype,
            self.known[x].bound.max(SMALL),
        );
        let shape: Vec<_> = whole
            .iter()
            .map(|&length| self.pick(&[length, length, length / 2, length.min(1)]))
            .collect();
        let start = |&length: &usize| match self.below(3) {
            0 => self.number(length as i64 / 3, Int32),
            _ => self.indices(&[], length),
        };
        let starts: Vec<_> = whole.iter().map(start).collect();
        if self.below(2) == 0 {
            return self.array(
                ArrayOp::DynamicSlice { shape },
                &[&[x], &starts[..]].concat(),
                dtype,
                bound,
            );
        }
        let update = self.like(&shape, dtype);
        self.array(
            ArrayOp::DynamicUpdateSlice,
            &[&[x, update], &starts[..]].concat(),
            dtype,
            bound,
        )
    }

    fn other(&mut self, x: usize) -> usize {
        let (shape, dtype) = (self.shape_of(x), self.pick(&TYPES));
        let elements = self.numbers[x].len();
        match self.below(7) {
            0 => self.cast(x, dtype),
            1 => self.view(Op::Array(ArrayOp::Placed), x),
            2 => {
                let length = self.length(1);
                self.array(
                    ArrayOp::Arange {
                        dtype: Int32,
                        length,
                    },
                    &[],
                    Int32,
                    length as i64,
                )
            }
            3 => {
                let copies = self.length(elements);
                self.view(Op::Broadcast([&[copies], &shape[..]].concat()), x)
            }
            4 if (1..3000).contains(&elements) && shape.first().is_some_and(|&rows| rows < 200) => {
                let first = self.below(1000);
                self.view(Op::Put(first), x)
            }
            5 => {
                let shape = self.shape();
                self.input(&shape, dtype)
            }
            _ => {
                let op = self.pick(&[UnaryOp::Neg, UnaryOp::Abs]);
                self.view(Op::Array(ArrayOp::Unary { op }), x)
            }
        }
    }
}
