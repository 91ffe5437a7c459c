//! The place of a step in the user's code.

use std::fmt;
use std::sync::Arc;

/// Where a step belongs in the user's model, and which line wrote it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Site {
    scope: Option<Arc<str>>,
    source: Option<Arc<str>>,
}

impl Site {
    /// Such as `layer3/attention`.
    pub fn scope(&self) -> Option<&str> {
        self.scope.as_deref()
    }

    /// Such as `model.py:12`.
    pub fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    #[doc(hidden)]
    pub fn set_scope(&mut self, scope: Option<&str>) {
        set_text(&mut self.scope, scope);
    }

    #[doc(hidden)]
    pub fn set_source(&mut self, source: Option<&str>) {
        set_text(&mut self.source, source);
    }
}

/// A phrase to put after a step's name, such as ` in layer3/attention at model.py:12`. It may be empty.
impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(scope) = self.scope() {
            write!(f, " in {scope}")?;
        }
        if let Some(source) = self.source() {
            write!(f, " at {source}")?;
        }
        Ok(())
    }
}

/// Steps in a row usually have the same text, and then share it.
fn set_text(held: &mut Option<Arc<str>>, text: Option<&str>) {
    if held.as_deref() != text {
        *held = text.map(Arc::from);
    }
}
