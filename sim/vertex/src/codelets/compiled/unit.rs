//! One class, compiled for one list of names.

use std::fs;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use wasmtime::{Engine, Module};

use super::build::{self, Output};
use super::cache::{Entry, Facts};
use super::clang::{self, Failure};
use super::sandbox::Sandbox;
use super::{Digest, Request, digest, engines, headers, members};
use crate::codelets::lock_files_read;

/// More threads than this take turns.
const SEATS: usize = 64;

/// Apart from its neighbours' cache lines, as each is locked for every call.
#[derive(Default)]
#[repr(align(128))]
struct Seat(Mutex<Option<Box<Sandbox>>>);

pub(super) struct Unit {
    pub request: Request,
    pub facts: Facts,
    pub module: Module,
    /// Tells its static data from that of every other.
    pub id: Digest,
    seats: Vec<Seat>,
}

fn refused(error: impl std::fmt::Display) -> Failure {
    Failure::Refused(format!("the compiled vertex cannot be loaded: {error:#}"))
}

impl Unit {
    pub fn new(request: &Request) -> Result<Self, Failure> {
        let clang = clang::find()?;
        let engine = engines::for_checks(request.checks).map_err(refused)?;
        let entry = Entry::of(request, &clang);
        let (facts, module) = match entry
            .load(engine)
            .filter(|(facts, _)| facts.inputs.are_unchanged(&clang, request))
        {
            Some(cached) => cached,
            None => {
                let (facts, module) = compile(engine, &clang, request)?;
                entry.store(&facts, &module);
                (facts, module)
            }
        };
        lock_files_read().extend(
            facts
                .inputs
                .surveys
                .iter()
                .flat_map(|survey| survey.users_files.clone()),
        );
        Ok(Self {
            id: digest(format!("{request:?}")),
            request: request.clone(),
            facts,
            module,
            seats: std::iter::repeat_with(Seat::default).take(SEATS).collect(),
        })
    }

    pub fn imports(&self, function: &str) -> bool {
        self.module
            .imports()
            .any(|import| import.name() == function)
    }

    /// Lends this thread's sandbox. One in which a call has failed is in an unknown state, and is not used again.
    #[inline]
    pub fn with_sandbox<T>(
        &self,
        work: impl FnOnce(&mut Sandbox) -> wasmtime::Result<T>,
    ) -> wasmtime::Result<T> {
        let seat = rayon::current_thread_index().map_or(0, |thread| 1 + thread % (SEATS - 1));
        let mut seat = self.seats[seat]
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let mut sandbox = match seat.take() {
            Some(sandbox) => sandbox,
            None => Box::new(Sandbox::new(&self.module)?),
        };
        let result = work(&mut sandbox)?;
        *seat = (!sandbox.is_spoilt).then_some(sandbox);
        Ok(result)
    }
}

/// Compiles again, to construct the class, if it has members that no equation can set.
fn with_initialisers(clang: &Path, request: &Request, plain: Output) -> Result<Output, Failure> {
    let mut internal = members::of_probe(&plain.layouts);
    internal.retain(|(_, ty)| members::is_internal(ty));
    if internal.is_empty() {
        return Ok(plain);
    }
    let constructing = Request {
        glue: headers::constructing(&request.glue),
        ..request.clone()
    };
    if let Ok(output) = build::compile(clang, &constructing) {
        return Ok(output);
    }
    for (name, ty) in &internal {
        if members::is_record(ty)
            || members::has_initialiser(&plain.declarations(clang, request, name)?, name)
        {
            return Err(Failure::Refused(format!(
                "the class cannot be constructed, so its member `{name}` would not be initialised; define its constructor, or make that member local or static"
            )));
        }
    }
    Ok(plain)
}

fn declared_stack(line: &str) -> Option<u32> {
    let arguments = line
        .trim_start()
        .strip_prefix("DEF_STACK_USAGE")?
        .trim_start()
        .strip_prefix('(')?;
    arguments.split_once(',')?.0.trim().parse().ok()
}

fn compile(engine: &Engine, clang: &Path, request: &Request) -> Result<(Facts, Module), Failure> {
    let output = with_initialisers(clang, request, build::compile(clang, request)?)?;
    let mut facts = Facts {
        inputs: output.inputs,
        members: members::of_probe(&output.layouts),
        is_for_ipu: output.is_for_ipu,
        has_branches: false,
        has_volatile: false,
        stack_bytes: 0,
        counters: output.counters,
    };
    let compiled = facts
        .inputs
        .surveys
        .iter()
        .filter(|survey| survey.is_for_ipu == output.is_for_ipu);
    for path in compiled.flat_map(|survey| &survey.users_files) {
        let bytes = fs::read(path)?;
        let text = String::from_utf8_lossy(&bytes);
        let mut code = text
            .lines()
            .map(|line| line.split("//").next().unwrap_or_default());
        facts.has_branches |= code.clone().any(|line| line.contains("__IPU__"));
        facts.stack_bytes = code
            .clone()
            .filter_map(declared_stack)
            .fold(facts.stack_bytes, u32::max);
        facts.has_volatile |= code.any(|line| line.contains("volatile") && !line.contains("asm"));
    }
    Ok((facts, Module::new(engine, &output.wasm).map_err(refused)?))
}
