//! Reading program files.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use quartile_core::DataType;
use quartile_core::fp8::Overflow;
use quartile_core::wire::{TileConstantParams, TileDataBarrierParams, TileGatherParams, TileMapEquation};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::builder::check_steps;
use super::source::{Sizes, Source, Whole};
use super::{Builder, Map, Op, Program, ValueId, equation, tile_list};
use crate::error::ensure;
use crate::host::on_device;
use crate::text::{counted, suggestion};
use crate::vertex::Registry;
use crate::{Error, Result, TensorType, limits};

impl Program {
    /// Reads and checks a program file, or a file that holds one bare equation.
    pub fn load(path: impl AsRef<Path>, vertices: &Registry) -> Result<Self> {
        let path = path.as_ref();
        let (file, mut json) = (File::open(path).map_err(Error::io(path))?, Vec::new());
        let size = file.metadata().map_err(Error::io(path))?.len();
        let read = check_size(size).and_then(|()| {
            json.reserve(size as usize + 1);
            file.take(limits::PROGRAM_BYTES + 1).read_to_end(&mut json).map_err(Error::io(path))?;
            Self::from_json(&json, vertices)
        });
        read.map_err(|error| error.within(path.display()))
    }

    /// As [`Program::load`], from the file's contents.
    pub fn from_json(json: impl AsRef<[u8]>, vertices: &Registry) -> Result<Self> {
        check_size(json.as_ref().len() as u64)?;
        let source = Source::new(json.as_ref())?;
        let mut reader = Reader {
            source,
            vertices,
            builder: Builder::default(),
            sizes: Sizes::default(),
            ops: FxHashMap::default(),
        };
        ensure!(!source.text().trim_start().starts_with('['), "a program is a JSON object, not a list");
        // A step takes far more memory than text, so in a file that could hold too many they are counted first.
        if source.text().len() > limits::STEPS * r#"{"op":"","in":[],"out":[],"params":{}}"#.len() {
            source
                .parse::<StepCount>(source.text())
                .map_or(Ok(()), |count| check_steps(count.steps.len()))?;
        }
        // A well-formed file takes one pass. Any other is read again for its kind and format, which may explain it.
        let parsed: Result<ProgramFile> = source.parse(source.text());
        let kind = match &parsed {
            Ok(file) => Kind { format: Some(file.format), vname: None },
            Err(_) => source.parse(source.text())?,
        };
        match kind {
            Kind { format: None, vname: Some(_) } => return reader.bare_equation(),
            Kind { format: Some(Whole(format)), .. } => {
                ensure!(format == 1, "the program is in format {format}, but this version reads format 1")
            }
            Kind { .. } => {}
        }
        let ProgramFile { inputs, steps, outputs: names, .. } = parsed?;

        let mut scope = Scope::default();
        for Input { name: Name(name), dtype, shape } in inputs {
            let dtype = data_type(&dtype).map_err(|error| error.within(format!("input `{name}`")))?;
            let value =
                reader.builder.input(0, name.to_string(), TensorType { dtype, shape: sizes(shape) })?;
            scope.define(name, value)?;
        }
        reader.steps(steps, &mut scope)?;
        let mut outputs = scope.find_all(&names).map_err(|error| error.within("`outputs`"))?;
        let mut seen = vec![false; reader.builder.values.len()];
        outputs.retain(|&output| !std::mem::replace(&mut seen[output], true));
        Ok(reader.builder.finish(outputs))
    }
}

fn check_size(bytes: u64) -> Result<()> {
    ensure!(
        bytes <= limits::PROGRAM_BYTES,
        "the program file is larger than the limit of {} bytes",
        limits::PROGRAM_BYTES
    );
    Ok(())
}

#[derive(Deserialize)]
struct StepCount {
    steps: Vec<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(expecting = "a program")]
struct Kind {
    format: Option<Whole<i64>>,
    vname: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(expecting = "a program")]
struct ProgramFile<'a> {
    format: Whole<i64>,
    #[serde(borrow)]
    inputs: Vec<Input<'a>>,
    steps: Vec<RawStep<'a>>,
    outputs: Vec<Name<'a>>,
}

/// Borrowed from the text unless it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
#[serde(expecting = "an input")]
struct Input<'a> {
    #[serde(borrow)]
    name: Name<'a>,
    dtype: String,
    shape: Lengths,
}

#[derive(Deserialize)]
#[serde(expecting = "a step")]
struct RawStep<'a> {
    #[serde(borrow)]
    op: Cow<'a, str>,
    #[serde(rename = "in")]
    operands: Vec<Name<'a>>,
    out: Vec<Name<'a>>,
    params: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(expecting = "a loop's body")]
