//! The only way to make a [`Program`]: one checked step at a time.

mod blocks;
mod choices;
mod error;
mod loops;
mod residents;
mod steps;
mod undo;

use std::fmt::Display;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use self::blocks::{BlockId, OpenStep};
pub use self::error::{BuildError, BuildErrorKind};
pub use self::loops::{Pass, Scan};
pub(crate) use self::undo::Mark;
use super::labels::{Annotation, Label, Position};
use super::{Block, Op, Program, Resident, Site, Step, StepId, StepInfo, Value, ValueId, check};
use crate::error::ensure;
use crate::vertex::Registry;
use crate::{TensorType, limits};

type Built<T> = Result<T, BuildError>;

pub(super) fn check_steps(count: usize) -> crate::Result<()> {
    ensure!(
        count <= limits::STEPS,
        "the program passes the limit of {} steps",
        limits::STEPS
    );
    Ok(())
}

/// Builds a [`Program`] from plain ids, for front ends that cannot hold a borrow. In Rust,
/// [`Graph`](crate::Graph) is handier.
///
/// Each method adds the step of the same name in a program file. A call that fails adds no step. The steps of a
/// loop or a branch go between a `begin_` and an `end_` call, and may use any value from outside.
///
/// ```
/// use quartile_sim::{DataType, Device, HostTensor, Plan, ProgramBuilder, RunOptions, TensorType};
///
/// let mut builder = ProgramBuilder::default();
/// let x = builder.input("x", TensorType::new(DataType::Int32, &[2]))?;
/// builder.set_scope(Some("layer3/attention"));
/// builder.set_source(Some("model.py:12"));
/// let rows = builder.put_sharded(x, 0..2)?;
/// let swapped = builder.gather(rows, &[1, 0], None, 0..2)?;
/// builder.rename(swapped, "y")?;
///
/// let plan = Plan::new(&builder.finish(&[swapped])?, Device::Gc200)?;
/// let outputs = plan.run(&[("x", HostTensor::new([3, 4])?)], &RunOptions::default())?;
/// assert_eq!(outputs.get("y")?.to_vec::<i32>()?, [4, 3]);
/// # Ok::<(), quartile_sim::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ProgramBuilder {
    registry: Registry,
    values: Vec<Value>,
    /// The block that each value belongs to.
    owners: Vec<BlockId>,

    labels: Vec<Label>,
    main: Block,
    residents: Vec<Resident>,
    streamed: Vec<usize>,
    chips: Option<usize>,
    /// The steps whose blocks are being built, outermost first.
    open: Vec<OpenStep>,
    blocks_opened: u32,
    site: Site,
    /// The names that [`Self::input`] and [`Self::rename`] have given.
    taken_names: FxHashSet<String>,
    /// Whether the front end gives every value a name of its own.
    leaves_unnamed: bool,
}

impl ProgramBuilder {
    /// An empty program that may name these vertices.
    pub fn new(registry: Registry) -> Self {
        Self {
            registry,
            ..Self::default()
        }
    }

    /// For a front end that calls [`Self::set_name`] for every value, and keeps the names apart itself.
    pub(crate) fn unnamed() -> Self {
        Self {
            leaves_unnamed: true,
            ..Self::default()
        }
    }

    /// The vertices that later steps may name.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// The vertices that later steps may name, to add to.
    pub fn registry_mut(&mut self) -> &mut Registry {
        &mut self.registry
    }

    /// Puts later steps in a scope, such as `layer3/attention`.
    pub fn set_scope(&mut self, scope: Option<&str>) {
        self.site.set_scope(scope);
    }

    /// Gives later steps a source line, as `FILE:LINE`.
    pub fn set_source(&mut self, source: Option<&str>) {
        self.site.set_source(source);
    }

    pub(crate) fn set_site(&mut self, site: Site) {
        self.site = site;
    }

    /// Says of the latest step what its operation does not.
    pub(crate) fn set_annotation(&mut self, annotation: Annotation) {
        if let Some(label) = self
            .labels
            .last_mut()
            .filter(|_| annotation != Annotation::default())
        {
            label.annotation = Some(Box::new(annotation));
        }
    }

    /// The scope and source line that the next step will have.
    pub fn site(&self) -> &Site {
        &self.site
    }

    /// Adds an input to the whole program, wherever the call is made.
    pub fn input(&mut self, name: &str, ty: TensorType) -> Built<ValueId> {
        self.check_name(name)?;
        let input = self.named_input(name, ty)?;
        self.taken_names.insert(name.into());
        Ok(input)
    }

    /// An input that lives in the machine's streaming memory. The tiles wait for each part of it as they need that.
    pub fn streamed_input(&mut self, name: &str, ty: TensorType) -> Built<ValueId> {
        let input = self.input(name, ty)?;
        self.make_streamed();
        Ok(input)
    }

    /// Puts the latest input there.
    pub(crate) fn make_streamed(&mut self) {
        self.streamed.push(self.main.inputs.len() - 1);
    }

    /// Makes it the program of each of so many chips, which meet in its [collectives](crate::array::Collective).
    pub fn set_chips(&mut self, chips: usize) -> Built<()> {
        crate::Device::default()
            .check_chips(chips)
            .map_err(|error| self.refuse(BuildErrorKind::Parameters, "chips", error))?;
        self.chips = Some(chips);
        Ok(())
    }

