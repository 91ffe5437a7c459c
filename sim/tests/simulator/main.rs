//! The simulator as its users see it. One binary, as each would have to link the whole library.

mod arrays;
mod builder;
mod cast_files;
mod checkpoints;
mod chips;
mod choices;
#[cfg(feature = "codelets")]
mod codelets;
mod command;
mod compare;
mod corpus;
mod corrections;
mod costs;
mod custom_vertices;
mod determinism;
mod exchange;
mod fused;
mod graph;
mod groups;
mod homes;
mod host_data;
mod host_steps;
mod instances;
mod large_programs;
mod linalg;
mod memory;
#[cfg(unix)]
mod output_files;
mod overflow;
mod overlap;
mod products;
mod program_files;
mod reports;
mod rounding;
mod saturation;
mod scans;
mod stored_files;
mod time;
mod timetables;
mod traces;
mod verdicts;
mod vertices;
mod windows;

use quartile_sim::{Graph, HostTensor, IntoHost, Result, Scalar, Session, Tensor};

type Test = Result<()>;

/// Runs a tensor's graph and returns that tensor.
fn value(tensor: Tensor) -> Result<HostTensor<'static>> {
    let name = format!("result of {}", tensor.id());
    tensor.store(&name)?;
    Session::new(tensor.graph())?.run([])?.get(&name).cloned()
}

fn elements<T: Scalar>(tensor: Tensor) -> Result<Vec<T>> {
    value(tensor)?.to_vec()
}

/// A variable that is one row on tile 0.
fn row<'a>(graph: &Graph, data: impl IntoHost<'a>) -> Result<Tensor<'_>> {
    graph
        .variable(&format!("input {}", graph.variables().len()), data)?
        .put_replicated([0])
}

/// An input of floats that is never given, for programs that are only planned.
fn unsent<'g>(graph: &'g Graph, shape: &[usize]) -> Result<Tensor<'g>> {
    let name = format!("stream {}", graph.tensors().len());
    let stream = graph.h2d_stream(&name, quartile_sim::DataType::Float32, shape)?;
    graph.host_load(stream, &format!("{name}, loaded"))
}

fn report(graph: &Graph) -> Result<quartile_sim::Report> {
    Ok(Session::new(graph)?.report())
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, words: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(
        words.iter().all(|word| message.contains(word)),
        "`{message}` lacks one of {words:?}"
    );
}
