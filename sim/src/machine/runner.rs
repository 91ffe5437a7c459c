//! Runs a schedule: sets up memory, shares phases out between threads, and collects the results.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use super::schedule::{self, Parcel, Share, Stage, Task};
use super::tile::{Call, Ran, Stop, Surroundings, Tile, Worker};
use super::{Outputs, RunOptions};
use crate::plan::actions::Action;
use crate::plan::rows::{Content, HOST, RowId};
use crate::plan::span::{Span, gather};
use crate::text::counted;
use crate::vertex::builtin::random::initial_generators;
use crate::vertex::{Bound, TileState};
use crate::{Error, Fault, HostTensor, Plan, Result};

/// Less effort than this is done faster on one thread than handed to another.
const EFFORT_WORTH_A_THREAD: u64 = 1 << 18;
/// A run with no phase as large as this does not start threads at all.
const EFFORT_WORTH_A_POOL: u64 = 1 << 20;

/// Each tile's memory starts on a cache line of the host.
const CACHE_LINE: usize = 64;

fn zeroed(bytes: usize) -> Result<Vec<u8>> {
    bytemuck::try_zeroed_vec(bytes)
        .map_err(|()| Error::invalid(format!("the host cannot spare {bytes} bytes of memory")))
}

/// Zeroed memory, with room to start on a cache line.
struct Arena(Vec<u8>);

impl Arena {
    fn new(bytes: usize) -> Result<Self> {
        zeroed(bytes + CACHE_LINE).map(Self)
    }

    fn bytes(&mut self) -> &mut [u8] {
        let skipped = self.0.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        &mut self.0[skipped..]
    }
}

pub(super) fn run(plan: &Plan, inputs: &[&[u8]], options: &RunOptions) -> Result<Outputs> {
    let schedule = schedule::of(plan);
    options.progress.start(schedule.instances);
    let sizes = || plan.tiles.iter().map(|tile| (tile.extent as usize).next_multiple_of(CACHE_LINE));
    let mut arena = Arena::new(sizes().sum())?;
    let mut unused = arena.bytes();
    let mut tiles = Vec::with_capacity(plan.tiles.len());
    for ((number, size), planned) in (0..).zip(sizes()).zip(&plan.tiles) {
        let state = TileState { generators: initial_generators(number.into()), ..TileState::default() };
        let mut tile = Tile {
            number: Some(number),
            memory: unused.split_off_mut(..size).unwrap_or_default(),
            state,
            skipped: Vec::new(),
        };
        for &row in &planned.rows {
            let Content::Constant(index) = plan.rows.buffer(row).content else { break };
            tile.write(plan.rows[row].address, &plan.constants[index]);
        }
        tiles.push(tile);
    }
    let host = plan.rows.host_rows.iter().map(|&row| match plan.rows.buffer(row).content {
        Content::Input(index) => Ok(Cow::Borrowed(inputs[index])),
        Content::Constant(index) => Ok(Cow::Borrowed(&*plan.constants[index])),
        Content::Blank => zeroed(plan.rows.buffer(row).bytes as usize).map(Cow::Owned),
    });
    let mut machine = Machine {
        plan,
        options,
        tiles,
        host: host.collect::<Result<_>>()?,
        wire: zeroed(schedule.wire_bytes)?,
        threads: 1,
    };

    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let wanted = if schedule.largest_effort < EFFORT_WORTH_A_POOL {
        1
    } else {
        options.threads.map_or_else(cores, usize::from).min(256)
    };
    // If threads cannot be started, one gives the same result.
    let ran = match (wanted > 1)
        .then(|| rayon::ThreadPoolBuilder::new().num_threads(wanted).build().ok())
        .flatten()
    {
        Some(pool) => {
            machine.threads = wanted;
            pool.install(|| machine.stages(&schedule.stages))
        }
        None => machine.stages(&schedule.stages),
    };
    ran.map_err(|stop| fault(plan, *stop))?;
    machine.outputs()
}

