//! One tile: its memory, and the vertices and copies that run on it.

use std::collections::BTreeMap;

use half::f16;
use quartile_core::DataType;
use quartile_core::fp8::{Decoder, Format};

use super::RunOptions;
use super::grain::Grain;
use super::host::Host;
use super::stage::Phase;
use super::stop::{Ran, Stop};
use crate::plan::actions::{Copy, IterationWork, Launch, PerIteration, Stack};
use crate::plan::geometry::span::gather;
use crate::plan::rows::HOST;
use crate::program::{StepId, StepPart};
use crate::vertex::{Clipped, Kept, Mode, Noise};

use crate::vertex::{Bound, Fields, Frame, Kernel, Role, Slot, TileState, VertexError};
use crate::{FaultKind, Plan};

/// As a float of 16 or 32 bits it is NaN, and as an integer −1 or the largest.
const POISON: u8 = 0xff;

pub(super) const MOST_WARNINGS_OF_A_STEP: usize = 8;

/// What every tile can read during a phase.
#[derive(Clone, Copy)]
pub(super) struct Surroundings<'a> {
    pub plan: &'a Plan,
    pub options: &'a RunOptions,
    pub grain: Grain,
    pub phase: &'a Phase<'a>,
    pub host: &'a Host<'a>,
    pub wire: &'a [u8],
    /// The host's address of each tile's memory.
    pub origins: &'a [usize],
    /// That of the loop whose body the phase is in.
    pub pass: u64,
}

/// One vertex instance, ready to run.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub step: StepId,
    kernel: Option<&'a Kernel>,
    pub frame: Frame<'a>,
    cycles: u64,
}

impl<'a> Call<'a> {
    /// One that takes no cycles.
    #[inline]
    pub fn free(step: StepId, bound: &'a Bound, addresses: &'a [u32]) -> Self {
        Self {
            step,
            kernel: bound.kernel.as_ref(),
            frame: Frame::new(&bound.slots, addresses),
            cycles: 0,
        }
    }

    /// What the instances of a launch share: all but their addresses.
    #[inline]
    pub fn of(launch: &'a Launch) -> Self {
        let cycles = if launch.bound.cost_depends_on_data() {
            0
        } else {
            launch.cost.cycles
        };
        Self {
            cycles,
            ..Self::free(launch.step, &launch.bound, &[])
        }
    }

    #[inline]
    pub fn at(self, addresses: &'a [u32]) -> Self {
        Self {
            frame: Frame::new(self.frame.slots(), addresses),
            ..self
        }
    }
}

pub(super) struct Tile<'m> {
    pub memory: &'m mut [u8],
    pub state: TileState,
    /// The rows that each step's gathers and scatters have skipped.
    pub skipped: Vec<(StepId, u64)>,
    /// The finite values that each step has clipped.
    pub clipped: BTreeMap<StepPart, u64>,
    /// The first few things that each step's vertex has warned of.
    pub warnings: BTreeMap<StepId, Vec<String>>,
}

impl<'m> Tile<'m> {
    /// One with no number stands in for the host.
    pub fn new(number: Option<u16>, memory: &'m mut [u8], kept: Option<Box<Kept>>) -> Self {
        Self {
            memory,
            state: TileState {
                number,
                kept,
                ..TileState::default()
            },
            skipped: Vec::new(),
            clipped: BTreeMap::new(),
            warnings: BTreeMap::new(),
        }
    }

