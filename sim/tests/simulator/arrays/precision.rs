//! Products in fp8: their scales, and the weights that are held as codes.

use quartile_sim::array::{Array, ArrayOp, Product};
use quartile_sim::half::f16;
use quartile_sim::ndarray::{Array2, arr2};
use quartile_sim::{
    DataType, Device, Graph, Plan, ProgramBuilder, Report, Result, Session, TensorType,
};

use crate::Test;

use DataType::{Float8F143, Float16, Float32};

fn in_fp8() -> Product {
    Product::default()
        .half_partials(true)
        .rounding_to(Float8F143)
}

fn halves<'g>(graph: &'g Graph, name: &str, numbers: &Array2<f32>) -> Result<Array<'g>> {
    Ok(graph.variable(name, numbers.mapv(f16::from_f32))?.array())
}

fn weights<'g>(graph: &'g Graph, name: &str, numbers: &Array2<f32>) -> Result<Array<'g>> {
    graph.resident_array(name, numbers.mapv(f16::from_f32))
}

/// The array as `float32`, and the report of its run.
fn run(graph: &Graph, y: Array, device: Device) -> Result<(Vec<f32>, Report)> {
    y.cast(Float32)?.store("y")?;
    let session = Session::on(graph, device)?;
    let outputs = session.run([])?;
    Ok((
        outputs.get("y")?.to_vec()?,
        session.plan().profile(&outputs)?.report(),
    ))
}

#[test]
fn a_fixed_scale_saturates_an_activation_and_leaves_a_weight_its_own() -> Test {
    for device in [Device::C600, Device::Gc200] {
        let graph = Graph::new();
        let x = halves(&graph, "x", &arr2(&[[100.0, 0.0], [0.0, 1.0]]))?;
        let w = weights(&graph, "w", &arr2(&[[1.0, 0.0], [0.0, 1024.0]]))?;
        let (y, report) = run(
            &graph,
            x.matmul_with(w, in_fp8().fixed_scales([Some(2); 2]))?,
            device,
        )?;
        assert_eq!(y, [240.0 / 4.0, 0.0, 0.0, 1024.0]);
        assert_eq!(
            report.saturated.iter().map(|step| step.count).sum::<u64>(),
            1
        );
    }
    Ok(())
}

#[test]
fn row_scales_keep_an_output_that_one_scale_would_flush() -> Test {
    let tiny = 3.0 * 2.0_f32.powi(-14);
    for (has_row_scales, kept) in [(false, 0.0), (true, 2.0 * tiny)] {
        let graph = Graph::new();
        let x = halves(&graph, "x", &Array2::ones([1, 2]))?;
        let w = weights(&graph, "w", &arr2(&[[4096.0, tiny], [4096.0, tiny]]))?;
        let (y, _) = run(
            &graph,
            x.matmul_with(w, in_fp8().row_scales(has_row_scales))?,
            Device::C600,
        )?;
        assert_eq!(y, [8192.0, kept]);
    }
    Ok(())
}

