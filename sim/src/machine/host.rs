//! The host's rows during a run, and the work that it does on them.

use std::borrow::Cow;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::RunOptions;
use super::memory::{zeroed, zeroed_in_pool};
use super::phase::EFFORT_WORTH_A_THREAD;
use super::pool::{EFFORT_WORTH_A_POOL, Pool};
use super::stage::Effort;
use super::stop::Stop;
use super::tile::{Call, Tile};
use crate::plan::actions::{HostCast, IterationWork, PerIteration, Store};
use crate::plan::geometry::places::Place;
use crate::plan::geometry::span::{Span, gather, gather_part};
use crate::plan::rows::{Content, HOST, RowId};
use crate::{Plan, Result};

pub(super) struct Host<'a> {
    pub plan: &'a Plan,
    rows: Vec<Cow<'a, [u8]>>,
    /// The rows of the kept values that have been seen.
    peeked: FxHashSet<RowId>,
}

impl<'a> Host<'a> {
    pub fn new(plan: &'a Plan, inputs: &[&'a [u8]], pool: &Pool) -> Result<Self> {
        let row = |&row| match plan.rows.buffer(row).content {
            Content::Input(index) => Ok(Cow::Borrowed(inputs[index])),
            Content::Constant(index) => Ok(Cow::Borrowed(&*plan.constants[index])),
            Content::Blank | Content::Resident => {
                let bytes = plan.rows.buffer(row).bytes as usize;
                match (bytes as Effort >= EFFORT_WORTH_A_POOL)
                    .then(|| pool.get())
                    .flatten()
                {
                    Some(pool) => zeroed_in_pool(bytes, pool).map(Cow::Owned),
                    None => zeroed(bytes).map(Cow::Owned),
                }
            }
        };
        let rows = plan.rows.host_rows.iter().map(row).collect::<Result<_>>()?;
        Ok(Self {
            plan,
            rows,
            peeked: FxHashSet::default(),
        })
    }

    /// The row with this address.
    #[inline]
    pub fn at(&self, address: u32) -> &[u8] {
        &self.rows[address as usize]
    }

    pub fn row_mut(&mut self, row: RowId) -> &mut Vec<u8> {
        self.rows[self.plan.rows[row].address as usize].to_mut()
    }

    pub fn take(&mut self, row: RowId) -> Vec<u8> {
        std::mem::take(self.row_mut(row))
    }

    pub fn has_peeked(&self, row: RowId) -> bool {
        self.peeked.contains(&row)
    }

    /// Copies spans, from the host and from any tiles, into a message.
    pub fn gather(&self, spans: &[Span], tiles: &[Tile], message: &mut [u8]) {
        gather(spans, &self.plan.patterns, message, |row| {
            self.bytes_from(row, tiles)
        });
    }

    #[inline(always)]
    fn bytes_from<'b>(&'b self, row: RowId, tiles: &'b [Tile]) -> &'b [u8] {
        match self.plan.rows[row] {
            row if row.tile == HOST => self.at(row.address),
            row => &tiles[usize::from(row.tile)].memory[row.address as usize..],
        }
    }

    /// More than one thread means those of the pool that this is called in.
    pub fn store(&mut self, store: &Store, tiles: &[Tile], threads: usize) {
        let mut bytes = self.take(store.row);
        let share = bytes.len().div_ceil(threads);
        if threads > 1 && share as Effort >= EFFORT_WORTH_A_THREAD {
            bytes
                .par_chunks_mut(share)
                .enumerate()
                .for_each(|(index, part)| {
                    let memory = |row| self.bytes_from(row, tiles);
                    gather_part(
                        &store.spans,
                        &self.plan.patterns,
                        index * share,
                        part,
                        memory,
                    );
                });
        } else {
            self.gather(&store.spans, tiles, &mut bytes);
        }
        *self.row_mut(store.row) = bytes;
        if store.is_peek {
            self.peeked.insert(store.row);
        }
    }

    /// Copies a pass's slice out of a stack on the host, or into one.
    pub fn per_iteration(&mut self, per_iteration: &PerIteration, pass: u64) {
        let Some(stack) = per_iteration.stack() else {
            return;
        };
        for (slice, (row, byte)) in per_iteration.places.iter().zip(stack.places.iter()) {
            let in_stack = (row, byte + stack.index(pass) * per_iteration.bytes);
            match per_iteration.work {
                IterationWork::Put(_) => self.copy(slice, in_stack, per_iteration.bytes),
                _ => self.copy(in_stack, slice, per_iteration.bytes),
            }
        }
    }

    fn copy(&mut self, (from, start): Place, (to, at): Place, bytes: usize) {
        let mut target = self.take(to);
        let source = self.at(self.plan.rows[from].address);
        target[at..][..bytes].copy_from_slice(&source[start..][..bytes]);
        *self.row_mut(to) = target;
    }

    /// Runs the tiles' own kernel on a stand-in for a tile. The result is its last slot. Returns how many values it clipped.
    pub fn cast(
        &mut self,
        cast: &HostCast,
        tiles: &[Tile],
        options: &RunOptions,
    ) -> Result<u64, Box<Stop>> {
        let mut addresses = Vec::new();
        let mut end = 0;
        for slot in &cast.bound.slots {
            addresses.push(end as u32);
            end += slot.bytes.next_multiple_of(8);
        }
        let mut words = vec![0_u64; end / 8];
        let mut tile = Tile::new(
            None,
            bytemuck::cast_slice_mut(&mut words),
            Default::default(),
        );
        for (spans, &address) in cast.inputs.iter().zip(&addresses) {
            self.gather(spans, tiles, &mut tile.memory[address as usize..]);
        }
        tile.call(&Call::free(cast.step, &cast.bound, &addresses), options)?;
        let result = self.row_mut(cast.row);
        let written = &tile.memory[addresses[cast.inputs.len()] as usize..][..result.len()];
        result.copy_from_slice(written);
        Ok(tile.clipped.values().sum())
    }
}
