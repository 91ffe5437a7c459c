//! Given a folder, saves the benchmark programs there for `peers.py`. Without one, times building and planning
//! graphs of growing size.

use std::path::Path;
use std::time::{Duration, Instant};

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
fn many_steps(graph: &Graph, count: usize) -> Result<()> {
    let x = graph.variable("x", noise(1472, 16))?.put_sharded(0..1472)?;
    let mut y = x;
    for step in 1..=count {
        y = match step % 10 {
            0 => y.gather((1..1472).chain([0]), 0..1472)?,
            _ => y.add(x)?,
        };
    }
    y.store("y")
}

/// A value that grows by one row at a time.
fn many_views(graph: &Graph, count: usize) -> Result<()> {
    let row = graph
        .variable("x", noise(1, 2))?
        .put_sharded([0])?
        .unplaced();
    let mut rows = row;
    for _ in 0..count {
        rows = graph.concatenate(&[rows, row], 0)?;
    }
    rows.store("y")
}

fn many_inputs(graph: &Graph, count: usize) -> Result<()> {
    for index in 0..count {
        graph
            .variable(&format!("x{index}"), [[1.0]])?
            .put_sharded([index % 1472])?
            .store(&format!("y{index}"))?;
    }
    Ok(())
}

/// Prints the quickest of three tries.
fn time_planning(what: &str, count: usize, build: fn(&Graph, usize) -> Result<()>) -> Result<()> {
    let mut building = Duration::MAX;
    let mut planning = Duration::MAX;
    for _ in 0..3 {
        let start = Instant::now();
        let graph = Graph::new();
        build(&graph, count)?;
        let built = start.elapsed();
        let session = Session::new(&graph)?;
        building = building.min(built);
        planning = planning.min(start.elapsed() - built);
        assert!(session.plan().fits());
    }
    println!("{count:6} {what}: built in {building:.1?}, planned in {planning:.1?}");
    Ok(())
}

fn time_growth() -> Result<()> {
    for factor in [1, 10] {
        time_planning("steps on 1472 tiles", 1000 * factor, many_steps)?;
        time_planning("views", 10_000 * factor, many_views)?;
        time_planning("inputs", 10_000 * factor, many_inputs)?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let Some(folder) = std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with('-'))
    else {
        return time_growth();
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
