//! Adds up what a plan's actions cost, by tile and by step.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::Profile;
use crate::Plan;
use crate::plan::actions::{
    Action, Copy, Decision, HostCall, Launch, Outside, PerIteration, Switch, While,
};
use crate::plan::transfer::{Account, Implicit, Traffic};
use crate::program::StepId;
use crate::vertex::{Cost, Origin};

fn add(total: &mut u64, amount: u64, times: u64) {
    *total = total.saturating_add(amount.saturating_mul(times));
}

/// Cycles, by the evidence for them.
#[derive(Clone, Copy, Default)]
pub(super) struct ByOrigin([u64; Origin::ALL.len()]);

impl ByOrigin {
    fn add(&mut self, cost: Cost, times: u64) {
        add(&mut self.0[cost.origin as usize], cost.cycles, times);
    }

    pub fn of(self, origin: Origin) -> u64 {
        self.0[origin as usize]
    }

    pub fn total(self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }
}

#[derive(Default)]
pub(super) struct StepTally {
    pub runs: u64,
    /// The last [`Tally::stretch`] that it had an action in, and its runs in the ones before that.
    stretch: u64,
    runs_before: u64,
    pub cycles: ByOrigin,
    /// That of its last action, for a step that takes no cycles.
    pub origin: Option<Origin>,
    pub traffic: Traffic,
    pub flops: u64,
    /// Its vertices, copies and syncs, summed over the tiles.
    pub tile_cycles: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct MoveKind {
    pub step: StepId,
    pub implicit: Implicit,
    pub exchanged: bool,
}

pub(super) struct MoveTally {
    pub kind: MoveKind,
    pub bytes: u64,
    pub cycles: u64,
}

/// The cycles of each tile in one action. It is quick to clear when few tiles have any.
struct Busy {
    /// Each tagged with the number of its action.
    cycles: Vec<(u64, u64)>,
    action: u64,
    most: u64,
    sum: u64,
}

impl Busy {
    fn next_action(&mut self) {
        self.action += 1;
        self.most = 0;
        self.sum = 0;
    }

    #[inline]
    fn add(&mut self, tile: u16, more: u64) {
        let (action, cycles) = &mut self.cycles[usize::from(tile)];
        let so_far = if *action == self.action { *cycles } else { 0 };
        *action = self.action;
        *cycles = so_far.saturating_add(more);
        self.most = self.most.max(*cycles);
        self.sum = self.sum.saturating_add(more);
    }
}

pub(super) struct Tally<'a> {
    plan: &'a Plan,
    profile: Profile<'a>,
    /// Each tile's vertices, copies and syncs.
    pub compute: Vec<ByOrigin>,
    pub exchange_cycles: ByOrigin,
    pub exchanges: u64,
    pub flops: u64,
    /// What those would take one tile at its peak.
    pub tile_cycles_at_peak: f64,
    pub bytes_from_tiles: u64,
    /// Those that all the chips which share the plan get over the links.
    pub link_bytes: u64,
    pub link_cycles: u64,
    /// Those of waiting for streaming memory.
    pub read_cycles: u64,
    pub host_steps: BTreeSet<StepId>,
    pub steps: BTreeMap<StepId, StepTally>,
    /// In the order in which they first happen.
    pub moves: Vec<MoveTally>,
    move_indices: FxHashMap<MoveKind, usize>,
    busy: Busy,
    /// Tells apart the later parts of loops that have been cut up, whose steps run again. It is 0 outside them.
    stretch: u64,
    stretches: u64,
}

impl<'a> Tally<'a> {
    pub fn of(profile: Profile<'a>) -> Self {
        let plan = profile.plan;
        let tiles = plan.tiles.len();
        let mut tally = Self {
            plan,
            profile,
            compute: vec![ByOrigin::default(); tiles],
            exchange_cycles: ByOrigin::default(),
            exchanges: 0,
            flops: 0,
            tile_cycles_at_peak: 0.0,
            bytes_from_tiles: 0,
            link_bytes: 0,
            link_cycles: 0,
            read_cycles: 0,
            host_steps: BTreeSet::new(),
            steps: BTreeMap::new(),
            moves: Vec::new(),
            move_indices: FxHashMap::default(),
            stretch: 0,
            stretches: 0,
            busy: Busy {
                cycles: vec![(0, 0); tiles],
                action: 0,
                most: 0,
                sum: 0,
            },
        };
        tally.block(&plan.actions, 1);
        tally
    }

