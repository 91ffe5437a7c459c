//! A bound vertex's code, compiled once for the target's baseline and once for AVX2.

#![allow(unsafe_code)]

use std::fmt;

use super::{Checked, Cost, Fields, VertexError};
use crate::Device;

trait Code: Send + Sync {
    fn baseline(&self, fields: &mut Fields) -> Checked<()>;

    /// Rust never fuses or reorders float operations, so wider vectors give the same bits.
    ///
    /// # Safety
    ///
    /// The processor must have AVX2.
    #[cfg(target_arch = "x86_64")]
    unsafe fn with_avx2(&self, fields: &mut Fields) -> Checked<()>;
}

impl<F: Fn(&mut Fields) -> Checked<()> + Send + Sync> Code for F {
    fn baseline(&self, fields: &mut Fields) -> Checked<()> {
        self(fields)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    unsafe fn with_avx2(&self, fields: &mut Fields) -> Checked<()> {
        self(fields)
    }
}

/// What a vertex does for each instance, and how long that takes on the chip.
pub struct Kernel {
    code: Box<dyn Code>,
    cost: Option<Box<dyn Fn(Device) -> Cost + Send + Sync>>,
    /// Whether outputs need not be cleared beforehand.
    pub(crate) writes_everything: bool,
    pub(crate) reads_clock: bool,
}

impl Kernel {
    /// Wraps the code for one instance. An error that it returns stops the run as a fault on that tile.
    ///
    /// Mark the closure `#[inline(always)]` to be sure that it is also compiled for AVX2.
    pub fn new(
        body: impl Fn(&mut Fields) -> Result<(), VertexError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            code: Box::new(body),
            cost: None,
            writes_everything: false,
            reads_clock: false,
        }
    }

    /// Sets the cycles for one instance on each device. Without it, the equation's `perf_estimate` is used.
    #[must_use]
    pub fn with_cost(self, cost: impl Fn(Device) -> Cost + Send + Sync + 'static) -> Self {
        Self {
            cost: Some(Box::new(cost)),
            ..self
        }
    }

    /// Spares the clearing of outputs.
    pub(crate) fn writing_everything(self) -> Self {
        Self {
            writes_everything: true,
            ..self
        }
    }

    pub(crate) fn cost(&self, device: Device) -> Option<Cost> {
        self.cost.as_ref().map(|cost| cost(device))
    }

    #[inline]
    pub(crate) fn run(&self, fields: &mut Fields) -> Checked<()> {
        #[cfg(target_arch = "x86_64")]
        if !fields.mode.portable && is_x86_feature_detected!("avx2") {
            // SAFETY: the processor was just found to have it.
            return unsafe { self.code.with_avx2(fields) };
        }
        self.code.baseline(fields)
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").finish_non_exhaustive()
    }
}
