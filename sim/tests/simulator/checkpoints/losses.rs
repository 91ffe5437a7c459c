//! The values that a cast loses only when it is asked to.

use serde_json::json;

use super::{Tensor, floats, raw};
use crate::command::Folder;

const CAST: &str = "cast in.safetensors out.safetensors --report r.json";

fn holding(values: &[f32]) -> Folder {
    let folder = Folder::new();
    let tensor = floats(&[values.len()], |index| values[index]);
    folder.put(
        "in.safetensors",
        &[("fine", floats(&[1], |_| 1.0)), ("w", tensor)],
    );
    folder
}

fn halves(dtype: &str, bits: [u16; 3]) -> Tensor {
    raw(dtype, &[3], bits.map(u16::to_le_bytes).concat())
}

#[test]
fn a_loss_that_nobody_asked_for_names_its_tensor_and_writes_nothing() {
    let (infinity, nan) = (f32::INFINITY, f32::NAN);
    for (values, options, words) in [
        (
            &[1e5, 1.0][..],
            "float16",
            ["1 finite value", "--to bfloat16"],
        ),
        (&[f32::MAX], "bfloat16", ["overflow", "--overflow saturate"]),
        (
            &[1e30],
            "float8_152 --scales tensor",
            ["overflow", "--scales row"],
        ),
        (
            &[1.0, nan],
            "float8_e4m3fn --scales mx",
            ["MX block", "--scales row"],
        ),
        (
            &[1.0, nan],
            "float8_e5m2 --scales mx --overflow saturate",
            ["MX block", "--exclude"],
        ),
        (
            &[0.0, -infinity],
            "float8_e4m3fn --scales row",
            ["1 infinite value", "--overflow nan"],
        ),
        (
            &[infinity],
            "float8_152 --scales tensor",
            ["become NaN", "float8_e5m2"],
        ),
        (
            &[0.0, 0.0, 0.0, 1e-9],
            "float16",
            ["1 of its 1 non-zero", "--log2-scale"],
        ),
        (
            &[1e-9, 1e-9, 1.0],
            "float16 --overflow saturate",
            ["2 of its 3", "zero"],
        ),
        (
            &[1e-9; 1000],
            "float16 --rounding stochastic",
            ["of its 1,000", "zero"],
        ),
        (
            &[1e-20; 100],
            "float8_143 --scales tensor",
            ["100 of its 100", "--scales row"],
        ),
    ] {
        let folder = holding(values);
        folder.expect(
            &format!("{CAST} --to {options}"),
            2,
            &["`w`", words[0], words[1]],
        );
        assert!(!folder.path("out.safetensors").exists() && !folder.path("r.json").exists());
    }
}

#[test]
fn values_that_only_round_or_were_not_finite_before_pass() {
    for (values, options) in [
        (&[1e-9, 1.0][..], "float16"),
        (&[0.0; 40], "float8_143"),
        (&[f32::NAN, 1.0], "float8_143"),
        (&[f32::NEG_INFINITY, 1.0], "float8_e5m2"),
        (&[f32::INFINITY, 65519.0], "float16"),
    ] {
        holding(values).expect(&format!("{CAST} --to {options}"), 0, &[]);
    }
}

#[test]
fn overflow_gives_what_was_asked_for_in_the_16_bit_types() {
    let folder = holding(&[f32::MAX, f32::MIN, f32::INFINITY]);
    for (options, expected) in [
        (
            "float16 --overflow saturate",
            halves("F16", [0x7bff, 0xfbff, 0x7c00]),
        ),
        (
            "bfloat16 --overflow saturate",
            halves("BF16", [0x7f7f, 0xff7f, 0x7f80]),
        ),
        (
            "float16 --overflow nan",
            halves("F16", [0x7e00, 0x7e00, 0x7c00]),
        ),
        (
            "float16 --log2-scale 0",
            halves("F16", [0x7c00, 0xfc00, 0x7c00]),
        ),
    ] {
        folder.expect(&format!("{CAST} --to {options}"), 0, &[]);
        assert_eq!(
            folder.tensors("out.safetensors")["w"],
            expected,
            "{options}"
        );
        assert_eq!(folder.json("r.json")["tensors"][0]["overflowed"], 2);
    }
}

#[test]
fn a_tensor_that_lost_a_value_is_never_called_exact() {
    for (lost, options, warning) in [
        (
            f32::NEG_INFINITY,
            "--scales row --overflow nan",
            "1 infinite value became NaN",
        ),
        (
            f32::INFINITY,
            "--scales row --overflow saturate",
            "1 infinite value became finite",
        ),
        (1000.0, "--log2-scale 0", "1 finite value became NaN"),
    ] {
        let folder = holding(&[lost, 1.0]);
        let command = format!("{CAST} --to float8_e4m3fn --include w {options}");
        assert!(!folder.expect(&command, 0, &[warning]).contains("exact"));
        assert_eq!(folder.json("r.json")["tensors"][0]["exact"], json!(false));
    }
}

#[test]
fn an_option_that_could_do_nothing_is_an_error() {
    let folder = holding(&[1.0]);
    for (options, words) in [
        ("float16 --compress", "--compress is for a .npz"),
        (
            "float8_143 --scales mx --overflow nan",
            "MX always saturates",
        ),
    ] {
        folder.expect(&format!("{CAST} --to {options}"), 2, &[words]);
    }
}
