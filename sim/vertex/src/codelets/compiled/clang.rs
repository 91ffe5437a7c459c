//! Running the system's clang.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::survey::{self, Survey};
use super::{Request, confinement, headers};
use crate::codelets::{Branch, Checks};

const TIME_LIMIT: Duration = Duration::from_secs(120);
const OPTIMISED: &str = "vertex.ll";
const WASM: &str = "vertex.wasm";
const NO_ASSEMBLY: &str =
    "IPU assembly cannot be simulated: add a C++ branch under `#ifndef __IPU__`";
pub(super) const STACK_BYTES: usize = 256 << 10;
pub(super) const MEMORY_BYTES: usize = 16 << 20;

/// Without `-fnative-half-type`, arithmetic on vectors of `half` is silently done on their bits. Without
/// `-fno-finite-loops` an endless loop may be deleted.
/// Variables start with a pattern, so that one that is not initialised does not show which thread ran it.
/// Interleaving shares each loop's look at the clock among four vectors.
pub(super) const FLAGS: &str = "--target=wasm32-wasi -std=c++17 -O2 -gline-tables-only -msimd128 \
    -mllvm -force-vector-interleave=4 \
    -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-strict-aliasing -fno-finite-loops -ffp-contract=off \
    -mnontrapping-fptoint -ftrivial-auto-var-init=pattern -fno-access-control \
    -Xclang -fnative-half-type -Xclang -fnative-half-arguments-and-returns -D__POPC__ \
    -Wno-everything -fno-caret-diagnostics -fno-color-diagnostics -ferror-limit=3";

/// Without `--stack-first`, the stack overflows into data.
pub(super) const LINKING: &str = "-mexec-model=reactor -Wl,--stack-first -Wl,--fatal-warnings";

/// clang adds the calls that report stores after its own inlining, so only the linker can inline them.
pub(super) const TRACING: &str = "-DQUARTILE_TRACE_STORES -flto -mno-bulk-memory -fno-vectorize -fno-slp-vectorize \
    -Xclang -fsanitize-coverage-type=1 -Xclang -fsanitize-coverage-trace-stores";

#[derive(Clone, Debug)]
pub(super) enum Failure {
    /// With the command that mends it.
    NoToolchain(String),
    Refused(String),
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Refused(format!("cannot compile: {error}"))
    }
}

fn no_toolchain(problem: impl std::fmt::Display) -> Failure {
    let install = "sudo apt-get install clang-19 lld-19 wasi-libc libc++-19-dev-wasm32 libclang-rt-19-dev-wasm32";
    Failure::NoToolchain(format!(
        "C++ vertices need a clang that can build for wasm32-wasi, but {problem}; on Debian, run `{install}`, or name one in QUARTILE_CLANG"
    ))
}

/// The one that `QUARTILE_CLANG` names, or else the best on the path.
pub(super) fn find() -> Result<PathBuf, Failure> {
    let names = match std::env::var_os("QUARTILE_CLANG") {
        Some(named) => vec![PathBuf::from(named)],
        None => ["-19", "", "-21", "-20", "-18", "-17", "-16", "-15", "-14"]
            .map(|version| format!("clang++{version}{}", std::env::consts::EXE_SUFFIX).into())
            .into(),
    };
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places = |name: &PathBuf| match name.components().count() {
        1 => std::env::split_paths(&path)
            .map(|folder| folder.join(name))
            .collect(),
        _ => vec![name.clone()],
    };
    let found = names.iter().flat_map(places).find(|place| place.is_file());
    found.ok_or_else(|| no_toolchain("none was found"))
}

pub(super) struct Output {
    pub wasm: Vec<u8>,
    /// clang's account of each class's members.
    pub layouts: String,
    pub is_for_ipu: bool,
    pub inputs: Inputs,
}

impl Output {
    /// clang's dump of every declaration whose name starts so.
    pub fn declarations(
        &self,
        clang: &Path,
        request: &Request,
        name: &str,
    ) -> Result<String, Failure> {
        let mut job = Job::new(clang, request)?;
        job.system_folders.clone_from(&self.inputs.system_folders);
        let mut command = job.command_on_source("unused", self.is_for_ipu);
        command.args(["-fsyntax-only", "-Xclang", "-ast-dump", "-Xclang"]);
        command.arg(format!("-ast-dump-filter=::{name}"));
        let said = job.run(&mut command, Trust::Confined)?;
        match said.succeeded {
            true => Ok(said.output),
            false => Err(Failure::Refused(job.complaint(&said.errors))),
        }
    }
}

/// All that went into a compilation.
#[derive(Serialize, Deserialize)]
pub(super) struct Inputs {
    system_folders: Vec<PathBuf>,
    /// One for each branch that was tried. The last is the one that compiled.
    pub surveys: Vec<Survey>,
}

