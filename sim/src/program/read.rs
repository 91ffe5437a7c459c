//! Reading program files.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::builder::check_steps;
use super::file::{Body, Input, Kind, Loop, Name, ProgramFile, RawStep, StepCount, Switch, While};
use super::outline;
use super::params::{OpReader, data_type, sizes};
use super::{BuildError, Map, Op, Program, ProgramBuilder, ValueId, tile_list};
use crate::error::ensure;
use crate::suggestion::suggestion;
use crate::text::counted;
use crate::vertex::json::source::Source;
use crate::vertex::{Registry, SavedCost};
use crate::whole::Whole;
use crate::{Error, Result, TensorType, limits};

impl Program {
    /// Reads and checks a program file, or a file that holds one bare equation.
    pub fn load(path: impl AsRef<Path>, vertices: &Registry) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).map_err(Error::io(path))?;
        let mut json = Vec::new();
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

/// A vertex that is known has its own cost, which may be newer.
fn with_saved_cost(op: Arc<Op>, saved: Option<&SavedCost>) -> Arc<Op> {
    match (&*op, saved) {
        (Op::Map(map), Some(saved)) if map.bound.kernel.is_none() => {
            let bound = Arc::new(map.bound.with_saved_cost(saved.clone()));
            Arc::new(Op::Map(Map {
                bound,
                ..map.clone()
            }))
        }
        _ => op,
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

/// The names of one block, which sees no others.
#[derive(Default)]
struct Names<'a>(FxHashMap<Cow<'a, str>, ValueId>);

impl<'a> Names<'a> {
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

/// Why a step could not be read.
enum Failure {
    Own(Error),
    /// A step in one of its blocks could not, and the error names that one.
    Inner(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Own(error)
    }
}

impl From<BuildError> for Failure {
    fn from(error: BuildError) -> Self {
        Self::Own(error.cause())
    }
}

struct Reader<'a> {
    source: Source<'a>,
    ops: OpReader<'a>,
    /// By `op` and `params`, as an unrolled program repeats many of its steps word for word.
    known_ops: FxHashMap<(Cow<'a, str>, &'a str), Arc<Op>>,
    builder: ProgramBuilder,
}

impl<'a> Reader<'a> {
    fn new(source: Source<'a>, vertices: &'a Registry) -> Self {
        let ops = OpReader::new(source, vertices);
        Self {
            source,
            ops,
            known_ops: FxHashMap::default(),
            builder: ProgramBuilder::unnamed(),
        }
    }

    fn program(mut self) -> Result<Program> {
        let file: ProgramFile = outline::parse(self.source, self.source.text())?;
        check_format(file.format)?;
        self.builder
            .set_chips(file.chips.map_or(1, |chips| chips.0))
            .map_err(BuildError::cause)?;
        let mut names = Names::default();
        let mut updates = Vec::new();
        for mut input in file.inputs {
            let becomes = input.becomes.take();
            let value = self.input(input, &mut names)?;
            updates.extend(becomes.map(|next| (value, next)));
        }
        self.steps(file.steps, &mut names)?;
        for (resident, next) in updates {
            let next = names
                .find_all(&[next])
                .map_err(|error| error.within("`becomes`"))?;
            self.builder
                .update(resident, next[0])
                .map_err(BuildError::cause)?;
        }
        let outputs = names
            .find_all(&file.outputs)
            .map_err(|error| error.within("`outputs`"))?;
        self.builder.finish(&outputs).map_err(BuildError::cause)
    }

    fn input(&mut self, input: Input<'a>, names: &mut Names<'a>) -> Result<ValueId> {
        let Name(name) = input.name;
        let in_input = |error: Error| error.within(format!("input `{name}`"));
        let dtype = data_type(&input.dtype).map_err(in_input)?;
        let ty = TensorType {
            dtype,
            shape: sizes(input.shape),
        };
        let value = self
            .builder
            .named_input(&name, ty.clone())
            .map_err(BuildError::cause)?;
        if input.streamed == Some(true) {
            ensure!(
                input.resident_on.is_none(),
                "input `{name}` cannot be both resident and streamed"
            );
            self.builder.make_streamed();
        }
        if let Some(tiles) = input.resident_on {
            let tiles = tile_list(tiles.iter().map(|tile| tile.0)).map_err(in_input)?;
            self.builder
                .check_rows(&name, &ty, &tiles)
                .map_err(BuildError::cause)?;
            self.builder.make_resident(Some(tiles), None);
        }
        names.define(name, value)?;
        Ok(value)
    }

    fn bare_equation(mut self) -> Result<Program> {
        let map = self.ops.map(self.source.text())?;
        let mut inputs = Vec::new();
        for field in map.equation.operands() {
            let input = self
                .builder
                .named_input(&field.name, field.ty.stacked(map.tiles.len()));
            inputs.push(input.map_err(BuildError::cause)?);
        }
        let names: Vec<_> = map
            .equation
            .outputs
            .iter()
            .map(|field| Name(field.name.clone().into()))
            .collect();
        let outputs = self
            .builder
            .push(Arc::new(Op::Map(map)), &inputs)
            .map_err(BuildError::cause)?;
        self.name_results(&outputs, &names, &mut Names::default())?;
        let program = self.builder.finish(&outputs).map_err(BuildError::cause)?;
        Ok(Program {
            is_bare: true,
            ..program
        })
    }

    fn name_results(
        &mut self,
        results: &[ValueId],
        given: &[Name<'a>],
        names: &mut Names<'a>,
    ) -> Result<()> {
        ensure!(
            results.len() == given.len(),
            "gives {}, but `out` has {}",
            counted(results.len(), "result"),
            counted(given.len(), "name")
        );
        self.name_all(results, given, names)
    }

    fn name_all(
        &mut self,
        values: &[ValueId],
        given: &[Name<'a>],
        names: &mut Names<'a>,
    ) -> Result<()> {
        for (&value, Name(name)) in values.iter().zip(given) {
            self.builder.set_name(value, name.to_string());
            names.define(name.clone(), value)?;
        }
        Ok(())
    }

    fn steps(&mut self, steps: Vec<RawStep<'a>>, names: &mut Names<'a>) -> Result<()> {
        check_steps(steps.len())?;
        self.known_ops.reserve(steps.len());
        names.0.reserve(steps.len());
        for step in steps {
            self.builder.set_scope(step.scope.text());
            self.builder.set_source(step.source.text());
            let position = self.builder.next_position();
            let site = self.builder.site().clone();
            match self.step(&step, names) {
                Ok(()) => {}
                Err(Failure::Inner(error)) => return Err(error),
                Err(Failure::Own(error)) => {
                    let position = self.builder.position_text(position);
                    let result = step
                        .out
                        .first()
                        .map_or(String::new(), |Name(name)| format!(" -> {name}"));
                    return Err(
                        error.within(format!("step {position} ({}{result}{site})", step.op))
                    );
                }
            }
        }
        Ok(())
    }

    fn step(&mut self, step: &RawStep<'a>, names: &mut Names<'a>) -> Result<(), Failure> {
        let operands = names.find_all(&step.operands)?;
        let results = match &*step.op {
            "repeat" => self.repeat(outline::parse(self.source, step.params.0)?, &operands)?,
            "while" => self.repeat_while(outline::parse(self.source, step.params.0)?, &operands)?,
            "switch" => self.switch(outline::parse(self.source, step.params.0)?, &operands)?,
            _ => {
                let op = with_saved_cost(self.op(step)?, step.vertex_cost.as_ref());
                let results = self.builder.push(op, &operands)?;
                self.builder.set_annotation(super::Annotation {
                    useful_flops: step.useful_flops.map(|count| count.0),
                    report_note: step.report_note.text().map(Into::into),
                    cause: step.move_cause.text().and_then(super::Cause::named),
                    parts: step.fused_parts.iter().map(Into::into).collect(),
                });
                results
            }
        };
        Ok(self.name_results(&results, &step.out, names)?)
    }

    fn repeat(&mut self, params: Loop<'a>, operands: &[ValueId]) -> Result<Vec<ValueId>, Failure> {
        let head = params.head(operands.len())?;
        let number = params.pass_number.as_ref();
        let tiles = number
            .map(|number| tile_list(number.tiles.iter().map(|tile| tile.0)))
            .transpose()?;
        let (inputs, number) = self.builder.begin_loop(head, operands.into(), tiles)?;
        let mut names = Names::default();
        if let Some((value, number)) = number.zip(params.pass_number) {
            self.name_all(&[value], &[number.name], &mut names)?;
        }
        let outputs = self.block("its body", params.body, &inputs, names)?;
        Ok(self.builder.end_repeat(&outputs)?)
    }

    fn repeat_while(
        &mut self,
        params: While<'a>,
        operands: &[ValueId],
    ) -> Result<Vec<ValueId>, Failure> {
        let inputs = self.builder.begin_while(operands)?;
        let outputs = self.block("its condition", params.condition, &inputs, Names::default())?;
        let [predicate] = outputs[..] else {
            let outputs = counted(outputs.len(), "output");
            return Err(
                Error::invalid(format!("the condition has {outputs}, not one predicate")).into(),
            );
        };
        let inputs = self.builder.begin_while_body(predicate)?;
        let outputs = self.block("its body", params.body, &inputs, Names::default())?;
        let expected_count = params.expected_count.map_or(1, |count| count.0);
        let passes = super::Passes {
            expected: expected_count,
            is_counted: params.counted == Some(true),
        };
        Ok(self.builder.end_while_with(&outputs, passes)?)
    }

    fn switch(
        &mut self,
        params: Switch<'a>,
        operands: &[ValueId],
    ) -> Result<Vec<ValueId>, Failure> {
        let (&index, operands) = operands
            .split_first()
            .ok_or_else(|| Error::invalid("has no index"))?;
        let mut inputs = self.builder.begin_switch_with(index, operands)?;
        let count = params.branches.len();
        for (number, branch) in params.branches.into_iter().enumerate() {
            let outputs = self.block(
                &format!("after the index, branch {number}"),
                branch,
                &inputs,
                Names::default(),
            )?;
            if number + 1 == count {
                return Ok(self.builder.end_switch(&outputs)?);
            }
            inputs = self.builder.next_branch_with_inputs(&outputs)?;
        }
        Err(Error::invalid("has no branches").into())
    }

    /// Reads the steps of a block that has been opened with these inputs, and returns its outputs.
    fn block(
        &mut self,
        called: &str,
        body: Body<'a>,
        inputs: &[ValueId],
        mut names: Names<'a>,
    ) -> Result<Vec<ValueId>, Failure> {
        if body.inputs.len() != inputs.len() {
            let operands = counted(inputs.len(), "operand");
            let listed = counted(body.inputs.len(), "input");
            return Err(
                Error::invalid(format!("has {operands}, but {called} has {listed}")).into(),
            );
        }
        self.name_all(inputs, &body.inputs, &mut names)?;
        self.steps(body.steps, &mut names).map_err(Failure::Inner)?;
        Ok(names.find_all(&body.outputs)?)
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
