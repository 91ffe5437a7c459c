//! Elementwise operations and reductions. What an operand only repeats is worked out once, and what is constant is
//! worked out now, by the vertex that would do it on the chip.

use std::sync::Arc;

use super::Builder;
use super::constants::MOST_FOLDED;
use crate::compiler::ir::{Fused, Op, Value};
use crate::compiler::shapes::{elements, joint_shape};
use crate::vertex::builtin::arrays::fold::Reducer;
use crate::vertex::builtin::map::{ElementOp, Expression, Reduction, Term};
use crate::{HostTensor, Result};

impl Builder {
    pub fn joint_shape(&self, operands: &[Value]) -> Result<Vec<usize>> {
        operands.iter().try_fold(Vec::new(), |shape, &x| {
            joint_shape(&shape, &self.ty(x).shape)
        })
    }

    /// The bits of a constant whose elements are all the same.
    pub fn uniform_bits(&self, x: Value) -> Option<u32> {
        let data = self.small_constant(self.unexpanded(x))?;
        let little_endian = |bits: u32, &byte: &u8| bits << 8 | u32::from(byte);
        (data.tensor_type().elements() == 1)
            .then(|| data.bytes().iter().rev().fold(0, little_endian))
    }

    /// Applies an operation to each element, with NumPy's broadcasting.
    pub fn apply(&mut self, op: ElementOp, operands: &[Value]) -> Result<Value> {
        let shape = self.joint_shape(operands)?;
        let dtypes: Vec<_> = operands.iter().map(|&x| self.dtype(x)).collect();
        let dtype = op.result_type(&dtypes)?;
        if shape.contains(&0) {
            return self.zeros(dtype, &shape);
        }
        let mut domain = vec![1; shape.len()];
        let mut body = Expression::default();
        let mut inputs = Vec::new();
        let mut terms = Vec::new();
        for (&x, dtype) in operands.iter().zip(dtypes) {
            let expanded = self.expand(x, &shape)?;
            let distinct = self.unexpanded(expanded);
            domain = joint_shape(&domain, &self.ty(distinct).shape)?;
            let term = match self.uniform_bits(distinct) {
                Some(bits) => Term::Constant(bits, dtype),
                None => Term::Input(index_in(&mut inputs, distinct), dtype),
            };
            let earlier = body.terms().iter().position(|earlier| *earlier == term);
            terms.push(earlier.map_or_else(|| body.push(term), Ok)?);
        }
        body.push(Term::Apply(op, terms))?;
        let distinct = self.map(Fused::new(&domain, body), &inputs)?;
        self.expand(distinct, &shape)
    }

    /// Reduces some axes of an array that is not empty to length 1. The result has the type of the totals.
    pub fn reduce_axes(&mut self, reducer: Reducer, x: Value, axes: &[usize]) -> Result<Value> {
        let dtype = self.dtype(x);
        let mut axes = axes.to_vec();
        axes.sort_unstable();
        let fused = Fused::new(&self.ty(x).shape, Expression::identity(dtype));
        self.map(
            fused.reducing(axes, Reduction::unfinished(reducer, dtype)),
            &[self.unexpanded(x)],
        )
    }

    fn map(&mut self, fused: Fused, operands: &[Value]) -> Result<Value> {
        match self.evaluated(&fused, operands)? {
            Some(data) => self.constant(data),
            None => self.pure(Op::Map(Arc::new(fused)), operands),
        }
    }

    fn evaluated(&self, fused: &Fused, operands: &[Value]) -> Result<Option<HostTensor<'static>>> {
        let data: Option<Vec<_>> = operands.iter().map(|&x| self.small_constant(x)).collect();
        let Some(data) = data.filter(|_| elements(&fused.domain) <= MOST_FOLDED) else {
            return Ok(None);
        };
        let map = fused.on_whole_arrays(
            &data
                .iter()
                .map(|data| data.tensor_type())
                .collect::<Vec<_>>(),
        );
        let fields: Vec<_> = data.iter().map(|data| data.bytes()).collect();
        let shaped = |flat: HostTensor| {
            HostTensor::from_bytes(
                flat.tensor_type().with_shape(&fused.result_shape()),
                flat.bytes().to_vec(),
            )
        };
        map.evaluate(&fields)?.map(shaped).transpose()
    }

    /// The `int32` numbers from 0 to `length` − 1, which must not be none.
    pub fn iota(&mut self, length: usize) -> Result<Value> {
        if length > MOST_FOLDED {
            return self.pure(Op::Iota { length }, &[]);
        }
        self.constant(HostTensor::new((0..length as i32).collect::<Vec<_>>())?.into_owned())
    }
}

/// The index of an item in a list, to which it is added if it is not there.
pub fn index_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter()
        .position(|known| *known == item)
        .unwrap_or_else(|| {
            list.push(item);
            list.len() - 1
        })
}
