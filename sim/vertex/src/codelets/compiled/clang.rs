//! Running the system's clang.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::survey::{self, Survey};
use super::{Request, confinement, headers, llvm};
use crate::codelets::Checks;

const TIME_LIMIT: Duration = Duration::from_secs(120);
const TRANSLATED: &str = "translated.ll";
const WASM: &str = "vertex.wasm";
pub(super) const NO_ASSEMBLY: &str =
    "IPU assembly cannot be simulated: add a C++ branch under `#ifndef __IPU__`";
pub(super) const STACK_BYTES: usize = 256 << 10;
pub(super) const MEMORY_BYTES: usize = 16 << 20;

/// Without `-fnative-half-type`, arithmetic on vectors of `half` is silently done on their bits. Without
/// `-fno-finite-loops` an endless loop may be deleted.
/// Variables start with a pattern, so that one that is not initialised does not show which thread ran it.
pub(super) const FLAGS: &str = "--target=wasm32-wasi -std=c++17 -O2 -gline-tables-only -msimd128 \
    -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-strict-aliasing -fno-finite-loops -ffp-contract=off \
    -mnontrapping-fptoint -ftrivial-auto-var-init=pattern -fno-access-control \
    -Xclang -fnative-half-type -Xclang -fnative-half-arguments-and-returns -D__POPC__ \
    -Wno-everything -fno-caret-diagnostics -fno-color-diagnostics -ferror-limit=3";

/// For the first optimisation, which leaves loops as they are written.
pub(super) const PRICING: &str = "-fno-vectorize -fno-slp-vectorize -mllvm -unroll-runtime=false -mllvm -unroll-allow-partial=false";

/// For the second. Interleaving shares each loop's look at the clock among four vectors.
pub(super) const VECTORISING: &str = "-mllvm -force-vector-interleave=4";

/// Without `--stack-first`, the stack overflows into data.
pub(super) const LINKING: &str = "-mexec-model=reactor -Wl,--stack-first -Wl,--fatal-warnings";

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
        None => ["-19", "", "-21", "-20", "-18", "-17", "-16", "-15"]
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

/// One source, and how it is read.
#[derive(Clone, Copy)]
pub(super) struct Translation<'a> {
    pub source: &'a Path,
    pub is_for_ipu: bool,
    pub sets_assembly_aside: bool,
}

/// A source after its first optimisation.
pub(super) struct Translated {
    /// As LLVM's text.
    pub module: String,
    /// clang's account of each class's members.
    pub layouts: String,
}

/// A result, or the complaint of clang's that explains why there is none.
pub(super) type Attempt<T> = Result<Result<T, String>, Failure>;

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

pub(super) struct Job<'a> {
    clang: &'a Path,
    request: &'a Request,
    /// Holds quartile's headers and what clang writes.
    scratch: PathBuf,
    _removal: TempDir,
    pub system_folders: Vec<PathBuf>,
}

