//! Faults planted in a sound plan, to show that each rule can fail.

use super::Rule;
use crate::plan::actions::{Action, HostCall, Launch, Outside};
use crate::plan::geometry::places::Places;
use crate::plan::rows::RowId;
use crate::program::Collective;
use crate::vertex::UnaryOp;
use crate::{
    DataType, Device, Graph, Plan, PlanOptions, ProgramBuilder, Result, System, TensorType,
};

/// Two puts from the host, an exchange, a sum, and a loop whose result is made at home.
fn sound_plan() -> Plan {
    let build = || {
        let graph = Graph::new();
        let far = graph.variable("far", [[1.0; 6]])?.put_sharded([5])?;
        let near = graph.variable("near", [[2.0; 6]])?.put_sharded([0])?;
        let sum = far.put_sharded([0])?.add(near)?;
        let [y] = graph.repeat(3, [sum], |[y]| {
            Ok([y.mul(near)?.unary(UnaryOp::Abs)?.unary(UnaryOp::Neg)?])
        })?;
        y.store("y")?;
        Plan::new(&graph.program()?, Device::Gc200)
    };
    build().unwrap()
}

#[track_caller]
fn assert_breaks(rule: Rule, words: &str, plant: impl FnOnce(&mut Plan)) {
    let mut plan = sound_plan();
    plant(&mut plan);
    let violation = plan.verify().unwrap_err();
    assert!(
        violation.rule == rule && violation.to_string().contains(words),
        "{violation:?}"
    );
}

const EXCHANGE: usize = 2;
const SUM: usize = 3;
const LOOP: usize = 4;

fn launch(action: &mut Action) -> &mut Launch {
    let Action::Launch(launch) = action else {
        panic!("{action:?}")
    };
    launch
}

fn body(plan: &mut Plan) -> &mut Vec<Action> {
    let Action::Loop(repeat) = &mut plan.actions[LOOP] else {
        panic!()
    };
    &mut repeat.body
}

/// The rows of the sum's two operands and its result.
fn sum_rows(plan: &mut Plan) -> [RowId; 3] {
    [0, 1, 2].map(|slot| launch(&mut plan.actions[SUM]).places[slot].first_row())
}

#[test]
fn rows_that_overlap_are_found() {
    assert_breaks(Rule::NoOverlap, "both are live", |plan| {
        let [moved, near, _] = sum_rows(plan);
        plan.rows[moved].address = plan.rows[near].address + 16;
    });
    // `near` has been read for the last time in this pass, but the next needs it.
    assert_breaks(Rule::NoOverlap, "both are live", |plan| {
        let [_, near, _] = sum_rows(plan);
        let magnitude = launch(&mut body(plan)[1]).places[1].first_row();
        plan.rows[magnitude].address = plan.rows[near].address;
    });
    assert_breaks(Rule::NoOverlap, "an older row", |plan| {
        let [moved, ..] = sum_rows(plan);
        plan.rows[moved].death = u32::MAX;
    });
}

#[test]
fn reads_of_what_was_never_written_are_found() {
    assert_breaks(Rule::WrittenBeforeRead, "before it is written", |plan| {
        drop(plan.actions.remove(1))
    });
    assert_breaks(Rule::WrittenBeforeRead, "before it is written", |plan| {
        drop(body(plan).remove(1))
    });
    assert_breaks(Rule::WrittenBeforeRead, "past its end", |plan| {
        let [moved, ..] = sum_rows(plan);
        launch(&mut plan.actions[SUM]).places[0] = Places::from_iter([(moved, 8)]);
    });
    assert_breaks(Rule::WrittenBeforeRead, "elsewhere", |plan| {
        let result = launch(&mut body(plan)[2]).places[1].first_row();
        plan.rows[result].address += 512;
    });
}

#[test]
fn fields_and_copies_that_leave_their_tile_are_found() {
    assert_breaks(Rule::OwnTile, "on another tile", |plan| {
        launch(&mut plan.actions[SUM]).tiles = [1].into()
    });
    assert_breaks(Rule::OwnTile, "no exchange", |plan| {
        let Action::Exchange(exchange) = plan.actions.remove(EXCHANGE) else {
            panic!()
        };
        let Action::Copy(copy) = &mut plan.actions[1] else {
            panic!()
        };
        copy.transfer = exchange.transfer;
    });
}

