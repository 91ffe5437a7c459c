//! How the chip is cut up for the host. This changes the order of work, and never its result.

use crate::Plan;

/// Tiles no larger than this are cheaper to take several at a time than to keep in the first-level cache.
const SMALL_TILE_BYTES: u64 = 4096;
const SMALL_TILES_IN_A_LIST: usize = 16;
/// Enough for the threads to come out even when a phase uses only some of the tiles.
const GROUPS_FOR_A_THREAD: usize = 4;

/// Tiles that together are no larger than this stay in the host's cache.
const CACHE_BYTES: u64 = 16 << 20;

/// Both sizes are powers of two, so a group is a whole number of lists.
#[derive(Clone, Copy)]
pub(super) struct Grain {
    /// Neighbouring tiles that share one list of tasks.
    pub list_tiles: usize,
    /// Neighbouring tiles that one thread takes together.
    pub group_tiles: usize,
    /// Whether a thread fetches the bytes of its next list while it runs one.
    pub looks_ahead: bool,
}

impl Grain {
    pub fn new(plan: &Plan, threads: usize) -> Self {
        let are_small = plan
            .tiles
            .iter()
            .all(|tile| tile.extent <= SMALL_TILE_BYTES);
        let used = plan.tiles.iter().filter(|tile| tile.extent > 0).count();
        Self {
            list_tiles: if are_small { SMALL_TILES_IN_A_LIST } else { 1 },
            group_tiles: (used / (GROUPS_FOR_A_THREAD * threads))
                .next_power_of_two()
                .clamp(SMALL_TILES_IN_A_LIST, 64),
            looks_ahead: plan.tiles.iter().map(|tile| tile.extent).sum::<u64>() > CACHE_BYTES,
        }
    }

    #[inline]
    pub fn list_of(self, tile: u16) -> usize {
        usize::from(tile) >> self.list_tiles.trailing_zeros()
    }

    #[inline]
    pub fn group_of(self, tile: u16) -> usize {
        usize::from(tile) >> self.group_tiles.trailing_zeros()
    }
}
