//! `quartile::Erfc`. PopLibs has only `erf`, and 1 − erf(x) loses every digit of the tail.

use super::super::elementary;
use super::super::prelude::*;
use super::super::unary::{self, UnaryOp};

pub(in super::super) const FAMILIES: &[Family] = &[Family {
    name: "quartile::Erfc",
    about: || "out = 1 - erf(in), without cancellation".into(),
    bind,
}];

#[expect(
    clippy::redundant_closure,
    reason = "only a closure can be made to inline, and so to vectorise"
)]
fn bind(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype] = signature.template()?;
    let dtype = parse_type(dtype)?;
    let kernel = for_type!(dtype, T in [f32, f16] => {
        unary::mapping::<T, T>(signature, ["in", "out"], #[inline(always)] |x| elementary::erfc(x))
    })?;
    signature.align(&["in", "out"]);
    // The usual polynomial for `erf` gives this first, and subtracts it from 1.
    let elements = signature.shape("in")?.iter().product();
    let cycles = unary::cycles(UnaryOp::Erf, dtype, elements, false);
    Ok(kernel.writing_everything().with_cost(assumed(cycles)))
}
