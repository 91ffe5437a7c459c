//! Each [`ArrayOp`] as a method of a handle.

use ndarray::SliceInfoElem;

use super::state::refused;
use super::{Graph, Tensor};
use crate::fp8::{Format, Overflow};
use crate::program::{ArrayOp, Collective, Convolution, Draw, Op, Product, Window};
use crate::vertex::{BinaryOp, ReduceOp, ScatterOp, UnaryOp};
use crate::{DataType, HostTensor, Result};

/// A value of a [`Graph`] whose operations choose their own tiles. [`Tensor::array`] and [`Array::tensor`] go from
/// one kind to the other, and move nothing.
#[derive(Clone, Copy, Debug)]
pub struct Array<'g>(Tensor<'g>);

/// An array, or a number, which takes the data type of the array that it meets.
pub trait Operand<'g> {
    /// Itself as an array, for an operation with `other`.
    fn beside(self, other: Array<'g>) -> Result<Array<'g>>;
}

impl<'g> Operand<'g> for Array<'g> {
    fn beside(self, _: Self) -> Result<Self> {
        Ok(self)
    }
}

macro_rules! numbers {
    ($($type:ty),*) => {$(
        impl<'g> Operand<'g> for $type {
            fn beside(self, other: Array<'g>) -> Result<Array<'g>> {
                other.0.graph.full(other.dtype(), &[], self.into())
            }
        }
    )*};
}

numbers!(f64, f32, i32, u32);

impl<'g> Tensor<'g> {
    /// This tensor's data as an array that places itself.
    #[must_use]
    pub fn array(self) -> Array<'g> {
        Array(self.unplaced())
    }
}

impl Graph {
    /// Makes it the program of each of so many chips, which a [`System`](crate::System) runs.
    pub fn set_chips(&self, chips: usize) -> Result<()> {
        self.state
            .borrow_mut()
            .builder
            .set_chips(chips)
            .map_err(refused)
    }

    /// An array whose elements are all `value`.
    #[track_caller]
    pub fn full(&self, dtype: DataType, shape: &[usize], value: f64) -> Result<Array<'_>> {
        self.as_one_call(|| {
            let scalar = self.constant(
                HostTensor::scalar_of(dtype, value).map_err(|error| error.within("full"))?,
            )?;
            scalar.array().broadcast_to(shape)
        })
    }

    /// An array of the numbers from 0 to `length` − 1.
    #[track_caller]
    pub fn arange(&self, dtype: DataType, length: usize) -> Result<Array<'_>> {
        self.array_op(ArrayOp::Arange { dtype, length }, &[])
            .map(Array)
    }

    #[track_caller]
    pub(crate) fn array_op(&self, op: ArrayOp, operands: &[Tensor]) -> Result<Tensor<'_>> {
        let values = self.values(operands)?;
        self.state.borrow_mut().note_caller();
        let step = self
            .state
            .borrow()
            .builder
            .array_step(op, &values)
            .map_err(refused)?;
        // With a number, it takes no name that the user might want.
        let stem = format!("{}%{}", step.name(), self.state.borrow().nodes.len());
        self.apply_as(None, &stem, step, operands, None)
    }
}

