//! Work on the windows of an array: convolutions and pooling.

use crate::error::ensure;
use crate::vertex::builtin::windows::Method;
use crate::{DataType, Result, TensorType};

/// The windows along one axis. The array's elements lie `spacing` apart from `before` on, and tap `t` of window `w`
/// is at `w·stride + t·dilation`. Where there is no element, a tap is passed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slide {
    pub outputs: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub spacing: usize,
    pub before: usize,
}

impl Slide {
    /// That of an axis which is only a batch.
    pub fn batch(length: usize) -> Self {
        Self {
            outputs: length,
            taps: 1,
            stride: 1,
            dilation: 1,
            spacing: 1,
            before: 0,
        }
    }
}

/// From `[batch, field.., groups, inputs]` to `[batch, field.., groups, outputs]`. The second operand of a convolution
/// is `[1, taps.., groups, outputs, inputs]`, and the fp8 unit then takes a byte of metadata for each. That of a
/// [route](Method::Route) is its choices. Pooling has one input and one output.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Windowed {
    pub method: Method,
    /// The first is the batch's.
    pub slides: Vec<Slide>,
    pub result: DataType,
    /// For the report's warnings.
    pub note: Option<&'static str>,
}

impl Windowed {
    pub fn result_type(&self, operands: &[&TensorType]) -> Result<TensorType> {
        let rank = self.slides.len();
        let x = operands[0];
        ensure!(
            x.shape.len() == rank + 2,
            "{x} does not have {rank} axes, groups and inputs"
        );
        let (groups, inputs) = (x.shape[rank], x.shape[rank + 1]);
        let mut outputs = 1;
        if let (true, [_, weights, ..]) = (self.method.has_weights(), operands) {
            outputs = weights.shape.get(rank + 1).copied().unwrap_or(0);
            let taps = self.slides.iter().map(|slide| slide.taps);
            let expected = taps.chain([groups, outputs, inputs]);
            ensure!(
                expected.eq(weights.shape.iter().copied()),
                "{weights} is no kernel for {x}"
            );
        }
        let field = self.slides.iter().map(|slide| slide.outputs);
        Ok(TensorType::new(
            self.result,
            &field.chain([groups, outputs]).collect::<Vec<_>>(),
        ))
    }
}
