//! Every family's cost on every device, so that none changes unseen.

use quartile_sim::fp8::{Format, Overflow};
use quartile_sim::vertex::{BinaryOp, Equation, ReduceOp, Registry, ScatterOp, UnaryOp};
use quartile_sim::{DataType, Device, Graph, Result, Session, Tensor, TensorType};

use crate::{Test, unsent};

/// The elements of a row.
const LENGTH: usize = 600;

/// Makes operands on tile 0 at no cost.
struct Operands<'g>(&'g Graph);

impl<'g> Operands<'g> {
    fn of(&self, dtype: DataType, shape: &[usize]) -> Result<Tensor<'g>> {
        unsent(self.0, shape)?.cast(dtype)?.put_replicated([0])
    }

    fn floats(&self, shape: &[usize]) -> Result<Tensor<'g>> {
        self.of(DataType::Float32, shape)
    }
}

fn elementwise(operands: &Operands, dtype: DataType) -> Test {
    let x = || operands.of(dtype, &[LENGTH]);
    let scale = operands.of(dtype, &[])?;
    // Not every operation takes every type. The snapshot shows which do.
    for &op in UnaryOp::ALL {
        drop((x()?.unary(op), x()?.unary_in_place(op)));
    }
    for &op in BinaryOp::ALL {
        drop((x()?.binary(op, x()?), x()?.binary_in_place(op, x()?)));
    }
    for &op in ReduceOp::ALL {
        drop((x()?.reduce(op, 1), x()?.cumulative(op)));
    }
    x()?.scaled_add(x()?, scale)?;
    x()?.scaled_sub(x()?, scale)?;
    x()?.clamp(x()?, x()?)?;
    operands.of(DataType::Bool, &[LENGTH])?.select(x()?, x()?)?;
    x()?.convert(if dtype == DataType::Float32 {
        DataType::Float16
    } else {
        DataType::Float32
    })?;
    x()?.copy()?;
    operands
        .0
        .fill(TensorType::new(dtype, &[LENGTH]), 1, [0])
        .map(drop)
}

fn others(operands: &Operands) -> Test {
    let graph = operands.0;
    let (row, indices) = (
        TensorType::new(DataType::Float32, &[LENGTH]),
        operands.of(DataType::Uint32, &[60, 1])?,
    );
    graph.iota(DataType::Int32, LENGTH, [0])?;
    graph.random_uniform(row.clone(), 0.0, 1.0, [0])?;
    graph.random_normal(row, 0.0, 1.0, [0])?;
    graph.random_integers(LENGTH, 0, 9, [0])?;
    graph.hardware_seeds([0])?.set_hardware_seeds()?;
    operands.floats(&[1])?.cycle_count()?;
    operands.floats(&[LENGTH])?.take(indices)?;
    for op in [ScatterOp::Replace, ScatterOp::Add, ScatterOp::Max] {
        operands
            .floats(&[LENGTH])?
            .scatter(op, indices, operands.floats(&[60])?)?;
    }
    for (dtype, depth) in [(DataType::Float32, 8), (DataType::Float16, 16)] {
        let x = operands.of(dtype, &[LENGTH])?;
        x.dot(x, DataType::Float32)?;
        operands
            .of(dtype, &[60, depth])?
            .matrix_unit_product(operands.of(dtype, &[16, depth])?, dtype)?;
        for format in [Format::F143, Format::F152] {
            let scale = operands.of(DataType::Int32, &[])?.unplaced().reshape(&[])?;
            x.pow2scale_cast_to_fp8(scale, format, Overflow::Saturate)?
                .pow2scale_cast_from_fp8(scale, dtype)?;
        }
    }
    Ok(())
}

