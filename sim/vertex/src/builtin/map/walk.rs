//! The positions that a nest of loops visits, as runs of its innermost loop.

use std::ops::Range;

use super::{Loop, Map};

/// Evenly spaced positions, for some neighbouring lanes.
pub(super) struct Run {
    pub lanes: Range<usize>,
    pub first: usize,
    pub stride: isize,
}

impl Run {
    #[inline(always)]
    pub fn positions(&self) -> impl Iterator<Item = usize> + use<> {
        let Self { first, stride, .. } = *self;
        (0..self.lanes.len() as isize).map(move |lane| first.wrapping_add_signed(lane * stride))
    }
}

#[derive(Clone, Copy)]
struct Level {
    length: usize,
    stride: isize,
}

pub(super) struct Walk {
    first: usize,
    inner: Level,
    /// Innermost first.
    outer: Vec<Level>,
}

impl Walk {
    /// Joins neighbouring loops that move as one, to make the runs long.
    pub fn new(loops: &[Loop], strides: &[isize], first: usize) -> Self {
        let mut levels: Vec<Level> = Vec::new();
        for (&Loop { length, .. }, &stride) in loops.iter().zip(strides).rev() {
            match levels.last_mut() {
                _ if length == 1 => {}
                Some(inner) if inner.stride.checked_mul(inner.length as isize) == Some(stride) => {
                    inner.length *= length
                }
                _ => levels.push(Level { length, stride }),
            }
        }
        let inner = if levels.is_empty() {
            Level {
                length: 1,
                stride: 1,
            }
        } else {
            levels.remove(0)
        };
        Self {
            first,
            inner,
            outer: levels,
        }
    }

    /// The position at the last point of the loops.
    pub fn last(&self) -> usize {
        let levels = self.outer.iter().chain([&self.inner]);
        levels.fold(self.first, |position, level| {
            position.wrapping_add_signed((level.length as isize - 1).wrapping_mul(level.stride))
        })
    }

    /// The positions of these points, if the loops go through neighbours from start to end.
    #[inline(always)]
    pub fn as_one_run(&self, points: &Range<usize>) -> Option<Range<usize>> {
        (self.outer.is_empty() && self.inner.stride == 1)
            .then(|| self.first + points.start..self.first + points.end)
    }

    /// Visits these points of the loops. The first of them is lane 0.
    #[inline(always)]
    pub fn for_each_run(&self, points: Range<usize>, mut visit: impl FnMut(Run)) {
        let mut indices = [0; Map::MOST_LOOPS];
        let mut start = self.first;
        let mut rest = points.start / self.inner.length;
        for (index, level) in indices.iter_mut().zip(&self.outer) {
            *index = rest % level.length;
            rest /= level.length;
            start = start.wrapping_add_signed(*index as isize * level.stride);
        }

        let mut skipped = points.start % self.inner.length;
        let mut lane = 0;
        while lane < points.len() {
            let end = points.len().min(lane + self.inner.length - skipped);
            let first = start.wrapping_add_signed(skipped as isize * self.inner.stride);
            visit(Run {
                lanes: lane..end,
                first,
                stride: self.inner.stride,
            });
            lane = end;
            skipped = 0;
            for (index, level) in indices.iter_mut().zip(&self.outer) {
                *index += 1;
                start = start.wrapping_add_signed(level.stride);
                if *index < level.length {
                    break;
                }
                *index = 0;
                start = start.wrapping_add_signed(-(level.length as isize) * level.stride);
            }
        }
    }
}
