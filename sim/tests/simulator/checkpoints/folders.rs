//! Models of several shards, their indexes, and their other files.

use std::fs;

use serde_json::json;

use super::{code_value, codes, factor, floats, named};
use crate::command::Folder;

const FIRST: &str = "model-00001-of-00002.safetensors";
const SECOND: &str = "model-00002-of-00002.safetensors";
const INDEX: &str = "in/model.safetensors.index.json";
const DECODE: &str = "cast in out --to float32";

/// The first shard ends between a weight and its scale.
fn sharded() -> Folder {
    let folder = Folder::new();
    folder.put(&format!("in/{FIRST}"), &[("m.weight", codes(&[6, 5]))]);
    folder.put(
        &format!("in/{SECOND}"),
        &[
            ("m.weight_scale_inv", floats(&[2, 1], factor)),
            ("norm.weight", floats(&[3], factor)),
        ],
    );
    let map = json!({"m.weight": FIRST, "m.weight_scale_inv": SECOND, "norm.weight": SECOND});
    folder.write(
        INDEX,
        format!(
            "\u{feff}{:#}",
            json!({"metadata": {"total_size": 50, "more": 1}, "weight_map": map})
        ),
    );
    let description = r#"{"quant_method": "fp8", "weight_block_size": [5, 5]}"#;
    folder.write("in/config.json", format!(r#"{{"limit": [0.1, Infinity], "name": "NaN \" NaN", "text_config": {{"quantization_config": {description}}}}}"#));
    folder.write("in/hf_quant_config.json", "{}");
    folder
}

fn decoded() -> super::Tensor {
    floats(&[6, 5], |index| code_value(index) * factor(index / 25))
}

#[test]
fn a_decoded_folder_has_a_true_index_no_quantisation_and_its_other_files() {
    let folder = sharded();
    fs::create_dir_all(folder.path("in/extra/.git")).unwrap();
    folder.write("in/extra/notes.txt", "notes");
    fs::create_dir(folder.path("out")).unwrap();
    folder.expect("cast in out/ --to float32", 0, &[]);

    assert_eq!(
        folder.tensors(&format!("out/{FIRST}")),
        named([("m.weight", decoded())])
    );
    assert_eq!(
        folder.tensors(&format!("out/{SECOND}")),
        named([("norm.weight", floats(&[3], factor))])
    );
    let index = json!({"metadata": {"total_size": 4 * 33, "more": 1}, "weight_map": {"m.weight": FIRST, "norm.weight": SECOND}});
    assert_eq!(folder.json("out/model.safetensors.index.json"), index);
    let config: String = fs::read_to_string(folder.path("out/config.json"))
        .unwrap()
        .split('\n')
        .map(str::trim)
        .collect();
    assert_eq!(
        config,
        r#"{"limit": [0.1, Infinity],"name": "NaN \" NaN","text_config": {}}"#
    );
    assert_eq!(
        fs::read(folder.path("out/extra/notes.txt")).unwrap(),
        b"notes"
    );
    assert!(
        !folder.path("out/hf_quant_config.json").exists()
            && !folder.path("out/extra/.git").exists()
    );

    folder.expect(DECODE, 2, &["out already holds files"]);
    folder.expect("cast in in/inner --to float32", 0, &[]);
    assert_eq!(
        fs::read_dir(folder.path("in/inner")).unwrap().count(),
        fs::read_dir(folder.path("out")).unwrap().count()
    );
}

#[test]
fn a_shard_alone_finds_its_scale_through_the_index_or_is_refused() {
    let folder = sharded();
    let command = format!("cast in/{FIRST} out.safetensors --to float32");
    folder.expect(&command, 0, &[]);
    assert_eq!(
        folder.tensors("out.safetensors"),
        named([("m.weight", decoded())])
    );
    fs::remove_file(folder.path(&format!("in/{SECOND}"))).unwrap();
    folder.expect(&command, 2, &[SECOND, "missing"]);
    for name in [INDEX, "in/config.json", "in/hf_quant_config.json"] {
        fs::remove_file(folder.path(name)).unwrap();
    }
    folder.expect(&command, 2, &["`m.weight` has no scale in this shard"]);
}

#[test]
fn a_wrong_index_is_refused_by_name() {
    let folder = sharded();
    folder.put("outside.safetensors", &[("x", codes(&[1]))]);
    folder.put(
        "in/again.safetensors",
        &[("x", codes(&[1])), ("m.weight", codes(&[1]))],
    );
    let absolute = json!(folder.path("outside.safetensors"));
    for (entry, words) in [
        (
            r#""x": "lost.safetensors""#.to_owned(),
            "`lost.safetensors`, which is missing",
        ),
        (
            format!(r#""m.weight": "{FIRST}""#),
            "`m.weight` is named twice",
        ),
        (
            r#""x": "again.safetensors""#.to_owned(),
            "`m.weight` is in both",
        ),
        (
            r#""x": "../outside.safetensors""#.to_owned(),
            "`../outside.safetensors`, which is outside",
        ),
        (format!(r#""x": {absolute}"#), "which is outside"),
        (format!(r#""ghost": "{FIRST}""#), "`ghost` is in"),
        (r#""x": 1"#.to_owned(), "line 1"),
    ] {
        folder.write(
            INDEX,
            format!(
                r#"{{"weight_map": {{"m.weight": "{FIRST}", "norm.weight": "{SECOND}", {entry}}}}}"#
            ),
        );
        folder.expect(DECODE, 2, &[words]);
        assert!(!folder.path("out").exists());
    }
}

#[test]
fn a_wrong_config_is_refused_by_name() {
    let folder = sharded();
    for (config, words) in [
        (
            r#"{"quantization_config": {"weight_block_size": [5, 0]}}"#,
            "`weight_block_size`",
        ),
        ("{,", "config.json"),
    ] {
        folder.write("in/config.json", config);
        folder.expect(DECODE, 2, &[words]);
    }
}

#[test]
fn a_failure_in_a_later_shard_leaves_no_folder() {
    let folder = sharded();
    folder.put(
        &format!("in/{SECOND}"),
        &[
            ("m.weight_scale_inv", floats(&[2, 1], factor)),
            ("norm.weight", floats(&[30_000], factor)),
        ],
    );
    let limited = folder.in_shell("ulimit -f 20", DECODE);
    assert_eq!(limited.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&limited.stderr).contains(&format!("out/{SECOND}")));
    assert!(!folder.path("out").exists());
}

#[test]
fn a_summary_replaces_no_file_of_the_model() {
    let folder = sharded();
    folder.expect(
        &format!("{DECODE} --report in/config.json"),
        2,
        &["would replace an input"],
    );
    folder.expect(&format!("{DECODE} --report out"), 2, &["the same file"]);
    folder.expect(
        "cast in out.safetensors --to float32",
        2,
        &["must be one too"],
    );
}

#[test]
#[cfg(unix)]
fn only_links_within_the_folder_and_to_a_hub_caches_blobs_are_followed() {
    let folder = Folder::new();
    let snapshot = "hub/model/snapshots/1";
    folder.put("hub/blobs/ab/weights", &[("w", floats(&[3], factor))]);
    for name in [&format!("{snapshot}/.git"), "hub/model/blobs", "home"] {
        fs::create_dir_all(folder.path(name)).unwrap();
    }
    for name in [
        "hub/model/blobs/tokens",
        "home/private",
        &format!("{snapshot}/.git/config"),
    ] {
        folder.write(name, "{}");
    }
    let link = |name: &str, target: &str| {
        std::os::unix::fs::symlink(
            folder.path(target),
            folder.path(&format!("{snapshot}/{name}")),
        )
        .unwrap();
    };
    link("../../blobs/shared", "hub/blobs/ab/weights");
    link("../../blobs/false", "home/private");
    link("model.safetensors", "hub/model/blobs/shared");
    link("tokenizer.json", "hub/model/blobs/tokens");
    link("alias.json", &format!("{snapshot}/tokenizer.json"));
    link("notes", "home/private");
    link("extra", "home");
    link("by_blob", "hub/model/blobs/false");
    link("remote", &format!("{snapshot}/.git/config"));

    let cast = format!("cast {snapshot} out --to float16");
    folder.expect(
        &cast,
        0,
        &["notes is a link", "extra is a link", "not copied"],
    );
    let entries = fs::read_dir(folder.path("out")).unwrap().flatten();
    let mut files: Vec<_> = entries
        .map(|entry| (entry.file_name(), entry.path().is_symlink()))
        .collect();
    files.sort();
    assert_eq!(
        files,
        ["alias.json", "model.safetensors", "tokenizer.json"].map(|name| (name.into(), false))
    );

    fs::remove_dir_all(folder.path("out")).unwrap();
    link("config.json", "home/private");
    folder.expect(&cast, 2, &["config.json is a link"]);
}

#[test]
fn no_output_replaces_what_a_cast_reads_unless_that_is_allowed() {
    let folder = sharded();
    fs::create_dir(folder.path("in/extra")).unwrap();
    folder.write("in/extra/notes.json", "notes");
    let shard = format!("in/{FIRST}");
    for arguments in [
        "in in".to_owned(),
        "in in/extra/..".to_owned(),
        "in out --report in/extra/notes.json".to_owned(),
        format!("{shard} ./{shard}"),
        format!("{shard} in/{SECOND}"),
        format!("{shard} out.npz --report {INDEX}"),
        format!("{shard} out.npz --report in/config.json"),
    ] {
        folder.expect(
            &format!("cast {arguments} --to float32"),
            2,
            &["would replace an input", "--overwrite"],
        );
    }
    folder.expect("cast in in --to float32 --overwrite", 0, &[]);
    assert_eq!(folder.tensors(&shard), named([("m.weight", decoded())]));
    assert!(!folder.path("in/hf_quant_config.json").exists());
    assert_eq!(
        fs::read(folder.path("in/extra/notes.json")).unwrap(),
        b"notes"
    );
}

#[test]
#[cfg(unix)]
fn copies_keep_their_modes_and_so_does_an_output_folder_that_exists() {
    use std::os::unix::fs::PermissionsExt;

    let folder = sharded();
    fs::create_dir(folder.path("in/extra")).unwrap();
    fs::create_dir(folder.path("kept")).unwrap();
    folder.write("in/extra/run.sh", "");
    let set = |name: &str, mode| {
        fs::set_permissions(folder.path(name), fs::Permissions::from_mode(mode)).unwrap()
    };
    let get = |name: &str| {
        fs::metadata(folder.path(name))
            .unwrap()
            .permissions()
            .mode()
            & 0o7777
    };
    let modes = [
        ("", 0o750),
        ("extra", 0o700),
        ("extra/run.sh", 0o555),
        ("config.json", 0o640),
        (FIRST, 0o600),
    ];
    for (name, mode) in modes {
        set(&format!("in/{name}"), mode);
    }
    set("kept", 0o1711);
    for arguments in ["in out", "in kept", &format!("in/{FIRST} one.npz")] {
        folder.expect(&format!("cast {arguments} --to float32"), 0, &[]);
    }
    assert_eq!(
        modes.map(|(name, _)| (name, get(&format!("out/{name}")))),
        modes
    );
    assert_eq!([get("kept"), get("one.npz")], [0o1711, 0o600]);
}
