//! Takes a plan through its stages, and collects the results.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::grain::Grain;
use super::memory::{self, Arena};
use super::phase::{self, EFFORT_WORTH_A_THREAD};
use super::schedule::{self, Schedule};
use super::stage::{Effort, Parcel, Stage};
use super::stop::Ran;
use super::tile::{Call, Surroundings, Tile};
use super::{Outputs, RunOptions};
use crate::plan::actions::{Action, HostCast, Store};
use crate::plan::geometry::span::{Span, gather};
use crate::plan::rows::{HOST, RowId};
use crate::text::counted;
use crate::vertex::Bound;
use crate::{HostTensor, Plan, Result};

/// No thread is started until there is a phase as large as this.
const EFFORT_WORTH_A_POOL: Effort = 1 << 21;

pub(super) fn run(plan: &Plan, inputs: &[&[u8]], options: &RunOptions) -> Result<Outputs> {
    options.progress.start(schedule::instances(&plan.actions));
    let mut arena = Arena::new(plan)?;
    let (host, wire) = (
        memory::host_rows(plan, inputs)?,
        memory::zeroed(schedule::wire_bytes(&plan.actions))?,
    );
    let allowed_threads = options.thread_count();
    let grain = Grain::new(plan, allowed_threads);
    let mut machine = Machine {
        plan,
        options,
        grain,
        tiles: arena.tiles(),
        host,
        wire,
        threads: 1,
    };
    machine
        .run(allowed_threads)
        .map_err(|stop| stop.fault(&plan.program))?;
    machine.outputs()
}

struct Machine<'a> {
    plan: &'a Plan,
    options: &'a RunOptions,
    grain: Grain,
    tiles: Vec<Tile<'a>>,
    host: Vec<Cow<'a, [u8]>>,
    wire: Vec<u8>,
    threads: usize,
}

