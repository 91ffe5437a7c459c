//! A method for each built-in vertex. Each works out the equation from its operands, which must be sharded
//! over the same tiles. Shapes in these docs are those on one tile.

#![allow(
    clippy::should_implement_trait,
    reason = "operators cannot return errors for `?`"
)]

use quartile_core::DataType;

use super::{Graph, Tensor};
use crate::vertex::builtin::householder::IndexFrom;
use crate::vertex::builtin::*;
use crate::vertex::{BinaryOp, Equation, Number, ReduceOp, ScatterOp, UnaryOp};
use crate::{HostTensor, Result, Scalar, TensorType};

impl Graph {
    #[track_caller]
    fn source(
        &self,
        equation: Equation,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Result<Tensor<'_>> {
        self.tile_map_on(tiles, equation, &[])
            .map(|[result]| result)
    }

    /// An array of type `ty` on each tile, with every element `value`.
    #[track_caller]
    pub fn fill(
        &self,
        ty: TensorType,
        value: impl Scalar,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Result<Tensor<'_>> {
        let value = HostTensor::new(value)?;
        let converted =
            |dtype| HostTensor::convert(&value, crate::Conversion::default().dtype(dtype));
        let number = match value.dtype() {
            // The attribute is an int32, whose bits the vertex takes as they are.
            DataType::Uint32 if ty.dtype == DataType::Uint32 => {
                Number::Int(value.to_vec::<u32>()?[0].cast_signed())
            }
            DataType::Bool
            | DataType::Int8
            | DataType::Uint8
            | DataType::Int16
            | DataType::Uint16
            | DataType::Int32
            | DataType::Uint32 => Number::Int(converted(DataType::Int32)?.to_vec()?[0]),
            _ => Number::Float(converted(DataType::Float32)?.to_vec()?[0]),
        };
        self.source(fill::fill_equation(ty, number), tiles)
    }

    /// 0, 1, 2 and so on, as `int32` or `uint32`, on each tile.
    #[track_caller]
    pub fn iota(
        &self,
        dtype: DataType,
        length: usize,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Result<Tensor<'_>> {
        self.source(fill::iota_equation(dtype, length)?, tiles)
    }

    /// Random floats, uniform over `centre ± width / 2`.
    #[track_caller]
    pub fn random_uniform(
        &self,
        ty: TensorType,
        centre: f32,
        width: f32,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Result<Tensor<'_>> {
        self.source(
            random::uniform_equation(ty)
                .float("offset", centre)
                .float("scale", width),
            tiles,
        )
    }

    /// Random `int32`, uniform over the `count` values from `first`; over all values if `count` is 0.
    #[track_caller]
    pub fn random_integers(
        &self,
        length: usize,
        first: i32,
        count: u32,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Result<Tensor<'_>> {
        let equation = random::uniform_equation(TensorType::new(DataType::Int32, &[length]));
        self.source(
            equation
                .int("offset", first)
                .int("scale", count.cast_signed()),
            tiles,
        )
    }

    /// Random floats, nearly normal: they stay within 5.82 deviations.
    #[track_caller]
    pub fn random_normal(
        &self,
        ty: TensorType,
        mean: f32,
        deviation: f32,
        tiles: impl IntoIterator<Item = usize>,
    ) -> Result<Tensor<'_>> {
        self.source(random::normal_equation(ty, mean, deviation), tiles)
    }

    /// The state of each worker's generator, as `uint32[6, 4]`.
    #[track_caller]
    pub fn hardware_seeds(&self, tiles: impl IntoIterator<Item = usize>) -> Result<Tensor<'_>> {
        self.source(random::get_seeds_equation(), tiles)
    }
}

impl<'g> Tensor<'g> {
    #[track_caller]
    fn map<const N: usize>(self, equation: Equation, others: &[Self]) -> Result<[Self; N]> {
        self.graph.tile_map(equation, &[&[self], others].concat())
    }

    #[track_caller]
    fn map_one(self, equation: Equation, others: &[Self]) -> Result<Self> {
        self.map(equation, others).map(|[result]| result)
    }

    /// Applies an operation to each element.
    #[track_caller]
    pub fn unary(self, op: UnaryOp) -> Result<Self> {
        self.map_one(unary::equation(op, self.row_type()), &[])
    }

    /// As [`Self::unary`], but the result overwrites this tensor.
    #[track_caller]
    pub fn unary_in_place(self, op: UnaryOp) -> Result<Self> {
        self.map_one(unary::in_place_equation(op, self.row_type())?, &[])
    }

    /// Applies an operation to each pair of elements. The types must be equal: nothing is broadcast.
    #[track_caller]
    pub fn binary(self, op: BinaryOp, other: Self) -> Result<Self> {
        self.map_one(
            binary::equation(op, self.row_type(), other.row_type(), false)?,
            &[other],
        )
    }

