//! What matrix products and convolutions share: the types that they are rounded to and summed in, and the choice of
//! the matrix unit.

mod decoded;
mod probing;
mod rounding;
mod scaling;

use std::sync::Arc;

use super::elementwise::{binary, cast, with_number};
use super::reductions::{reduce, reduced_as};
use super::{computed_as, is_float};
use crate::compiler::build::Builder;
use crate::compiler::ir::{self, Op, Slide, Value, Windowed};
use crate::error::ensure;
use crate::fp8::Format;
use crate::host::is_fp8;
use crate::program::Product;
use crate::vertex::builtin::map::ElementOp;
use crate::vertex::builtin::panels::Form;
use crate::vertex::builtin::windows::Method;
use crate::vertex::{BinaryOp, ReduceOp};
use crate::{DataType, Device, Result, TensorType};

use DataType::{Float16, Float32};

const FP8_IS_CAST: &str = "the fp8 operands of a product are cast to float16 first, at that cost: only a c600 has an fp8 unit, which takes float8_143 and float8_152 and has only half partials";

#[derive(Clone, Copy)]
pub struct Side {
    pub array: Value,
    /// For fp8, the power of two that its codes are multiplied by.
    pub log2_scale: Option<Value>,
}

/// Those of a [`Windowed`] convolution or, with no slides, of an [`ir::Product`]. Neither is empty.
#[derive(Clone, Copy)]
pub struct Operands<'s> {
    pub sides: [Side; 2],
    slides: &'s [Slide],
}

/// How the sums of products are made.
#[derive(Clone, Copy)]
pub struct Contraction {
    product: Product,
    device: Device,
    /// The type of the operands, or `float16` for fp8.
    natural: DataType,
    /// For the report's warnings.
    note: Option<&'static str>,
    pub result: DataType,
}

impl<'s> Operands<'s> {
    pub fn new(arrays: [Value; 2], slides: &'s [Slide]) -> Self {
        Self {
            sides: arrays.map(|array| Side {
                array,
                log2_scale: None,
            }),
            slides,
        }
    }

    fn arrays(self) -> [Value; 2] {
        self.sides.map(|side| side.array)
    }

    /// The number of terms in each sum.
    fn depth(self, b: &Builder) -> usize {
        let taps: usize = self.slides.iter().map(|slide| slide.taps).product();
        taps * b.ty(self.sides[1].array).shape.last().unwrap_or(&1)
    }

    /// The axes of one side along which a factor must not vary, if it is to be taken out of the sums.
    fn summed_axes(self, b: &Builder, side: usize) -> Vec<usize> {
        let rank = b.ty(self.sides[side].array).shape.len();
        match (self.slides.len(), side) {
            (0, _) => vec![2],
            (_, 0) => (0..rank).collect(),
            (field, _) => (0..field).chain([rank - 1]).collect(),
        }
    }

    /// Such factors of one side, in the shape in which they broadcast to the result.
    fn along_result(self, b: &mut Builder, side: usize, factors: Value) -> Result<Value> {
        let shape = b.shape(factors);
        match (self.slides.len(), side) {
            (_, 0) => Ok(factors),
            (0, _) => b.reshape(factors, &[shape[0], 1, shape[1]]),
            (field, _) => b.reshape(factors, &shape[field..][..2]),
        }
    }

    /// Whether the matrix unit would be worth its padding.
    fn suit_unit(self, b: &Builder, device: Device) -> bool {
        match self.slides {
            [] => !is_mostly_padding(b, self.sides, device),
            _ => suits_unit(b.ty(self.sides[1].array)),
        }
    }
}

impl Contraction {
    pub fn new(b: &Builder, [x, y]: [Value; 2], product: Product, device: Device) -> Result<Self> {
        let dtypes = [x, y].map(|operand| b.dtype(operand));
        let are_floats = dtypes.into_iter().all(is_float);
        ensure!(
            are_floats || dtypes[0] == dtypes[1],
            "cannot multiply {} by {}: cast one of them",
            b.ty(x),
            b.ty(y)
        );
        if let Some(narrow) = product.rounding {
            ensure!(
                narrow == Float16 || is_fp8(narrow),
                "operands can be rounded to float16 or fp8, but not to {narrow}"
            );
        }
        let natural = match dtypes {
            _ if dtypes.contains(&Float32) => Float32,
            _ if are_floats => Float16,
            [dtype, _] => dtype,
        };
        let result = product.result.unwrap_or(natural);
        Ok(Self {
            product,
            device,
            natural,
            note: None,
            result,
        })
    }

    pub fn apply(self, b: &mut Builder, operands: Operands) -> Result<Value> {
        let Self {
            product,
            natural,
            result,
            ..
        } = self;
        let are_fp8 = operands
            .arrays()
            .into_iter()
            .all(|array| is_fp8(b.dtype(array)));
        let wide = if result == Float16 { Float16 } else { Float32 };
        let rounding = match product.probe {
            Some(number) if is_float(natural) => self.probe(b, operands, number).map(|()| None)?,
            _ => product.rounding,
        };
        let sums = match rounding.map(|narrow| (narrow, Format::of(narrow))) {
            _ if !is_float(natural) => directly(b, operands, result, None)?,
            Some((_, Some(format))) if !are_fp8 => self.in_fp8(b, operands, format)?,
            Some((Float16, _)) => self.of_floats(b, operands, Float16, wide)?,
            _ => self.of_floats(b, operands, natural, wide)?,
        };
        cast(b, sums, result)
    }

