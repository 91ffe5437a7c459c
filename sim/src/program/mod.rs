//! The checked program: the one form that files are read into and graphs are built into.

mod array_op;
mod builder;
mod cause;
mod check;
mod check_blocks;
mod file;
mod ids;
mod labels;
mod link;
mod named;
mod op;
mod outline;
mod packing;
mod params;
mod parts;
mod passes;
mod read;
mod window;
mod write;

use std::borrow::Cow;
use std::sync::Arc;

pub use self::window::{Convolution, Window};
pub(crate) use crate::vertex::json::equation::check_tile_constant;
pub use array_op::{ArrayOp, Draw, Product};
pub(crate) use builder::Mark;
pub use builder::{BuildError, BuildErrorKind, Pass, ProgramBuilder, Scan};
pub use cause::Cause;
pub(crate) use ids::StepId;
pub use ids::ValueId;
use labels::Label;
pub use labels::StepInfo;
pub(crate) use labels::{Annotation, Part, StepPart};
pub use link::Collective;
pub(crate) use link::{Link, Role, Routes, Source};
pub(crate) use op::{HostStep, Map, Op, PassNumber, Repeat, Tiles, tile_list};
pub(crate) use packing::{Digit, Packing};
pub(crate) use parts::PartInput;
pub(crate) use passes::Passes;
pub use quartile_base::Site;

use crate::TensorType;

/// A tile program whose names, types and equations have all been checked. It belongs to no device yet.
#[derive(Clone, Debug)]
pub struct Program {
    values: Arc<[Value]>,
    labels: Arc<[Label]>,
    /// Its outputs are the program's, and then the successors of the resident values.
    pub(crate) main: Arc<Block>,
    output_count: usize,
    /// In the order of the inputs.
    pub(crate) residents: Arc<[Resident]>,
    /// Their outputs, in order, are the last of the inputs, which the user does not give.
    pub(crate) set_ups: Vec<SetUp>,
    /// How many chips run it side by side.
    pub(crate) chips: usize,
    /// The indices of the inputs that are in streaming memory, in order.
    pub(crate) streamed: Vec<usize>,
    /// Whether it came from a bare equation, where an input and an output may share a name.
    is_bare: bool,
}

/// An input that stays on its tiles from run to run, with one row of axis 0 on each.
#[derive(Clone, Debug)]
pub(crate) struct Resident {
    /// Its index among the inputs.
    pub input: usize,
    /// `None` for an array, until the compiler has chosen them.
    pub tiles: Option<Tiles>,
    /// For an array that the compiler has cut into rows.
    pub packing: Option<Arc<Packing>>,
    /// What it becomes when a run ends.
    pub next: Option<ValueId>,
}

/// A program that makes resident values from others, whenever those are given anew.
#[derive(Clone, Debug)]
pub(crate) struct SetUp {
    pub program: Program,
    /// The input of the main program that each of its own is.
    pub sources: Vec<usize>,
    /// The one that it was compiled for.
    pub device: crate::Device,
}

impl Resident {
    /// Its rows, for a value as the user gives it.
    pub fn packed<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.packing
            .as_ref()
            .map_or(bytes.into(), |packing| packing.pack(bytes).into())
    }
}

#[derive(Clone, Debug)]
struct Value {
    name: String,
    ty: TensorType,
}

/// Steps that see no values but their own and the block's inputs.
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

impl Program {
    /// The name and type of each input.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, &TensorType)> {
        let inputs = self.main.inputs[..self.given_inputs()].iter().enumerate();
        inputs.map(|(input, &id)| (self.name(id), self.input_type(input)))
    }

    /// How many chips run it side by side. For more than one it takes a [`System`](crate::System).
    pub fn chips(&self) -> usize {
        self.chips
    }

    /// How many of the inputs the user gives.
    pub(crate) fn given_inputs(&self) -> usize {
        self.main.inputs.len()
            - self
                .set_ups
                .iter()
                .map(|set_up| set_up.program.output_count)
                .sum::<usize>()
    }

    pub(crate) fn add_set_up(&mut self, set_up: SetUp) {
        self.set_ups.push(set_up);
    }

    /// As the user gives it, which for a resident array is not as the steps see it.
    pub(crate) fn input_type(&self, input: usize) -> &TensorType {
        self.packing(input)
            .map_or(self.ty(self.main.inputs[input]), |packing| &packing.ty)
    }

    pub(crate) fn packing(&self, input: usize) -> Option<&Packing> {
        let index = self
            .residents
            .binary_search_by_key(&input, |resident| resident.input);
        self.residents[index.ok()?].packing.as_deref()
    }

    /// Whether anything in it is left for the compiler to place.
    pub(crate) fn has_arrays(&self) -> bool {
        let is_array = |label: &Label| matches!(label.op.as_deref(), Some(Op::Array { .. }));
        self.labels.iter().any(is_array)
            || self
                .residents
                .iter()
                .any(|resident| resident.tiles.is_none())
    }

    /// The name and type of each output.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, &TensorType)> {
        self.output_ids()
            .iter()
            .map(|&id| (self.name(id), self.ty(id)))
    }

    /// The names of the inputs that stay on their tiles from run to run.
    pub fn resident_inputs(&self) -> impl Iterator<Item = &str> {
        let given = self
            .residents
            .iter()
            .filter(|resident| resident.input < self.given_inputs());
        given.map(|resident| self.name(self.main.inputs[resident.input]))
    }

    /// This program with other steps, which may use these further values.
    pub(crate) fn rewritten(&self, main: Block, added: Vec<(String, TensorType)>) -> Self {
        let added = added.into_iter().map(|(name, ty)| Value { name, ty });
        let values = self.values.iter().cloned().chain(added).collect();
        Self {
            values,
            main: Arc::new(main),
            ..self.clone()
        }
    }

    /// A rewritten program with the steps of its original again. It still knows the names of all its values.
    pub(crate) fn as_written(&self, original: &Self) -> Self {
        Self {
            main: original.main.clone(),
            ..self.clone()
        }
    }

    pub(crate) fn output_ids(&self) -> &[ValueId] {
        &self.main.outputs[..self.output_count]
    }

    pub(crate) fn resident_bytes(&self) -> u64 {
        let bytes = |resident: &Resident| self.ty(self.main.inputs[resident.input]).bytes() as u64;
        self.residents
            .iter()
            .map(bytes)
            .fold(0, u64::saturating_add)
    }

    /// Every value, those in blocks included.
    pub(crate) fn value_ids(&self) -> impl ExactSizeIterator<Item = ValueId> {
        (0..self.values.len()).map(ValueId::new)
    }

    pub(crate) fn name(&self, value: ValueId) -> &str {
        &self.values[value.index()].name
    }

    pub(crate) fn ty(&self, value: ValueId) -> &TensorType {
        &self.values[value.index()].ty
    }
}
