//! The programs that the experiments ran, and the model's cycles for them.

use std::ops::Range;

use ndarray::{Array, Array2, s};
use quartile_sim::array::{ArrayOp, Product};
use quartile_sim::half::f16;
use quartile_sim::vertex::{ReduceOp, UnaryOp};
use quartile_sim::{
    DataType, Device, Graph, Plan, ProgramBuilder, Result, Session, Tensor, TensorType,
};

use super::orders;

/// Runs on a Bow, and gives the most cycles on any tile between two reads of the counter.
fn between(graph: &Graph, start: Tensor, end: Tensor) -> Result<f64> {
    start.store("start")?;
    end.store("end")?;
    let outputs = Session::on(graph, Device::Bow)?.run([])?;
    Ok(
        (outputs.array::<u32>("end")? - outputs.array::<u32>("start")?)
            .into_iter()
            .max()
            .unwrap_or(0)
            .into(),
    )
}

/// Times `work` on vectors of ones with these lengths. The first goes through the counter.
pub(super) fn timed(
    tiles: usize,
    lengths: &[usize],
    work: impl for<'g> Fn(&[Tensor<'g>]) -> Result<Tensor<'g>>,
) -> Result<f64> {
    let graph = Graph::new();
    // A Jacobi column starts with its index, so these start with zero.
    let vector = |(index, &length)| {
        graph
            .variable(
                &format!("x{index}"),
                Array2::from_shape_fn((tiles, length), |(_, i)| i.min(1) as f32),
            )?
            .put_sharded(0..tiles)
    };
    let mut operands = lengths
        .iter()
        .enumerate()
        .map(vector)
        .collect::<Result<Vec<_>>>()?;
    let start;
    [operands[0], start] = operands[0].cycle_count()?;
    between(&graph, start, work(&operands)?.cycle_count()?[1])
}

pub(super) fn matrix_unit(rows: usize) -> Result<f64> {
    let graph = Graph::new();
    let matrix = |name, rows| {
        graph
            .variable(name, Array::from_elem((rows, 16), f16::ONE))?
            .put_replicated(0..2)
    };
    let weights = matrix("weights", 16)?;
    let [x, start] = matrix("x", rows)?.cycle_count()?;
    Ok(between(
        &graph,
        start,
        x.matrix_unit_product(weights, DataType::Float16)?
            .cycle_count()?[1],
    )? - 45.0)
}

/// A loop of 32 square roots on tile 2, timed from tile 0, against 32 single calls.
pub(super) fn loop_ratio() -> Result<f64> {
    let graph = Graph::new();
    let x = graph
        .variable("x", Array2::<f32>::ones((1, 1024)))?
        .put_sharded([2])?;
    let watch = graph.variable("watch", [0.0])?.put_sharded([0])?;
    let [watch, start] = watch.cycle_count()?;
    let [x, watch] = graph.barrier([x, watch])?;
    let [x] = graph.repeat(32, [x], |[x]| Ok([x.unary_in_place(UnaryOp::Sqrt)?]))?;
    let [_, watch] = graph.barrier([x, watch])?;
    Ok(between(&graph, start, watch.cycle_count()?[1])?
        / (32.0 * timed(1, &[1024], |x| x[0].unary_in_place(UnaryOp::Sqrt))?))
}

/// The cycles of one exchange on a GC2, starting from `words` words on each of `tiles` tiles.
pub(super) fn exchange(
    tiles: usize,
    words: usize,
    movement: impl Fn(Tensor) -> Result<Tensor>,
) -> Result<f64> {
    let graph = Graph::new();
    movement(
        graph
            .variable("x", Array2::<u32>::zeros((tiles, words)))?
            .put_sharded(0..tiles)?,
    )?
    .store("y")?;
    Ok(Session::on(&graph, Device::Gc2)?.report().cycles.exchange as f64)
}

/// From the earliest start to the latest end of an add on several tiles.
pub(super) fn span_of_add(tiles: usize, length: usize) -> Result<f64> {
    let graph = Graph::new();
    let x = graph
        .variable("x", Array2::<f32>::ones((tiles, length)))?
        .put_sharded(0..tiles)?;
    let y = graph
        .variable("y", vec![1.0_f32; length])?
        .put_replicated(0..tiles)?;
    let [x, start] = x.cycle_count()?;
    start.slice(s![.., 0])?.store("start")?;
    x.add(y)?.cycle_count()?[1].slice(s![.., 0])?.store("end")?;
    let outputs = Session::on(&graph, Device::Bow)?.run([])?;
    let first = outputs
        .array::<u32>("start")?
        .into_iter()
        .min()
        .unwrap_or(0);
    let last = outputs.array::<u32>("end")?.into_iter().max().unwrap_or(0);
    Ok((last - first).into())
}

