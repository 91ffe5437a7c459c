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
//! An operation cuts its operands into blocks, moves those that are not where it wants them, and runs vertices. All
//! of that is ordinary steps, so the planner knows nothing of arrays. [`Array`] is for a [`Graph`](crate::Graph),
//! and [`Placer`] gives the same operations to any [`ProgramBuilder`](crate::ProgramBuilder).

mod elementwise;
mod folds;
mod layers;
mod layout;
mod moves;
mod origins;
mod panels;
mod placer;
mod product;
mod split;
mod tables;
mod views;

pub use crate::program::{ArrayOp, Product};
pub use placer::{Arrays, Placer};

pub use crate::graph::arrays::{Array, Operand};
