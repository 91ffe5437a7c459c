//! How kernels round, and which instructions they may use.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use quartile_core::fp8::Stochastic;

use super::TileState;

/// Settings of a run that kernels obey.
#[derive(Clone, Copy, Debug, Default)]
#[doc(hidden)]
pub struct Mode<'a> {
    pub f16_overflow_is_nan: bool,
    /// Use no instructions beyond the target's baseline.
    pub portable: bool,
    /// For rounding to `f16` and to fp8 stochastically.
    pub noise: Option<&'a Noise>,
    pub clipped: Option<&'a Clipped>,
}

/// How many finite values one vertex instance has clipped to the largest of a type. Only its own thread uses it.
#[derive(Debug, Default)]
#[doc(hidden)]
pub struct Clipped {
    all: AtomicU64,
    /// Those that a fused vertex has charged to one of its parts.
    charged: AtomicU64,
    by_part: Mutex<Vec<(usize, u64)>>,
}

impl Clipped {
    #[inline]
    pub fn count(&self) -> u64 {
        self.all.load(Relaxed)
    }

    /// The counts, each with its part if the vertex has parts. A part may come more than once.
    pub fn by_part(self) -> impl Iterator<Item = (Option<usize>, u64)> {
        let uncharged = self.all.into_inner() - self.charged.into_inner();
        let parts = self.by_part.into_inner().unwrap_or_default().into_iter();
        let counts = parts
            .map(|(part, values)| (Some(part), values))
            .chain([(None, uncharged)]);
        counts.filter(|&(_, values)| values > 0)
    }

    #[cold]
    fn charge(&self, part: usize) {
        let values = self.count() - self.charged.swap(self.count(), Relaxed);
        if let Ok(mut by_part) = self.by_part.lock() {
            by_part.push((part, values));
        }
    }
}

impl Mode<'_> {
    #[inline]
    pub fn count_clipped(self, values: u64) {
        if let Some(clipped) = self.clipped {
            clipped.all.store(clipped.count() + values, Relaxed);
        }
    }

    /// Says that this part of a fused vertex clipped all that has been counted since the last call.
    #[inline]
    pub fn charge_clipped_to(self, part: usize) {
        if let Some(clipped) = self
            .clipped
            .filter(|clipped| clipped.count() > clipped.charged.load(Relaxed))
        {
            clipped.charge(part);
        }
    }

    /// For values that were too large for `f16`, which are clipped unless they become NaN.
    #[inline]
    pub fn count_f16_overflows(self, values: u64) {
        if values > 0 && !self.f16_overflow_is_nan {
            self.count_clipped(values);
        }
    }

    /// For values that the chip would be given already rounded.
    pub fn nearest(self) -> Self {
        Self {
            noise: None,
            ..self
        }
    }
}

/// One tile's draws for stochastic rounding. Only its own thread uses it.
#[derive(Debug)]
#[doc(hidden)]
pub struct Noise {
    start: Stochastic,
    drawn: AtomicU64,
}

impl Noise {
    /// Goes on from where the tile's last vertex left off. The host has none.
    pub fn resume(seed: u64, tile: &TileState) -> Option<Self> {
        Some(Self {
            start: Stochastic::new(seed).stream(tile.number?.into()),
            drawn: tile
                .kept
                .as_ref()
                .map_or(0, |kept| kept.draws.roundings)
                .into(),
        })
    }

    /// The draws for so many values.
    pub fn take(&self, values: usize) -> Stochastic {
        let drawn = self.drawn.load(Relaxed);
        self.drawn.store(drawn.wrapping_add(values as u64), Relaxed);
        self.start.skip(drawn)
    }

    pub fn suspend(self, tile: &mut TileState) {
        tile.kept.get_or_insert_default().draws.roundings = self.drawn.into_inner();
    }
}
