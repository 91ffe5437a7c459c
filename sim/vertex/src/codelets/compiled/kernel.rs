//! A compiled class as a [`Vertex`]: binding it to an equation, and running one instance.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use wasmtime::{Trap, WasmBacktrace};

use super::engines::{self, TICK};
use super::layout::{Field, Key, Layout};
use super::members::{self, Member};
use super::sandbox::{Damage, Sandbox, Start, Stopped};
use super::unit::Unit;
use super::workers::{self, Outcome};
use super::{Loaded, Request};
use crate::builtin::random;
use crate::codelets::{Checks, Costs};
use crate::device::WORKERS;
use crate::host::element_size;
use crate::{
    Checked, Counts, FieldInfo, Fields, Kernel, Number, Role, Signature, Vertex, VertexError,
    require,
};

#[derive(Clone)]
pub(super) struct Codelet {
    pub unit: Arc<Unit>,
    pub loaded: Arc<Loaded>,
    pub time_limit: Duration,
}

impl Vertex for Codelet {
    fn bind(&self, signature: &mut Signature) -> Checked<Kernel> {
        let in_file = |error| VertexError::new(format!("{}: {error}", self.unit.request.file()));
        let bound = self.match_members(signature).map_err(in_file)?;
        self.remark(signature);
        let mut kernel = Kernel::new(move |fields| bound.run(fields));
        kernel.is_metered = self.unit.request.costs == Costs::Counted;
        kernel.counters = kernel
            .is_metered
            .then(|| self.unit.facts.counters.as_slice().into());
        kernel.reads_clock = self.unit.imports("clock");
        kernel.is_poisoned = self.unit.request.checks.has_indices();
        let statics = self
            .unit
            .with_sandbox(|sandbox| Ok(sandbox.static_bytes()))
            .map_err(VertexError::new)?;
        let footprint = crate::Footprint::default()
            .static_data(statics as u32)
            .stack(self.unit.facts.stack_bytes);
        Ok(kernel.with_footprint(footprint))
    }
}

/// Joins ranges that follow one another, and turns elements into bytes.
fn joined(rows: &[Range<usize>], element_bytes: usize) -> Vec<Range<usize>> {
    let runs = rows.chunk_by(|a, b| a.end == b.start);
    runs.map(|run| run[0].start * element_bytes..run[run.len() - 1].end * element_bytes)
        .collect()
}

fn claim(signature: &mut Signature, info: &FieldInfo, member: Member) -> Checked<Field> {
    member.check_field(info)?;
    let whole = 0..info.tensor_type.elements();
    let rows = if info.has_rows {
        signature.rows(info.name)?
    } else {
        vec![whole]
    };
    let elements: usize = rows.iter().map(Range::len).sum();
    require!(
        elements.is_multiple_of(rows.len()),
        "the slices of field `{}` do not make {} equal rows",
        info.name,
        rows.len()
    );
    if member.alignment >= 8 {
        signature.align_to(member.alignment, &[info.name]);
    }
    let element_bytes = element_size(info.tensor_type.dtype);
    Ok(Field {
        name: info.name.into(),
        role: info.role,
        key: match info.role {
            Role::In => Key::In(signature.input_bytes(info)?),
            _ => Key::Out(signature.output_bytes(info)?),
        },
        element_bytes,
        parts: joined(&rows, element_bytes),
        rows: info.has_rows.then_some(rows.len()),
    })
}

