//! Operations that go by a value on a tile, with closures for their blocks.

use super::blocks::{Begun, placements};
use super::{Graph, Tensor};
use crate::error::ensure;
use crate::{ProgramBuilder, Result};

impl Graph {
    /// Runs a body for as long as a condition gives true, or an integer other than zero, and returns the carried
    /// tensors at which it does not. Each closure is called once, to build its block.
    ///
    /// Each test costs an exchange, which tells every tile. A report that is made without a run takes the body to
    /// run `expected_count` times, or once.
    ///
    /// ```
    /// # use quartile_sim::{Graph, Session, vertex::BinaryOp};
    /// let graph = Graph::new();
    /// let x = graph.variable("x", [3])?.put_sharded([0])?;
    /// let limit = graph.constant_sharded([1000], [0])?;
    /// let [y] = graph.repeat_while(None, [x], |[y]| y.binary(BinaryOp::Lt, limit), |[y]| Ok([y.mul(x)?]))?;
    /// y.store("y")?;
    /// assert_eq!(Session::new(&graph)?.run([])?.get("y")?.to_vec::<i32>()?, [2187]);
    /// # Ok::<(), quartile_sim::Error>(())
    /// ```
    #[track_caller]
    pub fn repeat_while<'g, const N: usize>(
        &'g self,
        expected_count: impl Into<Option<u64>>,
        initial: [Tensor<'g>; N],
        condition: impl FnOnce([Tensor<'g>; N]) -> Result<Tensor<'g>>,
        body: impl FnOnce([Tensor<'g>; N]) -> Result<[Tensor<'g>; N]>,
    ) -> Result<[Tensor<'g>; N]> {
        let (begun, inputs) = Begun::new(self, "while", &initial, ProgramBuilder::begin_while)?;
        let predicate = condition(begun.carried(&inputs, initial))?;
        let inputs = begun.next(&[predicate], |builder, predicate| {
            builder.begin_while_body(predicate[0])
        })?;
        let next = body(begun.carried(&inputs, initial))?;
        let expected_count = expected_count.into().unwrap_or(1);
        let results = begun.end(&next, placements(&next), |builder, next| {
            builder.end_while(next, expected_count)
        })?;
        Ok(std::array::from_fn(|index| results[index]))
    }

    /// Runs the one of `count` branches that `index`, one bool or integer, picks; the nearest if it is out of range.
    /// The closure is called once with the number of each, to build it, and may use tensors from outside.
    ///
    /// The choice costs an exchange. A report that is made without a run takes the costliest branch.
    #[track_caller]
    pub fn switch<'g, const N: usize>(
        &'g self,
        index: Tensor<'g>,
        count: usize,
        mut branch: impl FnMut(usize) -> Result<[Tensor<'g>; N]>,
    ) -> Result<[Tensor<'g>; N]> {
        ensure!(count > 0, "switch: there are no branches");
        let (begun, ()) = Begun::new(self, "switch", &[index], |builder, index| {
            builder.begin_switch(index[0])
        })?;
        let mut outputs = branch(0)?;
        let mut tiles = placements(&outputs);
        for number in 1..count {
            begun.next(&outputs, ProgramBuilder::next_branch)?;
            outputs = branch(number)?;
            // A result is sharded as the first branch that shards it has it.
            for (tiles, output) in tiles.iter_mut().zip(outputs) {
                *tiles = tiles.take().or(output.placement());
            }
        }
        let results = begun.end(&outputs, tiles, ProgramBuilder::end_switch)?;
        Ok(std::array::from_fn(|index| results[index]))
    }
}