    #[inline]
    pub fn write(&mut self, address: u32, bytes: &[u8]) {
        self.memory[address as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    /// A copy whose destination is none of its sources.
    pub fn copy(&mut self, copy: &Copy, message: u32, address: usize, around: &Surroundings) {
        let plan = around.plan;
        self.spend(copy.costs[message as usize].cycles);
        let message = copy.transfer.message(message);
        let (below, rest) = self.memory.split_at_mut(address);
        let (target, above) = rest.split_at_mut(message.bytes);
        gather(
            copy.transfer.spans_of(message),
            &plan.patterns,
            target,
            |row| match plan.rows[row] {
                row if row.tile == HOST => around.host.at(row.address),
                row if (row.address as usize) < address => &below[row.address as usize..],
                row => &above[row.address as usize - address - message.bytes..],
            },
        );
    }

    /// Adds a message to the end of `lifted`.
    pub fn lift(&mut self, copy: &Copy, message: u32, lifted: &mut Vec<u8>, around: &Surroundings) {
        let plan = around.plan;
        self.spend(copy.costs[message as usize].cycles);
        let message = copy.transfer.message(message);
        let start = lifted.len();
        lifted.resize(start + message.bytes, 0);
        gather(
            copy.transfer.spans_of(message),
            &plan.patterns,
            &mut lifted[start..],
            |row| match plan.rows[row] {
                row if row.tile == HOST => around.host.at(row.address),
                row => &self.memory[row.address as usize..],
            },
        );
    }

    /// `address` is that of the slice or the number, and `stack` that of any stack.
    pub fn per_iteration(
        &mut self,
        per_iteration: &PerIteration,
        address: u32,
        stack: u32,
        pass: u64,
    ) {
        let bytes = per_iteration.bytes;
        let own = address as usize;
        let in_stack = |slices: &Stack| stack as usize + slices.index(pass) * bytes;
        match &per_iteration.work {
            IterationWork::Number => self.write(address, &(pass as i32).to_le_bytes()),
            IterationWork::Take(slices) => self
                .memory
                .copy_within(in_stack(slices)..in_stack(slices) + bytes, own),
            IterationWork::Put(slices) => {
                self.memory.copy_within(own..own + bytes, in_stack(slices))
            }
        }
        self.spend(per_iteration.cost.cycles);
    }

    #[inline]
    pub fn spend(&mut self, cycles: u64) {
        self.state.clock = self.state.clock.saturating_add(cycles);
    }

    #[inline(always)]
    pub fn call(&mut self, call: &Call, options: &RunOptions) -> Ran {
        let Some(kernel) = call.kernel else {
            return Ok(());
        };
        if options.poison || !kernel.writes_everything {
            let byte = if options.poison || kernel.is_poisoned {
                POISON
            } else {
                0
            };
            for (_, bytes) in call.frame.fields(&[Role::Out, Role::Scratch]) {
                self.memory[bytes].fill(byte);
            }
        }
        let noise = options
            .rounding_seed
            .and_then(|seed| Noise::resume(seed, &self.state));
        let clipped = Clipped::default();
        let ran = kernel.run(&mut Fields::new(
            self.memory,
            &call.frame,
            Mode {
                noise: noise.as_ref(),
                clipped: Some(&clipped),
                ..options.mode
            },
            &options.signals,
            &mut self.state,
        ));
        if let Some(noise) = noise {
            noise.suspend(&mut self.state);
        }
        self.spend(call.cycles);
        if clipped.count() > 0 {
            self.note_clipped(call.step, clipped);
        }

        let is_quiet = self.state.skipped_rows == 0 && self.state.warnings.is_empty();
        if ran.is_ok() && is_quiet && !options.stop_at_non_finite {
            return Ok(());
        }
        self.inspect(call, ran, options)
    }

    /// Deals with whatever was unusual about a call.
    #[cold]
    fn inspect(&mut self, call: &Call, ran: Result<(), VertexError>, options: &RunOptions) -> Ran {
        let step = call.step;
        let tile = self.state.number;
        let stop = |kind, message| Stop::fault(kind, step, tile, message);
        options.check_cancelled()?;
        for warning in std::mem::take(&mut self.state.warnings) {
            let known = self.warnings.entry(step).or_default();
            if known.len() < MOST_WARNINGS_OF_A_STEP && !known.contains(&warning) {
                known.push(warning);
            }
        }
        ran.map_err(|error| stop(FaultKind::Vertex, error.to_string()))?;
        if self.state.skipped_rows > 0 {
            self.note_skipped(step);
        }
        let mut written = call
            .frame
            .fields(&[Role::Out, Role::InOut])
            .filter(|_| options.stop_at_non_finite);
        written
            .find_map(|(slot, bytes)| first_non_finite(slot, &self.memory[bytes]))
            .map_or(Ok(()), |message| Err(stop(FaultKind::NotFinite, message)))
    }

    #[cold]
    fn note_clipped(&mut self, step: StepId, clipped: Clipped) {
        for (term, values) in clipped.by_part() {
            *self.clipped.entry(StepPart { step, term }).or_default() += values;
        }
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
        dtype => Format::of(dtype)
            .and_then(|format| first(bytes, |[code]| Decoder::new(format).decode_f32(code))),
    }?;
    Some(format!("element {index} of `{}` is {value}", slot.name))
}
