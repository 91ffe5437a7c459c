//! Sorts a plan's actions into stages. Each is made only when it is wanted, and so is still in cache when it runs.

use std::collections::VecDeque;

use super::grain::Grain;
use super::stage::{
    Effort, Handover, Instances, List, Parcel, Phase, Stage, TASK_EFFORT, Task, total_effort,
};
use crate::Plan;
use crate::plan::actions::{self, Action, Copy, Exchange, Launch, Loop, PerIteration};
use crate::plan::geometry::places::{Place, Stretch};
use crate::plan::rows::{HOST, RowId};
use crate::plan::transfer::{Delivery, Message, Transfer};

/// The most bytes that are on the wire at once. A larger exchange goes in batches, to spare host memory.
const WIRE_BYTES: usize = 4 << 20;
/// Outside loops, a phase ends once it has this many addresses, for the same reason.
const PHASE_ADDRESSES: usize = 1 << 18;

/// The vertex instances that these actions are expected to run.
pub(super) fn instances(actions: &[Action]) -> u64 {
    let count = |action: &Action| match action {
        Action::Launch(launch) => launch.tiles.len() as u64,
        Action::Loop(repeat) => instances(&repeat.body).saturating_mul(repeat.count),
        Action::While(repeat) => {
            instances(&repeat.blocks[1]).saturating_mul(repeat.passes.expected)
        }
        Action::Switch(switch) => instances(&switch.branches[switch.costliest]),
        _ => 0,
    };
    actions.iter().map(count).fold(0, u64::saturating_add)
}

/// A size of wire that is enough for these actions.
pub(super) fn wire_bytes(actions: &[Action]) -> usize {
    let needed = |action: &Action| {
        let Action::Exchange(Exchange { transfer, .. }) = action else {
            return 0;
        };
        let bytes: usize = transfer.messages.iter().map(|message| message.bytes).sum();
        if transfer.is_simultaneous {
            bytes
        } else {
            bytes.min(WIRE_BYTES)
        }
    };
    actions::flattened(actions).map(needed).max().unwrap_or(0)
}

/// The stages of a plan, in order.
pub(super) struct Schedule<'p> {
    plan: &'p Plan,
    grain: Grain,
    remaining: &'p [Action],
    ready: VecDeque<Stage<'p>>,
    /// Each list's tasks and effort in the current phase, and the lists that have any effort.
    lists: Vec<(Vec<Task<'p>>, Effort)>,
    busy: Vec<usize>,
    addresses: Vec<u32>,
    handovers: Vec<Handover>,
    /// How often the current tasks repeat within the phase.
    times: u64,
}

impl<'p> Iterator for Schedule<'p> {
    type Item = Stage<'p>;

    fn next(&mut self) -> Option<Stage<'p>> {
        while self.ready.is_empty() {
            self.remaining
                .split_off_first()
                .map(|action| self.action(action))?;
            if self.remaining.is_empty() || self.addresses.len() >= PHASE_ADDRESSES {
                self.end_phase();
            }
        }
        self.ready.pop_front()
    }
}

impl<'p> Schedule<'p> {
    pub fn of(plan: &'p Plan, grain: Grain) -> Self {
        Self {
            plan,
            grain,
            remaining: &plan.actions,
            ready: VecDeque::new(),
            lists: vec![(Vec::new(), 0); plan.device.tiles().div_ceil(grain.list_tiles)],
            busy: Vec::new(),
            addresses: Vec::new(),
            handovers: Vec::new(),
            times: 1,
        }
    }

    /// That of a task which touches this many bytes.
    fn effort(&self, bytes: usize) -> Effort {
        (TASK_EFFORT + bytes as Effort).saturating_mul(self.times)
    }

