//! How an array is cut into equal blocks.
//!
//! An index along an axis is written in [`Digit`]s. The outer ones choose a block, and the inner ones an element in it.
//! Blocks of whole rows, squares of a grid, and the panels of the matrix unit are all such cuts.

use std::ops::Range;

use crate::compiler::shapes::{elements, permuted, runs};
use crate::program::Digit;

/// The digits of an axis may reach past its length. What lies there is padding.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cut {
    /// The array's elements in their order, but with whatever axes the digits need.
    pub shape: Vec<usize>,
    /// Blocks go in C order of these. One of stride 0 makes copies.
    pub outer: Vec<Digit>,
    /// So do the elements of a block.
    pub inner: Vec<Digit>,
}

/// A cut whose axes do not cross those of some shape.
pub struct Aligned {
    pub cut: Cut,
    /// For each axis of that shape, the axes of the cut that it is split into.
    pub runs: Vec<Range<usize>>,
}

impl Digit {
    pub fn new(axis: usize, stride: usize, length: usize) -> Self {
        Self {
            axis,
            stride,
            length,
        }
    }

    pub fn copies(count: usize) -> Self {
        Self::new(0, 0, count)
    }

    pub fn is_along(self, axis: usize) -> bool {
        self.stride > 0 && self.axis == axis
    }
}

pub fn lengths(digits: &[Digit]) -> Vec<usize> {
    digits.iter().map(|digit| digit.length).collect()
}

/// Drops the digits that have one value, and joins neighbours that count as one.
fn joined(digits: &[Digit]) -> Vec<Digit> {
    let mut joined: Vec<Digit> = Vec::new();
    for &digit in digits.iter().filter(|digit| digit.length > 1) {
        let digit = if digit.stride == 0 {
            Digit::copies(digit.length)
        } else {
            digit
        };
        match joined.last_mut() {
            Some(high) if high.axis == digit.axis && high.stride == digit.stride * digit.length => {
                *high = Digit {
                    length: high.length * digit.length,
                    ..digit
                };
            }
            _ => joined.push(digit),
        }
    }
    joined
}

impl Cut {
    pub fn new(shape: &[usize], outer: &[Digit], inner: &[Digit]) -> Self {
        Self {
            shape: shape.into(),
            outer: joined(outer),
            inner: joined(inner),
        }
    }

    /// Boxes with these lengths, each in C order.
    pub fn grid(shape: &[usize], block: &[usize]) -> Self {
        let axes = 0..shape.len();
        let outer: Vec<_> = axes
            .clone()
            .map(|axis| Digit::new(axis, block[axis], shape[axis].div_ceil(block[axis])))
            .collect();
        let inner: Vec<_> = axes.map(|axis| Digit::new(axis, 1, block[axis])).collect();
        Self::new(shape, &outer, &inner)
    }

    /// At most so many boxes, each of which is one run of the elements in their order.
    pub fn in_runs(shape: &[usize], most_blocks: usize) -> Self {
        let mut blocks_left = most_blocks;
        let length_of_block = |&length: &usize| {
            let block = length.div_ceil(blocks_left);
            blocks_left = if block == 1 { blocks_left / length } else { 1 };
            block
        };
        Self::grid(
            shape,
            &shape.iter().map(length_of_block).collect::<Vec<_>>(),
        )
    }

    pub fn blocks(&self) -> usize {
        elements(&lengths(&self.outer))
    }

    pub fn block_elements(&self) -> usize {
        elements(&lengths(&self.inner))
    }

    pub fn digits(&self) -> impl Iterator<Item = Digit> {
        self.outer.iter().chain(&self.inner).copied()
    }

    fn map_digits(&self, shape: &[usize], change: impl Fn(Digit) -> Digit) -> Self {
        let changed = |digits: &[Digit]| -> Vec<_> {
            digits
                .iter()
                .map(|&digit| {
                    if digit.stride == 0 {
                        digit
                    } else {
                        change(digit)
                    }
                })
                .collect()
        };
        Self::new(shape, &changed(&self.outer), &changed(&self.inner))
    }

