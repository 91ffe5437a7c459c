//! Files that released commits wrote: those in `data/f55549b` by that one, and the rest by 602a428. Users have such
//! files, so these must never be edited.

use quartile_sim::{HostTensor, Instance};
use serde_json::Value;

use crate::Test;
use crate::command::Folder;
use crate::program_files::{EVERY_STEP, plan};

/// Asserts that each key of `old` is still there, with the same kind of value.
fn assert_keeps_keys(old: &Value, new: &Value, path: &str) {
    assert_eq!(
        std::mem::discriminant(old),
        std::mem::discriminant(new),
        "{path}"
    );
    match old {
        Value::Object(members) => {
            for (key, value) in members {
                assert_keeps_keys(value, &new[key], &format!("{path}.{key}"));
            }
        }
        Value::Array(items) if !items.is_empty() => assert_keeps_keys(&items[0], &new[0], path),
        _ => {}
    }
}

#[test]
fn a_report_has_every_key_of_format_1() -> Test {
    let old: Value = serde_json::from_str(include_str!("data/report1.json")).unwrap();
    let new: Value = serde_json::from_str(&plan(EVERY_STEP)?.report().to_json()).unwrap();
    assert_eq!(new["format"], 1);
    assert_keeps_keys(&old, &new, "report");
    Ok(())
}

#[test]
fn cast_files_decode_with_their_scales() -> Test {
    let folder = Folder::new();
    folder.write("scaled.npz", include_bytes!("data/scaled.npz"));
    folder.write(
        "scaled.safetensors",
        include_bytes!("data/scaled.safetensors"),
    );
    // 1000, -2000, 250 and 3 were cast at a scale of 2^-4, and rounded to four significant bits.
    let expected = HostTensor::new([[1024.0, -2048.0], [256.0, 3.0]])?;
    for file in ["scaled.npz", "scaled.safetensors"] {
        folder.expect(&format!("cast {file} plain.npz --to float32"), 0, &[]);
        assert_eq!(folder.load("plain.npz", "w")?, expected);
    }
    Ok(())
}

const F55549B: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/simulator/data/f55549b");

/// A folder with a copy of each of these files.
fn with_stored(names: &[&str]) -> Folder {
    let folder = Folder::new();
    for name in names {
        std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
        std::fs::copy(format!("{F55549B}/{name}"), folder.path(name)).unwrap();
    }
    folder
}

/// The matrix that was cast. Its values have four significant bits and a narrow range, so every scale kept them.
fn cast_matrix() -> quartile_sim::Result<HostTensor<'static>> {
    let value = |index: usize| (8 + index % 5) as f32 * 2_f32.powi((index / 7 % 6) as i32 - 12);
    let row = |row: usize| {
        (0..40)
            .map(|column| value(40 * row + column))
            .collect::<Vec<_>>()
    };
    HostTensor::new((0..6).map(row).collect::<Vec<_>>())
}

#[test]
fn row_block_and_mx_scales_decode() -> Test {
    for scales in ["row", "block", "mx"] {
        for kind in ["npz", "safetensors"] {
            let file = format!("{scales}.{kind}");
            let folder = with_stored(&[&file]);
            folder.expect(&format!("cast {file} plain.npy --to float32"), 0, &[]);
            assert_eq!(folder.load("plain.npy", "plain")?, cast_matrix()?, "{file}");
        }
    }
    Ok(())
}

#[test]
fn compressed_tensors_folders_decode() -> Test {
    for model in ["rows", "blocks"] {
        let files = ["config.json", "model.safetensors"].map(|file| format!("{model}/{file}"));
        let folder = with_stored(&[&files[0], &files[1]]);
        folder.expect(&format!("cast {model} plain --to float32"), 0, &[]);
        let weight = folder.load(
            "plain/model.safetensors",
            "model.layers.0.mlp.up_proj.weight",
        )?;
        assert_eq!(weight, cast_matrix()?, "{model}");
    }
    Ok(())
}

/// The program is a JAX function with an fp8 product, a lookup, a scan, a `while`, a `switch`, a scatter and a running
/// sum. It has every `quartile::` vertex, and these are JAX's own results.
#[test]
fn a_program_of_arrays_runs() -> Test {
    let folder = with_stored(&["arrays.json", "arrays.npz"]);
    folder.expect(
        "run arrays.json --inputs arrays.npz --out out.npz --verify",
        0,
        &["cast to float16"],
    );
    let floats = |name| folder.load("out.npz", name)?.to_vec::<f32>();
    assert_eq!(
        floats("out0")?,
        (-5..=10_i8).map(f32::from).collect::<Vec<_>>()
    );
    assert_eq!(floats("out1")?, [20.0, 0.0]);
    assert_eq!(floats("out2")?, [0.0, 304.0, 448.0, 592.0]);
    assert_eq!(floats("out3")?, [1.0]);
    assert_eq!(floats("out4")?, [1.0, 1.0, 3.0, 3.0, 1.0, 3.0, 4.0, 6.0]);
    assert_eq!(folder.load("out.npz", "out5")?.to_vec::<i32>()?, [7]);
    Ok(())
}

#[test]
fn a_host_step_and_a_vertexs_saved_cost_are_checked() {
    with_stored(&["own_code.json"]).expect(
        "check own_code.json",
        0,
        &["77 cycles", "1 step on the host"],
    );
}

#[test]
fn a_resident_value_is_updated_and_a_report_keeps_its_keys_and_compares() -> Test {
    let plan = plan(include_str!("data/f55549b/reported.json"))?;
    let old: Value = serde_json::from_str(include_str!("data/f55549b/report.json")).unwrap();
    let new = plan.report().to_json();
    assert_keeps_keys(&old, &serde_json::from_str(&new).unwrap(), "report");
    let folder = with_stored(&["report.json"]);
    folder.write("new.json", new);
    folder.expect("compare report.json new.json", 0, &["Both fit"]);

    // Each run adds `x` to `w`.
    let mut instance = Instance::new(plan)?;
    instance.set("w", [[1.0, 2.0]])?;
    instance.set("x", [3.0, 5.0])?;
    instance.run([])?;
    assert_eq!(instance.run([])?.get("out1")?.to_vec::<f32>()?, [7.0, 12.0]);
    Ok(())
}
