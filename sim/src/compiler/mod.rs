//! The compiler of array operations.

mod build;
mod ir;
mod shapes;
