//! Each [`ArrayOp`] as the few operations of the IR. The rules for its operands are checked here, and nowhere else.

mod bits;
mod collectives;
mod contraction;
mod convolutions;
mod elementwise;
mod layers;
mod pooling;
mod products;
mod random;
mod reductions;
mod sorting;
mod tables;
mod views;
mod windows;

use super::build::Builder;
use super::ir::{Op, Value};
use crate::error::ensure;
use crate::host::{is_fp8, on_device};
use crate::program::ArrayOp;
use crate::text::counted;
use crate::vertex::ReduceOp;
use crate::vertex::builtin::map::ElementOp;
use crate::{DataType, Device, Error, Result, TensorType};

pub fn expand(b: &mut Builder, op: &ArrayOp, operands: &[Value], device: Device) -> Result<Value> {
    for &x in operands {
        ensure!(on_device(b.dtype(x)), "a tile cannot hold {}", b.ty(x));
    }
    match (op, operands) {
        (&ArrayOp::Unary { op }, &[x]) => elementwise::unary(b, op, x),
        (&ArrayOp::Binary { op }, &[x, y]) => elementwise::binary(b, op, x, y),
        (ArrayOp::Select, &[mask, yes, no]) => elementwise::select(b, mask, yes, no),
        (&ArrayOp::Cast { dtype }, &[x]) => elementwise::cast(b, x, dtype),
        (ArrayOp::Erfc, &[x]) => elementwise::erfc(b, x),
        (ArrayOp::ErfInv, &[x]) => random::erf_inv(b, x),
        (ArrayOp::LeadingZeros, &[x]) => bits::leading_zeros(b, x),
        (
            &ArrayOp::ReducePrecision {
                exponent_bits,
                mantissa_bits,
            },
            &[x],
        ) => bits::reduce_precision(
            b,
            x,
            bits::Precision {
                exponent_bits,
                mantissa_bits,
            },
        ),
        (&ArrayOp::Threefry { word }, [_, _, _, _]) => random::threefry(b, operands, word),
        (ArrayOp::Random { draw, shape }, &[key]) => random::draw(b, key, *draw, shape),
        (ArrayOp::RoundToBfloat16, &[x]) => b.apply(ElementOp::RoundToBfloat16, &[x]),
        (&ArrayOp::ToFp8 { format, overflow }, &[x, log2_scale]) => elementwise::scaled(
            b,
            ElementOp::ToFp8(format.data_type(), overflow),
            x,
            log2_scale,
        ),
        (&ArrayOp::FromFp8 { dtype }, &[x, log2_scale]) => {
            elementwise::scaled(b, ElementOp::FromFp8(dtype), x, log2_scale)
        }
        (&ArrayOp::Arange { dtype, length }, []) => elementwise::arange(b, dtype, length),
        (ArrayOp::Reduce { op, axes }, &[x]) => reductions::reduce(b, *op, x, axes),
        (&ArrayOp::Running { op, axis }, &[x]) => reductions::running(b, op, x, axis),
        (&ArrayOp::Argmax { axis }, &[x]) => reductions::index_of(b, ReduceOp::Max, x, axis),
        (&ArrayOp::Argmin { axis }, &[x]) => reductions::index_of(b, ReduceOp::Min, x, axis),
        (&ArrayOp::Sort { axis, keys, result }, _) => {
            sorting::sort(b, operands, axis, keys, result)
        }
        (
            &ArrayOp::TopK {
                axis,
                k,
                gives_indices,
            },
            &[x],
        ) => sorting::top_k(b, x, axis, k, gives_indices),
        (ArrayOp::Reverse { axes }, &[x]) => views::reverse(b, x, axes),
        (
            &ArrayOp::Pad {
                axis,
                edges,
                between,
            },
            &[x, value],
        ) => views::pad(b, x, value, axis, edges, between),
        (ArrayOp::Take, &[table, indices]) => tables::take(b, table, indices),
        (&ArrayOp::Scatter { op }, &[table, indices, updates]) => {
            tables::scatter(b, op, table, indices, updates)
        }
        (ArrayOp::TakeInBatches, &[table, indices]) => tables::take_in_batches(b, table, indices),
        (&ArrayOp::ScatterInBatches { op }, &[table, indices, updates]) => {
            tables::scatter_in_batches(b, op, table, indices, updates)
        }
        (ArrayOp::DynamicSlice { shape }, [x, starts @ ..]) => {
            tables::dynamic_slice(b, *x, starts, shape)
        }
        (ArrayOp::DynamicUpdateSlice, [x, update, starts @ ..]) => {
            tables::dynamic_update_slice(b, *x, *update, starts)
        }
        (&ArrayOp::Matmul { product }, &[x, y]) => {
            products::matmul(b, [x, y], None, product, device)
        }
        (&ArrayOp::Matmul { product }, &[x, y, x_scale, y_scale]) => {
            products::matmul(b, [x, y], Some([x_scale, y_scale]), product, device)
        }
        (ArrayOp::MatmulOn { tiles }, [x, weights, scale @ ..]) => {
            products::matmul_on(b, *x, *weights, scale, tiles)
        }
        (ArrayOp::Convolve { convolution }, &[x, kernel]) => {
            convolutions::convolve(b, [x, kernel], convolution, device)
        }
        (ArrayOp::Pool { op, windows }, &[x]) => pooling::pool(b, *op, x, windows),
        (ArrayOp::PoolGradient { op, windows }, &[x, gradient]) => {
            pooling::gradient(b, *op, [x, gradient], windows)
        }
        (&ArrayOp::Softmax { axis }, &[x]) => layers::softmax(b, x, axis),
        (&ArrayOp::LayerNorm { epsilon }, &[x]) => layers::layer_norm(b, x, epsilon),
        (ArrayOp::Gelu, &[x]) => layers::gelu(b, x),
        (ArrayOp::Collective { collective, groups }, &[x]) => {
            collectives::collective(b, x, collective, groups, device)
        }
        (ArrayOp::Placed, &[x]) if b.elements(x) == 0 => Ok(x),
        (ArrayOp::Placed, &[x]) => b.pure(Op::Placed, &[x]),
        _ => Err(Error::invalid(format!(
            "does not take {}",
            counted(operands.len(), "operand")
        ))),
    }
}