#[test]
fn a_misaligned_field_is_found() {
    assert_breaks(Rule::Aligned, "misaligned", |plan| {
        let [moved, ..] = sum_rows(plan);
        plan.rows[moved].address = 1004;
    });
}

#[test]
fn a_use_before_the_exchange_is_found() {
    assert_breaks(Rule::TransferFinished, "before it has arrived", |plan| {
        // At an address of its own, so that nothing overlaps.
        let [moved, ..] = sum_rows(plan);
        plan.rows[moved].address = 1000;
        plan.actions.swap(EXCHANGE, SUM);
    });
}

#[test]
fn a_wrong_peak_is_found() {
    assert_breaks(Rule::TruePeak, "its rows reach", |plan| {
        plan.tiles[0].peak -= 8
    });
    assert_breaks(Rule::TruePeak, "its rows reach", |plan| {
        plan.tiles[0].peak += 8
    });
    assert_breaks(Rule::TruePeak, "at that step", |plan| {
        plan.tiles[0].peak_tick = 1
    });
    assert_breaks(Rule::TruePeak, "its addresses reach", |plan| {
        plan.tiles[0].extent -= 8
    });
    // The lifetimes agree with the peak, but leave out a row that is in use.
    assert_breaks(Rule::TruePeak, "its actions need", |plan| {
        let far = plan.tiles[5].rows[0];
        plan.rows[far].siting = crate::plan::rows::Siting::AtHome;
        plan.tiles[5] = Default::default();
    });
}

#[test]
fn an_overhead_that_is_left_out_is_found() {
    use crate::plan::OverheadKind::{ExchangeCode, Stacks, VertexCode, VertexStateAndControl};
    for (tile, kind) in [
        (5, ExchangeCode),
        (0, Stacks),
        (0, VertexCode),
        (0, VertexStateAndControl),
    ] {
        assert_breaks(Rule::TrueOverheads, &format!("{kind:?}"), |plan| {
            plan.overheads[tile][kind].low = 0
        });
    }
}

fn outside_call(plan: &mut Plan) -> &mut HostCall {
    let mut calls = plan.actions.iter_mut().filter_map(|action| match action {
        Action::HostCall(call) => Some(call),
        _ => None,
    });
    calls.next().unwrap()
}

#[test]
fn a_link_that_is_free_or_brings_too_little_is_found() -> Result<()> {
    let graph = Graph::new();
    graph.set_chips(2)?;
    let swap = Collective::Permute {
        pairs: vec![(0, 1), (1, 0)],
    };
    graph
        .variable("x", [1.0; 8])?
        .array()
        .collective(swap, &[vec![0, 1]])?
        .store("y")?;

    let mut plan = Plan::new(&graph.program()?, Device::Gc200)?;
    outside_call(&mut plan).cost.cycles = 0;
    assert_eq!(plan.verify().unwrap_err().rule, Rule::Awaited);
    let Outside::Link { part_bytes, .. } = &mut outside_call(&mut plan).outside else {
        panic!()
    };
    *part_bytes -= 4;
    assert_eq!(plan.verify().unwrap_err().rule, Rule::OnLinks);
    Ok(())
}

#[test]
fn a_read_that_is_not_waited_for_is_found() -> Result<()> {
    let mut builder = ProgramBuilder::default();
    let x = builder.streamed_input("x", TensorType::new(DataType::Float32, &[1, 8]))?;
    let rows = builder.put_sharded(x, [3])?;
    let mut plan = Plan::new(&builder.finish(&[rows])?, Device::Gc200)?;
    outside_call(&mut plan).outside = Outside::Rows;
    assert_eq!(plan.verify().unwrap_err().rule, Rule::Awaited);
    Ok(())
}

#[test]
fn a_chip_that_misses_a_meeting_is_found() -> Result<()> {
    let graph = Graph::new();
    let mut x = graph.variable("x", [1.0; 8])?.array();
    for name in ["first", "second"] {
        x = x.matmul(graph.resident_array(name, [[1.0; 8]; 8])?)?;
    }
    x.store("y")?;
    let mut system = System::new(&graph.program()?, &PlanOptions::default().chips(2))?;
    system.verify()?;
    outside_call(std::sync::Arc::get_mut(&mut system.plans[0]).unwrap()).outside = Outside::Read;
    assert_eq!(system.verify().unwrap_err().rule, Rule::OnLinks);
    Ok(())
}
