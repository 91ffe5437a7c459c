//! Random numbers and their seeds.
//!
//! Each worker has the chip's generator, xoroshiro128aox. How the chip maps its bits to values is not
//! published, so the distributions are right but the sequences are not the chip's.

use super::prelude::*;
use crate::{Fields, Out};

pub(super) const FAMILIES: &[Family] = &[
    Family {
        name: "poprand::Uniform",
        about: || "Uniform floats centred on `offset`, or integers from it".into(),
        bind: bind_uniform,
    },
    Family {
        name: "poprand::Normal",
        about: || "Nearly normal floats, from twelve 5-bit draws".into(),
        bind: bind_normal,
    },
    Family {
        name: "poplar_rt::GetHwSeedsSupervisor",
        about: || "Reads the six generators' states".into(),
        bind: bind_get,
    },
    Family {
        name: "poplar_rt::SetHwSeedsSupervisor",
        about: || "Sets the six generators' states".into(),
        bind: bind_set,
    },
];

#[doc(hidden)]
pub fn uniform_equation(out: TensorType) -> Equation {
    Equation::new(format!("poprand::Uniform<{}>", c_name(out.dtype)))
        .label("ipu_random_uniform")
        .output("out", out)
}

#[doc(hidden)]
pub fn normal_equation(out: TensorType, mean: f32, deviation: f32) -> Equation {
    let equation =
        Equation::new(format!("poprand::Normal<{}>", c_name(out.dtype))).label("ipu_random_normal");
    equation
        .output("out", out)
        .float("mean", mean)
        .float("stdDev", deviation)
}

const GET_CYCLES: usize = 56;
const SET_CYCLES: usize = 74;

#[doc(hidden)]
pub fn get_seeds_equation() -> Equation {
    let equation = Equation::new("poplar_rt::GetHwSeedsSupervisor")
        .label("ipu_get_hw_seeds")
        .perf_estimate(GET_CYCLES as u64);
    equation.output("seeds", TensorType::new(DataType::Uint32, &[WORKERS, 4]))
}

#[doc(hidden)]
pub fn set_seeds_equation(seeds: TensorType) -> Equation {
    Equation::new("poplar_rt::SetHwSeedsSupervisor")
        .label("ipu_set_hw_seeds")
        .perf_estimate(SET_CYCLES as u64)
        .in_out("seeds", seeds)
}

/// The states that a tile starts every run with: the tile's and the worker's number, through SplitMix64.
fn initial_generators(tile: usize) -> [[u64; 2]; WORKERS] {
    let mix = |index: usize| {
        let z = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    };
    std::array::from_fn(|worker| [0, 1].map(|word| mix(2 * (tile * WORKERS + worker) + word)))
}

#[doc(hidden)]
pub fn next(state: &mut [u64; 2]) -> u64 {
    let (xor, and) = (state[0] ^ state[1], state[0] & state[1]);
    *state = [
        state[0].rotate_left(55) ^ xor ^ xor << 14,
        xor.rotate_left(36),
    ];
    xor ^ (and.rotate_left(1) | and.rotate_left(2))
}

/// Fills the output from draws of `bits` bits. The workers take turns with each 64 bits of it.
fn generate<T: Stored>(
    fields: &mut Fields,
    out: Out<T>,
    bits: usize,
    value: impl Fn(u64) -> T::Wide,
) -> Checked<()> {
    for (turn, vector) in fields
        .write(out)?
        .chunks_mut(8 / size_of::<T>())
        .enumerate()
    {
        for elements in vector.chunks_mut(64 / bits) {
            let draw = next(&mut generators(fields)[turn % WORKERS]);
            for (index, element) in elements.iter_mut().enumerate() {
                *element = T::narrow(
                    value(draw >> (index * bits) & u64::MAX >> (64 - bits)),
                    fields.mode.nearest(),
                );
            }
        }
    }
    Ok(())
}

fn bind_uniform(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype] = signature.template()?;
    signature.align(&["out"]);
    if parse_type(dtype)? == DataType::Int32 {
        let (out, offset) = (
            signature.output::<i32>("out", None)?,
            signature.int("offset")?,
        );
        let scale = u64::from(signature.int("scale")?.cast_unsigned());
        let span = if scale == 0 { 1 << 32 } else { scale };
        let kernel = Kernel::new(move |fields| {
            generate(fields, out, 32, |draw| {
                offset.wrapping_add(((draw * span) >> 32) as i32)
            })
        });
        let cycles = 136
            + if scale == 0 {
                out.len() / 2
            } else {
                6 * (out.len() / 2) + 2 * (out.len() % 2)
            };
        return Ok(kernel.with_cost(vendor(LAUNCH + cycles)));
    }
    let (offset, scale) = (signature.float("offset")?, signature.float("scale")?);
    for_type!(parse_type(dtype)?, T in [f32, f16] => {
        let (out, bits) = (signature.output::<T>("out", None)?, 8 * size_of::<T>());
        let centred = move |draw| ((draw as f64 + 0.5) / (1_u64 << bits) as f64 - 0.5) as f32;
        let kernel = Kernel::new(move |fields| generate(fields, out, bits, |draw| centred(draw) * scale + offset));
        // The loops of the vendor's assembly, which its own estimate undercounts.
        Ok(kernel.with_cost(vendor(LAUNCH + if bits == 32 { 136 + 2 * out.len() } else { 148 + out.len() })))
    })
}

fn bind_normal(signature: &mut Signature) -> Checked<Kernel> {
    let [dtype] = signature.template()?;
    signature.align(&["out"]);
    let (mean, deviation) = (signature.float("mean")?, signature.float("stdDev")?);
    let standard = |draw: u64| {
        ((0..12).map(|field| draw >> (5 * field) & 31).sum::<u64>() as f32 - 186.0) / 32.0
    };
    for_type!(parse_type(dtype)?, T in [f32, f16] => {
        let out = signature.output::<T>("out", None)?;
        let kernel = Kernel::new(move |fields| generate(fields, out, 64, |draw| standard(draw) * deviation + mean));
        let n = out.len();
        let cycles = if size_of::<T>() == 4 { 138 + 2 * n + 3 * (n % 2) } else { 151 + n + 12 * usize::from(n % 4 != 0) };
        Ok(kernel.with_cost(vendor(LAUNCH + cycles)))
    })
}

fn bind_get(signature: &mut Signature) -> Checked<Kernel> {
    let [] = signature.template()?;
    let seeds = signature.output::<u32>("seeds", 4 * WORKERS)?;
    let kernel = Kernel::new(move |fields| {
        fields
            .write(seeds)?
            .copy_from_slice(bytemuck::cast_slice(generators(fields)));
        Ok(())
    });
    Ok(kernel.with_cost(vendor(GET_CYCLES)))
}

fn bind_set(signature: &mut Signature) -> Checked<Kernel> {
    let [] = signature.template()?;
    let seeds = signature.in_out::<u32>("seeds", 4 * WORKERS)?;
    let kernel = Kernel::new(move |fields| {
        *generators(fields) =
            bytemuck::pod_read_unaligned(bytemuck::cast_slice(fields.write(seeds)?));
        Ok(())
    });
    Ok(kernel.with_cost(vendor(SET_CYCLES)))
}

pub(crate) fn generators<'f>(fields: &'f mut crate::Fields) -> &'f mut [[u64; 2]; WORKERS] {
    let tile = fields.tile();
    let kept = fields.tile.kept.get_or_insert_default();
    kept.draws
        .generators
        .get_or_insert_with(|| initial_generators(tile))
}
