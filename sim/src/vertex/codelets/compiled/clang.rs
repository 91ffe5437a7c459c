//! Running the system's clang.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::{Request, headers};
use crate::vertex::codelets::{Branch, Checks, folders};

const TIME_LIMIT: Duration = Duration::from_secs(120);
pub(super) const STACK_BYTES: usize = 256 << 10;
pub(super) const MEMORY_BYTES: usize = 16 << 20;

/// Without `-fnative-half-type`, arithmetic on vectors of `half` is silently done on their bits. Without
/// `-fno-finite-loops` an endless loop may be deleted, and without `--stack-first` the stack overflows into data.
/// Variables start with a pattern, so that one that is not initialised does not show which thread ran it.
/// Interleaving shares each loop's look at the clock among four vectors.
pub(super) const FLAGS: &str = "--target=wasm32-wasi -x c++ -std=c++17 -O2 -gline-tables-only -msimd128 \
    -mllvm -force-vector-interleave=4 \
    -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-strict-aliasing -fno-finite-loops -ffp-contract=off \
    -mnontrapping-fptoint -ftrivial-auto-var-init=pattern -fno-access-control \
    -Xclang -fnative-half-type -Xclang -fnative-half-arguments-and-returns -D__POPC__ \
    -Wno-everything -Werror=c23-extensions -fno-caret-diagnostics -fno-color-diagnostics -ferror-limit=3 \
    -mexec-model=reactor -Wl,--stack-first -Wl,--fatal-warnings";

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
    /// The source, and what it included from the user's folders.
    pub files: Vec<PathBuf>,
    pub is_for_ipu: bool,
}

/// What one run of clang said.
struct Said {
    succeeded: bool,
    output: String,
    errors: String,
}

struct Job<'a> {
    clang: &'a Path,
    request: &'a Request,
    scratch: PathBuf,
}

pub(super) fn compile(clang: &Path, request: &Request) -> Result<Output, Failure> {
    let scratch = tempfile::tempdir()?;
    let job = Job {
        clang,
        request,
        scratch: scratch.path().canonicalize()?,
    };
    headers::write_all(&job.scratch)?;
    fs::write(job.scratch.join("glue.cpp"), &request.glue)?;
    fs::write(job.scratch.join("trial.cpp"), "#include <cmath>\n")?;

    let branches: &[bool] = match request.branch {
        Branch::Auto => &[false, true],
        Branch::Plain => &[false],
        Branch::Ipu => &[true],
    };
    let system_folders = job.system_folders()?;
    let mut complaints = Vec::new();
    for &is_for_ipu in branches {
        let said = job.build(is_for_ipu)?;
        // Nothing that clang said is shown until it is known to have read only what it may.
        let files = job.users_files(&system_folders)?;
        if said.succeeded {
            let wasm = fs::read(job.scratch.join("vertex.wasm"))?;
            return Ok(Output {
                wasm,
                layouts: said.output,
                files,
                is_for_ipu,
            });
        }
        complaints.push(job.complaint(&said.errors));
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

impl Job<'_> {
    fn command(&self) -> Command {
        let mut command = Command::new(self.clang);
        for variable in ["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH"] {
            command.env_remove(variable);
        }
        command.args(FLAGS.split_whitespace()).stdin(Stdio::null());
        command.arg(format!(
            "-Wl,-z,stack-size={STACK_BYTES},--max-memory={MEMORY_BYTES}"
        ));
        command.arg("-o").arg(self.scratch.join("vertex.wasm"));
        command
    }

    fn run(&self, command: &mut Command) -> Result<Said, Failure> {
        let [output, errors] = ["output", "errors"].map(|name| self.scratch.join(name));
        command
            .stdout(File::create(&output)?)
            .stderr(File::create(&errors)?);
        let mut child = command.spawn().map_err(|error| {
            no_toolchain(format!("{} does not start: {error}", self.clang.display()))
        })?;
        let start = Instant::now();
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if start.elapsed() < TIME_LIMIT => {
                    std::thread::sleep(Duration::from_millis(5))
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
    fn system_folders(&self) -> Result<Vec<PathBuf>, Failure> {
        let said = self.run(self.command().arg("-v").arg(self.scratch.join("trial.cpp")))?;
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

    fn build(&self, is_for_ipu: bool) -> Result<Said, Failure> {
        let mut command = self.command();
        if is_for_ipu {
            command.args(["-D__IPU__", "-D__IPU_ARCH_VERSION__=2"]);
        }
        if self.request.checks != Checks::Fast {
            command.arg("-DQUARTILE_CHECK_INDICES");
        }
        if self.request.checks == Checks::All {
            command.args(TRACING.split_whitespace());
        }
        for folder in [&self.scratch].into_iter().chain(&self.request.folders.0) {
            command.arg("-I").arg(folder);
        }
        command.args([
            "-Xclang",
            "-fdump-record-layouts",
            "-Xclang",
            "-sys-header-deps",
        ]);
        let included = self.scratch.join("included");
        File::create(&included)?;
        command
            .args(["-Xclang", "-header-include-file", "-Xclang"])
            .arg(included);
        command
            .arg("-include")
            .arg(self.scratch.join("quartile/glue.hpp"));
        command.arg("-include").arg(&self.request.source);
        self.run(command.arg(self.scratch.join("glue.cpp")))
    }

    fn users_files(&self, system_folders: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
        let mut files = vec![self.request.source.clone()];
        for line in fs::read_to_string(self.scratch.join("included"))?.lines() {
            // The list has the escapes of a C string.
            let spelt = PathBuf::from(line.replace("\\\"", "\"").replace("\\\\", "\\"));
            let file = spelt.canonicalize()?;
            if self.request.folders.relative(&file).is_some() && !file.starts_with(&self.scratch) {
                files.push(spelt);
            } else if ![&self.scratch]
                .into_iter()
                .chain(system_folders)
                .any(|folder| file.starts_with(folder))
            {
                return Err(Failure::Refused(format!(
                    "an include of {}: {}",
                    self.request.file(),
                    folders::outside(&file)
                )));
            }
        }
        files.sort();
        files.dedup();
        Ok(files)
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
        if SIGNS_OF_ASSEMBLY.iter().any(|sign| errors.contains(sign)) {
            complaint +=
                ". IPU assembly cannot be simulated: add a C++ branch under `#ifndef __IPU__`";
        }
        complaint
    }
}
