//! Why a program does not fit.

use std::cmp::Reverse;

use super::Plan;
use super::rows::{Owner, RowId};
use crate::text::counted;
use crate::{Fault, FaultKind, Site};

impl Plan {
    /// What reports call the contents of a row.
    pub(crate) fn row_name(&self, row: RowId) -> String {
        match &self.rows.buffer(row).owner {
            Owner::Value(value) => self.program.name(*value).to_owned(),
            Owner::CopyOf(value) => format!("{} (copy)", self.program.name(*value)),
            Owner::Field(name) => format!("{name} (field)"),
        }
    }

    /// That of the step that made a row.
    pub(crate) fn row_site(&self, row: RowId) -> Site {
        let step = self.rows.ticks.get(self.rows.buffer(row).birth as usize);
        step.map(|&step| self.program.site(step))
            .unwrap_or_default()
    }

    /// A sentence on the source lines of these rows, if any is known.
    fn origins(&self, rows: &[RowId]) -> String {
        let origin = |&row: &RowId| {
            Some(format!(
                "`{}` at {}",
                self.row_name(row),
                self.row_site(row).source()?
            ))
        };
        let origins: Vec<_> = rows.iter().filter_map(origin).collect();
        if origins.is_empty() {
            return String::new();
        }
        format!(" Where they were made: {}.", origins.join(", "))
    }

    /// The rows that a tile holds at its peak, largest first.
    pub(crate) fn rows_at_peak(&self, tile: usize) -> Vec<RowId> {
        let memory = &self.tiles[tile];
        let is_live = |&row: &RowId| self.rows.lifetime(row).contains(&memory.peak_tick);
        let mut live: Vec<_> = memory.rows.iter().copied().filter(is_live).collect();
        live.sort_by_key(|&row| Reverse(self.rows.buffer(row).bytes));
        live
    }

    /// Why the fullest tile cannot hold its data, or `None` if the program fits.
    pub fn out_of_memory(&self) -> Option<Fault> {
        const LISTED: usize = 5;
        let capacity = self.device.tile_bytes();
        let full = || {
            self.tiles
                .iter()
                .enumerate()
                .filter(|(_, tile)| tile.extent > capacity)
        };
        let (number, tile) = full().min_by_key(|(_, tile)| Reverse(tile.peak))?;
        let step = self.rows.ticks[tile.peak_tick as usize];
        let needed = if tile.peak > capacity {
            tile.peak
        } else {
            tile.extent
        };
        let device = self.device;
        let place = self.program.step_info(step);
        let mut message = format!(
            "out of memory: tile {number} needs {needed} bytes at {place}, but a {device} tile has {capacity}: {} short.",
            needed - capacity
        );
        if tile.peak <= capacity {
            message += &format!(
                " Only {} are live at once; the rest are gaps between values that no layout tried could close.",
                tile.peak
            );
        }

        let live = self.rows_at_peak(number);
        let bytes = |rows: &[RowId]| {
            rows.iter().fold(0_u64, |sum, &row| {
                sum.saturating_add(self.rows.buffer(row).padded_bytes())
            })
        };
        let (largest, rest) = live.split_at(live.len().min(LISTED));
        let origins = self.origins(largest);
        let largest: Vec<_> = largest
            .iter()
            .map(|&row| format!("`{}` {}", self.row_name(row), bytes(&[row])))
            .collect();
        message += &format!(" Largest live values, in bytes: {}", largest.join(", "));
        message += &if rest.is_empty() {
            ".".into()
        } else {
            format!(", and {} more with {} in all.", rest.len(), bytes(rest))
        };
        message += &origins;
        let constants: Vec<_> = live
            .into_iter()
            .filter(|&row| self.rows.is_constant(row))
            .collect();
        if bytes(&constants) > capacity / 4 {
            let count = counted(constants.len(), "constant");
            let total = bytes(&constants);
            message += &format!(
                " {total} bytes are {count}: a constant is loaded once and stays for the whole run, on every tile that has a copy."
            );
        }
        if let others @ 1.. = full().count() - 1 {
            message += &format!(
                " {} cannot hold their data either.",
                counted(others, "other tile")
            );
        }
        Some(Fault {
            kind: FaultKind::OutOfMemory,
            step: self.program.position(step),
            tile: Some(number as u16),
            site: place.site,
            message,
        })
    }
}
