//! Memory and exchange figures that can be worked out by hand. A row of `N` floats is 1000 bytes.

use quartile_sim::ndarray::{Array, Array2, s};
use quartile_sim::report::Cause;
use quartile_sim::vertex::{BinaryOp, Equation, UnaryOp};
use quartile_sim::{
    DataType, Device, Error, FaultKind, Graph, Report, Result, Session, Tensor, TensorType,
};

use crate::{Test, assert_fails};

const N: usize = 250;

fn data() -> Array2<f32> {
    Array::range(0.0, (4 * N) as f32, 1.0)
        .into_shape_with_order((4, N))
        .unwrap()
}

/// The report of a program on `data`, after checking its result.
fn planned(expected: Array2<f32>, build: impl FnOnce(Tensor) -> Result<Tensor>) -> Result<Report> {
    let graph = Graph::new();
    build(graph.variable("x", data())?)?.store("y")?;
    let session = Session::new(&graph)?;
    assert_eq!(
        session.run([])?.get("y")?.to_vec::<f32>()?,
        expected.iter().copied().collect::<Vec<_>>()
    );
    Ok(session.report())
}

fn figures(report: &Report) -> [u64; 4] {
    [
        report.memory.peak_bytes,
        report.exchange.bytes_sent,
        report.exchange.bytes_received,
        report.exchange.count,
    ]
}

fn moves(report: &Report) -> Vec<(Cause, u64)> {
    report
        .implicit_moves
        .iter()
        .map(|moved| (moved.cause, moved.bytes))
        .collect()
}

fn rows(indices: [usize; 4]) -> Array2<f32> {
    data().select(quartile_sim::ndarray::Axis(0), &indices)
}

#[test]
fn a_ring_shift_sends_each_row_once_and_a_loop_multiplies_that() -> Test {
    let report = planned(rows([1, 2, 3, 0]), |x| {
        x.put_sharded(0..4)?.gather([1, 2, 3, 0], 0..4)
    })?;
    assert_eq!(figures(&report), [2000, 4000, 4000, 1]);
    assert_eq!(
        (report.host.bytes_to_tiles, report.host.bytes_from_tiles),
        (4000, 4000)
    );
    let report = planned(rows([3, 0, 1, 2]), |x| {
        Ok(x.graph().repeat(7, [x.put_sharded(0..4)?], |[x]| {
            Ok([x.gather([1, 2, 3, 0], 0..4)?])
        })?[0])
    })?;
    assert_eq!(figures(&report), [2000, 28_000, 28_000, 7]);
    Ok(())
}

#[test]
fn a_broadcast_is_sent_once_and_rows_that_stay_are_not_exchanged() -> Test {
    assert_eq!(
        figures(&planned(rows([1; 4]), |x| x
            .put_sharded(0..4)?
            .slice(s![1])?
            .put_replicated(0..4))?),
        [2000, 1000, 3000, 1]
    );
    assert_eq!(
        figures(&planned(rows([1; 4]), |x| x
            .put_sharded(0..4)?
            .gather([1; 4], 4..8))?),
        [1000, 1000, 4000, 1]
    );
    assert_eq!(
        figures(&planned(data(), |x| x
            .put_sharded(0..4)?
            .gather(0..4, 0..4))?),
        [1000, 0, 0, 0]
    );
    assert_eq!(
        figures(&planned(data(), |x| x
            .put_sharded(0..4)?
            .put_sharded(0..4))?),
        [2000, 0, 0, 0]
    );
    // Every tile gets all four rows, and has one of them already.
    let report = planned(data(), |x| {
        x.put_sharded(0..4)?.put_replicated(0..4)?.slice(s![2])
    })?;
    assert_eq!(figures(&report), [5000, 4000, 12_000, 1]);
    Ok(())
}

#[test]
fn transfers_that_do_not_depend_on_each_other_share_an_exchange() -> Test {
    let report = planned(data() * 2.0, |x| {
        let x = x.put_sharded(0..4)?;
        let copy = x.put_sharded(0..4)?;
        x.put_sharded(4..8)?
            .add(copy.put_sharded(4..8)?)?
            .put_sharded(0..4)
    })?;
    assert_eq!(figures(&report), [3000, 12_000, 12_000, 2]);
    Ok(())
}

