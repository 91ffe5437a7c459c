//! Takes a plan through its stages.

use bytemuck::pod_read_unaligned;
use quartile_core::DataType;
use rayon::ThreadPool;

use super::grain::Grain;
use super::host::Host;
use super::memory::Arena;
use super::phase::{self, EFFORT_WORTH_A_THREAD};
use super::pool::{EFFORT_WORTH_A_POOL, Pool};
use super::schedule::{self, Schedule};
use super::stage::{Effort, Parcel, Phase, Stage, TASK_EFFORT};
use super::stop::{Ran, Stop};
use super::tile::{Surroundings, Tile};
use super::{Outputs, RunOptions};
use crate::plan::actions::{Action, Decision, Launch, Loop, While};
use crate::plan::history::History;
use crate::plan::timing::{Shared, Timing};
use crate::program::StepId;
use crate::{FaultKind, Plan, Result};

/// `inputs` has the bytes of each input that is not resident. `history` has what came before the run.
pub(super) fn run(
    plan: &Plan,
    arena: &mut Arena,
    inputs: &[&[u8]],
    history: History,
    options: &RunOptions,
) -> Result<Outputs> {
    options.progress.start(schedule::instances(&plan.actions));
    let threads = options.thread_count();
    let pool = Pool::new(threads);
    let mut options = options.clone();
    options.signals.overdue = crate::Cancel::default();
    let options = &options;
    let (tiles, wire) = arena.tiles_and_wire();
    let mut machine = Machine {
        plan,
        options,
        grain: Grain::new(plan, threads),
        origins: tiles
            .iter()
            .map(|tile| tile.memory.as_ptr().addr())
            .collect(),
        tiles,
        host: Host::new(plan, inputs, &pool)?,
        wire,
        history,
    };
    let kept = machine.tiles.iter_mut().map(|tile| &mut tile.state.kept);
    let shared = options
        .random_state
        .as_ref()
        .map(|state| (state, state.lend(kept)));
    machine
        .run(&pool)
        .map_err(|stop| stop.error(&plan.program))?;

    let Machine {
        tiles,
        host,
        mut history,
        ..
    } = machine;
    for (&part, &values) in tiles.iter().flat_map(|tile| &tile.clipped) {
        history.record_clipped(part, values);
    }
    let outputs = Outputs::collect(plan, host, &tiles, history);
    arena.kept = tiles.into_iter().map(|tile| tile.state.kept).collect();
    if let Some((state, lent)) = shared {
        state.take_back(&lent, &arena.kept);
    }
    outputs
}

struct Machine<'a> {
    plan: &'a Plan,
    options: &'a RunOptions,
    grain: Grain,
    tiles: Vec<Tile<'a>>,
    origins: Vec<usize>,
    host: Host<'a>,
    wire: &'a mut [u8],
    history: History,
}

/// What a stage needs to know of where it is run.
#[derive(Clone, Copy, Default)]
struct Setting<'a> {
    pool: Option<&'a ThreadPool>,
    /// That of the innermost `repeat`.
    pass: u64,
}

impl Setting<'_> {
    /// Does work with the number of threads that it may use. Entering the pool costs nothing from inside it.
    fn in_pool<T: Send>(self, work: impl FnOnce(usize) -> T + Send) -> T {
        match self.pool {
            Some(pool) => pool.install(|| work(pool.current_num_threads())),
            None => work(1),
        }
    }
}

