//! The compressed-tensors layout. `tests/transformers/run` loads such folders with transformers itself.

use serde_json::json;

use super::{code_value, codes, factor, floats};
use crate::command::Folder;

const CAST: &str = "cast in out --to float8_e4m3fn";
const NAMED: &str = "cast in out --to float8_e4m3fn --layout compressed-tensors";
const NAMES: [&str; 5] = [
    "model.embed_tokens.weight",
    "model.layers.0.mlp.up_proj.weight",
    "model.layers.0.adapter.weight",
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
    assert!(config["ignore"].to_string().contains("adapter"));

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
    for cast in [CAST, NAMED, &format!("{CAST} --include *")] {
        folder.expect(cast, 2, &["`novel`", "--include", "--layout quartile"]);
    }
    folder.expect(
        &format!("{NAMED} --include lm_head.weight"),
        2,
        &["no linear layer"],
    );
    folder.expect(&format!("{NAMED} --include * --scales tensor"), 0, &[]);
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
        &NAMED.replace("in out", "in/model.safetensors out.safetensors"),
        2,
        &["folder"],
    );
    model("gpt2").expect(&format!("{NAMED} --include *"), 2, &["Conv1D"]);
    let layers =
        ["a.query.weight", "b.query.weight"].map(|name| (name, floats(&[2, 5], code_value)));
    Folder::model(json!({"model_type": "vit"}), &layers).expect(
        &format!("{CAST} --exclude a*"),
        2,
        &["renames", "`a.query.weight`"],
    );
    folder.expect(
        "cast in all --to float8_e4m3fn --layout quartile",
        0,
        &["transformers would ignore the scales"],
    );
    folder.expect(
        &format!("{CAST} --include *up_proj.weight --include lm_head*"),
        2,
        &["`lm_head*` leaves nothing"],
    );
    Folder::model(json!({"_class_name": "UNet"}), &layers).expect(CAST, 2, &["diffusers"]);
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

#[test]
fn routers_and_vision_towers_stay_wide_and_experts_are_cast_together() {
    let names = [
        "model.layers.0.mlp.experts.0.up_proj.weight",
        "model.layers.0.mlp.experts.1.up_proj.weight",
        "model.layers.0.mlp.gate.weight",
        "vision_tower.layers.0.q_proj.weight",
    ];
    let tensors = names.map(|name| (name, floats(&[2, 5], code_value)));
    for (model_type, cast) in [
        ("qwen3_moe", CAST),
        ("gemma3", CAST),
        ("novel", &format!("{NAMED} --include *")),
    ] {
        let folder = Folder::model(json!({"model_type": model_type}), &tensors);
        folder.expect(&format!("{cast} --exclude *.1.*"), 2, &["stacks", names[1]]);
        folder.expect(
            &format!("{cast} --scales block=2x2"),
            2,
            &["experts with block scales"],
        );
        folder.expect(cast, 0, &[]);
        let cast = folder.tensors("out/model.safetensors");
        assert_eq!(
            names.map(|name| &*cast[name].dtype),
            ["F8_E4M3", "F8_E4M3", "F32", "F32"]
        );
    }
}

#[test]
fn a_model_that_is_fp8_already_gets_a_config_for_the_scales_that_it_has() {
    let config = json!({"model_type": "novel", "quantization_config": {"quant_method": "fp8", "weight_block_size": [4, 4]}});
    let tensors = [
        ("a.weight", codes(&[8, 5])),
        ("a.weight_scale_inv", floats(&[2, 2], factor)),
        ("b.weight", codes(&[2, 3])),
        ("b.weight_scale_inv", floats(&[1, 1], factor)),
    ];
    let folder = Folder::model(config, &tensors);
    folder.expect(CAST, 0, &[]);
    let config = folder.json("out/config.json");
    assert_eq!(
        config["quantization_config"]["config_groups"]["group_0"]["weights"]["block_structure"],
        json!([4, 4])
    );
    let cast = folder.tensors("out/model.safetensors");
    assert_eq!(
        [
            &cast["a.weight"],
            &cast["a.weight_scale"],
            &cast["b.weight_scale"]
        ],
        [0, 1, 3].map(|index| &tensors[index].1)
    );
}
