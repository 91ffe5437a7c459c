//! What a model's `config.json` and `hf_quant_config.json` say about its quantisation.

use std::path::Path;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::json;
use crate::{Error, Result};

pub(super) const FILE: &str = "config.json";
/// ModelOpt's.
pub(super) const QUANTISATION_FILE: &str = "hf_quant_config.json";
/// optimum-quanto's, which list the modules that are quantised.
pub(super) const QUANTO_FILES: [&str; 2] = ["quanto_qmap.json", "quantization_map.json"];
pub(super) const KEY: &str = "quantization_config";
/// The first releases of compressed-tensors had a key of their own.
const KEYS: [&str; 2] = [KEY, "compression_config"];
/// Where a model of several parts keeps its language model's config.
const TEXT: &str = "text_config";

/// The key by which a model names the file of its weights, or their index.
pub(super) const WEIGHTS: &str = "transformers_weights";

type Written = IndexMap<String, Box<RawValue>>;

#[derive(Serialize)]
#[serde(untagged)]
enum Part {
    Unchanged(Box<RawValue>),
    Object(Written),
    New(Value),
}

#[derive(Default)]
pub(super) struct Config {
    /// `None` if there is no such file.
    keys: Option<Map<String, Value>>,
    /// The members in order, as text. The order of `id2label` matters to those who list its values.
    as_written: Written,
    quantisation_file: Option<Value>,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self> {
        fn optional<T: serde::de::DeserializeOwned>(path: &Path) -> Result<Option<T>> {
            path.symlink_metadata()
                .is_ok()
                .then(|| json::parse(&json::read(path)?, path))
                .transpose()
        }
        Ok(Self {
            keys: optional(&folder.join(FILE))?,
            as_written: optional(&folder.join(FILE))?.unwrap_or_default(),
            quantisation_file: optional(&folder.join(QUANTISATION_FILE))?,
        })
    }

    pub fn exists(&self) -> bool {
        self.keys.is_some()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.keys.as_ref()?.get(key)
    }

    /// Each description of the quantisation.
    fn descriptions(&self) -> impl Iterator<Item = &Value> {
        let in_config = KEYS
            .iter()
            .flat_map(|key| [self.get(key), self.get(TEXT).and_then(|text| text.get(key))]);
        in_config
            .chain([self.quantisation_file.as_ref()])
            .flatten()
            .filter(|value| value.is_object())
    }

    pub fn is_quantised(&self) -> bool {
        self.descriptions().next().is_some()
    }

    pub fn method(&self) -> Option<&str> {
        self.descriptions()
            .find_map(|description| description["quant_method"].as_str())
    }

    /// Whether all its scales are by blocks, so that one by rows would be a mistake.
    pub fn has_only_blocks(&self) -> bool {
        self.descriptions()
            .any(|description| description["weight_block_size"].is_array())
    }

    /// The height and width of every block or group of weights that it names.
    pub fn blocks(&self) -> Result<Vec<[usize; 2]>> {
        let mut blocks = Vec::new();
        self.descriptions()
            .try_for_each(|description| find_blocks(description, &mut blocks))?;
        blocks.sort_unstable();
        blocks.dedup();
        Ok(blocks)
    }

    /// The text of `config.json` with this quantisation in place of its own, or with none.
    pub fn rewritten(&self, quantisation: Option<Value>) -> Option<String> {
        let is_kept = |key: &str| !KEYS.contains(&key);
        let mut parts = IndexMap::new();
        for (key, text) in self.as_written.iter().filter(|(key, _)| is_kept(key)) {
            let part = match serde_json::from_str::<Written>(text.get()) {
                Ok(mut inner) if key == TEXT => {
                    inner.retain(|key, _| is_kept(key));
                    Part::Object(inner)
                }
                _ => Part::Unchanged(text.clone()),
            };
            parts.insert(key.as_str(), part);
        }
        parts.extend(quantisation.map(|value| (KEY, Part::New(value))));
        self.exists().then(|| json::write(&parts))
    }
}

/// A whole number above zero, which may be written as `128.0` or `"128"`.
fn size(value: &Value) -> Option<usize> {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
    (number >= 1.0 && number.fract() == 0.0).then_some(number as usize)
}

/// `[128, 128]` or `"128x128"`.
fn block(value: &Value) -> Option<[usize; 2]> {
    let sizes = match value.as_str() {
        Some(text) => text.split('x').map(Value::from).collect(),
        None => value.as_array()?.clone(),
    };
    let [rows, columns] = &sizes[..] else {
        return None;
    };
    Some([size(rows)?, size(columns)?])
}

/// Every writer nests these keys in its own way. serde_json has limited the depth.
fn find_blocks(value: &Value, blocks: &mut Vec<[usize; 2]>) -> Result<()> {
    const OF_ACTIVATIONS: [&str; 4] = ["input", "output", "activation", "kv_cache"];
    for (key, inner) in value.as_object().into_iter().flatten() {
        match key.as_str() {
            "weight_block_size" | "block_structure" if !inner.is_null() => {
                let invalid = || {
                    Error::invalid(format!(
                        "the config's `{key}` is not a height and a width, such as [128, 128]"
                    ))
                };
                blocks.push(block(inner).ok_or_else(invalid)?);
            }
            // Methods other than fp8 give these two other forms, such as -1 for no groups.
            "block_size" => blocks.extend(block(inner)),
            "group_size" => blocks.extend(size(inner).map(|width| [1, width])),
            _ if OF_ACTIVATIONS.iter().any(|start| key.starts_with(start)) => {}
            _ => find_blocks(inner, blocks)?,
        }
    }
    Ok(())
}
