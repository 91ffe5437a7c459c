//! Takes out of a loop the work that shrinks a slice of a steady stack, as when a scan over layers rounds their
//! weights. That work gets a loop of its own, whose result is a further steady stack.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Steady, joined_sources};
use crate::compiler::ir::{Module, Node, Op, Region, Repeat, Value, Values};

pub fn split_loops(module: &mut Module, steady: &mut Steady) {
    for mut node in std::mem::take(&mut module.main.nodes) {
        if let Op::Repeat(repeat) = node.op.clone() {
            let work = Work::of(&node, &repeat, steady);
            for value in work.worth_stacking(&node.regions[0], &module.values) {
                let own = work.loop_for(value, &node, &repeat, &mut module.values);
                let mut used = Vec::new();
                own.for_each_use(&mut |value| used.push(value));
                steady.insert(
                    own.results[0],
                    joined_sources(used.iter().filter_map(|value| steady.get(value))),
                );
                let body = &mut node.regions[0];
                body.nodes.retain(|node| node.results != [value]);
                body.inputs.insert(node.operands.len(), value);
                node.operands.push(own.results[0]);
                module.main.nodes.push(own);
            }
        }
        module.main.nodes.push(node);
    }
}

/// What a loop's body does with slices of steady stacks alone.
struct Work {
    nodes: Vec<Node>,
    /// The stack of each such slice.
    stacks: FxHashMap<Value, Value>,
    /// The slices that each of those values comes from.
    slices: Steady,
}

impl Work {
    fn of(node: &Node, repeat: &Repeat, steady: &Steady) -> Self {
        let body = &node.regions[0];
        let pairs = body
            .inputs
            .iter()
            .copied()
            .zip(node.operands.iter().copied())
            .skip(repeat.carried);
        let stacks: FxHashMap<_, _> = pairs
            .filter(|(_, stack)| steady.contains_key(stack))
            .collect();
        let mut slices: Steady = stacks.keys().map(|&slice| (slice, vec![slice])).collect();
        let mut nodes = Vec::new();
        for node in body
            .nodes
            .iter()
            .filter(|node| node.op.is_pure() && node.op != Op::Placed)
        {
            if node
                .operands
                .iter()
                .all(|operand| slices.contains_key(operand) || steady.contains_key(operand))
            {
                let own = joined_sources(
                    node.operands
                        .iter()
                        .filter_map(|operand| slices.get(operand)),
                );
                slices.insert(node.results[0], own);
                nodes.push(node.clone());
            }
        }
        Self {
            nodes,
            stacks,
            slices,
        }
    }

    /// The last values on the way to the rest of the body that are smaller than their slices.
    fn worth_stacking(&self, body: &Region, values: &Values) -> Vec<Value> {
        let mut wanted: FxHashSet<_> = body.outputs.iter().copied().collect();
        let mut chosen = Vec::new();
        for node in body.nodes.iter().rev() {
            if let Some(slices) = node
                .results
                .first()
                .and_then(|result| self.slices.get(result))
            {
                let result = node.results[0];
                if !wanted.contains(&result) {
                    continue;
                }
                let sliced_bytes: usize =
                    slices.iter().map(|&slice| values.ty(slice).bytes()).sum();
                if node.op.needs_placing() && values.ty(result).bytes() < sliced_bytes {
                    chosen.push(result);
                    continue;
                }
            }
            node.for_each_use(&mut |value| {
                wanted.insert(value);
            });
        }
        chosen
    }

    /// A loop that stacks one value.
    fn loop_for(
        &self,
        value: Value,
        original: &Node,
        repeat: &Repeat,
        values: &mut Values,
    ) -> Node {
        let slices = &self.slices[&value];
        let mut needed = FxHashSet::from_iter([value]);
        for node in self.nodes.iter().rev() {
            if needed.contains(&node.results[0]) {
                needed.extend(&node.operands);
            }
        }
        let mut nodes: Vec<_> = self
            .nodes
            .iter()
            .filter(|node| needed.contains(&node.results[0]))
            .cloned()
            .collect();
        let defined = slices
            .iter()
            .copied()
            .chain(nodes.iter().map(|node| node.results[0]));
        let copies: FxHashMap<_, _> = defined
            .map(|old| (old, values.add(values.ty(old).clone())))
            .collect();
        let origin = nodes
            .last()
            .map_or(&original.origin, |node| &node.origin)
            .clone();
        for value in nodes
            .iter_mut()
            .flat_map(|node| node.operands.iter_mut().chain(&mut node.results))
        {
            *value = *copies.get(value).unwrap_or(value);
        }
        Node {
            op: Op::Repeat(Repeat {
                count: repeat.count,
                ..Repeat::default()
            }),
            operands: slices.iter().map(|slice| self.stacks[slice]).collect(),
            results: vec![values.add(values.ty(value).stacked(repeat.count as usize))],
            regions: vec![Region {
                inputs: slices.iter().map(|slice| copies[slice]).collect(),
                nodes,
                outputs: vec![copies[&value]],
            }],
            origin,
        }
    }
}