impl Inputs {
    /// Asks clang again, as a new file can shadow an old one, or answer `__has_include`.
    pub fn are_unchanged(&self, clang: &Path, request: &Request) -> bool {
        let Ok(mut job) = Job::new(clang, request) else {
            return false;
        };
        job.system_folders.clone_from(&self.system_folders);
        let is_same = |old: &Survey| job.survey(old.is_for_ipu).is_ok_and(|new| new == *old);
        self.surveys.iter().all(is_same)
    }
}

/// What one run of clang said.
struct Said {
    succeeded: bool,
    output: String,
    errors: String,
}

/// Whether a run of clang sees the user's text.
#[derive(Clone, Copy)]
enum Trust {
    Confined,
    Free,
}

struct Job<'a> {
    clang: &'a Path,
    request: &'a Request,
    /// Holds quartile's headers and what clang writes.
    scratch: PathBuf,
    _removal: TempDir,
    system_folders: Vec<PathBuf>,
}

pub(super) fn compile(clang: &Path, request: &Request) -> Result<Output, Failure> {
    let mut job = Job::new(clang, request)?;
    job.system_folders = job.find_system_folders()?;
    let branches: &[bool] = match request.branch {
        Branch::Auto => &[false, true],
        Branch::Plain => &[false],
        Branch::Ipu => &[true],
    };
    let mut surveys = Vec::new();
    let mut complaints = Vec::new();
    for &is_for_ipu in branches {
        surveys.push(job.survey(is_for_ipu)?);
        match job.build(is_for_ipu)? {
            Ok(layouts) => {
                return Ok(Output {
                    wasm: fs::read(job.scratch.join(WASM))?,
                    layouts,
                    is_for_ipu,
                    inputs: Inputs {
                        system_folders: job.system_folders,
                        surveys,
                    },
                });
            }
            Err(complaint) => complaints.push(complaint),
        }
    }
    complaints.dedup();
    let file = request.file();
    Err(Failure::Refused(match &complaints[..] {
        [plain, ipu] => {
            format!("{file} does not compile. Without `__IPU__`: {plain}. With it: {ipu}")
        }
        _ => format!("{file} does not compile: {}", complaints.concat()),
    }))
}

impl<'a> Job<'a> {
    fn new(clang: &'a Path, request: &'a Request) -> Result<Self, Failure> {
        let folder = tempfile::tempdir()?;
        let scratch = folder.path().canonicalize()?;
        headers::write_all(&scratch)?;
        fs::write(scratch.join("glue.cpp"), &request.glue)?;
        Ok(Self {
            clang,
            request,
            scratch,
            _removal: folder,
            system_folders: Vec::new(),
        })
    }

    /// With the flags of every step.
    fn command(&self, output: &str) -> Command {
        let mut command = Command::new(self.clang);
        for variable in ["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH"] {
            command.env_remove(variable);
        }
        command.args(FLAGS.split_whitespace()).stdin(Stdio::null());
        if self.request.checks == Checks::All {
            command.args(TRACING.split_whitespace());
        }
        command.arg("-o").arg(self.scratch.join(output));
        command
    }

    fn command_to_link(&self) -> Command {
        let mut command = self.command(WASM);
        command.args(LINKING.split_whitespace());
        command.arg(format!(
            "-Wl,-z,stack-size={STACK_BYTES},--max-memory={MEMORY_BYTES}"
        ));
        command
    }

    /// With the user's source.
    fn command_on_source(&self, output: &str, is_for_ipu: bool) -> Command {
        let mut command = self.command(output);
        if is_for_ipu {
            command.args(["-D__IPU__", "-D__IPU_ARCH_VERSION__=2"]);
        }
        if self.request.checks != Checks::Fast {
            command.arg("-DQUARTILE_CHECK_INDICES");
        }
        for folder in [&self.scratch].into_iter().chain(&self.request.folders.0) {
            command.arg("-I").arg(folder);
        }
        for first in [
            &self.scratch.join("quartile/glue.hpp"),
            &self.request.source,
        ] {
            command.arg("-include").arg(first);
        }
        command.arg(self.scratch.join("glue.cpp"));
        command
    }

