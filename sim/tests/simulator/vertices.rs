//! Every vertex family, on values that can be worked out by hand or with the standard library.

use quartile_sim::half::f16;
use quartile_sim::ndarray::{Array, Array2};
use quartile_sim::vertex::{BinaryOp, ReduceOp, ScatterOp, UnaryOp};
use quartile_sim::{DataType, Error, FaultKind, Graph, RunOptions, Session, Tensor, TensorType};

use crate::{Test, assert_fails, elements, row, value};

fn halves<const N: usize>(values: [f32; N]) -> [f16; N] {
    values.map(f16::from_f32)
}

#[test]
fn unary_operations_on_floats() -> Test {
    use UnaryOp::*;
    type Function = fn(f64) -> f64;
    let references: [(UnaryOp, Function); 20] = [
        (Abs, f64::abs),
        (Neg, |x| -x),
        (Sign, f64::signum),
        (Ceil, f64::ceil),
        (Floor, f64::floor),
        (Round, f64::round),
        (Sqrt, f64::sqrt),
        (Rsqrt, |x| x.powf(-0.5)),
        (Cbrt, f64::cbrt),
        (Exp, f64::exp),
        (Expm1, f64::exp_m1),
        (Log, f64::ln),
        (Log1p, f64::ln_1p),
        (Sin, f64::sin),
        (Cos, f64::cos),
        (Tan, f64::tan),
        (Asin, f64::asin),
        (Tanh, f64::tanh),
        (Square, |x| x * x),
        (Inverse, f64::recip),
    ];
    // Longer than one block of `f16`.
    let inputs: Vec<f32> = [0.5, -0.25, 2.5, -1.5, 0.875].repeat(60);
    for ((op, reference), (dtype, tolerance)) in references.into_iter().flat_map(|case| {
        [
            (case, (DataType::Float32, 2e-7)),
            (case, (DataType::Float16, 5e-4)),
        ]
    }) {
        let graph = Graph::new();
        let x = row(&graph, &inputs)?.convert(dtype)?;
        for result in [x.unary(op)?].into_iter().chain(x.unary_in_place(op)) {
            for (got, &x) in elements::<f32>(result.convert(DataType::Float32)?)?
                .into_iter()
                .zip(&inputs)
            {
                let expected = reference(x.into());
                assert!(
                    (f64::from(got) / expected - 1.0).abs() < tolerance
                        || f64::from(got) == expected
                        || (got.is_nan() && expected.is_nan()),
                    "{op:?}({x}) = {got}"
                );
            }
        }
    }
    let graph = Graph::new();
    assert!((elements::<f32>(row(&graph, [1.0])?.unary(Erf)?)?[0] - 0.842_700_8).abs() < 1e-7);
    let edges = row(&graph, [f32::NAN, -0.0, f32::NEG_INFINITY])?;
    assert_eq!(
        elements::<bool>(edges.unary(IsFinite)?)?,
        [false, true, false]
    );
    assert_eq!(
        elements::<u32>(edges.unary(Sign)?.bitcast(DataType::Uint32)?)?,
        [0, 0, (-1.0_f32).to_bits()]
    );
    Ok(())
}

#[test]
fn abs_and_neg_change_only_the_sign_bit_and_arithmetic_gives_one_nan() -> Test {
    let graph = Graph::new();
    let singles =
        row(&graph, [0xffc0_1234_u32, 0x7f80_0001, 0x8000_0000])?.bitcast(DataType::Float32)?;
    let halves = row(&graph, [0xfe12_u16, 0x7c01, 0x8000])?.bitcast(DataType::Float16)?;
    for (op, single_bits, half_bits) in [
        (
            UnaryOp::Abs,
            [0x7fc0_1234, 0x7f80_0001, 0],
            [0x7e12, 0x7c01, 0],
        ),
        (
            UnaryOp::Neg,
            [0x7fc0_1234, 0xff80_0001, 0],
            [0x7e12, 0xfc01, 0],
        ),
        (
            UnaryOp::Floor,
            [u32::MAX, u32::MAX, 0x8000_0000],
            [u16::MAX, u16::MAX, 0x8000],
        ),
    ] {
        for apply in [Tensor::unary, Tensor::unary_in_place] {
            assert_eq!(
                elements::<u32>(apply(singles, op)?.bitcast(DataType::Uint32)?)?,
                single_bits,
                "{op:?}"
            );
            assert_eq!(
                elements::<u16>(apply(halves, op)?.bitcast(DataType::Uint16)?)?,
                half_bits,
                "{op:?}"
            );
        }
    }
    Ok(())
}