fn linear_algebra(operands: &Operands) -> Test {
    let (x, column) = (operands.floats(&[LENGTH])?, operands.floats(&[LENGTH + 2])?);
    let (scale, angle) = (operands.floats(&[1])?, operands.floats(&[2])?);
    let (index, integers) = (operands.of(DataType::Int32, &[])?, |shape| {
        operands.of(DataType::Uint32, shape)
    });
    x.dot_partials(x)?;
    angle.rotate(x, x)?;
    x.qr_correction_vector(x, 0)?;
    x.hessenberg_correction_vector(x, index)?;
    operands
        .floats(&[LENGTH])?
        .qr_row_update(x, [scale; 2], 0)?;
    operands
        .floats(&[LENGTH])?
        .hessenberg_row_update(x, [scale; 2], index)?;
    integers(&[2])?.jacobi_schur(x, x)?;
    column.jacobi_first_step(column)?;
    operands.floats(&[LENGTH / 2, 2])?.jacobi_second_step(
        integers(&[LENGTH / 2 + 1, 2])?,
        integers(&[1])?,
        [column; 2],
    )?;
    angle.jacobi_eigenvectors([column; 2]).map(drop)
}

/// A line for each step that takes time: its title, and its cycles and their origin on each device.
fn table(graph: &Graph) -> Result<String> {
    let mut lines = Vec::new();
    for &device in Device::ALL {
        let steps = Session::on(graph, device)?.report().steps;
        let timed = steps.iter().filter(|step| step.cycles > 0);
        for (index, step) in timed.enumerate() {
            if index == lines.len() {
                lines.push(format!("{:36}", step.title));
            }
            lines[index] += &format!(" {:>7} {:7}", step.cycles, format!("{:?}", step.origin));
        }
    }
    Ok(lines
        .iter()
        .map(|line| format!("{}\n", line.trim_end()))
        .collect())
}

fn products_in_groups(operands: &Operands) -> Test {
    use DataType::{Float16, Float32};
    for (operand, partial, depth, columns) in [
        (Float32, Float32, 8, 16),
        (Float16, Float32, 16, 8),
        (Float16, Float16, 16, 16),
    ] {
        let weights = operands.of(operand, &[3, 2, columns, depth])?;
        crate::products::in_groups(operands.of(operand, &[3, 60, depth])?, weights, partial)?;
    }
    crate::products::sum_of_partials(operands.of(Float16, &[4, LENGTH])?).map(drop)
}

/// Each array but the sorted one is small enough to stay on tile 0.
fn for_arrays(operands: &Operands) -> Test {
    use DataType::{Bool, Float16, Float32, Int32, Uint32};
    let run = |name: String,
               inputs: &[(&str, DataType, usize)],
               out: TensorType,
               attributes: &[(&str, i32)]|
     -> Test {
        let mut equation = Equation::new(format!("quartile::{name}")).output("out", out);
        let mut fields = Vec::new();
        for &(field, dtype, length) in inputs {
            fields.push(operands.of(dtype, &[length])?);
            equation = equation.input(field, TensorType::new(dtype, &[length]));
        }
        let equation = attributes
            .iter()
            .fold(equation, |equation, &(name, value)| {
                equation.int(name, value)
            });
        let [_] = operands.0.tile_map(equation, &fields)?;
        Ok(())
    };
    for (dtype, c) in [(Float32, "float"), (Float16, "half")] {
        let out = |length| TensorType::new(dtype, &[length]);
        let repeats = [("repeatEach", 384), ("repeatWhole", 1)];
        run(format!("Erfc<{c}>"), &[("in", dtype, 384)], out(384), &[])?;
        let times = format!("BroadcastOp<popops::expr::BinaryOpType::MULTIPLY,{c}>");
        run(
            times,
            &[("in1", dtype, 384), ("in2", dtype, 1)],
            out(384),
            &[repeats[0], repeats[1], ("swapped", 0)],
        )?;
        run(
            format!("Repeat<{c}>"),
            &[("in", dtype, 1)],
            out(384),
            &repeats,
        )?;
        run(
            format!("Select<{c}>"),
            &[("mask", Bool, 384), ("yes", dtype, 384), ("no", dtype, 384)],
            out(384),
            &[],
        )?;
        for (axis, results) in [(0, 32), (1, 12)] {
            let block = [("rows", 12), ("columns", 32), ("axis", axis)];
            run(
                format!("Reduce<sum,{c},{c}>"),
                &[("in", dtype, 384), ("count", Uint32, 1)],
                out(results),
                &block,
            )?;
        }
    }
    let floats = |length| TensorType::new(Float32, &[length]);
    run(
        "Running<sum,float>".into(),
        &[("in", Float32, 96)],
        floats(96),
        &[("rows", 12), ("columns", 8), ("axis", 1)],
    )?;
    let table = [
        ("table", Float32, 96),
        ("indices", Int32, 4),
        ("first", Int32, 1),
    ];
    run(
        "Lookup<float>".into(),
        &table,
        floats(32),
        &[("columns", 8)],
    )?;
    run(
        "Lookup<float>".into(),
        &table,
        floats(32),
        &[("columns", 4), ("layers", 2)],
    )?;
    let array = |dtype, shape: &[usize]| operands.of(dtype, shape)?.array().reshape(shape);
    array(Float32, &[96])?.top_k(12, 0)?[0].store("largest")?;
    array(Float32, &[12, 8])?
        .scatter(
            ScatterOp::Add,
            array(Int32, &[4])?,
            array(Float32, &[4, 8])?,
        )?
        .store("sums")
}

