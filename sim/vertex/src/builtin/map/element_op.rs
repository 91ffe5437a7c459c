//! The operations on single elements: what each takes and gives, and how a vertex's name spells it.

use std::fmt;
use std::str::FromStr;

use quartile_core::fp8::Overflow;

use super::super::binary::{BinaryLoop, Nan};
use super::super::prelude::*;
use super::super::unary::UnaryLoop;
use super::super::{BinaryOp, UnaryOp};
use super::Word;
use crate::host::{element_size, is_fp8, on_device};

/// An operation that gives one element from one element of each operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ElementOp {
    Unary(UnaryOp),
    /// Its `Max` and `Min` pass NaN on.
    Binary(BinaryOp),
    /// The second operand where the first is true, and otherwise the third.
    Select,
    /// Converts as `popops::Cast1D` does.
    Cast(DataType),
    /// Reads 32 bits as another type.
    Bitcast(DataType),
    /// 1 − erf(x).
    Erfc,
    /// |x|, or 0 for NaN and infinity.
    FiniteAbs,
    /// Rounds `float32` to the nearest `bfloat16`, and keeps it as `float32`.
    RoundToBfloat16,
    /// Rounds a float, times 2 to the power of an `int32`, to this fp8 type.
    ToFp8(DataType, Overflow),
    /// Gives an fp8 value, times 2 to the power of an `int32`, as this float type.
    FromFp8(DataType),
    /// The number of zeros before the highest set bit of a `uint32`.
    LeadingZeros,
    /// A word of the Threefry block for the two words of a key and the two of a count, all `uint32`.
    Threefry(Word),
}

/// A loop that is never made, to learn whether an operation has a function for a type.
struct NoLoop;

impl UnaryLoop for NoLoop {
    type Made = ();

    fn of<T: Stored>(self, _: impl Fn(T::Wide) -> T::Wide) -> Checked<()> {
        Ok(())
    }
}

impl BinaryLoop for NoLoop {
    type Made = ();

    fn of<T: Stored>(self, _: impl Fn(T::Wide, T::Wide) -> T::Wide) -> Checked<()> {
        Ok(())
    }

    fn of_comparison<T: Stored>(self, _: impl Fn(T::Wide, T::Wide) -> Bool) -> Checked<()> {
        Ok(())
    }
}

pub(super) fn is_wide_float(dtype: DataType) -> bool {
    matches!(dtype, DataType::Float16 | DataType::Float32)
}

pub(super) fn parse_data_type(name: &str) -> Checked<DataType> {
    let dtype = name.parse().ok().filter(|&dtype| on_device(dtype));
    dtype.ok_or_else(|| VertexError::new(format!("`{name}` is not a type that a tile can hold")))
}

impl ElementOp {
    /// Fails if it does not take operands of these types.
    pub fn result_type(self, operands: &[DataType]) -> Checked<DataType> {
        use DataType::{Bool, Float32, Int32, Uint32};
        let result = match (self, operands) {
            (Self::Unary(UnaryOp::IsFinite), &[x]) if is_wide_float(x) => Some(Bool),
            (Self::Unary(op), &[x]) => op.with_function(x, NoLoop).ok().map(|()| x),
            (Self::Binary(op), &[a, b]) if a == b => {
                let exists = op.with_function(a, Nan::PassedOn, NoLoop).is_ok();
                exists.then_some(if op.compares() { Bool } else { a })
            }
            (Self::Select, &[Bool, yes, no]) if yes == no => Some(yes),
            (Self::Cast(to), &[x]) if on_device(to) && !is_fp8(x) && !is_fp8(to) => Some(to),
            (Self::Bitcast(to), &[x]) if [x, to].map(element_size) == [4; 2] => Some(to),
            (Self::Erfc | Self::FiniteAbs, &[x]) if is_wide_float(x) => Some(x),
            (Self::RoundToBfloat16, &[Float32]) => Some(Float32),
            (Self::ToFp8(to, _), &[x, Int32]) if is_wide_float(x) && is_fp8(to) => Some(to),
            (Self::FromFp8(to), &[x, Int32]) if is_fp8(x) && is_wide_float(to) => Some(to),
            (Self::LeadingZeros, [Uint32])
            | (Self::Threefry(_), [Uint32, Uint32, Uint32, Uint32]) => Some(Uint32),
            _ => None,
        };
        result.ok_or_else(|| {
            let types: Vec<_> = operands.iter().map(|dtype| dtype.numpy_name()).collect();
            VertexError::new(format!(
                "`{}` does not exist for {}",
                self.label(),
                types.join(" and ")
            ))
        })
    }

