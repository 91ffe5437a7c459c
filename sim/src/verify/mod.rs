//! Checks a finished plan. This reads the planner's data and calls none of its logic: which rows are live is
//! worked out afresh from what the actions read and write.

mod effects;
mod lifetimes;
mod liveness;
mod outside;
mod overheads;
#[cfg(test)]
mod tests;

use std::fmt;

use crate::plan::rows::{HOST, RowId};
use crate::program::StepId;
use crate::{Error, Plan, StepInfo, System};

/// A rule of the machine that every plan must obey.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// Rows that are live together share no byte, and constants are never written.
    NoOverlap,
    /// Every byte that is read has been written.
    WrittenBeforeRead,
    /// A vertex's fields, and a copy's sources, are on its own tile.
    OwnTile,
    /// Rows and fields start on the boundaries that they need.
    Aligned,
    /// Nothing reads a transfer's result before its exchange is over.
    TransferFinished,
    /// The peak that is reported for a tile is the most that it holds.
    TruePeak,
    /// The overheads that are reported for a tile cover every vertex and message in its program.
    TrueOverheads,
    /// All chips come to each step on the links, and the parts that one gets there make its result.
    OnLinks,
    /// The tiles wait for what comes from another chip or from streaming memory.
    Awaited,
}

/// A plan that breaks a [`Rule`]. That is a bug in quartile, not in the program.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Violation {
    /// The rule.
    pub rule: Rule,
    /// The step at which it is broken.
    pub step: Box<StepInfo>,
    message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the plan is unsound, which is a bug in quartile: {}: {}",
            self.step, self.message
        )
    }
}

impl From<Violation> for Error {
    fn from(violation: Violation) -> Self {
        Self::Bug(violation.cause())
    }
}

impl Violation {
    /// What is wrong, for an error that says itself whose fault that is.
    pub(crate) fn cause(&self) -> String {
        format!("the plan is unsound: {}: {}", self.step, self.message)
    }
}

type Verified<T = ()> = Result<T, Violation>;

impl Plan {
    /// Checks that the plan obeys every [`Rule`], so that its verdict and its peak can be trusted.
    ///
    /// Builds with debug assertions do this for every plan that they make.
    pub fn verify(&self) -> Result<(), Violation> {
        let needs = liveness::check(self)?;
        lifetimes::check(self, &needs)?;
        outside::check(self)?;
        overheads::check(self)
    }

    fn violation(&self, rule: Rule, step: StepId, message: String) -> Violation {
        Violation {
            rule,
            step: Box::new(self.program.step_info(step)),
            message,
        }
    }

    fn row_text(&self, row: RowId) -> String {
        let name = self.row_name(row);
        match self.rows[row].tile {
            HOST => format!("`{name}` on the host"),
            tile => format!("`{name}` at {} on tile {tile}", self.rows[row].address),
        }
    }

    /// The addresses of a tile that needs more than 32 bits of them mean nothing.
    fn has_addresses(&self, tile: u16) -> bool {
        self.tiles
            .get(usize::from(tile))
            .is_some_and(|tile| tile.extent <= u32::MAX.into())
    }
}

impl System {
    /// [Verifies](Plan::verify) the plan of each chip, and that the chips agree on their meetings.
    pub fn verify(&self) -> Result<(), Violation> {
        self.distinct_plans()
            .try_for_each(|(_, plan)| plan.verify())?;
        outside::check_meetings(self.distinct_plans().map(|(_, plan)| plan))
    }
}
