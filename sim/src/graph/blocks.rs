//! What the operations with blocks share: a step that has begun, and is dropped unless it ends.

use super::state::{State, refused};
use super::{Graph, Tensor};
use crate::program::Tiles;
use crate::{BuildError, ProgramBuilder, Result, ValueId};

pub(super) struct Begun<'g> {
    graph: &'g Graph,
    kind: &'static str,
    /// How many tensors and operations the graph listed before.
    tensors: usize,
    operations: usize,
    has_ended: bool,
}

impl<'g> Begun<'g> {
    /// Begins a step with `begin`, which gets the values of `operands`.
    #[track_caller]
    pub fn new<T>(
        graph: &'g Graph,
        kind: &'static str,
        operands: &[Tensor],
        begin: impl FnOnce(&mut ProgramBuilder, &[ValueId]) -> Result<T, BuildError>,
    ) -> Result<(Self, T)> {
        let values = graph.values(operands)?;
        let mut state = graph.state.borrow_mut();
        state.note_caller();
        let inputs = begin(&mut state.builder, &values).map_err(refused)?;
        let begun = Self {
            graph,
            kind,
            tensors: state.tensors.len(),
            operations: state.operations.len(),
            has_ended: false,
        };
        Ok((begun, inputs))
    }

    /// Goes on to the step's next block with `next`, which gets the values of `outputs`.
    pub fn next<T>(
        &self,
        outputs: &[Tensor],
        next: impl FnOnce(&mut ProgramBuilder, &[ValueId]) -> Result<T, BuildError>,
    ) -> Result<T> {
        let values = self.graph.values(outputs)?;
        next(&mut self.graph.state.borrow_mut().builder, &values).map_err(refused)
    }

    /// Names a block's input, and makes a tensor of it.
    pub fn input(&self, stem: &str, value: ValueId, tiles: Option<Tiles>) -> Tensor<'g> {
        let mut state = self.graph.state.borrow_mut();
        state.name_results(stem, &[value]);
        Tensor {
            graph: self.graph,
            node: state.node(value, tiles),
        }
    }

    /// The inputs of a block that stand for these carried tensors.
    pub fn carried<const N: usize>(
        &self,
        values: &[ValueId],
        initial: [Tensor; N],
    ) -> [Tensor<'g>; N] {
        std::array::from_fn(|index| {
            self.input("carried", values[index], initial[index].placement())
        })
    }

    /// Ends the step with `end`, which gets the values of `outputs`. Each result is sharded as `tiles` says.
    pub fn end(
        mut self,
        outputs: &[Tensor],
        tiles: Vec<Option<Tiles>>,
        end: impl FnOnce(&mut ProgramBuilder, &[ValueId]) -> Result<Vec<ValueId>, BuildError>,
    ) -> Result<Vec<Tensor<'g>>> {
        let graph = self.graph;
        let values = graph.values(outputs)?;
        let state = &mut *graph.state.borrow_mut();

        let results = end(&mut state.builder, &values).map_err(refused)?;
        self.has_ended = true;
        let operands = state.builder.last_operands();
        state.name_results(self.kind, &results);
        state.list(self.kind, &operands, &results);
        let tensor = |(value, tiles)| Tensor {
            graph,
            node: state.node(value, tiles),
        };
        Ok(results.into_iter().zip(tiles).map(tensor).collect())
    }

    fn undo(&self, state: &mut State) {
        state.builder.abandon();
        state.operations.truncate(self.operations);
        // Inputs that the block declared belong to the whole graph, and stay.
        let added = state.tensors.split_off(self.tensors);
        let is_input = |id: &String| {
            state
                .builder
                .inputs()
                .iter()
                .any(|&input| state.name(input) == id)
        };
        let declared: Vec<_> = added.into_iter().filter(is_input).collect();
        state.tensors.extend(declared);
    }
}

impl Drop for Begun<'_> {
    fn drop(&mut self) {
        if !self.has_ended {
            self.undo(&mut self.graph.state.borrow_mut());
        }
    }
}

pub(super) fn placements(tensors: &[Tensor]) -> Vec<Option<Tiles>> {
    tensors.iter().map(|tensor| tensor.placement()).collect()
}
