//! Program files: every step, the forms in which they get saved, and what is refused.

use quartile_sim::half::f16;
use quartile_sim::ndarray::Array2;
use quartile_sim::vertex::{ReduceOp, Registry};
use quartile_sim::{
    DataType, Device, Graph, HostTensor, Outputs, Plan, PlanOptions, Program, Result, RunOptions,
};

use crate::{Test, assert_fails, row};

/// A file in format 1 with every kind of step. Users have such files, so it must never be edited.
pub const EVERY_STEP: &str = include_str!("data/format1.json");
const EQUATION: &str = include_str!("data/equation.json");

pub fn plan(json: &str) -> Result<Plan> {
    Plan::new(
        &Program::from_json(json, &Registry::default())?,
        Device::Gc200,
    )
}

fn run(plan: &Plan, scale: i32) -> Result<Outputs> {
    plan.run(
        &[
            ("x", HostTensor::new([[1.0, 2.0], [3.0, 400.0]])?),
            ("scale", HostTensor::new(scale)?),
        ],
        &RunOptions::default(),
    )
}

#[test]
fn every_step_of_format_1_runs_and_writes_back_the_same() -> Test {
    let plan = plan(EVERY_STEP)?;
    let outputs = run(&plan, 1)?;
    assert_eq!(
        outputs.get("total")?,
        &HostTensor::new([[5.0, 403.0], [4.0, 6.0]])?
    );
    assert_eq!(outputs.get("codes")?.bytes(), [0x5a, 0x7f, 0x58, 0x5c]);
    assert_eq!(
        outputs.get("résumé")?,
        &HostTensor::new([[[120_u8, 8, 6, 9]; 2]])?
    );
    assert_eq!(plan.program().to_json()?, EVERY_STEP);
    assert_fails(run(&plan, 32), &["step 5", "tile 0", "scale 32"]);
    Ok(())
}

#[test]
fn any_named_value_can_be_kept() -> Test {
    let program = Program::from_json(EVERY_STEP, &Registry::default())?;
    let outputs = run(
        &Plan::with_options(
            &program,
            &PlanOptions::default()
                .keep("rows")
                .keep("swapped")
                .keep("total"),
        )?,
        0,
    )?;
    assert_eq!(
        outputs.get("rows")?,
        &HostTensor::new([[1.0, 3.0], [2.0, 400.0]])?
    );
    assert_eq!(
        outputs.get("swapped")?,
        &HostTensor::new([[4.0, 402.0], [3.0, 5.0]])?
    );
    assert_eq!(outputs.iter().count(), 5);
    assert_fails(
        Plan::with_options(&program, &PlanOptions::default().keep("swaped")).map_err(Into::into),
        &["did you mean `swapped`"],
    );
    Ok(())
}

#[test]
fn a_bare_equation_is_a_program() -> Test {
    let inputs = [
        ("in2", HostTensor::new([[1.0, 2.0], [3.0, 4.0]])?),
        ("in1", HostTensor::new([[0.5; 2]; 2])?),
    ];
    assert_eq!(
        plan(EQUATION)?
            .run(&inputs, &RunOptions::default())?
            .get("out")?,
        &HostTensor::new([[1.5, 2.5], [3.5, 4.5]])?
    );
    assert_eq!(plan(EQUATION)?.program().to_json()?, EQUATION);
    Ok(())
}

#[test]
fn files_as_editors_save_them_mean_the_same() -> Test {
    let sorted_and_indented = serde_json::to_string_pretty(
        &serde_json::from_str::<serde_json::Value>(EVERY_STEP).unwrap(),
    )
    .unwrap();
    let floats = EVERY_STEP
        .replace("[0,1]", "[0.0,1e0]")
        .replace(":1,", ":1.0,")
        .replace(":3,", ":3.0,")
        .replace("[2,2]", "[2.0,2]");
    let extra_keys = EVERY_STEP.replace("{\"", "{\"note\":[{\"a\":null}],\"");
    let escaped = EVERY_STEP
        .replacen('é', "\\u00e9", 2)
        .replace("\"op\"", "\"\\u006fp\"");
    for json in [
        format!("\u{feff}{}", sorted_and_indented.replace('\n', "\r\n")),
        floats,
        extra_keys,
        escaped,
    ] {
        assert_eq!(plan(&json)?.program().to_json()?, EVERY_STEP);
    }
    Ok(())
}

