//! `quartile._native`: the simulator and the casts, as the Python half of the package needs them.
//!
//! Nothing here is public to users. `package/quartile/_native.pyi` gives the Python types.

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod builder;
mod callbacks;
mod cast;
mod codelets;
mod compare;
mod equation;
mod error;
mod files;
mod fp8;
mod plan;
mod study;
mod tensor;
mod wire;

/// It is quicker than the system's at planning's many small allocations, and aligns large ones, so that JAX takes a
/// result without a copy.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        builder::{Builder, Value},
        cast::{cast_files, load_checkpoint},
        compare::Comparison,
        equation::Equation,
        files::{check_outputs, cpp_files_read, write_file},
        fp8::{auto_scale, decode, encode},
        plan::{Cancel, Plan, Profile, Program, RandomState, check_chips, device},
        study::{Evaluator, printable, study_page},
        wire::canonical_json,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
