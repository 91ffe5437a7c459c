//! The parts of quartile that fit in firmware. Nothing here allocates, needs `std` or panics on input.
//!
//! - [`DataType`], [`Shape`] and [`TensorInfo`] describe tensors.
//! - [`fp8`] casts to and from four 8-bit float formats, exactly, with a power-of-two scale.
//! - [`wire`] reads and writes TessellateIPU's equation JSON in buffers that the caller lends.
//!
//! The `defmt` feature implements `defmt::Format` for every public type.

#![no_std]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod dtype;
pub mod fp8;
mod shape;
mod tensor_info;
pub mod wire;

pub use dtype::{DataType, DataTypeError, IpuType};
pub use shape::{MAX_RANK, Shape, ShapeError};
pub use tensor_info::{Strides, TensorInfo, TensorInfoError};
pub use {float8, half};
