//! Random valid programs, and a plain evaluator for them that knows nothing of tiles or memory.

mod check;
mod evaluate;
mod generate;
mod generate_blocks;
mod print;

use ndarray::ArrayD;

pub use self::check::{Reached, check_generated, check_sized};
pub use self::generate::Size;

/// An unsigned integer type, by its bits, and a shape.
#[derive(Clone, Debug, PartialEq)]
struct Type {
    bits: u32,
    shape: Vec<usize>,
}

#[derive(Clone, Copy, Debug)]
enum Arithmetic {
    Add,
    Subtract,
    Multiply,
}

#[derive(Clone, Debug)]
enum Op {
    Put {
        tiles: Vec<i32>,
        replicated: bool,
    },
    Gather {
        indices: Vec<usize>,
        previous: Vec<i32>,
        tiles: Vec<i32>,
    },
    Barrier {
        tiles: Vec<Vec<i32>>,
    },
    /// On the host if it has no tiles.
    Constant {
        data: ArrayD<u32>,
        tiles: Option<Vec<i32>>,
    },
    Slice {
        ranges: Vec<[usize; 3]>,
    },
    Reshape,
    Transpose {
        permutation: Vec<usize>,
    },
    Concatenate {
        axis: usize,
    },
    Broadcast {
        axes: Vec<usize>,
    },
    Cast,
    Binary {
        arithmetic: Arithmetic,
        in_place: bool,
        tiles: Vec<i32>,
    },
    ScaledAdd {
        tiles: Vec<i32>,
    },
    Square {
        tiles: Vec<i32>,
    },
    RowMaximum {
        tiles: Vec<i32>,
    },
    /// An equation with no vertex, which may change the width of the elements.
    Reinterpret {
        tiles: Vec<i32>,
    },
    /// A user's vertex that adds one, and whose time depends on its data.
    Successor {
        tiles: Vec<i32>,
    },
    /// A host function that flips every bit of each operand.
    Host,
    /// The number of the pass, in a loop that has one.
    PassNumber,
    Repeat(Repeat),
    While {
        condition: Block,
        body: Block,
    },
    Switch {
        branches: Vec<Block>,
    },
}

/// The operands are those carried, those sliced and those fixed. The body gives those carried and those stacked.
#[derive(Clone, Debug)]
struct Repeat {
    count: usize,
    carried: usize,
    sliced: usize,
    reverse: bool,
    number_tiles: Option<Vec<i32>>,
    body: Block,
}

#[derive(Clone, Debug)]
struct Step {
    op: Op,
    operands: Vec<usize>,
    results: Vec<usize>,
}

/// Values are numbered within their block, inputs first.
#[derive(Clone, Debug, Default)]
struct Block {
    types: Vec<Type>,
    inputs: usize,
    steps: Vec<Step>,
    outputs: Vec<usize>,
}

/// An input that stays on its tiles, and the value that it becomes.
#[derive(Clone, Debug)]
struct Resident {
    input: usize,
    tiles: Vec<i32>,
    becomes: Option<usize>,
}

#[derive(Clone, Debug)]
struct Generated {
    main: Block,
    residents: Vec<Resident>,
    /// A value that the run is asked for besides.
    kept: usize,
    /// Whether the program ends by reading the cycle counter.
    reads_clock: bool,
    poison: bool,
}
