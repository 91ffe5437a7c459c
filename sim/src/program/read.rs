//! Reading program files.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::builder::check_steps;
use super::outline::Unread;
use super::params::{Lengths, OpReader, data_type, sizes};
use super::source::{Source, Whole};
use super::{Builder, Op, Program, ValueId};
use crate::error::ensure;
use crate::suggestion::suggestion;
use crate::text::counted;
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
            file.take(limits::PROGRAM_BYTES + 1)
                .read_to_end(&mut json)
                .map_err(Error::io(path))?;
            Self::from_json(&json, vertices)
        });
        read.map_err(|error| error.within(path.display()))
    }

    /// As [`Program::load`], from the file's contents.
    pub fn from_json(json: impl AsRef<[u8]>, vertices: &Registry) -> Result<Self> {
        check_size(json.as_ref().len() as u64)?;
        let source = Source::new(json.as_ref())?;
        ensure!(
            !source.text().trim_start().starts_with('['),
            "a program is a JSON object, not a list"
        );
        // A step takes far more memory than text, so in a file that could hold too many they are counted first.
        if source.text().len() > limits::STEPS * r#"{"op":"","in":[],"out":[],"params":{}}"#.len() {
            source
                .parse::<StepCount>(source.text())
                .map_or(Ok(()), |count| check_steps(count.steps.len()))?;
        }
        // A good program takes one pass. Any other file is read again, as its syntax, kind or format may be the cause.
        Reader::new(source, vertices).program().or_else(|error| {
            match source.parse(source.text())? {
                Kind {
                    format: None,
                    vname: Some(_),
                } => Reader::new(source, vertices).bare_equation(),
                Kind { format, .. } => format.map_or(Ok(()), check_format).and(Err(error)),
            }
        })
    }
}

fn check_format(Whole(format): Whole<i64>) -> Result<()> {
    ensure!(
        format == 1,
        "the program is in format {format}, but this version reads format 1"
    );
    Ok(())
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
    params: Unread<'a>,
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
        ensure!(
            self.0.insert(name.clone(), value).is_none(),
            "`{name}` is assigned twice"
        );
        Ok(())
    }

    fn find_all(&self, names: &[Name]) -> Result<Vec<ValueId>> {
        let undefined = |name: &str| {
            Error::invalid(format!(
                "`{name}` is not defined{}",
                suggestion(name, self.0.keys().map(|key| &**key))
            ))
        };
        names
            .iter()
            .map(|Name(name)| self.0.get(&**name).copied().ok_or_else(|| undefined(name)))
            .collect()
    }
}

struct Reader<'a> {
    source: Source<'a>,
    ops: OpReader<'a>,
    /// By `op` and `params`, as an unrolled program repeats many of its steps word for word.
    known_ops: FxHashMap<(Cow<'a, str>, &'a str), Arc<Op>>,
    builder: Builder,
}

impl<'a> Reader<'a> {
    fn new(source: Source<'a>, vertices: &'a Registry) -> Self {
        let ops = OpReader::new(source, vertices);
        Self {
            source,
            ops,
            known_ops: FxHashMap::default(),
            builder: Builder::default(),
        }
    }

    fn program(mut self) -> Result<Program> {
        let ProgramFile {
            format,
            inputs,
            steps,
            outputs,
        } = self.source.outline(self.source.text())?;
        check_format(format)?;
        let mut scope = Scope::default();
        for Input {
            name: Name(name),
            dtype,
            shape,
        } in inputs
        {
            let dtype =
                data_type(&dtype).map_err(|error| error.within(format!("input `{name}`")))?;
            let value = self.builder.input(
                0,
                name.to_string(),
                TensorType {
                    dtype,
                    shape: sizes(shape),
                },
            )?;
            scope.define(name, value)?;
        }
        self.steps(steps, &mut scope)?;
        let mut outputs = scope
            .find_all(&outputs)
            .map_err(|error| error.within("`outputs`"))?;
        let mut seen = vec![false; self.builder.values.len()];
        outputs.retain(|&output| !std::mem::replace(&mut seen[output], true));
        Ok(self.builder.finish(outputs))
    }

    fn bare_equation(mut self) -> Result<Program> {
        let map = self.ops.map(self.source.text())?;
        let mut input = |name: &String, ty| self.builder.input(0, name.clone(), ty);
        let inputs = map
            .equation
            .operands()
            .map(|field| input(&field.name, field.ty.stacked(map.tiles.len())))
            .collect::<Result<_>>()?;
        let names: Vec<_> = map
            .equation
            .outputs
            .iter()
            .map(|field| Name(field.name.clone().into()))
            .collect();
        let outputs = self.builder.push(Arc::new(Op::Map(map)), inputs)?;
        self.name(&outputs, &names, &mut Scope::default())?;
        Ok(Program {
            is_bare: true,
            ..self.builder.finish(outputs)
        })
    }

    fn name(
        &mut self,
        results: &[ValueId],
        names: &[Name<'a>],
        scope: &mut Scope<'a>,
    ) -> Result<()> {
        ensure!(
            results.len() == names.len(),
            "gives {}, but `out` has {}",
            counted(results.len(), "result"),
            counted(names.len(), "name")
        );
        results
            .iter()
            .zip(names)
            .try_for_each(|(&result, Name(name))| {
                self.builder.values[result].name = name.to_string();
                scope.define(name.clone(), result)
            })
    }

    fn steps(&mut self, steps: Vec<RawStep<'a>>, scope: &mut Scope<'a>) -> Result<()> {
        check_steps(steps.len())?;
        self.known_ops.reserve(steps.len());
        scope.0.reserve(steps.len());
        for step in steps {
            let position = self.builder.position();
            let at_step = |error: Error| {
                let result = step
                    .out
                    .first()
                    .map_or(String::new(), |Name(name)| format!(" -> {name}"));
                error.within(format!("step {position} ({}{result})", step.op))
            };
            let operands = scope.find_all(&step.operands).map_err(at_step)?;
            let results = if step.op == "repeat" {
                let Loop { count, body } = self.source.outline(step.params.0).map_err(at_step)?;
                let mut inner = self.open_body(&body.inputs, &operands).map_err(at_step)?;
                self.steps(body.steps, &mut inner)?;
                inner
                    .find_all(&body.outputs)
                    .and_then(|results| self.builder.end_loop(count.0, operands, results))
            } else {
                self.op(&step)
                    .and_then(|op| self.builder.push(op, operands))
            };
            results
                .and_then(|results| self.name(&results, &step.out, scope))
                .map_err(at_step)?;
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
            scope.define(
                name.clone(),
                self.builder
                    .input(self.builder.depth(), name.to_string(), ty)?,
            )?;
        }
        Ok(scope)
    }

    fn op(&mut self, step: &RawStep<'a>) -> Result<Arc<Op>> {
        Ok(
            match self.known_ops.entry((step.op.clone(), step.params.0)) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(new) => new
                    .insert(Arc::new(self.ops.op(&step.op, step.params.0)?))
                    .clone(),
            },
        )
    }
}
