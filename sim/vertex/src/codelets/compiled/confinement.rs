//! What the compiler may read.
//!
//! Where the kernel has Landlock, it can open nothing but the allowed folders and its own installation. On every system,
//! the files that it would read are [listed](super::survey) and checked first, and no assembly reaches the assembler,
//! whose directives read files that no list shows.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

/// Where a compiler's own programs and libraries can be.
fn installation(clang: &Path) -> Vec<PathBuf> {
    const OF_THE_SYSTEM: [&str; 9] = [
        "/dev/null",
        "/etc/ld.so.cache",
        "/bin",
        "/lib",
        "/lib64",
        "/usr/bin",
        "/usr/lib",
        "/usr/lib64",
        "/nix/store",
    ];
    let mut paths = Vec::from(OF_THE_SYSTEM.map(PathBuf::from));
    let program = clang.canonicalize().unwrap_or_else(|_| clang.into());
    if let Some(prefix) = program.ancestors().nth(2) {
        paths.extend(["bin", "lib", "lib64"].map(|name| prefix.join(name)));
    }
    paths.push(program);
    paths.extend(std::env::split_paths(
        &std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default(),
    ));
    paths
}

#[cfg(target_os = "linux")]
fn confine_this_thread(readable: &[PathBuf]) -> io::Result<()> {
    use landlock::{AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

    let confine = || {
        Ruleset::default()
            .handle_access(AccessFs::ReadFile)?
            .create()?
            .add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?
            .restrict_self()
    };
    confine().map(drop).map_err(io::Error::other)
}

#[cfg(not(target_os = "linux"))]
fn confine_this_thread(_: &[PathBuf]) -> io::Result<()> {
    Ok(())
}

/// Starts a compiler that can read these folders, and its own installation.
pub(super) fn spawn(command: &mut Command, folders: &[PathBuf]) -> io::Result<Child> {
    let mut readable = installation(Path::new(command.get_program()));
    readable.extend_from_slice(folders);
    // Confinement is for good, and passes from a thread to its children, so it gets a thread of its own.
    std::thread::scope(|scope| {
        let start = || confine_this_thread(&readable).and_then(|()| command.spawn());
        let thread = std::thread::Builder::new().spawn_scoped(scope, start)?;
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// The file that clang says it was not allowed to open.
pub(super) fn denied_file(errors: &str) -> Option<&Path> {
    errors.lines().find_map(|line| {
        let (_, rest) = line.split_once("cannot open file '")?;
        rest.strip_suffix("': Permission denied").map(Path::new)
    })
}

/// Whether a module of LLVM's text has any assembly. An empty `asm`, which only orders memory, is none.
pub(super) fn has_assembly(module: &str) -> bool {
    // Quotes within a string are escaped as `\22`, so code and strings alternate.
    module.lines().any(|line| {
        let pieces: Vec<_> = line.split('"').collect();
        pieces.as_chunks().0.iter().any(|[code, string]| {
            code.split_whitespace().any(|word| word == "asm") && !string.trim().is_empty()
        })
    })
}
