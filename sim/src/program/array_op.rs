//! Operations on whole arrays, which the compiler turns into steps on tiles of its choice.

use serde::Deserialize;

use super::named::{by_name, optionally_by_name};
use super::{Collective, Convolution, Window};
use crate::DataType;
use crate::fp8::{Format, Overflow};
use crate::vertex::{BinaryOp, ReduceOp, ScatterOp, UnaryOp};

/// An operation for [`ProgramBuilder::array`](super::ProgramBuilder::array). Each gives one array. Where
/// [`Array`](crate::array::Array) has a method of the same name, that has the same operands in the same order.
///
/// In JSON it is an object with its fields and its `kind`, such as `{"kind": "reduce", "op": "Sum", "axes": [0]}`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each field is an argument of that method")]
pub enum ArrayOp {
    /// Narrow integers are worked on as 32-bit ones, and fp8 as `float32`.
    Unary {
        #[serde(deserialize_with = "by_name")]
        op: UnaryOp,
    },
    /// For two arrays of one data type, with NumPy's broadcasting. `Max` and `Min` pass NaN on.
    Binary {
        #[serde(deserialize_with = "by_name")]
        op: BinaryOp,
    },
    /// The second operand where the first is true, and the third elsewhere.
    Select,
    /// fp8 has a scale of 1, and overflows as NumPy's types for it do.
    Cast {
        #[serde(deserialize_with = "by_name")]
        dtype: DataType,
    },
    /// 1 − erf(x).
    Erfc,
    /// The inverse of erf. It works in `float32`.
    ErfInv,
    /// The number of zeros before an integer's highest set bit.
    LeadingZeros,
    /// Rounds floats to a narrower format that has no subnormals, and keeps their type.
    ReducePrecision {
        exponent_bits: u32,
        mantissa_bits: u32,
    },
    /// Word 0 or 1 of the Threefry-2x32 block for the two words of a key and the two of a count. All four are
    /// `uint32`, and broadcast.
    Threefry { word: usize },
    /// Draws from a key, which is `uint32[2]`.
    Random { draw: Draw, shape: Vec<usize> },
    /// Rounds `float32` to the nearest `bfloat16`, which no tile can hold, so it stays `float32`.
    RoundToBfloat16,
    /// Rounds an array, times 2 to the power of an `int32` scalar, to fp8.
    ToFp8 {
        #[serde(deserialize_with = "by_name")]
        format: Format,
        #[serde(deserialize_with = "by_name")]
        overflow: Overflow,
    },
    /// An fp8 array times 2 to the power of an `int32` scalar.
    FromFp8 {
        #[serde(deserialize_with = "by_name")]
        dtype: DataType,
    },
    /// The numbers from 0 to `length` − 1.
    Arange {
        #[serde(deserialize_with = "by_name")]
        dtype: DataType,
        length: usize,
    },
    /// Sums and products of `float16` are made in `float32`, and rounded once.
    Reduce {
        #[serde(deserialize_with = "by_name")]
        op: ReduceOp,
        axes: Vec<usize>,
    },
    /// Such as NumPy's `cumsum`. `float16` runs in `float32`.
    Running {
        #[serde(deserialize_with = "by_name")]
        op: ReduceOp,
        axis: usize,
    },
    /// As in NumPy, NaN is larger than any number.
    Argmax { axis: usize },
    /// As in NumPy, NaN is smaller than any number.
    Argmin { axis: usize },
    /// Sorts operands of one shape together, stably, by the first `keys` of them, and gives operand number `result`.
    /// The sort is done once for all its results. The two zeros are equal, and NaN comes last.
    Sort {
        axis: usize,
        keys: usize,
        result: usize,
    },
    /// The `k` largest along an axis from the largest down, or their `int32` indices. Of equals the first comes first.
    TopK {
        axis: usize,
        k: usize,
        gives_indices: bool,
    },
    /// Reverses each of these axes.
    Reverse { axes: Vec<usize> },
    /// Adds a scalar before, between and after the elements along one axis. A negative edge removes elements.
    Pad {
        axis: usize,
        edges: [isize; 2],
        between: usize,
    },
    /// `table[indices]`.
    Take,
    /// `table.at[indices]`, with updates that broadcast.
    Scatter {
        #[serde(deserialize_with = "by_name")]
        op: ScatterOp,
    },
    /// For each `i`, `table[i][indices[i]]`, where the indices are `int32[batch, count]`. One out of range takes the
    /// nearest row.
    TakeInBatches,
    /// For each `i`, `table[i].at[indices[i]]` with `updates[i]`. An index out of range is passed over.
    ScatterInBatches {
        #[serde(deserialize_with = "by_name")]
        op: ScatterOp,
    },
    /// After the array comes a scalar for each axis.
    DynamicSlice { shape: Vec<usize> },
    /// After the array and the update comes a scalar for each axis.
    DynamicUpdateSlice,
    /// `a @ b`. Two fp8 operands may be followed by the `int32` exponents of their scales.
    Matmul { product: Product },
    /// [`linalg::matmul`](crate::linalg::matmul), or with a third operand its form for fp8 weights.
    MatmulOn { tiles: Vec<u16> },
    /// The operands are the array and the kernel.
    Convolve { convolution: Convolution },
    /// Folds each window, of which there is one for each axis. `float16` is summed in `float32`, and rounded once.
    Pool {
        #[serde(deserialize_with = "by_name")]
        op: ReduceOp,
        windows: Vec<Window>,
    },
    /// The operands are the array that was pooled, and the gradient of the result.
    PoolGradient {
        #[serde(deserialize_with = "by_name")]
        op: ReduceOp,
        windows: Vec<Window>,
    },
    /// eˣ over its sum along an axis.
    Softmax { axis: usize },
    /// It works in `float32`.
    LayerNorm { epsilon: f32 },
    /// By the error function, and not by its approximation with `tanh`.
    Gelu,
    /// Each chip is in one of the groups, which are equally large.
    Collective {
        collective: Collective,
        groups: Vec<Vec<usize>>,
    },
    /// Its operand, on tiles. Nothing is fused or simplified across it.
    Placed,
}

