//! What the command may read, what it prints, and its cache.

use quartile_sim::HostTensor;
use quartile_sim::vertex::codelets::Codelets;

use super::{Source, class, x_to_y};
use crate::command::Folder;
use crate::{Test, assert_fails};

const RUN: &str = "run program.json --inputs inputs.npz --out out.npz --codelets .";

/// A folder with a vertex of these statements, after these lines, and a program that runs it on two tiles.
fn project(first_lines: &str, statements: &str) -> Folder {
    let source = Source::new(&class("Vertex", ""));
    let equation = x_to_y(1).source_file("C:\\elsewhere\\v.cpp");
    let graph = source
        .graph(equation, &[HostTensor::new([[1.0], [2.0]]).unwrap()])
        .unwrap();
    graph.save(source.folder.path("")).unwrap();
    source.folder.write(
        "v.cpp",
        [
            super::PREAMBLE,
            first_lines,
            "\n",
            &class("Vertex", statements),
        ]
        .concat(),
    );
    source.folder
}

#[test]
fn each_printed_line_is_marked_with_its_tile_and_stays_text() {
    let folder = project(
        "#include <print.h>",
        r#"printf("x is %g\n\x1b[2J", x[0]); printf(" and so on");"#,
    );
    folder.expect(
        RUN,
        0,
        &[
            "tile 4: x is 1\ntile 4: \\u{1b}[2J and so on\n",
            "tile 5: x is 2\n",
        ],
    );
}

#[test]
fn nothing_outside_the_given_folders_is_used_or_shown() {
    let other = Folder::new();
    other.write("secret.h", "#error the password");
    let secret = other.path("secret.h");
    let folder = project(&format!("#include {secret:?}"), "");
    let output = folder.command(RUN).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        message.contains("secret.h is outside the folders") && !message.contains("password"),
        "{message}"
    );
    folder.expect(
        &format!("{RUN} --codelets {}", other.path("").display()),
        2,
        &["the password"],
    );

    #[cfg(unix)]
    {
        std::fs::remove_file(folder.path("v.cpp")).unwrap();
        std::os::unix::fs::symlink(secret, folder.path("v.cpp")).unwrap();
        folder.expect(RUN, 2, &["secret.h is outside the folders"]);
    }
}

#[test]
fn without_clang_the_message_has_the_command_and_a_check_still_works() {
    let folder = project("", "");
    for (arguments, code) in [(RUN, 2), ("check program.json --codelets .", 0)] {
        let output = folder
            .command(arguments)
            .env("QUARTILE_CLANG", "no-such-clang")
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(code));
        assert!(
            String::from_utf8(output.stderr)
                .unwrap()
                .contains("apt-get install clang-19")
        );
    }
}

#[test]
fn the_cache_goes_by_contents_and_survives_damage() -> Test {
    let folder = project("#include \"gain.h\"", "y[0] = GAIN * x[0];");
    let cache = Folder::new();
    let entry = || {
        std::fs::read_dir(cache.path("codelets"))
            .unwrap()
            .next()
            .unwrap()
            .unwrap()
            .path()
    };
    let written = || entry().metadata().unwrap().modified().unwrap();
    let run = |gain: u8| {
        folder.write("gain.h", format!("#define GAIN {gain}"));
        assert!(
            folder
                .command(RUN)
                .env("QUARTILE_CACHE", cache.path(""))
                .output()
                .unwrap()
                .status
                .success()
        );
        assert_eq!(
            folder
                .load("out.npz", "y")
                .unwrap()
                .to_vec::<f32>()
                .unwrap()[0],
            f32::from(gain)
        );
    };
    run(3);
    let first = written();
    run(3);
    assert_eq!(written(), first);
    run(4);
    let mut bytes = std::fs::read(entry()).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle..].fill(0xcc);
    std::fs::write(entry(), bytes).unwrap();
    run(4);
    Ok(())
}

#[test]
fn no_output_replaces_a_source_or_a_header() {
    let folder = project("#include \"gain.h\"", "y[0] = GAIN;");
    folder.write("gain.h", "#define GAIN 2");
    for file in ["v.cpp", "gain.h"] {
        for command in [RUN, "check program.json --codelets ."] {
            folder.expect(
                &format!("{command} --html {file}"),
                2,
                &["would replace a C++ file"],
            );
        }
    }
    folder.expect(RUN, 0, &[]);
}

#[test]
fn the_exact_path_wins_over_a_namesake() -> Test {
    let [old, new] = [1, 2].map(|value| Source::new(&class("Vertex", &format!("y[0] = {value};"))));
    let equation = x_to_y(1).source_file(new.folder.path("v.cpp").to_str().unwrap());
    let operands = [HostTensor::new([[0.0]])?];
    assert_fails(
        old.run(equation.clone(), &operands),
        &["v.cpp is outside the folders"],
    );

    let both = Codelets::new([&old, &new].map(|source| source.folder.path("")))?;
    let outputs = old.with(|_| both).run(equation, &operands)?;
    assert_eq!(outputs.get("y")?.to_vec::<f32>()?, [2.0]);
    Ok(())
}

#[test]
fn no_route_reads_a_file_outside_the_folders() {
    let other = Folder::new();
    other.write("secret", "first second password\n");
    let secret = other.path("secret").display().to_string();
    for (lines, words) in [
        (
            format!("char t[] = {{\n#embed \"{secret}\"\n}};"),
            "outside the folders",
        ),
        (
            "char t[] = {\n#embed \"link\"\n};".into(),
            "outside the folders",
        ),
        (
            format!("#if __has_include(\"{secret}\")\n#endif"),
            "outside the folders",
        ),
        (
            format!(r#"asm(".include \"{secret}\"");"#),
            "inline assembly",
        ),
        (
            format!(
                r#"extern "C" __attribute__((constructor)) void f() {{ asm(".inc" "bin \"{secret}\""); }}"#
            ),
            "inline assembly",
        ),
    ] {
        let folder = project(&lines, "");
        #[cfg(unix)]
        std::os::unix::fs::symlink(&secret, folder.path("link")).unwrap();
        let message = String::from_utf8(folder.command(RUN).output().unwrap().stderr).unwrap();
        assert!(
            message.contains(words) && !message.contains("password"),
            "{lines}: {message}"
        );
    }
    let harmless = "char t[] = {\n#embed \"a b#$\"\n};\ninline void unused() { asm(\"sync 1\"); }";
    let folder = project(harmless, r#"asm volatile("" ::: "memory"); y[0] = t[0];"#);
    for (text, code) in [("A", 65.0), ("B", 66.0)] {
        folder.write("a b#$", text);
        assert_eq!(first_result(&folder, RUN), code);
    }
}

fn first_result(folder: &Folder, command: &str) -> f32 {
    folder.expect(command, 0, &[]);
    folder.load("out.npz", "y").unwrap().to_vec().unwrap()[0]
}

#[test]
fn the_cache_notices_a_header_that_appears() {
    let lines = "#include \"gain.h\"\n#if __has_include(\"more.h\")\n#define MORE 10\n#else\n#define MORE 0\n#endif";
    let folder = project(lines, "y[0] = GAIN + MORE;");
    std::fs::create_dir(folder.path("library")).unwrap();
    for (file, text, result) in [
        ("library/gain.h", "#define GAIN 1", 1.0),
        ("gain.h", "#define GAIN 2", 2.0),
        ("library/more.h", "", 12.0),
    ] {
        folder.write(file, text);
        assert_eq!(
            first_result(&folder, &format!("{RUN} --codelets library")),
            result
        );
    }
}
