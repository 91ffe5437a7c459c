//! Compiled code on disk.

#![allow(unsafe_code)]

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmtime::{Engine, Module};

use super::{Digest, Request, build, clang, digest, headers, llvm};

/// What is known of a module besides its code.
#[derive(Serialize, Deserialize)]
pub(super) struct Facts {
    pub inputs: build::Inputs,
    /// Each member of the class, and its type.
    pub members: Vec<(String, String)>,
    pub is_for_ipu: bool,
    /// Whether the user's files have a branch for the chip.
    pub has_branches: bool,
    /// Whether they have `volatile` data, which is how workers wait for one another.
    pub has_volatile: bool,
    /// The most that they declare with `DEF_STACK_USAGE`.
    pub stack_bytes: u32,
    pub counters: Vec<crate::Counter>,
}

/// The place of one request's code. A file is a checksum, a line of facts and the code.
pub(super) struct Entry(Option<PathBuf>);

fn folder() -> Option<PathBuf> {
    let variable = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let shared =
        || variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Some(
        variable("QUARTILE_CACHE")
            .or_else(|| Some(shared()?.join("quartile")))?
            .join("codelets"),
    )
}

fn remove_old_entries(folder: &Path) {
    const LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().len() == 2 * size_of::<Digest>();
        let age = entry
            .metadata()
            .ok()
            .and_then(|file| file.modified().ok()?.elapsed().ok());
        if is_ours && age > Some(LIFETIME) {
            // Another process may have removed it first.
            let _ = fs::remove_file(entry.path());
        }
    }
}

impl Entry {
    pub fn of(request: &Request, clang: &Path) -> Self {
        // To ask the compiler its version would take longer than all the rest of a cached start.
        let stamp = fs::metadata(clang)
            .ok()
            .map(|file| (file.len(), file.modified().ok()));
        let ours = (
            env!("CARGO_PKG_VERSION"),
            clang::FLAGS,
            clang::LINKING,
            clang::PRICING,
            clang::VECTORISING,
            llvm::SOURCES,
            headers::HEADERS,
        );
        let key = digest(format!(
            "{request:?} {clang:?} {:?} {stamp:?} {ours:?}",
            clang.canonicalize().ok()
        ));
        let name: String = key.iter().map(|byte| format!("{byte:02x}")).collect();
        Self(folder().map(|folder| folder.join(name)))
    }

    /// `None` if there is no entry, or it is damaged or for another processor.
    pub fn load(&self, engine: &Engine) -> Option<(Facts, Module)> {
        let bytes = fs::read(self.0.as_ref()?).ok()?;
        let (checksum, contents) = bytes.split_first_chunk()?;
        if *checksum != digest(contents) {
            return None;
        }
        let (facts, code) = contents.split_at(memchr::memchr(b'\n', contents)? + 1);
        let facts: Facts = serde_json::from_slice(facts).ok()?;
        // SAFETY: these are the bytes that `store` had from `Module::serialize`: the checksum shows them to be whole,
        // and they are in the user's own cache. Wasmtime refuses those of another version or configuration.
        let module = unsafe { Module::deserialize(engine, code) }.ok()?;
        Some((facts, module))
    }

    /// A cache that cannot be written only makes the next start slower.
    pub fn store(&self, facts: &Facts, module: &Module) -> Option<()> {
        let path = self.0.as_ref()?;
        let contents = [
            serde_json::to_vec(facts).ok()?,
            vec![b'\n'],
            module.serialize().ok()?,
        ]
        .concat();
        let folder = path.parent()?;
        fs::create_dir_all(folder).ok()?;
        remove_old_entries(folder);
        let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
        file.write_all(&[&digest(&contents), &contents[..]].concat())
            .ok()?;
        file.persist(path).ok().map(drop)
    }
}
