//! What a graph holds, and how an operation is added to it.

use std::panic::Location;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Operation;
use crate::error::ensure;
use crate::program::{Mark, Op, Tiles};
use crate::{BuildError, Error, HostTensor, ProgramBuilder, Result, TensorType, ValueId};

/// What a [`Tensor`](super::Tensor) stands for.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub value: ValueId,
    /// The tile of each row of axis 0, if it is sharded.
    pub tiles: Option<Tiles>,
}

#[derive(Debug)]
pub(super) struct State {
    pub builder: ProgramBuilder,

    pub nodes: Vec<Node>,
    pub outputs: Vec<ValueId>,
    /// The streams that have been stored to.
    pub stored: FxHashSet<String>,
    /// Whether new equations get `sync`.
    pub syncs: bool,
    /// Whether a library function is adding steps, which all keep the line of its caller.
    pub keeps_line: bool,
    pub variables: Vec<(String, HostTensor<'static>)>,
    pub tensors: Vec<String>,
    pub operations: Vec<Operation>,
    ids: FxHashSet<String>,
    /// The last number that was put after each stem to make an id.
    counters: FxHashMap<String, usize>,
}

impl Default for State {
    fn default() -> Self {
        Self {
            builder: ProgramBuilder::unnamed(),

            nodes: Vec::new(),
            outputs: Vec::new(),
            stored: FxHashSet::default(),
            syncs: false,
            keeps_line: false,
            variables: Vec::new(),
            tensors: Vec::new(),
            operations: Vec::new(),
            ids: FxHashSet::default(),
            counters: FxHashMap::default(),
        }
    }
}

/// The call that failed is the user's latest, so the message needs no position.
pub(super) fn refused(error: BuildError) -> Error {
    Error::invalid(format!(
        "{}{}: {}",
        error.step.title, error.step.site, error.message
    ))
}

/// How much a graph held.
pub(super) struct Extent {
    mark: Mark,
    nodes: usize,
    tensors: usize,
    operations: usize,
}

impl State {
    pub fn extent(&mut self) -> Extent {
        Extent {
            mark: self.builder.mark(),
            nodes: self.nodes.len(),
            tensors: self.tensors.len(),
            operations: self.operations.len(),
        }
    }

    pub fn shrink_to(&mut self, extent: &Extent) {
        self.builder.undo_to(&extent.mark);

        self.nodes.truncate(extent.nodes);
        self.operations.truncate(extent.operations);
        for id in self.tensors.drain(extent.tensors..) {
            self.ids.remove(&id);
        }
    }

    pub fn name(&self, value: ValueId) -> &str {
        self.builder.name(value)
    }

    pub fn check_free(&self, id: &str) -> Result<()> {
        ensure!(
            !self.ids.contains(id),
            "the graph already has a tensor or stream named `{id}`"
        );
        Ok(())
    }

    pub fn claim(&mut self, id: &str) -> Result<()> {
        self.check_free(id)?;
        self.ids.insert(id.into());
        Ok(())
    }

    /// An id that is `stem`, with a number after it if it must be.
    pub fn derive(&mut self, stem: &str) -> String {
        let counter = self.counters.entry(stem.into()).or_default();
        let mut id = stem.to_owned();
        while self.ids.contains(&id) {
            *counter += 1;
            id = format!("{stem}.{counter}");
        }
        self.ids.insert(id.clone());
        id
    }

    /// An input of the whole program, wherever the call is made.
    pub fn input(&mut self, name: &str, ty: TensorType) -> Result<usize> {
        self.check_free(name)?;
        let value = self
            .builder
            .named_input(name, ty)
            .map_err(BuildError::cause)?;
        self.claim(name)?;
        self.tensors.push(name.into());
        Ok(self.node(value, None))
    }

    pub fn node(&mut self, value: ValueId, tiles: Option<Tiles>) -> usize {
        self.nodes.push(Node { value, tiles });
        self.nodes.len() - 1
    }

    pub fn values(&self, nodes: &[usize]) -> Vec<ValueId> {
        nodes.iter().map(|&node| self.nodes[node].value).collect()
    }

    /// Gives the next steps the line of the user's call.
    #[track_caller]
    pub fn note_caller(&mut self) {
        if !self.keeps_line {
            let caller = Location::caller();
            self.builder
                .set_source(Some(&format!("{}:{}", caller.file(), caller.line())));
        }
    }

    /// Adds a step. Its results are listed, and get ids from `stem`.
    #[track_caller]
    pub fn push(
        &mut self,
        kind: Option<&'static str>,
        stem: &str,
        op: Op,
        operands: &[usize],
    ) -> Result<Vec<ValueId>> {
        let name = op.name();
        let inputs = self.values(operands);
        self.note_caller();
        let outputs = self.builder.push(Arc::new(op), &inputs).map_err(refused)?;
        self.name_results(stem, &outputs);
        // popxl lists a constant as a tensor, and not as an operation.
        if name != "constant" {
            self.list(kind.unwrap_or(name), &inputs, &outputs);
        }
        Ok(outputs)
    }

    pub fn name_results(&mut self, stem: &str, results: &[ValueId]) {
        for &result in results {
            let id = self.derive(stem);
            self.tensors.push(id.clone());
            self.builder.set_name(result, id);
        }
    }

    pub fn list(&mut self, kind: &'static str, inputs: &[ValueId], outputs: &[ValueId]) {
        let ids = |values: &[ValueId]| {
            values
                .iter()
                .map(|&value| self.name(value).to_owned())
                .collect()
        };
        self.operations.push(Operation {
            kind,
            inputs: ids(inputs),
            outputs: ids(outputs),
        });
    }
}
