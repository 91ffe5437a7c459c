//! Gathers and scatters of rows. An exchange cannot depend on an index, so the table stays spread and the indices
//! travel: each tile sees them, and works on the rows that it has.

use super::Arrays;
use super::folds::folded_as;
use super::layout::{self, Grid, Layout};
use super::placer::{as_field, is_float};
use super::views::{inverse, leading};
use crate::error::ensure;
use crate::host::element_size;
use crate::program::Tiles;
use crate::vertex::builtin::arrays::fold::Reducer;
use crate::vertex::builtin::arrays::lookup::Share;
use crate::vertex::{BinaryOp, ScatterOp};
use crate::{DataType, Result, TensorType, ValueId};

/// A tile takes only as many indices at a time as need this share of its memory, with their rows.
const WORKING_SHARE: usize = 8;
/// About what the exchanges and vertices of one more round take before their bytes.
const ROUND_CYCLES: usize = 1000;

/// A way to share out the work on a table: its grid, and the number of copies, which each get some of the indices.
#[derive(Clone)]
struct Sharing {
    grid: Grid,
    copies: usize,
    /// The tiles, if the table is in this grid already.
    tiles: Option<Tiles>,
}

/// What is to be done with a table.
#[derive(Clone, Copy)]
struct Job {
    dtype: DataType,
    indices: usize,
    updates: bool,
    working_bytes: usize,
    /// A block that is larger than this crowds its tile.
    block_bytes: usize,
}

impl Job {
    /// What each tile does in one round.
    fn share(self, sharing: &Sharing) -> Share {
        let block = sharing.grid.block;
        let at_once = self.working_bytes / (size_of::<i32>() + block[1] * element_size(self.dtype));
        let own = self.indices.div_ceil(sharing.copies);
        let rounds = own.div_ceil(at_once.max(1));
        Share {
            dtype: as_field(self.dtype),
            layers: 1,
            block,
            indices: own.div_ceil(rounds),
        }
    }

    /// A block that crowds its tile comes first, and then the cycles.
    fn price(self, sharing: &Sharing) -> [usize; 2] {
        let share = self.share(sharing);
        let size = element_size(self.dtype);
        let block_bytes = sharing.grid.block_elements() * size;
        let row_words = (share.block[1] * size).div_ceil(4);
        let work = match (self.updates, sharing.grid.counts()[0]) {
            (true, _) => share.update_cycles() + share.indices * row_words,
            (false, 1) => share.lookup_cycles(),
            (false, _) => share.lookup_cycles() + ROUND_CYCLES + 2 * share.indices * row_words,
        };
        let rounds = self.indices.div_ceil(sharing.copies * share.indices);
        let moving = if sharing.tiles.is_some() {
            0
        } else {
            block_bytes / 4
        };
        [
            block_bytes.saturating_sub(self.block_bytes),
            moving + rounds * (ROUND_CYCLES + share.indices + work),
        ]
    }

    /// Rows in 1, 2, 4... parts, on as many tiles as there are or on one, in 1, 2, 4... copies.
    fn choices(self, matrix: [usize; 2], tiles: usize) -> Vec<Sharing> {
        let doubling = |most: usize| (0..=most.max(1).ilog2()).map(|power| 1 << power);
        let mut choices = Vec::new();
        for copies in doubling(if self.updates {
            1
        } else {
            tiles.min(self.indices / 16)
        }) {
            for parts in doubling(tiles / copies).chain([tiles / copies]) {
                let width = layout::width(matrix[1], parts);
                let down = tiles / copies / matrix[1].div_ceil(width);
                for height in [matrix[0], matrix[0].div_ceil(down)] {
                    choices.push(Sharing {
                        grid: Grid {
                            matrix,
                            block: [height, width],
                        },
                        copies,
                        tiles: None,
                    });
                }
            }
        }
        choices
    }
}

