//! Building a module, which simplifies it on the way.
//!
//! A pure node that equals an earlier one is not added again, and one that does not change within a loop is put before
//! the loop. [`views`] merges views, and [`maps`] works out what is constant.

mod constants;
mod maps;
mod views;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::maps::index_in;
use super::ir::{self, Module, Node, Op, Origin, Region, Resident, Value, Values};
use crate::{DataType, Result, TensorType};

/// How a pure node made a value.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    pub op: Op,
    pub operands: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionKind {
    /// Work that does not change from pass to pass may leave it.
    Loop,
    /// It may not run at all, so work stays in it.
    Branch,
}

/// Tells a region from every other, past and present.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct RegionId {
    depth: usize,
    serial: usize,
}

struct OpenRegion {
    id: RegionId,
    kind: RegionKind,
    region: Region,
}

#[must_use]
pub struct Suspended(Vec<OpenRegion>);

pub struct Builder {
    pub values: Values,
    /// That of the next node.
    pub origin: Origin,
    /// Outermost first. The main region is always there.
    open: Vec<OpenRegion>,
    regions_opened: usize,
    owners: Vec<RegionId>,
    definitions: Vec<Option<Rc<Definition>>>,
    known: FxHashMap<Rc<Definition>, Value>,
    steady: FxHashSet<Value>,
    /// What is taken out of a loop stays in memory for all of it. This bounds that, for each outermost loop.
    hoisting_bytes: usize,
    hoisted_bytes: usize,
}

impl Builder {
    pub fn new(hoisting_bytes: usize) -> Self {
        let main = OpenRegion {
            id: RegionId::default(),
            kind: RegionKind::Branch,
            region: Region::default(),
        };
        Self {
            values: Values::default(),
            origin: Origin::default(),
            open: vec![main],
            regions_opened: 0,
            owners: Vec::new(),
            definitions: Vec::new(),
            known: FxHashMap::default(),
            steady: FxHashSet::default(),
            hoisting_bytes,
            hoisted_bytes: 0,
        }
    }

    pub fn finish(
        mut self,
        inputs: Vec<Value>,
        outputs: Vec<Value>,
        residents: Vec<Resident>,
    ) -> Module {
        Module {
            main: self.close(inputs, outputs),
            values: self.values,
            residents,
        }
    }

    pub fn ty(&self, value: Value) -> &TensorType {
        self.values.ty(value)
    }

    pub fn shape(&self, value: Value) -> Vec<usize> {
        self.ty(value).shape.clone()
    }

    pub fn dtype(&self, value: Value) -> DataType {
        self.ty(value).dtype
    }

    pub fn elements(&self, value: Value) -> usize {
        self.ty(value).elements()
    }

    pub fn definition(&self, value: Value) -> Option<Rc<Definition>> {
        self.definitions[value.index()].clone()
    }

    /// Whether a value is the same in every run, as a weight is.
    pub fn is_steady(&self, value: Value) -> bool {
        self.steady.contains(&value)
    }

    /// Says so of an input. What is made from such values and from constants is steady too.
    pub fn mark_steady(&mut self, input: Value) {
        self.steady.insert(input);
    }

    /// The number of regions around the current one.
    pub fn depth(&self) -> usize {
        self.open.len() - 1
    }

    pub fn depth_of(&self, value: Value) -> usize {
        self.owners[value.index()].depth
    }

    pub fn is_in_scope(&self, value: Value) -> bool {
        let owner = self.owners[value.index()];
        self.open
            .get(owner.depth)
            .is_some_and(|open| open.id == owner)
    }

    /// That of the innermost region that is not a loop's. Work cannot leave it.
    pub fn depth_of_branch(&self) -> usize {
        self.open
            .iter()
            .rposition(|open| open.kind == RegionKind::Branch)
            .unwrap_or(0)
    }