impl Machine<'_> {
    fn run(&mut self, threads: usize) -> Ran {
        let mut stages = Schedule::of(self.plan, self.grain).peekable();
        while let Some(stage) = stages.next_if(|stage| stage.largest_effort() < EFFORT_WORTH_A_POOL)
        {
            self.stage(&stage)?;
        }
        // If threads cannot be started, one gives the same result.
        let is_wanted = threads > 1 && stages.peek().is_some();
        let pool = is_wanted
            .then(|| {
                rayon::ThreadPoolBuilder::new()
                    .num_threads(threads)
                    .build()
                    .ok()
            })
            .flatten();
        self.threads = pool
            .as_ref()
            .map_or(1, rayon::ThreadPool::current_num_threads);
        let mut the_rest = || stages.try_for_each(|stage| self.stage(&stage));
        match pool {
            Some(pool) => pool.install(the_rest),
            None => the_rest(),
        }
    }

    fn stage(&mut self, stage: &Stage) -> Ran {
        match stage {
            Stage::Phase(phase) => {
                let Self {
                    plan,
                    options,
                    grain,
                    ref host,
                    ref wire,
                    ..
                } = *self;
                phase::run(
                    &mut self.tiles,
                    &Surroundings {
                        plan,
                        options,
                        grain,
                        phase,
                        host,
                        wire,
                    },
                    self.threads,
                )
            }
            Stage::Send(parcels) => {
                let mut wire = std::mem::take(&mut self.wire);
                self.send(parcels, &mut wire);
                self.wire = wire;
                Ok(())
            }
            Stage::Global(action) => self.global(action),
            Stage::Loop {
                step,
                count,
                stages,
            } => (0..*count).try_for_each(|pass| {
                stages
                    .iter()
                    .try_for_each(|stage| self.stage(stage))
                    .map_err(|stop| stop.in_pass(*step, pass))
            }),
        }
    }

    fn gather(&self, spans: &[Span], message: &mut [u8]) {
        gather(spans, &self.plan.patterns, message, |row| {
            match self.plan.rows[row] {
                row if row.tile == HOST => &self.host[row.address as usize],
                row => &self.tiles[usize::from(row.tile)].memory[row.address as usize..],
            }
        });
    }

    /// `wire` starts where the first parcel goes.
    fn send(&self, parcels: &[Parcel], wire: &mut [u8]) {
        let start = parcels.first().map_or(0, |first| first.at);
        if let [_, .., last] = parcels
            && self.threads > 1
            && (last.at - start) as Effort >= EFFORT_WORTH_A_THREAD
        {
            let (early, late) = parcels.split_at(parcels.len() / 2);
            let (low, high) = wire.split_at_mut(late[0].at - start);
            rayon::join(|| self.send(early, low), || self.send(late, high));
            return;
        }
        for Parcel {
            transfer,
            message,
            at,
        } in parcels
        {
            self.gather(
                transfer.spans_of(message),
                &mut wire[at - start..][..message.bytes],
            );
        }
    }

    fn host_row(&mut self, row: RowId) -> &mut Vec<u8> {
        self.host[self.plan.rows[row].address as usize].to_mut()
    }

    fn global(&mut self, action: &Action) -> Ran {
        let mut join = |numbers: &mut dyn Iterator<Item = usize>, cycles: u64| {
            let numbers: Vec<usize> = numbers.collect();
            let ready = numbers
                .iter()
                .map(|&number| self.tiles[number].state.clock)
                .max()
                .unwrap_or(0);
            numbers
                .iter()
                .for_each(|&number| self.tiles[number].state.clock = ready.saturating_add(cycles));
        };
        match action {
            Action::Sync { tiles, cost, .. } => {
                join(&mut tiles.iter().map(|&tile| tile.into()), cost.cycles)
            }
            Action::Exchange(exchange) => {
                join(&mut (0..self.plan.tiles.len()), exchange.cost.cycles)
            }
            Action::Store(Store { spans, row, .. }) => {
                let mut bytes = std::mem::take(self.host_row(*row));
                self.gather(spans, &mut bytes);
                *self.host_row(*row) = bytes;
            }
            Action::HostCast(HostCast {
                step,
                bound,
                inputs,
                row,
                ..
            }) => self.host_cast(*step, bound, inputs, *row)?,
            Action::Launch(_) | Action::Copy(_) | Action::Adopt { .. } | Action::Loop(_) => {}
        }
        Ok(())
    }

    /// Runs the tiles' own kernel on a stand-in for a tile. The result is its last slot.
    fn host_cast(
        &mut self,
        step: crate::program::StepId,
        bound: &Bound,
        inputs: &[Vec<Span>],
        row: RowId,
    ) -> Ran {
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
        let mut tile = Tile::new(None, bytemuck::cast_slice_mut(&mut words));
        inputs
            .iter()
            .zip(&addresses)
            .for_each(|(spans, &address)| self.gather(spans, &mut tile.memory[address as usize..]));
        tile.call(&Call::free(step, bound, &addresses), self.options)?;
        let result = self.host_row(row);
        let length = result.len();
        result.copy_from_slice(&tile.memory[addresses[inputs.len()] as usize..][..length]);
        Ok(())
    }

    fn outputs(mut self) -> Result<Outputs> {
        let program = &self.plan.program;
        let mut skipped = BTreeMap::new();
        for (number, tile) in self.tiles.iter().enumerate() {
            tile.skipped.iter().for_each(|&(step, rows)| {
                skipped.entry(step).or_insert((number, 0)).1 += rows as usize
            });
        }
        let warnings = skipped.into_iter().map(|(step, (tile, rows))| {
            let (step, rows) = (program.step_info(step), counted(rows, "row"));
            format!("{step} skipped {rows} with an index out of range, first on tile {tile}; the chip would leave stale bytes in a gather's result")
        });
        let tensors = self
            .plan
            .outputs
            .iter()
            .chain(&self.plan.kept)
            .map(|&(value, row)| {
                Ok((
                    program.name(value).to_owned(),
                    HostTensor::from_bytes(
                        program.ty(value).clone(),
                        std::mem::take(self.host_row(row)),
                    )?,
                ))
            });
        Ok(Outputs::new(
            tensors.collect::<Result<_>>()?,
            warnings.collect(),
        ))
    }
}
