//! `CycleCountBarrier`, which reads the tile's clock.

use super::prelude::*;

pub(super) const FAMILIES: &[Family] = &[Family {
    name: "CycleCountBarrier",
    about: || "Reads the tile's cycle counter once `data` is ready".into(),
    bind,
}];

/// Two reads in a row differ by this on the chip.
const READ_CYCLES: usize = 45;

#[doc(hidden)]
pub fn equation(data: TensorType) -> Equation {
    let equation =
        Equation::new(format!("CycleCountBarrier<{}>", c_name(data.dtype))).label("hw_cycle_count");
    let equation = equation
        .source_file("hw_vertex.cpp")
        .perf_estimate(50)
        .in_out("data", data);
    equation.output("out", TensorType::new(DataType::Uint32, &[2]))
}

fn bind(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype] = signature.template()?;
    for_type!(parse_type(dtype)?, T in [Bool, i8, u8, i16, u16, i32, u32, f16, f32] => signature.in_out::<T>("data", None).map(drop))?;
    let out = signature.output::<u32>("out", 2)?;
    let mut kernel = Kernel::new(move |fields| {
        let clock = fields.tile.clock;
        fields
            .write(out)?
            .copy_from_slice(&[clock as u32, (clock >> 32) as u32]);
        Ok(())
    });
    kernel.reads_clock = true;
    Ok(kernel.with_cost(fitted(READ_CYCLES)))
}
