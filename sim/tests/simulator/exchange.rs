//! What exchanges and copies cost. An exchange with no gaps takes its busiest tile's words, 210 cycles, and one for 18 tiles.

use quartile_sim::ndarray::{self, Array2, s};
use quartile_sim::report::Cause;
use quartile_sim::vertex::{Origin, UnaryOp};
use quartile_sim::{
    Device, Graph, HostTensor, Plan, PlanOptions, Result, RunOptions, Session, Tensor,
};

use crate::{Test, elements, report, unsent};

/// 1000 floats on a tile.
fn vector(graph: &Graph, tile: usize) -> Result<Tensor<'_>> {
    unsent(graph, &[1, 1000])?
        .put_sharded([tile])?
        .unplaced()
        .reshape(&[1000])
}

/// Bytes sent and received, and cycles.
fn exchanged(build: impl FnOnce(&Graph) -> Test) -> Result<[u64; 3]> {
    let graph = Graph::new();
    build(&graph)?;
    let report = report(&graph)?;
    Ok([
        report.exchange.bytes_sent,
        report.exchange.bytes_received,
        report.cycles.exchange,
    ])
}

fn broadcast(from: usize, lists: &[std::ops::Range<usize>]) -> Result<[u64; 3]> {
    exchanged(|graph| {
        let v = vector(graph, from)?;
        lists
            .iter()
            .try_for_each(|tiles| v.reshape(&[1000])?.put_replicated(tiles.clone()).map(drop))
    })
}

#[test]
fn equal_bytes_are_sent_once_and_received_once_by_each_tile() -> Test {
    assert_eq!(broadcast(0, &[1..9, 1..9])?, [4000, 32_000, 1210]);
    assert_eq!(broadcast(0, &[1..9, 5..13, 7..8])?, [4000, 48_000, 1210]);

    let graph = Graph::new();
    let v = graph.variable("v", [[1, 2, 3]])?.put_sharded([0])?;
    let sum = v
        .put_replicated([1, 2, 1])?
        .add(v.put_replicated([1, 2, 1])?)?;
    assert_eq!(elements::<i32>(sum)?, [2, 4, 6].repeat(3));
    let copied: u64 = report(&graph)?
        .steps
        .iter()
        .map(|step| step.bytes_copied)
        .sum();
    assert_eq!(copied, 4 * 12);
    Ok(())
}

#[test]
fn whole_pairs_of_listeners_take_two_words_a_cycle() -> Test {
    assert_eq!(broadcast(0, &[2..4, 6..10])?, [4000, 24_000, 500 + 210]);
    assert_eq!(broadcast(0, &[2..4, 6..9])?, [4000, 20_000, 1000 + 210]);
    assert_eq!(broadcast(0, &[3..5, 7..9])?, [4000, 16_000, 1000 + 210]);
    // The senders share a bus too, and going wide takes all of it.
    let both = exchanged(|graph| {
        vector(graph, 0)?.put_replicated(2..4)?;
        vector(graph, 1)?.put_replicated(4..6).map(drop)
    })?;
    assert_eq!(both, [8000, 16_000, 1000 + 210]);
    Ok(())
}

#[test]
fn a_tile_listens_to_its_own_broadcast() -> Test {
    let graph = Graph::new();
    vector(&graph, 1)?.put_replicated(0..3)?;
    let report = report(&graph)?;
    assert_eq!(
        (
            report.cycles.total,
            report.cycles.compute,
            report.exchange.bytes_received
        ),
        (1210, 0, 8000)
    );
    Ok(())
}

#[test]
fn a_copy_has_evidence_on_the_chip_that_its_count_came_from() -> Test {
    let cost = |words: usize, device| -> Result<_> {
        let graph = Graph::new();
        unsent(&graph, &[1, words])?
            .put_sharded([0])?
            .put_sharded([0])?;
        let step = Session::on(&graph, device)?.report().steps.pop().unwrap();
        Ok((step.cycles, step.origin))
    };
    assert_eq!(
        [cost(1, Device::Gc2)?, cost(1, Device::C600)?],
        [(19, Origin::Fitted), (19, Origin::Assumed)]
    );
    assert_eq!(
        [cost(2048, Device::Gc2)?, cost(2048, Device::C600)?],
        [(1308, Origin::Assumed), (1308, Origin::Fitted)]
    );
    Ok(())
}

#[test]
fn keeping_a_value_changes_no_figure_and_no_other_output() -> Test {
    let graph = Graph::new();
    let data = Array2::from_shape_fn((2, 500), |(row, column)| (500 * row + column) as f32);
    let rows = graph.variable("x", &data)?.put_sharded([0, 1])?;
    let watch = graph.constant_replicated([0], [2])?;
    // One of its rows stays, and is then overwritten while the other is still on its way.
    let moved = rows.gather([0, 1], [0, 3])?;
    let (staying, leaving) = (moved.slice(s![0])?, moved.slice(s![1])?);
    staying.unary_in_place(UnaryOp::Neg)?;
    watch.cycle_count()?[1].store("count")?;
    leaving.unary(UnaryOp::Neg)?.store("y")?;

    let program = graph.program()?;
    let plain = Plan::new(&program, Device::Gc200)?;
    let keeping = Plan::with_options(
        &program,
        &PlanOptions::default().keep(&moved.id()).keep(&moved.id()),
    )?;
    assert_eq!(keeping.report(), plain.report());
    let inputs = [("x", HostTensor::new(&data)?)];
    let outputs = keeping.run(&inputs, &RunOptions::default())?;
    assert!(
        outputs
            .iter()
            .take(2)
            .eq(plain.run(&inputs, &RunOptions::default())?.iter())
    );
    assert_eq!(
        (outputs.iter().count(), outputs.get(&moved.id())?),
        (3, &inputs[0].1)
    );
    Ok(())
}

#[test]
fn anything_finer_than_a_word_travels_in_whole_words_and_is_then_unpacked() -> Test {
    let moved = |range: ndarray::Slice| {
        let graph = Graph::new();
        let numbers: Vec<i16> = (0..4000).collect();
        let row = graph.variable("x", vec![numbers])?.put_sharded([0])?;
        let sent = row.unplaced().slice(s![.., range])?.put_sharded([1])?;
        let all = ndarray::Array1::from_iter(0..4000);
        assert_eq!(elements::<i16>(sent)?, all.slice(s![range]).to_vec());
        let report = report(&graph)?;
        let causes: Vec<_> = report
            .implicit_moves
            .iter()
            .map(|moved| moved.cause)
            .collect();
        let unpacking = report.cycles.total - report.cycles.exchange;
        assert_eq!(causes, vec![Cause::SubWord; usize::from(unpacking > 0)]);
        Ok::<_, quartile_sim::Error>([report.cycles.exchange - 210, unpacking])
    };
    let slice = |start, end, step| ndarray::Slice::new(start, Some(end), step);
    assert_eq!(moved(slice(2, 2001, 1))?, [1000, 0]);
    // Six workers copy 4000 bytes in 284 + 500 cycles, take 2 for each further run, and 1 to merge each word.
    assert_eq!(moved(slice(1, 2001, 1))?, [1001, 784 + 1000]);
    assert_eq!(moved(slice(0, 4000, 2))?, [2000, 784 + 2 * 1999 + 1000]);
    Ok(())
}
