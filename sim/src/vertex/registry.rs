//! The vertices that a program may name.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::{Bound, Equation, Vertex, builtin};
use crate::Result;
use crate::error::ensure;
use crate::suggestion::suggestion;

/// Vertices by name. The default holds the built-in ones.
#[derive(Clone)]
pub struct Registry(BTreeMap<String, Arc<dyn Vertex>>);

impl Default for Registry {
    fn default() -> Self {
        Self(
            builtin::families()
                .map(|family| (family.name.to_owned(), Arc::new(family) as _))
                .collect(),
        )
    }
}

impl Registry {
    /// Adds a vertex. A name without template arguments stands for that name with any.
    pub fn register(&mut self, name: &str, vertex: impl Vertex + 'static) -> Result<()> {
        ensure!(!name.is_empty(), "a vertex needs a name");
        let family = name.split('<').next().unwrap_or_default();
        ensure!(
            !self.0.contains_key(name) && !self.0.contains_key(family),
            "there is already a vertex `{name}`"
        );
        self.0.insert(name.into(), Arc::new(vertex));
        Ok(())
    }

    /// Each vertex's name and description, in order of name.
    pub fn list(&self) -> impl Iterator<Item = (&str, String)> {
        self.0
            .iter()
            .map(|(name, vertex)| (name.as_str(), vertex.description()))
    }

    /// Binds an equation. An unknown vertex gets no kernel, and a warning that says so.
    pub(crate) fn bind(&self, equation: &Equation) -> Result<Bound> {
        let name = &equation.vertex;
        let family = name.split('<').next().unwrap_or_default();
        if let Some(vertex) = self.0.get(name).or_else(|| self.0.get(family)) {
            let bound = Bound::new(equation, |signature| vertex.bind(signature));
            return bound.map_err(|error| crate::Error::from(error).within(name));
        }
        let mut bound = Bound::without_kernel(equation);
        if !name.is_empty() {
            bound.warnings.push(format!(
                "unknown vertex `{name}`{}",
                suggestion(family, self.0.keys().map(|name| &**name))
            ));
        }
        Ok(bound)
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