    /// As [`Self::binary`], but the result overwrites this tensor.
    #[track_caller]
    pub fn binary_in_place(self, op: BinaryOp, other: Self) -> Result<Self> {
        self.map_one(
            binary::equation(op, self.row_type(), other.row_type(), true)?,
            &[other],
        )
    }

    /// Short for [`BinaryOp::Add`].
    #[track_caller]
    pub fn add(self, other: Self) -> Result<Self> {
        self.binary(BinaryOp::Add, other)
    }

    /// Short for [`BinaryOp::Sub`].
    #[track_caller]
    pub fn sub(self, other: Self) -> Result<Self> {
        self.binary(BinaryOp::Sub, other)
    }

    /// Short for [`BinaryOp::Mul`].
    #[track_caller]
    pub fn mul(self, other: Self) -> Result<Self> {
        self.binary(BinaryOp::Mul, other)
    }

    /// Short for [`BinaryOp::Div`].
    #[track_caller]
    pub fn div(self, other: Self) -> Result<Self> {
        self.binary(BinaryOp::Div, other)
    }

    /// Converts the elements with the `Cast1D` vertex.
    #[track_caller]
    pub fn convert(self, dtype: DataType) -> Result<Self> {
        self.map_one(cast::equation(self.row_type(), dtype)?, &[])
    }

    /// Reads its bits as another type of the same width.
    #[track_caller]
    pub fn bitcast(self, dtype: DataType) -> Result<Self> {
        self.map_one(copy::bitcast_equation(self.row_type(), dtype), &[])
    }

    /// Gives each tile's row another shape.
    #[track_caller]
    pub fn reshape_rows(self, shape: &[usize]) -> Result<Self> {
        self.map_one(copy::reshape_equation(self.row_type(), shape), &[])
    }

    /// Copies with `TileMemcpyVertex`.
    #[track_caller]
    pub fn copy(self) -> Result<Self> {
        self.map_one(copy::equation(self.row_type()), &[])
    }

    /// `if_true` where this is true, and `if_false` elsewhere. JAX's `select_n` has them the other way round.
    #[track_caller]
    pub fn select(self, if_true: Self, if_false: Self) -> Result<Self> {
        self.map_one(
            select::select_equation(self.row_type(), if_true.row_type(), if_false.row_type())?,
            &[if_true, if_false],
        )
    }

    /// Raises each element to `low`, and then lowers it to `high`.
    #[track_caller]
    pub fn clamp(self, low: Self, high: Self) -> Result<Self> {
        low.map_one(
            select::clamp_equation(low.row_type(), self.row_type(), high.row_type())?,
            &[self, high],
        )
    }

    /// This plus `scale`, one element, times `other`, in place.
    #[track_caller]
    pub fn scaled_add(self, other: Self, scale: Self) -> Result<Self> {
        self.map_one(
            scaled_add::equation(false, self.row_type(), other.row_type(), scale.row_type())?,
            &[other, scale],
        )
    }

    /// This minus `scale`, one element, times `other`, in place.
    #[track_caller]
    pub fn scaled_sub(self, other: Self, scale: Self) -> Result<Self> {
        self.map_one(
            scaled_add::equation(true, self.row_type(), other.row_type(), scale.row_type())?,
            &[other, scale],
        )
    }

    /// Folds the last `trailing_axes` axes of each row.
    #[track_caller]
    pub fn reduce(self, op: ReduceOp, trailing_axes: usize) -> Result<Self> {
        self.map_one(reduce::equation(op, self.row_type(), trailing_axes)?, &[])
    }

    /// The running result along a vector of `f32` or `i32`.
    #[track_caller]
    pub fn cumulative(self, op: ReduceOp) -> Result<Self> {
        self.map_one(cumulative::equation(op, self.row_type())?, &[])
    }

    /// Picks from the first axis of each row, with `uint32[K, 1]` indices. One out of range gives zeros.
    #[track_caller]
    pub fn take(self, indices: Self) -> Result<Self> {
        self.map_one(
            gather::gather_equation(self.row_type(), indices.row_type())?,
            &[indices],
        )
    }

    /// Puts `K` updates into a vector at `uint32[K, 1]` indices, in place. One out of range is skipped.
    #[track_caller]
    pub fn scatter(self, op: ScatterOp, indices: Self, updates: Self) -> Result<Self> {
        self.map_one(
            gather::scatter_equation(op, self.row_type(), indices.row_type(), updates.row_type())?,
            &[indices, updates],
        )
    }

    /// `[N, K]` by `[M, K]` to `[N, M]` on the matrix unit. K is 8 for `f32` and 16 for `f16`, and M a
    /// multiple of 8. For other sizes, see [`linalg::matmul`](crate::linalg::matmul).
    #[track_caller]
    pub fn matrix_unit_product(self, weights: Self, result: DataType) -> Result<Self> {
        self.map_one(
            matmul::product_equation(self.row_type(), weights.row_type(), result)?,
            &[weights],
        )
    }

