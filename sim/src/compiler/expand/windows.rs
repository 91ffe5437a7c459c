//! The geometry that convolutions and pooling share.

use crate::Result;
use crate::compiler::build::Builder;
use crate::compiler::ir::{Slide, Value, View};
use crate::compiler::shapes::with_length;
use crate::error::ensure;
use crate::program::Window;

/// No setting and no padded length may pass this, so that a vertex can count its places.
const MOST_PLACES: usize = i32::MAX as usize;

impl Window {
    /// The number of windows along an axis of this length.
    pub(super) fn count(self, length: usize) -> Result<usize> {
        let Self {
            taps,
            stride,
            padding,
            dilation,
            spacing,
        } = self;
        let settings = [taps, stride, dilation, spacing];
        ensure!(
            !settings.contains(&0),
            "a window's taps, stride, dilation and spacing must be at least 1"
        );
        ensure!(
            settings.iter().all(|&setting| setting <= MOST_PLACES),
            "a window's settings must be below 2^31"
        );
        let reach = |count: usize, step: usize| ((count as i128 - 1) * step as i128 + 1).max(0);
        let places = reach(length, spacing) + padding[0] as i128 + padding[1] as i128;
        let longest = reach(length, spacing).max(reach(taps, dilation))
            + padding
                .map(|edge| (edge as i128).abs())
                .iter()
                .sum::<i128>();
        ensure!(
            longest <= MOST_PLACES as i128,
            "with its padding, an axis must be shorter than 2^31"
        );
        Ok(((places - reach(taps, dilation)).div_euclid(stride as i128) + 1).max(0) as usize)
    }

    /// The window that goes back from the results of this to an array of that length, with its taps reversed.
    pub(super) fn transposed(self, length: usize) -> Result<Self> {
        let reach = |count: usize, step: usize| ((count as isize - 1) * step as isize + 1).max(0);
        let results = reach(self.count(length)?, self.stride);
        let overlap = reach(self.taps, self.dilation) - 1;
        let before = overlap - self.padding[0];
        let after = reach(length, self.spacing) + overlap - before - results;
        Ok(Self {
            stride: self.spacing,
            spacing: self.stride,
            padding: [before, after],
            ..self
        })
    }

    /// Whether it does more than leave its axis as it is.
    pub(super) fn moves(self) -> bool {
        self.dilation(1) != Self::new(1)
    }
}

/// The windows along one axis, and the array without the elements that lie before or after them all.
pub fn slide(b: &mut Builder, x: Value, axis: usize, window: Window) -> Result<(Slide, Value)> {
    let Window {
        taps,
        stride,
        padding: [before, _],
        dilation,
        spacing,
    } = window;
    let length = b.ty(x).shape[axis];
    let outputs = window.count(length)?;
    let skipped = before.min(0).unsigned_abs().div_ceil(spacing);
    let before = (skipped * spacing).saturating_add_signed(before);
    let places = outputs.saturating_sub(1) * stride + (taps - 1) * dilation + 1;
    let end = skipped + places.saturating_sub(before).div_ceil(spacing);
    let x = b.part(x, axis, skipped.min(length)..end.min(length))?;
    Ok((
        Slide {
            outputs,
            taps,
            stride,
            dilation,
            spacing,
            before,
        },
        x,
    ))
}

impl Slide {
    /// Whether a view of an axis of this length can show each window apart from the others.
    pub(super) fn is_tiling(self, length: usize) -> bool {
        let Self {
            outputs,
            taps,
            stride,
            dilation,
            spacing,
            before,
        } = self;
        let is_inside =
            before == 0 && spacing == 1 && (outputs - 1) * stride + (taps - 1) * dilation < length;
        is_inside && (outputs == 1 || taps == 1 || (dilation, stride) == (1, taps))
    }
}

/// A view in which each of the first axes has become two: its [tiling](Slide::is_tiling) windows, and their taps.
pub fn tiled(b: &mut Builder, mut x: Value, slides: &[Slide]) -> Result<Value> {
    for (axis, slide) in slides.iter().enumerate() {
        let shape = b.shape(x);
        let step = if slide.taps == 1 {
            slide.stride
        } else {
            slide.dilation
        };
        let view = View::Slice {
            start: vec![0; shape.len()],
            limit: with_length(&shape, axis, (slide.outputs * slide.taps - 1) * step + 1),
            strides: with_length(&vec![1; shape.len()], axis, step),
        };
        x = b.view(view, &[x])?;
    }
    let pairs = slides.iter().flat_map(|slide| [slide.outputs, slide.taps]);
    let shape: Vec<_> = pairs.chain(b.shape(x).split_off(slides.len())).collect();
    b.reshape(x, &shape)
}