impl<'a> Job<'a> {
    pub fn new(clang: &'a Path, request: &'a Request) -> Result<Self, Failure> {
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
    fn command_on_source(&self, output: &str, translation: Translation) -> Command {
        let mut command = self.command(output);
        if self.request.checks == Checks::All {
            command.arg("-DQUARTILE_WATCH");
        }
        if translation.is_for_ipu {
            command.args(["-D__IPU__", "-D__IPU_ARCH_VERSION__=2"]);
        }
        if self.request.checks.has_indices() {
            command.arg("-DQUARTILE_CHECK_INDICES");
        }
        for folder in [&self.scratch].into_iter().chain(&self.request.folders.0) {
            command.arg("-I").arg(folder);
        }
        command
            .arg("-include")
            .arg(self.scratch.join("quartile/glue.hpp"));
        if translation.sets_assembly_aside {
            command
                .arg("-include")
                .arg(self.scratch.join("quartile/assembly.hpp"));
        }
        if translation.source == self.request.source {
            command
                .arg("-include")
                .arg(translation.source)
                .arg(self.scratch.join("glue.cpp"));
        } else {
            command.args(["-x", "c++"]).arg(translation.source);
        }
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
    pub fn find_system_folders(&self) -> Result<Vec<PathBuf>, Failure> {
        let trial = self.scratch.join("trial.cpp");
        fs::write(
            &trial,
            "#include <cmath>\nstatic_assert(__clang_major__ >= 15, \"it is older than 15\");\n",
        )?;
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
    pub fn survey(&self, source: &Path, is_for_ipu: bool) -> Result<Survey, Failure> {
        let translation = Translation {
            source,
            is_for_ipu,
            sets_assembly_aside: false,
        };
        let mut command = self.command_on_source("unused", translation);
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
            translation,
            &self.scratch,
            &self.system_folders,
        )
    }

    fn attempt(&self, command: &mut Command, trust: Trust) -> Attempt<String> {
        let said = self.run(command, trust)?;
        Ok(if said.succeeded {
            Ok(said.output)
        } else {
            Err(self.complaint(&said.errors))
        })
    }

    /// The source must have been surveyed.
    pub fn translate(&self, translation: Translation) -> Attempt<Translated> {
        let mut command = self.command_on_source(TRANSLATED, translation);
        command.args(PRICING.split_whitespace()).args([
            "-S",
            "-emit-llvm",
            "-Xclang",
            "-fdump-record-layouts",
        ]);
        let layouts = match self.attempt(&mut command, Trust::Confined)? {
            Ok(layouts) => layouts,
            Err(complaint) => return Ok(Err(complaint)),
        };
        let module = fs::read_to_string(self.scratch.join(TRANSLATED))?;
        Ok(match confinement::has_assembly(&module) {
            true => Err(format!("it has inline assembly. {NO_ASSEMBLY}")),
            false => Ok(Translated { module, layouts }),
        })
    }

    /// clang's dump of every declaration whose name starts so.
    pub fn declarations(&self, translation: Translation, name: &str) -> Attempt<String> {
        let mut command = self.command_on_source("unused", translation);
        command
            .args(["-fsyntax-only", "-Xclang", "-ast-dump", "-Xclang"])
            .arg(format!("-ast-dump-filter=::{name}"));
        self.attempt(&mut command, Trust::Confined)
    }

    /// Optimises modules for the host, and links them. The first must be the vertex's own.
    pub fn link(&self, modules: &[String]) -> Attempt<Vec<u8>> {
        let mut linker = self.command_to_link();
        linker.args(["-Xclang", "-disable-llvm-passes"]);
        for (index, module) in modules.iter().enumerate() {
            let name = format!("module{index}.ll");
            let (before, after) = (self.scratch.join(TRANSLATED), self.scratch.join(&name));
            fs::write(&before, module)?;
            let mut optimiser = self.command(&name);
            optimiser
                .args(VECTORISING.split_whitespace())
                .args(["-S", "-emit-llvm"])
                .arg(before);
            if let Err(complaint) = self.attempt(&mut optimiser, Trust::Free)? {
                return Ok(Err(complaint));
            }
            fs::write(
                &after,
                llvm::without_half_freezes(&fs::read_to_string(&after)?),
            )?;
            linker.arg(after);
        }
        match self.attempt(&mut linker, Trust::Free)? {
            Ok(_) => Ok(Ok(fs::read(self.scratch.join(WASM))?)),
            Err(complaint) => Ok(Err(complaint)),
        }
    }

    /// clang's first errors, on one line and with short paths.
    fn complaint(&self, errors: &str) -> String {
        const MOST: usize = 3;
        const SIGNS_OF_ASSEMBLY: [&str; 4] = [
            "invalid instruction",
            "register name",
            "in asm",
            "inline as",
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
        // The linker starts each line with a temporary file, and says the same for each call.
        let without_object = |line| {
            let line: &str = line;
            line.find("undefined symbol: ")
                .map_or(line, |start| &line[start..])
        };
        let mut lines: Vec<_> = errors
            .lines()
            .filter(is_error)
            .map(without_object)
            .map(shorten)
            .collect();
        lines.dedup();
        lines.truncate(MOST);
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
