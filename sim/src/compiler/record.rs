//! Adding an array operation to a program, to be compiled when the device is known.

use std::sync::Arc;

use super::expand;
use crate::program::{ArrayOp, Op};
use crate::{BuildError, BuildErrorKind, ProgramBuilder, ValueId};

impl ProgramBuilder {
    /// An operation on whole arrays, whose tiles are chosen when the program is planned. Any value is an array, and the
    /// builder's views apply to the result.
    pub fn array(&mut self, op: ArrayOp, operands: &[ValueId]) -> Result<ValueId, BuildError> {
        let step = self.array_step(op, operands)?;
        Ok(self.push(Arc::new(step), operands)?[0])
    }

    pub(crate) fn array_step(&self, op: ArrayOp, operands: &[ValueId]) -> Result<Op, BuildError> {
        let types = operands
            .iter()
            .map(|&operand| self.tensor_type(operand).cloned());
        let result = expand::result_type(&op, &types.collect::<Result<Vec<_>, _>>()?);
        let result =
            result.map_err(|error| self.refuse(BuildErrorKind::Operands, op.label(), error))?;
        Ok(Op::Array { op, result })
    }
}
