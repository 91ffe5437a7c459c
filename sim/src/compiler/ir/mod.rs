//! The compiler's intermediate representation: nodes in regions, where each value is defined once.
//!
//! A region sees every value of the regions around it. Its nodes are in an order in which they can run.

mod check;
mod fused;
mod op;
mod print;
mod ring;
mod view;
mod windowed;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::check::result_types;
pub use self::fused::{Fused, Reduced};
pub use self::op::{Constant, Op, Probe, Product, Repeat, Step};
pub use self::ring::{Groups, Ring, RingWork};
pub use self::view::View;
pub use self::windowed::{Slide, Windowed};
use crate::program::{Packing, Tiles};
use crate::{Site, TensorType};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The user's operation that a node is part of.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    pub site: Site,
    /// Such as `softmax`.
    pub label: &'static str,
    /// What the user calls its result, if anything. The values on the way to that are called after it.
    pub name: Option<Arc<str>>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub operands: Vec<Value>,
    pub results: Vec<Value>,
    /// The body of a `repeat`, the condition and body of a `while`, or the branches of a `switch`.
    pub regions: Vec<Region>,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default)]
pub struct Region {
    pub inputs: Vec<Value>,
    pub nodes: Vec<Node>,
    pub outputs: Vec<Value>,
}

/// The type of each value, and any name that the user knows it by.
#[derive(Clone, Debug, Default)]
pub struct Values {
    types: Vec<TensorType>,
    names: Vec<Option<Arc<str>>>,
    streamed: FxHashSet<Value>,
}

/// A whole program.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub values: Values,
    /// Its outputs are the program's, and then the successors of the resident inputs that have one.
    pub main: Region,
    /// In the order of the inputs.
    pub residents: Vec<Resident>,
}

/// An input that stays on the tiles from run to run.
#[derive(Clone, Debug)]
pub struct Resident {
    /// Its index among the inputs.
    pub input: usize,
    /// `None` for an array, until it has been placed.
    pub tiles: Option<Tiles>,
    pub packing: Option<Arc<Packing>>,
    pub is_updated: bool,
}

impl Values {
    pub fn add(&mut self, ty: TensorType) -> Value {
        self.types.push(ty);
        self.names.push(None);
        Value(self.types.len() as u32 - 1)
    }

    pub fn count(&self) -> usize {
        self.types.len()
    }

    pub fn ty(&self, value: Value) -> &TensorType {
        &self.types[value.index()]
    }

    pub fn types(&self, values: &[Value]) -> Vec<&TensorType> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    /// Whether it lies in streaming memory, in the order of its elements.
    pub fn is_streamed(&self, value: Value) -> bool {
        self.streamed.contains(&value)
    }

    pub fn mark_streamed(&mut self, value: Value) {
        self.streamed.insert(value);
    }

    pub fn name(&self, value: Value) -> Option<&Arc<str>> {
        self.names[value.index()].as_ref()
    }

    pub fn rename(&mut self, value: Value, name: Arc<str>) {
        self.names[value.index()] = Some(name);
    }

    /// A value that has a name keeps it.
    pub fn suggest_name(&mut self, value: Value, name: impl Into<Arc<str>>) {
        self.names[value.index()].get_or_insert_with(|| name.into());
    }
}

impl Node {
    /// Visits each use of a value, in the node or in its regions.
    pub fn for_each_use(&self, visit: &mut impl FnMut(Value)) {
        self.operands.iter().copied().for_each(&mut *visit);
        for region in &self.regions {
            region.for_each_use(visit);
        }
    }

    /// Whether it or a node in its regions passes a test.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        let mut inner = self.regions.iter().flat_map(|region| &region.nodes);
        test(self) || inner.any(|node| node.any(test))
    }
}

impl Region {
    /// For each node, the region's own values that are not used after it.
    pub fn last_uses(&self) -> Vec<Vec<Value>> {
        let mut last = FxHashMap::default();
        last.extend(self.inputs.iter().map(|&input| (input, 0)));
        for (index, node) in self.nodes.iter().enumerate() {
            node.for_each_use(&mut |value| {
                last.entry(value).and_modify(|last| *last = index);
            });
            last.extend(node.results.iter().map(|&result| (result, index)));
        }
        for output in &self.outputs {
            last.remove(output);
        }
        let mut dying = vec![Vec::new(); self.nodes.len().max(1)];
        for (value, index) in last {
            dying[index].push(value);
        }
        dying
    }

    /// Visits each use of a value by a node or as an output.
    pub fn for_each_use(&self, visit: &mut impl FnMut(Value)) {
        for node in &self.nodes {
            node.for_each_use(visit);
        }
        self.outputs.iter().copied().for_each(visit);
    }
}

impl Module {
    /// The program's own outputs, and the successors of the resident inputs.
    pub fn split_outputs(&self) -> (&[Value], &[Value]) {
        let updated = self
            .residents
            .iter()
            .filter(|resident| resident.is_updated)
            .count();
        self.main
            .outputs
            .split_at(self.main.outputs.len() - updated)
    }

    /// How many times each value is used.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.values.count()];
        self.main
            .for_each_use(&mut |value| counts[value.index()] += 1);
        counts
    }
}
