//! Taking tiles through their list.

use super::prepared::{Carry, Prepared};
use super::stage::{Instances, List, Task};
use super::stop::{Ran, earlier};
use super::tile::{Call, Surroundings, Tile};
use super::upcoming;
use crate::plan::actions::Loop;
use crate::plan::rows::HOST;

const INSTANCES_WORTH_REPORTING: u64 = 1 << 14;

/// What a thread reuses from one list to the next.
pub(super) struct Worker<'a> {
    around: &'a Surroundings<'a>,
    /// The sources of copies that happen all at once.
    lifted: Vec<u8>,
    /// Vertex instances that have not yet been reported as progress.
    instances: u64,
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.around.options.progress.advance(self.instances);
    }
}

impl<'a> Worker<'a> {
    pub fn new(around: &'a Surroundings<'a>) -> Self {
        Self {
            around,
            lifted: Vec::new(),
            instances: 0,
        }
    }

    /// `tiles` starts with the list's first. `next` is the one that this thread will probably run afterwards.
    pub fn run(&mut self, tiles: &mut [Tile], list: &List, next: Option<&List>) -> Ran {
        self.around.options.check_cancelled()?;
        if let Some(next) = next.filter(|_| self.around.grain.looks_ahead) {
            upcoming::fetch(next, self.around);
        }
        self.tasks(
            tiles,
            &self.around.phase.tasks[list.tasks.clone()],
            self.around.pass,
        )
    }

    /// A tile's place among those of its list.
    #[inline]
    fn index(&self, tile: u16) -> usize {
        usize::from(tile) & (self.around.grain.list_tiles - 1)
    }

