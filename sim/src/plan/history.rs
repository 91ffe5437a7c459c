//! What a plan leaves open, as one run settled it. Its size does not depend on the number of passes.

use super::Plan;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct History {
    /// That of the plan that was run.
    pub serial: u64,
    /// The bytes of resident values that were sent for this run.
    pub resident_bytes_sent: u64,
}

impl History {
    pub fn new(plan: &Plan, resident_bytes_sent: u64) -> Self {
        Self {
            serial: plan.serial,
            resident_bytes_sent,
        }
    }
}