    pub fn open(&mut self, kind: RegionKind) {
        if self.depth() == 0 {
            self.hoisted_bytes = 0;
        }
        self.regions_opened += 1;
        let id = RegionId {
            depth: self.open.len(),
            serial: self.regions_opened,
        };
        self.open.push(OpenRegion {
            id,
            kind,
            region: Region::default(),
        });
    }

    pub fn close(&mut self, inputs: Vec<Value>, outputs: Vec<Value>) -> Region {
        let nodes = self.open.pop().map_or(Vec::new(), |open| open.region.nodes);
        Region {
            inputs,
            nodes,
            outputs,
        }
    }

    /// A value that is to be an input of the open region at this depth.
    pub fn input_at(&mut self, depth: usize, ty: TensorType) -> Value {
        self.owners.push(self.open[depth].id);
        self.definitions.push(None);
        self.values.add(ty)
    }

    pub fn input(&mut self, ty: TensorType) -> Value {
        self.input_at(self.depth(), ty)
    }

    /// Adds a node as it is, at the end of the open region at this depth.
    fn push_at(
        &mut self,
        depth: usize,
        op: Op,
        operands: &[Value],
        regions: Vec<Region>,
    ) -> Result<Vec<Value>> {
        let types = ir::result_types(&self.values, &op, operands, &regions)?;
        types.iter().try_for_each(TensorType::check)?;
        let results: Vec<_> = types
            .into_iter()
            .map(|ty| self.input_at(depth, ty))
            .collect();
        let node = Node {
            op,
            operands: operands.into(),
            results: results.clone(),
            regions,
            origin: self.origin.clone(),
        };
        self.open[depth].region.nodes.push(node);
        Ok(results)
    }

    pub fn push(&mut self, op: Op, operands: &[Value], regions: Vec<Region>) -> Result<Vec<Value>> {
        self.push_at(self.depth(), op, operands, regions)
    }

    /// Leaves the regions that are deeper than this, so that nodes go before the ones that they belong to.
    pub fn step_out(&mut self, depth: usize) -> Suspended {
        Suspended(self.open.split_off(depth + 1))
    }

    pub fn step_in(&mut self, Suspended(regions): Suspended) {
        self.open.extend(regions);
    }

    /// The result of a [pure](Op::is_pure) operation.
    pub fn pure(&mut self, op: Op, operands: &[Value]) -> Result<Value> {
        let definition = Rc::new(Definition {
            op,
            operands: operands.into(),
        });
        if let Some(&value) = self
            .known
            .get(&definition)
            .filter(|&&value| self.is_in_scope(value))
        {
            return Ok(value);
        }
        let depth = self.outermost_depth(&definition)?;
        let value = self.push_at(depth, definition.op.clone(), operands, Vec::new())?[0];
        self.definitions[value.index()] = Some(definition.clone());
        if matches!(definition.op, Op::View(ir::View::Reshape(_)))
            && self.values.is_streamed(operands[0])
        {
            self.values.mark_streamed(value);
        }
        self.known.insert(definition, value);
        if operands.iter().all(|&operand| self.is_steady(operand)) {
            self.steady.insert(value);
        }
        Ok(value)
    }

    /// The outermost region that a pure node may go in.
    fn outermost_depth(&mut self, Definition { op, operands }: &Definition) -> Result<usize> {
        let of_operands = operands
            .iter()
            .map(|&operand| self.depth_of(operand))
            .max()
            .unwrap_or(0);
        if !op.needs_placing() {
            return Ok(of_operands);
        }
        let depth = of_operands.max(self.depth_of_branch());
        if depth < self.depth() {
            let bytes = op.result_types(&self.values.types(operands))?[0].bytes();
            if self.hoisted_bytes.saturating_add(bytes) > self.hoisting_bytes {
                return Ok(self.depth());
            }
            self.hoisted_bytes += bytes;
        }
        Ok(depth)
    }
}

#[cfg(test)]
mod tests;
