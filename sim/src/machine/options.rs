//! How to run a plan.

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use super::RandomState;
use super::stop::{Ran, Stop};
use crate::Cancel;
use crate::Progress;
use crate::vertex::{Mode, Signals};

/// Settings for [`Plan::run`](crate::Plan::run). Threads and instructions never change a result.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RunOptions {
    pub(super) threads: Option<NonZeroUsize>,
    pub(super) mode: Mode<'static>,
    pub(super) rounding_seed: Option<u64>,
    pub(super) random_state: Option<RandomState>,
    pub(super) stop_at_non_finite: bool,
    pub(super) progress: Progress,
    pub(super) poison: bool,
    pub(super) signals: Signals,
    pub(super) max_passes: Option<u64>,
    pub(super) link_end: Option<super::LinkEnd>,
}

impl RunOptions {
    /// Uses at most this many threads. The default is one for each core.
    pub fn threads(self, threads: NonZeroUsize) -> Self {
        Self {
            threads: Some(threads),
            ..self
        }
    }

    /// Keeps the kernels to the target's baseline instructions.
    pub fn portable(mut self, portable: bool) -> Self {
        self.mode.portable = portable;
        self
    }

    /// Makes a finite result that is too large for `f16` NaN, as the chip can, and not ±65504.
    pub fn f16_overflow_is_nan(mut self, is_nan: bool) -> Self {
        self.mode.f16_overflow_is_nan = is_nan;
        self
    }

    /// Has built-in vertices round their `f16` and fp8 results stochastically, as the chip can. Each tile has draws of its
    /// own, which an [`Instance`](crate::Instance) carries on from run to run. They are not the chip's own bits.
    pub fn stochastic_rounding(self, seed: u64) -> Self {
        Self {
            rounding_seed: Some(seed),
            ..self
        }
    }

    /// Draws from this state, and not from that of the run's own tiles. A run that fails leaves it as it was.
    pub fn random_state(self, state: RandomState) -> Self {
        Self {
            random_state: Some(state),
            ..self
        }
    }

    /// Stops with a fault at the first step that writes NaN or infinity.
    pub fn stop_at_non_finite(self, stop: bool) -> Self {
        Self {
            stop_at_non_finite: stop,
            ..self
        }
    }

    /// Fills each vertex's outputs and scratch space with set bits first, and not with zeros. On the chip they hold
    /// whatever was there before, so a result that changes depends on bytes that no vertex wrote. A float with all
    /// its bits set is NaN, which [`RunOptions::stop_at_non_finite`] can find.
    pub fn poison(self, poison: bool) -> Self {
        Self { poison, ..self }
    }

    /// Reports to `progress`, which another thread can watch.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Stops with a fault at a `while` that would make more passes than this in one go.
    pub fn max_passes(self, passes: u64) -> Self {
        Self {
            max_passes: Some(passes),
            ..self
        }
    }

    /// Stops when another thread sets this flag.
    pub fn cancel(mut self, cancel: Cancel) -> Self {
        self.signals.cancel = cancel;
        self
    }

    /// Those of one of so many chips, which share the threads. Each draws from its own tiles.
    pub(crate) fn for_chip(&self, link_end: super::LinkEnd, busy_chips: usize) -> Self {
        Self {
            threads: NonZeroUsize::new(self.thread_count().div_ceil(busy_chips)),
            random_state: None,
            progress: if link_end.chip == 0 {
                self.progress.clone()
            } else {
                Progress::default()
            },
            link_end: Some(link_end),
            ..self.clone()
        }
    }

    #[inline]
    pub(super) fn check_cancelled(&self) -> Ran {
        if self.signals.cancel.is_cancelled() {
            Err(Stop::cancelled())
        } else {
            Ok(())
        }
    }

    pub(super) fn thread_count(&self) -> usize {
        const MOST_THREADS: usize = 256;
        /// Asking reads several files, which takes as long as a small run.
        static CORES: LazyLock<Option<NonZeroUsize>> =
            LazyLock::new(|| std::thread::available_parallelism().ok());
        let threads = self.threads.or_else(|| *CORES);
        threads.map_or(1, usize::from).min(MOST_THREADS)
    }
}
