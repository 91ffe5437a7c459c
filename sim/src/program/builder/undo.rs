//! Taking back the steps of a call that failed part of the way through.

use super::ProgramBuilder;

/// How much a builder held.
pub(crate) struct Mark {
    values: usize,
    labels: usize,
    steps_in_block: usize,
    /// How many operands each open step had.
    operands: Vec<usize>,
}

impl ProgramBuilder {
    pub(crate) fn mark(&mut self) -> Mark {
        Mark {
            values: self.values.len(),
            labels: self.labels.len(),
            steps_in_block: self.current_block().steps.len(),
            operands: self.open.iter().map(|open| open.operands.len()).collect(),
        }
    }

    /// Since the mark, no input may have been added, and no block that was open then may have ended.
    pub(crate) fn undo_to(&mut self, mark: &Mark) {
        self.open.truncate(mark.operands.len());
        for (open, &operands) in self.open.iter_mut().zip(&mark.operands) {
            open.release_from(operands);
        }
        self.current_block().steps.truncate(mark.steps_in_block);
        self.values.truncate(mark.values);
        self.owners.truncate(mark.values);

        self.labels.truncate(mark.labels);
    }
}
