//! The vertices that slide windows, from equations written out here.

use quartile_sim::DataType::{self, Float16, Float32, Int32, Uint32};
use quartile_sim::ndarray::{Array2, arr2};
use quartile_sim::vertex::Equation;
use quartile_sim::{Graph, Result, Session, Tensor, TensorType};

use crate::Test;

/// Sixty windows of three taps, on one axis that has one place of padding before it.
const AXIS: [(&str, i32); 7] = [
    ("length0", 61),
    ("outputs0", 60),
    ("taps0", 3),
    ("stride0", 1),
    ("dilation0", 1),
    ("spacing0", 1),
    ("before0", 1),
];

/// Each field counts up from 0, and starts again at 7.
fn run<'g>(
    graph: &'g Graph,
    name: &str,
    fields: &[(&str, DataType, usize)],
    out: TensorType,
    channels: &[(&str, i32)],
) -> Result<Tensor<'g>> {
    let mut equation = Equation::new(format!("quartile::{name}")).output("out", out);
    let mut operands = Vec::new();
    for &(field, dtype, length) in fields {
        let numbers = Array2::from_shape_fn([1, length], |(_, at)| (at % 7) as f32);
        operands.push(
            graph
                .constant(numbers)?
                .array()
                .cast(dtype)?
                .tensor()
                .put_sharded([0])?,
        );
        equation = equation.input(field, TensorType::new(dtype, &[length]));
    }
    // The box's last element and the last window are padding.
    operands.push(
        graph
            .constant(arr2(&[[0_u32, 60, 59, 3]]))?
            .put_sharded([0])?,
    );
    equation = equation.input("limits", TensorType::new(Uint32, &[4]));
    let equation = AXIS
        .iter()
        .chain(channels)
        .fold(equation, |equation, &(name, value)| {
            equation.int(name, value)
        });
    let [result] = graph.tile_map(equation, &operands)?;
    Ok(result)
}

fn on_unit(graph: &Graph) -> Result<Tensor<'_>> {
    let fields = [("in", Float16, 61 * 16), ("weights", Float16, 3 * 16 * 16)];
    let channels = [("groups", 1), ("inputs", 16), ("outputs", 16)];
    run(
        graph,
        "Convolution<unit,half,half>",
        &fields,
        TensorType::new(Float16, &[60 * 16]),
        &channels,
    )
}

fn maxima(graph: &Graph) -> Result<Tensor<'_>> {
    run(
        graph,
        "Pool<fold,max,float>",
        &[("in", Float32, 61 * 2)],
        TensorType::new(Float32, &[60 * 2]),
        &[("groups", 2)],
    )
}

pub fn every_method(graph: &Graph) -> Test {
    on_unit(graph)?;
    maxima(graph)?;
    let out = |dtype| TensorType::new(dtype, &[60 * 8]);
    for (dtype, name) in [(Float16, "half"), (Float32, "float")] {
        let fields = [("in", dtype, 61 * 8), ("weights", dtype, 3 * 8)];
        let channels = [("groups", 8), ("inputs", 1), ("outputs", 1)];
        run(
            graph,
            &format!("Convolution<direct,{name},{name}>"),
            &fields,
            out(dtype),
            &channels,
        )?;
    }
    let fields = [("in", Float16, 61 * 8), ("choices", Int32, 61 * 8)];
    run(
        graph,
        "Pool<choose,max,half>",
        &fields[..1],
        out(Int32),
        &[("groups", 8)],
    )?;
    run(
        graph,
        "Pool<route,sum,half>",
        &fields,
        out(Float16),
        &[("groups", 8)],
    )
    .map(drop)
}

#[test]
fn padding_is_passed_over_and_the_costs_are_the_vendors() -> Test {
    let graph = Graph::new();
    on_unit(&graph)?.array().cast(Float32)?.store("sums")?;
    maxima(&graph)?.store("maxima")?;
    let session = Session::new(&graph)?;
    let outputs = session.run([])?;
    let read = |window: usize| {
        (0..3).filter_map(move |tap| {
            Some((tap, (window + tap).checked_sub(1).filter(|_| window < 59)?))
        })
    };

    let sum = |at: usize| {
        let terms = read(at / 16).flat_map(|(tap, element)| {
            (0..16).map(move |input| {
                (element * 16 + input) % 7 * (((tap * 16 + at % 16) * 16 + input) % 7)
            })
        });
        terms.sum::<usize>() as f32
    };
    assert_eq!(
        outputs.get("sums")?.to_vec::<f32>()?,
        Vec::from_iter((0..960).map(sum))
    );
    let largest = |at: usize| {
        read(at / 2)
            .map(|(_, element)| ((element * 2 + at % 2) % 7) as f32)
            .fold(f32::NEG_INFINITY, f32::max)
    };
    assert_eq!(
        outputs.get("maxima")?.to_vec::<f32>()?,
        Vec::from_iter((0..120).map(largest))
    );

    let steps = session.report().steps;
    let cycles = |label| {
        steps
            .iter()
            .find(|step| step.title.contains(label))
            .map(|step| step.cycles)
    };
    // Each worker has one run of 10. Zeroing takes 270 cycles, and each of three panels 14 + 15 + 64 + 15 + 453.
    assert_eq!(
        cycles("Convolution"),
        Some(235 + 23 + 270 + 14 + 14 + 3 * 561)
    );
    assert_eq!(
        cycles("Pool"),
        Some(13 + 6 * (41 + 14 + 15 + 3 * (23 + 2 + 7 + 3 * 10)))
    );
    Ok(())
}

#[test]
fn fields_that_do_not_match_the_geometry_are_refused() {
    let graph = Graph::new();
    let short = run(
        &graph,
        "Pool<fold,max,float>",
        &[("in", Float32, 120)],
        TensorType::new(Float32, &[120]),
        &[("groups", 2)],
    );
    assert!(
        short
            .unwrap_err()
            .to_string()
            .contains("field `in` should have 122 elements")
    );
}
