//! Parts of a program that share no tile share their exchanges, and nothing else about them changes.

use quartile_sim::ndarray::{Array2, s};
use quartile_sim::report::Cause;
use quartile_sim::vertex::{BinaryOp, Equation, UnaryOp};
use quartile_sim::{DataType, Graph, Result, RunOptions, Session, Tensor, TensorType};

use crate::{Test, assert_fails, elements, report, unsent};

/// For 1000 floats: the vendor's formula for a negation, and an exchange among up to 17 tiles.
const NEGATE: u64 = 82 + 20 + 6 * (17 + 2 * 84);
const MOVE: u64 = 1000 + 210;

fn row_on(graph: &Graph, tile: usize) -> Result<Tensor<'_>> {
    unsent(graph, &[1, 1000])?.put_sharded([tile])
}

/// Passes a row between tiles `2 * part` and the next, and negates it on arrival.
fn hop(x: Tensor<'_>, part: usize, number: usize) -> Result<Tensor<'_>> {
    x.put_sharded([2 * part + number % 2])?.unary(UnaryOp::Neg)
}

fn exchanges_and_cycles(graph: &Graph) -> Result<(u64, u64)> {
    let report = report(graph)?;
    Ok((report.exchange.count, report.cycles.total))
}

#[test]
fn twelve_programs_on_their_own_tiles_share_four_exchanges() -> Test {
    for (parts, cycles) in [(1, 9688), (12, 9692)] {
        let graph = Graph::new();
        for part in 0..parts {
            (1..=4).try_fold(row_on(&graph, 2 * part)?, |x, number| hop(x, part, number))?;
        }
        assert_eq!(exchanges_and_cycles(&graph)?, (4, cycles));
    }
    Ok(())
}

#[test]
fn so_do_parts_that_are_cut_from_one_tensor_or_are_in_one_loop() -> Test {
    let graph = Graph::new();
    let start = unsent(&graph, &[3, 1000])?.put_sharded([0, 2, 4])?;
    graph.repeat(5, [start], |[all]| {
        let part =
            |part: usize| (1..=2).try_fold(all.slice(s![part])?, |x, number| hop(x, part, number));
        Ok([graph.concatenate(&[part(0)?, part(1)?, part(2)?], 0)?])
    })?;
    assert_eq!(exchanges_and_cycles(&graph)?, (10, 10 * (MOVE + NEGATE)));
    Ok(())
}

#[test]
fn so_do_operands_that_are_fetched_without_a_put() -> Test {
    let graph = Graph::new();
    for part in 0..3 {
        let x = row_on(&graph, 2 * part)?;
        let negate = Equation::new("popops::UnaryOp1D<popops::expr::UnaryOpType::NEGATE,float>");
        graph.tile_map_on::<1>(
            [2 * part + 1],
            negate.input("in", x.row_type()).output("out", x.row_type()),
            &[x],
        )?;
    }
    assert_eq!(exchanges_and_cycles(&graph)?, (1, MOVE + NEGATE));
    let moves: Vec<_> = report(&graph)?
        .implicit_moves
        .iter()
        .map(|moved| (moved.cause, moved.bytes))
        .collect();
    assert_eq!(moves, [(Cause::Elsewhere, 4000); 3]);
    Ok(())
}

#[test]
fn loops_on_their_own_tiles_run_together_whatever_their_counts() -> Test {
    let graph = Graph::new();
    let counts = [7, 3, 7, 4];
    let mut results = Vec::new();
    for (part, count) in counts.into_iter().enumerate() {
        let x = graph
            .variable(&format!("x{part}"), [[4.5_f32; 1000]])?
            .put_sharded([2 * part])?;
        let one = graph.constant_sharded([[1.0_f32; 1000]], [2 * part])?;
        let [y] = graph.repeat(count, [x], |[x]| {
            let lower = hop(hop(x, part, 1)?, part, 2)?.binary_in_place(BinaryOp::Sub, one)?;
            lower.slice(s![.., ..2])?.unary(UnaryOp::Sqrt)?;
            Ok([lower])
        })?;
        results.push(y.slice(s![.., 0])?);
    }
    assert_eq!(
        elements::<f32>(graph.concatenate(&results, 0)?)?,
        [-2.5, 1.5, -2.5, 0.5]
    );

    let report = report(&graph)?;
    assert_eq!(report.exchange.count, 2 * 7);
    let roots = report
        .steps
        .iter()
        .filter(|step| step.title.starts_with("sqrt"));
    assert!(roots.map(|step| step.runs).eq(counts));
    let stopped =
        Session::new(&graph)?.run_with([], &RunOptions::default().stop_at_non_finite(true));
    assert_fails(stopped, &["step 2.6 (sqrt) on tile 0, pass 4 of loop 2:"]);
    Ok(())
}

#[test]
fn a_tile_keeps_the_order_of_its_random_draws() -> Test {
    let draws = |reorders: bool| -> Result<_> {
        let graph = Graph::new();
        if reorders {
            (1..=3).try_fold(graph.constant_sharded([[1.0; 1000]], [8])?, |x, number| {
                hop(x, 4, number)
            })?;
        }
        // The first draw waits for seeds from another tile; the second depends on nothing.
        let seeds = graph
            .hardware_seeds([1])?
            .put_sharded([2])?
            .put_sharded([0])?;
        seeds.set_hardware_seeds()?;
        graph.random_integers(8, 0, 0, [0])?.store("first")?;
        graph
            .random_integers(8, 0, 0, [0])?
            .put_sharded([1])?
            .store("second")?;
        let session = Session::new(&graph)?;
        Ok((session.run([])?, session.report().exchange.count))
    };
    assert_eq!(draws(true)?, draws(false)?);
    Ok(())
}

#[test]
fn an_order_that_is_slower_is_not_taken() -> Test {
    // Bringing the second part's move forward would make the first part wait for its long sine.
    let graph = Graph::new();
    hop(row_on(&graph, 0)?, 0, 1)?.unary(UnaryOp::Sin)?;
    row_on(&graph, 2)?
        .unary(UnaryOp::Sin)?
        .slice(s![.., ..1])?
        .put_sharded([3])?;
    let sine = 82 + 20 + 6 * (17 + 2304 * 167);
    assert_eq!(
        exchanges_and_cycles(&graph)?,
        (2, MOVE + NEGATE + sine + 211)
    );

    Ok(())
}

#[test]
fn a_program_that_fits_as_written_still_fits() -> Test {
    // As written, the first hop's exchange frees `large`, on tile 4, before the fill there.
    let graph = Graph::new();
    let x = row_on(&graph, 0)?;
    unsent(&graph, &[1, 80_000])?
        .put_sharded([4])?
        .put_sharded([5])?;
    hop(x, 0, 1)?;
    let scratch = graph.fill(TensorType::new(DataType::Float32, &[2]), 0, [4])?;
    unsent(&graph, &[1, 80_000])?.put_sharded([4])?;
    scratch.put_sharded([6])?;
    assert!(report(&graph)?.fits);
    Ok(())
}

#[test]
fn a_put_that_repeats_one_whose_result_is_still_there_is_a_copy() -> Test {
    let graph = Graph::new();
    let v = graph
        .variable("v", Array2::from_elem((1, 1000), 3))?
        .put_sharded([0])?;
    let first = v.put_replicated(1..4)?;
    let square = first.mul(first)?;
    let sum = square
        .add(v.reshape(&[1, 1000])?.put_replicated(1..4)?)?
        .add(first)?;
    assert_eq!(elements::<i32>(sum)?, [15; 3000]);
    let exchange = report(&graph)?.exchange;
    assert_eq!((exchange.count, exchange.bytes_sent), (1, 4000));
    Ok(())
}
