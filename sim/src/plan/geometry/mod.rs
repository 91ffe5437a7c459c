//! Where the elements of a value lie in rows of memory. Nothing here knows of tiles or time.

mod ops;
pub(crate) mod piece;
pub(crate) mod places;
pub(crate) mod region;
pub(crate) mod span;
pub(crate) mod view;
