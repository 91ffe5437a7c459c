//! Reading program files.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::builder::check_steps;
use super::params::{Lengths, OpReader, data_type, sizes};
use super::source::{Source, Whole};
use super::{Builder, Op, Program, ValueId};
use crate::error::ensure;
use crate::text::{counted, suggestion};
use crate::vertex::Registry;
use crate::{Error, Result, TensorType, halves, limits};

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
        let mut reader = Reader { source, vertices, builder: Builder::default() };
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
}

impl<'a> Reader<'a> {
    fn bare_equation(mut self) -> Result<Program> {
        let map = OpReader::new(self.source, self.vertices).map(self.source.text())?;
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
        for (op, step) in self.read_ops(&steps).into_iter().zip(steps) {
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
                let read = || {
                    OpReader::new(self.source, self.vertices).op(&step.op, step.params.get()).map(Arc::new)
                };
                op.map_or_else(read, Ok).and_then(|op| self.builder.push(op, operands))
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

    /// Reads the parameters of many steps, each distinct text once. One that fails is left for its step to report.
    fn read_ops(&self, steps: &[RawStep<'a>]) -> Vec<Option<Arc<Op>>> {
        const BYTES_WORTH_A_THREAD: usize = 1 << 17;
        let (mut indices, mut distinct) = (FxHashMap::default(), Vec::new());
        let mut index_of = |key| {
            *indices.entry(key).or_insert_with(|| {
                distinct.push(key);
                distinct.len() - 1
            })
        };
        let keys =
            steps.iter().map(|step| (step.op != "repeat").then(|| index_of((&*step.op, step.params.get()))));
        let keys: Vec<_> = keys.collect();
        let (source, vertices) = (self.source, self.vertices);
        let bytes: usize = distinct.iter().map(|(_, params)| params.len()).sum();
        let ops = halves::map(&distinct, bytes > BYTES_WORTH_A_THREAD, |keys| {
            let mut reader = OpReader::new(source, vertices);
            let mut ops: Vec<_> = keys
                .iter()
                .map_while(|&(name, params)| reader.op(name, params).ok())
                .map(|op| Some(Arc::new(op)))
                .collect();
            ops.resize(keys.len(), None);
            ops
        });
        keys.into_iter().map(|key| ops[key?].clone()).collect()
    }
}
