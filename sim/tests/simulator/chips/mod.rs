//! Several chips, and streaming memory.

mod collectives;
mod spread;
mod streaming;

use quartile_sim::array::Array;
use quartile_sim::{
    DataType, Graph, HostTensor, Outputs, PlanOptions, Program, Result, RunOptions, System,
    SystemInstance,
};

fn input<'g>(graph: &'g Graph, name: &str, dtype: DataType, shape: &[usize]) -> Result<Array<'g>> {
    let stream = graph.h2d_stream(name, dtype, shape)?;
    Ok(graph.host_load(stream, &format!("{name}, loaded"))?.array())
}

fn run(program: &Program, options: &PlanOptions, inputs: &[(&str, HostTensor)]) -> Result<Outputs> {
    let system = System::new(program, options)?;
    system.verify()?;
    SystemInstance::new(system)?.run(inputs, &RunOptions::default())
}
