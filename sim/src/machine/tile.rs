//! One tile, working through its list.

use std::borrow::Cow;
use std::ops::Range;

use half::f16;
use quartile_core::DataType;
use quartile_core::fp8::{Decoder, Format};
use smallvec::SmallVec;

use super::RunOptions;
use super::schedule::Task;
use crate::plan::actions::{Launch, Loop, Transfer};
use crate::plan::rows::HOST;
use crate::plan::span::gather;
use crate::program::StepId;
use crate::vertex::{Bound, Fields, Kernel, Role, Slot, TileState, VertexError};
use crate::{FaultKind, Plan};

/// What every tile can read during a phase.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    pub plan: &'a Plan,
    pub options: &'a RunOptions,
    pub host: &'a [Cow<'a, [u8]>],
    pub wire: &'a [u8],
}

/// Why a tile stopped.
pub(super) struct Stop {
    pub kind: FaultKind,
    pub step: StepId,
    pub tile: Option<u16>,
    /// The loops around the step and the pass of each, innermost first.
    pub passes: Vec<(StepId, u64)>,
    pub message: String,
}

impl Stop {
    /// Orders stops as if steps ran one at a time, and within a step tile by tile.
    pub fn order(&self) -> (Vec<(StepId, u64)>, Option<u16>) {
        (self.passes.iter().rev().copied().chain([(self.step, 0)]).collect(), self.tile)
    }

    pub fn in_pass(mut self: Box<Self>, repeat: StepId, pass: u64) -> Box<Self> {
        self.passes.push((repeat, pass));
        self
    }
}

pub(super) type Ran = Result<(), Box<Stop>>;

/// One vertex instance, ready to run.
pub(super) struct Call<'a> {
    step: StepId,
    kernel: Option<&'a Kernel>,
    slots: &'a [Slot],
    addresses: &'a [u32],
    cycles: u64,
}

impl<'a> Call<'a> {
    #[inline]
    fn new(launch: &'a Launch, instance: u32) -> Self {
        Self {
            cycles: launch.cost.cycles,
            ..Self::free(launch.step, &launch.bound, launch.addresses_of(instance as usize))
        }
    }

    /// One that takes no cycles.
    #[inline]
    pub fn free(step: StepId, bound: &'a Bound, addresses: &'a [u32]) -> Self {
        Self { step, kernel: bound.kernel.as_ref(), slots: &bound.slots, addresses, cycles: 0 }
    }

    /// The slots with these roles, and their bytes.
    fn fields(&self, roles: &[Role]) -> impl Iterator<Item = (&Slot, Range<usize>)> {
        let slots = self.slots.iter().zip(self.addresses).filter(|(slot, _)| roles.contains(&slot.role));
        slots.map(|(slot, &address)| (slot, address as usize..address as usize + slot.bytes))
    }
}

pub(super) struct Tile<'m> {
    pub number: Option<u16>,
    pub memory: &'m mut [u8],
    pub state: TileState,
    /// The rows that each step's gathers and scatters have skipped.
    pub skipped: Vec<(StepId, u64)>,
}

/// What a thread reuses from one tile to the next.
#[derive(Default)]
pub(super) struct Worker {
    /// The sources of copies that happen all at once.
    lifted: Vec<u8>,
    /// Vertex instances that have not yet been reported as progress.
    pub instances: u64,
}

