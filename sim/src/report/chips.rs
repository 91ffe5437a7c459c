//! The report of several chips, from those of each.

use std::cmp::Reverse;
use std::ops::Range;

use super::{Chip, Group, Profile, Report, groups};
use crate::error::ensure;
use crate::plan::actions::{self, Action, Outside};
use crate::plan::clock::Clocks;
use crate::plan::costs;
use crate::plan::history::History;
use crate::{Outputs, Result, System};

#[derive(Clone, Copy, Debug)]
pub(super) struct Chips<'a> {
    system: &'a System,
    histories: Option<&'a [History]>,
    /// The one that is the worst off for memory.
    pub worst: usize,
}

impl System {
    fn profile_with<'a>(&'a self, histories: Option<&'a [History]>) -> Profile<'a> {
        let badness = |(_, plan): &(usize, &crate::Plan)| {
            Reverse((plan.verdict(), plan.need(plan.worst_tile()).high))
        };
        let worst = self
            .distinct_plans()
            .min_by_key(badness)
            .map_or(0, |(chip, _)| chip);
        let chips = Chips {
            system: self,
            histories,
            worst,
        };
        Profile {
            chips: (self.plans.len() > 1).then_some(chips),
            ..chips.of(worst)
        }
    }

    /// Memory, exchange and cycles, without a run.
    pub fn report(&self) -> Report {
        self.profile_with(None).report()
    }

    /// The way to the report of the run that gave these outputs, which must have been of this system.
    pub fn profile<'a>(&'a self, outputs: &'a Outputs) -> Result<Profile<'a>> {
        let serials = outputs.histories.iter().map(|history| history.serial);
        ensure!(
            serials.eq(self.plans.iter().map(|plan| plan.serial)),
            "these outputs are from a run of another plan"
        );
        Ok(self.profile_with(Some(&outputs.histories)))
    }
}

impl<'a> From<&'a System> for Profile<'a> {
    /// With what the plans assume in place of a run.
    fn from(system: &'a System) -> Self {
        system.profile_with(None)
    }
}

impl<'a> Chips<'a> {
    fn of(self, chip: usize) -> Profile<'a> {
        let history = self.histories.map(|histories| &histories[chip]);
        Profile {
            plan: &self.system.plans[chip],
            history,
            name: None,
            chips: None,
        }
    }

    /// Something of each chip. It is worked out once for neighbours that did the same.
    fn each<T: Clone>(self, work: impl Fn(Profile) -> T) -> Vec<T> {
        let mut all: Vec<T> = Vec::new();
        for chip in 0..self.system.plans.len() {
            let is_alike = chip > 0
                && !self.system.is_spread()
                && self.of(chip).history == self.of(chip - 1).history;
            all.push(if is_alike {
                all[chip - 1].clone()
            } else {
                work(self.of(chip))
            });
        }
        all
    }

    /// When each chip works. They wait for each other before each step or loop that uses the links, and then do the
    /// stretch up to the next.
    pub fn stretches(self) -> Vec<Vec<Range<u64>>> {
        let lengths = self.each(|Profile { plan, history, .. }| {
            let crosses = |action: &Action| matches!(action, Action::HostCall(call) if matches!(&call.outside, Outside::Link { routes, .. } if routes.cross()));
            let mut clocks = Clocks::new(&plan.rows, plan.tiles.len(), history);
            let mut times = vec![0];
            for action in plan.actions.iter().map(std::slice::from_ref) {
                times.extend(actions::flattened(action).any(crosses).then(|| clocks.latest()));
                clocks.advance(action, &mut ());
            }
            times.push(clocks.latest());
            Vec::from_iter(times.windows(2).map(|ends| ends[1].saturating_sub(ends[0])))
        });
        let mut stretches = vec![Vec::new(); lengths.len()];
        let mut start = 0_u64;
        for index in 0..lengths[0].len() {
            let length = |own: &Vec<u64>| own.get(index).copied().unwrap_or(0);
            for (stretches, own) in stretches.iter_mut().zip(&lengths) {
                stretches.push(start..start.saturating_add(length(own)));
            }
            start = start.saturating_add(lengths.iter().map(length).max().unwrap_or(0));
        }
        stretches
    }
}

impl<'a> Profile<'a> {
    /// That of one chip alone, if there is such a chip.
    pub fn chip(self, chip: usize) -> Option<Self> {
        match self.chips {
            Some(chips) => (chip < chips.system.plans.len()).then(|| Self {
                name: self.name,
                ..chips.of(chip)
            }),
            None => (chip == 0).then_some(self),
        }
    }

