//! Resident values, random state, and stopping a run.

use quartile_sim::ndarray::Array2;
use quartile_sim::report::Cause;
use quartile_sim::vertex::{BinaryOp, UnaryOp};
use quartile_sim::{
    Cancel, DataType, Device, Error, Graph, HostTensor, Instance, Progress, RunOptions, Session,
    TensorType,
};

use crate::command::Folder;
use crate::program_files::plan;
use crate::{Test, assert_fails, report};

/// Gradient descent on |w − target|², at a rate that halves the distance in each run.
fn training() -> quartile_sim::Result<Graph> {
    let graph = Graph::new();
    let weights = graph.resident("w", Array2::<f32>::zeros((4, 250)), 0..4)?;
    let stream = graph.h2d_stream("target", DataType::Float32, &[])?;
    let target = graph.host_load(stream, "loaded")?.put_replicated(0..4)?;
    let targets = target.broadcast(&[4, 250], &[0])?.put_sharded(0..4)?;
    let rate = graph.constant_replicated(0.5, 0..4)?;
    graph.update(weights, weights.scaled_sub(weights.sub(targets)?, rate)?)?;
    Ok(graph)
}

#[test]
fn a_training_loop_updates_its_weights_for_100_runs_and_sends_them_once() -> Test {
    let mut instance = Session::new(&training()?)?.into_instance()?;
    let mut expected = 0.0_f32;
    let mut sent = Vec::new();
    for run in 0..100 {
        let target = (run % 7) as f32;
        let outputs = instance.run([("target", HostTensor::new(target)?)])?;
        let host = instance.plan().profile(&outputs)?.report().host;
        sent.push(host.bytes_to_tiles + host.bytes_from_tiles);
        expected -= 0.5 * (expected - target);
    }
    assert_eq!(instance.resident("w")?.to_vec::<f32>()?, [expected; 1000]);
    assert_eq!((sent[0], &sent[1..]), (4000 + 16, &[16; 99][..]));

    let report = instance.plan().report();
    assert_eq!(
        (report.memory.resident_bytes, report.host.bytes_to_tiles),
        (4000, 16)
    );
    assert!(
        report.implicit_moves.is_empty() && report.to_string().contains("4,000 bytes are resident")
    );
    Ok(())
}

#[test]
fn resident_values_survive_in_files_and_a_plain_run_starts_afresh() -> Test {
    let graph = training()?;
    let json = graph.program()?.to_json()?;
    let loaded = plan(&json)?;
    assert_eq!(loaded.program().to_json()?, json);
    assert!(
        loaded.program().resident_inputs().eq(["w"]) && loaded.program().outputs().count() == 0
    );
    assert_fails(
        plan(&json.replace("\"resident_on\":[0,1,2,3]", "\"resident_on\":[0]")),
        &["`w`", "1 tile"],
    );
    assert_fails(
        plan(&json.replace("\"resident_on\"", "\"tiles\"")),
        &["`w` is not a resident"],
    );

    let mut instance = Instance::new(loaded)?;
    let target = || Ok::<_, Error>(("target", HostTensor::new(8.0)?));
    assert_fails(instance.run([target()?]), &["`w` is missing"]);
    assert_fails(instance.resident("w"), &["not been given"]);
    instance.run([target()?, ("w", HostTensor::new([[4.0; 250]; 4])?)])?;
    instance.run([target()?])?;
    assert_eq!(instance.resident("w")?.to_vec::<f32>()?, [7.0; 1000]);
    assert_fails(instance.resident("target"), &["not resident"]);

    let folder = Folder::new();
    graph.save(folder.path("saved"))?;
    folder.save("target.npy", &[target()?])?;
    folder.expect(
        "run saved/program.json --inputs saved/inputs.npz --input target=target.npy",
        0,
        &["4,016 bytes to the tiles"],
    );
    Ok(())
}