#[test]
fn integers_wrap_and_follow_jax_where_the_chip_is_undefined() -> Test {
    use BinaryOp::*;
    let graph = Graph::new();
    let (a, b) = (
        row(&graph, [-7, i32::MIN, 5, -1])?,
        row(&graph, [2, -1, 0, 32])?,
    );
    for (op, expected) in [
        (Add, [-5, i32::MAX, 5, 31]),
        (Sub, [-9, i32::MIN + 1, 5, -33]),
        (Mul, [-14, i32::MIN, 0, -32]),
        (Div, [-3, i32::MIN, -1, 0]),
        (Rem, [-1, 0, 5, -1]),
        (Max, [2, -1, 5, 32]),
        (Min, [-7, i32::MIN, 0, -1]),
        (ShiftLeft, [-28, 0, 5, 0]),
        (ShiftRightLogical, [0x3fff_fffe, 0, 5, 0]),
        (ShiftRightArithmetic, [-2, -1, 5, -1]),
    ] {
        for result in [a.binary(op, b)?]
            .into_iter()
            .chain(a.binary_in_place(op, b))
        {
            assert_eq!(elements::<i32>(result)?, expected, "{op:?}");
        }
    }
    assert_eq!(
        elements::<i32>(a.unary(UnaryOp::Abs)?)?,
        [7, i32::MIN, 5, 1]
    );
    assert_eq!(
        elements::<i32>(a.unary(UnaryOp::Popcount)?)?,
        [30, 1, 2, 32]
    );
    Ok(())
}

#[test]
fn binary_operations_on_floats() -> Test {
    use BinaryOp::*;
    let graph = Graph::new();
    let (a, b) = (
        row(&graph, [-7.0, 2.0, 4.0, f32::NAN])?,
        row(&graph, [2.0, 2.0, 0.5, 1.0])?,
    );
    for (op, expected) in [
        (Div, [-3.5, 1.0, 8.0]),
        (Rem, [-1.0, 0.0, 0.0]),
        (Pow, [49.0, 4.0, 2.0]),
        (Sub, [-9.0, 0.0, 3.5]),
    ] {
        assert_eq!(elements::<f32>(a.binary(op, b)?)?[..3], expected, "{op:?}");
    }
    assert_eq!(elements::<f32>(a.binary(Max, b)?)?, [2.0, 2.0, 4.0, 1.0]);
    assert_eq!(
        elements::<f32>(a.binary(Atan2, b)?)?[1],
        std::f32::consts::FRAC_PI_4
    );
    for (op, expected) in [
        (Eq, "0100"),
        (Ne, "1011"),
        (Lt, "1000"),
        (Le, "1100"),
        (Gt, "0010"),
        (Ge, "0110"),
    ] {
        assert_eq!(
            elements::<bool>(a.binary(op, b)?)?,
            expected.chars().map(|bit| bit == '1').collect::<Vec<_>>(),
            "{op:?}"
        );
    }
    Ok(())
}

#[test]
fn f16_rounds_at_each_step_and_saturates_unless_asked_for_nan() -> Test {
    let graph = Graph::new();
    let sum = row(&graph, halves([2048.0, 60000.0, -60000.0, f32::INFINITY]))?
        .add(row(&graph, halves([1.0, 60000.0, -5520.0, 1.0]))?)?;
    sum.store("sum")?;
    let session = Session::new(&graph)?;
    assert_eq!(
        session.run([])?.get("sum")?.to_vec::<f16>()?,
        halves([2048.0, 65504.0, -65504.0, f32::INFINITY])
    );
    let strict = session
        .run_with([], &RunOptions::default().f16_overflow_is_nan(true))?
        .get("sum")?
        .to_vec::<f16>()?;
    assert_eq!(
        strict.iter().map(|x| x.is_nan()).collect::<Vec<_>>(),
        [false, true, true, false]
    );
    Ok(())
}

