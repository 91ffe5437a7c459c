//! The compressed-tensors layout. `tests/transformers/run` loads such folders with transformers itself.

use serde_json::json;

use super::{code_value, floats};
use crate::command::Folder;

const CAST: &str = "cast in out --to float8_e4m3fn --layout compressed-tensors";
const NAMES: [&str; 5] = [
    "model.embed_tokens.weight",
    "model.layers.0.mlp.up_proj.weight",
    "model.layers.0.router.weight",
    "model.layers.0.mlp.up_proj.bias",
    "lm_head.weight",
];

fn model(model_type: &str) -> Folder {
    Folder::model(
        json!({"model_type": model_type}),
        &NAMES.map(|name| (name, floats(&[2, 5], code_value))),
    )
}

fn which_are_cast(folder: &Folder) -> [bool; 5] {
    let tensors = folder.tensors("out/model.safetensors");
    NAMES.map(|name| tensors[name].dtype == "F8_E4M3")
}

#[test]
fn a_known_familys_linear_layers_are_cast_by_rows_and_the_rest_are_listed() {
    let folder = model("llama");
    folder.expect(
        CAST,
        0,
        &[
            "copied: lm_head.weight",
            "copied: model.embed_tokens.weight",
        ],
    );
    assert_eq!(which_are_cast(&folder), [false, true, false, false, false]);
    assert_eq!(
        folder.tensors("out/model.safetensors")[&format!("{}_scale", NAMES[1])],
        floats(&[2, 1], |_| 1.0)
    );

    let config = &folder.json("out/config.json")["quantization_config"];
    assert_eq!(
        [
            &config["quant_method"],
            &config["quantization_status"],
            &config["ignore"][0]
        ],
        ["compressed-tensors", "compressed", "lm_head"]
    );
    assert_eq!(
        config["config_groups"]["group_0"]["weights"]["strategy"],
        "channel"
    );
    assert!(config["ignore"].to_string().contains("router"));

    folder.expect("cast out back --to float32", 0, &[]);
    assert_eq!(
        folder.tensors("back/model.safetensors"),
        folder.tensors("in/model.safetensors")
    );
    assert_eq!(
        folder.json("back/config.json"),
        folder.json("in/config.json")
    );
}

#[test]
fn any_other_family_needs_its_layers_named() {
    let folder = model("novel");
    folder.expect(CAST, 2, &["`novel`", "--include"]);
    folder.expect(
        &format!("{CAST} --include lm_head.weight"),
        2,
        &["no linear layer"],
    );
    folder.expect(&format!("{CAST} --include * --scales tensor"), 0, &[]);
    assert_eq!(which_are_cast(&folder), [false, true, true, false, false]);
    assert_eq!(
        folder.tensors("out/model.safetensors")[&format!("{}_scale", NAMES[1])].shape,
        [1]
    );
}

#[test]
fn what_transformers_would_load_wrongly_is_refused() {
    let folder = model("llama");
    folder.expect(
        &CAST.replace("e4m3fn", "e5m2"),
        2,
        &["does not run float8_e5m2"],
    );
    folder.expect(&format!("{CAST} --scales mx"), 2, &["MX"]);
    folder.expect(
        &CAST.replace("in out", "in/model.safetensors out.safetensors"),
        2,
        &["folder"],
    );
    model("gpt2").expect(&format!("{CAST} --include *"), 2, &["Conv1D"]);
    let layers =
        ["a.query.weight", "b.query.weight"].map(|name| (name, floats(&[2, 5], code_value)));
    Folder::model(json!({"model_type": "vit"}), &layers).expect(
        &format!("{CAST} --exclude a*"),
        2,
        &["renames", "`a.query.weight`"],
    );
    folder.expect("cast in all --to float8_e4m3fn", 0, &[]);
    folder.expect(&CAST.replace("in out", "all out"), 2, &["bfloat16 first"]);
    assert!(!folder.path("out").exists());
}

#[test]
fn the_weights_that_the_config_names_are_the_ones_that_are_cast() {
    let folder = model("llama");
    let named = |file| json!({"model_type": "llama", "transformers_weights": file}).to_string();
    for wrong in ["real.safetensors", "../in/model.safetensors"] {
        folder.write("in/config.json", named(wrong));
        folder.expect(CAST, 2, &["`transformers_weights`", wrong]);
    }
    folder.write("in/config.json", named("real.safetensors"));
    folder.put(
        "in/real.safetensors",
        &[(NAMES[1], floats(&[2, 5], code_value))],
    );
    folder.expect(CAST, 0, &["model.safetensors and any other weights"]);
    assert_eq!(
        folder.tensors("out/real.safetensors")[NAMES[1]].dtype,
        "F8_E4M3"
    );

    let folder = model("llama");
    std::fs::rename(
        folder.path("in/model.safetensors"),
        folder.path("in/model.fp16.safetensors"),
    )
    .unwrap();
    folder.expect(CAST, 2, &["would not load these weights"]);
}

#[test]
fn the_config_keeps_its_order_and_its_text() {
    let folder = model("llama");
    let kept = "{\n  \"model_type\": \"llama\",\n  \"id2label\": {\"2\": \"a\", \"10\": \"b\"},\n  \"eps\": 1e-05";
    folder.write("in/config.json", format!("{kept}\n}}"));
    folder.expect(CAST, 0, &[]);
    let config = std::fs::read_to_string(folder.path("out/config.json")).unwrap();
    assert!(config.starts_with(kept), "{config}");
}
