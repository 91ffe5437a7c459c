//! Operations on each element alone, in the types that the vertices have.

use super::{computed_as, is_float};
use crate::compiler::build::Builder;
use crate::compiler::ir::Value;
use crate::compiler::shapes::unsigned_like;
use crate::error::ensure;
use crate::fp8::Overflow;
use crate::host::is_fp8;
use crate::vertex::builtin::map::{ElementOp, Expression, Term};
use crate::vertex::{BinaryOp, UnaryOp};
use crate::{DataType, Result};

/// Reads an array's bits as the unsigned type of their width.
pub fn unsigned(b: &mut Builder, x: Value) -> Result<Value> {
    b.bitcast(x, unsigned_like(b.dtype(x)))
}

fn widened(b: &mut Builder, x: Value) -> Result<Value> {
    cast(b, x, computed_as(b.dtype(x)))
}

pub fn unary(b: &mut Builder, op: UnaryOp, x: Value) -> Result<Value> {
    let dtype = b.dtype(x);
    let x = match op {
        UnaryOp::BitwiseNot if dtype == DataType::Bool => return unary(b, UnaryOp::LogicalNot, x),
        UnaryOp::Popcount if !is_float(dtype) => unsigned(b, x)?,
        _ => x,
    };
    let wide = widened(b, x)?;
    let mut result = b.apply(ElementOp::Unary(op), &[wide])?;
    if op == UnaryOp::Sign && is_float(dtype) {
        // The vertex gives 0 for NaN and for −0, which are their own signs.
        let is_zero = with_number(b, BinaryOp::Eq, result, 0)?;
        result = select(b, is_zero, wide, result)?;
    }
    cast(
        b,
        result,
        if op == UnaryOp::IsFinite {
            DataType::Bool
        } else {
            dtype
        },
    )
}

pub fn erfc(b: &mut Builder, x: Value) -> Result<Value> {
    let wide = widened(b, x)?;
    let result = b.apply(ElementOp::Erfc, &[wide])?;
    cast(b, result, b.dtype(x))
}

pub fn cast(b: &mut Builder, x: Value, dtype: DataType) -> Result<Value> {
    let from = b.dtype(x);
    if from == dtype {
        return Ok(x);
    }
    if !is_fp8(from) && !is_fp8(dtype) {
        return b.apply(ElementOp::Cast(dtype), &[x]);
    }
    let on_the_way = |other| {
        if other == DataType::Float16 {
            other
        } else {
            DataType::Float32
        }
    };
    let no_scale = b.zeros(DataType::Int32, &[])?;
    if is_fp8(from) {
        let wide = b.apply(ElementOp::FromFp8(on_the_way(dtype)), &[x, no_scale])?;
        return cast(b, wide, dtype);
    }
    let wide = cast(b, x, on_the_way(from))?;
    b.apply(ElementOp::ToFp8(dtype, Overflow::Nan), &[wide, no_scale])
}

/// The exponent of a scale, with no axes.
pub fn scalar_scale(b: &mut Builder, log2_scale: Value) -> Result<Value> {
    let ty = b.ty(log2_scale);
    ensure!(
        ty.dtype == DataType::Int32 && ty.elements() == 1,
        "a scale should be an int32 scalar, not {ty}"
    );
    b.reshape(log2_scale, &[])
}

/// A cast to or from fp8.
pub fn scaled(b: &mut Builder, op: ElementOp, x: Value, log2_scale: Value) -> Result<Value> {
    let log2_scale = scalar_scale(b, log2_scale)?;
    b.apply(op, &[x, log2_scale])
}

pub fn binary(b: &mut Builder, op: BinaryOp, x: Value, y: Value) -> Result<Value> {
    let dtype = b.dtype(x);
    ensure!(
        dtype == b.dtype(y),
        "cannot combine {} with {}: cast one of them",
        b.ty(x),
        b.ty(y)
    );
    let op = if dtype == DataType::Bool {
        on_bools(op)
    } else {
        op
    };
    let mut operands = [x, y];
    for operand in &mut operands {
        if op == BinaryOp::ShiftRightLogical && !is_float(dtype) {
            *operand = unsigned(b, *operand)?;
        }
        *operand = widened(b, *operand)?;
    }
    let result = match op {
        BinaryOp::Pow if is_float(dtype) => power(b, operands)?,
        _ => b.apply(ElementOp::Binary(op), &operands)?,
    };
    cast(
        b,
        result,
        if op.compares() { DataType::Bool } else { dtype },
    )
}

