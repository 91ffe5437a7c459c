//! Sorts a plan's actions into phases, with one list of tasks for each tile.

use std::ops::Range;

use crate::Plan;
use crate::plan::actions::{Action, Launch, Loop, Message, Transfer};
use crate::program::StepId;

/// The most bytes that are on the wire at once. A larger exchange goes in batches, to spare host memory.
const WIRE_BYTES: usize = 4 << 20;

/// The effort of a task is measured in bytes touched, and this is that of starting one.
const TASK_EFFORT: u64 = 512;

/// Something that one tile does on its own.
#[derive(Clone, Copy)]
pub(super) enum Task<'p> {
    Run {
        launch: &'p Launch,
        instance: u32,
    },
    Copy {
        transfer: &'p Transfer,
        delivery: u32,
    },
    /// The two halves of a copy that is one of several at once.
    Lift {
        transfer: &'p Transfer,
        delivery: u32,
    },
    Drop {
        address: u32,
        from: u32,
        bytes: u32,
    },
    Receive {
        address: u32,
        from: u32,
        bytes: u32,
    },
    /// Repeats the next `length` tasks.
    Loop {
        repeat: &'p Loop,
        length: u32,
    },
}

/// One item of work that can be shared out between threads.
pub(super) struct Share<T> {
    pub item: T,
    /// The effort of the items before it, and with it.
    pub effort: Range<u64>,
}

fn push_share<T>(shares: &mut Vec<Share<T>>, item: T, effort: u64) {
    let start = shares.last().map_or(0, |last| last.effort.end);
    shares.push(Share { item, effort: start..start.saturating_add(effort) });
}

pub(super) struct Parcel<'p> {
    pub transfer: &'p Transfer,
    pub message: &'p Message,
    /// Where it goes on the wire.
    pub at: usize,
}

pub(super) enum Stage<'p> {
    /// Each tile, in order of number, with its range of the tasks.
    Phase {
        tasks: Vec<Task<'p>>,
        lists: Vec<Share<(u16, Range<usize>)>>,
    },
    /// Gathers messages onto the wire, for the next phase to receive.
    Send(Vec<Share<Parcel<'p>>>),
    /// An action of the host, or one that sets the clocks.
    Global(&'p Action),
    Loop {
        step: StepId,
        count: u64,
        stages: Vec<Stage<'p>>,
    },
}

pub(super) struct Schedule<'p> {
    pub stages: Vec<Stage<'p>>,
    pub wire_bytes: usize,
    /// The most effort in any one phase or send, and the vertex instances of the whole run.
    pub largest_effort: u64,
    pub instances: u64,
}

pub(super) fn of(plan: &Plan) -> Schedule<'_> {
    let schedule = Schedule { stages: Vec::new(), wire_bytes: 0, largest_effort: 0, instances: 0 };
    let mut builder = Builder {
        plan,
        schedule,
        lists: vec![(Vec::new(), 0); plan.device.tiles()],
        busy: Vec::new(),
        local_times: 1,
    };
    builder.actions(&plan.actions, 1);
    builder.end_phase();
    builder.schedule
}

struct Builder<'p> {
    plan: &'p Plan,
    schedule: Schedule<'p>,
    /// Each tile's tasks and effort in the current phase, and the tiles that have any.
    lists: Vec<(Vec<Task<'p>>, u64)>,
    busy: Vec<u16>,
    /// How often the current tasks repeat within the phase.
    local_times: u64,
}

impl<'p> Builder<'p> {
    #[inline]
    fn push(&mut self, tile: u16, task: Task<'p>, bytes: usize) {
        let (tasks, effort) = &mut self.lists[usize::from(tile)];
        if tasks.is_empty() {
            self.busy.push(tile);
        }
        tasks.push(task);
        *effort = effort.saturating_add((TASK_EFFORT + bytes as u64).saturating_mul(self.local_times));
    }

    fn end_phase(&mut self) {
        self.busy.sort_unstable();
        let total = self.busy.iter().map(|&tile| self.lists[usize::from(tile)].0.len()).sum();
        let (mut tasks, mut lists) = (Vec::with_capacity(total), Vec::with_capacity(self.busy.len()));
        for tile in self.busy.drain(..) {
            let (own, effort) = &mut self.lists[usize::from(tile)];
            push_share(&mut lists, (tile, tasks.len()..tasks.len() + own.len()), std::mem::take(effort));
            tasks.append(own);
        }
        if let Some(last) = lists.last() {
            self.schedule.largest_effort = self.schedule.largest_effort.max(last.effort.end);
            self.schedule.stages.push(Stage::Phase { tasks, lists });
        }
    }

    fn global(&mut self, stage: Stage<'p>) {
        self.end_phase();
        self.schedule.stages.push(stage);
    }

