//! Loops that number their passes, slice their operands and stack their results.

use quartile_sim::ndarray::{Array2, Array3, Axis};
use quartile_sim::report::Cause;
use quartile_sim::vertex::BinaryOp;
use quartile_sim::{Graph, HostTensor, Report, Result, Scan, Tensor};

use crate::program_files::plan;
use crate::{Test, assert_fails, elements, report, row, value};

const PASSES: usize = 5;

/// For each pass, a row of 250 on each of two tiles.
fn stack() -> Array3<i32> {
    Array3::from_shape_fn((PASSES, 2, 250), |(pass, tile, index)| {
        (1000 * pass + 300 * tile + index) as i32
    })
}

/// Stacks the running sums of the slices, checks them, and returns the report from before they are fetched.
fn running_sums(reverse: bool, place: impl FnOnce(Tensor) -> Result<Tensor>) -> Result<Report> {
    let graph = Graph::new();
    let zeros = graph
        .variable("zeros", Array2::<i32>::zeros((2, 250)))?
        .put_sharded([3, 4])?;
    let scan = Scan::new(PASSES as u64, [zeros]).slicing([place(graph.variable("xs", stack())?)?]);
    let results = graph.scan(scan.reversed(reverse), |pass| {
        let sum =
            pass.carried[0].binary_in_place(BinaryOp::Add, pass.slices[0].put_sharded([3, 4])?)?;
        Ok(vec![sum, sum])
    })?;
    let before = report(&graph)?;

    let mut expected = stack();
    let mut in_order = expected.view_mut();
    if reverse {
        in_order.invert_axis(Axis(0));
    }
    in_order.accumulate_axis_inplace(Axis(0), |before, sum| *sum += before);
    assert_eq!(value(results[1])?, HostTensor::new(&expected)?);
    let json = graph.program()?.to_json()?;
    assert_eq!(plan(&json)?.program().to_json()?, json);
    Ok(before)
}

#[test]
fn a_stack_on_the_host_is_sent_a_slice_at_a_time() -> Test {
    for reverse in [false, true] {
        let report = running_sums(reverse, |xs| Ok(xs))?;
        // The sum, one slice, and the stack of sums.
        assert_eq!(
            (report.memory.peak_bytes, report.host.bytes_to_tiles),
            (1000 + 1000 + 5000, 2000 + 10_000)
        );
        assert!(report.implicit_moves.is_empty());
    }
    Ok(())
}

#[test]
fn a_tile_that_has_its_part_of_every_slice_takes_them_by_itself() -> Test {
    let report = running_sums(true, |xs| {
        xs.transpose(&[1, 0, 2])?
            .put_sharded([3, 4])?
            .transpose(&[1, 0, 2])
    })?;
    assert_eq!((report.exchange.count, report.implicit_moves.len()), (0, 0));
    // Each pass copies 1000 bytes out of one stack and into the other, on two tiles.
    let own = report
        .steps
        .iter()
        .find(|step| step.title == "repeat")
        .unwrap();
    assert_eq!(
        (own.cycles, own.bytes_copied),
        (5 * 2 * (284 + 125), 5 * 2 * 2000)
    );
    Ok(())
}

#[test]
fn slices_on_different_tiles_are_brought_together_before_the_loop() -> Test {
    let report = running_sums(false, |xs| xs.put_sharded(10..15))?;
    let moves: Vec<_> = report
        .implicit_moves
        .iter()
        .map(|moved| (moved.cause, moved.exchanged, moved.bytes))
        .collect();
    assert_eq!(moves, [(Cause::Stacked, true, 10_000)]);
    Ok(())
}

#[test]
fn each_loop_has_its_own_pass_number() -> Test {
    let graph = Graph::new();
    let ten = graph.constant_replicated(10, [0, 700])?;
    let outer = graph.scan(
        Scan::new(3, []).numbered_on([0, 700]).reversed(true),
        |outer| {
            let tens = outer.number.unwrap().mul(ten)?;
            graph.scan(Scan::new(2, []).numbered_on([0, 700]), |inner| {
                Ok(vec![tens.add(inner.number.unwrap())?])
            })
        },
    )?;
    assert_eq!(outer[0].shape(), [3, 2, 2]);
    assert_eq!(
        elements::<i32>(outer[0])?,
        [20, 20, 21, 21, 10, 10, 11, 11, 0, 0, 1, 1]
    );
    let json = graph.program()?.to_json()?;
    assert_eq!(plan(&json)?.program().to_json()?, json);
    assert_fails(
        plan(&json.replacen("\"stacked_outputs\":1", "\"stacked_outputs\":2", 1)),
        &["stacks 2"],
    );
    assert_fails(
        plan(&json.replacen(
            "\"stacked_outputs\":1",
            "\"stacked_outputs\":1,\"sliced_inputs\":9",
            1,
        )),
        &["slices 9"],
    );
    Ok(())
}

#[test]
fn a_scan_of_no_passes_gives_empty_stacks_and_a_wrong_one_is_refused() -> Test {
    let graph = Graph::new();
    let x = row(&graph, [1, 2])?;
    let nothing = graph.variable("nothing", Array2::<i32>::zeros((0, 3)))?;
    let results = graph.scan(Scan::new(0, [x]).slicing([nothing]), |pass| {
        Ok(vec![x.add(x)?, pass.slices[0]])
    })?;
    assert_eq!(
        (elements::<i32>(results[0])?, value(results[1])?.shape()),
        (vec![1, 2], &[0, 3][..])
    );

    assert_fails(
        graph.scan(Scan::new(4, []).slicing([x]), |_| Ok(vec![])),
        &["int32[1, 2]", "4 passes"],
    );
    assert_fails(
        graph.scan(Scan::new(4, [x]), |_| Ok(vec![])),
        &["carries 1"],
    );
    assert_fails(
        graph.scan(Scan::new(1 << 40, []).numbered_on([0]), |_| Ok(vec![])),
        &["too many to number"],
    );
    assert_fails(
        graph.scan(Scan::new(u64::MAX, []), |_| Ok(vec![x])),
        &["too large"],
    );
    Ok(())
}
