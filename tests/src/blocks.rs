//! Row, block and MX casts by search, one value at a time.

use std::num::NonZeroUsize;

use quartile_core::fp8::{
    Backend, BlockCast, BlockScale, Encoder, Float, Format, Overflow, Stochastic,
};
use quartile_core::half::{bf16, f16};

use crate::fp8::Reference;

/// How a matrix is cut up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blocks {
    /// A scale for each row.
    Rows,
    /// One for each block of this height and width.
    Of(usize, usize),
    /// The OCP's.
    Mx,
}

/// What a cast must give for a matrix.
struct Expected {
    reference: Reference,
    scales: Vec<BlockScale>,
    /// For each value, its block's scale, and the value over that.
    factors: Vec<f64>,
    quotients: Vec<f64>,
}

fn scale_of(blocks: Blocks, largest: f64, values: &[f64]) -> BlockScale {
    let finite = values.iter().filter(|value| value.is_finite());
    let peak = finite.fold(0.0, |peak, value| value.abs().max(peak));
    let top_binade = 2_f64.powi(largest.log2() as i32);
    let exponent = match blocks {
        Blocks::Mx if values.iter().any(|value| !value.is_finite()) => return BlockScale::NAN,
        Blocks::Mx => (-127..=127)
            .rfind(|&e| top_binade * 2_f64.powi(e) <= peak)
            .unwrap_or(-127),
        _ if peak == 0.0 => 0,
        _ => (-127..=127)
            .find(|&e| peak <= largest * 2_f64.powi(e))
            .unwrap_or(127),
    };
    BlockScale::from_bits((exponent + 127) as u8)
}

impl Expected {
    fn new(format: Format, blocks: Blocks, columns: usize, values: &[f64]) -> Self {
        let (height, width, overflow) = match blocks {
            Blocks::Rows => (1, columns, Overflow::Nan),
            Blocks::Of(height, width) => (height, width, Overflow::Nan),
            Blocks::Mx => (1, 32, Overflow::Saturate),
        };
        let reference = Reference::new(Encoder::new(format).with_overflow(overflow));
        let largest = reference.magnitudes[reference.magnitudes.len() - 2];
        let block_of = |index: usize| {
            index / columns / height * columns.div_ceil(width) + index % columns / width
        };
        let mut members = vec![
            Vec::new();
            values
                .len()
                .checked_sub(1)
                .map_or(0, |last| block_of(last) + 1)
        ];
        for (index, &value) in values.iter().enumerate() {
            members[block_of(index)].push(value);
        }
        let scales: Vec<_> = members
            .iter()
            .map(|values| scale_of(blocks, largest, values))
            .collect();
        let factor = |index| {
            scales[block_of(index)]
                .exponent()
                .map_or(f64::NAN, |exponent| 2_f64.powi(exponent))
        };
        let factors: Vec<_> = (0..values.len()).map(factor).collect();
        let quotient = |(value, factor): (&f64, &f64)| {
            (value / factor).copysign(if factor.is_nan() { 1.0 } else { *value })
        };
        let quotients = values.iter().zip(&factors).map(quotient).collect();
        Self {
            reference,
            scales,
            factors,
            quotients,
        }
    }
}

/// Asserts that every back end chooses the reference's scales and codes for whole rows of values, and decodes them.
pub fn check_blocks<F: Float + Into<f64>>(
    format: Format,
    blocks: Blocks,
    columns: usize,
    values: &[F],
) {
    let exact: Vec<f64> = values.iter().map(|&value| value.into()).collect();
    let expected = Expected::new(format, blocks, columns, &exact);
    let expected_codes: Vec<_> = expected
        .quotients
        .iter()
        .map(|&value| expected.reference.encode(value))
        .collect();
    let size = |size| NonZeroUsize::new(size).unwrap();
    let cast = match blocks {
        Blocks::Rows => BlockCast::rows(format),
        Blocks::Of(height, width) => BlockCast::blocks(format, size(height), size(width)),
        Blocks::Mx => BlockCast::mx(format),
    };
    let mut codes = vec![0xaa; values.len()];
    let mut scales = vec![BlockScale::from_bits(0xaa); expected.scales.len()];
    for cast in Backend::available().map(|backend| cast.on(backend)) {
        cast.encode(values, columns, &mut codes, &mut scales)
            .unwrap();
        assert_eq!(
            (&scales, &codes),
            (&expected.scales, &expected_codes),
            "{cast:?} of {exact:?}"
        );
        check_decoding(cast, columns, &codes, &expected, |product| product);
        check_decoding(cast, columns, &codes, &expected, |product| product as f32);
        check_decoding(cast, columns, &codes, &expected, |product| {
            bf16::from_f32(product as f32)
        });
        check_decoding(cast, columns, &codes, &expected, |product| {
            f16::from_f32(product as f32)
        });
        codes.fill(0xaa);
    }

    // The same as one stochastic cast of the quotients, which is checked apart.
    let mut rounding = [Stochastic::new(1), Stochastic::new(1)];
    cast.encode_stochastic(&mut rounding[0], values, columns, &mut codes, &mut scales)
        .unwrap();
    let overflow = if blocks == Blocks::Mx {
        Overflow::Saturate
    } else {
        Overflow::Nan
    };
    let plain =
        |&value: &f64| rounding[1].encode(Encoder::new(format).with_overflow(overflow), value);
    assert_eq!(
        codes,
        expected.quotients.iter().map(plain).collect::<Vec<_>>()
    );
    assert_eq!((&scales, &rounding[0]), (&expected.scales, &rounding[1]));
}

fn check_decoding<F: Float + Into<f64>>(
    cast: BlockCast,
    columns: usize,
    codes: &[u8],
    expected: &Expected,
    round: fn(f64) -> F,
) {
    let mut values = vec![round(7.0); codes.len()];
    cast.decode(codes, columns, &expected.scales, &mut values)
        .unwrap();
    for ((value, &code), factor) in values.into_iter().zip(codes).zip(&expected.factors) {
        let [got, wanted]: [f64; 2] =
            [value, round(expected.reference.value(code) * factor)].map(Into::into);
        assert!(
            got.to_bits() == wanted.to_bits() || (got.is_nan() && wanted.is_nan()),
            "{cast:?}: {got} for {wanted}"
        );
    }
}
