//! A sum in `float16` stops growing once each term is under half its last place. Stochastic rounding keeps it going.

use quartile_sim::half::f16;
use quartile_sim::vertex::BinaryOp;
use quartile_sim::{Graph, Result, RunOptions, Session};

const TERMS: u64 = 10_000;
const TILES: usize = 8;

fn main() -> Result<()> {
    let graph = Graph::new();
    let zero = graph.constant_replicated([f16::ZERO], 0..TILES)?;
    let one = graph.constant_replicated([f16::ONE], 0..TILES)?;
    let [sums, _] = graph.repeat(TERMS, [zero, one], |[sum, one]| {
        Ok([sum.binary_in_place(BinaryOp::Add, one)?, one])
    })?;
    sums.store("sums")?;

    let session = Session::new(&graph)?;
    println!("{TERMS} ones, added in float16 on each of {TILES} tiles:");
    let nearest = RunOptions::default();
    let stochastic = RunOptions::default().stochastic_rounding(1);
    for (name, options) in [("to nearest", nearest), ("stochastic", stochastic)] {
        let sums = session
            .run_with([], &options)?
            .get("sums")?
            .to_vec::<f16>()?;
        println!("  {name}: {sums:?}");
    }
    Ok(())
}
