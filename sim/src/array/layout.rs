//! How an array is cut into blocks, one for each tile.

use crate::program::Tiles;

/// With fewer elements than this, a vertex spends most of its time starting.
const LEAST_BLOCK: usize = 64;
/// To cut rows costs a further exchange whenever they are folded, which is worth about this many elements.
const COST_OF_CUTTING_ROWS: usize = 256;
/// Rows are cut at whole 64-bit vectors of any type.
pub(super) const VECTOR: usize = 8;

/// A matrix in equal blocks. Those at its lower and right edges are padded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Grid {
    pub matrix: [usize; 2],
    pub block: [usize; 2],
}

/// The elements of a non-empty shape as a matrix: its last axis, and all the others.
pub(super) fn as_matrix(shape: &[usize]) -> [usize; 2] {
    let columns = shape
        .iter()
        .rfind(|&&length| length > 1)
        .map_or(1, |&length| length);
    [shape.iter().product::<usize>() / columns, columns]
}

/// The width of each of about this many parts of a row.
pub(super) fn width(columns: usize, parts: usize) -> usize {
    columns
        .div_ceil(parts)
        .next_multiple_of(VECTOR)
        .min(columns)
}

impl Grid {
    /// The smallest blocks that these many tiles allow, of whole rows unless cutting them gains enough.
    pub fn spread(matrix: [usize; 2], tiles: usize) -> Self {
        let [rows, columns] = matrix;
        let cut_in = |parts: usize| {
            let width = width(columns, parts);
            let height = rows.div_ceil(tiles / columns.div_ceil(width));
            Self::at_least(matrix, [height, width])
        };
        let cost = |grid: &Self| {
            let is_cut = grid.block[1] < columns;
            // A padded edge has to be sent, and makes the plan of every move longer.
            let is_ragged = !columns.is_multiple_of(grid.block[1]);
            let elements = grid.block_elements();
            elements
                + usize::from(is_cut) * COST_OF_CUTTING_ROWS
                + usize::from(is_ragged) * elements / 16
        };
        let most_parts = (columns / LEAST_BLOCK).clamp(1, tiles);
        (1..=most_parts)
            .map(cut_in)
            .min_by_key(cost)
            .unwrap_or(Self {
                matrix,
                block: matrix,
            })
    }

    /// Tall blocks, for folding the rows into one.
    pub fn upright(matrix: [usize; 2], tiles: usize) -> Self {
        const LEAST_HEIGHT: usize = 16;
        let [rows, columns] = matrix;
        let parts = tiles.min(columns.div_ceil(LEAST_BLOCK.div_ceil(rows)));
        let width = width(columns, parts);
        let height = rows.div_ceil(tiles / columns.div_ceil(width));
        Self::at_least(matrix, [height.max(LEAST_HEIGHT), width])
    }

    /// Blocks that are each one run of the elements in C order, and line up with the rows if they can.
    pub fn in_runs(matrix: [usize; 2], tiles: usize) -> Self {
        let [rows, columns] = matrix;
        let elements = rows * columns;
        let even = width(elements, tiles).max(LEAST_BLOCK).min(elements);
        let cuts_evenly = |&parts: &usize| columns.is_multiple_of(parts * VECTOR);
        let parts = (2..=columns / even)
            .rfind(cuts_evenly)
            .filter(|parts| parts * rows <= tiles);
        let lined_up = match parts {
            Some(parts) => columns / parts,
            None => Self::at_least(matrix, [rows.div_ceil(tiles), columns]).block_elements(),
        };
        let run = if lined_up <= 2 * even + COST_OF_CUTTING_ROWS {
            lined_up
        } else {
            even
        };
        Self {
            matrix: [1, elements],
            block: [1, run],
        }
    }

    /// Makes a block taller until it is worth a vertex. If its rows are odd, an even height keeps words whole.
    fn at_least(matrix: [usize; 2], [height, width]: [usize; 2]) -> Self {
        let mut height = height.max(LEAST_BLOCK.div_ceil(width));
        if width < LEAST_BLOCK {
            height = height.next_multiple_of(4);
        }
        Self {
            matrix,
            block: [height.min(matrix[0]), width],
        }
    }

    /// The number of blocks down and across.
    pub fn counts(self) -> [usize; 2] {
        [0, 1].map(|axis| self.matrix[axis].div_ceil(self.block[axis]))
    }

    pub fn blocks(self) -> usize {
        self.counts().iter().product()
    }

    pub fn block_elements(self) -> usize {
        self.block[0] * self.block[1]
    }

    pub fn padded(self) -> [usize; 2] {
        [0, 1].map(|axis| self.counts()[axis] * self.block[axis])
    }

    /// The number of a block along one axis. Blocks go in C order.
    pub fn position(self, block: usize, axis: usize) -> usize {
        let across = self.counts()[1];
        [block / across, block % across][axis]
    }

    /// The same cuts of a matrix that has only `length` along one axis, where it is not cut.
    pub fn thinned(mut self, axis: usize, length: usize) -> Self {
        self.matrix[axis] = length;
        self.block[axis] = length;
        self
    }

    /// The same blocks, with the same elements taken as another matrix, if they are boxes in that too.
    pub fn seen_as(self, matrix: [usize; 2]) -> Option<Self> {
        if matrix == self.matrix {
            return Some(self);
        }
        let [rows, columns] = self.matrix;
        let [height, width] = self.block;
        let are_runs =
            width == columns || height == 1 && (rows == 1 || columns.is_multiple_of(width));
        let run = self.block_elements();
        let block = match matrix {
            _ if !are_runs => return None,
            [_, columns] if run.is_multiple_of(columns) => [run / columns, columns],
            [rows, columns] if rows == 1 || columns.is_multiple_of(run) => [1, run],
            _ => return None,
        };
        Some(Self { matrix, block })
    }
}

/// A grid, and the tile of each of its blocks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    pub grid: Grid,
    pub tiles: Tiles,
}

impl Layout {
    pub fn seen_as(&self, matrix: [usize; 2]) -> Option<Self> {
        Some(self.with_grid(self.grid.seen_as(matrix)?))
    }

    /// Another grid of as many blocks, on the same tiles.
    pub fn with_grid(&self, grid: Grid) -> Self {
        Self {
            grid,
            tiles: self.tiles.clone(),
        }
    }

    /// Whether its fullest tile has little more than it would in this grid, so that to move would not pay.
    pub fn is_as_good_as(&self, fresh: Grid) -> bool {
        let mut tiles = self.tiles.to_vec();
        tiles.sort_unstable();
        let most_blocks = tiles
            .chunk_by(|a, b| a == b)
            .map(<[u16]>::len)
            .max()
            .unwrap_or(1);
        let load = most_blocks * self.grid.block_elements().max(LEAST_BLOCK);
        2 * load <= 3 * (fresh.block_elements() + COST_OF_CUTTING_ROWS)
    }
}
