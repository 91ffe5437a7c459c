//! Every way of naming and shaping a scale, and the scales that cannot be applied for certain.

use serde_json::{Value, json};

use super::{Tensor, code_value, codes, factor, file, floats, named, raw};
use crate::command::Folder;

const DECODE: &str = "cast in out --to float32";

fn quantised(description: Value) -> Value {
    if description.is_null() {
        json!({})
    } else {
        json!({"quantization_config": description})
    }
}

/// `scale_of` gives the scale of the element with each number.
#[track_caller]
fn assert_decodes(
    description: Value,
    shape: &[usize],
    names: [&str; 2],
    scale: Tensor,
    scale_of: impl Fn(usize) -> f32,
) {
    let folder = Folder::model(
        quantised(description),
        &[(names[0], codes(shape)), (names[1], scale)],
    );
    folder.expect(DECODE, 0, &[]);
    let expected = floats(shape, |index| code_value(index) * scale_of(index));
    assert!(
        folder.tensors("out/model.safetensors") == named([(names[0], expected)]),
        "{names:?} of {shape:?}"
    );
    assert_eq!(folder.json("out/config.json"), json!({}));
}

const PLAIN: [&str; 2] = ["m.weight", "m.weight_scale"];

#[test]
fn every_name_of_a_scale_multiplies() {
    for scale in [
        "weight_scale",
        "weight_scale_inv",
        "scale",
        "qscale_weight",
        "scale_weight",
    ] {
        for shape in [&[][..], &[1]] {
            assert_decodes(
                Value::Null,
                &[3, 4],
                ["m.weight", &format!("m.{scale}")],
                floats(shape, factor),
                |_| factor(0),
            );
        }
    }
    // 0.75 in each.
    for (dtype, bytes) in [("BF16", [0x40, 0x3f]), ("F16", [0, 0x3a])] {
        assert_decodes(Value::Null, &[3, 4], PLAIN, raw(dtype, &[], bytes), |_| {
            0.75
        });
    }
}

#[test]
fn a_flat_scale_is_by_rows_even_for_a_square() {
    for shape in [&[4][..], &[4, 1]] {
        assert_decodes(
            Value::Null,
            &[4, 4],
            PLAIN,
            floats(shape, factor),
            |index| factor(index / 4),
        );
    }
}

#[test]
fn blocks_start_at_the_corner_and_take_their_size_from_the_config() {
    // An even split would give 125 rows and 10 columns.
    let by_blocks = |index: usize| factor(index / 20 / 128 * 2 + index % 20 / 16);
    for description in [
        json!({"quant_method": "fp8", "weight_block_size": [128.0, "16"]}),
        json!({"config_groups": {"any": {"weights": {"block_structure": [128, 16]}, "input_activations": {"group_size": 12}}}}),
        json!({"global_quant_config": {"weight": {"qscheme": "per_block", "block_size": [128, 16]}}}),
    ] {
        assert_decodes(
            description,
            &[1000, 20],
            PLAIN,
            floats(&[8, 2], factor),
            by_blocks,
        );
    }
    let groups =
        json!({"config_groups": {"g": {"weights": {"strategy": "group", "group_size": 6}}}});
    assert_decodes(groups, &[3, 18], PLAIN, floats(&[3, 3], factor), |index| {
        factor(index / 6)
    });
}

#[test]
fn with_no_config_the_one_power_of_two_is_taken() {
    assert_decodes(
        Value::Null,
        &[9, 16],
        PLAIN,
        floats(&[2, 4], factor),
        |index| factor(index / 16 / 8 * 4 + index % 16 / 4),
    );
    assert_decodes(
        Value::Null,
        &[6, 10],
        PLAIN,
        floats(&[2, 1, 2, 1], factor),
        |index| factor(index / 30 * 2 + index % 10 / 5),
    );
    assert_decodes(
        Value::Null,
        &[2, 16],
        PLAIN,
        floats(&[2, 2, 1], factor),
        |index| factor(index / 8),
    );
}

