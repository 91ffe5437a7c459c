//! How each kind of action takes time.
//!
//! The clocks, the critical path and the machine all go by [`Action::timing`]. It has no wildcard, so a new kind of
//! action does not compile until it has been given its time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::actions::{Action, Copy, Decision, Loop, Switch, While};
use super::rows::Rows;
use super::transfer::Account;
use crate::program::StepId;

#[derive(Clone, Copy)]
pub(crate) enum Timing<'a> {
    /// It takes no cycles, and no tile waits.
    Free,
    /// Each tile starts its part as soon as it is ready.
    Local(Work<'a>),
    /// Some tiles wait for each other, and then all spend the same cycles.
    Barrier(Shared<'a>),
    /// All tiles wait for each other, and leave together.
    Meeting(Meeting<'a>),
    Loop(&'a Loop),
    While(&'a While),
    Switch(&'a Switch),
}

#[derive(Clone, Copy)]
pub(crate) enum Work<'a> {
    Shared(Shared<'a>),
    /// Each message has a cost of its own, on the tile that gets it.
    Copy(&'a Copy),
}

/// Equally many cycles on each of a list of tiles, once for each time that it is listed.
#[derive(Clone, Copy)]
pub(crate) struct Shared<'a> {
    pub step: StepId,
    pub tiles: &'a [u16],
    pub cycles: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Meeting<'a> {
    /// The step that it belongs to, if it has no accounts.
    step: StepId,
    pub cycles: u64,
    /// The steps that share its cycles.
    pub accounts: &'a [Account],
}

impl Meeting<'_> {
    /// The first step with the most cycles in it, and how many others have a part.
    pub fn main_step(self) -> (StepId, usize) {
        let mut shares = BTreeMap::<StepId, u64>::new();
        for account in self.accounts {
            *shares.entry(account.step).or_default() += account.exchange_cycles;
        }
        let largest = shares.iter().min_by_key(|&(_, &cycles)| Reverse(cycles));
        (
            largest.map_or(self.step, |(&step, _)| step),
            shares.len().saturating_sub(1),
        )
    }
}

impl Decision {
    pub fn meeting(&self) -> Meeting<'_> {
        Meeting {
            step: self.account.step,
            cycles: self.cost.cycles,
            accounts: &[],
        }
    }
}

impl Action {
    #[inline]
    pub fn timing(&self) -> Timing<'_> {
        let shared = |step, tiles, cycles| Shared {
            step,
            tiles,
            cycles,
        };
        match self {
            Self::Launch(launch) => Timing::Local(Work::Shared(shared(
                launch.step,
                &launch.tiles,
                launch.cost.cycles,
            ))),
            Self::Copy(copy) => Timing::Local(Work::Copy(copy)),
            Self::PerIteration(work) if work.is_on_host() => Timing::Free,
            Self::PerIteration(work) => Timing::Local(Work::Shared(shared(
                work.step,
                &work.tiles,
                work.cost.cycles,
            ))),
            Self::Sync { step, tiles, cost } => Timing::Barrier(shared(*step, tiles, cost.cycles)),
            Self::Exchange(exchange) => Timing::Meeting(Meeting {
                step: StepId::default(),
                cycles: exchange.cost.cycles,
                accounts: &exchange.accounts,
            }),
            Self::HostCall(call) => Timing::Meeting(Meeting {
                step: call.step,
                cycles: call.cost.cycles,
                accounts: &[],
            }),
            Self::Store(_) | Self::HostCast(_) | Self::Adopt { .. } => Timing::Free,
            Self::Loop(repeat) => Timing::Loop(repeat),
            Self::While(repeat) => Timing::While(repeat),
            Self::Switch(switch) => Timing::Switch(switch),
        }
    }

    /// Whether all tiles wait for each other in it, every time, and so have one clock afterwards.
    pub fn joins_all(&self) -> bool {
        match self.timing() {
            Timing::Meeting(_) | Timing::While(_) | Timing::Switch(_) => true,
            Timing::Loop(repeat) => repeat.joins_all,
            Timing::Free | Timing::Local(_) | Timing::Barrier(_) => false,
        }
    }

    /// Whether only a run can tell how long it takes.
    pub fn varies(&self) -> bool {
        match self.timing() {
            Timing::While(_) | Timing::Switch(_) => true,
            Timing::Loop(repeat) => repeat.varies,
            Timing::Local(_) => {
                matches!(self, Self::Launch(launch) if launch.bound.cost_depends_on_data())
            }
            Timing::Free | Timing::Barrier(_) | Timing::Meeting(_) => false,
        }
    }

    /// Gives the step, tile and planned cycles of each thing that a tile does by itself in it, blocks apart.
    #[inline]
    pub fn for_each_work(&self, rows: &Rows, mut work: impl FnMut(StepId, u16, u64)) {
        match self.timing() {
            Timing::Local(Work::Shared(shared)) | Timing::Barrier(shared) => {
                shared
                    .tiles
                    .iter()
                    .for_each(|&tile| work(shared.step, tile, shared.cycles));
            }
            Timing::Local(Work::Copy(copy)) => {
                for (message, row) in copy.transfer.targets() {
                    work(
                        copy.account.step,
                        rows[row].tile,
                        copy.costs[message as usize].cycles,
                    );
                }
            }
            Timing::Free
            | Timing::Meeting(_)
            | Timing::Loop(_)
            | Timing::While(_)
            | Timing::Switch(_) => {}
        }
    }

    /// The lists of actions inside it.
    pub fn blocks(&self) -> &[Vec<Action>] {
        match self.timing() {
            Timing::Loop(repeat) => std::slice::from_ref(&repeat.body),
            Timing::While(repeat) => &repeat.blocks,
            Timing::Switch(switch) => &switch.branches,
            Timing::Free | Timing::Local(_) | Timing::Barrier(_) | Timing::Meeting(_) => &[],
        }
    }
}
