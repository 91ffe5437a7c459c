//! Operations on bits, and the random numbers that are made of them.

use quartile_sim::array::Draw;
use quartile_sim::half::f16;
use quartile_sim::ndarray::{Array2, Axis};
use quartile_sim::vertex::ReduceOp;
use quartile_sim::{Graph, Session};

use crate::Test;

#[test]
fn bitwise_reductions_and_leading_zeros_are_rusts() -> Test {
    let mut random = fastrand::Rng::with_seed(1);
    // Most rows have few bits or many, so that the results are not all ones or all zeros.
    let numbers = Array2::from_shape_fn([5, 3001], |(row, _)| {
        (random.i16(..) >> (3 * row)) & !0x21 | 0x100
    });
    let graph = Graph::new();
    let x = graph.variable("x", &numbers)?.array();
    type Fold = fn(i16, i16) -> i16;
    let reductions: [(ReduceOp, Fold); 3] = [
        (ReduceOp::And, |a, b| a & b),
        (ReduceOp::Or, |a, b| a | b),
        (ReduceOp::Xor, |a, b| a ^ b),
    ];
    for (op, _) in reductions {
        for axis in 0..2 {
            x.reduce(op, &[axis])?.store(&format!("{op:?}{axis}"))?;
        }
    }
    x.leading_zeros()?.store("zeros")?;
    let outputs = Session::new(&graph)?.run([])?;
    for (op, f) in reductions {
        for axis in 0..2 {
            let expected =
                numbers.map_axis(Axis(axis), |lane| lane.iter().copied().reduce(f).unwrap());
            assert_eq!(
                outputs.array::<i16>(&format!("{op:?}{axis}"))?,
                expected.into_dyn()
            );
        }
    }
    assert_eq!(
        outputs.array::<i16>("zeros")?,
        numbers.mapv(|x| x.leading_zeros() as i16).into_dyn()
    );
    Ok(())
}

#[test]
fn less_precision_is_that_of_float16_without_its_subnormals() -> Test {
    let numbers = [
        1.000_488_3,
        1.001_464_8,
        -0.1,
        65519.0,
        65520.0,
        -1e9,
        6.2e-5,
        -3e-5,
        f32::INFINITY,
        f32::NAN,
    ];
    let graph = Graph::new();
    graph
        .variable("x", numbers)?
        .array()
        .reduce_precision(5, 10)?
        .store("y")?;
    let found = Session::new(&graph)?.run([])?.get("y")?.to_vec::<f32>()?;
    for (x, found) in numbers.into_iter().zip(found) {
        let expected = if x.abs() < 6e-5 {
            0_f32.copysign(x)
        } else {
            f16::from_f32(x).to_f32()
        };
        assert_eq!(format!("{found:?}"), format!("{expected:?}"), "{x}");
    }
    Ok(())
}

/// The numbers are what `jax.random` gives for the seed 42.
#[test]
fn random_numbers_are_jaxs() -> Test {
    let graph = Graph::new();
    let key = graph.variable("key", [0_u32, 42])?.array();
    key.random(Draw::Bits, &[2, 3])?.store("bits")?;
    key.random(Draw::Keys, &[2])?.store("keys")?;
    key.random(Draw::Uniform, &[3])?.store("uniform")?;
    key.random(Draw::Normal, &[100_000])?.store("normal")?;
    let outputs = Session::new(&graph)?.run([])?;
    assert_eq!(
        outputs.get("bits")?.to_vec::<u32>()?,
        [
            2098992034, 2919706841, 2646866425, 2409546199, 1935504149, 2516274904
        ]
    );
    assert_eq!(
        outputs.get("keys")?.to_vec::<u32>()?,
        [1832780943, 270669613, 64467757, 2916123636]
    );
    assert_eq!(
        outputs.get("uniform")?.to_vec::<f32>()?,
        [0.48870957, 0.6797972, 0.6162715]
    );
    let normal = outputs.get("normal")?.to_vec::<f32>()?;
    for (found, expected) in normal.iter().zip([-0.02830462, 0.46713185, 0.29570296]) {
        assert!((found - expected).abs() < 1e-6, "{found}");
    }
    // 0.27% of a normal distribution lies beyond 3, where the second polynomial has taken over.
    let in_tails = normal.iter().filter(|x| x.abs() > 3.0).count();
    assert!((220..320).contains(&in_tails), "{in_tails}");
    Ok(())
}
