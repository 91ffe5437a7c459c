//! What a report blames when a tile is too small.

use quartile_sim::ndarray::Array2;
use quartile_sim::vertex::UnaryOp;
use quartile_sim::{DataType, Device, Graph, Plan, Result, TensorType};

use crate::{Test, unsent};

fn plan(graph: &Graph) -> Result<Plan> {
    Plan::new(&graph.program()?, Device::Gc200)
}

#[test]
fn a_value_of_many_small_rows_comes_before_larger_rows() -> Test {
    let graph = Graph::new();
    for bias in 0..8 {
        unsent(&graph, &[1, 1250])?
            .put_sharded([0])?
            .store(&format!("bias{bias}"))?;
    }
    let line = line!() + 1;
    let weights = unsent(&graph, &[600, 250])?.put_sharded([0; 600])?;
    weights.store("weights")?;
    let report = plan(&graph)?.report();

    let values = &report.memory.values_at_peak;
    assert_eq!((values[0].rows, values[0].bytes), (600, 600_000));
    assert!(
        values[0]
            .source
            .as_ref()
            .unwrap()
            .ends_with(&format!("overflow.rs:{line}"))
    );
    assert_eq!(values.iter().map(|value| value.bytes).sum::<u64>(), 640_000);
    let first = format!("600,000  {} at", values[0].name);
    assert!(report.out_of_memory.unwrap().contains(&first));
    Ok(())
}

#[test]
fn a_late_constant_is_blamed_and_not_the_early_work_beside_it() -> Test {
    let graph = Graph::new();
    unsent(&graph, &[1, 2])?
        .put_sharded([0])?
        .unary(UnaryOp::Neg)?;
    graph
        .constant_sharded(Array2::from_elem((1, 100_000), 1.0_f32), [0])?
        .store("first")?;
    let line = line!() + 1;
    let second = graph.constant_sharded(Array2::from_elem((1, 75_000), 2.0_f32), [0])?;
    second.store("second")?;

    let plan = plan(&graph)?;
    let fault = plan.out_of_memory().unwrap();
    assert!(fault.to_string().contains("needs 700,016 bytes"), "{fault}");
    assert!(fault.site.source().unwrap().ends_with(&format!(":{line}")));
    assert_eq!(plan.report().memory.overflow_step, Some(fault.step));
    Ok(())
}

#[test]
fn of_equal_values_the_last_is_blamed_and_the_first_with_no_room_is_named() -> Test {
    let graph = Graph::new();
    for index in 0..5 {
        graph
            .fill(TensorType::new(DataType::Float32, &[62_500]), index, [0])?
            .store(&format!("v{index}"))?;
    }
    let plan = plan(&graph)?;
    let memory = plan.report().memory;
    // Two of 250,000 bytes fit in 638,976.
    let values = &memory.values_at_peak;
    assert_eq!(memory.overflow_step.as_ref(), Some(&values[2].step));
    assert_eq!(plan.out_of_memory().unwrap().step, values[4].step);
    Ok(())
}
