//! Gathers and scatters of rows. An exchange cannot depend on an index, so the table stays spread and the indices
//! travel: each tile sees them, and works on the rows that it has.

use super::array::{Array, Blocks, Storage};
use super::bands::{Band, Banded, Outcome};
use super::chip::Layout;
use super::cut::{Aligned, Cut, lengths};
use super::fresh::{LAST_AXIS_STEP, Request};
use super::maps::stacked_copies;
use super::sequences::combining;
use super::steps::as_field;
use super::{EXCHANGE_CYCLES, Placer, cycles_to_move};
use crate::compiler::ir::{Fused, View};
use crate::compiler::shapes::{elements, unsigned_like, with_length};
use crate::host::element_size;
use crate::program::{Annotation, Cause, Digit, Tiles};
use crate::vertex::builtin::arrays::fold::Reducer;
use crate::vertex::builtin::arrays::lookup::Share;
use crate::vertex::builtin::map::{ElementOp, Expression, Reduction, Term};
use crate::{DataType, Error, Result};

/// A tile takes only as many indices at a time as need this share of its memory, with their rows.
const WORKING_SHARE: usize = 8;
/// About what the exchanges and vertices of one more round take before their bytes.
const ROUND_CYCLES: usize = 3 * EXCHANGE_CYCLES;
/// A further copy of a table is worth making only for so many indices.
const LEAST_INDICES: usize = 16;

/// A way to share out the work on a table.
#[derive(Clone)]
struct TableCut {
    /// Any copies that it makes each get some of the indices.
    cut: Cut,
    row_axis: usize,
    /// If the table is in this cut already.
    tiles: Option<Tiles>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Take,
    Replace,
    Reduce,
}

/// The number of indices for each layer of a table.
fn count_of(indices: &Array) -> usize {
    indices.shape()[indices.shape().len() - 1]
}

/// A sharing that has been chosen.
struct TableWork {
    table: Layout,
    row_axis: usize,
    /// What each tile does in one round.
    share: Share,
}

impl TableCut {
    /// The layout that a table has, if each of its blocks has a run of rows.
    fn as_it_lies(table: &Array, is_batched: bool) -> Option<Self> {
        let found = table.found()?;
        let Aligned { cut, runs } = found.cut.aligned(table.shape())?;
        let row_axis = runs[1].start;
        let mut of_rows = cut.inner.iter().filter(|digit| digit.is_along(row_axis));
        let has_a_run = runs[1].len() == 1 && of_rows.all(|digit| digit.stride == 1);
        let has_layers_apart = !is_batched || cut.inner.is_sorted_by_key(|digit| digit.axis);
        (has_a_run && has_layers_apart).then(|| Self {
            cut,
            row_axis,
            tiles: Some(found.blocks.layout.tiles.clone()),
        })
    }

    /// A block as the vertex sees it.
    fn share(&self, dtype: DataType, is_batched: bool) -> Share {
        let (layers, rest) = self
            .cut
            .inner
            .split_at(place_of_rows(&self.cut, self.row_axis));
        let rows = self.cut.reach(self.row_axis);
        Share {
            dtype: as_field(dtype),
            layers: elements(&lengths(layers)),
            block: [rows, elements(&lengths(rest)) / rows],
            indices: 0,
            is_batched,
        }
    }
}

/// Where the digit of the rows is among a block's, or would be if it had more than one.
fn place_of_rows(cut: &Cut, row_axis: usize) -> usize {
    let own = cut.inner.iter().position(|digit| digit.is_along(row_axis));
    own.unwrap_or_else(|| {
        cut.inner
            .iter()
            .take_while(|digit| digit.axis < row_axis)
            .count()
    })
}

impl TableWork {
    fn copies(&self) -> usize {
        self.table.cut.copies()
    }