/// The cycles of work on one row, which starts on tile 0.
pub(super) fn on_one_tile(
    device: Device,
    dtype: DataType,
    length: usize,
    work: impl Fn(Tensor) -> Result<Tensor>,
) -> Result<f64> {
    let graph = Graph::new();
    work(unsent(&graph, "x", TensorType::new(dtype, &[1, length]))?.put_sharded([0])?)?
        .store("y")?;
    Ok(Session::on(&graph, device)?.report().cycles.total as f64)
}

/// An exchange in which every tile of a C600 sends about so many words, shared equally among so many others.
pub(super) fn whole_chip_phase(words: usize, messages: usize) -> Result<f64> {
    let graph = Graph::new();
    let tiles = Device::C600.tiles();
    let x = unsent(
        &graph,
        "x",
        TensorType::new(DataType::Uint32, &[tiles * messages, words / messages]),
    )?;
    let routes = orders::routes(messages);
    x.put_sharded(routes.iter().map(|route| route.sender))?
        .put_sharded(routes.iter().map(|route| route.receiver))?;
    Ok(Session::on(&graph, Device::C600)?.report().cycles.total as f64)
}

fn unsent<'g>(graph: &'g Graph, name: &str, ty: TensorType) -> Result<Tensor<'g>> {
    graph.host_load(
        graph.h2d_stream(&format!("{name} stream"), ty.dtype(), ty.shape())?,
        name,
    )
}

/// TessellateIPU's `ipu_qr_iterations` on a Bow, step for step.
pub(super) fn whole_qr(size: usize) -> Result<f64> {
    let graph = Graph::new();
    let square = |name| {
        unsent(
            &graph,
            name,
            TensorType::new(DataType::Float32, &[size, size]),
        )
    };
    let tiles = [0..size, size..2 * size];
    let mut q = square("q")?.put_sharded(tiles[0].clone())?;
    let mut r = square("r")?.put_sharded(tiles[1].clone())?;
    let signs = square("signs")?.put_sharded(tiles[1].clone())?;
    for column in 0..size - 1 {
        let start = column - column % 2;
        let [v, scale] = r
            .slice(s![column])?
            .qr_correction_vector(signs.slice(s![column])?, column)?;
        let [v_for_q, v_for_r] = to_both(v, &tiles)?;
        let [scale_for_q, scale_for_r] = to_both(scale, &tiles)?;
        r = reflect(r, v_for_r, scale_for_r, start)?;
        q = reflect(q, v_for_q, scale_for_q, start)?;
    }
    q.store("Q")?;
    r.store("R")?;
    Ok(Session::on(&graph, Device::Bow)?.report().cycles.total as f64)
}

fn reflect<'g>(
    rows: Tensor<'g>,
    v: Tensor<'g>,
    scale: Tensor<'g>,
    start: usize,
) -> Result<Tensor<'g>> {
    let v = v.slice(s![.., start..])?;
    let product = v
        .dot_partials(rows.slice(s![.., start..])?)?
        .reduce(ReduceOp::Sum, 1)?;
    rows.qr_row_update(v, [scale, product], start)
}

fn to_both<'g>(row: Tensor<'g>, [first, second]: &[Range<usize>; 2]) -> Result<[Tensor<'g>; 2]> {
    let row = row.unplaced().reshape(&row.shape()[1..])?;
    Ok([
        row.put_replicated(first.clone())?,
        row.put_replicated(second.clone())?,
    ])
}

/// A product on a Bow, with partials of the operands' type. It counts every exchange, and must fit.
pub(super) fn whole_product(dtype: DataType, size: usize, columns: usize) -> Result<f64> {
    let mut builder = ProgramBuilder::default();
    let a = builder.input("a", TensorType::new(dtype, &[size, size]))?;
    let b = builder.input("b", TensorType::new(dtype, &[size, columns]))?;
    let in_half = Product::default().half_partials(true);
    let product = builder.array(ArrayOp::Matmul { product: in_half }, &[a, b])?;
    let plan = Plan::new(&builder.finish(&[product])?, Device::Bow)?;
    plan.check_runnable()?;
    Ok(plan.report().cycles.total as f64)
}
