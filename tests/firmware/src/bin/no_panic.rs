//! Calls all of the core's public API on inputs that the compiler cannot see. It is linked, and never run.
//!
//! The panic handler calls a function that does not exist, so it links only if no path leads to a panic.

#![no_std]
#![no_main]

use core::fmt::{Display, Write};
use core::hint::black_box;

use quartile_core::float8::{F8E4M3, F8E5M2};
use quartile_core::fp8::*;
use quartile_core::half::{bf16, f16};
use quartile_core::wire::*;
use quartile_core::*;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn some_call_can_panic() -> !;
    }
    some_call_can_panic()
}

fn halt() -> ! {
    loop {
        cortex_m::asm::wfi();
    }
}

/// A value of which the compiler knows nothing.
fn any<T>() -> T {
    black_box(None).unwrap_or_else(|| halt())
}

macro_rules! keep {
    ($($call:expr),* $(,)?) => {$(black_box(&$call);)*};
}

fn show<T: Display>() {
    keep!(write!(any::<&mut dyn Write>(), "{}", any::<T>()));
}

fn tensors() {
    let (dtype, ipu, shape, mut info) = any::<(DataType, IpuType, Shape, TensorInfo)>();
    keep!(
        dtype.name(),
        dtype.numpy_name(),
        dtype.size(),
        any::<&str>().parse::<DataType>()
    );
    keep!(
        IpuType::from_code(any()),
        ipu.code(),
        ipu.size(),
        IpuType::try_from(dtype),
        DataType::try_from(ipu)
    );
    keep!(
        Shape::new(any()),
        shape.rank(),
        shape.nelms(),
        shape.first(),
        any::<&str>().parse::<Shape>()
    );
    keep!(
        TensorInfo::new(any(), any()).with_meta_shape(any()),
        TensorInfo::parse(any(), any())
    );
    keep!(
        info.set_data_type(any())
            .set_shape(any())
            .set_meta_shape(any())
    );
    keep!(
        info.data_type(),
        info.shape(),
        info.meta_shape(),
        info.rank(),
        info.dim(any()),
        info.nelms()
    );
    keep!(info.nbytes(), info.strides(), any::<Strides>().first());
}

fn scales() {
    let (format, scale, encoder, decoder) = any::<(Format, BlockScale, Encoder, Decoder)>();
    keep!(format.data_type(), Format::of(any()), format.largest());
    keep!(
        Log2Scale::new(any()),
        any::<Log2Scale>().get(),
        Log2Scale::all().nth(any())
    );
    keep!(
        BlockScale::from_bits(any()),
        scale.to_bits(),
        scale.exponent(),
        scale.to_f64()
    );
    keep!(
        Encoder::new(any()).with_scale(any()).with_overflow(any()),
        encoder.decoder()
    );
    keep!(encoder.format(), encoder.scale(), encoder.overflow());
    keep!(
        encoder.encode_f64(any()),
        encoder.encode_f32(any()),
        encoder.encode_f16(any()),
        encoder.encode_bf16(any())
    );
    keep!(
        Decoder::new(any()).with_scale(any()),
        Decoder::from_metadata(any()),
        decoder.metadata()
    );
    keep!(decoder.format(), decoder.scale());
    keep!(
        decoder.decode_f64(any()),
        decoder.decode_f32(any()),
        decoder.decode_f16(any()),
        decoder.decode_bf16(any())
    );
    keep!(
        BlockCast::rows(any()),
        BlockCast::mx(any()),
        BlockCast::blocks(any(), any(), any())
    );
    keep!(
        any::<BlockCast>().with_overflow(any()).on(any()).block(),
        any::<BlockCast>().grid(any(), any())
    );
    keep!(
        Backend::fastest(),
        Backend::available().nth(any()),
        Stochastic::new(any()).stream(any()).skip(any())
    );
    keep!(
        decoder.dot(any(), any()),
        Matrix::new(any(), any(), any(), any())
    );
    keep!(
        any::<Matrix>().shape(),
        any::<Matrix>().multiply(any(), any())
    );
    *any::<&mut Counts>() += any();
}

