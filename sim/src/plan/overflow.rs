//! Why a program does not fit.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Plan;
use super::contents::Held;
use super::rows::{RowId, Tick};
use crate::text::{counted, grouped, printable};
use crate::{Fault, FaultKind};

impl Plan {
    /// The fullest of the tiles that cannot hold their data.
    pub(crate) fn overflowing_tile(&self) -> Option<usize> {
        self.overflowing_tiles()
            .min_by_key(|&tile| Reverse(self.tiles[tile].peak))
    }

    fn overflowing_tiles(&self) -> impl Iterator<Item = usize> {
        (0..self.tiles.len()).filter(|&tile| self.tiles[tile].extent > self.device.tile_bytes())
    }

    /// The first row that finds no room on a tile, or `None` if that can hold its data.
    pub(crate) fn first_without_room(&self, tile: usize) -> Option<RowId> {
        let capacity = self.device.tile_bytes();
        let memory = &self.tiles[tile];
        if memory.extent <= capacity {
            return None;
        }
        let mut rows = memory.rows.clone();
        rows.sort_by_key(|&row| self.rows.buffer(row).birth);
        if memory.peak > capacity {
            let with_room = self
                .needs_so_far(&rows)
                .partition_point(|&need| need <= capacity);
            return rows.get(with_room).copied();
        }
        let end = |row| u64::from(self.rows[row].address) + self.rows.buffer(row).padded_bytes();
        rows.into_iter().find(|&row| end(row) > capacity)
    }

    /// When a tile is fullest or, if only gaps make it overflow, when it does that.
    pub(crate) fn worst_moment(&self, tile: usize) -> Tick {
        let memory = &self.tiles[tile];
        match self.first_without_room(tile) {
            Some(row) if memory.peak <= self.device.tile_bytes() => self.rows.buffer(row).birth,
            _ => memory.peak_tick,
        }
    }

    /// The value that most deserves the blame for filling a tile. That is the largest at its worst moment, unless one
    /// of at least half its size came when there was no more room.
    pub(crate) fn blamed_value(&self, tile: usize) -> Option<Held> {
        let birth = |row| self.rows.buffer(row).birth;
        let live = self.values_of(&self.rows_at(tile, self.worst_moment(tile)));
        let largest = live.first()?.bytes;
        let full_from = self.first_without_room(tile).map_or(0, birth);
        live.into_iter().max_by_key(|value| {
            let is_late_and_large = birth(value.row) >= full_from && value.bytes >= largest / 2;
            (is_late_and_large, value.bytes, birth(value.row))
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
        let tile = self.overflowing_tile()?;
        let blamed = self.blamed_value(tile)?.row;
        let place = self.program.step_info(self.responsible_step(blamed));
        let live = self.values_of(&self.rows_at(tile, self.worst_moment(tile)));
        let mut lines = vec![
            self.shortage(tile),
            format!("The chief cause is {}, in {place}.", self.row_name(blamed)),
        ];
        lines.extend(self.largest(&live));
        lines.extend(self.remarks(tile, &live));
        let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
        Some(Fault::new(
            FaultKind::OutOfMemory,
            place.position,
            Some(tile as u16),
            place.site,
            lines.join("\n"),
        ))
    }

    fn shortage(&self, tile: usize) -> String {
        let (memory, capacity) = (&self.tiles[tile], self.device.tile_bytes());
        let needed = if memory.peak > capacity {
            memory.peak
        } else {
            memory.extent
        };
        format!(
            "out of memory: tile {tile} needs {} bytes, but a {} tile has {}, so it is {} short.",
            grouped(needed),
            self.device,
            grouped(capacity),
            grouped(needed - capacity)
        )
    }

    /// A table of the first few values.
    fn largest(&self, values: &[Held]) -> Vec<String> {
        const LISTED: usize = 5;
        let (largest, rest) = values.split_at(values.len().min(LISTED));
        let line = |bytes, what: String| format!("  {:>13}  {what}", grouped(bytes));
        let mut lines = vec![format!("  {:>13}  value", "bytes")];
        for value in largest {
            let source = self
                .row_site(value.row)
                .source()
                .map(|source| format!(" at {source}"));
            lines.push(line(
                value.bytes,
                self.row_name(value.row) + &source.unwrap_or_default(),
            ));
        }
        if !rest.is_empty() {
            lines.push(line(
                total_bytes(rest),
                format!("and {}", counted(rest.len(), "other")),
            ));
        }
        lines
    }

    /// Sentences on whatever else matters to a tile that overflows with these values.
    fn remarks(&self, tile: usize, live: &[Held]) -> Vec<String> {
        let (peak, capacity) = (self.tiles[tile].peak, self.device.tile_bytes());
        let mut remarks = Vec::new();
        if let Some(first) = self.first_without_room(tile)
            && self
                .blamed_value(tile)
                .map(|blamed| self.responsible_step(blamed.row))
                != Some(self.responsible_step(first))
        {
            let step = self.program.step_info(self.responsible_step(first));
            remarks.push(format!(
                "Room first runs out for {}, at {step}.",
                self.row_name(first)
            ));
        }
        if peak <= capacity {
            remarks.push(format!(
                "Only {} bytes are live at once. The rest are gaps between values, which no layout that was tried could close.",
                grouped(peak)
            ));
        }
        let constants = || live.iter().filter(|value| self.rows.is_constant(value.row));
        if total_bytes(constants()) > capacity / 4 {
            remarks.push(format!(
                "{} bytes are {}. A constant is loaded once and stays for the whole run, on every tile that has a copy.",
                grouped(total_bytes(constants())),
                counted(constants().count(), "constant")
            ));
        }
        if let others @ 2.. = self.overflowing_tiles().count() {
            remarks.push(format!(
                "{} cannot hold their data either.",
                counted(others - 1, "other tile")
            ));
        }
        remarks
    }
}

fn total_bytes<'a>(values: impl IntoIterator<Item = &'a Held>) -> u64 {
    values
        .into_iter()
        .map(|value| value.bytes)
        .fold(0, u64::saturating_add)
}
