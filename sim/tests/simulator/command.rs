//! The `quartile` command: its exit codes, its files, and how it fails.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use quartile_sim::files::{ArrayFile, OutputFile, write_arrays};
use quartile_sim::vertex::UnaryOp;
use quartile_sim::{DataType, Graph, HostTensor, Session, TensorType, linalg};

use crate::Test;
use crate::program_files::EVERY_STEP;

const QUARTILE: &str = env!("CARGO_BIN_EXE_quartile");

/// A folder to run the command in.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn save(&self, name: &str, arrays: &[(&str, HostTensor)]) -> Test {
        let mut file = OutputFile::create(self.path(name))?;
        write_arrays(
            &mut file,
            arrays.iter().map(|(name, tensor)| (*name, tensor)),
        )?;
        file.commit()
    }

    pub fn load(&self, file: &str, array: &str) -> quartile_sim::Result<HostTensor<'static>> {
        ArrayFile::open(self.path(file))?.read(array)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(QUARTILE);
        command
            .args(arguments.split(' '))
            .current_dir(self.0.path());
        command
    }

    /// Checks the exit code, and that these words are printed. Returns standard output.
    #[track_caller]
    pub fn expect(&self, arguments: &str, code: i32, words: &[&str]) -> String {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(
            output.status.code() == Some(code)
                && words
                    .iter()
                    .all(|word| stdout.contains(word) || stderr.contains(word)),
            "{}: {stdout}{stderr}",
            output.status
        );
        self.assert_tidy();
        stdout
    }

    /// Runs the command after a line of shell, such as one that sets a limit.
    pub fn in_shell(&self, first: &str, arguments: &str) -> std::process::Output {
        let script = format!("{first}; exec '{QUARTILE}' {arguments}");
        let output = Command::new("sh")
            .args(["-c", &script])
            .current_dir(self.0.path())
            .output()
            .unwrap();
        self.assert_tidy();
        output
    }

    fn temporary_files(&self) -> usize {
        self.0
            .path()
            .read_dir()
            .unwrap()
            .filter(|entry| {
                entry
                    .as_ref()
                    .unwrap()
                    .file_name()
                    .to_string_lossy()
                    .starts_with('.')
            })
            .count()
    }

    #[track_caller]
    fn assert_tidy(&self) {
        assert_eq!(self.temporary_files(), 0);
    }
}

#[test]
fn the_demos_check_themselves_and_save_a_template_that_runs() {
    let folder = Folder::new();
    insta::assert_snapshot!(
        "demo",
        folder.expect(
            "demo --save linear --html demo.html --trace trace.json",
            0,
            &["Correct"]
        )
    );
    folder.expect(
        "run linear/program.json --inputs linear/inputs.npz",
        0,
        &["y: float32[32, 2048]"],
    );
    folder.expect("demo eigen --device gc2", 0, &["Correct", "gc2"]);
    folder.expect(
        "vertices",
        0,
        &["popops::UnaryOp1D", "SIGNUM", "JacobiSymSchur2"],
    );
    folder.expect("--version", 0, &[env!("CARGO_PKG_VERSION")]);
    folder.expect("completions bash", 0, &["--log2-scale"]);
    for command in ["run", "check", "cast", "demo", "vertices", "completions"] {
        folder.expect(&format!("{command} --help"), 0, &["Example:"]);
    }
}

#[test]
fn a_saved_graph_gives_the_same_bits() -> Test {
    let (folder, graph) = (Folder::new(), Graph::new());
    let x = graph
        .host_load(graph.h2d_stream("x", DataType::Float32, &[3, 3])?, "loaded")?
        .put_sharded(0..3)?;
    linalg::qr(
        x.add(graph.variable("bias", [[0.1; 3]; 3])?.put_sharded(0..3)?)?,
        0..8,
    )?[0]
        .store("q")?;
    graph.save(folder.path("saved"))?;
    let x = HostTensor::new([[1.0, 2.0, 3.0], [-4.0, 5.0, 6.5], [7.0, 0.0, 9.0]])?;
    folder.save("x.npy", &[("x", x.clone())])?;
    folder.expect(
        "run saved/program.json --inputs saved/inputs.npz --input x=x.npy --out out.npz --threads 3",
        0,
        &[],
    );
    assert_eq!(
        &folder.load("out.npz", "q")?,
        Session::new(&graph)?.run([("x", x)])?.get("q")?
    );
    Ok(())
}

