//! Matrix products as NumPy has them, and the choice of the types that the matrix unit gets.

use super::Arrays;
use super::panels::Side;
use super::placer::is_float;
use super::views::joint_shape;
use crate::error::ensure;
use crate::fp8::{Format, Overflow};
use crate::host::is_fp8;
use crate::program::Product;
use crate::vertex::builtin::panels::Form;
use crate::vertex::{BinaryOp, ReduceOp, UnaryOp};
use crate::{DataType, Device, Result, ValueId};

use DataType::{Float16, Float32, Int32};

const FRACTION_BITS: i32 = 23;
/// 2 to this power, and to its negative, are normal in `float32`.
const LARGEST_EXPONENT: i32 = 126;

const FP8_IS_CAST: &str = "the fp8 operands of a product are cast to float16 first, at that cost: only a c600 has an fp8 unit, which takes float8_143 and float8_152 and has only half partials";

/// The shapes of a product, once vectors are matrices and the batches agree.
struct Shapes {
    /// As `[batch, rows, depth]`, and as `[batch, columns, depth]`.
    operands: [ValueId; 2],
    result: Vec<usize>,
}

impl Arrays<'_> {
    /// `a @ b`, as in NumPy: leading axes are a batch and broadcast, and either may be a vector.
    pub fn matmul(&mut self, a: ValueId, b: ValueId, product: Product) -> Result<ValueId> {
        self.product_of([a, b], [None; 2], product)
    }

    /// The same for fp8 operands, each of which is multiplied by 2 to the power of its `int32` scalar.
    pub fn matmul_fp8(
        &mut self,
        operands: [ValueId; 2],
        log2_scales: [ValueId; 2],
        product: Product,
    ) -> Result<ValueId> {
        for (x, log2_scale) in operands.into_iter().zip(log2_scales) {
            let ty = self.checked(x)?;
            ensure!(is_fp8(ty.dtype), "{ty} is not fp8");
            self.check_scale(log2_scale)?;
        }
        self.product_of(operands, log2_scales.map(Some), product)
    }

    fn product_of(
        &mut self,
        [a, b]: [ValueId; 2],
        log2_scales: [Option<ValueId>; 2],
        product: Product,
    ) -> Result<ValueId> {
        let (first, second) = (self.checked(a)?, self.checked(b)?);
        let dtype = first.dtype;
        let are_floats = is_float(dtype) && is_float(second.dtype);
        ensure!(
            are_floats || dtype == second.dtype,
            "cannot multiply {first} by {second}: cast one of them"
        );
        if let Some(narrow) = product.rounding {
            ensure!(
                narrow == Float16 || is_fp8(narrow),
                "operands can be rounded to float16 or fp8, but not to {narrow}"
            );
        }
        let natural = match [dtype, second.dtype] {
            dtypes if dtypes.contains(&Float32) => Float32,
            _ if are_floats => Float16,
            _ => dtype,
        };
        let result = product.result.unwrap_or(natural);
        let Shapes {
            operands,
            result: shape,
        } = self.shapes(a, b)?;
        if operands.iter().any(|&x| self.elements(x) == 0) {
            return self.zeros(result, &shape);
        }
        let sides = [0, 1].map(|side| Side {
            array: operands[side],
            log2_scale: log2_scales[side],
        });
        let wide = if result == Float16 { Float16 } else { Float32 };
        let matrices = match product.rounding.map(|narrow| (narrow, Format::of(narrow))) {
            _ if !are_floats => self.sum_of_products(operands, result)?,
            Some((_, Some(format))) if !is_fp8(dtype) || !is_fp8(second.dtype) => self
                .in_scaled_fp8(
                    operands,
                    format,
                    natural == Float16 && result == Float16,
                    product,
                )?,
            Some((Float16, _)) => self.on_unit(sides, Float16, wide, product)?,
            _ => self.on_unit(sides, natural, wide, product)?,
        };
        let matrices = self.cast(matrices, result)?;
        self.reshape(matrices, &shape)
    }

    fn shapes(&mut self, a: ValueId, b: ValueId) -> Result<Shapes> {
        let (first, second) = (self.checked(a)?, self.checked(b)?);
        let (left, right) = (first.shape(), second.shape());
        ensure!(
            !left.is_empty() && !right.is_empty(),
            "cannot multiply {first} by {second}: a scalar is no matrix"
        );
        let (left_batch, rows) = left[..left.len() - 1].split_at(left.len().saturating_sub(2));
        let (right_batch, right) = right.split_at(right.len().saturating_sub(2));
        let (depth, columns) = (right[0], &right[1..]);
        ensure!(
            left.last() == Some(&depth),
            "cannot multiply {first} by {second}: the inner lengths differ"
        );
        let batch = joint_shape(left_batch, right_batch)?;
        let result = [&batch, rows, columns].concat();
        first.with_shape(&result).check()?;

        let size = |lengths: &[usize]| lengths.iter().product::<usize>();
        let [mut count, mut rows, columns] = [&batch, rows, columns].map(size);
        let (mut a, mut b) = (a, b);
        if size(right_batch) == 1 {
            // One matrix serves the whole batch, whose rows are then one matrix too.
            rows *= std::mem::replace(&mut count, 1);
        } else {
            a = self.reshape(a, &[left_batch, &[rows, depth]].concat())?;
            a = self.broadcast_to(a, &[&batch[..], &[rows, depth]].concat())?;
            b = self.broadcast_to(b, &[&batch[..], &[depth, columns]].concat())?;
        }
        let a = self.reshape(a, &[count, rows, depth])?;
        let b = self.reshape(b, &[count, depth, columns])?;
        Ok(Shapes {
            operands: [a, self.transpose(b, &[0, 2, 1])?],
            result,
        })
    }

    /// The matrix unit takes only floats.
    fn sum_of_products(&mut self, operands: [ValueId; 2], dtype: DataType) -> Result<ValueId> {
        let mut factors = operands;
        for (x, new_axis) in factors.iter_mut().zip([2, 1]) {
            let mut shape = self.shape(*x);
            shape.insert(new_axis, 1);
            *x = self.cast(*x, dtype)?;
            *x = self.reshape(*x, &shape)?;
        }
        let terms = self.binary(BinaryOp::Mul, factors[0], factors[1])?;
        self.reduce(ReduceOp::Sum, terms, &[3])
    }

    /// Operands that the unit cannot take as they are become `operand`, while each element is still on just one tile.
    fn on_unit(
        &mut self,
        mut sides: [Side; 2],
        operand: DataType,
        result: DataType,
        product: Product,
    ) -> Result<ValueId> {
        let partial = if product.has_half_partials && operand == Float16 {
            Float16
        } else {
            Float32
        };
        let dtypes = sides.map(|side| self.dtype(side.array));
        let is_native =
            |dtype: &DataType| matches!(dtype, DataType::Float8F143 | DataType::Float8F152);
        if self.placer.device == Device::C600 && partial == Float16 && dtypes.iter().all(is_native)
        {
            return self.multiply(sides, Form::FP8, result, None);
        }
        for side in &mut sides {
            side.array = match side.log2_scale.take() {
                Some(log2_scale) => {
                    self.pow2scale_cast_from_fp8(side.array, log2_scale, operand)?
                }
                None => self.cast(side.array, operand)?,
            };
        }
        let note = (operand == Float16 && dtypes.into_iter().any(is_fp8)).then_some(FP8_IS_CAST);
        self.multiply(sides, Form::new(operand, partial)?, result, note)
    }

    /// An array as fp8 codes, at the largest scale at which no finite value overflows, and that scale.
    fn rounded_to_fp8(&mut self, x: ValueId, format: Format) -> Result<(ValueId, ValueId)> {
        let x = self.cast(
            x,
            if is_fp8(self.dtype(x)) {
                Float16
            } else {
                self.dtype(x)
            },
        )?;
        let magnitudes = self.finite_abs(x)?;
        let peak = self.reduce(ReduceOp::Max, magnitudes, &[0, 1, 2])?;
        let peak = self.cast(peak, Float32)?;
        // The bits of positive floats are in their order, and differ by 2²³ for each factor of two.
        let peak = self.bitcast(peak, Int32)?;
        let ceiling = self.like(peak, (format.largest() as f32).to_bits())?;
        let room = self.binary(BinaryOp::Sub, ceiling, peak)?;
        let log2_scale = self.with(BinaryOp::ShiftRightArithmetic, room, FRACTION_BITS)?;
        if self.dtype(x) == Float16 {
            let log2_scale = self.clamp(log2_scale, -31, 31)?;
            let codes = self.pow2scale_cast_to_fp8(x, log2_scale, format, Overflow::Nan)?;
            return Ok((codes, log2_scale));
        }
        // `float32` has far more range than a cast's own scale.
        let log2_scale = self.clamp(log2_scale, -LARGEST_EXPONENT, LARGEST_EXPONENT)?;
        let scaled = self.times_power_of_two(x, log2_scale)?;
        Ok((self.cast(scaled, format.data_type())?, log2_scale))
    }

    /// `float32` times 2^`exponent`, an `int32` scalar of at most [`LARGEST_EXPONENT`] either way.
    fn times_power_of_two(&mut self, x: ValueId, exponent: ValueId) -> Result<ValueId> {
        const EXPONENT_BIAS: i32 = 127;
        let biased = self.with(BinaryOp::Add, exponent, EXPONENT_BIAS)?;
        let bits = self.with(BinaryOp::ShiftLeft, biased, FRACTION_BITS)?;
        let factor = self.bitcast(bits, Float32)?;
        self.binary(BinaryOp::Mul, x, factor)
    }

    /// If all is `float16` anyway, the unit undoes the scales itself. Otherwise it gets the codes at a scale at which
    /// no sum can overflow `float16`, and the result is scaled back in `float32`.
    fn in_scaled_fp8(
        &mut self,
        [a, b]: [ValueId; 2],
        format: Format,
        is_all_half: bool,
        product: Product,
    ) -> Result<ValueId> {
        const LOG2_LARGEST_SUM: i32 = 15;
        let rounded = [
            self.rounded_to_fp8(a, format)?,
            self.rounded_to_fp8(b, format)?,
        ];
        let mut sides = rounded.map(|(array, _)| Side {
            array,
            log2_scale: None,
        });
        if is_all_half {
            for (side, (_, log2_scale)) in sides.iter_mut().zip(rounded) {
                side.log2_scale = Some(self.unary(UnaryOp::Neg, log2_scale)?);
            }
            return self.on_unit(sides, Float16, Float16, product);
        }

        let log2_depth = self.shape(a)[2].next_power_of_two().ilog2() as i32;
        let log2_codes = (format.largest() as f32).log2().ceil() as i32;
        let in_unit = ((LOG2_LARGEST_SUM - log2_depth).div_euclid(2) - log2_codes).max(-32);
        let unit_scale = self.full(Int32, &[], in_unit.into())?;
        let mut exponent = self.full(Int32, &[], (-2 * in_unit).into())?;
        for (side, (_, log2_scale)) in sides.iter_mut().zip(rounded) {
            side.log2_scale = Some(unit_scale);
            exponent = self.binary(BinaryOp::Sub, exponent, log2_scale)?;
        }
        let scaled = self.on_unit(sides, Float16, Float32, product)?;
        if ![a, b].iter().any(|&x| self.dtype(x) == Float32) {
            return self.times_power_of_two(scaled, exponent);
        }
        // The whole power may be out of range where the result is not.
        let exponent = self.clamp(exponent, -2 * LARGEST_EXPONENT, 2 * LARGEST_EXPONENT)?;
        let half = self.with(BinaryOp::ShiftRightArithmetic, exponent, 1)?;
        let rest = self.binary(BinaryOp::Sub, exponent, half)?;
        let scaled = self.times_power_of_two(scaled, half)?;
        self.times_power_of_two(scaled, rest)
    }
}
