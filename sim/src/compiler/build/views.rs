//! Views in their simplest form. One that changes nothing is its operand, and two of a kind are one. An `Expand`
//! comes last wherever it can, so that no work is done on repeats.

use std::ops::Range;

use super::Builder;
use crate::compiler::ir::{Op, Value, View};
use crate::compiler::shapes::{
    inverse, keeps_order, permuted, reshaped_operand, with_length, with_rank,
};
use crate::{DataType, Result};

impl Builder {
    /// The view that a value is, with its first operand.
    fn as_view(&self, x: Value) -> Option<(View, Value)> {
        let definition = self.definition(x)?;
        match &definition.op {
            Op::View(view) => Some((view.clone(), definition.operands[0])),
            _ => None,
        }
    }

    /// What `x` is a view of, through each view that `passes`, and those views in the order in which they apply.
    pub fn behind_views(&self, mut x: Value, passes: impl Fn(&View) -> bool) -> (Value, Vec<View>) {
        let mut views = Vec::new();
        while let Some((view, base)) = self.as_view(x).filter(|(view, _)| passes(view)) {
            views.insert(0, view);
            x = base;
        }
        (x, views)
    }

    pub fn through_views(&mut self, x: Value, views: &[View]) -> Result<Value> {
        views
            .iter()
            .try_fold(x, |x, view| self.view(view.clone(), &[x]))
    }

    /// What `x` repeats, or else `x`.
    pub fn unexpanded(&self, x: Value) -> Value {
        match self.as_view(x) {
            Some((View::Expand(_), distinct)) if self.elements(x) > 0 => distinct,
            _ => x,
        }
    }

    pub fn view(&mut self, view: View, operands: &[Value]) -> Result<Value> {
        let result = view
            .step()
            .result_types(&self.values.types(operands))?
            .swap_remove(0);
        result.check()?;
        let x = operands[0];
        let is_moved = matches!(&view, View::Transpose(permutation) if !keeps_order(&self.ty(x).shape, permutation));
        if *self.ty(x) == result && !is_moved {
            return Ok(x);
        }
        if result.elements() == 0 {
            return self.pure(Op::View(view), operands);
        }
        if let Some(constant) = self.folded_view(&view, operands, &result)? {
            return Ok(constant);
        }
        let simpler = match &view {
            View::Concatenate { axis } => self.without_empty_parts(operands, *axis)?,
            View::Transpose(_) if !is_moved => Some(self.reshape(x, &result.shape)?),
            _ => self.merged(&view, x, &result.shape)?,
        };
        simpler.map_or_else(|| self.pure(Op::View(view), operands), Ok)
    }

    fn without_empty_parts(&mut self, parts: &[Value], axis: usize) -> Result<Option<Value>> {
        let filled: Vec<_> = parts
            .iter()
            .copied()
            .filter(|&part| self.elements(part) > 0)
            .collect();
        (filled.len() < parts.len())
            .then(|| self.concatenate(&filled, axis))
            .transpose()
    }

    /// A view of a view as something simpler. `shape` is that of the result.
    fn merged(&mut self, outer: &View, x: Value, shape: &[usize]) -> Result<Option<Value>> {
        let Some((inner, base)) = self.as_view(x) else {
            return Ok(None);
        };
        let view = match (outer, inner) {
            (View::Reshape(_), View::Reshape(_))
            | (View::Expand(_), View::Expand(_))
            | (View::Bitcast(_), View::Bitcast(_)) => outer.clone(),
            (View::Transpose(second), View::Transpose(first)) => {
                View::Transpose(permuted(&first, second))
            }
            (View::Slice { .. }, first @ View::Slice { .. }) => {
                slice_of_slice(&first, outer, shape)
            }
            (View::Slice { .. }, View::Concatenate { axis }) => {
                return self.slice_of_one_part(outer, x, axis);
            }
            (_, View::Expand(expanded)) => {
                let Some(view) = before_expanding(outer, &self.ty(base).shape, &expanded) else {
                    return Ok(None);
                };
                let distinct = self.view(view, &[base])?;
                return self.expand(distinct, shape).map(Some);
            }
            _ => return Ok(None),
        };
        self.view(view, &[base]).map(Some)
    }

