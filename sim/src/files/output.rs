//! Files that appear whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// The temporary files that exist now, for an interrupt to remove.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A place in that list.
#[derive(Debug)]
struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        unfinished().retain(|path| *path != self.0);
    }
}

/// An output that is written under a temporary name. Until [`OutputFile::commit`], an existing file is as it
/// was, and dropping this leaves nothing behind.
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    /// The regular file to replace, with links followed. A device or a pipe has none, and is copied into.
    target: Option<PathBuf>,
    temporary: NamedTempFile,
    _listed: Listed,
}

impl OutputFile {
    /// Fails at once if the file could not be written there.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::open(path.as_ref()).map_err(Error::io(path.as_ref()))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let existing = fs::metadata(path).ok();
        let target = match &existing {
            Some(metadata) if metadata.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
            Some(metadata) if metadata.is_file() => Some(fs::canonicalize(path)?),
            Some(_) => None,
            None => Some(std::path::absolute(path)?),
        };
        let folder = target
            .as_deref()
            .and_then(Path::parent)
            .map_or_else(std::env::temp_dir, Path::to_owned);
        let mut list = unfinished();
        // Opened here so that it gets the usual permissions, and errors do not name it.
        let create = |path: &Path| {
            OpenOptions::new()
                .read(true)
                .write(true)
                .create_new(true)
                .open(path)
        };
        let temporary = tempfile::Builder::new()
            .prefix(".quartile-")
            .make_in(folder, create)?;
        if let Some(metadata) = existing.filter(fs::Metadata::is_file) {
            temporary
                .as_file()
                .set_permissions(metadata.permissions())?;
        }
        list.push(temporary.path().into());
        Ok(Self {
            path: path.into(),
            target,
            _listed: Listed(temporary.path().into()),
            temporary,
        })
    }

    /// The name that it will have.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn file(&mut self) -> &mut File {
        self.temporary.as_file_mut()
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.file()
            .write_all(bytes.as_ref())
            .map_err(Error::io(&self.path))
    }

    /// Gives the file its name.
    pub fn commit(mut self) -> Result<()> {
        let committed = match &self.target {
            Some(target) => self
                .temporary
                .persist(target)
                .map(drop)
                .map_err(|failure| failure.error),
            None => OpenOptions::new()
                .write(true)
                .open(&self.path)
                .and_then(|mut device| {
                    self.temporary.rewind()?;
                    io::copy(&mut self.temporary, &mut device).map(drop)
                }),
        };
        committed.map_err(Error::io(&self.path))
    }

    /// Removes every uncommitted output of this process and exits. This is for a thread that handles signals, or for
    /// an allocator that has failed.
    pub fn discard_all_and_exit(code: i32) -> ! {
        // The allocation that failed may have been this thread's own, with the list in its hands.
        const TRIES: usize = 200;
        for _ in 0..TRIES {
            if let Ok(list) = UNFINISHED.try_lock() {
                list.iter().for_each(|path| drop(fs::remove_file(path)));
                std::process::exit(code);
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        std::process::exit(code)
    }
}
