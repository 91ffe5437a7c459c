//! Where the time went: the critical path, and the groups that add up to it.

use quartile_sim::report::Group;
use quartile_sim::vertex::UnaryOp;
use quartile_sim::{Graph, Report, Result, Tensor};

use crate::{Test, report, unsent};

/// The count for adding 1024 floats, as measured on a Bow.
pub const ADD: u64 = 1815;

pub fn vector(graph: &Graph, tile: usize) -> Result<Tensor<'_>> {
    unsent(graph, &[1, 1024])?.put_sharded([tile])
}

/// Doubles a vector some times, in a scope.
pub fn adds<'g>(scope: &str, count: usize, x: Tensor<'g>) -> Result<Tensor<'g>> {
    x.graph()
        .scope(scope, || (0..count).try_fold(x, |x, _| x.add(x)))
}

fn cycles_in(report: &Report, scope: &str) -> u64 {
    let mut groups = report.groups.by_scope.iter();
    groups.find(|group| group.name == scope).unwrap().cycles
}

#[test]
fn work_that_nothing_waits_for_is_not_on_the_path() -> Test {
    let graph = Graph::new();
    adds("short", 1, vector(&graph, 0)?)?;
    adds("long", 3, vector(&graph, 1)?)?;
    let report = report(&graph)?;
    assert_eq!(
        [cycles_in(&report, "long"), cycles_in(&report, "short")],
        [3 * ADD, 0]
    );
    assert_eq!(report.groups.by_scope[0].name, "long");
    assert_eq!(report.cycles.balance, (1.0 + 3.0) / 2.0 / 3.0);
    Ok(())
}

#[test]
fn the_path_changes_tiles_at_a_barrier() -> Test {
    let graph = Graph::new();
    let early = adds("early", 1, vector(&graph, 0)?)?;
    let late = adds("late", 4, vector(&graph, 1)?)?;
    let [early, _] = graph.barrier([early, late])?;
    adds("after", 2, early)?;
    let report = report(&graph)?;
    let cycles = ["early", "late", "after"].map(|scope| cycles_in(&report, scope));
    assert_eq!(cycles, [0, 4 * ADD, 2 * ADD]);
    Ok(())
}

#[test]
fn the_first_pass_of_a_loop_can_wait_for_another_tile_than_the_rest() -> Test {
    let graph = Graph::new();
    let before = adds("before", 5, vector(&graph, 2)?)?;
    let pair = unsent(&graph, &[2, 1024])?.put_sharded([0, 1])?;
    graph.repeat(1_000_000, [pair, before], |[pair, before]| {
        let swapped = adds("body", 2, pair)?.unplaced().put_sharded([1, 0])?;
        let sent = graph.scope("sent", || before.unplaced().put_sharded([0]))?;
        sent.unary(UnaryOp::Neg)?;
        Ok([swapped.unplaced().put_sharded([0, 1])?, before])
    })?;
    let report = report(&graph)?;
    assert_eq!(cycles_in(&report, "before"), 5 * ADD);
    assert_eq!(cycles_in(&report, "body"), 999_999 * 2 * ADD);
    Ok(())
}

#[test]
fn unrolled_steps_are_one_line_of_the_summary_and_one_group() -> Test {
    let graph = Graph::new();
    let x = graph.scope("model", || {
        (0..100).try_fold(vector(&graph, 0)?, |x, layer| {
            adds(&format!("layer{layer}"), 1, x)
        })
    })?;
    x.unary(UnaryOp::Neg)?;
    let report = report(&graph)?;
    let summary = format!("{report:#}");
    let costliest: Vec<_> = summary
        .lines()
        .skip_while(|line| !line.starts_with("Costliest"))
        .collect();
    assert!(
        costliest[1].contains("181,500") && costliest[1].contains("and 99 like it"),
        "{summary}"
    );
    assert!(costliest[2].contains("1,236"), "{summary}");

    let figures = |group: &Group| (group.runs, group.cycles);
    assert_eq!(figures(&report.groups.by_source[0]), (100, 100 * ADD));
    assert_eq!(figures(&report.groups.by_vertex[0]), (100, 100 * ADD));
    assert_eq!(cycles_in(&report, "model/layer42"), ADD);
    Ok(())
}

#[test]
fn a_product_gives_its_flops_to_its_scope() -> Test {
    let graph = Graph::new();
    let a = unsent(&graph, &[64, 32])?.array();
    let b = unsent(&graph, &[32, 48])?.array();
    graph.scope("product", || a.matmul(b))?.store("c")?;
    let groups = report(&graph)?.groups.by_scope;
    assert_eq!(
        (&*groups[0].name, groups[0].flops),
        ("product", 2 * 64 * 32 * 48)
    );
    Ok(())
}

#[test]
fn implicit_moves_lead_the_details_each_with_a_remedy() -> Test {
    let graph = Graph::new();
    for size in [8, 4096] {
        let x = unsent(&graph, &[1, size])?.put_sharded([0])?;
        x.unary_in_place(UnaryOp::Neg)?.add(x)?;
    }
    let summary = format!("{:#}", report(&graph)?);
    let lines: Vec<_> = summary.split("\n\n").nth(1).unwrap().lines().collect();
    assert_eq!(lines[0], "Moves that the program did not ask for: 2");
    assert!(lines[1].contains("copy of 16,384 bytes") && lines[1].ends_with("still needed"));
    assert!(lines[2].contains("to avoid it: read the old value before this step"));
    assert!(lines[3].contains("copy of 32 bytes"));
    Ok(())
}
