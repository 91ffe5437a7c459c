//! What the three kinds of array file have in common.

use std::path::Path;

use quartile_core::DataType;

use crate::host::element_size;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Container {
    Npy,
    Npz,
    Safetensors,
}

impl Container {
    pub fn of(path: &Path) -> Result<Self> {
        match path
            .extension()
            .and_then(|extension| extension.to_str())
            .map(str::to_ascii_lowercase)
            .as_deref()
        {
            Some("npy") => Ok(Self::Npy),
            Some("npz") => Ok(Self::Npz),
            Some("safetensors") => Ok(Self::Safetensors),
            _ => Err(Error::invalid(format!(
                "{}: the name must end in .npy, .npz or .safetensors",
                path.display()
            ))),
        }
    }
}

/// What a file says its elements are.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Stored {
    Known(DataType),
    /// Elements of this many bytes, and no more is said. ml_dtypes saves its types so.
    Unlabelled(usize),
    /// Types that can only be copied, into a file of the same family.
    OtherNumpy(npyz::DType),
    OtherSafetensors(safetensors::Dtype),
    /// A member of a `.npz` that is copied unread, header and all.
    Opaque {
        member: String,
        holds: &'static str,
    },
}

impl std::fmt::Display for Stored {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Known(dtype) => dtype.fmt(f),
            Self::Unlabelled(size) => write!(f, "unlabelled {size}-byte elements"),
            Self::OtherNumpy(dtype) => f.write_str(&dtype.descr()),
            Self::OtherSafetensors(dtype) => dtype.fmt(f),
            Self::Opaque { holds, .. } => f.write_str(holds),
        }
    }
}

/// One array of a file, without its data.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub name: String,
    pub stored: Stored,
    pub shape: Vec<usize>,
    pub bytes: u64,
}

impl Entry {
    /// `shape` must be that of an array whose size has been checked.
    pub fn known(name: &str, dtype: DataType, shape: &[usize]) -> Self {
        let bytes = shape
            .iter()
            .fold(element_size(dtype) as u64, |bytes, &dim| {
                bytes.saturating_mul(dim as u64)
            });
        Self {
            name: name.into(),
            stored: Stored::Known(dtype),
            shape: shape.to_vec(),
            bytes,
        }
    }

    /// It saturates, as the lengths of an empty array may be anything.
    pub fn elements(&self) -> usize {
        self.shape
            .iter()
            .fold(1, |count, &length| count.saturating_mul(length))
    }

    pub fn dtype(&self) -> Option<DataType> {
        if let Stored::Known(dtype) = self.stored {
            Some(dtype)
        } else {
            None
        }
    }
}

/// How an array's bytes differ from little-endian C order.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Layout {
    /// The size of the words whose bytes are reversed, if any are.
    pub big_endian_word: Option<usize>,
    pub fortran_order: bool,
}
