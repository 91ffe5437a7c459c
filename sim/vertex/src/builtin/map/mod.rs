//! `quartile::Map`: a chain of elementwise operations in one vertex, which may also reduce their result.
//!
//! It stands for the vertex that a compiler would generate: a nest of loops, with the values between the operations in
//! registers. Each operation rounds as its own vertex would.

mod apply;
mod cost;
mod element_op;
mod equation;
mod evaluate;
mod expression;
mod memory;
mod run;
mod threefry;
mod walk;

pub use self::element_op::ElementOp;
pub use self::expression::{Expression, Term};
pub use self::threefry::Word;
use super::arrays::fold::Reducer;
use super::prelude::*;

pub(super) const FAMILIES: &[Family] = &[Family {
    name: "quartile::Map",
    about: || "A chain of elementwise operations, which may end in a reduction".into(),
    bind: equation::bind,
}];

/// What one instance does.
#[derive(Clone, Debug, PartialEq)]
pub struct Map {
    pub body: Expression,
    pub reduction: Option<Reduction>,
    /// Outermost first. The result has an axis for each that is not reduced.
    pub loops: Vec<Loop>,
    /// The flat arrays that it reads.
    pub fields: Vec<TensorType>,
    /// Where each input of the body is among them.
    pub inputs: Vec<Access>,
    /// For each padded axis, how far each loop moves along it. An instance is given a limit for each, and passes over
    /// what lies beyond. Padding in the result is zero, unless it is reduced.
    pub padded_axes: Vec<Vec<isize>>,
    /// Whether the result takes the place of the first field.
    pub is_in_place: bool,
    /// Whether it also gives the largest finite magnitude of its results, which a scale for fp8 is found from.
    pub gives_peak: bool,
}

/// What becomes of the body's results along the reduced loops.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    pub reducer: Reducer,
    /// Makes the result from its one input, which is of the [total's type](Reduction::total_type).
    pub finish: Expression,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop {
    pub length: usize,
    pub is_reduced: bool,
}

/// The element of a field that an input has at each point of the loops.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    pub field: usize,
    pub offset: usize,
    /// One for each loop.
    pub strides: Vec<isize>,
    /// If the field holds the partials of a product one after another: how many. They are summed in `float32`, and
    /// rounded to the input's type.
    pub partials: Option<usize>,
}

impl Reduction {
    /// The type in which values of this one are reduced.
    pub fn total_type(dtype: DataType) -> DataType {
        match dtype {
            DataType::Float16 => DataType::Float32,
            _ => dtype,
        }
    }

    /// The one that gives the totals of such values as they are.
    pub fn unfinished(reducer: Reducer, dtype: DataType) -> Self {
        Self {
            reducer,
            finish: Expression::identity(Self::total_type(dtype)),
        }
    }
}

/// The strides of a C-order array with these lengths.
pub fn dense_strides(lengths: &[usize]) -> Vec<isize> {
    let inner_elements = |axis: usize| lengths[axis + 1..].iter().product::<usize>() as isize;
    (0..lengths.len()).map(inner_elements).collect()
}

impl Map {
    /// With no loop shorter than 2, more would pass [`Self::MOST_POINTS`].
    const MOST_LOOPS: usize = 40;
    pub const MOST_POINTS: usize = 1 << 40;

    pub fn result_type(&self) -> Checked<TensorType> {
        let last = self
            .reduction
            .as_ref()
            .map_or(&self.body, |reduction| &reduction.finish);
        let kept = self.loops.iter().filter(|each| !each.is_reduced);
        Ok(TensorType::new(
            last.result_type()?,
            &[kept.map(|each| each.length).product()],
        ))
    }

    /// The parts of the vertex are the terms of the body, then the reducer, and then the terms of the finish.
    pub fn reducer_part(&self) -> usize {
        self.body.terms().len()
    }

    /// How many times the body is worked out.
    fn points(&self) -> usize {
        self.loops
            .iter()
            .fold(1, |points, each| points.saturating_mul(each.length))
    }

