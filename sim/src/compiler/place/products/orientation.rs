//! Which way round a product should leave its result.
//!
//! The unit can give `a·bᵀ` or its transpose. To transpose narrow elements later means picking their words apart, so
//! the result's uses are followed to see which axis they want innermost.

use rustc_hash::FxHashMap;

use super::super::cut::Cut;
use crate::compiler::ir::{Node, Op, Value, Values, View};
use crate::program::Digit;

/// Uses that are further away than this rarely keep the layout.
const MOST_USES_FOLLOWED: usize = 16;

/// The products among some nodes whose results are wanted with their rows innermost.
pub fn wanted_transposed<'n>(
    nodes: &'n [Node],
    values: &'n Values,
) -> impl Iterator<Item = Value> + 'n {
    let mut first_users = FxHashMap::default();
    for node in nodes.iter().rev() {
        first_users.extend(node.operands.iter().map(|&operand| (operand, node)));
    }
    let results = nodes
        .iter()
        .filter(|node| matches!(node.op, Op::Product(_)))
        .map(|node| node.results[0]);
    results.filter(move |&result| {
        let shape = values.ty(result).shape();
        let ends_in_order = |axes: [usize; 3]| {
            let whole = Cut::new(
                shape,
                &[],
                &axes.map(|axis| Digit::new(axis, 1, shape[axis])),
            );
            followed(whole.canonical(), result, &first_users, values)
                .is_some_and(|cut| cut.has_runs_of(1))
        };
        !ends_in_order([0, 1, 2]) && ends_in_order([0, 2, 1])
    })
}

/// The cut that a value's cut has become by the time that an operation takes it which does not keep it.
fn followed(
    mut cut: Cut,
    mut value: Value,
    first_users: &FxHashMap<Value, &Node>,
    values: &Values,
) -> Option<Cut> {
    for _ in 0..MOST_USES_FOLLOWED {
        let Some(user) = first_users.get(&value) else {
            break;
        };
        let ty = values.ty(value);
        match &user.op {
            Op::View(View::Transpose(permutation)) => {
                cut = cut.transposed(ty.shape(), permutation)?
            }
            Op::View(View::Reshape(_)) => {}
            Op::Map(fused) if fused.reduced.is_none() && fused.domain == ty.shape => {}
            _ => break,
        }
        value = user.results[0];
    }
    Some(cut)
}
