//! Planning the steps that say where rows are: puts, gathers and barriers.

use std::rc::Rc;

use super::actions::Cause;
use super::geometry::span::Split;
use super::geometry::view::View;
use super::planner::Planner;
use super::rows::Owner;
use crate::host::element_size;
use crate::program::{Step, Tiles, ValueId};
use crate::vertex::{Cost, Origin};
use crate::{Result, TensorType};

impl Planner<'_> {
    pub fn put(
        &mut self,
        view: &View,
        ty: &TensorType,
        tiles: &[u16],
        replicated: bool,
        result: ValueId,
    ) -> Result<View> {
        let length = if replicated {
            ty.elements()
        } else {
            ty.row().elements()
        };
        let split = self.split(view, ty, length)?;
        let source = |row| if replicated { 0 } else { row };
        let requests: Vec<_> = tiles
            .iter()
            .enumerate()
            .map(|(row, &tile)| (source(row), tile))
            .collect();
        let places = self.copy_or_load(&split, &requests, Owner::Value(result), None)?;
        Ok(View::of_rows(&places, length, element_size(ty.dtype)))
    }

    /// A value with one row on each of `tiles`. `source` gives the row of `split` for each, and whether it may
    /// stay where it is if that is the right tile.
    pub fn place(
        &mut self,
        split: &Split,
        ty: &TensorType,
        tiles: &[u16],
        source: impl Fn(usize) -> (usize, bool),
        owner: Owner,
        implicit: Option<(Cause, ValueId)>,
    ) -> Result<View> {
        let stays = |row: usize| {
            source(row).1 && self.location(split.spans(source(row).0)) == Some(tiles[row])
        };
        let stays: Vec<bool> = (0..tiles.len()).map(stays).collect();
        let moving: Vec<_> = (0..tiles.len())
            .filter(|&row| !stays[row])
            .map(|row| (source(row).0, tiles[row]))
            .collect();
        let moved = self.copy_or_load(split, &moving, owner, implicit)?;

        let (size, mut view) = (element_size(ty.dtype), View::default());
        let length = split.row_bytes / size;
        if moving.len() == tiles.len() {
            return Ok(View::of_rows(&moved, length, size));
        }
        let mut moved = moved.iter();
        for (row, stays) in stays.into_iter().enumerate() {
            let spans = split.spans(source(row).0);
            match if stays {
                self.patterns.contiguous(spans)
            } else {
                moved.next()
            } {
                Some(place) => view.push_row(row * length, place, length, size),
                None => {
                    self.spend(spans.len())?;
                    view.pieces.extend(
                        spans
                            .iter()
                            .map(|&span| self.patterns.piece(span, row * length, size)),
                    );
                }
            }
        }
        Ok(view)
    }

    pub fn barrier(&mut self, step: &Step, operand_tiles: &[Tiles]) -> Vec<Rc<View>> {
        let views: Vec<_> = step
            .inputs
            .iter()
            .map(|&operand| self.view(operand))
            .collect();
        views.iter().for_each(|view| self.await_view(view));
        self.sync(
            operand_tiles.iter().flat_map(|tiles| tiles.iter().copied()),
            Cost::new(0, Origin::Assumed),
        );
        views
    }
}