impl Arrays<'_> {
    /// Checks a table and its indices, and returns the type of the rows that those name.
    fn picked_type(&self, table: ValueId, indices: ValueId) -> Result<TensorType> {
        let table = self.with_axis(table, 0)?;
        let indices = self.checked(indices)?;
        ensure!(
            !is_float(indices.dtype) && indices.dtype != DataType::Bool,
            "indices must be integers, not {indices}"
        );
        ensure!(
            i32::try_from(table.shape[0]).is_ok(),
            "{table} has too many rows for 32-bit indices"
        );
        Ok(table.with_shape(&[indices.shape(), &table.shape[1..]].concat()))
    }

    /// Indices as `int32`, in which a negative one counts from the end.
    fn wrapped(&mut self, indices: ValueId, length: usize) -> Result<ValueId> {
        if self.dtype(indices) == DataType::Uint32 {
            let within = self.with(BinaryOp::Min, indices, i32::MAX)?;
            return self.cast(within, DataType::Int32);
        }
        let indices = self.cast(indices, DataType::Int32)?;
        let is_negative = self.with(BinaryOp::Lt, indices, 0)?;
        let from_end = self.with(BinaryOp::Add, indices, length as f64)?;
        self.select(is_negative, from_end, indices)
    }

    /// `table[indices]`. As in JAX, a negative index counts from the end, and one out of range takes the nearest row.
    pub fn take(&mut self, table: ValueId, indices: ValueId) -> Result<ValueId> {
        let picked = self.picked_type(table, indices)?;
        let length = self.shape(table)[0];
        ensure!(
            length > 0 || picked.elements() == 0,
            "cannot take rows from a table that has none"
        );
        let indices = self.wrapped(indices, length)?;
        let indices = self.clamp(indices, 0, length as f64 - 1.0)?;
        self.look_up(table, indices)
    }

    /// The table with `updates` in the rows that `indices` name. As in JAX, a negative index counts from the end, and
    /// one out of range is passed over. The updates broadcast.
    pub fn scatter(
        &mut self,
        op: ScatterOp,
        table: ValueId,
        indices: ValueId,
        updates: ValueId,
    ) -> Result<ValueId> {
        let picked = self.picked_type(table, indices)?;
        let given = self.checked(updates)?;
        ensure!(
            given.dtype == picked.dtype,
            "cannot update {picked} with {given}: cast one of them"
        );
        let updates = self.broadcast_to(updates, &picked.shape)?;
        let indices = self.wrapped(indices, self.shape(table)[0])?;
        let Some(fold) = Reducer::of_scatter(op) else {
            return self.write(None, table, indices, updates);
        };
        let table = self.cast(table, folded_as(picked.dtype))?;
        let updates = self.cast(updates, folded_as(picked.dtype))?;
        let table = self.write(Some(fold), table, indices, updates)?;
        self.cast(table, picked.dtype)
    }

    /// The quickest way to share a table out, its layout, and what each tile does in a round.
    fn share_out(
        &mut self,
        table: ValueId,
        indices: usize,
        updates: bool,
    ) -> Result<(Layout, Share)> {
        let length = self.shape(table)[0];
        let matrix = [length, self.elements(table) / length];
        let working_bytes = self.placer.device.tile_bytes() as usize / WORKING_SHARE;
        let even_bytes = self.builder.ty(table).bytes() / self.tile_count();
        let block_bytes = working_bytes.max(even_bytes + even_bytes / 4);
        let job = Job {
            dtype: self.dtype(table),
            indices,
            updates,
            working_bytes,
            block_bytes,
        };
        let mut choices = job.choices(matrix, self.tile_count());
        for layout in self
            .layouts(table)?
            .iter()
            .filter_map(|layout| layout.seen_as(matrix))
        {
            if layout.is_as_good_as(Grid::spread(matrix, self.tile_count())) {
                choices.push(Sharing {
                    grid: layout.grid,
                    copies: 1,
                    tiles: Some(layout.tiles),
                });
            }
        }
        choices.sort_by_cached_key(|sharing| job.price(sharing));
        let best = choices.swap_remove(0);
        let share = job.share(&best);
        let tiles = best
            .tiles
            .unwrap_or_else(|| self.placer.take_tiles(best.copies * best.grid.blocks()));
        Ok((
            Layout {
                grid: best.grid,
                tiles,
            },
            share,
        ))
    }

    /// The number of each tile's first row.
    fn firsts(&mut self, Layout { grid, tiles }: &Layout) -> Result<ValueId> {
        self.one_each(DataType::Int32, tiles, |index| {
            grid.position(index % grid.blocks(), 0) * grid.block[0]
        })
    }

    /// The rows that `int32` indices name, which must be in range.
    fn look_up(&mut self, table: ValueId, indices: ValueId) -> Result<ValueId> {
        let picked = self.picked_type(table, indices)?;
        if picked.elements() == 0 {
            return self.zeros(picked.dtype, &picked.shape);
        }
        let count = self.elements(indices);
        let indices = self.reshape(indices, &[count])?;
        let (layout, share) = self.share_out(table, count, false)?;
        let grid = layout.grid;
        let blocks = grid.blocks();
        let copies = layout.tiles.len() / blocks;
        let rows = match copies {
            1 => self.rows(table, &layout)?,
            _ => self.deal(table, grid, &layout.tiles, |index| index % blocks)?,
        };
        let firsts = self.firsts(&layout)?;

        let [down, across] = grid.counts();
        let at_once = copies * share.indices;
        let mut rounds = Vec::new();
        for first in (0..count).step_by(at_once) {
            let end = count.min(first + at_once);
            let some = self.part(indices, 0, first..end)?;
            let some = self.lengthened(some, 0, at_once)?;
            let in_copies = Grid {
                matrix: [1, at_once],
                block: [1, share.indices],
            };
            let some = self.deal(some, in_copies, &layout.tiles, |index| index / blocks)?;
            let found = self.run(
                share.lookup_equation()?,
                &layout.tiles,
                &[rows, some, firsts],
            )?;

            // One tile of those down the table has each row, and the others have left zeros.
            let found =
                self.reshape(found, &[copies, down, across, share.indices, grid.block[1]])?;
            let found = self.transpose(found, &[1, 0, 3, 2, 4])?;
            let found = self.reshape(found, &[down, at_once, grid.padded()[1]])?;
            let found = self.part(found, 1, 0..end - first)?;
            let found = self.part(found, 2, 0..grid.matrix[1])?;
            let found = self.reshape(found, &[down, (end - first) * grid.matrix[1]])?;
            rounds.push(self.fold(Reducer::Bits, found, 0, picked.dtype)?);
        }
        let all = self.concatenate(&rounds, 1)?;
        self.reshape(all, &picked.shape)
    }

    /// Replaces the rows that `int32` indices name, or folds the updates into them.
    fn write(
        &mut self,
        fold: Option<Reducer>,
        table: ValueId,
        indices: ValueId,
        updates: ValueId,
    ) -> Result<ValueId> {
        let ty = self.checked(table)?;
        let count = self.elements(indices);
        if ty.elements() == 0 || count == 0 {
            return Ok(table);
        }
        let (layout, most) = self.share_out(table, count, true)?;
        let grid = layout.grid;
        let indices = self.reshape(indices, &[count])?;
        let updates = self.reshape(updates, &[count, grid.matrix[1]])?;
        let mut rows = self.rows(table, &layout)?;
        let firsts = self.firsts(&layout)?;
        for first in (0..count).step_by(most.indices) {
            let round = first..count.min(first + most.indices);
            let share = Share {
                indices: round.len(),
                ..most
            };
            let whole = [1, round.len()];
            let some = self.part(indices, 0, round.clone())?;
            let some = self.deal(
                some,
                Grid {
                    matrix: whole,
                    block: whole,
                },
                &layout.tiles,
                |_| 0,
            )?;
            let new = self.part(updates, 0, round)?;
            let new = self.deal(
                new,
                grid.thinned(0, share.indices),
                &layout.tiles,
                |block| grid.position(block, 1),
            )?;
            rows = self.run(
                share.update_equation(fold)?,
                &layout.tiles,
                &[rows, some, firsts, new],
            )?;
        }
        let rows = self.bitcast(rows, ty.dtype)?;
        self.array_of(rows, &layout, &ty.shape)
    }

    /// The indices of a window of `size` along an axis of `length`. It starts at `start`, or as near as it can.
    fn window(&mut self, start: ValueId, size: usize, length: usize) -> Result<ValueId> {
        let ty = self.checked(start)?;
        ensure!(
            ty.elements() == 1 && !is_float(ty.dtype),
            "a start must be one integer, not {ty}"
        );
        ensure!(
            size <= length,
            "a window of {size} does not fit in an axis of {length}"
        );
        let start = self.reshape(start, &[])?;
        let start = self.cast(start, folded_as(ty.dtype))?;
        let start = self.clamp(start, 0, (length - size) as f64)?;
        let start = self.cast(start, DataType::Int32)?;
        if size == 1 {
            return self.reshape(start, &[1]);
        }
        let offsets = self.iota(DataType::Int32, size)?;
        self.binary(BinaryOp::Add, offsets, start)
    }

    fn look_up_along(&mut self, x: ValueId, axis: usize, indices: ValueId) -> Result<ValueId> {
        let order = leading(axis, self.shape(x).len());
        let table = self.transpose(x, &order)?;
        let rows = self.look_up(table, indices)?;
        self.transpose(rows, &inverse(&order))
    }

    /// The box of `shape` whose corner is at `starts`, a scalar for each axis. As in JAX's `lax`, a box that would
    /// stick out is moved back in.
    pub fn dynamic_slice(
        &mut self,
        mut x: ValueId,
        starts: &[ValueId],
        shape: &[usize],
    ) -> Result<ValueId> {
        let ty = self.checked(x)?;
        let rank = ty.shape.len();
        ensure!(
            starts.len() == rank && shape.len() == rank,
            "{ty} needs a start and a length for each axis"
        );
        for axis in (0..rank).filter(|&axis| shape[axis] != ty.shape[axis]) {
            let indices = self.window(starts[axis], shape[axis], ty.shape[axis])?;
            x = self.look_up_along(x, axis, indices)?;
        }
        Ok(x)
    }

    /// `x` with `update` in such a box.
    pub fn dynamic_update_slice(
        &mut self,
        x: ValueId,
        update: ValueId,
        starts: &[ValueId],
    ) -> Result<ValueId> {
        let (ty, new) = (self.checked(x)?, self.checked(update)?);
        let rank = ty.shape.len();
        ensure!(
            new.dtype == ty.dtype && new.shape.len() == rank,
            "cannot update {ty} with {new}"
        );
        ensure!(starts.len() == rank, "{ty} needs a start for each axis");
        let mut narrower = (0..rank).filter(|&axis| new.shape[axis] != ty.shape[axis]);
        let Some(axis) = narrower.next() else {
            return Ok(update);
        };
        let indices = self.window(starts[axis], new.shape[axis], ty.shape[axis])?;
        let mut layers = update;
        if narrower.next().is_some() {
            let old = self.look_up_along(x, axis, indices)?;
            layers = self.dynamic_update_slice(old, update, starts)?;
        }
        let order = leading(axis, rank);
        let table = self.transpose(x, &order)?;
        let layers = self.transpose(layers, &order)?;
        let table = self.write(None, table, indices, layers)?;
        self.transpose(table, &inverse(&order))
    }

    /// Reverses an axis. Each tile reverses its block, and a view takes the blocks from last to first.
    pub fn reverse(&mut self, x: ValueId, axis: usize) -> Result<ValueId> {
        let ty = self.with_axis(x, axis)?;
        let length = ty.shape[axis];
        if ty.elements() == 0 || length == 1 {
            return Ok(x);
        }
        let order = leading(axis, ty.shape.len());
        let table = self.transpose(x, &order)?;
        let layout = self.fresh_layout([length, ty.elements() / length]);
        let grid = layout.grid;
        let [height, _] = grid.block;
        let [down, across] = grid.counts();

        // With the padding in front, it ends up behind, where the grid has it.
        let matrix = self.reshape(table, &grid.matrix)?;
        let margin = self.part(matrix, 0, 0..down * height - length)?;
        let matrix = self.concatenate(&[margin, matrix], 0)?;
        let padded = Grid {
            matrix: [down * height, grid.matrix[1]],
            ..grid
        };
        let opposite = |block| (down - 1 - block / across) * across + block % across;
        let mut rows = self.deal(matrix, padded, &layout.tiles, opposite)?;
        if height > 1 {
            let upwards = self.iota(DataType::Int32, height)?;
            let last = self.like(upwards, height as f64 - 1.0)?;
            let downwards = self.binary(BinaryOp::Sub, last, upwards)?;
            let whole = [1, height];
            let indices = self.deal(
                downwards,
                Grid {
                    matrix: whole,
                    block: whole,
                },
                &layout.tiles,
                |_| 0,
            )?;
            let firsts = self.one_each(DataType::Int32, &layout.tiles, |_| 0)?;
            let share = Share {
                dtype: as_field(ty.dtype),
                layers: 1,
                block: grid.block,
                indices: height,
            };
            rows = self.run(
                share.lookup_equation()?,
                &layout.tiles,
                &[rows, indices, firsts],
            )?;
            rows = self.bitcast(rows, ty.dtype)?;
        }
        let table = self.array_of(rows, &layout, &self.shape(table))?;
        self.transpose(table, &inverse(&order))
    }
}
