//! The rules of the steps that have blocks. `values` holds the values of those.

use quartile_core::DataType;

use super::{Block, Repeat, Value, ValueId};
use crate::error::ensure;
use crate::text::counted;
use crate::{Result, TensorType};

/// The types of the values that a loop carries: its leading operands, one for each of `next`.
pub(super) fn carried(
    operands: &[&Value],
    next: &[ValueId],
    values: &[Value],
) -> Result<Vec<TensorType>> {
    ensure!(
        next.len() <= operands.len(),
        "the body has {}, but only {}",
        counted(next.len(), "output"),
        counted(operands.len(), "input")
    );
    for (initial, next) in operands.iter().zip(next) {
        let Value { name, ty } = &values[next.index()];
        ensure!(
            *ty == initial.ty,
            "the body gives `{name}`, {ty}, to carry on `{}`, {}",
            initial.name,
            initial.ty
        );
    }
    Ok(operands[..next.len()]
        .iter()
        .map(|operand| operand.ty.clone())
        .collect())
}

pub(super) fn repeat(
    operands: &[&Value],
    repeat: &Repeat,
    values: &[Value],
) -> Result<Vec<TensorType>> {
    let mut types = carried(operands, &repeat.body.outputs[..repeat.carried], values)?;
    let stack = |result: &ValueId| values[result.index()].ty.stacked(repeat.count as usize);
    types.extend(repeat.stacked().iter().map(stack));
    Ok(types)
}

/// A value that decides where the program goes.
pub(super) fn decider(role: &str, Value { name, ty }: &Value) -> Result<()> {
    use DataType::*;
    let is_whole = matches!(
        ty.dtype,
        Bool | Int8 | Uint8 | Int16 | Uint16 | Int32 | Uint32
    );
    ensure!(
        is_whole && ty.elements() == 1,
        "the {role} `{name}` should be one bool or integer, not {ty}"
    );
    Ok(())
}

/// A switch always has its index, and at least one branch.
pub(super) fn switch(
    operands: &[&Value],
    branches: &[Block],
    values: &[Value],
) -> Result<Vec<TensorType>> {
    decider("index", operands[0])?;
    let types = |branch: &Block| -> Vec<_> {
        branch
            .outputs
            .iter()
            .map(|output| values[output.index()].ty.clone())
            .collect()
    };
    let listed = |types: &[TensorType]| {
        types
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let first = types(&branches[0]);
    for (index, branch) in branches.iter().enumerate().skip(1) {
        let other = types(branch);
        ensure!(
            other == first,
            "branch {index} gives ({}), but branch 0 gives ({})",
            listed(&other),
            listed(&first)
        );
    }
    Ok(first)
}
