//! The time model: a clock for each tile, advanced by the plan's actions.
//!
//! A loop is never unrolled. Without an exchange, each tile gains the same on every pass. With one, all
//! clocks are equal after it, so the time from that exchange to the same one in the next pass is constant.

use super::Plan;
use super::actions::{Action, Launch, Loop};
use super::traffic::copy_origin;
use crate::program::StepId;
use crate::vertex::Cost;

/// Sees the first pass of each loop. `times` is how often an action runs in all.
#[allow(unused_variables, reason = "the default methods do nothing")]
pub(crate) trait Observer {
    /// Each of these tiles, once for each time that it is listed, is about to work on a vertex, a copy or a sync.
    fn work(&mut self, step: StepId, tiles: &[u16], clocks: &[u64], cost: Cost, times: u64) {}

    /// An action other than a loop is complete. `start` is when an exchange began.
    fn action(&mut self, action: &Action, start: u64, times: u64) {}

    /// The passes of a loop after its first took each clock from `before` to `after`.
    fn folded(&mut self, repeat: &Loop, before: &[u64], after: &[u64]) {}
}

impl Observer for () {}

/// Each tile's clock at the end of the program.
pub(crate) fn run(plan: &Plan, observer: &mut impl Observer) -> Vec<u64> {
    let mut clocks = vec![0; plan.device.tiles()];
    advance(plan, &plan.actions, &mut clocks, 1, observer);
    clocks
}

fn latest(clocks: &[u64]) -> u64 {
    clocks.iter().copied().max().unwrap_or(0)
}

fn advance(
    plan: &Plan,
    actions: &[Action],
    clocks: &mut [u64],
    times: u64,
    observer: &mut impl Observer,
) {
    for action in actions {
        let mut work = |clocks: &mut [u64], step, tiles: &[u16], cost: Cost| {
            observer.work(step, tiles, clocks, cost, times);
            for &tile in tiles {
                clocks[usize::from(tile)] = clocks[usize::from(tile)].saturating_add(cost.cycles);
            }
        };
        let mut start = 0;
        match action {
            Action::Launch(Launch {
                step, tiles, cost, ..
            }) => work(clocks, *step, tiles, *cost),
            Action::Copy(transfer) => {
                let origin = copy_origin(plan.device);
                for (message, row) in transfer.targets() {
                    work(
                        clocks,
                        transfer.step,
                        &[plan.rows[row].tile],
                        Cost::new(message.copy_cycles, origin),
                    );
                }
            }
            Action::Sync { step, tiles, cost } => {
                let ready = tiles
                    .iter()
                    .map(|&tile| clocks[usize::from(tile)])
                    .max()
                    .unwrap_or(0);
                tiles
                    .iter()
                    .for_each(|&tile| clocks[usize::from(tile)] = ready);
                work(clocks, *step, tiles, *cost);
            }
            Action::Exchange { cost, .. } => {
                start = latest(clocks);
                clocks.fill(start.saturating_add(cost.cycles));
            }
            Action::Store { .. } | Action::HostCast { .. } => {}
            Action::Loop(repeat) => {
                advance_loop(plan, repeat, clocks, times, observer);
                continue;
            }
        }
        observer.action(action, start, times);
    }
}

fn advance_loop(
    plan: &Plan,
    repeat: &Loop,
    clocks: &mut [u64],
    times: u64,
    observer: &mut impl Observer,
) {
    let entry = clocks.to_vec();
    advance(
        plan,
        &repeat.body,
        clocks,
        times.saturating_mul(repeat.count),
        observer,
    );
    let after_first = clocks.to_vec();
    let period = repeat.exchanges.then(|| {
        first_exchange(plan, &repeat.body, after_first.clone())
            - first_exchange(plan, &repeat.body, entry.clone())
    });
    for (clock, entry) in clocks.iter_mut().zip(entry) {
        *clock = clock.saturating_add(
            period
                .unwrap_or(*clock - entry)
                .saturating_mul(repeat.count - 1),
        );
    }
    observer.folded(repeat, &after_first, clocks);
}

/// When the first exchange among these actions would start.
fn first_exchange(plan: &Plan, actions: &[Action], mut clocks: Vec<u64>) -> u64 {
    let (before, rest) = actions.split_at(
        actions
            .iter()
            .position(Action::exchanges)
            .unwrap_or(actions.len()),
    );
    advance(plan, before, &mut clocks, 1, &mut ());
    match rest.first() {
        Some(Action::Loop(inner)) => first_exchange(plan, &inner.body, clocks),
        _ => latest(&clocks),
    }
}
