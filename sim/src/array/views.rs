//! Views, which cost nothing, and constants. A view that would change nothing adds no step.

use super::Arrays;
use super::layout::Grid;
use crate::error::ensure;
use crate::fp8::{Encoder, Format};
use crate::host::{convert, is_fp8};
use crate::program::{Op, Tiles};
use crate::{DataType, Error, HostTensor, Result, TensorType, ValueId};

/// The shape that NumPy would give the result of an operation on two arrays.
pub(super) fn joint_shape(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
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

/// The order that undoes a permutation.
pub(super) fn inverse(permutation: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; permutation.len()];
    for (new, &old) in permutation.iter().enumerate() {
        inverse[old] = new;
    }
    inverse
}

/// The order of axes that puts one first, and keeps the rest as they are.
pub(super) fn leading(axis: usize, rank: usize) -> Vec<usize> {
    let others = (0..rank).filter(|&other| other != axis);
    [axis].into_iter().chain(others).collect()
}

fn bytes_of(value: f64, dtype: DataType) -> Result<Vec<u8>> {
    macro_rules! whole {
        ($type:ty) => {{
            ensure!(
                f64::from(value as $type) == value,
                "{dtype} cannot hold {value}"
            );
            (value as $type).to_le_bytes().to_vec()
        }};
    }
    Ok(match (dtype, Format::of(dtype)) {
        (_, Some(format)) => vec![Encoder::new(format).encode(value)],
        (DataType::Float32 | DataType::Float16, _) => {
            convert::elements(DataType::Float64, &value.to_le_bytes(), dtype)?
        }
        (DataType::Int32, _) => whole!(i32),
        (DataType::Uint32, _) => whole!(u32),
        (DataType::Int16, _) => whole!(i16),
        (DataType::Uint16, _) => whole!(u16),
        (DataType::Int8, _) => whole!(i8),
        (DataType::Uint8, _) => whole!(u8),
        (DataType::Bool, _) if value == 0.0 || value == 1.0 => vec![value as u8],
        _ => {
            return Err(Error::invalid(format!(
                "{dtype} cannot hold {value} on a tile"
            )));
        }
    })
}

