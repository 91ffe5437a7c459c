//! Arrays that place themselves, held to ndarray. The data is small whole numbers, so that every sum is exact.

mod bits;
mod elementwise;
mod folds;
mod fusion;
mod placement;
mod precision;
mod products;
mod residents;
mod sorting;
mod tables;
mod windows;

use fastrand::Rng;
use quartile_sim::array::Array;
use quartile_sim::ndarray::{ArrayD, IxDyn};
use quartile_sim::{DataType, Device, Graph, Result, Session};

use crate::Test;

type Numbers = ArrayD<f32>;

/// Scalars, lengths of 1, primes, empty arrays, long rows, and more rows than there are tiles.
const SHAPES: [&[usize]; 12] = [
    &[],
    &[1],
    &[7],
    &[0],
    &[3, 0, 2],
    &[1, 1, 5],
    &[13, 1, 11],
    &[2, 3, 5, 7],
    &[3, 1021],
    &[1481, 3],
    &[1499, 67],
    &[5003],
];

const TYPES: [DataType; 4] = [
    DataType::Float32,
    DataType::Float16,
    DataType::Int32,
    DataType::Int8,
];

/// A graph, and what each of its outputs should be.
struct Trial {
    graph: Graph,
    random: std::cell::RefCell<Rng>,
    expected: std::cell::RefCell<Vec<(String, Numbers)>>,
}

/// An array, and the numbers in it.
#[derive(Clone)]
struct Pair<'g>(Array<'g>, Numbers);

impl Trial {
    fn new(seed: u64) -> Self {
        Self {
            graph: Graph::new(),
            random: Rng::with_seed(seed).into(),
            expected: Default::default(),
        }
    }

    fn below(&self, end: usize) -> usize {
        self.random.borrow_mut().usize(..end)
    }

    fn given(&self, numbers: Numbers, dtype: DataType) -> Result<Pair<'_>> {
        let name = format!("input {}", self.graph.variables().len());
        Ok(Pair(
            self.graph.variable(&name, &numbers)?.array().cast(dtype)?,
            numbers,
        ))
    }

    /// Whole numbers in a range. They may be on the host, on tiles, or a transposed view of what is.
    fn draw(
        &self,
        shape: &[usize],
        dtype: DataType,
        range: std::ops::Range<i32>,
    ) -> Result<Pair<'_>> {
        let numbers = ArrayD::from_shape_simple_fn(IxDyn(shape), || {
            self.random.borrow_mut().i32(range.clone()) as f32
        });
        Ok(match self.below(3) {
            0 => self.given(numbers, dtype)?,
            1 => Pair(self.given(numbers.clone(), dtype)?.0.placed()?, numbers),
            _ => {
                let backwards: Vec<_> = (0..shape.len()).rev().collect();
                let other_way = self.given(numbers.t().to_owned(), dtype)?.0.placed()?;
                Pair(other_way.transpose(&backwards)?, numbers)
            }
        })
    }

    fn expect(&self, what: impl std::fmt::Display, array: Array, expected: Numbers) -> Test {
        let mut all = self.expected.borrow_mut();
        let name = format!("{}: {what}", all.len());
        array.cast(DataType::Float32)?.store(&name)?;
        all.push((name, expected));
        Ok(())
    }

    fn check(&self) -> Test {
        self.check_on(Device::default())
    }

    fn check_on(&self, device: Device) -> Test {
        let session = Session::on(&self.graph, device)?;
        assert_eq!(session.report().host.steps, 0);
        let outputs = session.run([])?;
        for (name, expected) in self.expected.borrow().iter() {
            let found = outputs.array::<f32>(name)?;
            let agree = |(a, b): (&f32, &f32)| a == b || a.is_nan() && b.is_nan();
            let is_right =
                found.shape() == expected.shape() && found.iter().zip(expected).all(agree);
            assert!(is_right, "{name}: {found} is not {expected}");
        }
        Ok(())
    }
}

/// Runs a trial for each shape, with a data type that goes round.
fn for_each_shape(seed: u64, mut build: impl FnMut(&Trial, &[usize], DataType) -> Test) -> Test {
    let rounds = if cfg!(debug_assertions) {
        1
    } else {
        TYPES.len()
    };
    for round in 0..rounds {
        for (index, shape) in SHAPES.into_iter().enumerate() {
            let trial = Trial::new(seed + (round * SHAPES.len() + index) as u64);
            build(
                &trial,
                shape,
                TYPES[(seed as usize + round + index) % TYPES.len()],
            )?;
            trial.check()?;
        }
    }
    Ok(())
}

/// What a whole number becomes in a type: integers wrap, and `float16` rounds.
fn held(value: f32, dtype: DataType) -> f32 {
    match dtype {
        DataType::Int8 => f32::from(value as i64 as i8),
        DataType::Float16 => quartile_sim::half::f16::from_f32(value).to_f32(),
        _ => value,
    }
}
