//! One operation on lanes, with the functions of the vertices that do it alone.

use std::sync::OnceLock;

use bytemuck::{cast_slice, cast_slice_mut};
use half::bf16;
use quartile_core::fp8::{Decoder, Encoder, Format, Log2Scale};

use super::super::binary::{BinaryLoop, Nan};
use super::super::cast::Convert;
use super::super::prelude::*;
use super::super::unary::UnaryLoop;
use super::super::{UnaryOp, elementary, fp8};
use super::memory::{LANES, round_to_half};
use super::{ElementOp, Word, threefry};
use crate::Mode;

/// The lanes of an operation's operands and of its result, all of one length.
pub(super) struct Lanes<'a> {
    /// Those that it lacks are empty.
    pub operands: [&'a [u32]; 4],
    pub result: &'a mut [u32],
}

impl Lanes<'_> {
    #[inline(always)]
    fn map<A: Wide, B: Wide>(self, f: impl Fn(A) -> B) {
        for (result, &x) in self.result.iter_mut().zip(self.operands[0]) {
            *result = f(A::from_lane(x)).tidy().to_lane();
        }
    }

    #[inline(always)]
    fn zip<A: Wide, B: Wide>(self, f: impl Fn(A, A) -> B) {
        let [first, second, ..] = self.operands;
        for (result, (&a, &b)) in self.result.iter_mut().zip(first.iter().zip(second)) {
            *result = f(A::from_lane(a), A::from_lane(b)).tidy().to_lane();
        }
    }

    #[inline(always)]
    fn select(self) {
        let [mask, yes, no, _] = self.operands;
        for ((result, &mask), (&yes, &no)) in
            self.result.iter_mut().zip(mask).zip(yes.iter().zip(no))
        {
            *result = if mask != 0 { yes } else { no };
        }
    }

    #[inline(always)]
    fn threefry(self, word: Word) {
        let [key0, key1, count0, count1] = self.operands.map(|lanes| &lanes[..self.result.len()]);
        for (lane, result) in self.result.iter_mut().enumerate() {
            let [first, second] =
                threefry::encrypt([key0[lane], key1[lane]], [count0[lane], count1[lane]]);
            *result = if word == Word::First { first } else { second };
        }
    }

    #[inline(always)]
    fn cast(self, from: DataType, to: DataType) -> Checked<()> {
        let in_lane = match from {
            DataType::Float16 | DataType::Float32 => DataType::Float32,
            DataType::Int8 | DataType::Int16 | DataType::Int32 => DataType::Int32,
            _ => DataType::Uint32,
        };
        for_type!(in_lane, A in [f32, i32, u32] => for_type!(to, B in [Bool, i8, u8, i16, u16, i32, u32, f16, f32] => {
            self.map::<A, <B as Stored>::Wide>(Convert::convert);
            Ok(())
        }))
    }

    /// Calls `convert` on each run of lanes that have one scale, which is the second operand.
    #[inline(always)]
    fn by_scale(
        self,
        mut convert: impl FnMut(Log2Scale, &[u32], &mut [u32]) -> Checked<()>,
    ) -> Checked<()> {
        let [values, scales, ..] = self.operands;
        // Nearly always there is one scale, which this finds with vectors.
        let first = scales.first().copied().unwrap_or(0);
        let mut differing_bits = 0;
        for scale in scales {
            differing_bits |= scale ^ first;
        }
        if differing_bits == 0 {
            return convert(
                Log2Scale::new(first.cast_signed()).map_err(VertexError::new)?,
                values,
                self.result,
            );
        }
        let mut start = 0;
        for run in scales.chunk_by(|a, b| a == b) {
            let scale = Log2Scale::new(run[0].cast_signed()).map_err(VertexError::new)?;
            let lanes = start..start + run.len();
            start = lanes.end;
            convert(scale, &values[lanes.clone()], &mut self.result[lanes])?;
        }
        Ok(())
    }
}

impl UnaryLoop for Lanes<'_> {
    type Made = ();

    #[inline(always)]
    fn of<T: Stored>(self, f: impl Fn(T::Wide) -> T::Wide) -> Checked<()> {
        self.map(f);
        Ok(())
    }
}

impl BinaryLoop for Lanes<'_> {
    type Made = ();

    #[inline(always)]
    fn of<T: Stored>(self, f: impl Fn(T::Wide, T::Wide) -> T::Wide) -> Checked<()> {
        self.zip(f);
        Ok(())
    }

    #[inline(always)]
    fn of_comparison<T: Stored>(self, f: impl Fn(T::Wide, T::Wide) -> Bool) -> Checked<()> {
        self.zip(f);
        Ok(())
    }
}

fn format_of(dtype: DataType) -> Checked<Format> {
    Format::of(dtype).ok_or_else(|| VertexError::new(format!("{dtype} is not fp8")))
}

/// An operation, the types of its first operand and of its result, and how to do it quickly.
pub(super) struct Operation {
    op: ElementOp,
    from: DataType,
    to: DataType,
    /// For a slow function of `f16`, its result for each of the 65,536 values.
    table: Option<&'static OnceLock<Vec<u32>>>,
}