fn casts<F: Float>() {
    let (encoder, decoder, backend, blocks, mut rounding) =
        any::<(Encoder, Decoder, Backend, BlockCast, Stochastic)>();
    let mut search = black_box(ScaleSearch::new(any(), any()));
    search.add::<F>(any());
    keep!(
        search.best(),
        encoder.with_auto_scale::<F>(any()),
        encoder.encode::<F>(any()),
        decoder.decode::<F>(any())
    );
    keep!(
        encoder.encode_slice::<F>(any(), any()),
        encoder.encode_slice_counting::<F>(any(), any())
    );
    keep!(
        decoder.decode_slice::<F>(any(), any()),
        backend.decode::<F>(any(), any(), any())
    );
    keep!(
        backend.encode::<F>(any(), any(), any()),
        backend.encode_counting::<F>(any(), any(), any())
    );
    keep!(
        blocks.encode::<F>(any(), any(), any(), any()),
        blocks.decode::<F>(any(), any(), any(), any())
    );
    keep!(blocks.encode_stochastic::<F>(any(), any(), any(), any(), any()));
    keep!(
        rounding.encode::<F>(any(), any()),
        rounding.encode_slice::<F>(any(), any(), any())
    );
    keep!(
        rounding.round_to_f16::<F>(any()),
        rounding.round_to_bf16::<F>(any())
    );
}

fn typed<T: Fp8>() {
    keep!(
        T::encode::<f32>(any(), any(), any()),
        any::<T>().decode::<f32>(any())
    );
    keep!(
        T::encode_slice::<f32>(any(), any(), any(), any()),
        T::decode_slice::<f32>(any(), any(), any())
    );
}

macro_rules! values {
    ($($type:ty),*) => {$(
        let x = any::<$type>();
        keep!(<$type>::from_bits(any()), <$type>::from_f32(any()), <$type>::from_f64(any()), x.to_bits(), x.to_f32(), x.to_f64());
        keep!(x.is_nan(), x.is_finite(), x.is_normal(), x.is_sign_negative(), x.is_sign_positive(), x.classify());
        keep!(x.abs(), -x, x.total_cmp(any()), x == any(), x.partial_cmp(any()), f32::from(x), f64::from(x));
        typed::<$type>();
    )*};
}

fn json<T: Json<'static>>() {
    keep!(
        T::read_json(any(), any()),
        any::<T>().json_len(),
        any::<T>().write_json(any())
    );
}

fn equations() {
    json::<TensorSlice>();
    json::<ShapedArray>();
    json::<Attribute<i32>>();
    json::<Attribute<f32>>();
    json::<Base64Data>();
    json::<VertexIoInfo>();
    json::<TileMapEquation>();
    json::<TileGatherParams>();
    json::<TileDataBarrierParams>();
    json::<TileConstantParams>();
    json::<TileList>();
    let (data, field, equation) = any::<(Base64Data, VertexIoInfo, TileMapEquation)>();
    keep!(
        Base64Data::encode(any(), any()),
        data.is_empty(),
        data.decoded_len(),
        data.decode(any())
    );
    keep!(
        TensorSlice::rows(any(), any()).nth(any()),
        VertexIoInfo::new(any(), any(), any(), any())
    );
    keep!(
        field.is_constant_input(),
        field == any(),
        TileMapEquation::default()
    );
    keep!(
        equation.num_inputs(),
        equation.num_outputs(),
        equation.num_inouts(),
        equation.use_tmp_space()
    );
}

macro_rules! texts {
    ($($type:ty),*) => {$(show::<$type>();)*};
}

#[cortex_m_rt::entry]
fn main() -> ! {
    tensors();
    scales();
    casts::<f16>();
    casts::<bf16>();
    casts::<f32>();
    casts::<f64>();
    values!(F8F143, F8F152);
    typed::<F8E4M3>();
    typed::<F8E5M2>();
    equations();
    texts!(
        DataType, Shape, TensorInfo, Format, Log2Scale, Backend, Buffer, TileList
    );
    texts!(
        DataTypeError,
        ShapeError,
        TensorInfoError,
        ScaleError,
        LengthMismatch,
        BlockError,
        MatrixError
    );
    texts!(ParseError, BufferTooSmall, Base64Error);
    // So that the linker finds a panic if there is one.
    #[cfg(feature = "panic")]
    keep!(any::<&[u8]>()[any::<usize>()]);
    halt()
}
