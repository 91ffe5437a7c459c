//! `while` and `switch`: their values, and their time with and without a run.

use quartile_sim::ndarray::Array2;
use quartile_sim::report::Cause;
use quartile_sim::vertex::{BinaryOp, UnaryOp};
use quartile_sim::{
    Error, FaultKind, Graph, HostTensor, Plan, PlanOptions, Report, Result, RunOptions, Session,
    Tensor,
};

use crate::command::Folder;
use crate::program_files::plan;
use crate::{Test, assert_fails, elements, report, row};

/// One word to all 1472 tiles.
const DECISION: u64 = 1 + 210 + 1472 / 18;
/// The vendor's formulas with the launch, for one `int32`: a comparison, and a sum in place.
const COMPARE: u64 = 82 + 11 + 6 * (26 + 22);
const COUNT: u64 = 82 + 11 + 6 * (58 + 7);
/// As measured on a Bow, for 1024 floats.
const ADD: u64 = 1815;

fn floats(graph: &Graph, tile: usize) -> Result<Tensor<'_>> {
    graph.constant_sharded(Array2::<f32>::zeros((1, 1024)), [tile])
}

/// Counts on tile 0 from zero to the variable `limit`. Each pass also adds on tile 9.
fn counting(expected: Option<u64>) -> Result<Graph> {
    let graph = Graph::new();
    let limit = graph.variable("limit", [0])?.put_sharded([0])?;
    let start = graph.variable("start", [0])?.put_sharded([0])?;
    let one = graph.constant_sharded([1], [0])?;
    let [count] = graph.repeat_while(
        expected,
        [start],
        |[count]| count.binary(BinaryOp::Lt, limit),
        |[count]| {
            floats(&graph, 9)?.add(floats(&graph, 9)?)?;
            Ok([count.binary_in_place(BinaryOp::Add, one)?])
        },
    )?;
    let [count, clock] = count.cycle_count()?;
    count.store("count")?;
    clock.store("clock")?;
    Ok(graph)
}

fn runs(report: &Report, step: &str) -> u64 {
    report
        .steps
        .iter()
        .find(|found| found.step == step)
        .map_or(0, |found| found.runs)
}

#[test]
fn a_run_reports_the_passes_that_it_made_and_a_plan_those_expected() -> Test {
    // Tile 0 counts and compares while tile 9 adds.
    const { assert!(COUNT + COMPARE < ADD) };
    let clock = |passes: u64| COMPARE + DECISION + passes * (ADD + DECISION);
    for (expected, passes) in [(None, 1), (Some(0), 0), (Some(40), 40)] {
        let foreseen = report(&counting(expected)?)?;
        assert_eq!(
            (foreseen.cycles.total, foreseen.cycles.exact),
            (clock(passes) + 45, false)
        );
        assert!(
            foreseen
                .to_string()
                .contains(&format!("makes {passes} pass")),
            "{foreseen}"
        );
    }

    let mut session = Session::new(&counting(None)?)?;
    for passes in [0, 1, 700] {
        session.set_variable("limit", [passes])?;
        let outputs = session.run([])?;
        assert_eq!(outputs.get("count")?.to_vec::<i32>()?, [passes as i32]);
        assert_eq!(
            outputs.get("clock")?.to_vec::<u32>()?,
            [clock(passes) as u32, 0]
        );
        let happened = session.plan().profile(&outputs)?.report();
        assert_eq!(
            (happened.cycles.total, happened.cycles.exact),
            (clock(passes) + 45, true)
        );
        assert_eq!(
            [
                runs(&happened, "3.condition.0"),
                runs(&happened, "3.body.2")
            ],
            [passes + 1, passes]
        );
        assert_eq!(
            (happened.exchange.count, happened.exchange.bytes_received),
            (passes + 1, (passes + 1) * 4 * 1471)
        );
        assert!(!happened.to_string().contains("assumes"));
    }
    Ok(())
}

