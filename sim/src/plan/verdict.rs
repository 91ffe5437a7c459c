//! Whether a real chip could hold a plan.

use std::cmp::Reverse;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Plan;
use super::overheads::Estimate;
use super::rows::Content;

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Every tile holds its data and the high estimate of its overheads.
    Fits,
    /// The same, but the chip could not hold all the inputs at once, so it takes them as it goes.
    FitsByStreaming,
    /// Only the high estimate of some tile's overheads overflows it.
    MayNotFit,
    /// Some tile cannot hold its data and the low estimate.
    DoesNotFit,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fits => "Fits",
            Self::FitsByStreaming => "Fits by streaming",
            Self::MayNotFit => "May not fit",
            Self::DoesNotFit => "Does not fit",
        })
    }
}

impl Plan {
    /// Whether a real chip could hold it, with its code, stacks and exchange tables.
    pub fn verdict(&self) -> Verdict {
        let (need, capacity) = (self.need(self.worst_tile()), self.device.tile_bytes());
        match () {
            () if need.low > capacity => Verdict::DoesNotFit,
            () if need.high > capacity => Verdict::MayNotFit,
            () if self.needs_streaming() => Verdict::FitsByStreaming,
            () => Verdict::Fits,
        }
    }

    /// Whether its verdict is any but [`Verdict::DoesNotFit`].
    pub fn fits(&self) -> bool {
        self.verdict() != Verdict::DoesNotFit
    }

    /// Whether the simulator can run it, as its tiles hold only data.
    pub(crate) fn holds_data(&self) -> bool {
        self.tiles
            .iter()
            .all(|tile| tile.extent <= self.device.tile_bytes())
    }

    /// A tile's data at their peak. Gaps are among the overheads, unless they are what overflows it.
    pub(crate) fn data_bytes(&self, tile: usize) -> u64 {
        let memory = &self.tiles[tile];
        if memory.extent > self.device.tile_bytes() {
            memory.extent
        } else {
            memory.peak
        }
    }

    /// A tile's data and overheads.
    pub(crate) fn need(&self, tile: usize) -> Estimate {
        let (data, overheads) = (self.data_bytes(tile), self.overheads[tile].total());
        Estimate {
            low: data.saturating_add(overheads.low),
            high: data.saturating_add(overheads.high),
        }
    }

    /// The first that is most surely too small, or else that may come nearest to that.
    pub(crate) fn worst_tile(&self) -> usize {
        let badness = |&tile: &usize| {
            let need = self.need(tile);
            Reverse((need.low.saturating_sub(self.device.tile_bytes()), need.high))
        };
        (0..self.tiles.len()).min_by_key(badness).unwrap_or(0)
    }

    /// The bytes of the resident values and the constants, over all tiles.
    pub(crate) fn held_bytes(&self) -> u64 {
        let constants = self
            .rows
            .constants
            .iter()
            .map(|&row| self.rows.buffer(row).bytes);
        constants.fold(self.program.resident_bytes(), u64::saturating_add)
    }

    /// Whether the inputs, the resident values and the constants are more than the chip could hold at once.
    pub(crate) fn needs_streaming(&self) -> bool {
        let buffers = self.rows.host_rows.iter().map(|&row| self.rows.buffer(row));
        let inputs = buffers.filter(|buffer| matches!(buffer.content, Content::Input(_)));
        let bytes = inputs
            .map(|buffer| buffer.bytes)
            .fold(self.held_bytes(), u64::saturating_add);
        let room = |overheads: &super::Overheads| {
            self.device
                .tile_bytes()
                .saturating_sub(overheads.total().low)
        };
        bytes > self.overheads.iter().map(room).sum()
    }
}
