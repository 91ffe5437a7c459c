//! Loops, with a closure for the body.

use super::blocks::{Begun, placements};
use super::{Graph, Tensor};
use crate::{ProgramBuilder, Result};

impl Graph {
    /// Runs a body `count` times, carrying its results into the next pass, and returns those of the last.
    ///
    /// The closure is called once, to build the body. It may use tensors from outside, which stay as they are.
    ///
    /// ```
    /// # use quartile_sim::{Graph, Session};
    /// let graph = Graph::new();
    /// let one = graph.variable("one", [1])?.put_sharded([0])?;
    /// let [_, fibonacci] = graph.repeat(10, [one, one], |[a, b]| Ok([b, a.add(b)?]))?;
    /// fibonacci.store("f")?;
    /// assert_eq!(Session::new(&graph)?.run([])?.get("f")?.to_vec::<i32>()?, [144]);
    /// # Ok::<(), quartile_sim::Error>(())
    /// ```
    #[track_caller]
    pub fn repeat<'g, const N: usize>(
        &'g self,
        count: u64,
        initial: [Tensor<'g>; N],
        body: impl FnOnce([Tensor<'g>; N]) -> Result<[Tensor<'g>; N]>,
    ) -> Result<[Tensor<'g>; N]> {
        let (begun, inputs) = Begun::new(self, "repeat", &initial, |builder, carried| {
            builder.begin_repeat(count, carried)
        })?;
        let next = body(begun.carried(&inputs, initial))?;
        let results = begun.end(&next, placements(&next), ProgramBuilder::end_repeat)?;
        Ok(std::array::from_fn(|index| results[index]))
    }
}
