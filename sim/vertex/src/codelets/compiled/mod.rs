//! From a source file to a kernel.
//!
//! After a [`survey`] of its files, a [`build`] runs [`clang`] in [`confinement`], and adds counters to its [`llvm`].
//! That makes a [`unit`], and the [`cache`] keeps it.
//! Its [`members`] are matched to an equation, whose fields get a
//! [`layout`] in the memory of a [`sandbox`]. The [`kernel`] copies them in and out, and [`watch`] follows the stores.

mod build;
mod cache;
mod clang;
mod confinement;
mod engines;
mod headers;
mod imports;
mod kernel;
mod layout;
mod llvm;
mod members;
mod sandbox;
mod survey;
mod unit;
mod watch;
mod workers;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use sha2::{Digest as _, Sha256};

use self::clang::Failure;
use self::kernel::Codelet;
use self::unit::Unit;
use super::folders::Folders;
use super::{Branch, Checks, Codelets, Costs, Found};
use crate::{Checked, Equation, VertexError};

pub(crate) type Digest = [u8; 32];

fn digest(bytes: impl AsRef<[u8]>) -> Digest {
    Sha256::digest(bytes).into()
}

/// All that a compilation depends on, but for the contents of files and the compiler itself.
#[derive(Clone, Debug)]
struct Request {
    source: PathBuf,
    folders: Folders,
    glue: String,
    branch: Branch,
    checks: Checks,
    costs: Costs,
}

impl Request {
    /// The source file, as messages name it.
    fn file(&self) -> std::path::Display<'_> {
        self.folders
            .relative(&self.source)
            .unwrap_or(&self.source)
            .display()
    }
}

/// The outcome of each request so far. An unrolled program makes the same one many times.
#[derive(Default)]
pub(super) struct Loaded(Mutex<HashMap<String, Result<Arc<Unit>, Failure>>>);

impl std::fmt::Debug for Loaded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Loaded")
    }
}

impl Loaded {
    fn unit(&self, request: &Request) -> Result<Arc<Unit>, Failure> {
        let mut units = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = units.entry(format!("{request:?}"));
        outcome
            .or_insert_with(|| Unit::new(request).map(Arc::new))
            .clone()
    }
}

/// The fields, the scratch space and then the attributes.
fn names(equation: &Equation) -> Vec<&str> {
    let fields = equation.fields().map(|field| &field.name);
    let scratch = (equation.scratch.elements() > 0).then_some(&equation.scratch_name);
    let ints = equation.ints.iter().map(|(name, _)| name);
    let floats = equation.floats.iter().map(|(name, _)| name);
    fields
        .chain(scratch)
        .chain(ints)
        .chain(floats)
        .map(String::as_str)
        .collect()
}

pub(super) fn vertex(codelets: &Codelets, source: &Path, equation: &Equation) -> Checked<Found> {
    let request = Request {
        source: source.into(),
        folders: codelets.folders.clone(),
        glue: headers::glue(&equation.vertex, &names(equation))?,
        branch: codelets.branch,
        checks: codelets.checks,
        costs: codelets.costs,
    };
    match codelets.loaded.unit(&request) {
        Ok(unit) => Ok(Ok(Arc::new(Codelet {
            unit,
            loaded: codelets.loaded.clone(),
            time_limit: codelets.time_limit,
        }))),
        Err(Failure::NoToolchain(mend)) => Ok(Err(mend)),
        Err(Failure::Refused(why)) => Err(VertexError::new(why)),
    }
}
