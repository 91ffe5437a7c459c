//! Array files, `.npy`, `.npz` and `.safetensors`, the cast of checkpoints, and output that appears whole or not at all.

#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

mod access;
mod catalogue;
mod checkpoint;
mod data;
mod destination;
mod entry;
mod npy;
mod output;
mod output_folder;
mod patient;
mod reader;
mod safetensors;
mod unfinished;
mod writer;

use quartile_base::{
    Cancel, Error, HostTensor, Progress, Result, TensorType, error, host, limits, suggestion, text,
};

pub use checkpoint::{
    BlockScales, CastLayout, CastSummary, CastTensor, FileCast, LoadedCheckpoint, LoadedTensor,
    Scales,
};
pub use destination::check_outputs;
pub use output::OutputFile;
pub use reader::ArrayFile;
pub use writer::write_arrays;
