//! Where arrays go, and what that costs.

use quartile_sim::ndarray::{Array1, Axis};
use quartile_sim::report::Cause;
use quartile_sim::vertex::ReduceOp;
use quartile_sim::{DataType, Graph, Scan};

use super::{Pair, Trial};
use crate::{Test, report, unsent};

#[test]
fn a_chain_keeps_its_layout_through_reshapes_and_row_sums() -> Test {
    let graph = Graph::new();
    // With a row for each tile, no other layout would share the work better.
    let x = unsent(&graph, &[8, 184, 384])?.array();
    let y = x
        .layer_norm(1e-5)?
        .reshape(&[1472, 12, 32])?
        .gelu()?
        .reshape(&[1472, 384])?;
    y.add(x.reshape(&[1472, 384])?)?.softmax(1)?.store("y")?;
    let report = report(&graph)?;
    assert_eq!(
        (report.exchange.count, report.implicit_moves.len()),
        (0, 0),
        "{report:#}"
    );
    assert_eq!(report.host.bytes_to_tiles, 8 * 184 * 384 * 4);
    Ok(())
}

#[test]
fn data_arrives_once_whatever_views_use_it() -> Test {
    let graph = Graph::new();
    let x = unsent(&graph, &[256, 512])?.array();
    let square = x.transpose(&[1, 0])?.matmul(x)?;
    square
        .add(x.slice(quartile_sim::ndarray::s![3, ..])?)?
        .store("y")?;
    assert_eq!(report(&graph)?.host.bytes_to_tiles, 256 * 512 * 4);
    Ok(())
}

#[test]
fn many_small_arrays_do_not_pile_up() -> Test {
    let graph = Graph::new();
    for index in 0..300 {
        unsent(&graph, &[40, 250])?
            .array()
            .placed()?
            .store(&format!("y{index}"))?;
    }
    let even = 300 * 40 * 250 * 4 / 1472;
    assert!(report(&graph)?.memory.peak_bytes < even * 5 / 4);
    Ok(())
}

#[test]
fn to_transpose_float16_takes_a_vertex_and_float32_does_not() -> Test {
    for dtype in [DataType::Float16, DataType::Float32] {
        let graph = Graph::new();
        let x = unsent(&graph, &[300, 200])?.array().cast(dtype)?.placed()?;
        let other = unsent(&graph, &[200, 300])?.array().cast(dtype)?.placed()?;
        x.transpose(&[1, 0])?.add(other)?.store("y")?;
        let is_unpacked = report(&graph)?
            .implicit_moves
            .iter()
            .any(|moved| moved.cause == Cause::SubWord);
        assert_eq!(is_unpacked, dtype == DataType::Float16);
    }
    Ok(())
}

#[test]
fn arrays_and_tensors_mix_in_both_directions() -> Test {
    let trial = Trial::new(9);
    let Pair(x, numbers) = trial.draw(&[6, 50], DataType::Float32, -9..9)?;
    let by_hand = x.add(1)?.tensor().put_sharded(100..106)?;
    let squares = by_hand.mul(by_hand)?.array();
    trial.expect(
        "sums",
        squares.reduce(ReduceOp::Sum, &[0])?,
        (numbers + 1.0).pow2().sum_axis(Axis(0)),
    )?;
    trial.check()?;

    let graph = Graph::new();
    unsent(&graph, &[6, 50])?
        .put_sharded(100..106)?
        .array()
        .mul(2)?
        .store("y")?;
    assert!(
        report(&graph)?
            .tiles
            .iter()
            .map(|tile| tile.tile)
            .eq(100..106)
    );
    Ok(())
}

#[test]
fn a_stack_is_sent_once_and_its_loop_stays_a_loop() -> Test {
    let trial = Trial::new(10);
    let start = trial.given(Array1::range(0.0, 301.0, 1.0).into_dyn(), DataType::Float32)?;
    let stack = trial.given(
        super::Numbers::from_shape_fn(vec![5, 301], |at| (at[0] + at[1] % 3) as f32),
        DataType::Float32,
    )?;
    let scan = Scan::new(5, [start.0.tensor()]).slicing([stack.0.tensor()]);
    let results = trial.graph.scan(scan, |pass| {
        Ok(vec![
            pass.carried[0]
                .array()
                .mul(2)?
                .add(pass.slices[0].array())?
                .tensor(),
        ])
    })?;
    let expected = stack
        .1
        .outer_iter()
        .fold(start.1, |sum, slice| sum * 2.0 + slice);
    trial.expect("scan", results[0].array(), expected)?;
    assert!(report(&trial.graph)?.host.bytes_to_tiles < 7 * 301 * 4);
    trial.check()
}

#[test]
fn a_stencil_gets_one_box_with_a_halo() -> Test {
    use quartile_sim::ndarray::s;
    let graph = Graph::new();
    let grid = unsent(&graph, &[258, 258])?.array();
    let vertical = grid
        .slice(s![..256, 1..257])?
        .add(grid.slice(s![2.., 1..257])?)?;
    let horizontal = grid
        .slice(s![1..257, ..256])?
        .add(grid.slice(s![1..257, 2..])?)?;
    vertical.add(horizontal)?.mul(0.25)?.store("y")?;
    let report = report(&graph)?;
    assert!(
        report
            .implicit_moves
            .iter()
            .all(|moved| moved.cause == Cause::Halo),
        "{report:#}"
    );
    let moved: u64 = report.implicit_moves.iter().map(|moved| moved.bytes).sum();
    assert!(
        (1..=3).contains(&moved.div_ceil(258 * 258 * 4)),
        "{report:#}"
    );
    Ok(())
}

#[test]
fn the_stacks_of_a_long_loop_over_single_numbers_are_spread() -> Test {
    const PASSES: usize = 5 * 1024 + 77;
    for reverse in [false, true] {
        let trial = Trial::new(11);
        let Pair(stack, numbers) = trial.draw(&[PASSES], DataType::Int32, -9..9)?;
        let start = trial.graph.full(DataType::Int32, &[], 0.0)?;
        let scan = Scan::new(PASSES as u64, [start.tensor()])
            .slicing([stack.tensor()])
            .numbered_on([0])
            .reversed(reverse);
        let results = trial.graph.scan(scan, |pass| {
            let sum = pass.carried[0].array().add(pass.slices[0].array())?;
            Ok(vec![
                sum.tensor(),
                sum.add(pass.number.unwrap().array().reshape(&[])?)?
                    .tensor(),
            ])
        })?;
        let (mut expected, mut sum) = (numbers.clone(), 0.0);
        for pass in 0..PASSES {
            let index = if reverse { PASSES - 1 - pass } else { pass };
            sum += numbers[index];
            expected[index] = sum + pass as f32;
        }
        trial.expect("sums", results[1].array(), expected)?;
        assert!(report(&trial.graph)?.memory.peak_bytes < 4 * PASSES as u64);
        trial.check()?;
    }
    Ok(())
}
