//! Which element of its box each tap of each window reads.

use super::super::work_space::WorkSpace;

/// One axis of an instance. The box's elements lie `spacing` apart from `before` on, and tap `t` of window `w` is at
/// `w·stride + t·dilation`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// That of the box.
    pub length: usize,
    /// The number of windows.
    pub outputs: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub spacing: usize,
    pub before: usize,
}

/// The part of an axis that is not padding on one tile.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Limits {
    /// The box has the array's elements from `first` up to `end`.
    pub first: u32,
    pub end: u32,
    pub outputs: u32,
    pub taps: u32,
}

/// A tap that reads an element. Both are numbered in C order.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Tap {
    pub number: usize,
    pub source: usize,
}

pub(super) struct Taps<'a> {
    axes: &'a [Axis],
    limits: &'a [Limits],
    found: WorkSpace<Tap>,
    of_later_axes: WorkSpace<Tap>,
}

impl Axis {
    #[inline(always)]
    fn source(&self, limits: &Limits, output: usize, tap: usize) -> Option<usize> {
        let mut place = (output * self.stride + tap * self.dilation).checked_sub(self.before)?;
        if self.spacing > 1 {
            place = place
                .is_multiple_of(self.spacing)
                .then_some(place / self.spacing)?;
        }
        (limits.first as usize..self.length.min(limits.end as usize))
            .contains(&place)
            .then_some(place)
    }
}

impl<'a> Taps<'a> {
    pub fn new(axes: &'a [Axis], limits: &'a [Limits]) -> Self {
        // No two taps of a window read the same element.
        let most = axes.iter().map(|axis| axis.taps.min(axis.length)).product();
        Self {
            axes,
            limits,
            found: WorkSpace::new(most),
            of_later_axes: WorkSpace::new(most),
        }
    }

    /// Those of the window with this number, in order.
    #[inline(always)]
    pub fn of(&mut self, mut position: usize) -> &[Tap] {
        let (mut found, mut of_later_axes) = (&mut *self.found, &mut *self.of_later_axes);
        found[0] = Tap {
            number: 0,
            source: 0,
        };
        let (mut count, mut later_taps, mut later_elements) = (1, 1, 1);
        for (axis, limits) in self.axes.iter().zip(self.limits).rev() {
            let output = position % axis.outputs;
            position /= axis.outputs;
            if output >= limits.outputs as usize {
                return &[];
            }
            std::mem::swap(&mut found, &mut of_later_axes);
            let known = &of_later_axes[..std::mem::take(&mut count)];
            for tap in 0..axis.taps.min(limits.taps as usize) {
                let Some(source) = axis.source(limits, output, tap) else {
                    continue;
                };
                for later in known {
                    found[count] = Tap {
                        number: tap * later_taps + later.number,
                        source: source * later_elements + later.source,
                    };
                    count += 1;
                }
            }
            later_taps *= axis.taps;
            later_elements *= axis.length;
        }
        &found[..count]
    }

    /// Whether the tap with this number lies past the end of the kernel.
    pub fn is_padding(&self, mut number: usize) -> bool {
        self.axes
            .iter()
            .zip(self.limits)
            .rev()
            .any(|(axis, limits)| {
                let tap = number % axis.taps;
                number /= axis.taps;
                tap >= limits.taps as usize
            })
    }
}
