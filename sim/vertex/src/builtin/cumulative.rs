//! `tl::CumulativeOp`.

use super::ReduceOp;
use super::prelude::*;

pub(super) const FAMILIES: &[Family] = &[Family {
    name: "tl::CumulativeOp",
    about: || "The running sum (0), minimum (1), maximum (2) or product (3)".into(),
    bind,
}];

#[doc(hidden)]
pub fn equation(op: ReduceOp, x: TensorType) -> Checked<Equation> {
    require!(
        x.shape.len() == 1,
        "a running result needs a vector on each tile, not {x}"
    );
    let (code, label) = match op {
        ReduceOp::Sum => (0, "cumsum"),
        ReduceOp::Min => (1, "cummin"),
        ReduceOp::Max => (2, "cummax"),
        ReduceOp::Product => (3, "cumprod"),
        ReduceOp::And | ReduceOp::Or | ReduceOp::Xor => {
            return Err(VertexError::new(format!("there is no running {op:?}")));
        }
    };
    let equation =
        Equation::new(format!("tl::CumulativeOp<{},{code}>", c_name(x.dtype))).label(label);
    let equation = equation
        .source_file("tile_cumulative_ops_vertex.cpp")
        .perf_estimate(6 * x.elements() as u64);
    Ok(equation.input("in", x.clone()).output("out", x))
}

fn bind(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype, code] = signature.template()?;
    for_type!(parse_type(dtype)?, T in [f32, i32] => match code {
        "0" => kernel(signature, T::ZERO, T::plus),
        "1" => kernel(signature, T::MAX, T::smaller),
        "2" => kernel(signature, T::MIN, T::larger),
        "3" => kernel(signature, T::ONE, T::times),
        _ => Err(VertexError::new(format!("unknown operation code `{code}`"))),
    })
}

fn kernel<T: Wide>(
    signature: &mut Signature,
    start: T,
    f: impl Fn(T, T) -> T + Send + Sync + 'static,
) -> Checked<Kernel> {
    let input = signature.input::<T>("in", None)?;
    let out = signature.output::<T>("out", input.len())?;
    let kernel = Kernel::new(move |fields| {
        let mut total = start;
        for (out, &x) in fields.write(out)?.iter_mut().zip(fields.read(input)?) {
            total = f(total, x);
            *out = total.tidy();
        }
        Ok(())
    });
    // One worker loads and stores each element. Float arithmetic issues beside those; integer arithmetic cannot.
    let slots_each = if T::DTYPE == DataType::Float32 { 2 } else { 3 };
    Ok(kernel
        .writing_everything()
        .with_cost(assumed(LAUNCH + SLOT * (12 + slots_each * input.len()))))
}
