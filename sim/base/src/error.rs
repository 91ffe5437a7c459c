//! What can go wrong, sorted by whose fault it is.

use std::{fmt, io, path::PathBuf};

use crate::Site;

/// `Result` with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any failure of the simulator. Names from a program or file appear in the text as they are; pass it
/// through [`printable`](crate::printable) before showing it on a terminal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A program, graph call, input or array file is wrong, or passes one of the [`limits`](crate::limits).
    #[error("{0}")]
    Invalid(String),
    /// A well-formed program failed on the device.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// The run was stopped through its [`Cancel`](crate::Cancel).
    #[error("the run was cancelled")]
    Cancelled,
    /// quartile caught a mistake of its own.
    #[error("this is a bug in quartile, and not in your program: {0}")]
    Bug(String),
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        source: io::Error,
    },
}

impl Error {
    #[doc(hidden)]
    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::Invalid(message.to_string())
    }

    /// Says where an [`Error::Invalid`] arose.
    #[doc(hidden)]
    pub fn within(self, place: impl fmt::Display) -> Self {
        match self {
            Self::Invalid(message) => Self::Invalid(format!("{place}: {message}")),
            other => other,
        }
    }

    /// Wraps an I/O error, for `map_err`.
    pub fn io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Io {
            path: path.into(),
            source,
        }
    }
}

/// A well-formed program failed on the device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Fault {
    /// What kind of failure it was.
    pub kind: FaultKind,
    /// The step's position, such as `16.0.8` for one inside two loops. Steps count from 0.
    pub step: String,
    /// The tile, or `None` for work on the host.
    pub tile: Option<u16>,
    /// The chip, if there are several.
    pub chip: Option<usize>,
    /// The step's scope and source line.
    pub site: Site,
    #[doc(hidden)]
    pub message: String,
}

impl Fault {
    #[doc(hidden)]
    pub fn new(
        kind: FaultKind,
        step: String,
        tile: Option<u16>,
        site: Site,
        message: String,
    ) -> Self {
        Self {
            kind,
            step,
            tile,
            chip: None,
            site,
            message,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(chip) = self.chip {
            write!(f, "chip {chip}: ")?;
        }
        f.write_str(&self.message)?;
        // The account of an overflow has the site in it already.
        if self.kind != FaultKind::OutOfMemory && self.site != Site::default() {
            write!(f, " (the step is{})", self.site)?;
        }
        Ok(())
    }
}

/// The kind of a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// A tile cannot hold what the plan puts on it.
    OutOfMemory,
    /// A vertex refused a value, such as an index or a scale that is out of range.
    Vertex,
    /// A step produced NaN or infinity, and the run was asked to stop at that.
    NotFinite,
    /// A `while` went on for more passes than the run allows.
    TooManyPasses,
    /// A host function failed, or gave results of other types than its step declares.
    Host,
    /// The chips did not all come to the same step on the links.
    Link,
}

/// Returns [`Error::Invalid`] with a formatted message unless a condition holds.
#[doc(hidden)]
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::Error::Invalid(format!($($message)*)));
        }
    };
}

pub use ensure;
