//! The cost of a C++ vertex, from what it does.

use quartile_sim::ndarray::Array2;
use quartile_sim::report::{Amount, CountedVertex};
use quartile_sim::vertex::codelets::{Checks, Costs};
use quartile_sim::vertex::{Equation, Origin};
use quartile_sim::{Graph, HostTensor, Report, Result, Session};

use super::{Source, class, floats, named, x_to_y};
use crate::Test;

/// The report of a run with an instance on each of these tiles, all of whose operands are this number.
fn report(
    source: &Source,
    equation: Equation,
    lengths: &[usize],
    value: f32,
    tiles: &[usize],
) -> Result<Report> {
    let graph = Graph::new();
    graph.use_codelets(source.codelets.clone());
    let operand = |(index, &length)| {
        graph
            .variable(
                &format!("in{index}"),
                Array2::from_elem([tiles.len(), length], value),
            )?
            .put_sharded(tiles.to_vec())
    };
    let [y] = graph.tile_map(
        equation,
        &lengths
            .iter()
            .enumerate()
            .map(operand)
            .collect::<Result<Vec<_>>>()?,
    )?;
    y.store("y")?;
    let session = Session::new(&graph)?;
    Ok(session.plan().profile(&session.run([])?)?.report())
}

fn count(amounts: &[Amount], name: &str) -> u64 {
    amounts
        .iter()
        .find(|amount| amount.name == name)
        .map_or(0, |amount| amount.count)
}

const SINES: &str = "for (unsigned i = 0; i < x.size(); ++i) {\ny[i] = x[i] / (x[i] + 2);\nif (x[i] > 1 && i % 10 == 0) y[i] = std::sin(y[i]); }";

#[test]
fn the_clock_follows_the_work_and_its_data() -> Test {
    let source = Source::new(&class("Vertex", SINES));
    let [light, heavy] =
        [0.0, 2.0].map(|value| report(&source, x_to_y(100), &[100], value, &[0]).unwrap());
    let [
        CountedVertex {
            operations,
            lines,
            worker_slots,
            ..
        },
    ] = &heavy.counted[..]
    else {
        panic!()
    };
    let expected = [
        ("float32 division", 100),
        ("float32 sin", 10),
        ("32-bit store", 110),
    ];
    assert_eq!(
        expected.map(|(name, _)| (name, count(operations, name))),
        expected
    );
    assert_eq!(
        (
            count(&light.counted[0].operations, "float32 sin"),
            &worker_slots[1..]
        ),
        (0, &[0; 5][..])
    );

    // The vendor gives a sine 2,304 slots, and a slot is six cycles.
    let more = (heavy.cycles.total - light.cycles.total) as f64;
    assert!(
        (1.0..1.1).contains(&(more / (10.0 * 2304.0 * 6.0))),
        "{more}"
    );
    assert_eq!(lines[0].name, "v.cpp:8");
    assert!(heavy.cycles.exact && heavy.steps.last().unwrap().origin == Origin::Counted);
    assert!(
        heavy.warnings[0].contains("its `perf_estimate` would give 10"),
        "{:?}",
        heavy.warnings
    );
    assert!(format!("{heavy:#}").contains("Slots of all workers in `V`, by C++ line"));
    Ok(())
}

#[test]
fn no_level_of_checks_changes_a_count() -> Test {
    let counted = |checks| {
        report(
            &Source::new(&class("Vertex", SINES)).with(|codelets| codelets.checks(checks)),
            x_to_y(50),
            &[50],
            2.0,
            &[0],
        )
        .unwrap()
        .counted
    };
    let [fast, indices, all] = [Checks::Fast, Checks::Indices, Checks::All].map(counted);
    assert!(
        fast == indices && fast == all,
        "{fast:?}\n{indices:?}\n{all:?}"
    );
    Ok(())
}