#[test]
fn casts_truncate_wrap_and_reinterpret() -> Test {
    let graph = Graph::new();
    let (floats, integers) = (
        row(&graph, [-2.9, 1e20, f32::NAN, 0.0])?,
        row(&graph, [-1, 300, 16_777_217, 0])?,
    );
    assert_eq!(
        elements::<i32>(floats.convert(DataType::Int32)?)?,
        [-2, i32::MAX, 0, 0]
    );
    assert_eq!(
        elements::<bool>(floats.convert(DataType::Bool)?)?,
        [true, true, true, false]
    );
    assert_eq!(
        elements::<u8>(integers.convert(DataType::Uint8)?)?,
        [255, 44, 1, 0]
    );
    assert_eq!(
        elements::<f32>(integers.cast(DataType::Float32)?)?,
        [-1.0, 300.0, 16_777_216.0, 0.0]
    );
    assert_eq!(
        elements::<u32>(integers.bitcast(DataType::Uint32)?)?[0],
        u32::MAX
    );
    assert_eq!(
        value(integers.copy()?.reshape_rows(&[2, 2])?)?,
        quartile_sim::HostTensor::new([[[-1, 300], [16_777_217, 0]]])?
    );
    Ok(())
}

#[test]
fn select_clamp_scaled_add_fill_and_iota() -> Test {
    let graph = Graph::new();
    let (a, b, c) = (
        row(&graph, [1, 5, 9])?,
        row(&graph, [2, 6, 2])?,
        row(&graph, [4, 3, 7])?,
    );
    assert_eq!(
        elements::<i32>(row(&graph, [true, false, true])?.select(a, b)?)?,
        [1, 6, 9]
    );
    assert_eq!(
        elements::<i32>(a.clamp(b, c)?)?,
        [2, 3, 7],
        "the high bound wins where they cross"
    );
    assert_eq!(
        elements::<i32>(a.scaled_add(b, row(&graph, 10)?)?)?,
        [21, 65, 29]
    );
    assert_eq!(
        elements::<i32>(a.scaled_sub(b, row(&graph, [2])?)?)?,
        [-3, -7, 5]
    );
    assert_eq!(
        elements::<f16>(graph.fill(TensorType::new(DataType::Float16, &[2]), -3, [1])?)?,
        halves([-3.0; 2])
    );
    assert_eq!(
        elements::<u32>(graph.fill(TensorType::new(DataType::Uint32, &[]), u32::MAX, [1])?)?,
        [u32::MAX]
    );
    assert_eq!(
        elements::<u32>(graph.iota(DataType::Uint32, 3, [4, 4])?)?,
        [0, 1, 2, 0, 1, 2]
    );
    Ok(())
}

#[test]
fn reductions_and_running_results() -> Test {
    use ReduceOp::*;
    let graph = Graph::new();
    let x = row(&graph, [[3, -1, 4], [2, 2, -5]])?;
    for (op, rows, running) in [
        (Sum, [6, -1], [3, 2, 6]),
        (Product, [-12, -20], [3, -3, -12]),
        (Min, [-1, -5], [3, -1, -1]),
        (Max, [4, 2], [3, 3, 4]),
    ] {
        assert_eq!(elements::<i32>(x.reduce(op, 1)?)?, rows);
        assert_eq!(
            elements::<i32>(row(&graph, [3, -1, 4])?.cumulative(op)?)?,
            running
        );
    }
    let flags = row(&graph, [[true, false], [true, true], [false, false]])?;
    assert_eq!(
        (
            elements(flags.reduce(And, 1)?)?,
            elements(flags.reduce(Or, 1)?)?
        ),
        (vec![false, true, false], vec![true, true, false])
    );
    let long = row(&graph, Array::range(1.0_f32, 1001.0, 1.0))?;
    assert_eq!(
        (
            elements(long.reduce(Sum, 1)?)?,
            elements(long.reduce(Max, 1)?)?
        ),
        (vec![500_500_f32], vec![1000_f32])
    );
    assert_eq!(
        elements::<f16>(row(&graph, vec![f16::ONE; 3000])?.reduce(Sum, 1)?)?,
        halves([3000.0]),
        "a sum held in f16 stops at 2048"
    );
    Ok(())
}

