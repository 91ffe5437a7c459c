//! Between memory and lanes. A lane is 32 bits: floats are `f32` there, narrow integers are extended, and a bool is 0
//! or 1.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::super::prelude::*;
use super::walk::Walk;
use crate::Mode;
use crate::host::element_size;

/// How many points of the loops the host works on at once.
pub(super) const LANES: usize = 512;

/// Most runs are a row of a product's panel. A loop over a few vectors of known length is far quicker than a call.
#[inline(always)]
fn copy_run<T: Copy, L: Copy>(elements: &[T], lanes: &mut [L], extend: impl Fn(T) -> L) {
    const VECTOR: usize = 8;
    let (vectors, rest) = elements.as_chunks::<VECTOR>();
    let (vector_lanes, rest_lanes) = lanes.as_chunks_mut::<VECTOR>();
    for (index, vector) in vectors.iter().enumerate() {
        vector_lanes[index] = vector.map(&extend);
    }
    for (index, &element) in rest.iter().enumerate() {
        rest_lanes[index] = extend(element);
    }
}

#[inline(always)]
fn gather<T: Pod, L: Copy>(
    bytes: &[u8],
    walk: &Walk,
    points: Range<usize>,
    lanes: &mut [L],
    extend: impl Fn(T) -> L,
) {
    let elements: &[T] = cast_slice(bytes);
    walk.for_each_run(
        points,
        #[inline(always)]
        |run| {
            let lanes = &mut lanes[run.lanes.clone()];
            match run.stride {
                0 => lanes.fill(extend(elements[run.first])),
                1 => copy_run(&elements[run.first..][..lanes.len()], lanes, &extend),
                _ => {
                    for (lane, position) in lanes.iter_mut().zip(run.positions()) {
                        *lane = extend(elements[position]);
                    }
                }
            }
        },
    );
}

/// A field, or one of the partials in it.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub bytes: &'a [u8],
    pub dtype: DataType,
}

impl Source<'_> {
    /// Fills a lane for each of these points. `halves` is work space.
    #[inline(always)]
    pub fn load(
        self,
        walk: &Walk,
        points: Range<usize>,
        lanes: &mut [u32],
        halves: &mut [f16],
        mode: Mode,
    ) {
        let Self { bytes, dtype } = self;
        match (dtype, element_size(dtype)) {
            (DataType::Float16, _) if let Some(run) = walk.as_one_run(&points) => {
                f16::widen(&cast_slice(bytes)[run], cast_slice_mut(lanes), mode);
            }
            (DataType::Float16, _) => {
                let halves = &mut halves[..lanes.len()];
                gather(bytes, walk, points, halves, |x: f16| x);
                f16::widen(halves, cast_slice_mut(lanes), mode);
            }
            (_, 4) if let Some(run) = walk.as_one_run(&points) => {
                lanes.copy_from_slice(&cast_slice(bytes)[run])
            }
            (DataType::Bool, _) => gather(bytes, walk, points, lanes, |x: u8| u32::from(x != 0)),
            (DataType::Int8, _) => gather(bytes, walk, points, lanes, |x: i8| x as u32),
            (DataType::Int16, _) => gather(bytes, walk, points, lanes, |x: i16| x as u32),
            (_, 1) => gather(bytes, walk, points, lanes, |x: u8| u32::from(x)),
            (_, 2) => gather(bytes, walk, points, lanes, |x: u16| u32::from(x)),
            _ => gather(bytes, walk, points, lanes, |x: u32| x),
        }
    }
}

/// The lane of a constant whose bits in memory these are.
pub(super) fn lane_of(bits: u32, dtype: DataType) -> u32 {
    match dtype {
        DataType::Float16 => f16::from_bits(bits as u16).to_wide().to_bits(),
        DataType::Bool => u32::from(bits != 0),
        DataType::Int8 => bits as i8 as u32,
        DataType::Int16 => bits as i16 as u32,
        _ => bits,
    }
}

/// Writes the lanes, whose values the type can hold exactly, to the elements from `first` on.
#[inline(always)]
pub(super) fn store(lanes: &[u32], dtype: DataType, bytes: &mut [u8], first: usize, mode: Mode) {
    let size = element_size(dtype);
    let bytes = &mut bytes[first * size..][..lanes.len() * size];
    match size {
        _ if dtype == DataType::Float16 => {
            f16::narrow_all(cast_slice_mut(bytes), cast_slice(lanes), mode.nearest())
        }
        1 => {
            for (element, &lane) in bytes.iter_mut().zip(lanes) {
                *element = lane as u8;
            }
        }
        2 => {
            for (element, &lane) in cast_slice_mut::<_, u16>(bytes).iter_mut().zip(lanes) {
                *element = lane as u16;
            }
        }
        _ => bytes.copy_from_slice(cast_slice(lanes)),
    }
}

/// Rounds lanes of `f32` to `f16`, as a store and a load would.
#[inline(always)]
pub(super) fn round_to_half(lanes: &mut [u32], halves: &mut [f16], mode: Mode) {
    let halves = &mut halves[..lanes.len()];
    Stored::narrow_all(halves, cast_slice(lanes), mode);
    f16::widen(halves, cast_slice_mut(lanes), mode);
}
