//! Solves A·x = b by conjugate gradients, for several b. The matrix is sent to the tiles once and stays there, and
//! the chip itself decides when the residual is small enough.

use quartile_sim::ndarray::{Array1, Array2};
use quartile_sim::vertex::{BinaryOp, ReduceOp};
use quartile_sim::{
    DataType, Device, Graph, HostTensor, Instance, Plan, Result, Tensor, TensorType,
};

const SIZE: usize = 256;
const TOLERANCE: f32 = 1e-4;
/// Row `t` of the matrix is on tile `t`, and the vectors are on the next.
const VECTOR_TILE: usize = SIZE;

fn product<'g>(matrix: Tensor<'g>, vector: Tensor<'g>) -> Result<Tensor<'g>> {
    let copies = vector
        .unplaced()
        .reshape(&[SIZE])?
        .put_replicated(0..SIZE)?;
    matrix
        .mul(copies)?
        .reduce(ReduceOp::Sum, 1)?
        .put_replicated([VECTOR_TILE])
}

fn dot<'g>(a: Tensor<'g>, b: Tensor<'g>) -> Result<Tensor<'g>> {
    a.dot(b, DataType::Float32)
}

fn solver(matrix: &Array2<f32>) -> Result<Plan> {
    let graph = Graph::new();
    let matrix = graph.resident("A", matrix, 0..SIZE)?;
    let stream = graph.h2d_stream("b", DataType::Float32, &[SIZE])?;
    let b = graph
        .host_load(stream, "loaded")?
        .put_replicated([VECTOR_TILE])?;
    let zero = graph.fill(
        TensorType::new(DataType::Float32, &[SIZE]),
        0,
        [VECTOR_TILE],
    )?;
    let limit = graph.constant_replicated(TOLERANCE * TOLERANCE, [VECTOR_TILE])?;

    let [x, ..] = graph.repeat_while(
        None,
        [zero, b, b, dot(b, b)?],
        |[.., squares]| squares.binary(BinaryOp::Gt, limit),
        |[x, residual, direction, squares]| {
            let image = product(matrix, direction)?;
            let length = squares.div(dot(direction, image)?)?;
            let x = x.scaled_add(direction, length)?;
            let residual = residual.scaled_sub(image, length)?;
            let new_squares = dot(residual, residual)?;
            let direction = residual.scaled_add(direction, new_squares.div(squares)?)?;
            Ok([x, residual, direction, new_squares])
        },
    )?;
    x.unplaced().reshape(&[SIZE])?.store("x")?;
    Plan::new(&graph.program()?, Device::Gc200)
}

fn main() -> Result<()> {
    // It is symmetric and positive definite, with entries that halve away from the diagonal.
    let matrix = Array2::from_shape_fn((SIZE, SIZE), |(i, j)| 0.5_f32.powi(i.abs_diff(j) as i32));
    let mut instance = Instance::new(solver(&matrix)?)?;
    instance.set("A", &matrix)?;

    for frequency in [0.0, 0.3, 2.0] {
        let b = Array1::from_shape_fn(SIZE, |i| (frequency * i as f32).cos());
        let outputs = instance.run([("b", HostTensor::new(&b)?)])?;
        let x = Array1::from(outputs.get("x")?.to_vec::<f32>()?);
        let residual = (matrix.dot(&x) - &b).pow2().sum().sqrt();
        assert!(residual < 2.0 * TOLERANCE);

        let report = instance.plan().profile(&outputs)?.report();
        println!(
            "residual {residual:.1e} after {} cycles, with {} bytes from the host",
            report.cycles.total, report.host.bytes_to_tiles
        );
    }
    Ok(())
}
