//! What a plan leaves open, as one run settled it. Its size does not depend on the number of passes.

use std::collections::BTreeMap;

use super::Plan;
use crate::program::StepId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct History {
    /// That of the plan that was run.
    pub serial: u64,
    /// The bytes of resident values that were sent for this run.
    pub resident_bytes_sent: u64,
    /// Each `while`, `switch` and loop around one that was reached.
    pub courses: BTreeMap<StepId, Course>,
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

impl History {
    pub fn new(plan: &Plan, resident_bytes_sent: u64) -> Self {
        Self {
            serial: plan.serial,
            resident_bytes_sent,
            courses: BTreeMap::new(),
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