/// Checks the operands of an operation, and gives the type of its result, which is the same on every device.
pub fn result_type(op: &ArrayOp, operands: &[TensorType]) -> Result<TensorType> {
    let mut scratch = Builder::new(0);
    let operands: Vec<_> = operands
        .iter()
        .map(|ty| scratch.input(ty.clone()))
        .collect();
    let result = expand(&mut scratch, op, &operands, Device::default())?;
    Ok(scratch.ty(result).clone())
}

fn is_float(dtype: DataType) -> bool {
    is_fp8(dtype) || matches!(dtype, DataType::Float16 | DataType::Float32)
}

/// The type in which the vertices work on this one.
fn computed_as(dtype: DataType) -> DataType {
    match dtype {
        DataType::Int8 | DataType::Int16 => DataType::Int32,
        DataType::Uint8 | DataType::Uint16 => DataType::Uint32,
        _ if is_fp8(dtype) => DataType::Float32,
        _ => dtype,
    }
}

/// The type of an array that must have each of these axes, which must differ.
fn with_axes(b: &Builder, x: Value, axes: &[usize]) -> Result<TensorType> {
    let ty = b.ty(x);
    for (index, axis) in axes.iter().enumerate() {
        ensure!(*axis < ty.shape.len(), "{ty} has no axis {axis}");
        ensure!(!axes[..index].contains(axis), "axis {axis} is given twice");
    }
    Ok(ty.clone())
}
