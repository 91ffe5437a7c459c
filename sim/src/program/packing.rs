//! Where the elements of a resident array lie in the rows that the tiles keep.

use crate::TensorType;
use crate::host::element_size;

/// One digit of an index along an axis. The index is the sum of each digit's value times its stride.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Digit {
    pub axis: usize,
    pub stride: usize,
    pub length: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Packing {
    /// The array as the user knows it.
    pub ty: TensorType,
    /// Its elements in the same order, with the axes that the digits are of.
    pub shape: Vec<usize>,
    /// The rows, one after another, are a C-order array with an axis for each. What lies past `shape` is padding.
    pub digits: Vec<Digit>,
}

/// Elements that are consecutive in the rows, and evenly spaced in the array.
struct Run {
    in_rows: usize,
    in_array: usize,
    spacing: usize,
    length: usize,
}

impl Packing {
    /// For an array of which the tiles hold nothing.
    pub fn none(ty: TensorType) -> Self {
        Self {
            shape: vec![ty.elements()],
            ty,
            digits: vec![Digit {
                axis: 0,
                stride: 1,
                length: 0,
            }],
        }
    }

    /// The rows for an array of the right type. Their padding is zero.
    pub fn pack(&self, array: &[u8]) -> Vec<u8> {
        let size = element_size(self.ty.dtype);
        let mut rows = vec![
            0;
            self.digits
                .iter()
                .map(|digit| digit.length)
                .product::<usize>()
                * size
        ];
        self.for_each_run(|run| {
            copy(
                &array[run.in_array * size..],
                run.spacing,
                &mut rows[run.in_rows * size..],
                1,
                run.length,
                size,
            )
        });
        rows
    }

    pub fn unpack(&self, rows: &[u8]) -> Vec<u8> {
        let size = element_size(self.ty.dtype);
        let mut array = vec![0; self.ty.bytes()];
        self.for_each_run(|run| {
            copy(
                &rows[run.in_rows * size..],
                1,
                &mut array[run.in_array * size..],
                run.spacing,
                run.length,
                size,
            )
        });
        array
    }

    fn for_each_run(&self, mut visit: impl FnMut(Run)) {
        let spacing =
            |digit: &Digit| digit.stride * self.shape[digit.axis + 1..].iter().product::<usize>();
        let digits: Vec<_> = self
            .digits
            .iter()
            .map(|digit| (*digit, spacing(digit)))
            .collect();
        visit_from(&digits, 0, 0, &mut self.shape.clone(), &mut visit);
    }
}

/// Each digit comes with its spacing in the array. The values of the earlier ones make up `number`, and lead to the
/// element `in_array`, from which each axis has so many `left`.
fn visit_from(
    digits: &[(Digit, usize)],
    number: usize,
    in_array: usize,
    left: &mut [usize],
    visit: &mut impl FnMut(Run),
) {
    let Some((
        &(
            Digit {
                axis,
                stride,
                length,
            },
            spacing,
        ),
        later,
    )) = digits.split_first()
    else {
        return visit(Run {
            in_rows: number,
            in_array,
            spacing: 1,
            length: 1,
        });
    };
    let all = left[axis];
    let inside = if length * stride <= all {
        length
    } else {
        all.div_ceil(stride)
    };
    if later.is_empty() {
        return visit(Run {
            in_rows: number * length,
            in_array,
            spacing,
            length: inside,
        });
    }
    for value in 0..inside {
        left[axis] = all - value * stride;
        visit_from(
            later,
            number * length + value,
            in_array + value * spacing,
            left,
            visit,
        );
    }
    left[axis] = all;
}

/// Copies `count` elements of `size` bytes, which are a number of elements apart on each side.
fn copy(
    from: &[u8],
    from_spacing: usize,
    to: &mut [u8],
    to_spacing: usize,
    count: usize,
    size: usize,
) {
    fn of_size<const SIZE: usize>(
        from: &[u8],
        from_spacing: usize,
        to: &mut [u8],
        to_spacing: usize,
        count: usize,
    ) {
        let sources = from.as_chunks::<SIZE>().0.iter().step_by(from_spacing);
        let targets = to.as_chunks_mut::<SIZE>().0.iter_mut().step_by(to_spacing);
        for (target, source) in targets.zip(sources).take(count) {
            *target = *source;
        }
    }
    match size {
        _ if from_spacing == 1 && to_spacing == 1 => {
            to[..count * size].copy_from_slice(&from[..count * size])
        }
        1 => of_size::<1>(from, from_spacing, to, to_spacing, count),
        2 => of_size::<2>(from, from_spacing, to, to_spacing, count),
        _ => of_size::<4>(from, from_spacing, to, to_spacing, count),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DataType;

    #[test]
    fn columns_in_padded_blocks_pack_and_unpack() {
        let digit = |axis, stride, length| Digit {
            axis,
            stride,
            length,
        };
        let packing = Packing {
            ty: TensorType::new(DataType::Uint8, &[2, 3]),
            shape: vec![2, 3],
            digits: vec![digit(1, 2, 2), digit(1, 1, 2), digit(0, 1, 2)],
        };
        let rows = packing.pack(&[1, 2, 3, 4, 5, 6]);
        assert_eq!(rows, [1, 4, 2, 5, 3, 6, 0, 0]);
        assert_eq!(packing.unpack(&rows), [1, 2, 3, 4, 5, 6]);
    }
}
