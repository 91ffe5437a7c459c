//! Random valid programs, and a plain evaluator for them that knows nothing of tiles or memory.

mod evaluate;
mod generate;
mod print;

use arbitrary::Unstructured;
use ndarray::ArrayD;
use quartile_sim::vertex::Registry;
use quartile_sim::{Conversion, DataType, Device, HostTensor, Plan, Program, RunOptions};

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
    Repeat {
        count: usize,
        body: Block,
    },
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

fn dtype(bits: u32) -> DataType {
    format!("uint{bits}").parse().unwrap()
}

/// Makes a program from these bytes, and asserts that the simulator gives what the plain evaluator does.
pub fn check_generated(bytes: &[u8]) {
    let Ok(block) = generate::program(&mut Unstructured::new(bytes)) else {
        return;
    };
    let json = print::program(&block).to_string();
    let inputs: Vec<_> = (0..block.inputs)
        .map(|index| generate::data(&block.types[index], index as u32))
        .collect();
    let expected = evaluate::block(&block, inputs.clone());

    let program = Program::from_json(&json, &Registry::default())
        .unwrap_or_else(|error| panic!("{error}\n{json}"));
    let names: Vec<_> = (0..block.inputs).map(print::name).collect();
    let typed = |index: usize| Conversion::default().dtype(dtype(block.types[index].bits));
    let tensors: Vec<_> = (0..block.inputs)
        .map(|index| {
            (
                &*names[index],
                HostTensor::convert(&inputs[index], typed(index)).unwrap(),
            )
        })
        .collect();
    let plan = Plan::new(&program, Device::Gc2).unwrap_or_else(|error| panic!("{error}\n{json}"));
    plan.verify()
        .unwrap_or_else(|error| panic!("{error}\n{json}"));
    let outputs = plan
        .run(&tensors, &RunOptions::default())
        .unwrap_or_else(|error| panic!("{error}\n{json}"));
    for (&output, expected) in block.outputs.iter().zip(expected) {
        let expected = HostTensor::convert(&expected, typed(output)).unwrap();
        assert_eq!(
            outputs.get(&print::name(output)).unwrap(),
            &expected,
            "v{output} of {json}"
        );
    }
    let report = plan.report();
    assert_eq!(
        report.cycles.compute + report.cycles.exchange + report.cycles.waiting,
        report.cycles.total,
        "{json}"
    );
    assert!(
        report.exchange.bytes_sent <= report.exchange.bytes_received,
        "{json}"
    );
    let live: u64 = report
        .memory
        .live_at_peak
        .iter()
        .map(|row| row.bytes.next_multiple_of(8))
        .sum();
    assert_eq!(live, report.memory.peak_bytes, "{json}");
}
