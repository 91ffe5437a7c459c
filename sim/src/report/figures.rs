//! Puts a [`Report`] together from a plan and its tally.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::tally::{MoveTally, StepTally, Tally};
use super::{
    Cause, Cycles, Exchange, Flops, Host, ImplicitMove, Links, OriginShare, Part, Profile, Report,
    Saturation, Step, StreamingMemory, Tile, chips, counted, critical, groups, memory,
};
use crate::Plan;
use crate::Site;
use crate::plan::actions::{self, Action};
use crate::plan::history::History;
use crate::plan::transfer::Traffic;
use crate::plan::{costs, notes};
use crate::program::StepId;
use crate::text::grouped;
use crate::vertex::Origin;
use indexmap::IndexMap;

impl Profile<'_> {
    /// Memory, exchange and cycles.
    pub fn report(self) -> Report {
        self.with_other_chips(self.report_from(&Tally::of(self)))
    }

    pub(super) fn report_from(self, tally: &Tally) -> Report {
        let total = self.plan.cycles(self.history);
        let figures = Figures {
            plan: self.plan,
            history: self.history,
            tally,
            total,
            critical: critical::cycles_by_step(self, tally, total),
        };
        figures.report()
    }
}

struct Figures<'a> {
    plan: &'a Plan,
    history: Option<&'a History>,
    tally: &'a Tally<'a>,
    total: u64,
    critical: BTreeMap<StepId, u64>,
}

