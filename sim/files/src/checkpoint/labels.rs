//! Giving a NumPy file's unlabelled arrays the type that the caller named.

use quartile_core::DataType;

use super::input::Checkpoint;
use super::names::is_wide_float;
use crate::entry::{Container, Entry, Stored};
use crate::error::ensure;
use crate::host::{element_size, is_fp8};
use crate::{Error, Result};

pub(super) fn apply(from: Option<DataType>, checkpoint: &mut Checkpoint) -> Result<()> {
    ensure!(
        from.is_none_or(|from| is_fp8(from) || is_wide_float(from)),
        "--from takes a float type"
    );
    for shard in &mut checkpoint.shards {
        let is_alone = shard.container == Container::Npy;
        shard
            .entries
            .iter_mut()
            .try_for_each(|entry| label(entry, from, is_alone))?;
    }
    let entries = || checkpoint.tensors().map(|(_, entry)| entry);
    if let (Some(from), Some(first)) = (from, entries().next()) {
        let is_used = entries().any(|entry| entry.dtype() == Some(from));
        ensure!(
            is_used,
            "--from is {from}, but the file says that `{}` is {}",
            first.name,
            first.stored
        );
    }
    Ok(())
}

fn label(
    Entry { name, stored, .. }: &mut Entry,
    from: Option<DataType>,
    is_alone: bool,
) -> Result<()> {
    match (&*stored, from) {
        (&Stored::Unlabelled(size), Some(from)) if element_size(from) == size => {
            *stored = Stored::Known(from)
        }
        (&Stored::Unlabelled(size), _) => {
            let choices = if size == 1 {
                "float8_143, float8_152, float8_e4m3fn or float8_e5m2"
            } else {
                "bfloat16"
            };
            return Err(Error::invalid(format!(
                "`{name}` does not say what its {size}-byte elements are; pass --from {choices}"
            )));
        }
        // Codes that were saved as plain unsigned integers.
        (Stored::Known(DataType::Uint8), Some(from)) if is_alone && is_fp8(from) => {
            *stored = Stored::Known(from)
        }
        (Stored::Known(DataType::Uint16), Some(from @ DataType::Bfloat16)) if is_alone => {
            *stored = Stored::Known(from)
        }
        _ => ensure!(
            !is_alone || !is_long_double(stored),
            "`{name}` is {stored}, whose format depends on the machine; save it as float64"
        ),
    }
    Ok(())
}

pub(super) fn is_long_double(stored: &Stored) -> bool {
    matches!(stored, Stored::OtherNumpy(npyz::DType::Plain(ty)) if ty.type_char() == npyz::TypeChar::Float)
}