#[test]
fn gathers_and_scatters_skip_rows_out_of_range_with_a_warning() -> Test {
    let graph = Graph::new();
    let (indices, updates) = (
        row(&graph, [[2_u32], [0], [3], [2]])?,
        row(&graph, [4, 0, 9, 2])?,
    );
    assert_eq!(
        elements::<i32>(row(&graph, [[1, 2], [3, 4], [5, 6]])?.take(indices)?)?,
        [5, 6, 1, 2, 0, 0, 5, 6]
    );
    let warnings = Session::new(&graph)?.run([])?.warnings().to_vec();
    assert!(
        matches!(&warnings[..], [only] if only.contains("gather") && only.contains("1 row") && only.contains("tile 0")),
        "{warnings:?}"
    );
    use ScatterOp::*;
    for (op, expected) in [
        (Replace, [0, 7, 2]),
        (Add, [1, 7, 9]),
        (Mul, [0, 7, 24]),
        (Max, [1, 7, 4]),
        (Min, [0, 7, 2]),
    ] {
        assert_eq!(
            elements::<i32>(row(&graph, [1, 7, 3])?.scatter(op, indices, updates)?)?,
            expected,
            "{op:?}"
        );
    }
    Ok(())
}

#[test]
fn products_on_the_matrix_unit() -> Test {
    use DataType::{Float16, Float32};
    for (operand, result, depth) in [
        (Float32, Float32, 8),
        (Float16, Float32, 16),
        (Float16, Float16, 16),
    ] {
        let matrix = |rows, seed| {
            Array2::from_shape_fn((rows, depth), |(i, k)| {
                ((i * seed + k * k) % 7) as f32 - 3.0
            })
        };
        let (graph, x, weights) = (Graph::new(), matrix(7, 2), matrix(24, 5));
        let placed = |data| row(&graph, data)?.convert(operand);
        let product = placed(x.view().into_dyn())?
            .matrix_unit_product(placed(weights.view().into_dyn())?, result)?;
        assert_eq!(
            elements::<f32>(product.convert(Float32)?)?,
            x.dot(&weights.t()).iter().copied().collect::<Vec<_>>()
        );
        let dot = placed(x.row(1).into_dyn())?.dot(placed(weights.row(2).into_dyn())?, result)?;
        assert_eq!(
            elements::<f32>(dot.convert(Float32)?)?,
            [x.row(1).dot(&weights.row(2))]
        );
    }
    Ok(())
}

