use quartile_sim::array::{Array, Product};
use quartile_sim::half::f16;
use quartile_sim::ndarray::{Array2, Array3, Ix2, Ix3, arr2, s};
use quartile_sim::vertex::Registry;
use quartile_sim::{
    DataType, Device, Graph, HostTensor, Plan, PlanOptions, Program, Report, Result, RunOptions,
};

use super::{Pair, Trial};
use crate::Test;

use DataType::{Float8E5M2, Float8F143, Float8F152, Float16, Float32, Int32};

fn in_half() -> Product {
    Product::default().half_partials(true)
}

fn expect_product(
    trial: &Trial,
    [batch, rows, depth, columns]: [usize; 4],
    dtype: DataType,
    product: Product,
) -> Test {
    let Pair(a, x) = trial.draw(&[batch, rows, depth], dtype, -1..2)?;
    let Pair(b, y) = trial.draw(&[batch, depth, columns], dtype, -2..3)?;
    let [x, y] = [x, y].map(|numbers| numbers.into_dimensionality::<Ix3>().unwrap());
    let mut expected = Array3::zeros((batch, rows, columns));
    for index in 0..batch {
        let matrices = s![index, .., ..];
        expected
            .slice_mut(matrices)
            .assign(&x.slice(matrices).dot(&y.slice(matrices)));
    }
    let what = format!("{batch} of {rows} by {depth} by {columns}, {dtype}, {product:?}");
    trial.expect(what, a.matmul_with(b, product)?, expected.into_dyn())
}

#[test]
fn products_of_any_shape_and_type_are_exact() -> Test {
    let shapes = [
        [1, 1, 1, 1],
        [1, 0, 3, 2],
        [2, 3, 0, 2],
        [1, 1, 701, 1],
        [1, 67, 131, 37],
        [5, 7, 33, 19],
        [1, 1499, 3, 5],
        [1, 2, 5, 1499],
        [1481, 2, 3, 2],
    ];
    let plain = Product::default();
    let kinds = [
        (Float32, plain),
        (Float16, plain),
        (Float16, in_half()),
        (Float8F143, in_half()),
        (Float8E5M2, plain),
        (Int32, plain),
        (Float32, in_half().rounding_to(Float8F152)),
    ];
    for (index, shape) in shapes.into_iter().enumerate() {
        let trial = Trial::new(index as u64);
        let is_wanted = |kind: &usize| !cfg!(debug_assertions) || (kind + index).is_multiple_of(3);
        for kind in (0..kinds.len()).filter(is_wanted) {
            expect_product(&trial, shape, kinds[kind].0, kinds[kind].1)?;
        }
        trial.check_on(Device::C600)?;
        trial.check_on(Device::Gc200)?;
    }
    Ok(())
}

#[test]
fn a_product_takes_passes_along_whichever_axis_it_must() -> Test {
    // On four tiles, each of these has one pair of lengths whose blocks would not fit beside the data.
    for [rows, columns, depth] in [
        [6001, 67, 19],
        [67, 6001, 19],
        [41, 43, 9001],
        [601, 590, 297],
    ] {
        let mut random = fastrand::Rng::with_seed(7);
        let mut matrix = |shape| Array2::from_shape_simple_fn(shape, || random.i32(-2..3) as f32);
        let (a, b) = (matrix([rows, depth]), matrix([depth, columns]));
        let graph = Graph::new();
        let half = |name, values: &Array2<f32>| graph.variable(name, values.mapv(f16::from_f32));
        let product = Product::default().result(Float32);
        half("a", &a)?
            .array()
            .matmul_with(half("b", &b)?.array(), product)?
            .store("y")?;
        let options = PlanOptions::default().array_tiles(4.try_into().unwrap());
        let plan = Plan::with_options(&graph.program()?, &options)?;
        let report = plan.report();
        let products = report
            .steps
            .iter()
            .filter(|step| step.title.starts_with("dot_general"));
        assert!(
            products.map(|step| step.runs).sum::<u64>() > 1,
            "{report:#}"
        );
        assert_eq!(report.flops.total, 2 * (rows * columns * depth) as u64);
        let inputs = [("a", &a), ("b", &b)]
            .map(|(name, values)| (name, HostTensor::new(values.mapv(f16::from_f32)).unwrap()));
        assert_eq!(
            plan.run(&inputs, &RunOptions::default())?
                .array::<f32>("y")?,
            a.dot(&b).into_dyn()
        );
    }
    Ok(())
}

#[test]
fn vectors_and_batches_broadcast_as_in_numpy() -> Test {
    let trial = Trial::new(8);
    let Pair(matrices, x) = trial.draw(&[2, 3, 4], Float32, -9..9)?;
    let Pair(vector, y) = trial.draw(&[4], Float32, -9..9)?;
    trial.expect(
        "by a vector",
        matrices.matmul(vector)?,
        (&x * &y).sum_axis(quartile_sim::ndarray::Axis(2)),
    )?;
    let Pair(vector, y) = trial.draw(&[3], Float32, -9..9)?;
    let column = y
        .to_shape((3, 1))
        .unwrap()
        .into_dimensionality::<Ix2>()
        .unwrap();
    trial.expect(
        "of a vector",
        vector.matmul(matrices)?,
        (&x * &column).sum_axis(quartile_sim::ndarray::Axis(1)),
    )?;
    trial.check()
}

