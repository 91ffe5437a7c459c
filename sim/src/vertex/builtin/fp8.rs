//! The two fp8 steps. TessellateIPU has no equation for them, so no program can name this vertex.

use quartile_core::fp8::{Backend, Decoder, Encoder, Float, Format, Fp8, Log2Scale, Overflow};
use quartile_core::{float8, fp8};

use super::cast;
use super::prelude::*;
use crate::Device;
use crate::vertex::{Bound, Fields, In};

/// A cast of `x` to or from fp8, with the fields `src`, `log2_scale` and `dst`.
pub(crate) fn bound(x: TensorType, to: DataType, overflow: Overflow) -> Checked<Bound> {
    let (from, elements) = (x.dtype, x.elements());
    let encodes = Format::of(to).is_some();
    let (wide, narrow) = if encodes { (from, to) } else { (to, from) };
    let equation = Equation::new("")
        .output("dst", x.with_dtype(to))
        .input("src", x);
    Bound::new(
        &equation.input("log2_scale", TensorType::new(DataType::Int32, &[])),
        |signature| {
            let scale = signature.input::<i32>("log2_scale", 1)?;
            let kernel = for_type!(wide, F in [f32, f16] => {
                for_type!(narrow, C in [fp8::F8F143, fp8::F8F152, float8::F8E4M3, float8::F8E5M2] => {
                    if encodes { encoding::<F, C>(signature, scale, overflow) } else { decoding::<F, C>(signature, scale) }
                })
            })?;
            let cycles = cycles(encodes, wide, per_worker(elements));
            // The vendor's formula is for the C600's instructions, which take `f16` and Graphcore's formats.
            let native = wide == DataType::Float16
                && matches!(narrow, DataType::Float8F143 | DataType::Float8F152);
            Ok(kernel.writing_everything().with_cost(move |device| {
                if native && device == Device::C600 {
                    vendor(cycles)(device)
                } else {
                    assumed(cycles)(device)
                }
            }))
        },
    )
}

fn settings(fields: &Fields, scale: In<i32>) -> Checked<(Backend, Log2Scale)> {
    let backend = if fields.mode.portable {
        Backend::PORTABLE
    } else {
        Backend::fastest()
    };
    Ok((
        backend,
        Log2Scale::new(fields.read(scale)?[0]).map_err(VertexError::new)?,
    ))
}

fn encoding<F: Float + Element, C: Fp8 + Element>(
    signature: &mut Signature,
    scale: In<i32>,
    overflow: Overflow,
) -> Checked<Kernel> {
    let (values, codes) = (
        signature.input::<F>("src", None)?,
        signature.output::<C>("dst", None)?,
    );
    Ok(Kernel::new(move |fields| {
        let (backend, scale) = settings(fields, scale)?;
        let encoder = Encoder::new(C::FORMAT)
            .with_scale(scale)
            .with_overflow(overflow);
        backend
            .encode(
                encoder,
                fields.read(values)?,
                bytemuck::cast_slice_mut(fields.write(codes)?),
            )
            .map_err(VertexError::new)
    }))
}

fn decoding<F: Float + Element, C: Fp8 + Element>(
    signature: &mut Signature,
    scale: In<i32>,
) -> Checked<Kernel> {
    let (codes, values) = (
        signature.input::<C>("src", None)?,
        signature.output::<F>("dst", None)?,
    );
    Ok(Kernel::new(move |fields| {
        let (backend, scale) = settings(fields, scale)?;
        let decoder = Decoder::new(C::FORMAT).with_scale(scale);
        backend
            .decode(
                decoder,
                bytemuck::cast_slice(fields.read(codes)?),
                fields.write(values)?,
            )
            .map_err(VertexError::new)
    }))
}

fn cycles(encodes: bool, wide: DataType, share: usize) -> usize {
    let tail = |width: usize| 2 * (share % width).count_ones() as usize;
    let (slots, from, to) = match encodes {
        true => (22 + 2 * (share / 8) + tail(8), wide, DataType::Float16),
        false => (21 + share / 4 + tail(4), DataType::Float16, wide),
    };
    cast::cycles(
        slots
            + if from == to {
                0
            } else {
                cast::loop_slots(from, to, share)
            },
    )
}
