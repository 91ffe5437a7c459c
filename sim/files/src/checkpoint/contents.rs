//! The files of a model's folder, and which of its links may be followed.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::error::ensure;
use crate::{Error, Result};

/// These describe the old files, and can hold a second copy of them.
const LEFT_BEHIND: [&str; 2] = [".git", ".cache"];

/// Paths within the folder, in order.
#[derive(Default)]
pub(super) struct Contents {
    pub folders: Vec<PathBuf>,
    pub files: Vec<PathBuf>,
    /// Links that lead elsewhere. A downloaded model could aim one at any private file.
    pub links_out: Vec<PathBuf>,
}

/// Where a hub cache keeps the files that a snapshot links to: beside `snapshots`, and one level up for those that
/// several models share.
fn blob_stores(folder: &Path) -> Vec<PathBuf> {
    let is_snapshots = |path: &&Path| path.ends_with("snapshots");
    let model = folder.ancestors().find(is_snapshots).and_then(Path::parent);
    let owners = model
        .into_iter()
        .flat_map(|model| model.ancestors().take(2));
    owners.map(|owner| owner.join("blobs")).collect()
}

impl Contents {
    /// Folders that are outputs are passed over.
    pub fn of(folder: &Path, is_output: impl Fn(&Path) -> bool) -> Result<Self> {
        let root = folder.canonicalize().map_err(Error::io(folder))?;
        let stores = blob_stores(&root);
        let is_left_behind = |path: &Path| {
            path.iter()
                .any(|part| LEFT_BEHIND.iter().any(|name| part == *name))
        };
        let is_own = |target: &Path| {
            target
                .strip_prefix(&root)
                .is_ok_and(|inner| !is_left_behind(inner))
                || stores.iter().any(|store| target.starts_with(store))
        };

        let mut links_out = Vec::new();
        let is_wanted = |entry: &DirEntry| {
            let target = entry.path().canonicalize().ok();
            let relative = entry.path().strip_prefix(folder).unwrap_or(entry.path());
            if is_left_behind(relative) || is_output(entry.path()) {
                return false;
            }
            let is_own = target.is_some_and(|target| is_own(&target));
            if !is_own {
                links_out.push(relative.to_owned());
            }
            is_own
        };
        let mut contents = Self::default();
        let walk = WalkDir::new(folder)
            .min_depth(1)
            .follow_links(true)
            .sort_by_file_name();
        for entry in walk.into_iter().filter_entry(is_wanted) {
            let entry = entry.map_err(Error::invalid)?;
            let relative = entry.path().strip_prefix(folder).map_err(Error::invalid)?;
            if entry.file_type().is_dir() {
                contents.folders.push(relative.into());
                continue;
            }
            ensure!(
                entry.file_type().is_file(),
                "{} is neither a file nor a folder",
                entry.path().display()
            );
            contents.files.push(relative.into());
        }
        Ok(Self {
            links_out,
            ..contents
        })
    }

    pub fn leads_out(&self, relative: &Path) -> bool {
        self.links_out.iter().any(|link| relative.starts_with(link))
    }
}
