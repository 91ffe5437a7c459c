//! The vertices that arrays need beside PopLibs'. No chip has run them, so each has a cost that is
//! counted from its loop, with six workers sharing the work, and is reported as assumed.
//!
//! The compiler now emits a [map](super::map) for `Erfc`, `Repeat`, `Select`, `Reduce` and `BroadcastOp`. Stored programs
//! name them.

pub(super) mod erfc;
#[doc(hidden)]
pub mod fold;
#[doc(hidden)]
pub mod lookup;
pub(super) mod repeat;
pub(super) mod select;
#[doc(hidden)]
pub mod sort;

/// As `for_type!`, for a vertex that only moves elements.
macro_rules! for_any_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        for_type!($dtype, $T in [f32, f16, i32, u32, i16, u16, i8, u8, Bool] => $body)
    };
}

use for_any_type;

/// The 64-bit vectors that hold this many elements.
fn vectors(elements: usize, dtype: crate::DataType) -> usize {
    (elements * crate::host::element_size(dtype)).div_ceil(8)
}
