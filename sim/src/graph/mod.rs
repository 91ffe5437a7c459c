//! The builder of programs, with popxl's operations and TessellateIPU's.

mod host_ops;
mod placement;
mod repeat;
mod state;
mod tensor;
mod tile_map;
mod vertices;
mod views;

use std::cell::RefCell;
use std::path::Path;

pub use host_ops::{D2hStream, H2dStream};
use state::State;
pub use tensor::Tensor;

use crate::error::ensure;
use crate::files::{OutputFile, write_arrays};
use crate::vertex::Vertex;
use crate::{Error, HostTensor, Program, Result};

/// A tile program under construction. Each call is checked at once, and one that fails adds nothing.
///
/// Data enters as variables, constants and streams; all else is a method of [`Tensor`].
#[derive(Debug, Default)]
pub struct Graph {
    state: RefCell<State>,
}

/// One operation of a [`Graph`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Operation {
    /// popxl's type, such as `Cast` or `HostLoad`, or else the `op` of the step, such as `tile_map`.
    pub kind: &'static str,
    /// The ids of its operands.
    pub inputs: Vec<String>,
    /// The ids of its results.
    pub outputs: Vec<String>,
}

impl Graph {
    /// An empty graph that knows the built-in vertices.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a vertex of your own, for [`Graph::tile_map`].
    pub fn register(&self, name: &str, vertex: impl Vertex + 'static) -> Result<()> {
        self.state.borrow_mut().vertices.register(name, vertex)
    }

    /// The id of each tensor, in order of creation. As in popxl, an incoming stream is one, and so is the
    /// buffer that [`Graph::host_load`] fills.
    pub fn tensors(&self) -> Vec<String> {
        self.state.borrow().tensors.clone()
    }

    /// The id of each variable.
    pub fn variables(&self) -> Vec<String> {
        self.state
            .borrow()
            .variables
            .iter()
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// Each operation, in order of creation. Those in a loop's body come before their `repeat`.
    pub fn operations(&self) -> Vec<Operation> {
        self.state.borrow().operations.clone()
    }

    /// The program so far. Its inputs are the variables and incoming streams, and its outputs the stores.
    pub fn program(&self) -> Result<Program> {
        let state = self.state.borrow();
        ensure!(
            state.builder.depth() == 0,
            "a graph cannot become a program inside the body of `repeat`"
        );
        Ok(state.builder.clone().finish(state.outputs.clone()))
    }

    /// Writes `program.json`, and the variables' values as `inputs.npz`, into a folder.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let (folder, json) = (folder.as_ref(), self.program()?.to_json()?);
        std::fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let (mut program, mut inputs) = (
            OutputFile::create(folder.join("program.json"))?,
            OutputFile::create(folder.join("inputs.npz"))?,
        );
        program.write(json)?;
        write_arrays(
            &mut inputs,
            self.state
                .borrow()
                .variables
                .iter()
                .map(|(name, value)| (name.as_str(), value)),
        )?;
        inputs.commit()?;
        program.commit()
    }

    pub(crate) fn initial_values(&self) -> Vec<(String, HostTensor<'static>)> {
        self.state.borrow().variables.clone()
    }
}
