//! The generator's state, and the ways in which it comes by a value of a wanted type.

use arbitrary::Unstructured;
use quartile_sim::DataType::{self, Float16, Float32, Int8, Int32};
use quartile_sim::array::ArrayOp;
use quartile_sim::vertex::BinaryOp;

use super::{Block, Input, Numbers, Op, Program, Step, evaluate};

/// No input passes this, and any value can be brought within it.
pub const SMALL: i64 = 4;
pub const TYPES: [DataType; 4] = [Float32, Float16, Int32, Int8];

/// How large programs are, and on how many tiles they are placed.
pub struct Size {
    pub(super) most_elements: usize,
    pub(super) lengths: &'static [usize],
    pub(super) tiles: &'static [usize],
}

impl Size {
    /// Quick, with every awkward length.
    pub const SMALL: Self = Self {
        most_elements: 3000,
        lengths: &[0, 1, 1, 2, 3, 4, 5, 7, 8, 13, 16, 33, 67, 130, 1031],
        tiles: &[3, 16, 61, 1472],
    };
    /// Enough for all the tiles.
    pub const LARGE: Self = Self {
        most_elements: 400_000,
        lengths: &[1, 2, 3, 7, 32, 67, 130, 257, 600, 1481, 5003],
        tiles: &[1472],
    };
    /// Few tiles that are nearly full, so that operations are split over time.
    pub const CROWDED: Self = Self {
        most_elements: 200_000,
        lengths: &[1, 3, 16, 67, 257, 400, 600, 1481, 5003],
        tiles: &[3, 4, 7],
    };
}

/// A value as it is the first time that it is made. No later one passes its bound.
#[derive(Clone)]
pub struct Known {
    pub dtype: DataType,
    pub bound: i64,
}

pub struct Generator<'a> {
    choices: Unstructured<'a>,
    pub size: &'a Size,
    pub inputs: Vec<Input>,
    pub numbers: Vec<Numbers>,
    pub known: Vec<Known>,
    pub steps: Vec<Step>,
    pub depth: usize,
    bytes: usize,
}

/// Up to here a type holds every whole number.
pub fn largest(dtype: DataType) -> i64 {
    match dtype {
        Int8 => 127,
        Float16 => 2048,
        _ => 1 << 24,
    }
}

pub(super) fn program<'a>(choices: Unstructured<'a>, size: &'a Size) -> Program {
    let mut g = Generator {
        choices,
        size,
        inputs: Vec::new(),
        numbers: Vec::new(),
        known: Vec::new(),
        steps: Vec::new(),
        depth: 0,
        bytes: 0,
    };
    let (shape, dtype) = (g.shape(), g.pick(&TYPES));
    g.input(&shape, dtype);
    let count = 1 + g.below(10);
    g.operations(count);
    let mut outputs = vec![g.known.len() - 1, g.any()];
    let mut updated = Vec::new();
    for index in 0..g.inputs.len() {
        let Input {
            numbers,
            dtype,
            is_resident,
        } = g.inputs[index].clone();
        if is_resident && g.below(2) == 0 {
            outputs.push(g.like(numbers.shape(), dtype));
            updated.push(index);
        }
    }
    Program {
        inputs: g.inputs,
        main: Block {
            steps: g.steps,
            outputs,
        },
        updated,
        bytes: g.bytes,
    }
}

