//! Where loops keep their values, and what that costs. Every figure is worked out by hand.

use quartile_sim::ndarray::{Array2, s};
use quartile_sim::report::Cause;
use quartile_sim::vertex::{Equation, Origin, UnaryOp};
use quartile_sim::{Graph, Result, Tensor};

use crate::{Test, elements, report, unsent};

/// Negates each row on these tiles, wherever the rows are now.
fn negated_on<'g>(
    x: Tensor<'g>,
    tiles: impl IntoIterator<Item = usize>,
    in_place: bool,
) -> Result<Tensor<'g>> {
    let arguments = "<popops::expr::UnaryOpType::NEGATE,float>";
    let equation = match in_place {
        true => Equation::new(format!("popops::UnaryOp1DInPlace{arguments}"))
            .in_out("inOut", x.row_type()),
        false => Equation::new(format!("popops::UnaryOp1D{arguments}"))
            .input("in", x.row_type())
            .output("out", x.row_type()),
    };
    Ok(x.graph().tile_map_on::<1>(tiles, equation, &[x])?[0].unplaced())
}

#[test]
fn every_stage_of_a_delay_line_lives_where_the_newest_is_made() -> Test {
    fn peak<const STAGES: usize>() -> Result<(u64, u64)> {
        let graph = Graph::new();
        let stages = [unsent(&graph, &[1, 30_000])?; STAGES];
        graph.repeat(10, stages, |mut stages| {
            let newest = negated_on(stages[0], [0], false)?;
            stages.rotate_right(1);
            stages[0] = newest;
            Ok(stages)
        })?;
        let report = report(&graph)?;
        Ok((
            report.memory.peak_bytes / 120_000,
            report.host.bytes_from_tiles,
        ))
    }
    // The stages, and the newest while they are all still live.
    assert_eq!(
        [peak::<4>()?, peak::<6>()?, peak::<40>()?],
        [(5, 0), (7, 0), (41, 0)]
    );
    Ok(())
}

#[test]
fn so_does_a_delay_line_that_is_one_array() -> Test {
    for (stages, length) in [(6, 30_000), (5000, 2)] {
        let graph = Graph::new();
        graph.repeat(10, [unsent(&graph, &[stages, length])?], |[line]| {
            let newest = negated_on(line.slice(s![..1])?, [3], false)?;
            Ok([graph.concatenate(&[newest, line.slice(s![..-1])?], 0)?])
        })?;
        let report = report(&graph)?;
        assert_eq!(
            (report.memory.peak_tile, report.memory.peak_bytes),
            (3, 4 * (stages as u64 + 1) * length as u64)
        );
        assert_eq!(report.host.bytes_from_tiles, 0);
    }
    Ok(())
}

#[test]
fn a_carried_concatenation_stays_on_the_tiles_of_its_parts() -> Test {
    // Unequal halves, which no even spread over the tiles could hold.
    const LEFT: usize = 100_000;
    const RIGHT: usize = 70_000;
    let graph = Graph::new();
    let ones = |name, length| graph.variable(name, Array2::<f32>::ones((1, length)));
    let parts = [
        ones("left", LEFT)?.put_sharded([0])?.unplaced(),
        ones("right", RIGHT)?.put_sharded([1])?.unplaced(),
    ];
    let [y] = graph.repeat(3, [graph.concatenate(&parts, 1)?], |[old]| {
        let halves = [old.slice(s![.., ..LEFT])?, old.slice(s![.., LEFT..])?];
        let halves = [
            negated_on(halves[0], [0], true)?,
            negated_on(halves[1], [1], true)?,
        ];
        Ok([graph.concatenate(&halves, 1)?])
    })?;
    assert!(elements::<f32>(y)? == [-1.0; LEFT + RIGHT]);
    assert_nothing_moves(&graph, 400_000)
}

#[test]
fn a_carried_transpose_stays_in_its_rows() -> Test {
    let graph = Graph::new();
    let data = Array2::from_shape_fn((4, 100_000), |(row, column)| (row + 4 * column) as f32);
    let rows = graph.variable("x", data)?.put_sharded(0..4)?;
    let [y] = graph.repeat(3, [rows.transpose(&[1, 0])?], |[old]| {
        Ok([negated_on(old.transpose(&[1, 0])?, 0..4, true)?.transpose(&[1, 0])?])
    })?;
    assert!(
        elements::<f32>(y)?
            .into_iter()
            .eq((0..400_000).map(|index| -(index as f32)))
    );
    assert_nothing_moves(&graph, 400_000)
}

