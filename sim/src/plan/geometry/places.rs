//! Where a field is on each of its tiles. Rows that were made together are consecutive, so the list is kept as
//! stretches of them, and is usually one.

use std::ops::Range;

use smallvec::SmallVec;

use crate::plan::rows::RowId;

/// A row and a byte in it.
pub(crate) type Place = (RowId, usize);

/// One offset in each of some consecutive rows.
#[derive(Clone, Debug)]
pub(crate) struct Stretch {
    pub rows: Range<RowId>,
    pub byte: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Places(SmallVec<[Stretch; 1]>);

impl Places {
    /// The start of each of these rows.
    pub fn starts(rows: Range<RowId>) -> Self {
        let mut places = Self::default();
        places.push(Stretch { rows, byte: 0 });
        places
    }

    pub fn push(&mut self, next: Stretch) {
        match self.0.last_mut() {
            _ if next.rows.is_empty() => {}
            Some(last) if (last.rows.end, last.byte) == (next.rows.start, next.byte) => {
                last.rows.end = next.rows.end
            }
            _ => self.0.push(next),
        }
    }

    /// There must be one.
    pub fn first_row(&self) -> RowId {
        self.0[0].rows.start
    }

    pub fn stretches(&self) -> &[Stretch] {
        &self.0
    }

    pub fn row_ranges(&self) -> impl Iterator<Item = Range<RowId>> {
        self.0.iter().map(|stretch| stretch.rows.clone())
    }

    pub fn iter(&self) -> impl Iterator<Item = Place> {
        self.0
            .iter()
            .flat_map(|Stretch { rows, byte }| rows.clone().map(|row| (row, *byte)))
    }
}

impl Extend<Place> for Places {
    fn extend<I: IntoIterator<Item = Place>>(&mut self, places: I) {
        places.into_iter().for_each(|(row, byte)| {
            self.push(Stretch {
                rows: row..row + 1,
                byte,
            })
        });
    }
}

impl FromIterator<Place> for Places {
    fn from_iter<I: IntoIterator<Item = Place>>(iter: I) -> Self {
        let mut places = Self::default();
        places.extend(iter);
        places
    }
}
