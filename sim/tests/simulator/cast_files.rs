//! `quartile cast`, on files that are put together here byte by byte.

use quartile_sim::files::ArrayFile;
use quartile_sim::{DataType, HostTensor, Result, TensorType};

use crate::Test;
use crate::command::Folder;

pub fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
        data,
    ]
    .concat()
}

fn safetensors(header: &str, data: &[u8]) -> Vec<u8> {
    [
        &(header.len() as u64).to_le_bytes()[..],
        header.as_bytes(),
        data,
    ]
    .concat()
}

fn codes(dtype: DataType, bytes: &[u8]) -> Result<HostTensor<'static>> {
    HostTensor::from_bytes(TensorType::new(dtype, &[bytes.len()]), bytes.to_vec())
}

#[test]
fn every_layout_of_a_npy_gives_the_same_codes() -> Test {
    let folder = Folder::new();
    let (by_rows, by_columns) = (
        [1_f32, 2.0, 3.0, 4.0, 6.0, 8.0],
        [1_f32, 4.0, 2.0, 6.0, 3.0, 8.0],
    );
    for file in [
        npy(
            "'<f4'",
            "False",
            "(2, 3)",
            by_rows.map(f32::to_le_bytes).as_flattened(),
        ),
        npy(
            "'>f4'",
            "True",
            "(2, 3)",
            by_columns.map(f32::to_be_bytes).as_flattened(),
        ),
        npy(
            "'>f8'",
            "False",
            "(2, 3)",
            by_rows.map(|x| f64::from(x).to_be_bytes()).as_flattened(),
        ),
        npy(
            "[('float8_152', '|u1')]",
            "True",
            "(2, 3)",
            &[0x40, 0x48, 0x44, 0x4a, 0x46, 0x4c],
        ),
    ] {
        folder.write("in.npy", file);
        folder.expect(
            "cast in.npy out.npy --to float8_143 --log2-scale 1",
            0,
            &["[2, 3]", "exact", "--log2-scale -1"],
        );
        assert_eq!(
            folder.load("out.npy", "out")?.bytes(),
            [0x48, 0x50, 0x54, 0x58, 0x5c, 0x60]
        );
    }
    assert!(
        String::from_utf8_lossy(&std::fs::read(folder.path("out.npy")).unwrap())
            .contains("[('float8_143', '|u1')")
    );
    folder.expect(
        "cast out.npy back.npy --to float32 --log2-scale -1",
        0,
        &["read at scale 0"],
    );
    assert_eq!(
        folder.load("back.npy", "back")?,
        HostTensor::new([[1.0, 2.0, 3.0], [4.0, 6.0, 8.0]])?
    );
    for (shape, data, expected) in [
        ("()", &1_f32.to_le_bytes()[..], &[0x40][..]),
        ("(0, 3)", &[], &[]),
    ] {
        folder.write("in.npy", npy("'<f4'", "True", shape, data));
        folder.expect("cast in.npy out.npy --to float8_143", 0, &[]);
        assert_eq!(folder.load("out.npy", "out")?.bytes(), expected);
    }
    Ok(())
}

#[test]
fn unlabelled_bytes_are_never_guessed() -> Test {
    let folder = Folder::new();
    for (descr, data, from) in [
        ("'<V1'", &[0x40][..], "float8_143"),
        ("'<f1'", &[0x3c], "float8_e5m2"),
        ("'<V2'", &[0x80, 0x3f], "bfloat16"),
    ] {
        folder.write("in.npy", npy(descr, "False", "(1,)", data));
        folder.expect("cast in.npy out.npy --to float32", 2, &["--from", from]);
        folder.expect(
            &format!("cast in.npy out.npy --to float32 --from {from}"),
            0,
            &[],
        );
        assert_eq!(folder.load("out.npy", "out")?, HostTensor::new([1.0])?);
    }
    folder.expect(
        "cast out.npy again.npy --to float16 --from float8_143",
        2,
        &["float32"],
    );
    Ok(())
}

