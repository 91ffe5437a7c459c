//! Arithmetic on shapes, widths and permutations.

use std::ops::Range;

use crate::error::ensure;
use crate::host::element_size;
use crate::vertex::builtin::map::dense_strides;
use crate::{DataType, Result};

/// The unsigned type of the same width.
pub fn unsigned_like(dtype: DataType) -> DataType {
    match element_size(dtype) {
        1 => DataType::Uint8,
        2 => DataType::Uint16,
        _ => DataType::Uint32,
    }
}

pub fn elements(shape: &[usize]) -> usize {
    shape.iter().product()
}

/// The shape that NumPy would give the result of an operation on two arrays.
pub fn joint_shape(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
    let mut joint = long.to_vec();
    for (joint, &length) in joint.iter_mut().rev().zip(short.iter().rev()) {
        ensure!(
            *joint == length || *joint == 1 || length == 1,
            "the shapes {a:?} and {b:?} do not broadcast together"
        );
        *joint = if length == 1 { *joint } else { length };
    }
    Ok(joint)
}

/// With leading axes of length 1 up to this rank.
pub fn with_rank(shape: &[usize], rank: usize) -> Vec<usize> {
    [&vec![1; rank.saturating_sub(shape.len())], shape].concat()
}

pub fn with_length(shape: &[usize], axis: usize, length: usize) -> Vec<usize> {
    let mut shape = shape.to_vec();
    shape[axis] = length;
    shape
}

/// The elements before an axis, along it and after it.
pub fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [
        elements(&shape[..axis]),
        shape[axis],
        elements(&shape[axis + 1..]),
    ]
}

pub fn permuted<T: Clone>(items: &[T], permutation: &[usize]) -> Vec<T> {
    permutation.iter().map(|&old| items[old].clone()).collect()
}

/// The permutation that undoes this one.
pub fn inverse(permutation: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; permutation.len()];
    for (new, &old) in permutation.iter().enumerate() {
        inverse[old] = new;
    }
    inverse
}

/// Whether a transpose leaves the elements in their order, as it moves only axes of length 1.
pub fn keeps_order(shape: &[usize], permutation: &[usize]) -> bool {
    permutation
        .iter()
        .filter(|&&axis| shape[axis] != 1)
        .is_sorted()
}

/// For each axis of `coarse`, the run of axes of `fine` that it is split into. `fine` has no axis of length 1.
pub fn runs(coarse: &[usize], fine: &[usize]) -> Option<Vec<Range<usize>>> {
    let mut next = 0;
    let run_of = |&length: &usize| {
        let first = next;
        let mut covered = 1;
        while covered < length {
            covered *= fine.get(next)?;
            next += 1;
        }
        (covered == length).then_some(first..next)
    };
    coarse.iter().map(run_of).collect()
}

/// Whether two shapes of as many elements are both made by joining neighbouring axes of some third.
pub fn have_common_axes(a: &[usize], b: &[usize]) -> bool {
    let edges = |shape: &[usize]| {
        (0..shape.len())
            .map(|axis| elements(&shape[axis..]))
            .collect::<Vec<_>>()
    };
    let mut edges = [edges(a), edges(b)].concat();
    edges.sort_unstable();
    edges.windows(2).all(|pair| pair[1].is_multiple_of(pair[0]))
}

/// If `operand` broadcasts to `from`, and that is reshaped to `to`: the reshape of the operand that broadcasts to `to`.
/// There is none if an axis of `to` would be only partly a repeat.
pub fn reshaped_operand(operand: &[usize], from: &[usize], to: &[usize]) -> Option<Vec<usize>> {
    struct Stretch {
        elements: usize,
        is_repeat: bool,
    }
    let mut stretches: Vec<Stretch> = Vec::new();
    for (&own, &length) in operand.iter().zip(from).filter(|&(_, &length)| length != 1) {
        let is_repeat = own == 1;
        match stretches.last_mut() {
            Some(last) if last.is_repeat == is_repeat => last.elements *= length,
            _ => stretches.push(Stretch {
                elements: length,
                is_repeat,
            }),
        }
    }
    let mut stretches = stretches.iter_mut().peekable();
    let length_in_operand = |&length: &usize| {
        if length == 1 {
            return Some(1);
        }
        stretches.next_if(|stretch| stretch.elements == 1);
        let stretch = stretches
            .peek_mut()
            .filter(|stretch| stretch.elements.is_multiple_of(length))?;
        stretch.elements = stretch.elements.checked_div(length)?;
        Some(if stretch.is_repeat { 1 } else { length })
    };
    to.iter().map(length_in_operand).collect()
}

/// Every index of a shape, in C order, as `first` plus the sum of each coordinate times its stride.
pub fn offsets(shape: &[usize], first: usize, strides: &[isize]) -> Vec<usize> {
    let mut offsets = vec![first];
    for (&length, &stride) in shape.iter().zip(strides) {
        let along = |&offset: &usize| {
            (0..length as isize).map(move |index| offset.wrapping_add_signed(index * stride))
        };
        offsets = offsets.iter().flat_map(along).collect();
    }
    offsets
}

/// The strides by which a C-order array is read when its axes of length 1 repeat.
pub fn repeating_strides(shape: &[usize]) -> Vec<isize> {
    let dense = dense_strides(shape).into_iter().zip(shape);
    dense
        .map(|(stride, &length)| if length == 1 { 0 } else { stride })
        .collect()
}

/// The order of axes that puts one first.
pub fn leading(axis: usize, rank: usize) -> Vec<usize> {
    let others = (0..rank).filter(|&other| other != axis);
    [axis].into_iter().chain(others).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broadcast_operand_follows_a_reshape_that_keeps_its_repeats_apart() {
        assert_eq!(
            reshaped_operand(&[1, 6], &[8, 6], &[2, 4, 1, 3, 2]),
            Some(vec![1, 1, 1, 3, 2])
        );
        assert_eq!(
            reshaped_operand(&[2, 4, 1], &[2, 4, 6], &[8, 6]),
            Some(vec![8, 1])
        );
        assert_eq!(reshaped_operand(&[1, 6], &[8, 6], &[48]), None);
        assert_eq!(reshaped_operand(&[1, 6], &[8, 6], &[6, 8]), None);
    }
}
