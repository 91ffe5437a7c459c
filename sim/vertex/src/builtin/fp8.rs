//! The two fp8 steps. TessellateIPU has no equation for them, so no program can name this vertex.

use quartile_core::fp8::{Backend, Decoder, Encoder, Float, Format, Fp8, Log2Scale, Overflow};
use quartile_core::{float8, fp8};

use super::cast;
use super::prelude::*;
use crate::Device;
use crate::{Bound, Cost, Fields, In, Mode, Origin};

/// A cast of `x` to or from fp8, with the fields `src`, `log2_scale` and `dst`.
#[doc(hidden)]
pub fn bound(x: TensorType, to: DataType, overflow: Overflow) -> Checked<Bound> {
    let from = x.dtype;
    let elements = x.elements();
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
            let cast = Cast {
                encodes,
                wide,
                narrow,
                share: per_worker(elements),
            };
            Ok(kernel
                .writing_everything()
                .with_cost(move |device| cast.cost(device)))
        },
    )
}

pub(super) fn backend(mode: Mode) -> Backend {
    if mode.portable {
        Backend::PORTABLE
    } else {
        Backend::fastest()
    }
}

fn read_scale(fields: &Fields, scale: In<i32>) -> Checked<Log2Scale> {
    Log2Scale::new(fields.read(scale)?[0]).map_err(VertexError::new)
}

/// Counts the values that saturate.
pub(super) fn encode<F: Float>(
    encoder: Encoder,
    overflow: Overflow,
    values: &[F],
    codes: &mut [u8],
    mode: Mode,
) -> Checked<()> {
    let encoder = encoder.with_overflow(overflow);
    if overflow == Overflow::Saturate {
        // The same values overflow however the others are rounded.
        let counts = backend(mode)
            .encode_counting(encoder, values, codes)
            .map_err(VertexError::new)?;
        mode.count_clipped(counts.overflowed);
    }
    match mode.noise {
        Some(noise) => noise
            .take(values.len())
            .encode_slice(encoder, values, codes),
        None if overflow == Overflow::Saturate => Ok(()),
        None => backend(mode).encode(encoder, values, codes),
    }
    .map_err(VertexError::new)
}

fn encoding<F: Float + Element, C: Fp8 + Element>(
    signature: &mut Signature,
    scale: In<i32>,
    overflow: Overflow,
) -> Checked<Kernel> {
    let values = signature.input::<F>("src", None)?;
    let codes = signature.output::<C>("dst", None)?;
    Ok(Kernel::new(move |fields| {
        let encoder = Encoder::new(C::FORMAT).with_scale(read_scale(fields, scale)?);
        let codes = bytemuck::cast_slice_mut(fields.write(codes)?);
        encode(encoder, overflow, fields.read(values)?, codes, fields.mode)
    }))
}

fn decoding<F: Float + Element, C: Fp8 + Element>(
    signature: &mut Signature,
    scale: In<i32>,
) -> Checked<Kernel> {
    let codes = signature.input::<C>("src", None)?;
    let values = signature.output::<F>("dst", None)?;
    Ok(Kernel::new(move |fields| {
        let decoder = Decoder::new(C::FORMAT).with_scale(read_scale(fields, scale)?);
        backend(fields.mode)
            .decode(
                decoder,
                bytemuck::cast_slice(fields.read(codes)?),
                fields.write(values)?,
            )
            .map_err(VertexError::new)
    }))
}

/// The slots in the loop of a worker whose share is this many elements.
pub(super) fn loop_slots(from: DataType, to: DataType, share: usize, device: Device) -> usize {
    let encodes = Format::of(to).is_some();
    let (wide, narrow) = if encodes { (from, to) } else { (to, from) };
    let slots = |share| {
        Cast {
            encodes,
            wide,
            narrow,
            share,
        }
        .slots(device)
    };
    slots(share) - slots(0)
}

/// What the cost of a cast depends on.
#[derive(Clone, Copy)]
struct Cast {
    encodes: bool,
    wide: DataType,
    narrow: DataType,
    /// The elements of the busiest worker.
    share: usize,
}

impl Cast {
    /// What both counts of a cast to fp8 on a C600 exceed the vendor's formula by.
    const FITTED_ENCODING_LAUNCH: usize = 46;

    fn cost(self, device: Device) -> Cost {
        let has_instructions = device == Device::C600;

        let launch = if self.encodes {
            Self::FITTED_ENCODING_LAUNCH
        } else {
            0
        };
        // The instructions take `f16` and Graphcore's formats.
        let is_native = has_instructions
            && self.wide == DataType::Float16
            && matches!(self.narrow, DataType::Float8F143 | DataType::Float8F152);
        let origin = match (is_native, self.encodes) {
            (true, true) => Origin::Fitted,
            (true, false) => Origin::Vendor,
            (false, _) => Origin::Assumed,
        };
        Cost::new((launch + cast::cycles(self.slots(device))) as u64, origin)
    }

    fn slots(self, device: Device) -> usize {
        let own = if device == Device::C600 {
            self.hardware_slots()
        } else {
            self.software_slots()
        };
        own + self.widening_slots()
    }

    fn hardware_slots(self) -> usize {
        let tail = |width: usize| 2 * (self.share % width).count_ones() as usize;
        match self.encodes {
            true => 22 + 2 * (self.share / 8) + tail(8),
            false => 21 + self.share / 4 + tail(4),
        }
    }

    /// The slots of a cast with no fp8 instructions: the entry, and what PopLibs' loops take for each four values.
    fn software_slots(self) -> usize {
        let has_four_exponent_bits =
            matches!(Format::of(self.narrow), Some(Format::F143 | Format::E4M3Fn));
        let (entry, each) = match (self.encodes, has_four_exponent_bits) {
            (true, true) => (22, 29),
            (true, false) => (22, 17),
            (false, true) => (21, 18),
            (false, false) => (21, 16),
        };
        entry + each * self.share.div_ceil(4)
    }

    /// An `f32` goes through `f16`.
    fn widening_slots(self) -> usize {
        match (self.wide, self.encodes) {
            (DataType::Float16, _) => 0,
            (wide, true) => cast::loop_slots(wide, DataType::Float16, self.share),
            (wide, false) => cast::loop_slots(DataType::Float16, wide, self.share),
        }
    }
}
