//! A bound vertex's code, compiled once for the target's baseline and once for AVX2 with FMA and F16C.

#![allow(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use super::{Checked, Cost, Counter, Fields, Footprint, VertexError, caught};
use crate::{DataType, Device};

trait Code: Send + Sync {
    fn baseline(&self, fields: &mut Fields) -> Checked<()>;

    /// Rust never fuses or reorders float operations, so wider vectors give the same bits.
    ///
    /// # Safety
    ///
    /// The processor must [have AVX2](has_avx2).
    #[cfg(target_arch = "x86_64")]
    unsafe fn with_avx2(&self, fields: &mut Fields) -> Checked<()>;
}

impl<F: Fn(&mut Fields) -> Checked<()> + Send + Sync> Code for F {
    fn baseline(&self, fields: &mut Fields) -> Checked<()> {
        self(fields)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn with_avx2(&self, fields: &mut Fields) -> Checked<()> {
        self(fields)
    }
}

/// Whether the processor has AVX2, and the two extensions that came with it.
#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
}

/// Does work that is inlined whole, outside a kernel, with AVX2 if the processor has that.
pub(crate) fn with_widest_vectors<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        #[target_feature(enable = "avx2,fma,f16c")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor was just found to have it.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// What a vertex does for each instance, and how long that takes on the chip.
pub struct Kernel {
    code: Box<dyn Code>,
    cost: Option<Box<dyn Fn(Device) -> Cost + Send + Sync>>,
    /// Whether outputs need not be cleared beforehand.
    #[doc(hidden)]
    pub writes_everything: bool,
    /// Whether they start as poison even if the run does not ask for that.
    #[doc(hidden)]
    pub is_poisoned: bool,
    #[doc(hidden)]
    pub reads_clock: bool,
    /// Whether each instance says how long it took.
    pub(crate) is_metered: bool,
    /// The floating-point operations of one instance, and the type of their operands.
    #[doc(hidden)]
    pub flops: Option<(u64, DataType)>,
    pub(crate) footprint: Footprint,
    /// Those of a C++ vertex whose work is counted.
    #[doc(hidden)]
    pub counters: Option<Arc<[Counter]>>,
}

impl Kernel {
    /// Wraps the code for one instance. An error that it returns, or a panic, stops the run as a fault on that tile.
    ///
    /// Mark the closure `#[inline(always)]` to be sure that it is also compiled for AVX2.
    pub fn new(
        body: impl Fn(&mut Fields) -> Result<(), VertexError> + Send + Sync + 'static,
    ) -> Self {
        Self {
            code: Box::new(body),
            cost: None,
            writes_everything: false,
            is_poisoned: false,
            reads_clock: false,
            is_metered: false,
            flops: None,
            footprint: Footprint::default(),
            counters: None,
        }
    }

    /// As [`Kernel::new`], for a vertex whose time depends on its data. The code returns the cycles that its instance
    /// took, and those go into the report of the run. A report that is made without a run takes the
    /// [cost](Kernel::with_cost) in their place, and says so.
    pub fn metered(
        body: impl Fn(&mut Fields) -> Result<u64, VertexError> + Send + Sync + 'static,
    ) -> Self {
        let kernel = Self::new(
            #[inline(always)]
            move |fields| {
                fields.tile.metered = body(fields)?.saturating_add(fields.tile.metered);
                Ok(())
            },
        );
        Self {
            is_metered: true,
            ..kernel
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

    /// Says what it takes of a tile besides its fields, which the report's verdict counts.
    #[must_use]
    pub fn with_footprint(self, footprint: Footprint) -> Self {
        Self { footprint, ..self }
    }

    /// Says that one instance makes a matrix product of this many floating-point operations, on operands of this type.
    /// They count towards the report's `flops`.
    #[must_use]
    pub fn with_flops(self, count: u64, operands: DataType) -> Self {
        Self {
            flops: Some((count, operands)),
            ..self
        }
    }

    /// Promises that the code writes every element of its outputs and reads none of its scratch space first, which
    /// spares clearing them.
    #[must_use]
    pub fn writing_everything(self) -> Self {
        Self {
            writes_everything: true,
            ..self
        }
    }

    #[doc(hidden)]
    pub fn cost(&self, device: Device) -> Checked<Option<Cost>> {
        caught(|| Ok(self.cost.as_ref().map(|cost| cost(device))))
    }

    #[inline]
    #[doc(hidden)]
    pub fn run(&self, fields: &mut Fields) -> Checked<()> {
        caught(|| self.run_fastest(fields))
    }

    #[inline]
    fn run_fastest(&self, fields: &mut Fields) -> Checked<()> {
        #[cfg(target_arch = "x86_64")]
        if !fields.mode.portable && has_avx2() {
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