    fn is_for_fp8_unit(self, b: &Builder, operands: Operands) -> bool {
        let is_native =
            |array| matches!(b.dtype(array), DataType::Float8F143 | DataType::Float8F152);
        self.device == Device::C600
            && self.product.has_half_partials
            && operands.arrays().into_iter().all(is_native)
            && operands.suit_unit(b, self.device)
    }

    /// Operands that the unit cannot take as they are become `operand`, while each element is still on just one tile.
    fn of_floats(
        self,
        b: &mut Builder,
        operands: Operands,
        operand: DataType,
        result: DataType,
    ) -> Result<Value> {
        let partial = if self.product.has_half_partials && operand == Float16 {
            Float16
        } else {
            Float32
        };
        let dtypes = operands.arrays().map(|array| b.dtype(array));
        let on_unit = |form, note| match operands.slides {
            [] => Op::Product(ir::Product {
                form,
                result,
                tiles: None,
                note,
            }),
            slides => Op::Windowed(Arc::new(Windowed {
                method: Method::Unit(form),
                slides: slides.into(),
                result,
                note,
            })),
        };
        if self.is_for_fp8_unit(b, operands) {
            let [left, right] = operands.sides;
            let fields = [
                left.array,
                right.array,
                metadata(b, left)?,
                metadata(b, right)?,
            ];
            return b.pure(on_unit(Form::FP8, None), &fields);
        }
        let mut decoded = operands;
        for side in &mut decoded.sides {
            side.array = match side.log2_scale.take() {
                Some(log2_scale) => {
                    b.apply(ElementOp::FromFp8(operand), &[side.array, log2_scale])?
                }
                None => cast(b, side.array, operand)?,
            };
        }
        if !operands.suit_unit(b, self.device) {
            return directly(b, decoded, result, Some(partial));
        }
        let note = (operand == Float16 && dtypes.into_iter().any(is_fp8))
            .then_some(FP8_IS_CAST)
            .or(self.note);
        b.pure(
            on_unit(Form::new(operand, partial)?, note),
            &decoded.arrays(),
        )
    }
}

/// Without the matrix unit. Floats have `partial`. Integers have none, and are cast to the type of the result.
fn directly(
    b: &mut Builder,
    operands: Operands,
    result: DataType,
    partial: Option<DataType>,
) -> Result<Value> {
    let [x, y] = operands.arrays();
    if operands.slides.is_empty() {
        return sum_of_products(b, [x, y], if partial.is_some() { Float32 } else { result });
    }
    let operand = if partial.is_some() {
        b.dtype(x)
    } else {
        reduced_as(result)
    };
    let windowed = Windowed {
        method: Method::Direct {
            operand,
            partial: partial.unwrap_or(operand),
        },
        slides: operands.slides.into(),
        result: if partial.is_some() { result } else { operand },
        note: None,
    };
    let operands = [cast(b, x, operand)?, cast(b, y, operand)?];
    b.pure(Op::Windowed(Arc::new(windowed)), &operands)
}

/// Whether the groups of a kernel `[.., groups, outputs, inputs]` would fill more than a sliver of the unit's panels.
pub fn suits_unit(kernel: &TensorType) -> bool {
    const LEAST_OUTPUTS: usize = 4;
    match kernel.shape[..] {
        _ if !is_float(kernel.dtype) => false,
        [.., 1, outputs, inputs] => outputs * inputs > 1,
        [.., outputs, inputs] => outputs > 1 && (inputs > 1 || outputs >= LEAST_OUTPUTS),
        _ => false,
    }
}

/// A product without the matrix unit, which takes only floats. Fusion keeps the terms of this sum out of memory.
fn sum_of_products(b: &mut Builder, [x, y]: [Value; 2], dtype: DataType) -> Result<Value> {
    let (left, right) = (b.shape(x), b.shape(y));
    let domain = [left[0], left[1], right[1], left[2]];
    // Integers wrap, so the low bits of a wide sum are the narrow sum.
    let wide = if dtype == DataType::Bool {
        dtype
    } else {
        computed_as(dtype)
    };
    let (x, y) = (cast(b, x, wide)?, cast(b, y, wide)?);
    let x = b.broadcast(x, &domain, &[0, 1, 3])?;
    let y = b.broadcast(y, &domain, &[0, 2, 3])?;
    let terms = binary(b, BinaryOp::Mul, x, y)?;
    reduce(b, ReduceOp::Sum, terms, &[3])
}

/// Whether a product is large, but of matrices so small that the unit's panels would hold little else than zeros.
fn is_mostly_padding(b: &Builder, [left, right]: [Side; 2], device: Device) -> bool {
    const MOST_TERMS_EACH: usize = 512;
    const LEAST_EACH_TILE: usize = 64;
    let (left, right) = (b.shape(left.array), b.shape(right.array));
    let (batch, results, depth) = (left[0], left[1] * right[1], left[2]);
    let are_long_dots = results == 1 && batch * depth > LEAST_EACH_TILE * device.tiles();
    are_long_dots || batch > 4 * device.tiles() && results * depth <= MOST_TERMS_EACH
}

/// The byte that the fp8 unit takes with an operand: the format in bit 7, and the scale in the low six.
fn metadata(b: &mut Builder, side: Side) -> Result<Value> {
    let format_bit = u8::from(b.dtype(side.array) == DataType::Float8F143) << 7;
    let log2_scale = side
        .log2_scale
        .map_or_else(|| b.zeros(DataType::Int32, &[]), Ok)?;
    let low_bits = with_number(b, BinaryOp::BitwiseAnd, log2_scale, 0x3f)?;
    let word = with_number(b, BinaryOp::BitwiseOr, low_bits, format_bit)?;
    cast(b, word, DataType::Uint8)
}