impl ArrayOp {
    /// Reads one from JSON.
    pub fn from_json(json: &str) -> crate::Result<Self> {
        serde_json::from_str(json).map_err(crate::Error::invalid)
    }

    /// A product or a convolution that is made another way.
    pub(crate) fn with_product(&self, product: Product) -> Self {
        match self {
            Self::Matmul { .. } => Self::Matmul { product },
            Self::Convolve { convolution } => Self::Convolve {
                convolution: Convolution {
                    product,
                    ..convolution.clone()
                },
            },
            other => other.clone(),
        }
    }

    /// What reports call it and its values.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Unary { op } => op.label(),
            Self::Binary { op } => op.label(),
            Self::Select => "select",
            Self::Cast { .. } => "cast",
            Self::Erfc => "erfc",
            Self::ErfInv => "erf_inv",
            Self::LeadingZeros => "leading_zeros",
            Self::ReducePrecision { .. } => "reduce_precision",
            Self::Threefry { .. } | Self::Random { .. } => "random",
            Self::RoundToBfloat16 => "round_to_bfloat16",
            Self::ToFp8 { .. } => "to_fp8",
            Self::FromFp8 { .. } => "from_fp8",
            Self::Arange { .. } => "arange",
            Self::Reduce { op, .. } => op.label(),
            Self::Running { .. } => "running",
            Self::Argmax { .. } => "argmax",
            Self::Argmin { .. } => "argmin",
            Self::Sort { .. } => "sort",
            Self::TopK { .. } => "top_k",
            Self::Reverse { .. } => "reverse",
            Self::Pad { .. } => "pad",
            Self::Take | Self::TakeInBatches => "take",
            Self::Scatter { .. } | Self::ScatterInBatches { .. } => "scatter",
            Self::DynamicSlice { .. } => "dynamic_slice",
            Self::DynamicUpdateSlice => "dynamic_update_slice",
            Self::Matmul { .. } | Self::MatmulOn { .. } => "matmul",
            Self::Convolve { .. } => "convolution",
            Self::Pool { .. } => "pool",
            Self::PoolGradient { .. } => "pool_gradient",
            Self::Softmax { .. } => "softmax",
            Self::LayerNorm { .. } => "layer_norm",
            Self::Gelu => "gelu",
            Self::Collective { collective, .. } => collective.label(),
            Self::Placed => "placed",
        }
    }
}

/// What a random key gives. Each is as in `jax.random` with its default settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub enum Draw {
    /// New keys, with their two words along a further last axis.
    Keys,
    /// `uint32`.
    Bits,
    /// `float32` from 0 up to 1.
    Uniform,
    /// `float32` with mean 0 and variance 1.
    Normal,
}

/// How a matrix product is made. The default keeps the operands as they are, and sums in `float32`, as Poplar does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Product {
    pub(crate) has_half_partials: bool,
    #[serde(deserialize_with = "optionally_by_name")]
    pub(crate) rounding: Option<DataType>,
    #[serde(deserialize_with = "optionally_by_name")]
    pub(crate) result: Option<DataType>,
    pub(crate) fixed_scales: [Option<i8>; 2],
    pub(crate) has_row_scales: bool,
    /// If it has a number, its operands are observed as they would be rounded, and are multiplied as they are.
    #[serde(skip)]
    pub(crate) probe: Option<usize>,
}

impl Product {
    /// Reads one from JSON, as an [`ArrayOp`] holds it.
    pub fn from_json(json: &str) -> crate::Result<Self> {
        serde_json::from_str(json).map_err(crate::Error::invalid)
    }

    /// Sums products of `float16` or fp8 in `float16`, which the unit does twice as fast.
    pub fn half_partials(self, has_half_partials: bool) -> Self {
        Self {
            has_half_partials,
            ..self
        }
    }

    /// Rounds wider operands to `float16` or to fp8. For fp8, each is first scaled by the largest power of two at which
    /// none of it overflows, which is found on the tiles. For a *weight*, which comes from constants and from resident
    /// arrays that are not updated, that is done once.
    pub fn rounding_to(self, dtype: DataType) -> Self {
        Self {
            rounding: Some(dtype),
            ..self
        }
    }

    /// Multiplies the left and the right operand by 2 to these powers before they are rounded to fp8, and saturates
    /// what overflows. A weight keeps the scale that is found for it, and so does an operand that has `None`.
    pub fn fixed_scales(self, fixed_scales: [Option<i8>; 2]) -> Self {
        Self {
            fixed_scales,
            ..self
        }
    }

    /// Gives a weight that is rounded to fp8 a scale for each of its outputs, and not one for all.
    pub fn row_scales(self, has_row_scales: bool) -> Self {
        Self {
            has_row_scales,
            ..self
        }
    }

    /// Sets the type of the result. It is otherwise that of the operands, or `float16` for fp8.
    pub fn result(self, dtype: DataType) -> Self {
        Self {
            result: Some(dtype),
            ..self
        }
    }
}
