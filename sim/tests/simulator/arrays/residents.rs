//! Resident arrays, and the set-up that works on them once.

use quartile_sim::half::f16;
use quartile_sim::ndarray::{Array1, Array2};
use quartile_sim::vertex::{Registry, UnaryOp};
use quartile_sim::{
    DataType, Device, Graph, HostTensor, Plan, Program, Result, RunOptions, Session,
};

use crate::Test;

fn weights(value: f32) -> Array2<f32> {
    Array2::from_elem([64, 50], value)
}

/// `x @ float16(weights²)`, with an `x` of ones, and the line of the cast.
fn squaring(graph: &Graph) -> Result<u32> {
    let squares = graph
        .resident_array("weights", weights(2.0))?
        .unary(UnaryOp::Square)?;
    let (halves, line) = (squares.cast(DataType::Float16)?, line!());
    let x = graph
        .variable("x", Array1::from_elem(64, f16::ONE))?
        .array();
    let in_floats = quartile_sim::array::Product::default().result(DataType::Float32);
    x.matmul_with(halves, in_floats)?.store("y")?;
    Ok(line)
}

#[test]
fn work_on_resident_arrays_alone_is_done_when_they_are_given() -> Test {
    let graph = Graph::new();
    let line = squaring(&graph)?;
    let session = Session::new(&graph)?;
    let report = session.report();
    assert!(
        report.set_up_cycles > 0
            && report
                .steps
                .iter()
                .all(|step| !step.vertex.contains("square")),
        "{report:#}"
    );
    assert!(
        report.memory.resident_bytes < 64 * 50 * 4,
        "only the halves are on the tiles: {report:#}"
    );
    assert!(
        session
            .plan()
            .program()
            .inputs()
            .map(|(name, _)| name)
            .eq(["weights", "x"])
    );
    assert_eq!(session.run([])?.get("y")?.to_vec::<f32>()?, [256.0; 50]);

    let mut instance = session.into_instance()?;
    assert_eq!(instance.run([])?.get("y")?.to_vec::<f32>()?, [256.0; 50]);
    instance.set("weights", weights(3.0))?;
    assert_eq!(instance.run([])?.get("y")?.to_vec::<f32>()?, [576.0; 50]);
    assert_eq!(
        instance.resident("weights")?,
        HostTensor::new(weights(3.0))?
    );

    // What the set-up clips stays clipped, so each run says so.
    instance.run([("weights", HostTensor::new(weights(300.0))?)])?;
    let outputs = instance.run([])?;
    assert_eq!(outputs.get("y")?.to_vec::<f32>()?, [64.0 * 65504.0; 50]);
    assert!(
        outputs.warnings()[0].contains(&format!("3,200 at {}:{line}", file!())),
        "{:?}",
        outputs.warnings()
    );
    Ok(())
}

#[test]
fn a_failed_run_leaves_the_set_up_of_the_old_arrays() -> Test {
    let graph = Graph::new();
    squaring(&graph)?;
    let mut instance = Session::new(&graph)?.into_instance()?;
    instance.run([])?;
    let inputs = [
        ("weights", HostTensor::new(weights(3.0))?),
        ("x", HostTensor::new(Array1::from_elem(64, f16::NAN))?),
    ];
    assert!(
        instance
            .run_with(inputs, &RunOptions::default().stop_at_non_finite(true))
            .is_err()
    );
    assert_eq!(instance.run([])?.get("y")?.to_vec::<f32>()?, [256.0; 50]);
    Ok(())
}

#[test]
fn a_saved_plan_has_the_rows_of_its_resident_arrays_and_of_its_set_up() -> Test {
    let graph = Graph::new();
    squaring(&graph)?;
    let session = Session::on(&graph, Device::C600)?;
    let folder = tempfile::tempdir().unwrap();
    let inputs = ["weights", "x"].map(|name| (name, session.variable(name).unwrap()));
    session.plan().program().save(folder.path(), inputs)?;

    let plan = Plan::new(
        &Program::load(folder.path().join("program.json"), &Registry::default())?,
        Device::C600,
    )?;
    assert_eq!(plan.report().cycles, session.report().cycles);
    let mut file = quartile_sim::files::ArrayFile::open(folder.path().join("inputs.npz"))?;
    let inputs = plan
        .program()
        .inputs()
        .map(|(name, _)| Ok((name, file.read(name)?)))
        .collect::<Result<Vec<_>>>()?;
    assert_eq!(
        plan.run(&inputs, &RunOptions::default())?
            .get("y")?
            .to_vec::<f32>()?,
        [256.0; 50]
    );
    Ok(())
}
