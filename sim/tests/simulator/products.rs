//! The matrix unit in groups, the sum of its partials, and whole products that use both.

use quartile_sim::half::f16;
use quartile_sim::ndarray::{Array2, Array3, Array4, ArrayD};
use quartile_sim::vertex::Equation;
use quartile_sim::{
    DataType, Device, Graph, Result, RunOptions, Session, Tensor, TensorType, linalg,
};

use crate::{Test, elements, report, row, unsent};

use DataType::{Float16, Float32};

/// A call as Poplar makes it, on `[depth groups, rows, depth]` and `[depth groups, column groups, columns, depth]`.
pub fn in_groups<'g>(x: Tensor<'g>, weights: Tensor<'g>, partial: DataType) -> Result<Tensor<'g>> {
    let [_, in_depth, in_columns, columns, depth] = weights.shape()[..] else {
        unreachable!()
    };
    let rows = x.shape()[2];
    let (types, stride) = match (x.dtype(), partial) {
        (Float32, _) => ("float,float,true,false,16,2", 2),
        (_, Float32) => ("half,float,true,false,8,4", 2),
        _ => ("half,half,true,false,16,4", 4),
    };
    let units = |length: usize, dtype: DataType| (length * dtype.size().unwrap() / 8) as u16;
    let share = rows.div_ceil(6);
    let worklists = (0..6).flat_map(|worker| {
        let first = (worker * share).min(rows);
        let count = share.min(rows - first) as u16;
        [
            first as u16 * units(columns, partial),
            count.wrapping_sub(3),
            first as u16 * units(depth, x.dtype()),
        ]
    });
    let equation = Equation::new(format!("poplin::ConvPartial1x1Out<{types},false>"))
        .label("in_groups")
        .input("in", x.row_type())
        .rows("in", rows * depth)
        .input("weights", weights.row_type())
        .rows("weights", columns * depth)
        .constant("worklists", &[18], &worklists.collect::<Vec<_>>())
        .output(
            "out",
            TensorType::new(partial, &[in_columns, rows, columns]),
        )
        .rows("out", rows * columns)
        .int("numConvGroupsM1", 0)
        .int("numInGroups", in_depth as i32)
        .int("numOutGroupsM1", in_columns as i32 - 1)
        .int("outChansPerGroup", columns as i32)
        .int("inChansPerGroup", depth as i32)
        .int("transformedInStride", 1)
        .int("transformedOutStride", stride);
    x.graph().tile_map(equation, &[x, weights]).map(|[out]| out)
}

