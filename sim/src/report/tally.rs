//! Adds a plan up into a [`Report`].

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::{
    Allocation, Cycles, Exchange, Host, ImplicitMove, Memory, OriginShare, Report, Step, Tile,
};
use crate::Plan;
use crate::plan::actions::{Action, Traffic, Transfer};
use crate::plan::clock::{self, Observer};
use crate::program::StepId;
use crate::vertex::{Cost, Origin};

#[derive(Clone, Copy, Default)]
struct ByOrigin([u64; Origin::ALL.len()]);

fn add(total: &mut u64, amount: u64, times: u64) {
    *total = total.saturating_add(amount.saturating_mul(times));
}

impl ByOrigin {
    fn add(&mut self, cost: Cost, times: u64) {
        add(&mut self.0[cost.origin as usize], cost.cycles, times);
    }

    fn total(self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }
}

#[derive(Default)]
struct StepTally {
    runs: u64,
    cycles: ByOrigin,
    /// That of its last action, for a step that takes no cycles.
    origin: Option<Origin>,
    traffic: Traffic,
}

struct Tally<'a> {
    plan: &'a Plan,
    compute: Vec<ByOrigin>,
    exchange_cycles: ByOrigin,
    exchanges: u64,
    bytes_from_tiles: u64,
    steps: BTreeMap<StepId, StepTally>,
    implicit_moves: Vec<ImplicitMove>,
    /// Each tile's cycles in the current action, tagged with that action's number, and the most of them.
    current: Vec<(u64, u64)>,
    action_number: u64,
    busiest: Cost,
}

impl Observer for Tally<'_> {
    fn work(&mut self, _: StepId, tiles: &[u16], _: &[u64], cost: Cost, times: u64) {
        let (action, mut most) = (self.action_number, self.busiest.cycles);
        let (compute, current) = (&mut self.compute[..], &mut self.current[..]);
        for tile in tiles.iter().map(|&tile| usize::from(tile)) {
            compute[tile].add(cost, times);
            let so_far = if current[tile].0 == action {
                current[tile].1
            } else {
                0
            };
            current[tile] = (action, so_far.saturating_add(cost.cycles));
            most = most.max(current[tile].1);
        }
        self.busiest = Cost::new(most, cost.origin);
    }

    fn action(&mut self, action: &Action, _: u64, times: u64) {
        let busiest = self.busiest;
        (self.busiest.cycles, self.action_number) = (0, self.action_number + 1);
        match action {
            Action::Launch(launch) => self.charge(
                launch.step,
                Cost {
                    cycles: busiest.cycles,
                    ..launch.cost
                },
                Traffic::default(),
                times,
            ),
            Action::Sync { step, cost, .. } if cost.cycles > 0 => {
                self.charge(*step, *cost, Traffic::default(), times)
            }
            Action::Copy(transfer) => self.transfer(transfer, busiest, false, times),
            Action::Exchange { transfers, cost } => {
                self.exchange_cycles.add(*cost, times);
                add(&mut self.exchanges, 1, times);
                transfers.iter().for_each(|transfer| {
                    self.transfer(
                        transfer,
                        Cost::new(transfer.exchange_cycles, cost.origin),
                        true,
                        times,
                    )
                });
            }
            Action::Store {
                bytes_from_tiles, ..
            }
            | Action::HostCast {
                bytes_from_tiles, ..
            } => add(&mut self.bytes_from_tiles, *bytes_from_tiles, times),
            Action::Sync { .. } | Action::Loop(_) => {}
        }
    }
}

