//! Elementwise work on whole arrays, which may end in a reduction.

use super::Origin;
use crate::compiler::shapes::{permuted, repeating_strides};
use crate::error::ensure;
use crate::vertex::builtin::arrays::fold::Reducer;
use crate::vertex::builtin::map::{Access, ElementOp, Expression, Loop, Map, Reduction, Term};
use crate::{DataType, Result, TensorType};

/// An expression that is worked out at each point of a domain. Its input `i` is operand `i`, which has the domain's
/// rank and repeats along its axes of length 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fused {
    pub domain: Vec<usize>,
    pub body: Expression,
    pub reduced: Option<Reduced>,
    /// Whether its vertex should also give each tile's peak, as a later map [wants that](Self::is_peak).
    pub gives_peak: bool,
    /// Once several nodes have been fused: that of each term of the body, of the reducer and of each term of the finish.
    pub origins: Vec<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduced {
    /// They have length 1 in the result.
    pub axes: Vec<usize>,
    pub reduction: Reduction,
}

impl Fused {
    /// The operation that first reads an input, if several were fused.
    pub fn first_reader(&self, input: usize) -> Option<&Origin> {
        let reads = |term: &Term| matches!(term, Term::Input(read, _) if *read == input);
        self.origins.get(self.body.terms().iter().position(reads)?)
    }

    pub fn new(domain: &[usize], body: Expression) -> Self {
        Self {
            domain: domain.into(),
            body,
            reduced: None,
            gives_peak: false,
            origins: Vec::new(),
        }
    }

    pub fn reducing(self, axes: Vec<usize>, reduction: Reduction) -> Self {
        Self {
            reduced: Some(Reduced { axes, reduction }),
            ..self
        }
    }

    pub fn is_reduced(&self, axis: usize) -> bool {
        self.reduced
            .as_ref()
            .is_some_and(|reduced| reduced.axes.contains(&axis))
    }

    /// Whether it finds the largest finite magnitude in all of its one operand.
    pub fn is_peak(&self) -> bool {
        let is_max = self
            .reduced
            .as_ref()
            .is_some_and(|reduced| reduced.reduction.reducer == Reducer::Max);
        is_max
            && matches!(
                self.body.terms(),
                [Term::Input(..), Term::Apply(ElementOp::FiniteAbs, _)]
            )
            && self.result_shape().iter().all(|&length| length == 1)
    }

    pub fn result_shape(&self) -> Vec<usize> {
        let length = |(axis, &length)| if self.is_reduced(axis) { 1 } else { length };
        self.domain.iter().enumerate().map(length).collect()
    }

    pub fn result_type(&self, operands: &[&TensorType]) -> Result<TensorType> {
        let domain = &self.domain;
        for ty in operands {
            let agrees = |(&own, &length): (&usize, &usize)| own == length || own == 1;
            ensure!(
                ty.shape.len() == domain.len() && ty.shape.iter().zip(domain).all(agrees),
                "{ty} does not broadcast to {domain:?}"
            );
        }
        for (input, dtype) in self.body.inputs() {
            ensure!(
                operands.get(input).is_some_and(|ty| ty.dtype == dtype),
                "operand {input} is not {dtype}"
            );
        }
        Ok(TensorType::new(self.result_dtype()?, &self.result_shape()))
    }

    /// The vertex that would do it all at once, on operands of these types.
    pub fn on_whole_arrays(&self, operands: &[&TensorType]) -> Map {
        let axes: Vec<_> = (0..self.domain.len())
            .filter(|&axis| self.domain[axis] > 1)
            .collect();
        let access = |(field, ty): (usize, &&TensorType)| Access {
            field,
            offset: 0,
            strides: permuted(&repeating_strides(&ty.shape), &axes),
            partials: None,
        };
        Map {
            body: self.body.clone(),
            reduction: self
                .reduced
                .as_ref()
                .map(|reduced| reduced.reduction.clone()),
            loops: axes
                .iter()
                .map(|&axis| Loop {
                    length: self.domain[axis],
                    is_reduced: self.is_reduced(axis),
                })
                .collect(),
            fields: operands
                .iter()
                .map(|ty| ty.with_shape(&[ty.elements()]))
                .collect(),
            inputs: operands.iter().enumerate().map(access).collect(),
            padded_axes: Vec::new(),
            is_in_place: false,
            gives_peak: false,
        }
    }

    pub fn result_dtype(&self) -> Result<DataType> {
        let last = self
            .reduced
            .as_ref()
            .map_or(&self.body, |reduced| &reduced.reduction.finish);
        Ok(last.result_type()?)
    }
}
