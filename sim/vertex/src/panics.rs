//! Users' code that panics fails like users' code that returns an error.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Checked, VertexError};

/// Whatever the code was writing is thrown away when it fails, so no broken state is seen.
#[inline(always)]
#[doc(hidden)]
pub fn caught<T>(code: impl FnOnce() -> Checked<T>) -> Checked<T> {
    catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|payload| Err(error_of(&*payload)))
}

#[cold]
fn error_of(payload: &(dyn Any + Send)) -> VertexError {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or_else(|| payload.downcast_ref::<&str>().copied());
    VertexError::new(format!(
        "it panicked: {}",
        message.unwrap_or("with no message")
    ))
}
