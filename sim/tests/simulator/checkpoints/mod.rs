//! `quartile cast` on checkpoints as other tools write them. The files are put together here.

mod conventions;
mod folders;
mod layouts;
mod losses;
mod numpy;
mod scales;
mod twins;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::command::Folder;

#[derive(Clone, Debug, PartialEq)]
struct Tensor {
    dtype: String,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

fn raw(dtype: &str, shape: &[usize], bytes: impl Into<Vec<u8>>) -> Tensor {
    Tensor {
        dtype: dtype.into(),
        shape: shape.into(),
        bytes: bytes.into(),
    }
}

/// Each element from its number.
fn floats(shape: &[usize], element: impl Fn(usize) -> f32) -> Tensor {
    let elements = (0..shape.iter().product()).map(element);
    raw(
        "F32",
        shape,
        elements.flat_map(f32::to_le_bytes).collect::<Vec<_>>(),
    )
}

/// E4M3 codes for 1, -1.5, 448 and 2^-9 in turn, and 0 at every fifth.
fn codes(shape: &[usize]) -> Tensor {
    let all =
        (0..shape.iter().product()).map(|index: usize| [0x38, 0xbc, 0x7e, 0x01, 0][index % 5]);
    raw("F8_E4M3", shape, all.collect::<Vec<u8>>())
}

fn code_value(index: usize) -> f32 {
    [1.0, -1.5, 448.0, 1.0 / 512.0, 0.0][index % 5]
}

/// A different one for each number, and no power of two.
fn factor(index: usize) -> f32 {
    0.003 * (index + 1) as f32
}

impl Tensor {
    fn values(&self) -> Vec<f32> {
        assert_eq!(self.dtype, "F32");
        bytemuck::pod_collect_to_vec(&self.bytes)
    }
}

fn file(tensors: &[(&str, Tensor)], metadata: Value) -> Vec<u8> {
    let mut header = json!({"__metadata__": metadata});
    let mut data = Vec::new();
    for (name, tensor) in tensors {
        let offsets = [data.len(), data.len() + tensor.bytes.len()];
        header[name] =
            json!({"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": offsets});
        data.extend(&tensor.bytes);
    }
    let header = header.to_string();
    [&header.len().to_le_bytes(), header.as_bytes(), &data].concat()
}

impl Folder {
    fn put(&self, name: &str, tensors: &[(&str, Tensor)]) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.write(name, file(tensors, json!({"format": "pt"})));
    }

    /// A model of one file, in `in`.
    fn model(config: Value, tensors: &[(&str, Tensor)]) -> Self {
        let folder = Self::new();
        folder.put("in/model.safetensors", tensors);
        folder.write("in/config.json", config.to_string());
        folder
    }

    fn tensors(&self, name: &str) -> BTreeMap<String, Tensor> {
        let bytes = std::fs::read(self.path(name)).unwrap();
        let file = safetensors::SafeTensors::deserialize(&bytes).unwrap();
        file.iter()
            .map(|(name, view)| {
                (
                    name.into(),
                    raw(&view.dtype().to_string(), view.shape(), view.data()),
                )
            })
            .collect()
    }

    fn metadata(&self, name: &str) -> Value {
        let bytes = std::fs::read(self.path(name)).unwrap();
        json!(
            safetensors::SafeTensors::read_metadata(&bytes)
                .unwrap()
                .1
                .metadata()
        )
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&std::fs::read(self.path(name)).unwrap()).unwrap()
    }
}

fn named<const N: usize>(tensors: [(&str, Tensor); N]) -> BTreeMap<String, Tensor> {
    tensors
        .into_iter()
        .map(|(name, tensor)| (name.into(), tensor))
        .collect()
}
