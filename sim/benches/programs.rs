//! Given a folder, saves the benchmark programs there for `peers.py`. Without one, times building and planning
//! graphs of growing size.

use std::path::Path;
use std::time::Instant;

use quartile_sim::ndarray::Array2;
use quartile_sim::vertex::{BinaryOp, ReduceOp, UnaryOp};
use quartile_sim::{Graph, Result, Session, linalg};

fn noise(rows: usize, columns: usize) -> Array2<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    Array2::from_shape_simple_fn((rows, columns), || random.f32() - 0.5)
}

fn elementwise(graph: &Graph) -> Result<()> {
    let x = graph
        .variable("x", noise(1472, 1024))?
        .put_sharded(0..1472)?;
    let [y, total] = graph.repeat(200, [x, x.reduce(ReduceOp::Sum, 1)?], |[y, total]| {
        let y = y.mul(x)?.binary_in_place(BinaryOp::Add, x)?;
        Ok([
            y,
            total.binary_in_place(
                BinaryOp::Add,
                y.unary(UnaryOp::Abs)?.reduce(ReduceOp::Sum, 1)?,
            )?,
        ])
    })?;
    y.store("y")?;
    total.store("total")
}

fn jacobi(graph: &Graph) -> Result<()> {
    let x = noise(512, 512);
    let [values, vectors] = linalg::eigh(graph.variable("x", &x + &x.t())?, 1, 0..512)?;
    values.store("values")?;
    vectors.store("vectors")
}

fn qr(graph: &Graph) -> Result<()> {
    let [q, r] = linalg::qr(graph.variable("x", noise(128, 128))?, 0..256)?;
    q.store("q")?;
    r.store("r")
}

/// Sums on every tile, with a shift round the ring at every tenth step.
fn time_planning(steps: usize) -> Result<()> {
    let (start, graph) = (Instant::now(), Graph::new());
    let x = graph.variable("x", noise(1472, 16))?.put_sharded(0..1472)?;
    let shifted = || (1..1472).chain([0]);
    (1..=steps)
        .try_fold(x, |y, step| {
            if step % 10 == 0 {
                y.gather(shifted(), 0..1472)
            } else {
                y.add(x)
            }
        })?
        .store("y")?;
    let built = start.elapsed();
    let session = Session::new(&graph)?;
    println!(
        "{steps:6} steps on 1472 tiles: built in {built:.1?}, planned in {:.1?}",
        start.elapsed() - built
    );
    assert!(session.plan().fits());
    Ok(())
}

fn main() -> Result<()> {
    let Some(folder) = std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with('-'))
    else {
        return [1_000, 10_000].into_iter().try_for_each(time_planning);
    };
    let save = |name: &str, build: fn(&Graph) -> Result<()>| {
        let graph = Graph::new();
        build(&graph)?;
        graph.save(Path::new(&folder).join(name))
    };
    save("elementwise_reduce_1472", elementwise)?;
    save("jacobi_eigh_512", jacobi)?;
    save("qr_128", qr)
}
