//! Constants, and the views of small ones, which are constants too.

use std::sync::Arc;

use super::Builder;
use crate::compiler::ir::{Constant, Op, Value, View};
use crate::compiler::shapes::{around, offsets, permuted, repeating_strides, with_length};
use crate::host::element_size;
use crate::vertex::builtin::map::dense_strides;
use crate::{DataType, HostTensor, Result, TensorType};

/// Larger results are left to the tiles, as each new constant stays in their memory.
pub(super) const MOST_FOLDED: usize = 1024;

/// The bytes of the elements at these offsets.
fn picked(data: &HostTensor, offsets: &[usize]) -> Vec<u8> {
    let size = element_size(data.dtype());
    offsets
        .iter()
        .flat_map(|offset| &data.bytes()[offset * size..][..size])
        .copied()
        .collect()
}

/// Shortens to length 1 each axis along which the data only repeats.
fn without_repeats(mut data: Arc<HostTensor<'static>>) -> Result<Arc<HostTensor<'static>>> {
    for axis in 0..data.shape().len() {
        let [_, length, inner] = around(data.shape(), axis);
        let layer = inner * element_size(data.dtype());
        let mut runs = data.bytes().chunks(length * layer);
        if length > 1 && runs.all(|run| run[layer..] == run[..run.len() - layer]) {
            let firsts: Vec<_> = data
                .bytes()
                .chunks(length * layer)
                .map(|run| &run[..layer])
                .collect();
            let ty = data
                .tensor_type()
                .with_shape(&with_length(data.shape(), axis, 1));
            data = Arc::new(HostTensor::from_bytes(ty, firsts.concat())?);
        }
    }
    Ok(data)
}

impl Builder {
    pub fn constant(&mut self, data: impl Into<Arc<HostTensor<'static>>>) -> Result<Value> {
        let mut data = data.into();
        let shape = data.shape().to_vec();
        if !shape.contains(&0) {
            data = without_repeats(data)?;
        }
        let distinct = self.pure(Op::Constant(Constant(data)), &[])?;
        self.expand(distinct, &shape)
    }

    /// An array whose elements are all `value`.
    pub fn full(&mut self, dtype: DataType, shape: &[usize], value: f64) -> Result<Value> {
        let one = self.constant(HostTensor::scalar_of(dtype, value)?)?;
        self.expand(one, shape)
    }

    /// The scalar that memory holds as these bits.
    pub fn of_bits(&mut self, dtype: DataType, bits: u32) -> Result<Value> {
        let bytes = bits.to_le_bytes()[..element_size(dtype)].to_vec();
        self.constant(HostTensor::from_bytes(TensorType::new(dtype, &[]), bytes)?)
    }

    pub fn zeros(&mut self, dtype: DataType, shape: &[usize]) -> Result<Value> {
        self.full(dtype, shape, 0.0)
    }

    /// The data of a small constant, which may repeat.
    pub fn small_constant(&self, x: Value) -> Option<Arc<HostTensor<'static>>> {
        let definition = self.definition(self.unexpanded(x))?;
        let Op::Constant(Constant(data)) = &definition.op else {
            return None;
        };
        let ty = self.ty(x);
        if ty.elements() > MOST_FOLDED {
            return None;
        }
        let offsets = offsets(&ty.shape, 0, &repeating_strides(data.shape()));
        HostTensor::from_bytes(ty.clone(), picked(data, &offsets))
            .ok()
            .map(Arc::new)
    }

    /// The constant that a view of small constants is.
    pub(super) fn folded_view(
        &mut self,
        view: &View,
        operands: &[Value],
        result: &TensorType,
    ) -> Result<Option<Value>> {
        let parts: Option<Vec<_>> = operands.iter().map(|&x| self.small_constant(x)).collect();
        let Some(parts) = parts.filter(|_| result.elements() <= MOST_FOLDED) else {
            return Ok(None);
        };
        let dense = dense_strides(parts[0].shape());
        let strided =
            |first, strides: &[isize]| picked(&parts[0], &offsets(&result.shape, first, strides));
        let bytes = match view {
            View::Expand(_) => return Ok(None),
            View::Reshape(_) | View::Bitcast(_) => parts[0].bytes().to_vec(),
            View::Transpose(permutation) => strided(0, &permuted(&dense, permutation)),
            View::Slice { start, strides, .. } => {
                let first = start
                    .iter()
                    .zip(&dense)
                    .map(|(&start, &dense)| start * dense as usize)
                    .sum();
                let step =
                    |(&stride, &dense): (&usize, &isize)| stride.min(MOST_FOLDED) as isize * dense;
                strided(
                    first,
                    &strides.iter().zip(&dense).map(step).collect::<Vec<_>>(),
                )
            }
            View::Concatenate { axis } => {
                let [runs, ..] = around(&result.shape, *axis);
                let run_of = |part: &HostTensor, run: usize| {
                    let bytes = part.bytes().len() / runs;
                    part.bytes()[run * bytes..][..bytes].to_vec()
                };
                (0..runs)
                    .flat_map(|run| parts.iter().flat_map(move |part| run_of(part, run)))
                    .collect()
            }
        };
        self.constant(HostTensor::from_bytes(result.clone(), bytes)?)
            .map(Some)
    }
}
