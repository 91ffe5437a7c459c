//! Files that commit 602a428 wrote. Users have such files, so these must never be edited.

use quartile_sim::HostTensor;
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
