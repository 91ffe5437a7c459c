//! The vertices of `quartile-sim`: the trait, the built-in families with their costs, and users' C++. Use them through
//! `quartile_sim::vertex`.

#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

mod bound;
#[doc(hidden)]
pub mod builtin;
pub mod codelets;
mod cost;
mod counting;
mod equation;
mod fields;
mod footprint;
mod host_function;
#[doc(hidden)]
pub mod json;
mod kernel;
mod mode;
mod panics;
mod primitive;
mod registry;
mod signature;

pub use bound::Role;
#[cfg(feature = "codelets")]
use quartile_base::printable;
use quartile_base::{
    Bool, Cancel, Device, Element, Error, HostTensor, Result, Scalar, TensorType, device, error,
    host, limits, suggestion, text, whole,
};
use quartile_core::DataType;

#[doc(hidden)]
pub use bound::{Bound, Slot};
pub use builtin::{BinaryOp, ReduceOp, ScatterOp, UnaryOp};
#[doc(hidden)]
pub use cost::SavedCost;
pub use cost::{Cost, Origin};
#[doc(hidden)]
pub use counting::{Counter, Counts};
pub use equation::Equation;
#[doc(hidden)]
pub use equation::{Field, Rows};
#[doc(hidden)]
pub use fields::{Draws, Frame, Kept, Signals, TileState};
pub use fields::{Fields, In, Out};
pub use footprint::Footprint;
#[doc(hidden)]
pub use host_function::HostFunction;
pub use host_function::HostResult;
pub use kernel::Kernel;
#[doc(hidden)]
pub use mode::{Clipped, Mode, Noise};
#[doc(hidden)]
pub use panics::caught;
pub use primitive::Primitive;
pub use registry::Registry;
#[doc(hidden)]
pub use signature::Number;
pub use signature::{FieldInfo, Signature};

/// A kind of vertex, such as a matrix product or your own stencil.
pub trait Vertex: Send + Sync {
    /// Checks an equation and prepares its kernel. Any field or attribute that is not asked for is an error.
    fn bind(&self, signature: &mut Signature) -> Result<Kernel, VertexError>;

    /// One line on what it does, for the list of vertices.
    fn description(&self) -> String {
        String::new()
    }
}

/// Why a vertex refused an equation, or a value at run time.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct VertexError(Box<str>);

impl VertexError {
    /// The simulator adds the step, and at run time the tile and the loop pass.
    #[cold]
    pub fn new(message: impl std::fmt::Display) -> Self {
        Self(message.to_string().into())
    }
}

impl From<VertexError> for crate::Error {
    fn from(error: VertexError) -> Self {
        Self::Invalid(error.0.into())
    }
}

#[doc(hidden)]
pub type Checked<T> = Result<T, VertexError>;

/// Returns a [`VertexError`] with a formatted message unless a condition holds.
#[doc(hidden)]
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::VertexError::new(format!($($message)*)));
        }
    };
}