#[test]
fn a_tile_waits_for_its_busiest_worker() -> Test {
    let source = Source::new(&class(
        "MultiVertex",
        "if (worker == 4) for (unsigned i = 0; i < x.size(); ++i) y[i] = std::exp(x[i]);",
    ));
    let uneven = report(&source, x_to_y(500), &[500], 1.0, &[0])?;
    let slots = uneven.counted[0].worker_slots;
    assert!(
        slots[4] > 1500 && [0, 1, 2, 3, 5].iter().all(|&idle| slots[idle] < 10),
        "{slots:?}"
    );
    assert_eq!(uneven.cycles.total, 82 + 6 * slots[4]);

    // Six instances of a plain vertex have a worker each, and a seventh must wait.
    let source = Source::new(&class("Vertex", SINES));
    let [one, six, seven] = [1, 6, 7].map(|count| {
        report(&source, x_to_y(20), &[20], 2.0, &vec![3; count])
            .unwrap()
            .cycles
            .total
            - 82
    });
    assert_eq!([six, seven], [one, 2 * one]);
    Ok(())
}

#[test]
fn a_copy_costs_by_its_length() -> Test {
    let source = Source::new(&class(
        "Vertex",
        "memcpy(y.data(), x.data(), 4 * x.size());",
    ));
    let [short, long] = [100, 1100].map(|length| {
        report(&source, x_to_y(length), &[length], 1.0, &[0])
            .unwrap()
            .cycles
            .total
    });
    // A load and a store for every two floats.
    assert_eq!(long - short, 6 * 1000);
    Ok(())
}

#[test]
fn the_declared_cost_stands_without_a_run_or_on_request() -> Test {
    let source = Source::new(&class("Vertex", SINES));
    let foreseen =
        Session::new(&source.graph(x_to_y(2), &[HostTensor::new([[1.0, 2.0]])?])?)?.report();
    assert!(
        foreseen.cycles.total == 10
            && !foreseen.cycles.exact
            && foreseen.cycles.assumptions[0].contains("its declared cost")
    );
    let declared = report(
        &source.with(|codelets| codelets.costs(Costs::Declared)),
        x_to_y(9),
        &[9],
        2.0,
        &[0],
    )?;
    assert!(declared.cycles.total == 10 && declared.cycles.exact && declared.counted.is_empty());
    Ok(())
}

#[test]
fn the_manual_sets_counts_beside_those_of_a_chip() -> Test {
    let source = Source::new(include_str!("known.cpp"));
    let binary = |name, length, result| {
        named(name)
            .input("x", floats(length))
            .input("z", floats(length))
            .output("y", floats(result))
    };
    let cases = [
        (
            "A sum for π, of 1,000 terms on one worker",
            90_084,
            named("Pi")
                .input("x", floats(1))
                .output("y", floats(1))
                .int("steps", 1000),
            vec![1],
            1,
        ),
        (
            "48 dot products of 143 elements on one tile",
            28_300,
            binary("Dot", 143, 1),
            vec![143; 2],
            48,
        ),
        (
            "A sum of two vectors of 1,024",
            1815,
            binary("Add", 1024, 1024),
            vec![1024; 2],
            1,
        ),
        (
            "A scaled sum of 256, in place",
            620,
            named("ScaledAdd")
                .in_out("y", floats(256))
                .input("x", floats(256))
                .float("scale", 2.0),
            vec![256; 2],
            1,
        ),
        (
            "A rotation of two rows of 512",
            1391,
            binary("Rotation", 512, 1024)
                .float("cosine", 0.6)
                .float("sine", 0.8),
            vec![512; 2],
            1,
        ),
    ];
    let mut table =
        String::from("| Vertex in `float32` | Hardware | Counted | Ratio |\n|---|--:|--:|--:|\n");
    for (work, hardware, equation, lengths, instances) in cases {
        let counted =
            report(&source, equation, &lengths, 0.001, &vec![0; instances])?.counted[0].cycles;
        table += &format!(
            "| {work} | {hardware} | {counted} | {:.2} |\n",
            counted as f64 / f64::from(hardware)
        );
    }
    assert!(
        include_str!("../../../../docs/hardware.md").contains(&table),
        "docs/hardware.md lacks\n{table}"
    );
    Ok(())
}
