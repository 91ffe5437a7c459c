//! Operations as they would be if every `float16` were a `float32`.

use std::sync::Arc;

use half::f16;

use crate::DataType::{self, Float16, Float32};
use crate::Result;
use crate::compiler::ir::Op;
use crate::vertex::builtin::map::{ElementOp, Expression, Term};
use crate::vertex::builtin::panels::Form;
use crate::vertex::builtin::windows::Method;

pub fn wide(dtype: DataType) -> DataType {
    if dtype == Float16 { Float32 } else { dtype }
}

pub fn widened(op: &Op) -> Result<Op> {
    let mut op = op.clone();
    match &mut op {
        Op::Map(fused) => {
            let fused = Arc::make_mut(fused);
            fused.body = expression(&fused.body)?;
            if let Some(reduced) = &mut fused.reduced {
                reduced.reduction.finish = expression(&reduced.reduction.finish)?;
            }
        }
        Op::Product(product) => product.form = Form::new(Float32, Float32)?,
        Op::Windowed(windowed) => {
            if let Method::Unit(form) = &mut Arc::make_mut(windowed).method {
                *form = Form::new(Float32, Float32)?;
            }
        }
        _ => {}
    }
    Ok(op)
}

fn expression(narrow: &Expression) -> Result<Expression> {
    let mut widened = Expression::default();
    for term in narrow.terms() {
        widened.push(match term.clone() {
            Term::Input(input, dtype) => Term::Input(input, wide(dtype)),
            Term::Constant(bits, Float16) => {
                Term::Constant(f16::from_bits(bits as u16).to_f32().to_bits(), Float32)
            }
            Term::Apply(ElementOp::Cast(Float16) | ElementOp::RoundToBfloat16, operands) => {
                Term::Apply(ElementOp::Cast(Float32), operands)
            }
            Term::Apply(ElementOp::FromFp8(dtype), operands) => {
                Term::Apply(ElementOp::FromFp8(wide(dtype)), operands)
            }
            other => other,
        })?;
    }
    Ok(widened)
}
