//! The operations that only move elements.

use bytemuck::Pod;

use super::data::Data;
use crate::TensorType;
use crate::compiler::ir::View;
use crate::compiler::shapes::{around, offsets, permuted, repeating_strides};
use crate::host::element_size;
use crate::vertex::builtin::map::dense_strides;

pub fn view(view: &View, operands: &[Data], ty: TensorType) -> Data {
    let x = &operands[0];
    if ty.elements() == 0 {
        return Data::filled::<u8>(ty, |_| {});
    }
    let dense = dense_strides(&x.ty.shape);
    match view {
        View::Reshape(_) | View::Bitcast(_) => x.with_type(ty),
        View::Transpose(permutation) => strided(x, 0, &permuted(&dense, permutation), ty),
        View::Expand(_) => strided(x, 0, &repeating_strides(&x.ty.shape), ty),
        View::Slice { start, strides, .. } => {
            let first = start
                .iter()
                .zip(&dense)
                .map(|(start, &dense)| start * dense as usize)
                .sum();
            let step = |axis: usize| strides[axis].min(x.ty.shape[axis]) as isize * dense[axis];
            strided(x, first, &Vec::from_iter((0..dense.len()).map(step)), ty)
        }
        &View::Concatenate { axis } => concatenate(operands, axis, ty),
    }
}

pub fn concatenate(parts: &[Data], axis: usize, ty: TensorType) -> Data {
    let [runs, ..] = around(&ty.shape, axis);
    Data::filled(ty, |bytes: &mut [u8]| {
        let mut filled = 0;
        for run in 0..runs {
            for part in parts {
                let length = part.ty.bytes() / runs;
                bytes[filled..][..length]
                    .copy_from_slice(&part.elements()[run * length..][..length]);
                filled += length;
            }
        }
    })
}

pub fn reverse(x: &Data, axes: &[usize]) -> Data {
    let (mut first, mut strides) = (0, dense_strides(&x.ty.shape));
    for &axis in axes {
        first += (x.ty.shape[axis] - 1) * strides[axis] as usize;
        strides[axis] *= -1;
    }
    strided(x, first, &strides, x.ty.clone())
}

/// One index of the first axis.
pub fn row(stack: &Data, index: usize) -> Data {
    let ty = stack.ty.row();
    let bytes = &stack.elements()[index * ty.bytes()..][..ty.bytes()];
    Data::filled::<u8>(ty, |row| row.copy_from_slice(bytes))
}

/// Where each row that some indices name starts in a table `[layers, rows, columns]`, if it is there.
pub fn row_starts<'d>(
    table: &TensorType,
    indices: &'d Data,
) -> impl Iterator<Item = Option<usize>> + 'd {
    let (layers, rows, columns) = (table.shape[0], table.shape[1], table.shape[2]);
    let count = indices.ty.shape[indices.ty.shape.len() - 1];
    let lists = indices.elements::<i32>().chunks(count).cycle().take(layers);
    lists.enumerate().flat_map(move |(layer, list)| {
        list.iter().map(move |&row| {
            let row = usize::try_from(row).ok().filter(|&row| row < rows)?;
            Some((layer * rows + row) * columns)
        })
    })
}

pub fn take(table: &Data, indices: &Data, ty: TensorType) -> Data {
    let size = element_size(ty.dtype);
    Data::filled(ty, |bytes: &mut [u8]| {
        for (row, start) in bytes
            .chunks_exact_mut(table.ty.shape[2] * size)
            .zip(row_starts(&table.ty, indices))
        {
            row.copy_from_slice(&table.elements()[start.unwrap_or(0) * size..][..row.len()]);
        }
    })
}

pub fn replace_rows(table: &Data, indices: &Data, updates: &Data) -> Data {
    let size = element_size(table.ty.dtype);
    Data::filled(table.ty.clone(), |bytes: &mut [u8]| {
        bytes.copy_from_slice(table.elements());
        for (row, start) in updates
            .elements()
            .chunks_exact(table.ty.shape[2] * size)
            .zip(row_starts(&table.ty, indices))
        {
            if let Some(start) = start {
                bytes[start * size..][..row.len()].copy_from_slice(row);
            }
        }
    })
}

fn strided(x: &Data, first: usize, strides: &[isize], ty: TensorType) -> Data {
    match element_size(ty.dtype) {
        1 => strided_as::<u8>(x, first, strides, ty),
        2 => strided_as::<u16>(x, first, strides, ty),
        _ => strided_as::<u32>(x, first, strides, ty),
    }
}

fn strided_as<T: Pod>(x: &Data, first: usize, strides: &[isize], ty: TensorType) -> Data {
    let last = ty.shape.iter().rposition(|&length| length > 1);
    let (length, stride) = last.map_or((1, 1), |last| (ty.shape[last], strides[last]));
    let starts = offsets(&ty.shape[..last.unwrap_or(0)], first, strides);
    let given = x.elements::<T>();
    Data::filled(ty, |elements: &mut [T]| {
        for (run, start) in elements.chunks_exact_mut(length).zip(starts) {
            if stride == 1 {
                run.copy_from_slice(&given[start..][..length]);
                continue;
            }
            for (index, element) in run.iter_mut().enumerate() {
                *element = given[start.wrapping_add_signed(index as isize * stride)];
            }
        }
    })
}
