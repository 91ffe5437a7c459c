//! The same bits for any number of threads and any instruction set.

use std::num::NonZeroUsize;

use quartile_sim::fp8::{Format, Overflow};
use quartile_sim::ndarray::{Array2, s};
use quartile_sim::vertex::{BinaryOp, ReduceOp, UnaryOp};
use quartile_sim::{DataType, Graph, RunOptions, Session, linalg};

use crate::{Test, assert_fails};

fn settings() -> impl Iterator<Item = RunOptions> {
    [(1, true), (2, false), (7, true)]
        .into_iter()
        .map(|(threads, portable)| {
            RunOptions::default()
                .threads(NonZeroUsize::new(threads).unwrap())
                .portable(portable)
        })
}

#[test]
fn results_do_not_depend_on_threads_or_instructions() -> Test {
    let (graph, mut random) = (Graph::new(), fastrand::Rng::with_seed(1));
    // Any bits at all, so NaNs with different payloads meet.
    let bits = graph.variable(
        "bits",
        Array2::from_shape_simple_fn((96, 1003), || {
            random.u32(..) | if random.u8(..4) == 0 { 0x7f80_0000 } else { 0 }
        }),
    )?;
    let tame = graph
        .variable(
            "tame",
            Array2::from_shape_simple_fn((96, 1003), || random.f32() - 0.5),
        )?
        .put_sharded(0..96)?;
    let wild = bits.put_sharded(0..96)?.bitcast(DataType::Float32)?;
    let mut results = linalg::eigh(tame.unplaced().slice(s![..40, ..40])?, 1, 0..40)?.to_vec();
    for x in [
        wild,
        wild.convert(DataType::Float16)?,
        tame,
        tame.convert(DataType::Float16)?,
    ] {
        let shifted = x.gather((1..96).chain([0]), 0..96)?;
        results.extend(UnaryOp::ALL.iter().filter_map(|&op| x.unary(op).ok()));
        results.extend(
            BinaryOp::ALL
                .iter()
                .filter_map(|&op| x.binary(op, shifted).ok()),
        );
        results.extend(ReduceOp::ALL.iter().filter_map(|&op| x.reduce(op, 1).ok()));
        let codes =
            x.pow2scale_cast_to_fp8(graph.constant(3)?, Format::E5M2, Overflow::Saturate)?;
        results.extend([
            codes.pow2scale_cast_from_fp8(graph.constant(1)?, x.dtype())?,
            x.convert(DataType::Int16)?,
        ]);
    }
    assert!(results.len() > 160);
    // A few rows of each are enough to compare, and the rest may die.
    results
        .iter()
        .enumerate()
        .try_for_each(|(index, result)| result.slice(s![..;5])?.store(&index.to_string()))?;
    let (expected, session) = (Session::new(&graph)?.run([])?, Session::new(&graph)?);
    for options in settings() {
        let outputs = session.run_with([], &options)?;
        assert_eq!(
            outputs
                .iter()
                .zip(expected.iter())
                .position(|(got, expected)| got != expected)
                .map(|index| results[index].id()),
            None
        );
    }
    assert_eq!(session.report(), Session::new(&graph)?.report());
    Ok(())
}

#[test]
fn the_first_nan_is_the_first_in_program_order() -> Test {
    // Each pass takes away one. Tile 700 goes below zero first, though tile 0 is run first.
    let graph = Graph::new();
    let start = Array2::from_shape_fn((1000, 512), |(tile, element)| {
        if (tile, element) == (700, 9) {
            2.5
        } else {
            5.5
        }
    });
    let one = graph.constant_replicated([1.0; 512], 0..1000)?;
    graph.repeat(
        9,
        [graph.variable("x", start)?.put_sharded(0..1000)?],
        |[x]| {
            let x = x.sub(one)?;
            x.unary(UnaryOp::Sqrt)?;
            Ok([x])
        },
    )?;
    let session = Session::new(&graph)?;
    session.run([])?;
    for options in settings() {
        let message = session
            .run_with([], &options.stop_at_non_finite(true))
            .unwrap_err()
            .to_string();
        let expected = "step 2.1 (sqrt) on tile 700, pass 2 of loop 2: element 9 of `out` is NaN (the step is at";
        assert!(message.starts_with(expected), "{message}");
    }
    Ok(())
}

#[test]
fn an_exchange_larger_than_the_wire_arrives_whole() -> Test {
    let (graph, data) = (
        Graph::new(),
        Array2::from_shape_fn((40, 70_000), |(tile, element)| {
            (tile * 70_000 + element) as u32
        }),
    );
    graph
        .variable("x", &data)?
        .put_sharded(0..40)?
        .gather((0..40).rev(), 0..40)?
        .store("y")?;
    let session = Session::new(&graph)?;
    for options in settings() {
        assert!(
            session.run_with([], &options)?.array::<u32>("y")?
                == data.slice(s![..;-1, ..]).into_dyn()
        );
    }
    Ok(())
}

#[test]
fn rows_that_go_round_a_ring_arrive_whether_their_neighbour_is_near_or_far() -> Test {
    const TILES: usize = 300;
    const PASSES: usize = 9;
    let element = |tile: usize, index: usize| (tile * 1000 + index) as u32;
    for hop in [1, 15, 16, 161] {
        let (graph, data) = (
            Graph::new(),
            Array2::from_shape_fn((TILES, 700), |(tile, index)| element(tile, index)),
        );
        let x = graph.variable("x", data)?.put_sharded(0..TILES)?;
        let shift = || (0..TILES).map(|tile| (tile + hop) % TILES);
        let [y] = graph.repeat(PASSES as u64, [x], |[y]| {
            Ok([y.gather(shift(), 0..TILES)?.add(x)?])
        })?;
        y.store("y")?;
        let expected = Array2::from_shape_fn((TILES, 700), |(tile, index)| {
            (0..=PASSES)
                .map(|hops| element((tile + hops * hop) % TILES, index))
                .sum::<u32>()
        });
        let session = Session::new(&graph)?;
        for options in settings() {
            assert!(
                session.run_with([], &options)?.array::<u32>("y")? == expected.view().into_dyn(),
                "{hop}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_long_stretch_with_no_exchange_loses_no_step() -> Test {
    let graph = Graph::new();
    let x = graph
        .variable(
            "x",
            Array2::from_shape_fn((1472, 1), |(tile, _)| tile as u32),
        )?
        .put_sharded(0..1472)?;
    (1..130).try_fold(x, |sum, _| sum.add(x))?.store("sum")?;
    let sums = Session::new(&graph)?.run([])?.get("sum")?.to_vec::<u32>()?;
    assert!(sums.into_iter().eq((0..1472).map(|tile| 130 * tile)));
    Ok(())
}

#[test]
fn a_stop_names_the_lowest_tile_whatever_the_order_of_the_list() -> Test {
    for passes in [None, Some(3)] {
        let graph = Graph::new();
        let x = graph
            .variable("x", [[-1.0], [-1.0], [1.0], [-1.0], [-1.0]])?
            .put_sharded([9, 700, 2, 800, 4])?;
        match passes {
            Some(passes) => {
                graph.repeat(passes, [x], |[x]| Ok([x.unary_in_place(UnaryOp::Sqrt)?]))?[0]
            }
            None => x.unary(UnaryOp::Sqrt)?,
        };
        let stopped =
            Session::new(&graph)?.run_with([], &RunOptions::default().stop_at_non_finite(true));
        assert_fails(stopped, &["on tile 4"]);
    }
    Ok(())
}
