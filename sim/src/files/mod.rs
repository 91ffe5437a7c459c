//! Array files, `.npy`, `.npz` and `.safetensors`, and output that appears whole or not at all.

mod cast;
mod cast_stream;
mod cast_summary;
mod data;
mod entry;
mod folder;
mod npy;
mod output;
mod power;
mod reader;
mod safetensors;
mod writer;

pub use cast::FileCast;
pub use cast_summary::{CastSummary, CastTensor};
pub use output::OutputFile;
pub use reader::ArrayFile;
pub use writer::write_arrays;