impl Codelet {
    fn match_members(&self, signature: &mut Signature) -> Checked<Bound> {
        const IS_MULTI: u32 = 1;
        const IS_EXTERNAL: u32 = 2;
        let infos = signature.fields();
        let attribute_names = signature.int_names().chain(signature.float_names());
        let names: Vec<_> = infos
            .iter()
            .map(|info| info.name)
            .chain(attribute_names)
            .collect();
        let ask = |sandbox: &mut Sandbox| {
            let codes = (0..=names.len()).map(|index| sandbox.describe(index));
            Ok((codes.collect::<wasmtime::Result<Vec<_>>>()?, sandbox.free))
        };
        let (codes, free) = self.unit.with_sandbox(ask).map_err(|error| {
            VertexError::new(format!(
                "the initialiser of its static data {}",
                cause(&error)
            ))
        })?;
        let class = codes[names.len()];
        require!(
            class & IS_EXTERNAL == 0,
            "the class has `isExternalCodelet`, so its code is IPU assembly, which cannot be simulated: make that false under `#ifndef __IPU__`, and write `compute` in C++"
        );

        let mut fields = Vec::new();
        let mut attributes = Vec::new();
        for (index, (name, &code)) in names.iter().zip(&codes).enumerate() {
            match infos.get(index) {
                Some(info) => fields.push(claim(signature, info, Member::new(code))?),
                None => {
                    let value = signature.number(name)?;
                    Member::new(code).check_attribute(name, value)?;
                    attributes.push(value);
                }
            }
        }
        members::check_all_are_named(&self.unit.facts.members, &names)?;
        for name in members::unnamed_vectors(&self.unit.facts.members, &names) {
            signature.remark(format!(
                "the vector `{name}` of `{}` is empty, as the equation has no field of that name",
                signature.name()
            ));
        }
        Ok(Bound {
            codelet: self.clone(),
            name: signature.name().into(),
            layout: Arc::new(Layout::new(
                free,
                self.unit.facts.counters.len(),
                fields,
                &attributes,
            )),
            attributes,
            is_multi: class & IS_MULTI != 0,
            draws: self.unit.imports("random"),
            ticks: (self.time_limit.div_duration_f64(TICK) as u64).saturating_add(2),
        })
    }

    fn remark(&self, signature: &mut Signature) {
        let facts = &self.unit.facts;
        let vertex = signature.name();
        if facts.has_branches || facts.is_for_ipu {
            let with = if facts.is_for_ipu { "with" } else { "without" };
            signature.remark(format!(
                "`{vertex}` of {} is compiled {with} `__IPU__`",
                self.unit.request.file()
            ));
        }
    }
}

/// A codelet and one equation.
struct Bound {
    codelet: Codelet,
    name: String,
    layout: Arc<Layout>,
    attributes: Vec<Number>,
    is_multi: bool,
    /// Whether it uses the tile's random number generators.
    draws: bool,
    /// The time limit.
    ticks: u64,
}

/// A call that went wrong, and the worker that was running.
struct Failure {
    error: wasmtime::Error,
    worker: Option<usize>,
}

