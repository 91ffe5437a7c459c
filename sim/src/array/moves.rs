//! Getting arrays onto tiles, and from one layout to another.
//!
//! Data from the host *arrives* once, in the layout that its first use wants. All later uses take it from the tiles.

use super::Arrays;
use super::layout::{Grid, Layout, as_matrix};
use super::origins::{DEEPEST_VIEW, Made};
use super::placer::Blocks;
use super::views::inverse;
use crate::error::ensure;
use crate::program::{Op, Tiles};
use crate::vertex::builtin::arrays::repeat::{self, Repeats};
use crate::{Result, TensorType, ValueId};

/// A scalar that is repeated more often than this is made where it is wanted, as one tile would send too slowly.
const MOST_SENT_REPEATS: usize = 256;

/// A row on each tile, which covers that tile's block when it is repeated.
#[derive(Clone, Copy)]
pub(super) struct Short {
    pub rows: ValueId,
    pub repeats: Repeats,
}

impl Arrays<'_> {
    /// The same array, on tiles. Call this before a loop that uses data from the host, or it is sent on every pass.
    pub fn placed(&mut self, x: ValueId) -> Result<ValueId> {
        self.checked(x)?;
        self.place(x, 0)
    }

    /// The same for a stack that a loop is to slice: each tile gets its part of every slice.
    pub fn placed_stack(&mut self, x: ValueId) -> Result<ValueId> {
        let ty = self.with_axis(x, 0)?;
        if ty.elements() == 0 {
            return Ok(x);
        }
        let slice = Grid::in_runs(as_matrix(&ty.shape[1..]), self.tile_count());
        let layout = self.placer.lay_out(slice.thinned(0, ty.shape[0]));
        let rows = self.rows(x, &layout)?;
        self.array_of(rows, &layout, &ty.shape)
    }

    /// Adds a resident input for an array of this type. Returns the array, and the type of the input: the array's
    /// elements in C order and then any padding, in one row for each tile.
    pub fn resident(&mut self, name: &str, ty: &TensorType) -> Result<(ValueId, TensorType)> {
        ty.check()?;
        ensure!(
            ty.elements() > 0,
            "`{name}` is empty, so it has nothing to keep on the tiles"
        );
        let grid = Grid::in_runs(as_matrix(&ty.shape), self.tile_count());
        let layout = self.placer.lay_out(grid);
        let input = ty.with_shape(&[grid.blocks(), grid.block_elements()]);
        let tiles = layout.tiles.iter().map(|&tile| tile.into());
        let rows = self.builder.resident(name, input.clone(), tiles)?;
        let array = self.array_of(rows, &layout, &ty.shape)?;
        self.placer.residents.insert(array, Blocks { layout, rows });
        Ok((array, input))
    }

    /// Says what such an array becomes when a run ends.
    pub fn update(&mut self, resident: ValueId, next: ValueId) -> Result<()> {
        let (old, new) = (self.checked(resident)?, self.checked(next)?);
        ensure!(old == new, "a resident {old} cannot become {new}");
        let Some(Blocks { layout, rows }) = self.placer.residents.get(&resident).cloned() else {
            return Err(crate::Error::invalid(
                "only a resident array can be updated",
            ));
        };
        let next = self.rows(next, &layout)?;
        Ok(self.builder.update(rows, next)?)
    }

    fn arrived(&self, x: ValueId) -> Option<ValueId> {
        let twin = self.placer.arrived.get(&self.builder.uncaptured(x));
        twin.copied().filter(|&twin| self.builder.is_in_reach(twin))
    }

    fn place(&mut self, x: ValueId, depth: usize) -> Result<ValueId> {
        if let Some(twin) = self.arrived(x) {
            return Ok(twin);
        }
        let shape = self.shape(x);
        let view = self
            .made(x)
            .filter(|made| made.is_view() && depth < DEEPEST_VIEW);
        let is_filling = |made: &Made| {
            matches!(*made.op, Op::Broadcast { .. })
                && self.elements(made.operands[0]) == 1
                && self.elements(x) > MOST_SENT_REPEATS
        };
        let view = view.filter(|made| !is_filling(made));
        if self.is_on_tiles(x, 0) {
            return Ok(x);
        }
        let twin = match view {
            Some(made) => {
                let mut operands = Vec::new();
                for operand in made.operands {
                    operands.push(self.place(operand, depth + 1)?);
                }
                self.step(made.op, &operands)?
            }
            None => {
                let layout = self.fresh_layout(as_matrix(&shape));
                let rows = match self.repeated_rows(x, &layout)? {
                    Some(rows) => rows,
                    None => self.put(x, &layout)?,
                };
                self.array_of(rows, &layout, &shape)?
            }
        };
        self.placer.arrived.insert(self.builder.uncaptured(x), twin);
        Ok(twin)
    }

    pub(super) fn fresh_layout(&mut self, matrix: [usize; 2]) -> Layout {
        self.placer.lay_out(Grid::spread(matrix, self.tile_count()))
    }

    /// The layouts that `x` is in already.
    pub(super) fn layouts(&mut self, x: ValueId) -> Result<Vec<Layout>> {
        let x = if self.is_yet_to_arrive(x) {
            x
        } else {
            self.placed(x)?
        };
        Ok(self
            .known_blocks(x)
            .into_iter()
            .map(|blocks| blocks.layout)
            .collect())
    }

    /// Whether `x` is all of some data from the host, in any order, and nothing has needed that yet.
    pub(super) fn is_yet_to_arrive(&mut self, mut x: ValueId) -> bool {
        while self.arrived(x).is_none() {
            match self.made(x).filter(Made::is_view) {
                None => return !self.is_on_tiles(x, 0),
                Some(made) if self.only_reorders(x, &made) => x = made.operands[0],
                Some(_) => break,
            }
        }
        false
    }

    fn only_reorders(&self, x: ValueId, made: &Made) -> bool {
        match &*made.op {
            Op::Reshape { .. } | Op::Transpose { .. } | Op::Bitcast { .. } => true,
            Op::Broadcast { axes, .. } => {
                axes.is_sorted() && self.elements(x) == self.elements(made.operands[0])
            }
            _ => false,
        }
    }

    /// Notes that `twin` is `x` on tiles, and so the same for the data that `x` is a view of.
    fn note_arrival(&mut self, mut x: ValueId, mut twin: ValueId) -> Result<()> {
        loop {
            self.placer.arrived.insert(self.builder.uncaptured(x), twin);
            let Some(made) = self.made(x).filter(Made::is_view) else {
                return Ok(());
            };
            x = made.operands[0];
            twin = match &*made.op {
                Op::Transpose { permutation } => self.transpose(twin, &inverse(permutation))?,
                Op::Bitcast { .. } => self.bitcast(twin, self.dtype(x))?,
                _ => self.reshape(twin, &self.shape(x))?,
            };
        }
    }

    fn put(&mut self, x: ValueId, layout: &Layout) -> Result<ValueId> {
        let blocks = self.cut(x, layout.grid)?;
        self.step(
            Op::Put {
                tiles: layout.tiles.clone(),
                replicated: false,
            },
            &[blocks],
        )
    }

    fn note_blocks(&mut self, x: ValueId, layout: &Layout, rows: ValueId) {
        let blocks = Blocks {
            layout: layout.clone(),
            rows,
        };
        let x = self.unshaped(x);
        self.placer.blocks.entry(x).or_default().push(blocks);
    }

    /// The array of this shape whose blocks are these rows.
    pub(super) fn array_of(
        &mut self,
        rows: ValueId,
        layout: &Layout,
        shape: &[usize],
    ) -> Result<ValueId> {
        let matrix = self.joined(rows, layout.grid)?;
        self.note_blocks(matrix, layout, rows);
        self.reshape(matrix, shape)
    }

    /// A non-empty array's blocks, each flat on its tile. They move only if they are not there already.
    pub(super) fn rows(&mut self, x: ValueId, layout: &Layout) -> Result<ValueId> {
        if let Some(rows) = self.repeated_rows(x, layout)? {
            return Ok(rows);
        }
        if self.is_yet_to_arrive(x) {
            let rows = self.put(x, layout)?;
            let twin = self.array_of(rows, layout, &self.shape(x))?;
            self.note_arrival(x, twin)?;
            return Ok(rows);
        }
        let x = self.placed(x)?;
        let is_wanted =
            |blocks: &Blocks| blocks.layout.seen_as(layout.grid.matrix).as_ref() == Some(layout);
        if let Some(blocks) = self.known_blocks(x).into_iter().find(is_wanted) {
            return self.reshape(
                blocks.rows,
                &[layout.tiles.len(), layout.grid.block_elements()],
            );
        }
        let rows = self.put(x, layout)?;
        self.note_blocks(x, layout, rows);
        Ok(rows)
    }

    /// The same for a broadcast scalar, row or column. Only that travels, and each tile repeats it.
    fn repeated_rows(&mut self, x: ValueId, layout: &Layout) -> Result<Option<ValueId>> {
        let distinct = self.unrepeated(x)?;
        if self.elements(distinct) == self.elements(x) {
            return Ok(None);
        }
        let Some(short) = self.short_rows(distinct, &self.shape(x), layout)? else {
            return Ok(None);
        };
        let equation = repeat::equation(self.field(short.rows), short.repeats)?;
        let rows = self.run(equation, &layout.tiles, &[short.rows])?;
        self.bitcast(rows, self.dtype(x)).map(Some)
    }

    /// What each tile needs of `x`, which has the rank of `shape` and broadcasts to it, if that is a scalar, a row or a
    /// column of the layout's matrix.
    pub(super) fn short_rows(
        &mut self,
        x: ValueId,
        shape: &[usize],
        layout: &Layout,
    ) -> Result<Option<Short>> {
        let grid = layout.grid;
        let [height, width] = grid.block;
        if self.elements(x) == 1 {
            let repeats = Repeats {
                each: height * width,
                whole: 1,
            };
            return Ok(Some(Short {
                rows: self.on_each(x, &layout.tiles)?,
                repeats,
            }));
        }
        let has_columns = |&axis: &usize| shape[axis..].iter().product::<usize>() == grid.matrix[1];
        let Some(boundary) = (0..=shape.len()).find(has_columns) else {
            return Ok(None);
        };
        let sides = [0..boundary, boundary..shape.len()];
        let own = self.shape(x);
        let Some(repeated) =
            (0..2).find(|&side| own[sides[side].clone()].iter().all(|&length| length == 1))
        else {
            return Ok(None);
        };
        let mut thin_shape = shape.to_vec();
        thin_shape[sides[repeated].clone()].fill(1);
        let x = self.broadcast_to(x, &thin_shape)?;
        let thin = grid.thinned(repeated, 1);
        let rows = if thin.blocks() == grid.blocks() && own == thin_shape {
            self.rows(x, &layout.with_grid(thin))?
        } else {
            self.deal(x, thin, &layout.tiles, |block| {
                grid.position(block, 1 - repeated)
            })?
        };
        let repeats = [
            Repeats {
                each: 1,
                whole: height,
            },
            Repeats {
                each: width,
                whole: 1,
            },
        ][repeated];
        Ok(Some(Short { rows, repeats }))
    }

    /// A copy of a single element on each tile. A constant is simply loaded there.
    pub(super) fn on_each(&mut self, x: ValueId, tiles: &Tiles) -> Result<ValueId> {
        let x = self.beside_tiles(x)?;
        let x = self.reshape(x, &[1])?;
        self.step(
            Op::Put {
                tiles: tiles.clone(),
                replicated: true,
            },
            &[x],
        )
    }

    /// A single element that many tiles can be given without using the host's link.
    pub(super) fn beside_tiles(&mut self, x: ValueId) -> Result<ValueId> {
        if self.is_constant(x) {
            Ok(x)
        } else {
            self.placed(x)
        }
    }

    /// Gives each tile the block of `x` that `wanted` names for it. One that several want is sent once.
    pub(super) fn deal(
        &mut self,
        x: ValueId,
        grid: Grid,
        tiles: &Tiles,
        wanted: impl Fn(usize) -> usize,
    ) -> Result<ValueId> {
        let x = self.placed(x)?;
        let blocks = self.cut(x, grid)?;
        self.hand_out(blocks, tiles, wanted)
    }

    /// The same for the rows of a view of what is on tiles.
    pub(super) fn hand_out(
        &mut self,
        rows: ValueId,
        tiles: &Tiles,
        wanted: impl Fn(usize) -> usize,
    ) -> Result<ValueId> {
        let gather = Op::Gather {
            indices: (0..tiles.len()).map(|index| wanted(index) as i32).collect(),
            previous_tiles: vec![-1; self.shape(rows)[0]],
            tiles: tiles.clone(),
        };
        self.step(gather, &[rows])
    }
}
