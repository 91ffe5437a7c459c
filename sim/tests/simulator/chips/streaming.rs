//! Inputs that live in the machine's DRAM.

use quartile_sim::array::ArrayOp;
use quartile_sim::ndarray::Array2;
use quartile_sim::vertex::{BinaryOp, Registry};
use quartile_sim::{
    DataType, Device, HostTensor, Plan, PlanOptions, Program, ProgramBuilder, Result, Scan,
    TensorType,
};

use super::run;
use crate::{Test, assert_fails};

fn table(rows: usize, columns: usize) -> Result<HostTensor<'static>> {
    HostTensor::new(Array2::from_shape_fn([rows, columns], |(row, column)| {
        (1000 * row + column) as i32
    }))
}

fn sum_of_rows(rows: usize, columns: usize) -> Result<Program> {
    let mut builder = ProgramBuilder::default();
    let table =
        builder.streamed_input("table", TensorType::new(DataType::Int32, &[rows, columns]))?;
    let first = builder.array(
        ArrayOp::Arange {
            dtype: DataType::Int32,
            length: columns,
        },
        &[],
    )?;
    let pass = builder.begin_scan(&Scan::new(rows as u64, [first]).slicing([table]))?;
    let total = builder.array(
        ArrayOp::Binary { op: BinaryOp::Add },
        &[pass.carried[0], pass.slices[0]],
    )?;
    let total = builder.end_repeat(&[total])?[0];
    builder.rename(total, "total")?;
    Ok(builder.finish(&[total])?)
}

#[test]
fn a_scan_reads_a_slice_in_each_pass_and_waits_for_it() -> Test {
    let outputs = run(
        &sum_of_rows(4, 3)?,
        &PlanOptions::default(),
        &[("table", table(4, 3)?)],
    )?;
    assert_eq!(outputs.get("total")?.to_vec::<i32>()?, [6000, 6005, 6010]);

    // 16 GiB, a MiB at a time: 10 µs, and the bytes at 7.1 GB/s.
    let report = Plan::new(&sum_of_rows(1 << 14, 1 << 18)?, Device::Bow)?.report();
    // A slice has less than a tile's share of padding.
    assert!((1 << 20..(1 << 20) + 720).contains(&(report.streaming_memory.bytes >> 14)));
    assert_eq!(report.host.bytes_to_tiles, 0);
    let expected = 16384.0 * (10e-6 + 1_048_576.0 / 7.1e9);
    assert!(
        (1.0..1.01).contains(&(report.cycles.seconds / expected)),
        "{report}"
    );
    assert!(
        report.memory.peak_bytes < 10_000 && report.headline().contains("from streaming memory"),
        "{report}"
    );
    Ok(())
}

#[test]
fn a_lookup_reads_only_its_rows() -> Test {
    let mut builder = ProgramBuilder::default();
    let rows = builder.streamed_input("table", TensorType::new(DataType::Int32, &[5000, 2]))?;
    let indices = builder.input("indices", TensorType::new(DataType::Int32, &[3]))?;
    let picked = builder.array(ArrayOp::Take, &[rows, indices])?;
    builder.rename(picked, "picked")?;
    let program = Program::from_json(&builder.finish(&[picked])?.to_json()?, &Registry::default())?;
    assert_eq!(
        Plan::new(&program, Device::Gc200)?
            .report()
            .streaming_memory
            .bytes,
        3 * 8
    );
    let outputs = run(
        &program,
        &PlanOptions::default(),
        &[
            ("table", table(5000, 2)?),
            ("indices", HostTensor::new([7, 9999, 0])?),
        ],
    )?;
    assert_eq!(
        outputs.get("picked")?.to_vec::<i32>()?,
        [7000, 7001, 4_999_000, 4_999_001, 0, 1]
    );
    Ok(())
}

#[test]
fn a_c600_has_none() -> Test {
    assert_fails(
        Plan::new(&sum_of_rows(4, 3)?, Device::C600),
        &["c600 has no streaming memory"],
    );
    Ok(())
}
