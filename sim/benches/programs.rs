//! Given a folder, saves the benchmark programs there for `peers.py`. Without one, times planning
//! graphs of growing size.

use std::path::Path;
use std::process::Command;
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

/// A graph that can be made longer.
struct Growing {
    what: &'static str,
    count: usize,
    build: fn(&Graph, usize) -> Result<()>,
}

const GROWING: [Growing; 3] = [
    Growing {
        what: "steps on 1472 tiles",
        count: 1000,
        build: many_steps,
    },
    Growing {
        what: "views",
        count: 10_000,
        build: many_views,
    },
    Growing {
        what: "inputs",
        count: 10_000,
        build: many_inputs,
    },
];

/// Has a graph's index and a factor, in a process that is to time that alone.
const ONE_TRY: &str = "QUARTILE_TIME_PLANNING";

/// Prints the microseconds that planning takes.
fn time_once(index: usize, factor: usize) -> Result<()> {
    let Growing { count, build, .. } = GROWING[index];
    let graph = Graph::new();
    build(&graph, count * factor)?;
    let start = Instant::now();
    let session = Session::new(&graph)?;
    print!("{}", start.elapsed().as_micros());
    assert!(session.plan().fits());
    Ok(())
}

/// Each try has its own process. In a shared one, a small plan reuses the pages of the last, and a large one cannot.
fn time_in_new_process(index: usize, factor: usize) -> Duration {
    let mut process = Command::new(std::env::current_exe().unwrap());
    let output = process
        .env(ONE_TRY, format!("{index} {factor}"))
        .output()
        .unwrap();
    Duration::from_micros(str::from_utf8(&output.stdout).unwrap().parse().unwrap())
}

/// Prints the quickest of five tries.
fn time_growth() -> Result<()> {
    for (index, Growing { what, count, .. }) in GROWING.iter().enumerate() {
        let mut short = Duration::MAX;
        let mut long = Duration::MAX;
        for _ in 0..5 {
            short = short.min(time_in_new_process(index, 1));
            long = long.min(time_in_new_process(index, 10));
        }
        let ratio = long.div_duration_f64(short);
        println!("| {count} {what} | {short:.0?} | {long:.1?} | {ratio:.1}× |");
    }
    Ok(())
}

fn main() -> Result<()> {
    if let Ok(one_try) = std::env::var(ONE_TRY) {
        let (index, factor) = one_try.split_once(' ').unwrap();
        return time_once(index.parse().unwrap(), factor.parse().unwrap());
    }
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
