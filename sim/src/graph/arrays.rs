//! The operations of [`crate::array`] as methods of a handle.

use ndarray::SliceInfoElem;

use super::{Graph, Tensor};
use crate::array::{Arrays, Placer, Product};
use crate::fp8::{Format, Overflow};
use crate::vertex::{BinaryOp, ReduceOp, ScatterOp, UnaryOp};
use crate::{DataType, Result, ValueId};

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
    /// The same data as an array that places itself.
    #[must_use]
    pub fn array(self) -> Array<'g> {
        Array(self.unplaced())
    }
}

impl Graph {
    /// Sets the device that later arrays are laid out for, or their other options. Call it before the first of them.
    pub fn place_with(&self, placer: Placer) {
        self.state.borrow_mut().placer = placer;
    }

    /// An array whose elements are all `value`.
    #[track_caller]
    pub fn full(&self, dtype: DataType, shape: &[usize], value: f64) -> Result<Array<'_>> {
        self.on_arrays("full", &[], |arrays, _| arrays.full(dtype, shape, value))
    }

    /// An array of the numbers from 0 to `length` − 1.
    #[track_caller]
    pub fn arange(&self, dtype: DataType, length: usize) -> Result<Array<'_>> {
        self.on_arrays("arange", &[], |arrays, _| arrays.iota(dtype, length))
    }

    #[track_caller]
    fn on_arrays(
        &self,
        kind: &'static str,
        operands: &[Array],
        build: impl FnOnce(&mut Arrays, &[ValueId]) -> Result<ValueId>,
    ) -> Result<Array<'_>> {
        let tensors: Vec<_> = operands.iter().map(|array| array.0).collect();
        self.with_placer(kind, &tensors, None, build).map(Array)
    }

    /// Adds the steps of one operation, with the graph's own placer unless another is given.
    #[track_caller]
    pub(crate) fn with_placer(
        &self,
        kind: &'static str,
        operands: &[Tensor],
        placer: Option<&mut Placer>,
        build: impl FnOnce(&mut Arrays, &[ValueId]) -> Result<ValueId>,
    ) -> Result<Tensor<'_>> {
        let values = self.values(operands)?;
        self.as_one_call(|| {
            let state = &mut *self.state.borrow_mut();
            let mut arrays = placer
                .unwrap_or(&mut state.placer)
                .on(&mut state.builder, kind);
            let made = build(&mut arrays, &values).map_err(|error| error.within(kind))?;
            // A view of its own, as the operation may have given back an operand.
            let shape = state.builder.ty(made).shape.clone();
            let result = state.builder.reshape(made, &shape)?;
            state.name_results(&format!("{kind}%{}", result.index()), &[result]);
            state.list(kind, &values, &[result]);
            Ok(Tensor {
                graph: self,
                node: state.node(result, None),
            })
        })
    }
}

