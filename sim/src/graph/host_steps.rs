//! Calls of the embedding program's own functions.

use super::{Graph, Tensor};
use crate::program::{HostStep, Op};
use crate::vertex::HostResult;
use crate::{Error, HostTensor, Result, TensorType};

impl Graph {
    /// Adds a function for [`Graph::host`]. It gets a step's operands, on the thread that started the run.
    pub fn register_host(
        &self,
        name: &str,
        function: impl Fn(&[HostTensor]) -> HostResult + Send + Sync + 'static,
    ) -> Result<()> {
        self.state
            .borrow_mut()
            .builder
            .registry_mut()
            .register_host(name, function)
    }

    /// Fetches the operands to the host and calls a function there, while all tiles wait. Its results must be of
    /// these types, and are unplaced. Calls happen in the order in which they were added, used or not.
    ///
    /// ```
    /// # use quartile_sim::{Graph, HostTensor, Session};
    /// let graph = Graph::new();
    /// graph.register_host("sort", |operands| {
    ///     let mut numbers = operands[0].to_vec::<i32>()?;
    ///     numbers.sort();
    ///     Ok(vec![HostTensor::new(numbers)?])
    /// })?;
    /// let x = graph.variable("x", [3, 1, 2])?.put_sharded(0..3)?;
    /// let [sorted] = graph.host("sort", &[x], [x.tensor_type()])?;
    /// sorted.store("y")?;
    /// assert_eq!(Session::new(&graph)?.run([])?.get("y")?.to_vec::<i32>()?, [1, 2, 3]);
    /// # Ok::<(), quartile_sim::Error>(())
    /// ```
    #[track_caller]
    pub fn host<const N: usize>(
        &self,
        function: &str,
        operands: &[Tensor],
        results: [TensorType; N],
    ) -> Result<[Tensor<'_>; N]> {
        let nodes = self.nodes(operands)?;
        let mut state = self.state.borrow_mut();
        let step = HostStep::new(function, results.into(), state.builder.registry());
        step.function.as_ref().map_err(Error::invalid)?;
        let results = state.push(None, function, Op::Host(step), &nodes)?;
        Ok(std::array::from_fn(|index| Tensor {
            graph: self,
            node: state.node(results[index], None),
        }))
    }
}
