//! The compiler of array operations.

mod ir;
mod shapes;