/// Methods that are the operation of the same name in [`Arrays`], on this array and some settings.
macro_rules! of_one {
    ($($(#[$doc:meta])* $name:ident($($setting:ident: $type:ty),*);)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self, $($setting: $type),*) -> Result<Self> {
            self.0.graph.on_arrays(stringify!($name), &[self], |arrays, x| arrays.$name(x[0], $($setting),*))
        }
    )*};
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
    /// The same data as an unplaced tensor, which a put takes to tiles of your choice.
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

    of_one! {
        /// The same array, on tiles. Call this before a loop that uses data from the host, or it is sent on every pass.
        placed();
        /// The same for a stack that a [`Scan`](crate::Scan) is to slice.
        placed_stack();
        /// A view that repeats it along its axes of length 1, and along new leading ones.
        broadcast_to(shape: &[usize]);
        /// A view of the same bits as another type of the same width.
        bitcast(dtype: DataType);
        /// Converts each element. fp8 has a scale of 1.
        cast(dtype: DataType);
        /// Reverses an axis.
        reverse(axis: usize);
        /// The `int32` index of the first largest element along an axis, or of the first NaN.
        argmax(axis: usize);
        /// The same for the smallest.
        argmin(axis: usize);
        /// 1 − erf(x), with the digits of its tail.
        erfc();
        /// eˣ over its sum along an axis.
        softmax(axis: usize);
        /// Gives the last axis mean 0 and variance 1, with `epsilon` added to the variance.
        layer_norm(epsilon: f32);
        /// x·Φ(x), by the error function.
        gelu();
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
    fn with(
        self,
        kind: &'static str,
        others: &[Self],
        build: impl FnOnce(&mut Arrays, &[ValueId]) -> Result<ValueId>,
    ) -> Result<Self> {
        self.0
            .graph
            .on_arrays(kind, &[&[self], others].concat(), build)
    }

    /// Applies an operation to each element.
    #[track_caller]
    pub fn unary(self, op: UnaryOp) -> Result<Self> {
        self.with(op.label(), &[], |arrays, x| arrays.unary(op, x[0]))
    }

    /// Applies an operation to this and another of its data type, with NumPy's broadcasting.
    #[track_caller]
    pub fn binary(self, op: BinaryOp, other: impl Operand<'g>) -> Result<Self> {
        self.0.graph.as_one_call(|| {
            self.with(op.label(), &[other.beside(self)?], |arrays, x| {
                arrays.binary(op, x[0], x[1])
            })
        })
    }

    /// `yes` where this is true, and `no` elsewhere. All three broadcast.
    #[track_caller]
    pub fn select(self, yes: Self, no: impl Operand<'g>) -> Result<Self> {
        self.0.graph.as_one_call(|| {
            self.with("select", &[yes, no.beside(yes)?], |arrays, x| {
                arrays.select(x[0], x[1], x[2])
            })
        })
    }

    /// Folds some axes away.
    #[track_caller]
    pub fn reduce(self, op: ReduceOp, axes: &[usize]) -> Result<Self> {
        self.with(op.label(), &[], |arrays, x| arrays.reduce(op, x[0], axes))
    }

    /// The running result along an axis, such as NumPy's `cumsum`.
    #[track_caller]
    pub fn running(self, op: ReduceOp, axis: usize) -> Result<Self> {
        self.with("running", &[], |arrays, x| arrays.running(op, x[0], axis))
    }

    /// Adds `value` before and after the elements along an axis. A negative edge removes elements.
    #[track_caller]
    pub fn pad(self, axis: usize, edges: [isize; 2], value: impl Operand<'g>) -> Result<Self> {
        self.0.graph.as_one_call(|| {
            self.with("pad", &[value.beside(self)?], |arrays, x| {
                arrays.pad(x[0], x[1], axis, edges, 0)
            })
        })
    }

    /// The rows that `indices` name. A negative index counts from the end, and one out of range takes the nearest row.
    #[track_caller]
    pub fn take(self, indices: Self) -> Result<Self> {
        self.with("take", &[indices], |arrays, x| arrays.take(x[0], x[1]))
    }

    /// This with `updates` in those rows. An index out of range is passed over.
    #[track_caller]
    pub fn scatter(self, op: ScatterOp, indices: Self, updates: impl Operand<'g>) -> Result<Self> {
        self.0.graph.as_one_call(|| {
            self.with("scatter", &[indices, updates.beside(self)?], |arrays, x| {
                arrays.scatter(op, x[0], x[1], x[2])
            })
        })
    }

    /// The box of `shape` whose corner is at `starts`, a scalar for each axis. One that would stick out is moved back in.
    #[track_caller]
    pub fn dynamic_slice(self, starts: &[Self], shape: &[usize]) -> Result<Self> {
        self.with("dynamic_slice", starts, |arrays, x| {
            arrays.dynamic_slice(x[0], &x[1..], shape)
        })
    }

    /// This with `update` in such a box.
    #[track_caller]
    pub fn dynamic_update_slice(self, update: Self, starts: &[Self]) -> Result<Self> {
        let others = [&[update], starts].concat();
        self.with("dynamic_update_slice", &others, |arrays, x| {
            arrays.dynamic_update_slice(x[0], x[1], &x[2..])
        })
    }

    /// Rounds this times 2^`log2_scale`, an `int32` scalar, to fp8.
    #[track_caller]
    pub fn pow2scale_cast_to_fp8(
        self,
        log2_scale: Self,
        format: Format,
        overflow: Overflow,
    ) -> Result<Self> {
        self.with("to_fp8", &[log2_scale], |arrays, x| {
            arrays.pow2scale_cast_to_fp8(x[0], x[1], format, overflow)
        })
    }

    /// An fp8 array times 2^`log2_scale`, as `float16` or `float32`.
    #[track_caller]
    pub fn pow2scale_cast_from_fp8(self, log2_scale: Self, dtype: DataType) -> Result<Self> {
        self.with("from_fp8", &[log2_scale], |arrays, x| {
            arrays.pow2scale_cast_from_fp8(x[0], x[1], dtype)
        })
    }

    /// `self @ other`, as in NumPy, summed in `float32`.
    #[track_caller]
    pub fn matmul(self, other: Self) -> Result<Self> {
        self.matmul_with(other, Product::default())
    }

    /// The same, with options.
    #[track_caller]
    pub fn matmul_with(self, other: Self, product: Product) -> Result<Self> {
        self.with("matmul", &[other], |arrays, x| {
            arrays.matmul(x[0], x[1], product)
        })
    }

    /// The same for fp8 operands, each of which is multiplied by 2 to the power of its `int32` scalar.
    #[track_caller]
    pub fn matmul_fp8(
        self,
        other: Self,
        [own_scale, other_scale]: [Self; 2],
        product: Product,
    ) -> Result<Self> {
        self.with(
            "matmul_fp8",
            &[other, own_scale, other_scale],
            |arrays, x| arrays.matmul_fp8([x[0], x[1]], [x[2], x[3]], product),
        )
    }
}
