//! Array files, `.npy`, `.npz` and `.safetensors`, and output that appears whole or not at all.

mod access;
mod cast;
mod catalogue;
mod data;
mod destination;
mod entry;
mod folder;
mod npy;
mod output;
mod output_folder;
mod patient;
mod reader;
mod safetensors;
mod unfinished;
mod writer;

pub use cast::{CastLayout, CastSummary, CastTensor, FileCast, Scales};
pub use destination::check_outputs;
pub use output::OutputFile;
pub use reader::ArrayFile;
pub use writer::write_arrays;
