//! The verdict, and the overheads that it counts.

use quartile_sim::report::{Comparison, Estimate, OverheadKind, Verdict};
use quartile_sim::vertex::{
    Equation, Footprint, Kernel, Registry, Signature, UnaryOp, Vertex, VertexError,
};
use quartile_sim::{
    DataType, Device, Graph, HostTensor, Plan, Program, ProgramBuilder, Report, Result, RunOptions,
    Session, TensorType,
};

use crate::Test;

const TILE_BYTES: usize = 638_976;

fn holding(bytes: usize) -> Result<Plan> {
    let mut builder = ProgramBuilder::default();
    let x = builder.input("x", TensorType::new(DataType::Uint8, &[1, bytes]))?;
    let rows = builder.put_sharded(x, [3])?;
    Plan::new(&builder.finish(&[rows])?, Device::Gc200)
}

fn overhead(report: &Report, kind: OverheadKind) -> Estimate {
    report
        .memory
        .overheads
        .iter()
        .find(|overhead| overhead.kind == kind)
        .unwrap()
        .bytes
}

#[test]
fn a_tile_needs_room_beside_its_data() -> Test {
    let [roomy, tight, full] =
        [500_000, 620_000, TILE_BYTES].map(|bytes| holding(bytes).unwrap().report());
    assert_eq!(
        [&roomy, &tight, &full].map(|report| (report.verdict, report.fits)),
        [
            (Verdict::Fits, true),
            (Verdict::MayNotFit, true),
            (Verdict::DoesNotFit, false)
        ]
    );
    assert!(
        tight
            .headline()
            .starts_with("May not fit on gc200, using 1 tile: tile 3 is up to "),
        "{tight}"
    );
    // The stacks, and 85% of the 8 bytes that receive the data.
    assert!(full.headline().contains("tile 3 is 2,006 to "), "{full}");
    assert!(full.warnings[0].contains("can run it") && full.out_of_memory.is_some());
    let comparison = Comparison::of_json([("a", &roomy.to_json()), ("b", &tight.to_json())])?;
    assert!(
        comparison
            .to_string()
            .contains("Before: Fits. After: May not fit")
    );

    let data = HostTensor::from_bytes(
        TensorType::new(DataType::Uint8, &[1, TILE_BYTES]),
        vec![7; TILE_BYTES],
    )?;
    holding(TILE_BYTES)?.run(&[("x", data)], &RunOptions::default())?;
    Ok(())
}

#[test]
fn a_loop_pays_once_and_unrolled_steps_each_time() -> Test {
    let report = |passes: u64, unrolled: usize| -> Result<Report> {
        let graph = Graph::new();
        let x = graph.variable("x", [[1.0]])?.put_sharded([0])?;
        let [y] = graph.repeat(passes, [x], |[x]| {
            Ok([(0..unrolled).try_fold(x, |x, _| x.unary(UnaryOp::Neg))?])
        })?;
        y.store("y")?;
        Ok(Session::new(&graph)?.report())
    };
    let (short, looped, unrolled) = (report(2, 2)?, report(1000, 2)?, report(2, 102)?);
    assert_eq!(short.memory.overhead_bytes, looped.memory.overhead_bytes);
    let [before, after] = [&short, &unrolled].map(|report| report.memory.overhead_bytes);
    assert_eq!(
        (after.low - before.low, after.high - before.high),
        (100 * 16, 100 * 64)
    );
    Ok(())
}

#[test]
fn each_message_takes_code() -> Test {
    const TILES: usize = 101;
    let graph = Graph::new();
    graph
        .variable("x", vec![vec![0; TILES]; TILES])?
        .put_sharded(0..TILES)?
        .transpose(&[1, 0])?
        .put_sharded(TILES..2 * TILES)?
        .store("y")?;
    let crossing = Session::new(&graph)?.report();
    // 8 bytes for the exchange, and 8 to 12 for each message.
    assert_eq!(
        overhead(&crossing, OverheadKind::ExchangeCode),
        Estimate {
            low: (8 + 101 * 8) * 85 / 100,
            high: (8 + 101 * 12) * 120 / 100
        }
    );
    Ok(())
}

#[test]
fn inputs_that_the_chip_could_not_hold_at_once_are_streamed() -> Test {
    let mut builder = ProgramBuilder::default();
    for part in 0..3 {
        let x = builder.input(
            &format!("x{part}"),
            TensorType::new(DataType::Uint8, &[1472, 400_000]),
        )?;
        builder.put_sharded(x, 0..1472)?;
    }
    let report = Plan::new(&builder.finish(&[])?, Device::Gc200)?.report();
    assert_eq!(report.verdict, Verdict::FitsByStreaming);
    assert!(
        report
            .headline()
            .contains("1,766,400,000 bytes are streamed over the host link in each call, for 535"),
        "{report}"
    );
    assert!((report.seconds - 1_766_400_000.0 / 3.3e9).abs() < 1e-6);
    Ok(())
}

struct Bulky;

impl Vertex for Bulky {
    fn bind(&self, signature: &mut Signature) -> Result<Kernel, VertexError> {
        signature.output::<f32>("out", 1)?;
        Ok(Kernel::new(|_| Ok(())).with_footprint(
            Footprint::default()
                .code(5000)
                .static_data(630_000)
                .stack(1000),
        ))
    }
}

#[test]
fn a_declared_footprint_counts_and_is_saved_with_the_program() -> Test {
    let mut registry = Registry::default();
    registry.register("Bulky", Bulky)?;
    let mut builder = ProgramBuilder::new(registry);
    builder.tile_map(
        Equation::new("Bulky").output("out", TensorType::new(DataType::Float32, &[1])),
        [0, 0],
        &[],
    )?;
    let program = builder.finish(&[])?;
    for program in [
        Program::from_json(program.to_json()?, &Registry::default())?,
        program,
    ] {
        let report = Plan::new(&program, Device::Gc200)?.report();
        assert_eq!(
            (report.verdict, report.memory.overhead_bytes.low),
            (Verdict::DoesNotFit, 5000 + 630_000 + 6 * 1000 + 2 * 16)
        );
    }
    Ok(())
}
