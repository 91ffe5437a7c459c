//! The time model: a clock for each tile, advanced by the plan's actions.
//!
//! A loop is never unrolled. If nothing in it joins all tiles, each gains the same on every pass. If something
//! does, all clocks are equal after it, so the time from there to the same place in the next pass is constant.
//! Where passes differ, a run's [`History`] says when the loop ended.

use std::ops::Range;

use super::actions::{Action, Loop, Switch, While};
use super::history::{Course, History};
use super::rows::Rows;
use super::timing::{Meeting, Timing};
use crate::program::StepId;

/// Sees the first pass of each loop.
#[allow(unused_variables, reason = "the default methods do nothing")]
pub(crate) trait Observer {
    /// A tile's part in a vertex, a copy or a sync.
    fn work(&mut self, tile: u16, cycles: u64) {}

    /// Ends the calls of [`Observer::work`] for one action, in which no tile started before this cycle.
    fn worked(&mut self, step: StepId, not_before: u64) {}

    /// All tiles meet.
    fn exchange(&mut self, meeting: Meeting, start: u64) {}

    /// A loop's first pass starts.
    fn entered(&mut self, step: StepId) {}

    /// The rest of its passes took the clocks to these times.
    fn folded(&mut self, step: StepId, joined: &[StepId], passes: Range<u64>, times: &[u64]) {}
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

    pub fn times(&self) -> &[u64] {
        &self.times
    }

    pub fn latest(&self) -> u64 {
        self.times.iter().copied().max().unwrap_or(0)
    }

    pub fn advance(&mut self, actions: &[Action], observer: &mut impl Observer) {
        for action in actions {
            match action.timing() {
                Timing::Free => {}
                Timing::Local(_) => self.work(action, 0, observer),
                Timing::Barrier(barrier) => {
                    let times = barrier
                        .tiles
                        .iter()
                        .map(|&tile| self.times[usize::from(tile)]);
                    self.work(action, times.max().unwrap_or(0), observer);
                }
                Timing::Meeting(meeting) => self.meet(meeting, observer),
                Timing::Loop(repeat) => self.repeat(repeat, observer),
                Timing::While(repeat) => self.repeat_while(repeat, observer),
                Timing::Switch(switch) => self.switch(switch, observer),
            }
        }
    }

    fn work(&mut self, action: &Action, not_before: u64, observer: &mut impl Observer) {
        let mut worker = StepId::default();
        let mut work = |step, tile, cycles| {
            let time = &mut self.times[usize::from(tile)];
            *time = not_before.max(*time).saturating_add(cycles);
            observer.work(tile, cycles);
            worker = step;
        };
        match self.history.and_then(|history| history.meter(action)) {
            Some((step, meter)) => meter
                .tiles
                .iter()
                .for_each(|metered| work(step, metered.tile, metered.first)),
            None => action.for_each_work(self.rows, work),
        }
        observer.worked(worker, not_before);
    }

    fn meet(&mut self, meeting: Meeting, observer: &mut impl Observer) {
        let start = self.latest();
        self.times.fill(start.saturating_add(meeting.cycles));
        observer.exchange(meeting, start);
    }

    fn repeat(&mut self, repeat: &Loop, observer: &mut impl Observer) {
        let entry = self.clone();
        let passes = repeat.first_pass..repeat.first_pass.saturating_add(repeat.count);
        observer.entered(repeat.step);
        self.advance(&repeat.body, observer);
        if let Some(course) = self.course(repeat.step) {
            self.times.clone_from(&course.first_end);
            return observer.folded(repeat.step, &repeat.joined, passes, &self.times);
        }
        let period = repeat.joins_all.then(|| {
            self.clone().first_join(&repeat.body) - entry.clone().first_join(&repeat.body)
        });
        for (time, entry) in self.times.iter_mut().zip(entry.times) {
            let gain = period.unwrap_or(*time - entry);
            *time = time.saturating_add(gain.saturating_mul(repeat.count - 1));
        }
        observer.folded(repeat.step, &repeat.joined, passes, &self.times);
    }

    fn course(&self, step: StepId) -> Option<&'p Course> {
        self.history?.courses.get(&step)
    }

    fn repeat_while(&mut self, repeat: &While, observer: &mut impl Observer) {
        let [condition, body] = &repeat.blocks;
        let first_meeting = self.clone().first_join(condition);
        observer.entered(repeat.step);
        self.advance(condition, observer);
        self.meet(repeat.decision.meeting(), observer);
        let first_decided = self.latest();
        let course = self.course(repeat.step);
        let passes = course.map_or(repeat.passes.expected, |course| course.first);
        if passes == 0 {
            return observer.folded(repeat.step, &[], 0..0, &self.times);
        }

        self.advance(body, observer);
        match course {
            // Nothing is left to fold but the test that ends the loop.
            _ if passes == 1 && !condition.iter().any(Action::varies) => {
                self.advance(condition, observer);
                self.meet(repeat.decision.meeting(), observer);
            }
            Some(course) => self.times.clone_from(&course.first_end),
            None => {
                let period = self.clone().first_join(condition) - first_meeting;
                self.times
                    .fill(first_decided.saturating_add(period.saturating_mul(passes)));
            }
        }
        observer.folded(repeat.step, &[], 0..passes, &self.times);
    }

    fn switch(&mut self, switch: &Switch, observer: &mut impl Observer) {
        self.meet(switch.decision.meeting(), observer);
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
