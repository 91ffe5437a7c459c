//! Element types and operations as vertex names spell them.

use quartile_core::DataType;

use crate::suggestion::suggestion;
use crate::{Checked, VertexError};

const C_NAMES: [(DataType, &str); 9] = [
    (DataType::Bool, "bool"),
    (DataType::Int8, "signed char"),
    (DataType::Uint8, "unsigned char"),
    (DataType::Int16, "short"),
    (DataType::Uint16, "unsigned short"),
    (DataType::Int32, "int"),
    (DataType::Uint32, "unsigned int"),
    (DataType::Float16, "half"),
    (DataType::Float32, "float"),
];

/// A type with no C name keeps NumPy's, which binding then refuses.
pub(super) fn c_name(dtype: DataType) -> &'static str {
    C_NAMES
        .iter()
        .find(|(candidate, _)| *candidate == dtype)
        .map_or(dtype.numpy_name(), |&(_, name)| name)
}

/// Takes the usual spelling and `Cast1D`'s, which has `char` and underscores.
pub(super) fn parse_type(name: &str) -> Checked<DataType> {
    let usual = if name == "char" {
        "signed char".into()
    } else {
        name.replace('_', " ")
    };
    let entry = C_NAMES.iter().find(|(_, candidate)| *candidate == usual);
    entry
        .map(|&(dtype, _)| dtype)
        .ok_or_else(|| VertexError::new(format!("no vertex takes the type `{name}`")))
}

/// The operation that a template argument names after `prefix`.
pub(super) fn named<T: Copy>(
    argument: &str,
    prefix: &str,
    all: &[T],
    name: fn(T) -> &'static str,
) -> Checked<T> {
    let bare = argument.strip_prefix(prefix);
    all.iter()
        .copied()
        .find(|&op| Some(name(op)) == bare)
        .ok_or_else(|| {
            let hint = suggestion(
                argument.rsplit("::").next().unwrap_or(argument),
                all.iter().map(|&op| name(op)),
            );
            VertexError::new(format!("unknown operation `{argument}`{hint}"))
        })
}

/// A size as the value of an attribute.
pub(super) fn attribute(count: usize) -> Checked<i32> {
    count
        .try_into()
        .map_err(|_| VertexError::new(format!("{count} elements are too many for one tile")))
}

/// Evaluates an expression with `$T` as whichever of the listed types a data type stands for.
macro_rules! for_type {
    ($dtype:expr, $T:ident in [$($type:ty),*] => $body:expr) => {
        match $dtype {
            $(dtype if dtype == <$type as crate::Scalar>::DTYPE => {
                type $T = $type;
                $body
            })*
            dtype => Err(crate::VertexError::new(format!("this operation does not exist for {dtype}"))),
        }
    };
}

pub(super) use for_type;
