//! Views, which move nothing. On a sharded tensor they keep each row whole and on its tile.

use ndarray::SliceInfoElem;

use super::{Graph, Tensor};
use crate::error::ensure;
use crate::program::{Op, Tiles};
use crate::{Error, Result};

/// One axis of a slice, with its bounds resolved.
#[derive(Clone, Copy)]
struct Selection {
    start: usize,
    limit: usize,
    step: isize,
    is_index: bool,
    /// Whether it was written as a bare `..`.
    is_bare: bool,
}

impl Selection {
    fn new(key: SliceInfoElem, axis: usize, length: usize) -> Result<Self> {
        let resolve = |index: isize| {
            if index < 0 {
                length.checked_add_signed(index)
            } else {
                Some(index as usize)
            }
        };
        match key {
            SliceInfoElem::Index(index) => {
                let start = resolve(index).filter(|&start| start < length);
                let start = start.ok_or_else(|| {
                    Error::invalid(format!(
                        "index {index} is out of range for axis {axis}, of length {length}"
                    ))
                })?;
                Ok(Self {
                    start,
                    limit: start + 1,
                    step: 1,
                    is_index: true,
                    is_bare: false,
                })
            }
            SliceInfoElem::Slice { start, end, step } => {
                let is_bare = (start, end, step) == (0, None, 1);
                let clamped = |index| resolve(index).unwrap_or(0).min(length);
                let start = clamped(start);
                let limit = end.map_or(length, clamped);
                ensure!(
                    is_bare || (start < limit && step != 0),
                    "{key} selects nothing from axis {axis}, of length {length}"
                );
                Ok(Self {
                    start,
                    limit,
                    step,
                    is_index: false,
                    is_bare,
                })
            }
            SliceInfoElem::NewAxis => Err(Error::invalid(
                "a slice cannot add an axis; reshape instead",
            )),
        }
    }
}

/// TessellateIPU's rule that a slice keeps each row in one run.
fn check_contiguous(selections: &[Selection], shape: &[usize]) -> Result<()> {
    let last_cut = (1..shape.len())
        .rev()
        .find(|&axis| shape[axis] > 1 && !selections[axis].is_bare)
        .unwrap_or(0);
    let keeps_runs =
        |axis: usize| selections[axis].step == 1 && (axis >= last_cut || selections[axis].is_index);
    match (1..shape.len()).find(|&axis| !keeps_runs(axis)) {
        Some(axis) => Err(Error::invalid(format!(
            "axis {axis} would leave each tile's row in several pieces; slice `unplaced()` and put the result"
        ))),
        None => Ok(()),
    }
}

impl Graph {
    /// Joins tensors along an axis. Sharded ones join along axis 0, and so do their tiles.
    #[track_caller]
    pub fn concatenate(&self, tensors: &[Tensor], axis: usize) -> Result<Tensor<'_>> {
        let lists: Vec<Tiles> = tensors
            .iter()
            .filter_map(|tensor| tensor.placement())
            .collect();
        let keeps_rows = axis == 0 && lists.len() == tensors.len();
        ensure!(
            lists.is_empty() || keeps_rows,
            "concatenate: sharded tensors join only each other, along axis 0; use `unplaced()`"
        );
        self.apply(
            Op::Concatenate { axis },
            tensors,
            keeps_rows.then(|| lists.concat().into()),
        )
    }
}

