//! The limits on what a run holds on the host. A report holds none of it.

use super::actions::{self, Action, HostCall, Outside};
use super::rows::{Content, RowId};
use super::{Plan, PlanError, PlanErrorKind};
use crate::limits;

/// A cast on the host runs a tile's kernel, whose addresses have 32 bits.
const HOST_CAST_BYTES: usize = 1 << 30;

impl Plan {
    /// Refuses a value or a cast that is too large by itself.
    pub(crate) fn check_each_host_value(&self) -> Result<(), PlanError> {
        let is_too_large = |&&row: &&RowId| {
            self.rows.buffer(row).bytes > limits::HOST_BYTES && !self.is_only_lent(row)
        };
        if let Some(&row) = self.rows.host_rows.iter().find(is_too_large) {
            return Err(self.past_host_limit(row));
        }
        for action in actions::flattened(&self.actions) {
            if let Action::HostCall(call) = action
                && !matches!(call.outside, Outside::Rows)
            {
                self.check_operands(call)?;
            }
            let Action::HostCast(cast) = action else {
                continue;
            };
            let largest = cast
                .bound
                .slots
                .iter()
                .map(|slot| slot.bytes)
                .max()
                .unwrap_or(0);
            if largest > HOST_CAST_BYTES {
                let message = format!(
                    "a cast on the host is limited to 1 GiB, but this one takes {largest} bytes"
                );
                return Err(
                    PlanErrorKind::HostMemory(message).at(self.program.step_info(cast.step))
                );
            }
        }
        Ok(())
    }

    /// An input in streaming memory is read where it lies, which may be in a file.
    fn is_only_lent(&self, row: RowId) -> bool {
        matches!(self.rows.buffer(row).content, Content::Input(input) if self.program.streamed.contains(&input))
    }

    /// A host function gets a copy of each operand, however small the data that a view repeats.
    fn check_operands(&self, call: &HostCall) -> Result<(), PlanError> {
        let bytes = call
            .operands
            .iter()
            .map(|&(id, _)| self.program.ty(id).bytes() as u64)
            .fold(0, u64::saturating_add);
        if bytes <= limits::HOST_BYTES {
            return Ok(());
        }
        let message = format!(
            "the operands pass the limit of {} bytes of host memory",
            limits::HOST_BYTES
        );
        Err(PlanErrorKind::HostMemory(message).at(self.program.step_info(call.step)))
    }

    /// Refuses a run whose inputs, outputs and casts are too large together.
    pub(crate) fn check_host_memory(&self) -> Result<(), PlanError> {
        self.check_each_host_value()?;
        let mut total = 0;
        for &row in &self.rows.host_rows {
            let buffer = self.rows.buffer(row);
            if !matches!(buffer.content, Content::Constant(_)) && !self.is_only_lent(row) {
                total += buffer.bytes;
            }
            if total > limits::HOST_BYTES {
                return Err(self.past_host_limit(row));
            }
        }
        Ok(())
    }

    fn past_host_limit(&self, row: RowId) -> PlanError {
        let name = self.row_name(row);
        let bytes = self.rows.buffer(row).bytes;
        let limit = limits::HOST_BYTES;
        PlanErrorKind::HostMemory(format!("with `{name}`, of {bytes} bytes, a run passes the limit of {limit} bytes of host memory")).into()
    }
}