    fn run(&self, command: &mut Command, trust: Trust) -> Result<Said, Failure> {
        let [output, errors] = ["output", "errors"].map(|name| self.scratch.join(name));
        command
            .stdout(File::create(&output)?)
            .stderr(File::create(&errors)?);
        let started = match trust {
            Trust::Free => command.spawn(),
            Trust::Confined => {
                let own = std::slice::from_ref(&self.scratch);
                confinement::spawn(
                    command,
                    &[own, &self.request.folders.0, &self.system_folders].concat(),
                )
            }
        };
        let mut child = started.map_err(|error| {
            no_toolchain(format!("{} does not start: {error}", self.clang.display()))
        })?;
        let start = Instant::now();
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if start.elapsed() < TIME_LIMIT => {
                    std::thread::sleep(Duration::from_millis(2))
                }
                None => {
                    child.kill()?;
                    child.wait()?;
                    let file = self.request.file();
                    return Err(Failure::Refused(format!(
                        "{file} did not compile within {TIME_LIMIT:?}"
                    )));
                }
            }
        };
        let text = |path| fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Said {
            succeeded: status.success(),
            output: text(output)?,
            errors: text(errors)?,
        })
    }

    /// Builds next to nothing, which shows that the toolchain is whole and where its own headers are.
    fn find_system_folders(&self) -> Result<Vec<PathBuf>, Failure> {
        let trial = self.scratch.join("trial.cpp");
        fs::write(&trial, "#include <cmath>\n")?;
        let said = self.run(self.command_to_link().arg("-v").arg(trial), Trust::Free)?;
        if !said.succeeded {
            return Err(no_toolchain(format!(
                "{} says: {}",
                self.clang.display(),
                self.complaint(&said.errors)
            )));
        }
        let lines = said
            .errors
            .lines()
            .skip_while(|line| !line.starts_with("#include <"));
        let listed = lines.skip(1).map_while(|line| line.strip_prefix(' '));
        Ok(listed
            .filter_map(|folder| Path::new(folder).canonicalize().ok())
            .collect())
    }

    /// Nothing that clang says here is shown, as it may have read what it must not.
    fn survey(&self, is_for_ipu: bool) -> Result<Survey, Failure> {
        let mut command = self.command_on_source("unused", is_for_ipu);
        let said = self.run(command.args(["-M", "-MG", "-MF", "-"]), Trust::Confined)?;
        if let Some(file) = confinement::denied_file(&said.errors) {
            return Err(survey::outside(self.request, &file.canonicalize()?));
        }
        if said.output.is_empty() {
            let file = self.request.file();
            return Err(Failure::Refused(format!(
                "{} cannot list the includes of {file}",
                self.clang.display()
            )));
        }
        Survey::of_rule(
            &said.output,
            self.request,
            is_for_ipu,
            &self.scratch,
            &self.system_folders,
        )
    }

    /// Gives the layouts of the classes, or the complaint.
    fn build(&self, is_for_ipu: bool) -> Result<Result<String, String>, Failure> {
        let mut command = self.command_on_source(OPTIMISED, is_for_ipu);
        command.args(["-S", "-emit-llvm", "-Xclang", "-fdump-record-layouts"]);
        let compiled = self.run(&mut command, Trust::Confined)?;
        if !compiled.succeeded {
            return Ok(Err(self.complaint(&compiled.errors)));
        }
        let optimised = self.scratch.join(OPTIMISED);
        if confinement::has_assembly(&fs::read_to_string(&optimised)?) {
            return Ok(Err(format!("it has inline assembly. {NO_ASSEMBLY}")));
        }
        let mut command = self.command_to_link();
        command
            .args(["-Xclang", "-disable-llvm-passes"])
            .arg(optimised);
        let linked = self.run(&mut command, Trust::Free)?;
        Ok(if linked.succeeded {
            Ok(compiled.output)
        } else {
            Err(self.complaint(&linked.errors))
        })
    }

    /// clang's first errors, on one line and with short paths.
    fn complaint(&self, errors: &str) -> String {
        const MOST: usize = 3;
        const SIGNS_OF_ASSEMBLY: [&str; 4] = [
            "invalid instruction",
            "register name",
            "in asm",
            "inline asm",
        ];
        let shorten = |line: &str| {
            let folders = [&self.scratch].into_iter().chain(&self.request.folders.0);
            folders.fold(line.to_owned(), |line, folder| {
                line.replace(&*folder.join("").to_string_lossy(), "")
            })
        };
        let is_error = |line: &&str| {
            line.contains("error: ")
                && !line.contains("too many errors")
                && !line.contains("command failed")
        };
        let lines: Vec<_> = errors
            .lines()
            .filter(is_error)
            .take(MOST)
            .map(shorten)
            .collect();
        let mut complaint = if lines.is_empty() {
            "it failed, and gave no reason".into()
        } else {
            lines.join("; ")
        };
        if errors.contains("file not found") {
            complaint += ". Nothing is read outside the folders that `--codelets` allows";
        }
        if SIGNS_OF_ASSEMBLY.iter().any(|sign| errors.contains(sign)) {
            complaint += &format!(". {NO_ASSEMBLY}");
        }
        complaint
    }
}
