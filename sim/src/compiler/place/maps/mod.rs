//! Elementwise work and reductions. Each tile works on one block of the domain, and gets the part of each operand
//! that the block reads. If a reduced axis is cut, the tiles' totals are an array to reduce in a further round.

mod choice;
mod halo;
mod over_time;
mod vertex;

use super::Placer;
use super::array::{Array, Blocks, Input};
use super::chip::Layout;
use super::cut::{Aligned, Cut};
use crate::Result;
use crate::compiler::ir::{Fused, Reduced};
use crate::program::Digit;
use crate::vertex::builtin::map::{Expression, Reduction};

/// A domain with as few axes as its operands and its reduction allow.
struct Axes {
    shape: Vec<usize>,
    /// For each, one of the domain's own that it stands for.
    original: Vec<usize>,
}

/// A layout of a domain.
struct Sharing {
    layout: Layout,
    /// For each axis of its cut, one of the domain's own that is repeated and reduced just as it is.
    original: Vec<usize>,
}

impl Axes {
    fn of(fused: &Fused, operands: &[Array]) -> Self {
        let are_alike = |a: usize, b: usize| {
            fused.is_reduced(a) == fused.is_reduced(b)
                && operands
                    .iter()
                    .all(|x| (x.shape()[a] == 1) == (x.shape()[b] == 1))
        };
        let long_axes: Vec<_> = (0..fused.domain.len())
            .filter(|&axis| fused.domain[axis] > 1)
            .collect();
        let runs = long_axes.chunk_by(|&a, &b| are_alike(a, b));
        let (shape, original) = runs
            .map(|run| {
                (
                    run.iter()
                        .map(|&axis| fused.domain[axis])
                        .product::<usize>(),
                    run[0],
                )
            })
            .unzip();
        Self { shape, original }
    }

    fn sharing(&self, layout: &Layout) -> Option<Sharing> {
        let Aligned { cut, runs } = layout.cut.aligned(&self.shape)?;
        let original = runs
            .into_iter()
            .zip(&self.original)
            .flat_map(|(run, &axis)| run.map(move |_| axis))
            .collect();
        Some(Sharing {
            layout: layout.with_cut(cut),
            original,
        })
    }
}

impl Sharing {
    /// The axes of the cut along which an array of the domain's rank does not repeat.
    fn axes_of(&self, shape: &[usize]) -> Vec<usize> {
        (0..self.original.len())
            .filter(|&axis| shape[self.original[axis]] > 1)
            .collect()
    }

    fn layout_of(&self, shape: &[usize]) -> Layout {
        self.layout
            .with_cut(self.layout.cut.with_axes(&self.axes_of(shape)))
    }

    /// What each tile does with its block.
    fn first_round(&self, fused: &Fused) -> Result<Fused> {
        if self.cut_of_totals(fused).shape[0] == 1 {
            Ok(fused.clone())
        } else {
            fused.unfinished()
        }
    }

    /// The cut of what the tiles give. Its first axis goes over the parts of the reduced axes.
    fn cut_of_totals(&self, fused: &Fused) -> Cut {
        stacked_copies(&self.layout_of(&fused.result_shape()).cut)
    }
}

/// A cut whose copies of a block are taken as distinct blocks, along a new first axis.
pub fn stacked_copies(cut: &Cut) -> Cut {
    let copies = cut.copies();
    let mut stride = copies;
    let mut shifted = |&digit: &Digit| {
        if digit.stride > 0 {
            return Digit {
                axis: digit.axis + 1,
                ..digit
            };
        }
        stride /= digit.length;
        Digit { stride, ..digit }
    };
    let outer: Vec<_> = cut.outer.iter().map(&mut shifted).collect();
    let inner: Vec<_> = cut.inner.iter().map(&mut shifted).collect();
    Cut::new(&[&[copies], &cut.shape[..]].concat(), &outer, &inner)
}

impl Fused {
    /// This map without its finish, so that it leaves its totals as they are.
    fn unfinished(&self) -> Result<Self> {
        let mut first = self.clone();
        if let Some(Reduced { reduction, .. }) = &mut first.reduced {
            *reduction = Reduction::unfinished(reduction.reducer, self.body.result_type()?);
            first.origins.truncate(self.body.terms().len() + 1);
            first.origins.extend(first.origins.last().cloned());
        }
        Ok(first)
    }

    /// What remains to be done with such totals, along these axes.
    fn finishing(&self, totals: &Array, axes: Vec<usize>) -> Self {
        let of_reduction = self
            .origins
            .get(self.body.terms().len()..)
            .unwrap_or_default();
        Self {
            domain: totals.shape().into(),
            body: Expression::identity(totals.ty.dtype),
            gives_peak: false,
            reduced: self
                .reduced
                .clone()
                .map(|reduced| Reduced { axes, ..reduced }),
            origins: of_reduction
                .first()
                .into_iter()
                .chain(of_reduction)
                .cloned()
                .collect(),
        }
    }
}

impl Placer {
    /// `destination` is the input of a loop or of the program that the result is to replace.
    pub fn map(
        &mut self,
        fused: &Fused,
        operands: Vec<Array>,
        destination: Option<&Input>,
    ) -> Result<Array> {
        if fused.is_peak()
            && let Some(peaks) = operands[0]
                .found()
                .and_then(|found| found.blocks.peaks.clone())
        {
            let peak = self.map(&fused.finishing(&peaks, vec![0]), vec![peaks], destination)?;
            return self.reshape(&peak, &fused.result_shape());
        }
        if let Some(stencils) = self.stencils(fused, &operands) {
            let blocks =
                self.run_stencils(&stencils.sharing.first_round(fused)?, operands, &stencils)?;
            return self.further_rounds(fused, blocks, &stencils.sharing, destination);
        }
        let sharing = self.share_out(fused, &operands, destination)?;
        if let Some(bands) = self.bands_for(fused, &operands, &sharing) {
            return self.map_in_bands(fused, operands, bands);
        }
        let blocks = self.run_map(&sharing.first_round(fused)?, operands, &sharing)?;
        self.further_rounds(fused, blocks, &sharing, destination)
    }

    /// The result of a map, from what its first round gave.
    fn further_rounds(
        &mut self,
        fused: &Fused,
        blocks: Blocks,
        sharing: &Sharing,
        destination: Option<&Input>,
    ) -> Result<Array> {
        let (parts, shape) = (sharing.cut_of_totals(fused).shape[0], fused.result_shape());
        if parts == 1 {
            return Ok(self.array_of(blocks, &shape));
        }
        let totals = self.array_of(blocks, &[&[parts], &shape[..]].concat());
        let result = self.map(
            &fused.finishing(&totals, vec![0]),
            vec![totals],
            destination,
        )?;
        self.reshape(&result, &shape)
    }

    /// The result of work that reduces nothing, in a given layout, if the operands can follow that.
    pub fn map_in(
        &mut self,
        fused: &Fused,
        operands: Vec<Array>,
        layout: &Layout,
    ) -> Result<Option<Blocks>> {
        let sharing = Axes::of(fused, &operands)
            .sharing(layout)
            .filter(|_| !layout.cut.has_copies());
        sharing
            .map(|sharing| self.run_map(fused, operands, &sharing))
            .transpose()
    }
}