    /// The cut of the rows that `count` indices name. Tiles that differ only in their rows of the table have copies.
    fn cut_of_rows(&self, count: usize) -> Cut {
        let Self {
            table,
            row_axis,
            share,
        } = self;
        let of_indices = |&digit: &Digit| match digit {
            Digit {
                stride: 0, length, ..
            } => Digit::new(*row_axis, share.indices, length),
            _ if digit.axis == *row_axis => Digit::copies(digit.length),
            _ => digit,
        };
        let outer: Vec<_> = table.cut.outer.iter().map(of_indices).collect();
        let mut inner = table.cut.inner.clone();

        inner.retain(|digit| !digit.is_along(*row_axis));
        inner.insert(
            place_of_rows(&table.cut, *row_axis),
            Digit::new(*row_axis, 1, share.indices),
        );
        Cut::new(
            &with_length(&table.cut.shape, *row_axis, count),
            &outer,
            &inner,
        )
    }

    fn layout_of_indices(&self, count: usize) -> Layout {
        let first_axis = if self.share.is_batched {
            0
        } else {
            self.row_axis
        };
        let axes = Vec::from_iter(first_axis..=self.row_axis);
        self.table
            .with_cut(self.cut_of_rows(count).with_axes(&axes))
    }

    /// The indices of one round.
    fn band(&self) -> Band {
        let Share {
            dtype,
            layers,
            block: [_, columns],
            indices,
            ..
        } = self.share;
        Band {
            length: self.copies() * indices,
            working_bytes: self.share.all_indices() * size_of::<i32>()
                + indices * layers * columns * element_size(dtype),
        }
    }

    /// The job for a round of only so many indices.
    fn with_indices(&self, count: usize) -> Self {
        Self {
            table: self.table.clone(),
            share: Share {
                indices: count.div_ceil(self.copies()),
                ..self.share
            },
            ..*self
        }
    }
}

impl Placer {
    /// Rows and the rest in 1, 2, 4... parts, on as many tiles as there are or on few, in 1, 2, 4... copies.
    fn sharings(&mut self, table: &Array, most_copies: usize, is_batched: bool) -> Vec<TableCut> {
        let &[layers, rows, columns] = table.shape() else {
            return Vec::new();
        };
        let doubling = |most: usize| (0..=most.max(1).ilog2()).map(|power| 1 << power);
        let mut sharings = Vec::from_iter(TableCut::as_it_lies(table, is_batched));
        for copies in doubling(most_copies.min(self.chip.tiles())) {
            let tiles = self.chip.tiles() / copies;
            for most_blocks in doubling(tiles).chain([tiles]) {
                let request = Request {
                    last_axis_step: LAST_AXIS_STEP,
                    shape: vec![layers, columns],
                    reduced: Vec::new(),
                    most_blocks,
                    cost_of_cutting: 0,
                };
                let across = self
                    .fresh_blocks
                    .entry(request)
                    .or_insert_with_key(Request::block);
                let down = tiles / (layers.div_ceil(across[0]) * columns.div_ceil(across[1]));
                for height in [rows, rows.div_ceil(down)] {
                    let mut cut = Cut::grid(table.shape(), &[across[0], height, across[1]]);
                    cut.outer
                        .splice(..0, (copies > 1).then_some(Digit::copies(copies)));
                    sharings.push(TableCut {
                        cut,
                        row_axis: 1,
                        tiles: None,
                    });
                }
            }
        }
        sharings
    }

