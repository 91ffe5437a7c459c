//! Why the builder refused a call.

use crate::{Error, StepInfo};

/// A call that a [`ProgramBuilder`](super::ProgramBuilder) refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{step}: {message}")]
#[non_exhaustive]
pub struct BuildError {
    /// What was wrong.
    pub kind: BuildErrorKind,
    /// The step that the call would have added, or that would have come next.
    pub step: StepInfo,
    /// The cause, in words.
    pub message: String,
}

/// The kind of a [`BuildError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BuildErrorKind {
    /// The step does not take operands of this number, type or shape.
    Operands,
    /// A tile does not exist, a type cannot be held, or a vertex refused its equation.
    Parameters,
    /// A value is not this builder's, or belongs to a block that has ended.
    UnknownValue,
    /// A name is taken, or is not allowed.
    Name,
    /// The call does not suit the blocks that are open.
    Nesting,
    /// The program passes one of the [`limits`](crate::limits).
    Limit,
}

impl BuildError {
    /// The cause alone, for a front end that names the step in its own way.
    pub(crate) fn cause(self) -> Error {
        Error::Invalid(self.message)
    }
}

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Self {
        Self::invalid(error)
    }
}