impl Machine<'_> {
    fn run(&mut self, pool: &Pool) -> Ran {
        let mut stages = Schedule::of(self.plan, self.grain).peekable();
        while let Some(stage) = stages.next_if(|stage| stage.largest_effort() < EFFORT_WORTH_A_POOL)
        {
            self.stage(&stage, Setting::default())?;
        }
        let setting = Setting {
            pool: stages.peek().and_then(|_| pool.get()),
            pass: 0,
        };
        // Host functions are called on the caller's thread, so then each stage enters the pool by itself.
        let stays_outside = self.plan.notes.calls_host;
        let mut the_rest = |_| stages.try_for_each(|stage| self.stage(&stage, setting));
        if stays_outside {
            the_rest(1)
        } else {
            setting.in_pool(the_rest)
        }
    }

    fn stages(&mut self, stages: &[Stage], setting: Setting) -> Ran {
        stages
            .iter()
            .try_for_each(|stage| self.stage(stage, setting))
    }

    fn stage(&mut self, stage: &Stage, setting: Setting) -> Ran {
        self.options.check_cancelled()?;
        match stage {
            Stage::Phase(phase) => self.phase(phase, setting),
            Stage::Send(parcels) => {
                let Self {
                    host, tiles, wire, ..
                } = self;
                setting.in_pool(|threads| send(parcels, host, tiles, wire, threads));
                Ok(())
            }
            Stage::Global(action) => self.global(action, setting),
            Stage::Loop { repeat, body } => self.repeat(repeat, body, setting),
            Stage::While { repeat, blocks } => self.repeat_while(repeat, blocks, setting),
            Stage::Switch { switch, branches } => {
                let last = branches.len() - 1;
                let branch = self.decide(&switch.decision).clamp(0, last as i64) as usize;
                self.history
                    .record_branch(switch.step, branch, branches.len());
                self.stages(&branches[branch], setting)
            }
        }
    }

    fn phase(&mut self, phase: &Phase, setting: Setting) -> Ran {
        let around = Surroundings {
            plan: self.plan,
            options: self.options,
            grain: self.grain,
            phase,
            host: &self.host,
            wire: self.wire,
            origins: &self.origins,
            pass: setting.pass,
        };
        setting.in_pool(|threads| phase::run(&mut self.tiles, &around, threads))
    }

    fn repeat(&mut self, repeat: &Loop, body: &[Stage], setting: Setting) -> Ran {
        for pass in 0..repeat.count {
            self.options.check_cancelled()?;
            self.stages(body, Setting { pass, ..setting })
                .map_err(|stop| stop.in_pass(repeat.step, repeat.first_pass + pass))?;
        }
        if repeat.varies {
            self.record_loop(repeat.step, repeat.count);
        }
        Ok(())
    }

    fn repeat_while(
        &mut self,
        repeat: &While,
        [condition, body]: &[Vec<Stage>; 2],
        setting: Setting,
    ) -> Ran {
        let mut passes = 0;
        loop {
            self.options.check_cancelled()?;
            let in_pass = |stop: Box<Stop>| stop.in_pass(repeat.step, passes);
            self.stages(condition, setting).map_err(in_pass)?;
            if !repeat.passes.go_on(passes, self.decide(&repeat.decision)) {
                self.record_loop(repeat.step, passes);
                return Ok(());
            }
            if Some(passes) == self.options.max_passes {
                let tile = self.plan.rows[repeat.decision.place.0].tile;
                let message = format!(
                    "the condition still holds after {passes} passes, the most that this run allows"
                );
                return Err(Stop::fault(
                    FaultKind::TooManyPasses,
                    repeat.step,
                    Some(tile),
                    message,
                ));
            }
            self.stages(body, setting).map_err(in_pass)?;
            passes += 1;
        }
    }

    fn record_loop(&mut self, step: StepId, passes: u64) {
        let clocks = self.tiles.iter().map(|tile| tile.state.clock);
        self.history.record_loop(step, passes, clocks);
    }

    /// The value that one tile tells all the others.
    fn decide(&mut self, decision: &Decision) -> i64 {
        self.join_all(decision.meeting().cycles);
        let (row, byte) = decision.place;
        let row = self.plan.rows[row];
        let bytes = &self.tiles[usize::from(row.tile)].memory[row.address as usize + byte..];
        match decision.dtype {
            DataType::Bool => i64::from(bytes[0] != 0),
            DataType::Int8 => bytes[0].cast_signed().into(),
            DataType::Uint8 => bytes[0].into(),
            DataType::Int16 => pod_read_unaligned::<i16>(&bytes[..2]).into(),
            DataType::Uint16 => pod_read_unaligned::<u16>(&bytes[..2]).into(),
            DataType::Int32 => pod_read_unaligned::<i32>(&bytes[..4]).into(),
            _ => pod_read_unaligned::<u32>(&bytes[..4]).into(),
        }
    }

    fn global(&mut self, action: &Action, setting: Setting) -> Ran {
        match action.timing() {
            Timing::Barrier(Shared { tiles, cycles, .. }) => {
                self.join(tiles.iter().map(|&tile| tile.into()), cycles)
            }
            Timing::Meeting(meeting) => self.join_all(meeting.cycles),
            // Each tile keeps its own time as it works.
            Timing::Free | Timing::Local(_) => {}
            Timing::Loop(_) | Timing::While(_) | Timing::Switch(_) => {}
        }
        match action {
            Action::PerIteration(per_iteration) => {
                self.host.per_iteration(per_iteration, setting.pass)
            }
            Action::HostCall(call) => self.host.call(call, &self.tiles, self.options)?,
            Action::Store(store) => {
                setting.in_pool(|threads| self.host.store(store, &self.tiles, threads))
            }
            Action::HostCast(cast) => {
                let clipped = self.host.cast(cast, &self.tiles, self.options)?;
                self.history.record_clipped(
                    crate::program::StepPart {
                        step: cast.step,
                        term: None,
                    },
                    clipped,
                );
            }
            Action::Launch(launch) => self.read_meters(launch),
            Action::Copy(_)
            | Action::Sync { .. }
            | Action::Exchange(_)
            | Action::Adopt { .. }
            | Action::Loop(_)
            | Action::While(_)
            | Action::Switch(_) => {}
        }
        Ok(())
    }

    /// Charges the cycles that a launch's instances have just reported.
    fn read_meters(&mut self, launch: &Launch) {
        let mut numbers = launch.tiles.to_vec();
        numbers.sort_unstable();
        numbers.dedup();
        let is_counted = launch
            .bound
            .kernel
            .as_ref()
            .is_some_and(|kernel| kernel.counters.is_some());
        let read = |number: u16| {
            let tile = &mut self.tiles[usize::from(number)];
            let mut cycles = std::mem::take(&mut tile.state.metered);
            if let Some(counts) = tile.state.counts.as_mut().filter(|_| is_counted) {
                cycles = counts.cycles();
                self.history
                    .counts
                    .entry(launch.step)
                    .or_default()
                    .take_from(counts);
            }
            tile.spend(cycles);
            (number, cycles)
        };
        let cycles: Vec<_> = numbers.into_iter().map(read).collect();
        self.history.record_cycles(launch.step, &cycles);
    }

    /// These tiles wait for each other, and then spend some cycles.
    fn join(&mut self, numbers: impl Iterator<Item = usize> + Clone, cycles: u64) {
        let ready = numbers
            .clone()
            .map(|number| self.tiles[number].state.clock)
            .max()
            .unwrap_or(0);
        for number in numbers {
            self.tiles[number].state.clock = ready.saturating_add(cycles);
        }
    }

    fn join_all(&mut self, cycles: u64) {
        self.join(0..self.tiles.len(), cycles);
    }
}

/// Gathers messages onto the wire, which starts where the first goes.
fn send(parcels: &[Parcel], host: &Host, tiles: &[Tile], wire: &mut [u8], threads: usize) {
    let start = parcels.first().map_or(0, |first| first.at);
    if let [_, .., last] = parcels
        && threads > 1
        && (last.at - start) as Effort + parcels.len() as Effort * TASK_EFFORT
            >= 2 * EFFORT_WORTH_A_THREAD
    {
        let (early, late) = parcels.split_at(parcels.len() / 2);
        let (low, high) = wire.split_at_mut(late[0].at - start);
        rayon::join(
            || send(early, host, tiles, low, threads),
            || send(late, host, tiles, high, threads),
        );
        return;
    }
    for Parcel {
        transfer,
        message,
        at,
    } in parcels
    {
        host.gather(
            transfer.spans_of(message),
            tiles,
            &mut wire[at - start..][..message.bytes],
        );
    }
}
