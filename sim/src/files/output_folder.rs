//! A folder that appears whole or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use super::OutputFile;
use super::destination::Destination;
use super::unfinished::Unfinished;
use crate::error::ensure;
use crate::{Error, Result};

/// A new folder, or one in place of an empty one.
pub(super) struct OutputFolder {
    path: PathBuf,
    target: PathBuf,
    temporary: Unfinished,
}

impl OutputFolder {
    pub fn create(path: &Path) -> Result<Self> {
        let shown = path.display();
        let Destination::Entry(target) = Destination::of(path).map_err(Error::io(path))? else {
            return Err(Error::invalid(format!("{shown} is not a folder")));
        };
        if target.exists() {
            ensure!(
                target.is_dir(),
                "{shown} is a file, but a folder is cast into a folder"
            );
            let is_empty = fs::read_dir(&target)
                .map_err(Error::io(path))?
                .next()
                .is_none();
            ensure!(
                is_empty,
                "{shown} already holds files; name a new or empty folder"
            );
        }
        let beside = target.parent().unwrap_or(&target);
        let (temporary, ()) =
            Unfinished::new(beside, |path| fs::create_dir(path)).map_err(Error::io(path))?;
        Ok(Self {
            path: path.into(),
            target,
            temporary,
        })
    }

    /// Whether this is it, under either of its names. It may be inside the folder that is being copied.
    pub fn is(&self, path: &Path) -> bool {
        path.canonicalize()
            .is_ok_and(|path| path == self.target || path == self.temporary.path())
    }

    pub fn folder(&self, relative: &Path) -> Result<()> {
        fs::create_dir_all(self.temporary.path().join(relative))
            .map_err(Error::io(self.path.join(relative)))
    }

    /// Its errors have the name that it will have.
    pub fn file(&self, relative: &Path) -> Result<OutputFile> {
        let path = self.path.join(relative);
        self.folder(relative.parent().unwrap_or(Path::new("")))?;
        OutputFile::create_as(&self.temporary.path().join(relative), path)
    }

    pub fn commit(self) -> Result<()> {
        self.temporary
            .rename(&self.target)
            .map_err(Error::io(self.path))
    }
}