    /// The dot product of two vectors of even length, summed in `f32` and rounded once to the result's type.
    #[track_caller]
    pub fn dot(self, other: Self, result: DataType) -> Result<Self> {
        self.map_one(
            matmul::dot_equation(self.row_type(), other.row_type(), result)?,
            &[other],
        )
    }

    /// Twelve partial sums of the dot product of two `f32` vectors, from all six workers.
    #[track_caller]
    pub fn dot_partials(self, other: Self) -> Result<Self> {
        self.map_one(
            householder::dot_equation(self.row_type(), other.row_type())?,
            &[other],
        )
    }

    /// With this as a cosine and a sine: `c·a − s·b` and `s·a + c·b`.
    #[track_caller]
    pub fn rotate(self, a: Self, b: Self) -> Result<[Self; 2]> {
        self.map(
            rotation::equation(self.row_type(), a.row_type(), b.row_type())?,
            &[a, b],
        )
    }

    /// The Householder vector `v` that leaves this column with `signs[pivot]` times its norm at `pivot` and
    /// zeros after it, and 2/|v|².
    #[track_caller]
    pub fn qr_correction_vector(self, signs: Self, pivot: usize) -> Result<[Self; 2]> {
        self.map(
            householder::vector_equation(
                self.row_type(),
                signs.row_type(),
                IndexFrom::Attribute(pivot),
            )?,
            &[signs],
        )
    }

    /// A correction vector whose pivot is an `int32` operand.
    #[track_caller]
    pub fn hessenberg_correction_vector(self, signs: Self, pivot: Self) -> Result<[Self; 2]> {
        let from = IndexFrom::Operand(pivot.row_type());
        self.map(
            householder::vector_equation(self.row_type(), signs.row_type(), from)?,
            &[signs, pivot],
        )
    }

    /// Subtracts `v` times both scales from this row, from the even index `start` on, in place.
    #[track_caller]
    pub fn qr_row_update(self, v: Self, scales: [Self; 2], start: usize) -> Result<Self> {
        let types = [self, v, scales[0], scales[1]].map(Self::row_type);
        self.map_one(
            householder::update_equation(types, IndexFrom::Attribute(start))?,
            &[v, scales[0], scales[1]],
        )
    }

    /// A row update whose start is an `int32` operand.
    #[track_caller]
    pub fn hessenberg_row_update(self, v: Self, scales: [Self; 2], start: Self) -> Result<Self> {
        let types = [self, v, scales[0], scales[1]].map(Self::row_type);
        self.map_one(
            householder::update_equation(types, IndexFrom::Operand(start.row_type()))?,
            &[v, scales[0], scales[1], start],
        )
    }

    /// With this as the `uint32` indices of two plain columns: the cosine and sine that clear their shared entry.
    #[track_caller]
    pub fn jacobi_schur(self, p: Self, q: Self) -> Result<Self> {
        self.map_one(
            jacobi::schur_equation(self.row_type(), p.row_type(), q.row_type()),
            &[p, q],
        )
    }

    /// For this column and `q`, each led by its index's bits and a word of padding: their sorted indices, their
    /// rotation, and both columns rotated.
    #[track_caller]
    pub fn jacobi_first_step(self, q: Self) -> Result<[Self; 4]> {
        self.map(jacobi::first_equation([self, q].map(Self::row_type))?, &[q])
    }

    /// With this as every pair's rotation: applies all but number `own` to the entries of two columns. `pairs`
    /// has each rotation's indices and a row of padding. Returns the rotations and both columns.
    #[track_caller]
    pub fn jacobi_second_step(
        self,
        pairs: Self,
        own: Self,
        [p, q]: [Self; 2],
    ) -> Result<[Self; 3]> {
        self.map(
            jacobi::second_equation(
                [self, pairs, own].map(Self::row_type),
                [p, q].map(Self::row_type),
            )?,
            &[pairs, own, p, q],
        )
    }

    /// With this as a rotation: applies it to two columns of eigenvectors, in the order of their indices.
    #[track_caller]
    pub fn jacobi_eigenvectors(self, [p, q]: [Self; 2]) -> Result<[Self; 2]> {
        self.map(
            jacobi::vectors_equation(self.row_type(), [p, q].map(Self::row_type))?,
            &[p, q],
        )
    }

    /// Makes this, `uint32[6, 4]`, the state of the tile's generators, and returns it.
    #[track_caller]
    pub fn set_hardware_seeds(self) -> Result<Self> {
        self.map_one(random::set_seeds_equation(self.row_type()), &[])
    }

    /// This tensor, and the low and high words of the tile's clock once it is ready.
    #[track_caller]
    pub fn cycle_count(self) -> Result<[Self; 2]> {
        self.map(counter::equation(self.row_type()), &[])
    }
}
