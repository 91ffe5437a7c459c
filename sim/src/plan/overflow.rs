//! Why a program does not fit.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Plan;
use super::contents::Held;
use super::rows::RowId;
use crate::text::counted;
use crate::{Fault, FaultKind};

/// The rows to blame for a tile that is too small.
#[derive(Clone, Copy)]
pub(crate) struct Overflow {
    /// The first that finds no room.
    pub first: RowId,
    /// The one that brings the tile's need to its most.
    pub worst: RowId,
}

impl Plan {
    /// The fullest of the tiles that cannot hold their data.
    pub(crate) fn overflowing_tile(&self) -> Option<usize> {
        self.overflowing_tiles()
            .min_by_key(|&tile| Reverse(self.tiles[tile].peak))
    }

    fn overflowing_tiles(&self) -> impl Iterator<Item = usize> {
        (0..self.tiles.len()).filter(|&tile| self.tiles[tile].extent > self.device.tile_bytes())
    }

    /// `None` if the tile can hold its data.
    pub(crate) fn overflow(&self, tile: usize) -> Option<Overflow> {
        let capacity = self.device.tile_bytes();
        let memory = &self.tiles[tile];
        if memory.extent <= capacity {
            return None;
        }
        let mut rows = memory.rows.clone();
        rows.sort_by_key(|&row| self.rows.buffer(row).birth);
        if memory.peak > capacity {
            let needs = self.needs_so_far(&rows);
            let first_over = |bytes: u64| rows.get(needs.partition_point(|&need| need <= bytes));
            return Some(Overflow {
                first: *first_over(capacity)?,
                worst: *first_over(memory.peak - 1).or(rows.last())?,
            });
        }
        let end = |row| u64::from(self.rows[row].address) + self.rows.buffer(row).padded_bytes();
        let first = rows.into_iter().find(|&row| end(row) > capacity)?;
        Some(Overflow {
            first,
            worst: first,
        })
    }

    /// What a tile would need if the program ended after each of its rows, which are in order of birth. A constant
    /// is there from the start, so it adds to the worst moment before it too.
    fn needs_so_far(&self, rows: &[RowId]) -> Vec<u64> {
        let mut deaths = BinaryHeap::new();
        let mut constants = 0_u64;
        let mut live = 0_u64;
        let mut most_live = 0;
        let mut needs = Vec::with_capacity(rows.len());
        for &row in rows {
            let buffer = self.rows.buffer(row);
            while let Some(&Reverse((death, bytes))) = deaths.peek()
                && death <= buffer.birth
            {
                live = live.saturating_sub(bytes);
                deaths.pop();
            }
            if self.rows.is_constant(row) {
                constants = constants.saturating_add(buffer.padded_bytes());
            } else {
                live = live.saturating_add(buffer.padded_bytes());
                deaths.push(Reverse((self.rows[row].death, buffer.padded_bytes())));
            }
            most_live = most_live.max(live);
            needs.push(most_live.saturating_add(constants));
        }
        needs
    }

    /// Why the fullest tile cannot hold its data, or `None` if all can. A plan whose data fit can be run, whatever its
    /// [verdict](Self::verdict).
    pub fn out_of_memory(&self) -> Option<Fault> {
        let number = self.overflowing_tile()?;
        let tile = &self.tiles[number];
        let Overflow { first, worst } = self.overflow(number)?;
        let device = self.device;
        let capacity = device.tile_bytes();
        let is_for_gaps = tile.peak <= capacity;
        let (needed, tick) = if is_for_gaps {
            (tile.extent, self.rows.buffer(first).birth)
        } else {
            (tile.peak, tile.peak_tick)
        };

        let place = self.program.step_info(self.row_step(worst));
        let mut message = format!(
            "out of memory: tile {number} needs {needed} bytes at {place}, but a {device} tile has {capacity}: {} short. `{}` is the first to find no room",
            needed - capacity,
            self.row_name(first)
        );
        if self.row_step(first) != self.row_step(worst) {
            message += &format!(", at {}", self.program.step_info(self.row_step(first)));
        }
        message += ".";
        if is_for_gaps {
            message += &format!(
                " Only {} are live at once; the rest are gaps between values that no layout tried could close.",
                tile.peak
            );
        }
        let live = self.values_of(&self.rows_at(number, tick));
        message += &self.largest(&live);
        message += &self.constants_among(&live);
        if let others @ 1.. = self.overflowing_tiles().count() - 1 {
            message += &format!(
                " {} cannot hold their data either.",
                counted(others, "other tile")
            );
        }
        let tile = Some(number as u16);
        Some(Fault::new(
            FaultKind::OutOfMemory,
            place.position,
            tile,
            place.site,
            message,
        ))
    }

    /// Sentences on the first few values, and the lines that made them.
    fn largest(&self, values: &[Held]) -> String {
        const LISTED: usize = 5;
        let (largest, rest) = values.split_at(values.len().min(LISTED));
        let mut sizes = Vec::new();
        let mut origins = Vec::new();
        for value in largest {
            let name = self.row_name(value.row);
            sizes.push(format!("`{name}` {}", value.bytes));
            origins.extend(
                self.row_site(value.row)
                    .source()
                    .map(|source| format!("`{name}` at {source}")),
            );
        }
        if !rest.is_empty() {
            sizes.push(format!(
                "and {} more with {} in all",
                rest.len(),
                total_bytes(rest)
            ));
        }
        let mut text = format!(" Largest live values, in bytes: {}.", sizes.join(", "));
        if !origins.is_empty() {
            text += &format!(" Where they were made: {}.", origins.join(", "));
        }
        text
    }

    /// A sentence on the constants, if they matter.
    fn constants_among(&self, values: &[Held]) -> String {
        let constants = || {
            values
                .iter()
                .filter(|value| self.rows.is_constant(value.row))
        };
        let total = total_bytes(constants());
        if total <= self.device.tile_bytes() / 4 {
            return String::new();
        }
        format!(
            " {total} bytes are {}: a constant is loaded once and stays for the whole run, on every tile that has a copy.",
            counted(constants().count(), "constant")
        )
    }
}

fn total_bytes<'a>(values: impl IntoIterator<Item = &'a Held>) -> u64 {
    values
        .into_iter()
        .map(|value| value.bytes)
        .fold(0, u64::saturating_add)
}
