//! The temporary files and folders that exist now, for an interrupt to remove.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use tempfile::NamedTempFile;

static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn list() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remove(path: &Path) {
    drop(fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)));
}

/// A hidden file or folder, which is removed unless it is given a name.
#[derive(Debug)]
pub(super) struct Unfinished(PathBuf);

impl Unfinished {
    /// `make` must fail if the path exists.
    pub fn new<T>(
        folder: &Path,
        make: impl FnMut(&Path) -> io::Result<T>,
    ) -> io::Result<(Self, T)> {
        let mut list = list();
        let made: NamedTempFile<T> = tempfile::Builder::new()
            .prefix(".quartile-")
            .disable_cleanup(true)
            .make_in(folder, make)?;
        let (made, path) = made.into_parts();
        list.push(path.to_path_buf());
        Ok((Self(path.to_path_buf()), made))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn rename(self, target: &Path) -> io::Result<()> {
        // An interrupt must not be half-way through removing it.
        let _list = list();
        fs::rename(&self.0, target)
    }

    /// Moves these files of a folder to the same places in another. An interrupt waits until all have gone.
    pub fn move_files(self, files: &[PathBuf], target: &Path) -> io::Result<()> {
        let _list = list();
        let mut moves = files
            .iter()
            .map(|file| (self.0.join(file), target.join(file)));
        moves.try_for_each(|(from, to)| fs::rename(from, to))
    }

    /// No more can be made or named while `end` runs.
    pub fn discard_all_then(end: impl FnOnce()) {
        // An allocation that failed may have been this thread's own, with the list in its hands.
        const TRIES: usize = 200;
        for _ in 0..TRIES {
            if let Ok(list) = UNFINISHED.try_lock() {
                list.iter().for_each(|path| remove(path));
                return end();
            }
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        end();
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        remove(&self.0);
        list().retain(|path| *path != self.0);
    }
}
