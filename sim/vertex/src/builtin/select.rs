//! `popops::Select` and `popops::Clamp`, which run on one worker and take a row for each element.

use super::prelude::*;

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "popops::Select",
        about: || "out = in1 where in3 is true, else in2".into(),
        bind: bind_select,
    },
    Family {
        name: "popops::Clamp",
        about: || "out = in1, raised to in2 and then lowered to in3".into(),
        bind: bind_clamp,
    },
];

fn equation(vertex: &str, label: &str, inputs: [(&str, TensorType); 3]) -> Checked<Equation> {
    let out = inputs[1].1.clone();
    let mut equation =
        Equation::new(format!("popops::{vertex}<{}>", c_name(out.dtype))).label(label);
    for (name, ty) in inputs {
        require!(
            ty.shape == out.shape,
            "the operands are {ty} and {out} on each tile; the vertex does not broadcast"
        );
        equation = equation.input(name, ty).rows(name, 1);
    }
    Ok(equation.output("out", out).rows("out", 1))
}

#[doc(hidden)]
pub fn select_equation(mask: TensorType, yes: TensorType, no: TensorType) -> Checked<Equation> {
    equation(
        "Select",
        "select_n",
        [("in3", mask), ("in1", yes), ("in2", no)],
    )
}

#[doc(hidden)]
pub fn clamp_equation(low: TensorType, x: TensorType, high: TensorType) -> Checked<Equation> {
    equation("Clamp", "clamp", [("in2", low), ("in1", x), ("in3", high)])
}

/// Checks that the four fields have the same rows, end to end, and costs each row by its width.
fn cycles(signature: &mut Signature, row_slots: impl Fn(usize) -> usize) -> Checked<usize> {
    let (rows, elements) = (
        signature.rows("out")?,
        signature.shape("out")?.iter().product(),
    );
    let end = rows
        .iter()
        .try_fold(0, |end, row| (row.start == end).then_some(row.end));
    require!(
        end == Some(elements),
        "`slices2d` of `out` is not modelled: its rows must cover it in order"
    );
    for name in ["in1", "in2", "in3"] {
        require!(
            signature.rows(name)? == rows,
            "`slices2d` of `{name}` is not modelled: it must equal that of `out`"
        );
    }
    Ok(LAUNCH
        + SLOT
            * (5 + rows
                .iter()
                .map(|row| 6 + row_slots(row.len()))
                .sum::<usize>()))
}

fn bind_select(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype] = signature.template()?;
    let kernel = for_type!(parse_type(dtype)?, T in [f32, f16, i32, u32, Bool] => {
        let yes = signature.input::<T>("in1", None)?;
        let (no, mask) = (signature.input::<T>("in2", yes.len())?, signature.input::<Bool>("in3", yes.len())?);
        let out = signature.output::<T>("out", yes.len())?;
        Ok(Kernel::new(#[inline(always)] move |fields| {
            let choices = fields.read(yes)?.iter().zip(fields.read(no)?);
            for ((out, &mask), (&yes, &no)) in fields.write(out)?.iter_mut().zip(fields.read(mask)?).zip(choices) {
                *out = if mask.into() { yes } else { no };
            }
            Ok(())
        }))
    })?;
    Ok(kernel
        .writing_everything()
        .with_cost(vendor(cycles(signature, |width| 5 * width)?)))
}

fn bind_clamp(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype] = signature.template()?;
    let dtype = parse_type(dtype)?;
    let kernel = for_type!(dtype, T in [f32, f16, i32] => {
        let x = signature.input::<T>("in1", None)?;
        let (low, high) = (signature.input::<T>("in2", x.len())?, signature.input::<T>("in3", x.len())?);
        let out = signature.output::<T>("out", x.len())?;
        Ok(Kernel::new(#[inline(always)] move |fields| {
            let inputs = [fields.read(x)?, fields.read(low)?, fields.read(high)?];
            zip(fields.mode, inputs, fields.write(out)?, |[x, low, high]| {
                let raised = if x < low { low } else { x };
                if raised > high { high } else { raised }
            });
            Ok(())
        }))
    })?;
    // For floats these are the loops of the vendor's assembly, which its own estimate undercounts.
    let row_slots = |width: usize| match dtype {
        DataType::Float32 => 4 * width,
        DataType::Float16 => 7 * width.div_ceil(2),
        _ => 7 * width,
    };
    Ok(kernel
        .writing_everything()
        .with_cost(vendor(cycles(signature, row_slots)?)))
}
