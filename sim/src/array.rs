//! Arrays that place themselves: NumPy's operations, with the tiles chosen for you.
//!
//! ```
//! use quartile_sim::{Graph, Session, vertex::ReduceOp};
//!
//! let graph = Graph::new();
//! let x = graph.variable("x", [[1.0, 2.0], [3.0, 4.0]])?.array();
//! let weights = graph.variable("weights", [[1.0, 0.0], [1.0, 1.0]])?.array();
//! x.matmul(weights)?.add(0.5)?.reduce(ReduceOp::Sum, &[0])?.store("y")?;
//! assert_eq!(Session::new(&graph)?.run([])?.get("y")?.to_vec::<f32>()?, [11.0, 7.0]);
//! # Ok::<(), quartile_sim::Error>(())
//! ```
//!
//! Operations are only recorded. When the program is planned, a compiler simplifies and fuses them, and turns them into
//! ordinary steps for that device. [`Array`] is for a [`Graph`](crate::Graph), and [`ArrayOp`] gives the same
//! operations to any [`ProgramBuilder`](crate::ProgramBuilder).

/// What rounding does to a program's results, found without a simulation.
pub mod study {
    pub use crate::compiler::{Evaluator, Operand};
}

pub use crate::graph::arrays::{Array, Operand};
pub use crate::program::{ArrayOp, Collective, Convolution, Draw, Product, Window};
