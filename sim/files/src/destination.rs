//! Where a path really leads, and whether two lead to one file.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::ensure;

/// What writing to a path means.
#[derive(Debug)]
pub(super) enum Destination {
    /// A regular file or a folder, which may not exist yet, with all links followed.
    Entry(PathBuf),
    /// This process's own streams are written through, as it will write more to them.
    Stdout,
    Stderr,
    /// A device, a pipe, or any other descriptor that is open. It is appended to.
    Stream,
}

/// Where Linux and the BSDs name a process's open files.
fn holds_descriptors(folder: &Path) -> bool {
    folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"))
}

impl Destination {
    pub fn of(path: &Path) -> io::Result<Self> {
        const MOST_LINKS: usize = 40;
        if let Ok(metadata) = fs::metadata(path) {
            if is_behind(&metadata, "/dev/stdout") {
                return Ok(Self::Stdout);
            } else if is_behind(&metadata, "/dev/stderr") {
                return Ok(Self::Stderr);
            } else if !metadata.is_file() && !metadata.is_dir() {
                return Ok(Self::Stream);
            }
        }
        // One link at a time, as the last may lead to nothing yet.
        let mut path = std::path::absolute(path)?;
        for _ in 0..MOST_LINKS {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
                return fs::canonicalize(path).map(Self::Entry);
            };
            let folder = fs::canonicalize(folder)?;
            if holds_descriptors(&folder) {
                return Ok(Self::Stream);
            }
            match fs::read_link(folder.join(name)) {
                Ok(target) => path = folder.join(target),
                Err(_) => return Ok(Self::Entry(folder.join(name))),
            }
        }
        Err(io::Error::other("too many levels of symbolic links"))
    }
}

fn is_behind(metadata: &Metadata, path: impl AsRef<Path>) -> bool {
    let identity = identity(metadata);
    identity.is_some() && fs::metadata(path).is_ok_and(|other| self::identity(&other) == identity)
}

#[cfg(unix)]
fn identity(metadata: &Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    Some((metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
fn identity(_: &Metadata) -> Option<(u64, u64)> {
    None
}

/// Whether two paths are one regular file, or would be once it is made.
fn are_one_file(a: &Path, b: &Path) -> bool {
    match (Destination::of(a), Destination::of(b)) {
        (Ok(Destination::Entry(a)), Ok(Destination::Entry(b))) if a == b => true,
        _ => fs::metadata(a).is_ok_and(|metadata| metadata.is_file() && is_behind(&metadata, b)),
    }
}

/// Fails if two outputs are one file, or if one would replace a file that must be kept, under any spelling or link.
/// Each path comes with what the user calls it, such as `--report`. Outputs may share an open stream.
#[doc(hidden)]
pub fn check_outputs(outputs: &[(&str, &Path)], kept: &[(&str, &Path)]) -> Result<()> {
    let replaces = |path| matches!(Destination::of(path), Ok(Destination::Entry(_)));
    for (index, &(name, path)) in outputs.iter().enumerate() {
        for &(other_name, other) in &outputs[..index] {
            let clash = (replaces(path) || replaces(other)) && are_one_file(path, other);
            ensure!(
                !clash,
                "{other_name} and {name} are the same file, {}",
                path.display()
            );
        }
        // A file that is not there yet replaces nothing, and there can be thousands to keep.
        for &(other_name, other) in kept.iter().filter(|_| path.exists()) {
            ensure!(
                !are_one_file(path, other),
                "{name} would replace {other_name}, {}; --overwrite allows that",
                other.display()
            );
        }
    }
    Ok(())
}
