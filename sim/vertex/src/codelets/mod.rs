//! Users' own C++ vertices, written for Poplar. The system's clang compiles them to WebAssembly, which has the chip's
//! 32-bit pointers, and they run in a sandbox. This needs the cargo feature `codelets`.

#[cfg(feature = "codelets")]
mod compiled;
mod folders;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

#[cfg(feature = "codelets")]
pub(crate) use self::compiled::Digest;
use self::folders::Folders;
use super::{Equation, Vertex};
use crate::{Error, Result};

/// Which of a file's two versions to compile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Branch {
    /// The plain one, or else the chip's if that does not compile.
    #[default]
    Auto,
    /// Without `__IPU__`.
    Plain,
    /// With `__IPU__`.
    Ipu,
}

/// How closely a vertex is watched. At every level but the first, a write just outside a field is a fault, and at all so is one to an input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Checks {
    /// For a source that writes a little past a field and cannot be mended: that is discarded, with a warning. Indices are not checked.
    Lenient,
    /// Indices are not checked, and the sign and payload of a NaN are as the host makes them.
    Fast,
    /// An index that is out of range is a fault. Outputs and scratch space start with every bit set, which is NaN.
    #[default]
    Indices,
    /// So is any store outside the vertex's own outputs and data, however far. There are also warnings for workers
    /// that write the same element or depend on their order, and for outputs that are left unwritten. It is slow.
    All,
}

impl Checks {
    #[cfg(feature = "codelets")]
    fn has_indices(self) -> bool {
        matches!(self, Self::Indices | Self::All)
    }
}

/// What the clock of a run follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Costs {
    /// What each worker really does.
    #[default]
    Counted,
    /// The equation's `perf_estimate`, which a real chip ignores.
    Declared,
}

/// The folders whose C++ files may be compiled, and how. The default has none.
#[derive(Clone, Debug)]
#[must_use]
#[cfg_attr(not(feature = "codelets"), allow(dead_code))]
pub struct Codelets {
    folders: Folders,
    prefers_source: bool,
    branch: Branch,
    checks: Checks,
    costs: Costs,
    time_limit: Duration,
    #[cfg(feature = "codelets")]
    loaded: Arc<compiled::Loaded>,
}

impl Default for Codelets {
    fn default() -> Self {
        Self {
            folders: Folders::default(),
            prefers_source: false,
            branch: Branch::default(),
            checks: Checks::default(),
            costs: Costs::default(),
            time_limit: Duration::from_secs(5),
            #[cfg(feature = "codelets")]
            loaded: Arc::default(),
        }
    }
}

static FILES_READ: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn lock_files_read() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    FILES_READ.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Every source and header of the user's that this process has looked up or compiled, so that no output replaces one.
pub fn files_read() -> Vec<PathBuf> {
    lock_files_read().iter().cloned().collect()
}

/// A vertex, or why there is none to run. A program can then still be planned.
type Found = Result<Arc<dyn Vertex>, String>;

impl Codelets {
    /// Allows these folders, and those that the variable `QUARTILE_CODELETS` lists. Each is also searched for includes.
    pub fn new(folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        Ok(Self {
            folders: Folders::new(folders)?,
            ..Self::default()
        })
    }

    /// Runs a source file that is in the folders even where a built-in vertex has the same name.
    pub fn prefer_source(self, prefers_source: bool) -> Self {
        Self {
            prefers_source,
            ..self
        }
    }

    /// Chooses between the versions of a file.
    pub fn branch(self, branch: Branch) -> Self {
        Self { branch, ..self }
    }

    /// Chooses what is checked.
    pub fn checks(self, checks: Checks) -> Self {
        Self { checks, ..self }
    }

    /// Chooses what a run's clock follows.
    pub fn costs(self, costs: Costs) -> Self {
        Self { costs, ..self }
    }

    /// The longest that one instance may run, by the host's clock. The default is 5 seconds.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Whether an equation's source is to run in place of a vertex that is registered.
    pub(super) fn overrides(&self, equation: &Equation) -> bool {
        self.prefers_source && matches!(self.folders.find(&equation.source_file), Ok(Some(_)))
    }

    pub(super) fn look_up(&self, equation: &Equation) -> Result<Found> {
        let file = folders::file_name(&equation.source_file);
        if [".gp", ".S", ".s"]
            .iter()
            .any(|ending| file.ends_with(ending))
        {
            return Ok(Err(format!(
                "`{file}` is the chip's own code, which cannot be simulated; name the vertex's C++ source in `gp_filename`"
            )));
        }
        match self
            .folders
            .find(&equation.source_file)
            .map_err(Error::invalid)?
        {
            Some(source) => {
                lock_files_read().insert(source.clone());
                self.compile(&source, equation)
            }
            None => Ok(Err(self.folders.lack(file))),
        }
    }

    #[cfg(feature = "codelets")]
    fn compile(&self, source: &Path, equation: &Equation) -> Result<Found> {
        Ok(compiled::vertex(self, source, equation)?)
    }

    #[cfg(not(feature = "codelets"))]
    fn compile(&self, _: &Path, _: &Equation) -> Result<Found> {
        let mend = "cargo install --locked --path sim --features codelets";
        Ok(Err(format!(
            "this build of quartile cannot run C++ vertices; in its source folder, run `{mend}`"
        )))
    }
}