    /// Whether each tile can do an action without regard to any other.
    fn is_local(&self, action: &Action) -> bool {
        match action {
            Action::Launch(_) | Action::Copy(_) => true,
            Action::Sync { .. } => !self.plan.reads_clock,
            Action::Loop(repeat) => repeat.body.iter().all(|action| self.is_local(action)),
            Action::Exchange { .. } | Action::Store { .. } | Action::HostCast { .. } => false,
        }
    }

    fn actions(&mut self, actions: &'p [Action], times: u64) {
        for action in actions {
            match action {
                Action::Launch(launch) => {
                    let bytes = launch.bound.slots.iter().map(|slot| slot.bytes).sum();
                    (0..)
                        .zip(launch.tiles.iter())
                        .for_each(|(instance, &tile)| self.push(tile, Task::Run { launch, instance }, bytes));
                    self.schedule.instances = self
                        .schedule
                        .instances
                        .saturating_add(times.saturating_mul(launch.tiles.len() as u64));
                }
                Action::Copy(transfer) => self.copy(transfer),
                Action::Exchange { transfers, .. } => {
                    if self.plan.reads_clock {
                        self.global(Stage::Global(action));
                    }
                    self.exchange(transfers);
                }
                Action::Sync { .. } if self.is_local(action) => {}
                Action::Sync { .. } | Action::Store { .. } | Action::HostCast { .. } => {
                    self.global(Stage::Global(action))
                }
                Action::Loop(repeat) if self.is_local(action) => {
                    self.local_loop(repeat, times.saturating_mul(repeat.count))
                }
                Action::Loop(repeat) => {
                    self.end_phase();
                    let first = self.schedule.stages.len();
                    self.actions(&repeat.body, times.saturating_mul(repeat.count));
                    self.end_phase();
                    let stages = self.schedule.stages.split_off(first);
                    self.global(Stage::Loop { step: repeat.step, count: repeat.count, stages });
                }
            }
        }
    }

    fn local_loop(&mut self, repeat: &'p Loop, times: u64) {
        let starts: Vec<usize> = self.lists.iter().map(|(tasks, _)| tasks.len()).collect();
        let outer_times = self.local_times;
        self.local_times = outer_times.saturating_mul(repeat.count);
        self.actions(&repeat.body, times);
        self.local_times = outer_times;
        for ((tasks, _), start) in
            self.lists.iter_mut().zip(starts).filter(|((tasks, _), start)| tasks.len() > *start)
        {
            tasks.insert(start, Task::Loop { repeat, length: (tasks.len() - start) as u32 });
        }
    }

    fn copy(&mut self, transfer: &'p Transfer) {
        let plan = self.plan;
        let deliveries = || {
            transfer
                .deliveries
                .iter()
                .map(|delivery| (plan.rows[delivery.row], transfer.messages[delivery.message as usize].bytes))
        };
        for (delivery, (row, bytes)) in (0..).zip(deliveries()) {
            let task = if transfer.is_simultaneous {
                Task::Lift { transfer, delivery }
            } else {
                Task::Copy { transfer, delivery }
            };
            self.push(row.tile, task, bytes);
        }
        if transfer.is_simultaneous {
            let mut lifted = vec![0; self.lists.len()];
            for (row, bytes) in deliveries() {
                let from = &mut lifted[usize::from(row.tile)];
                self.push(
                    row.tile,
                    Task::Drop { address: row.address, from: *from, bytes: bytes as u32 },
                    bytes,
                );
                *from += bytes as u32;
            }
        }
    }

    fn exchange(&mut self, transfers: &'p [Transfer]) {
        self.end_phase();
        let (mut parcels, mut used) = (Vec::new(), 0);
        for transfer in transfers {
            for listeners in transfer.deliveries.chunk_by(|a, b| a.message == b.message) {
                let message = &transfer.messages[listeners[0].message as usize];
                if used + message.bytes > WIRE_BYTES && !transfer.is_simultaneous {
                    self.schedule.stages.push(Stage::Send(std::mem::take(&mut parcels)));
                    self.end_phase();
                    used = 0;
                }
                push_share(
                    &mut parcels,
                    Parcel { transfer, message, at: used },
                    TASK_EFFORT + message.bytes as u64,
                );
                for row in listeners.iter().map(|listener| self.plan.rows[listener.row]) {
                    self.push(
                        row.tile,
                        Task::Receive {
                            address: row.address,
                            from: used as u32,
                            bytes: message.bytes as u32,
                        },
                        message.bytes,
                    );
                }
                used += message.bytes;
                self.schedule.wire_bytes = self.schedule.wire_bytes.max(used);
            }
        }
        self.schedule.stages.push(Stage::Send(parcels));
    }
}