#[test]
fn a_resident_value_is_counted_for_the_whole_run_and_changes_only_by_its_update() -> Test {
    let graph = Graph::new();
    let table = graph.resident("table", [[1, 2]], [0])?;
    let [a, b] = [
        graph.resident("a", [[10, 20]], [0])?,
        graph.resident("b", [[30, 40]], [1])?,
    ];
    let variable = graph.variable("v", [[5, 5]])?.put_sharded([0])?;
    table
        .binary_in_place(BinaryOp::Add, variable.unary_in_place(UnaryOp::Neg)?)?
        .store("y")?;
    a.store("old a")?;
    graph.update(a, b)?;
    graph.update(b, a)?;
    assert_fails(graph.update(a, a), &["already"]);
    assert_fails(graph.update(variable, a), &["not a resident"]);
    assert_fails(
        graph.update(table, a.convert(DataType::Float32)?),
        &["int32[1, 2]", "float32[1, 2]"],
    );

    let causes: Vec<_> = report(&graph)?
        .implicit_moves
        .iter()
        .map(|moved| moved.cause)
        .collect();
    assert_eq!(causes, [Cause::StillNeeded, Cause::ResidentUpdate]);
    let mut instance = Session::new(&graph)?.into_instance()?;
    for old in [[10, 20], [30, 40], [10, 20]] {
        let outputs = instance.run([])?;
        assert_eq!(
            [
                outputs.get("y")?.to_vec::<i32>()?,
                outputs.get("old a")?.to_vec()?
            ],
            [[-4, -3], old]
        );
    }

    // It has no use after the first step, but its room is not given to the fill.
    let graph = Graph::new();
    graph.resident("unused", Array2::<f32>::zeros((1, 100_000)), [1300])?;
    graph.fill(TensorType::new(DataType::Float32, &[100_000]), 0, [1300])?;
    assert_eq!(report(&graph)?.memory.peak_bytes, 800_000);
    assert_fails(Session::on(&graph, Device::Gc2), &["tile 1300"]);
    Ok(())
}

#[test]
fn an_instance_draws_on_from_where_it_stopped() -> Test {
    let draws = |count: usize| -> quartile_sim::Result<_> {
        let graph = Graph::new();
        for draw in 0..count {
            graph
                .random_integers(12, 0, 0, [3])?
                .store(&draw.to_string())?;
        }
        Session::new(&graph)
    };
    let in_one_run = draws(2)?.run([])?;
    let mut instance = draws(1)?.into_instance()?;
    assert_eq!(instance.run([])?.get("0")?, in_one_run.get("0")?);
    assert_eq!(instance.run([])?.get("0")?, in_one_run.get("1")?);
    assert_ne!(in_one_run.get("0")?, in_one_run.get("1")?);
    assert_fails(instance.plan().profile(&in_one_run), &["another plan"]);
    Ok(())
}

#[test]
fn another_thread_can_cancel_a_run_and_nothing_is_lost() -> Test {
    for exchanges in [false, true] {
        let graph = Graph::new();
        let count = graph.resident("count", [0, 0], 0..2)?;
        let one = graph.constant_replicated(1, 0..2)?;
        let [next] = graph.repeat(u64::MAX, [count], |[count]| {
            let step = if exchanges {
                one.gather([1, 0], 0..2)?
            } else {
                one
            };
            Ok([count.binary_in_place(BinaryOp::Add, step)?])
        })?;
        graph.update(count, next)?;
        let mut instance = Session::new(&graph)?.into_instance()?;

        let (cancel, progress) = (Cancel::default(), Progress::default());
        let options = RunOptions::default()
            .cancel(cancel.clone())
            .progress(progress.clone());
        let running = std::thread::spawn(move || (instance.run_with([], &options), instance));
        while progress.fraction() == 0.0 {
            std::thread::yield_now();
        }
        cancel.cancel();
        let (ended, instance) = running.join().unwrap();
        assert!(matches!(ended, Err(Error::Cancelled)));
        assert_eq!(instance.resident("count")?.to_vec::<i32>()?, [0, 0]);
    }
    Ok(())
}

#[test]
fn a_failed_run_does_not_keep_the_resident_values_that_it_was_given() -> Test {
    let graph = Graph::new();
    let weights = graph.resident("weights", [1.0], [0])?;
    weights.add(weights)?.store("y")?;
    let mut instance = Session::new(&graph)?.into_instance()?;
    let strict = RunOptions::default().stop_at_non_finite(true);
    assert!(
        instance
            .run_with([("weights", HostTensor::new([f32::NAN])?)], &strict)
            .is_err()
    );
    assert_eq!(instance.resident("weights")?.to_vec::<f32>()?, [1.0]);
    Ok(())
}

#[test]
fn programs_that_share_a_random_state_draw_as_one_chip_does() -> Test {
    let graph = Graph::new();
    graph
        .random_normal(TensorType::new(DataType::Float32, &[4]), 0.0, 1.0, [7])?
        .store("y")?;
    let mut one_chip = Session::new(&graph)?.into_instance()?;
    let shared = RunOptions::default().random_state(quartile_sim::RandomState::default());
    let mut seen = Vec::new();
    for _ in 0..3 {
        let draws = Session::new(&graph)?.run_with([], &shared)?;
        assert!(draws == one_chip.run([])? && !seen.contains(&draws));
        seen.push(draws);
    }
    Ok(())
}