    /// The quickest way to share a table out whose blocks do not crowd their tiles.
    fn table_job(&mut self, table: &Array, indices: &Array, work: Access) -> Result<TableWork> {
        let (is_batched, indices) = (indices.shape().len() > 1, count_of(indices));
        let sharings = self.sharings(
            table,
            if work == Access::Replace {
                1
            } else {
                indices / LEAST_INDICES
            },
            is_batched,
        );
        let spare = self.chip.spare_bytes().unwrap_or(usize::MAX);
        let working_bytes = (self.chip.tile_bytes() / WORKING_SHARE)
            .min(spare / 4)
            .max(self.chip.tile_bytes() / 64);
        let size = table.element_bytes();
        let share_of = |sharing: &TableCut| {
            let share = sharing.share(table.ty.dtype, is_batched);
            let index_bytes = size_of::<i32>() * if is_batched { share.layers } else { 1 };
            let at_once = working_bytes / (index_bytes + share.layers * share.block[1] * size);
            let own = indices.div_ceil(sharing.cut.copies());
            Share {
                indices: own.div_ceil(own.div_ceil(at_once.max(1))),
                ..share
            }
        };
        let room = self.room_for(table, 1).on_each_tile;
        let price = |sharing: &TableCut| {
            let share = share_of(sharing);
            let block_bytes =
                self.chip.blocks_each(&sharing.cut) * sharing.cut.block_elements() * size;
            let words = share.indices * (share.layers * share.block[1] * size).div_ceil(4);
            let each = match work {
                Access::Replace | Access::Reduce => share.update_cycles() + words,
                Access::Take if share.block[0] < table.shape()[1] => {
                    share.lookup_cycles() + ROUND_CYCLES + 2 * words
                }
                Access::Take => share.lookup_cycles(),
            };
            // Copies that have each taken some of the updates are filled first, and reduced after.
            let merging = if work == Access::Reduce && sharing.cut.has_copies() {
                3 * ROUND_CYCLES + block_bytes
            } else {
                0
            };
            let rounds = indices.div_ceil(sharing.cut.copies() * share.indices);
            let cycles = merging
                + rounds
                    * (ROUND_CYCLES
                        + share.all_indices()
                        + self.chip.blocks_each(&sharing.cut) * each);
            let is_home = table.unsettled().is_some() && !sharing.cut.has_copies();
            match sharing.tiles {
                Some(_) => (0, cycles),
                None if is_home => (block_bytes.saturating_sub(room), cycles),
                None => (
                    block_bytes.saturating_sub(room.max(working_bytes)),
                    cycles + cycles_to_move(block_bytes),
                ),
            }
        };
        let best = sharings
            .into_iter()
            .min_by_key(price)
            .ok_or_else(|| Error::Bug(format!("{} is no table", table.ty)))?;
        let share = share_of(&best);
        let table = match best.tiles {
            Some(tiles) => Layout {
                cut: best.cut,
                tiles,
            },
            None => self.chip.lay_out(best.cut, size),
        };
        Ok(TableWork {
            table,
            row_axis: best.row_axis,
            share,
        })
    }

    pub fn take(&mut self, mut operands: Vec<Array>) -> Result<Array> {
        let (indices, table) = (operands.remove(1), operands.remove(0));
        let job = self.table_job(&table, &indices, Access::Take)?;
        let blocks = self.rows(&table, &job.table, Cause::Layout)?;
        let firsts = self.numbers_on(
            &job.table.tiles,
            DataType::Int32,
            &job.table.cut.firsts(job.row_axis),
        )?;

        self.in_bands(
            vec![Banded {
                axis: indices.shape().len() - 1,
                array: indices,
            }],
            job.band(),
            Outcome::Joined { axis: 1 },
            &mut |placer, bands, _| {
                let count = count_of(&bands[0]);
                let job = job.with_indices(count);
                let indices = placer
                    .rows(&bands[0], &job.layout_of_indices(count), Cause::Broadcast)?
                    .rows;
                let fields = [blocks.rows, indices, firsts];
                let found = placer.run(
                    job.share.lookup_equation()?,
                    &job.table.tiles,
                    &fields,
                    table.ty.dtype,
                    Annotation::default(),
                )?;
                let layout = job.table.with_cut(stacked_copies(&job.cut_of_rows(count)));
                let shape = with_length(table.shape(), 1, count);
                let found = Blocks {
                    are_totals: true,
                    ..placer.blocks(found, &layout)
                };
                let found = placer.array_of(found, &[&layout.cut.shape[..1], &shape].concat());
                let merged = placer.merged(found)?;
                placer.reshape(&merged, &shape)
            },
        )
    }