#[test]
fn a_chain_reuses_space_and_in_place_needs_none() -> Test {
    let report = planned(data(), |x| {
        (0..100).try_fold(x.put_sharded(0..4)?, |x, _| x.unary(UnaryOp::Neg))
    })?;
    assert_eq!(figures(&report), [2000, 0, 0, 0]);
    assert_eq!(
        report
            .memory
            .live_at_peak
            .iter()
            .map(|row| row.address)
            .collect::<Vec<_>>(),
        [0, 1000]
    );
    let report = planned(data(), |x| {
        (0..100).try_fold(x.put_sharded(0..4)?, |x, _| x.unary_in_place(UnaryOp::Neg))
    })?;
    assert_eq!(
        (figures(&report), moves(&report)),
        ([1000, 0, 0, 0], vec![])
    );
    let report = planned(data() * 0.0, |x| {
        let x = x.put_sharded(0..4)?;
        x.unary_in_place(UnaryOp::Neg)?
            .binary_in_place(BinaryOp::Add, x)
    })?;
    assert_eq!(
        (figures(&report), moves(&report)),
        ([2000, 0, 0, 0], vec![(Cause::StillNeeded, 4000)])
    );
    Ok(())
}

#[test]
fn a_tile_fits_exactly_its_size_and_not_a_byte_more() -> Test {
    for (device, size) in [
        (Device::Gc2, 262_144),
        (Device::Gc200, 638_976),
        (Device::Bow, 638_976),
        (Device::C600, 638_976),
    ] {
        let session = |bytes: usize| {
            let graph = Graph::new();
            graph
                .fill(TensorType::new(DataType::Uint8, &[bytes]), 1, [1215])?
                .store("y")?;
            Session::on(&graph, device)
        };
        assert!(session(size)?.run([])?.get("y")?.bytes() == vec![1; size]);
        let over = session(size + 1)?;
        let Err(Error::Fault(fault)) = over.run([]) else {
            panic!("it ran")
        };
        assert_eq!(
            (fault.kind, fault.tile, &*fault.step, over.report().fits),
            (FaultKind::OutOfMemory, Some(1215), "0", false)
        );
        assert_fails(
            over.run([]),
            &[
                "tile 1215",
                "step 0",
                &format!("needs {},{:03} bytes", (size + 8) / 1000, (size + 8) % 1000),
                "so it is 8 short",
            ],
        );
    }
    let graph = Graph::new();
    graph.iota(DataType::Int32, 1, [1216])?;
    assert_fails(
        Session::on(&graph, Device::Gc2),
        &["step 0", "tile 1216", "gc2"],
    );
    Ok(())
}

#[test]
fn gaps_are_closed_when_the_first_layout_overflows() -> Test {
    // Freeing the first of two 200 kB rows leaves a gap that the next, of 400 kB, does not fit in.
    let graph = Graph::new();
    let kept = graph
        .fill(TensorType::new(DataType::Float16, &[100_000]), 3, [0])?
        .copy()?;
    kept.convert(DataType::Float32)?.store("y")?;
    let session = Session::new(&graph)?;
    assert_eq!(
        (
            session.report().memory.peak_bytes,
            session.run([])?.get("y")?.to_vec::<f32>()?
        ),
        (600_000, vec![3.0; 100_000])
    );
    Ok(())
}

#[test]
fn constants_stay_and_equal_ones_are_shared() -> Test {
    let session = |distinct: i32| {
        let graph = Graph::new();
        (0..500).try_for_each(|index| {
            graph
                .constant([index % distinct; 500])?
                .put_replicated(0..1472)
                .map(drop)
        })?;
        Session::new(&graph)
    };
    assert_eq!(session(2)?.report().memory.peak_bytes, 4000);
    assert_fails(
        session(500)?.run([]),
        &[
            "1,000,000 bytes",
            "361,024 short",
            "500 constants",
            "loaded once",
            "1,471 other tiles",
        ],
    );
    Ok(())
}

