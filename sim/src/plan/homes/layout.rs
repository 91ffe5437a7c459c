//! The rows that a home needs, so that it holds a value as some view does.

use std::cmp::Reverse;

use crate::plan::geometry::piece::{Dim, Piece, for_each_point};
use crate::plan::geometry::region::{Axis, Region};
use crate::plan::geometry::view::View;
use crate::plan::rows::HOST;

/// Equal rows, which hold the elements of a region one after another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::plan) struct Part {
    pub region: Region,
    /// The tile of each row. On the host, a part is one row.
    pub tiles: Vec<u16>,
}

impl Part {
    pub fn row_length(&self) -> usize {
        self.region.elements() / self.tiles.len()
    }

    pub fn is_on_host(&self) -> bool {
        self.tiles == [HOST]
    }

    /// Whether `next` is simply more rows of this part.
    fn is_followed_by(&self, next: &Self) -> bool {
        let are_runs = self.region.is_run() && next.region.is_run();
        let are_on_tiles = !self.is_on_host() && !next.is_on_host();
        are_runs
            && are_on_tiles
            && self.row_length() == next.row_length()
            && self.region.at + self.region.elements() == next.region.at
    }
}

/// Parts that cover a value exactly once; none if it is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::plan) struct Layout {
    pub parts: Vec<Part>,
}

impl Layout {
    /// A value with one row on each of these tiles.
    pub fn sharded(elements: usize, tiles: &[u16]) -> Self {
        let whole = (elements > 0).then(|| Part {
            region: Region::run(0, elements),
            tiles: tiles.into(),
        });
        Self {
            parts: whole.into_iter().collect(),
        }
    }

    /// Each element is on the tile where the view has it, and in the same order within its row. What the view
    /// repeats gets room of its own.
    pub fn like(view: &View, tile_of: impl Fn(usize) -> u16) -> Self {
        if view.pieces.iter().all(|piece| tile_of(piece.row) == HOST) {
            return Self::sharded(view.pieces.iter().map(Piece::elements).sum(), &[HOST]);
        }
        let mut layout = Self::default();
        for piece in view.coalesced().pieces {
            layout.add(piece, &tile_of);
        }
        layout
    }

    fn add(&mut self, mut piece: Piece, tile_of: &impl Fn(usize) -> u16) {
        // The axes across rows come first, then the repeats, and then those within a row as they lie there.
        piece.dims.sort_by_key(|dim| match dim {
            Dim { row: 1.., .. } => (0, Reverse(dim.at)),
            Dim { byte: 0, .. } => (1, Reverse(dim.at)),
            _ => (2, Reverse(dim.byte)),
        });
        let axes = piece.dims.iter().map(|dim| Axis {
            len: dim.len,
            stride: dim.at,
        });
        let region = Region::new(piece.at, axes);
        if !region.nests() {
            for index in 0..piece.dims[0].len {
                self.add(piece.part(0, index, index + 1), tile_of);
            }
            return;
        }
        let across = &piece.dims[..piece.dims.partition_point(|dim| dim.row != 0)];
        let mut tiles = Vec::new();
        for_each_point(across, piece.origin(), &mut |[_, row, _]| {
            tiles.push(tile_of(row))
        });
        let part = Part { region, tiles };
        match self.parts.last_mut() {
            Some(last) if last.is_followed_by(&part) => {
                last.region = Region::run(
                    last.region.at,
                    last.region.elements() + part.region.elements(),
                );
                last.tiles.extend(part.tiles);
            }
            _ => self.parts.push(part),
        }
    }

    /// Moves the parts that are on the host to the first tile that has any other.
    pub fn leave_nothing_on_host(&mut self) {
        let Some(placed) = self.parts.iter().find(|part| !part.is_on_host()) else {
            return;
        };
        let tile = placed.tiles[0];
        for part in self.parts.iter_mut().filter(|part| part.is_on_host()) {
            part.tiles = vec![tile];
        }
    }
}