fn fault(plan: &Plan, Stop { kind, step, tile, passes, message }: Stop) -> Fault {
    let place = tile.map_or("on the host".into(), |tile| format!("on tile {tile}"));
    let passes: String = passes
        .iter()
        .rev()
        .map(|&(repeat, pass)| format!(", pass {pass} of loop {}", plan.program.position(repeat)))
        .collect();
    Fault {
        kind,
        step: plan.program.position(step),
        tile,
        message: format!("{} {place}{passes}: {message}", plan.program.describe(step)),
    }
}

/// Where to cut work so that two threads get equal effort, unless it is not worth it.
fn halfway<T>(shares: &[Share<T>], threads: usize) -> Option<usize> {
    let (start, end) = (shares.first()?.effort.start, shares.last()?.effort.end);
    let middle = shares.partition_point(|share| share.effort.end <= start.midpoint(end));
    (threads > 1 && shares.len() > 1 && end - start >= 2 * EFFORT_WORTH_A_THREAD)
        .then(|| middle.clamp(1, shares.len() - 1))
}

struct Machine<'a> {
    plan: &'a Plan,
    options: &'a RunOptions,
    tiles: Vec<Tile<'a>>,
    host: Vec<Cow<'a, [u8]>>,
    wire: Vec<u8>,
    threads: usize,
}

