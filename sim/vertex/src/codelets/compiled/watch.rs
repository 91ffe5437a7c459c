//! Following each store of a build that reports them.
//!
//! After the fields, such a sandbox has a *mark* for each byte from the call's words up: a bit for each worker that
//! has written it, or [`FORBIDDEN`]. The build marks an ordinary store itself, and asks the host about any other.

use std::ops::Range;

use wasmtime::{Result, bail};

use super::clang::STACK_BYTES;
use super::layout::{Layout, Placed, WORKER};
use crate::Role;

/// Where `runtime.hpp` finds its `Watch`: past the guard at null, and below any address that the stack may use.
const DESCRIPTION: usize = 64;
/// Below this, an address comes from a null pointer.
pub(super) const LOWEST: usize = 4096;
const FORBIDDEN: u8 = 0x80;
/// The build reads the marks of a whole store at once.
const WIDEST_STORE: usize = 8;

/// The addresses of the marks of these bytes.
pub(super) fn marks(layout: &Layout, bytes: Range<usize>) -> Range<usize> {
    let distance = layout.end - layout.call;
    bytes.start + distance..bytes.end + distance
}

/// The first address after all the marks.
pub(super) fn end(layout: &Layout) -> usize {
    marks(layout, layout.call..layout.end).end + WIDEST_STORE
}

fn outputs(layout: &Layout) -> impl Iterator<Item = &Placed> {
    layout
        .fields
        .iter()
        .filter(|placed| placed.field.role != Role::In)
}

/// Readies a sandbox for the calls of one layout.
pub(super) fn arrange(layout: &Layout, memory: &mut [u8]) {
    memory[layout.end..end(layout)].fill(FORBIDDEN);
    let words = [layout.call, layout.end - layout.call, LOWEST, STACK_BYTES];
    let words = words.map(|word| (word as u32).to_le_bytes());
    memory[DESCRIPTION..][..size_of_val(&words)].copy_from_slice(words.as_flattened());
}

/// Readies it for one call.
pub(super) fn reset(layout: &Layout, memory: &mut [u8]) {
    for placed in outputs(layout) {
        memory[marks(layout, placed.bytes.clone())].fill(0);
    }
}

/// Fails before a store that the vertex may not make.
pub(super) fn note(
    layout: &Layout,
    memory: &mut [u8],
    statics: Range<usize>,
    stored: Range<usize>,
    worker: usize,
) -> Result<()> {
    let holds = |range: &Range<usize>| range.start <= stored.start && stored.end <= range.end;
    let own = [
        LOWEST..STACK_BYTES,
        statics,
        layout.call + WORKER..layout.call + WORKER + 4,
    ];
    if stored.is_empty() || own.iter().any(holds) {
        return Ok(());
    }
    match outputs(layout).find(|placed| placed.bytes.contains(&stored.start)) {
        Some(placed) if holds(&placed.bytes) => {}
        Some(placed) => bail!("{}", layout.misdeed(placed.bytes.end)),
        None => bail!("{}", layout.misdeed(stored.start)),
    }
    for writers in &mut memory[marks(layout, stored)] {
        *writers |= 1 << worker;
    }
    Ok(())
}
