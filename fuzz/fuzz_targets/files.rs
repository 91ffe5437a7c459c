//! Any bytes, as a program or as each kind of array file, give a result or an error within a cap on memory.
//! A program that is accepted is valid JSON. What is accepted can be written out and read back the same.

#![no_main]

use std::alloc::System;
use std::path::Path;

use quartile_sim::files::{ArrayFile, FileCast, OutputFile, write_arrays};
use quartile_sim::vertex::Registry;
use quartile_sim::{DataType, Device, HostTensor, Plan, Program, RunOptions};
use serde_json::Value;
use serde_json::value::RawValue;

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
        FileCast::to(DataType::Float8F143).auto_scale(),
        FileCast::to(DataType::Float16),
    ] {
        if cast.run(path, copy).is_ok() {
            ArrayFile::open(copy).unwrap();
        }
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    program(data);
    let extension = match data {
        [0x93, ..] => "npy",
        [b'P', ..] => "npz",
        [b'{', b'"', ..] => return,
        _ => "safetensors",
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input").with_extension(extension);
    std::fs::write(&path, data).unwrap();
    arrays(&path, &folder.path().join("copy.safetensors"));
});
