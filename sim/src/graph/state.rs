//! What a graph holds, and how an operation is added to it.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Operation;
use crate::error::ensure;
use crate::program::{Builder, Op, Tiles, ValueId};
use crate::vertex::Registry;
use crate::{HostTensor, Result, TensorType};

/// What a [`Tensor`](super::Tensor) stands for.
#[derive(Clone, Debug)]
pub(super) struct Node {
    pub value: ValueId,
    /// The tile of each row of axis 0, if it is sharded.
    pub tiles: Option<Tiles>,
    /// The number of loops around it, and the serial number of the innermost.
    pub depth: usize,
    pub body: usize,
}

/// A loop whose body is being built.
#[derive(Debug)]
pub(super) struct OpenBody {
    pub serial: usize,
    /// The loop's operands: those carried, and then the outer values that the body has used.
    pub operands: Vec<ValueId>,
    /// The body's own value for each of the latter.
    pub captured: FxHashMap<ValueId, ValueId>,
}

#[derive(Debug, Default)]
pub(super) struct State {
    pub builder: Builder,
    pub vertices: Registry,
    pub nodes: Vec<Node>,
    pub bodies: Vec<OpenBody>,
    pub outputs: Vec<ValueId>,
    /// Whether new equations get `sync`.
    pub syncs: bool,
    pub variables: Vec<(String, HostTensor<'static>)>,
    pub tensors: Vec<String>,
    pub operations: Vec<Operation>,
    ids: FxHashSet<String>,
    /// The last number that was put after each stem to make an id.
    counters: FxHashMap<String, usize>,
}

impl State {
    pub fn name(&self, value: ValueId) -> &str {
        &self.builder.values[value].name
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
        let (counter, mut id) = (
            self.counters.entry(stem.into()).or_default(),
            stem.to_owned(),
        );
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
        let value = self.builder.input(0, name.into(), ty)?;
        self.claim(name)?;
        self.tensors.push(name.into());
        self.nodes.push(Node {
            value,
            tiles: None,
            depth: 0,
            body: 0,
        });
        Ok(self.nodes.len() - 1)
    }

    /// A node in the current block.
    pub fn node(&mut self, value: ValueId, tiles: Option<Tiles>) -> usize {
        self.nodes.push(Node {
            value,
            tiles,
            depth: self.bodies.len(),
            body: self.bodies.last().map_or(0, |body| body.serial),
        });
        self.nodes.len() - 1
    }

    /// A node's value as the current block knows it. One from outside becomes a fixed operand of each loop between.
    pub fn reach(&mut self, node: usize) -> Result<ValueId> {
        let Node {
            mut value,
            depth,
            body,
            ..
        } = self.nodes[node];
        let is_open = depth == 0
            || self
                .bodies
                .get(depth - 1)
                .is_some_and(|open| open.serial == body);
        ensure!(
            is_open,
            "`{}` was made in the body of a `repeat`, and exists only there; return it from the body",
            self.name(value)
        );
        for (index, open) in self.bodies.iter_mut().enumerate().skip(depth) {
            value = match open.captured.entry(value) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(unknown) => {
                    let outer = self.builder.values[value].clone();
                    open.operands.push(value);
                    *unknown.insert(self.builder.input(index + 1, outer.name, outer.ty)?)
                }
            };
        }
        Ok(value)
    }

    /// Adds a step. Its results are listed, and get ids from `stem`.
    pub fn push(
        &mut self,
        kind: Option<&'static str>,
        stem: &str,
        op: Op,
        operands: &[usize],
    ) -> Result<Vec<ValueId>> {
        let (name, title) = (op.name(), op.title().to_owned());
        let inputs = operands
            .iter()
            .map(|&node| self.reach(node))
            .collect::<Result<Vec<_>>>()?;
        let outputs = self
            .builder
            .push(Arc::new(op), inputs.clone())
            .map_err(|error| error.within(title))?;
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
            self.builder.values[result].name = id;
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
