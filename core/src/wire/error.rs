//! What can go wrong in reading and writing.

use core::fmt;

use super::{Buffer, MAX_DEPTH};
use crate::ShapeError;

/// Why, and where, a text could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct ParseError {
    /// The position in the input, in bytes.
    pub offset: usize,
    /// The key that is at fault or missing. A syntax error has none.
    pub field: Option<&'static str>,
    /// The key of the object or list that holds `field`.
    pub parent: Option<&'static str>,
    /// The cause.
    pub kind: ParseErrorKind,
}

/// The cause of a [`ParseError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ParseErrorKind {
    /// The input is not UTF-8.
    NotUtf8,
    /// The input is not JSON; this is what should have come.
    Syntax(&'static str),
    /// Lists and objects nest more than [`MAX_DEPTH`] deep.
    TooDeep,
    /// A required key is absent.
    Missing,
    /// The value is of another JSON type than this.
    Expected(&'static str),
    /// A float is `null`, which is how TessellateIPU prints NaN and infinity.
    NullFloat,
    /// An integer has a fraction.
    Fraction,
    /// A number is outside the range of this type.
    OutOfRange(&'static str),
    /// A shape has too many axes or elements.
    Shape(ShapeError),
    /// A buffer is too short.
    #[non_exhaustive]
    BufferTooSmall {
        /// The first buffer that ran out.
        buffer: Buffer,
        /// The number of entries that the whole input needs in it.
        needed: usize,
    },
}

impl fmt::Display for ParseErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotUtf8 => f.write_str("the text is not UTF-8"),
            Self::Syntax(expected) => write!(f, "invalid JSON: expected {expected}"),
            Self::TooDeep => write!(f, "lists and objects nest more than {MAX_DEPTH} deep"),
            Self::Missing => f.write_str("the key is missing"),
            Self::Expected(expected) => write!(f, "expected {expected}"),
            Self::NullFloat => f.write_str(
                "expected a number, found null: TessellateIPU prints NaN and infinity as null, which loses the value",
            ),
            Self::Fraction => f.write_str("expected an integer, found a fraction"),
            Self::OutOfRange(range) => write!(f, "the number is out of range for {range}"),
            Self::Shape(error) => error.fmt(f),
            Self::BufferTooSmall { buffer, needed } => write!(f, "the `{buffer}` buffer needs {needed} entries"),
        }
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.parent, self.field) {
            (Some(parent), Some(field)) => write!(f, "`{field}` in `{parent}`: {}", self.kind),
            (None, Some(field)) => write!(f, "`{field}`: {}", self.kind),
            (_, None) => self.kind.fmt(f),
        }
    }
}

impl core::error::Error for ParseError {}

/// The output does not fit in the buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct BufferTooSmall {
    /// The number of bytes that it takes.
    pub needed: usize,
}

impl fmt::Display for BufferTooSmall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the buffer needs {} bytes", self.needed)
    }
}

impl core::error::Error for BufferTooSmall {}