#[test]
fn the_record_of_a_run_does_not_grow_with_its_passes() -> Test {
    let mut session = Session::new(&counting(None)?)?;
    let mut sizes = |passes: i32| -> Result<_> {
        session.set_variable("limit", [passes])?;
        let outputs = session.run([])?;
        let trace = session.plan().profile(&outputs)?.trace();
        Ok([
            format!("{outputs:?}").matches(',').count(),
            trace.lines().count(),
        ])
    };
    assert_eq!(sizes(3)?, sizes(3000)?);
    Ok(())
}

#[test]
fn a_loop_that_never_ends_can_be_stopped() -> Test {
    let (folder, graph) = (Folder::new(), Graph::new());
    graph.repeat_while(None, [], |[]| graph.constant(true), |[]| Ok([]))?;
    let stopped = Session::new(&graph)?.run_with([], &RunOptions::default().max_passes(50));
    assert!(matches!(&stopped, Err(Error::Fault(fault)) if fault.kind == FaultKind::TooManyPasses));
    graph.save(folder.path("endless"))?;
    folder.expect(
        "run endless/program.json --max-passes 50",
        1,
        &["step 0", "after 50 passes"],
    );
    folder.expect(
        "check endless/program.json",
        0,
        &["assumes", "makes 1 pass"],
    );

    let mut session = Session::new(&counting(None)?)?;
    session.set_variable("limit", [50])?;
    session
        .run_with([], &RunOptions::default().max_passes(50))
        .map(drop)
}

/// Branch `n` adds `n % 3` times, and gives `n`.
fn branching<'g>(graph: &'g Graph, index: Tensor<'g>) -> Result<Tensor<'g>> {
    let [taken] = graph.switch(index, 4, |branch| {
        for _ in 0..branch % 3 {
            floats(graph, 5)?.add(floats(graph, 5)?)?;
        }
        Ok([graph.constant([branch as i32])?])
    })?;
    Ok(taken)
}

#[test]
fn a_switch_takes_the_nearest_branch_and_a_plan_assumes_the_costliest() -> Test {
    let graph = Graph::new();
    branching(&graph, graph.variable("index", 0)?)?.store("taken")?;
    let mut session = Session::new(&graph)?;
    let foreseen = session.report();
    assert_eq!(
        (foreseen.cycles.total, foreseen.cycles.exact),
        (DECISION + 2 * ADD, false)
    );
    assert!(foreseen.cycles.assumptions[0].contains("branch 2, the costliest"));
    assert_eq!(
        (
            foreseen.implicit_moves[0].cause,
            foreseen.host.bytes_to_tiles
        ),
        (Cause::Elsewhere, 4)
    );

    for (index, branch) in [(-5, 0), (1, 1), (2, 2), (3, 3), (i32::MAX, 3)] {
        session.set_variable("index", index)?;
        let outputs = session.run([])?;
        assert_eq!(outputs.get("taken")?.to_vec::<i32>()?, [branch]);
        let happened = session.plan().profile(&outputs)?.report();
        assert_eq!(happened.cycles.total, DECISION + branch as u64 % 3 * ADD);
    }
    for (index, branch) in [
        (HostTensor::new(true)?, 1),
        (HostTensor::new(200_u8)?, 3),
        (HostTensor::new(-2_i16)?, 0),
        (HostTensor::new(u32::MAX)?, 3),
    ] {
        let graph = Graph::new();
        assert_eq!(
            elements::<i32>(branching(&graph, row(&graph, index)?)?)?,
            [branch]
        );
    }
    Ok(())
}

#[test]
fn a_loop_around_a_switch_is_timed_pass_by_pass() -> Test {
    let graph = Graph::new();
    let one = graph.constant_sharded([1], [0])?;
    graph.repeat(6, [row(&graph, 0)?], |[index]| {
        branching(&graph, index)?;
        Ok([index.binary_in_place(BinaryOp::Add, one)?])
    })?;
    let session = Session::new(&graph)?;
    let happened = session.plan().profile(&session.run([])?)?.report();
    // The branches are 0, 1, 2, 3, 3, 3. Where one adds, that hides the counting.
    assert_eq!(happened.cycles.total, 6 * DECISION + 3 * ADD + 4 * COUNT);
    assert_eq!(
        [runs(&happened, "2.0"), runs(&happened, "2.0.branch1.2")],
        [6, 1]
    );
    assert_eq!(session.report().cycles.total, 6 * (DECISION + 2 * ADD));
    Ok(())
}

