//! Random programs of array operations, and a plain evaluator for them.
//!
//! Every value is whole numbers that its type holds exactly, so any order of summing gives the same result.

mod check;
mod evaluate;
mod generate;
mod generate_blocks;
mod generate_ops;
mod generate_windows;
mod record;
mod windows;

use ndarray::ArrayD;
use quartile_sim::DataType;
use quartile_sim::array::ArrayOp;

pub use self::check::{Outcome, check_generated};
pub use self::generate::Size;

type Numbers = ArrayD<i64>;

#[derive(Clone, Debug)]
enum Op {
    Input(usize),
    Constant(Numbers, DataType),
    Array(ArrayOp),
    Windowed(windows::Windowed),
    /// A start, a limit and a stride for each axis.
    Slice(Vec<[usize; 3]>),
    Reshape(Vec<usize>),
    Transpose(Vec<usize>),
    Concatenate(usize),
    Broadcast(Vec<usize>),
    /// Each index of the first axis on a tile, from this one on.
    Put(usize),
    /// The operands are those carried, and then those sliced.
    Scan {
        count: usize,
        carried: usize,
        reverse: bool,
        body: Block,
    },
    /// It goes on while its first operand is above 0.
    While(Block),
    Switch(Vec<Block>),
}

/// Values are numbered in the order in which they are made. Those of a block go when it ends.
#[derive(Clone, Debug)]
struct Step {
    op: Op,
    operands: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
struct Block {
    steps: Vec<Step>,
    outputs: Vec<usize>,
}

#[derive(Clone, Debug)]
struct Input {
    numbers: Numbers,
    dtype: DataType,
    is_resident: bool,
}

#[derive(Debug)]
struct Program {
    inputs: Vec<Input>,
    /// Its outputs are the program's, and then the next values of the inputs that are `updated`.
    main: Block,
    updated: Vec<usize>,
    /// Of all its values together, at four for each.
    bytes: usize,
}
