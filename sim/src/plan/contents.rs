//! What a tile holds, value by value.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::Plan;
use super::rows::{Content, Owner, RowId, Tick};
use crate::Site;
use crate::program::{StepId, ValueId};

/// The rows of one value that a tile holds at one time.
pub(crate) struct Held {
    /// The first of them.
    pub row: RowId,
    pub rows: u64,
    /// With padding.
    pub bytes: u64,
}

impl Plan {
    /// What reports call the contents of a row.
    pub(crate) fn row_name(&self, row: RowId) -> String {
        let name = |value| self.program.shown_name(value).unwrap_or("an unnamed value");
        match &self.rows.buffer(row).owner {
            Owner::Value(value) => name(*value).to_owned(),
            Owner::CopyOf(value) => format!("{} (copy)", name(*value)),
            Owner::Field(name) => format!("{name} (field)"),
        }
    }

    /// The step that made a row.
    pub(crate) fn row_step(&self, row: RowId) -> StepId {
        let step = self.rows.ticks.get(self.rows.buffer(row).birth as usize);
        step.copied().unwrap_or_default()
    }

    /// The step that a row is there for. No step makes a resident value, so that has the first to use it.
    pub(crate) fn responsible_step(&self, row: RowId) -> StepId {
        let buffer = self.rows.buffer(row);
        let first_user = match (&buffer.content, &buffer.owner) {
            (Content::Resident, Owner::Value(value)) => self.first_users().get(value).copied(),
            _ => None,
        };
        first_user.unwrap_or_else(|| self.row_step(row))
    }

    fn first_users(&self) -> &FxHashMap<ValueId, StepId> {
        self.first_users.get_or_init(|| {
            let last_first = self.program.main.steps.iter().rev();
            last_first
                .flat_map(|step| step.inputs.iter().map(|&input| (input, step.id)))
                .collect()
        })
    }

    pub(crate) fn row_site(&self, row: RowId) -> Site {
        self.program.site(self.responsible_step(row))
    }

    /// Largest first.
    pub(crate) fn rows_at(&self, tile: usize, tick: Tick) -> Vec<RowId> {
        let is_live = |&row: &RowId| self.rows.lifetime(row).contains(&tick);
        let all = self.tiles[tile].rows.iter().copied();
        let mut live: Vec<_> = all.filter(is_live).collect();
        live.sort_by_key(|&row| Reverse(self.rows.buffer(row).bytes));
        live
    }

    /// The values that these rows of one tile belong to, largest first.
    pub(crate) fn values_of(&self, rows: &[RowId]) -> Vec<Held> {
        let mut values: Vec<Held> = Vec::new();
        let mut indices = FxHashMap::default();
        for &row in rows {
            let buffer = self.rows.buffer(row);
            let key = (&buffer.owner, self.row_step(row));
            let index = *indices.entry(key).or_insert(values.len());
            if index == values.len() {
                values.push(Held {
                    row,
                    rows: 0,
                    bytes: 0,
                });
            }
            let value = &mut values[index];
            value.rows += 1;
            value.bytes = value.bytes.saturating_add(buffer.padded_bytes());
        }
        values.sort_by_key(|value| Reverse(value.bytes));
        values
    }
}
