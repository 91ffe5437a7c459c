//! The builder with plain ids, and the scopes and source lines of steps.

use quartile_sim::fp8::{Format, Overflow};
use quartile_sim::vertex::{Equation, Registry, UnaryOp};
use quartile_sim::{
    BuildErrorKind, DataType, Device, Error, Graph, HostTensor, Plan, Program, ProgramBuilder,
    RunOptions, Session, TensorType, linalg,
};

use crate::command::Folder;
use crate::program_files::{EVERY_STEP, plan};
use crate::{Test, assert_fails};

fn floats(shape: &[usize]) -> TensorType {
    TensorType::new(DataType::Float32, shape)
}

#[test]
fn the_builder_makes_the_program_of_every_step() -> Test {
    let mut builder = ProgramBuilder::default();
    let x = builder.input("x", floats(&[2, 2]))?;
    let scale = builder.input("scale", TensorType::new(DataType::Int32, &[]))?;
    let turned = builder.transpose(x, &[1, 0])?;
    let rows = builder.put_sharded(turned, 0..2)?;
    let ones = builder.constant_replicated(HostTensor::new([1.0, 1.0])?, 0..2)?;
    let ready = builder.barrier(&[(rows, &[0, 1]), (ones, &[0, 1])])?;
    let sum = builder.begin_repeat(3, &ready[..1])?[0];
    let swapped = builder.gather(sum, &[1, 0], Some(&[0, 1]), 0..2)?;
    let add = Equation::new("popops::BinaryOp1D<popops::expr::BinaryOpType::ADD,float>")
        .input("in1", floats(&[2]))
        .input("in2", floats(&[2]))
        .output("out", floats(&[2]));
    let next = builder.tile_map(add, 0..2, &[swapped, ready[1]])?;
    let total = builder.end_repeat(&next)?[0];
    let codes = builder.pow2scale_cast_to_fp8(total, scale, Format::F143, Overflow::Saturate)?;
    let minus_one = builder.constant(HostTensor::new(-1)?)?;
    let decoded = builder.pow2scale_cast_from_fp8(codes, minus_one, DataType::Float16)?;
    let whole = builder.cast(decoded, DataType::Uint8)?;
    let column = builder.slice(whole, &[0, 1], &[2, 2], &[1, 1])?;
    let marks = builder.constant_sharded(HostTensor::new([[8_u8], [9]])?, [2, 3])?;
    let joined = builder.concatenate(&[column, marks], 1)?;
    let flat = builder.reshape(joined, &[4])?;
    let twice = builder.broadcast(flat, &[2, 4], &[1])?;
    let last = builder.put_replicated(twice, [7])?;
    for (value, name) in [(total, "total"), (codes, "codes"), (last, "résumé")] {
        builder.rename(value, name)?;
    }

    let json = builder.finish(&[total, codes, last])?.to_json()?;
    let inputs = [
        ("x", HostTensor::new([[1.0, 2.0], [3.0, 400.0]])?),
        ("scale", HostTensor::new(1)?),
    ];
    let run = |json: &str| plan(json)?.run(&inputs, &RunOptions::default());
    assert_eq!(run(&json)?, run(EVERY_STEP)?);
    Ok(())
}

#[test]
fn a_refused_call_has_a_kind_and_a_step_and_adds_nothing() -> Test {
    use BuildErrorKind::*;
    let mut other = ProgramBuilder::default();
    let foreign = (0..9)
        .map(|index| other.input(&index.to_string(), floats(&[])))
        .last()
        .unwrap()?;

    let mut builder = ProgramBuilder::default();
    let x = builder.input("x", floats(&[2]))?;
    assert_eq!(builder.input("x", floats(&[2])).unwrap_err().kind, Name);
    assert_eq!(builder.rename(x, "%1").unwrap_err().kind, Name);
    assert_eq!(
        builder.put_sharded(foreign, [0]).unwrap_err().kind,
        UnknownValue
    );
    assert_eq!(
        builder.put_sharded(x, [0, 9000]).unwrap_err().kind,
        Parameters
    );
    assert_eq!(builder.end_repeat(&[x]).unwrap_err().kind, Nesting);

    let inner = builder.begin_repeat(2, &[x])?[0];
    builder.set_scope(Some("layer3"));
    builder.set_source(Some("model.py:12"));
    let error = builder.reshape(inner, &[3]).unwrap_err();
    assert_eq!((error.kind, &*error.step.position), (Operands, "0.0"));
    assert!(
        error
            .to_string()
            .starts_with("step 0.0 (reshape in layer3 at model.py:12): cannot reshape")
    );
    assert_eq!(builder.clone().finish(&[x]).unwrap_err().kind, Nesting);
    builder.abandon();
    assert_eq!(builder.reshape(inner, &[2]).unwrap_err().kind, UnknownValue);
    assert!(builder.finish(&[x])?.to_json()?.contains("\"steps\":[\n]"));
    Ok(())
}

