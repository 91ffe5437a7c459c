//! `TileMemcpyVertex`, and the equations with no vertex, which give the same bytes another type.

use super::prelude::*;

pub(super) const FAMILIES: &[Family] = &[Family {
    name: "TileMemcpyVertex",
    about: || "Copies `in` to `out` on one worker".into(),
    bind,
}];

#[doc(hidden)]
pub fn equation(x: TensorType) -> Equation {
    let equation = Equation::new(format!("TileMemcpyVertex<{}>", c_name(x.dtype))).label("copy");
    equation
        .source_file("tile_prim_vertex.cpp")
        .perf_estimate(x.bytes() as u64)
        .input("in", x.clone())
        .output("out", x)
}

fn reinterpretation(label: &str, from: TensorType, to: TensorType) -> Equation {
    let mut equation = Equation::new("").label(label).in_out("x", from);
    equation.outputs[0].ty = to;
    equation
}

#[doc(hidden)]
pub fn reshape_equation(x: TensorType, shape: &[usize]) -> Equation {
    reinterpretation("reshape", x.clone(), x.with_shape(shape))
}

#[doc(hidden)]
pub fn bitcast_equation(x: TensorType, dtype: DataType) -> Equation {
    reinterpretation("bitcast_convert_type", x.clone(), x.with_dtype(dtype))
}

fn bind(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype] = signature.template()?;
    signature.align(&["in", "out"]);
    for_type!(parse_type(dtype)?, T in [Bool, i8, u8, i16, u16, i32, u32, f16, f32] => {
        let from = signature.input::<T>("in", None)?;
        let to = signature.output::<T>("out", from.len())?;
        // An element is a load and a store. A store of less than a word must also read and merge that word.
        let slots = from.len() * if size_of::<T>() == 4 { 2 } else { 4 };
        let kernel = Kernel::new(move |fields| {
            fields.write(to)?.copy_from_slice(fields.read(from)?);
            Ok(())
        });
        Ok(kernel.writing_everything().with_cost(assumed(LAUNCH + SLOT * (12 + slots))))
    })
}