#[test]
fn a_vertex_needs_the_same_memory_and_time_inside_a_loop() -> Test {
    for in_loop in [false, true] {
        let graph = Graph::new();
        let [a, b] = [0, 1].map(|_| {
            unsent(&graph, &[1, 60_000])
                .and_then(|x| x.put_sharded([0]))
                .unwrap()
        });
        if in_loop {
            graph.repeat(1, [a], |[a]| Ok([a.add(b)?]))?;
        } else {
            a.add(b)?;
        }
        let report = report(&graph)?;
        assert_eq!((report.fits, report.memory.peak_bytes), (false, 720_000));
        let add = report
            .steps
            .iter()
            .find(|step| step.title == "add")
            .unwrap();
        assert_eq!((add.cycles, add.origin), (90_267, Origin::Fitted));
    }
    Ok(())
}

#[test]
fn a_loop_copies_only_what_must_go_home() -> Test {
    let graph = Graph::new();
    let start = [0, 1].map(|_| {
        unsent(&graph, &[1, 1024])
            .and_then(|x| x.put_sharded([0]))
            .unwrap()
    });
    graph.repeat(10, start, |[p, q]| Ok([p.add(q)?, q.add(p)?]))?;
    let report = report(&graph)?;
    let moves: Vec<_> = report
        .implicit_moves
        .iter()
        .map(|moved| (moved.cause, moved.bytes))
        .collect();
    assert_eq!(moves, [(Cause::LoopCarry, 10 * 2 * 4096)]);
    // Two adds, and two copies by six workers.
    assert_eq!(report.cycles.total, 10 * (2 * 1815 + 2 * (284 + 512)));
    // Only the second add is the last to read its first operand.
    let advice = report.implicit_moves[0].advice.as_ref().unwrap();
    assert!(
        advice.contains("step 4.1") && !advice.contains("step 4.0"),
        "{advice}"
    );
    Ok(())
}

#[test]
fn values_that_swap_end_up_on_tiles_if_either_starts_there() -> Test {
    let graph = Graph::new();
    let on_tile = graph
        .variable("a", [[1.0, 2.0]])?
        .put_sharded([7])?
        .unary(UnaryOp::Neg)?;
    let [a, b] = graph.repeat(
        5,
        [on_tile, graph.variable("b", [[3.0, 4.0]])?],
        |[a, b]| Ok([b, a]),
    )?;
    assert_eq!(report(&graph)?.host.bytes_from_tiles, 0);
    assert_eq!(
        [elements::<f32>(a)?, elements::<f32>(b)?],
        [[3.0, 4.0], [-1.0, -2.0]]
    );
    Ok(())
}

#[test]
fn carried_results_reach_their_homes_after_any_number_of_passes() -> Test {
    for passes in 0..8 {
        let graph = Graph::new();
        let x = graph.variable("x", [[3, 5], [7, 2]])?.put_sharded(0..2)?;
        let [power, sum] = graph.repeat(passes, [x, x], |[power, sum]| {
            Ok([power.mul(x)?, sum.add(power)?])
        })?;
        let power_after = |passes: u64, x: i32| x.pow(passes as u32 + 1);
        let sum_after = |x| x + (0..passes).map(|pass| power_after(pass, x)).sum::<i32>();
        assert_eq!(
            crate::elements::<i32>(power)?,
            [3, 5, 7, 2].map(|x| power_after(passes, x))
        );
        assert_eq!(crate::elements::<i32>(sum)?, [3, 5, 7, 2].map(sum_after));
    }
    Ok(())
}

#[track_caller]
fn assert_nothing_moves(graph: &Graph, peak_bytes: u64) -> Test {
    let report = report(graph)?;
    assert_eq!(report.memory.peak_bytes, peak_bytes);
    assert_eq!(report.exchange.count, 0);
    assert_eq!(report.implicit_moves.len(), 0);
    Ok(())
}
