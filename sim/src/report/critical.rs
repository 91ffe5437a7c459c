//! The critical path: the chain of work that the total waits for, and each step's cycles on it.
//!
//! All tiles leave an exchange together. So the path is made of *legs*, from one meeting of all tiles to the next,
//! and each can be found alone: start from the tile that ends it last, and walk back. No loop is unrolled. A leg is
//! found once, and counted as often as control goes that way.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Profile;
use super::tally::Tally;
use crate::plan::actions::{Action, Decision, Loop, Switch, While};
use crate::plan::timing::{Shared, Timing};
use crate::program::StepId;

/// Each step's cycles on the path. They add up to `total`.
pub(super) fn cycles_by_step(profile: Profile, tally: &Tally, total: u64) -> BTreeMap<StepId, u64> {
    let mut path = Path {
        profile,
        tally,
        cycles: BTreeMap::new(),
    };
    let last = path.block(&profile.plan.actions, Leg::fresh(1), 1);
    path.close(last);
    let is_exact = profile.history.is_none() && total < u64::MAX;
    debug_assert!(!is_exact || path.cycles.values().sum::<u64>() == total);
    scaled(path.cycles, total)
}

/// The cycles of a run whose passes differ are found from averages, and those of a very long one saturate. In every
/// other case they already add up, and this changes nothing.
fn scaled(mut cycles: BTreeMap<StepId, u64>, total: u64) -> BTreeMap<StepId, u64> {
    let sum: u128 = cycles.values().map(|&part| u128::from(part)).sum();
    for part in cycles.values_mut() {
        *part = (u128::from(*part) * u128::from(total) / sum.max(1)) as u64;
    }
    let remainder = total - cycles.values().sum::<u64>();
    if let Some(largest) = cycles.values_mut().max() {
        *largest += remainder;
    }
    cycles
}

/// The actions since all tiles last met, and how often they happen in this order.
#[derive(Clone)]
struct Leg<'a> {
    actions: Vec<&'a Action>,
    times: u64,
}

impl Leg<'_> {
    fn fresh(times: u64) -> Vec<Self> {
        vec![Self {
            actions: Vec::new(),
            times,
        }]
    }
}

/// Continues legs through a block, as far as its first meeting of all tiles.
fn extend_to_meeting<'a>(legs: &mut [Leg<'a>], block: &'a [Action]) {
    for action in block {
        match action {
            Action::Loop(_) | Action::While(_) if action.joins_all() => {
                return extend_to_meeting(legs, &action.blocks()[0]);
            }
            _ if action.joins_all() => return,
            _ => legs.iter_mut().for_each(|leg| leg.actions.push(action)),
        }
    }
}

struct Path<'a> {
    profile: Profile<'a>,
    tally: &'a Tally<'a>,
    cycles: BTreeMap<StepId, u64>,
}

/// Following control from one meeting to the next.
impl<'a> Path<'a> {
    /// Takes the legs that lead into a block which runs this many times, and returns those that lead out.
    fn block(&mut self, actions: &'a [Action], mut open: Vec<Leg<'a>>, times: u64) -> Vec<Leg<'a>> {
        for action in actions {
            match action.timing() {
                Timing::Meeting(meeting) => {
                    self.close(open);
                    if meeting.accounts.is_empty() {
                        self.charge(meeting.main_step().0, meeting.cycles, times);
                    }
                    for account in meeting.accounts {
                        self.charge(account.step, account.exchange_cycles, times);
                    }
                    open = Leg::fresh(times);
                }
                Timing::Loop(repeat) if repeat.joins_all => open = self.repeat(repeat, open, times),
                Timing::While(repeat) => open = self.repeat_while(repeat, open, times),
                Timing::Switch(switch) => open = self.switch(switch, open, times),
                Timing::Free | Timing::Local(_) | Timing::Barrier(_) | Timing::Loop(_) => {
                    open.iter_mut().for_each(|leg| leg.actions.push(action));
                }
            }
        }
        open
    }

    fn repeat(&mut self, repeat: &'a Loop, open: Vec<Leg<'a>>, times: u64) -> Vec<Leg<'a>> {
        let mut leaving = self.block(&repeat.body, open, times.saturating_mul(repeat.count));
        let mut returning = leaving.clone();
        for (leaving, returning) in leaving.iter_mut().zip(&mut returning) {
            leaving.times /= repeat.count;
            returning.times -= leaving.times;
        }
        extend_to_meeting(&mut returning, &repeat.body);
        self.close(returning);
        leaving
    }

    fn repeat_while(&mut self, repeat: &'a While, open: Vec<Leg<'a>>, times: u64) -> Vec<Leg<'a>> {
        let [condition, body] = &repeat.blocks;
        let passes = self.profile.passes(repeat, times);
        let tests = times.saturating_add(passes);
        let deciding = self.block(condition, open, tests);
        self.decide(&repeat.decision, deciding, tests);
        let mut returning = self.block(body, Leg::fresh(passes), passes);
        extend_to_meeting(&mut returning, condition);
        self.close(returning);
        Leg::fresh(times)
    }

    fn switch(&mut self, switch: &'a Switch, open: Vec<Leg<'a>>, times: u64) -> Vec<Leg<'a>> {
        self.decide(&switch.decision, open, times);
        let mut leaving = Vec::new();
        for (index, branch) in switch.branches.iter().enumerate() {
            if let taken @ 1.. = self.profile.taken(switch, index, times) {
                leaving.extend(self.block(branch, Leg::fresh(taken), taken));
            }
        }
        leaving
    }

    fn decide(&mut self, decision: &Decision, open: Vec<Leg>, times: u64) {
        self.close(open);
        self.charge(decision.account.step, decision.cost.cycles, times);
    }

    fn charge(&mut self, step: StepId, cycles: u64, times: u64) {
        if let more @ 1.. = cycles.saturating_mul(times) {
            let total = self.cycles.entry(step).or_default();
            *total = total.saturating_add(more);
        }
    }
}