impl Tensor<'_> {
    /// Selects with ndarray's [`s!`](ndarray::s). Axes that are left out are kept whole, a range stops at the
    /// end of its axis, and selecting nothing is an error.
    ///
    /// An index drops its axis, except axis 0 of a sharded tensor. Only that axis can run backwards, and the
    /// other axes of a sharded tensor must leave each row in one run.
    #[track_caller]
    pub fn slice(self, key: impl AsRef<[SliceInfoElem]>) -> Result<Self> {
        let selections = self
            .selections(key.as_ref())
            .map_err(|error| error.within(format!("slice of {self:?}")))?;
        let tiles = self.placement();
        let mut op = (Vec::new(), Vec::new(), Vec::new());
        for Selection {
            start, limit, step, ..
        } in selections.iter().copied()
        {
            // A backward range takes its last element, so forwards it starts where that rhythm ends.
            let skipped = if step < 0 {
                (limit - 1 - start) % step.unsigned_abs()
            } else {
                0
            };
            op.extend([(start + skipped, limit, step.unsigned_abs())]);
        }
        let (start, limit, strides): (Vec<_>, Vec<_>, Vec<_>) = op;
        let tiles: Option<Tiles> = tiles.map(|tiles| {
            tiles[start[0]..limit[0]]
                .iter()
                .step_by(strides[0])
                .copied()
                .collect()
        });
        let mut sliced = self.graph.apply(
            Op::Slice {
                start,
                limit,
                strides,
            },
            &[self],
            tiles.clone(),
        )?;
        if let Some(tiles) = tiles.as_ref().filter(|_| selections[0].step < 0) {
            sliced = sliced.gather(
                (0..tiles.len()).rev(),
                tiles.iter().rev().map(|&tile| tile.into()),
            )?;
        }
        let is_kept = |&(axis, _): &(usize, usize)| {
            !selections[axis].is_index || (axis == 0 && tiles.is_some())
        };
        let shape: Vec<_> = sliced
            .shape()
            .into_iter()
            .enumerate()
            .filter(is_kept)
            .map(|(_, length)| length)
            .collect();
        if shape.len() < selections.len() {
            sliced.reshape(&shape)
        } else {
            Ok(sliced)
        }
    }

    fn selections(self, key: &[SliceInfoElem]) -> Result<Vec<Selection>> {
        let shape = self.shape();
        let is_sharded = self.placement().is_some();
        ensure!(key.len() <= shape.len(), "the key has {} axes", key.len());
        let key = key.iter().copied().chain(std::iter::repeat((..).into()));
        let selections = key
            .zip(shape.iter().enumerate())
            .map(|(key, (axis, &length))| Selection::new(key, axis, length))
            .collect::<Result<Vec<_>>>()?;
        ensure!(
            selections
                .iter()
                .skip(is_sharded.into())
                .all(|selection| selection.step > 0),
            "only the tile axis can run backwards"
        );
        if is_sharded {
            check_contiguous(&selections, &shape)?;
        }
        Ok(selections)
    }

    /// A view of its elements in another shape. A sharded tensor must keep the length of axis 0.
    #[track_caller]
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        let tiles = self.placement();
        let keeps_rows = tiles
            .as_ref()
            .is_none_or(|tiles| shape.first() == Some(&tiles.len()));
        ensure!(
            keeps_rows,
            "reshape: {self:?} is sharded, so axis 0 cannot change to make {shape:?}; use `unplaced()`"
        );
        self.graph.apply(
            Op::Reshape {
                shape: shape.to_vec(),
            },
            &[self],
            tiles,
        )
    }

    /// Drops the axes of length 1, other than axis 0 of a sharded tensor.
    #[track_caller]
    pub fn squeeze(self) -> Result<Self> {
        let is_kept = |&(axis, length): &(usize, usize)| {
            length != 1 || (axis == 0 && self.placement().is_some())
        };
        self.reshape(
            &self
                .shape()
                .into_iter()
                .enumerate()
                .filter(is_kept)
                .map(|(_, length)| length)
                .collect::<Vec<_>>(),
        )
    }

    /// Axis `i` of the result is axis `permutation[i]` of this. The result is unplaced.
    #[track_caller]
    pub fn transpose(self, permutation: &[usize]) -> Result<Self> {
        self.graph.apply(
            Op::Transpose {
                permutation: permutation.to_vec(),
            },
            &[self],
            None,
        )
    }

    /// Axis `i` of this becomes axis `axes[i]` of `shape`, and it repeats along the others and along its own
    /// axes of length 1. The result is unplaced.
    #[track_caller]
    pub fn broadcast(self, shape: &[usize], axes: &[usize]) -> Result<Self> {
        self.graph.apply(
            Op::Broadcast {
                shape: shape.to_vec(),
                axes: axes.to_vec(),
            },
            &[self],
            None,
        )
    }
}
