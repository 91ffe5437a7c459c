//! The functions that `host` steps call.

use std::fmt;
use std::sync::Arc;

use crate::HostTensor;

/// What a host function gives: a tensor for each result of its step, or an error that stops the run as a fault.
pub type HostResult = Result<Vec<HostTensor<'static>>, Box<dyn std::error::Error + Send + Sync>>;

type Code = dyn Fn(&[HostTensor]) -> HostResult + Send + Sync;

#[derive(Clone)]
#[doc(hidden)]
pub struct HostFunction(pub Arc<Code>);

impl fmt::Debug for HostFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("HostFunction")
    }
}
