//! Factorisations by their residuals, and products against ndarray's.

use quartile_sim::fp8::{Format, Overflow};
use quartile_sim::ndarray::{Array2, Ix2};
use quartile_sim::{DataType, Graph, Result, Session, Tensor, linalg};

use crate::{Test, assert_fails, value};

fn noise(rows: usize, columns: usize) -> Array2<f32> {
    let mut random = fastrand::Rng::with_seed((rows * columns) as u64);
    Array2::from_shape_simple_fn((rows, columns), || random.f32() - 0.5)
}

fn matrix(tensor: Tensor) -> Result<Array2<f32>> {
    Ok(value(tensor)?
        .to_array()?
        .into_dimensionality::<Ix2>()
        .unwrap())
}

#[track_caller]
fn assert_close(got: &Array2<f32>, expected: &Array2<f32>) {
    assert!(
        got.shape() == expected.shape() && (got - expected).iter().all(|error| error.abs() < 3e-5),
        "{got}\n{expected}"
    );
}

/// Random matrices of odd and even sizes, and some on which a careless reflection divides by zero.
fn cases() -> impl Iterator<Item = Array2<f32>> {
    [1, 2, 3, 8, 21]
        .map(|size| noise(size, size))
        .into_iter()
        .chain([Array2::zeros((4, 4)), Array2::eye(5), Array2::ones((6, 6))])
}

#[test]
fn qr_and_hessenberg_rebuild_the_matrix() -> Test {
    for x in cases() {
        let (graph, identity) = (Graph::new(), Array2::eye(x.nrows()));
        let tensor = graph.variable("x", &x)?;
        let below = |x: &Array2<f32>, bands: usize| {
            Array2::from_shape_fn(
                x.dim(),
                |(i, j)| if i > j + bands { x[[i, j]] } else { 0.0 },
            )
        };
        let [q, r] = linalg::qr(tensor, 0..64)?.map(|factor| matrix(factor).unwrap());
        assert_close(&q.dot(&r), &x);
        assert_close(&q.t().dot(&q), &identity);
        assert_close(&below(&r, 0), &(&x * 0.0));
        let [q, h] = linalg::hessenberg(tensor, [3, 5, 8])?.map(|factor| matrix(factor).unwrap());
        assert_close(&q.dot(&h).dot(&q.t()), &x);
        assert_close(&q.t().dot(&q), &identity);
        assert_close(&below(&h, 1), &(&x * 0.0));
    }
    assert_fails(
        linalg::qr(Graph::new().variable("x", noise(2, 3))?, 0..4),
        &["square"],
    );
    Ok(())
}

#[test]
fn eigenvectors_are_orthonormal_and_scaled_by_their_values() -> Test {
    for x in cases() {
        let (graph, x) = (Graph::new(), &x + &x.t());
        let [values, vectors] = linalg::eigh(graph.variable("x", &x)?, 8, 0..7)?;
        let (values, vectors) = (matrix(values.reshape(&[1, x.nrows()])?)?, matrix(vectors)?);
        assert_close(&x.dot(&vectors), &(&vectors * &values));
        assert_close(&vectors.t().dot(&vectors), &Array2::eye(x.nrows()));
    }
    Ok(())
}

#[test]
fn products_of_any_size_are_exact_on_small_integers() -> Test {
    // The last is too long for one tile, so its inner axis is split.
    for (rows, columns, inner, tiles) in [
        (1, 1, 1, 1),
        (5, 19, 37, 7),
        (70, 40, 16, 1472),
        (2, 3, 40_000, 8),
    ] {
        let integers = |rows| (noise(rows, inner) * 8.0).round();
        let (graph, x, weights) = (Graph::new(), integers(rows), integers(columns));
        let (a, b) = (
            graph.variable("x", &x)?.cast(DataType::Float16)?,
            graph.variable("weights", &weights)?,
        );
        let codes = b.pow2scale_cast_to_fp8(graph.constant(3)?, Format::F143, Overflow::Nan)?;
        linalg::matmul(a, b.cast(DataType::Float16)?, 0..tiles)?.store("f16")?;
        linalg::matmul_fp8(a, codes, graph.constant(-3)?, 0..tiles)?.store("fp8")?;
        let (outputs, expected) = (
            Session::new(&graph)?.run([])?,
            x.dot(&weights.t()).into_dyn(),
        );
        assert_eq!(
            (outputs.array::<f32>("f16")?, outputs.array::<f32>("fp8")?),
            (expected.clone(), expected)
        );
    }
    Ok(())
}
