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
//!
//! A vertex can also be [C++](codelets):
//!
//! ```no_run
//! use quartile_sim::vertex::{Registry, codelets::Codelets};
//!
//! let mut vertices = Registry::default();
//! vertices.use_codelets(Codelets::new(["kernels"])?);
//! let program = quartile_sim::Program::load("program.json", &vertices)?;
//! # Ok::<(), quartile_sim::Error>(())
//! ```

pub use quartile_vertex::*;