#[test]
fn a_branch_updates_an_operand_in_place_as_if_it_were_the_only_one() -> Test {
    for (index, expected) in [(0, 2.0), (1, -2.0), (2, 2.0)] {
        let graph = Graph::new();
        let x = graph
            .variable("x", Array2::from_elem((1, 100_000), -2.0_f32))?
            .put_sharded([4])?;
        let [y] = graph.switch(row(&graph, index)?, 3, |branch| match branch {
            0 => Ok([x.unary_in_place(UnaryOp::Neg)?]),
            1 => Ok([x]),
            _ => Ok([x
                .unary_in_place(UnaryOp::Abs)?
                .unary_in_place(UnaryOp::Ceil)?]),
        })?;
        assert_eq!(elements::<f32>(y)?[99_999], expected);
        let report = report(&graph)?;
        assert_eq!(
            (report.memory.peak_bytes, report.implicit_moves.len()),
            (400_000, 0)
        );
    }
    Ok(())
}

#[test]
fn both_survive_in_files_and_faults_name_their_blocks() -> Test {
    let graph = Graph::new();
    let (x, zero) = (row(&graph, 2.5)?, row(&graph, 0.0)?);

    graph.repeat_while(
        7,
        [x],
        |[_]| graph.constant(1),
        |[x]| {
            let lower = x.sub(graph.constant_replicated(1.0, [0])?)?;
            graph.switch(lower.binary(BinaryOp::Lt, zero)?, 2, |branch| {
                Ok([if branch == 1 {
                    lower.unary(UnaryOp::Sqrt)?
                } else {
                    lower
                }])
            })
        },
    )?;
    let json = graph.program()?.to_json()?;
    assert_eq!(plan(&json)?.program().to_json()?, json);
    assert_eq!(plan(&json)?.report(), report(&graph)?);
    let stopped =
        Session::new(&graph)?.run_with([], &RunOptions::default().stop_at_non_finite(true));
    assert_fails(
        stopped,
        &["step 2.body.3.branch1.0 (sqrt) on tile 0, pass 2 of loop 2:"],
    );

    let unstated = plan(&json.replace("\"expected_count\":7,", ""))?.report();
    assert!(unstated.cycles.assumptions[0].ends_with("makes 1 pass"));
    assert_fails(
        plan(&json.replace("\"dtype\":\"int32\"", "\"dtype\":\"float32\"")),
        &["step 2 ", "one bool or integer"],
    );
    assert_fails(graph.switch(x, 1, |_| Ok([])), &["index", "float32[1]"]);
    let mixed = graph.switch(row(&graph, 0)?, 2, |branch| {
        Ok([if branch == 0 { x } else { row(&graph, 1)? }])
    });
    assert_fails(mixed, &["branch 1 gives (int32[1])", "(float32[1])"]);
    Ok(())
}

#[test]
fn a_value_in_a_branch_that_is_not_taken_is_not_kept() -> Test {
    let graph = Graph::new();
    let mut ids = Vec::new();
    graph.switch(graph.constant(1)?, 2, |branch| {
        ids.push(graph.constant(branch as i32)?.id());
        Ok([])
    })?;
    let plan = Plan::with_options(
        &graph.program()?,
        &PlanOptions::default().keep(&ids[0]).keep(&ids[1]),
    )?;
    let outputs = plan.run(&[], &RunOptions::default())?;
    assert!(outputs.iter().eq([(&*ids[1], &HostTensor::new(1)?)]));
    assert!(outputs.warnings()[0].contains("never ran"));
    Ok(())
}