    fn slice_of_one_part(
        &mut self,
        slice: &View,
        joined: Value,
        axis: usize,
    ) -> Result<Option<Value>> {
        let (
            View::Slice {
                start,
                limit,
                strides,
            },
            Some(definition),
        ) = (slice, self.definition(joined))
        else {
            return Ok(None);
        };
        let mut first = 0;
        for &part in &definition.operands {
            let end = first + self.ty(part).shape[axis];
            if first <= start[axis] && limit[axis] <= end {
                let start = with_length(start, axis, start[axis] - first);
                let limit = with_length(limit, axis, limit[axis] - first);
                return self
                    .view(
                        View::Slice {
                            start,
                            limit,
                            strides: strides.clone(),
                        },
                        &[part],
                    )
                    .map(Some);
            }
            first = end;
        }
        Ok(None)
    }

    pub fn reshape(&mut self, x: Value, shape: &[usize]) -> Result<Value> {
        if self.ty(x).shape == shape {
            return Ok(x);
        }
        self.view(View::Reshape(shape.into()), &[x])
    }

    pub fn transpose(&mut self, x: Value, permutation: &[usize]) -> Result<Value> {
        self.view(View::Transpose(permutation.into()), &[x])
    }

    pub fn bitcast(&mut self, x: Value, dtype: DataType) -> Result<Value> {
        self.view(View::Bitcast(dtype), &[x])
    }

    pub fn concatenate(&mut self, parts: &[Value], axis: usize) -> Result<Value> {
        self.view(View::Concatenate { axis }, parts)
    }

    /// A range of one axis.
    pub fn part(&mut self, x: Value, axis: usize, range: Range<usize>) -> Result<Value> {
        self.view(View::part(&self.ty(x).shape, axis, range), &[x])
    }

    /// Repeats `x` along its axes of length 1, and along new leading ones.
    pub fn expand(&mut self, x: Value, shape: &[usize]) -> Result<Value> {
        let x = self.reshape(x, &with_rank(&self.ty(x).shape, shape.len()))?;
        self.view(View::Expand(shape.into()), &[x])
    }

    /// Makes axis `i` of `x` axis `axes[i]`, and repeats it along the rest.
    pub fn broadcast(&mut self, x: Value, shape: &[usize], axes: &[usize]) -> Result<Value> {
        let own = self.shape(x);
        let ranks: Vec<_> = axes
            .iter()
            .map(|axis| axes.iter().filter(|&other| other < axis).count())
            .collect();
        let in_order = self.transpose(x, &inverse(&ranks))?;
        let mut distinct = vec![1; shape.len()];
        for (&axis, length) in axes.iter().zip(own) {
            distinct[axis] = length;
        }
        let distinct = self.reshape(in_order, &distinct)?;
        self.expand(distinct, shape)
    }
}

/// `shape` is that of the result.
fn slice_of_slice(first: &View, second: &View, shape: &[usize]) -> View {
    let mut merged = first.clone();
    if let (
        View::Slice {
            start,
            limit,
            strides,
        },
        View::Slice {
            start: skipped,
            strides: factors,
            ..
        },
    ) = (&mut merged, second)
    {
        for (axis, &length) in shape.iter().enumerate() {
            start[axis] += skipped[axis] * strides[axis];
            strides[axis] = if length == 1 {
                1
            } else {
                strides[axis] * factors[axis]
            };
            limit[axis] = start[axis] + (length - 1) * strides[axis] + 1;
        }
    }
    merged
}

/// The view of an array of shape `distinct` that, once expanded, equals this view of the expanded array.
fn before_expanding(view: &View, distinct: &[usize], expanded: &[usize]) -> Option<View> {
    let mut view = view.clone();
    match &mut view {
        View::Reshape(shape) => *shape = reshaped_operand(distinct, expanded, shape)?,
        View::Slice { start, limit, .. } => {
            for axis in (0..distinct.len()).filter(|&axis| distinct[axis] == 1) {
                (start[axis], limit[axis]) = (0, 1);
            }
        }
        View::Transpose(_) | View::Bitcast(_) => {}
        View::Concatenate { .. } | View::Expand(_) => return None,
    }
    Some(view)
}
