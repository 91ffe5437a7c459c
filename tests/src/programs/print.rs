//! A generated program as JSON, written without the product's own builder.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{Arithmetic, Block, Generated, Op, Repeat, Step, Type};

/// The output that has the cycle counter.
pub(super) const CLOCK: &str = "clock";
const PASS_NUMBER: &str = "pass";

pub(super) fn name(value: usize) -> String {
    format!("v{value}")
}

fn names(values: impl IntoIterator<Item = usize>) -> Value {
    values.into_iter().map(name).collect()
}

fn steps(block: &Block) -> Vec<Value> {
    let step = |step: &Step| {
        let (op, params) = op_and_params(block, step);
        let operands = match step.op {
            Op::PassNumber => json!([PASS_NUMBER]),
            _ => names(step.operands.clone()),
        };
        json!({"op": op, "in": operands, "out": names(step.results.clone()), "params": params})
    };
    block.steps.iter().map(step).collect()
}

fn inner(block: &Block) -> Value {
    json!({"inputs": names(0..block.inputs), "steps": steps(block), "outputs": names(block.outputs.clone())})
}

fn typed(ty: &Type) -> Value {
    json!({"dtype": format!("uint{}", ty.bits), "shape": ty.shape})
}

pub(super) fn program(generated: &Generated) -> Value {
    let main = &generated.main;
    let mut inputs: Vec<_> = main.types[..main.inputs].iter().map(typed).collect();
    for (index, input) in inputs.iter_mut().enumerate() {
        input["name"] = name(index).into();
    }
    for resident in &generated.residents {
        inputs[resident.input]["resident_on"] = json!(resident.tiles);
        inputs[resident.input]["becomes"] = json!(resident.becomes.map(name));
    }
    let mut steps = steps(main);
    let mut outputs: Vec<_> = main.outputs.iter().copied().map(name).collect();
    if generated.reads_clock {
        steps.extend(last_read_of_the_clock());
        outputs.push(CLOCK.into());
    }
    json!({"format": 1, "inputs": inputs, "steps": steps, "outputs": outputs})
}

/// A switch waits for every tile and every transfer, and then one tile reads its counter.
fn last_read_of_the_clock() -> [Value; 4] {
    let word = Type {
        bits: 32,
        shape: vec![1],
    };
    let words = Type {
        bits: 32,
        shape: vec![1, 2],
    };
    let zero = json!({"aval": aval(32, &[1]), "data": {"encoded_data": STANDARD.encode([0; 4])}, "tiles": [0]});
    let branches = json!({"branches": [{"inputs": [], "steps": [], "outputs": []}]});
    let (_, fill) = equation(
        "popops::Fill<unsigned int>",
        &[0],
        [&[], &[("out", 1, &word)]],
        &[("in", 0)],
    );
    let data = ("data", 2, &word);
    let (_, read) = equation(
        "CycleCountBarrier<unsigned int>",
        &[0],
        [&[data], &[data, ("out", 1, &words)]],
        &[],
    );
    [
        json!({"op": "tile_constant_sharded", "in": [], "out": ["zero"], "params": zero}),
        json!({"op": "tile_map", "in": [], "out": ["mark"], "params": fill}),
        json!({"op": "switch", "in": ["zero"], "out": [], "params": branches}),
        json!({"op": "tile_map", "in": ["mark"], "out": ["marked", CLOCK], "params": read}),
    ]
}

fn repeat_params(repeat: &Repeat) -> Value {
    let number = repeat
        .number_tiles
        .as_ref()
        .map(|tiles| json!({"name": PASS_NUMBER, "tiles": tiles}));
    json!({
        "count": repeat.count, "body": inner(&repeat.body), "sliced_inputs": repeat.sliced,
        "stacked_outputs": repeat.body.outputs.len() - repeat.carried, "reverse_slices": repeat.reverse, "pass_number": number,
    })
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
    let Type { bits, shape } = result;
    let row = x.shape[1..].iter().product();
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
        Op::Cast | Op::PassNumber => ("cast", json!({"dtype": format!("uint{bits}")})),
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
        Op::Successor { tiles } => {
            equation("Successor", tiles, [&[("x", 0, x)], &[("y", 1, x)]], &[])
        }
        Op::Host => {
            let results: Value = step
                .results
                .iter()
                .map(|&result| typed(&block.types[result]))
                .collect();
            ("host", json!({"function": "flip", "results": results}))
        }
        Op::Repeat(repeat) => ("repeat", repeat_params(repeat)),
        Op::While { condition, body } => (
            "while",
            json!({"condition": inner(condition), "body": inner(body)}),
        ),
        Op::Switch { branches } => (
            "switch",
            json!({"branches": branches.iter().map(inner).collect::<Value>()}),
        ),
    }
}
