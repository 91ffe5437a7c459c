//! Vertices: the small programs that run on one tile. The built-in ones and your own share one trait.
//!
//! A [`Vertex`] is *bound* once for each equation that names it. Binding checks the equation through a
//! [`Signature`], and returns a [`Kernel`], which then runs for each instance on that instance's [`Fields`].
//!
//! ```
//! use quartile_sim::vertex::{Equation, Kernel, Signature, Vertex, VertexError};
//! use quartile_sim::{Graph, Session};
//!
//! struct Offset;
//!
//! impl Vertex for Offset {
//!     fn bind(&self, signature: &mut Signature) -> Result<Kernel, VertexError> {
//!         let x = signature.input::<f32>("x", None)?;
//!         let y = signature.output::<f32>("y", x.len())?;
//!         let by = signature.float("by")?;
//!         Ok(Kernel::new(move |fields| {
//!             let (x, y) = (fields.read(x)?, fields.write(y)?);
//!             y.iter_mut().zip(x).for_each(|(y, x)| *y = x + by);
//!             Ok(())
//!         }))
//!     }
//! }
//!
//! let graph = Graph::new();
//! graph.register("Offset", Offset)?;
//! let x = graph.variable("x", [[1.0, 2.0], [3.0, 4.0]])?.put_sharded([0, 1])?;
//! let equation = Equation::new("Offset").input("x", x.row_type()).output("y", x.row_type()).float("by", 0.5);
//! let [y] = graph.tile_map(equation, &[x])?;
//! y.store("y")?;
//! assert_eq!(Session::new(&graph)?.run([])?.get("y")?.to_vec::<f32>()?, [1.5, 2.5, 3.5, 4.5]);
//! # Ok::<(), quartile_sim::Error>(())
//! ```

mod bound;
pub(crate) mod builtin;
pub mod codelets;
mod cost;
mod equation;
mod fields;
mod host_function;
mod kernel;
mod mode;
mod panics;
mod primitive;
mod registry;
mod signature;

pub use bound::Role;
pub(crate) use bound::{Bound, Slot};
pub use builtin::{BinaryOp, ReduceOp, ScatterOp, UnaryOp};
pub(crate) use cost::SavedCost;
pub use cost::{Cost, Origin};
pub use equation::Equation;
pub(crate) use equation::{Field, Rows};
pub(crate) use fields::{Draws, Frame, Kept, Signals, TileState};
pub use fields::{Fields, In, Out};
pub(crate) use host_function::HostFunction;
pub use host_function::HostResult;
pub use kernel::Kernel;
pub(crate) use mode::{Clipped, Mode, Noise};
pub(crate) use panics::caught;
pub use primitive::Primitive;
pub use registry::Registry;
pub(crate) use signature::Number;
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

pub(crate) type Checked<T> = Result<T, VertexError>;

/// Returns a [`VertexError`] with a formatted message unless a condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::vertex::VertexError::new(format!($($message)*)));
        }
    };
}

pub(crate) use require;
