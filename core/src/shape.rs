//! Tensor shapes of bounded rank.

use core::{fmt, ops::Deref, str::FromStr};

/// The most axes that a [`Shape`] can have.
pub const MAX_RANK: usize = 8;

/// The length of each axis. The default is a scalar.
///
/// The product of the non-zero lengths fits in an `isize`, so no count or element stride can overflow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[serde(transparent)]
pub struct Shape(heapless::Vec<usize, MAX_RANK, u8>);

impl Shape {
    /// Checks the rank and the element count.
    pub fn new(dims: &[usize]) -> Result<Self, ShapeError> {
        let mut shape = Self::default();
        dims.iter().try_for_each(|&dim| shape.push(dim))?;
        Ok(shape)
    }

    /// One axis of length zero.
    pub(crate) fn empty_vector() -> Self {
        Self(heapless::Vec::from_array([0]))
    }

    pub(crate) fn push(&mut self, dim: usize) -> Result<(), ShapeError> {
        self.span_times(dim.max(1))?;
        self.0.push(dim).map_err(|_| ShapeError::TooManyAxes)
    }

    /// `factor` times the product of the non-zero lengths, if that fits in an `isize`.
    pub(crate) fn span_times(&self, factor: usize) -> Result<usize, ShapeError> {
        let span = self
            .iter()
            .try_fold(factor, |span, &dim| span.checked_mul(dim.max(1)));
        span.filter(|&span| isize::try_from(span).is_ok())
            .ok_or(ShapeError::Overflow)
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.0.len()
    }

    /// The number of elements: 1 for a scalar.
    pub fn nelms(&self) -> usize {
        self.iter().product()
    }
}

impl Deref for Shape {
    type Target = [usize];

    fn deref(&self) -> &[usize] {
        &self.0
    }
}

/// Prints PopART's form: `(5,5)`, `(5)` or `()`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(")?;
        for (axis, dim) in self.iter().enumerate() {
            write!(f, "{}{dim}", if axis == 0 { "" } else { "," })?;
        }
        f.write_str(")")
    }
}

impl FromStr for Shape {
    type Err = ShapeError;

    /// Reads `(5,5)`, with optional spaces and Python's trailing comma.
    fn from_str(text: &str) -> Result<Self, ShapeError> {
        let inner = text
            .trim_ascii()
            .strip_prefix('(')
            .and_then(|rest| rest.strip_suffix(')'));
        let mut shape = Self::default();
        for digits in inner
            .ok_or(ShapeError::Syntax)?
            .trim_ascii()
            .split_terminator(',')
        {
            let digits = digits.trim_ascii();
            if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
                return Err(ShapeError::Syntax);
            }
            shape.push(digits.parse().map_err(|_| ShapeError::Overflow)?)?;
        }
        Ok(shape)
    }
}

/// Why some lengths, or a text, are not a [`Shape`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ShapeError {
    /// More than [`MAX_RANK`] axes.
    TooManyAxes,
    /// The size does not fit in an `isize`.
    Overflow,
    /// The text is not of the form `(2,3)`.
    Syntax,
}

impl fmt::Display for ShapeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooManyAxes => write!(f, "the shape has more than {MAX_RANK} axes"),
            Self::Overflow => {
                write!(
                    f,
                    "the shape is too large: its size overflows {} bits",
                    usize::BITS - 1
                )
            }
            Self::Syntax => f.write_str("a shape is written like (2,3)"),
        }
    }
}

impl core::error::Error for ShapeError {}
