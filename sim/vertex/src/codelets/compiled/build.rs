//! From a request to WebAssembly: which branch of the source compiles, and which other sources it needs.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Request;
use super::clang::{Attempt, Failure, Job, NO_ASSEMBLY, Translated, Translation};
use super::llvm::{self, Probes};
use super::survey::Survey;
use crate::Counter;
use crate::codelets::{Branch, Checks, Costs};

/// How many of the sources beside a vertex's own are searched for what that one lacks.
const MOST_NEIGHBOURS: usize = 64;

pub(super) struct Output {
    pub wasm: Vec<u8>,
    pub counters: Vec<Counter>,
    /// clang's account of each class's members.
    pub layouts: String,
    pub is_for_ipu: bool,
    sets_assembly_aside: bool,
    pub inputs: Inputs,
}

/// All that went into a compilation.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Inputs {
    system_folders: Vec<PathBuf>,
    /// One for each source and branch that was tried.
    pub surveys: Vec<Survey>,
}

impl Inputs {
    fn job<'a>(&self, clang: &'a Path, request: &'a Request) -> Result<Job<'a>, Failure> {
        let mut job = Job::new(clang, request)?;
        job.system_folders.clone_from(&self.system_folders);
        Ok(job)
    }

    /// Asks clang again, as a new file can shadow an old one, or answer `__has_include`.
    pub fn are_unchanged(&self, clang: &Path, request: &Request) -> bool {
        let Ok(job) = self.job(clang, request) else {
            return false;
        };
        self.surveys.iter().all(|old| {
            job.survey(&old.source, old.is_for_ipu)
                .is_ok_and(|new| new == *old)
        })
    }
}

impl Output {
    /// clang's dump of every declaration whose name starts so.
    pub fn declarations(
        &self,
        clang: &Path,
        request: &Request,
        name: &str,
    ) -> Result<String, Failure> {
        let translation = Translation {
            source: &request.source,
            is_for_ipu: self.is_for_ipu,
            sets_assembly_aside: self.sets_assembly_aside,
        };
        self.inputs
            .job(clang, request)?
            .declarations(translation, name)?
            .map_err(Failure::Refused)
    }
}

