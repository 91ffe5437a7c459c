//! A generated program as JSON, written without the product's own builder.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{Arithmetic, Block, Op, Step, Type};

pub(super) fn name(value: usize) -> String {
    format!("v{value}")
}

fn names(values: impl IntoIterator<Item = usize>) -> Value {
    values.into_iter().map(name).collect()
}

fn steps(block: &Block) -> Value {
    let step = |step: &Step| {
        let (op, params) = op_and_params(block, step);
        json!({"op": op, "in": names(step.operands.clone()), "out": names(step.results.clone()), "params": params})
    };
    block.steps.iter().map(step).collect()
}

pub(super) fn program(block: &Block) -> Value {
    let input = |index: usize| json!({"name": name(index), "dtype": format!("uint{}", block.types[index].bits), "shape": block.types[index].shape});
    json!({"format": 1, "inputs": (0..block.inputs).map(input).collect::<Value>(), "steps": steps(block), "outputs": names(block.outputs.clone())})
}

fn aval(bits: u32, shape: &[usize]) -> Value {
    json!({"dtype": 3 + 2 * (bits / 16), "shape": shape})
}

/// Fields are a name, an iotype and the type of the whole value.
fn equation(
    vertex: &str,
    tiles: &[i32],
    fields: [&[(&str, u8, &Type)]; 2],
    attributes: &[(&str, usize)],
) -> (&'static str, Value) {
    let field = |&(name, iotype, ty): &(&str, u8, &Type)| json!({"name": name, "iotype": iotype, "aval": aval(ty.bits, &ty.shape[1..]), "constant_data": null, "is_scalar": false, "slices2d": []});
    let [inputs, outputs] = fields.map(|fields| fields.iter().map(field).collect::<Value>());
    let attributes: Value = attributes
        .iter()
        .map(|(name, value)| json!({"name": name, "value": value}))
        .collect();
    let params = json!({
        "vname": vertex, "pname": "", "gp_filename": "", "perf_estimate": 0, "sync": tiles.len() == 3, "tiles": tiles,
        "inputs_info": inputs, "outputs_info": outputs, "attributes_i32": attributes, "attributes_f32": [],
        "tmp_space_name": "", "tmp_space_aval": aval(8, &[0]),
    });
    ("tile_map", params)
}

fn op_and_params(block: &Block, step: &Step) -> (&'static str, Value) {
    let result = &block.types[step.results[0]];
    let x = step
        .operands
        .first()
        .map_or(result, |&operand| &block.types[operand]);
    let (Type { bits, shape }, row) = (result, x.shape[1..].iter().product());
    match &step.op {
        Op::Put { tiles, replicated } => (
            if *replicated {
                "tile_put_replicated"
            } else {
                "tile_put_sharded"
            },
            json!({"tiles": tiles}),
        ),
        Op::Gather {
            indices,
            previous,
            tiles,
        } => (
            "tile_gather",
            json!({"indices": indices, "previous_tiles": previous, "tiles": tiles}),
        ),
        Op::Barrier { tiles } => (
            "tile_data_barrier",
            json!({"inputs_tiles": tiles, "max_tile": 4, "vname": ""}),
        ),
        Op::Constant { data, tiles } => {
            let data = STANDARD.encode(
                data.iter()
                    .flat_map(|value| value.to_le_bytes().into_iter().take(*bits as usize / 8))
                    .collect::<Vec<_>>(),
            );
            match tiles {
                Some(tiles) => (
                    "tile_constant_sharded",
                    json!({"aval": aval(*bits, shape), "data": {"encoded_data": data}, "tiles": tiles}),
                ),
                None => (
                    "constant",
                    json!({"dtype": format!("uint{bits}"), "shape": shape, "data": data}),
                ),
            }
        }
        Op::Slice { ranges } => {
            let [start, limit, strides] =
                [0, 1, 2].map(|part| ranges.iter().map(|range| range[part]).collect::<Value>());
            (
                "slice",
                json!({"start": start, "limit": limit, "strides": strides}),
            )
        }
        Op::Reshape => ("reshape", json!({"shape": shape})),
        Op::Transpose { permutation } => ("transpose", json!({"permutation": permutation})),
        Op::Concatenate { axis } => ("concatenate", json!({"axis": axis})),
        Op::Broadcast { axes } => ("broadcast", json!({"shape": shape, "axes": axes})),
        Op::Cast => ("cast", json!({"dtype": format!("uint{bits}")})),
        Op::Binary {
            arithmetic,
            in_place,
            tiles,
        } => {
            let op = match arithmetic {
                Arithmetic::Add => "ADD",
                Arithmetic::Subtract => "SUBTRACT",
                Arithmetic::Multiply => "MULTIPLY",
            };
            let (form, first, out) = if *in_place {
                ("InPlace", ("in1Out", 2, x), ("in1Out", 2, x))
            } else {
                ("", ("in1", 0, x), ("out", 1, x))
            };
            let vertex =
                format!("popops::BinaryOp1D{form}<popops::expr::BinaryOpType::{op},unsigned int>");
            equation(&vertex, tiles, [&[first, ("in2", 0, x)], &[out]], &[])
        }
        Op::ScaledAdd { tiles } => {
            let inputs = [
                ("A", 2, x),
                ("B", 0, x),
                ("scaleB", 0, &block.types[step.operands[2]]),
            ];
            equation(
                "popops::ScaledAddSupervisor<unsigned int,unsigned int,unsigned int,false>",
                tiles,
                [&inputs, &inputs[..1]],
                &[("size", row)],
            )
        }
        Op::Square { tiles } => equation(
            "popops::UnaryOp1D<popops::expr::UnaryOpType::SQUARE,unsigned int>",
            tiles,
            [&[("in", 0, x)], &[("out", 1, x)]],
            &[],
        ),
        Op::RowMaximum { tiles } => {
            let vertex =
                "popops::ContinuousReduce<popops::ReduceMax,unsigned int,unsigned int,false>";
            equation(
                vertex,
                tiles,
                [&[("partials", 0, x)], &[("out", 1, result)]],
                &[("numOutputsM1", 0), ("numPartials", row)],
            )
        }
        Op::Reinterpret { tiles } => {
            equation("", tiles, [&[("x", 2, x)], &[("x", 2, result)]], &[])
        }
        Op::Repeat { count, body } => (
            "repeat",
            json!({"count": count, "body": {"inputs": names(0..body.inputs), "steps": steps(body), "outputs": names(body.outputs.clone())}}),
        ),
    }
}
