//! A linear layer across 64 tiles, with its weights in `f16` and then in fp8: what fp8 loses, and what it saves.

use quartile_sim::fp8::{Encoder, Format};
use quartile_sim::half::f16;
use quartile_sim::ndarray::{Array2, ArrayD};
use quartile_sim::{DataType, Graph, HostTensor, Session, TensorType, linalg};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut matrix = |shape, size: f32| {
        Array2::from_shape_simple_fn(shape, || f16::from_f32(size * (random.f32() - 0.5)))
    };
    let (x, weights) = (matrix((4, 1024), 2.0), matrix((4096, 1024), 0.1));
    let expected = x
        .mapv(f32::from)
        .dot(&weights.mapv(f32::from).t())
        .into_dyn();
    let error = |y: ArrayD<f32>| ((y - &expected).pow2().sum() / expected.pow2().sum()).sqrt();

    let graph = Graph::new();
    linalg::matmul(
        graph.variable("x", &x)?,
        graph.variable("weights", &weights)?,
        0..64,
    )?
    .store("y")?;
    let wide = Session::new(&graph)?;

    let values = weights.as_slice().ok_or("the weights are not contiguous")?;
    let (encoder, mut codes) = (
        Encoder::new(Format::F143).with_auto_scale(values),
        vec![0; values.len()],
    );
    encoder.encode_slice(values, &mut codes)?;
    let codes = HostTensor::from_bytes(
        TensorType::new(DataType::Float8F143, weights.shape()),
        codes,
    )?;
    let graph = Graph::new();
    let log2_scale = graph.constant(encoder.decoder()?.scale().get())?;
    linalg::matmul_fp8(
        graph.variable("x", &x)?,
        graph.variable("weights", codes)?,
        log2_scale,
        0..64,
    )?
    .store("y")?;
    let narrow = Session::new(&graph)?;

    let errors = [
        error(wide.run([])?.array("y")?),
        error(narrow.run([])?.array("y")?),
    ];
    let bytes = [&wide, &narrow].map(|session| session.report().memory.peak_bytes);
    println!(
        "f16 weights: relative error {:.1e}, {} bytes on each tile",
        errors[0], bytes[0]
    );
    println!(
        "fp8 weights: relative error {:.1e}, {} bytes on each tile",
        errors[1], bytes[1]
    );
    println!("fp8 saves {} bytes on each tile", bytes[0] - bytes[1]);
    assert!(errors[0] < 1e-5 && errors[1] < 0.04);
    Ok(())
}
