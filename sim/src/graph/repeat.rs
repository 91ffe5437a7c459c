//! Loops, with a closure for the body.

use super::state::OpenBody;
use super::{Graph, Tensor};
use crate::{Error, Result};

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
    pub fn repeat<'g, const N: usize>(
        &'g self,
        count: u64,
        initial: [Tensor<'g>; N],
        body: impl FnOnce([Tensor<'g>; N]) -> Result<[Tensor<'g>; N]>,
    ) -> Result<[Tensor<'g>; N]> {
        let listed = {
            let state = self.state.borrow();
            (state.tensors.len(), state.operations.len())
        };
        let carried = self.open_body(initial)?;
        let results = body(carried).and_then(|results| self.nodes(&results));

        let state = &mut *self.state.borrow_mut();
        let values = results.and_then(|nodes| {
            nodes
                .into_iter()
                .map(|node| Ok((state.reach(node)?, state.nodes[node].tiles.clone())))
                .collect::<Result<(Vec<_>, Vec<_>)>>()
        });
        let operands = state
            .bodies
            .pop()
            .map(|body| body.operands)
            .unwrap_or_default();
        let closed = match values {
            Ok((values, tiles)) => state
                .builder
                .end_loop(count, operands.clone(), values)
                .map(|results| (results, tiles))
                .map_err(|error| error.within("repeat")),
            Err(error) => {
                state.builder.abandon_loop();
                Err(error)
            }
        };
        let (results, tiles) = closed.inspect_err(|_: &Error| {
            // Inputs that the body declared belong to the whole graph, and stay.
            let inputs: Vec<_> = state
                .builder
                .inputs()
                .iter()
                .map(|&input| state.name(input).to_owned())
                .collect();
            let declared: Vec<_> = state
                .tensors
                .drain(listed.0..)
                .filter(|id| inputs.contains(id))
                .collect();
            state.tensors.extend(declared);
            state.operations.truncate(listed.1);
        })?;
        state.name_results("repeat", &results);
        state.list("repeat", &operands, &results);
        Ok(std::array::from_fn(|index| Tensor {
            graph: self,
            node: state.node(results[index], tiles[index].clone()),
        }))
    }

    fn open_body<'g, const N: usize>(
        &'g self,
        initial: [Tensor<'g>; N],
    ) -> Result<[Tensor<'g>; N]> {
        let nodes = self.nodes(&initial)?;
        let state = &mut *self.state.borrow_mut();
        let operands = nodes
            .iter()
            .map(|&node| state.reach(node))
            .collect::<Result<Vec<_>>>()?;
        let serial = state.builder.begin_loop()?;
        state.bodies.push(OpenBody {
            serial,
            operands: operands.clone(),
            captured: Default::default(),
        });
        let mut carried = initial;
        for (tensor, operand) in carried.iter_mut().zip(operands) {
            let input = state.builder.input(
                state.bodies.len(),
                String::new(),
                state.builder.values[operand].ty.clone(),
            )?;
            state.name_results("carried", &[input]);
            tensor.node = state.node(input, state.nodes[tensor.node].tiles.clone());
        }
        Ok(carried)
    }
}