#[test]
fn a_graph_records_scopes_and_its_callers_lines_and_files_keep_them() -> Test {
    let graph = Graph::new();
    let x = graph
        .variable("x", [[-1.0, 2.0], [3.0, 4.0]])?
        .put_sharded(0..2)?;
    let root = format!("{}:{}", file!(), line!() + 1);
    let attention = || x.unary(UnaryOp::Sqrt);
    graph
        .scope("layer3", || graph.scope("attention", attention))?
        .store("y")?;
    let factored = format!("{}:{}", file!(), line!() + 1);
    linalg::qr(x, 0..4)?;
    assert_fails(
        graph.scope("head", || x.reshape(&[2, 3])),
        &["in head at ", file!()],
    );

    let session = Session::new(&graph)?;
    let report = plan(&graph.program()?.to_json()?)?.report();
    assert_eq!(report, session.report());
    assert_eq!(report.steps[1].scope.as_deref(), Some("layer3/attention"));
    assert_eq!(report.steps[1].source.as_ref(), Some(&root));
    for step in &report.steps[2..] {
        assert_eq!(
            (&step.scope, step.source.as_ref()),
            (&None, Some(&factored))
        );
    }
    assert!(format!("{report:#}").contains(&factored));

    let Err(Error::Fault(fault)) =
        session.run_with([], &RunOptions::default().stop_at_non_finite(true))
    else {
        panic!("it ran")
    };
    assert_eq!(fault.site.source(), Some(&*root));
    let folder = Folder::new();
    graph.save(folder.path("saved"))?;
    folder.expect(
        "run saved/program.json --inputs saved/inputs.npz --stop-at-nan",
        1,
        &["layer3/attention", &root],
    );
    Ok(())
}

#[test]
fn an_error_in_a_file_names_its_site_and_other_uses_of_those_keys_are_passed_over() -> Test {
    let noted = |note: &str| {
        EVERY_STEP.replace(
            r#"{"op":"reshape","#,
            &format!(r#"{{"op":"reshape",{note},"#),
        )
    };
    let wrong =
        noted(r#""scope":"head","source":"m.py:3""#).replace(r#""shape":[4]"#, r#""shape":[5]"#);
    assert_fails(
        plan(&wrong),
        &["step 12 (reshape -> flat in head at m.py:3)"],
    );
    let older = noted(r#""scope":7,"source":{"lines":[1,null]}"#);
    assert_eq!(plan(&older)?.program().to_json()?, EVERY_STEP);
    Ok(())
}

#[test]
fn a_primitive_gives_the_equation_of_the_method_and_it_survives_json() -> Test {
    use quartile_sim::vertex::{Equation, Primitive, Registry, ScatterOp};

    let graph = quartile_sim::Graph::new();
    let base = crate::row(&graph, [1.0, 2.0, 3.0])?;
    let indices = crate::row(&graph, [[2_u32]])?;
    let updates = crate::row(&graph, [5.0])?;
    base.scatter(ScatterOp::Add, indices, updates)?;

    let types = [base, indices, updates].map(|operand| operand.row_type());
    let json = Primitive::new("scatter-add").equation(&types)?.to_json()?;
    assert!(
        graph
            .program()?
            .to_json()?
            .contains(&json.replace(r#""tiles":[]"#, r#""tiles":[0]"#))
    );
    let read = Equation::from_json(&json)?;
    read.check(&Registry::default())?;
    assert!(read.operand_types().eq(&types) && read.result_types().eq(&types[..1]));

    assert_fails(
        Primitive::new("add").equation(&types),
        &["add: no primitive of this name takes 3 operands"],
    );
    assert_fails(
        Primitive::new("integer_pow").equation(&types[..1]),
        &["`y` is missing"],
    );
    let root = Primitive::new("sqrt").equation(&types[1..2])?;
    assert_fails(
        root.check(&Registry::default()),
        &["does not exist for uint32"],
    );
    Ok(())
}

#[test]
fn an_overflow_says_where_each_large_value_was_made() -> Test {
    let mut builder = ProgramBuilder::default();
    let x = builder.input("x", TensorType::new(DataType::Float32, &[1, 100_000]))?;
    let mut copies = Vec::new();
    for (name, source) in [("first", "model.py:3"), ("second", "model.py:8")] {
        builder.set_source(Some(source));
        let copy = builder.put_sharded(x, [0])?;
        builder.rename(copy, name)?;
        copies.push(copy);
    }
    let report = Plan::new(&builder.finish(&copies)?, Device::Gc200)?.report();
    let message = report.out_of_memory.unwrap();
    assert!(
        message.contains("  first at model.py:3\n") && message.contains("  second at model.py:8"),
        "{message}"
    );
    assert_eq!(
        report.memory.live_at_peak[1].source.as_deref(),
        Some("model.py:8")
    );
    Ok(())
}

#[test]
fn a_bitcast_is_a_view_and_survives_in_a_file() -> Test {
    let mut builder = ProgramBuilder::default();
    let x = builder.input("x", TensorType::new(DataType::Float32, &[2]))?;
    let rows = builder.put_sharded(x, 0..2)?;
    let refused = builder.bitcast(rows, DataType::Float16).unwrap_err();
    assert!(refused.message.contains("another width"), "{refused}");
    let bits = builder.bitcast(rows, DataType::Uint32)?;
    builder.rename(bits, "bits")?;

    let program = Program::from_json(builder.finish(&[bits])?.to_json()?, &Registry::default())?;
    let plan = Plan::new(&program, Device::Gc200)?;
    let outputs = plan.run(
        &[("x", HostTensor::new([1.0_f32, -2.0])?)],
        &RunOptions::default(),
    )?;
    assert_eq!(
        outputs.get("bits")?.to_vec::<u32>()?,
        [0x3f80_0000, 0xc000_0000]
    );
    assert_eq!(plan.report().cycles.total, 0);
    Ok(())
}
