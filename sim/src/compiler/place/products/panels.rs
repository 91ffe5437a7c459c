//! The cuts in which the matrix unit takes its operands and leaves its partials.

use super::super::cut::Cut;
use super::split::{COLUMNS, DEPTH, ROWS, Split};
use crate::Result;
use crate::compiler::build::Builder;
use crate::compiler::ir::Value;
use crate::program::{Digit, Tiles};
use crate::vertex::builtin::panels::Form;

#[derive(Clone, Copy)]
pub struct Panels {
    pub split: Split,
    pub form: Form,
    pub batch: usize,
}

impl Panels {
    /// For one pass's part of an operand, `[batch, rows or columns, depth]`.
    pub fn operand_cut(self, side: usize, shape: &[usize]) -> Cut {
        let Self { split, form, batch } = self;
        let block = split.block(form);
        let part = |along: usize| {
            if along == side {
                Digit::new(1, block[side], split.parts[side])
            } else {
                Digit::copies(split.parts[along])
            }
        };
        let outer = [
            Digit::new(0, 1, batch),
            Digit::new(2, block[DEPTH], split.parts[DEPTH]),
            part(ROWS),
            part(COLUMNS),
        ];
        let inner = [
            Digit::new(2, form.depth, split.groups.in_depth),
            Digit::new(1, 1, block[side]),
            Digit::new(2, 1, form.depth),
        ];
        Cut::new(shape, &outer, &inner)
    }

    /// For one pass's result, `[batch, rows, columns]`, on its [owners](Self::owners).
    pub fn result_cut(self, shape: &[usize]) -> Cut {
        let Self { split, form, batch } = self;
        let block = split.block(form);
        let owned_rows = block[ROWS] / split.owners;
        let outer = [
            Digit::new(0, 1, batch),
            Digit::new(1, owned_rows, split.owners),
            Digit::new(1, block[ROWS], split.parts[ROWS]),
            Digit::new(2, block[COLUMNS], split.parts[COLUMNS]),
        ];
        let inner = [
            Digit::new(2, form.columns, split.groups.in_columns),
            Digit::new(1, 1, owned_rows),
            Digit::new(2, 1, form.columns),
        ];
        Cut::new(shape, &outer, &inner)
    }

    /// The tiles that sum the partials, which are among those that made them.
    pub fn owners(self, tiles: &Tiles) -> Tiles {
        let Split { parts, owners, .. } = self.split;
        let owning = owners * parts[ROWS] * parts[COLUMNS];
        tiles
            .chunks(self.split.instances())
            .flat_map(|tiles| &tiles[..owning])
            .copied()
            .collect()
    }

    /// A view of the instances' partials with a row for each owner, which has all the terms of its sums.
    pub fn by_owner(self, b: &mut Builder, partials: Value) -> Result<Value> {
        let Split {
            parts,
            groups,
            owners,
            ..
        } = self.split;
        let places = parts[ROWS] * parts[COLUMNS];
        let run = groups.rows / owners * self.form.columns;
        let terms = b.reshape(
            partials,
            &[
                self.batch,
                parts[DEPTH],
                places,
                groups.in_columns,
                owners,
                run,
            ],
        )?;
        let [batch, depth_part, place, column_group, owner, element] = [0, 1, 2, 3, 4, 5];
        let terms = b.transpose(
            terms,
            &[batch, owner, place, depth_part, column_group, element],
        )?;
        b.reshape(
            terms,
            &[
                self.batch * owners * places,
                parts[DEPTH] * groups.in_columns * run,
            ],
        )
    }
}