macro_rules! arithmetic {
    ($($(#[$doc:meta])* $name:ident $op:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        #[expect(clippy::should_implement_trait, reason = "it can fail")]
        pub fn $name(self, other: impl Operand<'g>) -> Result<Self> {
            self.binary(BinaryOp::$op, other)
        }
    )*};
}

impl<'g> Array<'g> {
    /// This array's data as an unplaced tensor, which a put takes to tiles of your choice.
    #[must_use]
    pub fn tensor(self) -> Tensor<'g> {
        self.0
    }

    /// The type of its elements.
    pub fn dtype(self) -> DataType {
        self.0.dtype()
    }

    /// The length of each axis.
    pub fn shape(self) -> Vec<usize> {
        self.0.shape()
    }

    /// Makes this an output.
    #[track_caller]
    pub fn store(self, name: &str) -> Result<()> {
        self.0.store(name)
    }

    /// A view, by ndarray's `s![]`.
    #[track_caller]
    pub fn slice(self, key: impl AsRef<[SliceInfoElem]>) -> Result<Self> {
        self.0.slice(key).map(Self)
    }

    /// A view of the same elements, in C order.
    #[track_caller]
    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        self.0.reshape(shape).map(Self)
    }

    /// A view whose axis `i` is axis `permutation[i]` of this.
    #[track_caller]
    pub fn transpose(self, permutation: &[usize]) -> Result<Self> {
        self.0.transpose(permutation).map(Self)
    }

    /// A view of this and then `other`, along an axis.
    #[track_caller]
    pub fn concatenate(self, other: Self, axis: usize) -> Result<Self> {
        self.0.graph.concatenate(&[self.0, other.0], axis).map(Self)
    }

    /// A view that repeats it along its axes of length 1, and along new leading ones.
    #[track_caller]
    pub fn broadcast_to(self, shape: &[usize]) -> Result<Self> {
        let axes = (shape.len().saturating_sub(self.shape().len())..shape.len()).collect();
        self.0
            .graph
            .apply(
                Op::Broadcast {
                    shape: shape.into(),
                    axes,
                },
                &[self.0],
                None,
            )
            .map(Self)
    }

    /// A view of the same bits as another type of the same width.
    #[track_caller]
    pub fn bitcast(self, dtype: DataType) -> Result<Self> {
        self.0
            .graph
            .apply(Op::Bitcast { dtype }, &[self.0], None)
            .map(Self)
    }

    /// This array on tiles. Nothing is fused across it.
    #[track_caller]
    pub fn placed(self) -> Result<Self> {
        self.with(ArrayOp::Placed, &[])
    }

    /// Converts each element. fp8 has a scale of 1.
    #[track_caller]
    pub fn cast(self, dtype: DataType) -> Result<Self> {
        self.with(ArrayOp::Cast { dtype }, &[])
    }

    /// Reverses an axis.
    #[track_caller]
    pub fn reverse(self, axis: usize) -> Result<Self> {
        self.with(ArrayOp::Reverse { axes: vec![axis] }, &[])
    }

    /// The `int32` index of the first largest element along an axis, or of the first NaN.
    #[track_caller]
    pub fn argmax(self, axis: usize) -> Result<Self> {
        self.with(ArrayOp::Argmax { axis }, &[])
    }

    /// The `int32` index of the first smallest element along an axis, or of the first NaN.
    #[track_caller]
    pub fn argmin(self, axis: usize) -> Result<Self> {
        self.with(ArrayOp::Argmin { axis }, &[])
    }

    /// Sorts along an axis. NaN comes last.
    #[track_caller]
    pub fn sort(self, axis: usize) -> Result<Self> {
        self.with(
            ArrayOp::Sort {
                axis,
                keys: 1,
                result: 0,
            },
            &[],
        )
    }

    /// This in the order of other arrays of its shape, of which the first counts most. Equals keep their order.
    #[track_caller]
    pub fn sort_by(self, keys: &[Self], axis: usize) -> Result<Self> {
        let operands: Vec<_> = keys.iter().chain([&self]).map(|array| array.0).collect();
        let op = ArrayOp::Sort {
            axis,
            keys: keys.len(),
            result: keys.len(),
        };
        self.0.graph.array_op(op, &operands).map(Self)
    }

    /// The `int32` indices that would sort an axis.
    #[track_caller]
    pub fn argsort(self, axis: usize) -> Result<Self> {
        let k = self.shape().get(axis).copied().unwrap_or(0);
        self.0.graph.as_one_call(|| {
            let after = vec![1; self.shape().len().saturating_sub(axis).saturating_sub(1)];
            let indices = self
                .0
                .graph
                .arange(DataType::Int32, k)?
                .reshape(&[&[k], &after[..]].concat())?;
            indices.broadcast_to(&self.shape())?.sort_by(&[self], axis)
        })
    }

    /// The `k` largest along an axis from the largest down, and their `int32` indices.
    #[track_caller]
    pub fn top_k(self, k: usize, axis: usize) -> Result<[Self; 2]> {
        let top = |gives_indices| {
            self.with(
                ArrayOp::TopK {
                    axis,
                    k,
                    gives_indices,
                },
                &[],
            )
        };
        self.0.graph.as_one_call(|| Ok([top(false)?, top(true)?]))
    }

    /// 1 − erf(x), with the digits of its tail.
    #[track_caller]
    pub fn erfc(self) -> Result<Self> {
        self.with(ArrayOp::Erfc, &[])
    }

    /// The inverse of erf.
    #[track_caller]
    pub fn erf_inv(self) -> Result<Self> {
        self.with(ArrayOp::ErfInv, &[])
    }

    /// The number of zeros before each integer's highest set bit.
    #[track_caller]
    pub fn leading_zeros(self) -> Result<Self> {
        self.with(ArrayOp::LeadingZeros, &[])
    }

    /// Rounds floats to a narrower format that has no subnormals, and keeps their type.
    #[track_caller]
    pub fn reduce_precision(self, exponent_bits: u32, mantissa_bits: u32) -> Result<Self> {
        self.with(
            ArrayOp::ReducePrecision {
                exponent_bits,
                mantissa_bits,
            },
            &[],
        )
    }

    /// Random numbers from this key, which is `uint32[2]`. JAX's key for a seed `s` is `[0, s]`.
    #[track_caller]
    pub fn random(self, draw: Draw, shape: &[usize]) -> Result<Self> {
        self.with(
            ArrayOp::Random {
                draw,
                shape: shape.into(),
            },
            &[],
        )
    }

    /// eˣ over its sum along an axis.
    #[track_caller]
    pub fn softmax(self, axis: usize) -> Result<Self> {
        self.with(ArrayOp::Softmax { axis }, &[])
    }

    /// Gives the last axis mean 0 and variance 1, with `epsilon` added to the variance.
    #[track_caller]
    pub fn layer_norm(self, epsilon: f32) -> Result<Self> {
        self.with(ArrayOp::LayerNorm { epsilon }, &[])
    }

    /// x·Φ(x), by the error function.
    #[track_caller]
    pub fn gelu(self) -> Result<Self> {
        self.with(ArrayOp::Gelu, &[])
    }

    /// What the chips of each group do together, in a graph [for several](Graph::set_chips).
    #[track_caller]
    pub fn collective(self, collective: Collective, groups: &[Vec<usize>]) -> Result<Self> {
        self.with(
            ArrayOp::Collective {
                collective,
                groups: groups.into(),
            },
            &[],
        )
    }

    arithmetic! {
        /// The sum, with NumPy's broadcasting.
        add Add;
        /// The difference.
        sub Sub;
        /// The product of each two elements.
        mul Mul;
        /// The quotient. Integers truncate.
        div Div;
    }

    #[track_caller]
    fn with(self, op: ArrayOp, others: &[Self]) -> Result<Self> {
        let operands: Vec<_> = [self].iter().chain(others).map(|array| array.0).collect();
        self.0.graph.array_op(op, &operands).map(Self)
    }

    /// Applies an operation to each element.
    #[track_caller]
    pub fn unary(self, op: UnaryOp) -> Result<Self> {
        self.with(ArrayOp::Unary { op }, &[])
    }

    /// Applies an operation to this and another of its data type, with NumPy's broadcasting.
    #[track_caller]
    pub fn binary(self, op: BinaryOp, other: impl Operand<'g>) -> Result<Self> {
        self.0
            .graph
            .as_one_call(|| self.with(ArrayOp::Binary { op }, &[other.beside(self)?]))
    }

    /// `yes` where this is true, and `no` elsewhere. All three broadcast.
    #[track_caller]
    pub fn select(self, yes: Self, no: impl Operand<'g>) -> Result<Self> {
        self.0
            .graph
            .as_one_call(|| self.with(ArrayOp::Select, &[yes, no.beside(yes)?]))
    }

    /// Folds some axes away.
    #[track_caller]
    pub fn reduce(self, op: ReduceOp, axes: &[usize]) -> Result<Self> {
        self.with(
            ArrayOp::Reduce {
                op,
                axes: axes.into(),
            },
            &[],
        )
    }

    /// The running result along an axis, such as NumPy's `cumsum`.
    #[track_caller]
    pub fn running(self, op: ReduceOp, axis: usize) -> Result<Self> {
        self.with(ArrayOp::Running { op, axis }, &[])
    }

    /// Adds `value` before and after the elements along an axis. A negative edge removes elements.
    #[track_caller]
    pub fn pad(self, axis: usize, edges: [isize; 2], value: impl Operand<'g>) -> Result<Self> {
        self.0.graph.as_one_call(|| {
            self.with(
                ArrayOp::Pad {
                    axis,
                    edges,
                    between: 0,
                },
                &[value.beside(self)?],
            )
        })
    }

    /// The rows that `indices` name. A negative index counts from the end, and one out of range takes the nearest row.
    #[track_caller]
    pub fn take(self, indices: Self) -> Result<Self> {
        self.with(ArrayOp::Take, &[indices])
    }

    /// This with `updates` in those rows. An index out of range is passed over.
    #[track_caller]
    pub fn scatter(self, op: ScatterOp, indices: Self, updates: impl Operand<'g>) -> Result<Self> {
        self.0
            .graph
            .as_one_call(|| self.with(ArrayOp::Scatter { op }, &[indices, updates.beside(self)?]))
    }

    /// For each of a batch of tables, the rows that its own indices name. Those are `int32[batch, count]`.
    #[track_caller]
    pub fn take_in_batches(self, indices: Self) -> Result<Self> {
        self.with(ArrayOp::TakeInBatches, &[indices])
    }

    /// A batch of tables, each with its own updates in such rows.
    #[track_caller]
    pub fn scatter_in_batches(self, op: ScatterOp, indices: Self, updates: Self) -> Result<Self> {
        self.with(ArrayOp::ScatterInBatches { op }, &[indices, updates])
    }

    /// The box of `shape` whose corner is at `starts`, a scalar for each axis. One that would stick out is moved back in.
    #[track_caller]
    pub fn dynamic_slice(self, starts: &[Self], shape: &[usize]) -> Result<Self> {
        self.with(
            ArrayOp::DynamicSlice {
                shape: shape.into(),
            },
            starts,
        )
    }

    /// This with `update` in such a box.
    #[track_caller]
    pub fn dynamic_update_slice(self, update: Self, starts: &[Self]) -> Result<Self> {
        self.with(ArrayOp::DynamicUpdateSlice, &[&[update], starts].concat())
    }

    /// Rounds this times 2^`log2_scale`, an `int32` scalar, to fp8.
    #[track_caller]
    pub fn pow2scale_cast_to_fp8(
        self,
        log2_scale: Self,
        format: Format,
        overflow: Overflow,
    ) -> Result<Self> {
        self.with(ArrayOp::ToFp8 { format, overflow }, &[log2_scale])
    }

    /// An fp8 array times 2^`log2_scale`, as `float16` or `float32`.
    #[track_caller]
    pub fn pow2scale_cast_from_fp8(self, log2_scale: Self, dtype: DataType) -> Result<Self> {
        self.with(ArrayOp::FromFp8 { dtype }, &[log2_scale])
    }

    /// Convolves this, `[batch, field.., inputs]`, with a kernel `[taps.., inputs, outputs]`.
    #[track_caller]
    pub fn convolve(self, kernel: Self, convolution: Convolution) -> Result<Self> {
        self.with(ArrayOp::Convolve { convolution }, &[kernel])
    }

    /// Folds each window, of which there is one for each axis.
    #[track_caller]
    pub fn pool(self, op: ReduceOp, windows: &[Window]) -> Result<Self> {
        self.with(
            ArrayOp::Pool {
                op,
                windows: windows.into(),
            },
            &[],
        )
    }

    /// The gradient of this, from that of its [pooled](Self::pool) sum, maximum or minimum. Of equal extremes, the
    /// first in the window gets it all.
    #[track_caller]
    pub fn pool_gradient(self, op: ReduceOp, windows: &[Window], gradient: Self) -> Result<Self> {
        self.with(
            ArrayOp::PoolGradient {
                op,
                windows: windows.into(),
            },
            &[gradient],
        )
    }

    /// `self @ other`, as in NumPy, summed in `float32`.
    #[track_caller]
    pub fn matmul(self, other: Self) -> Result<Self> {
        self.matmul_with(other, Product::default())
    }

    /// `self @ other`, with a choice of the types that it is rounded to and summed in.
    #[track_caller]
    pub fn matmul_with(self, other: Self, product: Product) -> Result<Self> {
        self.with(ArrayOp::Matmul { product }, &[other])
    }

    /// `self @ other` for fp8 operands, each of which is multiplied by 2 to the power of its `int32` scalar.
    #[track_caller]
    pub fn matmul_fp8(
        self,
        other: Self,
        [own_scale, other_scale]: [Self; 2],
        product: Product,
    ) -> Result<Self> {
        self.with(
            ArrayOp::Matmul { product },
            &[other, own_scale, other_scale],
        )
    }
}
