//! The folders that the user has allowed, and the search for a source file in them.

use std::path::{Path, PathBuf};

use crate::{Error, Result};

const VARIABLE: &str = "QUARTILE_CODELETS";

/// Each is canonical.
#[derive(Clone, Debug, Default)]
pub(super) struct Folders(pub Vec<PathBuf>);

/// A path may come from any machine.
const SEPARATORS: [char; 2] = ['/', '\\'];

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(SEPARATORS).next().unwrap_or(path)
}

impl Folders {
    pub fn new(given: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let listed = std::env::var_os(VARIABLE).unwrap_or_default();
        let listed = std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty());
        let mut folders = Vec::new();
        for path in given
            .into_iter()
            .map(|path| path.as_ref().to_owned())
            .chain(listed)
        {
            match path.canonicalize() {
                Ok(folder) if folder.is_dir() => folders.push(folder),
                _ => {
                    return Err(Error::invalid(format!(
                        "{} is not a folder of C++ vertices: there is no such folder",
                        path.display()
                    )));
                }
            }
        }
        Ok(Self(folders))
    }

    /// A canonical path from the folder that holds it, if one does.
    pub fn relative<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        self.0
            .iter()
            .find_map(|folder| path.strip_prefix(folder).ok())
    }

    /// The very file that a path names. One that is from another machine is found by its ending.
    pub fn find(&self, path: &str) -> Result<Option<PathBuf>, String> {
        let exact = Path::new(path)
            .canonicalize()
            .ok()
            .filter(|file| file.is_file());
        match exact {
            Some(file) if self.relative(&file).is_some() => Ok(Some(file)),
            // To run a namesake in its place would be to run the wrong code.
            Some(file) if Path::new(path).is_absolute() => match self.find_by_ending(path)? {
                Some(_) => Err(outside(&file)),
                None => Ok(None),
            },
            _ => self.find_by_ending(path),
        }
    }

    /// Tries ever shorter endings of a path in each folder, down to the file's name.
    fn find_by_ending(&self, path: &str) -> Result<Option<PathBuf>, String> {
        const MOST_PARTS: usize = 16;
        let parts = path
            .rsplit(SEPARATORS)
            .filter(|part| !matches!(*part, "" | "."));
        let mut parts: Vec<_> = parts
            .take_while(|part| *part != ".." && !part.contains(':'))
            .take(MOST_PARTS)
            .collect();
        parts.reverse();
        for first in 0..parts.len() {
            let ending: PathBuf = parts[first..].iter().collect();
            let mut found = self
                .0
                .iter()
                .filter_map(|folder| folder.join(&ending).canonicalize().ok());
            if let Some(source) = found.find(|source| source.is_file()) {
                return match self.relative(&source) {
                    Some(_) => Ok(Some(source)),
                    None => Err(outside(&source)),
                };
            }
        }
        Ok(None)
    }

    /// Why a file was not found, and what to do.
    pub fn lack(&self, file: &str) -> String {
        let how = format!("`--codelets DIR`, `codelets=[DIR]` in Python, or {VARIABLE}");
        if self.0.is_empty() {
            return format!(
                "to compile and run its source, `{file}`, allow that file's folder with {how}"
            );
        }
        let folders: Vec<_> = self
            .0
            .iter()
            .map(|folder| folder.display().to_string())
            .collect();
        format!(
            "its source, `{file}`, is not in {}; add its folder with {how}",
            folders.join(" or ")
        )
    }
}

pub(super) fn outside(path: &Path) -> String {
    format!(
        "{} is outside the folders that `--codelets` allows; add its folder if it is to be read",
        path.display()
    )
}
