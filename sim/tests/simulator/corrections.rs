//! What PopLibs' own code does at the edges: its values, its cycles, and the sizes that it cannot take.

use quartile_sim::fp8::{Format, Overflow};
use quartile_sim::half::f16;
use quartile_sim::ndarray::Array2;
use quartile_sim::vertex::{BinaryOp, ReduceOp, UnaryOp};
use quartile_sim::{DataType, Device, Graph, Result, Session, Tensor, TensorType};

use crate::{Test, elements, report};

fn row_of<'g>(graph: &'g Graph, dtype: DataType, shape: &[usize]) -> Result<Tensor<'g>> {
    graph.fill(TensorType::new(dtype, shape), 1, [0])
}

/// The cycles of the last step that `build` adds.
fn cycles_on(device: Device, build: impl Fn(&Graph) -> Result<Tensor<'_>>) -> Result<u64> {
    let graph = Graph::new();
    build(&graph)?.store("y")?;
    let steps = Session::on(&graph, device)?.report().steps;
    Ok(steps.last().map_or(0, |step| step.cycles))
}

fn warnings(build: impl Fn(&Graph) -> Result<Tensor<'_>>) -> Result<String> {
    let graph = Graph::new();
    build(&graph)?.store("y")?;
    Session::new(&graph)?.run([])?;
    Ok(report(&graph)?.warnings.join("\n"))
}

#[test]
fn the_extremes_of_floats_start_from_infinity_but_those_of_halves_do_not() -> Test {
    for length in [1, 70] {
        for (op, start) in [
            (ReduceOp::Max, f32::NEG_INFINITY),
            (ReduceOp::Min, f32::INFINITY),
        ] {
            let graph = Graph::new();
            let singles = graph.constant_sharded(Array2::from_elem((1, length), start), [0])?;
            assert_eq!(elements::<f32>(singles.reduce(op, 1)?)?, [start]);
            let graph = Graph::new();
            let halves = graph
                .constant_sharded(Array2::from_elem((1, length), f16::from_f32(start)), [0])?;
            assert_eq!(
                elements::<f16>(halves.reduce(op, 1)?)?,
                [f16::from_f32(65504_f32.copysign(start))]
            );
        }
    }
    Ok(())
}

#[test]
fn a_dot_product_of_halves_is_rounded_once() -> Test {
    let graph = Graph::new();
    let ones = row_of(&graph, DataType::Float16, &[4096])?;
    assert_eq!(
        elements::<f16>(ones.dot(ones, DataType::Float16)?)?,
        [f16::from_f32(4096.0)]
    );
    Ok(())
}

#[test]
fn integers_have_powers_and_roots() -> Test {
    let graph = Graph::new();
    let bases = graph.constant_sharded([[2, -3, 1, 0, 2, 3, -1]], [0])?;
    let powers = graph.constant_sharded([[10, 3, -1, 0, 31, 21, i32::MAX]], [0])?;
    // 3^21 is 10,460,353,203, which is 2 × 2^32 + 1,870,418,611.
    assert_eq!(
        elements::<i32>(bases.binary(BinaryOp::Pow, powers)?)?,
        [1024, -27, 0, 1, i32::MIN, 1_870_418_611, -1]
    );

    let graph = Graph::new();
    let squares = graph.constant_sharded([[0, 15, 16, -4, i32::MAX]], [0])?;
    assert_eq!(
        elements::<i32>(squares.unary(UnaryOp::Sqrt)?)?,
        [0, 3, 4, 0, 46340]
    );
    Ok(())
}

#[test]
fn squares_and_inverses_take_the_vendors_cycles() -> Test {
    use {DataType::*, UnaryOp::*};
    for (op, dtype, cycles) in [
        (Square, Float32, 6204),
        (Square, Float16, 3204),
        (Inverse, Float32, 18204),
        (Inverse, Float16, 22704),
    ] {
        assert_eq!(
            cycles_on(Device::Gc200, |graph| row_of(graph, dtype, &[6000])?
                .unary(op))?,
            cycles
        );
    }
    Ok(())
}

#[test]
fn only_a_c600_casts_to_fp8_in_hardware() -> Test {
    let cycles = |device, format, length| {
        cycles_on(device, |graph| {
            row_of(graph, DataType::Float16, &[length])?.pow2scale_cast_to_fp8(
                graph.constant(0)?,
                format,
                Overflow::Saturate,
            )
        })
    };
    assert_eq!(cycles(Device::C600, Format::F143, 592)?, 548);
    // Each worker has 48 more values, which are 12 groups of four, and a slot is six cycles.
    for (device, format, slots) in [
        (Device::C600, Format::F143, 1),
        (Device::Bow, Format::F143, 29),
        (Device::Gc200, Format::F152, 17),
    ] {
        assert_eq!(
            cycles(device, format, 576)? - cycles(device, format, 288)?,
            6 * 12 * slots
        );
    }
    Ok(())
}

#[test]
fn sizes_that_a_real_vertex_cannot_take_run_with_a_warning() -> Test {
    use DataType::{Float16, Float32};
    let product = |dtype, rows, columns| {
        let depth = if dtype == Float16 { 16 } else { 8 };
        warnings(|graph| {
            row_of(graph, dtype, &[rows, depth])?
                .matrix_unit_product(row_of(graph, dtype, &[columns, depth])?, dtype)
        })
    };
    let dot = |dtype, length| {
        warnings(|graph| row_of(graph, dtype, &[length]).and_then(|x| x.dot(x, dtype)))
    };
    let update = |start: usize| {
        warnings(|graph| {
            let [x, v, scale] = [start + 2, 2, 1].map(|length| row_of(graph, Float32, &[length]));
            x?.qr_row_update(v?, [scale?; 2], start)
        })
    };
    for silent in [
        product(Float16, 6, 2048)?,
        product(Float32, 96, 1024)?,
        dot(Float32, 65534)?,
        update(65534)?,
    ] {
        assert_eq!(silent, "");
    }
    let warned = [
        (
            product(Float16, 6, 24)?,
            "is 24, but the real vertex takes a multiple of 16",
        ),
        (
            product(Float16, 6, 2064)?,
            "is 2064, but the real vertex takes at most 2048",
        ),
        (
            product(Float32, 6, 1032)?,
            "is 1032, but the real vertex takes at most 1024",
        ),
        (
            product(Float32, 97, 1024)?,
            "430080 bytes in interleaved memory, of which a gc200 tile has 425984",
        ),
        (
            dot(Float32, 70000)?,
            "is 70000, but the real vertex takes at most 65535",
        ),
        (dot(Float16, 8)?, "two at a time"),
        (update(65536)?, "`start_idx` is 65536"),
    ];
    for (warning, words) in warned {
        assert!(warning.contains(words), "{warning}");
    }
    Ok(())
}
