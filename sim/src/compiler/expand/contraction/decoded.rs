//! Finding the codes behind an operand that is fp8 times its scales, so that it is not rounded a second time.

use super::super::elementwise::cast;
use super::rounding::Coded;
use crate::DataType::{Float32, Int32};
use crate::Result;
use crate::compiler::build::Builder;
use crate::compiler::ir::{Op, Value, View};
use crate::host::is_fp8;
use crate::vertex::BinaryOp;
use crate::vertex::builtin::map::{ElementOp, Term};

/// What an operand was decoded from.
pub enum Decoded {
    Codes(Coded),
    /// Its scales vary within a sum, so the unit cannot take its codes.
    Blocks,
}

/// The elementwise operation that made a value, with its operands. Those that are one number are constants again.
fn operation(b: &mut Builder, x: Value) -> Result<Option<(ElementOp, Vec<Value>)>> {
    let Some(definition) = b.definition(x) else {
        return Ok(None);
    };
    let Op::Map(fused) = &definition.op else {
        return Ok(None);
    };
    let (None, Some(Term::Apply(op, terms))) = (&fused.reduced, fused.body.terms().last()) else {
        return Ok(None);
    };
    let mut operands = Vec::new();
    for &term in terms {
        operands.push(match fused.body.terms()[term] {
            Term::Input(input, _) => definition.operands[input],
            Term::Constant(bits, dtype) => b.of_bits(dtype, bits)?,
            Term::Apply(..) => return Ok(None),
        });
    }
    Ok(Some((*op, operands)))
}

/// `x` as codes times factors, which both have its shape. The factors are `None` for 1.
fn taken_apart(
    b: &mut Builder,
    x: Value,
    may_multiply: bool,
) -> Result<Option<(Value, Option<Value>)>> {
    let (base, views) = b.behind_views(x, |view| {
        !matches!(view, View::Concatenate { .. } | View::Bitcast(_))
    });
    if is_fp8(b.dtype(base)) {
        return Ok(Some((x, None)));
    }
    let parts = match operation(b, base)?
        .as_ref()
        .map(|(op, operands)| (*op, &operands[..]))
    {
        Some((ElementOp::Cast(to), &[x])) if super::is_float(to) => {
            taken_apart(b, x, may_multiply)?
        }
        Some((ElementOp::FromFp8(_), &[codes, log2_scale]))
            if b.uniform_bits(log2_scale) == Some(0) =>
        {
            Some((codes, None))
        }
        Some((ElementOp::Binary(BinaryOp::Mul), &[x, y])) if may_multiply => {
            match taken_apart(b, x, false)? {
                Some((codes, _)) => Some((codes, Some(y))),
                None => taken_apart(b, y, false)?.map(|(codes, _)| (codes, Some(x))),
            }
        }
        _ => None,
    };
    let shape = b.shape(base);
    // A factor for each element is no scale.
    let Some((codes, factors)) = parts.filter(|&(codes, factors)| {
        factors.is_none_or(|factors| b.elements(b.unexpanded(factors)) < b.elements(codes).max(2))
    }) else {
        return Ok(None);
    };
    let mut like_x = |part| {
        let whole = b.expand(part, &shape)?;
        b.through_views(whole, &views)
    };
    Ok(Some((like_x(codes)?, factors.map(like_x).transpose()?)))
}

/// `summed` are the axes of `x` that its product sums over.
pub fn decoded(b: &mut Builder, x: Value, summed: &[usize]) -> Result<Option<Decoded>> {
    let Some((codes, factors)) = taken_apart(b, x, true)? else {
        return Ok(None);
    };
    let factors = factors.map(|factors| b.unexpanded(factors));
    if factors.is_some_and(|factors| summed.iter().any(|&axis| b.ty(factors).shape[axis] > 1)) {
        return Ok(Some(Decoded::Blocks));
    }
    Ok(Some(Decoded::Codes(Coded {
        codes,
        log2_scale: b.zeros(Int32, &[])?,
        factors: factors
            .map(|factors| cast(b, factors, Float32))
            .transpose()?,
    })))
}