#[test]
fn quotes_and_brackets_in_a_string_are_only_text() -> Test {
    for text in [r"}", r"{[", r#"\"}"#, r"\\", r#"\\\"]"#, r"\u0022}"] {
        let noted = EVERY_STEP.replace(
            "{\"",
            &format!("{{\"{text}\":[\"{text}\"],\"{text}2\":\"{text}\",\""),
        );
        assert_eq!(plan(&noted)?.program().to_json()?, EVERY_STEP, "{text}");
    }
    Ok(())
}

#[test]
fn a_damaged_program_is_refused_where_serde_json_refuses_it_or_read_as_it_reads_it() {
    let read = |json: &str| {
        Program::from_json(json, &Registry::default()).and_then(|program| program.to_json())
    };
    let clean = EVERY_STEP.replace('é', "e");
    let (mut random, mut accepted, mut refused) = (fastrand::Rng::with_seed(5), 0, 0);
    for _ in 0..4000 {
        let (mut json, at) = (clean.clone(), random.usize(1..clean.len()));
        let insertion = random
            .choice([
                "",
                " ",
                ",",
                ":",
                "\"",
                "\\",
                "[",
                "]",
                "{",
                "}",
                "0",
                "\"x\":{},",
            ])
            .unwrap();
        json.replace_range(at..at + random.usize(..2), insertion);
        match (
            serde_json::from_str::<serde_json::Value>(&json),
            read(&json),
        ) {
            (Ok(value), Ok(program)) => {
                assert_eq!(read(&value.to_string()).unwrap(), program, "{json}");
                accepted += 1;
            }
            (Ok(value), Err(error)) => {
                assert!(read(&value.to_string()).is_err(), "{error}: {json}")
            }
            (Err(syntax), result) => {
                // A line break that ends up in a string is counted on the line that it ends.
                let line = syntax.line() - usize::from(syntax.column() == 0 && !syntax.is_eof());
                assert_fails(result, &[&format!("at line {line},")]);
                refused += 1;
            }
        }
    }
    assert!(
        accepted > 100 && refused > 100,
        "{accepted} were accepted and {refused} refused"
    );
}