pub fn sum_of_partials(partials: Tensor<'_>) -> Result<Tensor<'_>> {
    let [_, count, length] = partials.shape()[..] else {
        unreachable!()
    };
    let equation = Equation::new("poplin::ReduceAdd<half,half,false,false>")
        .label("sum_of_partials")
        .input("partials", partials.row_type())
        .rows("partials", length)
        .output("out", TensorType::new(Float16, &[length]))
        .int("numPartials", count as i32)
        .int("numElems", length as i32);
    partials
        .graph()
        .tile_map(equation, &[partials])
        .map(|[out]| out)
}

fn as_half(value: f32) -> f32 {
    f16::from_f32(value.clamp(-65504.0, 65504.0)).to_f32()
}

#[test]
fn each_form_sums_in_order_and_half_partials_round_and_saturate_after_each_group() -> Test {
    let mut random = fastrand::Rng::with_seed(5);
    for (operand, partial, depth, columns) in [
        (Float32, Float32, 8, 16),
        (Float16, Float32, 16, 8),
        (Float16, Float16, 16, 16),
    ] {
        for (rows, in_depth, in_columns, size) in
            [(1, 1, 1, 1.0), (19, 3, 3, 1.0), (12, 5, 2, 500.0)]
        {
            let mut draw = || {
                let value = size * (random.f32() - 0.5);
                if operand == Float16 {
                    as_half(value)
                } else {
                    value
                }
            };
            let x = Array3::from_shape_simple_fn((in_depth, rows, depth), &mut draw);
            let weights =
                Array4::from_shape_simple_fn((in_depth, in_columns, columns, depth), &mut draw);
            let expected = Array3::from_shape_fn((in_columns, rows, columns), |(o, r, c)| {
                (0..in_depth).fold(0.0, |sum: f32, g| {
                    let sum = (0..depth).fold(sum, |sum, k| {
                        sum + x[[g, r, k]] * weights[[g, in_columns - 1 - o, c, k]]
                    });
                    if partial == Float16 {
                        as_half(sum)
                    } else {
                        sum
                    }
                })
            });

            let graph = Graph::new();
            let out = in_groups(
                row(&graph, &x)?.convert(operand)?,
                row(&graph, &weights)?.convert(operand)?,
                partial,
            )?;
            out.convert(Float32)?
                .unplaced()
                .reshape(expected.shape())?
                .store("y")?;
            for portable in [false, true] {
                let outputs = Session::new(&graph)?
                    .run_with([], &RunOptions::default().portable(portable))?;
                assert_eq!(
                    outputs.array::<f32>("y")?,
                    expected.clone().into_dyn(),
                    "{operand} {partial} {rows}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn a_call_in_groups_costs_what_the_vendors_formula_gives() -> Test {
    let graph = Graph::new();
    let on_tile = |shape: &[usize]| unsent(&graph, shape)?.cast(Float16)?.put_replicated([0]);
    in_groups(
        on_tile(&[20, 293, 16])?,
        on_tile(&[20, 8, 16, 16])?,
        Float16,
    )?;
    // 116 + 33 · 19 + 8 · (20 · 89 + 6 · 214 + 19 · 6 · 215)
    assert_eq!(report(&graph)?.cycles.total, 221_335);
    Ok(())
}

#[test]
fn partials_are_summed_in_float32_and_rounded_once() -> Test {
    let graph = Graph::new();
    let partials = ArrayD::from_shape_fn(vec![5, 300], |at| if at[0] == 0 { 2048.0 } else { 1.0 });
    let sums = sum_of_partials(row(&graph, &partials)?.convert(Float16)?)?;
    assert_eq!(elements::<f32>(sums.convert(Float32)?)?, [2052.0; 300]);
    Ok(())
}

#[test]
fn products_are_exact_however_they_are_split() -> Test {
    // In turn: over depth, over everything, and over time, as the weights do not fit on two tiles at once.
    for ([rows, columns, depth], tiles) in
        [([3, 5, 3001], 40), ([67, 131, 517], 97), ([5, 801, 700], 2)]
    {
        let mut random = fastrand::Rng::with_seed(rows as u64);
        let mut matrix =
            |length| Array2::from_shape_simple_fn((length, depth), || random.i8(-9..9) as f32);
        let (x, weights) = (matrix(rows), matrix(columns));
        let graph = Graph::new();
        let half = |name, data: &Array2<f32>| graph.variable(name, data.mapv(f16::from_f32));
        let product = linalg::matmul(half("x", &x)?, half("weights", &weights)?, 0..tiles)?;
        assert!(elements::<f32>(product)?.iter().eq(&x.dot(&weights.t())));
    }
    Ok(())
}

#[test]
fn large_products_fit_and_reach_half_the_peak_of_float_partials() -> Test {
    for size in [2048, 4096] {
        let graph = Graph::new();
        let matrix = |name| {
            graph.host_load(
                graph.h2d_stream(name, Float16, &[size, size])?,
                &format!("{name}, loaded"),
            )
        };
        linalg::matmul(matrix("x")?, matrix("weights")?, 0..1472)?.store("y")?;
        let report = Session::on(&graph, Device::Gc200)?.report();
        let at_peak = 2 * size.pow(3) as u64 / (64 * 1472);
        assert!(report.fits && report.warnings.is_empty(), "{report:#}");
        assert!(
            (at_peak..2 * at_peak).contains(&report.cycles.total),
            "{report:#}"
        );
    }
    Ok(())
}

fn in_fp8(a: [[f32; 2]; 2], b: [[f32; 2]; 2]) -> quartile_sim::Result<Vec<f32>> {
    let graph = Graph::new();
    let [a, b] = [
        graph.variable("a", a)?.array(),
        graph.variable("b", b)?.array(),
    ];
    let product = quartile_sim::array::Product::default().rounding_to(DataType::Float8F143);
    a.matmul_with(b, product)?.store("y")?;
    Session::new(&graph)?.run([])?.get("y")?.to_vec()
}

#[test]
fn an_fp8_product_is_as_exact_at_any_scale() -> Test {
    let matrix =
        |exponent: i32| [[1.0, 2.0], [3.0, -4.0]].map(|row| row.map(|x| x * 2_f32.powi(exponent)));
    for (left, right) in [
        (0, 0),
        (-47, 0),
        (40, 40),
        (-62, -62),
        (-110, 115),
        (61, 61),
    ] {
        let expected = [7.0, -6.0, -9.0, 22.0].map(|x| x * 2_f32.powi(left + right));
        assert_eq!(
            in_fp8(matrix(left), matrix(right))?,
            expected,
            "{left} {right}"
        );
    }
    Ok(())
}

#[test]
fn in_an_fp8_product_a_value_that_is_not_finite_spoils_only_its_row() -> Test {
    for bad in [f32::INFINITY, f32::NAN] {
        let y = in_fp8([[bad, 1.0], [1.0, 2.0]], [[1.0; 2]; 2])?;
        assert!(
            !y[0].is_finite() && !y[1].is_finite() && y[2..] == [3.0; 2],
            "{y:?}"
        );
    }
    Ok(())
}
