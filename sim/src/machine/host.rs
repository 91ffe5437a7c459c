//! The host's rows during a run, and the work that it does on them.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::RunOptions;
use super::links::{Missed, Offer};
use super::memory::{zeroed, zeroed_in_pool};
use super::phase::EFFORT_WORTH_A_THREAD;
use super::pool::{EFFORT_WORTH_A_POOL, Pool};
use super::stage::Effort;
use super::stop::{Ran, Stop};
use super::tile::{Call, Tile};
use crate::plan::actions::{HostCall, HostCast, IterationWork, Outside, PerIteration, Store};
use crate::plan::geometry::places::Place;
use crate::plan::geometry::span::{Span, gather, gather_part};
use crate::plan::rows::{Content, HOST, RowId};
use crate::program::Routes;
use crate::text::counted;
use crate::vertex::{Checked, HostFunction, VertexError, caught, require};
use crate::{FaultKind, HostTensor, Plan, Result, ValueId};

pub(super) struct Host<'a> {
    plan: &'a Plan,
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

    fn row_mut(&mut self, row: RowId) -> &mut Vec<u8> {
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

    pub fn call(&mut self, call: &HostCall, tiles: &[Tile], options: &RunOptions) -> Ran {
        let failed =
            |error: VertexError| Stop::fault(FaultKind::Host, call.step, None, error.to_string());
        match &call.outside {
            Outside::Function(Some(function)) => {
                self.try_call(call, function, tiles).map_err(failed)
            }
            Outside::Function(None) | Outside::Read => Ok(()),
            Outside::Link { routes, part_bytes } => {
                self.link(call, routes, *part_bytes, tiles, options)
            }
            Outside::Rows => {
                self.pick_rows(call, tiles);
                Ok(())
            }
        }
    }

    /// The bytes of an operand, or none if it has no such operand.
    fn operand(&self, call: &HostCall, index: usize, tiles: &[Tile]) -> Vec<u8> {
        let Some((id, spans)) = call.operands.get(index) else {
            return Vec::new();
        };
        let mut bytes = vec![0; self.plan.program.ty(*id).bytes()];
        self.gather(spans, tiles, &mut bytes);
        bytes
    }

    fn link(
        &mut self,
        call: &HostCall,
        routes: &Arc<Routes>,
        part_bytes: usize,
        tiles: &[Tile],
        options: &RunOptions,
    ) -> Ran {
        let fault = |message| Stop::fault(FaultKind::Link, call.step, None, message);
        let own = Offer {
            routes: routes.clone(),
            bytes: self.operand(call, 0, tiles),
        };
        let (chip, crosses) = (
            options.link_end.as_ref().map_or(0, |end| end.chip),
            routes.cross(),
        );
        let offers = match &options.link_end {
            Some(end) if crosses => end.meet(own).map_err(|missed| match missed {
                Missed::Failed => Stop::cancelled(),
                Missed::WentElsewhere(other) => fault(format!(
                    "chip {other} does not come to this collective, and all chips must"
                )),
            })?,
            None if routes.sources.len() > 1 => {
                return Err(fault(
                    "a program for several chips is run by a `System`".into(),
                ));
            }
            _ => Arc::from([own]),
        };
        let Some(&(_, row)) = call.results.first() else {
            return Ok(());
        };
        for (part, source) in self
            .row_mut(row)
            .chunks_exact_mut(part_bytes.max(1))
            .zip(&routes.sources[chip])
        {
            match *source {
                Some((from, index)) => part.copy_from_slice(
                    &offers[if crosses { from } else { 0 }].bytes[index * part_bytes..]
                        [..part_bytes],
                ),
                None => part.fill(0),
            }
        }
        Ok(())
    }

    /// Only the rows that are named are touched. An index out of range takes the nearest.
    fn pick_rows(&mut self, call: &HostCall, tiles: &[Tile]) {
        let ((table, spans), (_, row)) = (&call.operands[0], call.results[0]);
        let (table, indices) = (self.plan.program.ty(*table), self.operand(call, 1, tiles));
        let (rows, row_bytes) = (table.shape[1], table.row().row().bytes());
        let mut picked = self.take(row);
        let bytes = &self.at(self.plan.rows[spans[0].row].address)[spans[0].byte..];
        let indices = indices
            .as_chunks()
            .0
            .iter()
            .map(|&index| (i32::from_le_bytes(index).max(0) as usize).min(rows - 1));
        let starts = (0..table.shape[0]).flat_map(|layer| {
            indices
                .clone()
                .map(move |index| (layer * rows + index) * row_bytes)
        });
        for (own, start) in picked.chunks_exact_mut(row_bytes.max(1)).zip(starts) {
            own.copy_from_slice(&bytes[start..][..row_bytes]);
        }
        *self.row_mut(row) = picked;
    }

    fn try_call(
        &mut self,
        call: &HostCall,
        HostFunction(function): &HostFunction,
        tiles: &[Tile],
    ) -> Checked<()> {
        let program = &self.plan.program;
        let operand = |(id, spans): &(ValueId, Vec<Span>)| {
            let mut bytes = zeroed(program.ty(*id).bytes())?;
            self.gather(spans, tiles, &mut bytes);
            HostTensor::from_bytes(program.ty(*id).clone(), bytes)
        };
        let operands = call
            .operands
            .iter()
            .map(operand)
            .collect::<Result<Vec<_>>>()
            .map_err(VertexError::new)?;
        let results = caught(|| function(&operands).map_err(VertexError::new))?;

        let declared = call.results.len();
        require!(
            results.len() == declared,
            "the function gave {}, not {declared}",
            counted(results.len(), "result")
        );
        for (result, &(id, row)) in results.iter().zip(&call.results) {
            let found = result.tensor_type();
            let expected = program.ty(id);
            require!(
                found == expected,
                "the function gave {found} for `{}`, which is {expected}",
                program.name(id)
            );
            self.row_mut(row).copy_from_slice(result.bytes());
        }
        Ok(())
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