    pub fn padded_length(&self, axis: usize) -> usize {
        self.digits()
            .filter(|digit| digit.is_along(axis))
            .map(|digit| digit.length)
            .product()
    }

    /// How far along an axis a block goes from its start.
    pub fn reach(&self, axis: usize) -> usize {
        let along = self.inner.iter().filter(|digit| digit.axis == axis);
        1 + along
            .map(|digit| (digit.length - 1) * digit.stride)
            .sum::<usize>()
    }

    /// Whether a block has neighbours along the last axis side by side, in runs of a multiple of this length.
    pub fn has_runs_of(&self, length: usize) -> bool {
        let is_run = |digit: &Digit| {
            digit.axis + 1 == self.shape.len()
                && digit.stride == 1
                && digit.length.is_multiple_of(length)
        };
        self.inner.last().is_some_and(is_run)
    }

    pub fn padded_axes(&self) -> Vec<usize> {
        (0..self.shape.len())
            .filter(|&axis| self.padded_length(axis) > self.shape[axis])
            .collect()
    }

    /// How many times each block is there.
    pub fn copies(&self) -> usize {
        self.outer
            .iter()
            .filter(|digit| digit.stride == 0)
            .map(|digit| digit.length)
            .product()
    }

    pub fn has_copies(&self) -> bool {
        self.copies() > 1
    }

    /// For each block, the sum of the values of its outer digits, each times its weight.
    pub fn by_block(&self, weight: impl Fn(usize, Digit) -> usize) -> Vec<usize> {
        let mut sums = vec![0];
        for (place, &digit) in self.outer.iter().enumerate() {
            let weight = weight(place, digit);
            sums = sums
                .iter()
                .flat_map(|sum| (0..digit.length).map(move |value| sum + value * weight))
                .collect();
        }
        sums
    }

    /// Where each block starts along an axis.
    pub fn firsts(&self, axis: usize) -> Vec<usize> {
        self.by_block(|_, digit| {
            if digit.is_along(axis) {
                digit.stride
            } else {
                0
            }
        })
    }

    /// The form in which equal cuts compare equal: it has as few axes as it can.
    pub fn canonical(&self) -> Self {
        let mut shape: Vec<usize> = Vec::new();
        let mut new_axes = Vec::new();
        let mut factors: Vec<usize> = Vec::new();
        for (axis, &length) in self.shape.iter().enumerate() {
            // Padding is at the end of an axis, so it keeps the axis from joining the one before.
            let is_padded = self.padded_length(axis) > length;
            if shape.is_empty() || is_padded && (shape != [1] || self.padded_length(axis - 1) > 1) {
                shape.push(1);
            }
            let joined = shape.len() - 1;
            shape[joined] *= length;
            for (factor, _) in factors
                .iter_mut()
                .zip(&new_axes)
                .filter(|&(_, &new)| new == joined)
            {
                *factor *= length;
            }
            new_axes.push(joined);
            factors.push(1);
        }
        if shape.is_empty() {
            shape.push(1);
        }
        self.map_digits(&shape, |digit| {
            Digit::new(
                new_axes[digit.axis],
                digit.stride * factors[digit.axis],
                digit.length,
            )
        })
    }

