//! Sorting, and the largest few. Each element becomes a record of 32-bit words, whose last key is its index. So the
//! order is stable.

use super::bits::{as_words, from_words};
use super::elementwise::{arange, binary, cast, select, with_number};
use super::{is_float, with_axes};
use crate::DataType::{Float32, Int8, Int16, Int32, Uint32};
use crate::compiler::build::{Builder, index_in};
use crate::compiler::ir::{Op, Value};
use crate::compiler::shapes::{inverse, permuted, with_length};
use crate::error::ensure;
use crate::host::{element_size, is_fp8};
use crate::vertex::BinaryOp;
use crate::vertex::builtin::arrays::sort::Key;
use crate::{DataType, Result};

/// The words of each element's record, each in an array of the operands' shape.
struct Records {
    words: Vec<Value>,
    keys: Vec<Key>,
    axis: usize,
}

impl Records {
    fn new(b: &mut Builder, keys: &[(Value, Key)], axis: usize) -> Result<Self> {
        let shape = b.shape(keys[0].0);
        let indices = arange(b, Int32, shape[axis])?;
        let indices = b.broadcast(indices, &shape, &[axis])?;
        let index = (as_words(b, indices)?, Key::Unsigned);
        let (words, keys) = keys.iter().copied().chain([index]).unzip();
        Ok(Self { words, keys, axis })
    }

    /// One word of the first `kept` records in order.
    fn sorted(&self, b: &mut Builder, kept: usize, word: usize) -> Result<Value> {
        let (shape, axis) = (b.shape(self.words[0]), self.axis);
        let order: Vec<_> = (0..shape.len())
            .filter(|&other| other != axis)
            .chain([axis])
            .collect();
        let mut planes = Vec::new();
        for &words in &self.words {
            let axis_last = b.transpose(words, &order)?;
            planes.push(b.reshape(
                axis_last,
                &[1, b.elements(words) / shape[axis], shape[axis]],
            )?);
        }
        let records = b.concatenate(&planes, 0)?;
        let sorted = b.pure(
            Op::Sort {
                keys: self.keys.clone(),
                kept,
            },
            &[records],
        )?;
        let plane = b.part(sorted, 0, word..word + 1)?;
        let plane = b.reshape(plane, &permuted(&with_length(&shape, axis, kept), &order))?;
        b.transpose(plane, &inverse(&order))
    }
}

fn is_signed(dtype: DataType) -> bool {
    matches!(dtype, Int8 | Int16 | Int32)
}

fn sign_bit(dtype: DataType) -> u32 {
    1 << (8 * element_size(dtype) - 1)
}

fn as_key(b: &mut Builder, x: Value) -> Result<(Value, Key)> {
    let dtype = b.dtype(x);
    if is_float(dtype) {
        let wide = cast(b, x, Float32)?;
        return Ok((b.bitcast(wide, Uint32)?, Key::Float));
    }
    let words = as_words(b, x)?;
    Ok((with_sign_flipped(b, words, dtype)?, Key::Unsigned))
}

fn from_key(b: &mut Builder, words: Value, dtype: DataType) -> Result<Value> {
    if is_float(dtype) {
        let wide = b.bitcast(words, Float32)?;
        return cast(b, wide, dtype);
    }
    let words = with_sign_flipped(b, words, dtype)?;
    from_words(b, words, dtype)
}

/// This puts signed integers in the order of their bits.
fn with_sign_flipped(b: &mut Builder, words: Value, dtype: DataType) -> Result<Value> {
    if is_signed(dtype) {
        with_number(b, BinaryOp::BitwiseXor, words, sign_bit(dtype))
    } else {
        Ok(words)
    }
}

/// One of some operands, once all have been sorted by the first `keys` of them.
pub fn sort(
    b: &mut Builder,
    operands: &[Value],
    axis: usize,
    keys: usize,
    result: usize,
) -> Result<Value> {
    let count = operands.len();
    ensure!(
        (1..=count).contains(&keys) && result < count,
        "{count} operands cannot have {keys} keys and a result {result}"
    );
    let ty = with_axes(b, operands[result], &[axis])?;
    for &other in operands {
        ensure!(
            b.ty(other).shape == ty.shape,
            "cannot sort {ty} together with {}",
            b.ty(other)
        );
    }
    if ty.elements() == 0 || ty.shape[axis] == 1 {
        return Ok(operands[result]);
    }
    let key_words = operands[..keys]
        .iter()
        .map(|&key| as_key(b, key))
        .collect::<Result<Vec<_>>>()?;
    let mut records = Records::new(b, &key_words, axis)?;
    let mut places = Vec::from_iter(0..keys);
    for &carried in &operands[keys..] {
        places.push(index_in(&mut records.words, as_words(b, carried)?));
    }
    let words = records.sorted(b, ty.shape[axis], places[result])?;
    if result < keys {
        from_key(b, words, ty.dtype)
    } else {
        from_words(b, words, ty.dtype)
    }
}

/// The `k` largest along an axis from the largest down, or their indices.
pub fn top_k(
    b: &mut Builder,
    x: Value,
    axis: usize,
    k: usize,
    gives_indices: bool,
) -> Result<Value> {
    let ty = with_axes(b, x, &[axis])?;
    ensure!(
        k <= ty.shape[axis],
        "axis {axis} of {ty} has fewer than {k} elements"
    );
    let result = if gives_indices { Int32 } else { ty.dtype };
    if ty.elements() == 0 || k == 0 {
        return b.zeros(result, &with_length(&ty.shape, axis, k));
    }
    let dtype = if is_fp8(ty.dtype) { Float32 } else { ty.dtype };
    let x = cast(b, x, dtype)?;
    let mut bits = as_words(b, x)?;
    if is_float(dtype) {
        // The NaN that arithmetic gives has every bit set. It is taken as positive, and so as the largest of all.
        let positive_nan = b.full(Uint32, &[], (sign_bit(dtype) - 1).into())?;
        let is_computed_nan = with_number(
            b,
            BinaryOp::Eq,
            bits,
            sign_bit(dtype) | (sign_bit(dtype) - 1),
        )?;
        bits = select(b, is_computed_nan, positive_nan, bits)?;
    }
    let key = descending(b, bits, dtype)?;
    let words =
        Records::new(b, &[(key, Key::Unsigned)], axis)?.sorted(b, k, gives_indices.into())?;
    if gives_indices {
        return b.bitcast(words, Int32);
    }
    let bits = descending(b, words, dtype)?;
    let values = from_words(b, bits, dtype)?;
    cast(b, values, result)
}

/// Turns the bits of numbers into words that rise as those fall, and back. Floats have IEEE 754's total order.
fn descending(b: &mut Builder, bits: Value, dtype: DataType) -> Result<Value> {
    let magnitude = sign_bit(dtype) - 1;
    if !is_float(dtype) {
        return with_number(
            b,
            BinaryOp::BitwiseXor,
            bits,
            if is_signed(dtype) {
                magnitude
            } else {
                u32::MAX
            },
        );
    }
    let is_negative = with_number(b, BinaryOp::Gt, bits, magnitude)?;
    let mask = b.full(Uint32, &[], magnitude.into())?;
    let flipped = binary(b, BinaryOp::BitwiseXor, bits, mask)?;
    select(b, is_negative, bits, flipped)
}
