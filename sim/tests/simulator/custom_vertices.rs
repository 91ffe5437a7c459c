//! A user's own vertex, from a graph and from a file.

use quartile_sim::vertex::{
    Cost, Equation, Kernel, Origin, Registry, Role, Signature, Vertex, VertexError,
};
use quartile_sim::{
    DataType, Device, Graph, HostTensor, Plan, Program, Result, RunOptions, Session, Tensor,
    TensorType, linalg,
};

use crate::program_files::plan;
use crate::{Test, assert_fails, elements, report, row};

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

/// A vertex that is just its `bind`.
struct Binding(fn(&mut Signature) -> Result<Kernel, VertexError>);

impl Vertex for Binding {
    fn bind(&self, signature: &mut Signature) -> Result<Kernel, VertexError> {
        self.0(signature)
    }
}

/// Runs the vertex `Own` from `x` to a `y` of the same type.
fn own(x: Tensor<'_>) -> Result<Tensor<'_>> {
    let equation = Equation::new("Own")
        .input("x", x.row_type())
        .output("y", x.row_type());
    Ok(x.graph().tile_map::<1>(equation, &[x])?[0])
}

#[test]
fn a_vertex_can_list_its_fields_and_attributes() -> Test {
    let graph = Graph::new();
    // It adds the tile, every attribute and every input's first element to whatever it updates.
    graph.register(
        "Any",
        Binding(|signature| {
            let listed = signature.fields();
            let described: Vec<_> = listed
                .iter()
                .map(|field| (field.name, field.role, field.is_constant, field.has_rows))
                .collect();
            let expected = [
                ("totals", Role::InOut, false, false),
                ("x", Role::In, false, true),
                ("weights", Role::In, true, false),
                ("sums", Role::Scratch, false, false),
            ];
            assert_eq!(
                (signature.name(), &described[..]),
                ("Any<int>", &expected[..])
            );
            let totals =
                signature.in_out::<i32>(listed[0].name, listed[0].tensor_type.elements())?;
            let inputs = [
                signature.input::<i32>(listed[1].name, None)?,
                signature.input(listed[2].name, None)?,
            ];
            signature.rows(listed[1].name)?;
            signature.scratch::<i32>(listed[3].name, None)?;
            let attributes = signature
                .int_names()
                .map(|name| signature.int(name))
                .sum::<Result<i32, _>>()?;
            signature.warn("only a sketch");
            Ok(Kernel::new(move |fields| {
                let more = fields.tile() as i32
                    + attributes
                    + fields.read(inputs[0])?[0]
                    + fields.read(inputs[1])?[0];
                fields
                    .write(totals)?
                    .iter_mut()
                    .for_each(|total| *total += more);
                Ok(())
            }))
        }),
    )?;
    let operands = [row(&graph, [0, 1000])?, row(&graph, [200, 0, 0, 0])?];
    let [totals] = graph.tile_map_on([5], equation("Any<int>"), &operands)?;
    assert_eq!(elements::<i32>(totals)?, [218, 1218]);
    assert!(report(&graph)?.warnings[0].ends_with("only a sketch"));
    Ok(())
}

/// Counts down from each element, at 10 cycles a step. It expects 500 cycles, or 900 on a GC2.
fn counting_down() -> Result<Graph> {
    let graph = Graph::new();
    graph.register(
        "Own",
        Binding(|signature| {
            let (x, y) = (
                signature.input::<u32>("x", 1)?,
                signature.output::<u32>("y", 1)?,
            );
            let kernel = Kernel::metered(move |fields| {
                let steps = fields.read(x)?[0];
                fields.write(y)?[0] = steps - 1;
                Ok(10 * u64::from(steps))
            });
            Ok(kernel.with_cost(|device| {
                Cost::new(
                    if device == Device::Gc2 { 900 } else { 500 },
                    Origin::Vendor,
                )
            }))
        }),
    )?;
    let start = graph
        .variable("x", [7_u32, 30, 4])?
        .put_sharded([2, 1, 2])?;
    let [end] = graph.repeat(3, [start], |[x]| Ok([own(x)?]))?;
    end.cycle_count()?[1].store("clocks")?;
    Ok(graph)
}

#[test]
fn a_cost_that_depends_on_data_is_in_the_report_of_the_run() -> Test {
    let session = Session::new(&counting_down()?)?;
    let outputs = session.run([])?;
    // Each instance's result is copied home, in 19 cycles.
    let on_1 = 10 * (30 + 29 + 28) + 3 * 19;
    let on_2 = 10 * (7 + 6 + 5 + 4 + 3 + 2) + 6 * 19;
    assert_eq!(
        outputs.get("clocks")?.to_vec::<u32>()?,
        [on_2, 0, on_1, 0, on_2 + 45, 0]
    );
    let happened = session.plan().profile(&outputs)?.report();
    assert_eq!(
        (happened.cycles.total, happened.cycles.exact),
        (u64::from(on_1) + 45, true)
    );
    let step = happened
        .steps
        .iter()
        .find(|step| step.step == "1.0")
        .unwrap();
    assert_eq!(
        (step.runs, step.cycles, step.origin),
        (3, 870, Origin::Vendor)
    );
    assert_eq!(happened.tiles[1].compute_cycles, u64::from(on_2) + 90);

    let foreseen = session.report();
    assert_eq!(
        (foreseen.cycles.total, foreseen.cycles.exact),
        (6 * (500 + 19) + 90, false)
    );
    assert!(foreseen.cycles.assumptions[0].contains("500 cycles"));
    Ok(())
}

#[test]
fn a_vertexs_cost_survives_in_a_file_that_is_read_without_it() -> Test {
    let graph = counting_down()?;
    let json = graph.program()?.to_json()?;
    let program = Program::from_json(json.replace(":500,", ":500.0,"), &Registry::default())?;
    assert_eq!(program.to_json()?, json);
    for &device in Device::ALL {
        let (with_code, without) = (
            Session::on(&graph, device)?.report(),
            Plan::new(&program, device)?.report(),
        );
        assert_eq!(
            (&without.cycles, &without.steps),
            (&with_code.cycles, &with_code.steps)
        );
    }
    assert_fails(plan(&json.replace("\"vendor\"", "\"rumour\"")), &["rumour"]);
    Ok(())
}

#[test]
fn a_panic_names_the_step_and_the_tile() -> Test {
    let run = |binding| {
        let graph = Graph::new();
        graph.register("Own", binding)?;
        own(graph
            .variable("x", [[0_u32], [1], [5], [6]])?
            .put_sharded([0, 1, 900, 40])?)?;
        Session::new(&graph)?.run([])
    };
    fn reading(signature: &mut Signature) -> Result<Kernel, VertexError> {
        let (x, y) = (
            signature.input::<u32>("x", None)?,
            signature.output::<u32>("y", None)?,
        );
        Ok(Kernel::new(move |fields| {
            fields.write(y)?[0] = [10, 20][fields.read(x)?[0] as usize];
            Ok(())
        }))
    }
    assert_fails(
        run(Binding(reading)),
        &["step 1", "on tile 40", "panicked: index out of bounds"],
    );
    assert_fails(
        run(Binding(|_| panic!("in bind"))),
        &["Own", "panicked: in bind"],
    );
    let costless = Binding(|signature| Ok(reading(signature)?.with_cost(|_| panic!("in cost"))));
    assert_fails(run(costless), &["step 1", "panicked: in cost"]);
    Ok(())
}

#[test]
fn poison_shows_what_no_vertex_wrote_and_changes_nothing_else() -> Test {
    let graph = Graph::new();
    graph.register(
        "Own",
        Binding(|signature| {
            let (x, y) = (
                signature.input::<f32>("x", None)?,
                signature.output::<f32>("y", None)?,
            );
            Ok(Kernel::new(move |fields| {
                fields.write(y)?[0] = fields.read(x)?[0];
                Ok(())
            }))
        }),
    )?;
    own(row(&graph, [1.0, 2.0])?)?.store("y")?;
    let (session, poisoned) = (Session::new(&graph)?, RunOptions::default().poison(true));
    assert_eq!(session.run([])?.get("y")?.to_vec::<f32>()?, [1.0, 0.0]);
    assert_eq!(
        session.run_with([], &poisoned)?.get("y")?.bytes()[4..],
        [0xff; 4]
    );
    assert_fails(
        session.run_with([], &poisoned.clone().stop_at_non_finite(true)),
        &["element 1 of `y` is NaN"],
    );

    let graph = Graph::new();
    let x = graph.variable("x", [[4.0, 1.0, 2.0], [1.0, 3.0, 0.5], [2.0, 0.5, 6.0]])?;
    let results = [
        linalg::qr(x, 0..8)?,
        linalg::hessenberg(x, 0..8)?,
        linalg::eigh(x, 2, 0..4)?,
    ]
    .concat();
    results
        .iter()
        .try_for_each(|result| result.store(&format!("{} stored", result.id())))?;
    let session = Session::new(&graph)?;
    assert_eq!(session.run_with([], &poisoned)?, session.run([])?);
    Ok(())
}
