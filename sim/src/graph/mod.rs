//! The builder of programs, with popxl's operations and TessellateIPU's.

pub(crate) mod arrays;
mod blocks;
mod choices;
mod host_ops;
mod host_steps;
mod placement;
mod repeat;
mod residents;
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
use crate::vertex::Vertex;
use crate::{HostTensor, Program, Result};

/// A tile program under construction. Each call is checked at once, and one that fails adds nothing.
///
/// Each step keeps the file and line of the call that added it. Data enters as variables, constants and streams; all else is a method of [`Tensor`].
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
        self.state
            .borrow_mut()
            .builder
            .registry_mut()
            .register(name, vertex)
    }

    /// Lets later equations name C++ vertices, by their [source files](crate::vertex::Equation::source_file).
    pub fn use_codelets(&self, codelets: crate::vertex::codelets::Codelets) {
        self.state
            .borrow_mut()
            .builder
            .registry_mut()
            .use_codelets(codelets);
    }

    /// Calls `build`, and puts the steps that it adds in a scope, which errors and reports then name. Scopes
    /// nest, as in `layer3/attention`.
    pub fn scope<T>(&self, name: &str, build: impl FnOnce() -> T) -> T {
        let outer = self.state.borrow().builder.site().clone();
        let path = match outer.scope() {
            Some(outer) => format!("{outer}/{name}"),
            None => name.to_owned(),
        };
        self.state.borrow_mut().builder.set_scope(Some(&path));
        let built = build();
        self.state.borrow_mut().builder.set_scope(outer.scope());
        built
    }

    /// Calls `build`, and gives all the steps that it adds the line of the user's call. If it fails, they go again.
    #[track_caller]
    pub(crate) fn as_one_call<T>(&self, build: impl FnOnce() -> Result<T>) -> Result<T> {
        self.state.borrow_mut().note_caller();
        let extent = self.state.borrow_mut().extent();
        let before = std::mem::replace(&mut self.state.borrow_mut().keeps_line, true);
        let built = build();
        let mut state = self.state.borrow_mut();
        state.keeps_line = before;
        built.inspect_err(|_| state.shrink_to(&extent))
    }

    /// The id of each tensor, in order of creation. As in popxl, an incoming stream is one, and so is the
    /// buffer that [`Graph::host_load`] fills.
    pub fn tensors(&self) -> Vec<String> {
        self.state.borrow().tensors.clone()
    }

    /// The id of each variable and resident tensor.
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
            !state.builder.is_nested(),
            "a graph cannot become a program inside the body of `repeat` or of any other block"
        );
        Ok(state.builder.clone().finish(&state.outputs)?)
    }

    /// Writes `program.json`, and the variables' values as `inputs.npz`, into a folder.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let program = self.program()?;
        let state = self.state.borrow();
        program.save(
            folder,
            state
                .variables
                .iter()
                .map(|(name, value)| (name.as_str(), value)),
        )
    }

    pub(crate) fn initial_values(&self) -> Vec<(String, HostTensor<'static>)> {
        self.state.borrow().variables.clone()
    }
}
