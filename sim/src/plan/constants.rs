//! Constants are loaded once and stay. Equal bytes on one tile are one row.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::PlanErrorKind;
use super::error::Planned;
use super::geometry::places::Places;
use super::geometry::span::{Patterns, Span, gather};
use super::memory::{Lease, Memory};
use super::rows::{Content, HOST, Owner, RowId, Rows};
use crate::limits;
use crate::program::Tiles;

/// The rows of one constant, in order of tile.
type Copies = Vec<(u16, RowId)>;

#[derive(Default)]
pub(super) struct Constants {
    list: Vec<Arc<[u8]>>,
    ids: FxHashMap<Arc<[u8]>, usize>,
    /// Where each is loaded.
    copies: Vec<Copies>,
    /// Where a constant is on a whole list of tiles, as unrolled programs load the same tables again and again.
    lists: FxHashMap<(usize, Tiles), Places>,
    /// With these, a constant always has another user, and so is never updated in place.
    leases: Vec<Lease>,
    /// The size of those that were cut from others.
    derived_bytes: u64,
}

impl Constants {
    pub fn list(&self) -> &[Arc<[u8]>] {
        &self.list
    }

    pub fn intern(&mut self, bytes: &[u8]) -> usize {
        if let Some(&known) = self.ids.get(bytes) {
            return known;
        }
        let bytes = Arc::<[u8]>::from(bytes);
        self.ids.insert(bytes.clone(), self.list.len());
        self.list.push(bytes);
        self.copies.push(Copies::new());
        self.list.len() - 1
    }

    /// The constant that spans make up, if all are of constants on the host.
    pub fn made_of(
        &mut self,
        spans: &[Span],
        bytes: usize,
        rows: &Rows,
        patterns: &Patterns,
    ) -> Planned<Option<usize>> {
        let data = |row| match rows.buffer(row).content {
            Content::Constant(index) if rows[row].tile == HOST => Some(&*self.list[index]),
            _ => None,
        };
        if spans.iter().any(|span| data(span.row).is_none()) {
            return Ok(None);
        }
        self.derived_bytes += bytes as u64;
        if self.derived_bytes > limits::HOST_BYTES {
            let message = format!(
                "the constants pass the limit of {} bytes of host memory",
                limits::HOST_BYTES
            );
            return Err(PlanErrorKind::HostMemory(message));
        }
        let mut message = vec![0; bytes];
        gather(spans, &patterns.list, &mut message, |row| {
            data(row).unwrap_or_default()
        });
        Ok(Some(self.intern(&message)))
    }

    /// The place of a constant on each of a list of tiles.
    pub fn load_on_each(
        &mut self,
        constant: usize,
        tiles: &Tiles,
        owner: &Owner,
        memory: &mut Memory,
    ) -> Planned<Places> {
        let key = (constant, tiles.clone());
        if let Some(known) = self.lists.get(&key) {
            return Ok(known.clone());
        }
        let highest = self.copies[constant].last().map(|(tile, _)| tile);
        let are_all_new = highest < tiles.first() && tiles.is_sorted_by(|a, b| a < b);
        let places = if are_all_new {
            let places = self.new_rows(constant, tiles, owner, memory)?;
            let rows = places.iter().map(|(row, _)| row);
            self.copies[constant].extend(tiles.iter().copied().zip(rows));
            places
        } else {
            let load = |&tile| Ok((self.load(constant, tile, owner, memory)?, 0));
            tiles.iter().map(load).collect::<Planned<_>>()?
        };
        self.lists.insert(key, places.clone());
        Ok(places)
    }

    /// The row of a constant on a tile.
    pub fn load(
        &mut self,
        constant: usize,
        tile: u16,
        owner: &Owner,
        memory: &mut Memory,
    ) -> Planned<RowId> {
        match self.copies[constant].binary_search_by_key(&tile, |&(tile, _)| tile) {
            Ok(index) => Ok(self.copies[constant][index].1),
            Err(index) => {
                let row = self.new_rows(constant, &[tile], owner, memory)?.first_row();
                self.copies[constant].insert(index, (tile, row));
                Ok(row)
            }
        }
    }

    fn new_rows(
        &mut self,
        constant: usize,
        tiles: &[u16],
        owner: &Owner,
        memory: &mut Memory,
    ) -> Planned<Places> {
        let new = memory.allocate(
            owner.clone(),
            Content::Constant(constant),
            self.list[constant].len(),
            tiles,
        )?;
        self.leases.push(new.lease);
        Ok(new.places)
    }
}
