//! Fusion: a chain of elementwise operations becomes one map, with the reduction that it ends in and what follows that.
//!
//! Nodes are visited from last to first. One joins a group if it is of the group's size and nothing else uses its
//! result, so no work is done twice and each operation still rounds. Only what costs nothing may join several.

mod emit;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::build::index_in;
use super::ir::{Fused, Module, Node, Op, Region, Value, Values, View};
use super::shapes::{elements, reshaped_operand};
use crate::host::element_size;
use crate::vertex::builtin::map::{ElementOp, Expression};
use crate::vertex::{BinaryOp, UnaryOp};
use crate::{DataType, Result};

/// Enough for a stencil of 3 × 3 × 3, and well within the fields of an equation.
const MOST_INPUTS: usize = 32;
/// A group's inputs are all in memory at once. It may always have so many.
const USUAL_INPUTS: usize = 3;
/// More may fill this share of the chip.
const INPUT_SHARE: usize = 16;
/// So many terms on single numbers take about as long as to start a vertex.
const SHORT_TERMS: usize = 48;

/// Nodes that become one map. Each list of them is from last to first.
struct Fusion {
    /// Those of the map's domain, with any reduction first.
    members: Vec<usize>,
    /// Those that work on the totals of the reduction.
    finish: Vec<usize>,
    domain: Vec<usize>,
    /// The values that the members take from outside.
    inputs: Vec<Value>,
    terms: usize,
}

#[derive(Default)]
struct Users {
    groups: Vec<usize>,
    has_others: bool,
}

struct Grouping<'r> {
    values: &'r Values,
    nodes: &'r [Node],
    most_input_bytes: usize,
    /// For each slice, the value that it is of.
    windows: FxHashMap<Value, Value>,
    groups: Vec<Fusion>,
    users: FxHashMap<Value, Users>,
    /// Whether each node is only part of groups.
    is_absorbed: Vec<bool>,
}

pub fn fuse(module: &mut Module, chip_bytes: usize) -> Result<()> {
    let most_input_bytes = chip_bytes / INPUT_SHARE;
    fuse_region(&mut module.main, &mut module.values, most_input_bytes)
}

fn fuse_region(region: &mut Region, values: &mut Values, most_input_bytes: usize) -> Result<()> {
    for inner in region.nodes.iter_mut().flat_map(|node| &mut node.regions) {
        fuse_region(inner, values, most_input_bytes)?;
    }
    let mut grouping = Grouping {
        values,
        nodes: &region.nodes,
        most_input_bytes,
        windows: region
            .nodes
            .iter()
            .filter(|node| matches!(node.op, Op::View(View::Slice { .. })))
            .map(|node| (node.results[0], node.operands[0]))
            .collect(),
        groups: Vec::new(),
        users: FxHashMap::default(),
        is_absorbed: vec![false; region.nodes.len()],
    };
    region
        .outputs
        .iter()
        .for_each(|&output| grouping.use_outside(output));
    (0..region.nodes.len())
        .rev()
        .for_each(|index| grouping.visit(index));
    let Grouping {
        groups,
        is_absorbed,
        ..
    } = grouping;

    let mut fused = FxHashMap::default();
    for group in groups
        .iter()
        .filter(|group| group.members.len() + group.finish.len() > 1)
    {
        let last = *group.finish.first().unwrap_or(&group.members[0]);
        fused.insert(last, emit::nodes(group, &region.nodes, values)?);
    }
    for (index, node) in std::mem::take(&mut region.nodes).into_iter().enumerate() {
        match fused.remove(&index) {
            Some(nodes) => region.nodes.extend(nodes),
            None if is_absorbed[index] => {}
            None => region.nodes.push(node),
        }
    }
    ask_for_peaks(region);
    Ok(())
}

/// Has each map whose peak is wanted find that while its results are still in registers.
fn ask_for_peaks(region: &mut Region) {
    let mut wanted = FxHashSet::<Value>::default();
    for node in region.nodes.iter_mut().rev() {
        let is_wanted = node.results.iter().any(|result| wanted.contains(result));
        match &mut node.op {
            Op::Map(fused) if fused.is_peak() => wanted.extend(node.operands.first()),
            Op::View(View::Reshape(_)) if is_wanted => wanted.extend(node.operands.first()),
            Op::Map(fused) if is_wanted && fused.reduced.is_none() => {
                Arc::make_mut(fused).gives_peak = true
            }
            _ => {}
        }
    }
}

/// Whether a node gives the same values at no cost, so that each group that uses it may have its own.
fn is_free(node: &Node, values: &Values) -> bool {
    match &node.op {
        Op::View(View::Reshape(_)) => true,
        Op::View(View::Bitcast(dtype)) => element_size(*dtype) == 4,
        // To read the narrow type and widen it takes no longer than to read the wide one.
        Op::Map(fused) => {
            let is_widening = |op| {
                matches!(
                    op,
                    ElementOp::Cast(DataType::Float32 | DataType::Int32 | DataType::Uint32)
                )
            };
            let is_narrow = |&operand: &Value| element_size(values.ty(operand).dtype) < 4;
            fused.reduced.is_none()
                && fused.body.operations().all(is_widening)
                && node.operands.iter().all(is_narrow)
        }
        _ => false,
    }
}

fn terms_of(node: &Node) -> usize {
    match &node.op {
        Op::Map(fused) => fused.body.terms().len(),
        _ => 2,
    }
}

