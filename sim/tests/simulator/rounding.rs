//! Stochastic rounding as an option of a run.

use std::num::NonZeroUsize;

use quartile_sim::array::Product;
use quartile_sim::fp8::{Format, Overflow};
use quartile_sim::half::f16;
use quartile_sim::ndarray::Array2;
use quartile_sim::vertex::BinaryOp;
use quartile_sim::{DataType, Graph, Result, RunOptions, Session};

use crate::Test;
use crate::command::Folder;

fn stochastic(seed: u64) -> RunOptions {
    RunOptions::default().stochastic_rounding(seed)
}

fn result(graph: &Graph, options: &RunOptions) -> Result<Vec<f64>> {
    let outputs = Session::new(graph)?.run_with([], options)?;
    Ok(outputs
        .get("y")?
        .to_vec::<f16>()?
        .into_iter()
        .map(f64::from)
        .collect())
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn a_sum_that_stalls_at_nearest_goes_on() -> Test {
    let graph = Graph::new();
    let start = graph.constant_replicated([f16::from_f32(2048.0); 4], 0..16)?;
    let term = graph.constant_replicated([f16::from_f32(0.5); 4], 0..16)?;
    let [sums, _] = graph.repeat(1000, [start, term], |[sum, term]| {
        Ok([sum.binary_in_place(BinaryOp::Add, term)?, term])
    })?;
    sums.store("y")?;
    assert_eq!(result(&graph, &RunOptions::default())?, [2048.0; 64]);

    // Each pass adds 2 with a chance of a quarter, so the mean of 64 sums has a standard deviation of 3.4.
    let sums = result(&graph, &stochastic(1))?;
    assert!((mean(&sums) - 2548.0).abs() < 17.0, "{sums:?}");
    assert_ne!(sums[..4], sums[4..8], "each tile has its own draws");

    let folder = Folder::new();
    graph.save(folder.path("sum"))?;
    folder.expect(
        "run sum/program.json --rounding stochastic --seed 1 --out y.npz",
        0,
        &[],
    );
    assert!(
        folder
            .load("y.npz", "y")?
            .to_vec::<f16>()?
            .into_iter()
            .map(f64::from)
            .eq(sums)
    );
    folder.expect(
        "run sum/program.json --seed 1",
        2,
        &["--rounding stochastic"],
    );
    Ok(())
}

#[test]
fn a_cast_is_unbiased_and_still_saturates() -> Test {
    let graph = Graph::new();
    let mut values = vec![2048.5_f32; 10_000];
    values.extend([1e6, 3.0]);
    graph
        .constant_replicated(values, [0])?
        .convert(DataType::Float16)?
        .store("y")?;
    let halves = result(&graph, &stochastic(5))?;
    assert!((mean(&halves[..10_000]) - 2048.5).abs() < 0.05);
    assert_eq!(halves[10_000..], [65504.0, 3.0]);
    Ok(())
}

#[test]
fn only_the_seed_changes_the_bits() -> Test {
    let graph = Graph::new();
    let mut random = fastrand::Rng::with_seed(1);
    let a = Array2::from_shape_simple_fn((96, 96), || f16::from_f32(random.f32() - 0.5));
    let a = graph.variable("a", &a)?.array();
    a.matmul_with(a, Product::default().half_partials(true))?
        .softmax(1)?
        .store("y")?;

    let first = result(&graph, &stochastic(1).threads(NonZeroUsize::MIN))?;
    let several = NonZeroUsize::new(5).unwrap();
    assert_eq!(
        result(&graph, &stochastic(1).threads(several).portable(true))?,
        first
    );
    assert_ne!(result(&graph, &stochastic(2))?, first);
    Ok(())
}

#[test]
fn a_cast_to_fp8_is_unbiased_and_still_saturates() -> Test {
    let graph = Graph::new();
    // This is a quarter of the way from 1 to the next value of the format.
    let mut values = vec![1.03125_f32; 10_000];
    values.extend([1e6, 3.0]);
    let scale = graph.constant(0)?;
    graph
        .variable("x", [values])?
        .put_sharded([0])?
        .pow2scale_cast_to_fp8(scale, Format::F143, Overflow::Saturate)?
        .pow2scale_cast_from_fp8(scale, DataType::Float16)?
        .store("y")?;
    assert_eq!(
        mean(&result(&graph, &RunOptions::default())?[..10_000]),
        1.0
    );
    let rounded = result(&graph, &stochastic(5))?;
    assert!((mean(&rounded[..10_000]) - 1.03125).abs() < 0.003);
    assert_eq!(rounded[10_000..], [240.0, 3.0]);
    Ok(())
}