#[test]
fn scales_travel_beside_their_tensors_and_all_else_passes() -> Test {
    let folder = Folder::new();
    let header = r#"{"__metadata__":{"format":"pt"},"w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]},"ids":{"dtype":"I16","shape":[1],"data_offsets":[8,10]}}"#;
    folder.write(
        "in.safetensors",
        safetensors(
            header,
            &[
                &960_f32.to_le_bytes()[..],
                &(1_f32 / 256.0).to_le_bytes(),
                &[7, 0],
            ]
            .concat(),
        ),
    );
    folder.expect(
        "cast in.safetensors lost.npz --to float8_143 --log2-scale 0",
        0,
        &["1 finite value", "NaN", "metadata"],
    );
    folder.expect(
        "cast in.safetensors fp8.safetensors --to float8_143 --log2-scale auto",
        0,
        &["2^-2", "copied"],
    );
    assert_eq!(
        (
            folder.load("fp8.safetensors", "w")?.bytes(),
            folder.load("fp8.safetensors", "w_scale")?
        ),
        (&[0x7f, 0x01][..], HostTensor::new(4.0)?)
    );
    let text = String::from_utf8_lossy(&std::fs::read(folder.path("fp8.safetensors")).unwrap())
        .into_owned();
    assert!(text.contains("F8_E4M3FNUZ") && text.contains(r#""format":"pt""#));

    folder.expect(
        "cast fp8.safetensors other.npz --to float8_e4m3fn --log2-scale -2 --compress",
        0,
        &[],
    );
    folder.expect("cast other.npz back.npz --to float32", 0, &[]);
    assert_eq!(
        ArrayFile::open(folder.path("back.npz"))?
            .names()
            .collect::<Vec<_>>(),
        ["ids", "w"]
    );
    // 2^-10 is half of this format's smallest value, and a tie goes to zero.
    assert_eq!(
        (
            folder.load("back.npz", "w")?,
            folder.load("back.npz", "ids")?
        ),
        (HostTensor::new([960.0, 0.0])?, HostTensor::new([7_i16])?)
    );
    folder.expect("cast back.npz one.npy --to float8_143", 2, &["one array"]);

    folder.save(
        "foreign.npz",
        &[
            ("w", codes(DataType::Float8E4M3Fn, &[0x40])?),
            ("w_scale", HostTensor::new([0.3])?),
        ],
    )?;
    folder.expect("cast foreign.npz out.npy --to float32", 0, &[]);
    assert_eq!(folder.load("out.npy", "out")?, HostTensor::new([0.6])?);
    Ok(())
}

#[test]
fn the_table_counts_what_was_lost() -> Test {
    let folder = Folder::new();
    // Longer than a chunk. Each 1.0625 is off by 1/17 of itself, which is 24.6 dB.
    folder.save(
        "in.npz",
        &[
            ("ties", HostTensor::new(vec![1.0625; 70_001])?),
            ("edges", HostTensor::new([300.0, 1e-9, 1e-9, f32::NAN])?),
        ],
    )?;
    insta::assert_snapshot!(
        "cast",
        folder.expect(
            "cast in.npz out.npz --to float8_143 --log2-scale 0 --overflow saturate",
            0,
            &["24.6", "14.0"]
        )
    );
    assert!(folder.load("out.npz", "ties")?.bytes() == [0x40; 70_001]);
    Ok(())
}

#[test]
fn a_scale_that_cannot_be_applied_or_written_is_an_error() -> Test {
    let (folder, fp8, float) = (
        Folder::new(),
        codes(DataType::Float8F143, &[1, 2])?,
        HostTensor::new([1.0, 2.0])?,
    );
    for (tensor, other, word) in [
        (&fp8, "w_scale", "shape [2]"),
        (&fp8, "w_scale_inv", "w_scale_inv"),
        (&float, "w_scale", "exists already"),
    ] {
        folder.save("in.npz", &[("w", tensor.clone()), (other, float.clone())])?;
        folder.expect("cast in.npz out.npz --to float8_152", 2, &[word]);
    }
    folder.expect(
        "cast in.npz out.npz --to float8_152 --log2-scale 32",
        2,
        &["[-32, 32)"],
    );
    folder.expect(
        "cast in.npz out.npz --to float32 --log2-scale auto",
        2,
        &["automatic"],
    );
    folder.expect("cast in.npz out.bin --to float8_152", 2, &[".safetensors"]);
    assert!(!folder.path("out.npz").exists());
    Ok(())
}

#[test]
fn a_file_that_promises_more_than_it_holds_is_refused() -> Test {
    let folder = Folder::new();
    folder.save("whole.npz", &[("x", HostTensor::new([1.0; 100])?)])?;
    let whole = std::fs::read(folder.path("whole.npz")).unwrap();
    let mut flipped = whole.clone();
    flipped[300] ^= 1;
    for (name, bytes, word) in [
        (
            "a.npy",
            npy("'<f4'", "False", "(3,)", &[0; 11]),
            "truncated",
        ),
        (
            "b.npy",
            npy("'<f4'", "False", "(4294967296, 4294967296)", &[]),
            "overflows",
        ),
        (
            "c.npy",
            b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(),
            "claims",
        ),
        ("d.npy", npy(&"[".repeat(3000), "False", "()", &[]), "nests"),
        ("e.npy", npy("'|O'", "False", "()", &[]), "pickled"),
        ("f.npz", whole[..200].to_vec(), "truncated"),
        ("g.npz", flipped, "checksum"),
        (
            "h.safetensors",
            safetensors(
                r#"{"w":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}"#,
                &[0; 7],
            ),
            "truncated",
        ),
        ("i.safetensors", vec![0xff; 16], "claims"),
    ] {
        folder.write(name, bytes);
        folder.expect(
            &format!("cast {name} out.npz --to float8_143"),
            2,
            &[name, word],
        );
    }
    Ok(())
}