    /// With an axis split in two, of which the second has this length. There is none if a digit would cross that.
    fn split(&self, axis: usize, low_length: usize) -> Option<Self> {
        let split_digits = |digits: &[Digit]| {
            let mut split = Vec::new();
            for &digit in digits {
                let Digit { stride, length, .. } = digit;
                if !digit.is_along(axis) {
                    split.push(Digit {
                        axis: digit.axis + usize::from(digit.axis > axis),
                        ..digit
                    });
                } else if stride.is_multiple_of(low_length) {
                    split.push(Digit::new(axis, stride / low_length, length));
                } else if low_length.is_multiple_of(stride * length) {
                    split.push(Digit::new(axis + 1, stride, length));
                } else if low_length.is_multiple_of(stride)
                    && (stride * length).is_multiple_of(low_length)
                {
                    split.push(Digit::new(axis, 1, stride * length / low_length));
                    split.push(Digit::new(axis + 1, stride, low_length / stride));
                } else {
                    return None;
                }
            }
            Some(split)
        };
        let shape = [
            &self.shape[..axis],
            &[self.shape[axis] / low_length, low_length],
            &self.shape[axis + 1..],
        ]
        .concat();
        Some(Self::new(
            &shape,
            &split_digits(&self.outer)?,
            &split_digits(&self.inner)?,
        ))
    }

    /// This cut with its axes split wherever those of a shape, of as many elements, end.
    pub fn aligned(&self, shape: &[usize]) -> Option<Aligned> {
        let mut cut = self.without_unit_axes()?;
        for after_edge in (1..shape.len()).map(|axis| elements(&shape[axis..])) {
            let mut axes =
                (0..cut.shape.len()).map(|axis| (axis, elements(&cut.shape[axis + 1..])));
            let Some((axis, inner)) = axes.find(|&(_, inner)| inner <= after_edge) else {
                continue;
            };
            let low_length = after_edge / inner;
            if !after_edge.is_multiple_of(inner) || !cut.shape[axis].is_multiple_of(low_length) {
                return None;
            }
            if low_length > 1 && low_length < cut.shape[axis] {
                cut = cut.split(axis, low_length)?;
            }
        }
        Some(Aligned {
            runs: runs(shape, &cut.shape)?,
            cut,
        })
    }

    /// There is none if such an axis is padded.
    fn without_unit_axes(&self) -> Option<Self> {
        let kept: Vec<_> = (0..self.shape.len())
            .filter(|&axis| self.shape[axis] > 1)
            .collect();
        let has_none = self
            .digits()
            .all(|digit| digit.stride == 0 || kept.contains(&digit.axis));
        has_none.then(|| self.with_axes(&kept))
    }

    /// Its axes in this order. Along those that are left out, its blocks become copies.
    pub fn with_axes(&self, axes: &[usize]) -> Self {
        let moved = |digit: Digit| {
            axes.iter()
                .position(|&axis| digit.is_along(axis))
                .map(|axis| Digit { axis, ..digit })
        };
        let outer: Vec<_> = self
            .outer
            .iter()
            .map(|&digit| moved(digit).unwrap_or(Digit::copies(digit.length)))
            .collect();
        let inner: Vec<_> = self.inner.iter().copied().filter_map(moved).collect();
        Self::new(&permuted(&self.shape, axes), &outer, &inner)
    }

    /// This cut of an array of this shape, as a cut of its transpose.
    pub fn transposed(&self, shape: &[usize], permutation: &[usize]) -> Option<Self> {
        // Axes that stay side by side need no edge between them.
        let moved: Vec<_> = permutation
            .iter()
            .copied()
            .filter(|&axis| shape[axis] > 1)
            .collect();
        let groups: Vec<_> = moved
            .chunk_by(|&a, &b| a < b && elements(&shape[a + 1..b]) == 1)
            .collect();
        let mut in_order = groups.clone();
        in_order.sort_unstable();
        let coarse: Vec<_> = in_order
            .iter()
            .map(|group| elements(&permuted(shape, group)))
            .collect();
        let Aligned { cut, runs } = self.aligned(&coarse)?;
        let run_of = |group| runs[in_order.partition_point(|other| other < group)].clone();
        Some(
            cut.with_axes(&groups.iter().flat_map(run_of).collect::<Vec<_>>())
                .canonical(),
        )
    }