impl Machine<'_> {
    fn stages(&mut self, stages: &[Stage]) -> Ran {
        for stage in stages {
            match stage {
                Stage::Phase { tasks, lists } => {
                    let around = Surroundings {
                        plan: self.plan,
                        options: self.options,
                        host: &self.host,
                        wire: &self.wire,
                    };
                    phase(&mut self.tiles, 0, tasks, lists, &around, self.threads)?;
                }
                Stage::Send(parcels) => {
                    let mut wire = std::mem::take(&mut self.wire);
                    self.send(parcels, &mut wire, 0);
                    self.wire = wire;
                }
                Stage::Global(action) => self.global(action)?,
                Stage::Loop { step, count, stages } => {
                    (0..*count)
                        .try_for_each(|pass| self.stages(stages).map_err(|stop| stop.in_pass(*step, pass)))?;
                }
            }
        }
        Ok(())
    }

    fn gather(&self, spans: &[Span], message: &mut [u8]) {
        gather(spans, &self.plan.patterns, message, |row| match self.plan.rows[row] {
            row if row.tile == HOST => &self.host[row.address as usize],
            row => &self.tiles[usize::from(row.tile)].memory[row.address as usize..],
        });
    }

    /// `wire` is the part of the wire from byte `start`.
    fn send(&self, parcels: &[Share<Parcel>], wire: &mut [u8], start: usize) {
        if let Some(middle) = halfway(parcels, self.threads) {
            let cut = parcels[middle].item.at;
            let (low, high) = wire.split_at_mut(cut - start);
            rayon::join(
                || self.send(&parcels[..middle], low, start),
                || self.send(&parcels[middle..], high, cut),
            );
            return;
        }
        for Share { item: Parcel { transfer, message, at }, .. } in parcels {
            self.gather(transfer.spans_of(message), &mut wire[at - start..][..message.bytes]);
        }
    }

    fn host_row(&mut self, row: RowId) -> &mut Vec<u8> {
        self.host[self.plan.rows[row].address as usize].to_mut()
    }

    fn global(&mut self, action: &Action) -> Ran {
        let mut join = |numbers: &mut dyn Iterator<Item = usize>, cycles: u64| {
            let numbers: Vec<usize> = numbers.collect();
            let ready = numbers.iter().map(|&number| self.tiles[number].state.clock).max().unwrap_or(0);
            numbers.iter().for_each(|&number| self.tiles[number].state.clock = ready.saturating_add(cycles));
        };
        match action {
            Action::Sync { tiles, cost, .. } => join(&mut tiles.iter().map(|&tile| tile.into()), cost.cycles),
            Action::Exchange { cost, .. } => join(&mut (0..self.plan.tiles.len()), cost.cycles),
            Action::Store { spans, row, .. } => {
                let mut bytes = std::mem::take(self.host_row(*row));
                self.gather(spans, &mut bytes);
                *self.host_row(*row) = bytes;
            }
            Action::HostCast { step, bound, inputs, row, .. } => {
                self.host_cast(*step, bound, inputs, *row)?
            }
            Action::Launch(_) | Action::Copy(_) | Action::Loop(_) => {}
        }
        Ok(())
    }

    /// Runs the tiles' own kernel on a stand-in for a tile. The result is its last slot.
    fn host_cast(&mut self, step: usize, bound: &Bound, inputs: &[Vec<Span>], row: RowId) -> Ran {
        let mut end = 0;
        let addresses: Vec<u32> = bound
            .slots
            .iter()
            .map(|slot| {
                let address = end;
                end += slot.bytes.next_multiple_of(8);
                address as u32
            })
            .collect();
        let mut words = vec![0_u64; end / 8];
        let mut tile = Tile {
            number: None,
            memory: bytemuck::cast_slice_mut(&mut words),
            state: TileState::default(),
            skipped: Vec::new(),
        };
        inputs
            .iter()
            .zip(&addresses)
            .for_each(|(spans, &address)| self.gather(spans, &mut tile.memory[address as usize..]));
        tile.call(&Call::free(step, bound, &addresses), self.options, &mut Worker::default())?;
        let result = self.host_row(row);
        let length = result.len();
        result.copy_from_slice(&tile.memory[addresses[inputs.len()] as usize..][..length]);
        Ok(())
    }

    fn outputs(mut self) -> Result<Outputs> {
        let program = &self.plan.program;
        let mut skipped = BTreeMap::new();
        for (number, tile) in self.tiles.iter().enumerate() {
            tile.skipped
                .iter()
                .for_each(|&(step, rows)| skipped.entry(step).or_insert((number, 0)).1 += rows as usize);
        }
        let warnings = skipped.into_iter().map(|(step, (tile, rows))| {
            let (step, rows) = (program.describe(step), counted(rows, "row"));
            format!("{step} skipped {rows} with an index out of range, first on tile {tile}; the chip would leave stale bytes in a gather's result")
        });
        let tensors = self.plan.results.iter().map(|&(value, row)| {
            Ok((
                program.name(value).to_owned(),
                HostTensor::from_bytes(program.ty(value).clone(), std::mem::take(self.host_row(row)))?,
            ))
        });
        Ok(Outputs { tensors: tensors.collect::<Result<_>>()?, warnings: warnings.collect() })
    }
}

/// Runs lists on `tiles`, of which the first has number `first`. Every list runs to its end or its own stop,
/// so that the earliest stop does not depend on the threads.
fn phase(
    tiles: &mut [Tile],
    first: usize,
    tasks: &[Task],
    lists: &[Share<(u16, Range<usize>)>],
    around: &Surroundings,
    threads: usize,
) -> Ran {
    let earlier = |a: Ran, b: Ran| match (a, b) {
        (Err(a), Err(b)) => Err(if b.order() < a.order() { b } else { a }),
        (a, b) => a.and(b),
    };
    if let Some(middle) = halfway(lists, threads) {
        let cut = usize::from(lists[middle].item.0);
        let (low, high) = tiles.split_at_mut(cut - first);
        let (a, b) = rayon::join(
            || phase(low, first, tasks, &lists[..middle], around, threads),
            || phase(high, cut, tasks, &lists[middle..], around, threads),
        );
        return earlier(a, b);
    }
    let mut worker = Worker::default();
    let ran = lists
        .iter()
        .map(|Share { item: (tile, own), .. }| {
            tiles[usize::from(*tile) - first].run(&tasks[own.clone()], around, &mut worker)
        })
        .fold(Ok(()), earlier);
    around.options.progress.advance(worker.instances);
    ran
}
