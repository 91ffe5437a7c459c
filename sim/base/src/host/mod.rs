//! Data on the host: element types, tensor types, and tensors.

#[doc(hidden)]
pub mod convert;
mod element;
mod scalar_of;
mod source;
mod tensor;
mod tensor_type;

pub use element::{Bool, Element, Scalar};
pub use source::{Conversion, IntoHost, Nested};
pub use tensor::HostTensor;
pub use tensor_type::TensorType;
pub use tensor_type::{element_size, is_fp8, on_device};
