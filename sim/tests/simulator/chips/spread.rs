//! A program for one chip, spread over several by its layers.

use quartile_sim::array::ArrayOp;
use quartile_sim::ndarray::{Array1, Array2, Array3};
use quartile_sim::report::Verdict;
use quartile_sim::vertex::UnaryOp;
use quartile_sim::{
    DataType, Graph, HostTensor, PlanOptions, Program, ProgramBuilder, Result, RunOptions, Scan,
    System, SystemInstance, TensorType,
};

use super::run;
use crate::Test;

/// Products with resident square matrices, called `w0`, `w1` and so on.
fn layers(count: usize, width: usize) -> Result<Program> {
    let (mut builder, ty) = (ProgramBuilder::default(), |shape: &[usize]| {
        TensorType::new(DataType::Float32, shape)
    });
    let mut x = builder.input("x", ty(&[width]))?;
    let weights = (0..count)
        .map(|layer| builder.resident_array(&format!("w{layer}"), ty(&[width, width])))
        .collect::<Result<Vec<_>, _>>()?;
    for weight in weights {
        x = builder.array(
            ArrayOp::Matmul {
                product: Default::default(),
            },
            &[x, weight],
        )?;
        x = builder.array(ArrayOp::Unary { op: UnaryOp::Abs }, &[x])?;
    }
    builder.rename(x, "y")?;
    Ok(builder.finish(&[x])?)
}

/// It moves each element one place on, and doubles it.
fn shift(row: usize, column: usize) -> f32 {
    if (row + 1) % 64 == column { 2.0 } else { 0.0 }
}

fn counting() -> Array1<f32> {
    Array1::from_shape_fn(64, |index| index as f32)
}

fn after_eight_shifts() -> Vec<f32> {
    (0..64)
        .map(|index| 256.0 * ((index + 56) % 64) as f32)
        .collect()
}

#[test]
fn layers_are_shared_evenly_and_only_an_activation_crosses() -> Test {
    let system = System::new(&layers(8, 64)?, &PlanOptions::default().chips(4))?;
    let report = system.report();
    assert!(
        report
            .chips
            .iter()
            .all(|chip| chip.resident_bytes == 2 * 64 * 64 * 4),
        "{report}"
    );
    assert_eq!(
        (report.links.bytes, report.host.bytes_to_tiles),
        (3 * 64 * 4, 64 * 4)
    );
    // The chips take turns.
    let busy: u64 = report.chips.iter().map(|chip| chip.cycles).sum();
    assert!(
        report.cycles.total <= busy && report.cycles.total > busy * 9 / 10,
        "{report}"
    );

    let names: Vec<_> = (0..8).map(|layer| format!("w{layer}")).collect();
    let weight = HostTensor::new(Array2::from_shape_fn([64, 64], |(row, column)| {
        shift(row, column)
    }))?;
    let mut inputs = vec![("x", HostTensor::new(counting())?)];
    inputs.extend(names.iter().map(|name| (name.as_str(), weight.clone())));
    let mut instance = SystemInstance::new(system)?;
    for given in [&inputs[..], &inputs[..1]] {
        assert_eq!(
            instance
                .run(given, &RunOptions::default())?
                .get("y")?
                .to_vec::<f32>()?,
            after_eight_shifts()
        );
    }
    assert_eq!(instance.resident("w5")?, weight);
    Ok(())
}

#[test]
fn a_scan_over_stacked_layers_is_cut() -> Test {
    let graph = Graph::new();
    let stack = Array3::from_shape_fn([8, 64, 64], |(_, row, column)| shift(row, column));
    let (x, weights) = (
        graph.variable("x", counting())?,
        graph.resident_array("weights", stack.clone())?,
    );
    let carried = graph.scan(Scan::new(8, [x]).slicing([weights.tensor()]), |pass| {
        Ok(vec![
            pass.carried[0]
                .array()
                .matmul(pass.slices[0].array())?
                .tensor(),
        ])
    })?;
    carried[0].store("y")?;
    let (program, options) = (graph.program()?, PlanOptions::default().chips(2));
    let report = System::new(&program, &options)?.report();
    assert!(
        report
            .chips
            .iter()
            .all(|chip| chip.resident_bytes == 4 * 64 * 64 * 4),
        "{report}"
    );
    let outputs = run(
        &program,
        &options,
        &[
            ("x", HostTensor::new(counting())?),
            ("weights", HostTensor::new(stack)?),
        ],
    )?;
    assert_eq!(outputs.get("y")?.to_vec::<f32>()?, after_eight_shifts());
    Ok(())
}

#[test]
fn a_report_that_does_not_fit_says_how_many_chips_would_do() -> Test {
    // 2.1 GB, for chips of 0.94 GB.
    let program = layers(32, 4096)?;
    let on = |chips| {
        Ok::<_, quartile_sim::Error>(
            System::new(
                &program,
                &PlanOptions::default().report_only(true).chips(chips),
            )?
            .report(),
        )
    };
    let (one, two, four) = (on(1)?, on(2)?, on(4)?);
    assert_eq!(
        [&one, &two, &four].map(|report| (report.verdict, report.chips_needed)),
        [
            (Verdict::DoesNotFit, Some(4)),
            (Verdict::DoesNotFit, Some(4)),
            (Verdict::Fits, None)
        ]
    );
    assert!(
        one.headline().ends_with("about 4 chips would hold it"),
        "{one}"
    );
    assert!(
        two.out_of_memory
            .is_some_and(|why| why.starts_with("chip "))
    );
    Ok(())
}
