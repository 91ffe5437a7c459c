//! The scales that a cast chooses, the tensors that it takes, and what it says of them.

use serde_json::json;

use super::{code_value, factor, floats, raw};
use crate::command::Folder;

const CAST: &str = "cast in.safetensors fp8.safetensors";

#[test]
fn each_row_block_and_mx_group_gets_its_own_power_of_two() {
    let folder = Folder::new();
    let values = [448.0, 1.0, 460.0, 2.0, 0.0, 0.0, 7.0, -3.5];
    folder.put(
        "in.safetensors",
        &[("w", floats(&[4, 2], |index| values[index]))],
    );
    for (scales, expected) in [
        (
            "row",
            floats(&[4, 1], |index| [1.0, 2.0, 1.0, 1.0 / 64.0][index]),
        ),
        (
            "block=2x1",
            floats(&[2, 2], |index| {
                [2.0, 1.0 / 128.0, 1.0 / 64.0, 1.0 / 128.0][index]
            }),
        ),
        ("mx", raw("U8", &[4, 1], [127, 127, 0, 121])),
    ] {
        folder.expect(
            &format!("{CAST} --to float8_e4m3fn --scales {scales}"),
            0,
            &[],
        );
        let cast = folder.tensors("fp8.safetensors");
        assert_eq!((cast.len(), &cast["w_scale"]), (2, &expected), "{scales}");
    }
    assert_eq!(
        folder.tensors("fp8.safetensors")["w"].bytes,
        [0x7e, 0x38, 0x7e, 0x40, 0, 0, 0x7e, 0xf6]
    );
    folder.expect(
        "cast in.safetensors one.npy --to float8_143 --scales row",
        2,
        &["no room"],
    );
    folder.expect(
        &format!("{CAST} --to float8_143 --scales block=0x4"),
        2,
        &["block=128x128"],
    );
    folder.expect(
        &format!("{CAST} --to float8_143 --scales row --log2-scale 1"),
        2,
        &["--log2-scale"],
    );
}

#[test]
fn with_no_option_large_and_small_values_come_back_but_a_npy_has_no_scale() {
    let folder = Folder::new();
    let rows = [
        ("large", [1.0, 300.0, 1000.0]),
        ("small", [1e-4, -2e-4, 3e-4]),
    ];
    let tensors = rows.map(|(name, values)| (name, floats(&[3], |index| values[index])));
    folder.put("in.safetensors", &tensors);
    for (format, precision) in [("143", 16.0), ("e4m3fn", 16.0), ("152", 8.0), ("e5m2", 8.0)] {
        for kind in ["npz", "safetensors"] {
            folder.expect(
                &format!("cast in.safetensors fp8.{kind} --to float8_{format}"),
                0,
                &[],
            );
            folder.expect(
                &format!("cast fp8.{kind} back.safetensors --to float32"),
                0,
                &[],
            );
            let back = folder.tensors("back.safetensors");
            for (name, values) in rows {
                for (got, value) in back[name].values().into_iter().zip(values) {
                    assert!(
                        (got - value).abs() <= value.abs() / precision,
                        "{got} for {value} in {format}"
                    );
                }
            }
        }
    }
    for tensor in tensors {
        folder.put("in.safetensors", &[tensor]);
        folder.expect(
            "cast in.safetensors fp8.npy --to float8_143",
            2,
            &["no room for a scale", ".npz"],
        );
    }
}

#[test]
fn whatever_is_written_reads_back_in_any_shape() {
    let folder = Folder::new();
    // Four significant bits within a factor of 64 are exact under any scale that is chosen for them, and the sizes
    // differ enough from place to place to show a scale that is applied to the wrong ones.
    let value = |index: usize| {
        (8 + index % 5) as f32 * 2_f32.powi((index / 3 + index / 50) as i32 % 6 - 20)
    };
    let shapes: [&[usize]; 11] = [
        &[],
        &[0],
        &[3, 0],
        &[1],
        &[70],
        &[70_001],
        &[1000, 6],
        &[192, 192],
        &[2, 40_000],
        &[3, 5, 7],
        &[2, 4, 4],
    ];
    let names = shapes.map(|shape| format!("{shape:?}.down_proj"));
    let tensors: Vec<_> = names
        .iter()
        .zip(shapes)
        .map(|(name, shape)| (name.as_str(), floats(shape, value)))
        .collect();
    folder.put("in.safetensors", &tensors);
    for scales in [
        "tensor",
        "row",
        "mx",
        "block=128x128",
        "block=2x3",
        "block=1x1",
    ] {
        for kind in ["safetensors", "npz"] {
            folder.expect(
                &format!("cast in.safetensors fp8.{kind} --to float8_e4m3fn --scales {scales}"),
                0,
                &[],
            );
            folder.expect(
                &format!("cast fp8.{kind} back.safetensors --to float32"),
                0,
                &[],
            );
            assert!(
                folder.tensors("back.safetensors") == folder.tensors("in.safetensors"),
                "{scales} in {kind}"
            );
        }
    }
}

