//! The bugs that the chip hides.

use std::time::Duration;

use quartile_sim::ndarray::Array2;
use quartile_sim::vertex::codelets::Checks;
use quartile_sim::{Cancel, Error, HostTensor, RunOptions, Session};

use super::{Source, class, x_to_y};
use crate::{Test, assert_fails};

#[test]
fn a_fault_names_its_tile_vertex_worker_and_line() {
    let cases = [
        (
            "y[4] = 1;",
            "wrote to field `y` past its 4 elements, at index 4",
        ),
        (
            "y[5 + x[0]] = 1;",
            "index 5 is outside field `y`, which has 4 elements",
        ),
        ("y[0] = x[int(x[0]) - 1];", "index -1 is outside field `x`"),
        (
            "y.data()[9] = x.data()[9];",
            "past its 4 elements, at index 9",
        ),
        ("y.data()[-1] = 1;", "wrote before the start of field `y`"),
        (
            "memset(y.data(), 1, 17 + x[0]);",
            "past its 4 elements, at index 4",
        ),
        ("x[1] = 1;", "element 1 of field `x`, which is an input"),
        ("*(float *)int(x[0]) = 1;", "wrote through a null pointer"),
        ("y[0] = x.size() / int(x[0]);", "integer division by zero"),
        ("assert(x[0] > 0);", "a failed `assert`"),
        (
            "float *volatile p = new float[4]; p[0] = 1;",
            "the chip has no heap",
        ),
        ("y[0] = time(nullptr);", "no files, network, clock"),
    ];
    for (statement, words) in cases {
        let text = class(
            "MultiVertex",
            &format!("if (worker == 2) {{ {statement} }}"),
        );
        let fault = Source::new(&format!("#include <ctime>\n{text}")).map(&[0.0; 4]);
        assert!(
            matches!(fault, Err(Error::Fault(_))),
            "{statement}: {fault:?}"
        );
        assert_fails(
            fault,
            &[
                "step 1",
                "on tile 4: vertex `V`, worker 2, at v.cpp:7: ",
                words,
            ],
        );
    }
}

#[test]
fn a_vertex_that_has_failed_runs_again_afterwards() -> Test {
    let deep = "struct F { static float f(float n) { volatile float a[64]; a[0] = n; return n < 1 ? 0 : f(n - 1) + a[0]; } };";
    let source = Source::new(&class(
        "Vertex",
        &format!("{deep} if (x[0] < 0) return false; y[0] = F::f(x[0]);"),
    ));
    assert_fails(
        source.map(&[-1.0]),
        &["worker 0", "compute() returned false"],
    );
    assert_fails(source.map(&[1e6]), &["overflowed its stack"]);
    assert_eq!(source.map(&[3.0])?, [6.0]);
    Ok(())
}

#[test]
fn each_level_of_checks_finds_more() {
    let at = |checks, statement| {
        Source::new(&class("Vertex", statement))
            .with(|codelets| codelets.checks(checks))
            .map(&[0.0])
    };
    assert_fails(at(Checks::Fast, "y[2] = 1;"), &["v.cpp:6"]);
    assert!(at(Checks::Fast, "y[0] = x[2];").unwrap()[0].is_nan());
    assert_fails(at(Checks::Indices, "y[0] = x[2];"), &["index 2"]);
    assert_fails(
        at(Checks::All, "y.data()[5000] = 1;"),
        &["v.cpp:6", "at index 5000"],
    );
}

#[test]
fn a_loop_that_never_ends_is_stopped_by_the_limit_or_by_a_cancel() -> Test {
    let spin = class("Vertex", "while (x[0] == 0) {}");
    let operands = [HostTensor::new(Array2::<f32>::zeros((1400, 1000)))?.into_owned()];
    let hasty = Source::new(&spin).with(|codelets| codelets.time_limit(Duration::from_millis(60)));
    assert_fails(
        hasty.run(x_to_y(1000), &operands),
        &["did not finish within the limit of 60ms", "not repeatable"],
    );

    let patient = Source::new(&spin).with(|codelets| codelets.time_limit(Duration::MAX));
    let session = Session::new(&patient.graph(x_to_y(1000), &operands)?)?;
    let cancel = Cancel::default();
    let options = RunOptions::default().cancel(cancel.clone());
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(100));
        cancel.cancel();
    });
    assert!(matches!(
        session.run_with([], &options),
        Err(Error::Cancelled)
    ));
    Ok(())
}

#[test]
fn the_full_checks_warn_of_races_and_of_outputs_that_are_not_written() -> Test {
    let waits = "static volatile float done[6]; done[worker] = 1; y[worker] = 0;
        if (worker == 0) for (int other = 1; other < 6; ++other) y[0] += done[other];";
    let cases: [(&str, &[&str]); 7] = [
        ("memcpy(&y[worker], &x[worker], 4);", &[]),
        ("y[worker] = 1;", &[]),
        (waits, &[]),
        (
            "y[worker] = y[0] = 1;",
            &["workers 0 and 5 both write element 0 of `y`"],
        ),
        (
            "static int turn; y[worker] = ++turn;",
            &["element 0 of `y` changes with the order of the workers"],
        ),
        (
            "if (worker < 4) y[worker] = 0;",
            &["2 elements of output `y` left unwritten, from index 4"],
        ),
        (
            "y[worker] += x[worker];",
            &["element 0 of `y` depends on what an output held"],
        ),
    ];
    for (statements, expected) in cases {
        let source = Source::new(&class("MultiVertex", statements))
            .with(|codelets| codelets.checks(Checks::All));
        let outputs = source.outputs(&[1.0; 6])?;
        let warnings = outputs.warnings();
        let is_expected = |(warning, words): (&String, &&str)| {
            warning.contains("first on tile 4: `V`") && warning.contains(words)
        };
        assert!(
            warnings.len() == expected.len() && warnings.iter().zip(expected).all(is_expected),
            "{warnings:?}"
        );
    }
    Ok(())
}

#[test]
fn what_cannot_run_is_refused_before_anything_does() {
    let cases = [
        (
            "y[0] = nothing;",
            "v.cpp:6:8: error: use of undeclared identifier 'nothing'",
        ),
        (
            r#"asm volatile("f32add $a0, $a1, $a1" ::: "$a0");"#,
            "IPU assembly cannot be simulated",
        ),
        (
            "__builtin_ipu_f32v2aop(float2{}, float2{}, 0);",
            "__builtin_ipu_f32v2aop",
        ),
    ];
    for (statement, words) in cases {
        let refusal = Source::new(&class("Vertex", statement)).map(&[0.0]);
        assert!(matches!(refusal, Err(Error::Invalid(_))));
        assert_fails(refusal, &["v.cpp:6", words]);
    }
}

#[test]
fn an_output_that_is_read_first_or_left_unwritten_is_nan() -> Test {
    let y = Source::new(&class("Vertex", "y[0] = x[0]; y[1] += x[1];")).map(&[1.0; 3])?;
    assert!(y[0] == 1.0 && y[1].is_nan() && y[2].is_nan(), "{y:?}");
    Ok(())
}
