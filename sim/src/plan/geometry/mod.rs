//! Where the elements of a value lie in rows of memory. Nothing here knows of tiles, time or steps.

pub(crate) mod piece;
pub(crate) mod places;
pub(crate) mod span;
pub(crate) mod view;
