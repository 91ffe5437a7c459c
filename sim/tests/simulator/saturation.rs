//! Every finite value that is clipped is counted.

use quartile_sim::array::Product;
use quartile_sim::fp8::{Format, Overflow};
use quartile_sim::half::f16;
use quartile_sim::ndarray::Array2;
use quartile_sim::{DataType, Graph, Result, RunOptions, Session};

use crate::Test;

fn saturated(graph: &Graph, options: RunOptions) -> Result<u64> {
    let session = Session::new(graph)?;
    let outputs = session.run_with([], &options)?;
    let steps = session.plan().profile(&outputs)?.report().saturated;
    Ok(steps.iter().map(|step| step.count).sum())
}

#[test]
fn results_are_counted_on_every_path_and_the_warning_has_the_line() -> Test {
    let graph = Graph::new();
    let row = [255.0, 256.0, -300.0, f32::INFINITY, f32::NAN].map(f16::from_f32);
    let x = graph.variable("x", [row; 3])?.put_sharded(0..3)?;
    let (square, line) = (x.mul(x)?, line!());
    square.store("y")?;
    let plain = RunOptions::default;
    for options in [
        plain(),
        plain().portable(true),
        plain().stochastic_rounding(1),
    ] {
        assert_eq!(saturated(&graph, options)?, 6);
    }
    assert_eq!(saturated(&graph, plain().f16_overflow_is_nan(true))?, 0);

    let session = Session::new(&graph)?;
    let outputs = session.run([])?;
    let [warning] = outputs.warnings() else {
        panic!("{:?}", outputs.warnings())
    };
    assert!(
        warning.starts_with("6 finite values saturated")
            && warning.ends_with(&format!("saturation.rs:{line}")),
        "{warning}"
    );
    assert!(
        session
            .plan()
            .profile(&outputs)?
            .report()
            .to_string()
            .contains("6 saturated")
    );
    assert_eq!(session.plan().report().saturated, []);
    Ok(())
}

#[test]
fn casts_are_counted_on_the_host_and_on_the_tiles() -> Test {
    let graph = Graph::new();
    let on_host = graph.variable("x", [[247.0, 248.0, 65520.0, f32::INFINITY]])?;
    for (index, x) in [on_host, on_host.put_sharded([0])?].into_iter().enumerate() {
        x.cast(DataType::Float16)?.store(&format!("half{index}"))?;
        x.pow2scale_cast_to_fp8(graph.constant(0)?, Format::F143, Overflow::Saturate)?
            .store(&format!("codes{index}"))?;
    }
    assert_eq!(saturated(&graph, RunOptions::default())?, 2 * (1 + 2));
    Ok(())
}

#[test]
fn partials_are_counted_even_if_the_result_is_wide() -> Test {
    for (has_half_partials, is_clipped) in [(true, true), (false, false)] {
        let graph = Graph::new();
        let x = graph
            .variable("x", Array2::from_elem((16, 16), f16::from_f32(128.0)))?
            .array();
        let product = Product::default()
            .half_partials(has_half_partials)
            .result(DataType::Float32);
        x.matmul_with(x, product)?.store("y")?;
        let count = saturated(&graph, RunOptions::default())?;
        assert_eq!(count, if is_clipped { 256 } else { 0 });
        assert_eq!(
            saturated(&graph, RunOptions::default().portable(true))?,
            count
        );
    }
    Ok(())
}