impl Arrays<'_> {
    /// An array whose elements are all `value`. It takes no memory until a vertex needs it whole.
    pub fn full(&mut self, dtype: DataType, shape: &[usize], value: f64) -> Result<ValueId> {
        let scalar = HostTensor::from_bytes(TensorType::new(dtype, &[]), bytes_of(value, dtype)?)?;
        let scalar = self.step(Op::constant(scalar), &[])?;
        self.broadcast_to(scalar, shape)
    }

    /// A scalar of the same data type as `x`.
    pub(super) fn like(&mut self, x: ValueId, value: impl Into<f64>) -> Result<ValueId> {
        self.full(self.dtype(x), &[], value.into())
    }

    /// A constant with one number on each tile.
    pub(super) fn one_each(
        &mut self,
        dtype: DataType,
        tiles: &Tiles,
        number: impl Fn(usize) -> usize,
    ) -> Result<ValueId> {
        let words = (0..tiles.len()).flat_map(|index| (number(index) as u32).to_le_bytes());
        let data = HostTensor::from_bytes(
            TensorType::new(dtype, &[tiles.len(), 1]),
            words.collect::<Vec<_>>(),
        )?;
        self.step(
            Op::TileConstant {
                data,
                tiles: tiles.clone(),
                replicated: false,
            },
            &[],
        )
    }

    /// Repeats `x` along its axes of length 1, and along new leading ones.
    pub fn broadcast_to(&mut self, x: ValueId, shape: &[usize]) -> Result<ValueId> {
        let own = self.checked(x)?.shape;
        if own == shape {
            return Ok(x);
        }
        let axes = (shape.len().saturating_sub(own.len())..shape.len()).collect();
        self.step(
            Op::Broadcast {
                shape: shape.into(),
                axes,
            },
            &[x],
        )
    }

    pub(crate) fn reshape(&mut self, x: ValueId, shape: &[usize]) -> Result<ValueId> {
        if self.shape(x) == shape {
            return Ok(x);
        }
        self.step(
            Op::Reshape {
                shape: shape.into(),
            },
            &[x],
        )
    }

    /// One that moves only axes of length 1 is a reshape, which keeps a layout.
    pub(super) fn transpose(&mut self, x: ValueId, permutation: &[usize]) -> Result<ValueId> {
        let shape = self.shape(x);
        if permutation
            .iter()
            .filter(|&&axis| shape[axis] != 1)
            .is_sorted()
        {
            let new_shape: Vec<_> = permutation.iter().map(|&axis| shape[axis]).collect();
            return self.reshape(x, &new_shape);
        }
        self.step(
            Op::Transpose {
                permutation: permutation.into(),
            },
            &[x],
        )
    }

    /// The same bits as another type of the same width.
    pub fn bitcast(&mut self, x: ValueId, dtype: DataType) -> Result<ValueId> {
        if self.checked(x)?.dtype == dtype {
            return Ok(x);
        }
        self.step(Op::Bitcast { dtype }, &[x])
    }

    /// Every `stride`th index of a range along one axis.
    pub(super) fn strided(
        &mut self,
        x: ValueId,
        axis: usize,
        range: std::ops::Range<usize>,
        stride: usize,
    ) -> Result<ValueId> {
        let mut limit = self.shape(x);
        if range == (0..limit[axis]) && stride == 1 {
            return Ok(x);
        }
        let mut start = vec![0; limit.len()];
        let mut strides = vec![1; limit.len()];
        start[axis] = range.start;
        limit[axis] = range.end;
        strides[axis] = stride;
        self.step(
            Op::Slice {
                start,
                limit,
                strides,
            },
            &[x],
        )
    }

    pub(super) fn part(
        &mut self,
        x: ValueId,
        axis: usize,
        range: std::ops::Range<usize>,
    ) -> Result<ValueId> {
        self.strided(x, axis, range, 1)
    }

    pub(super) fn concatenate(&mut self, parts: &[ValueId], axis: usize) -> Result<ValueId> {
        let filled: Vec<_> = parts
            .iter()
            .copied()
            .filter(|&part| self.shape(part)[axis] > 0)
            .collect();
        match filled[..] {
            [] => Ok(parts[0]),
            [only] => Ok(only),
            _ => self.step(Op::Concatenate { axis }, &filled),
        }
    }

    /// Lengthens an axis with copies of the array's own last elements. They take no vertex to make, and cannot bring
    /// about a NaN that the array would not.
    pub(super) fn lengthened(&mut self, x: ValueId, axis: usize, length: usize) -> Result<ValueId> {
        let mut shape = self.shape(x);
        let own = shape[axis];
        let margin = match length - own {
            0 => return Ok(x),
            margin if margin <= own => self.part(x, axis, own - margin..own)?,
            margin => {
                let last = self.part(x, axis, own - 1..own)?;
                shape[axis] = margin;
                self.broadcast_to(last, &shape)?
            }
        };
        self.concatenate(&[x, margin], axis)
    }

    /// A view with one block, flat, in each row.
    pub(super) fn cut(&mut self, x: ValueId, grid: Grid) -> Result<ValueId> {
        let [down, across] = grid.counts();
        let [height, width] = grid.block;
        let mut x = self.reshape(x, &grid.matrix)?;
        for axis in [1, 0] {
            x = self.lengthened(x, axis, grid.padded()[axis])?;
        }
        if height > 1 && across > 1 {
            x = self.reshape(x, &[down, height, across, width])?;
            x = self.transpose(x, &[0, 2, 1, 3])?;
        }
        self.reshape(x, &[grid.blocks(), grid.block_elements()])
    }

    /// The matrix that such rows are the blocks of, less their padding.
    pub(super) fn joined(&mut self, mut rows: ValueId, grid: Grid) -> Result<ValueId> {
        let [down, across] = grid.counts();
        let [height, width] = grid.block;
        if height > 1 && across > 1 {
            rows = self.reshape(rows, &[down, across, height, width])?;
            rows = self.transpose(rows, &[0, 2, 1, 3])?;
        }
        let mut x = self.reshape(rows, &grid.padded())?;
        for axis in [0, 1] {
            x = self.part(x, axis, 0..grid.matrix[axis])?;
        }
        Ok(x)
    }

    /// Adds `value`, a scalar, before, between and after the elements along one axis. A negative edge removes elements.
    pub fn pad(
        &mut self,
        mut x: ValueId,
        value: ValueId,
        axis: usize,
        [before, after]: [isize; 2],
        between: usize,
    ) -> Result<ValueId> {
        let ty = self.with_axis(x, axis)?;
        let scalar = self.checked(value)?;
        ensure!(
            scalar == ty.with_shape(&[]),
            "cannot pad {ty} with {scalar}"
        );
        let length = ty.shape[axis];
        if between > 0 && length > 1 {
            let outer = ty.shape[..=axis].iter().product();
            let inner = ty.shape[axis + 1..].iter().product();
            let apart = self.reshape(x, &[outer, 1, inner])?;
            let gaps = self.broadcast_to(value, &[outer, between, inner])?;
            let spaced = self.concatenate(&[apart, gaps], 1)?;
            let mut shape = ty.shape.clone();
            shape[axis] = length * (between + 1);
            x = self.reshape(spaced, &shape)?;
            x = self.part(x, axis, 0..shape[axis] - between)?;
        }
        let mut parts = Vec::new();
        for edge in [before, after] {
            let mut shape = ty.shape.clone();
            shape[axis] = edge.max(0).unsigned_abs();
            parts.push(self.broadcast_to(value, &shape)?);
        }
        x = self.concatenate(&[parts[0], x, parts[1]], axis)?;
        let [start, dropped] = [before, after].map(|edge| edge.min(0).unsigned_abs());
        let length = self.shape(x)[axis];
        ensure!(
            start.saturating_add(dropped) <= length,
            "cannot remove {start} and {dropped} of {length} elements"
        );
        self.part(x, axis, start..length - dropped)
    }

    /// The result of an operation that has no elements to work on.
    pub(super) fn zeros(&mut self, dtype: DataType, shape: &[usize]) -> Result<ValueId> {
        self.full(dtype, shape, 0.0)
    }
}

/// The type in which the vertices work on this one.
pub(super) fn computed_as(dtype: DataType) -> DataType {
    match dtype {
        DataType::Int8 | DataType::Int16 => DataType::Int32,
        DataType::Uint8 | DataType::Uint16 => DataType::Uint32,
        _ if is_fp8(dtype) => DataType::Float32,
        _ => dtype,
    }
}
