//! A value as the planner holds it: a view, and the leases that keep its rows alive.
//!
//! A concatenation is worked out only when its view is wanted, so a chain of them takes linear time.

use std::cell::RefCell;
use std::rc::Rc;

use super::PlanErrorKind;
use super::error::Planned;
use super::geometry::view::View;
use super::memory::Lease;
use crate::limits;

/// Clones share one set of leases, which end with the last of them.
#[derive(Clone, Default)]
pub(super) struct Value(Rc<Node>);

#[derive(Default)]
struct Node(RefCell<Form>);

enum Form {
    Flat(Flat),
    Joined(Joined),
}

#[derive(Clone, Default)]
struct Flat {
    view: Rc<View>,
    leases: Vec<Rc<Lease>>,
}

struct Joined {
    shape: Vec<usize>,
    axis: usize,
    /// Each with its length along that axis.
    parts: Vec<(Value, usize)>,
    /// The view will have at least this many.
    pieces: usize,
}

impl Default for Form {
    fn default() -> Self {
        Self::Flat(Flat::default())
    }
}

/// A part of a concatenation, as a box in the outermost one.
struct Inset {
    value: Value,
    corner: Vec<usize>,
    shape: Vec<usize>,
}

impl Value {
    /// With no lease, it is only a sketch of where a value will be.
    pub fn new(view: impl Into<Rc<View>>, lease: Option<Lease>) -> Self {
        let leases = lease.into_iter().map(Rc::new).collect();
        Self::of(Form::Flat(Flat {
            view: view.into(),
            leases,
        }))
    }

    fn of(form: Form) -> Self {
        Self(Rc::new(Node(RefCell::new(form))))
    }

    /// Joins values, each with its shape, into a non-empty one of `shape`.
    pub fn join<'a>(
        parts: impl Iterator<Item = (Self, &'a [usize])>,
        shape: &[usize],
        axis: usize,
    ) -> Planned<Self> {
        let mut joined = Joined {
            shape: shape.to_vec(),
            axis,
            parts: Vec::new(),
            pieces: 0,
        };
        for (part, part_shape) in parts.filter(|(_, shape)| shape[axis] > 0) {
            let pieces = match &*part.0.0.borrow() {
                Form::Joined(inner) if inner.shape == part_shape => Some(inner.pieces),
                // One that has been reshaped is no box in this one.
                _ => None,
            };
            joined.pieces += match pieces {
                Some(pieces) => pieces,
                None => part.view()?.pieces.len(),
            };
            joined.parts.push((part, part_shape[axis]));
        }
        if joined.pieces > limits::VIEW_PIECES {
            return Err(PlanErrorKind::TooManyPieces);
        }
        match &joined.parts[..] {
            [(only, _)] => Ok(only.clone()),
            _ => Ok(Self::of(Form::Joined(joined))),
        }
    }

    /// Whether it has a clone, as it does if a later step uses it.
    pub fn is_shared(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }

    pub fn view(&self) -> Planned<Rc<View>> {
        let shape = match &*self.0.0.borrow() {
            Form::Flat(flat) => return Ok(flat.view.clone()),
            Form::Joined(joined) => joined.shape.clone(),
        };
        let flat = self.flatten(&shape)?;
        let view = flat.view.clone();
        self.0.0.replace(Form::Flat(flat));
        Ok(view)
    }

    fn flatten(&self, shape: &[usize]) -> Planned<Flat> {
        let mut pieces = Vec::new();
        let mut leases = Vec::new();
        let mut pending = vec![Inset {
            value: self.clone(),
            corner: vec![0; shape.len()],
            shape: shape.to_vec(),
        }];
        while let Some(inset) = pending.pop() {
            match &*inset.value.0.0.borrow() {
                Form::Flat(flat) => {
                    pieces.append(&mut flat.view.inset(&inset.shape, &inset.corner, shape)?.pieces);
                    leases.extend(flat.leases.iter().cloned());
                }
                Form::Joined(joined) => {
                    // The last part goes on first, so that the pieces come out in order.
                    let mut end = inset.corner[joined.axis] + inset.shape[joined.axis];
                    for (value, length) in joined.parts.iter().rev() {
                        let mut part = Inset {
                            value: value.clone(),
                            corner: inset.corner.clone(),
                            shape: inset.shape.clone(),
                        };
                        end -= length;
                        part.corner[joined.axis] = end;
                        part.shape[joined.axis] = *length;
                        pending.push(part);
                    }
                }
            }
            if pieces.len() > limits::VIEW_PIECES {
                return Err(PlanErrorKind::TooManyPieces);
            }
        }
        Ok(Flat {
            view: Rc::new(View { pieces }),
            leases,
        })
    }
}

/// A long chain would overflow the stack if each link dropped the next.
impl Drop for Node {
    fn drop(&mut self) {
        let take_parts = |node: &mut Self| match node.0.get_mut() {
            Form::Joined(joined) => std::mem::take(&mut joined.parts),
            Form::Flat(_) => Vec::new(),
        };
        let mut pending = take_parts(self);
        while let Some((Value(part), _)) = pending.pop() {
            if let Some(mut last_owner) = Rc::into_inner(part) {
                pending.append(&mut take_parts(&mut last_owner));
            }
        }
    }
}
