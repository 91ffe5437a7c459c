//! Matrix products, by the unit's own kernel.

use std::borrow::Cow;

use super::data::Data;
use crate::fp8::{Decoder, Format, Log2Scale};
use crate::vertex::builtin::panels::Form;
use crate::{Error, Result, TensorType};

/// The values that the unit reads, from the operands of a product or a convolution with their scales.
pub fn read(operands: &[Data]) -> Result<[Cow<'_, [f32]>; 2]> {
    Ok(match operands {
        [left, right, left_metadata, right_metadata] => {
            let decoder = |metadata: &Data| Decoder::from_metadata(metadata.elements()[0]);
            [
                left.decoded(decoder(left_metadata))?.into(),
                right.decoded(decoder(right_metadata))?.into(),
            ]
        }
        [left, right, log2_scale] => {
            let format = Format::of(right.ty.dtype)
                .ok_or_else(|| Error::Bug("only fp8 has a scale".into()))?;
            let scale = Log2Scale::new(log2_scale.elements::<i32>()[0]).map_err(Error::invalid)?;
            [
                left.floats()?,
                right
                    .decoded(Decoder::new(format).with_scale(scale))?
                    .into(),
            ]
        }
        _ => [operands[0].floats()?, operands[1].floats()?],
    })
}

pub fn product(form: Form, operands: &[Data], ty: TensorType) -> Result<Data> {
    let (rows, columns, depth) = (ty.shape[1], ty.shape[2], operands[0].ty.shape[2]);
    let [left, right] = read(operands)?;
    let mut sums = vec![0.0; ty.elements()];
    let pairs = left
        .chunks_exact(rows * depth)
        .zip(right.chunks_exact(columns * depth));
    for ((left, right), sums) in pairs.zip(sums.chunks_exact_mut(rows * columns)) {
        form.multiply([left, right], depth, sums);
    }
    Ok(Data::of_floats(ty, sums))
}
