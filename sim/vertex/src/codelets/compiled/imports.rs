//! The little that a vertex can ask of the host. There are no files, no network and no time of day.

use std::io::Write;
use std::sync::Arc;

use wasmtime::{Caller, Linker, Memory, Module, Result, bail, format_err};

use super::layout::{Layout, WORKER};
use super::watch;
use crate::Signals;
use crate::builtin::random;
use crate::device::WORKERS;

/// What the host keeps beside a sandbox.
#[derive(Default)]
pub(super) struct Context {
    pub memory: Option<Memory>,
    pub layout: Option<Arc<Layout>>,
    pub tile: usize,
    pub clock: u64,
    pub generators: [[u64; 2]; WORKERS],
    pub signals: Signals,
    pub ticks_left: u64,
    pub printed: Vec<u8>,
    /// How many values of the current call were too large for `half`.
    pub overflows: u64,
    /// The fields that the current call wrote just past, in a lenient run.
    pub overruns: Vec<String>,
    /// The static data that can change.
    pub statics: std::ops::Range<usize>,
}

const MOST_PRINTED_BYTES: usize = 1 << 16;

impl Context {
    /// Writes what one call printed, each line marked with the tile.
    #[cold]
    pub fn show_printed(&mut self) {
        let mut text = String::new();
        let tile = self.tile;
        for line in String::from_utf8_lossy(&self.printed).lines() {
            let pieces: Vec<_> = line.split('\t').map(crate::printable).collect();
            text += &format!("tile {tile}: {}\n", pieces.join("\t"));
        }
        if self.printed.len() == MOST_PRINTED_BYTES {
            text += &format!("tile {tile}: [cut at {MOST_PRINTED_BYTES} bytes]\n");
        }
        self.printed.clear();
        // A closed stream is no fault of the vertex.
        let _ = std::io::stderr().write_all(text.as_bytes());
    }
}

pub(super) fn word_at(memory: &[u8], address: usize) -> Result<usize> {
    let bytes = memory.get(address..).and_then(<[u8]>::first_chunk);
    Ok(u32::from_le_bytes(*bytes.ok_or_else(outside_memory)?) as usize)
}

fn outside_memory() -> wasmtime::Error {
    format_err!("passed an address outside its memory")
}

fn parts<'a>(caller: &'a mut Caller<Context>) -> Result<(&'a mut [u8], &'a mut Context)> {
    let memory = caller.data().memory.ok_or_else(outside_memory)?;
    Ok(memory.data_and_store_mut(caller))
}

/// That of the current call, or 0 while static data is being initialised.
fn worker(memory: &[u8], context: &Context) -> Result<usize> {
    context.layout.as_ref().map_or(Ok(0), |layout| {
        Ok(word_at(memory, layout.call + WORKER)? % WORKERS)
    })
}

fn write(
    mut caller: Caller<Context>,
    _stream: u32,
    pieces: u32,
    count: u32,
    total_address: u32,
) -> Result<u32> {
    let (memory, context) = parts(&mut caller)?;
    let mut total = 0_u32;
    for piece in 0..count as usize {
        let entry = pieces as usize + 8 * piece;
        let start = word_at(memory, entry)?;
        let bytes = memory
            .get(start..start + word_at(memory, entry + 4)?)
            .ok_or_else(outside_memory)?;
        let room = MOST_PRINTED_BYTES - context.printed.len();
        context
            .printed
            .extend_from_slice(&bytes[..bytes.len().min(room)]);
        total = total.wrapping_add(bytes.len() as u32);
    }
    let target = memory
        .get_mut(total_address as usize..)
        .and_then(<[u8]>::first_chunk_mut);
    *target.ok_or_else(outside_memory)? = total.to_le_bytes();
    Ok(0)
}

/// Calls the stream a terminal, so that the C library passes on each line before a fault can lose it.
fn describe_stream(mut caller: Caller<Context>, _stream: u32, address: u32) -> Result<u32> {
    const CHARACTER_DEVICE: u8 = 2;
    let (memory, _) = parts(&mut caller)?;
    let target = memory
        .get_mut(address as usize..)
        .and_then(<[u8]>::first_chunk_mut::<24>)
        .ok_or_else(outside_memory)?;
    *target = [0; 24];
    target[0] = CHARACTER_DEVICE;
    Ok(0)
}

pub(super) fn linker(module: &Module) -> Result<Linker<Context>> {
    const OURS: &str = "quartile";
    const WASI: &str = "wasi_snapshot_preview1";
    const BAD_DESCRIPTOR: u32 = 8;
    let mut linker = Linker::new(module.engine());
    linker.allow_shadowing(true);
    for import in module.imports() {
        if let Some(ty) = import.ty().func() {
            let name = import.name().to_owned();
            linker.func_new(
                import.module(),
                import.name(),
                ty.clone(),
                move |_, _, _| {
                    bail!(
                        "called `{name}`, but a vertex has no files, network, clock or environment"
                    )
                },
            )?;
        }
    }

    linker.func_wrap(WASI, "fd_write", write)?;
    linker.func_wrap(WASI, "fd_fdstat_get", describe_stream)?;
    linker.func_wrap(WASI, "fd_prestat_get", |_: u32, _: u32| BAD_DESCRIPTOR)?;
    linker.func_wrap(WASI, "fd_seek", |_: u32, _: u64, _: u32, _: u32| {
        BAD_DESCRIPTOR
    })?;
    linker.func_wrap(OURS, "tile", |caller: Caller<Context>| {
        caller.data().tile as u32
    })?;
    linker.func_wrap(OURS, "clock", |caller: Caller<Context>| caller.data().clock)?;
    linker.func_wrap(OURS, "overflowed", |mut caller: Caller<Context>| {
        caller.data_mut().overflows += 1
    })?;
    linker.func_wrap(OURS, "no_heap", || -> Result<()> {
        bail!("asked for memory, but the chip has no heap; use scratch space")
    })?;
    linker.func_wrap(OURS, "random", |mut caller: Caller<Context>| {
        let (memory, context) = parts(&mut caller)?;
        let worker = worker(memory, context)?;
        Ok(random::next(&mut context.generators[worker]))
    })?;
    linker.func_wrap(
        OURS,
        "out_of_range",
        |caller: Caller<Context>, start: u32, index: u32, count: u32| -> Result<()> {
            let layout = caller.data().layout.as_ref().ok_or_else(outside_memory)?;
            bail!("{}", layout.bad_index(start as usize, index, count))
        },
    )?;
    linker.func_wrap(
        OURS,
        "misaligned",
        |caller: Caller<Context>, address: u32, alignment: u32| {
            let layout = caller.data().layout.as_ref();
            layout
                .and_then(|layout| layout.misalignment(address as usize, alignment as usize))
                .map_or(Ok(()), |cause| Err(format_err!(cause)))
        },
    )?;
    linker.func_wrap(
        OURS,
        "store",
        |mut caller: Caller<Context>, start: u32, bytes: u32| {
            let (memory, context) = parts(&mut caller)?;
            let worker = worker(memory, context)?;
            let stored = start as usize..start as usize + bytes as usize;
            context.layout.as_ref().map_or(Ok(()), |layout| {
                watch::note(layout, memory, context.statics.clone(), stored, worker)
            })
        },
    )?;
    Ok(linker)
}