#[test]
fn inputs_are_narrowed_or_named_and_a_failure_leaves_the_output_as_it_was() -> Test {
    let folder = Folder::new();
    let wide = |data: HostTensor<'static>, dtype| {
        HostTensor::convert(data, quartile_sim::Conversion::default().dtype(dtype))
    };
    let x = wide(
        HostTensor::new([[1.0, 2.0], [3.0, 4.0]])?,
        DataType::Float64,
    )?;
    folder.write("p.json", EVERY_STEP);
    folder.save(
        "good.npz",
        &[
            ("x", x.clone()),
            ("scale", wide(HostTensor::new(0)?, DataType::Int64)?),
        ],
    )?;
    folder.expect(
        "run p.json --inputs good.npz --out out.npz --keep turned",
        0,
        &["`x` is float64", "`scale` is int64"],
    );
    assert_eq!(
        folder.load("out.npz", "turned")?,
        HostTensor::new([[1.0, 3.0], [2.0, 4.0]])?
    );

    folder.write("out.npz", "precious");
    folder.save("misnamed.npz", &[("x", x), ("scael", HostTensor::new(0)?)])?;
    folder.save("big.npy", &[("", HostTensor::new(40)?)])?;
    folder.expect(
        "run p.json --out out.npz --inputs misnamed.npz",
        2,
        &["`scale` is missing", "int32[]", "`scael`"],
    );
    folder.expect(
        "run p.json --out out.npz --inputs good.npz --input x=big.npy",
        2,
        &["expected float32[2, 2], found int32[]"],
    );
    folder.expect(
        "run p.json --out out.npz --inputs good.npz --input sale=big.npy",
        2,
        &["did you mean `scale`"],
    );
    folder.expect(
        "run p.json --out out.npz --inputs good.npz --input scale=big.npy",
        1,
        &["scale 40"],
    );
    folder.expect(
        "run p.json --out out.npz --inputs good.npz --report nowhere/report.json",
        2,
        &["nowhere"],
    );
    folder.expect(
        "run p.json --out out.npz --device gc20O",
        2,
        &["did you mean `gc200`"],
    );
    folder.expect("run absent.json --out out.npz", 2, &["absent.json"]);
    assert_eq!(std::fs::read(folder.path("out.npz")).unwrap(), b"precious");
    Ok(())
}