    /// Adds actions that each run this many times.
    fn block(&mut self, actions: &[Action], times: u64) {
        for action in actions {
            match action {
                Action::Launch(launch) => self.launch(launch, times),
                Action::Sync { step, tiles, cost } if cost.cycles > 0 => {
                    self.work(*step, tiles, *cost, times)
                }
                Action::Copy(copy) => self.copy(copy, times),
                Action::PerIteration(per_iteration) => self.per_iteration(per_iteration, times),
                Action::Exchange(exchange) => {
                    self.exchange(&exchange.accounts, exchange.cost, times)
                }
                Action::Store(store) => {
                    add(&mut self.bytes_from_tiles, store.bytes_from_tiles, times)
                }
                Action::HostCast(cast) => self.on_host(cast.step, cast.bytes_from_tiles, times),
                Action::HostCall(call) => self.outside(call, times),
                Action::Sync { .. } | Action::Adopt { .. } => {}
                Action::Loop(repeat) => {
                    let outer = self.stretch;
                    if repeat.first_pass > 0 {
                        self.stretches += 1;
                        self.stretch = self.stretches;
                    }
                    self.block(&repeat.body, times.saturating_mul(repeat.count));
                    self.stretch = outer;
                }
                Action::While(repeat) => self.repeat_while(repeat, times),
                Action::Switch(switch) => self.switch(switch, times),
            }
        }
    }

    fn repeat_while(&mut self, repeat: &While, times: u64) {
        let [condition, body] = &repeat.blocks;
        let passes = self.profile.passes(repeat, times);
        let tests = times.saturating_add(passes);
        self.block(condition, tests);
        if repeat.passes.is_counted {
            self.exchange_cycles.add(repeat.decision.cost, tests);
            self.charge(repeat.step, repeat.decision.cost, Traffic::default(), tests);
        } else {
            self.decision(&repeat.decision, tests);
        }
        self.block(body, passes);
    }

    fn switch(&mut self, switch: &Switch, times: u64) {
        self.decision(&switch.decision, times);
        for (index, branch) in switch.branches.iter().enumerate() {
            self.block(branch, self.profile.taken(switch, index, times));
        }
    }

    fn decision(&mut self, decision: &Decision, times: u64) {
        self.exchange(
            std::slice::from_ref(&decision.account),
            decision.cost,
            times,
        );
    }

    fn count_flops(&mut self, launch: &Launch, times: u64) {
        let Some((each, operands)) = launch.bound.kernel.as_ref().and_then(|kernel| kernel.flops)
        else {
            return;
        };
        let all = each.saturating_mul(launch.tiles.len() as u64);
        let stated = self
            .plan
            .program
            .annotation(launch.step)
            .and_then(|annotation| annotation.useful_flops);
        let useful = stated.map_or(all, |stated| stated.min(all));
        add(&mut self.flops, useful, times);
        if let Some(step) = self.step(launch.step, times) {
            add(&mut step.flops, useful, times);
        }
        self.tile_cycles_at_peak +=
            useful as f64 * times as f64 / self.plan.device.peak_flops(operands) as f64;
    }

    fn launch(&mut self, launch: &Launch, times: u64) {
        self.count_flops(launch, times);
        let Some(meter) = self
            .profile
            .history
            .and_then(|history| history.meters.get(&launch.step))
        else {
            return self.work(launch.step, &launch.tiles, launch.cost, times);
        };
        let is_counted = self
            .profile
            .history
            .is_some_and(|history| history.counts.contains_key(&launch.step));
        let origin = match launch.cost.origin {
            _ if is_counted => Origin::Counted,
            Origin::PerfEstimate => Origin::Assumed,
            stated => stated,
        };
        for metered in &meter.tiles {
            self.compute[usize::from(metered.tile)].add(Cost::new(metered.total, origin), 1);
            self.add_tile_cycles(launch.step, metered.total, 1);
        }
        self.charge(
            launch.step,
            Cost::new(meter.busiest, origin),
            Traffic::default(),
            1,
        );
        self.charge(launch.step, Cost::new(0, origin), Traffic::default(), times);
    }

    /// Each of these tiles works, once for each time that it is listed.
    fn work(&mut self, step: StepId, tiles: &[u16], cost: Cost, times: u64) {
        self.busy.next_action();
        for &tile in tiles {
            self.compute[usize::from(tile)].add(cost, times);
            self.busy.add(tile, cost.cycles);
        }
        self.add_tile_cycles(step, self.busy.sum, times);
        self.charge(
            step,
            Cost::new(self.busy.most, cost.origin),
            Traffic::default(),
            times,
        );
    }

