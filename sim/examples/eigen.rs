//! The vibration modes of a string of 33 beads, by Jacobi's method across tiles.

use quartile_sim::ndarray::{Array2, Ix2};
use quartile_sim::{Graph, Session, linalg};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const BEADS: usize = 33;
    let stiffness = Array2::from_shape_fn((BEADS, BEADS), |(i, j)| {
        [2.0_f32, -1.0, 0.0][i.abs_diff(j).min(2)]
    });

    let graph = Graph::new();
    let [values, vectors] =
        linalg::eigh(graph.variable("stiffness", &stiffness)?, 8, 0..BEADS + 1)?;
    values.store("values")?;
    vectors.store("vectors")?;
    let session = Session::new(&graph)?;
    let outputs = session.run([])?;

    let (values, vectors) = (
        outputs.array::<f32>("values")?,
        outputs
            .array::<f32>("vectors")?
            .into_dimensionality::<Ix2>()?,
    );
    let residual = (stiffness.dot(&vectors) - &vectors * &values)
        .abs()
        .fold(0.0_f32, |most, &x| most.max(x));
    let lowest = values.fold(f32::MAX, |least, &x| least.min(x));
    let exact = 2.0 - 2.0 * (std::f32::consts::PI / (BEADS + 1) as f32).cos();
    println!(
        "lowest eigenvalue {lowest:.6}, exactly {exact:.6}; largest residual {residual:.1e}\n{}",
        session.report()
    );
    assert!(residual < 1e-4 && (lowest - exact).abs() < 1e-5);
    Ok(())
}