#[test]
fn an_operand_is_fetched_from_wherever_it_is() -> Test {
    fn negated(x: Tensor<'_>) -> Result<Tensor<'_>> {
        let equation = Equation::new("popops::UnaryOp1D<popops::expr::UnaryOpType::NEGATE,float>");
        Ok(x.graph().tile_map_on::<1>(
            0..4,
            equation
                .input("in", x.row_type())
                .output("out", x.row_type()),
            &[x],
        )?[0])
    }
    let report = planned(-data(), negated)?;
    assert_eq!(
        (figures(&report), moves(&report)),
        ([2000, 0, 0, 0], vec![(Cause::Elsewhere, 4000)])
    );
    let report = planned(-data(), |x| negated(x.put_sharded([0, 1, 8, 9])?))?;
    assert_eq!(
        (figures(&report), moves(&report)),
        ([2000, 2000, 2000, 1], vec![(Cause::Elsewhere, 2000)])
    );
    let report = planned(-&data().slice(s![.., ..;5]), |x| {
        negated(x.put_sharded(0..4)?.unplaced().slice(s![.., ..;5])?)
    })?;
    assert_eq!(
        (figures(&report), moves(&report)),
        ([1200, 0, 0, 0], vec![(Cause::Strided, 800)])
    );
    let report = planned(-&data().slice(s![.., 1..11]), |x| {
        negated(x.put_sharded(0..4)?.slice(s![.., 1..11])?)
    })?;
    assert_eq!(moves(&report), [(Cause::Misaligned, 160)]);
    assert_eq!(
        moves(&planned(-&data().slice(s![.., 2..12]), |x| negated(
            x.put_sharded(0..4)?.slice(s![.., 2..12])?
        ))?),
        []
    );
    Ok(())
}

#[test]
fn casts_and_broadcasts_of_placed_data_stay_on_their_tiles() -> Test {
    let report = planned(data().t().to_owned(), |x| {
        x.put_sharded(0..4)?
            .transpose(&[1, 0])?
            .cast(DataType::Int32)?
            .cast(DataType::Float32)
    })?;
    assert_eq!(
        (figures(&report), moves(&report)),
        ([2000, 0, 0, 0], vec![])
    );
    assert!(report.cycles.total > 0);
    assert_eq!(
        planned(data(), |x| x.cast(DataType::Int16)?.cast(DataType::Float32))?
            .cycles
            .total,
        0
    );
    let report = planned(data(), |x| {
        x.put_sharded(0..4)?
            .broadcast(&[1 << 20, 4, N], &[1, 2])?
            .cast(DataType::Float32)?
            .slice(s![-1])
    })?;
    assert_eq!(figures(&report), [2000, 0, 0, 0]);
    Ok(())
}

#[test]
fn host_data_is_sent_on_every_pass_and_a_constant_once() -> Test {
    let report = planned(data() * 6.0 + 5.0, |x| {
        let graph = x.graph();
        Ok(graph.repeat(5, [x.put_sharded(0..4)?], |[sum]| {
            Ok([sum
                .add(x.put_sharded(0..4)?)?
                .add(graph.constant([1.0; N])?.put_replicated(0..4)?)?])
        })?[0])
    })?;
    assert_eq!(
        (
            report.host.bytes_to_tiles,
            report.host.constant_bytes,
            moves(&report)
        ),
        (24_000, 4000, vec![])
    );
    Ok(())
}

#[test]
fn a_carried_value_moves_to_its_home_once() -> Test {
    fn doubled_thrice(start: Tensor<'_>) -> Result<Tensor<'_>> {
        let (graph, ty) = (start.graph(), start.row_type());
        let add = Equation::new("popops::BinaryOp1D<popops::expr::BinaryOpType::ADD,float>")
            .input("in1", ty.clone())
            .input("in2", ty.clone());
        Ok(graph.repeat(3, [start], |[x]| {
            graph.tile_map_on(0..4, add.output("out", ty), &[x, x])
        })?[0])
    }
    let report = planned(data() * 8.0, doubled_thrice)?;
    assert_eq!(
        (figures(&report), report.host.bytes_to_tiles),
        ([2000, 0, 0, 0], 4000)
    );
    let report = planned(data() * 8.0, |x| doubled_thrice(x.put_sharded(4..8)?))?;
    assert_eq!(
        (figures(&report), moves(&report)),
        (
            [2000, 4000, 4000, 1],
            vec![(Cause::LoopEntry, 4000), (Cause::LoopCarry, 12_000)]
        )
    );
    Ok(())
}

#[test]
fn results_go_straight_home_where_that_is_safe_and_otherwise_all_at_once() -> Test {
    let report = planned(data(), |x| {
        Ok(x.graph().repeat(4, [x.put_sharded(0..4)?], |[x]| {
            Ok([x.copy()?.unary(UnaryOp::Neg)?])
        })?[0])
    })?;
    assert_eq!(
        (figures(&report), moves(&report)),
        ([2000, 0, 0, 0], vec![])
    );
    let report = planned(data(), |x| {
        Ok(x.graph().repeat(4, [x.put_sharded(0..4)?], |[x]| {
            Ok([x.unary(UnaryOp::Neg)?])
        })?[0])
    })?;
    assert_eq!(
        (figures(&report), moves(&report)),
        ([2000, 0, 0, 0], vec![(Cause::LoopCarry, 16_000)])
    );
    let advice = report.implicit_moves[0].advice.as_ref().unwrap();
    assert!(
        advice.contains("`popops::UnaryOp1DInPlace` at step 1.0"),
        "{advice}"
    );
    let report = planned(data(), |x| {
        Ok(x.graph().repeat(4, [x.put_sharded(0..4)?], |[x]| {
            Ok([x.unary_in_place(UnaryOp::Neg)?])
        })?[0])
    })?;
    assert_eq!(
        (figures(&report), moves(&report)),
        ([1000, 0, 0, 0], vec![])
    );
    let report = planned(-data(), |x| {
        let x = x.put_sharded(0..4)?;
        Ok(x.graph()
            .repeat(3, [x, x.unary(UnaryOp::Neg)?], |[a, b]| Ok([b, a]))?[0])
    })?;
    assert_eq!(
        (figures(&report), moves(&report)),
        ([2000, 0, 0, 0], vec![(Cause::LoopCarry, 24_000)])
    );
    Ok(())
}
