//! Random numbers from a key, with the bits that JAX gives by default.

use super::elementwise::{arange, binary, cast, select, unary, with_number};
use super::is_float;
use crate::DataType::{Float32, Uint32};
use crate::Result;
use crate::compiler::build::Builder;
use crate::compiler::ir::Value;
use crate::compiler::shapes::elements;
use crate::error::ensure;
use crate::program::Draw;
use crate::vertex::builtin::map::{ElementOp, Word};
use crate::vertex::{BinaryOp, UnaryOp};

pub fn threefry(b: &mut Builder, operands: &[Value], word: usize) -> Result<Value> {
    ensure!(word < 2, "a block has no word {word}");
    let word = if word == 0 { Word::First } else { Word::Second };
    b.apply(ElementOp::Threefry(word), operands)
}

/// The two words of the block for each element's number in C order.
fn blocks(b: &mut Builder, key: Value, shape: &[usize]) -> Result<[Value; 2]> {
    let ty = b.ty(key);
    ensure!(
        ty.dtype == Uint32 && ty.shape == [2],
        "a key should be uint32[2], not {ty}"
    );
    ty.with_shape(shape).check()?;
    ensure!(
        u32::try_from(elements(shape)).is_ok(),
        "{shape:?} are too many to count in 32 bits"
    );
    let mut operands = Vec::new();
    for word in 0..2 {
        let half = b.part(key, 0, word..word + 1)?;
        operands.push(b.reshape(half, &[])?);
    }
    let zeros = b.zeros(Uint32, shape)?;
    let mut numbers = zeros;
    for (axis, &length) in shape.iter().enumerate() {
        let indices = arange(b, Uint32, length)?;
        let steps = with_number(
            b,
            BinaryOp::Mul,
            indices,
            elements(&shape[axis + 1..]) as f64,
        )?;
        let steps = b.broadcast(steps, shape, &[axis])?;
        numbers = binary(b, BinaryOp::Add, numbers, steps)?;
    }
    operands.extend([zeros, numbers]);
    Ok([threefry(b, &operands, 0)?, threefry(b, &operands, 1)?])
}

pub fn draw(b: &mut Builder, key: Value, kind: Draw, shape: &[usize]) -> Result<Value> {
    match kind {
        Draw::Keys => {
            let [first, second] = blocks(b, key, shape)?;
            let column = [shape, &[1]].concat();
            let words = [b.reshape(first, &column)?, b.reshape(second, &column)?];
            b.concatenate(&words, shape.len())
        }
        Draw::Bits => {
            let [first, second] = blocks(b, key, shape)?;
            binary(b, BinaryOp::BitwiseXor, first, second)
        }
        Draw::Uniform => {
            // Random bits under the exponent of 1 are a number from 1 to 2.
            let bits = draw(b, key, Draw::Bits, shape)?;
            let mantissa = with_number(
                b,
                BinaryOp::ShiftRightLogical,
                bits,
                u32::BITS + 1 - f32::MANTISSA_DIGITS,
            )?;
            let bits = with_number(b, BinaryOp::BitwiseOr, mantissa, 1_f32.to_bits())?;
            let above_one = b.bitcast(bits, Float32)?;
            with_number(b, BinaryOp::Sub, above_one, 1)
        }
        Draw::Normal => {
            let uniform = draw(b, key, Draw::Uniform, shape)?;
            let doubled = with_number(b, BinaryOp::Mul, uniform, 2)?;
            let centred = with_number(b, BinaryOp::Add, doubled, (-1_f32).next_up())?;
            let quantile = erf_inv(b, centred)?;
            with_number(b, BinaryOp::Mul, quantile, std::f32::consts::SQRT_2)
        }
    }
}

/// By the two polynomials of Giles, "Approximating the erfinv function", which XLA uses too.
pub fn erf_inv(b: &mut Builder, x: Value) -> Result<Value> {
    const CENTRAL: [f64; 9] = [
        2.810_226_36e-8,
        3.432_739_39e-7,
        -3.523_387_7e-6,
        -4.391_506_54e-6,
        2.185_808_7e-4,
        -1.253_725_03e-3,
        -4.177_681_64e-3,
        0.246_640_727,
        1.501_409_41,
    ];
    const TAIL: [f64; 9] = [
        -2.002_142_57e-4,
        1.009_505_58e-4,
        1.349_343_22e-3,
        -3.673_428_44e-3,
        5.739_507_73e-3,
        -7.622_461_3e-3,
        9.438_870_47e-3,
        1.001_674_06,
        2.832_976_82,
    ];
    ensure!(is_float(b.dtype(x)), "{} does not hold floats", b.ty(x));
    let wide = cast(b, x, Float32)?;
    let square = unary(b, UnaryOp::Square, wide)?;
    let lowered = unary(b, UnaryOp::Neg, square)?;
    let logarithm = unary(b, UnaryOp::Log1p, lowered)?;
    let depth = unary(b, UnaryOp::Neg, logarithm)?;
    let central = polynomial(b, depth, 2.5, &CENTRAL)?;
    let root = unary(b, UnaryOp::Sqrt, depth)?;
    let tail = polynomial(b, root, 3.0, &TAIL)?;
    let is_central = with_number(b, BinaryOp::Lt, depth, 5)?;
    let factor = select(b, is_central, central, tail)?;
    // At ±1 the tail's polynomial is −∞.
    let factor = unary(b, UnaryOp::Abs, factor)?;
    let result = binary(b, BinaryOp::Mul, factor, wide)?;
    cast(b, result, b.dtype(x))
}

/// In `x − centre`, by Horner's rule from the highest power.
fn polynomial(b: &mut Builder, x: Value, centre: f64, coefficients: &[f64]) -> Result<Value> {
    let x = with_number(b, BinaryOp::Sub, x, centre)?;
    let mut sum = b.full(Float32, &[], coefficients[0])?;
    for &coefficient in &coefficients[1..] {
        let raised = binary(b, BinaryOp::Mul, sum, x)?;
        sum = with_number(b, BinaryOp::Add, raised, coefficient)?;
    }
    Ok(sum)
}
