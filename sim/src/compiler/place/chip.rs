//! How full each tile is at the point that placement has reached, and which tiles to use next.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::cut::Cut;
use crate::Device;
use crate::program::Tiles;

/// Poplar's whole models take about this share of a tile for their code, stacks and exchange tables.
const OVERHEAD_SHARE: usize = 10;
/// Single numbers all go on the first tile, so that work on them needs no exchange.
const MOST_SCALAR_BYTES: usize = 32;
/// Tiles that are only this much fuller count as no worse, so that arrays of one shape tend to share their tiles.
const SLACK_BYTES: usize = 512;

/// A tile is crowded if it has used this share of the room that the average tile has left.
const CROWDING_SHARE: usize = 4;

/// The share of a tile that a product or a convolution may use for its blocks and partials: Poplar's `availableMemoryProportion`.
const WORKING_SHARE: f64 = 0.6;
/// Less working memory is rounded down to a multiple of this, so that few searches are made.
const WORKING_STEP: usize = 8 * 1024;

/// A cut, and the tile of each of its blocks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub cut: Cut,
    pub tiles: Tiles,
}

impl Layout {
    pub fn with_cut(&self, cut: Cut) -> Self {
        Self {
            cut,
            tiles: self.tiles.clone(),
        }
    }
}

pub struct Chip {
    pub device: Device,
    /// The tiles that may be used.
    pub pool: Tiles,
    /// The bytes of resident arrays that have no tiles yet.
    pub promised_bytes: usize,
    bytes_on: Rc<RefCell<Vec<usize>>>,
    lists: FxHashSet<Tiles>,
}

/// Bytes that count as used on some tiles until this is dropped.
pub struct Lease {
    bytes_on: Rc<RefCell<Vec<usize>>>,
    tiles: Tiles,
    bytes: usize,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut bytes_on = self.bytes_on.borrow_mut();
        for &tile in self.tiles.iter() {
            bytes_on[usize::from(tile)] -= self.bytes;
        }
    }
}

impl Chip {
    pub fn new(device: Device, most_tiles: Option<NonZeroUsize>) -> Self {
        Self {
            device,
            pool: (0..device.tiles() as u16)
                .take(most_tiles.map_or(usize::MAX, NonZeroUsize::get))
                .collect(),
            promised_bytes: 0,
            bytes_on: Rc::new(RefCell::new(vec![0; Device::most_tiles()])),
            lists: FxHashSet::default(),
        }
    }

    pub fn tiles(&self) -> usize {
        self.pool.len()
    }

    pub fn tile_bytes(&self) -> usize {
        self.device.tile_bytes() as usize
    }

    /// What each tile would hold of so many bytes if they were shared exactly.
    pub fn even_share(&self, bytes: usize) -> usize {
        bytes.div_ceil(self.tiles())
    }

    /// The most blocks of a cut that one tile has.
    pub fn blocks_each(&self, cut: &Cut) -> usize {
        cut.blocks().div_ceil(self.tiles())
    }

    /// What the fullest tile has left, beside room for its code. There is none if its data overflow.
    pub fn spare_bytes(&self) -> Option<usize> {
        let fullest = self.fullest(&self.pool);
        let left = self
            .tile_bytes()
            .checked_sub(fullest + self.even_share(self.promised_bytes))?;
        Some(left.saturating_sub(self.tile_bytes() / OVERHEAD_SHARE))
    }

    pub fn most_working_bytes(&self) -> usize {
        (WORKING_SHARE * self.tile_bytes() as f64) as usize
    }

    /// What a tile can spare for an operation's blocks, once so many more bytes are on the chip. There is none if the
    /// tiles overflow anyway, as more passes would only hide why.
    pub fn working_bytes(&self, coming_bytes: usize) -> Option<usize> {
        let spare = self
            .spare_bytes()?
            .checked_sub(self.even_share(coming_bytes))?;
        // Rows do not pack perfectly, and layouts are not quite even.
        let usable = (spare - spare / 8) / WORKING_STEP * WORKING_STEP;
        Some(usable.clamp(WORKING_STEP, self.most_working_bytes()))
    }

    /// Whether some of these tiles are filling up, while most have far more room.
    pub fn is_crowded(&self, tiles: &[u16]) -> bool {
        let fullest = self.fullest(tiles);
        let bytes_on = self.bytes_on.borrow();
        let mean = self.even_share(
            self.pool
                .iter()
                .map(|&tile| bytes_on[usize::from(tile)])
                .sum(),
        );
        fullest
            > mean
                + (self
                    .tile_bytes()
                    .saturating_sub(mean + self.even_share(self.promised_bytes)))
                    / CROWDING_SHARE
    }

    fn fullest(&self, tiles: &[u16]) -> usize {
        let bytes_on = self.bytes_on.borrow();
        tiles
            .iter()
            .map(|&tile| bytes_on[usize::from(tile)])
            .max()
            .unwrap_or(0)
    }

    pub fn lease(&self, tiles: &Tiles, bytes: usize) -> Lease {
        let mut bytes_on = self.bytes_on.borrow_mut();
        for &tile in tiles.iter() {
            bytes_on[usize::from(tile)] += bytes;
        }
        Lease {
            bytes_on: self.bytes_on.clone(),
            tiles: tiles.clone(),
            bytes,
        }
    }

    /// Neighbouring tiles for blocks that hold so many bytes in all: the emptiest, from the start of a pair.
    pub fn take(&mut self, count: usize, total_bytes: usize) -> Tiles {
        let last_start = self.tiles().saturating_sub(count) / 2 * 2;
        let starts: Vec<_> = (0..last_start)
            .step_by(count.next_multiple_of(2))
            .chain([last_start])
            .collect();
        let fullness =
            |&start: &usize| self.fullest(&self.pool[start..self.tiles().min(start + count)]);
        let fullness: Vec<_> = starts.iter().map(fullness).collect();
        let enough = fullness.iter().min().map_or(0, |least| least + SLACK_BYTES);
        let chosen = fullness
            .iter()
            .position(|&bytes| bytes <= enough || total_bytes <= MOST_SCALAR_BYTES);
        let tiles: Tiles = self
            .pool
            .iter()
            .copied()
            .cycle()
            .skip(starts[chosen.unwrap_or(0)])
            .take(count)
            .collect();
        // Steps that share one list are smaller, and quicker to compare.
        let shared = self.lists.get(&tiles).cloned();
        shared.unwrap_or_else(|| {
            self.lists.insert(tiles.clone());
            tiles
        })
    }

    pub fn lay_out(&mut self, cut: Cut, element_bytes: usize) -> Layout {
        let tiles = self.take(
            cut.blocks(),
            cut.blocks() * cut.block_elements() * element_bytes,
        );
        Layout { cut, tiles }
    }
}
