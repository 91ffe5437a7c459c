//! `Rotation2dVertex`, and the plane rotation that the Jacobi vertices share.

use super::prelude::*;
use super::workers::{Offsets, with_offsets};

pub(super) const FAMILIES: &[Family] = &[Family {
    name: "Rotation2dVertex",
    about: || "Rotates two rows by a cosine and a sine".into(),
    bind,
}];

#[doc(hidden)]
pub fn equation(cs: TensorType, a: TensorType, b: TensorType) -> Checked<Equation> {
    let equation = Equation::new("Rotation2dVertex")
        .label("rotation2d")
        .source_file("tile_small_dot.cpp")
        .perf_estimate(100);
    let equation = equation
        .input("cs", cs)
        .input("inrow0", a.clone())
        .input("inrow1", b.clone());
    Ok(with_offsets(equation, a.elements())?
        .output("outrow0", a)
        .output("outrow1", b))
}

#[inline(always)]
pub(super) fn rotate([cos, sin]: [f32; 2], a: f32, b: f32) -> (f32, f32) {
    (cos * a - sin * b, sin * a + cos * b)
}

#[inline(always)]
pub(super) fn rotate_rows(cs: [f32; 2], [a, b]: [&[f32]; 2], [new_a, new_b]: [&mut [f32]; 2]) {
    for ((&a, &b), (new_a, new_b)) in a.iter().zip(b).zip(new_a.iter_mut().zip(new_b)) {
        let rotated = rotate(cs, a, b);
        (*new_a, *new_b) = (rotated.0.tidy(), rotated.1.tidy());
    }
}

/// Two passes of two slots for each pair, and a fixed cost calibrated on the one hardware count.
pub(super) fn cycles(offsets: Offsets) -> usize {
    359 + offsets.cycles(4)
}

fn bind(signature: &mut Signature) -> Checked<Kernel> {
    let [] = signature.template()?;
    let cs = signature.input::<f32>("cs", 2)?;
    let a = signature.input::<f32>("inrow0", None)?;
    let b = signature.input::<f32>("inrow1", a.len())?;
    let new_a = signature.output::<f32>("outrow0", a.len())?;
    let new_b = signature.output::<f32>("outrow1", a.len())?;
    let offsets = Offsets::bind(signature, a.len())?;
    signature.align(&["cs", "inrow0", "inrow1"]);
    let kernel = Kernel::new(
        #[inline(always)]
        move |fields| {
            let cs = fields.read(cs)?;
            rotate_rows(
                [cs[0], cs[1]],
                [fields.read(a)?, fields.read(b)?],
                [fields.write(new_a)?, fields.write(new_b)?],
            );
            Ok(())
        },
    );
    Ok(kernel
        .writing_everything()
        .with_cost(fitted(cycles(offsets))))
}
