//! The checked program: the one form that files are read into and graphs are built into.

mod builder;
mod check;
mod equation;
mod op;
mod outline;
mod params;
mod read;
mod source;
mod wire;
mod write;

use std::sync::Arc;

pub(crate) use builder::Builder;
pub(crate) use equation::check_tile_constant;
pub(crate) use op::{Map, Op, Tiles, tile_list};

use crate::TensorType;

/// An index into [`Program::values`].
pub(crate) type ValueId = usize;
/// An index into [`Program::labels`]. A loop comes before the steps in its body.
pub(crate) type StepId = usize;

/// A tile program whose names, types and equations have all been checked. It belongs to no device yet.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) values: Arc<[Value]>,
    pub(crate) labels: Arc<[Label]>,
    pub(crate) main: Arc<Block>,
    /// Whether it came from a bare equation, where an input and an output may share a name.
    is_bare: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub name: String,
    pub ty: TensorType,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub inputs: Vec<ValueId>,
    pub steps: Vec<Step>,
    pub outputs: Vec<ValueId>,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub id: StepId,
    pub op: Arc<Op>,
    pub inputs: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
}

/// What messages call a step.
#[derive(Clone, Debug)]
pub(crate) struct Label {
    parent: Option<StepId>,
    /// The position in its block.
    index: usize,
    op: Option<Arc<Op>>,
    result: Option<ValueId>,
}

/// Such as `16.0.8`, for a step inside two loops.
fn position(labels: &[Label], parent: Option<StepId>, index: usize) -> String {
    match parent {
        Some(parent) => format!(
            "{}.{index}",
            position(labels, labels[parent].parent, labels[parent].index)
        ),
        None => index.to_string(),
    }
}

impl Program {
    /// The name and type of each input.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, &TensorType)> {
        self.main
            .inputs
            .iter()
            .map(|&id| (self.name(id), self.ty(id)))
    }

    /// The name and type of each output.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, &TensorType)> {
        self.main
            .outputs
            .iter()
            .map(|&id| (self.name(id), self.ty(id)))
    }

    pub(crate) fn name(&self, value: ValueId) -> &str {
        &self.values[value].name
    }

    pub(crate) fn ty(&self, value: ValueId) -> &TensorType {
        &self.values[value].ty
    }

    pub(crate) fn position(&self, step: StepId) -> String {
        self.labels.get(step).map_or("0".into(), |label| {
            position(&self.labels, label.parent, label.index)
        })
    }

    /// What the step does and its first result, such as `add -> v3`.
    pub(crate) fn title(&self, step: StepId) -> String {
        let Some(label) = self.labels.get(step) else {
            return "no step".into();
        };
        let op = label.op.as_ref().map_or("repeat", |op| op.title());
        match label.result.map(|result| self.name(result)) {
            // A graph names results after their operation.
            Some(name) if name.split('.').next() == Some(op) => name.to_owned(),
            Some(name) => format!("{op} -> {name}"),
            None => op.to_owned(),
        }
    }

    /// Such as `step 2.1 (add -> v3)`.
    pub(crate) fn describe(&self, step: StepId) -> String {
        format!("step {} ({})", self.position(step), self.title(step))
    }
}
