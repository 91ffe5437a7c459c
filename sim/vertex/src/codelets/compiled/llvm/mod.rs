//! The step between clang's two optimisations of a source, on LLVM's text.
//!
//! The first keeps loops scalar, as the chip's compiler does, so its instructions stand for the chip's. Those are
//! [priced](slots), and get [counters and checks](instrument). The second makes the result quick on the host. So neither
//! the checks nor the host's vectors change a count.

mod halves;
mod instrument;
mod lines;
mod slots;
mod syntax;

pub(super) use halves::without_half_freezes;
pub(super) use instrument::{Probes, instrumented};
pub(super) use syntax::{declared_names, defined_names};

/// The text of this step, so that code which an older one made is not taken from the cache.
pub(super) const SOURCES: [&str; 5] = [
    include_str!("halves.rs"),
    include_str!("instrument.rs"),
    include_str!("lines.rs"),
    include_str!("slots.rs"),
    include_str!("syntax.rs"),
];