impl Generator<'_> {
    pub fn below(&mut self, end: usize) -> usize {
        self.choices.choose_index(end).unwrap_or(0)
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// A length that keeps so many elements, times it, within the size.
    pub fn length(&mut self, others: usize) -> usize {
        self.pick(self.size.lengths)
            .min((self.size.most_elements / others.max(1)).max(1))
    }

    pub fn shape(&mut self) -> Vec<usize> {
        let mut shape = Vec::new();
        for _ in 0..self.pick(&[2, 1, 2, 3, 3, 0, 4, 6]) {
            let (length, place) = (
                self.length(shape.iter().map(|&length: &usize| length.max(1)).product()),
                self.below(shape.len() + 1),
            );
            shape.insert(place, length);
        }
        shape
    }

    pub fn shape_of(&self, x: usize) -> Vec<usize> {
        self.numbers[x].shape().into()
    }

    /// Adds a step, and returns the number of its first result.
    pub fn add(&mut self, op: Op, operands: &[usize], results: &[Known]) -> usize {
        let given = operands.iter().map(|&x| self.numbers[x].clone()).collect();
        let inputs: Vec<_> = self
            .inputs
            .iter()
            .map(|input| input.numbers.clone())
            .collect();
        let numbers = evaluate::step(&op, given, &self.numbers, &inputs);
        self.bytes += 4 * numbers.iter().map(|numbers| numbers.len()).sum::<usize>();
        self.numbers.extend(numbers);
        self.known.extend_from_slice(results);
        self.steps.push(Step {
            op,
            operands: operands.into(),
        });
        self.known.len() - results.len()
    }

    /// A step whose result has only elements of its first operand.
    pub fn view(&mut self, op: Op, x: usize) -> usize {
        self.add(op, &[x], &[self.known[x].clone()])
    }

    pub fn array(&mut self, op: ArrayOp, operands: &[usize], dtype: DataType, bound: i64) -> usize {
        assert!(
            bound <= largest(dtype),
            "{op:?} may give {bound} in {dtype}"
        );
        self.add(Op::Array(op), operands, &[Known { dtype, bound }])
    }

    fn random(&mut self, shape: &[usize]) -> Numbers {
        let mut random = fastrand::Rng::with_seed(self.below(256) as u64);
        Numbers::from_shape_simple_fn(shape, || random.i64(-SMALL..=SMALL))
    }

    pub fn input(&mut self, shape: &[usize], dtype: DataType) -> usize {
        let numbers = self.random(shape);
        let known = [Known {
            dtype,
            bound: SMALL,
        }];
        let kind = self.below(5);
        if kind == 4 {
            return self.add(Op::Constant(numbers, dtype), &[], &known);
        }
        self.inputs.push(Input {
            is_resident: kind < 2 && !numbers.is_empty(),
            numbers,
            dtype,
        });
        self.add(Op::Input(self.inputs.len() - 1), &[], &known)
    }

    pub fn number(&mut self, number: i64, dtype: DataType) -> usize {
        self.add(
            Op::Constant(ndarray::arr0(number).into_dyn(), dtype),
            &[],
            &[Known {
                dtype,
                bound: number.abs(),
            }],
        )
    }

    /// Any value of numbers, and most likely a recent one.
    pub fn any(&mut self) -> usize {
        let reach = self.pick(&[1, 2, 4, usize::MAX]).min(self.known.len());
        let x = self.known.len() - 1 - self.below(reach);
        if self.known[x].dtype == DataType::Bool {
            self.cast(x, Int32)
        } else {
            x
        }
    }

    pub fn small(&mut self, x: usize) -> usize {
        let Known { dtype, bound } = self.known[x];
        if bound <= SMALL {
            return x;
        }
        let modulus = self.number(SMALL + 1, dtype);
        self.array(
            ArrayOp::Binary { op: BinaryOp::Rem },
            &[x, modulus],
            dtype,
            SMALL,
        )
    }

    pub fn cast(&mut self, x: usize, dtype: DataType) -> usize {
        let x = if self.known[x].bound > largest(dtype) {
            self.small(x)
        } else {
            x
        };
        self.array(ArrayOp::Cast { dtype }, &[x], dtype, self.known[x].bound)
    }

    /// Small numbers of this type and shape, made from some value if that can be done.
    pub fn like(&mut self, shape: &[usize], dtype: DataType) -> usize {
        let wanted: usize = shape.iter().product();
        let alike: Vec<_> = (0..self.known.len())
            .rev()
            .filter(|&x| self.numbers[x].shape() == shape)
            .take(3)
            .collect();
        let mut x = match self.below(4) {
            0 | 1 if !alike.is_empty() => self.pick(&alike),
            0 | 2 => return self.input(shape, dtype),
            _ => self.any(),
        };
        let own = self.numbers[x].len();
        if own == 0 && wanted > 0 {
            return self.input(shape, dtype);
        }
        if self.numbers[x].shape() != shape {
            let copies = wanted.div_ceil(own.max(1));
            x = self.view(Op::Reshape(vec![own]), x);
            x = self.view(Op::Broadcast(vec![copies, own]), x);
            x = self.view(Op::Reshape(vec![copies * own]), x);
            x = self.view(Op::Slice(vec![[0, wanted, 1]]), x);
            x = self.view(Op::Reshape(shape.into()), x);
        }
        let x = self.cast(x, dtype);
        self.small(x)
    }

    /// Small numbers of this type, in a shape that broadcasts to this one.
    pub fn broadcasting_to(&mut self, shape: &[usize], dtype: DataType) -> usize {
        let mut own = shape.to_vec();
        if self.below(2) == 0 {
            own.iter_mut()
                .for_each(|length| *length = self.pick(&[*length, 1]));
        }
        self.like(&own, dtype)
    }
}
