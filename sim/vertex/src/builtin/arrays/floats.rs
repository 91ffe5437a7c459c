//! Vertices that work on the bits of floats.

use half::bf16;

use super::super::prelude::*;
use super::super::unary::{self, UnaryOp};

pub(in super::super) const FAMILIES: &[Family] = &[
    Family {
        name: "quartile::FiniteAbs",
        about: || "out = |in|, or 0 for NaN and infinity".into(),
        bind: bind_finite_abs,
    },
    Family {
        name: "quartile::RoundToBfloat16",
        about: || "Rounds float32 to the nearest bfloat16, and keeps it as float32".into(),
        bind: bind_rounding,
    },
];

#[doc(hidden)]
pub fn finite_abs(x: TensorType) -> Equation {
    Equation::new(format!("quartile::FiniteAbs<{}>", c_name(x.dtype)))
        .label("finite_abs")
        .input("in", x.clone())
        .output("out", x)
}

#[doc(hidden)]
pub fn round_to_bfloat16(x: TensorType) -> Equation {
    Equation::new("quartile::RoundToBfloat16")
        .label("round_to_bfloat16")
        .input("in", x.clone())
        .output("out", x)
}

fn elements(signature: &Signature) -> Checked<usize> {
    Ok(signature.shape("in")?.iter().product())
}

fn bind_finite_abs(signature: &mut Signature) -> Checked<Kernel> {
    // A comparison with infinity, and an `and` with its mask.
    const FURTHER_SLOTS: usize = 2;
    let [dtype] = signature.template()?;
    let dtype = parse_type(dtype)?;
    let magnitude = |x: f32| if x.is_finite() { x.abs() } else { 0.0 };
    let kernel = for_type!(dtype, T in [f32, f16] => unary::mapping::<T, T>(signature, ["in", "out"], magnitude))?;
    signature.align(&["in", "out"]);
    let elements = elements(signature)?;
    let further = SLOT * FURTHER_SLOTS * per_worker(super::vectors(elements, dtype));
    let cycles = unary::cycles(UnaryOp::Abs, dtype, elements, false) + further;
    Ok(kernel.writing_everything().with_cost(assumed(cycles)))
}

fn bind_rounding(signature: &mut Signature) -> Checked<Kernel> {
    // Integers have no vectors. A shift, a mask and two additions find the carry, a mask drops the low bits, and a
    // comparison and a move keep a NaN.
    const FURTHER_SLOTS: usize = 7;
    let kernel =
        unary::mapping::<f32, f32>(signature, ["in", "out"], |x| bf16::from_f32(x).to_f32())?;
    let elements = elements(signature)?;
    let further = SLOT * FURTHER_SLOTS * per_worker(elements);
    let cycles = unary::cycles(UnaryOp::Abs, DataType::Float32, elements, false) + further;
    Ok(kernel.writing_everything().with_cost(assumed(cycles)))
}
