//! The vertices and host functions that a program may name.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::codelets::Codelets;
use super::{Bound, Equation, HostFunction, HostResult, Vertex, builtin};
use crate::error::ensure;
use crate::suggestion::suggestion;
use crate::{Error, HostTensor, Result};

/// Vertices and host functions by name. The default holds the built-in vertices.
#[derive(Clone)]
pub struct Registry {
    vertices: BTreeMap<String, Arc<dyn Vertex>>,
    functions: BTreeMap<String, HostFunction>,
    codelets: Codelets,
}

impl Default for Registry {
    fn default() -> Self {
        let vertices =
            builtin::families().map(|family| (family.name.to_owned(), Arc::new(family) as _));
        Self {
            vertices: vertices.collect(),
            functions: BTreeMap::new(),
            codelets: Codelets::default(),
        }
    }
}

/// A vertex's name without its template arguments.
fn family_of(name: &str) -> &str {
    name.split('<').next().unwrap_or_default()
}

impl Registry {
    /// Adds a vertex. A name without template arguments stands for that name with any.
    pub fn register(&mut self, name: &str, vertex: impl Vertex + 'static) -> Result<()> {
        ensure!(!name.is_empty(), "a vertex needs a name");
        ensure!(
            self.vertex(name).is_none(),
            "there is already a vertex `{name}`"
        );
        self.vertices.insert(name.into(), Arc::new(vertex));
        Ok(())
    }

    /// Adds a function for `host` steps. It gets a step's operands, on the thread that started the run.
    pub fn register_host(
        &mut self,
        name: &str,
        function: impl Fn(&[HostTensor]) -> HostResult + Send + Sync + 'static,
    ) -> Result<()> {
        ensure!(
            !self.functions.contains_key(name),
            "there is already a host function `{name}`"
        );
        self.functions
            .insert(name.into(), HostFunction(Arc::new(function)));
        Ok(())
    }

    /// Lets equations name C++ vertices, whose source is in these folders.
    pub fn use_codelets(&mut self, codelets: Codelets) {
        self.codelets = codelets;
    }

    /// Each vertex's name and description, in order of name.
    pub fn list(&self) -> impl Iterator<Item = (&str, String)> {
        self.vertices
            .iter()
            .map(|(name, vertex)| (name.as_str(), vertex.description()))
    }

    /// Whether this vertex is built in or has been registered.
    #[doc(hidden)]
    pub fn has_vertex(&self, name: &str) -> bool {
        name.is_empty() || self.vertex(name).is_some()
    }

    fn vertex(&self, name: &str) -> Option<&Arc<dyn Vertex>> {
        self.vertices
            .get(name)
            .or_else(|| self.vertices.get(family_of(name)))
    }

    /// A host function, or why there is none.
    #[doc(hidden)]
    pub fn function(&self, name: &str) -> Result<HostFunction, String> {
        self.functions.get(name).cloned().ok_or_else(|| {
            let hint = suggestion(name, self.functions.keys().map(String::as_str));
            format!("the host function `{name}` is not registered{hint}")
        })
    }

    /// Binds an equation. An unknown vertex gets no kernel, and a warning that says so.
    #[doc(hidden)]
    pub fn bind(&self, equation: &Equation) -> Result<Bound> {
        let name = &equation.vertex;
        let bound_to = |vertex: &dyn Vertex| {
            let bound = Bound::new(equation, |signature| vertex.bind(signature));
            bound.map_err(|error| Error::from(error).within(name))
        };
        let registered = self.vertex(name);
        let has_source = !name.is_empty() && !equation.source_file.is_empty();
        let mut why = String::new();
        if has_source && (registered.is_none() || self.codelets.overrides(equation)) {
            match self
                .codelets
                .look_up(equation)
                .map_err(|error| error.within(name))?
            {
                Ok(vertex) => return bound_to(&*vertex),
                Err(missing) => why = format!(": {missing}"),
            }
        }
        if let Some(vertex) = registered.filter(|_| why.is_empty()) {
            return bound_to(&**vertex);
        }
        let mut bound = Bound::without_kernel(equation);
        if !name.is_empty() {
            let hint = suggestion(family_of(name), self.vertices.keys().map(String::as_str));
            bound
                .warnings
                .push(format!("unknown vertex `{name}`{hint}{why}"));
        }
        Ok(bound)
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set()
            .entries(self.vertices.keys())
            .entries(self.functions.keys())
            .finish()
    }
}