/// Where a walk back through a leg has got to.
struct Walk {
    tile: u16,
    /// The last tile to reach each barrier that the walk has yet to pass.
    last_to_arrive: Vec<u16>,
}

fn latest(tiles: impl Iterator<Item = u16>, clocks: &[u64]) -> u16 {
    tiles
        .min_by_key(|&tile| Reverse(clocks[usize::from(tile)]))
        .unwrap_or(0)
}

/// Finding the path within one leg.
impl Path<'_> {
    fn close(&mut self, legs: Vec<Leg>) {
        for leg in legs
            .iter()
            .filter(|leg| leg.times > 0 && !leg.actions.is_empty())
        {
            let mut clocks = vec![0; self.profile.plan.tiles.len()];
            let mut last_to_arrive = Vec::new();
            for action in &leg.actions {
                self.forwards(action, &mut clocks, &mut last_to_arrive);
            }
            let mut walk = Walk {
                tile: latest(0..clocks.len() as u16, &clocks),
                last_to_arrive,
            };
            for action in leg.actions.iter().rev() {
                self.backwards(action, &mut walk, leg.times);
            }
        }
    }

    fn forwards(&self, action: &Action, clocks: &mut [u64], last_to_arrive: &mut Vec<u16>) {
        match action.timing() {
            Timing::Barrier(Shared { tiles, .. }) => {
                let last = latest(tiles.iter().copied(), clocks);
                last_to_arrive.push(last);
                for &tile in tiles.iter() {
                    clocks[usize::from(tile)] = clocks[usize::from(last)];
                }
            }
            Timing::Loop(repeat) => {
                let entry = clocks.to_vec();
                for inner in &repeat.body {
                    self.forwards(inner, clocks, last_to_arrive);
                }
                for (clock, entry) in clocks.iter_mut().zip(entry) {
                    *clock = entry.saturating_add((*clock - entry).saturating_mul(repeat.count));
                }
            }
            Timing::Free | Timing::Local(_) => {}
            // A leg ends before any of these.
            Timing::Meeting(_) | Timing::While(_) | Timing::Switch(_) => {}
        }
        self.for_each_work(action, |_, tile, cycles| {
            let clock = &mut clocks[usize::from(tile)];
            *clock = clock.saturating_add(cycles);
        });
    }

    fn backwards(&mut self, action: &Action, walk: &mut Walk, times: u64) {
        let mut on_path = (StepId::default(), 0_u64);
        self.for_each_work(action, |step, tile, cycles| {
            if tile == walk.tile {
                on_path = (step, on_path.1.saturating_add(cycles));
            }
        });
        self.charge(on_path.0, on_path.1, times);
        match action.timing() {
            Timing::Barrier(Shared { tiles, .. }) => {
                let last = walk.last_to_arrive.pop();
                walk.tile = last
                    .filter(|_| tiles.contains(&walk.tile))
                    .unwrap_or(walk.tile);
            }
            Timing::Loop(repeat) => {
                for inner in repeat.body.iter().rev() {
                    self.backwards(inner, walk, times.saturating_mul(repeat.count));
                }
            }
            Timing::Free | Timing::Local(_) => {}
            // A leg ends before any of these.
            Timing::Meeting(_) | Timing::While(_) | Timing::Switch(_) => {}
        }
    }

    /// A cost that depends on the data is its average in the run.
    fn for_each_work(&self, action: &Action, mut work: impl FnMut(StepId, u16, u64)) {
        let Some((step, meter)) = self
            .profile
            .history
            .and_then(|history| history.meter(action))
        else {
            return action.for_each_work(&self.profile.plan.rows, work);
        };
        let runs = self
            .tally
            .steps
            .get(&step)
            .map_or(1, |step| step.runs.max(1));
        for metered in &meter.tiles {
            work(step, metered.tile, metered.total.div_ceil(runs));
        }
    }
}
