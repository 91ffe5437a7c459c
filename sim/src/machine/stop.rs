//! Why a run stopped early, and how that is told.

use crate::program::StepId;
use crate::{Error, Fault, FaultKind, Program};

pub(super) struct Stop {
    /// `None` if the run was cancelled.
    kind: Option<FaultKind>,
    pub step: StepId,
    tile: Option<u16>,
    /// The loops around the step and the pass of each, innermost first.
    passes: Vec<(StepId, u64)>,
    message: String,
}

pub(super) type Ran<T = ()> = Result<T, Box<Stop>>;

/// The stop that would come first if steps ran one at a time, and within a step tile by tile.
pub(super) fn earlier(a: Ran, b: Ran) -> Ran {
    match (a, b) {
        (Err(a), Err(b)) => Err(if b.order() < a.order() { b } else { a }),
        (a, b) => a.and(b),
    }
}

impl Stop {
    #[cold]
    pub fn fault(kind: FaultKind, step: StepId, tile: Option<u16>, message: String) -> Box<Self> {
        Box::new(Self {
            kind: Some(kind),
            step,
            tile,
            passes: Vec::new(),
            message,
        })
    }

    #[cold]
    pub fn cancelled() -> Box<Self> {
        Box::new(Self {
            kind: None,
            step: StepId::default(),
            tile: None,
            passes: Vec::new(),
            message: String::new(),
        })
    }

    /// A cancellation comes first, as the tiles that it stopped might have had an earlier fault.
    fn order(&self) -> (bool, Vec<(StepId, u64)>, Option<u16>) {
        let path = self.passes.iter().rev().copied().chain([(self.step, 0)]);
        (self.kind.is_some(), path.collect(), self.tile)
    }

    pub fn in_pass(mut self: Box<Self>, repeat: StepId, pass: u64) -> Box<Self> {
        self.passes.push((repeat, pass));
        self
    }

    pub fn error(&self, program: &Program) -> Error {
        let Some(kind) = self.kind else {
            return Error::Cancelled;
        };
        let place = self.tile.map_or(
            if kind == FaultKind::Link {
                "on the links"
            } else {
                "on the host"
            }
            .into(),
            |tile| format!("on tile {tile}"),
        );
        // Loops that run together are one in the plan, so the names come from the program.
        let loops = program.loops_around(self.step).zip(&self.passes);
        let mut passes: Vec<_> = loops
            .map(|(repeat, (_, pass))| {
                format!(", pass {pass} of loop {}", program.position(repeat))
            })
            .collect();
        passes.reverse();
        let message = format!(
            "{} {place}{}: {}",
            program.describe(self.step),
            passes.concat(),
            self.message
        );
        let (step, site) = (program.position(self.step), program.site(self.step));
        Error::Fault(Fault::new(kind, step, self.tile, site, message))
    }
}