    /// That of `count` such arrays along a new first axis, where each block has its part of them all.
    pub fn stacked(&self, count: usize) -> Self {
        let shape = [&[count], &self.shape[..]].concat();
        let mut stacked = self.map_digits(&shape, |digit| Digit {
            axis: digit.axis + 1,
            ..digit
        });
        stacked.inner.insert(0, Digit::new(0, 1, count));
        stacked.canonical()
    }

    /// The cut that this is [`stacked`](Self::stacked) from, if any.
    pub fn unstacked(&self, count: usize) -> Option<Self> {
        let Aligned { cut, runs } = self.aligned(&[count, elements(&self.shape) / count])?;
        let slice = cut
            .with_axes(&runs[1].clone().collect::<Vec<_>>())
            .canonical();
        (slice.stacked(count) == self.canonical()).then_some(slice)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compiler::shapes::offsets;
    use crate::vertex::builtin::map::dense_strides;

    /// The flat index of the element at each place of each block, or `None` for padding.
    fn contents(cut: &Cut) -> Vec<Option<usize>> {
        let digits: Vec<_> = cut.digits().collect();
        let along = |axis: usize| {
            let strides: Vec<_> = digits
                .iter()
                .map(|digit| {
                    if digit.is_along(axis) {
                        digit.stride as isize
                    } else {
                        0
                    }
                })
                .collect();
            offsets(&lengths(&digits), 0, &strides)
        };
        let mut flat = vec![Some(0); cut.blocks() * cut.block_elements()];
        for (axis, &length) in cut.shape.iter().enumerate() {
            for (flat, index) in flat.iter_mut().zip(along(axis)) {
                *flat = flat
                    .filter(|_| index < length)
                    .map(|flat| flat * length + index);
            }
        }
        flat
    }

    #[test]
    fn a_grid_has_boxes_in_order() {
        let cut = Cut::grid(&[2, 3], &[2, 2]);
        assert_eq!(
            contents(&cut),
            [
                Some(0),
                Some(1),
                Some(3),
                Some(4),
                Some(2),
                None,
                Some(5),
                None
            ]
        );
        assert_eq!(
            Cut::grid(&[1, 4, 6], &[1, 2, 6]).canonical(),
            Cut::grid(&[24], &[12])
        );
    }

    #[test]
    fn no_change_of_form_moves_an_element() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut aligned, mut transposed) = (0, 0);
        for _ in 0..2000 {
            let mut shape: Vec<_> = (0..random.usize(..5)).map(|_| random.usize(1..7)).collect();
            let cut = Cut::grid(
                &shape,
                &shape
                    .iter()
                    .map(|&length| random.usize(1..=length + 1))
                    .collect::<Vec<_>>(),
            );
            let expected = contents(&cut);
            let cut = cut.canonical();
            assert_eq!(contents(&cut), expected);
            assert_eq!(cut.canonical(), cut);
            assert_eq!(
                cut.stacked(3).unstacked(3).is_some(),
                cut.aligned(&[elements(&shape)]).is_some()
            );

            random.shuffle(&mut shape);
            if let Some(found) = cut.aligned(&shape) {
                assert_eq!(contents(&found.cut), expected);
                assert_eq!(found.cut.canonical(), cut);
                aligned += 1;
            }
            let mut permutation: Vec<_> = (0..shape.len()).collect();
            random.shuffle(&mut permutation);
            if let Some(found) = cut.transposed(&shape, &permutation) {
                let old = offsets(
                    &permuted(&shape, &permutation),
                    0,
                    &permuted(&dense_strides(&shape), &permutation),
                );
                let in_old: Vec<_> = contents(&found)
                    .into_iter()
                    .map(|new| Some(old[new?]))
                    .collect();
                assert_eq!(in_old, expected);
                transposed += 1;
            }
        }
        assert!(
            aligned > 500 && transposed > 500,
            "{aligned} and {transposed}"
        );
    }
}
