//! Drops the nodes, and the values of loops and branches, that nothing needs.

use super::ir::{Module, Node, Op, Region, Value};

/// Which values each value needs, and those that are needed whatever else is.
struct Needs {
    of: Vec<Vec<Value>>,
    roots: Vec<Value>,
}

pub fn drop_dead(module: &mut Module) {
    let mut needs = Needs {
        of: vec![Vec::new(); module.values.count()],
        roots: module.main.outputs.clone(),
    };
    needs.region(&module.main);
    prune(&mut module.main, &needs.live());
}

/// Whether a node stays whole, whether or not its results are used.
fn has_effect(node: &Node) -> bool {
    node.any(&|node| {
        matches!(
            node.op,
            Op::Step(_) | Op::Ring(_) | Op::Named(_) | Op::Probe(_)
        )
    })
}

fn carried(node: &Node) -> usize {
    match &node.op {
        Op::Repeat(repeat) => repeat.carried,
        Op::While { .. } => node.operands.len(),
        _ => 0,
    }
}

impl Needs {
    fn add(&mut self, value: Value, needed: impl IntoIterator<Item = Value>) {
        self.of[value.index()].extend(needed);
    }

    fn region(&mut self, region: &Region) {
        for node in &region.nodes {
            if has_effect(node) {
                self.roots.extend(node.operands.iter().chain(&node.results));
                self.roots.extend(
                    node.regions
                        .iter()
                        .flat_map(|inner| inner.inputs.iter().chain(&inner.outputs)),
                );
            } else if node.regions.is_empty() {
                self.add(node.results[0], node.operands.iter().copied());
            } else {
                self.through_regions(node);
            }
            node.regions.iter().for_each(|inner| self.region(inner));
        }
    }

    fn through_regions(&mut self, node: &Node) {
        let (deciders, givers) = match node.op {
            Op::While { .. } => (&node.regions[0].outputs[..], &node.regions[1..]),
            Op::Switch => (&node.operands[..], &node.regions[..]),
            _ => (&[][..], &node.regions[..]),
        };
        for (index, &result) in node.results.iter().enumerate() {
            self.add(
                result,
                deciders
                    .iter()
                    .copied()
                    .chain(givers.iter().map(|region| region.outputs[index])),
            );
        }
        for region in &node.regions {
            for (index, (&input, &operand)) in region.inputs.iter().zip(&node.operands).enumerate()
            {
                self.add(input, [operand]);
                // A carried value stays or goes as a whole.
                if index < carried(node) {
                    self.add(input, [node.results[index]]);
                    self.add(node.results[index], [input]);
                }
            }
        }
    }

    fn live(mut self) -> Vec<bool> {
        let mut is_live = vec![false; self.of.len()];
        while let Some(value) = self.roots.pop() {
            is_live[value.index()] = true;
            self.roots.append(&mut self.of[value.index()]);
        }
        is_live
    }
}

/// Keeps the values for which the one at the same index of `guides` is live, and any after those.
fn keep_like(values: &mut Vec<Value>, guides: &[Value], is_live: &[bool]) {
    let mut guides = guides.iter();
    values.retain(|_| guides.next().is_none_or(|guide| is_live[guide.index()]));
}

fn prune(region: &mut Region, is_live: &[bool]) {
    region.nodes.retain(|node| {
        node.results.iter().any(|result| is_live[result.index()]) || has_effect(node)
    });
    for node in region
        .nodes
        .iter_mut()
        .filter(|node| !node.regions.is_empty())
    {
        let results = node.results.clone();
        let inputs: Vec<_> = node.regions[0]
            .inputs
            .iter()
            .copied()
            .take(node.operands.len())
            .collect();
        if let Op::Repeat(repeat) = &mut node.op {
            repeat.carried = results[..repeat.carried]
                .iter()
                .filter(|result| is_live[result.index()])
                .count();
        }
        keep_like(&mut node.results, &results, is_live);
        keep_like(&mut node.operands, &inputs, is_live);
        let has_condition = matches!(node.op, Op::While { .. });
        for (index, inner) in node.regions.iter_mut().enumerate() {
            keep_like(&mut inner.inputs, &inputs, is_live);
            if !(has_condition && index == 0) {
                keep_like(&mut inner.outputs, &results, is_live);
            }
            prune(inner, is_live);
        }
    }
}
