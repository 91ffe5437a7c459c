//! A folder that appears whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::OutputFile;
use super::access::{self, Mode};
use super::destination::Destination;
use super::unfinished::Unfinished;
use crate::error::ensure;
use crate::{Error, Result};

/// A changed copy of a folder: a new one, or one in place of an empty one or of the original. Only its owner can look
/// in until it is whole.
pub(super) struct OutputFolder {
    path: PathBuf,
    target: PathBuf,
    original: PathBuf,
    temporary: Unfinished,
}

impl OutputFolder {
    pub fn create(path: &Path, original: &Path) -> Result<Self> {
        let shown = path.display();
        let Destination::Entry(target) = Destination::of(path).map_err(Error::io(path))? else {
            return Err(Error::invalid(format!("{shown} is not a folder")));
        };
        let original = original.canonicalize().map_err(Error::io(original))?;
        if target.exists() && target != original {
            ensure!(
                target.is_dir(),
                "{shown} is a file, but a folder is cast into a folder"
            );
            let mut entries = fs::read_dir(&target).map_err(Error::io(path))?;
            ensure!(
                entries.next().is_none(),
                "{shown} already holds files; name a new or empty folder"
            );
        }
        let beside = target.parent().unwrap_or(&target);
        let (temporary, ()) =
            Unfinished::new(beside, access::create_private_folder).map_err(Error::io(path))?;
        Ok(Self {
            path: path.into(),
            target,
            original,
            temporary,
        })
    }

    /// If so, the files that do not change need no copy.
    pub fn replaces_original(&self) -> bool {
        self.target == self.original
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
        self.folder(relative.parent().unwrap_or(Path::new("")))?;
        let path = self.temporary.path().join(relative);
        OutputFile::create_as(&path, self.path.join(relative), Mode::USUAL)
    }

    /// Gives each file the mode of its original, and the folder its name. `dropped` are the original's files that it
    /// must not have.
    pub fn commit(self, dropped: &[PathBuf]) -> Result<()> {
        let path = self.path.clone();
        self.put_in_place(dropped).map_err(Error::io(path))
    }

    fn put_in_place(self, dropped: &[PathBuf]) -> io::Result<()> {
        let mut files = Vec::new();
        for entry in WalkDir::new(self.temporary.path()).contents_first(true) {
            let entry = entry?;
            let relative = entry
                .path()
                .strip_prefix(self.temporary.path())
                .map_err(io::Error::other)?;
            if entry.file_type().is_file() {
                files.push(relative.to_owned());
                if self.replaces_original() {
                    File::open(entry.path())?.sync_all()?;
                }
            }
            match fs::metadata(&self.target) {
                Ok(replaced) if entry.depth() == 0 => access::inherit(entry.path(), &replaced)?,
                _ => access::give_mode(entry.path(), &fs::metadata(self.original.join(relative))?)?,
            }
        }
        if !self.replaces_original() {
            return self.temporary.rename(&self.target);
        }
        self.temporary.move_files(&files, &self.target)?;
        let mut dropped = dropped.iter().map(|relative| self.target.join(relative));
        dropped.try_for_each(fs::remove_file)
    }
}
