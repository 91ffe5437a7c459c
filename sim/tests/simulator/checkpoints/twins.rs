//! Files that are fp8 already, cast to their own format or to its twin.

use super::{Tensor, codes, factor, floats, named, raw};
use crate::command::Folder;

const CAST: &str = "cast in.safetensors fp8.safetensors";

fn decoded(folder: &Folder, file: &str) -> Vec<f32> {
    folder.expect(
        &format!("cast {file} wide.safetensors --to float32"),
        0,
        &[],
    );
    folder.tensors("wide.safetensors")["m.weight"].values()
}

fn with_row_scales(weight: Tensor) -> Folder {
    let folder = Folder::new();
    let scales = floats(&weight.shape[..1], factor);
    let tensors = [
        ("m.weight", weight),
        ("m.weight_scale_inv", scales),
        ("norm", floats(&[2], factor)),
    ];
    folder.put("in.safetensors", &tensors);
    folder
}

#[test]
fn the_codes_stay_and_the_scales_double_on_the_way_to_graphcores_format() {
    let folder = with_row_scales(raw("F8_E4M3", &[2, 128], (0..=255).collect::<Vec<u8>>()));
    let mut bytes: Vec<u8> = (0..=255).collect();
    (bytes[0x80], bytes[0x7f], bytes[0xff]) = (0, 0x80, 0x80);
    let expected = named([
        ("m.weight", raw("F8_E4M3FNUZ", &[2, 128], bytes)),
        ("m.weight_scale", floats(&[2, 1], |row| 2.0 * factor(row))),
        ("norm", floats(&[2], factor)),
    ]);
    for option in ["", " --keep-codes"] {
        folder.expect(&format!("{CAST} --to float8_143{option}"), 0, &["exact"]);
        assert_eq!(folder.tensors("fp8.safetensors"), expected);
    }
    folder.expect(
        &format!("{CAST} --to float8_143 --scales tensor"),
        0,
        &["rounded again"],
    );
    folder.expect(&format!("{CAST} --to float8_143 --include *"), 0, &[]);
    let all = folder.tensors("fp8.safetensors");
    assert_eq!(
        (&all["m.weight"], &*all["norm"].dtype),
        (&expected["m.weight"], "F8_E4M3FNUZ")
    );
    folder.expect(
        &format!("{CAST} --to float8_152 --keep-codes"),
        2,
        &["no float8_e5m2 tensor"],
    );
    folder.expect(
        &format!("{CAST} --to float8_143 --rounding stochastic"),
        2,
        &["nothing is rounded"],
    );

    let scale = raw("F8_E8M0", &[1, 2], [127, 0]);
    folder.put(
        "in.safetensors",
        &[("w", codes(&[1, 64])), ("w_scale", scale)],
    );
    folder.expect(&format!("{CAST} --to float8_143"), 0, &[]);
    assert_eq!(
        folder.tensors("fp8.safetensors")["w_scale"],
        raw("U8", &[1, 2], [128, 1])
    );
}

#[test]
fn every_finite_value_survives_in_all_eight_directions() {
    for (stored, last_code, targets) in [
        ("F8_E4M3", 0x7e, ["e4m3fn", "143"]),
        ("F8_E5M2", 0x7b, ["e5m2", "152"]),
        ("F8_E4M3FNUZ", 0x7f, ["143", "e4m3fn"]),
        ("F8_E5M2FNUZ", 0x7f, ["152", "e5m2"]),
    ] {
        // The first row has the smallest codes, and the second the largest.
        let both_signs = |code: u8| [code, code | 0x80];
        let rows = (1..=64)
            .chain(last_code - 63..=last_code)
            .flat_map(both_signs);
        let folder = with_row_scales(raw(stored, &[2, 128], rows.collect::<Vec<_>>()));
        let before = decoded(&folder, "in.safetensors");
        for target in targets {
            folder.expect(&format!("{CAST} --to float8_{target}"), 0, &["exact"]);
            assert_eq!(
                decoded(&folder, "fp8.safetensors"),
                before,
                "{stored} to {target}"
            );
        }
    }
}

#[test]
fn what_the_twin_cannot_hold_is_refused() {
    let folder = with_row_scales(raw("F8_E4M3FNUZ", &[1, 2], [0x01, 0x7f]));
    folder.expect(
        &format!("{CAST} --to float8_e4m3fn"),
        2,
        &["`m.weight`", "--scales row"],
    );
    folder.put(
        "in.safetensors",
        &[("w", raw("F8_E5M2", &[2], [0x3c, 0x7c]))],
    );
    folder.expect(&format!("{CAST} --to float8_152"), 2, &["1 infinite value"]);
    folder.put("in.safetensors", &[("w", codes(&[5]))]);
    folder.expect(
        "cast in.safetensors fp8.npy --to float8_143",
        2,
        &["no room"],
    );
    folder.expect(
        "cast in.safetensors fp8.npy --to float8_143 --keep-codes",
        0,
        &["--log2-scale 1"],
    );
}
