//! Products straight from codes, for weights that stay in flash as fp8.

use core::fmt;

use super::scalar::Unpacker;
use super::{Decoder, Format, LengthMismatch};

/// Each product is rounded to `f32` and added in order, so every processor gives the same bits.
#[inline(never)]
fn sum_of_products(unpacker: &Unpacker, codes: &[u8], values: &[f32]) -> f32 {
    let products = codes
        .iter()
        .zip(values)
        .map(|(&code, value)| unpacker.value(code) * value);
    products.fold(0.0, |sum, product| sum + product)
}

impl Decoder {
    /// The dot product of some values and what some codes decode to, summed in order in `f32`.
    ///
    /// ```
    /// use quartile_core::fp8::{Decoder, Format};
    ///
    /// // These codes are 1 and -2.
    /// assert_eq!(Decoder::new(Format::F143).dot(&[0x40, 0xc8], &[5.0, 1.5]), Ok(2.0));
    /// ```
    pub fn dot(self, codes: &[u8], values: &[f32]) -> Result<f32, LengthMismatch> {
        LengthMismatch::check(values.len(), codes.len())?;
        Ok(sum_of_products(&Unpacker::new(self), codes, values))
    }
}

/// What the codes of a [`Matrix`] are multiplied by. `quartile cast` stores these as `NAME_scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Scales<'a> {
    /// One for all of them.
    Tensor(f32),
    /// One for each row.
    Rows(&'a [f32]),
}

/// A matrix of fp8 codes in row-major order, with a row for each output.
///
/// ```
/// use quartile_core::fp8::{Format, Matrix, Scales};
///
/// // The codes are 1, 2, -1 and 0.
/// let weights = Matrix::new(Format::F143, &[0x40, 0x48, 0xc0, 0], [2, 2], Scales::Rows(&[0.5, 4.0]))?;
/// let mut outputs = [0.0; 2];
/// weights.multiply(&[3.0, 1.0], &mut outputs)?;
/// assert_eq!(outputs, [2.5, -12.0]);
/// # Ok::<(), quartile_core::fp8::MatrixError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Matrix<'a> {
    format: Format,
    codes: &'a [u8],
    shape: [usize; 2],
    scales: Scales<'a>,
}

impl<'a> Matrix<'a> {
    /// Checks the lengths against `shape`, which is the rows and then the columns.
    pub const fn new(
        format: Format,
        codes: &'a [u8],
        shape: [usize; 2],
        scales: Scales<'a>,
    ) -> Result<Self, MatrixError> {
        let [rows, columns] = shape;
        match scales {
            _ if codes.len() != rows.saturating_mul(columns) => Err(MatrixError {
                slice: "codes",
                needed: rows.saturating_mul(columns),
                given: codes.len(),
            }),
            Scales::Rows(scales) if scales.len() != rows => Err(MatrixError {
                slice: "scales",
                needed: rows,
                given: scales.len(),
            }),
            _ => Ok(Self {
                format,
                codes,
                shape,
                scales,
            }),
        }
    }

    /// The rows and the columns.
    pub const fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// Sets each output to the [dot product](Decoder::dot) of its row's codes and the inputs, times the row's scale.
    pub fn multiply(&self, inputs: &[f32], outputs: &mut [f32]) -> Result<(), MatrixError> {
        let [rows, columns] = self.shape;
        for (slice, needed, given) in [
            ("inputs", columns, inputs.len()),
            ("outputs", rows, outputs.len()),
        ] {
            if needed != given {
                return Err(MatrixError {
                    slice,
                    needed,
                    given,
                });
            }
        }
        let unpacker = Unpacker::new(Decoder::new(self.format));
        let mut rest = self.codes;
        for (row, output) in outputs.iter_mut().enumerate() {
            let codes = rest.split_off(..columns).unwrap_or_default();
            let scale = match self.scales {
                Scales::Tensor(scale) => scale,
                Scales::Rows(scales) => scales.get(row).copied().unwrap_or(f32::NAN),
            };
            *output = sum_of_products(&unpacker, codes, inputs) * scale;
        }
        Ok(())
    }
}

/// A slice does not fit the shape of a [`Matrix`]. Nothing was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct MatrixError {
    /// `codes`, `scales`, `inputs` or `outputs`.
    pub slice: &'static str,
    /// The length that it must have.
    pub needed: usize,
    /// The length that it has.
    pub given: usize,
}

impl fmt::Display for MatrixError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the matrix needs {} {}, but has {}",
            self.needed, self.slice, self.given
        )
    }
}

impl core::error::Error for MatrixError {}