impl Tile<'_> {
    pub fn run(&mut self, mut tasks: &[Task], around: &Surroundings, worker: &mut Worker) -> Ran {
        while let Some((task, rest)) = tasks.split_first() {
            tasks = rest;
            match *task {
                Task::Run { launch, instance } => {
                    self.call(&Call::new(launch, instance), around.options, worker)?
                }
                Task::Receive { address, from, bytes } => {
                    self.write(address, &around.wire[from as usize..][..bytes as usize])
                }
                Task::Copy { transfer, delivery } => self.copy(transfer, delivery as usize, around),
                Task::Lift { transfer, delivery } => self.lift(transfer, delivery as usize, around, worker),
                Task::Drop { address, from, bytes } => {
                    let end = (from + bytes) as usize;
                    self.write(address, &worker.lifted[from as usize..end]);
                    if end == worker.lifted.len() {
                        worker.lifted.clear();
                    }
                }
                Task::Loop { repeat, length } => {
                    let body;
                    (body, tasks) = rest.split_at(length as usize);
                    self.repeat(repeat, body, around, worker)?;
                }
            }
        }
        Ok(())
    }

    fn repeat<'a>(
        &mut self,
        repeat: &Loop,
        body: &[Task<'a>],
        around: &Surroundings,
        worker: &mut Worker,
    ) -> Ran {
        // A body of nothing but vertices is looked up once, and not on every pass.
        let call = |task: &Task<'a>| {
            if let Task::Run { launch, instance } = *task { Some(Call::new(launch, instance)) } else { None }
        };
        let calls: Option<SmallVec<[Call; 8]>> = body.iter().map(call).collect();
        for pass in 0..repeat.count {
            let ran = match &calls {
                Some(calls) => calls.iter().try_for_each(|call| self.call(call, around.options, worker)),
                None => self.run(body, around, worker),
            };
            ran.map_err(|stop| stop.in_pass(repeat.step, pass))?;
            if worker.instances >= 1 << 14 {
                around.options.progress.advance(std::mem::take(&mut worker.instances));
            }
        }
        Ok(())
    }

    #[inline]
    pub fn write(&mut self, address: u32, bytes: &[u8]) {
        self.memory[address as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// A copy whose destination is none of its sources.
    fn copy(&mut self, transfer: &Transfer, delivery: usize, around: &Surroundings) {
        let (plan, delivery) = (around.plan, transfer.deliveries[delivery]);
        let message = &transfer.messages[delivery.message as usize];
        let address = plan.rows[delivery.row].address as usize;
        let (below, rest) = self.memory.split_at_mut(address);
        let (target, above) = rest.split_at_mut(message.bytes);
        gather(transfer.spans_of(message), &plan.patterns, target, |row| match plan.rows[row] {
            row if row.tile == HOST => &around.host[row.address as usize],
            row if (row.address as usize) < address => &below[row.address as usize..],
            row => &above[row.address as usize - address - message.bytes..],
        });
        self.state.clock = self.state.clock.saturating_add(message.copy_cycles);
    }

    fn lift(&mut self, transfer: &Transfer, delivery: usize, around: &Surroundings, worker: &mut Worker) {
        let (plan, message) =
            (around.plan, &transfer.messages[transfer.deliveries[delivery].message as usize]);
        let start = worker.lifted.len();
        worker.lifted.resize(start + message.bytes, 0);
        gather(transfer.spans_of(message), &plan.patterns, &mut worker.lifted[start..], |row| {
            match plan.rows[row] {
                row if row.tile == HOST => &around.host[row.address as usize],
                row => &self.memory[row.address as usize..],
            }
        });
        self.state.clock = self.state.clock.saturating_add(message.copy_cycles);
    }

    #[inline(always)]
    pub fn call(&mut self, call: &Call, options: &RunOptions, worker: &mut Worker) -> Ran {
        let Some(kernel) = call.kernel else { return Ok(()) };
        if !kernel.writes_everything {
            call.fields(&[Role::Out, Role::Scratch]).for_each(|(_, bytes)| self.memory[bytes].fill(0));
        }
        let ran = kernel.run(&mut Fields::new(
            self.memory,
            call.slots,
            call.addresses,
            options.mode,
            &mut self.state,
        ));
        self.state.clock = self.state.clock.saturating_add(call.cycles);
        worker.instances += 1;
        if ran.is_ok() && self.state.skipped_rows == 0 && !options.stop_at_non_finite {
            return Ok(());
        }
        self.inspect(call, ran, options)
    }

    /// Deals with whatever was unusual about a call.
    #[cold]
    fn inspect(&mut self, call: &Call, ran: Result<(), VertexError>, options: &RunOptions) -> Ran {
        let (step, tile) = (call.step, self.number);
        let stop = |kind, message| Box::new(Stop { kind, step, tile, passes: Vec::new(), message });
        ran.map_err(|error| stop(FaultKind::Vertex, error.to_string()))?;
        if self.state.skipped_rows > 0 {
            self.note_skipped(step);
        }
        let mut written = call.fields(&[Role::Out, Role::InOut]).filter(|_| options.stop_at_non_finite);
        written
            .find_map(|(slot, bytes)| first_non_finite(slot, &self.memory[bytes]))
            .map_or(Ok(()), |message| Err(stop(FaultKind::NotFinite, message)))
    }

    fn note_skipped(&mut self, step: StepId) {
        let rows = std::mem::take(&mut self.state.skipped_rows);
        match self.skipped.binary_search_by_key(&step, |&(step, _)| step) {
            Ok(index) => self.skipped[index].1 += rows,
            Err(index) => self.skipped.insert(index, (step, rows)),
        }
    }
}

fn first_non_finite(slot: &Slot, bytes: &[u8]) -> Option<String> {
    fn first<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f32) -> Option<(usize, f32)> {
        bytes
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| value(bytes))
            .enumerate()
            .find(|(_, value)| !value.is_finite())
    }
    let (index, value) = match slot.dtype {
        DataType::Float32 => first(bytes, f32::from_le_bytes),
        DataType::Float16 => first(bytes, |bytes| f16::from_le_bytes(bytes).to_f32()),
        dtype => {
            Format::of(dtype).and_then(|format| first(bytes, |[code]| Decoder::new(format).decode_f32(code)))
        }
    }?;
    Some(format!("element {index} of `{}` is {value}", slot.name))
}
