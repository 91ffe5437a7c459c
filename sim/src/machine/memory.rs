//! The host memory that a run takes: what the plan uses of each tile, and the rows on the host.

use std::borrow::Cow;

use super::tile::Tile;
use crate::plan::addresses::TileMemory;
use crate::plan::rows::Content;
use crate::{Error, Plan, Result};

/// Each tile's memory starts on a cache line of the host.
const CACHE_LINE: usize = 64;

pub(super) fn zeroed(bytes: usize) -> Result<Vec<u8>> {
    bytemuck::try_zeroed_vec(bytes)
        .map_err(|()| Error::invalid(format!("the host cannot spare {bytes} bytes of memory")))
}

fn size(tile: &TileMemory) -> usize {
    (tile.extent as usize).next_multiple_of(CACHE_LINE)
}

/// One allocation for all the tiles of a plan.
pub(super) struct Arena<'p> {
    plan: &'p Plan,
    bytes: Vec<u8>,
}

impl<'p> Arena<'p> {
    pub fn new(plan: &'p Plan) -> Result<Self> {
        Ok(Self {
            plan,
            bytes: zeroed(CACHE_LINE + plan.tiles.iter().map(size).sum::<usize>())?,
        })
    }

    /// Every tile, with its constants loaded.
    pub fn tiles(&mut self) -> Vec<Tile<'_>> {
        let (plan, skipped) = (
            self.plan,
            self.bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE,
        );
        let mut unused = &mut self.bytes[skipped..];
        let tile = |(number, planned): (u16, &TileMemory)| {
            let mut tile = Tile::new(
                Some(number),
                unused.split_off_mut(..size(planned)).unwrap_or_default(),
            );
            for &row in &planned.rows {
                let Content::Constant(index) = plan.rows.buffer(row).content else {
                    break;
                };
                tile.write(plan.rows[row].address, &plan.constants[index]);
            }
            tile
        };
        (0..).zip(&plan.tiles).map(tile).collect()
    }
}

pub(super) fn host_rows<'a>(plan: &'a Plan, inputs: &[&'a [u8]]) -> Result<Vec<Cow<'a, [u8]>>> {
    let row = |&row| match plan.rows.buffer(row).content {
        Content::Input(index) => Ok(Cow::Borrowed(inputs[index])),
        Content::Constant(index) => Ok(Cow::Borrowed(&*plan.constants[index])),
        Content::Blank => zeroed(plan.rows.buffer(row).bytes as usize).map(Cow::Owned),
    };
    plan.rows.host_rows.iter().map(row).collect()
}
