//! Following each store of a build that reports them.

use std::ops::Range;

use wasmtime::{Result, bail};

use super::clang::STACK_BYTES;
use super::layout::{Layout, WORKER};
use crate::vertex::Role;

#[derive(Default)]
pub(super) struct Watch {
    /// The static data that can change.
    pub statics: Range<usize>,
    /// For each byte from the call's words up, a bit for each worker that has written it.
    writers: Vec<u8>,
}

impl Watch {
    pub fn reset(&mut self) {
        self.writers.clear();
    }

    /// Fails before a store that the vertex may not make.
    pub fn note(&mut self, layout: &Layout, stored: Range<usize>, worker: usize) -> Result<()> {
        /// Below this, an address comes from a null pointer.
        const LOWEST: usize = 4096;
        let holds = |range: &Range<usize>| range.start <= stored.start && stored.end <= range.end;
        let own = [
            LOWEST..STACK_BYTES,
            self.statics.clone(),
            layout.call + WORKER..layout.call + WORKER + 4,
        ];
        if stored.is_empty() || own.iter().any(holds) {
            return Ok(());
        }
        let mut outputs = layout
            .fields
            .iter()
            .filter(|placed| placed.field.role != Role::In);
        match outputs.find(|placed| placed.bytes.contains(&stored.start)) {
            Some(placed) if holds(&placed.bytes) => {}
            Some(placed) => bail!("{}", layout.misdeed(placed.bytes.end)),
            None => bail!("{}", layout.misdeed(stored.start)),
        }
        self.writers.resize(layout.end - layout.call, 0);
        for writers in &mut self.writers[stored.start - layout.call..stored.end - layout.call] {
            *writers |= 1 << worker;
        }
        Ok(())
    }

    /// A bit for each worker that has written any of these bytes.
    pub fn writers(&self, layout: &Layout, bytes: Range<usize>) -> u8 {
        let noted = self
            .writers
            .get(bytes.start - layout.call..bytes.end - layout.call);
        noted
            .unwrap_or_default()
            .iter()
            .fold(0, |all, writers| all | writers)
    }
}