pub(super) fn compile(clang: &Path, request: &Request) -> Result<Output, Failure> {
    let mut job = Job::new(clang, request)?;
    job.system_folders = job.find_system_folders()?;
    let branches: &[bool] = match request.branch {
        Branch::Auto => &[false, true],
        Branch::Plain => &[false],
        Branch::Ipu => &[true],
    };
    let mut build = Build {
        job,
        request,
        surveys: Vec::new(),
    };
    let mut complaints = Vec::new();
    for &is_for_ipu in branches {
        match build.branch(is_for_ipu)? {
            Ok(output) => {
                return Ok(Output {
                    inputs: Inputs {
                        system_folders: build.job.system_folders,
                        surveys: build.surveys,
                    },
                    ..output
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

struct Build<'a> {
    job: Job<'a>,
    request: &'a Request,
    surveys: Vec<Survey>,
}

/// Another source, which may define what the vertex's own only declares.
struct Neighbour {
    survey: Survey,
    module: String,
}

impl Build<'_> {
    /// Also says whether assembly had to be set aside. If that does not help, the first complaint is the clearer.
    fn translate(&self, source: &Path, is_for_ipu: bool) -> Attempt<(Translated, bool)> {
        let with = |sets_assembly_aside| {
            self.job.translate(Translation {
                source,
                is_for_ipu,
                sets_assembly_aside,
            })
        };
        Ok(match with(false)? {
            Err(complaint) if complaint.contains(NO_ASSEMBLY) => {
                with(true)?.map(|own| (own, true)).or(Err(complaint))
            }
            outcome => outcome.map(|own| (own, false)),
        })
    }

    fn branch(&mut self, is_for_ipu: bool) -> Attempt<Output> {
        let survey = self.job.survey(&self.request.source, is_for_ipu)?;
        let files = survey.users_files.clone();
        self.surveys.push(survey);
        let (Translated { module, layouts }, sets_assembly_aside) =
            match self.translate(&self.request.source, is_for_ipu)? {
                Ok(translated) => translated,
                Err(complaint) => return Ok(Err(complaint)),
            };
        let mut linked = self.link(&[&module])?;
        if linked.as_ref().is_err_and(|complaint| {
            complaint.contains("undefined symbol") && !complaint.contains(NO_ASSEMBLY)
        }) {
            let others = match needed(&module, self.neighbours(&files, is_for_ipu)) {
                Ok(others) => others,
                Err(complaint) => return Ok(Err(complaint)),
            };
            let modules: Vec<_> = [&module]
                .into_iter()
                .chain(others.iter().map(|other| &other.module))
                .collect();
            linked = self.link(&modules)?;
            self.surveys
                .extend(others.into_iter().map(|other| other.survey));
        }
        Ok(linked.map(|(wasm, counters)| Output {
            wasm,
            counters,
            layouts,
            is_for_ipu,
            sets_assembly_aside,
            inputs: Inputs::default(),
        }))
    }

    fn link(&self, modules: &[&String]) -> Attempt<(Vec<u8>, Vec<Counter>)> {
        let probes = Probes {
            counts: self.request.costs == Costs::Counted,
            watches: self.request.checks == Checks::All,
        };
        let mut counters = Vec::new();
        let modules: Vec<_> = modules
            .iter()
            .map(|module| llvm::instrumented(module, &self.request.folders, probes, &mut counters))
            .collect();
        Ok(self.job.link(&modules)?.map(|wasm| (wasm, counters)))
    }

    /// The sources that compile, of those in the folders of these files. One that is named as a header is comes first.
    fn neighbours(&self, files: &[PathBuf], is_for_ipu: bool) -> Vec<Neighbour> {
        let files: BTreeSet<_> = files
            .iter()
            .filter_map(|file| file.canonicalize().ok())
            .collect();
        let folders: BTreeSet<_> = files.iter().filter_map(|file| file.parent()).collect();
        let entries = folders
            .into_iter()
            .flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
        let is_source = |path: &PathBuf| {
            let is_cpp = path.extension().is_some_and(|extension| {
                ["cpp", "cc", "cxx"]
                    .map(Into::into)
                    .contains(&extension.to_string_lossy())
            });
            is_cpp && !files.contains(path) && self.request.folders.relative(path).is_some()
        };
        let mut sources: Vec<_> = entries
            .filter_map(|entry| entry.path().canonicalize().ok())
            .filter(is_source)
            .collect();
        sources.sort_by_key(|source| {
            (
                !files
                    .iter()
                    .any(|file| file.file_stem() == source.file_stem()),
                source.clone(),
            )
        });
        let neighbour = |source: &PathBuf| {
            let survey = self.job.survey(source, is_for_ipu).ok()?;
            Some(Neighbour {
                survey,
                module: self.translate(source, is_for_ipu).ok()?.ok()?.0.module,
            })
        };
        sources
            .iter()
            .take(MOST_NEIGHBOURS)
            .filter_map(neighbour)
            .collect()
    }
}

/// Those that define what a module lacks, and what they lack in turn. To guess between two would be to run the wrong code.
fn needed(module: &str, neighbours: Vec<Neighbour>) -> Result<Vec<Neighbour>, String> {
    let mut definers = HashMap::<_, Vec<usize>>::new();
    for (index, neighbour) in neighbours.iter().enumerate() {
        llvm::defined_names(&neighbour.module)
            .for_each(|name| definers.entry(name).or_default().push(index));
    }
    llvm::defined_names(module).for_each(|name| drop(definers.remove(name)));
    let (mut lacking, mut taken) = (
        Vec::from_iter(llvm::declared_names(module)),
        BTreeSet::new(),
    );
    while let Some(name) = lacking.pop() {
        match definers.get(name).map(Vec::as_slice) {
            Some(&[only]) if taken.insert(only) => {
                lacking.extend(llvm::declared_names(&neighbours[only].module))
            }
            Some(&[first, second, ..]) => {
                let [first, second] = [first, second].map(|index| {
                    neighbours[index]
                        .survey
                        .source
                        .file_name()
                        .unwrap_or_default()
                        .display()
                });
                return Err(format!(
                    "both {first} and {second} define `{name}`; `#include` the one that is meant"
                ));
            }
            _ => {}
        }
    }
    Ok(neighbours
        .into_iter()
        .enumerate()
        .filter(|(index, _)| taken.contains(index))
        .map(|(_, neighbour)| neighbour)
        .collect())
}
