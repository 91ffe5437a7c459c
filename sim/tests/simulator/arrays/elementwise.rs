use quartile_sim::fp8::{Format, Overflow};
use quartile_sim::ndarray::{Array1, Axis, Zip, arr1, arr2};
use quartile_sim::vertex::{BinaryOp, UnaryOp};
use quartile_sim::{DataType, Graph, Session};

use super::{Pair, Trial, for_each_shape};
use crate::{Test, assert_fails};

#[test]
fn operands_broadcast_along_any_axes() -> Test {
    for_each_shape(1, |trial, shape, dtype| {
        let thinned = || -> Vec<usize> {
            let kept = &shape[trial.below(shape.len() + 1) / 2..];
            kept.iter()
                .map(|&length| [length, 1][trial.below(2)])
                .collect()
        };
        for shapes in [
            [shape.into(), shape.into()],
            [shape.into(), thinned()],
            [thinned(), shape.into()],
            [thinned(), thinned()],
        ] {
            let Pair(a, x) = trial.draw(&shapes[0], dtype, -9..9)?;
            let Pair(b, y) = trial.draw(&shapes[1], dtype, -9..9)?;
            let difference = &x - &y;
            trial.expect(
                format!("{shapes:?} {dtype} -"),
                a.sub(b)?,
                difference.clone(),
            )?;
            let x = x.broadcast(difference.shape()).unwrap();
            let chosen = Zip::from(&x)
                .and(&difference)
                .map_collect(|&x, &difference| if difference < 0.0 { 2.0 * x } else { 5.0 });
            trial.expect(
                format!("{shapes:?} {dtype} select"),
                a.binary(BinaryOp::Lt, b)?.select(a.mul(2)?, 5)?,
                chosen,
            )?;
        }
        Ok(())
    })
}

#[test]
fn reverse_pad_and_iota() -> Test {
    for_each_shape(2, |trial, shape, dtype| {
        let Pair(array, numbers) = trial.draw(shape, dtype, -99..99)?;
        for (axis, &length) in shape.iter().enumerate() {
            let mut reversed = numbers.clone();
            reversed.invert_axis(Axis(axis));
            trial.expect(
                format!("{shape:?} reversed along {axis}"),
                array.reverse(axis)?,
                reversed,
            )?;

            let mut longer = shape.to_vec();
            longer[axis] += 2;
            let padded = super::Numbers::from_shape_fn(longer, |mut at| {
                let is_inside = (3..length + 3).contains(&at[axis]);
                at[axis] = at[axis].saturating_sub(3);
                if is_inside { numbers[at] } else { 7.0 }
            });
            trial.expect(
                format!("{shape:?} padded along {axis}"),
                array.pad(axis, [3, -1], 7)?.mul(1)?,
                padded,
            )?;
            trial.expect(
                "iota",
                trial.graph.arange(DataType::Int32, length)?,
                Array1::range(0.0, length as f32, 1.0).into_dyn(),
            )?;
        }
        Ok(())
    })
}

#[test]
fn nan_passes_through_max_min_and_sign_and_narrow_integers_keep_their_width() -> Test {
    let trial = Trial::new(0);
    let of = |numbers: [f32; 3]| arr1(&numbers).into_dyn();
    let x = trial.given(of([f32::NAN, -2.0, 3.0]), DataType::Float16)?.0;
    trial.expect("max", x.binary(BinaryOp::Max, 0)?, of([f32::NAN, 0.0, 3.0]))?;
    trial.expect(
        "min",
        x.reverse(0)?.binary(BinaryOp::Min, x)?,
        of([f32::NAN, -2.0, f32::NAN]),
    )?;
    trial.expect("sign", x.unary(UnaryOp::Sign)?, of([f32::NAN, -1.0, 1.0]))?;
    let bytes = trial.given(of([-1.0, 100.0, -128.0]), DataType::Int8)?.0;
    trial.expect("sum", bytes.add(100)?, of([99.0, -56.0, -28.0]))?;
    trial.expect(
        "shift",
        bytes.binary(BinaryOp::ShiftRightLogical, 1)?,
        of([127.0, 50.0, 64.0]),
    )?;
    trial.expect("bits", bytes.unary(UnaryOp::Popcount)?, of([8.0, 3.0, 1.0]))?;
    trial.check()
}

#[test]
fn fp8_casts_round_at_their_scale() -> Test {
    let trial = Trial::new(0);
    let x = trial
        .given(arr1(&[1000.0, -250.0, 3.0]).into_dyn(), DataType::Float32)?
        .0;
    let scale = trial.graph.variable("scale", -4)?.array();
    let codes = x.pow2scale_cast_to_fp8(scale, Format::F143, Overflow::Nan)?;
    let back = codes
        .reverse(0)?
        .pow2scale_cast_from_fp8(scale.unary(UnaryOp::Neg)?, DataType::Float16)?;
    trial.expect("scaled", back, arr1(&[3.0, -256.0, 1024.0]).into_dyn())?;
    trial.expect(
        "plain",
        x.cast(DataType::Float8E4M3Fn)?.mul(1.5)?,
        arr1(&[f32::NAN, -384.0, 4.5]).into_dyn(),
    )?;
    trial.check()
}

#[test]
fn softmax_layer_norm_and_gelu() -> Test {
    let graph = Graph::new();
    let x = graph
        .variable("x", [[0.0, 3_f32.ln()], [1000.0, 1000.0], [-6.0, 1.0]])?
        .array();
    x.softmax(1)?.store("softmax")?;
    x.layer_norm(1e-12)?.store("normal")?;
    x.gelu()?.store("gelu")?;
    let outputs = Session::new(&graph)?.run([])?;
    let expected = [
        (
            "softmax",
            [[0.25, 0.75], [0.5, 0.5], [9.110_512e-4, 0.999_088_94]],
        ),
        ("normal", [[-1.0, 1.0], [0.0, 0.0], [-1.0, 1.0]]),
        (
            "gelu",
            [
                [0.0, 0.949_235_5],
                [1000.0, 1000.0],
                [-5.919_526e-9, 0.841_344_7],
            ],
        ),
    ];
    for (name, expected) in expected {
        let found = outputs.array::<f32>(name)?;
        let is_near = found
            .iter()
            .zip(&arr2::<f32, 2>(&expected))
            .all(|(a, b)| (a - b).abs() <= 1e-5 * b.abs());
        assert!(is_near, "{name}: {found}");
    }
    Ok(())
}

#[test]
fn mistakes_are_named() -> Test {
    let graph = Graph::new();
    let x = graph.variable("x", [[1, 2, 3]])?.array();
    let y = graph.variable("y", [1, 2])?.array();
    assert_fails(x.add(y), &["[1, 3] and [2]", "broadcast"]);
    assert_fails(x.add(0.5), &["int32 cannot hold 0.5"]);
    assert_fails(x.add(x.cast(DataType::Float32)?), &["cast one of them"]);
    assert_fails(x.argmax(2), &["has no axis 2"]);
    assert_fails(x.matmul(y), &["inner lengths differ"]);
    assert_fails(
        x.take(y.cast(DataType::Float16)?),
        &["indices must be integers"],
    );
    assert_fails(x.pad(1, [-2, -2], 0), &["cannot remove"]);
    assert_fails(
        x.add(Graph::new().variable("z", 1)?.array()).map(drop),
        &["another graph"],
    );
    Ok(())
}
