//! Replicas of one program, which meet in collectives.

use quartile_sim::array::Collective;
use quartile_sim::ndarray::{Array2, Array3};
use quartile_sim::vertex::{BinaryOp, ReduceOp, Registry};
use quartile_sim::{
    DataType, Device, Error, FaultKind, Graph, HostTensor, PlanOptions, Program, Report, Result,
    RunOptions, System, SystemInstance,
};

use super::{input, run};
use crate::{Test, assert_fails};

const SUM: Collective = Collective::AllReduce { op: ReduceOp::Sum };
const COLUMNS: usize = 5;

fn element(chip: usize, row: usize, column: usize) -> i32 {
    (1000 * chip + 10 * row + column) as i32
}

/// Each chip gives a row for each place in its group. The results are by chip.
fn results(collective: Collective, groups: &[Vec<usize>]) -> Result<Vec<Vec<i32>>> {
    let (graph, size, chips) = (Graph::new(), groups[0].len(), groups.concat().len());
    graph.set_chips(chips)?;
    input(&graph, "x", DataType::Int32, &[size, COLUMNS])?
        .collective(collective, groups)?
        .store("y")?;
    let x = Array3::from_shape_fn([chips, size, COLUMNS], |(chip, row, column)| {
        element(chip, row, column)
    });
    // By way of a file, which has the steps that the collective is made of.
    let program = Program::from_json(&graph.program()?.to_json()?, &Registry::default())?;
    let all = run(
        &program,
        &PlanOptions::default(),
        &[("x", HostTensor::new(x)?)],
    )?
    .get("y")?
    .to_vec::<i32>()?;
    Ok(all.chunks(all.len() / chips).map(Vec::from).collect())
}

#[test]
fn each_collective_follows_its_definition_in_any_groups() -> Test {
    let all_groups = [
        vec![vec![0, 1]],
        vec![vec![0], vec![1]],
        vec![vec![2, 0], vec![1, 3]],
        vec![vec![5, 0, 3, 6], vec![1, 2, 7, 4]],
        vec![Vec::from_iter(0..8)],
    ];
    for groups in all_groups {
        let size = groups[0].len();
        let kinds = [
            SUM,
            Collective::AllGather,
            Collective::ReduceScatter { op: ReduceOp::Max },
            Collective::AllToAll,
            Collective::OwnPart,
            Collective::Permute {
                pairs: vec![(0, size - 1)],
            },
        ];
        for kind in kinds {
            let found = results(kind.clone(), &groups)?;
            for group in &groups {
                for (place, &chip) in group.iter().enumerate() {
                    let row =
                        |chip, row| (0..COLUMNS).map(move |column| element(chip, row, column));
                    let whole = |chip| (0..size).flat_map(move |index| row(chip, index));
                    let expected: Vec<_> = match kind {
                        SUM => whole(0)
                            .map(|offset| {
                                group.iter().map(|&chip| 1000 * chip as i32 + offset).sum()
                            })
                            .collect(),
                        Collective::AllGather => {
                            group.iter().flat_map(|&chip| whole(chip)).collect()
                        }
                        Collective::ReduceScatter { .. } => {
                            row(*group.iter().max().unwrap(), place).collect()
                        }
                        Collective::AllToAll => {
                            group.iter().flat_map(|&chip| row(chip, place)).collect()
                        }
                        Collective::OwnPart => row(chip, place).collect(),
                        _ if place == size - 1 => whole(group[0]).collect(),
                        _ => vec![0; size * COLUMNS],
                    };
                    assert_eq!(
                        found[chip], expected,
                        "{kind:?} of {groups:?}, on chip {chip}"
                    );
                }
            }
        }
    }
    Ok(())
}

#[test]
fn all_chips_get_the_same_bits_with_any_number_of_threads() -> Test {
    let graph = Graph::new();
    graph.set_chips(4)?;
    let x = input(&graph, "x", DataType::Float32, &[999])?;
    let [y] = graph.repeat(3, [x.placed()?.tensor()], |[x]| {
        Ok([x
            .array()
            .collective(SUM, &[vec![0, 1, 2, 3]])?
            .mul(0.3)?
            .tensor()])
    })?;
    y.store("y")?;
    let x = Array2::from_shape_fn([4, 999], |(chip, index)| {
        ((chip * 999 + index) as f32).sin()
    });
    let expected = x.sum_axis(quartile_sim::ndarray::Axis(0)) * (0.3 * 1.2 * 1.2);
    let (inputs, mut instance) = (
        [("x", HostTensor::new(x)?)],
        SystemInstance::new(System::new(&graph.program()?, &PlanOptions::default())?)?,
    );

    let mut on_threads = |threads| {
        instance
            .run(
                &inputs,
                &RunOptions::default().threads(std::num::NonZero::new(threads).unwrap()),
            )?
            .get("y")?
            .to_vec::<f32>()
    };
    let found = on_threads(1)?;
    assert!(found.chunks(999).all(|own| own == &found[..999]) && found == on_threads(7)?);
    assert!(
        found
            .iter()
            .zip(expected)
            .all(|(found, expected)| (found - expected).abs() < 1e-5)
    );
    Ok(())
}