    /// How far each loop moves in the result.
    fn result_strides(&self) -> Vec<isize> {
        let kept_length = |each: &Loop| if each.is_reduced { 1 } else { each.length };
        let strides = dense_strides(&self.loops.iter().map(kept_length).collect::<Vec<_>>());
        let paired = self.loops.iter().zip(strides);
        paired
            .map(|(each, stride)| if each.is_reduced { 0 } else { stride })
            .collect()
    }

    /// Checks all that running it relies on.
    fn check(&self) -> Checked<()> {
        require!(
            self.loops.len() <= Self::MOST_LOOPS,
            "there are more than {} loops",
            Self::MOST_LOOPS
        );
        require!(
            (1..=Self::MOST_POINTS).contains(&self.points()),
            "the loops make no passes, or more than 2^40"
        );
        for (input, dtype) in self.body.inputs() {
            let access = self
                .inputs
                .get(input)
                .ok_or_else(|| VertexError::new(format!("there is no input {input}")))?;
            self.check_access(access, dtype)?;
        }
        match &self.reduction {
            Some(reduction) => self.check_reduction(reduction)?,
            None => require!(
                self.loops.iter().all(|each| !each.is_reduced),
                "a loop is reduced, but the name has no reducer"
            ),
        }
        require!(
            !self.gives_peak
                || self.reduction.is_none() && element_op::is_wide_float(self.body.result_type()?),
            "only float results that are not reduced have a peak"
        );
        if self.is_in_place {
            let in_step = self.result_strides();
            let is_in_step = |access: &Access| {
                access.offset == 0 && access.strides == in_step && access.partials.is_none()
            };
            require!(
                self.reduction.is_none()
                    && self.fields.first() == Some(&self.result_type()?)
                    && self
                        .inputs
                        .iter()
                        .filter(|access| access.field == 0)
                        .all(is_in_step),
                "the first field can be overwritten only by a result like it, and must be read in order"
            );
        }
        Ok(())
    }

    fn check_access(&self, access: &Access, dtype: DataType) -> Checked<()> {
        let number = access.field;
        let field = self
            .fields
            .get(number)
            .ok_or_else(|| VertexError::new(format!("there is no field {number}")))?;
        let are_floats = [field.dtype, dtype]
            .into_iter()
            .all(element_op::is_wide_float);
        let has_type = if access.partials.is_some() {
            are_floats
        } else {
            field.dtype == dtype
        };
        require!(
            has_type,
            "field {number} is {}, but is read as {dtype}",
            field.dtype
        );

        let reaches = self
            .loops
            .iter()
            .zip(&access.strides)
            .map(|(each, &stride)| (each.length as i128 - 1) * stride as i128);
        let lowest =
            access.offset as i128 + reaches.clone().filter(|&reach| reach < 0).sum::<i128>();
        let highest = access.offset as i128 + reaches.filter(|&reach| reach > 0).sum::<i128>();
        let length = field
            .elements()
            .checked_div(access.partials.unwrap_or(1))
            .unwrap_or(0);
        require!(
            lowest >= 0 && highest < length as i128 && access.strides.len() == self.loops.len(),
            "the loops read elements {lowest} to {highest} of field {number}, which has {length}"
        );
        Ok(())
    }

    fn check_reduction(&self, Reduction { reducer, finish }: &Reduction) -> Checked<()> {
        use DataType::{Float32, Int32, Uint8, Uint16, Uint32};
        let total = Reduction::total_type(self.body.result_type()?);
        let exists = match reducer {
            Reducer::Bits | Reducer::Parity => matches!(total, Uint8 | Uint16 | Uint32),
            _ => matches!(total, Float32 | Int32 | Uint32),
        };
        require!(exists, "`{}` does not exist for {total}", reducer.name());
        require!(
            finish.inputs().all(|input| input == (0, total)),
            "the finish has one input, which is {total}"
        );
        Ok(())
    }
}
