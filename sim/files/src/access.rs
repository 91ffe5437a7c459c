//! Who may read an output, from the moment that it exists. Only Unix has such modes.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io;
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// The bits that say who may read, write and execute.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(unix), allow(dead_code))]
pub(super) struct Mode(u32);

impl Mode {
    /// What the umask leaves.
    pub const USUAL: Self = Self(0o666);
    pub const PRIVATE: Self = Self(0o600);

    /// For a new file with the same secrets as this one, which its owner can write.
    pub fn no_wider_than(source: &Path) -> Self {
        #[cfg(unix)]
        if let Ok(source) = fs::metadata(source) {
            return Self(source.mode() & Self::USUAL.0 | Self::PRIVATE.0);
        }
        Self::USUAL
    }

    pub fn create_file(self, path: &Path) -> io::Result<File> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        options.mode(self.0);
        options.read(true).write(true).create_new(true).open(path)
    }
}

pub(super) fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.create(path)
}

/// Gives a copy the mode of its original, without set-user-ID. A folder stays open to its owner.
pub(super) fn give_mode(path: &Path, original: &Metadata) -> io::Result<()> {
    let mut permissions = original.permissions();
    #[cfg(unix)]
    permissions.set_mode(original.mode() & 0o777 | if original.is_dir() { 0o700 } else { 0 });
    fs::set_permissions(path, permissions)
}

/// Readies a file or a folder to take another's place.
pub(super) fn inherit(path: &Path, replaced: &Metadata) -> io::Result<()> {
    // Only root may give a file away, and others only to their own groups.
    #[cfg(unix)]
    for owner in [None, Some(replaced.uid())] {
        let _ = std::os::unix::fs::chown(path, owner, Some(replaced.gid()));
    }
    fs::set_permissions(path, replaced.permissions())
}
