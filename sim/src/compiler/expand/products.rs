//! Matrix products as NumPy has them, and the choice of the types that the matrix unit gets.

mod scaling;

use super::elementwise::{binary, cast, scalar_scale, with_number};
use super::is_float;
use super::reductions::reduce;
use crate::compiler::build::Builder;
use crate::compiler::ir::{self, Op, Value};
use crate::compiler::shapes::{elements, joint_shape};
use crate::error::ensure;
use crate::fp8::Format;
use crate::host::is_fp8;
use crate::program::{Product, tile_list};
use crate::vertex::builtin::map::ElementOp;
use crate::vertex::builtin::panels::Form;
use crate::vertex::{BinaryOp, ReduceOp};
use crate::{DataType, Device, Result};
use DataType::{Float16, Float32};

const FP8_IS_CAST: &str = "the fp8 operands of a product are cast to float16 first, at that cost: only a c600 has an fp8 unit, which takes float8_143 and float8_152 and has only half partials";

/// An operand as `[batch, rows or columns, depth]`.
#[derive(Clone, Copy)]
struct Side {
    array: Value,
    /// For fp8, the power of two that its codes are multiplied by.
    log2_scale: Option<Value>,
}

/// What the user and the device say of the matrix unit.
#[derive(Clone, Copy)]
struct Unit {
    has_half_partials: bool,
    device: Device,
}

pub fn matmul(
    b: &mut Builder,
    [x, y]: [Value; 2],
    log2_scales: Option<[Value; 2]>,
    product: Product,
    device: Device,
) -> Result<Value> {
    let dtypes = [x, y].map(|operand| b.dtype(operand));
    let are_floats = dtypes.into_iter().all(is_float);
    ensure!(
        are_floats || dtypes[0] == dtypes[1],
        "cannot multiply {} by {}: cast one of them",
        b.ty(x),
        b.ty(y)
    );
    if let Some(narrow) = product.rounding {
        ensure!(
            narrow == Float16 || is_fp8(narrow),
            "operands can be rounded to float16 or fp8, but not to {narrow}"
        );
    }
    let natural = match dtypes {
        _ if dtypes.contains(&Float32) => Float32,
        _ if are_floats => Float16,
        [dtype, _] => dtype,
    };
    let result = product.result.unwrap_or(natural);
    let (operands, shape) = as_batches(b, x, y)?;
    let mut sides = operands.map(|array| Side {
        array,
        log2_scale: None,
    });
    for (side, log2_scale) in sides.iter_mut().zip(log2_scales.into_iter().flatten()) {
        ensure!(
            is_fp8(b.dtype(side.array)),
            "an operand that has a scale must be fp8, not {}",
            b.dtype(side.array)
        );
        side.log2_scale = Some(scalar_scale(b, log2_scale)?);
    }
    if operands.iter().any(|&operand| b.elements(operand) == 0) {
        return b.zeros(result, &shape);
    }
    let unit = Unit {
        has_half_partials: product.has_half_partials,
        device,
    };
    let wide = if result == Float16 { Float16 } else { Float32 };
    let matrices = match product.rounding.map(|narrow| (narrow, Format::of(narrow))) {
        _ if !are_floats => sum_of_products(b, operands, result)?,
        Some((_, Some(format))) if !dtypes.into_iter().all(is_fp8) => scaling::in_fp8(
            b,
            operands,
            format,
            natural == Float16 && result == Float16,
            unit,
        )?,
        Some((Float16, _)) => on_unit(b, sides, Float16, wide, unit)?,
        _ => on_unit(b, sides, natural, wide, unit)?,
    };
    let matrices = cast(b, matrices, result)?;
    b.reshape(matrices, &shape)
}

/// The operands as `[batch, rows, depth]` and `[batch, columns, depth]`, and the shape of their product.
fn as_batches(b: &mut Builder, mut x: Value, mut y: Value) -> Result<([Value; 2], Vec<usize>)> {
    let (first, second) = (b.ty(x).clone(), b.ty(y).clone());
    let (left, right) = (first.shape(), second.shape());
    ensure!(
        !left.is_empty() && !right.is_empty(),
        "cannot multiply {first} by {second}: a scalar is no matrix"
    );
    let (left_batch, rows) = left[..left.len() - 1].split_at(left.len().saturating_sub(2));
    let (right_batch, right) = right.split_at(right.len().saturating_sub(2));
    let (depth, columns) = (right[0], &right[1..]);
    ensure!(
        left.last() == Some(&depth),
        "cannot multiply {first} by {second}: the inner lengths differ"
    );
    let batch = joint_shape(left_batch, right_batch)?;
    let result = [&batch, rows, columns].concat();
    first.with_shape(&result).check()?;
    let [mut count, mut rows, columns] = [&batch, rows, columns].map(elements);
    if elements(right_batch) == 1 {
        // One matrix serves the whole batch, whose rows are then one matrix too.
        rows *= count;
        count = 1;
    } else {
        x = b.reshape(x, &[left_batch, &[rows, depth]].concat())?;
        x = b.expand(x, &[&batch[..], &[rows, depth]].concat())?;
        y = b.expand(y, &[&batch[..], &[depth, columns]].concat())?;
    }
    let x = b.reshape(x, &[count, rows, depth])?;
    let y = b.reshape(y, &[count, depth, columns])?;
    Ok(([x, b.transpose(y, &[0, 2, 1])?], result))
}

