//! Sorting. The generated programs try shapes and ties; these are the values that those cannot hold.

use quartile_sim::DataType::{Float16, Float32};
use quartile_sim::ndarray::{Array1, arr1};
use quartile_sim::{Graph, Session};

use super::Trial;
use crate::Test;

#[test]
fn zeros_are_equal_and_nan_is_the_largest() -> Test {
    let trial = Trial::new(0);
    let vector = |numbers: &[f32]| arr1(numbers).into_dyn();
    let numbers = vector(&[
        0.0,
        f32::NAN,
        -0.0,
        f32::INFINITY,
        -2.0,
        f32::NAN,
        0.0,
        f32::NEG_INFINITY,
    ]);
    for dtype in [Float32, Float16] {
        let x = trial.given(numbers.clone(), dtype)?.0;
        trial.expect(
            "order",
            x.argsort(0)?,
            vector(&[7.0, 4.0, 0.0, 2.0, 6.0, 3.0, 1.0, 5.0]),
        )?;
        let [values, indices] = x.mul(1)?.top_k(6, 0)?;
        trial.expect(
            "values",
            values,
            vector(&[f32::NAN, f32::NAN, f32::INFINITY, 0.0, 0.0, 0.0]),
        )?;
        // Here −0 is below +0, as it is in JAX.
        trial.expect("indices", indices, vector(&[1.0, 5.0, 3.0, 0.0, 6.0, 2.0]))?;
    }
    trial.check()
}

#[test]
fn a_long_row_uses_the_chip_and_its_top_costs_far_less() -> Test {
    let mut random = fastrand::Rng::with_seed(2);
    let mut numbers =
        Vec::from_iter((0..50_021).map(|_| random.u32(..) | random.u32(..) | random.u32(..)));
    numbers[..9].fill(u32::MAX);
    let run = |k: Option<usize>| -> quartile_sim::Result<_> {
        let graph = Graph::new();
        let x = graph.variable("x", Array1::from(numbers.clone()))?.array();
        k.map_or(x.sort(0), |k| Ok(x.top_k(k, 0)?[0]))?.store("y")?;
        let session = Session::new(&graph)?;
        Ok((
            session.run([])?.get("y")?.to_vec::<u32>()?,
            session.report(),
        ))
    };
    let ((sorted, whole), (top, part)) = (run(None)?, run(Some(50))?);
    numbers.sort_unstable();
    assert_eq!(sorted, numbers);
    assert!(top.iter().eq(numbers.iter().rev().take(50)));
    assert!(
        whole.tiles.len() > 1000 && 3 * part.cycles.total < whole.cycles.total,
        "{whole}{part}"
    );
    Ok(())
}
