//! TessellateIPU's JSON, through the core's reader and writer.

use pyo3::prelude::*;
use quartile_core::wire::{self, Buffers, Json};

use crate::error::invalid;

fn room<T: Default>(length: usize) -> Vec<T> {
    std::iter::repeat_with(T::default).take(length).collect()
}

fn rewritten<'a, T: Json<'a>>(json: &'a str, buffers: Buffers<'a>) -> PyResult<String> {
    let value = T::read_json(json.as_bytes(), buffers).map_err(invalid)?;
    value
        .write_json(&mut room(value.json_len()))
        .map(String::from)
        .map_err(invalid)
}

/// Checks the JSON of one of the types, and returns it as TessellateIPU would print it.
#[pyfunction]
pub fn canonical_json(kind: &str, json: &str) -> PyResult<String> {
    // Each item of a list has a bracket or a comma before it, and a field is longer than this.
    let items = json.bytes().filter(|byte| b"[,".contains(byte)).count();
    let fields = json.len() / r#"{"aval":{"dtype":1,"shape":[]}}"#.len();
    let buffers = Buffers {
        integers: &mut room(items),
        fields: &mut room(fields),
        slices: &mut room(items),
        attributes_i32: &mut room(items),
        attributes_f32: &mut room(items),
        tile_lists: &mut room(items),
        text: &mut room(json.len()),
    };
    match kind {
        "Base64Data" => rewritten::<wire::Base64Data>(json, buffers),
        "IpuShapedArray" => rewritten::<wire::ShapedArray>(json, buffers),
        "IpuTensorSlice" => rewritten::<wire::TensorSlice>(json, buffers),
        "IpuTileMapEquation" => rewritten::<wire::TileMapEquation>(json, buffers),
        "IpuVertexAttributeF32" => rewritten::<wire::Attribute<f32>>(json, buffers),
        "IpuVertexAttributeI32" => rewritten::<wire::Attribute<i32>>(json, buffers),
        "IpuVertexIOInfo" => rewritten::<wire::VertexIoInfo>(json, buffers),
        "TileConstantParams" => rewritten::<wire::TileConstantParams>(json, buffers),
        "TileDataBarrierParams" => rewritten::<wire::TileDataBarrierParams>(json, buffers),
        "TileGatherParams" => rewritten::<wire::TileGatherParams>(json, buffers),
        _ => Err(invalid(format!(
            "`{kind}` is not a type of the wire format"
        ))),
    }
}
