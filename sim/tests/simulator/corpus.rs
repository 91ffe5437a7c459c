//! Programs traced from TessellateIPU, in the folder that `QUARTILE_CORPUS` names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use quartile_sim::vertex::{BinaryOp, ReduceOp, Registry, ScatterOp, UnaryOp};
use quartile_sim::{DataType, Graph, Program, Result, Tensor, TensorType};
use serde_json::Value;

use crate::program_files::plan;
use crate::{Test, assert_fails};

fn corpus(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("QUARTILE_CORPUS").expect("set QUARTILE_CORPUS"))
        .join("conformance")
        .join(path)
}

fn programs_in(folder: &Path) -> Vec<String> {
    match std::fs::read_to_string(folder.join("program.json")) {
        Ok(json) => vec![json],
        Err(_) => folder
            .read_dir()
            .unwrap()
            .flat_map(|entry| programs_in(&entry.unwrap().path()))
            .collect(),
    }
}

fn programs() -> Vec<String> {
    ["cases", "large", "unchecked"]
        .iter()
        .flat_map(|folder| programs_in(&corpus(folder)))
        .collect()
}

/// The text of each `params` that is one of TessellateIPU's types, found by its first key.
fn wire_objects(json: &str) -> Vec<&str> {
    let starts = json
        .match_indices(r#""params":"#)
        .map(|(at, key)| &json[at + key.len()..]);
    let wanted = starts.filter(|text| {
        ["attributes_f32", "indices", "inputs_tiles", "aval"]
            .iter()
            .any(|key| text[2..].starts_with(key))
    });
    wanted
        .map(|text| {
            serde_json::Deserializer::from_str(text)
                .into_iter::<&serde_json::value::RawValue>()
                .next()
                .unwrap()
                .unwrap()
                .get()
        })
        .collect()
}

#[test]
#[ignore = "needs QUARTILE_CORPUS"]
fn every_equation_reads_and_writes_back_byte_for_byte() -> Test {
    let mut count = 0;
    for json in programs() {
        assert_eq!(
            wire_objects(&Program::from_json(&json, &Registry::default())?.to_json()?),
            wire_objects(&json)
        );
        count += wire_objects(&json).len();
    }
    assert!(count > 1900, "{count}");
    Ok(())
}

#[test]
#[ignore = "needs QUARTILE_CORPUS"]
fn upstreams_faulty_programs_are_explained_and_the_unchecked_ones_run() -> Test {
    for (name, words) in [
        ("fill_infinity", ["`value`", "NaN and infinity as null"]),
        ("is_finite_float32", ["writes bool", "`out` is float32"]),
        (
            "is_finite_inplace_float32",
            ["writes bool", "no in-place vertex"],
        ),
    ] {
        assert_fails(plan(&programs_in(&corpus("quirks").join(name))[0]), &words);
    }
    for json in programs_in(&corpus("unchecked")) {
        let plan = plan(&json)?;
        let zeros = plan.program().inputs().map(|(name, ty)| {
            Ok((
                name,
                quartile_sim::HostTensor::from_bytes(ty.clone(), vec![0; ty.bytes()])?,
            ))
        });
        plan.run(&zeros.collect::<Result<Vec<_>>>()?, &Default::default())?;
    }
    Ok(())
}

#[test]
#[ignore = "needs QUARTILE_CORPUS"]
fn every_traced_program_has_a_sound_plan() -> Test {
    let programs = programs();
    assert!(programs.len() >= 291);
    programs
        .iter()
        .try_for_each(|json| Ok(plan(json)?.verify()?))
}

fn field_type(field: &Value) -> TensorType {
    let dtype =
        quartile_core::IpuType::from_code(field["aval"]["dtype"].as_u64().unwrap() as u8).unwrap();
    TensorType::new(
        dtype.try_into().unwrap(),
        &serde_json::from_value::<Vec<usize>>(field["aval"]["shape"].clone()).unwrap(),
    )
}

/// Calls the builder that a user would for this primitive, with no more than the user would give it.
fn rebuild(graph: &Graph, equation: &Value, x: &[Tensor], tiles: Vec<usize>) -> Test {
    let attribute = |name: &str| {
        let mut all = ["attributes_i32", "attributes_f32"]
            .into_iter()
            .flat_map(|list| equation[list].as_array().unwrap());
        all.find(|attribute| attribute["name"] == name).unwrap()["value"].clone()
    };
    let (int, float) = (
        |name| attribute(name).as_i64().unwrap(),
        |name| attribute(name).as_f64().unwrap() as f32,
    );
    let (out, label, vertex) = (
        field_type(&equation["outputs_info"][0]),
        equation["pname"].as_str().unwrap(),
        equation["vname"].as_str().unwrap(),
    );
    let (base, in_place) = label
        .strip_suffix("_inplace")
        .map_or((label, false), |base| (base, true));
    fn called<T: Copy + std::fmt::Debug>(all: &[T], name: &str) -> T {
        *all.iter()
            .find(|op| {
                format!("{op:?}").to_lowercase() == name.replace('_', "").replace("prod", "product")
            })
            .expect(name)
    }
    match label {
        _ if vertex.contains("UnaryOp1D") => {
            let op = match base {
                "integer_pow" if vertex.contains("SQUARE") => UnaryOp::Square,
                "integer_pow" => UnaryOp::Inverse,
                "population_count" => UnaryOp::Popcount,
                name => called(UnaryOp::ALL, name),
            };
            if in_place {
                x[0].unary_in_place(op)
            } else {
                x[0].unary(op)
            }
        }
        _ if vertex.contains("BinaryOp1DInPlace") => {
            x[0].binary_in_place(called(BinaryOp::ALL, base), x[1])
        }
        _ if vertex.contains("BinaryOp1D") => x[0].binary(called(BinaryOp::ALL, base), x[1]),
        _ if label.starts_with("reduce_") => x[0].reduce(
            called(ReduceOp::ALL, &label[7..]),
            x[0].row_type().shape().len() - out.shape().len(),
        ),
        _ if label.starts_with("cum") => x[0].cumulative(called(ReduceOp::ALL, &label[3..])),
        "scatter" => x[0].scatter(ScatterOp::Replace, x[1], x[2]),
        _ if label.starts_with("scatter-") => x[0].scatter(
            called(
                &[
                    ScatterOp::Add,
                    ScatterOp::Mul,
                    ScatterOp::Max,
                    ScatterOp::Min,
                ],
                &label[8..],
            ),
            x[1],
            x[2],
        ),
        "convert_element_type" => x[0].convert(out.dtype()),
        "bitcast_convert_type" => x[0].bitcast(out.dtype()),
        "reshape" => x[0].reshape_rows(out.shape()),
        "copy" => x[0].copy(),
        "select_n" => x[0].select(x[1], x[2]),
        "clamp" => x[1].clamp(x[0], x[2]),
        "scaled_add" => x[0].scaled_add(x[1], x[2]),
        "scaled_sub" => x[0].scaled_sub(x[1], x[2]),
        "fill" if attribute("in").is_i64() => graph.fill(out, int("in"), tiles),
        "fill" => graph.fill(out, float("in"), tiles),
        "iota" => graph.iota(out.dtype(), out.elements(), tiles),
        "gather" => x[0].take(x[1]),
        "dot_general" if vertex.contains("1x1") => x[0].matrix_unit_product(x[1], out.dtype()),
        "dot_general" => x[0].dot(x[1], out.dtype()),
        "dot_product1d" => x[0].dot_partials(x[1]),
        "rotation2d" => Ok(x[0].rotate(x[1], x[2])?[0]),
        "qr_correction_vector" => Ok(x[0].qr_correction_vector(x[1], int("col_idx") as usize)?[0]),
        "hessenberg_correction_vector" => Ok(x[0].hessenberg_correction_vector(x[1], x[2])?[0]),
        "qr_householder_row_update" => {
            x[0].qr_row_update(x[1], [x[2], x[3]], int("start_idx") as usize)
        }
        "hessenberg_householder_row_update" => x[0].hessenberg_row_update(x[1], [x[2], x[3]], x[4]),
        "jacobi_sym_schur2" => x[0].jacobi_schur(x[1], x[2]),
        "jacobi_update_first_step" => Ok(x[0].jacobi_first_step(x[1])?[0]),
        "jacobi_update_second_step" => Ok(x[0].jacobi_second_step(x[1], x[2], [x[3], x[4]])?[0]),
        "jacobi_update_eigenvectors" => Ok(x[0].jacobi_eigenvectors([x[1], x[2]])?[0]),
        "ipu_random_uniform" if out.dtype() == DataType::Int32 => graph.random_integers(
            out.elements(),
            int("offset") as i32,
            int("scale") as u32,
            tiles,
        ),
        "ipu_random_uniform" => graph.random_uniform(out, float("offset"), float("scale"), tiles),
        "ipu_random_normal" => graph.random_normal(out, float("mean"), float("stdDev"), tiles),
        "ipu_get_hw_seeds" => graph.hardware_seeds(tiles),
        "ipu_set_hw_seeds" => x[0].set_hardware_seeds(),
        "hw_cycle_count" => Ok(x[0].cycle_count()?[0]),
        other => panic!("no builder for {other}"),
    }
    .map(drop)
}

/// TessellateIPU does not emit these, so there is no text of its to compare with.
const NEVER_TRACED: [&str; 14] = [
    "poplin::ReduceAdd",
    "quartile::BroadcastOp",
    "quartile::Convolution",
    "quartile::Erfc",
    "quartile::Lookup",
    "quartile::Map",
    "quartile::Merge",
    "quartile::Pool",
    "quartile::Reduce",
    "quartile::Repeat",
    "quartile::Running",
    "quartile::Select",
    "quartile::Sort",
    "quartile::Update",
];

#[test]
#[ignore = "needs QUARTILE_CORPUS"]
fn the_builders_emit_every_traced_equation_byte_for_byte() -> Test {
    let (programs, mut families) = (programs(), BTreeSet::new());
    let equations: BTreeSet<&str> = programs
        .iter()
        .flat_map(|json| wire_objects(json))
        .filter(|text| text.contains("pname"))
        .collect();
    for text in equations {
        let (graph, equation) = (Graph::new(), serde_json::from_str::<Value>(text).unwrap());
        let tiles: Vec<usize> = serde_json::from_value(equation["tiles"].clone()).unwrap();
        let operand = |field: &Value| {
            let (name, ty) = (field["name"].as_str().unwrap(), field_type(field));
            graph
                .host_load(
                    graph.h2d_stream(name, ty.dtype(), ty.shape())?,
                    &format!("{name}, loaded"),
                )?
                .put_replicated(tiles.clone())
        };
        let operands = equation["inputs_info"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|field| field["constant_data"].is_null())
            .map(operand);
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let build = || rebuild(&graph, &equation, &operands, tiles.clone());
        if equation["sync"] == true {
            graph.synced(build)
        } else {
            build()
        }?;
        assert_eq!(wire_objects(&graph.program()?.to_json()?), [text]);
        families.insert(
            equation["vname"]
                .as_str()
                .unwrap()
                .split('<')
                .next()
                .unwrap()
                .to_owned(),
        );
    }
    let registry = Registry::default();
    let names = registry.list().map(|(name, _)| name);
    let untraced: Vec<&str> = names.filter(|name| !families.contains(*name)).collect();
    assert_eq!(untraced, NEVER_TRACED, "a family went unchecked");
    Ok(())
}
