//! Steps that call the embedding program.

use std::sync::{Arc, Mutex};

use quartile_sim::ndarray::Array2;
use quartile_sim::vertex::{HostResult, Registry};
use quartile_sim::{
    Device, Error, FaultKind, Graph, HostTensor, Plan, Program, Result, RunOptions, Session,
};

use crate::command::Folder;
use crate::{Test, assert_fails, row};

fn reversed(operands: &[HostTensor]) -> HostResult {
    let mut array = operands[0].to_array::<i32>()?;
    array.invert_axis(quartile_sim::ndarray::Axis(0));
    Ok(vec![HostTensor::new(array)?.into_owned()])
}

/// Three times: reverses the rows on the host, and adds the first ones on the tiles.
fn looped(function: impl Fn(&[HostTensor]) -> HostResult + Send + Sync + 'static) -> Result<Graph> {
    let graph = Graph::new();
    graph.register_host("reverse", function)?;
    let x = graph.variable("x", [[1], [10]])?.put_sharded([0, 1])?;
    let [y] = graph.repeat(3, [x], |[y]| {
        let [turned] = graph.host("reverse", &[y], [y.tensor_type()])?;
        Ok([turned.put_sharded([0, 1])?.add(x)?])
    })?;
    y.store("y")?;
    Ok(graph)
}

#[test]
fn a_loop_calls_the_host_on_every_pass_and_the_report_counts_it() -> Test {
    let graph = looped(reversed)?;
    assert_fails(graph.host("revers", &[], []), &["did you mean `reverse`"]);
    assert_fails(graph.register_host("reverse", reversed), &["already"]);
    let session = Session::new(&graph)?;
    assert_eq!(session.run([])?.get("y")?.to_vec::<i32>()?, [22, 22]);
    let host = session.report().host;
    assert_eq!(
        (host.steps, host.bytes_to_tiles, host.bytes_from_tiles),
        (1, 8 + 3 * 8, 3 * 8 + 8)
    );
    let summary = session.report().to_string();
    assert!(
        summary
            .lines()
            .next()
            .unwrap()
            .contains("with 1 step on the host"),
        "{summary}"
    );
    assert!(!session.report().cycles.exact);
    Ok(())
}

#[test]
fn a_file_can_be_checked_without_the_function_but_not_run() -> Test {
    let (folder, graph) = (Folder::new(), looped(reversed)?);
    graph.save(folder.path("saved"))?;
    folder.expect(
        "check saved/program.json",
        0,
        &["Fits", "1 step on the host"],
    );
    let why = ["step 1.0", "`reverse` is not registered", "embeds quartile"];
    folder.expect("run saved/program.json --inputs saved/inputs.npz", 2, &why);

    let mut registry = Registry::default();
    registry.register_host("reverse", reversed)?;
    let program = Program::load(folder.path("saved/program.json"), &registry)?;
    assert_eq!(program.to_json()?, graph.program()?.to_json()?);
    let outputs = Plan::new(&program, Device::Gc2)?.run(
        &[("x", HostTensor::new([[2], [0]])?)],
        &RunOptions::default(),
    )?;
    assert_eq!(outputs.get("y")?.to_vec::<i32>()?, [4, 4]);
    Ok(())
}

#[test]
fn a_function_that_fails_panics_or_gives_the_wrong_results_is_a_fault() -> Test {
    let run = |function: fn(&[HostTensor]) -> HostResult| Session::new(&looped(function)?)?.run([]);
    let failed = run(|_| Err("no disk".into()));
    assert!(
        matches!(&failed, Err(Error::Fault(fault)) if (fault.kind, fault.tile) == (FaultKind::Host, None))
    );
    assert_fails(failed, &["step 1.0", "on the host, pass 0", "no disk"]);
    assert_fails(run(|_| panic!("a bug")), &["step 1.0", "panicked: a bug"]);
    assert_fails(run(|_| Ok(vec![])), &["0 results, not 1"]);
    assert_fails(
        run(|_| Ok(vec![HostTensor::new([1, 2])?])),
        &["int32[2]", "int32[2, 1]"],
    );
    Ok(())
}

#[test]
fn calls_are_in_order_on_the_callers_thread_and_all_tiles_wait_for_them() -> Test {
    let (graph, calls) = (Graph::new(), Arc::new(Mutex::new(Vec::new())));
    let log = calls.clone();
    graph.register_host("log", move |operands| {
        log.lock()
            .unwrap()
            .push((operands[0].to_vec::<i32>()?[0], std::thread::current().id()));
        Ok(vec![])
    })?;
    // Enough work for other threads to be started.
    let wide = graph.constant_sharded(Array2::<f32>::zeros((512, 1024)), 0..512)?;
    wide.add(wide)?;
    graph.host("log", &[row(&graph, 1)?.put_sharded([600])?], [])?;
    graph.host("log", &[graph.constant(2)?], [])?;
    let session = Session::new(&graph)?;
    session.run([])?;
    assert_eq!(
        *calls.lock().unwrap(),
        [1, 2].map(|call| (call, std::thread::current().id()))
    );

    let graph = Graph::new();
    graph.register_host("wait", |_| Ok(vec![]))?;
    let busy = graph.constant_sharded(Array2::<f32>::zeros((1, 1024)), [0])?;
    graph.host("wait", &[busy.add(busy)?], [])?;
    graph
        .variable("watch", [0])?
        .put_sharded([9])?
        .cycle_count()?[1]
        .store("clock")?;
    let session = Session::new(&graph)?;
    assert_eq!(
        (
            session.run([])?.get("clock")?.to_vec::<u32>()?[0],
            session.report().cycles.total
        ),
        (1815, 1860)
    );
    Ok(())
}
