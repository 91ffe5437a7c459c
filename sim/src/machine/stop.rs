//! Why a run stopped early, and how that is told.

use crate::program::StepId;
use crate::{Fault, FaultKind, Program};

pub(super) struct Stop {
    pub kind: FaultKind,
    pub step: StepId,
    pub tile: Option<u16>,
    /// The loops around the step and the pass of each, innermost first.
    pub passes: Vec<(StepId, u64)>,
    pub message: String,
}

pub(super) type Ran = Result<(), Box<Stop>>;

/// The stop that would come first if steps ran one at a time, and within a step tile by tile.
pub(super) fn earlier(a: Ran, b: Ran) -> Ran {
    match (a, b) {
        (Err(a), Err(b)) => Err(if b.order() < a.order() { b } else { a }),
        (a, b) => a.and(b),
    }
}

impl Stop {
    fn order(&self) -> (Vec<(StepId, u64)>, Option<u16>) {
        (
            self.passes
                .iter()
                .rev()
                .copied()
                .chain([(self.step, 0)])
                .collect(),
            self.tile,
        )
    }

    pub fn in_pass(mut self: Box<Self>, repeat: StepId, pass: u64) -> Box<Self> {
        self.passes.push((repeat, pass));
        self
    }

    pub fn fault(&self, program: &Program) -> Fault {
        let place = self
            .tile
            .map_or("on the host".into(), |tile| format!("on tile {tile}"));
        let pass = |&(repeat, pass): &(StepId, u64)| {
            format!(", pass {pass} of loop {}", program.position(repeat))
        };
        let passes: String = self.passes.iter().rev().map(pass).collect();
        let message = format!(
            "{} {place}{passes}: {}",
            program.describe(self.step),
            self.message
        );
        Fault {
            kind: self.kind,
            step: program.position(self.step),
            tile: self.tile,
            site: program.site(self.step),
            message,
        }
    }
}
