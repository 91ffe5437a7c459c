//! Taking tiles through their lists.

use smallvec::SmallVec;

use super::RunOptions;
use super::stage::{List, Task};
use super::stop::Ran;
use super::tile::{Call, Surroundings, Tile};
use crate::Progress;
use crate::plan::actions::Loop;

/// What a thread reuses from one tile to the next.
pub(super) struct Worker<'a> {
    /// The sources of copies that happen all at once.
    lifted: Vec<u8>,
    progress: &'a Progress,
    /// Vertex instances that have not yet been reported as progress.
    instances: u64,
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        self.progress.advance(self.instances);
    }
}

impl<'a> Worker<'a> {
    pub fn new(options: &'a RunOptions) -> Self {
        Self { lifted: Vec::new(), progress: &options.progress, instances: 0 }
    }

    pub fn run(&mut self, tile: &mut Tile, list: &List, around: &Surroundings) -> Ran {
        self.tasks(tile, &around.phase.tasks[list.tasks.clone()], around)
    }

    fn tasks(&mut self, tile: &mut Tile, mut tasks: &[Task], around: &Surroundings) -> Ran {
        while let Some(&task) = tasks.split_off_first() {
            match task {
                Task::Run { launch, addresses } => {
                    self.instances += 1;
                    tile.call(&Call::new(launch, addresses, around.phase), around.options)?;
                }
                Task::Receive { address, from, bytes } => {
                    tile.write(address, &around.wire[from as usize..][..bytes as usize]);
                }
                Task::Copy { transfer, message, address } => {
                    tile.copy(transfer, &transfer.messages[message as usize], address as usize, around);
                }
                Task::Lift { transfer, message } => {
                    tile.lift(transfer, &transfer.messages[message as usize], &mut self.lifted, around);
                }
                Task::Drop { address, from, bytes } => {
                    let end = (from + bytes) as usize;
                    tile.write(address, &self.lifted[from as usize..end]);
                    if end == self.lifted.len() {
                        self.lifted.clear();
                    }
                }
                Task::Loop { repeat, length } => {
                    let body;
                    (body, tasks) = tasks.split_at(length as usize);
                    self.repeat(tile, repeat, body, around)?;
                }
            }
        }
        Ok(())
    }

    fn repeat<'t>(
        &mut self,
        tile: &mut Tile,
        repeat: &Loop,
        body: &[Task<'t>],
        around: &Surroundings<'t>,
    ) -> Ran {
        const INSTANCES_WORTH_REPORTING: u64 = 1 << 14;
        // A body of nothing but vertices is looked up and checked once, and not on every pass.
        let call = |task: &Task<'t>| {
            let Task::Run { launch, addresses } = *task else { return None };
            Some(Call::new(launch, addresses, around.phase).checked())
        };
        let calls: Option<SmallVec<[Call; 8]>> = body.iter().map(call).collect();
        let calls = calls.as_deref();
        for pass in 0..repeat.count {
            let ran = match calls {
                Some(calls) => {
                    self.instances += calls.len() as u64;
                    calls.iter().try_for_each(|call| tile.call(call, around.options))
                }
                None => self.tasks(tile, body, around),
            };
            ran.map_err(|stop| stop.in_pass(repeat.step, pass))?;
            if self.instances >= INSTANCES_WORTH_REPORTING {
                self.progress.advance(std::mem::take(&mut self.instances));
            }
        }
        Ok(())
    }
}
