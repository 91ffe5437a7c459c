//! The compiler of array operations.

mod build;
mod dead;
mod expand;
mod export;
mod import;
mod ir;
mod place;
mod shapes;

#[cfg(test)]
mod tests;
