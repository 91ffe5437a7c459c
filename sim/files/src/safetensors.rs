//! The header of a `.safetensors` file. The library checks it; the data is streamed past it.

use std::collections::BTreeMap;
use std::io::Read;

use quartile_core::DataType;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::entry::{Entry, Stored};
use crate::error::ensure;
use crate::{Error, Result};

/// The format's own limit.
const LONGEST_HEADER: u64 = 100_000_000;
const NOTES_KEY: &str = "__metadata__";

/// The free text that a file may carry.
pub(super) type Notes = Option<BTreeMap<String, String>>;

const DTYPES: [(DataType, Dtype); 18] = [
    (DataType::Bool, Dtype::BOOL),
    (DataType::Uint8, Dtype::U8),
    (DataType::Int8, Dtype::I8),
    (DataType::Uint16, Dtype::U16),
    (DataType::Int16, Dtype::I16),
    (DataType::Uint32, Dtype::U32),
    (DataType::Int32, Dtype::I32),
    (DataType::Uint64, Dtype::U64),
    (DataType::Int64, Dtype::I64),
    (DataType::Float16, Dtype::F16),
    (DataType::Bfloat16, Dtype::BF16),
    (DataType::Float32, Dtype::F32),
    (DataType::Float64, Dtype::F64),
    (DataType::Complex64, Dtype::C64),
    (DataType::Float8F143, Dtype::F8_E4M3FNUZ),
    (DataType::Float8F152, Dtype::F8_E5M2FNUZ),
    (DataType::Float8E4M3Fn, Dtype::F8_E4M3),
    (DataType::Float8E5M2, Dtype::F8_E5M2),
];

/// Each array with the offset of its data, in the file's order.
pub(super) fn read_header(input: &mut impl Read, size: u64) -> Result<(Vec<(Entry, u64)>, Notes)> {
    let mut length = [0; 8];
    ensure!(
        input.read_exact(&mut length).is_ok(),
        "the file is truncated: it has no safetensors header"
    );
    let length = u64::from_le_bytes(length);
    ensure!(
        length <= size.saturating_sub(8),
        "the file is truncated, or not safetensors: its header claims {length} of its {size} bytes"
    );
    ensure!(
        length <= LONGEST_HEADER,
        "the header has {length} bytes; the limit is {LONGEST_HEADER}"
    );
    let mut json = vec![0; length as usize];
    input.read_exact(&mut json).map_err(Error::invalid)?;
    let header: Metadata = serde_json::from_slice(&json)
        .map_err(|error| Error::invalid(format!("the safetensors header is invalid: {error}")))?;
    let (promised, held) = (header.data_len() as u64, size - 8 - length);
    ensure!(
        promised <= held,
        "the file is truncated: its header promises {promised} bytes of data, but it holds {held}"
    );
    ensure!(
        promised == held,
        "the file has {} bytes after its last tensor",
        held - promised
    );

    let mut tensors: Vec<_> = header.tensors().into_iter().collect();
    tensors.sort_by(|a, b| (a.1.data_offsets, &a.0).cmp(&(b.1.data_offsets, &b.0)));
    let entry = |(name, info): (String, &TensorInfo)| {
        let known = DTYPES.iter().find(|(_, dtype)| *dtype == info.dtype);
        let stored = known.map_or(Stored::OtherSafetensors(info.dtype), |&(dtype, _)| {
            Stored::Known(dtype)
        });
        let (start, end) = info.data_offsets;
        (
            Entry {
                name,
                stored,
                shape: info.shape.clone(),
                bytes: (end - start) as u64,
            },
            8 + length + start as u64,
        )
    };
    Ok((
        tensors.into_iter().map(entry).collect(),
        header.metadata().clone().map(BTreeMap::from_iter),
    ))
}

/// The type to write, or `None` if the format has none.
pub(super) fn dtype(stored: &Stored) -> Option<Dtype> {
    match *stored {
        Stored::Known(known) => DTYPES
            .iter()
            .find(|(candidate, _)| *candidate == known)
            .map(|&(_, dtype)| dtype),
        Stored::OtherSafetensors(dtype) => Some(dtype),
        Stored::Unlabelled(_) | Stored::OtherNumpy(_) | Stored::Opaque { .. } => None,
    }
}

/// The header, and the offset of each array's data. Wider types come first, which keeps all aligned.
pub(super) fn header(
    entries: &[Entry],
    dtypes: &[Dtype],
    notes: &Notes,
) -> Result<(Vec<u8>, Vec<u64>)> {
    let mut order: Vec<usize> = (0..entries.len()).collect();
    order.sort_by_key(|&index| std::cmp::Reverse(dtypes[index].bitsize()));
    // The library would write the notes in a different order each time.
    let mut members: serde_json::Map<_, _> = notes
        .iter()
        .map(|notes| (NOTES_KEY.into(), serde_json::json!(notes)))
        .collect();
    let (mut starts, mut end) = (vec![0; entries.len()], 0);
    for index in order {
        let Entry {
            name, shape, bytes, ..
        } = &entries[index];
        ensure!(
            name != NOTES_KEY,
            "safetensors keeps the name `{NOTES_KEY}` for itself"
        );
        (starts[index], end) = (end, end + bytes);
        let info = TensorInfo {
            dtype: dtypes[index],
            shape: shape.clone(),
            data_offsets: (starts[index] as usize, end as usize),
        };
        members.insert(name.clone(), serde_json::json!(info));
    }
    let mut json = serde_json::Value::from(members).to_string().into_bytes();
    json.resize(json.len().next_multiple_of(8), b' ');
    let header = [&(json.len() as u64).to_le_bytes()[..], &json].concat();
    starts
        .iter_mut()
        .for_each(|start| *start += header.len() as u64);
    Ok((header, starts))
}