#[test]
fn rotation_and_householder_vertices() -> Test {
    let graph = Graph::new();
    let (a, b) = (
        row(&graph, [1.0, 2.0, 3.0, 4.0])?,
        row(&graph, [1.0, 0.0, -1.0, 2.0])?,
    );
    let [c, d] = row(&graph, [2.0, 3.0])?.rotate(a, b)?;
    assert_eq!(
        (elements(c)?, elements(d)?),
        (vec![-1_f32, 4.0, 9.0, 2.0], vec![5_f32, 6.0, 7.0, 16.0])
    );
    assert_eq!(
        elements::<f32>(a.dot_partials(b)?)?,
        [1.0, 0.0, -3.0, 8.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    );

    // From index 2 the column is (3, 4), of norm 5.
    let pivot = row(&graph, 2)?;
    for [v, scale] in [
        a.qr_correction_vector(b, 2)?,
        a.hessenberg_correction_vector(b, pivot)?,
    ] {
        assert_eq!(
            (elements(v)?, elements(scale)?),
            (vec![0_f32, 0.0, 8.0, 4.0], vec![2_f32 / 80.0])
        );
    }
    let (v, scales) = (
        row(&graph, [1.0, -1.0])?,
        [row(&graph, 2.0)?, row(&graph, [5.0])?],
    );
    for updated in [
        a.qr_row_update(v, scales, 2)?,
        a.hessenberg_row_update(v, scales, pivot)?,
    ] {
        assert_eq!(elements::<f32>(updated)?, [1.0, 2.0, -7.0, 14.0]);
    }
    assert_fails(a.qr_row_update(v, scales, 1), &["`start_idx` is 1", "even"]);
    let Err(Error::Fault(fault)) = value(a.hessenberg_correction_vector(b, row(&graph, 77)?)?[0])
    else {
        panic!("no fault")
    };
    assert!(
        fault.kind == FaultKind::Vertex
            && fault.tile == Some(0)
            && fault.to_string().contains("`cidx` is 77")
    );
    Ok(())
}

#[test]
fn jacobi_vertices() -> Test {
    let graph = Graph::new();
    let close = |tensor, expected: &[f32]| -> Test {
        let got = elements::<f32>(tensor)?;
        assert!(
            got.len() == expected.len()
                && got.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5),
            "{got:?}"
        );
        Ok(())
    };
    // [[2, 12], [12, 9]] has eigenvalues −7 and 18, and the rotation (0.8, 0.6).
    close(
        row(&graph, [0_u32, 1])?
            .jacobi_schur(row(&graph, [2.0, 12.0])?, row(&graph, [12.0, 9.0])?)?,
        &[0.8, 0.6],
    )?;
    let column = |index: u32, entries: [f32; 4]| {
        row(
            &graph,
            [&[f32::from_bits(index), 0.0], &entries[..]].concat(),
        )
    };
    let (p, q) = (
        column(1, [12.0, 9.0, 0.0, 5.0])?,
        column(0, [2.0, 12.0, 5.0, 0.0])?,
    );
    let [indices, rotation, new_p, new_q] = p.jacobi_first_step(q)?;
    assert_eq!(
        (
            elements(indices)?,
            elements::<u32>(new_p.bitcast(DataType::Uint32)?)?[0]
        ),
        (vec![0_u32, 1], 1)
    );
    close(new_q, &[0.0, 0.0, -7.0, 0.0, 4.0, -3.0])?;
    close(new_p, &[0.0, 0.0, 0.0, 18.0, 3.0, 4.0])?;
    close(
        rotation.jacobi_eigenvectors([p, q])?[1],
        &[0.0, 0.0, -5.6, 4.2, 4.0, -3.0],
    )?;

    let (rotations, own) = (row(&graph, [[0.5, 0.5], [0.0, 1.0]])?, row(&graph, 0_u32)?);
    let [rotations, new_p, _] =
        rotations.jacobi_second_step(row(&graph, [[0_u32, 1], [2, 3], [0, 0]])?, own, [p, q])?;
    close(rotations, &[1.0, 0.0, 0.0, 1.0])?;
    close(new_p, &[0.0, 0.0, 12.0, 9.0, -5.0, 0.0])?;
    assert_fails(
        value(column(4, [0.0; 4])?.jacobi_first_step(q)?[0]),
        &["index 4", "below 4"],
    );
    Ok(())
}

#[test]
fn the_second_jacobi_step_has_a_valid_worker_table_at_every_size() -> Test {
    for size in (4..300).step_by(2) {
        let graph = Graph::new();
        let (column, pairs) = (
            row(&graph, vec![0.0; size + 2])?,
            row(&graph, vec![[0_u32; 2]; size / 2 + 1])?,
        );
        let results = row(&graph, vec![[0.0; 2]; size / 2])?.jacobi_second_step(
            pairs,
            row(&graph, 0_u32)?,
            [column; 2],
        )?;
        assert_eq!(results[1].shape(), [1, size + 2]);
    }
    Ok(())
}