#[test]
fn an_invalid_program_is_refused_with_its_step_and_the_offending_thing() {
    for (from, to, words) in [
        (r#""format":1"#, r#""format":7"#, &["format 7"][..]),
        (
            r#""format":1,"inputs""#,
            r#""format":2,"arguments""#,
            &["format 2"],
        ),
        (
            r#""tiles":[7]"#,
            r#""tiles":[1472]"#,
            &["step 14", "tile 1472"],
        ),
        (
            r#""tiles":[2,3]"#,
            r#""tiles":[2,-3]"#,
            &["step 10", "tile -3"],
        ),
        (
            r#"["swapped","step"]"#,
            r#"["swapped","rows"]"#,
            &["step 4.1", "`rows` is not defined"],
        ),
        (
            r#""in":["joined"]"#,
            r#""in":["joind"]"#,
            &["step 12", "did you mean `joined`"],
        ),
        (
            r#""out":["flat"]"#,
            r#""out":["joined"]"#,
            &["step 12", "`joined` is assigned twice"],
        ),
        (
            r#""op":"reshape""#,
            r#""op":"reshap""#,
            &["step 12", "did you mean `reshape`"],
        ),
        (
            "::ADD,float",
            "::ADDD,float",
            &["step 4.1", "did you mean `ADD`"],
        ),
        (
            "::ADD,float",
            "::ADD,half",
            &["step 4.1", "`in1` should be float16"],
        ),
        (
            r#"[2]},"constant_data":null,"iotype":1"#,
            r#"[3]},"constant_data":null,"iotype":1"#,
            &["`out` should have 2 elements"],
        ),
        (
            r#""sync":false,"tiles":[0,1]"#,
            r#""sync":false,"tiles":[0]"#,
            &["`swapped` is float32[2, 2]", "`in1` needs float32[1, 2]"],
        ),
        (
            r#""attributes_i32":[]"#,
            r#""attributes_i32":[{"name":"stride","value":2}]"#,
            &["`stride` is not modelled"],
        ),
        (
            r#""slices2d":[]"#,
            r#""slices2d":[{"begin":0,"end":1}]"#,
            &["`in1` is flat"],
        ),
        (
            r#""indices":[1,0]"#,
            r#""indices":[2,0]"#,
            &["step 4.0", "index 2"],
        ),
        (r#""limit":[2,2]"#, r#""limit":[2,3]"#, &["step 9", "1:3"]),
        (
            r#""shape":[4]"#,
            r#""shape":[4.5]"#,
            &["step 12", "4.5", "line 17"],
        ),
        ("CAk=", "CAkK", &["step 10", "2 bytes", "has 3"]),
        ("CAk=", "CA*=", &["step 10", "base64"]),
        (
            r#""dtype":"uint8""#,
            r#""dtype":"float64""#,
            &["step 8", "float64"],
        ),
        (
            r#""shape":[2,4]"#,
            r#""shape":[4000000000000,4]"#,
            &["step 13", "too large"],
        ),
        (
            r#""shape":[4]"#,
            &format!(r#""shape":[{}4]"#, "1,".repeat(64)),
            &["65 axes"],
        ),
        (
            r#"{"axis":1}"#,
            r#"{"axis":1,}"#,
            &["line 16, column 81", r#"{"axis":1,<HERE>}"#],
        ),
    ] {
        assert!(EVERY_STEP.contains(from), "{from}");
        assert_fails(plan(&EVERY_STEP.replacen(from, to, 1)), words);
    }
    assert_fails(
        Program::from_json(b"\xff\xfe{\0", &Registry::default()),
        &["UTF-8"],
    );
}

#[test]
fn tables_and_attributes_that_are_not_modelled_are_refused() -> Test {
    let graph = Graph::new();
    let (x, halves) = (
        row(&graph, [0.0; 14])?,
        row(&graph, Array2::from_elem((8, 16), f16::ONE))?,
    );
    x.dot_partials(x)?.reduce(ReduceOp::Sum, 1)?;
    halves.matrix_unit_product(halves, DataType::Float32)?;
    x.clamp(x, x)?
        .convert(DataType::Int32)?
        .take(row(&graph, [[0_u32]])?)?;
    let json = graph.program()?.to_json()?;
    for (from, to, word) in [
        (
            "AAACAAQABgAHAAcABwA=",
            "AAACAAQABgAHAAcACAA=",
            "worker_offsets",
        ),
        ("AAD//wAACAD//wgA", "AAD//wAACAD//wQA", "worklists"),
        (
            r#""numPartials","value":12"#,
            r#""numPartials","value":11"#,
            "numPartials",
        ),
        (
            r#""numOutputsM1","value":0.0"#,
            r#""numOutputsM1","value":0.5"#,
            "numOutputsM1",
        ),
        (
            r#""numInGroups","value":1"#,
            r#""numInGroups","value":2"#,
            "numInGroups",
        ),
        (
            r#""transformedOutStride","value":2"#,
            r#""transformedOutStride","value":10"#,
            "transformedOutStride",
        ),
        (
            r#""numElems","value":14"#,
            r#""numElems","value":15"#,
            "numElems",
        ),
        (
            r#""splitSingleRegion","value":0"#,
            r#""splitSingleRegion","value":1"#,
            "splitSingleRegion",
        ),
        (
            r#""regionSize","value":1"#,
            r#""regionSize","value":0"#,
            "regionSize",
        ),
        (
            r#"{"begin":1,"end":2}"#,
            r#"{"begin":0,"end":2}"#,
            "slices2d",
        ),
        (
            "float,float,false>",
            "float,float,true>",
            "updates its output",
        ),
    ] {
        assert!(json.contains(from), "{from}");
        assert_fails(plan(&json.replacen(from, to, 1)), &["step", word]);
    }
    Ok(())
}

#[test]
fn huge_and_deep_programs_are_refused_without_being_built() {
    let program = |steps: &str| {
        format!(
            r#"{{"format":1,"inputs":[{{"name":"v0","dtype":"uint8","shape":[1]}}],"steps":[{steps}],"outputs":[]}}"#
        )
    };
    let opening = r#"{"op":"repeat","in":[],"out":[],"params":{"count":1,"body":{"inputs":[],"outputs":[],"steps":["#;
    assert_fails(
        plan(&program(&(opening.repeat(5000) + &"]}}}".repeat(5000)))),
        &["nests more than 32"],
    );
    assert!(
        plan(&"[".repeat(1 << 20)).is_err()
            && plan(&format!("{{\"x\":{}", "[".repeat(1 << 20))).is_err()
    );

    assert_fails(
        plan(&program(
            &("{\"padding to a step's usual length\":1234},".repeat(1_000_000) + "{}"),
        )),
        &["limit of 1000000 steps"],
    );

    let doubling = (0..39).map(|n| {
        format!(
            r#"{{"op":"concatenate","in":["v{n}","v{n}"],"out":["v{}"],"params":{{"axis":0}}}}"#,
            n + 1
        )
    });
    assert_fails(
        plan(&program(&doubling.collect::<Vec<_>>().join(","))),
        &["separate pieces"],
    );
    let vast = program(
        r#"{"op":"broadcast","in":["v0"],"out":["v1"],"params":{"shape":[100000000000],"axes":[0]}}"#,
    );
    assert_fails(
        plan(&vast.replace(r#""outputs":[]"#, r#""outputs":["v1"]"#)),
        &["`v1`", "host memory"],
    );
}

#[test]
fn too_many_vertex_fields_are_refused_before_any_step_is_planned() {
    use serde_json::{Value, json};
    let mut wide: Value = serde_json::from_str(EQUATION).unwrap();
    let field = |number| {
        let mut field = wide["outputs_info"][0].clone();
        field["name"] = json!(format!("out{number}"));
        field
    };
    wide["outputs_info"] = (0..64).map(field).collect();
    (wide["vname"], wide["inputs_info"], wide["tiles"]) =
        (json!("Wide"), json!([]), json!(vec![0; 1 << 16]));
    let step = |step| {
        let names: Vec<_> = (0..64).map(|field| format!("{step}.{field}")).collect();
        format!(r#"{{"op":"tile_map","in":[],"out":{names:?},"params":{wide}}}"#)
    };
    // 32 steps are exactly at the limit.
    let steps = (0..33).map(step).collect::<Vec<_>>().join(",");
    let program = |count| {
        let body = format!(r#"{{"inputs":[],"steps":[{steps}],"outputs":[]}}"#);
        let repeat = format!(
            r#"{{"op":"repeat","in":[],"out":[],"params":{{"count":{count},"body":{body}}}}}"#
        );
        // Planning this input would fail first.
        let vast = r#"{"name":"x","dtype":"uint8","shape":[100000000000]}"#;
        format!(r#"{{"format":1,"inputs":[{vast}],"steps":[{repeat}],"outputs":[]}}"#)
    };
    assert_fails(plan(&program(1)), &["step 0.32", "limit of 134217728"]);
    assert_fails(plan(&program(0)), &["host memory"]);
}

#[test]
fn an_equation_runs_on_its_own_last_list_of_tiles() -> Test {
    let (before, after) = EQUATION.split_once(r#""tiles":"#).unwrap();
    let after = after.split_once(']').unwrap().1;
    for members in [
        r#""tiles":[9,8],"tiles":[5,6]"#,
        r#""tiles":[5,6],"note":{"tiles":[9,8]}"#,
        r#""tiles":[9,8],"til\u0065s":[5,6]"#,
    ] {
        let tiles = plan(&format!("{before}{members}{after}"))?.report().tiles;
        assert!(tiles.iter().map(|tile| tile.tile).eq([5, 6]), "{members}");
    }
    assert_fails(
        plan(&format!("{before}\"tiles\":[5,6.5]{after}")),
        &["`tiles`", "[5,<HERE>6.5]"],
    );
    Ok(())
}

#[test]
fn planning_stops_when_it_is_cancelled() -> Test {
    let program = Program::from_json(EVERY_STEP, &Registry::default())?;
    let cancel = quartile_sim::Cancel::default();
    let options = PlanOptions::default().cancel(cancel.clone());
    Plan::with_options(&program, &options)?;
    cancel.cancel();
    let stopped = Plan::with_options(&program, &options).unwrap_err();
    assert!(matches!(stopped.into(), quartile_sim::Error::Cancelled));
    Ok(())
}

#[test]
fn a_move_with_a_cause_is_reported_and_saved_with_it() -> Test {
    let text = r#"{"format": 1, "inputs": [{"name": "x", "dtype": "int32", "shape": [2, 3]}], "outputs": ["z"], "steps": [
        {"op": "tile_put_sharded", "in": ["x"], "out": ["y"], "params": {"tiles": [0, 1]}},
        {"op": "tile_put_sharded", "in": ["y"], "out": ["z"], "params": {"tiles": [2, 3]}, "move_cause": "halo"}]}"#;
    let saved = Program::from_json(text, &Registry::default())?.to_json()?;
    let report = Plan::new(
        &Program::from_json(&saved, &Registry::default())?,
        Device::Gc200,
    )?
    .report();
    let [moved] = &report.implicit_moves[..] else {
        panic!("{:?}", report.implicit_moves);
    };
    assert_eq!(
        (moved.cause, &*moved.value, moved.bytes),
        (quartile_sim::report::Cause::Halo, "y", 24)
    );
    Ok(())
}