struct Body<'a> {
    #[serde(borrow)]
    inputs: Vec<Name<'a>>,
    steps: Vec<RawStep<'a>>,
    outputs: Vec<Name<'a>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object of parameters")]
struct Loop<'a> {
    count: Whole<u64>,
    #[serde(borrow)]
    body: Body<'a>,
}

type Lengths = Vec<Whole<usize>>;

fn sizes(lengths: Lengths) -> Vec<usize> {
    lengths.into_iter().map(|length| length.0).collect()
}

fn data_type(name: &str) -> Result<DataType> {
    let known = DataType::ALL.iter().filter(|&&dtype| on_device(dtype)).map(|dtype| dtype.numpy_name());
    name.parse().map_err(|_| Error::invalid(format!("unknown dtype `{name}`{}", suggestion(name, known))))
}

/// The names of one block. A loop's body sees no others.
#[derive(Default)]
struct Scope<'a>(FxHashMap<Cow<'a, str>, ValueId>);

impl<'a> Scope<'a> {
    fn define(&mut self, name: Cow<'a, str>, value: ValueId) -> Result<()> {
        ensure!(self.0.insert(name.clone(), value).is_none(), "`{name}` is assigned twice");
        Ok(())
    }

    fn find_all(&self, names: &[Name]) -> Result<Vec<ValueId>> {
        let undefined = |name: &str| {
            Error::invalid(format!(
                "`{name}` is not defined{}",
                suggestion(name, self.0.keys().map(|key| &**key))
            ))
        };
        names.iter().map(|Name(name)| self.0.get(&**name).copied().ok_or_else(|| undefined(name))).collect()
    }
}

struct Reader<'a> {
    source: Source<'a>,
    vertices: &'a Registry,
    builder: Builder,
    sizes: Sizes,
    /// Operations by name and parameters, as traced programs repeat them.
    ops: FxHashMap<(Cow<'a, str>, &'a str), Arc<Op>>,
}

impl<'a> Reader<'a> {
    fn bare_equation(mut self) -> Result<Program> {
        let map = self.map(self.source.text())?;
        let mut input = |name: &String, ty| self.builder.input(0, name.clone(), ty);
        let inputs = map
            .equation
            .operands()
            .map(|field| input(&field.name, field.ty.stacked(map.tiles.len())))
            .collect::<Result<_>>()?;
        let names: Vec<_> =
            map.equation.outputs.iter().map(|field| Name(field.name.clone().into())).collect();
        let outputs = self.builder.push(Arc::new(Op::Map(map)), inputs)?;
        self.name(&outputs, &names, &mut Scope::default())?;
        Ok(Program { is_bare: true, ..self.builder.finish(outputs) })
    }

