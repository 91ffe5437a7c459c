//! Element types, as PopART and NumPy name them and as the IPU numbers them.

use core::{fmt, str::FromStr};

macro_rules! data_types {
    ($($variant:ident $popart:literal $numpy:literal $size:expr;)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        pub enum DataType {
            $(#[doc = concat!("`", $popart, "`, or `", $numpy, "`.")] $variant,)*
        }

        impl DataType {
            /// Every data type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// PopART's upper-case name, such as `FLOAT`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $popart,)* }
            }

            /// NumPy's lower-case name, such as `float32`. `Display` prints this one.
            pub const fn numpy_name(self) -> &'static str {
                match self { $(Self::$variant => $numpy,)* }
            }

            /// Bytes per element. `STRING` and `UNDEFINED` have no size.
            pub const fn size(self) -> Option<usize> {
                match self { $(Self::$variant => $size,)* }
            }
        }
    };
}

data_types! {
    Uint8 "UINT8" "uint8" Some(1);
    Int8 "INT8" "int8" Some(1);
    Uint16 "UINT16" "uint16" Some(2);
    Int16 "INT16" "int16" Some(2);
    Int32 "INT32" "int32" Some(4);
    Int64 "INT64" "int64" Some(8);
    Uint32 "UINT32" "uint32" Some(4);
    Uint64 "UINT64" "uint64" Some(8);
    Bool "BOOL" "bool" Some(1);
    Float32 "FLOAT" "float32" Some(4);
    Float16 "FLOAT16" "float16" Some(2);
    Bfloat16 "BFLOAT16" "bfloat16" Some(2);
    Float64 "DOUBLE" "float64" Some(8);
    Complex64 "COMPLEX64" "complex64" Some(8);
    Complex128 "COMPLEX128" "complex128" Some(16);
    String "STRING" "string" None;
    Undefined "UNDEFINED" "undefined" None;
    Float8F143 "FLOAT8_143" "float8_143" Some(1);
    Float8F152 "FLOAT8_152" "float8_152" Some(1);
    Float8E4M3Fn "FLOAT8_E4M3FN" "float8_e4m3fn" Some(1);
    Float8E5M2 "FLOAT8_E5M2" "float8_e5m2" Some(1);
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.numpy_name())
    }
}

impl FromStr for DataType {
    type Err = DataTypeError;

    /// Takes PopART's name or NumPy's.
    fn from_str(name: &str) -> Result<Self, DataTypeError> {
        let named = |dtype: &Self| dtype.name() == name || dtype.numpy_name() == name;
        Self::ALL
            .iter()
            .copied()
            .find(named)
            .ok_or(DataTypeError::UnknownName)
    }
}

/// Poplar's element types, numbered as in TessellateIPU's JSON.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[allow(missing_docs, reason = "the variants are Poplar's C type names")]
#[non_exhaustive]
pub enum IpuType {
    Bool = 1,
    Char,
    #[default]
    UnsignedChar,
    Short,
    UnsignedShort,
    Int,
    UnsignedInt,
    Long,
    UnsignedLong,
    Quarter,
    Half,
    Float,
}

/// In code order. `Long` has no data type of its own, and `Quarter` does not say which fp8 format it is.
const IPU_TYPES: [(IpuType, Option<DataType>); 12] = [
    (IpuType::Bool, Some(DataType::Bool)),
    (IpuType::Char, Some(DataType::Int8)),
    (IpuType::UnsignedChar, Some(DataType::Uint8)),
    (IpuType::Short, Some(DataType::Int16)),
    (IpuType::UnsignedShort, Some(DataType::Uint16)),
    (IpuType::Int, Some(DataType::Int32)),
    (IpuType::UnsignedInt, Some(DataType::Uint32)),
    (IpuType::Long, None),
    (IpuType::UnsignedLong, None),
    (IpuType::Quarter, None),
    (IpuType::Half, Some(DataType::Float16)),
    (IpuType::Float, Some(DataType::Float32)),
];

impl IpuType {
    /// The type with this number, from 1 to 12.
    pub fn from_code(code: u8) -> Option<Self> {
        IPU_TYPES
            .get(usize::from(code.checked_sub(1)?))
            .map(|&(ipu, _)| ipu)
    }

    /// The number that stands for this type in JSON.
    pub const fn code(self) -> u8 {
        self as u8
    }

    /// Bytes per element. The IPU's `long` has 32 bits.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::Char | Self::UnsignedChar | Self::Quarter => 1,
            Self::Short | Self::UnsignedShort | Self::Half => 2,
            Self::Int | Self::UnsignedInt | Self::Long | Self::UnsignedLong | Self::Float => 4,
        }
    }
}

impl TryFrom<DataType> for IpuType {
    type Error = DataTypeError;

    /// Both of Graphcore's fp8 formats are `Quarter`.
    fn try_from(dtype: DataType) -> Result<Self, DataTypeError> {
        if matches!(dtype, DataType::Float8F143 | DataType::Float8F152) {
            return Ok(Self::Quarter);
        }
        let entry = IPU_TYPES
            .iter()
            .find(|(_, equivalent)| *equivalent == Some(dtype));
        entry
            .map(|&(ipu, _)| ipu)
            .ok_or(DataTypeError::NoIpuType(dtype))
    }
}

impl TryFrom<IpuType> for DataType {
    type Error = DataTypeError;

    fn try_from(ipu: IpuType) -> Result<Self, DataTypeError> {
        let entry = IPU_TYPES.iter().find(|(candidate, _)| *candidate == ipu);
        entry
            .and_then(|&(_, dtype)| dtype)
            .ok_or(DataTypeError::NoDataType(ipu))
    }
}

/// A name or type has no equivalent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum DataTypeError {
    /// Neither PopART nor NumPy has a type of that name.
    UnknownName,
    /// The IPU has no such type.
    NoIpuType(DataType),
    /// The IPU type does not stand for exactly one data type.
    NoDataType(IpuType),
}

impl fmt::Display for DataTypeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownName => f.write_str("unknown data type"),
            Self::NoIpuType(dtype) => write!(f, "{dtype} is not a type that vertices can take"),
            Self::NoDataType(ipu) => write!(
                f,
                "IPU type {} ({ipu:?}) has no NumPy equivalent",
                ipu.code()
            ),
        }
    }
}

impl core::error::Error for DataTypeError {}
