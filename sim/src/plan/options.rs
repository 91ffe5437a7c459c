//! How to plan a program.

use std::num::NonZeroUsize;

use crate::{Cancel, Device};

/// Settings for [`Plan::with_options`](crate::Plan::with_options).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PlanOptions {
    pub(crate) device: Device,
    pub(crate) array_tiles: Option<NonZeroUsize>,
    pub(crate) keep: Vec<String>,
    pub(crate) report_only: bool,
    pub(crate) chips: Option<usize>,
    pub(crate) cancel: Cancel,
}

impl PlanOptions {
    /// For this device.
    pub fn new(device: Device) -> Self {
        Self {
            device,
            ..Self::default()
        }
    }

    /// Makes a run also return the value with this name; for one in a loop, that of the last pass. This changes
    /// no other output, and no figure unless the value is an array that would have been fused away or dropped.
    pub fn keep(mut self, name: &str) -> Self {
        self.keep.push(name.into());
        self
    }

    /// Lets arrays use only the first so many tiles, which leaves the rest to steps that name their own.
    pub fn array_tiles(self, count: NonZeroUsize) -> Self {
        Self {
            array_tiles: Some(count),
            ..self
        }
    }

    /// Has a [`System`](crate::System) spread a program for one chip over so many, by its layers.
    pub fn chips(self, chips: usize) -> Self {
        Self {
            chips: Some(chips),
            ..self
        }
    }

    /// Stops when another thread sets this flag.
    pub fn cancel(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Accepts even a single value that is too large for any run to hold on the host.
    #[doc(hidden)]
    pub fn report_only(self, report_only: bool) -> Self {
        Self {
            report_only,
            ..self
        }
    }
}
