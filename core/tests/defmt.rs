//! Every public type can be logged. Compiling this with the `defmt` feature is the check.

use quartile_core::fp8::*;
use quartile_core::wire::*;
use quartile_core::*;

const fn is_format<T: defmt::Format>() {}

const _: () = {
    is_format::<(
        DataType,
        DataTypeError,
        IpuType,
        Shape,
        ShapeError,
        Strides,
        TensorInfo,
        TensorInfoError,
    )>();
    is_format::<(
        Backend,
        Counts,
        Decoder,
        Encoder,
        F8F143,
        F8F152,
        Format,
        LengthMismatch,
    )>();
    is_format::<(
        BlockCast,
        BlockError,
        BlockScale,
        Matrix,
        MatrixError,
        Scales,
    )>();
    is_format::<(Log2Scale, Overflow, ScaleError, ScaleSearch, Stochastic)>();
    is_format::<(
        Base64Data,
        Base64Error,
        Buffer,
        Buffers,
        BufferTooSmall,
        ParseError,
        ParseErrorKind,
    )>();
    is_format::<(
        Attribute<i32>,
        Attribute<f32>,
        IoType,
        ShapedArray,
        TensorSlice,
        VertexIoInfo,
    )>();
    is_format::<(
        TileConstantParams,
        TileDataBarrierParams,
        TileGatherParams,
        TileList,
        TileMapEquation,
    )>();
};
