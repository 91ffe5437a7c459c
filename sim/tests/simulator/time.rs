//! The clocks: what the plan predicts, and what the counter reads.

use quartile_sim::ndarray::Array2;
use quartile_sim::vertex::{Origin, UnaryOp};
use quartile_sim::{DataType, Device, Graph, Result, Session, Tensor};

use crate::{Test, elements};

/// The counts for adding 1024 floats and for reading the counter, as measured on a Bow.
const ADD: u64 = 1815;
const READ: u64 = 45;

fn vector<'g>(graph: &'g Graph, tile: usize) -> Result<Tensor<'g>> {
    graph.constant_sharded(Array2::<f32>::zeros((1, 1024)), [tile])
}

fn clock(tensor: Tensor) -> Result<Vec<u64>> {
    Ok(elements::<u32>(tensor)?
        .chunks(2)
        .map(|words| u64::from(words[1]) << 32 | u64::from(words[0]))
        .collect())
}

/// A value of the same tiles that no constant shares, ready at cycle `ADD`.
fn sum<'g>(graph: &'g Graph, tile: usize) -> Result<Tensor<'g>> {
    vector(graph, tile)?.add(vector(graph, tile)?)
}

#[test]
fn tiles_overlap_and_instances_on_one_tile_queue() -> Test {
    let graph = Graph::new();
    (0..4).try_for_each(|tile| sum(&graph, tile).map(drop))?;
    assert_eq!(Session::new(&graph)?.report().cycles.total, ADD);
    let twice = graph.concatenate(&[vector(&graph, 2)?; 2], 0)?;
    twice.add(twice)?;
    let cycles = Session::new(&graph)?.report().cycles;
    assert_eq!(
        (
            cycles.total,
            cycles.compute,
            cycles.busiest_tile,
            cycles.origins[0].origin,
            cycles.origins[0].share
        ),
        (3 * ADD, 3 * ADD, 2, Origin::Fitted, 1.0)
    );
    assert_eq!(
        Session::on(&graph, Device::Gc2)?.report().steps[0].origin,
        Origin::Assumed,
        "no GC2 was measured"
    );
    assert_eq!(
        Session::on(&graph, Device::Bow)?.report().cycles.seconds,
        3.0 * ADD as f64 / 1.85e9
    );
    Ok(())
}

#[test]
fn barriers_and_syncs_order_the_clocks() -> Test {
    let graph = Graph::new();
    let (early, late) = (sum(&graph, 0)?, sum(&graph, 1)?.add(sum(&graph, 1)?)?);
    let [early, first] = early.cycle_count()?;
    let [early, second] = early.cycle_count()?;
    let [early, _] = graph.barrier([early, late])?;
    let third = early.cycle_count()?[1];
    let pair = graph.concatenate(&[sum(&graph, 2)?, sum(&graph, 1)?], 0)?;
    let synced = graph.synced(|| pair.cycle_count())?[1];
    assert_eq!(
        [clock(first)?, clock(second)?, clock(third)?],
        [[ADD], [ADD + READ], [3 * ADD]]
    );
    assert!(matches!(clock(synced)?[..], [a, b] if a == b && a > 4 * ADD));
    Ok(())
}

#[test]
fn a_loop_is_timed_as_its_passes_would_be_one_by_one() -> Test {
    /// Work on tile 0, a move to tile 1, more work there, and sometimes an inner loop.
    fn pass<'g>([a, b]: [Tensor<'g>; 2], exchanges: bool) -> Result<[Tensor<'g>; 2]> {
        let a = a.unary_in_place(UnaryOp::Sqrt)?;
        let b = if exchanges {
            b.binary_in_place(quartile_sim::vertex::BinaryOp::Add, a.put_sharded([1])?)?
        } else {
            b
        };
        Ok([
            a,
            a.graph()
                .repeat(3, [b], |[b]| Ok([b.unary_in_place(UnaryOp::Exp)?]))?[0],
        ])
    }
    for exchanges in [false, true] {
        let totals = [false, true].map(|rolled| -> Result<_> {
            let graph = Graph::new();
            let start = [sum(&graph, 0)?, sum(&graph, 1)?];
            let [a, b] = match rolled {
                true => graph.repeat(2, start, |outer| {
                    graph.repeat(3, outer, |inner| pass(inner, exchanges))
                })?,
                false => (0..6).try_fold(start, |pair, _| pass(pair, exchanges))?,
            };
            let latest = clock(graph.concatenate(&[a, b], 0)?.cycle_count()?[1])?
                .into_iter()
                .max()
                .unwrap();
            Ok([latest + READ, Session::new(&graph)?.report().cycles.total])
        });
        let [unrolled, rolled] = totals.map(Result::unwrap);
        assert_eq!([unrolled[1], rolled[0], rolled[1]], [unrolled[0]; 3]);
    }
    Ok(())
}

#[test]
fn a_billion_passes_are_counted_without_being_made() -> Test {
    let report = |count| {
        let graph = Graph::new();
        let x = graph
            .host_load(graph.h2d_stream("x", DataType::Float32, &[2, 8])?, "loaded")?
            .put_sharded(0..2)?;
        graph.repeat(count, [x], |[x]| Ok([x.gather([1, 0], 0..2)?.add(x)?]))?;
        Ok::<_, quartile_sim::Error>(Session::new(&graph)?.report())
    };
    let (one, many) = (report(1)?, report(1_000_000_000)?);
    assert_eq!(
        (many.cycles.total, many.exchange.bytes_sent),
        (1_000_000_000 * one.cycles.total, 64_000_000_000)
    );
    assert_eq!(report(u64::MAX)?.cycles.total, u64::MAX);
    Ok(())
}
