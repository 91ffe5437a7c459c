//! The order in which the passes leave the steps.

use super::rewrite;
use crate::vertex::UnaryOp;
use crate::{Graph, Result, Tensor};

fn order(graph: &Graph) -> Result<Option<Vec<usize>>> {
    let rewritten = rewrite(&graph.program()?);
    Ok(rewritten.map(|program| {
        program
            .main
            .steps
            .iter()
            .map(|step| step.id.index())
            .collect()
    }))
}

/// Three steps: a put from the host, a move to the next tile, and work there.
fn hop(graph: &Graph, tile: usize) -> Result<Tensor<'_>> {
    let x = graph
        .variable(&format!("x{tile}"), [1.0])?
        .put_sharded([tile])?;
    x.put_sharded([tile + 1])?.unary(UnaryOp::Neg)
}

#[test]
fn parts_on_different_tiles_take_turns() -> Result<()> {
    let graph = Graph::new();
    hop(&graph, 0)?;
    assert_eq!(order(&graph)?, None);
    hop(&graph, 2)?;
    assert_eq!(order(&graph)?, Some(vec![0, 3, 1, 4, 2, 5]));
    Ok(())
}

#[test]
fn parts_that_share_a_tile_stay_in_order() -> Result<()> {
    let graph = Graph::new();
    hop(&graph, 0)?;
    hop(&graph, 1)?;
    assert_eq!(order(&graph)?, None);
    Ok(())
}

#[test]
fn nothing_passes_a_host_step() -> Result<()> {
    let graph = Graph::new();
    graph.register_host("note", |_| Ok(Vec::new()))?;
    hop(&graph, 0)?;
    graph.host("note", &[], [])?;
    hop(&graph, 2)?;
    hop(&graph, 4)?;
    graph.host("note", &[], [])?;
    assert_eq!(order(&graph)?, Some(vec![0, 1, 2, 3, 4, 7, 5, 8, 6, 9, 10]));
    Ok(())
}