impl Operation {
    pub fn new(op: ElementOp, from: DataType, to: DataType) -> Self {
        use {
            ElementOp::{Erfc, Unary},
            UnaryOp::*,
        };
        const SLOW: [ElementOp; 13] = [
            Erfc,
            Unary(Rsqrt),
            Unary(Cbrt),
            Unary(Expm1),
            Unary(Log),
            Unary(Log1p),
            Unary(Sin),
            Unary(Cos),
            Unary(Tan),
            Unary(Asin),
            Unary(Tanh),
            Unary(Erf),
            Unary(Sigmoid),
        ];
        static TABLES: [OnceLock<Vec<u32>>; SLOW.len()] = [const { OnceLock::new() }; SLOW.len()];
        let slow = SLOW
            .iter()
            .position(|&slow| slow == op && from == DataType::Float16);
        Self {
            op,
            from,
            to,
            table: slow.map(|index| &TABLES[index]),
        }
    }

    /// `halves` is work space.
    #[inline(always)]
    pub fn apply(&self, lanes: Lanes, halves: &mut [f16], mode: Mode) -> Checked<()> {
        let Lanes { operands, result } = lanes;
        if let Some(table) = self.table {
            let table = &table.get_or_init(|| self.tabulate())[..1 << 16];
            let halves = &mut halves[..result.len()];
            Stored::narrow_all(halves, cast_slice(operands[0]), mode.nearest());
            for (result, half) in result.iter_mut().zip(halves) {
                *result = table[usize::from(half.to_bits())];
            }
        } else {
            self.unrounded(Lanes { operands, result }, mode)?;
        }
        if self.to == DataType::Float16 && self.op.may_clip(self.to) {
            round_to_half(result, halves, mode);
        }
        Ok(())
    }

    #[cold]
    fn tabulate(&self) -> Vec<u32> {
        let values: Vec<u32> = (0..=u16::MAX)
            .map(|bits| f16::from_bits(bits).to_wide().to_bits())
            .collect();
        let mut results = vec![0; values.len()];
        let made = self.unrounded(
            Lanes {
                operands: [&values, &[], &[], &[]],
                result: &mut results,
            },
            Mode::default(),
        );
        debug_assert!(made.is_ok(), "every slow function exists for `f16`");
        results
    }

    #[inline(always)]
    #[expect(
        clippy::redundant_closure,
        reason = "only a closure can be made to inline, and so to vectorise"
    )]
    fn unrounded(&self, lanes: Lanes, mode: Mode) -> Checked<()> {
        match self.op {
            ElementOp::Unary(UnaryOp::IsFinite) => lanes.map(|x: f32| Bool::from(x.is_finite())),
            ElementOp::Unary(op) => op.with_function(self.from, lanes)?,
            ElementOp::Binary(op) => op.with_function(self.from, Nan::PassedOn, lanes)?,
            ElementOp::Select => lanes.select(),
            ElementOp::LeadingZeros => lanes.map(u32::leading_zeros),
            ElementOp::Threefry(word) => lanes.threefry(word),
            ElementOp::Cast(to) => lanes.cast(self.from, to)?,
            ElementOp::Bitcast(_) => lanes.result.copy_from_slice(lanes.operands[0]),
            ElementOp::Erfc => lanes.map(
                #[inline(always)]
                |x| elementary::erfc(x),
            ),
            ElementOp::FiniteAbs => lanes.map(|x: f32| if x.is_finite() { x.abs() } else { 0.0 }),
            ElementOp::RoundToBfloat16 => lanes.map(|x| bf16::from_f32(x).to_f32()),
            ElementOp::ToFp8(to, overflow) => {
                encode(lanes, Encoder::new(format_of(to)?), overflow, mode)?
            }
            ElementOp::FromFp8(to) => decode(lanes, Decoder::new(format_of(self.from)?), to, mode)?,
        }
        Ok(())
    }
}

#[inline(always)]
fn encode(
    lanes: Lanes,
    encoder: Encoder,
    overflow: quartile_core::fp8::Overflow,
    mode: Mode,
) -> Checked<()> {
    let mut codes = [0; LANES];
    lanes.by_scale(|scale, values, result| {
        let codes = &mut codes[..values.len()];
        fp8::encode::<f32>(
            encoder.with_scale(scale),
            overflow,
            cast_slice(values),
            codes,
            mode,
        )?;
        result
            .iter_mut()
            .zip(codes)
            .for_each(|(lane, code)| *lane = u32::from(*code));
        Ok(())
    })
}

#[inline(always)]
fn decode(lanes: Lanes, decoder: Decoder, to: DataType, mode: Mode) -> Checked<()> {
    let (mut codes, mut halves) = ([0; LANES], [f16::ZERO; LANES]);
    lanes.by_scale(|scale, values, result| {
        let (codes, halves) = (&mut codes[..values.len()], &mut halves[..values.len()]);
        codes
            .iter_mut()
            .zip(values)
            .for_each(|(code, &lane)| *code = lane as u8);
        let (backend, decoder) = (fp8::backend(mode), decoder.with_scale(scale));
        if to == DataType::Float32 {
            return backend
                .decode::<f32>(decoder, codes, cast_slice_mut(result))
                .map_err(VertexError::new);
        }
        backend
            .decode(decoder, codes, halves)
            .map_err(VertexError::new)?;
        f16::widen(halves, cast_slice_mut(result), mode);
        Ok(())
    })
}
