//! Equations as the JSON of TessellateIPU, by way of the core's reader and writer.

pub mod equation;
pub mod source;
pub mod wire;