    /// Whether a result of this type may be clipped, or be rounded stochastically. To compute such a result twice would
    /// count it twice, or give it two values.
    pub fn may_clip(self, result: DataType) -> bool {
        use {
            BinaryOp::{Max, Min},
            UnaryOp::{Abs, Neg},
        };
        match self {
            Self::ToFp8(_, overflow) => overflow == Overflow::Saturate,
            Self::Unary(Abs | Neg) | Self::Binary(Max | Min) => false,
            Self::Select | Self::FiniteAbs | Self::FromFp8(_) => false,
            _ => result == DataType::Float16,
        }
    }

    /// What reports call it.
    pub fn label(self) -> &'static str {
        match self {
            Self::Unary(op) => op.label(),
            Self::Binary(op) => op.label(),
            Self::Select => "select",
            Self::Cast(_) => "cast",
            Self::Bitcast(_) => "bitcast",
            Self::Erfc => "erfc",
            Self::FiniteAbs => "finite_abs",
            Self::RoundToBfloat16 => "round_to_bfloat16",
            Self::ToFp8(_, Overflow::Saturate) => "saturate_to_fp8",
            Self::ToFp8(..) => "to_fp8",
            Self::FromFp8(_) => "from_fp8",
            Self::LeadingZeros => "leading_zeros",
            Self::Threefry(Word::First) => "threefry_first",
            Self::Threefry(Word::Second) => "threefry_second",
        }
    }
}

/// PopLibs' name in lower case, or else the label, and then any type: `exponent`, `cast:float32`.
impl fmt::Display for ElementOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Unary(op) => f.write_str(&op.name().to_lowercase()),
            Self::Binary(op) => f.write_str(&op.name().to_lowercase()),
            Self::Cast(to) | Self::Bitcast(to) | Self::ToFp8(to, _) | Self::FromFp8(to) => {
                write!(f, "{}:{}", self.label(), to.numpy_name())
            }
            _ => f.write_str(self.label()),
        }
    }
}

impl FromStr for ElementOp {
    type Err = VertexError;

    fn from_str(text: &str) -> Checked<Self> {
        let labelled =
            |ops: &[Self], label: &str| ops.iter().copied().find(|op| op.label() == label);
        let found = if let Some((label, dtype)) = text.split_once(':') {
            let to = parse_data_type(dtype)?;
            let encodings =
                [Overflow::Nan, Overflow::Saturate].map(|overflow| Self::ToFp8(to, overflow));
            labelled(
                &[Self::Cast(to), Self::Bitcast(to), Self::FromFp8(to)],
                label,
            )
            .or(labelled(&encodings, label))
        } else {
            let unary = UnaryOp::ALL
                .iter()
                .find(|op| op.name().eq_ignore_ascii_case(text));
            let binary = BinaryOp::ALL
                .iter()
                .find(|op| op.name().eq_ignore_ascii_case(text));
            labelled(
                &[
                    Self::Select,
                    Self::Erfc,
                    Self::FiniteAbs,
                    Self::RoundToBfloat16,
                    Self::LeadingZeros,
                    Self::Threefry(Word::First),
                    Self::Threefry(Word::Second),
                ],
                text,
            )
            .or(unary.copied().map(Self::Unary))
            .or(binary.copied().map(Self::Binary))
        };
        found.ok_or_else(|| VertexError::new(format!("unknown operation `{text}`")))
    }
}
