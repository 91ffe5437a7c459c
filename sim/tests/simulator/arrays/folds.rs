use quartile_sim::DataType;
use quartile_sim::ndarray::{ArrayView1, Axis, arr0, arr1, arr2};
use quartile_sim::vertex::{BinaryOp, ReduceOp};

use super::{Pair, Trial, for_each_shape, held};
use crate::Test;

#[test]
fn sums_along_every_set_of_axes() -> Test {
    for_each_shape(3, |trial, shape, dtype| {
        let Pair(array, numbers) = trial.draw(shape, dtype, -5..6)?;
        for set in 0..1 << shape.len() {
            let axes: Vec<_> = (0..shape.len())
                .filter(|axis| set >> axis & 1 == 1)
                .collect();
            let sums = axes
                .iter()
                .rfold(numbers.clone(), |sums, &axis| sums.sum_axis(Axis(axis)));
            let what = format!("{shape:?} {dtype} along {axes:?}");
            trial.expect(
                what,
                array.reduce(ReduceOp::Sum, &axes)?,
                sums.mapv(|sum| held(sum, dtype)),
            )?;
        }
        Ok(())
    })
}

#[test]
fn extremes_their_indices_and_running_results() -> Test {
    for_each_shape(4, |trial, shape, dtype| {
        let Pair(array, numbers) = trial.draw(shape, dtype, -120..120)?;
        for axis in (0..shape.len()).filter(|&axis| shape[axis] > 0) {
            let what = |name| format!("{name} of {shape:?} {dtype} along {axis}");
            let least = |lane: ArrayView1<f32>| lane.fold(f32::MAX, |a, &b| a.min(b));
            trial.expect(
                what("min"),
                array.reduce(ReduceOp::Min, &[axis])?,
                numbers.map_axis(Axis(axis), least),
            )?;
            let first_least =
                |lane: ArrayView1<f32>| lane.iter().position(|&x| x == least(lane)).unwrap() as f32;
            trial.expect(
                what("argmin"),
                array.argmin(axis)?,
                numbers.map_axis(Axis(axis), first_least),
            )?;
            let any = numbers.map_axis(Axis(axis), |lane| f32::from(least(lane) < -110.0));
            trial.expect(
                what("any"),
                array
                    .binary(BinaryOp::Lt, -110)?
                    .reduce(ReduceOp::Or, &[axis])?,
                any,
            )?;

            for (op, f) in [
                (ReduceOp::Sum, std::ops::Add::add as fn(f32, f32) -> f32),
                (ReduceOp::Max, f32::max),
            ] {
                let mut running = numbers.clone();
                running.accumulate_axis_inplace(Axis(axis), |&before, own| *own = f(before, *own));
                trial.expect(
                    what("running"),
                    array.running(op, axis)?,
                    running.mapv(|x| held(x, dtype)),
                )?;
            }
        }
        Ok(())
    })
}

#[test]
fn nan_infinity_and_nothing_fold_as_in_numpy() -> Test {
    const LOW: f32 = f32::NEG_INFINITY;
    let trial = Trial::new(0);
    let x = trial
        .given(
            arr2(&[[1.0, f32::NAN, 9.0], [LOW, LOW, LOW]]).into_dyn(),
            DataType::Float16,
        )?
        .0;
    trial.expect(
        "max",
        x.reduce(ReduceOp::Max, &[1])?,
        arr1(&[f32::NAN, LOW]).into_dyn(),
    )?;
    trial.expect("argmax", x.argmax(1)?, arr1(&[1.0, 0.0]).into_dyn())?;
    let nothing = trial.graph.full(DataType::Float32, &[0], 0.0)?;
    trial.expect(
        "product",
        nothing.reduce(ReduceOp::Product, &[0])?,
        arr0(1.0).into_dyn(),
    )?;
    let ones = trial.graph.full(DataType::Float16, &[30_000], 1.0)?;
    trial.expect(
        "rounded once",
        ones.reduce(ReduceOp::Sum, &[0])?,
        arr0(30_000.0).into_dyn(),
    )?;
    trial.check()
}
