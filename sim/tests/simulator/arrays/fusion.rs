//! Fusion changes the time, and neither a bit of the result nor the line that anything is charged to.

use quartile_sim::array::Array;
use quartile_sim::half::f16;
use quartile_sim::ndarray::{Array1, Array2};
use quartile_sim::vertex::{BinaryOp, ReduceOp, UnaryOp};
use quartile_sim::{DataType, Graph, Outputs, Report, Result, Session};

use crate::Test;

type Barrier = for<'g> fn(Array<'g>) -> Result<Array<'g>>;

/// A chain with broadcasts, casts and a reshape, which ends in a largest value. `between` comes after each operation.
fn chain(between: Barrier) -> Result<(Outputs, Report)> {
    let mut random = fastrand::Rng::with_seed(3);
    let mut number = || f16::from_f32(8.0 * random.f32() - 4.0);
    let graph = Graph::new();
    let x = graph
        .variable("x", Array2::from_shape_simple_fn([301, 66], &mut number))?
        .array();
    let bias = graph
        .variable("bias", Array1::from_shape_simple_fn(66, number))?
        .array();
    let y = between(x.mul(0.37)?)?;
    let y = between(y.add(bias)?)?;
    let y = between(y.unary(UnaryOp::Exp)?)?.reshape(&[7, 43, 66])?;
    let y = between(y.cast(DataType::Float32)?)?;
    let y = between(y.div(3)?)?;
    let y = between(y.cast(DataType::Float8F143)?)?;
    let y = between(y.cast(DataType::Float16)?)?;
    let y = between(y.binary(BinaryOp::Min, 20)?)?;
    let y = between(y.reduce(ReduceOp::Max, &[0])?)?;
    y.unary(UnaryOp::Sqrt)?.store("y")?;
    let session = Session::new(&graph)?;
    Ok((session.run([])?, session.report()))
}

fn maps(report: &Report) -> usize {
    report
        .steps
        .iter()
        .filter(|step| step.vertex.starts_with("quartile::Map"))
        .count()
}

#[test]
fn fused_and_unfused_results_are_the_same_bits() -> Test {
    let (fused, fused_report) = chain(|x| Ok(x))?;
    let (unfused, unfused_report) = chain(|x| x.placed())?;
    assert_eq!(fused.get("y")?, unfused.get("y")?);
    assert_eq!(
        (maps(&fused_report), maps(&unfused_report)),
        (1, 10),
        "{fused_report:#}"
    );
    assert!(fused_report.cycles.total < unfused_report.cycles.total);
    Ok(())
}

#[test]
fn time_and_clipped_values_are_charged_to_their_own_lines() -> Test {
    let graph = Graph::new();
    let x = graph
        .variable("x", Array1::from_elem(1001, f16::from_f32(300.0)))?
        .array();
    let (squares, line_of_square) = (x.mul(x)?, line!());
    let (sines, line_of_sine) = (squares.unary(UnaryOp::Sin)?, line!());
    sines.add(1)?.store("y")?;
    let session = Session::new(&graph)?;
    let report = session.plan().profile(&session.run([])?)?.report();
    let source = |line| format!("{}:{line}", file!());

    assert_eq!(maps(&report), 1);
    let [saturation] = &report.saturated[..] else {
        panic!("{report:#}")
    };
    assert_eq!(
        (saturation.source.clone(), saturation.count),
        (Some(source(line_of_square)), 1001)
    );
    let lines = &report.groups.by_source;
    assert_eq!((lines.len(), &lines[0].name), (3, &source(line_of_sine)));
    assert_eq!(
        lines.iter().map(|line| line.cycles).sum::<u64>(),
        report.cycles.total
    );
    Ok(())
}
