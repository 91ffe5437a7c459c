//! Outputs that are streams, links, read-only, or the same as something else.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use quartile_sim::{Graph, HostTensor, Result};

use crate::Test;
use crate::command::Folder;

/// A folder with a small program in `p`.
fn with_program() -> Result<Folder> {
    let (folder, graph) = (Folder::new(), Graph::new());
    let x = graph.variable("x", [[1.0, 2.0]])?.put_sharded([0])?;
    x.add(x)?.store("y")?;
    graph.save(folder.path("p"))?;
    Ok(folder)
}

fn text(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.path(name)).unwrap()
}

#[test]
fn an_open_stream_keeps_what_it_held_and_what_follows() -> Test {
    let folder = with_program()?;
    for (redirection, name, has_summary) in [
        (">>log", "/dev/stdout", true),
        (">>log", "/dev/fd/1", true),
        (">>log", "log", true),
        ("2>>log", "/dev/stderr", false),
        ("7>>log", "/dev/fd/7", false),
    ] {
        folder.write("log", "old\n");
        assert!(
            folder
                .in_shell(
                    ":",
                    &format!("check p/program.json --report {name} {redirection}")
                )
                .status
                .success()
        );
        let log = text(&folder, "log");
        assert!(log.starts_with("old\n{\n  \"format\": 1"), "{name}: {log}");
        assert_eq!(log.contains("}\nFits on"), has_summary, "{name}: {log}");
    }
    folder.in_shell(
        "exec >log; echo first",
        "check p/program.json --report /dev/stdout --trace /dev/stdout",
    );
    let log = text(&folder, "log");
    assert!(
        log.starts_with("first\n{\n") && log.contains("]}\nFits on"),
        "{log}"
    );
    Ok(())
}

#[test]
fn a_link_to_nothing_yet_stays_a_link() -> Test {
    let folder = with_program()?;
    symlink("real.json", folder.path("p/link.json")).unwrap();
    folder.expect("check p/program.json --report p/link.json", 0, &[]);
    assert!(
        folder.path("p/link.json").is_symlink()
            && text(&folder, "p/real.json").contains("\"fits\"")
    );
    symlink("loop", folder.path("loop")).unwrap();
    folder.expect("check p/program.json --report loop", 2, &["loop", "links"]);
    Ok(())
}

#[test]
fn a_read_only_file_is_not_replaced() -> Test {
    const NOBODY: u32 = 65534;
    let folder = with_program()?;
    folder.write("r.json", "old");
    // Root may write anything, so it runs a copy of the command as another user.
    fs::copy(folder.command("").get_program(), folder.path("quartile")).unwrap();
    for (name, mode) in [
        ("r.json", 0o444),
        (".", 0o777),
        ("p", 0o755),
        ("p/program.json", 0o644),
        ("quartile", 0o755),
    ] {
        fs::set_permissions(folder.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }
    let mut command = std::process::Command::new("sh");
    // A sibling test may be between its fork and its exec, with the copy still open for writing.
    let script = "for try in 1 2 3 4 5; do ./quartile -V >/dev/null && break; sleep 1; done; ./quartile check p/program.json --report r.json";
    command.args(["-c", script]).current_dir(folder.path("."));
    if fs::metadata(folder.path("r.json")).unwrap().uid() == 0 {
        command.uid(NOBODY);
    }
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("r.json: Permission denied"));
    assert_eq!(text(&folder, "r.json"), "old");
    Ok(())
}

#[test]
fn no_output_replaces_the_program_an_input_or_another_output() -> Test {
    let folder = with_program()?;
    let before =
        ["p/program.json", "p/inputs.npz"].map(|name| fs::read(folder.path(name)).unwrap());
    symlink("p/program.json", folder.path("soft")).unwrap();
    fs::hard_link(folder.path("p/program.json"), folder.path("hard")).unwrap();
    symlink("both.npz", folder.path("alias")).unwrap();
    let run = "run p/program.json --inputs p/inputs.npz";
    for name in ["p/program.json", "./p/../p/program.json", "soft", "hard"] {
        folder.expect(
            &format!("check p/program.json --html {name}"),
            2,
            &["--html would replace the program"],
        );
        folder.expect(
            &format!("{run} --out {name}"),
            2,
            &["--out would replace the program"],
        );
    }
    for option in ["--trace", "--out"] {
        folder.expect(
            &format!("{run} {option} p/inputs.npz"),
            2,
            &[option, "would replace an input", "--overwrite"],
        );
    }
    folder.expect(
        "run p/program.json --input x=p/inputs.npz --report p/inputs.npz",
        2,
        &["would replace an input"],
    );
    for name in ["both.npz", "p/../both.npz", "alias"] {
        folder.expect(
            &format!("{run} --out both.npz --report {name}"),
            2,
            &["--report and --out are the same file"],
        );
    }
    assert!(!folder.path("both.npz").exists());
    assert_eq!(
        ["p/program.json", "p/inputs.npz"].map(|name| fs::read(folder.path(name)).unwrap()),
        before
    );

    folder.expect(
        &format!("{run} --report /dev/null --html /dev/null --out p/inputs.npz --overwrite"),
        0,
        &[],
    );
    assert_eq!(
        folder.load("p/inputs.npz", "y")?.to_vec::<f32>()?,
        [2.0, 4.0]
    );
    Ok(())
}

#[test]
fn a_demos_report_can_go_in_the_folder_that_it_saves() {
    let folder = Folder::new();
    folder.expect("demo eigen --save d --report d/r.json", 0, &[]);
    assert!(
        ["d/r.json", "d/program.json", "d/inputs.npz"]
            .iter()
            .all(|name| folder.path(name).exists())
    );
    folder.expect(
        "demo eigen --save e --report e/program.json",
        2,
        &["--report and --save"],
    );
    assert!(!folder.path("e").exists());
}

#[test]
fn a_demo_replaces_only_its_own_unchanged_template() {
    let folder = Folder::new();
    for _ in 0..2 {
        folder.expect("demo eigen --save d", 0, &[]);
    }
    for name in ["d/inputs.npz", "d/program.json"] {
        folder.write(name, "mine");
        folder.expect("demo eigen --save d", 2, &[name, "--overwrite"]);
        assert_eq!(text(&folder, name), "mine");
        folder.expect("demo eigen --save d --overwrite", 0, &[]);
    }
    folder.expect("check d/program.json", 0, &[]);
}

#[test]
fn a_full_disk_gives_one_line_and_no_output() -> Test {
    let folder = Folder::new();
    for length in [10_000, 1_000_000] {
        let noise = (0..length).map(|index| (index as f32).sin());
        folder.save(
            "in.npz",
            &[("x", HostTensor::new(noise.collect::<Vec<_>>())?)],
        )?;
        for output in [
            "out.npz",
            "out.npz --compress",
            "out.npy",
            "out.safetensors",
        ] {
            let cast = format!("cast in.npz {output} --to float16 --report r.json");
            let failed = folder.in_shell("ulimit -f 8", &cast);
            let message = String::from_utf8_lossy(&failed.stderr);
            assert!(
                message.starts_with("error: out.") && message.lines().count() == 1,
                "{message}"
            );
            assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
        }
    }
    Ok(())
}
