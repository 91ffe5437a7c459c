//! A user's own vertex, from a graph and from a file.

use quartile_sim::vertex::{Equation, Kernel, Origin, Registry, Signature, Vertex, VertexError};
use quartile_sim::{DataType, Device, Graph, HostTensor, Plan, Program, RunOptions, TensorType};

use crate::{Test, assert_fails, elements};

/// Adds each row's weighted sum, times an attribute, to a total.
struct WeightedRows;

impl Vertex for WeightedRows {
    fn bind(&self, signature: &mut Signature) -> Result<Kernel, VertexError> {
        let (x, rows) = (signature.input::<i32>("x", None)?, signature.rows("x")?);
        let weights = signature.input::<i32>("weights", rows[0].len())?;
        let (totals, scratch) = (
            signature.in_out::<i32>("totals", rows.len())?,
            signature.scratch::<i32>("sums", rows.len())?,
        );
        let times = signature.int("times")?;
        Ok(Kernel::new(move |fields| {
            let sums = fields.write(scratch)?;
            for (sum, row) in sums.iter_mut().zip(&rows) {
                *sum += fields.read(x)?[row.clone()]
                    .iter()
                    .zip(fields.read(weights)?)
                    .map(|(x, weight)| x * weight)
                    .sum::<i32>();
            }
            fields
                .write(totals)?
                .iter_mut()
                .zip(&*sums)
                .for_each(|(total, sum)| *total += times * sum);
            if sums.contains(&0) {
                Err(VertexError::new("a sum is zero"))
            } else {
                Ok(())
            }
        }))
    }
}

fn equation(vertex: &str) -> Equation {
    let ints = |length| TensorType::new(DataType::Int32, &[length]);
    let equation = Equation::new(vertex)
        .in_out("totals", ints(2))
        .input("x", ints(4))
        .rows("x", 2)
        .constant("weights", &[2], &[10, 1]);
    equation
        .scratch("sums", ints(2))
        .int("times", 3)
        .perf_estimate(700)
}

#[test]
fn scratch_constants_attributes_and_rows_reach_it() -> Test {
    let graph = Graph::new();
    graph.register("WeightedRows", WeightedRows)?;
    assert_fails(
        graph.register("popops::Fill<half>", WeightedRows),
        &["already"],
    );
    let (totals, x) = (
        graph.variable("totals", [[1, 1]])?.put_sharded([5])?,
        graph.variable("x", [[1, 2, 3, 4]])?.put_sharded([5])?,
    );
    assert_fails(
        graph.tile_map::<1>(equation("WeigthedRows"), &[totals, x]),
        &["did you mean `WeightedRows`"],
    );
    assert_fails(
        graph.tile_map::<1>(equation("WeightedRows").int("spare", 1), &[totals, x]),
        &["`spare`"],
    );
    let [totals] = graph.repeat(2, [totals], |[totals]| {
        graph.tile_map(equation("WeightedRows<int>"), &[totals, x])
    })?;
    assert_eq!(elements::<i32>(totals)?, [1 + 2 * 3 * 12, 1 + 2 * 3 * 34]);

    let (json, mut vertices) = (graph.program()?.to_json()?, Registry::default());
    let run = |vertices: &Registry, x: [i32; 4]| {
        let inputs = [
            ("totals", HostTensor::new([[0, 0]])?),
            ("x", HostTensor::new([x])?),
        ];
        Plan::new(&Program::from_json(&json, vertices)?, Device::Gc200)?
            .run(&inputs, &RunOptions::default())
    };
    assert_fails(
        run(&vertices, [1; 4]),
        &["step 2.0", "unknown vertex `WeightedRows<int>`"],
    );
    let report = Plan::new(&Program::from_json(&json, &vertices)?, Device::Gc200)?.report();
    assert_eq!(
        (
            report.memory.peak_bytes,
            report.cycles.total,
            report.warnings.len()
        ),
        (8 + 16 + 8 + 8, 1400, 1)
    );
    assert_eq!(report.steps.last().unwrap().origin, Origin::PerfEstimate);

    vertices.register("WeightedRows", WeightedRows)?;
    assert_eq!(
        run(&vertices, [1; 4])?
            .iter()
            .next()
            .unwrap()
            .1
            .to_vec::<i32>()?,
        [66, 66]
    );
    assert_fails(
        run(&vertices, [0; 4]),
        &["step 2.0", "tile 5", "pass 0", "a sum is zero"],
    );
    Ok(())
}
