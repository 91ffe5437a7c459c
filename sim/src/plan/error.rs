//! Why a program could not be planned.

use std::fmt;

use crate::vertex::VertexError;
use crate::{Cancel, Device, Error, StepInfo, limits};

/// A program that cannot be planned. One that merely does not fit has a plan, whose report says so.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct PlanError {
    /// What was wrong.
    pub kind: PlanErrorKind,
    /// The step at fault, unless an input, an output or an option is.
    pub step: Option<Box<StepInfo>>,
}

/// The kind of a [`PlanError`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PlanErrorKind {
    /// The device has too few tiles.
    #[error("tile {tile} does not exist on {device}, which has tiles 0..={}", device.tiles() - 1)]
    #[non_exhaustive]
    NoSuchTile {
        /// The highest tile that the step names.
        tile: u16,
        /// The device.
        device: Device,
    },
    /// A value passes [`limits::VIEW_PIECES`].
    #[error("the view has more than {} separate pieces", limits::VIEW_PIECES)]
    TooManyPieces,
    /// The plan passes [`limits::PLAN_SIZE`].
    #[error(
        "the plan passes the limit of {} rows, fields and pieces",
        limits::PLAN_SIZE
    )]
    TooLarge,
    /// The data passes [`limits::HOST_BYTES`], or the host has no room for the plan itself.
    #[error("{0}")]
    HostMemory(String),
    /// No vertex can do a cast of this size, or a vertex panicked when it was asked for its cost.
    #[error(transparent)]
    Vertex(#[from] VertexError),
    /// A value that was to be kept cannot be.
    #[error("{0}")]
    Keep(String),
    /// Another thread asked for an end to it.
    #[error("planning was cancelled")]
    Cancelled,
    /// An array operation is too large for any tile to take its part.
    #[error("{0}")]
    Array(String),
    /// The machine lacks the chips or the streaming memory that the program asks for.
    #[error("{0}")]
    Chips(String),
    /// A check of quartile's own work failed, which is no fault of the program's.
    #[error("{0}")]
    Bug(String),
}

pub(crate) type Planned<T> = Result<T, PlanErrorKind>;

pub(super) fn check_cancelled(cancel: &Cancel) -> Planned<()> {
    match cancel.is_cancelled() {
        true => Err(PlanErrorKind::Cancelled),
        false => Ok(()),
    }
}

impl fmt::Display for PlanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(step) = &self.step {
            write!(f, "{step}: ")?;
        }
        self.kind.fmt(f)
    }
}

impl From<PlanErrorKind> for PlanError {
    fn from(kind: PlanErrorKind) -> Self {
        Self { kind, step: None }
    }
}

impl PlanErrorKind {
    pub(super) fn at(self, step: StepInfo) -> PlanError {
        PlanError {
            kind: self,
            step: Some(Box::new(step)),
        }
    }
}

impl PlanErrorKind {
    pub(crate) fn of_compiler(error: Error) -> Self {
        match error {
            Error::Cancelled => Self::Cancelled,
            Error::Bug(message) => Self::Bug(message),
            other => Self::Array(other.to_string()),
        }
    }
}

impl From<PlanError> for Error {
    fn from(error: PlanError) -> Self {
        match error.kind {
            PlanErrorKind::Cancelled => Self::Cancelled,
            PlanErrorKind::Bug(_) => Self::Bug(error.to_string()),
            _ => Self::invalid(error),
        }
    }
}
