//! The handle to a value of a graph.

use std::fmt;

use quartile_core::DataType;

use super::Graph;
use crate::error::ensure;
use crate::program::{Op, Tiles};
use crate::{Error, Result, TensorType, ValueId};

/// A value of a [`Graph`]. It never changes: an operation "in place" gives a new tensor, and reuses the memory
/// if nothing needs the old one any more.
///
/// A *sharded* tensor has one row of axis 0 on each of its [`tiles`](Tensor::tiles), and only those go into
/// vertices. Any other is *unplaced*: it is on the host, or wherever the data that it shows is.
#[derive(Clone, Copy)]
pub struct Tensor<'g> {
    pub(super) graph: &'g Graph,
    pub(super) node: usize,
}

impl Graph {
    pub(super) fn nodes(&self, tensors: &[Tensor]) -> Result<Vec<usize>> {
        let node = |tensor: &Tensor| {
            ensure!(
                std::ptr::eq(tensor.graph, self),
                "`{}` belongs to another graph",
                tensor.id()
            );
            Ok(tensor.node)
        };
        tensors.iter().map(node).collect()
    }

    pub(super) fn values(&self, tensors: &[Tensor]) -> Result<Vec<ValueId>> {
        let nodes = self.nodes(tensors)?;
        Ok(self.state.borrow().values(&nodes))
    }

    /// Adds a step with one result, which is named after the operation.
    #[track_caller]
    pub(super) fn apply(
        &self,
        op: Op,
        operands: &[Tensor],
        tiles: Option<Tiles>,
    ) -> Result<Tensor<'_>> {
        self.apply_as(None, op.name(), op, operands, tiles)
    }

    #[track_caller]
    pub(super) fn apply_as(
        &self,
        kind: Option<&'static str>,
        stem: &str,
        op: Op,
        operands: &[Tensor],
        tiles: Option<Tiles>,
    ) -> Result<Tensor<'_>> {
        let operands = self.nodes(operands)?;
        let mut state = self.state.borrow_mut();
        let results = state.push(kind, stem, op, &operands)?;
        Ok(Tensor {
            graph: self,
            node: state.node(results[0], tiles),
        })
    }
}

impl<'g> Tensor<'g> {
    /// The graph that it belongs to.
    pub fn graph(self) -> &'g Graph {
        self.graph
    }

    /// Its name in the graph, in program files and in reports.
    pub fn id(self) -> String {
        let state = self.graph.state.borrow();
        state.name(state.nodes[self.node].value).to_owned()
    }

    /// Its data type and shape.
    pub fn tensor_type(self) -> TensorType {
        let state = self.graph.state.borrow();
        state.builder.ty(state.nodes[self.node].value).clone()
    }

    /// The type of one row of axis 0, which is what a vertex on one tile sees.
    pub fn row_type(self) -> TensorType {
        self.tensor_type().row()
    }

    /// The type of its elements.
    pub fn dtype(self) -> DataType {
        self.tensor_type().dtype
    }

    /// The length of each axis.
    pub fn shape(self) -> Vec<usize> {
        self.tensor_type().shape
    }

    /// The tile of each row, if it is sharded.
    pub fn tiles(self) -> Option<Vec<usize>> {
        self.placement()
            .map(|tiles| tiles.iter().map(|&tile| tile.into()).collect())
    }

    pub(super) fn placement(self) -> Option<Tiles> {
        self.graph.state.borrow().nodes[self.node].tiles.clone()
    }

    pub(super) fn sharding(self) -> Result<Tiles> {
        self.placement().ok_or_else(|| {
            Error::invalid(format!(
                "`{}` is not sharded over tiles; put it on some first",
                self.id()
            ))
        })
    }

    /// Its data as a plain array, which takes any view. Nothing moves. This is TessellateIPU's `.array`.
    #[must_use]
    pub fn unplaced(self) -> Self {
        let mut state = self.graph.state.borrow_mut();
        let value = state.nodes[self.node].value;
        Self {
            node: state.node(value, None),
            ..self
        }
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`: {}", self.id(), self.tensor_type())
    }
}
