//! Constants are loaded once and stay. Equal bytes on one tile are one row.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::geometry::places::Places;
use super::geometry::span::{Span, gather};
use super::planner::Planner;
use super::rows::{Content, HOST, Owner, RowId};
use crate::Result;
use crate::program::Tiles;

/// The rows of one constant, in order of tile.
type Copies = Vec<(u16, RowId)>;

#[derive(Default)]
pub(super) struct Constants {
    pub list: Vec<Arc<[u8]>>,
    ids: FxHashMap<Arc<[u8]>, usize>,
    /// Where each is loaded.
    copies: Vec<Copies>,
    /// The same for whole lists of tiles, as unrolled programs load the same tables again and again.
    lists: FxHashMap<(usize, Tiles), Places>,
}

impl Constants {
    pub fn intern(&mut self, bytes: &[u8]) -> usize {
        self.ids.get(bytes).copied().unwrap_or_else(|| {
            let bytes = Arc::<[u8]>::from(bytes);
            self.ids.insert(bytes.clone(), self.list.len());
            self.list.push(bytes);
            self.copies.push(Copies::new());
            self.list.len() - 1
        })
    }
}

impl Planner<'_> {
    /// The constant that spans make up, if all are of constants on the host and a tile could hold it.
    pub fn constant_of(&mut self, spans: &[Span], bytes: usize) -> Result<Option<usize>> {
        let (rows, list) = (&self.rows, &self.constants.list);
        let data = |row| match rows.buffer(row).content {
            Content::Constant(index) if rows[row].tile == HOST => Some(&*list[index]),
            _ => None,
        };
        if bytes as u64 > self.device.tile_bytes()
            || spans.iter().any(|span| data(span.row).is_none())
        {
            return Ok(None);
        }
        let mut message = vec![0; bytes];
        gather(spans, &self.patterns.list, &mut message, |row| {
            data(row).unwrap_or_default()
        });
        self.spend_host(bytes)?;
        Ok(Some(self.constants.intern(&message)))
    }

    /// The place of a constant on each of a list of tiles.
    pub fn load_on_each(&mut self, constant: usize, tiles: &Tiles, owner: &Owner) -> Places {
        let key = (constant, tiles.clone());
        self.constants.lists.get(&key).cloned().unwrap_or_else(|| {
            let places = self.load_on_new_tiles(constant, tiles, owner).map_or_else(
                || {
                    tiles
                        .iter()
                        .map(|&tile| (self.load(constant, tile, owner), 0))
                        .collect()
                },
                Places::starts,
            );
            self.constants.lists.insert(key, places.clone());
            places
        })
    }

    /// Loads a constant on all these tiles at once, if they ascend from above any that has it.
    fn load_on_new_tiles(
        &mut self,
        constant: usize,
        tiles: &[u16],
        owner: &Owner,
    ) -> Option<Range<RowId>> {
        let highest = self.constants.copies[constant].last().map(|(tile, _)| tile);
        (highest < tiles.first() && tiles.is_sorted_by(|a, b| a < b)).then(|| {
            let rows = self.new_constant_rows(constant, tiles, owner);
            self.constants.copies[constant].extend(tiles.iter().copied().zip(rows.clone()));
            rows
        })
    }

    /// The row of a constant on a tile.
    pub fn load(&mut self, constant: usize, tile: u16, owner: &Owner) -> RowId {
        match self.constants.copies[constant].binary_search_by_key(&tile, |&(tile, _)| tile) {
            Ok(index) => self.constants.copies[constant][index].1,
            Err(index) => {
                let row = self.new_constant_rows(constant, &[tile], owner).start;
                self.constants.copies[constant].insert(index, (tile, row));
                row
            }
        }
    }

    fn new_constant_rows(&mut self, constant: usize, tiles: &[u16], owner: &Owner) -> Range<RowId> {
        let (rows, content) = (&mut self.rows, Content::Constant(constant));
        let now = rows.ticks.len() as u32 - 1;
        let buffer = match rows.buffers.last() {
            Some(last) if (last.content, &last.owner, last.birth) == (content, owner, now) => {
                rows.buffers.len() as u32 - 1
            }
            _ => rows.new_buffer(owner.clone(), content, self.constants.list[constant].len()),
        };
        let new = rows.new_rows(buffer, tiles.iter().copied());
        // These references are never released.
        rows.retain(new.clone());
        rows.constants.extend(new.clone());
        new
    }
}
