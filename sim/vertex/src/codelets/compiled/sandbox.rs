//! One instance of a compiled vertex. It serves one tile after another, and takes on the static data of each.

use std::fmt;
use std::sync::Arc;

use wasmtime::{Memory, Module, Result, Store, TypedFunc, UpdateDeadline, bail, format_err};

use super::clang::MEMORY_BYTES;
use super::imports::{self, Context, word_at};
use super::layout::{COUNTERS_POINTER, IS_ASCENDING, Layout, OVERFLOWS_TO_NAN, Placed, WORKER};
use super::{engines, watch};
use crate::Role;

/// Why a call was stopped from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Stopped {
    OutOfTime,
    Cancelled,
    /// Another call of the same run was out of time.
    Abandoned,
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("did not finish")
    }
}

/// A write that was found only after the call, which does not say who made it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Damage(String);

/// All that one call starts from, apart from its [`Context`].
#[derive(Clone, Copy)]
pub(super) struct Start<'a> {
    pub layout: &'a Arc<Layout>,
    /// The tile's bytes for each field.
    pub fields: &'a [&'a [u8]],
    /// The tile's own, if it has any.
    pub statics: Option<&'a [u8]>,
    pub is_ascending: bool,
    pub overflows_to_nan: bool,
    /// Whether a write just past a field is discarded, and is no fault.
    pub is_lenient: bool,
}

pub(super) struct Sandbox {
    store: Store<Context>,
    memory: Memory,
    run: TypedFunc<u32, u32>,
    describe: TypedFunc<u32, u32>,
    initial_statics: Vec<u8>,
    /// Whether its build reports each store.
    is_watched: bool,
    /// The first address that the module has no use for.
    pub free: usize,
    pub is_spoilt: bool,
    /// Another of the same module, for calls whose results are only compared.
    pub spare: Option<Box<Sandbox>>,
}

fn on_tick(context: &mut Context) -> Result<UpdateDeadline> {
    context.ticks_left = context.ticks_left.saturating_sub(1);
    Err(match context.ticks_left {
        _ if context.signals.cancel.is_cancelled() => Stopped::Cancelled,
        _ if context.signals.overdue.is_cancelled() => Stopped::Abandoned,
        0 => Stopped::OutOfTime,
        _ => return Ok(UpdateDeadline::Continue(1)),
    }
    .into())
}

impl Sandbox {
    pub fn static_bytes(&self) -> usize {
        self.initial_statics.len()
    }

    pub fn new(module: &Module) -> Result<Self> {
        const TICKS_TO_INITIALISE: u64 = 250;
        engines::keep_time()?;
        let context = Context {
            ticks_left: TICKS_TO_INITIALISE,
            ..Context::default()
        };
        let mut store = Store::new(module.engine(), context);
        store.epoch_deadline_callback(|mut store| on_tick(store.data_mut()));
        store.set_epoch_deadline(1);
        let instance = imports::linker(module)?.instantiate(&mut store, module)?;
        let memory = instance
            .get_memory(&mut store, "memory")
            .ok_or_else(|| format_err!("it has no memory"))?;
        store.data_mut().memory = Some(memory);
        // What the initialisers of static data do is counted at the far end of the stack, and never read.
        memory.write(
            &mut store,
            COUNTERS_POINTER,
            &(watch::LOWEST as u32).to_le_bytes(),
        )?;
        instance
            .get_typed_func::<(), ()>(&mut store, "_initialize")?
            .call(&mut store, ())?;
        store.data_mut().printed.clear();

        let mut address = |name| {
            instance
                .get_typed_func::<(), u32>(&mut store, name)?
                .call(&mut store, ())
        };
        let statics = address("statics_start")? as usize..address("statics_end")? as usize;
        store.data_mut().statics = statics.clone();
        Ok(Self {
            run: instance.get_typed_func(&mut store, "run")?,
            describe: instance.get_typed_func(&mut store, "describe")?,
            initial_statics: memory.data(&store)[statics].to_vec(),
            free: memory.data_size(&store),
            is_watched: module.imports().any(|import| import.name() == "store"),
            is_spoilt: false,
            spare: None,
            memory,
            store,
        })
    }

    /// What the glue says of the name with this index.
    pub fn describe(&mut self, index: usize) -> Result<u32> {
        self.context().ticks_left = u64::MAX;
        self.context().signals = Default::default();
        self.describe.call(&mut self.store, index as u32)
    }

    pub fn context(&mut self) -> &mut Context {
        self.store.data_mut()
    }