impl Tally<'_> {
    fn charge(&mut self, step: StepId, cost: Cost, traffic: Traffic, times: u64) {
        let tally = self.steps.entry(step).or_default();
        (tally.runs, tally.origin) = (tally.runs.max(times), Some(cost.origin));
        tally.cycles.add(cost, times);
        tally.traffic.add(traffic, times);
    }

    fn transfer(&mut self, transfer: &Transfer, cost: Cost, exchanged: bool, times: u64) {
        self.charge(transfer.step, cost, transfer.traffic, times);
        if let Some((cause, value)) = transfer.implicit {
            let (
                program,
                Traffic {
                    received,
                    copied,
                    from_host,
                    ..
                },
            ) = (&self.plan.program, transfer.traffic);
            let (bytes, cycles) = (
                received
                    .saturating_add(copied)
                    .saturating_add(from_host)
                    .saturating_mul(times),
                cost.cycles.saturating_mul(times),
            );
            let (step, value) = (program.position(transfer.step), program.name(value).into());
            let site = program.site(transfer.step);
            self.implicit_moves.push(ImplicitMove {
                step,
                scope: site.scope().map(Into::into),
                source: site.source().map(Into::into),
                value,
                cause,
                exchanged,
                bytes,
                cycles,
            });
        }
    }

    fn cycles(&self, total: u64) -> Cycles {
        let busiest = (0..self.compute.len())
            .min_by_key(|&tile| Reverse(self.compute[tile].total()))
            .unwrap_or(0);
        let (compute, exchange) = (self.compute[busiest].total(), self.exchange_cycles.total());
        let busy = compute.saturating_add(exchange);
        let share = |origin: Origin| {
            let cycles = self.compute[busiest].0[origin as usize]
                .saturating_add(self.exchange_cycles.0[origin as usize]);
            OriginShare {
                origin,
                cycles,
                share: cycles as f64 / busy.max(1) as f64,
            }
        };
        let (seconds, waiting) = (
            total as f64 / self.plan.device.clock_hz(),
            total.saturating_sub(busy),
        );
        Cycles {
            total,
            seconds,
            busiest_tile: busiest as u16,
            compute,
            exchange,
            waiting,
            origins: Origin::ALL.map(share).into(),
        }
    }

    fn step(&self, id: StepId, tally: &StepTally) -> Step {
        let largest = Origin::ALL.into_iter().max_by_key(|&origin| {
            (
                tally.cycles.0[origin as usize],
                Some(origin) == tally.origin,
            )
        });
        let site = self.plan.program.site(id);
        Step {
            step: self.plan.program.position(id),
            scope: site.scope().map(Into::into),
            source: site.source().map(Into::into),
            title: self.plan.program.title(id),
            runs: tally.runs,
            cycles: tally.cycles.total(),
            origin: largest.unwrap_or(Origin::Assumed),
            bytes_sent: tally.traffic.sent,
            bytes_received: tally.traffic.received,
            bytes_copied: tally.traffic.copied,
        }
    }
}

impl Plan {
    /// Memory, exchange and cycles. No value is computed, and no loop is unrolled.
    pub fn report(&self) -> Report {
        let mut tally = Tally {
            plan: self,
            compute: vec![ByOrigin::default(); self.tiles.len()],
            exchange_cycles: ByOrigin::default(),
            exchanges: 0,
            bytes_from_tiles: 0,
            steps: BTreeMap::new(),
            implicit_moves: Vec::new(),
            current: vec![(0, 0); self.tiles.len()],
            action_number: 0,
            busiest: Cost::new(0, Origin::Assumed),
        };
        let total = clock::run(self, &mut tally).into_iter().max().unwrap_or(0);
        let mut traffic = Traffic::default();
        tally
            .steps
            .values()
            .for_each(|step| traffic.add(step.traffic, 1));
        let constants = self.tiles.iter().flat_map(|tile| {
            tile.rows
                .iter()
                .take_while(|&&row| self.rows.is_constant(row))
        });
        let tiles = (0..).zip(&self.tiles).zip(&tally.compute);
        let tiles = tiles.map(|((tile, memory), compute)| Tile {
            tile,
            peak_bytes: memory.peak,
            compute_cycles: compute.total(),
        });
        Report {
            format: 1,
            device: self.device,
            fits: self.fits(),
            out_of_memory: self.out_of_memory().map(|fault| fault.message),
            memory: self.memory(),
            exchange: Exchange {
                bytes_sent: traffic.sent,
                bytes_received: traffic.received,
                count: tally.exchanges,
            },
            host: Host {
                bytes_to_tiles: traffic.from_host,
                bytes_from_tiles: tally.bytes_from_tiles,
                constant_bytes: constants.map(|&row| self.rows.buffer(row).bytes).sum(),
            },
            cycles: tally.cycles(total),
            steps: tally
                .steps
                .iter()
                .map(|(&id, step)| tally.step(id, step))
                .collect(),
            warnings: self
                .warnings
                .iter()
                .map(|(step, warning)| format!("{}: {warning}", self.program.step_info(*step)))
                .collect(),
            tiles: tiles
                .filter(|tile| tile.peak_bytes > 0 || tile.compute_cycles > 0)
                .collect(),
            implicit_moves: tally.implicit_moves,
        }
    }

    fn memory(&self) -> Memory {
        let fullest = (0..self.tiles.len())
            .min_by_key(|&tile| Reverse(self.tiles[tile].peak))
            .unwrap_or(0);
        let allocation = |row| Allocation {
            name: self.row_name(row),
            address: self.rows[row].address,
            bytes: self.rows.buffer(row).bytes,
            constant: self.rows.is_constant(row),
        };
        Memory {
            peak_bytes: self.tiles[fullest].peak,
            peak_tile: fullest as u16,
            peak_step: self
                .program
                .position(self.rows.ticks[self.tiles[fullest].peak_tick as usize]),
            tile_bytes: self.device.tile_bytes(),
            live_at_peak: self
                .rows_at_peak(fullest)
                .into_iter()
                .map(allocation)
                .collect(),
        }
    }
}