    /// From the report of the worst chip to that of them all.
    pub(super) fn with_other_chips(self, mut whole: Report) -> Report {
        let Some(chips) = self.chips else {
            return whole;
        };
        let all = chips.each(|profile| std::rc::Rc::new(profile.report()));
        let distinct = &all[..chips.system.distinct_plans().count()];
        let sum = |count: fn(&Report) -> u64| groups::sum(all.iter().map(|report| count(report)));
        let total = chips
            .stretches()
            .iter()
            .flatten()
            .map(|stretch| stretch.end)
            .max()
            .unwrap_or(0);

        whole.cycles.waiting = whole
            .cycles
            .waiting
            .saturating_add(total.saturating_sub(whole.cycles.total));
        (whole.cycles.total, whole.cycles.seconds) =
            (total, total as f64 / whole.device.clock_hz());
        whole.cycles.exact = all.iter().all(|report| report.cycles.exact);
        whole.set_up_cycles = all
            .iter()
            .map(|report| report.set_up_cycles)
            .max()
            .unwrap_or(0);
        let cycles_at_peak: f64 = all
            .iter()
            .map(|report| report.flops.share_of_peak * report.cycles.total as f64)
            .sum();
        whole.flops.total = sum(|report| report.flops.total);
        whole.flops.share_of_peak = cycles_at_peak / (all.len() as f64 * total.max(1) as f64);
        whole.exchange.bytes_sent = sum(|report| report.exchange.bytes_sent);
        whole.exchange.bytes_received = sum(|report| report.exchange.bytes_received);
        whole.exchange.count = sum(|report| report.exchange.count);
        whole.streaming_memory.bytes = sum(|report| report.streaming_memory.bytes);

        let host = &mut whole.host;
        host.bytes_to_tiles = sum(|report| report.host.bytes_to_tiles);
        host.bytes_from_tiles = sum(|report| report.host.bytes_from_tiles);
        host.constant_bytes = sum(|report| report.host.constant_bytes);
        host.seconds = costs::host_seconds(host.bytes_to_tiles, host.bytes_from_tiles);
        whole.seconds = whole.cycles.seconds + host.seconds;

        let of_plans =
            |count: fn(&Report) -> u64| groups::sum(distinct.iter().map(|report| count(report)));
        whole.host.steps = of_plans(|report| report.host.steps);
        whole.streaming_memory.cycles = of_plans(|report| report.streaming_memory.cycles);
        whole.links.bytes = of_plans(|report| report.links.bytes);
        whole.links.cycles = of_plans(|report| report.links.cycles);
        whole.links.share = whole.links.cycles as f64 / total.max(1) as f64;
        whole.links.slowest_chip = (0..all.len())
            .min_by_key(|&chip| Reverse(all[chip].cycles.total))
            .unwrap_or(0);
        whole.groups.by_vertex =
            merged(distinct.iter().flat_map(|report| &report.groups.by_vertex));
        whole.groups.by_scope = merged(distinct.iter().flat_map(|report| &report.groups.by_scope));
        whole.groups.scope_totals = groups::scope_totals(&whole.groups.by_scope);
        whole.groups.by_source =
            merged(distinct.iter().flat_map(|report| &report.groups.by_source));
        if chips.system.is_spread() {
            whole.counted = all
                .iter()
                .flat_map(|report| report.counted.clone())
                .collect();
        }
        whole.saturated = all
            .iter()
            .flat_map(|report| report.saturated.clone())
            .collect();

        let sentences = |list: fn(&Report) -> &Vec<String>| {
            let lists = distinct.iter().map(|report| list(report)).enumerate();
            lists
                .flat_map(|(chip, list)| {
                    list.iter()
                        .map(move |sentence| format!("chip {chip}: {sentence}"))
                })
                .collect()
        };
        whole.refused = sentences(|report| &report.refused);
        whole.warnings = sentences(|report| &report.warnings);
        whole.cycles.assumptions = sentences(|report| &report.cycles.assumptions);
        whole.out_of_memory = whole
            .out_of_memory
            .map(|why| format!("chip {}: {why}", chips.worst));
        whole.chips_needed = whole
            .chips_needed
            .map(|more| more * all.len())
            .filter(|&needed| needed <= whole.device.most_chips());
        let of_chip = |(chip, report): (usize, &std::rc::Rc<Report>)| Chip {
            chip,
            waiting_cycles: total.saturating_sub(report.cycles.total),
            ..report.chips[0]
        };
        whole.chips = all.iter().enumerate().map(of_chip).collect();
        whole.memory.worst_chip = chips.worst;
        whole
    }
}

fn merged<'g>(all: impl Iterator<Item = &'g Group>) -> Vec<Group> {
    groups::merged(all.map(|group| (&*group.name, group)))
}

pub(super) fn of_one(report: &Report) -> Chip {
    Chip {
        chip: 0,
        verdict: report.verdict,
        peak_bytes: report.memory.peak_bytes,
        overhead_bytes: report.memory.overhead_bytes,
        resident_bytes: report.memory.resident_bytes,
        cycles: report.cycles.total,
        waiting_cycles: 0,
    }
}

/// What stays on the fullest tile, and the code of the layers, is shared out. What it works on is not.
pub(super) fn needed(report: &Report) -> Option<usize> {
    const UNEVENNESS: f64 = 1.1;
    let memory = &report.memory;
    let lasting = memory
        .values_at_peak
        .iter()
        .filter(|value| value.resident || value.constant);
    let lasting = groups::sum(lasting.map(|value| value.bytes));
    let shared = UNEVENNESS * lasting.saturating_add(memory.overhead_bytes.low) as f64;
    let fits = |&chips: &usize| {
        shared / chips as f64 + memory.peak_bytes.saturating_sub(lasting) as f64
            <= memory.tile_bytes as f64
    };
    let counts = (1..=report.device.most_chips().ilog2()).map(|doublings| 1 << doublings);
    counts.filter(|_| !report.fits && lasting > 0).find(fits)
}
