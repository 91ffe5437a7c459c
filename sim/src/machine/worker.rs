//! Taking tiles through their list.

use super::stage::{Instances, List, Task};
use super::stop::{Ran, earlier};
use super::tile::{Call, Surroundings, Tile};
use crate::plan::actions::Loop;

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

    /// `tiles` starts with the list's first.
    pub fn run(&mut self, tiles: &mut [Tile], list: &List) -> Ran {
        self.around.options.check_cancelled()?;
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
                Task::ByPass {
                    by_pass,
                    tile,
                    address,
                    stack,
                } => tiles[self.index(tile)].by_pass(by_pass, address, stack, pass),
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

    /// The calls of a loop's body that has nothing but vertices, looked up and checked once for all its passes.
    /// They are in order of step and tile, so the first to stop is the earliest.
    fn prepare(&self, body: &[Task<'a>]) -> Option<Vec<(usize, Call<'a>)>> {
        let mut calls = Vec::new();
        for task in body {
            let Task::Run(instances) = task else {
                return None;
            };
            calls.extend(
                self.calls(instances)
                    .map(|(index, call)| (index, call.checked())),
            );
        }
        calls.sort_by_key(|&(index, call)| (call.step, index));
        Some(calls)
    }

    fn repeat(&mut self, tiles: &mut [Tile], repeat: &Loop, body: &[Task<'a>]) -> Ran {
        let options = self.around.options;
        let calls = self.prepare(body);
        for pass in 0..repeat.count {
            options.check_cancelled()?;
            let ran = match &calls {
                Some(calls) => {
                    self.instances += calls.len() as u64;
                    calls
                        .iter()
                        .try_for_each(|(index, call)| tiles[*index].call(call, options))
                }
                None => self.tasks(tiles, body, pass),
            };
            ran.map_err(|stop| stop.in_pass(repeat.step, repeat.first_pass + pass))?;
            if self.instances >= INSTANCES_WORTH_REPORTING {
                options
                    .progress
                    .advance(std::mem::take(&mut self.instances));
            }
        }
        Ok(())
    }
}
