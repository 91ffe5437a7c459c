//! `quartile::Map`: a chain of elementwise operations in one vertex, which may also reduce their result.

mod element_op;
mod expression;

pub use element_op::ElementOp;
pub use expression::{Expression, Term};
