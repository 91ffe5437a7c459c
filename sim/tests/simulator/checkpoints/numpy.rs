//! NumPy's files as they are found.

use std::io::{Read, Write};

use quartile_sim::HostTensor;
use zip::write::SimpleFileOptions;

use super::{floats, raw};
use crate::Test;
use crate::cast_files::npy;
use crate::command::Folder;

#[test]
fn python_2_wrote_long_integers_and_unicode_strings() -> Test {
    let folder = Folder::new();
    folder.write(
        "in.npy",
        npy(
            "u'<f4'",
            "False",
            "(1L, 2L)",
            [1_f32, 2.0].map(f32::to_le_bytes).as_flattened(),
        ),
    );
    folder.expect("cast in.npy out.npy --to float32", 0, &[]);
    assert_eq!(
        folder.load("out.npy", "out")?,
        HostTensor::new([[1.0, 2.0]])?
    );
    Ok(())
}

#[test]
fn members_that_are_not_numbers_pass_through_even_in_place() -> Test {
    let unread = [
        ("notes.json", b"{}".to_vec()),
        ("empty", Vec::new()),
        ("labels.npy", npy("'|O'", "False", "(2,)", b"any pickle")),
        (
            "mixed.npy",
            npy(
                "[('shape', '|O'), (('title', 'b'), '<i4')]",
                "False",
                "(1,)",
                b"any pickle",
            ),
        ),
    ];
    let long_doubles = (
        "long.npy",
        npy("'<f16'", "False", "(1,)", b"sixteen bytes..."),
    );
    let weight = ("w.npy", npy("'<f4'", "False", "()", &1_f32.to_le_bytes()));
    let folder = Folder::new();
    let mut archive = zip::ZipWriter::new(std::fs::File::create(folder.path("m.npz")).unwrap());
    for (name, bytes) in unread.iter().chain([&long_doubles, &weight]) {
        archive
            .start_file(name, SimpleFileOptions::default())
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap();

    folder.expect(
        "cast m.npz m.safetensors --to float8_143",
        2,
        &["cannot hold `notes.json`"],
    );
    folder.expect(
        "cast m.npz m.npz --to float8_143 --overwrite --log2-scale 0",
        0,
        &["copied unread", "`long` has long doubles"],
    );
    assert_eq!(folder.load("m.npz", "w")?.bytes(), [0x40]);
    let mut archive =
        zip::ZipArchive::new(std::fs::File::open(folder.path("m.npz")).unwrap()).unwrap();
    let mut member = |name: &str| {
        let mut bytes = Vec::new();
        archive
            .by_name(name)
            .unwrap()
            .read_to_end(&mut bytes)
            .unwrap();
        bytes
    };
    assert!(unread.iter().all(|(name, bytes)| member(name) == *bytes));
    assert!(member("long.npy").ends_with(b"sixteen bytes..."));
    Ok(())
}

#[test]
fn a_shape_that_numpy_cannot_open_is_not_written() {
    let folder = Folder::new();
    for (tensor, words) in [
        (floats(&[1; 65], |_| 1.0), "65 axes"),
        (raw("I8", &[0, 1 << 62, 4], []), "too large"),
    ] {
        folder.put("in.safetensors", &[("w", tensor)]);
        for output in ["out.npz", "out.npy"] {
            folder.expect(
                &format!("cast in.safetensors {output} --to float16"),
                2,
                &["`w`", words],
            );
            assert!(!folder.path(output).exists());
        }
    }
}
