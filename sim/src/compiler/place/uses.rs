//! What the placer needs to know of each value's uses before it comes to them.

use rustc_hash::FxHashSet;

use super::products::wanted_transposed;
use crate::compiler::ir::{Module, Node, Op, Region, Value, Values, View};

pub struct Uses {
    counts: Vec<u32>,
    /// The value that each is a reshape of, or else itself.
    unshaped: Vec<Option<Value>>,
    /// Whether each is where the user's own steps put it.
    is_hand_placed: Vec<bool>,
    /// The results of products that are used with their rows innermost.
    wanted_transposed: FxHashSet<Value>,
}

/// Whether a node or one in its regions is an array operation.
pub fn needs_placing(node: &Node) -> bool {
    node.any(&|node| node.op.needs_placing())
}

impl Uses {
    pub fn of(module: &Module) -> Self {
        let count = module.values.count();
        let mut uses = Self {
            counts: module.use_counts(),
            unshaped: vec![None; count],
            is_hand_placed: vec![false; count],
            wanted_transposed: FxHashSet::default(),
        };
        for resident in module
            .residents
            .iter()
            .filter(|resident| resident.tiles.is_some())
        {
            uses.is_hand_placed[module.main.inputs[resident.input].index()] = true;
        }
        uses.survey(&module.main, &module.values);
        uses
    }

    fn survey(&mut self, region: &Region, values: &Values) {
        self.wanted_transposed
            .extend(wanted_transposed(&region.nodes, values));
        for node in &region.nodes {
            for inner in &node.regions {
                for (input, &operand) in inner.inputs.iter().zip(&node.operands) {
                    self.is_hand_placed[input.index()] = self.is_hand_placed(operand);
                }
                self.survey(inner, values);
            }
            if let Op::View(View::Reshape(_)) = node.op {
                self.unshaped[node.results[0].index()] = Some(self.unshaped(node.operands[0]));
            }
            let has_arrays = needs_placing(node);
            for (index, result) in node.results.iter().enumerate() {
                self.is_hand_placed[result.index()] = match &node.op {
                    Op::Step(step) => !step.op.arrives(),
                    Op::View(_) | Op::Named(_) => node
                        .operands
                        .iter()
                        .all(|&operand| self.is_hand_placed(operand)),
                    Op::While { .. } => {
                        !has_arrays || self.is_hand_placed(node.regions[1].outputs[index])
                    }
                    Op::Repeat(_) | Op::Switch => {
                        !has_arrays
                            || node
                                .regions
                                .iter()
                                .any(|inner| self.is_hand_placed(inner.outputs[index]))
                    }
                    _ => false,
                };
            }
        }
        for node in region.nodes.iter().rev() {
            if let Op::View(View::Reshape(_) | View::Transpose(_) | View::Bitcast(_)) = node.op {
                let further = self.counts[node.results[0].index()].saturating_sub(1);
                let count = &mut self.counts[node.operands[0].index()];
                *count = count.saturating_add(further);
            }
        }
    }

    /// Whether it has several uses, itself or through views that only reorder it.
    pub fn is_shared(&self, value: Value) -> bool {
        self.counts[value.index()] > 1
    }

    pub fn is_unused(&self, value: Value) -> bool {
        self.counts[value.index()] == 0
    }

    pub fn is_wanted_transposed(&self, product: Value) -> bool {
        self.wanted_transposed.contains(&product)
    }

    pub fn unshaped(&self, value: Value) -> Value {
        self.unshaped[value.index()].unwrap_or(value)
    }

    /// For a result of a loop or a branch: whether the placer should leave it where the region's own steps do.
    pub fn is_hand_placed(&self, value: Value) -> bool {
        self.is_hand_placed[value.index()]
    }

    /// Whether the only use of a value is by the first of these nodes that is not a view, and that is a map.
    pub fn goes_straight_to_map(&self, mut value: Value, later: &[Node]) -> bool {
        for node in later {
            match node.op {
                _ if self.is_shared(value) => break,
                Op::View(View::Reshape(_)) if node.operands[0] == value => value = node.results[0],
                Op::View(_) | Op::Constant(_) => {}
                _ => return matches!(node.op, Op::Map(_)) && node.operands.contains(&value),
            }
        }
        false
    }
}

/// Those of these values that no region of a node uses.
pub fn not_used_inside(node: &Node, values: &[Value]) -> Vec<Value> {
    let mut used = FxHashSet::default();
    for region in &node.regions {
        region.for_each_use(&mut |value| {
            used.insert(value);
        });
    }
    values
        .iter()
        .copied()
        .filter(|value| !used.contains(value))
        .collect()
}
