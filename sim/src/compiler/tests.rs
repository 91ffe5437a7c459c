use super::{dead, export, import};
use crate::{
    DataType, Device, HostTensor, Plan, ProgramBuilder, Result, RunOptions, Scan, TensorType,
};

#[test]
fn a_loop_loses_what_nothing_needs_and_still_runs() -> Result<()> {
    let mut builder = ProgramBuilder::default();
    let square = TensorType::new(DataType::Int32, &[2, 2]);
    let [x, unused] = [
        builder.input("x", square.clone())?,
        builder.input("unused", square)?,
    ];
    let pass = builder.begin_scan(&Scan::new(3, [unused, x]))?;
    let turned = builder.transpose(pass.carried[1], &[1, 0])?;
    let spare = builder.concatenate(&pass.carried, 0)?;
    let results = builder.end_repeat(&[pass.carried[0], turned, spare])?;
    builder.rename(results[1], "y")?;

    let target = super::Target {
        device: Device::Gc200,
        most_tiles: None,
        kept: &[],
        may_set_up: false,
        cancel: &crate::Cancel::default(),
    };
    let mut module = import::import(&builder.finish(&results[1..2])?, target, &[])?;
    dead::drop_dead(&mut module);
    module.check()?;
    let repeat = &module.main.nodes[0];
    assert_eq!(
        [
            repeat.operands.len(),
            repeat.results.len(),
            repeat.regions[0].nodes.len()
        ],
        [1; 3],
        "{module}"
    );

    let x = HostTensor::new([[1, 2], [3, 4]])?;
    let plan = Plan::new(&export::export(&module)?, Device::Gc200)?;
    let outputs = plan.run(&[("x", x.clone()), ("unused", x)], &RunOptions::default())?;
    assert_eq!(outputs.get("y")?.to_vec::<i32>()?, [1, 3, 2, 4]);
    Ok(())
}

#[test]
fn a_resident_array_is_placed_summed_and_updated() -> Result<()> {
    use crate::array::ArrayOp;
    use crate::ndarray::{Array2, Axis};
    use crate::vertex::{BinaryOp, ReduceOp};

    let numbers = Array2::from_shape_fn([301, 67], |(row, column)| (3 * row + column) as i32);
    let mut builder = ProgramBuilder::default();
    let x = builder.resident_array("x", TensorType::new(DataType::Int32, numbers.shape()))?;
    let turned = builder.transpose(x, &[1, 0])?;
    let sums = builder.array(
        ArrayOp::Reduce {
            op: ReduceOp::Sum,
            axes: vec![1],
        },
        &[turned],
    )?;
    let next = builder.array(ArrayOp::Binary { op: BinaryOp::Sub }, &[x, sums])?;
    builder.update(x, next)?;

    let mut instance = crate::Instance::new(Plan::new(&builder.finish(&[])?, Device::Gc200)?)?;
    instance.set("x", &numbers)?;
    instance.run([])?;
    let expected = &numbers - &numbers.sum_axis(Axis(0));
    assert_eq!(instance.resident("x")?, HostTensor::new(&expected)?);
    Ok(())
}

#[test]
fn a_loop_carries_slices_and_stacks_arrays() -> Result<()> {
    use crate::array::ArrayOp;
    use crate::ndarray::{Array2, Axis};
    use crate::vertex::BinaryOp;

    let numbers = Array2::from_shape_fn([7, 1021], |(row, column)| (3 * row + column) as i32);
    let mut builder = ProgramBuilder::default();
    let stack = builder.input("stack", TensorType::new(DataType::Int32, numbers.shape()))?;
    let zeros = builder.constant(HostTensor::new(vec![0; 1021])?)?;
    let pass = builder.begin_scan(&Scan::new(7, [zeros]).slicing([stack]))?;
    let sum = builder.array(
        ArrayOp::Binary { op: BinaryOp::Add },
        &[pass.carried[0], pass.slices[0]],
    )?;
    let sums = builder.end_repeat(&[sum, sum])?[1];
    builder.rename(sums, "sums")?;

    let plan = Plan::new(&builder.finish(&[sums])?, Device::Gc200)?;
    let outputs = plan.run(
        &[("stack", HostTensor::new(&numbers)?)],
        &RunOptions::default(),
    )?;
    let mut expected = numbers;
    expected.accumulate_axis_inplace(Axis(0), |before, sum| *sum += before);
    assert_eq!(*outputs.get("sums")?, HostTensor::new(&expected)?);
    Ok(())
}

#[test]
fn a_table_that_is_also_a_weight_stays_where_the_product_wants_it() -> Result<()> {
    use crate::array::{ArrayOp, Product};
    use crate::ndarray::Array2;

    let numbers =
        Array2::from_shape_fn([2003, 250], |(row, column)| ((7 * row + column) % 5) as f32);
    let mut builder = ProgramBuilder::default();
    let table =
        builder.resident_array("table", TensorType::new(DataType::Float32, numbers.shape()))?;
    let token = builder.input("token", TensorType::new(DataType::Int32, &[]))?;
    let row = builder.array(ArrayOp::Take, &[table, token])?;
    let scores = builder.array(
        ArrayOp::Matmul {
            product: Product::default(),
        },
        &[table, row],
    )?;
    builder.rename(scores, "scores")?;

    let plan = Plan::new(&builder.finish(&[scores])?, Device::Gc200)?;
    let outputs = plan.run(
        &[
            ("table", HostTensor::new(&numbers)?),
            ("token", HostTensor::new(1234)?),
        ],
        &RunOptions::default(),
    )?;
    assert_eq!(
        *outputs.get("scores")?,
        HostTensor::new(numbers.dot(&numbers.row(1234)))?
    );
    let moves = plan.report().implicit_moves;
    assert!(
        moves.iter().all(|moved| !moved.value.starts_with("table")),
        "{moves:#?}"
    );
    Ok(())
}
