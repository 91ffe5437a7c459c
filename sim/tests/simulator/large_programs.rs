//! Programs with very many views, inputs, bytes or passes.

use quartile_sim::ndarray::{Array2, s};
use quartile_sim::vertex::{ReduceOp, UnaryOp};
use quartile_sim::{DataType, Graph, Session};

use crate::command::Folder;
use crate::{Test, assert_fails, elements, report, unsent};

#[test]
fn a_long_chain_of_concatenations_is_planned() -> Test {
    // Copying each link's pieces would pass the limit on a plan's size.
    const LINKS: usize = 20_000;
    const LENGTH: usize = 1009;
    let graph = Graph::new();
    let data = Array2::from_shape_fn((2, LENGTH), |(row, column)| (row * LENGTH + column) as u32);
    let rows = graph.variable("x", data)?.put_sharded([0, 1])?.unplaced();
    let mut chain = rows.slice(s![.., ..1])?;
    let mut expected = std::collections::VecDeque::from([0]);
    for link in 1..LINKS {
        let column = link * link % LENGTH;
        let element = rows.slice(s![.., column..=column])?;
        if link % 3 == 0 {
            chain = graph.concatenate(&[element, chain], 1)?;
            expected.push_front(column as u32);
        } else {
            chain = graph.concatenate(&[chain, element], 1)?;
            expected.push_back(column as u32);
        }
    }
    let second_row = expected.iter().map(|column| column + LENGTH as u32);
    assert!(
        elements::<u32>(chain)?
            .into_iter()
            .eq(expected.iter().copied().chain(second_row))
    );
    assert_eq!(report(&graph)?.memory.peak_bytes, 4040);
    Ok(())
}

/// Each batch is 200 MB, which goes to 1000 tiles and is summed there.
fn stream(batches: usize) -> quartile_sim::Result<Graph> {
    let graph = Graph::new();
    for batch in 0..batches {
        let rows = unsent(&graph, &[1000, 50_000])?.put_sharded(0..1000)?;
        rows.reduce(ReduceOp::Sum, 1)?
            .store(&format!("sums{batch}"))?;
    }
    Ok(graph)
}

#[test]
fn only_a_run_is_limited_by_the_hosts_memory() -> Test {
    let session = Session::new(&stream(50)?)?;
    assert_eq!(
        (session.report().fits, session.report().memory.peak_bytes),
        (true, 200_400)
    );
    assert_fails(session.run([]), &["host memory"]);

    let (folder, graph) = (Folder::new(), Graph::new());
    let whole = unsent(&graph, &[50, 1000, 50_000])?;
    whole.slice(s![7])?.put_sharded(0..1000)?;
    whole.slice(s![..10])?.cast(DataType::Float16)?;
    graph.save(folder.path("vast"))?;
    folder.expect("check vast/program.json", 0, &["Fits"]);
    folder.expect("run vast/program.json", 2, &["host memory"]);
    Ok(())
}

#[test]
fn the_summary_gives_the_time_on_the_host_link_and_says_if_that_is_longer() -> Test {
    let streamed = report(&stream(20)?)?;
    assert_eq!(streamed.host.seconds, 4e9 / 3.3e9 + 80_000.0 / 3.76e9);
    let summary = streamed.to_string();
    for words in [
        "4,000,000,000 bytes to the tiles",
        "80,000 back",
        "1.21 s",
        "most of it on the host link",
    ] {
        assert!(summary.contains(words), "{summary}");
    }

    let graph = Graph::new();
    unsent(&graph, &[1, 100])?
        .put_sharded([0])?
        .unary(UnaryOp::Sin)?;
    assert!(
        !report(&graph)?
            .to_string()
            .contains("most of it on the host link")
    );
    Ok(())
}

#[test]
fn a_count_that_saturates_is_marked_as_a_lower_bound() -> Test {
    let looped = |passes| {
        let graph = Graph::new();
        let x = unsent(&graph, &[1, 1024])?.put_sharded([0])?;
        graph.repeat(passes, [x], |[x]| Ok([x.unary_in_place(UnaryOp::Neg)?]))?;
        report(&graph)
    };
    let (countable, endless) = (looped(10_u64.pow(15))?, looped(10_u64.pow(18))?);
    assert_eq!(
        (countable.cycles.total, countable.cycles.exact),
        (1980 * 10_u64.pow(15), true)
    );
    assert!(countable.warnings.is_empty() && !countable.to_string().contains("at least"));
    assert!(!endless.cycles.exact && endless.warnings[0].contains("lower bound"));
    assert!(
        endless
            .to_string()
            .contains("at least 18,446,744,073,709,551,615 cycles")
    );
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn a_host_that_runs_out_of_memory_says_so() -> Test {
    let (folder, graph) = (Folder::new(), Graph::new());
    let mut x = unsent(&graph, &[1472, 2])?.put_sharded(0..1472)?;
    for step in 0..20_000 {
        x = x.convert([DataType::Int32, DataType::Float32][step % 2])?;
    }
    graph.save(folder.path("long"))?;
    let ended = folder.in_shell(
        "ulimit -v 200000",
        "check long/program.json --report r.json",
    );
    let message = String::from_utf8_lossy(&ended.stderr);
    assert!(
        ended.status.code() == Some(2) && message.contains("the host lacks the memory"),
        "{ended:?}"
    );
    Ok(())
}
