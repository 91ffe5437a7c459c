//! Puts each row of a matrix on a tile, and sums its squares there.

use quartile_sim::vertex::ReduceOp;
use quartile_sim::{Graph, Session};

fn main() -> quartile_sim::Result<()> {
    let graph = Graph::new();
    let x = graph.variable("x", [[1.0, 2.0], [3.0, 4.0]])?;
    let rows = x.put_sharded([0, 1])?;
    rows.mul(rows)?.reduce(ReduceOp::Sum, 1)?.store("squares")?;

    let session = Session::new(&graph)?;
    println!("{}", session.run([])?.array::<f32>("squares")?);
    println!("{}", session.report());
    Ok(())
}
