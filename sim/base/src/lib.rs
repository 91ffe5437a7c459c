//! Errors, devices and host tensors: what the crates of `quartile-sim` share. Use them through that crate.

#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

mod cancel;
#[doc(hidden)]
pub mod device;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod host;
pub mod limits;
mod progress;
mod site;
#[doc(hidden)]
pub mod suggestion;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod whole;

pub use cancel::Cancel;
pub use device::Device;
pub use error::{Error, Fault, FaultKind, Result};
pub use host::{Bool, Conversion, Element, HostTensor, IntoHost, Nested, Scalar, TensorType};
pub use progress::Progress;
use quartile_core::DataType;
pub use site::Site;
pub use text::printable;