fn unsent<'g>(graph: &'g Graph, dtype: DataType, shape: [usize; 2]) -> Result<Array<'g>> {
    let name = format!("stream {}", graph.tensors().len());
    Ok(graph
        .host_load(
            graph.h2d_stream(&name, dtype, &shape)?,
            &format!("{name}, loaded"),
        )?
        .array())
}

/// Compiled for a device.
fn square(size: usize, dtype: DataType, device: Device, product: Product) -> Result<Program> {
    let graph = Graph::new();
    let matrix = || unsent(&graph, dtype, [size; 2]);
    matrix()?.matmul_with(matrix()?, product)?.store("y")?;
    Ok(Plan::new(&graph.program()?, device)?.program().clone())
}

fn report_of(program: &Program, device: Device) -> Result<Report> {
    Ok(Plan::new(program, device)?.report())
}

#[test]
fn large_products_fit_reach_half_the_peak_and_get_each_operand_once() -> Test {
    for size in [2048, 4096] {
        let report = report_of(
            &square(size, Float16, Device::Gc200, in_half())?,
            Device::Gc200,
        )?;
        let flops = 2 * size.pow(3) as u64;
        let share = flops as f64 / (128 * 1472 * report.cycles.total) as f64;
        assert!(
            report.fits && report.warnings.is_empty() && share >= 0.5,
            "{report:#}"
        );
        assert!(report.flops.total == flops && (report.flops.share_of_peak - share).abs() < 1e-9);
        let bytes = 2 * 2 * size.pow(2) as u64;
        // The blocks at the lower edge arrive with their padding: 22 rows of 2048.
        assert!(
            (bytes..bytes + bytes / 50).contains(&report.host.bytes_to_tiles),
            "{report:#}"
        );
        assert!(report.exchange.bytes_sent >= bytes);
    }
    Ok(())
}

#[test]
fn only_a_c600_with_half_partials_multiplies_fp8_as_it_is() -> Test {
    let is_cast = |report: &Report| {
        report
            .warnings
            .iter()
            .any(|warning| warning.contains("cast to float16"))
    };
    let native = square(1024, Float8F143, Device::C600, in_half())?;
    let on_unit = report_of(&native, Device::C600)?;
    let in_f16 = report_of(
        &square(1024, Float16, Device::C600, in_half())?,
        Device::C600,
    )?;
    assert!(
        on_unit.warnings.is_empty() && 4 * on_unit.cycles.total < 3 * in_f16.cycles.total,
        "{on_unit:#}"
    );
    assert!(report_of(&native, Device::Bow)?.warnings[0].contains("a bow has no fp8 unit"));

    for (device, product) in [
        (Device::Gc200, in_half()),
        (Device::C600, Product::default()),
    ] {
        let program = square(64, Float8F143, device, product)?;
        let report = report_of(&program, device)?;
        assert!(is_cast(&report), "{report:#}");
        assert_eq!(
            report_of(
                &Program::from_json(program.to_json()?, &Registry::default())?,
                device
            )?,
            report
        );
    }
    Ok(())
}

#[test]
fn fp8_operands_are_scaled_on_the_unit_and_off_it() -> Test {
    for device in [Device::C600, Device::Gc200] {
        let trial = Trial::new(0);

        let a = trial.given(arr2(&[[1.0, 240.0]]).into_dyn(), Float8F143)?.0;
        let b = trial
            .given(arr2(&[[16.0], [0.5]]).into_dyn(), Float8F152)?
            .0;
        let scales = [
            trial.graph.variable("scale", -5)?.array(),
            trial.graph.full(Int32, &[], 2.0)?,
        ];
        trial.expect(
            "given",
            a.matmul_fp8(b, scales, in_half())?,
            arr2(&[[17.0]]).into_dyn(),
        )?;

        // In four significant bits, 17 is 16 and 19 is 20, at any scale.
        let tiny = 0.5_f32.powi(20);
        let a = trial
            .given(arr2(&[[17.0 * tiny, tiny]]).into_dyn(), Float32)?
            .0;
        let b = trial
            .given(arr2(&[[1024.0], [19.0 * 1024.0]]).into_dyn(), Float32)?
            .0;
        trial.expect(
            "found",
            a.matmul_with(b, in_half().rounding_to(Float8F143))?,
            arr2(&[[36.0 / 1024.0]]).into_dyn(),
        )?;
        trial.check_on(device)?;
    }
    Ok(())
}

#[test]
fn attention_shares_its_input_and_transposes_nothing() -> Test {
    use quartile_sim::report::Cause;
    let graph = Graph::new();
    let x = unsent(&graph, Float16, [1024, 256])?.placed()?;
    let by_head = || {
        x.matmul_with(unsent(&graph, Float16, [256, 256])?, in_half())?
            .reshape(&[8, 128, 4, 64])?
            .transpose(&[0, 2, 1, 3])
    };
    let (query, key, value) = (by_head()?, by_head()?, by_head()?);
    let scores = query.matmul_with(key.transpose(&[0, 1, 3, 2])?, in_half())?;
    scores.matmul_with(value, in_half())?.store("y")?;
    let report = report_of(&graph.program()?, Device::Gc200)?;
    let count = |cause| {
        report
            .implicit_moves
            .iter()
            .filter(|moved| moved.cause == cause)
            .count()
    };
    assert_eq!(
        (count(Cause::SubWord), count(Cause::Operand)),
        (0, 9),
        "{report:#}"
    );
    Ok(())
}
