//! Multiplies a vector by weights that stay as fp8.

use quartile_core::fp8::{Format, Matrix, Scales};

// The codes of 1, 2, 4 and of -1, 0, 0.5, with a scale for each row.
static CODES: [u8; 6] = [0x38, 0x40, 0x48, 0xb8, 0x00, 0x30];
static SCALES: [f32; 2] = [0.25, 8.0];

fn main() -> Result<(), quartile_core::fp8::MatrixError> {
    let weights = Matrix::new(Format::E4M3Fn, &CODES, [2, 3], Scales::Rows(&SCALES))?;
    let mut outputs = [0.0; 2];
    weights.multiply(&[4.0, 2.0, 1.0], &mut outputs)?;
    println!("{outputs:?}");
    Ok(())
}
