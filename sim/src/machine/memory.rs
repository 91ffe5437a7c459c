//! The memory of all the tiles and of the wire between them, as one allocation that can outlast a run.

use memmap2::MmapMut;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::schedule;
use super::tile::Tile;
use crate::plan::rows::{Content, RowId};
use crate::prefetch::CACHE_LINE;
use crate::vertex::Kept;
use crate::{Error, Plan, Result};

pub(super) fn zeroed(bytes: usize) -> Result<Vec<u8>> {
    bytemuck::try_zeroed_vec(bytes).map_err(|()| refusal(bytes))
}

/// Memory that the allocator reuses has to be cleared, and for a large result one thread would be long at that.
pub(super) fn zeroed_in_pool(bytes: usize, pool: &ThreadPool) -> Result<Vec<u8>> {
    const PAGE: usize = 4096;
    let mut pages = Vec::new();
    pages
        .try_reserve_exact(bytes.div_ceil(PAGE))
        .map_err(|_| refusal(bytes))?;
    pool.install(|| pages.par_extend(rayon::iter::repeat_n([0; PAGE], bytes.div_ceil(PAGE))));
    let mut zeros = pages.into_flattened();
    zeros.truncate(bytes);
    Ok(zeros)
}

fn refusal(bytes: usize) -> Error {
    Error::invalid(format!("the host cannot spare {bytes} bytes of memory"))
}

/// A phase touches a little of every tile, so with small pages it would spend its time looking them up.
fn zeroed_in_huge_pages(bytes: usize) -> Result<MmapMut> {
    let map = MmapMut::map_anon(bytes).map_err(|_| refusal(bytes))?;
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Ok(map)
}

/// What the tiles of one plan keep from run to run.
pub(super) struct Arena {
    bytes: MmapMut,
    /// Where each tile's memory starts, and then where the wire does. Each is on a cache line of the host, which no address
    /// in a plan depends on.
    starts: Vec<usize>,
    /// That of each tile after the last run; none before the first.
    pub kept: Vec<Option<Box<Kept>>>,
}

impl Arena {
    /// With the constants loaded.
    pub fn new(plan: &Plan) -> Result<Self> {
        let (mut starts, mut end) = (vec![0], 0);
        for tile in plan.tiles.iter() {
            end += (tile.extent as usize).next_multiple_of(CACHE_LINE);
            starts.push(end);
        }
        let mut arena = Self {
            bytes: zeroed_in_huge_pages(end + schedule::wire_bytes(&plan.actions))?,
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

    /// Every tile has its clock at zero.
    pub fn tiles_and_wire(&mut self) -> (Vec<Tile<'_>>, &mut [u8]) {
        let mut unused = &mut self.bytes[..];
        let tile = |(number, ends): (usize, &[usize])| {
            let memory = unused
                .split_off_mut(..ends[1] - ends[0])
                .unwrap_or_default();
            let kept = self.kept.get(number).cloned().flatten();
            Tile::new(Some(number as u16), memory, kept)
        };
        let tiles = self.starts.windows(2).enumerate().map(tile).collect();
        (tiles, unused)
    }
}
