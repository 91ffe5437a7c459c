//! The Rust types that tensors hold.

use bytemuck::{CheckedBitPattern, NoUninit, Pod, Zeroable};
use half::{bf16, f16};
use quartile_core::DataType;
use quartile_core::float8::{F8E4M3, F8E5M2};
use quartile_core::fp8::{F8F143, F8F152};

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that a [`HostTensor`](super::HostTensor) can be made from and read as.
pub trait Scalar: NoUninit + CheckedBitPattern + Send + Sync + sealed::Sealed {
    /// Its data type.
    const DTYPE: DataType;
}

/// A [`Scalar`] for which any bytes are a value, so that it can be a view of tile memory.
pub trait Element: Scalar + Pod {}

impl<T: Scalar + Pod> Element for T {}

/// A boolean in tile memory: one byte, true unless it is zero.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bool(u8);

impl From<bool> for Bool {
    #[inline]
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl From<Bool> for bool {
    #[inline]
    fn from(value: Bool) -> Self {
        value.0 != 0
    }
}

impl PartialEq for Bool {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        bool::from(*self) == bool::from(*other)
    }
}

impl PartialOrd for Bool {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        bool::from(*self).partial_cmp(&bool::from(*other))
    }
}

macro_rules! scalars {
    ($($type:ty: $dtype:ident),*) => {$(
        impl sealed::Sealed for $type {}

        impl Scalar for $type {
            const DTYPE: DataType = DataType::$dtype;
        }
    )*};
}

scalars! {
    bool: Bool, Bool: Bool, u8: Uint8, i8: Int8, u16: Uint16, i16: Int16, u32: Uint32, i32: Int32, u64: Uint64,
    i64: Int64, f16: Float16, bf16: Bfloat16, f32: Float32, f64: Float64,
    F8F143: Float8F143, F8F152: Float8F152, F8E4M3: Float8E4M3Fn, F8E5M2: Float8E5M2
}
