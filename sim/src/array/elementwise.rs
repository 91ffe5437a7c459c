//! Operations on each element alone. What an operand only repeats is worked out once.

use super::Arrays;
use super::layout::{Grid, Layout, as_matrix};
use super::moves::Short;
use super::placer::is_float;
use super::views::{computed_as, joint_shape};
use crate::error::ensure;
use crate::fp8::{Format, Overflow};
use crate::host::{element_size, is_fp8};
use crate::program::{Op, Tiles};
use crate::vertex::builtin::arrays::repeat::Repeats;
use crate::vertex::builtin::arrays::{erfc, floats, select};
use crate::vertex::builtin::{binary, fill, unary};
use crate::vertex::{BinaryOp, UnaryOp};
use crate::{DataType, Result, TensorType, ValueId};

/// The unsigned type of the same width.
fn unsigned(dtype: DataType) -> DataType {
    match element_size(dtype) {
        1 => DataType::Uint8,
        2 => DataType::Uint16,
        _ => DataType::Uint32,
    }
}

impl Arrays<'_> {
    /// The first layout of these arrays that is worth keeping, or else a new one. All have the same elements as `shape`.
    fn layout_among(&mut self, arrays: &[ValueId], shape: &[usize]) -> Result<Layout> {
        let fresh = Grid::spread(as_matrix(shape), self.tile_count());
        for &x in arrays {
            if let Some(layout) = self
                .layouts(x)?
                .into_iter()
                .find(|layout| layout.is_as_good_as(fresh))
            {
                return Ok(layout.seen_as(fresh.matrix).unwrap_or(layout));
            }
        }
        Ok(self.placer.lay_out(fresh))
    }

    /// Makes the rows of a result, of type `dtype`, from those of `x`.
    fn map(
        &mut self,
        x: ValueId,
        dtype: DataType,
        make: impl FnOnce(&mut Self, ValueId, &Tiles) -> Result<ValueId>,
    ) -> Result<ValueId> {
        let ty = self.checked(x)?;
        if ty.elements() == 0 {
            return self.zeros(dtype, &ty.shape);
        }
        let x = self.unrepeated(x)?;
        let shape = self.shape(x);
        let layout = self.layout_among(&[x], &shape)?;
        let rows = self.rows(x, &layout)?;
        let rows = make(self, rows, &layout.tiles)?;
        let result = self.array_of(rows, &layout, &shape)?;
        self.broadcast_to(result, &ty.shape)
    }

    /// Applies an operation to each element. Narrow integers are worked on as 32-bit ones, and fp8 as `float32`.
    pub fn unary(&mut self, op: UnaryOp, x: ValueId) -> Result<ValueId> {
        let dtype = self.checked(x)?.dtype;
        let x = match op {
            UnaryOp::BitwiseNot if dtype == DataType::Bool => {
                return self.unary(UnaryOp::LogicalNot, x);
            }
            UnaryOp::Popcount if !is_float(dtype) => self.bitcast(x, unsigned(dtype))?,
            _ => x,
        };
        let wide = self.cast(x, computed_as(self.dtype(x)))?;
        let is_test = op == UnaryOp::IsFinite;
        let result_type = if is_test {
            DataType::Bool
        } else {
            self.dtype(wide)
        };
        let mut result = self.map(wide, result_type, |arrays, rows, tiles| {
            arrays.run(unary::equation(op, arrays.field(rows)), tiles, &[rows])
        })?;
        if op == UnaryOp::Sign && is_float(dtype) {
            // The vertex gives 0 for NaN and for −0, which are their own signs.
            let is_zero = self.with(BinaryOp::Eq, result, 0)?;
            result = self.select(is_zero, wide, result)?;
        }
        if is_test {
            Ok(result)
        } else {
            self.cast(result, dtype)
        }
    }

    /// 1 − erf(x), with the digits of its tail.
    pub fn erfc(&mut self, x: ValueId) -> Result<ValueId> {
        let dtype = self.checked(x)?.dtype;
        let wide = self.cast(x, computed_as(dtype))?;
        let result = self.map(wide, self.dtype(wide), |arrays, rows, tiles| {
            arrays.run(erfc::equation(arrays.field(rows)), tiles, &[rows])
        })?;
        self.cast(result, dtype)
    }

    /// Rounds `float32` to the nearest `bfloat16`, which no tile can hold, so it stays `float32`.
    pub fn round_to_bfloat16(&mut self, x: ValueId) -> Result<ValueId> {
        self.map(x, DataType::Float32, |arrays, rows, tiles| {
            arrays.run(
                floats::round_to_bfloat16(arrays.field(rows)),
                tiles,
                &[rows],
            )
        })
    }

    /// |x|, or 0 for NaN and infinity.
    pub(super) fn finite_abs(&mut self, x: ValueId) -> Result<ValueId> {
        self.map(x, self.dtype(x), |arrays, rows, tiles| {
            arrays.run(floats::finite_abs(arrays.field(rows)), tiles, &[rows])
        })
    }

    /// Converts each element. fp8 has a scale of 1, and overflows as NumPy's types for it do.
    pub fn cast(&mut self, x: ValueId, dtype: DataType) -> Result<ValueId> {
        let from = self.checked(x)?.dtype;
        if from == dtype {
            return Ok(x);
        }
        let between = |other| {
            if other == DataType::Float16 {
                other
            } else {
                DataType::Float32
            }
        };
        if is_fp8(from) {
            let no_scale = self.zeros(DataType::Int32, &[])?;
            let wide = self.pow2scale_cast_from_fp8(x, no_scale, between(dtype))?;
            return self.cast(wide, dtype);
        }
        if let Some(format) = Format::of(dtype) {
            let no_scale = self.zeros(DataType::Int32, &[])?;
            let wide = self.cast(x, between(from))?;
            return self.pow2scale_cast_to_fp8(wide, no_scale, format, Overflow::Nan);
        }
        self.map(x, dtype, |arrays, rows, _| {
            arrays.step(Op::Cast { dtype }, &[rows])
        })
    }

    /// Rounds `x` times 2^`log2_scale`, an `int32` scalar, to fp8.
    pub fn pow2scale_cast_to_fp8(
        &mut self,
        x: ValueId,
        log2_scale: ValueId,
        format: Format,
        overflow: Overflow,
    ) -> Result<ValueId> {
        let dtype = format.data_type();
        self.scaled_cast(x, log2_scale, dtype, Op::ToFp8 { dtype, overflow })
    }

    /// An fp8 array times 2^`log2_scale`, as `float16` or `float32`.
    pub fn pow2scale_cast_from_fp8(
        &mut self,
        x: ValueId,
        log2_scale: ValueId,
        dtype: DataType,
    ) -> Result<ValueId> {
        self.scaled_cast(x, log2_scale, dtype, Op::FromFp8 { dtype })
    }

    fn scaled_cast(
        &mut self,
        x: ValueId,
        log2_scale: ValueId,
        dtype: DataType,
        op: Op,
    ) -> Result<ValueId> {
        self.check_scale(log2_scale)?;
        self.map(x, dtype, |arrays, rows, _| {
            let log2_scale = arrays.beside_tiles(log2_scale)?;
            arrays.step(op, &[rows, log2_scale])
        })
    }

    pub(super) fn check_scale(&self, log2_scale: ValueId) -> Result<()> {
        let ty = self.checked(log2_scale)?;
        ensure!(
            ty.dtype == DataType::Int32 && ty.elements() == 1,
            "a scale should be an int32 scalar, not {ty}"
        );
        Ok(())
    }

    /// Each operand with the rank of the shape that they broadcast to, and none of its repeats; and that shape.
    fn distinct<const N: usize>(
        &mut self,
        mut operands: [ValueId; N],
    ) -> Result<([ValueId; N], Vec<usize>)> {
        let whole = self.joint_shape(&operands)?;
        for x in &mut operands {
            let stretched = self.broadcast_to(*x, &whole)?;
            *x = self.unrepeated(stretched)?;
        }
        Ok((operands, self.joint_shape(&operands)?))
    }

    fn joint_shape(&self, operands: &[ValueId]) -> Result<Vec<usize>> {
        operands.iter().try_fold(Vec::new(), |shape, &x| {
            joint_shape(&shape, &self.checked(x)?.shape)
        })
    }

    /// A layout for an operation on operands that broadcast to `shape`.
    fn layout_for(&mut self, operands: &[ValueId], shape: &[usize]) -> Result<Layout> {
        let whole: Vec<_> = operands
            .iter()
            .copied()
            .filter(|&x| self.shape(x) == shape)
            .collect();
        let kept = self.layout_among(&whole, shape)?;
        // An operand that repeats along rows or columns travels short only to blocks that have them.
        let repeats = |&x: &ValueId| self.elements(x) > 1 && self.shape(x) != shape;
        if kept.grid.matrix[0] == 1 && as_matrix(shape)[0] > 1 && operands.iter().any(repeats) {
            return Ok(self.fresh_layout(as_matrix(shape)));
        }
        Ok(kept)
    }

    fn stretched_rows(&mut self, x: ValueId, shape: &[usize], layout: &Layout) -> Result<ValueId> {
        let x = self.broadcast_to(x, shape)?;
        self.rows(x, layout)
    }

    /// Applies an operation to two arrays of one data type, with NumPy's broadcasting. `Max` and `Min` pass NaN on.
    pub fn binary(&mut self, op: BinaryOp, a: ValueId, b: ValueId) -> Result<ValueId> {
        let (first, second) = (self.checked(a)?, self.checked(b)?);
        let dtype = first.dtype;
        ensure!(
            dtype == second.dtype,
            "cannot combine {first} with {second}: cast one of them"
        );
        let op = if dtype == DataType::Bool {
            on_bools(op)
        } else {
            op
        };
        let shape = self.joint_shape(&[a, b])?;
        let result_type = if op.compares() { DataType::Bool } else { dtype };
        if shape.contains(&0) {
            return self.zeros(result_type, &shape);
        }
        let mut operands = [a, b];
        for x in &mut operands {
            if op == BinaryOp::ShiftRightLogical && !is_float(dtype) {
                *x = self.bitcast(*x, unsigned(dtype))?;
            }
            *x = self.cast(*x, computed_as(self.dtype(*x)))?;
        }
        let result = self.combine(op, operands)?;
        let result = self.cast(result, result_type)?;
        self.broadcast_to(result, &shape)
    }

    fn combine(&mut self, op: BinaryOp, operands: [ValueId; 2]) -> Result<ValueId> {
        let (operands, shape) = self.distinct(operands)?;
        let layout = self.layout_for(&operands, &shape)?;
        let is_swapped = self.elements(operands[0]) < self.elements(operands[1]);
        let [long, short] = [is_swapped, !is_swapped].map(|second| operands[usize::from(second)]);
        let long = self.stretched_rows(long, &shape, &layout)?;
        let repeated = match self.shape(short) == shape && self.elements(short) > 1 {
            true => None,
            false => self.short_rows(short, &shape, &layout)?,
        };
        let short = match repeated {
            Some(short) => short,
            None => Short {
                rows: self.stretched_rows(short, &shape, &layout)?,
                repeats: Repeats::ONCE,
            },
        };
        let rows = self.combine_rows(op, long, short, is_swapped, &layout.tiles)?;
        self.array_of(rows, &layout, &shape)
    }

    /// `long` is the first operand unless they are swapped.
    pub(super) fn combine_rows(
        &mut self,
        op: BinaryOp,
        long: ValueId,
        short: Short,
        is_swapped: bool,
        tiles: &Tiles,
    ) -> Result<ValueId> {
        let meets_nan = matches!(op, BinaryOp::Max | BinaryOp::Min) && is_float(self.dtype(long));
        if short.repeats == Repeats::ONCE && !meets_nan {
            let operands = if is_swapped {
                [short.rows, long]
            } else {
                [long, short.rows]
            };
            let equation = binary::equation(op, self.field(long), self.field(long), false)?;
            return self.run(equation, tiles, &operands);
        }
        let equation =
            binary::broadcast_equation(op, self.field(short.rows), short.repeats, is_swapped)?;
        self.run(equation, tiles, &[long, short.rows])
    }

    /// `yes` where `mask` is true, and `no` elsewhere. All three broadcast.
    pub fn select(&mut self, mask: ValueId, yes: ValueId, no: ValueId) -> Result<ValueId> {
        let whole = self.joint_shape(&[mask, yes, no])?;
        let [mask_type, dtype, other] = [mask, yes, no].map(|x| self.dtype(x));
        ensure!(
            mask_type == DataType::Bool,
            "the mask is {mask_type}, not bool"
        );
        ensure!(
            dtype == other,
            "cannot choose between {dtype} and {other}: cast one of them"
        );
        if whole.contains(&0) {
            return self.zeros(dtype, &whole);
        }
        let ([mask, yes, no], shape) = self.distinct([mask, yes, no])?;
        let layout = self.layout_for(&[yes, no, mask], &shape)?;
        let mut fields = Vec::new();
        for x in [mask, yes, no] {
            fields.push(self.stretched_rows(x, &shape, &layout)?);
        }
        let rows = self.run(
            select::equation(self.field(fields[1])),
            &layout.tiles,
            &fields,
        )?;
        let rows = self.bitcast(rows, dtype)?;
        let result = self.array_of(rows, &layout, &shape)?;
        self.broadcast_to(result, &whole)
    }

    /// The numbers from 0 to `length` − 1.
    pub fn iota(&mut self, dtype: DataType, length: usize) -> Result<ValueId> {
        ensure!(
            i32::try_from(length).is_ok(),
            "{length} is too many to count in 32 bits"
        );
        if length <= 1 {
            return self.zeros(dtype, &[length]);
        }
        let layout = self.fresh_layout([1, length]);
        let width = layout.grid.block[1];
        let firsts = self.one_each(DataType::Int32, &layout.tiles, |block| block * width)?;
        let equation = fill::counting_equation(TensorType::new(DataType::Int32, &[width]));
        let rows = self.run(equation, &layout.tiles, &[firsts])?;
        let numbers = self.array_of(rows, &layout, &[length])?;
        self.cast(numbers, dtype)
    }

    /// The same operation with a number.
    pub(super) fn with(
        &mut self,
        op: BinaryOp,
        x: ValueId,
        number: impl Into<f64>,
    ) -> Result<ValueId> {
        let number = self.like(x, number)?;
        self.binary(op, x, number)
    }

    pub(super) fn clamp(
        &mut self,
        x: ValueId,
        low: impl Into<f64>,
        high: impl Into<f64>,
    ) -> Result<ValueId> {
        let raised = self.with(BinaryOp::Max, x, low)?;
        self.with(BinaryOp::Min, raised, high)
    }
}

/// What NumPy makes of arithmetic on bools.
fn on_bools(op: BinaryOp) -> BinaryOp {
    match op {
        BinaryOp::Add | BinaryOp::Max | BinaryOp::BitwiseOr => BinaryOp::LogicalOr,
        BinaryOp::Mul | BinaryOp::Min | BinaryOp::BitwiseAnd => BinaryOp::LogicalAnd,
        BinaryOp::BitwiseXor => BinaryOp::Ne,
        _ => op,
    }
}