    fn per_iteration(&mut self, per_iteration: &PerIteration, times: u64) {
        if per_iteration.is_on_host() {
            return;
        }
        self.work(
            per_iteration.step,
            &per_iteration.tiles,
            per_iteration.cost,
            times,
        );
        if per_iteration.stack().is_some() {
            let copied =
                (per_iteration.bytes as u64).saturating_mul(per_iteration.tiles.len() as u64);
            self.charge(
                per_iteration.step,
                Cost::new(0, per_iteration.cost.origin),
                Traffic {
                    copied,
                    ..Traffic::default()
                },
                times,
            );
        }
    }

    fn outside(&mut self, call: &HostCall, times: u64) {
        match &call.outside {
            Outside::Function(_) => self.on_host(call.step, call.bytes_from_tiles, times),
            Outside::Link { routes, part_bytes } => {
                let parts = routes.flows().filter(|(from, to)| from != to).count();
                add(&mut self.link_bytes, (parts * part_bytes) as u64, times);
                add(
                    &mut self.link_cycles,
                    if parts > 0 { call.cost.cycles } else { 0 },
                    times,
                );
            }
            Outside::Rows | Outside::Read => add(&mut self.read_cycles, call.cost.cycles, times),
        }
        self.exchange_cycles.add(call.cost, times);
        self.charge(call.step, call.cost, Traffic::default(), times);
    }

    fn on_host(&mut self, step: StepId, bytes_from_tiles: u64, times: u64) {
        add(&mut self.bytes_from_tiles, bytes_from_tiles, times);
        self.host_steps.insert(step);
    }

    fn copy(&mut self, copy: &Copy, times: u64) {
        self.busy.next_action();
        for (message, row) in copy.transfer.targets() {
            let cost = copy.costs[message as usize];
            let tile = self.plan.rows[row].tile;
            self.compute[usize::from(tile)].add(cost, times);
            self.busy.add(tile, cost.cycles);
        }
        self.add_tile_cycles(copy.account.step, self.busy.sum, times);
        let costliest = copy.costs.iter().max_by_key(|cost| cost.cycles);
        let origin = costliest.map_or(Origin::Assumed, |cost| cost.origin);
        self.account(
            &copy.account,
            Cost::new(self.busy.most, origin),
            false,
            times,
        );
    }

    fn exchange(&mut self, accounts: &[Account], cost: Cost, times: u64) {
        self.exchange_cycles.add(cost, times);
        add(&mut self.exchanges, 1, times);
        for account in accounts {
            self.account(
                account,
                Cost::new(account.exchange_cycles, cost.origin),
                true,
                times,
            );
        }
    }

    fn account(&mut self, account: &Account, cost: Cost, exchanged: bool, times: u64) {
        let Account { step, traffic, .. } = *account;
        self.charge(step, cost, traffic, times);
        let Some(implicit) = account.implicit.filter(|_| times > 0) else {
            return;
        };
        let kind = MoveKind {
            step,
            implicit,
            exchanged,
        };
        let index = *self.move_indices.entry(kind).or_insert_with(|| {
            self.moves.push(MoveTally {
                kind,
                bytes: 0,
                cycles: 0,
            });
            self.moves.len() - 1
        });
        let tally = &mut self.moves[index];
        for bytes in [
            traffic.received,
            traffic.copied,
            traffic.from_host,
            traffic.streamed,
        ] {
            add(&mut tally.bytes, bytes, times);
        }
        add(&mut tally.cycles, cost.cycles, times);
    }

    /// A step that never runs has no tally.
    fn step(&mut self, step: StepId, times: u64) -> Option<&mut StepTally> {
        (times > 0).then(|| self.steps.entry(step).or_default())
    }

    fn add_tile_cycles(&mut self, step: StepId, cycles: u64, times: u64) {
        if let Some(step) = self.step(step, times) {
            add(&mut step.tile_cycles, cycles, times);
        }
    }

    fn charge(&mut self, step: StepId, cost: Cost, traffic: Traffic, times: u64) {
        if times == 0 {
            return;
        }
        let tally = self.steps.entry(step).or_default();
        if tally.stretch < self.stretch {
            tally.stretch = self.stretch;
            tally.runs_before = tally.runs;
        }
        tally.runs = tally.runs.max(tally.runs_before.saturating_add(times));
        tally.origin = Some(cost.origin);
        tally.cycles.add(cost, times);
        tally.traffic.add(traffic, times);
    }
}
