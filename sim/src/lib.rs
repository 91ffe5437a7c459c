//! Write, run and understand IPU tile programs without Graphcore's SDK.
//!
//! ```
//! use quartile_sim::{Graph, Session, vertex::ReduceOp};
//!
//! let graph = Graph::new();
//! let x = graph.variable("x", [[1.0, 2.0], [3.0, 4.0]])?.put_sharded([0, 1])?;
//! x.mul(x)?.reduce(ReduceOp::Sum, 1)?.store("squares")?;
//!
//! let session = Session::new(&graph)?;
//! assert!(session.report().fits);
//! assert_eq!(session.run([])?.get("squares")?.to_vec::<f32>()?, [5.0, 25.0]);
//! # Ok::<(), quartile_sim::Error>(())
//! ```
//!
//! Data flows one way. A [`Graph`] or a JSON file becomes a checked [`Program`], and that a [`Plan`] for one
//! [`Device`]. A plan gives a [`Report`] without computing anything, and [`Outputs`] when it is run.

#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

#[cfg(not(all(target_endian = "little", target_pointer_width = "64")))]
compile_error!("the simulator needs a 64-bit little-endian host; quartile-core has no such limit");

pub mod array;
mod compiler;
mod graph;
pub mod linalg;
mod machine;
mod passes;
mod plan;
mod planning;
mod prefetch;
mod program;
pub mod report;
mod save;
mod session;
mod system;
mod verify;
pub mod vertex;

pub use graph::{D2hStream, Graph, H2dStream, Operation, Tensor};
pub use machine::{Instance, Outputs, RandomState, RunOptions};
pub use plan::{Plan, PlanError, PlanErrorKind, PlanOptions};
pub use program::{
    BuildError, BuildErrorKind, Pass, Program, ProgramBuilder, Scan, Site, StepInfo, ValueId,
};
pub use quartile_base::{
    Bool, Cancel, Conversion, Device, Element, Error, Fault, FaultKind, HostTensor, IntoHost,
    Nested, Progress, Result, Scalar, TensorType, limits, printable,
};
use quartile_base::{error, host, suggestion, text, whole};
pub use quartile_core::{DataType, fp8};
#[doc(inline)]
pub use quartile_files as files;
pub use report::Report;
pub use session::Session;
pub use system::{System, SystemInstance};
pub use verify::{Rule, Violation};
pub use {half, ndarray};
