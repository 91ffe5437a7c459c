//! The parts of a neural network that are made of simpler operations.

use super::Arrays;
use super::placer::is_float;
use crate::error::ensure;
use crate::vertex::{BinaryOp, ReduceOp, UnaryOp};
use crate::{DataType, Result, ValueId};

impl Arrays<'_> {
    fn float_type(&self, x: ValueId) -> Result<DataType> {
        let ty = self.checked(x)?;
        ensure!(is_float(ty.dtype), "{ty} does not hold floats");
        Ok(ty.dtype)
    }

    /// eˣ over its sum along an axis.
    pub fn softmax(&mut self, x: ValueId, axis: usize) -> Result<ValueId> {
        self.float_type(x)?;
        let largest = self.reduce_keeping(ReduceOp::Max, x, axis)?;
        let lowered = self.binary(BinaryOp::Sub, x, largest)?;
        let powers = self.unary(UnaryOp::Exp, lowered)?;
        let sum = self.reduce_keeping(ReduceOp::Sum, powers, axis)?;
        self.binary(BinaryOp::Div, powers, sum)
    }

    /// Gives the last axis mean 0 and variance 1, with `epsilon` added to the variance. It works in `float32`.
    pub fn layer_norm(&mut self, x: ValueId, epsilon: f32) -> Result<ValueId> {
        let dtype = self.float_type(x)?;
        let wide = self.cast(x, DataType::Float32)?;
        let mean = self.mean_of_last_axis(wide)?;
        let centred = self.binary(BinaryOp::Sub, wide, mean)?;
        let squares = self.unary(UnaryOp::Square, centred)?;
        let variance = self.mean_of_last_axis(squares)?;
        let variance = self.with(BinaryOp::Add, variance, epsilon)?;
        let scale = self.unary(UnaryOp::Rsqrt, variance)?;
        let normal = self.binary(BinaryOp::Mul, centred, scale)?;
        self.cast(normal, dtype)
    }

    fn mean_of_last_axis(&mut self, x: ValueId) -> Result<ValueId> {
        let shape = self.shape(x);
        let axis = shape.len().saturating_sub(1);
        let sum = self.reduce_keeping(ReduceOp::Sum, x, axis)?;
        self.with(BinaryOp::Div, sum, shape[axis] as f64)
    }

    /// x·Φ(x), by the error function and not by its approximation with `tanh`.
    pub fn gelu(&mut self, x: ValueId) -> Result<ValueId> {
        self.float_type(x)?;
        let scaled = self.with(BinaryOp::Mul, x, -std::f64::consts::FRAC_1_SQRT_2)?;
        let tail = self.erfc(scaled)?;
        let share = self.with(BinaryOp::Mul, tail, 0.5)?;
        self.binary(BinaryOp::Mul, x, share)
    }
}
