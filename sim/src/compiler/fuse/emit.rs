//! The nodes that take the place of a group.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Fusion;
use crate::compiler::build::index_in;
use crate::compiler::ir::{Fused, Node, Op, Origin, Reduced, Value, Values, View};
use crate::compiler::shapes::reshaped_operand;
use crate::vertex::builtin::map::{ElementOp, Expression, Reduction, Term};
use crate::{DataType, Error, Result};

/// A value from outside a group, and the shape in which it broadcasts to the group's domain.
#[derive(PartialEq)]
struct Outside {
    value: Value,
    shape: Vec<usize>,
}

/// The expression of some nodes.
#[derive(Default)]
struct Chain {
    expression: Expression,
    origins: Vec<Origin>,
    inputs: Vec<Outside>,
    /// The term that each of their results is.
    terms: FxHashMap<Value, usize>,
}

impl Chain {
    /// `members` are from last to first. The last one's result is that of the expression.
    fn of(members: &[usize], nodes: &[Node], values: &Values, domain: &[usize]) -> Result<Self> {
        let mut chain = Self::default();
        for node in members.iter().rev().map(|&member| &nodes[member]) {
            let (result, first) = (node.results[0], node.operands.first().copied());
            let term = match (&node.op, first) {
                (Op::Map(fused), _) => chain.map(node, fused, values, domain)?,
                (Op::View(View::Bitcast(dtype)), Some(operand)) => {
                    let bits =
                        chain.operand(operand, values.ty(operand).dtype, domain.into(), node)?;
                    chain.push(Term::Apply(ElementOp::Bitcast(*dtype), vec![bits]), node)?
                }
                (_, Some(operand)) => {
                    chain.operand(operand, values.ty(operand).dtype, domain.into(), node)?
                }
                _ => return Err(Error::Bug(format!("`{}` cannot be fused", node.op))),
            };
            chain.terms.insert(result, term);
        }
        Ok(chain)
    }

    fn map(
        &mut self,
        node: &Node,
        fused: &Fused,
        values: &Values,
        domain: &[usize],
    ) -> Result<usize> {
        let mut renumbered = Vec::new();
        for term in fused.body.terms() {
            renumbered.push(match term {
                Term::Input(input, dtype) => {
                    let operand = node.operands[*input];
                    let shape = reshaped_operand(values.ty(operand).shape(), &fused.domain, domain);
                    self.operand(
                        operand,
                        *dtype,
                        shape.ok_or_else(|| {
                            Error::Bug("an operand cannot follow its group".into())
                        })?,
                        node,
                    )?
                }
                Term::Constant(..) => self.push(term.clone(), node)?,
                Term::Apply(op, operands) => self.push(
                    Term::Apply(*op, operands.iter().map(|&term| renumbered[term]).collect()),
                    node,
                )?,
            });
        }
        Ok(renumbered[renumbered.len() - 1])
    }

    fn operand(
        &mut self,
        value: Value,
        dtype: DataType,
        shape: Vec<usize>,
        user: &Node,
    ) -> Result<usize> {
        if let Some(&term) = self.terms.get(&value) {
            return Ok(term);
        }
        let input = index_in(&mut self.inputs, Outside { value, shape });
        self.push(Term::Input(input, dtype), user)
    }

    /// An input or a constant is there only once.
    fn push(&mut self, term: Term, node: &Node) -> Result<usize> {
        let earlier = self
            .expression
            .terms()
            .iter()
            .position(|earlier| *earlier == term);
        if let Some(earlier) = earlier.filter(|_| !matches!(term, Term::Apply(..))) {
            return Ok(earlier);
        }
        self.origins.push(node.origin.clone());
        Ok(self.expression.push(term)?)
    }
}

/// The map of a group, between any reshapes that its inputs and its result need.
pub fn nodes(group: &Fusion, nodes: &[Node], values: &mut Values) -> Result<Vec<Node>> {
    let root = &nodes[group.members[0]];
    let last = group.finish.first().map_or(root, |&member| &nodes[member]);
    let Chain {
        expression,
        mut origins,
        inputs,
        ..
    } = Chain::of(&group.members, nodes, values, &group.domain)?;
    let mut fused = Fused::new(&group.domain, expression);
    if let Op::Map(own) = &root.op
        && let Some(Reduced { axes, reduction }) = &own.reduced
    {
        origins.push(root.origin.clone());
        let finish = if group.finish.is_empty() {
            origins.push(root.origin.clone());
            reduction.finish.clone()
        } else {
            let finish = Chain::of(&group.finish, nodes, values, &own.result_shape())?;
            origins.extend(finish.origins);
            finish.expression
        };
        fused = fused.reducing(
            axes.clone(),
            Reduction {
                reducer: reduction.reducer,
                finish,
            },
        );
    }
    fused.origins = origins;

    let origin = Origin {
        name: last.origin.name.clone(),
        ..root.origin.clone()
    };
    let node = |op, operands, result| Node {
        op,
        operands,
        results: vec![result],
        regions: Vec::new(),
        origin: origin.clone(),
    };
    let mut made = Vec::new();
    let mut operands = Vec::new();
    for Outside { mut value, shape } in inputs {
        if values.ty(value).shape != shape {
            let reshaped = values.add(values.ty(value).with_shape(&shape));
            made.push(node(Op::View(View::Reshape(shape)), vec![value], reshaped));
            value = reshaped;
        }
        operands.push(value);
    }
    let (result, ty) = (last.results[0], values.ty(last.results[0]).clone());
    let own_result = if ty.shape == fused.result_shape() {
        result
    } else {
        values.add(ty.with_shape(&fused.result_shape()))
    };
    made.push(node(Op::Map(Arc::new(fused)), operands, own_result));
    if own_result != result {
        made.push(node(
            Op::View(View::Reshape(ty.shape)),
            vec![own_result],
            result,
        ));
    }
    Ok(made)
}
