//! The time model: a clock for each tile, advanced by the plan's actions.
//!
//! A loop is never unrolled. If nothing in it joins all tiles, each gains the same on every pass. If something
//! does, all clocks are equal after it, so the time from there to the same place in the next pass is constant.
//! Where passes differ, a run's [`History`] says when the loop ended.

use super::actions::{Action, Exchange, Loop, Switch, While};
use super::history::{Course, History};
use super::rows::Rows;
use crate::program::StepId;

/// Sees the first pass of each loop.
#[allow(unused_variables, reason = "the default methods do nothing")]
pub(crate) trait Observer {
    /// A tile works on a vertex, a copy or a sync.
    fn work(&mut self, step: StepId, tile: u16, start: u64, end: u64) {}

    /// All tiles exchange.
    fn exchange(&mut self, step: StepId, start: u64, end: u64) {}

    /// The passes of a loop after its first took each clock from `before` to `after`.
    fn folded(&mut self, step: StepId, passes: u64, before: &[u64], after: &[u64]) {}
}

impl Observer for () {}

#[derive(Clone)]
pub(crate) struct Clocks<'p> {
    rows: &'p Rows,
    /// `None` for the plan's own assumptions.
    history: Option<&'p History>,
    times: Vec<u64>,
}

impl<'p> Clocks<'p> {
    pub fn new(rows: &'p Rows, tiles: usize, history: Option<&'p History>) -> Self {
        Self {
            rows,
            history,
            times: vec![0; tiles],
        }
    }

    pub fn latest(&self) -> u64 {
        self.times.iter().copied().max().unwrap_or(0)
    }

    pub fn advance(&mut self, actions: &[Action], observer: &mut impl Observer) {
        for action in actions {
            match action {
                Action::Launch(_) | Action::ByPass(_) | Action::Copy(_) => {
                    self.work_of(action, observer)
                }
                Action::Sync { tiles, .. } => {
                    let ready = tiles
                        .iter()
                        .map(|&tile| self.times[usize::from(tile)])
                        .max()
                        .unwrap_or(0);
                    for &tile in tiles.iter() {
                        self.times[usize::from(tile)] = ready;
                    }
                    self.work_of(action, observer);
                }
                Action::Exchange(Exchange { accounts, cost, .. }) => {
                    let largest = accounts
                        .iter()
                        .rev()
                        .max_by_key(|account| account.exchange_cycles);
                    self.exchange(
                        largest.map_or_else(StepId::default, |account| account.step),
                        cost.cycles,
                        observer,
                    );
                }
                Action::HostCall(call) => self.exchange(call.step, 0, observer),
                Action::Store(_) | Action::HostCast(_) | Action::Adopt { .. } => {}
                Action::Loop(repeat) => self.repeat(repeat, observer),
                Action::While(repeat) => self.repeat_while(repeat, observer),
                Action::Switch(switch) => self.switch(switch, observer),
            }
        }
    }

    #[inline]
    fn work(&mut self, step: StepId, tile: u16, cycles: u64, observer: &mut impl Observer) {
        let time = &mut self.times[usize::from(tile)];
        let start = *time;
        *time = start.saturating_add(cycles);
        observer.work(step, tile, start, *time);
    }

    fn work_of(&mut self, action: &Action, observer: &mut impl Observer) {
        let Some((step, meter)) = self.history.and_then(|history| history.meter(action)) else {
            return action.for_each_work(self.rows, |step, tile, cycles| {
                self.work(step, tile, cycles, observer)
            });
        };
        for metered in &meter.tiles {
            self.work(step, metered.tile, metered.first, observer);
        }
    }

    fn exchange(&mut self, step: StepId, cycles: u64, observer: &mut impl Observer) {
        let start = self.latest();
        let end = start.saturating_add(cycles);
        self.times.fill(end);
        observer.exchange(step, start, end);
    }

    fn repeat(&mut self, repeat: &Loop, observer: &mut impl Observer) {
        let entry = self.clone();
        self.advance(&repeat.body, observer);
        let after_first = self.times.clone();
        if let Some(course) = self.course(repeat.step) {
            self.times.clone_from(&course.first_end);
            return observer.folded(repeat.step, repeat.count, &after_first, &self.times);
        }
        let period = repeat.joins_all.then(|| {
            self.clone().first_join(&repeat.body) - entry.clone().first_join(&repeat.body)
        });
        for (time, entry) in self.times.iter_mut().zip(entry.times) {
            let gain = period.unwrap_or(*time - entry);
            *time = time.saturating_add(gain.saturating_mul(repeat.count - 1));
        }
        observer.folded(repeat.step, repeat.count, &after_first, &self.times);
    }

    fn course(&self, step: StepId) -> Option<&'p Course> {
        self.history?.courses.get(&step)
    }

    fn repeat_while(&mut self, repeat: &While, observer: &mut impl Observer) {
        let [condition, body] = &repeat.blocks;
        let first_meeting = self.clone().first_join(condition);
        self.advance(condition, observer);
        self.exchange(repeat.step, repeat.decision.cost.cycles, observer);
        let first_decided = self.latest();
        let course = self.course(repeat.step);
        let passes = course.map_or(repeat.expected_count, |course| course.first);
        if passes == 0 {
            return;
        }

        self.advance(body, observer);
        let after_first = self.times.clone();
        match course {
            Some(course) => self.times.clone_from(&course.first_end),
            None => {
                let period = self.clone().first_join(condition) - first_meeting;
                self.times
                    .fill(first_decided.saturating_add(period.saturating_mul(passes)));
            }
        }
        observer.folded(repeat.step, passes, &after_first, &self.times);
    }

    fn switch(&mut self, switch: &Switch, observer: &mut impl Observer) {
        self.exchange(switch.step, switch.decision.cost.cycles, observer);
        let branch = self
            .course(switch.step)
            .map_or(switch.costliest, |course| course.first as usize);
        self.advance(&switch.branches[branch], observer);
    }

    /// When all tiles would first meet in these actions.
    fn first_join(mut self, actions: &[Action]) -> u64 {
        let (before, rest) = actions.split_at(
            actions
                .iter()
                .position(Action::joins_all)
                .unwrap_or(actions.len()),
        );
        self.advance(before, &mut ());
        match rest.first() {
            Some(Action::Loop(inner)) => self.first_join(&inner.body),
            Some(Action::While(inner)) => self.first_join(&inner.blocks[0]),
            _ => self.latest(),
        }
    }
}
