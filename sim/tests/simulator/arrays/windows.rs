//! Convolutions and pooling. The generated programs try their geometry; these are the cases that those cannot hold.

use quartile_sim::DataType::{Float16, Float32, Int8};
use quartile_sim::array::{Array, Convolution, Product, Window};
use quartile_sim::ndarray::{Array4, arr1};
use quartile_sim::vertex::ReduceOp;
use quartile_sim::{Device, Graph, Report, Result, Session};

use super::Trial;
use crate::Test;

fn halves<'g>(graph: &'g Graph, name: &str, shape: &[usize]) -> Result<Array<'g>> {
    Ok(graph
        .host_load(
            graph.h2d_stream(name, Float16, shape)?,
            &format!("{name} loaded"),
        )?
        .array())
}

fn report_of(field: [usize; 4], kernel: [usize; 4], groups: usize) -> Result<Report> {
    let graph = Graph::new();
    let edge = kernel[0] as isize / 2;
    let convolution = Convolution::new([Window::new(kernel[0]).padding(edge, edge); 2])
        .feature_groups(groups)
        .product(Product::default().half_partials(true));
    halves(&graph, "x", &field)?
        .convolve(halves(&graph, "kernel", &kernel)?, convolution)?
        .store("y")?;
    Ok(Session::on(&graph, Device::C600)?.report())
}

#[test]
fn a_dense_layer_fills_the_matrix_unit_and_its_halo_is_sent_once() -> Test {
    let report = report_of([32, 56, 56, 64], [3, 3, 64, 64], 1)?;
    assert_eq!(report.flops.total, 2 * 32 * 56 * 56 * 9 * 64 * 64);
    assert!(report.flops.share_of_peak > 0.4, "{report}");
    // A copy for each tap would be nine times the array, even if one tile made all the outputs of a window.
    assert!(
        report.exchange.bytes_sent < 2 * (32 * 56 * 56 * 64 * 2),
        "{report}"
    );
    Ok(())
}

#[test]
fn a_depthwise_layer_is_far_cheaper_than_a_dense_one() -> Test {
    let dense = report_of([4, 28, 28, 256], [3, 3, 256, 256], 1)?;
    let depthwise = report_of([4, 28, 28, 256], [3, 3, 1, 256], 256)?;
    assert_eq!(depthwise.flops.total * 256, dense.flops.total);
    assert!(
        depthwise.cycles.compute * 20 < dense.cycles.compute,
        "{depthwise}{dense}"
    );
    Ok(())
}

#[test]
fn an_infinity_spoils_only_the_windows_that_have_it() -> Test {
    let trial = Trial::new(0);
    let mut numbers = Array4::ones([2, 37, 41, 3]);
    numbers[[1, 36, 40, 2]] = f32::INFINITY;
    let x = trial.given(numbers.into_dyn(), Float16)?.0;
    let kernel = trial
        .given(Array4::ones([3, 3, 3, 5]).into_dyn(), Float16)?
        .0;
    let mut expected = Array4::from_elem([2, 35, 39, 5], 27.0);
    (0..5).for_each(|output| expected[[1, 34, 38, output]] = f32::INFINITY);
    trial.expect(
        "sums",
        x.convolve(kernel, Convolution::new([Window::new(3); 2]))?,
        expected.into_dyn(),
    )?;
    trial.check()
}

#[test]
fn pooling_passes_nan_on_and_gives_ties_to_the_first() -> Test {
    let trial = Trial::new(0);
    let vector = |numbers: &[f32]| arr1(numbers).into_dyn();
    let windows = [Window::new(2).padding(2, 0)];
    let x = trial.given(vector(&[3.0, 3.0, 1.0, f32::NAN]), Float32)?.0;
    let maxima = vector(&[f32::NEG_INFINITY, 3.0, 3.0, 3.0, f32::NAN]);
    trial.expect("maxima", x.pool(ReduceOp::Max, &windows)?, maxima)?;
    let gradient = trial.given(vector(&[1.0, 2.0, 4.0, 8.0, 16.0]), Float32)?.0;
    trial.expect(
        "gradient",
        x.pool_gradient(ReduceOp::Max, &windows, gradient)?,
        vector(&[6.0, 8.0, 0.0, 16.0]),
    )?;
    let narrow = trial.given(vector(&[-5.0, 7.0]), Int8)?.0;
    trial.expect(
        "narrow",
        narrow.pool(ReduceOp::Max, &windows)?,
        vector(&[-128.0, -5.0, 7.0]),
    )?;
    trial.check()
}

#[test]
fn mistakes_are_named() -> Test {
    let graph = Graph::new();
    let (x, kernel) = (
        halves(&graph, "x", &[2, 9, 6])?,
        halves(&graph, "kernel", &[3, 2, 4])?,
    );
    let three = Window::new(3);
    for (convolution, complaint) in [
        (Convolution::new([three]), "has 6 channels, but the kernel"),
        (
            Convolution::new([three]).feature_groups(3),
            "3 groups do not divide",
        ),
        (Convolution::new([three]).feature_groups(0), "at least one"),
        (Convolution::new([Window::new(2)]), "does not have the taps"),
        (Convolution::new([three; 2]), "should have 4 axes"),
    ] {
        let error = x.convolve(kernel, convolution).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
    for (window, complaint) in [
        (three.stride(0), "at least 1"),
        (three.dilation(usize::MAX), "below 2^31"),
        (three.padding(isize::MIN, isize::MAX), "shorter than 2^31"),
    ] {
        let error = x.pool(ReduceOp::Max, &[window; 3]).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
    Ok(())
}