/// One operation, a chain, and a chain that is reduced by rows and by columns.
fn fused(operands: &Operands) -> Test {
    let chain = "in0:float16 multiply(0,0) 0x3c00:float16 add(1,2) cast:float32(3)";
    let reduced = format!("{chain} | sum | in0:float32");
    for (expression, reduced_loop, results) in [
        ("in0:float16 cast:float32(0)", None, LENGTH),
        (chain, None, LENGTH),
        (&reduced, Some("reduced1"), 6),
        (&reduced, Some("reduced0"), 100),
    ] {
        let x = operands.of(DataType::Float16, &[LENGTH])?;
        let equation = Equation::new(format!("quartile::Map<{expression}>"))
            .input("field0", x.row_type())
            .output("out", TensorType::new(DataType::Float32, &[results]));
        let loops = [
            ("length0", 6),
            ("length1", 100),
            ("in0Stride0", 100),
            ("in0Stride1", 1),
        ];
        let attributes = loops.into_iter().chain(reduced_loop.map(|name| (name, 1)));
        let equation = attributes.fold(equation, |equation, (name, value)| {
            equation.int(name, value)
        });
        let [_] = operands.0.tile_map(equation, &[x])?;
    }
    Ok(())
}

#[test]
fn every_family_has_its_recorded_cost() -> Test {
    let (mut tables, mut programs) = (String::new(), String::new());
    let mut record = |heading: &str, build: &dyn Fn(&Operands) -> Test| -> Test {
        let graph = Graph::new();
        build(&Operands(&graph))?;
        tables += &format!("{heading}, on {:?}\n{}\n", Device::ALL, table(&graph)?);
        programs += &graph.program()?.to_json()?;
        Ok(())
    };
    for dtype in [DataType::Float32, DataType::Float16, DataType::Int32] {
        record(&dtype.to_string(), &|operands| elementwise(operands, dtype))?;
    }
    record("others", &others)?;
    record("linear algebra", &linear_algebra)?;
    record("products in groups", &products_in_groups)?;
    record("for arrays", &for_arrays)?;
    record("fused", &fused)?;
    record("windows", &|operands| {
        crate::windows::every_method(operands.0)
    })?;
    for (family, _) in Registry::default().list() {
        assert!(
            [format!("\"{family}<"), format!("\"{family}\"")]
                .iter()
                .any(|name| programs.contains(name)),
            "{family} is left out"
        );
    }
    insta::assert_snapshot!(tables);
    Ok(())
}
