//! The three forms of a report, for a plan as it stands or for one run of it.

use super::Report;
use super::chips::Chips;
use crate::error::ensure;
use crate::plan::actions::{Switch, While};
use crate::plan::history::History;
use crate::{Outputs, Plan, Result};

/// A plan, and what happened in one run of it: the passes that it made, the branches that it took, and the costs
/// that depended on its data.
#[derive(Clone, Copy, Debug)]
pub struct Profile<'a> {
    pub(super) plan: &'a Plan,
    /// `None` for the plan's own assumptions.
    pub(super) history: Option<&'a History>,
    pub(super) name: Option<&'a str>,
    /// All the chips, if there are several. `plan` and `history` are then those of the worst.
    pub(super) chips: Option<Chips<'a>>,
}

impl<'a> Profile<'a> {
    /// Names the program, for the title of its page.
    pub fn named(self, name: &'a str) -> Self {
        Self {
            name: Some(name),
            ..self
        }
    }

    /// Those that a loop makes in all, if it is reached this many times.
    pub(super) fn passes(self, repeat: &While, times: u64) -> u64 {
        match self.history {
            Some(history) => history.count(repeat.step, 0),
            None => times.saturating_mul(repeat.passes.expected),
        }
    }

    /// How often a branch is taken, if its switch is reached this many times.
    pub(super) fn taken(self, switch: &Switch, branch: usize, times: u64) -> u64 {
        match self.history {
            Some(history) => history.count(switch.step, branch),
            None if branch == switch.costliest => times,
            None => 0,
        }
    }
}

impl Plan {
    fn foreseen(&self) -> Profile<'_> {
        Profile {
            plan: self,
            history: None,
            name: None,
            chips: None,
        }
    }

    /// Memory, exchange and cycles. No value is computed, and no loop is unrolled.
    pub fn report(&self) -> Report {
        self.foreseen().report()
    }

    /// The report as a page; see [`Profile::html`].
    pub fn html(&self) -> String {
        self.foreseen().html()
    }

    /// The timeline as a trace; see [`Profile::trace`].
    pub fn trace(&self) -> String {
        self.foreseen().trace()
    }

    /// The way to the report of the run that gave these outputs, which must have been of this plan.
    pub fn profile<'a>(&'a self, outputs: &'a Outputs) -> Result<Profile<'a>> {
        ensure!(
            matches!(&outputs.histories[..], [history] if history.serial == self.serial),
            "these outputs are from a run of another plan"
        );
        Ok(Profile {
            plan: self,
            history: outputs.histories.first(),
            name: None,
            chips: None,
        })
    }
}

impl<'a> From<&'a Plan> for Profile<'a> {
    /// With what the plan assumes in place of a run.
    fn from(plan: &'a Plan) -> Self {
        plan.foreseen()
    }
}