    pub(crate) fn named_input(&mut self, name: &str, ty: TensorType) -> Built<ValueId> {
        if let Err(error) = ty.check() {
            return Err(self.refuse(
                BuildErrorKind::Parameters,
                "input",
                format!("`{name}`: {error}"),
            ));
        }
        let input = self.new_value(ty, BlockId::MAIN);
        self.set_name(input, name.into());
        self.main.inputs.push(input);
        Ok(input)
    }

    /// Gives a value the name that files, reports and outputs know it by. Until then it is `%` and a number.
    pub fn rename(&mut self, value: ValueId, name: &str) -> Built<()> {
        self.tensor_type(value)?;
        if self.name(value) == name {
            return Ok(());
        }
        self.check_name(name)?;
        let old = std::mem::replace(&mut self.values[value.index()].name, name.into());
        self.taken_names.remove(&old);
        self.taken_names.insert(name.into());
        Ok(())
    }

    fn check_name(&self, name: &str) -> Built<()> {
        let problem = if name.starts_with('%') {
            "starts with `%`, which is kept for values that have no name"
        } else if self.taken_names.contains(name) {
            "is the name of another value"
        } else {
            return Ok(());
        };
        Err(self.refuse(BuildErrorKind::Name, "name", format!("`{name}` {problem}")))
    }

    /// A value's data type and shape.
    pub fn tensor_type(&self, value: ValueId) -> Built<&TensorType> {
        match self.values.get(value.index()) {
            Some(value) => Ok(&value.ty),
            None => Err(self.refuse(
                BuildErrorKind::UnknownValue,
                "value",
                "the value belongs to another builder",
            )),
        }
    }

    /// The program with these outputs. No block may be open.
    pub fn finish(mut self, outputs: &[ValueId]) -> Built<Program> {
        if self.is_nested() {
            return Err(self.refuse(BuildErrorKind::Nesting, "outputs", "a block is still open"));
        }
        let mut outputs = self.reach_all("outputs", outputs)?;
        let mut seen = FxHashSet::default();
        outputs.retain(|&output| seen.insert(output));
        let output_count = outputs.len();
        outputs.extend(self.residents.iter().filter_map(|resident| resident.next));
        Ok(Program {
            output_count,
            residents: self.residents.into(),
            values: self.values.into(),
            labels: self.labels.into(),
            main: Arc::new(Block {
                outputs,
                ..self.main
            }),
            set_ups: Vec::new(),
            chips: self.chips.unwrap_or(1),
            streamed: self.streamed,
            is_bare: false,
        })
    }

    pub(crate) fn inputs(&self) -> &[ValueId] {
        &self.main.inputs
    }

    pub(crate) fn name(&self, value: ValueId) -> &str {
        &self.values[value.index()].name
    }

    pub(crate) fn set_name(&mut self, value: ValueId, name: String) {
        self.values[value.index()].name = name;
    }

    /// The type of a value that is known to be this builder's.
    pub(crate) fn ty(&self, value: ValueId) -> &TensorType {
        &self.values[value.index()].ty
    }

    /// Adds a step that has no blocks, and returns its results.
    pub(crate) fn push(&mut self, op: Arc<Op>, operands: &[ValueId]) -> Built<Vec<ValueId>> {
        let inputs = self.reach_all(op.title(), operands)?;
        let types = self
            .result_types(&op, &inputs)
            .map_err(|error| self.refuse(BuildErrorKind::Operands, op.title(), error))?;
        let id = self.new_label(op.title())?;
        Ok(self.append(id, op, inputs, types))
    }

    fn result_types(&self, op: &Op, inputs: &[ValueId]) -> crate::Result<Vec<TensorType>> {
        let operands: Vec<_> = inputs.iter().map(|id| &self.values[id.index()]).collect();
        let types = check::result_types(op, &operands, &self.values)?;
        types.iter().try_for_each(TensorType::check)?;
        Ok(types)
    }

    fn new_label(&mut self, title: &str) -> Built<StepId> {
        check_steps(self.labels.len() + 1)
            .map_err(|error| self.refuse(BuildErrorKind::Limit, title, error))?;
        self.labels.push(Label {
            position: self.next_position(),
            site: self.site.clone(),
            op: None,
            result: None,
            annotation: None,
        });
        Ok(StepId::new(self.labels.len() - 1))
    }

    fn new_value(&mut self, ty: TensorType, owner: BlockId) -> ValueId {
        let index = self.values.len();
        let name = if self.leaves_unnamed {
            String::new()
        } else {
            format!("%{index}")
        };
        self.values.push(Value { name, ty });
        self.owners.push(owner);

        ValueId::new(index)
    }

    fn append(
        &mut self,
        id: StepId,
        op: Arc<Op>,
        inputs: Vec<ValueId>,
        types: Vec<TensorType>,
    ) -> Vec<ValueId> {
        let owner = self.current_block_id();
        let outputs: Vec<_> = types
            .into_iter()
            .map(|ty| self.new_value(ty, owner))
            .collect();

        let label = &mut self.labels[id.index()];
        label.op = Some(op.clone());
        label.result = outputs.first().copied();
        self.current_block().steps.push(Step {
            id,
            op,
            inputs,
            outputs: outputs.clone(),
        });
        outputs
    }

    pub(super) fn position_text(&self, position: Position) -> String {
        position.text(&self.labels)
    }

    /// An error about the step that would come next.
    pub(crate) fn refuse(
        &self,
        kind: BuildErrorKind,
        title: &str,
        message: impl Display,
    ) -> BuildError {
        let position = self.position_text(self.next_position());
        let step = StepInfo {
            position,
            title: title.into(),
            site: self.site.clone(),
        };
        BuildError {
            kind,
            step,
            message: message.to_string(),
        }
    }
}
