//! The timeline, as a trace shows it.

use quartile_sim::report::Profile;
use quartile_sim::{Device, Graph, Plan, Result};
use serde::Deserialize;

use crate::command::Folder;
use crate::groups::{ADD, adds, vector};
use crate::{Test, unsent};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Event {
    name: String,
    cat: String,
    tid: u32,
    ts: u64,
    dur: u64,
    args: serde_json::Value,
}

/// The name of the first track, and its slices.
fn first_track(trace: &str) -> (String, Vec<Event>) {
    let trace: serde_json::Value = serde_json::from_str(trace).unwrap();
    let mut events = Vec::<Event>::deserialize(&trace["traceEvents"]).unwrap();
    events.retain(|event| event.tid == 1);
    (
        events.remove(0).args["name"].as_str().unwrap().into(),
        events,
    )
}

fn plan(graph: &Graph) -> Result<Plan> {
    Plan::new(&graph.program()?, Device::Gc200)
}

#[test]
fn the_busiest_track_counts_every_pass_of_a_loop() -> Test {
    let graph = Graph::new();
    for tile in 0..10 {
        adds("once", 2 + tile, vector(&graph, tile)?)?;
    }
    graph.repeat(1000, [vector(&graph, 100)?], |[x]| {
        Ok([adds("looped", 1, x)?])
    })?;
    let plan = plan(&graph)?;
    let (name, events) = first_track(&plan.trace());
    assert_eq!(name, "tile 100");
    let last = events.last().unwrap();
    assert_eq!(
        (&*last.cat, last.ts + last.dur),
        ("folded", plan.report().cycles.total)
    );
    Ok(())
}

#[test]
fn a_long_track_is_whole_and_never_waits() -> Test {
    let graph = Graph::new();
    adds("all", 10_000, vector(&graph, 0)?)?;
    let trace = Profile::from(&plan(&graph)?).trace_with_cuts();
    assert!(trace.cuts.is_empty());
    let (_, events) = first_track(&trace.json);
    assert!(events.iter().all(|event| event.cat == "compute"));
    assert_eq!(
        events.iter().map(|event| event.dur).sum::<u64>(),
        10_000 * ADD
    );
    Ok(())
}

#[test]
fn the_command_says_when_it_cuts_a_trace() -> Test {
    let graph = Graph::new();
    let mut x = unsent(&graph, &[1000, 2])?.put_sharded(0..1000)?;
    for _ in 0..200 {
        x = x.add(x)?;
    }
    // Each tile ends with a step of its own, and so has a track of its own.
    for tile in 0..1000 {
        adds("own", 1, vector(&graph, tile)?)?;
    }
    let folder = Folder::new();
    graph.save(folder.path("many"))?;
    // A track has 201 events, and a trace at most 150,000.
    folder.expect(
        "check many/program.json --trace t.json",
        0,
        &["only the busiest 746 of 1000 tracks"],
    );
    Ok(())
}

#[test]
fn a_shared_exchange_is_under_its_largest_step() -> Test {
    let graph = Graph::new();
    let small = unsent(&graph, &[1, 2])?.put_sharded([0])?;
    let large = unsent(&graph, &[1, 100_000])?.put_sharded([2])?;
    small.unplaced().put_sharded([4])?.store("small")?;
    large.unplaced().put_sharded([6])?.store("large")?;
    let plan = plan(&graph)?;
    let report = plan.report();
    let sender = report
        .steps
        .iter()
        .find(|step| step.bytes_sent == 400_000)
        .unwrap();
    let (_, events) = first_track(&plan.trace());
    assert_eq!(
        events[0].name,
        format!(
            "exchange for step {} ({}) and 1 other",
            sender.step, sender.title
        )
    );
    Ok(())
}