#[test]
fn a_warning_names_every_chip_that_lost_a_value() -> Test {
    let graph = Graph::new();
    graph.set_chips(4)?;
    input(&graph, "x", DataType::Float32, &[2])?
        .cast(DataType::Float16)?
        .store("y")?;
    let labels = |x: [[f32; 2]; 4]| -> Result<Vec<String>> {
        let outputs = run(
            &graph.program()?,
            &PlanOptions::default(),
            &[("x", HostTensor::new(x)?)],
        )?;
        let label = |warning: &String| warning.split(" finite").next().unwrap().to_owned();
        Ok(outputs.warnings().iter().map(label).collect())
    };
    assert_eq!(labels([[1e6, 0.0]; 4])?, ["each chip: 1"]);
    assert_eq!(
        labels([[1e6, 0.0], [1e6, 1e6], [0.0, 1e6], [0.0, 0.0]])?,
        ["each of chips 0, 2: 1", "chip 1: 2"]
    );
    Ok(())
}

fn all_reduce_report(device: Device, chips: usize, bytes: usize) -> Result<Report> {
    let graph = Graph::new();
    graph.set_chips(chips)?;
    input(&graph, "x", DataType::Float16, &[bytes / 2])?
        .collective(SUM, &[Vec::from_iter(0..chips)])?
        .store("y")?;
    Ok(System::new(&graph.program()?, &PlanOptions::new(device))?.report())
}

#[test]
fn a_ring_passes_on_all_but_one_share_twice() -> Test {
    let report = all_reduce_report(Device::Bow, 4, 1 << 20)?;
    assert_eq!(report.links.bytes, 4 * 2 * 3 * (1 << 18));
    assert!(
        report.headline().starts_with("Fits on 4 chips of bow") && report.chips.len() == 4,
        "{report}"
    );
    assert!(
        0.5 < report.links.share && report.links.share < 1.0,
        "{report}"
    );
    // Each chip is sent its own, with less than a tile's share of padding.
    assert!((4 << 20..4 * ((1 << 20) + 720)).contains(&report.host.bytes_to_tiles));
    Ok(())
}

#[test]
fn a_ring_moves_nothing_between_the_tiles_of_a_chip() -> Test {
    for (chips, bytes) in [(2, 1 << 20), (8, 3 << 20), (64, 1 << 22), (64, 512)] {
        let report = all_reduce_report(Device::Bow, chips, bytes)?;
        assert_eq!(report.exchange.bytes_sent, 0, "{report}");
    }
    Ok(())
}

#[test]
fn a_chip_that_would_not_come_is_a_fault_and_nothing_hangs() -> Test {
    let graph = Graph::new();
    graph.set_chips(2)?;
    let passes = input(&graph, "passes", DataType::Int32, &[])?.placed()?;
    let line = line!() + 7;
    let [left] = graph.repeat_while(
        None,
        [passes.tensor()],
        |[left]| Ok(left.array().binary(BinaryOp::Gt, 0.0)?.tensor()),
        |[left]| {
            let left = left.array();
            let total = left.collective(SUM, &[vec![0, 1]])?;
            Ok([left.sub(total.binary(BinaryOp::Min, 1.0)?)?.tensor()])
        },
    )?;
    left.store("left")?;
    let with = |passes: [i32; 2]| {
        run(
            &graph.program()?,
            &PlanOptions::default(),
            &[("passes", HostTensor::new(passes)?)],
        )
    };
    assert_eq!(with([3, 3])?.get("left")?.to_vec::<i32>()?, [0, 0]);
    let Err(Error::Fault(fault)) = with([1, 3]) else {
        panic!()
    };
    assert_eq!((fault.kind, fault.chip), (FaultKind::Link, Some(1)));
    let message = fault.to_string();
    assert!(
        message.contains("chip 0 does not come")
            && message.contains(&format!("collectives.rs:{line}")),
        "{message}"
    );
    Ok(())
}

#[test]
fn counts_and_groups_that_no_machine_has_are_refused() -> Test {
    assert_fails(Graph::new().set_chips(3), &["no machine has 3 chips"]);
    assert_fails(all_reduce_report(Device::C600, 16, 64), &["up to 8"]);
    let graph = Graph::new();
    graph.set_chips(4)?;
    let x = input(&graph, "x", DataType::Int32, &[3])?;
    assert_fails(
        x.collective(SUM, &[vec![0, 1], vec![1, 3]]),
        &["each chip once"],
    );
    assert_fails(
        x.collective(Collective::AllToAll, &[vec![0, 1], vec![2, 3]]),
        &["an index for each of the 2 chips"],
    );
    x.collective(SUM, &[vec![0, 1]])?.store("y")?;
    assert_fails(
        System::new(&graph.program()?, &PlanOptions::default()).map_err(Error::from),
        &["for 2 chips", "for 4"],
    );
    Ok(())
}