    /// One tile of those down a table has each row, and the others have left zeros. They are along the first axis.
    fn merged(&mut self, found: Array) -> Result<Array> {
        if found.shape()[0] == 1 {
            return Ok(found);
        }
        let dtype = found.ty.dtype;
        let unsigned = unsigned_like(dtype);
        let bits = self.view(View::Bitcast(unsigned), &[found])?;
        let merging = Fused::new(bits.shape(), Expression::identity(unsigned));
        let merged = self.map(
            &merging.reducing(vec![0], Reduction::unfinished(Reducer::Bits, unsigned)),
            vec![bits],
            None,
        )?;
        self.view(View::Bitcast(dtype), &[merged])
    }

    pub fn scatter(&mut self, reducer: Option<Reducer>, mut operands: Vec<Array>) -> Result<Array> {
        let (updates, indices, table) =
            (operands.remove(2), operands.remove(1), operands.remove(0));
        let job = self.table_job(
            &table,
            &indices,
            if reducer.is_some() {
                Access::Reduce
            } else {
                Access::Replace
            },
        )?;
        let Some(reducer) = reducer.filter(|_| job.copies() > 1) else {
            return self.updated(&job, reducer, table, indices, updates);
        };
        let dtype = table.ty.dtype;
        let copies = self.full(&table.ty.stacked(job.copies()), reducer.identity_for(dtype))?;
        let copies = self.updated(&job, Some(reducer), copies, indices, updates)?;
        let mut reduction = Reduction::unfinished(reducer, dtype);
        if Reduction::total_type(dtype) != dtype {
            reduction
                .finish
                .push(Term::Apply(ElementOp::Cast(dtype), vec![0]))?;
        }
        let totals = self.map(
            &Fused::new(copies.shape(), Expression::identity(dtype)).reducing(vec![0], reduction),
            vec![copies],
            None,
        )?;
        let totals = self.reshape(&totals, table.shape())?;
        self.map(
            &Fused::new(totals.shape(), combining(reducer, dtype)?),
            vec![table, totals],
            None,
        )
    }

    /// A table, or the copies of one along a first axis, once each tile has taken in its updates.
    fn updated(
        &mut self,
        job: &TableWork,
        reducer: Option<Reducer>,
        table: Array,
        indices: Array,
        updates: Array,
    ) -> Result<Array> {
        let layout = job.table.with_cut(stacked_copies(&job.table.cut));
        let ty = table.ty.clone();
        let placed = Array::new(
            ty.clone(),
            Storage::Stored(self.rows(&table, &layout, Cause::Layout)?),
        );
        drop(table);
        let firsts = self.numbers_on(
            &layout.tiles,
            DataType::Int32,
            &job.table.cut.firsts(job.row_axis),
        )?;
        let banded = vec![
            Banded {
                axis: indices.shape().len() - 1,
                array: indices,
            },
            Banded {
                array: updates,
                axis: 1,
            },
        ];
        self.in_bands(
            banded,
            job.band(),
            Outcome::Carried(Some(placed)),
            &mut |placer, bands, table| {
                let table = table.ok_or_else(|| Error::Bug("a scatter has no table".into()))?;
                let count = count_of(&bands[0]);
                let job = job.with_indices(count);
                let old = placer.rows(&table, &layout, Cause::Layout)?.rows;
                drop(table);
                let no_row = -1.0;
                let indices = placer.padded(
                    &bands[0],
                    bands[0].shape().len() - 1,
                    job.band().length,
                    no_row,
                )?;
                let indices = placer
                    .rows(
                        &indices,
                        &job.layout_of_indices(job.band().length),
                        Cause::Broadcast,
                    )?
                    .rows;
                let updates = placer
                    .rows(
                        &bands[1],
                        &job.table.with_cut(job.cut_of_rows(count)),
                        Cause::Broadcast,
                    )?
                    .rows;
                let fields = [old, indices, firsts, updates];
                let new = placer.run(
                    job.share.update_equation(reducer)?,
                    &layout.tiles,
                    &fields,
                    ty.dtype,
                    Annotation::default(),
                )?;
                Ok(placer.array_of(placer.blocks(new, &layout), &ty.shape))
            },
        )
    }
}
