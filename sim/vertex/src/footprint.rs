//! What a vertex takes of a tile's memory besides its fields.

/// The bytes that a vertex needs on each tile that runs it, however often that is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a vertex's footprint")]
#[must_use]
pub struct Footprint {
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_bytes: Option<u32>,
    #[doc(hidden)]
    pub static_bytes: u32,
    #[doc(hidden)]
    pub stack_bytes: u32,
}

impl Footprint {
    /// Its instructions. Without this, a report gives the range of the vendor's vertices.
    pub fn code(self, bytes: u32) -> Self {
        Self {
            code_bytes: Some(bytes),
            ..self
        }
    }

    /// Its tables and other static data.
    pub fn static_data(self, static_bytes: u32) -> Self {
        Self {
            static_bytes,
            ..self
        }
    }

    /// The stack of each worker.
    pub fn stack(self, stack_bytes: u32) -> Self {
        Self {
            stack_bytes,
            ..self
        }
    }

    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