/// A product without the matrix unit, which takes only floats. Fusion keeps the terms of this sum out of memory.
fn sum_of_products(b: &mut Builder, [x, y]: [Value; 2], dtype: DataType) -> Result<Value> {
    let (left, right) = (b.shape(x), b.shape(y));
    let domain = [left[0], left[1], right[1], left[2]];
    // Integers wrap, so the low bits of a wide sum are the narrow sum.
    let wide = if dtype == DataType::Bool {
        dtype
    } else {
        super::computed_as(dtype)
    };
    let (x, y) = (cast(b, x, wide)?, cast(b, y, wide)?);
    let x = b.broadcast(x, &domain, &[0, 1, 3])?;
    let y = b.broadcast(y, &domain, &[0, 2, 3])?;
    let terms = binary(b, BinaryOp::Mul, x, y)?;
    reduce(b, ReduceOp::Sum, terms, &[3])
}

/// Operands that the unit cannot take as they are become `operand`, while each element is still on just one tile.
fn on_unit(
    b: &mut Builder,
    sides: [Side; 2],
    operand: DataType,
    result: DataType,
    unit: Unit,
) -> Result<Value> {
    let partial = if unit.has_half_partials && operand == Float16 {
        Float16
    } else {
        Float32
    };
    let dtypes = sides.map(|side| b.dtype(side.array));
    let is_native = |dtype: &DataType| matches!(dtype, DataType::Float8F143 | DataType::Float8F152);
    let is_mostly_padding = is_mostly_padding(b, sides, unit.device);
    if !is_mostly_padding
        && unit.device == Device::C600
        && partial == Float16
        && dtypes.iter().all(is_native)
    {
        let [left, right] = sides;
        let operands = [
            left.array,
            right.array,
            metadata(b, left)?,
            metadata(b, right)?,
        ];
        return b.pure(
            Op::Product(ir::Product {
                form: Form::FP8,
                result,
                tiles: None,
                note: None,
            }),
            &operands,
        );
    }
    let mut operands = Vec::new();
    for Side { array, log2_scale } in sides {
        operands.push(match log2_scale {
            Some(log2_scale) => b.apply(ElementOp::FromFp8(operand), &[array, log2_scale])?,
            None => cast(b, array, operand)?,
        });
    }
    if is_mostly_padding {
        let sums = sum_of_products(b, [operands[0], operands[1]], Float32)?;
        return cast(b, sums, result);
    }
    let note = (operand == Float16 && dtypes.into_iter().any(is_fp8)).then_some(FP8_IS_CAST);
    let form = Form::new(operand, partial)?;
    b.pure(
        Op::Product(ir::Product {
            form,
            result,
            tiles: None,
            note,
        }),
        &operands,
    )
}

/// Whether a product is large, but of matrices so small that the unit's panels would hold little else than zeros.
fn is_mostly_padding(b: &Builder, [left, right]: [Side; 2], device: Device) -> bool {
    const MOST_TERMS_EACH: usize = 512;
    const LEAST_EACH_TILE: usize = 64;
    let (left, right) = (b.shape(left.array), b.shape(right.array));
    let (batch, results, depth) = (left[0], left[1] * right[1], left[2]);
    let are_long_dots = results == 1 && batch * depth > LEAST_EACH_TILE * device.tiles();
    are_long_dots || batch > 4 * device.tiles() && results * depth <= MOST_TERMS_EACH
}

/// The byte that the fp8 unit takes with an operand: the format in bit 7, and the scale in the low six.
fn metadata(b: &mut Builder, side: Side) -> Result<Value> {
    let format_bit = u8::from(b.dtype(side.array) == DataType::Float8F143) << 7;
    let log2_scale = side
        .log2_scale
        .map_or_else(|| b.zeros(DataType::Int32, &[]), Ok)?;
    let low_bits = with_number(b, BinaryOp::BitwiseAnd, log2_scale, 0x3f)?;
    let word = with_number(b, BinaryOp::BitwiseOr, low_bits, format_bit)?;
    cast(b, word, DataType::Uint8)
}

/// `x·weightsᵀ` in `float32`, on these tiles alone. Weights that have a scale are fp8, and each tile decodes its own.
pub fn matmul_on(
    b: &mut Builder,
    x: Value,
    weights: Value,
    log2_scale: &[Value],
    tiles: &[u16],
) -> Result<Value> {
    let (left, right) = (b.ty(x).clone(), b.ty(weights).clone());
    ensure!(!tiles.is_empty(), "there are no tiles to work on");
    ensure!(left.dtype == Float16, "{left} is not float16");
    match log2_scale {
        [] => ensure!(
            right.dtype == Float16,
            "the weights, {right}, are not float16"
        ),
        _ => ensure!(is_fp8(right.dtype), "the weights, {right}, are not fp8"),
    }
    let are_matrices =
        left.shape.len() == 2 && right.shape.len() == 2 && left.shape[1] == right.shape[1];
    ensure!(
        are_matrices && left.elements() > 0 && right.elements() > 0,
        "{left} and {right} are not non-empty matrices [N, K] and [M, K]"
    );
    let mut operands = vec![
        b.reshape(x, &left.stacked(1).shape)?,
        b.reshape(weights, &right.stacked(1).shape)?,
    ];
    if let Some(&log2_scale) = log2_scale.first() {
        operands.push(scalar_scale(b, log2_scale)?);
    }
    let tiles = Some(tile_list(tiles.iter().copied())?);
    let product = ir::Product {
        form: Form::new(Float16, Float32)?,
        result: Float32,
        tiles,
        note: None,
    };
    let product = b.pure(Op::Product(product), &operands)?;
    b.reshape(product, &[left.shape[0], right.shape[0]])
}