    /// Adds to the effort of a tile's list, and returns its tasks.
    #[inline]
    fn charge(&mut self, tile: u16, more: Effort) -> &mut Vec<Task<'p>> {
        let list = self.grain.list_of(tile);
        let (tasks, effort) = &mut self.lists[list];
        if *effort == 0 {
            self.busy.push(list);
        }
        *effort = effort.saturating_add(more);
        tasks
    }

    fn end_phase(&mut self) {
        if self.busy.is_empty() {
            return;
        }
        self.busy.sort();
        self.handovers.sort_by_key(Handover::first_tile);
        let mut tasks =
            Vec::with_capacity(self.busy.iter().map(|&list| self.lists[list].0.len()).sum());
        let list = |list: usize| {
            let (own, effort) = &mut self.lists[list];
            let first = tasks.len();
            tasks.append(own);
            List {
                first_tile: (list * self.grain.list_tiles) as u16,
                tasks: first..tasks.len(),
                effort: std::mem::take(effort),
            }
        };
        let lists: Vec<_> = self.busy.drain(..).map(list).collect();
        self.ready.push_back(Stage::Phase(Phase {
            effort: total_effort(&lists),
            lists,
            tasks,
            addresses: std::mem::take(&mut self.addresses),
            handovers: std::mem::take(&mut self.handovers),
        }));
    }

    fn global(&mut self, stage: Stage<'p>) {
        self.end_phase();
        self.ready.push_back(stage);
    }

    /// Whether each tile can do an action without regard to any other.
    fn is_local(&self, action: &Action) -> bool {
        match action {
            Action::Copy(_) | Action::Adopt { .. } => true,
            Action::Launch(_) => !action.varies(),
            Action::PerIteration(per_iteration) => !per_iteration.is_on_host(),
            Action::Sync { .. } => !self.plan.keeps_clocks,
            Action::Loop(repeat) => repeat.body.iter().all(|action| self.is_local(action)),
            Action::Exchange(_)
            | Action::Store(_)
            | Action::HostCast(_)
            | Action::HostCall(_)
            | Action::While(_)
            | Action::Switch(_) => false,
        }
    }

    fn action(&mut self, action: &'p Action) {
        match action {
            Action::Launch(launch) => {
                self.launch(launch);
                if action.varies() {
                    self.global(Stage::Global(action));
                }
            }
            Action::Copy(copy) => self.copy(copy),
            Action::Adopt { .. } => {}
            Action::Exchange(Exchange { transfer, .. }) => {
                if self.plan.keeps_clocks {
                    self.global(Stage::Global(action));
                }
                self.exchange(transfer);
            }
            Action::Sync { .. } if self.is_local(action) => {}
            Action::PerIteration(per_iteration) if self.is_local(action) => {
                self.per_iteration(per_iteration)
            }
            Action::Sync { .. }
            | Action::PerIteration(_)
            | Action::Store(_)
            | Action::HostCast(_)
            | Action::HostCall(_) => {
                self.global(Stage::Global(action));
            }
            Action::Loop(repeat) if self.is_local(action) => self.local_loop(repeat),
            Action::Loop(repeat) => {
                let body = self.block(&repeat.body);
                self.global(Stage::Loop { repeat, body });
            }
            Action::While(repeat) => {
                let blocks = repeat.blocks.each_ref().map(|block| self.block(block));
                self.global(Stage::While { repeat, blocks });
            }
            Action::Switch(switch) => {
                let branches = switch
                    .branches
                    .iter()
                    .map(|branch| self.block(branch))
                    .collect();
                self.global(Stage::Switch { switch, branches });
            }
        }
    }

    /// The stages of actions that may run any number of times.
    fn block(&mut self, actions: &'p [Action]) -> Vec<Stage<'p>> {
        self.end_phase();
        let first = self.ready.len();
        for action in actions {
            self.action(action);
        }
        self.end_phase();
        self.ready.split_off(first).into()
    }

    fn launch(&mut self, launch: &'p Launch) {
        let slots = launch.places.len();
        let first = self.addresses.len();
        self.addresses.resize(first + launch.tiles.len() * slots, 0);
        for (slot, places) in launch.places.iter().enumerate() {
            let addresses = &mut self.addresses[first..];
            let mut at = slot;
            for Stretch { rows, byte } in places.stretches() {
                for row in self.plan.rows.slice(rows.clone()) {
                    addresses[at] = row.address + *byte as u32;
                    at += slots;
                }
            }
        }
        let effort = self.effort(launch.bound.slots.iter().map(|slot| slot.bytes).sum());
        let grain = self.grain;
        let mut addresses = first as u32;
        for tiles in launch
            .tiles
            .chunk_by(|&a, &b| grain.list_of(a) == grain.list_of(b))
        {
            let tasks = self.charge(tiles[0], effort.saturating_mul(tiles.len() as u64));
            tasks.push(Task::Run(Instances {
                launch,
                tiles,
                addresses,
            }));
            addresses += (tiles.len() * slots) as u32;
        }
    }

    fn local_loop(&mut self, repeat: &'p Loop) {
        let starts: Vec<usize> = self.lists.iter().map(|(tasks, _)| tasks.len()).collect();
        let outer_times = self.times;
        self.times = outer_times.saturating_mul(repeat.count);
        repeat.body.iter().for_each(|action| self.action(action));
        self.times = outer_times;
        for ((tasks, _), start) in self.lists.iter_mut().zip(starts) {
            if tasks.len() > start {
                tasks.insert(
                    start,
                    Task::Loop {
                        repeat,
                        length: (tasks.len() - start) as u32,
                    },
                );
            }
        }
    }

    fn copy(&mut self, copy: &'p Copy) {
        let transfer = &copy.transfer;
        for (message, row) in transfer.targets() {
            let tile = self.plan.rows[row].tile;
            let effort = self.effort(transfer.message(message).bytes);
            self.charge(tile, effort).push(if transfer.is_simultaneous {
                Task::Lift {
                    copy,
                    message,
                    tile,
                }
            } else {
                Task::Copy { copy, message, row }
            });
        }
        if transfer.is_simultaneous {
            let mut lifted = vec![0; self.lists.len()];
            for (message, row) in transfer.targets() {
                let tile = self.plan.rows[row].tile;
                let bytes = transfer.message(message).bytes;
                let from = &mut lifted[self.grain.list_of(tile)];
                self.charge(tile, self.effort(bytes)).push(Task::Drop {
                    row,
                    from: *from,
                    bytes: bytes as u32,
                });
                *from += bytes as u32;
            }
        }
    }

    fn per_iteration(&mut self, per_iteration: &'p PerIteration) {
        let rows = &self.plan.rows;
        let address_of = |(row, byte): Place| rows[row].address + byte as u32;
        let mut stacks = per_iteration
            .stack()
            .into_iter()
            .flat_map(|stack| stack.places.iter());
        let effort = self.effort(per_iteration.bytes);
        for (place, &tile) in per_iteration.places.iter().zip(per_iteration.tiles.iter()) {
            let stack = stacks.next().map_or(0, address_of);
            self.charge(tile, effort).push(Task::PerIteration {
                per_iteration,
                tile,
                address: address_of(place),
                stack,
            });
        }
    }

    fn exchange(&mut self, transfer: &'p Transfer) {
        self.end_phase();
        let mut parcels = Vec::new();
        let mut used = 0;
        for (message, deliveries) in transfer.by_message() {
            if let Some(handover) = self.handover(transfer, message, deliveries) {
                self.charge(handover.tiles[1], self.effort(message.bytes));
                self.handovers.push(handover);
                continue;
            }
            if used + message.bytes > WIRE_BYTES && !transfer.is_simultaneous {
                self.ready
                    .push_back(Stage::Send(std::mem::take(&mut parcels)));
                self.end_phase();
                used = 0;
            }
            parcels.push(Parcel {
                transfer,
                message,
                at: used,
            });
            for delivery in deliveries {
                self.receive(delivery, used, message.bytes);
            }
            used += message.bytes;
        }
        self.ready.push_back(Stage::Send(parcels));
    }

    fn receive(&mut self, delivery: &Delivery, from: usize, bytes: usize) {
        let rows = self.plan.rows.slice(delivery.rows.clone());
        let grain = self.grain;
        let mut next = delivery.rows.start;
        for listeners in rows.chunk_by(|a, b| grain.list_of(a.tile) == grain.list_of(b.tile)) {
            let end = next + listeners.len() as RowId;
            let effort = self.effort(bytes) * listeners.len() as u64;
            self.charge(listeners[0].tile, effort).push(Task::Receive {
                rows: next..end,
                from: from as u32,
                bytes: bytes as u32,
            });
            next = end;
        }
    }

    /// A message as a handover, if it can be one.
    fn handover(
        &self,
        transfer: &Transfer,
        message: &Message,
        deliveries: &[Delivery],
    ) -> Option<Handover> {
        let ([span], [Delivery { rows, .. }]) = (transfer.spans_of(message), deliveries) else {
            return None;
        };
        let from = self.plan.rows[span.row];
        let to = self.plan.rows[rows.start];
        let is_one_run =
            rows.len() == 1 && self.plan.patterns[span.pattern as usize].dims.is_empty();
        let is_near =
            from.tile != HOST && self.grain.group_of(from.tile) == self.grain.group_of(to.tile);
        (is_one_run && is_near && !transfer.is_simultaneous).then(|| Handover {
            tiles: [from.tile, to.tile],
            addresses: [from.address + span.byte as u32, to.address],
            bytes: message.bytes as u32,
        })
    }
}