#[test]
fn bytes_are_exponents_and_zero_is_not_zero() {
    for dtype in ["U8", "F8_E8M0"] {
        let scales = [f32::MIN_POSITIVE / 2.0, 1.0, 8.0, 0.25];
        assert_decodes(
            Value::Null,
            &[2, 48],
            PLAIN,
            raw(dtype, &[2, 2], [0, 127, 130, 125]),
            |index| scales[index / 48 * 2 + index % 48 / 32],
        );
    }
    let folder = Folder::model(
        json!({}),
        &[
            (PLAIN[0], codes(&[2, 32])),
            (PLAIN[1], raw("U8", &[2, 1], [255, 127])),
        ],
    );
    folder.expect(DECODE, 0, &[]);
    let values = folder.tensors("out/model.safetensors")[PLAIN[0]].values();
    assert_eq!(
        values
            .iter()
            .map(|value| value.is_nan())
            .collect::<Vec<_>>(),
        [[true; 32], [false; 32]].concat()
    );
}

#[test]
fn stacked_experts_have_a_grid_each_and_fbgemms_run_along_the_last_axis() {
    let blocks = json!({"quant_method": "fp8", "weight_block_size": [2, 4]});
    let names = ["experts.down_proj", "experts.down_proj_scale_inv"];
    assert_decodes(
        blocks,
        &[2, 3, 6],
        names,
        floats(&[2, 2, 2], factor),
        |index| factor(index / 18 * 4 + index % 18 / 12 * 2 + index % 6 / 4),
    );

    let names = ["experts.down_proj", "experts.down_proj_scale"];
    let by_columns = |index: usize| factor(index / 16 * 4 + index % 4);
    for scale in [[2, 1, 4], [2, 4, 1]] {
        assert_decodes(
            json!({"quant_method": "fbgemm_fp8"}),
            &[2, 4, 4],
            names,
            floats(&scale, factor),
            by_columns,
        );
    }
    assert_decodes(
        json!({"quant_method": "quark"}),
        &[2, 4, 4],
        names,
        floats(&[2, 4, 1], factor),
        |index| factor(index / 4),
    );
}

#[test]
fn comfys_tiled_scales_and_codes_stored_as_bytes_follow_its_marker() {
    // 130 rows of 5 scales are padded to 256 by 8, and cut into four tiles of 32 by 4 by 4.
    let exponent = |row: usize, column: usize| (100 + (row * 7 + column * 3) % 50) as u8;
    let mut tiled = Vec::new();
    for (top, left) in [(0, 0), (0, 4), (128, 0), (128, 4)] {
        for (row, quarter) in (0..32).flat_map(|row| (0..4).map(move |quarter| (row, quarter))) {
            tiled.extend((0..4).map(|column| exponent(top + 32 * quarter + row, left + column)));
        }
    }
    let weight = ("m.weight", raw("U8", &[130, 160], codes(&[130, 160]).bytes));
    let scale = ("m.weight_scale", raw("U8", &[256, 8], tiled));
    let marker = r#"{"format": "mxfp8"}"#;
    let note = json!({"layers": {"m": {"format": "mxfp8"}}}).to_string();
    let expected = floats(&[130, 160], |index| {
        code_value(index) * 2_f32.powi(i32::from(exponent(index / 160, index % 160 / 32)) - 127)
    });
    for bytes in [
        file(
            &[
                weight.clone(),
                scale.clone(),
                ("m.comfy_quant", raw("U8", &[marker.len()], marker)),
            ],
            json!({"a": "b"}),
        ),
        file(
            &[weight, scale],
            json!({"a": "b", "_quantization_metadata": note}),
        ),
    ] {
        let folder = Folder::new();
        folder.write("in.safetensors", bytes);
        folder.expect("cast in.safetensors out.safetensors --to float32", 0, &[]);
        assert!(folder.tensors("out.safetensors") == named([("m.weight", expected.clone())]));
        assert_eq!(folder.metadata("out.safetensors"), json!({"a": "b"}));
    }
}

