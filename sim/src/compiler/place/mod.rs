//! Placement.

mod cut;
mod fresh;
