//! Collectives. Sums and gathers go round a [ring](Ring), and each of the others is one step on the links.

use std::sync::Arc;

use super::elementwise::binary_expression;
use crate::compiler::build::Builder;
use crate::compiler::ir::{Groups, Op, Ring, RingWork, Step, Value};
use crate::error::ensure;
use crate::program::{self, Collective, Link};
use crate::vertex::builtin::arrays::fold::Reducer;
use crate::vertex::builtin::map::Expression;
use crate::vertex::{BinaryOp, ReduceOp};
use crate::{DataType, Device, Result};

pub fn collective(
    b: &mut Builder,
    x: Value,
    collective: &Collective,
    groups: &[Vec<usize>],
    device: Device,
) -> Result<Value> {
    let groups = Groups::new(groups, device)?;
    let (ty, size) = (b.ty(x).clone(), groups.size());
    let has_parts = matches!(
        collective,
        Collective::ReduceScatter { .. } | Collective::AllToAll | Collective::OwnPart
    );
    ensure!(
        !has_parts || ty.shape.first() == Some(&size),
        "axis 0 of {ty} should have an index for each of the {size} chips of a group"
    );
    let shape = match collective {
        Collective::AllGather => ty.stacked(size).shape,
        Collective::ReduceScatter { .. } | Collective::OwnPart => ty.row().shape,
        _ => ty.shape.clone(),
    };
    let is_alone = size == 1 && !matches!(collective, Collective::Permute { .. });
    if is_alone || ty.elements() == 0 {
        return b.reshape(x, &shape);
    }
    let result = match collective {
        &Collective::AllReduce { op } => {
            ring(b, x, RingWork::AllReduce(fold(op, ty.dtype)?), groups)?
        }
        &Collective::ReduceScatter { op } => {
            ring(b, x, RingWork::ReduceScatter(fold(op, ty.dtype)?), groups)?
        }
        Collective::AllGather => ring(b, x, RingWork::AllGather, groups)?,
        Collective::AllToAll => {
            let link = groups.link(|own| {
                own.group
                    .iter()
                    .map(|&chip| Some((chip, own.place)))
                    .collect()
            });
            one_step(b, x, link)?
        }
        Collective::OwnPart => {
            one_step(b, x, groups.link(|own| vec![Some((own.chip, own.place))]))?
        }
        Collective::Permute { pairs } => {
            let one_part = b.reshape(x, &ty.stacked(1).shape)?;
            one_step(b, one_part, permutation(&groups, pairs)?)?
        }
    };
    b.reshape(result, &shape)
}

fn fold(op: ReduceOp, dtype: DataType) -> Result<Expression> {
    let op = match op {
        ReduceOp::And => BinaryOp::BitwiseAnd,
        ReduceOp::Or => BinaryOp::BitwiseOr,
        _ => Reducer::of(op).binary_op(),
    };
    binary_expression(op, dtype)
}

fn ring(b: &mut Builder, x: Value, work: RingWork, groups: Groups) -> Result<Value> {
    Ok(b.push(Op::Ring(Arc::new(Ring { work, groups })), &[x], Vec::new())?[0])
}

fn permutation(groups: &Groups, pairs: &[(usize, usize)]) -> Result<Link> {
    let size = groups.size();
    for (index, &(from, to)) in pairs.iter().enumerate() {
        ensure!(
            from.max(to) < size,
            "a group of {size} chips has no place {}",
            from.max(to)
        );
        ensure!(
            pairs[..index].iter().all(|earlier| earlier.1 != to),
            "two arrays go to place {to}"
        );
    }
    Ok(groups.link(|own| {
        let incoming = pairs.iter().find(|pair| pair.1 == own.place);
        vec![incoming.map(|&(from, _)| (own.group[from], 0))]
    }))
}

/// It goes from tiles to tiles.
fn one_step(b: &mut Builder, x: Value, link: Link) -> Result<Value> {
    let step = Step {
        op: Arc::new(program::Op::Link(link)),
        annotation: None,
    };
    let x = b.pure(Op::Placed, &[x])?;
    let arrived = b.push(Op::Step(step), &[x], Vec::new())?[0];
    b.pure(Op::Placed, &[arrived])
}