#[test]
fn a_program_that_does_not_fit_still_gets_its_report() -> Test {
    let (folder, graph) = (Folder::new(), Graph::new());
    graph
        .fill(TensorType::new(DataType::Float32, &[50_000]), 0, [9])?
        .copy()?
        .store("y")?;
    graph.save(folder.path("big"))?;
    folder.expect(
        "check big/program.json",
        0,
        &["Fits", "400,000", "Costliest"],
    );
    for command in ["check", "run"] {
        folder.expect(
            &format!("{command} big/program.json --device gc2 --report {command}.json"),
            1,
            &["tile 9", "step 1", "137,856 short", "200,000  fill"],
        );
        assert!(
            std::fs::read_to_string(folder.path(&format!("{command}.json")))
                .unwrap()
                .contains(r#""fits": false"#)
        );
    }
    folder.write(
        "unknown.json",
        EVERY_STEP.replace("BinaryOp1D", "BinaryOp1d"),
    );
    folder.expect(
        "check unknown.json",
        0,
        &["warning", "did you mean `popops::BinaryOp1D`"],
    );
    folder.expect("run unknown.json", 2, &["step 4.1", "unknown vertex"]);
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_a_closed_pipe_and_an_interrupt_end_cleanly() -> Test {
    let (folder, graph) = (Folder::new(), Graph::new());
    let x = graph.fill(TensorType::new(DataType::Float32, &[50_000]), 1, [0])?;
    x.store("x")?;
    graph.save(folder.path("quick"))?;
    graph.repeat(u64::MAX, [x], |[x]| Ok([x.unary(UnaryOp::Sqrt)?]))?;
    graph.save(folder.path("endless"))?;
    folder.write("out.npz", "precious");

    folder.expect(
        "run quick/program.json --out /dev/full",
        2,
        &["No space left"],
    );
    let limited = folder.in_shell("ulimit -f 20", "run quick/program.json --out out.npz");
    assert_eq!(
        (
            limited.status.code(),
            String::from_utf8_lossy(&limited.stderr).lines().count()
        ),
        (Some(2), 1),
        "{limited:?}"
    );

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let piped = folder.command("vertices").stdout(writer).output().unwrap();
    assert_eq!((piped.status.code(), piped.stderr.len()), (Some(0), 0));

    // The command dies of the signal, so that a shell's loop stops. Under `nohup` it outlives a hang-up.
    for (first, signals, fatal) in [
        (":", "INT", 2),
        (":", "HUP", 1),
        ("trap '' HUP", "HUP TERM", 15),
    ] {
        let script = format!("{first}; exec '{QUARTILE}' run endless/program.json --out out.npz");
        let mut endless = Command::new("sh")
            .args(["-c", &script])
            .current_dir(folder.path("."))
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        while folder.temporary_files() == 0 && endless.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        // The last is for a test that is itself under `nohup`.
        let kill = format!(
            "for signal in {signals}; do kill -$signal {0}; sleep 0.3; done; kill {0}",
            endless.id()
        );
        Command::new("sh").args(["-c", &kill]).status().unwrap();
        let signal = std::os::unix::process::ExitStatusExt::signal(&endless.wait().unwrap());
        let is_hang_up_ignored = Command::new("sh")
            .args(["-c", "kill -HUP $$"])
            .status()
            .unwrap()
            .success();
        assert_eq!(
            signal,
            Some(if fatal == 1 && is_hang_up_ignored {
                15
            } else {
                fatal
            })
        );
        folder.assert_tidy();
    }
    assert_eq!(std::fs::read(folder.path("out.npz")).unwrap(), b"precious");
    Ok(())
}

#[test]
fn a_cpp_vertex_is_not_compiled_unasked_and_the_message_says_how() {
    let folder = Folder::new();
    let equation = quartile_sim::vertex::Equation::new("Mine").source_file("/far/away/mine.cpp");
    folder.write("program.json", equation.to_json().unwrap());
    folder.write("mine.cpp", "#error compiled");
    folder.expect("check program.json", 0, &["`mine.cpp`", "--codelets DIR"]);
    folder.expect("run program.json", 2, &["`mine.cpp`", "--codelets DIR"]);
    folder.expect(
        "run program.json --codelets missing",
        2,
        &["missing", "no such folder"],
    );
    let allowed = if cfg!(feature = "codelets") {
        "error: compiled"
    } else {
        "--features codelets"
    };
    folder.expect("run program.json --codelets .", 2, &[allowed]);
}

#[test]
fn a_step_that_the_real_vertex_refuses_runs_but_fails_a_check() -> Test {
    let folder = Folder::new();
    for (result, code) in [(DataType::Float32, 0), (DataType::Float16, 1)] {
        let graph = Graph::new();
        let x = graph
            .variable("x", [[quartile_sim::half::f16::ONE; 8]])?
            .put_sharded([0])?;
        x.dot(x, result)?.store("y")?;
        graph.save(folder.path("p"))?;
        folder.expect("run p/program.json --inputs p/inputs.npz", 0, &[]);
        let summary = folder.expect("check p/program.json", code, &[]);
        assert_eq!(summary.contains("two at a time"), code == 1, "{summary}");
    }
    Ok(())
}
