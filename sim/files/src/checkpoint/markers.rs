//! What ComfyUI and torchao say about a layer, in a tensor of JSON or in a file's metadata.

use std::collections::{BTreeMap, BTreeSet};

use quartile_core::DataType;
use serde_json::Value;

use super::input::{Checkpoint, Reader, TensorId};
use super::names::{self, module};
use crate::error::ensure;
use crate::safetensors::Notes;
use crate::{Error, Result};

pub(super) const COMFY_TENSOR: &str = "comfy_quant";
const COMFY_NOTE: &str = "_quantization_metadata";
const TORCHAO_NOTE: &str = "tensor_names";

/// What is said about one tensor.
#[derive(Default)]
pub(super) struct Marked {
    /// ComfyUI's name for its format.
    pub format: Option<String>,
    /// The tensor that says so, if one does.
    pub marker: Option<TensorId>,
}

impl Marked {
    /// That of the codes, even if they are stored as bytes. `None` for a format that is not fp8.
    pub fn dtype(&self) -> Option<DataType> {
        match self.format.as_deref()? {
            "float8_e4m3fn" | "mxfp8" => Some(DataType::Float8E4M3Fn),
            "float8_e5m2" => Some(DataType::Float8E5M2),
            _ => None,
        }
    }

    pub fn has_tiled_scales(&self) -> bool {
        self.format.as_deref() == Some("mxfp8")
    }
}

pub(super) struct Markers<'a> {
    checkpoint: &'a Checkpoint,
    /// Those of all the shards.
    notes: BTreeMap<&'a str, &'a str>,
    comfy_layers: BTreeMap<String, Value>,
}

impl<'a> Markers<'a> {
    pub fn new(checkpoint: &'a Checkpoint) -> Result<Self> {
        let mut markers = Self {
            checkpoint,
            notes: BTreeMap::new(),
            comfy_layers: BTreeMap::new(),
        };
        for (key, note) in checkpoint
            .shards
            .iter()
            .flat_map(|shard| shard.notes.iter().flatten())
        {
            markers.notes.insert(key, note);
            if key == COMFY_NOTE {
                let invalid = |error| {
                    Error::invalid(format!("the metadata `{COMFY_NOTE}` is not JSON: {error}"))
                };
                let note: Value = serde_json::from_str(note).map_err(invalid)?;
                markers
                    .comfy_layers
                    .extend(note["layers"].as_object().cloned().unwrap_or_default());
            }
        }
        Ok(markers)
    }

    pub fn comfy(&self, name: &str, reader: &mut Reader) -> Result<Marked> {
        const LONGEST: u64 = 1 << 16;
        if names::leaf(name) != "weight" {
            return Ok(Marked::default());
        }
        let marker_name = format!("{}{COMFY_TENSOR}", module(name));
        let marker = self.checkpoint.find(&marker_name);
        let description = match marker {
            Some(id) => {
                ensure!(
                    self.checkpoint.entry(id).bytes <= LONGEST,
                    "`{marker_name}` is too long for a marker"
                );
                let invalid =
                    |error| Error::invalid(format!("`{marker_name}` is not JSON: {error}"));
                serde_json::from_slice(&reader.whole(id)?).map_err(invalid)?
            }
            None => self
                .comfy_layers
                .get(module(name).trim_end_matches('.'))
                .cloned()
                .unwrap_or_default(),
        };
        let format = description["format"].as_str().or(description.as_str());
        Ok(Marked {
            format: format.map(String::from),
            marker,
        })
    }

    /// The size of a block along each axis, for codes that torchao describes.
    pub fn torchao_block(&self, codes: &str) -> Result<Option<Vec<usize>>> {
        let name = names::decoded(codes);
        let Some(note) = self.notes.get(&*name).filter(|_| name != codes) else {
            return Ok(None);
        };
        let note: Value = serde_json::from_str(note).unwrap_or_default();
        let kind = note["_type"].as_str().unwrap_or("no known type");
        ensure!(
            kind == "Float8Tensor",
            "the metadata says that `{name}` is {kind}, whose scales are not supported"
        );
        Ok(serde_json::from_value(note["_data"]["block_size"].clone()).ok())
    }
}

/// A file's metadata without what would still call these tensors quantised.
pub(super) fn without(notes: &Notes, converted: &BTreeSet<&str>, is_any_left: bool) -> Notes {
    let mut notes = notes.clone()?;
    let parsed = |note: &str| serde_json::from_str::<Value>(note).unwrap_or_default();
    if let Some(mut comfy) = notes.get(COMFY_NOTE).map(|note| parsed(note))
        && let Some(layers) = comfy.get_mut("layers").and_then(Value::as_object_mut)
        && !converted.is_empty()
    {
        layers.retain(|layer, _| !converted.contains(&*format!("{layer}.weight")));
        match layers.is_empty() || !is_any_left {
            true => notes.remove(COMFY_NOTE),
            false => notes.insert(COMFY_NOTE.into(), comfy.to_string()),
        };
    }

    // torchao describes every tensor, and lists them all.
    let is_torchao = |note: &str| parsed(note)["_type"].is_string();
    if notes.contains_key(TORCHAO_NOTE) && !converted.is_empty() && !is_any_left {
        notes.retain(|key, note| key != TORCHAO_NOTE && !is_torchao(note));
    }
    for (_, note) in notes
        .iter_mut()
        .filter(|(key, note)| converted.contains(key.as_str()) && is_torchao(note))
    {
        *note = r#"{"_type": "Tensor"}"#.into();
    }
    Some(notes)
}
