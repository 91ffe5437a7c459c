//! Shard two arrays over four tiles, add them, sum each row, and read the sums back.

use quartile_sim::ndarray::{Array2, Axis};
use quartile_sim::vertex::ReduceOp;
use quartile_sim::{Graph, Session};

fn main() -> quartile_sim::Result<()> {
    let a = Array2::from_shape_fn((4, 8), |(row, column)| (8 * row + column) as f32);
    let b = Array2::from_elem((4, 8), 0.5_f32);

    let graph = Graph::new();
    let x = graph.variable("a", &a)?.put_sharded(0..4)?;
    let y = graph.variable("b", &b)?.put_sharded(0..4)?;
    x.add(y)?.reduce(ReduceOp::Sum, 1)?.store("sums")?;

    let session = Session::new(&graph)?;
    let sums = session.run([])?.array::<f32>("sums")?;
    assert_eq!(sums, (a + b).sum_axis(Axis(1)).into_dyn());
    println!("{sums}\n{}", session.report());
    Ok(())
}