    fn tasks(&mut self, tiles: &mut [Tile], mut tasks: &[Task<'a>], pass: u64) -> Ran {
        let around = self.around;
        let mut ran = Ran::Ok(());
        while let Some(task) = tasks.split_off_first() {
            // A step that stops still runs to its end, as a later instance may be on an earlier tile.
            let stopped_at = ran.as_ref().err().map(|stop| stop.step);
            match *task {
                Task::Run(ref instances)
                    if stopped_at.is_some_and(|step| step != instances.launch.step) =>
                {
                    break;
                }
                Task::Loop { .. } if stopped_at.is_some() => break,
                Task::Run(ref instances) => {
                    self.instances += instances.tiles.len() as u64;
                    for (index, call) in self.calls(instances) {
                        if let stop @ Err(_) = tiles[index].call(&call, around.options) {
                            ran = earlier(ran, stop);
                        }
                    }
                }
                Task::Receive {
                    ref rows,
                    from,
                    bytes,
                } => {
                    let message = &around.wire[from as usize..][..bytes as usize];
                    for row in around.plan.rows.slice(rows.clone()) {
                        tiles[self.index(row.tile)].write(row.address, message);
                    }
                }
                Task::Copy { copy, message, row } => {
                    let row = around.plan.rows[row];
                    tiles[self.index(row.tile)].copy(copy, message, row.address as usize, around);
                }
                Task::Lift {
                    copy,
                    message,
                    tile,
                } => {
                    tiles[self.index(tile)].lift(copy, message, &mut self.lifted, around);
                }
                Task::Drop { row, from, bytes } => {
                    let row = around.plan.rows[row];
                    let end = (from + bytes) as usize;
                    tiles[self.index(row.tile)]
                        .write(row.address, &self.lifted[from as usize..end]);
                    if end == self.lifted.len() {
                        self.lifted.clear();
                    }
                }
                Task::PerIteration {
                    per_iteration,
                    tile,
                    address,
                    stack,
                } => tiles[self.index(tile)].per_iteration(per_iteration, address, stack, pass),
                Task::Loop { repeat, length } => {
                    let body;
                    (body, tasks) = tasks.split_at(length as usize);
                    self.repeat(tiles, repeat, body)?;
                }
            }
        }
        ran
    }

    /// The place of each instance's tile, and its call.
    #[inline]
    fn calls(&self, instances: &Instances<'a>) -> impl Iterator<Item = (usize, Call<'a>)> {
        let slots = instances.launch.bound.slots.len();
        let call = Call::of(instances.launch);
        let mut addresses = &self.around.phase.addresses[instances.addresses as usize..];
        instances.tiles.iter().map(move |&tile| {
            (
                self.index(tile),
                call.at(addresses.split_off(..slots).unwrap_or_default()),
            )
        })
    }

    /// A task as a carry, if it copies one run of bytes within its tile.
    fn carry(&self, task: &Task) -> Option<Carry> {
        let plan = self.around.plan;
        let &Task::Copy { copy, message, row } = task else {
            return None;
        };
        let cycles = copy.costs[message as usize].cycles;
        let message = copy.transfer.message(message);
        let [span] = copy.transfer.spans_of(message) else {
            return None;
        };
        let source = plan.rows[span.row];
        let target = plan.rows[row];
        let is_one_run = plan.patterns[span.pattern as usize].dims.is_empty();
        let bytes_at = |address: usize| address..address + message.bytes;
        (is_one_run && source.tile != HOST).then(|| Carry {
            tile: self.index(target.tile),
            from: bytes_at(source.address as usize + span.byte),
            to: bytes_at(target.address as usize),
            cycles,
        })
    }

    /// A body that has nothing but vertices, and then carries that can be swaps.
    fn prepare(&self, body: &[Task<'a>], passes: u64) -> Option<Prepared<'a>> {
        let mut calls = Vec::new();
        let mut rest = body;
        while let [Task::Run(instances), later @ ..] = rest {
            calls.extend(self.calls(instances));
            rest = later;
        }
        calls.sort_by_key(|&(index, call)| (call.step, index));
        let carries: Vec<_> = rest
            .iter()
            .map(|task| self.carry(task))
            .collect::<Option<_>>()?;
        // Checking a carry takes about as long as looking up a pass.
        let is_worth_it = carries.len() as u64 <= passes;
        Some(Prepared { calls, carries }).filter(|prepared| is_worth_it && prepared.can_swap())
    }

    fn repeat(&mut self, tiles: &mut [Tile], repeat: &Loop, body: &[Task<'a>]) -> Ran {
        let Some(prepared) = self.prepare(body, repeat.count) else {
            return self.each_pass(repeat, |worker, pass| worker.tasks(tiles, body, pass));
        };
        let Prepared { calls, carries } = &prepared;
        // An even number of swaps puts everything back, and the passes after those make their copies.
        let swaps = if carries.is_empty() {
            0
        } else {
            repeat.count.saturating_sub(1) / 2 * 2
        };
        let addresses = if swaps > 0 {
            prepared.swapped_addresses()
        } else {
            Vec::new()
        };
        let swapped = calls.iter().zip(&addresses);
        let swapped: Vec<_> = swapped
            .map(|(&(index, call), addresses)| (index, call.at(addresses)))
            .collect();
        let options = self.around.options;
        self.each_pass(repeat, |worker, pass| {
            worker.instances += calls.len() as u64;
            let is_swapped = pass < swaps && pass % 2 == 1;
            for (index, call) in if is_swapped { &swapped } else { calls } {
                tiles[*index].call(call, options)?;
            }
            for carry in carries {
                tiles[carry.tile].spend(carry.cycles);
                if pass >= swaps {
                    carry.make(tiles);
                }
            }
            Ok(())
        })
    }

    fn each_pass(&mut self, repeat: &Loop, mut make: impl FnMut(&mut Self, u64) -> Ran) -> Ran {
        let options = self.around.options;
        for pass in 0..repeat.count {
            options.check_cancelled()?;
            make(self, pass).map_err(|stop| stop.in_pass(repeat.step, repeat.first_pass + pass))?;
            if self.instances >= INSTANCES_WORTH_REPORTING {
                options
                    .progress
                    .advance(std::mem::take(&mut self.instances));
            }
        }
        Ok(())
    }
}