#[test]
fn random_numbers_have_their_distributions() -> Test {
    let graph = Graph::new();
    let moments = |tensor: quartile_sim::Tensor| -> quartile_sim::Result<[f64; 5]> {
        let x = value(tensor.convert(DataType::Float32)?)?
            .to_array::<f32>()?
            .mapv(f64::from);
        let (mean, deviation) = (x.mean().unwrap(), x.std(0.0));
        let kurtosis = ((&x - mean) / deviation).powi(4).mean().unwrap();
        Ok([
            mean,
            deviation,
            kurtosis,
            x.fold(f64::MAX, |a, &b| a.min(b)),
            x.fold(f64::MIN, |a, &b| a.max(b)),
        ])
    };
    let near = |got: &[f64], expected: &[f64]| {
        assert!(
            got.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.05),
            "{got:?}"
        )
    };
    for ty in [DataType::Float32, DataType::Float16].map(|dtype| TensorType::new(dtype, &[20_001]))
    {
        near(
            &moments(graph.random_uniform(ty.clone(), 1.0, 4.0, 0..8)?)?,
            &[1.0, 4.0 / 12_f64.sqrt(), 1.8, -1.0, 3.0],
        );
        // A sum of twelve uniform draws has a kurtosis of 3 − 1.2/12.
        near(
            &moments(graph.random_normal(ty, -1.0, 2.0, 0..8)?)?,
            &[-1.0, 2.0, 2.9],
        );
    }
    near(
        &moments(graph.random_integers(20_001, 10, 6, 0..8)?)?,
        &[12.5, (35_f64 / 12.0).sqrt(), 1.731, 10.0, 15.0],
    );
    Ok(())
}

#[test]
fn each_worker_runs_xoroshiro128aox_from_its_seed() -> Test {
    let graph = Graph::new();
    let first = elements::<u32>(graph.hardware_seeds([0, 1])?)?;
    assert_eq!(
        first.iter().collect::<std::collections::HashSet<_>>().len(),
        48,
        "no two workers start alike"
    );
    assert_eq!(
        first,
        elements::<u32>(graph.hardware_seeds([0, 1])?)?,
        "nor does a second run differ"
    );

    // With a = 3 and b = w + 4, the output is x ^ (y << 1 | y << 2) for x = a ^ b and y = a & b.
    row(
        &graph,
        std::array::from_fn::<_, 6, _>(|worker| [3, 0, worker as u32 + 4, 0]),
    )?
    .set_hardware_seeds()?;
    assert_eq!(
        elements::<i32>(graph.random_integers(6, 0, 0, [0])?)?,
        [7, 0, 6 ^ 6, 0, 5 ^ 12, 0]
    );
    let seeds = elements::<u32>(graph.hardware_seeds([0])?)?;
    assert_eq!(
        (&seeds[..4], &seeds[12..16]),
        (&[7 ^ 7 << 14, 3 << 23, 0, 7 << 4][..], &[3, 0, 7, 0][..])
    );
    Ok(())
}

#[test]
fn logic_works_on_bits_and_on_bools() -> Test {
    let graph = Graph::new();
    let a = row(&graph, [0b1100, -1])?;
    let b = row(&graph, [0b1010, 5])?;
    assert_eq!(
        elements::<i32>(a.binary(BinaryOp::BitwiseAnd, b)?)?,
        [0b1000, 5]
    );
    assert_eq!(
        elements::<i32>(a.binary(BinaryOp::BitwiseOr, b)?)?,
        [0b1110, -1]
    );
    assert_eq!(
        elements::<i32>(a.binary(BinaryOp::BitwiseXor, b)?)?,
        [0b0110, -6]
    );
    assert_eq!(elements::<i32>(a.unary(UnaryOp::BitwiseNot)?)?, [-13, 0]);

    let p = row(&graph, [true, true, false, false])?;
    let q = row(&graph, [true, false, true, false])?;
    assert_eq!(
        elements::<bool>(p.binary(BinaryOp::LogicalAnd, q)?)?,
        [true, false, false, false]
    );
    assert_eq!(
        elements::<bool>(p.binary(BinaryOp::LogicalOr, q)?)?,
        [true, true, true, false]
    );
    assert_eq!(
        elements::<bool>(q.unary(UnaryOp::LogicalNot)?)?,
        [false, true, false, true]
    );
    Ok(())
}

#[test]
fn ties_can_go_to_even_and_the_sigmoid_reaches_its_limits() -> Test {
    let graph = Graph::new();
    let ties = row(&graph, [0.5, 1.5, 2.5, -3.5, 2.51])?.unary(UnaryOp::RoundEven)?;
    assert_eq!(elements::<f32>(ties)?, [0.0, 2.0, 2.0, -4.0, 3.0]);
    let logistic = row(&graph, [-200.0, 0.0, 200.0])?.unary(UnaryOp::Sigmoid)?;
    assert_eq!(elements::<f32>(logistic)?, [0.0, 0.5, 1.0]);
    Ok(())
}