impl Figures<'_> {
    fn report(&self) -> Report {
        let Self { plan, tally, .. } = self;
        let mut traffic = Traffic::default();
        for step in tally.steps.values() {
            traffic.add(step.traffic, 1);
        }
        let tiles = self.tiles();
        let cycles = self.cycles(tiles.len());
        let steps: Vec<_> = tally
            .steps
            .iter()
            .map(|(&id, step)| self.step(id, step))
            .collect();
        let tile_cycles = cycles.total.max(1) as f64 * plan.device.tiles() as f64;
        let host = self.host(traffic.from_host);
        let mut report = Report {
            format: 1,
            device: plan.device,
            verdict: plan.verdict(),
            fits: plan.fits(),
            seconds: cycles.seconds + host.seconds,
            out_of_memory: plan.out_of_memory().map(|fault| fault.message),
            refused: plan.refusals(),
            memory: memory::of(plan),
            exchange: Exchange {
                bytes_sent: traffic.sent,
                bytes_received: traffic.received,
                count: tally.exchanges,
            },
            host,
            streaming_memory: StreamingMemory {
                bytes: traffic.streamed,
                cycles: tally.read_cycles,
            },
            links: Links {
                bytes: tally.link_bytes,
                cycles: tally.link_cycles,
                share: tally.link_cycles as f64 / cycles.total.max(1) as f64,
                slowest_chip: 0,
            },
            chips: Vec::new(),
            chips_needed: None,
            cycles,
            set_up_cycles: groups::sum(plan.set_ups.iter().map(|set_up| set_up.cycles(None))),
            flops: Flops {
                total: tally.flops,
                share_of_peak: tally.tile_cycles_at_peak / tile_cycles,
            },
            groups: groups::of(&steps),
            steps,
            implicit_moves: tally
                .moves
                .iter()
                .map(|moved| self.implicit_move(moved))
                .collect(),
            counted: self
                .history
                .map_or(Vec::new(), |history| counted::of(plan, history, tally)),
            saturated: self.saturated_steps(),
            warnings: self.warnings(),
            tiles,
        };
        report.chips = vec![chips::of_one(&report)];
        report.chips_needed = chips::needed(&report).filter(|_| plan.program.chips == 1);
        report.warnings.extend(stopped_counts(&report));
        report.warnings.extend(
            report
                .counted
                .iter()
                .filter_map(|vertex| vertex.discrepancy()),
        );
        if !report.fits && plan.holds_data() {
            let why = report.shortfall();
            report.warnings.insert(0, format!("a real chip could not hold this program, though the simulator can run it: {why}"));
            report.out_of_memory = Some(format!("out of memory: {why}"));
        }
        report
    }

    fn host(&self, bytes_by_steps: u64) -> Host {
        let residents = self
            .history
            .map_or(0, |history| history.resident_bytes_sent);
        let bytes_to_tiles = bytes_by_steps.saturating_add(residents);
        let rows = &self.plan.rows;
        Host {
            bytes_to_tiles,
            bytes_from_tiles: self.tally.bytes_from_tiles,
            seconds: costs::host_seconds(bytes_to_tiles, self.tally.bytes_from_tiles),
            steps: self.tally.host_steps.len() as u64,
            is_streaming: self.plan.needs_streaming(),
            constant_bytes: rows
                .constants
                .iter()
                .map(|&row| rows.buffer(row).bytes)
                .sum(),
        }
    }

    fn cycles(&self, tiles_in_use: usize) -> Cycles {
        let Self {
            plan, tally, total, ..
        } = *self;

        let busiest = (0..tally.compute.len())
            .min_by_key(|&tile| Reverse(tally.compute[tile].total()))
            .unwrap_or(0);
        let compute = tally.compute[busiest];
        let exchange = tally.exchange_cycles;
        let busy = compute.total().saturating_add(exchange.total());
        let share = |origin: Origin| {
            let cycles = compute.of(origin).saturating_add(exchange.of(origin));
            OriginShare {
                origin,
                cycles,
                share: cycles as f64 / busy.max(1) as f64,
            }
        };
        let all_compute: f64 = tally.compute.iter().map(|tile| tile.total() as f64).sum();
        let balance = match compute.total() {
            0 => 1.0,
            most => all_compute / (most as f64 * tiles_in_use as f64),
        };
        let assumptions = self.assumptions();
        Cycles {
            total,
            seconds: total as f64 / plan.device.clock_hz(),
            exact: total < u64::MAX && assumptions.is_empty() && tally.host_steps.is_empty(),
            assumptions,
            busiest_tile: busiest as u16,
            compute: compute.total(),
            exchange: exchange.total(),
            waiting: total.saturating_sub(busy),
            balance,
            origins: Origin::ALL.map(share).into(),
        }
    }

    fn assumptions(&self) -> Vec<String> {
        let of_action = |action: &Action| {
            let (step, taken) = match action {
                Action::While(repeat) => {
                    let count = repeat.passes.expected;
                    (
                        repeat.step,
                        format!("makes {count} pass{}", if count == 1 { "" } else { "es" }),
                    )
                }
                Action::Switch(switch) => (
                    switch.step,
                    format!("takes branch {}, the costliest", switch.costliest),
                ),
                Action::Launch(launch)
                    if action.varies() && launch.cost.origin == Origin::PerfEstimate =>
                {
                    (
                        launch.step,
                        format!(
                            "takes its declared cost of {} cycles, as only a run can count what it does",
                            grouped(launch.cost.cycles)
                        ),
                    )
                }
                Action::Launch(launch) if action.varies() => (
                    launch.step,
                    format!(
                        "takes {} cycles, whatever its data",
                        grouped(launch.cost.cycles)
                    ),
                ),
                _ => return None,
            };
            Some(format!("{} {taken}", self.plan.program.step_info(step)))
        };
        let mut assumptions = Vec::new();
        for &step in &self.plan.notes.costless {
            let step = self.plan.program.step_info(step);
            assumptions.push(format!("{step} takes 0 cycles, as its vertex has no cost"));
        }
        if self.history.is_none() {
            assumptions.extend(actions::flattened(&self.plan.actions).filter_map(of_action));
        }
        assumptions
    }

    fn step(&self, id: StepId, tally: &StepTally) -> Step {
        let program = &self.plan.program;
        let site = program.site(id);
        let weight = |&origin: &Origin| (tally.cycles.of(origin), Some(origin) == tally.origin);
        Step {
            step: program.position(id),
            title: program.title(id),
            vertex: program.vertex_name(id).into(),
            scope: site.scope().map(Into::into),
            source: site.source().map(Into::into),
            runs: tally.runs,
            cycles: tally.cycles.total(),
            critical_cycles: self.critical.get(&id).copied().unwrap_or(0),
            tile_cycles: tally.tile_cycles,
            flops: tally.flops,
            origin: Origin::ALL
                .into_iter()
                .max_by_key(weight)
                .unwrap_or(Origin::Assumed),
            bytes_sent: tally.traffic.sent,
            bytes_received: tally.traffic.received,
            bytes_copied: tally.traffic.copied,
            parts: self.parts(id),
        }
    }

    fn implicit_move(&self, tally: &MoveTally) -> ImplicitMove {
        let program = &self.plan.program;
        let kind = tally.kind;
        let site = program.site(kind.step);
        let advice = self.plan.notes.advice.get(&kind.step);
        ImplicitMove {
            step: program.position(kind.step),
            scope: site.scope().map(Into::into),
            source: site.source().map(Into::into),
            value: program
                .shown_name(kind.implicit.value)
                .unwrap_or("a value")
                .into(),
            cause: kind.implicit.cause,
            exchanged: kind.exchanged,
            bytes: tally.bytes,
            cycles: tally.cycles,
            advice: advice
                .filter(|_| kind.implicit.cause == Cause::LoopCarry)
                .cloned(),
        }
    }

    fn saturated_steps(&self) -> Vec<Saturation> {
        let mut counts = IndexMap::<_, u64>::new();
        for (program, part, count) in self
            .history
            .iter()
            .flat_map(|history| history.all_clipped(self.plan))
        {
            let prefix = if std::ptr::eq(program, &self.plan.program) {
                ""
            } else {
                "set_up."
            };
            let step = format!("{prefix}{}", program.position(part.step));
            *counts
                .entry((step, program.site_of_part(part)))
                .or_default() += count;
        }
        let describe = |((step, site), count): ((String, Site), u64)| Saturation {
            step,
            scope: site.scope().map(Into::into),
            source: site.source().map(Into::into),
            count,
        };
        counts.into_iter().map(describe).collect()
    }

    /// The user's operations in a fused step, each once.
    fn parts(&self, step: StepId) -> Vec<Part> {
        let mut weights = IndexMap::<_, f64>::new();
        for part in self.plan.program.parts(step) {
            *weights.entry((&*part.operation, &part.site)).or_default() += f64::from(part.weight);
        }
        let total = weights.values().sum::<f64>().max(1.0);
        let describe = |((operation, site), weight): ((&str, &Site), f64)| Part {
            operation: operation.into(),
            scope: site.scope().map(Into::into),
            source: site.source().map(Into::into),
            share: weight / total,
        };
        weights.into_iter().map(describe).collect()
    }

    fn warnings(&self) -> Vec<String> {
        let plan = self.plan;
        [
            plan.refusals(),
            notes::listed(&plan.notes.warnings, &plan.program),
        ]
        .concat()
    }

    fn tiles(&self) -> Vec<Tile> {
        let tiles = (0..).zip(&self.plan.tiles).zip(&self.tally.compute);
        let tiles = tiles.map(|((tile, memory), compute)| Tile {
            tile,
            peak_bytes: memory.peak,
            overhead_bytes: self.plan.overheads[usize::from(tile)].total(),
            compute_cycles: compute.total(),
        });
        tiles
            .filter(|tile| tile.peak_bytes > 0 || tile.compute_cycles > 0)
            .collect()
    }
}

/// A warning if any count has stopped at its largest value.
fn stopped_counts(report: &Report) -> Option<String> {
    let Report {
        exchange,
        host,
        cycles,
        ..
    } = report;
    let totals = [
        cycles.total,
        exchange.bytes_received,
        exchange.count,
        host.bytes_to_tiles,
        host.bytes_from_tiles,
    ];
    let of_steps = report
        .steps
        .iter()
        .flat_map(|step| [step.runs, step.bytes_copied]);
    let any = totals
        .into_iter()
        .chain(of_steps)
        .any(|count| count == u64::MAX);
    any.then(|| format!("counts stop at {}: a figure of that size is only a lower bound, and so is any that follows from it", u64::MAX))
}