#[test]
fn sums_that_pass_float16_on_their_way_do_not_overflow() -> Test {
    let up_then_down = Array2::from_shape_fn([128, 1], |(row, _)| match row {
        0..64 => 64.0,
        127 => 0.0,
        _ => -64.0,
    });
    for device in [Device::C600, Device::Gc200] {
        for product in [
            in_fp8(),
            in_fp8().fixed_scales([Some(1); 2]),
            in_fp8().half_partials(false),
        ] {
            let graph = Graph::new();
            let x = halves(&graph, "x", &Array2::from_elem([2, 128], 64.0))?;
            let (y, report) = run(
                &graph,
                x.matmul_with(weights(&graph, "w", &up_then_down)?, product)?,
                device,
            )?;
            assert_eq!(
                (y, report.saturated.len()),
                (vec![4096.0; 2], 0),
                "{device} {product:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn an_operand_that_rounds_up_past_float16_still_counts() -> Test {
    for product in [in_fp8(), in_fp8().half_partials(false)] {
        let graph = Graph::new();
        let x = halves(&graph, "x", &arr2(&[[65504.0, 0.0], [0.0, 0.0]]))?;
        let w = halves(&graph, "w", &Array2::from_elem([2, 2], 0.25))?;
        assert_eq!(
            run(&graph, x.matmul_with(w, product)?, Device::Gc200)?.0,
            [16384.0, 16384.0, 0.0, 0.0]
        );
    }
    Ok(())
}

#[test]
fn a_value_that_feeds_three_products_is_rounded_once_and_weights_stay_fp8() -> Test {
    const SIDE: usize = 512;
    for device in [Device::C600, Device::Gc200] {
        let graph = Graph::new();
        let x = halves(&graph, "x", &Array2::ones([SIDE, SIDE]))?;
        for (name, shown) in [
            ("a", x),
            ("b", x.transpose(&[1, 0])?),
            ("c", x.reshape(&[2, SIDE / 2, SIDE])?),
        ] {
            let w = weights(&graph, name, &Array2::ones([SIDE, SIDE]))?;
            shown
                .matmul_with(w, in_fp8())?
                .store(&format!("x·{name}"))?;
        }
        let report = Session::on(&graph, device)?.report();
        assert_eq!(
            report
                .steps
                .iter()
                .filter(|step| step.vertex.contains("to_fp8"))
                .count(),
            1
        );
        assert!(
            report.memory.resident_bytes < (3 * SIDE * SIDE * 5 / 4) as u64,
            "{report:#}"
        );
    }
    Ok(())
}

#[test]
fn weights_that_fill_much_of_the_chip_are_all_held_as_fp8() -> Test {
    const LAYERS: usize = 12;
    let (mut builder, matrix) = (
        ProgramBuilder::default(),
        TensorType::new(Float16, &[4096, 4096]),
    );
    let mut x = builder.input("x", matrix.with_shape(&[1, 4096]))?;
    for layer in 0..LAYERS {
        let w = builder.resident_array(&format!("w{layer}"), matrix.clone())?;
        x = builder.array(ArrayOp::Matmul { product: in_fp8() }, &[x, w])?;
    }
    let report = Plan::new(&builder.finish(&[x])?, Device::C600)?.report();
    assert!(
        report.memory.resident_bytes < (LAYERS * matrix.bytes() * 11 / 20) as u64,
        "{report}"
    );
    Ok(())
}

#[test]
fn codes_with_scales_go_into_a_product_as_they_are() -> Test {
    // The scales are no powers of two, so a second rounding would show.
    let by_column = Array2::from_shape_fn([1, 32], |(_, column)| (2 * column + 17) as f32 / 4096.0);
    let by_row = by_column.t().to_owned();
    for (scales, is_on_unit) in [(by_column, true), (by_row, false)] {
        let graph = Graph::new();
        let codes = graph
            .resident_array("codes", Array2::from_elem([32, 32], 192.0_f32))?
            .cast(Float8F143)?;
        let w = codes
            .cast(Float32)?
            .mul(graph.resident_array("scales", &scales)?)?
            .cast(Float16)?;
        let x = halves(&graph, "x", &Array2::ones([1, 32]))?;
        let (y, report) = run(&graph, x.matmul_with(w, in_fp8())?, Device::C600)?;
        let expected =
            (Array2::from_elem([32, 32], 192.0) * &scales).sum_axis(quartile_sim::ndarray::Axis(0));
        assert_eq!(y, expected.to_vec());
        assert_eq!(
            report
                .steps
                .iter()
                .any(|step| step.vertex.contains("<quarter")),
            is_on_unit
        );
        assert_eq!(
            report
                .warnings
                .iter()
                .any(|warning| warning.contains("blocks")),
            !is_on_unit
        );
    }
    Ok(())
}

#[test]
fn a_scale_is_found_by_the_vertex_that_makes_the_operand() -> Test {
    // Unless the scale is that of the one large value, the others are flushed or it overflows.
    let mut numbers = Array2::from_elem([301, 203], 1.0 / 1024.0);
    numbers[[299, 202]] = -96.0;
    numbers[[0, 0]] = f32::NAN;
    let graph = Graph::new();
    let x = halves(&graph, "x", &numbers)?.mul(2.0)?;
    let (y, report) = run(
        &graph,
        x.matmul_with(weights(&graph, "w", &Array2::eye(203))?, in_fp8())?,
        Device::C600,
    )?;
    assert_eq!(
        y[203..],
        numbers.mapv(|x| 2.0 * x).into_raw_vec_and_offset().0[203..]
    );
    assert!(
        y[0].is_nan()
            && report
                .steps
                .iter()
                .all(|step| !step.vertex.contains("finite_abs"))
    );
    Ok(())
}