/// One of the tile's fields.
enum Held<'a> {
    In(&'a [u8]),
    Out(&'a mut [u8]),
}

impl Bound {
    fn run(&self, fields: &mut Fields) -> Checked<()> {
        let mut held = SmallVec::<[Held; 8]>::new();
        for placed in &self.layout.fields {
            held.push(match placed.field.key {
                Key::In(key) => Held::In(fields.read(key)?),
                Key::Out(key) => Held::Out(fields.write(key)?),
            });
        }
        let unit = &self.codelet.unit;
        let ran = unit.with_sandbox(|sandbox| Ok(self.run_in(sandbox, fields, &mut held)));
        match ran {
            Ok(Ok(())) => Ok(()),
            Ok(Err(failure)) => self.explain(failure, fields, &held),
            Err(error) => self.explain(
                Failure {
                    error,
                    worker: None,
                },
                fields,
                &held,
            ),
        }
    }

    /// Makes one call from the tile's present state, and changes nothing of that but to make its generators.
    #[inline]
    fn call(
        &self,
        sandbox: &mut Sandbox,
        fields: &mut Fields,
        start: Start,
    ) -> Result<(), Failure> {
        let context = sandbox.context();
        context.tile = fields.tile();
        context.clock = fields.tile.clock;
        context.ticks_left = self.ticks;
        context.overflows = 0;
        if !context.signals.overdue.is_same(&fields.signals.overdue) {
            // This is the sandbox's first call of a run, which may be in a forked child.
            engines::keep_time().map_err(|error| Failure {
                error: error.into(),
                worker: None,
            })?;
            context.signals = fields.signals.clone();
        }
        if self.draws {
            context.generators = *random::generators(fields);
        }
        let kept = fields
            .tile
            .kept
            .as_ref()
            .filter(|_| Arc::ptr_eq(start.layout, &self.layout));
        let statics = kept.and_then(|kept| kept.statics.get(&self.codelet.unit.id));
        let called = sandbox.call(Start {
            statics: statics.map(Vec::as_slice),
            ..start
        });
        called.map_err(|error| {
            let worker =
                (!error.is::<Damage>() || !self.is_multi).then(|| sandbox.worker(start.layout));
            Failure { error, worker }
        })
    }

    fn run_in(
        &self,
        sandbox: &mut Sandbox,
        fields: &mut Fields,
        held: &mut [Held],
    ) -> Result<(), Failure> {
        let before = readable(held);
        let start = self.first_start(&self.layout, &before, fields);
        let called = self.call(sandbox, fields, start);
        if !sandbox.context().printed.is_empty() {
            sandbox.context().show_printed();
        }
        called?;
        fields.mode.count_f16_overflows(sandbox.context().overflows);
        for name in std::mem::take(&mut sandbox.context().overruns) {
            fields.warn(format!("`{}` wrote past the end of field `{name}`. That was discarded, but on the chip it would change other data", self.name));
        }
        if self.codelet.unit.request.costs == Costs::Counted {
            self.read_counters(sandbox, fields.tile.counts.get_or_insert_default());
        }
        if self.codelet.unit.request.checks == Checks::All {
            self.check_workers(sandbox, fields, start);
        }
        drop(before);

        let memory = sandbox.memory();
        for (placed, held) in self.layout.fields.iter().zip(held) {
            if let Held::Out(bytes) = held {
                placed
                    .parts()
                    .for_each(|(here, on_tile)| bytes[on_tile].copy_from_slice(&memory[here]));
            }
        }
        if self.draws {
            *random::generators(fields) = sandbox.context().generators;
        }
        let id = self.codelet.unit.id;
        match (sandbox.changed_statics(), &mut fields.tile.kept) {
            (Some(statics), kept) => {
                statics.clone_into(kept.get_or_insert_default().statics.entry(id).or_default())
            }
            (None, Some(kept)) => drop(kept.statics.remove(&id)),
            (None, None) => {}
        }
        Ok(())
    }

    /// An instance that needs only one worker runs beside the others that its tile has of the same step.
    fn read_counters(&self, sandbox: &Sandbox, counts: &mut Counts) {
        let counters = &self.codelet.unit.facts.counters;
        // A worker loads each member, and then exits.
        let entry_slots = (self.layout.fields.len() + self.attributes.len() + 1) as u64;
        let workers = if self.is_multi {
            0..WORKERS
        } else {
            counts.first_free_worker()..counts.first_free_worker() + 1
        };
        let mut all = sandbox.memory()[self.layout.counters.clone()]
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| u64::from_le_bytes(bytes));
        counts.passes.resize(counters.len(), 0);
        for slots in &mut counts.worker_slots[workers] {
            *slots = slots.saturating_add(entry_slots);
            for ((counter, total), passes) in counters.iter().zip(&mut counts.passes).zip(&mut all)
            {
                *total = total.saturating_add(passes);
                *slots = slots.saturating_add(passes.saturating_mul(counter.slots));
            }
        }
    }

    /// Workers run from 5 down to 0: in real vertices it is worker 0 that waits for the others.
    fn first_start<'a>(
        &self,
        layout: &'a Arc<Layout>,
        bytes: &'a [&'a [u8]],
        fields: &Fields,
    ) -> Start<'a> {
        Start {
            layout,
            fields: bytes,
            statics: None,
            is_ascending: false,
            overflows_to_nan: fields.mode.f16_overflow_is_nan,
            is_lenient: self.codelet.unit.request.checks == Checks::Lenient,
        }
    }

    /// The further calls are made in a sandbox of their own, so that this one keeps the results.
    #[cold]
    fn check_workers(&self, sandbox: &mut Sandbox, fields: &mut Fields, start: Start) {
        let unit = &self.codelet.unit;
        let first = Outcome::of(sandbox, &self.layout);
        let again = |start: Start| {
            let mut spare = sandbox
                .spare
                .take()
                .or_else(|| Sandbox::new(&unit.module).ok().map(Box::new))?;
            self.call(&mut spare, fields, start).ok()?;
            spare.context().printed.clear();
            let outcome = Outcome::of(&spare, &self.layout);
            sandbox.spare = Some(spare);
            Some(outcome)
        };
        for warning in workers::warnings(unit, self.is_multi, start, &first, again) {
            fields.warn(format!("`{}`: {warning}", self.name));
        }
    }

    /// Makes a call again in a build that reports each store, to learn which line and worker did some damage.
    fn trace(&self, fields: &mut Fields, held: &[Held]) -> Option<Failure> {
        let request = Request {
            checks: Checks::All,
            costs: Costs::Declared,
            ..self.codelet.unit.request.clone()
        };
        let mut sandbox = Sandbox::new(&self.codelet.loaded.unit(&request).ok()?.module).ok()?;
        let same_fields = self
            .layout
            .fields
            .iter()
            .map(|placed| placed.field.clone())
            .collect();
        let layout = Arc::new(Layout::new(sandbox.free, 0, same_fields, &self.attributes));
        let before = readable(held);
        let start = self.first_start(&layout, &before, fields);
        let failure = self.call(&mut sandbox, fields, start).err()?;
        (!failure.error.is::<Stopped>()).then_some(failure)
    }

    #[cold]
    fn explain(&self, mut failure: Failure, fields: &mut Fields, held: &[Held]) -> Checked<()> {
        // The build that traces would stop at a write which a lenient run allows.
        if failure.error.is::<Damage>() && self.codelet.unit.request.checks != Checks::Lenient {
            failure = self.trace(fields, held).unwrap_or(failure);
        }
        let Failure { error, worker } = failure;
        let mut cause = cause(&error);
        match error.downcast_ref() {
            // The run ends with that other call's fault, so nothing comes of this one's results.
            Some(Stopped::Abandoned) => return Ok(()),
            Some(Stopped::OutOfTime) => {
                fields.signals.overdue.cancel();
                cause += &format!(
                    " within the limit of {:?}. That is by the host's clock, so it is not repeatable; `--codelet-timeout SECONDS`, or `Codelets(timeout=...)` in Python, raises it",
                    self.codelet.time_limit
                );
                if self.is_multi {
                    cause +=
                        ". Workers run in turn, from 5 down to 0, so none can wait for a lower one";
                }
            }
            _ => {}
        }
        let worker = worker.map_or("one of its workers".into(), |worker| {
            format!("worker {worker}")
        });
        let place = self
            .line(&error)
            .unwrap_or_else(|| self.codelet.unit.request.file().to_string());
        Err(VertexError::new(format!(
            "vertex `{}`, {worker}, at {place}: {cause}",
            self.name
        )))
    }

    /// The innermost line of the user's own that was running.
    fn line(&self, error: &wasmtime::Error) -> Option<String> {
        let unit = &self.codelet.unit;
        let frames = error.downcast_ref::<WasmBacktrace>()?.frames();
        frames
            .iter()
            .flat_map(|frame| frame.symbols())
            .find_map(|symbol| {
                let file = Path::new(symbol.file()?).canonicalize().ok()?;
                let line = symbol.line().filter(|&line| line > 0)?;
                Some(format!(
                    "{}:{line}",
                    unit.request.folders.relative(&file)?.display()
                ))
            })
    }
}

#[inline]
fn readable<'a>(held: &'a [Held]) -> SmallVec<[&'a [u8]; 8]> {
    let bytes = |held: &'a Held| match held {
        Held::In(bytes) => *bytes,
        Held::Out(bytes) => &**bytes,
    };
    held.iter().map(bytes).collect()
}

fn cause(error: &wasmtime::Error) -> String {
    match error.downcast_ref() {
        Some(Trap::IntegerDivisionByZero) => "trapped: integer division by zero".into(),
        Some(Trap::UnreachableCodeReached) => "trapped: a failed `assert`, an `abort`, or undefined behaviour such as a missing `return`".into(),
        Some(Trap::MemoryOutOfBounds | Trap::StackOverflow) => "trapped: it used an address far outside its fields, or overflowed its stack".into(),
        Some(trap) => format!("trapped: {trap}"),
        None => error.root_cause().to_string(),
    }
}
