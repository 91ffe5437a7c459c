//! One block of attention on arrays that place themselves, with its products in `f16` and then in fp8.

use quartile_sim::array::Product;
use quartile_sim::half::f16;
use quartile_sim::ndarray::{Array2, ArrayD};
use quartile_sim::{DataType, Device, Graph, Report, Result, Session};

const TOKENS: usize = 128;
const HEADS: usize = 4;
const WIDTH: usize = 128;

fn attention(product: Product) -> Result<(ArrayD<f32>, Report)> {
    let graph = Graph::new();

    let mut random = fastrand::Rng::with_seed(1);
    let mut matrix = |name, rows, size: f32| -> Result<_> {
        let values = Array2::from_shape_simple_fn((rows, WIDTH), || {
            f16::from_f32(size * (random.f32() - 0.5))
        });
        Ok(graph.variable(name, values)?.array())
    };

    let x = matrix("x", TOKENS, 4.0)?;
    let mut by_head = |name| {
        let projected = x.matmul_with(matrix(name, WIDTH, 0.3)?, product)?;
        projected
            .reshape(&[TOKENS, HEADS, WIDTH / HEADS])?
            .transpose(&[1, 0, 2])
    };
    let (query, key, value) = (by_head("query")?, by_head("key")?, by_head("value")?);
    let scores = query.matmul_with(key.transpose(&[0, 2, 1])?, product)?;
    let weights = scores.div(((WIDTH / HEADS) as f32).sqrt())?.softmax(2)?;
    let mixed = weights.matmul_with(value, product)?.transpose(&[1, 0, 2])?;
    let y = mixed.reshape(&[TOKENS, WIDTH])?.add(x)?.layer_norm(1e-5)?;
    y.cast(DataType::Float32)?.store("y")?;

    let session = Session::on(&graph, Device::C600)?;
    Ok((session.run([])?.array("y")?, session.report()))
}

fn main() -> Result<()> {
    let in_halves = Product::default().half_partials(true);
    let (wide, report) = attention(in_halves)?;
    let (narrow, narrow_report) = attention(in_halves.rounding_to(DataType::Float8F143))?;
    let error = ((&narrow - &wide).pow2().sum() / wide.pow2().sum()).sqrt();
    println!(
        "In f16:\n{report}\nIn fp8:\n{narrow_report}\nfp8 changes the result by {:.1}%",
        100.0 * error
    );
    assert!(report.fits && error < 0.05);
    Ok(())
}