impl Grouping<'_> {
    fn use_outside(&mut self, value: Value) {
        self.users.entry(value).or_default().has_others = true;
    }

    fn visit(&mut self, index: usize) {
        let node = &self.nodes[index];
        let users = node
            .results
            .first()
            .and_then(|result| self.users.remove(result))
            .unwrap_or_default();
        let only_group = users
            .groups
            .first()
            .copied()
            .filter(|_| users.groups.len() == 1 && !users.has_others);
        self.is_absorbed[index] = match (&node.op, only_group) {
            (Op::Map(fused), Some(group)) if fused.reduced.is_some() => {
                self.finish_with(group, index, fused)
            }
            (Op::Map(_), Some(group)) => self.join(group, index),
            _ if is_free(node, self.values) || self.is_worth_repeating(node, &users) => {
                let joined = users
                    .groups
                    .iter()
                    .filter(|&&group| self.join(group, index))
                    .count();
                joined == users.groups.len() && !users.has_others
            }
            _ => false,
        };
        match &node.op {
            _ if self.is_absorbed[index] => {}
            Op::Map(fused) => {
                let group = Fusion {
                    members: Vec::new(),
                    finish: Vec::new(),
                    domain: fused.domain.clone(),
                    inputs: Vec::new(),
                    terms: 0,
                };
                self.groups.push(group);
                self.add(self.groups.len() - 1, index);
            }
            _ => node.for_each_use(&mut |value| self.use_outside(value)),
        }
    }

    /// Whether it is a step of arithmetic on one integer, such as the exponent of a scale, for groups that are still
    /// short. To do that in each takes less time than to start a vertex for it.
    fn is_worth_repeating(&self, node: &Node, users: &Users) -> bool {
        use BinaryOp::{Add, Max, Min, Sub};
        let Op::Map(fused) = &node.op else {
            return false;
        };
        let is_quick = |op| {
            matches!(
                op,
                ElementOp::Binary(Add | Sub | Min | Max) | ElementOp::Unary(UnaryOp::Neg)
            )
        };
        elements(&fused.domain) == 1
            && self.values.ty(node.results[0]).dtype == DataType::Int32
            && fused.body.operations().all(is_quick)
            && !users.has_others
            && users
                .groups
                .iter()
                .map(|&group| &self.groups[group])
                .all(|group| elements(&group.domain) == 1 && group.terms < SHORT_TERMS)
    }

    fn add(&mut self, group: usize, index: usize) {
        let node = &self.nodes[index];
        let inputs = self.inputs_with(group, node);
        let joined = &mut self.groups[group];
        joined.members.push(index);
        joined.terms += terms_of(node);
        joined.inputs = inputs;
        for &operand in &node.operands {
            index_in(&mut self.users.entry(operand).or_default().groups, group);
        }
    }

    fn inputs_with(&self, group: usize, node: &Node) -> Vec<Value> {
        let mut inputs = self.groups[group].inputs.clone();
        inputs.retain(|input| !node.results.contains(input));
        for &operand in &node.operands {
            index_in(&mut inputs, operand);
        }
        inputs
    }

    /// Adds an elementwise node or a view to a group, if it may be.
    fn join(&mut self, group: usize, index: usize) -> bool {
        let node = &self.nodes[index];
        let Fusion {
            domain,
            terms,
            inputs,
            ..
        } = &self.groups[group];
        let result = self.values.ty(node.results[0]);
        let follows = |&operand: &Value| {
            reshaped_operand(self.values.ty(operand).shape(), result.shape(), domain).is_some()
        };
        let is_alike = result.elements() == elements(domain)
            && (!matches!(node.op, Op::Map(_)) || node.operands.iter().all(follows));

        let new_inputs = self.inputs_with(group, node);
        let mut in_memory = Vec::new();
        for input in &new_inputs {
            index_in(&mut in_memory, *self.windows.get(input).unwrap_or(input));
        }
        let bytes: Vec<_> = in_memory
            .iter()
            .map(|&input| self.values.ty(input).bytes())
            .collect();
        let allowed_bytes = self
            .most_input_bytes
            .max(USUAL_INPUTS * bytes.iter().max().unwrap_or(&0));
        let has_room = new_inputs.len() <= inputs.len()
            || new_inputs.len() <= MOST_INPUTS && bytes.iter().sum::<usize>() <= allowed_bytes;
        let joins = is_alike && has_room && terms + terms_of(node) <= Expression::MOST_TERMS;
        if joins {
            self.add(group, index);
        }
        joins
    }

    /// Makes a group that works on nothing but the totals of a reduction the finish of that.
    fn finish_with(&mut self, group: usize, index: usize, fused: &Fused) -> bool {
        let later = &mut self.groups[group];
        let reduces = |&member: &usize| matches!(&self.nodes[member].op, Op::Map(fused) if fused.reduced.is_some());
        let is_finish = later.inputs.len() == 1
            && !later.members.iter().any(reduces)
            && elements(&later.domain) == elements(&fused.result_shape());
        if is_finish {
            let finish = std::mem::take(&mut later.members);
            *later = Fusion {
                members: Vec::new(),
                finish,
                domain: fused.domain.clone(),
                inputs: Vec::new(),
                terms: 0,
            };
            self.add(group, index);
        }
        is_finish
    }
}
