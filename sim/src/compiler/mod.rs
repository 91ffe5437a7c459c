//! The compiler of array operations.

mod build;
mod expand;
mod ir;
mod place;
mod shapes;
