//! What the C++ vertices of a run did, and on which of their lines.

use std::cmp::Reverse;

use indexmap::IndexMap;
use quartile_base::device::WORKERS;
use serde::Serialize;

use super::tally::Tally;
use crate::Plan;
use crate::plan::actions::{self, Action, Launch};
use crate::plan::history::History;
use crate::text::grouped;

/// One C++ vertex, over all the steps, tiles and passes that ran it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CountedVertex {
    /// Its name.
    pub vertex: String,
    /// Those of the busiest tile, each time that it ran.
    pub cycles: u64,
    /// What those would be by its `perf_estimate`.
    pub declared_cycles: u64,
    /// The slots of each worker, summed over the tiles.
    pub worker_slots: [u64; WORKERS],
    /// How often it did each kind of operation, the commonest first.
    pub operations: Vec<Amount>,
    /// The slots of each `FILE:LINE`, the costliest first.
    pub lines: Vec<Amount>,
}

/// A number with a name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Amount {
    /// The name.
    pub name: String,
    /// The number.
    pub count: u64,
}

#[derive(Default)]
struct Totals<'p> {
    vertex: CountedVertex,
    operations: IndexMap<&'p str, f64>,
    lines: IndexMap<&'p str, f64>,
}

fn ranked(amounts: IndexMap<&str, f64>) -> Vec<Amount> {
    let mut all: Vec<_> = amounts
        .into_iter()
        .map(|(name, count)| Amount {
            name: name.into(),
            count: count.round() as u64,
        })
        .collect();
    all.retain(|amount| amount.count > 0);
    all.sort_by_key(|amount| Reverse(amount.count));
    all
}

impl<'p> Totals<'p> {
    fn add(&mut self, launch: &'p Launch, history: &History, runs: u64) {
        let (counts, vertex) = (&history.counts[&launch.step], &mut self.vertex);
        let mut tiles = launch.tiles.to_vec();
        tiles.sort_unstable();
        let most_instances = tiles
            .chunk_by(|a, b| a == b)
            .map(<[u16]>::len)
            .max()
            .unwrap_or(0) as u64;
        vertex.cycles = vertex
            .cycles
            .saturating_add(history.meters[&launch.step].busiest);
        vertex.declared_cycles = vertex.declared_cycles.saturating_add(
            launch
                .cost
                .cycles
                .saturating_mul(most_instances)
                .saturating_mul(runs),
        );
        for (total, slots) in vertex.worker_slots.iter_mut().zip(counts.worker_slots) {
            *total = total.saturating_add(slots);
        }
        let counters = launch
            .bound
            .kernel
            .iter()
            .flat_map(|kernel| kernel.counters.as_deref())
            .flatten();
        for (counter, &passes) in counters.zip(&counts.passes) {
            for (operation, times) in &counter.operations {
                *self.operations.entry(operation).or_default() += *times as f64 * passes as f64;
            }
            for (line, share) in &counter.lines {
                *self.lines.entry(line).or_default() +=
                    share * counter.slots as f64 * passes as f64;
            }
        }
    }
}

/// The costliest first.
pub(super) fn of(plan: &Plan, history: &History, tally: &Tally) -> Vec<CountedVertex> {
    let mut by_name = IndexMap::<&str, Totals>::new();
    let mut seen = rustc_hash::FxHashSet::default();
    for action in actions::flattened(&plan.actions) {
        if let Action::Launch(launch) = action
            && history.counts.contains_key(&launch.step)
            && seen.insert(launch.step)
        {
            let runs = tally.steps.get(&launch.step).map_or(0, |step| step.runs);
            by_name
                .entry(plan.program.vertex_name(launch.step))
                .or_default()
                .add(launch, history, runs);
        }
    }
    let finish = |(name, totals): (&str, Totals)| CountedVertex {
        vertex: name.into(),
        operations: ranked(totals.operations),
        lines: ranked(totals.lines),
        ..totals.vertex
    };
    let mut all: Vec<_> = by_name.into_iter().map(finish).collect();
    all.sort_by_key(|vertex| Reverse(vertex.cycles));
    all
}

impl CountedVertex {
    /// A warning, if it declares a cost that is further from the count than the count is likely to be from the chip.
    pub(super) fn discrepancy(&self) -> Option<String> {
        let (counted, declared) = (self.cycles, self.declared_cycles);
        (declared > 0 && counted.max(declared) / 2 > counted.min(declared)).then(|| {
            format!("`{}` was counted at {} cycles, but its `perf_estimate` would give {}. The clock follows the count", self.vertex, grouped(counted), grouped(declared))
        })
    }
}
