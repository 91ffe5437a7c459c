//! The simulator's errors, and any panic, as the exceptions of `quartile.errors`.

use std::fmt::Display;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use pyo3::PyResult;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use quartile_sim::{Error, FaultKind, printable};

pyo3::import_exception!(quartile.errors, Fault);
pyo3::import_exception!(quartile.errors, InternalError);
pyo3::import_exception!(quartile.errors, InvalidError);
pyo3::import_exception!(quartile.errors, OutOfMemoryError);

pub fn invalid(message: impl Display) -> PyErr {
    InvalidError::new_err(printable(&message.to_string()))
}

pub fn raised(error: impl Into<Error>) -> PyErr {
    match error.into() {
        Error::Fault(fault) => {
            let scope = fault.site.scope().map(String::from);
            let source = fault.site.source().map(String::from);
            let message = fault.to_string();
            let arguments = |message| (message, fault.step, fault.tile, scope, source, fault.chip);
            match fault.kind {
                // It has several lines, which are printable already.
                FaultKind::OutOfMemory => OutOfMemoryError::new_err(arguments(message)),
                _ => Fault::new_err(arguments(printable(&message))),
            }
        }
        ref bug @ Error::Bug(_) => InternalError::new_err(printable(&bug.to_string())),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        ref whole @ Error::Io { ref source, .. } => {
            io::Error::new(source.kind(), whole.to_string()).into()
        }
        other => invalid(other),
    }
}

/// Calls into the simulator. PyO3's own exception for a panic is not an `Exception`, so users could not catch it.
pub fn guarded<T, E: Into<Error>>(call: impl FnOnce() -> Result<T, E>) -> PyResult<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(raised),
        Err(panic) => {
            let formatted = panic.downcast_ref::<String>().map(String::as_str);
            let cause = formatted
                .or(panic.downcast_ref::<&str>().copied())
                .unwrap_or("no cause given");
            Err(InternalError::new_err(format!(
                "this is a bug in quartile: {cause}"
            )))
        }
    }
}

/// Calls into the simulator as [`guarded`] does, while other Python threads run.
pub fn detached<T: Send>(
    py: Python,
    call: impl FnOnce() -> Result<T, Error> + Send,
) -> PyResult<T> {
    py.detach(|| guarded(call))
}