#[test]
fn globs_choose_tensors_and_must_match_some() {
    let folder = Folder::new();
    let names = ["a.0.weight", "a.1.weight", "a.1.bias", "b[0]"];
    folder.put(
        "in.safetensors",
        &names.map(|name| (name, floats(&[2], factor))),
    );
    let command = format!("{CAST} --to float8_e4m3fn");
    folder.expect(
        &format!("{command} --include *.weight --include b[0] --exclude a.[0].*"),
        0,
        &["copied: a.0.weight"],
    );
    let cast = folder.tensors("fp8.safetensors");
    assert_eq!(
        names.map(|name| cast[name].dtype.as_str()),
        ["F32", "F8_E4M3", "F32", "F8_E4M3"]
    );
    folder.expect(
        &format!("{command} --include weight"),
        2,
        &["--include `weight` matches no tensor", "`*weight*`"],
    );
    folder.expect(
        &format!("{command} --exclude a.1.bais"),
        2,
        &["did you mean `a.1.bias`"],
    );
    folder.expect(
        &format!("{command} --include a.* --exclude a*"),
        2,
        &["nothing to cast"],
    );
}

#[test]
fn stochastic_rounding_depends_on_the_seed_and_not_on_the_other_tensors() {
    let folder = Folder::new();
    let quarter_way = floats(&[200, 400], |_| 1.0 + 1.0 / 32.0);
    for options in [
        "--to float8_e4m3fn",
        "--to float8_e4m3fn --scales block=16x16",
        "--to bfloat16",
    ] {
        let tensor = if options.contains("bfloat16") {
            floats(&[200, 400], |_| 1.0 + 1.0 / 512.0)
        } else {
            quarter_way.clone()
        };
        let cast = |seed: u64, names: &[&str]| {
            folder.put(
                "in.safetensors",
                &names
                    .iter()
                    .map(|&name| (name, tensor.clone()))
                    .collect::<Vec<_>>(),
            );
            folder.expect(
                &format!("{CAST} {options} --rounding stochastic --seed {seed}"),
                0,
                &[],
            );
            folder.tensors("fp8.safetensors")
        };
        let both = cast(1, &["a", "b"]);
        assert!(
            both["a"] != both["b"]
                && cast(2, &["b"])["b"] != both["b"]
                && cast(1, &["b"])["b"] == both["b"]
        );

        folder.expect("cast fp8.safetensors back.safetensors --to float32", 0, &[]);
        let ups = folder.tensors("back.safetensors")["b"]
            .values()
            .iter()
            .filter(|&&value| value > 1.0)
            .count();
        // A quarter of 80,000, with a standard deviation of 122.
        assert!((19_400..20_600).contains(&ups), "{options}: {ups}");
    }
    folder.expect(
        &format!("{CAST} --to float32 --rounding stochastic"),
        2,
        &["not float32"],
    );
}

#[test]
fn the_summary_has_the_worst_first_and_is_there_as_json() {
    let folder = Folder::new();
    let tensors = [
        ("exact", floats(&[5], code_value)),
        ("ties", floats(&[4], |_| 1.0625)),
        ("clipped", floats(&[2], |index| [500.0, 1e-9][index])),
        ("ids", raw("I8", &[1], [1])),
    ];
    folder.put("in.safetensors", &tensors);
    let table = folder.expect(
        &format!("{CAST} --to float8_e4m3fn --scales mx --report r.json"),
        0,
        &[],
    );
    let first_words: Vec<_> = table
        .lines()
        .skip(1)
        .take(4)
        .map(|line| line.split(' ').next().unwrap())
        .collect();
    assert_eq!(first_words, ["clipped", "ties", "exact", "copied:"]);

    let summary = folder.json("r.json");
    let size = |name| std::fs::metadata(folder.path(name)).unwrap().len();
    assert_eq!(
        [&summary["bytes_before"], &summary["bytes_after"]],
        [size("in.safetensors"), size("fp8.safetensors")]
            .map(|size| json!(size))
            .each_ref()
    );
    let [clipped, ties, exact] = [0, 1, 2].map(|index| &summary["tensors"][index]);
    assert_eq!(
        [
            &clipped["overflowed"],
            &clipped["zeroed"],
            &exact["exact"],
            &summary["copied"]
        ],
        [json!(1), json!(1), json!(true), json!(["ids"])].each_ref()
    );
    assert!((ties["signal_to_noise_db"].as_f64().unwrap() - 20.0 * 17_f64.log10()).abs() < 1e-9);
}

#[test]
fn a_stored_scale_is_applied_once() {
    let folder = Folder::new();
    let values = floats(&[2], |index| [1.0, 2.0][index]);
    folder.put("in.safetensors", &[("w", values.clone())]);
    let encode = "cast in.safetensors fp8.safetensors --to float8_143";
    let decode = "cast fp8.safetensors out.safetensors --to float32 --log2-scale";
    folder.expect(&format!("{encode} --log2-scale 4"), 0, &[]);
    for scale in [-4, 0] {
        folder.expect(&format!("{decode} {scale}"), 0, &[]);
        assert_eq!(folder.tensors("out.safetensors")["w"], values);
    }
    folder.expect(&format!("{decode} 4"), 2, &["`w_scale`", "leave out"]);

    folder.expect(&format!("{encode} --log2-scale 0"), 0, &[]);
    folder.expect(&format!("{decode} 1"), 0, &[]);
    assert_eq!(folder.tensors("out.safetensors")["w"].values(), [2.0, 4.0]);
}
