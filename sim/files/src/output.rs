//! Files that appear whole or not at all.

use std::fs::{File, OpenOptions};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use super::access::{self, Mode};
use super::destination::Destination;
use super::unfinished::Unfinished;
use crate::{Error, Result};

/// An output that is written under a temporary name. Until [`OutputFile::commit`], an existing file is as it
/// was, and dropping this leaves nothing behind. A link is followed, and an open stream is appended to.
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    destination: Destination,
    file: File,
    temporary: Unfinished,
}

impl OutputFile {
    /// Fails at once if the file could not be written there.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Self::create_as(path.as_ref(), path.as_ref().into(), Mode::USUAL)
    }

    /// Creates a file that has another name in its errors, and this mode if it is new.
    pub(super) fn create_as(path: &Path, shown: PathBuf, mode: Mode) -> Result<Self> {
        let file = Self::open(path, mode).map_err(Error::io(&shown))?;
        Ok(Self {
            path: shown,
            ..file
        })
    }

    fn open(path: &Path, mode: Mode) -> io::Result<Self> {
        let destination = Destination::of(path)?;
        let (folder, mode, replaced) = match &destination {
            Destination::Entry(target) => {
                if target.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
                    return Err(io::ErrorKind::IsADirectory.into());
                }
                let folder = target.parent().unwrap_or(target).into();
                if target.exists() {
                    // Renaming would replace even a file that may not be written.
                    let replaced = OpenOptions::new().write(true).open(target)?.metadata()?;
                    (folder, Mode::PRIVATE, Some(replaced))
                } else {
                    (folder, mode, None)
                }
            }
            _ => (std::env::temp_dir(), Mode::PRIVATE, None),
        };
        let (temporary, file) = Unfinished::new(&folder, |path| mode.create_file(path))?;
        if let Some(replaced) = replaced {
            access::inherit(temporary.path(), &replaced)?;
        }
        Ok(Self {
            path: path.into(),
            destination,
            file,
            temporary,
        })
    }

    /// The name that it will have.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A handle that shares this one's position.
    pub(super) fn handle(&self) -> Result<File> {
        self.file.try_clone().map_err(Error::io(&self.path))
    }

    /// A handle with a position of its own, for another thread.
    pub(super) fn reopen(&self) -> Result<File> {
        OpenOptions::new()
            .write(true)
            .open(self.temporary.path())
            .map_err(Error::io(&self.path))
    }

    pub(super) fn size(&self) -> Result<u64> {
        Ok(self.file.metadata().map_err(Error::io(&self.path))?.len())
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.file
            .write_all(bytes.as_ref())
            .map_err(Error::io(&self.path))
    }

    /// Gives the file its name. If that replaces another, it is on the disk first.
    pub fn commit(self) -> Result<()> {
        let Self {
            path,
            destination,
            mut file,
            temporary,
        } = self;
        let mut copy_into = |stream: &mut dyn Write| {
            file.rewind()?;
            io::copy(&mut file, stream)?;
            stream.flush()
        };
        let committed = match &destination {
            Destination::Entry(target) if target.exists() => {
                file.sync_all().and_then(|()| temporary.rename(target))
            }
            Destination::Entry(target) => temporary.rename(target),
            Destination::Stdout => copy_into(&mut io::stdout().lock()),
            Destination::Stderr => copy_into(&mut io::stderr().lock()),
            Destination::Stream => OpenOptions::new()
                .append(true)
                .open(&path)
                .and_then(|mut stream| copy_into(&mut stream)),
        };
        committed.map_err(Error::io(path))
    }

    /// Removes every uncommitted output of this process, tries `end`, such as dying of a signal, and then exits. This
    /// is for a thread that handles signals, or for an allocator that has failed.
    #[doc(hidden)]
    pub fn discard_all_and_end(end: impl FnOnce(), code: i32) -> ! {
        Unfinished::discard_all_then(|| {
            end();
            std::process::exit(code)
        });
        std::process::exit(code)
    }
}
