//! A model's index, which says which shard has each tensor.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Component, Path, PathBuf};

use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use super::json;
use crate::Result;
use crate::error::ensure;

pub(super) const SUFFIX: &str = ".safetensors.index.json";

pub(super) struct Index {
    pub path: PathBuf,
    /// Each path is relative, and stays within the folder.
    pub shards: BTreeMap<String, PathBuf>,
    /// All the keys but `weight_map`.
    others: Map<String, Value>,
}

#[derive(Deserialize)]
struct Keys {
    #[serde(deserialize_with = "without_repeats")]
    weight_map: BTreeMap<String, String>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

/// A plain map would keep the last of two entries without a word.
fn without_repeats<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    struct Entries;

    impl<'de> Visitor<'de> for Entries {
        type Value = BTreeMap<String, String>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a map from tensors to shards")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
            let mut map = BTreeMap::new();
            while let Some((tensor, shard)) = entries.next_entry::<String, String>()? {
                if map.contains_key(&tensor) {
                    return Err(A::Error::custom(format!("`{tensor}` is named twice")));
                }
                map.insert(tensor, shard);
            }
            Ok(map)
        }
    }
    deserializer.deserialize_map(Entries)
}

impl Index {
    pub fn read(path: &Path) -> Result<Self> {
        let Keys { weight_map, others } = json::parse(&json::read(path)?, path)?;
        let mut shards = BTreeMap::new();
        for (tensor, shard) in weight_map {
            let parts = || {
                Path::new(&shard)
                    .components()
                    .filter(|&part| part != Component::CurDir)
            };
            ensure!(
                parts().all(|part| matches!(part, Component::Normal(_))),
                "{}: `{tensor}` is in `{shard}`, which is outside the folder",
                path.display()
            );
            ensure!(
                shard.ends_with(".safetensors"),
                "{}: `{tensor}` is in `{shard}`, which is not a .safetensors file",
                path.display()
            );
            shards.insert(tensor, parts().collect());
        }
        Ok(Self {
            path: path.into(),
            shards,
            others,
        })
    }

    /// The text of the same index for other tensors, whose data take `total_size` bytes.
    pub fn rewritten(&self, shards: BTreeMap<&str, &Path>, total_size: u64) -> String {
        let mut keys = self.others.clone();
        let mut metadata = keys
            .get("metadata")
            .and_then(Value::as_object)
            .cloned()
            .unwrap_or_default();
        metadata.insert("total_size".into(), total_size.into());
        keys.insert("metadata".into(), metadata.into());
        keys.insert("weight_map".into(), json!(shards));
        json::write(&keys)
    }
}
