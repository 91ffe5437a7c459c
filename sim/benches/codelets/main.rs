//! Times a C++ vertex on 1472 tiles, in turns with the same source compiled for the host by two compilers.

use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use quartile_sim::ndarray::Array2;
use quartile_sim::vertex::Equation;
use quartile_sim::vertex::codelets::{Checks, Codelets, Costs};
use quartile_sim::{Graph, Result, RunOptions, Session};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/codelets");
const HEADERS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/vertex/src/codelets/compiled/include"
);
const TILES: usize = 1472;
const LENGTH: usize = 1024;
const PASSES: usize = 100;
const TURNS: usize = 5;

fn session(checks: Checks, costs: Costs, length: usize) -> Result<Session> {
    let graph = Graph::new();
    graph.use_codelets(Codelets::new([HERE])?.checks(checks).costs(costs));
    let rows = |name, value: f32| {
        graph
            .variable(name, Array2::from_elem((TILES, length), value))?
            .put_sharded(0..TILES)
    };
    let (x, rate) = (rows("x", 0.3)?, rows("rate", 3.7)?);
    let equation = Equation::new("Orbit")
        .source_file("orbit.cpp")
        .in_out("x", x.row_type())
        .input("rate", x.row_type());
    let [x] = graph.repeat(PASSES as u64, [x], |[x]| {
        graph.tile_map(equation, &[x, rate])
    })?;
    x.store("y")?;
    Session::new(&graph)
}

fn seconds(session: &Session, options: &RunOptions) -> Result<f64> {
    let start = Instant::now();
    session.run_with([], options)?;
    Ok(start.elapsed().as_secs_f64())
}

const CLANG: &str =
    "clang++-19 -Xclang -fnative-half-type -Xclang -fnative-half-arguments-and-returns";
const GCC: &str = "g++ -D__fp16=_Float16";

fn compile_natively(command: &str, program: &Path) {
    let mut words = command.split(' ');
    let mut compiler = Command::new(words.next().unwrap());
    compiler.args(words).args(["-O2", "-std=c++17"]);
    compiler
        .args(["-I", HEADERS, &format!("{HERE}/native.cpp"), "-o"])
        .arg(program);
    assert!(compiler.status().unwrap().success());
}

fn native_seconds(program: &Path) -> f64 {
    let output = Command::new(program)
        .args([TILES, LENGTH, PASSES].map(|count| count.to_string()))
        .output();
    String::from_utf8(output.unwrap().stdout)
        .unwrap()
        .parse()
        .unwrap()
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let [by_clang, by_gcc] = ["clang", "gcc"].map(|name| folder.path().join(name));
    compile_natively(CLANG, &by_clang);
    compile_natively(GCC, &by_gcc);
    let one_thread = RunOptions::default().threads(NonZeroUsize::MIN);
    let checked = session(Checks::Indices, Costs::Counted, LENGTH)?;
    let unchecked = session(Checks::Fast, Costs::Counted, LENGTH)?;
    let watched = session(Checks::All, Costs::Counted, LENGTH)?;
    let tiny = session(Checks::Indices, Costs::Counted, 1)?;
    let uncounted = session(Checks::Indices, Costs::Declared, LENGTH)?;
    let tiny_uncounted = session(Checks::Indices, Costs::Declared, 1)?;

    let mut best = [f64::MAX; 10];
    for _ in 0..TURNS {
        let start = Instant::now();
        session(Checks::Indices, Costs::Counted, 1)?;
        let turn = [
            start.elapsed().as_secs_f64(),
            native_seconds(&by_clang),
            native_seconds(&by_gcc),
            seconds(&watched, &one_thread)?,
            seconds(&checked, &one_thread)?,
            seconds(&unchecked, &one_thread)?,
            seconds(&checked, &RunOptions::default())?,
            seconds(&tiny, &one_thread)?,
            seconds(&uncounted, &one_thread)?,
            seconds(&tiny_uncounted, &one_thread)?,
        ];
        best = std::array::from_fn(|index| best[index].min(turn[index]));
    }

    let [
        start,
        clang,
        gcc,
        watched,
        checked,
        unchecked,
        threaded,
        tiny,
        uncounted,
        tiny_uncounted,
    ] = best;
    let each = |seconds: f64| seconds * 1e9 / (TILES * LENGTH * PASSES) as f64;
    println!(
        "| On one thread | ns an element | Against `g++ -O2` | Against `clang++ -O2` |\n|---|--:|--:|--:|"
    );
    for (name, seconds) in [
        ("Checks `all`", watched),
        ("Checks `indices`", checked),
        ("Checks `fast`", unchecked),
        ("Checks `indices`, with declared costs", uncounted),
    ] {
        println!(
            "| {name} | {:.2} | {:.1}× | {:.1}× |",
            each(seconds),
            seconds / gcc,
            seconds / clang
        );
    }
    let call = each(tiny) * LENGTH as f64;
    println!(
        "\nA call takes {call:.0} ns, and all threads are {:.1} times as fast as one.",
        checked / threaded
    );
    println!(
        "Counting makes a run {:.2} times as long, or {:.2} times for a vertex of one element.",
        checked / uncounted,
        tiny / tiny_uncounted
    );
    println!(
        "A cached start, with planning, takes {:.0} ms.",
        start * 1e3
    );
    Ok(())
}