/// What [`binary`] does with two inputs of one type, as one expression. The operation must give that type too.
pub fn binary_expression(op: BinaryOp, dtype: DataType) -> Result<Expression> {
    let op = if dtype == DataType::Bool {
        on_bools(op)
    } else {
        op
    };
    let wide = computed_as(dtype);
    let mut body = Expression::default();
    let mut operands = Vec::new();
    for input in [0, 1] {
        let term = body.push(Term::Input(input, dtype))?;
        operands.push(cast_term(&mut body, term, dtype, wide)?);
    }
    let result = body.push(Term::Apply(ElementOp::Binary(op), operands))?;
    cast_term(&mut body, result, wide, dtype)?;
    Ok(body)
}

/// Between a type and the one that it is [computed as](computed_as).
fn cast_term(body: &mut Expression, term: usize, from: DataType, to: DataType) -> Result<usize> {
    if from == to {
        return Ok(term);
    }
    let op = match (is_fp8(from), is_fp8(to)) {
        (false, false) => return Ok(body.push(Term::Apply(ElementOp::Cast(to), vec![term]))?),
        (true, _) => ElementOp::FromFp8(to),
        (false, true) => ElementOp::ToFp8(to, Overflow::Nan),
    };
    let no_scale = body.push(Term::Constant(0, DataType::Int32))?;
    Ok(body.push(Term::Apply(op, vec![term, no_scale]))?)
}

/// What NumPy makes of arithmetic on bools.
fn on_bools(op: BinaryOp) -> BinaryOp {
    match op {
        BinaryOp::Add | BinaryOp::Max | BinaryOp::BitwiseOr => BinaryOp::LogicalOr,
        BinaryOp::Mul | BinaryOp::Min | BinaryOp::BitwiseAnd => BinaryOp::LogicalAnd,
        BinaryOp::BitwiseXor => BinaryOp::Ne,
        _ => op,
    }
}

/// The general power takes a logarithm. Those that one operation rounds correctly are that operation.
fn power(b: &mut Builder, [base, exponent]: [Value; 2]) -> Result<Value> {
    let shape = b.joint_shape(&[base, exponent])?;
    let as_float = cast(b, b.unexpanded(exponent), DataType::Float32)?;
    let one = b.full(b.dtype(base), &[], 1.0)?;
    let result = match b.uniform_bits(as_float).map(f32::from_bits) {
        Some(-1.0) => b.apply(ElementOp::Binary(BinaryOp::Div), &[one, base])?,
        Some(0.0) => one,
        Some(1.0) => base,
        Some(2.0) => b.apply(ElementOp::Binary(BinaryOp::Mul), &[base, base])?,
        _ => b.apply(ElementOp::Binary(BinaryOp::Pow), &[base, exponent])?,
    };
    b.expand(result, &shape)
}

pub fn select(b: &mut Builder, mask: Value, yes: Value, no: Value) -> Result<Value> {
    let shape = b.joint_shape(&[mask, yes, no])?;
    let [mask_type, dtype, other] = [mask, yes, no].map(|x| b.dtype(x));
    ensure!(
        mask_type == DataType::Bool,
        "the mask is {mask_type}, not bool"
    );
    ensure!(
        dtype == other,
        "cannot choose between {dtype} and {other}: cast one of them"
    );
    match b.uniform_bits(mask) {
        Some(0) => b.expand(no, &shape),
        Some(_) => b.expand(yes, &shape),
        None => b.apply(ElementOp::Select, &[mask, yes, no]),
    }
}

pub fn arange(b: &mut Builder, dtype: DataType, length: usize) -> Result<Value> {
    ensure!(
        i32::try_from(length).is_ok(),
        "{length} is too many to count in 32 bits"
    );
    if length == 0 {
        return b.zeros(dtype, &[0]);
    }
    let numbers = b.iota(length)?;
    cast(b, numbers, dtype)
}

/// An operation with a number, which takes the type of `x`.
pub fn with_number(
    b: &mut Builder,
    op: BinaryOp,
    x: Value,
    number: impl Into<f64>,
) -> Result<Value> {
    let number = b.full(b.dtype(x), &[], number.into())?;
    binary(b, op, x, number)
}

pub fn clamp(
    b: &mut Builder,
    x: Value,
    low: impl Into<f64>,
    high: impl Into<f64>,
) -> Result<Value> {
    let raised = with_number(b, BinaryOp::Max, x, low)?;
    with_number(b, BinaryOp::Min, raised, high)
}
