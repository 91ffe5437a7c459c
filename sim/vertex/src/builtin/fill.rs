//! `popops::Fill` and `popops::Iota`, which make values from nothing on one worker.

use super::cast::Convert;
use super::prelude::*;
use crate::Number;

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "popops::Fill",
        about: || "Sets every element to the attribute `in`".into(),
        bind: bind_fill,
    },
    Family {
        name: "popops::Iota",
        about: || "Counts up along each row from its offset".into(),
        bind: bind_iota,
    },
];

#[doc(hidden)]
pub fn fill_equation(out: TensorType, value: Number) -> Equation {
    let equation = Equation::new(format!("popops::Fill<{}>", c_name(out.dtype)))
        .label("fill")
        .output("out", out);
    match value {
        Number::Int(value) => equation.int("in", value),
        Number::Float(value) => equation.float("in", value),
    }
}

#[doc(hidden)]
pub fn iota_equation(dtype: DataType, length: usize) -> Checked<Equation> {
    let equation = Equation::new(format!("popops::Iota<{}>", c_name(dtype))).label("iota");
    let equation = equation
        .output("out", TensorType::new(dtype, &[length]))
        .rows("out", length);
    for_type!(dtype, T in [i32, u32] => Ok(equation.constant::<T>("offsets", &[1], &[0])))
}

/// As [`iota_equation`], but each tile is given its first number.
#[doc(hidden)]
pub fn counting_equation(out: TensorType) -> Equation {
    Equation::new(format!("popops::Iota<{}>", c_name(out.dtype)))
        .label("iota")
        .input("offsets", out.with_shape(&[1]))
        .output("out", out.clone())
        .rows("out", out.elements())
}

fn bind_fill(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype] = signature.template()?;
    let (dtype, value) = (parse_type(dtype)?, signature.number("in")?);
    let kernel = for_type!(dtype, T in [f32, f16, i32, u32, Bool, i8, u8] => {
        let out = signature.output::<T>("out", None)?;
        let value = match value {
            Number::Int(value) => value.convert(),
            Number::Float(value) => value.convert(),
        };
        Ok(Kernel::new(move |fields| {
            fields.write(out)?.fill(T::narrow(value, fields.mode.nearest()));
            Ok(())
        }))
    })?;
    let slots = match (
        dtype.size(),
        signature.shape("out")?.iter().product::<usize>(),
    ) {
        (Some(4), n) => 23 + n.div_ceil(2),
        (Some(2), 1) => 15,
        (Some(2), 2) => 21,
        (Some(2), n) => 26 + n / 4,
        (_, n @ ..64) => 28 + n / 4,
        (_, n) => 39 + n / 8,
    };
    Ok(kernel
        .writing_everything()
        .with_cost(vendor(LAUNCH + SLOT * slots)))
}

fn bind_iota(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype] = signature.template()?;
    let rows = signature.rows("out")?;
    require!(
        rows.is_sorted_by(|a, b| a.end <= b.start),
        "`slices2d` of `out` is not modelled: its rows overlap"
    );
    // The vertex is scalar C++, so a vector is one element.
    let slots = 10 + rows.iter().map(|row| 4 + 3 * row.len()).sum::<usize>();
    let kernel = for_type!(parse_type(dtype)?, T in [i32, u32] => {
        let (offsets, out) = (signature.input::<T>("offsets", rows.len())?, signature.output::<T>("out", None)?);
        Ok(Kernel::new(#[inline(always)] move |fields| {
            let out = fields.write(out)?;
            for (row, offset) in rows.iter().zip(fields.read(offsets)?) {
                out[row.clone()].iter_mut().enumerate().for_each(|(j, out)| *out = offset.plus(j as T));
            }
            Ok(())
        }))
    })?;
    Ok(kernel.with_cost(vendor(LAUNCH + SLOT * slots)))
}
