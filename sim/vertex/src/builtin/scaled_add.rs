//! `popops::ScaledAddSupervisor` and `popops::ScaledSubtractSupervisor`.

use super::prelude::*;

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "popops::ScaledAddSupervisor",
        about: || "A += scaleB * B".into(),
        bind: bind::<false>,
    },
    Family {
        name: "popops::ScaledSubtractSupervisor",
        about: || "A -= scaleB * B".into(),
        bind: bind::<true>,
    },
];

#[doc(hidden)]
pub fn equation(
    subtract: bool,
    a: TensorType,
    b: TensorType,
    scale: TensorType,
) -> Checked<Equation> {
    require!(
        a == b,
        "the operands are {a} and {b} on each tile; the vertex neither converts nor broadcasts"
    );
    let (vertex, label) = if subtract {
        ("Subtract", "scaled_sub")
    } else {
        ("Add", "scaled_add")
    };
    let equation = Equation::new(format!(
        "popops::Scaled{vertex}Supervisor<{0},{0},{0},false>",
        c_name(a.dtype)
    ));
    Ok(equation
        .label(label)
        .int("size", attribute(a.elements())?)
        .in_out("A", a)
        .input("B", b)
        .input("scaleB", scale))
}

fn bind<const SUBTRACT: bool>(signature: &mut Signature) -> Checked<Kernel> {
    let [a, b, scale, constrained] = signature.template()?;
    require!(a == b && a == scale, "mixed types are not modelled");
    require!(
        constrained == "false",
        "the variant with memory constraints is not modelled"
    );
    let (dtype, size) = (parse_type(a)?, signature.short_count("size")?);
    let kernel = for_type!(dtype, T in [f32, f16, i32, u32] => {
        let a = signature.in_out::<T>("A", None)?;
        let (b, scale) = (signature.input::<T>("B", a.len())?, signature.input::<T>("scaleB", 1)?);
        require!(size <= a.len(), "attribute `size` is {size}, but `A` has {} elements", a.len());
        Ok(Kernel::new(#[inline(always)] move |fields| {
            let scale = fields.read(scale)?[0].to_wide();
            update(fields.mode, &mut fields.write(a)?[..size], [fields.read(b)?], |a, [b]| {
                if SUBTRACT { a.minus(scale.times(b)) } else { a.plus(scale.times(b)) }
            });
            Ok(())
        }))
    })?;
    signature.align(&["A", "B"]);
    signature.align_to(16, &["scaleB"]);
    let cycles = cycles(dtype, size, SUBTRACT);
    Ok(if dtype == DataType::Float32 && !SUBTRACT {
        kernel.with_cost(fitted(cycles))
    } else {
        kernel.with_cost(vendor(cycles))
    })
}

fn cycles(dtype: DataType, elements: usize, subtract: bool) -> usize {
    /// What the hardware counts exceed the vendor's formula by.
    const FITTED_LAUNCH: usize = 52;
    let tails: &[usize] = match dtype {
        DataType::Float32 => &[0, 8],
        DataType::Float16 => &[0, 5, 12, 18],
        _ => {
            return FITTED_LAUNCH + 73 + 26 * (elements / 3 + elements % 3) + usize::from(subtract);
        }
    };
    let (vectors, rest) = (elements / tails.len() / WORKERS, elements % tails.len());
    let supervisor = 57 + 6 * usize::from(rest > 0) + 7 * usize::from(subtract);
    FITTED_LAUNCH
        + supervisor
        + SLOT * (19 + if vectors > 0 { 3 * vectors + 3 } else { 0 } + tails[rest])
}