    pub fn memory(&self) -> &[u8] {
        self.memory.data(&self.store)
    }

    /// The static data, if it is not as it began.
    pub fn changed_statics(&self) -> Option<&[u8]> {
        let statics = &self.memory()[self.store.data().statics.clone()];
        (*statics != self.initial_statics).then_some(statics)
    }

    /// The worker that was running last.
    pub fn worker(&self, layout: &Layout) -> usize {
        word_at(self.memory(), layout.call + WORKER).unwrap_or(0)
    }

    #[cold]
    fn arrange(&mut self, layout: &Arc<Layout>) -> Result<()> {
        const PAGE: usize = 1 << 16;
        let end = if self.is_watched {
            watch::end(layout)
        } else {
            layout.end
        };
        if end > MEMORY_BYTES {
            bail!(
                "needs more than the limit of {MEMORY_BYTES} bytes for its fields, stack and static data"
            );
        }
        let lacking = end.saturating_sub(self.memory.data_size(&self.store));
        self.memory
            .grow(&mut self.store, lacking.div_ceil(PAGE) as u64)?;
        let (memory, context) = self.memory.data_and_store_mut(&mut self.store);
        for guard in &layout.guards {
            memory[guard.start..][..guard.bytes.len()].copy_from_slice(&guard.bytes);
        }
        if self.is_watched {
            watch::arrange(layout, memory);
        }
        context.layout = Some(layout.clone());
        Ok(())
    }

    /// Runs every worker, and leaves the results in the memory.
    #[inline]
    pub fn call(&mut self, start: Start) -> Result<()> {
        let layout = start.layout;
        if self
            .context()
            .layout
            .as_ref()
            .is_none_or(|current| current.serial != layout.serial)
        {
            self.arrange(layout)?;
        }
        let (memory, context) = self.memory.data_and_store_mut(&mut self.store);
        memory[context.statics.clone()]
            .copy_from_slice(start.statics.unwrap_or(&self.initial_statics));
        for (offset, word) in [
            (WORKER, false),
            (IS_ASCENDING, start.is_ascending),
            (OVERFLOWS_TO_NAN, start.overflows_to_nan),
        ] {
            memory[layout.call + offset..][..4].copy_from_slice(&u32::from(word).to_le_bytes());
        }
        for (placed, bytes) in layout.fields.iter().zip(start.fields) {
            placed
                .parts()
                .for_each(|(here, on_tile)| memory[here].copy_from_slice(&bytes[on_tile]));
        }
        memory[layout.counters.clone()].fill(0);
        if self.is_watched {
            watch::reset(layout, memory);
        }

        self.store.set_epoch_deadline(1);
        let was_spoilt = std::mem::replace(&mut self.is_spoilt, true);
        let succeeded = self.run.call(&mut self.store, layout.call as u32)?;
        if start.is_lenient {
            self.discard_overruns(layout);
        }
        if let Some(address) = self.first_damage(start) {
            return Err(Damage(layout.misdeed(address)).into());
        }
        self.is_spoilt = was_spoilt;
        if succeeded == 0 {
            bail!("compute() returned false");
        }
        Ok(())
    }

    fn discard_overruns(&mut self, layout: &Layout) {
        let (memory, context) = self.memory.data_and_store_mut(&mut self.store);
        for (field, address, pattern) in layout.margins() {
            let margin = &mut memory[address..][..pattern.len()];
            if margin != pattern {
                margin.copy_from_slice(pattern);
                context.overruns.push(field.name.clone());
            }
        }
    }

    /// The address of a byte of a guard or an input that has changed.
    #[inline]
    fn first_damage(&self, start: Start) -> Option<usize> {
        let memory = self.memory();
        let changed = |address: usize, before: &[u8]| {
            let after = &memory[address..][..before.len()];
            (after != before)
                .then(|| address + after.iter().zip(before).take_while(|(a, b)| a == b).count())
        };
        let in_input = |(placed, bytes): (&Placed, &&[u8])| match placed.field.role {
            Role::In => placed
                .parts()
                .find_map(|(here, on_tile)| changed(here.start, &bytes[on_tile])),
            _ => None,
        };
        let in_guard = start
            .layout
            .guards
            .iter()
            .find_map(|guard| changed(guard.start, &guard.bytes));
        in_guard.or_else(|| {
            start
                .layout
                .fields
                .iter()
                .zip(start.fields)
                .find_map(in_input)
        })
    }
}
