//! What a plan leaves open, as one run settled it. Its size does not depend on the number of passes.

use std::collections::BTreeMap;

use super::Plan;
use super::actions::Action;
use crate::program::{Program, StepId, StepPart};
use crate::vertex::Counts;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct History {
    /// That of the plan that was run.
    pub serial: u64,
    /// The bytes of resident values that were sent for this run.
    pub resident_bytes_sent: u64,
    /// The runs of the plan's set-ups that made its resident values.
    pub set_ups: Vec<History>,
    /// Each `while`, `switch` and loop around one that was reached.
    pub courses: BTreeMap<StepId, Course>,
    /// Each vertex whose cost depends on its data.
    pub meters: BTreeMap<StepId, Meter>,
    /// What the instances of each C++ vertex did, over all tiles.
    pub counts: BTreeMap<StepId, Counts>,
    /// Each step that clipped finite values, and how many.
    pub clipped: BTreeMap<StepPart, u64>,
}

/// Which way a step with blocks went.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Course {
    /// In all: how often each branch was taken, or as the one entry how many passes were made.
    pub counts: Vec<u64>,
    /// The first time, which is the one that a timeline shows: the branch, or the number of passes.
    pub first: u64,
    /// Each tile's clock when a loop first ended.
    pub first_end: Vec<u64>,
}

/// The cycles that the instances of one step reported.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Meter {
    /// Each tile that has any, in order.
    pub tiles: Vec<Metered>,
    /// Those of the busiest tile, summed over the times that the step ran.
    pub busiest: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Metered {
    pub tile: u16,
    /// The first time that the step ran, and in all.
    pub first: u64,
    pub total: u64,
}

impl History {
    /// `cycles` has the same tiles each time.
    pub fn record_cycles(&mut self, step: StepId, cycles: &[(u16, u64)]) {
        let first_time = || {
            let tiles = cycles.iter().map(|&(tile, first)| Metered {
                tile,
                first,
                total: 0,
            });
            Meter {
                tiles: tiles.collect(),
                busiest: 0,
            }
        };
        let meter = self.meters.entry(step).or_insert_with(first_time);
        for (metered, &(_, cycles)) in meter.tiles.iter_mut().zip(cycles) {
            metered.total = metered.total.saturating_add(cycles);
        }
        let busiest = cycles.iter().map(|&(_, cycles)| cycles).max().unwrap_or(0);
        meter.busiest = meter.busiest.saturating_add(busiest);
    }

    /// What the instances of an action reported, if its cost depends on its data.
    pub fn meter(&self, action: &Action) -> Option<(StepId, &Meter)> {
        let Action::Launch(launch) = action else {
            return None;
        };
        Some((launch.step, self.meters.get(&launch.step)?))
    }

    pub fn new(plan: &Plan, resident_bytes_sent: u64, set_ups: Vec<Self>) -> Self {
        Self {
            serial: plan.serial,
            resident_bytes_sent,
            set_ups,
            courses: BTreeMap::new(),
            meters: BTreeMap::new(),
            counts: BTreeMap::new(),
            clipped: BTreeMap::new(),
        }
    }

    /// What the set-ups and then the run clipped, each with the program that it is in.
    pub fn all_clipped<'a>(
        &'a self,
        plan: &'a Plan,
    ) -> impl Iterator<Item = (&'a Program, StepPart, u64)> {
        let runs = self.set_ups.iter().zip(&plan.set_ups).chain([(self, plan)]);
        runs.flat_map(|(history, plan)| {
            history
                .clipped
                .iter()
                .map(|(&part, &values)| (&plan.program, part, values))
        })
    }

    pub fn record_clipped(&mut self, part: StepPart, values: u64) {
        if values > 0 {
            *self.clipped.entry(part).or_default() += values;
        }
    }

    pub fn record_branch(&mut self, step: StepId, branch: usize, branches: usize) {
        let course = self.courses.entry(step).or_insert_with(|| Course {
            counts: vec![0; branches],
            first: branch as u64,
            first_end: Vec::new(),
        });
        course.counts[branch] += 1;
    }

    pub fn record_loop(&mut self, step: StepId, passes: u64, clocks: impl Iterator<Item = u64>) {
        let course = self.courses.entry(step).or_insert_with(|| Course {
            counts: vec![0],
            first: passes,
            first_end: clocks.collect(),
        });
        course.counts[0] += passes;
    }

    /// How often a branch was taken; for a loop, with index 0, how many passes it made.
    pub fn count(&self, step: StepId, index: usize) -> u64 {
        self.courses
            .get(&step)
            .map_or(0, |course| course.counts[index])
    }
}
