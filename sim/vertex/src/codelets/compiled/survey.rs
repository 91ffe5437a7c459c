//! The files that a compilation would read, from clang's preprocessor.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::clang::{Failure, Translation};
use super::{Digest, Request};
use crate::codelets::folders;

/// Two are equal only if clang would see the same text.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Survey {
    pub source: PathBuf,
    pub is_for_ipu: bool,
    /// The source, and what it takes in from the user's folders.
    pub users_files: Vec<PathBuf>,
    /// Of the name and contents of every file, the system's too.
    digest: Digest,
}

/// The names after the colon of a rule for `make`.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    const SPACE: &str = "\0";
    let (_, names) = rule.split_once(": ").unwrap_or_default();
    let names = names.replace("\\\n", " ").replace("\\ ", SPACE);
    let unescape = |name: &str| {
        name.replace(SPACE, " ")
            .replace("\\#", "#")
            .replace("$$", "$")
    };
    names
        .split([' ', '\n'])
        .filter(|name| !name.is_empty())
        .map(|name| unescape(name).into())
        .collect()
}

pub(super) fn outside(request: &Request, file: &Path) -> Failure {
    Failure::Refused(format!(
        "an include of {}: {}",
        request.file(),
        folders::outside(file)
    ))
}

impl Survey {
    /// Fails if the rule names a file that is not in the user's folders, in the system's or among quartile's headers.
    pub fn of_rule(
        rule: &str,
        request: &Request,
        Translation {
            source, is_for_ipu, ..
        }: Translation,
        own_headers: &Path,
        system_folders: &[PathBuf],
    ) -> Result<Self, Failure> {
        let mut users_files = Vec::new();
        let mut digest = Sha256::new();
        for spelt in prerequisites(rule) {
            // A header that is missing is listed as it was written.
            let found = spelt.canonicalize().ok().filter(|_| spelt.is_absolute());
            if found
                .as_ref()
                .is_some_and(|file| file.starts_with(own_headers))
            {
                continue;
            }
            digest.update(format!("{spelt:?}"));
            let Some(file) = found else { continue };
            if request.folders.relative(&file).is_some() {
                users_files.push(spelt);
            } else if !system_folders.iter().any(|folder| file.starts_with(folder)) {
                return Err(outside(request, &file));
            }
            digest.update(super::digest(fs::read(file)?));
        }
        Ok(Self {
            source: source.into(),
            is_for_ipu,
            users_files,
            digest: digest.finalize().into(),
        })
    }
}
