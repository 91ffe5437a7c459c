//! Any bytes, as a program, as each kind of array file, or as a model's index or config, give a result or an error
//! within a cap on memory.
//! A program that is accepted is valid JSON. What is accepted can be written out and read back the same.

#![no_main]

use std::alloc::System;
use std::path::Path;

use quartile_sim::files::{ArrayFile, CastLayout, FileCast, OutputFile, Scales, write_arrays};
use quartile_sim::vertex::Registry;
use quartile_sim::{DataType, Device, HostTensor, Plan, Program, RunOptions};
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// An allocation past the cap aborts, which the fuzzer counts as a finding.
#[global_allocator]
static ALLOCATOR: cap::Cap<System> = cap::Cap::new(System, 256 << 20);

const WHILE_PASSES: u64 = 3;

/// The product of every loop count, which bounds how long a run takes.
fn passes(value: &Value) -> f64 {
    match value {
        Value::Object(members) => {
            let own = match value.get("condition") {
                Some(_) => WHILE_PASSES as f64 + 1.0,
                None => value["count"].as_f64().unwrap_or(1.0).max(1.0),
            };
            own * members.values().map(passes).product::<f64>()
        }
        Value::Array(items) => items.iter().map(passes).product(),
        _ => 1.0,
    }
}

fn program(json: &[u8]) {
    let Ok(program) = Program::from_json(json, &Registry::default()) else {
        return;
    };
    serde_json::from_slice::<&RawValue>(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json))
        .unwrap();
    let written = program.to_json().unwrap();
    assert_eq!(
        Program::from_json(&written, &Registry::default())
            .unwrap()
            .to_json()
            .unwrap(),
        written
    );
    let Ok(plan) = Plan::new(&program, Device::Gc200) else {
        return;
    };
    plan.verify().unwrap();
    let report = plan.report();
    assert_eq!(report.fits, report.out_of_memory.is_none());
    let bytes: usize = program
        .inputs()
        .chain(program.outputs())
        .map(|(_, ty)| ty.bytes())
        .sum();
    if bytes < 1 << 16
        && report.memory.peak_bytes < 1 << 16
        && report.cycles.total < 1 << 20
        && passes(&serde_json::from_str(&written).unwrap()) <= 100.0
    {
        let inputs: Vec<_> = program
            .inputs()
            .map(|(name, ty)| {
                (
                    name,
                    HostTensor::from_bytes(ty.clone(), vec![1; ty.bytes()]).unwrap(),
                )
            })
            .collect();
        if let Ok(outputs) = plan.run(&inputs, &RunOptions::default().max_passes(WHILE_PASSES)) {
            plan.profile(&outputs).unwrap().report();
            assert!(
                outputs
                    .iter()
                    .map(|(name, tensor)| (name, tensor.tensor_type()))
                    .eq(program.outputs())
            );
        }
    }
}

fn arrays(path: &Path, copy: &Path) {
    let Ok(mut file) = ArrayFile::open(path) else {
        return;
    };
    for name in file.names().map(str::to_owned).collect::<Vec<_>>() {
        let Ok(tensor) = file.read(&name) else {
            continue;
        };
        let mut output = OutputFile::create(copy).unwrap();
        if write_arrays(&mut output, [("x", &tensor)]).is_ok() {
            output.commit().unwrap();
            assert_eq!(ArrayFile::open(copy).unwrap().read("x").unwrap(), tensor);
        }
    }
    for cast in [
        FileCast::to(DataType::Float8F143),
        FileCast::to(DataType::Float8E4M3Fn),
        FileCast::to(DataType::Float8E4M3Fn).scales(Scales::Mx),
        FileCast::to(DataType::Float8E5M2).scales("block=2x3".parse().unwrap()),
        FileCast::to(DataType::Float8F143).keep_codes(true),
        FileCast::to(DataType::Float16),
    ] {
        if cast.run(path, copy).is_ok() {
            ArrayFile::open(copy).unwrap();
        }
    }
}

/// A safetensors file of one tensor, each of whose bytes is 0x38.
fn shard(name: &str, dtype: &str, shape: [usize; 2], bytes: usize) -> Vec<u8> {
    let header =
        json!({name: {"dtype": dtype, "shape": shape, "data_offsets": [0, bytes]}}).to_string();
    [
        &header.len().to_le_bytes(),
        header.as_bytes(),
        &vec![0x38; bytes],
    ]
    .concat()
}

/// The bytes as each JSON file of a model whose scale is in another shard. A folder that is written casts again.
fn model(json: &[u8]) {
    let index = br#"{"weight_map": {"m.q_proj.weight": "a.safetensors", "m.q_proj.weight_scale_inv": "b.safetensors"}}"#;
    for replaced in [
        "model.safetensors.index.json",
        "config.json",
        "hf_quant_config.json",
    ] {
        let folder = tempfile::tempdir().unwrap();
        let [input, output, again] = ["in", "out", "again"].map(|name| folder.path().join(name));
        std::fs::create_dir(&input).unwrap();
        for (name, bytes) in [
            (
                "a.safetensors",
                &shard("m.q_proj.weight", "F8_E4M3", [5, 7], 35)[..],
            ),
            (
                "b.safetensors",
                &shard("m.q_proj.weight_scale_inv", "F32", [2, 2], 16),
            ),
            ("model.safetensors.index.json", index),
            ("config.json", br#"{"model_type": "llama"}"#),
            (replaced, json),
        ] {
            std::fs::write(input.join(name), bytes).unwrap();
        }
        let for_transformers =
            FileCast::to(DataType::Float8E4M3Fn).layout(CastLayout::CompressedTensors);
        let decoding = FileCast::to(DataType::Float32);
        if for_transformers
            .run(&input, &output)
            .or_else(|_| decoding.run(&input, &output))
            .is_ok()
        {
            decoding.run(&output, &again).unwrap();
        } else {
            assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        }
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    program(data);
    let extension = match data {
        [0x93, ..] => "npy",
        [b'P', ..] => "npz",
        [b'{', b'"' | b'\n', ..] => return model(data),
        _ => "safetensors",
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input").with_extension(extension);
    std::fs::write(&path, data).unwrap();
    arrays(&path, &folder.path().join("copy.safetensors"));
});