    fn name(&mut self, results: &[ValueId], names: &[Name<'a>], scope: &mut Scope<'a>) -> Result<()> {
        ensure!(
            results.len() == names.len(),
            "gives {}, but `out` has {}",
            counted(results.len(), "result"),
            counted(names.len(), "name")
        );
        results.iter().zip(names).try_for_each(|(&result, Name(name))| {
            self.builder.values[result].name = name.to_string();
            scope.define(name.clone(), result)
        })
    }

    fn steps(&mut self, steps: Vec<RawStep<'a>>, scope: &mut Scope<'a>) -> Result<()> {
        check_steps(steps.len())?;
        for step in steps {
            let position = self.builder.position();
            let at_step = |error: Error| {
                let result = step.out.first().map_or(String::new(), |Name(name)| format!(" -> {name}"));
                error.within(format!("step {position} ({}{result})", step.op))
            };
            let operands = scope.find_all(&step.operands).map_err(at_step)?;
            let results = if step.op == "repeat" {
                let Loop { count, body } = self.source.parse(step.params.get()).map_err(at_step)?;
                let mut inner = self.open_body(&body.inputs, &operands).map_err(at_step)?;
                self.steps(body.steps, &mut inner)?;
                inner
                    .find_all(&body.outputs)
                    .and_then(|results| self.builder.end_loop(count.0, operands, results))
            } else {
                self.cached_op(&step).and_then(|op| self.builder.push(op, operands))
            };
            results.and_then(|results| self.name(&results, &step.out, scope)).map_err(at_step)?;
        }
        Ok(())
    }

    fn open_body(&mut self, names: &[Name<'a>], operands: &[ValueId]) -> Result<Scope<'a>> {
        ensure!(
            names.len() == operands.len(),
            "has {}, but its body has {}",
            counted(operands.len(), "operand"),
            counted(names.len(), "input")
        );
        self.builder.begin_loop()?;
        let mut scope = Scope::default();
        for (Name(name), &operand) in names.iter().zip(operands) {
            let ty = self.builder.values[operand].ty.clone();
            scope.define(name.clone(), self.builder.input(self.builder.depth(), name.to_string(), ty)?)?;
        }
        Ok(scope)
    }

    fn cached_op(&mut self, step: &RawStep<'a>) -> Result<Arc<Op>> {
        let key = (step.op.clone(), step.params.get());
        if let Some(op) = self.ops.get(&key) {
            return Ok(op.clone());
        }
        let op = Arc::new(self.op(&step.op, step.params.get())?);
        self.ops.insert(key, op.clone());
        Ok(op)
    }

    fn map(&mut self, params: &'a str) -> Result<Map> {
        self.source.read::<TileMapEquation, _>(params, &mut self.sizes, |wire| {
            Map::new(equation::owned(&wire)?, tile_list(wire.tiles.iter().copied())?, self.vertices)
        })
    }

    fn op(&mut self, name: &str, params: &'a str) -> Result<Op> {
        let (source, replicated) = (self.source, name.ends_with("_replicated"));
        macro_rules! params {
            ($($key:ident: $type:ty),*) => {
                #[derive(Deserialize)]
                #[serde(expecting = "an object of parameters")]
                struct Params { $($key: $type),* }
                ensure!(params.starts_with('{'), "`params` must be an object");
                let Params { $($key),* } = source.parse(params)?;
            };
        }
        Ok(match name {
            "tile_map" => Op::Map(self.map(params)?),
            "tile_put_sharded" | "tile_put_replicated" => {
                params!(tiles: Vec<Whole<i64>>);
                Op::Put { tiles: tile_list(tiles.iter().map(|tile| tile.0))?, replicated }
            }
            "tile_gather" => source.read::<TileGatherParams, _>(params, &mut self.sizes, |wire| {
                tile_list(wire.previous_tiles.iter().copied().filter(|&tile| tile != -1))?;
                let tiles = tile_list(wire.tiles.iter().copied())?;
                Ok(Op::Gather {
                    indices: wire.indices.to_vec(),
                    previous_tiles: wire.previous_tiles.to_vec(),
                    tiles,
                })
            })?,
            "tile_data_barrier" => {
                source.read::<TileDataBarrierParams, _>(params, &mut self.sizes, |wire| {
                    let operand_tiles = wire
                        .inputs_tiles
                        .iter()
                        .map(|tiles| tile_list(tiles.iter().copied()))
                        .collect::<Result<_>>()?;
                    Ok(Op::Barrier { operand_tiles, vertex: wire.vname.into() })
                })?
            }
            "tile_constant_sharded" | "tile_constant_replicated" => {
                source.read::<TileConstantParams, _>(params, &mut self.sizes, |wire| {
                    let data = equation::decode(equation::from_wire(&wire.aval)?, wire.data.encoded_data)?;
                    Ok(Op::TileConstant { data, tiles: tile_list(wire.tiles.iter().copied())?, replicated })
                })?
            }
            "constant" => {
                params!(dtype: String, shape: Lengths, data: String);
                Op::Constant(equation::decode(
                    TensorType { dtype: data_type(&dtype)?, shape: sizes(shape) },
                    &data,
                )?)
            }
            "slice" => {
                params!(start: Lengths, limit: Lengths, strides: Lengths);
                Op::Slice { start: sizes(start), limit: sizes(limit), strides: sizes(strides) }
            }
            "reshape" => {
                params!(shape: Lengths);
                Op::Reshape { shape: sizes(shape) }
            }
            "transpose" => {
                params!(permutation: Lengths);
                Op::Transpose { permutation: sizes(permutation) }
            }
            "concatenate" => {
                params!(axis: Whole<usize>);
                Op::Concatenate { axis: axis.0 }
            }
            "broadcast" => {
                params!(shape: Lengths, axes: Lengths);
                Op::Broadcast { shape: sizes(shape), axes: sizes(axes) }
            }
            "cast" | "pow2scale_cast_from_fp8" => {
                params!(dtype: String);
                let dtype = data_type(&dtype)?;
                if name == "cast" { Op::Cast { dtype } } else { Op::FromFp8 { dtype } }
            }
            "pow2scale_cast_to_fp8" => {
                params!(dtype: String, overflow: Option<String>);
                let overflow = match overflow.as_deref() {
                    None | Some("nan") => Overflow::Nan,
                    Some("saturate") => Overflow::Saturate,
                    Some(other) => {
                        return Err(Error::invalid(format!(
                            "`overflow` is `{other}`, not `nan` or `saturate`"
                        )));
                    }
                };
                Op::ToFp8 { dtype: data_type(&dtype)?, overflow }
            }
            _ => return Err(Error::invalid(format!("unknown op `{name}`{}", suggestion(name, Op::NAMES)))),
        })
    }
}
