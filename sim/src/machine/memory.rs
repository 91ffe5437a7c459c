//! The memory of all the tiles, as one allocation that can outlast a run.

use super::tile::Tile;
use crate::plan::rows::{Content, RowId};
use crate::vertex::Kept;
use crate::{Error, Plan, Result};

/// Each tile's memory starts on a cache line of the host. No address in a plan depends on this.
const CACHE_LINE: usize = 64;

pub(super) fn zeroed(bytes: usize) -> Result<Vec<u8>> {
    bytemuck::try_zeroed_vec(bytes)
        .map_err(|()| Error::invalid(format!("the host cannot spare {bytes} bytes of memory")))
}

/// What the tiles of one plan keep from run to run.
pub(super) struct Arena {
    bytes: Vec<u8>,
    /// Where each tile's memory starts, and then where the last ends.
    starts: Vec<usize>,
    /// That of each tile after the last run; none before the first.
    pub kept: Vec<Option<Box<Kept>>>,
}

impl Arena {
    /// With the constants loaded.
    pub fn new(plan: &Plan) -> Result<Self> {
        let sizes = || {
            plan.tiles
                .iter()
                .map(|tile| (tile.extent as usize).next_multiple_of(CACHE_LINE))
        };
        let bytes = zeroed(CACHE_LINE + sizes().sum::<usize>())?;
        let mut end = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        let mut starts = vec![end];
        for size in sizes() {
            end += size;
            starts.push(end);
        }
        let mut arena = Self {
            bytes,
            starts,
            kept: Vec::new(),
        };
        for &row in &plan.rows.constants {
            if let Content::Constant(index) = plan.rows.buffer(row).content {
                arena
                    .row_mut(plan, row)
                    .copy_from_slice(&plan.constants[index]);
            }
        }
        Ok(arena)
    }

    fn range_of(&self, plan: &Plan, row: RowId) -> std::ops::Range<usize> {
        let start = self.starts[usize::from(plan.rows[row].tile)] + plan.rows[row].address as usize;
        start..start + plan.rows.buffer(row).bytes as usize
    }

    fn row_mut(&mut self, plan: &Plan, row: RowId) -> &mut [u8] {
        let range = self.range_of(plan, row);
        &mut self.bytes[range]
    }

    /// The bytes of the resident value with this index.
    pub fn resident(&self, plan: &Plan, index: usize) -> Vec<u8> {
        let rows = plan.residents[index]
            .iter()
            .map(|(row, _)| &self.bytes[self.range_of(plan, row)]);
        rows.collect::<Vec<_>>().concat()
    }

    pub fn set_resident(&mut self, plan: &Plan, index: usize, mut bytes: &[u8]) {
        for (row, _) in plan.residents[index].iter() {
            let row = self.row_mut(plan, row);
            row.copy_from_slice(bytes.split_off(..row.len()).unwrap_or_default());
        }
    }

    /// Every tile, with its clock at zero.
    pub fn tiles(&mut self) -> Vec<Tile<'_>> {
        let mut unused = &mut self.bytes[self.starts[0]..];
        let tile = |(number, ends): (usize, &[usize])| {
            let memory = unused
                .split_off_mut(..ends[1] - ends[0])
                .unwrap_or_default();
            let kept = self.kept.get(number).cloned().flatten();
            Tile::new(Some(number as u16), memory, kept)
        };
        self.starts.windows(2).enumerate().map(tile).collect()
    }
}
