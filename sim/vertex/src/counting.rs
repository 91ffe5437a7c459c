//! What a C++ vertex did in a run, and how long the chip would take over that.

use serde::{Deserialize, Serialize};

use crate::builtin::timing::{LAUNCH, SLOT};
use crate::device::WORKERS;

/// A stretch of compiled code with no branch in it, whose passes are counted. Its figures are for one pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    /// The time that it takes its worker.
    pub slots: u64,
    /// Such as `float32x2 arithmetic`, each with how often it is done.
    pub operations: Vec<(String, u64)>,
    /// Each `FILE:LINE`, with its share of the slots.
    pub lines: Vec<(String, f64)>,
}

/// What some instances of one vertex did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// The time of each worker.
    pub worker_slots: [u64; WORKERS],
    /// For each of the vertex's counters.
    pub passes: Vec<u64>,
}

impl Counts {
    /// Those of instances that one tile starts together. It waits for the last worker.
    pub fn cycles(&self) -> u64 {
        let busiest = self.worker_slots.into_iter().max().unwrap_or(0);
        busiest
            .saturating_mul(SLOT as u64)
            .saturating_add(LAUNCH as u64)
    }

    /// The worker that would take the next instance which needs only one.
    pub fn first_free_worker(&self) -> usize {
        (0..WORKERS)
            .min_by_key(|&worker| self.worker_slots[worker])
            .unwrap_or(0)
    }

    /// Moves another's counts into these.
    pub fn take_from(&mut self, other: &mut Self) {
        self.passes
            .resize(other.passes.len().max(self.passes.len()), 0);
        let slots = self.worker_slots.iter_mut().zip(&mut other.worker_slots);
        for (total, more) in slots.chain(self.passes.iter_mut().zip(&mut other.passes)) {
            *total = total.saturating_add(std::mem::take(more));
        }
        other.passes.clear();
    }
}