#[test]
fn torchaos_weights_get_their_names_back_and_comfys_file_marker_goes() {
    let described = json!({"_type": "Float8Tensor", "_data": {"block_size": [1, 3]}}).to_string();
    let tensors = [
        ("m._weight_qdata", codes(&[2, 6])),
        ("m._weight_scale", floats(&[2, 2], factor)),
        ("model.scaled_fp8", codes(&[2])),
    ];
    let folder = Folder::new();
    folder.write(
        "in.safetensors",
        file(
            &tensors,
            json!({"m.weight": described, "tensor_names": "[\"m.weight\"]", "a": "b"}),
        ),
    );
    folder.expect("cast in.safetensors out.safetensors --to float32", 0, &[]);
    let expected = floats(&[2, 6], |index| code_value(index) * factor(index / 3));
    assert_eq!(
        folder.tensors("out.safetensors"),
        named([("m.weight", expected)])
    );
    assert_eq!(folder.metadata("out.safetensors"), json!({"a": "b"}));
}

#[test]
fn a_scale_that_is_not_certain_is_refused_by_name() {
    let blocks = json!({"quant_method": "fp8", "weight_block_size": [128, 128]});
    let one = floats(&[], factor);
    for (description, others, words) in [
        (
            &Value::Null,
            vec![("m.weight_scale", floats(&[8, 1], factor))],
            "128 or of 125",
        ),
        (
            &Value::Null,
            vec![("m.weight_scale", floats(&[6], factor))],
            "shape [6]",
        ),
        (
            &blocks,
            vec![("m.weight_scale_inv", floats(&[7, 1], factor))],
            "[128, 128]",
        ),
        (&blocks, vec![], "has no scale"),
        (
            &Value::Null,
            vec![
                ("m.weight_scale", one.clone()),
                ("m.scale_weight", one.clone()),
            ],
            "two scales",
        ),
        (
            &Value::Null,
            vec![
                ("m.weight_scale", one.clone()),
                ("m.weight_scale_2", one.clone()),
            ],
            "`m.weight_scale_2` looks like",
        ),
        (
            &Value::Null,
            vec![("m.weight_zero_point", one.clone())],
            "`m.weight_zero_point` looks like",
        ),
        (
            &Value::Null,
            vec![("m.dequant_scales", one.clone())],
            "`m.dequant_scales` looks like",
        ),
        (
            &Value::Null,
            vec![("m.weight.absmax", one.clone())],
            "`m.weight.absmax` looks like",
        ),
        (
            &Value::Null,
            vec![("m.weight_scale", raw("I32", &[], [1, 0, 0, 0]))],
            "`m.weight_scale` is int32",
        ),
        (
            &Value::Null,
            vec![("m.weight_scale", floats(&[], |_| f32::NAN))],
            "which is no scale",
        ),
        (
            &Value::Null,
            vec![("m.comfy_quant", raw("U8", &[17], r#"{"format": "new"}"#))],
            "marked as `new`",
        ),
    ] {
        let folder = Folder::model(
            quantised(description.clone()),
            &[others, vec![("m.weight", codes(&[1000, 6]))]].concat(),
        );
        folder.expect(DECODE, 2, &["m.weight", words]);
        assert!(!folder.path("out").exists());
        folder.expect(&format!("{DECODE} --exclude m.weight"), 0, &[]);
        assert!(folder.tensors("out/model.safetensors") == folder.tensors("in/model.safetensors"));
    }
}

#[test]
fn bookkeeping_and_4_bit_layers_are_copied_and_parameters_called_scale_are_cast() {
    let one = floats(&[], factor);
    let kept = [
        ("fp4.weight", raw("U8", &[1, 8], [0x12; 8])),
        ("fp4.weight_scale", codes(&[1, 1])),
        ("fp4.weight_scale_2", one.clone()),
        ("m.input_scale", one.clone()),
        ("m.qscale_act", one.clone()),
        ("attn.kv_scale", one.clone()),
    ];
    let ordinary = [
        "m.weight",
        "m.hc_attn_scale",
        "norm.weight",
        "norm.scale",
        "upscale_weight",
    ]
    .map(|name| (name, floats(&[5], code_value)));
    let config = quantised(json!({"quant_method": "modelopt"}));
    let folder = Folder::model(config.clone(), &[&kept[..], &ordinary].concat());
    folder.expect(
        "cast in fp8 --to float8_e4m3fn --log2-scale 0",
        0,
        &["copied: fp4.weight_scale"],
    );
    let cast = folder.tensors("fp8/model.safetensors");
    assert!(kept.iter().all(|(name, tensor)| cast[*name] == *tensor));
    assert!(ordinary.iter().all(|(name, _)| cast[*name] == codes(&[5])));

    folder.expect("cast fp8 out --to float32", 0, &["config is kept for `fp4"]);
    assert_eq!(
        folder.tensors("out/model.safetensors"),
        folder.tensors("in/model.safetensors")
    );
    assert_eq!(folder.json("out/config.json"), config);
    folder.expect(
        "cast in half --to float8_e4m3fn --exclude norm.scale",
        2,
        &["`norm.scale` would be taken for a scale"],
    );
}

#[test]
fn quantos_weights_get_their_names_back_and_its_map_goes() {
    let mut tensors = vec![
        ("m.weight._data", codes(&[2, 6])),
        ("m.weight._scale", floats(&[2, 1], factor)),
    ];
    let folder = Folder::model(json!({}), &tensors);
    folder.write("in/quanto_qmap.json", "{}");
    folder.expect(DECODE, 0, &[]);
    let expected = floats(&[2, 6], |index| code_value(index) * factor(index / 6));
    assert_eq!(
        folder.tensors("out/model.safetensors"),
        named([("m.weight", expected)])
    );
    assert!(!folder.path("out/quanto_qmap.json").exists());

    tensors.push(("m.weight._shift", floats(&[2, 1], factor)));
    Folder::model(json!({}), &tensors).expect(DECODE, 2, &["`m.weight._shift` looks like"]);
}

#[test]
fn modelopts_four_axes_are_square_blocks_that_may_be_padded() {
    let config = json!({"quant_method": "modelopt", "group_size": 128});
    let scale = floats(&[2, 1, 2, 1], factor);
    for side in [256, 192] {
        assert_decodes(
            config.clone(),
            &[side, side],
            PLAIN,
            scale.clone(),
            |index| factor(index / side / 128 * 2 + index % side / 128),
        );
    }
    let tensors = [(PLAIN[0], codes(&[192, 192])), (PLAIN[1], scale)];
    Folder::model(json!({}), &tensors).expect(DECODE, 2, &["128 or of 96"]);
}

#[test]
fn codes_with_no_scale_are_refused_if_a_neighbour_could_be_one() {
    for (weight, other) in [
        ("m.weight", "m.inverse"),
        ("m.weight", "m.quantiser.scale"),
        ("m.kernel", "m.w_scales"),
        ("w", "scale_of_w"),
    ] {
        let tensors = [(weight, codes(&[2, 5])), (other, floats(&[], factor))];
        let folder = Folder::model(json!({}), &tensors);
        folder.expect(DECODE, 2, &[other, "could be one"]);
        folder.expect(&format!("{DECODE} --log2-scale 0"), 0, &[]);
        assert_eq!(
            folder.tensors("out/model.safetensors")[weight],
            floats(&[2, 5], code_value)
        );
    }
    let tensors = [
        ("m.weight", codes(&[1, 5])),
        ("m.bias", floats(&[1], factor)),
    ];
    Folder::model(json!({}), &tensors).expect(DECODE, 0, &["read at scale 0"]);
}
