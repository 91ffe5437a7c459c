//! Takes out of the run what depends only on constants and on resident arrays that it does not update.
//!
//! Such a value becomes a further resident input, which a set-up program makes whenever those arrays are given anew.
//! It is taken out only where it meets data of the run: a result that is steady all through is what was asked for.

mod stacks;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::dead::drop_dead;
use super::ir::{Module, Node, Op, Origin, Region, Resident, Value};
use crate::host::is_fp8;

/// The share of the chip by which resident arrays may grow, while they fill less than half of it.
const GROWTH_SHARE: usize = 16;
/// The share that the results of one set-up program may fill, as it holds them all to its end.
const BATCH_SHARE: usize = 8;

/// The set-up of a module, whose last inputs are the outputs of these, in order.
#[derive(Default)]
pub struct SetUp {
    pub modules: Vec<Module>,
    /// For each, the inputs of the main module that it takes.
    pub sources: Vec<Vec<usize>>,
}

/// For each steady value, the resident inputs that it comes from.
type Steady = FxHashMap<Value, Vec<Value>>;

pub fn take_out(module: &mut Module, chip_bytes: usize) -> SetUp {
    let mut steady = steady_values(module);
    stacks::split_loops(module, &mut steady);
    drop_dead(module);
    let derived = choose(module, &steady, chip_bytes);
    let mut set_up = SetUp::default();
    let mut batch = Vec::new();
    for (number, &value) in derived.iter().enumerate() {
        batch.push(value);
        let bytes: usize = batch
            .iter()
            .map(|&value| module.values.ty(value).bytes())
            .sum();
        if bytes > chip_bytes / BATCH_SHARE || number + 1 == derived.len() {
            set_up.add(module, &steady, &std::mem::take(&mut batch));
        }
    }
    make_inputs(module, &derived);
    set_up
}

fn steady_values(module: &Module) -> Steady {
    let unchanging = module
        .residents
        .iter()
        .filter(|resident| resident.tiles.is_none() && !resident.is_updated);
    let mut steady: Steady = unchanging
        .map(|resident| module.main.inputs[resident.input])
        .map(|input| (input, vec![input]))
        .collect();
    for node in module
        .main
        .nodes
        .iter()
        .filter(|node| node.op.is_pure() && node.op != Op::Placed)
    {
        let sources: Option<Vec<_>> = node
            .operands
            .iter()
            .map(|operand| steady.get(operand))
            .collect();
        if let Some(sources) = sources {
            steady.insert(node.results[0], joined_sources(sources));
        }
    }
    steady
}

fn joined_sources<'s>(lists: impl IntoIterator<Item = &'s Vec<Value>>) -> Vec<Value> {
    let mut sources: Vec<_> = lists.into_iter().flatten().copied().collect();
    sources.sort_unstable();
    sources.dedup();
    sources
}

/// The steady values that are work, and that are worth holding in place of what they come from.
fn worth_holding(module: &Module, steady: &Steady) -> FxHashSet<Value> {
    let ty = |value: Value| module.values.ty(value);
    let (mut worth, mut widened) = (FxHashSet::default(), FxHashSet::default());
    for node in &module.main.nodes {
        let Some(&result) = node
            .results
            .first()
            .filter(|result| steady.contains_key(result))
        else {
            continue;
        };
        // Weights are fp8 to save memory, so they are decoded in each run.
        let is_of_codes = |&operand: &Value| {
            (is_fp8(ty(operand).dtype) || widened.contains(&operand))
                && ty(result).bytes() > ty(operand).elements()
        };
        if node.operands.iter().any(is_of_codes) {
            widened.insert(result);
        // Counting is quicker than any other way to come by those numbers.
        } else if !matches!(node.op, Op::Constant(_) | Op::View(_) | Op::Iota { .. }) {
            worth.insert(result);
        }
    }
    worth
}

/// The values to take out, in order.
fn choose(module: &Module, steady: &Steady, chip_bytes: usize) -> Vec<Value> {
    let bytes = |value: Value| module.values.ty(value).bytes();
    let is_steady = |node: &Node| {
        node.results
            .first()
            .is_some_and(|result| steady.contains_key(result))
    };
    let mut wanted = FxHashSet::default();
    for node in module
        .main
        .nodes
        .iter()
        .filter(|node| !is_steady(node) && !matches!(node.op, Op::Named(_)))
    {
        node.for_each_use(&mut |value| {
            wanted.insert(value);
        });
    }
    let worth = worth_holding(module, steady);
    let mut unspent = unread_sources(module, steady, &wanted, &worth);
    let resident_bytes: usize = module
        .residents
        .iter()
        .map(|resident| bytes(module.main.inputs[resident.input]))
        .sum();
    let mut allowance =
        (chip_bytes / GROWTH_SHARE).min((chip_bytes / 2).saturating_sub(resident_bytes));

    let mut derived = Vec::new();
    for node in module
        .main
        .nodes
        .iter()
        .rev()
        .filter(|node| is_steady(node))
    {
        let result = node.results[0];
        if !wanted.contains(&result) {
            continue;
        }
        let freed: usize = steady[&result]
            .iter()
            .filter(|source| unspent.contains(source))
            .map(|&source| bytes(source))
            .sum();
        match (allowance + freed)
            .checked_sub(bytes(result))
            .filter(|_| worth.contains(&result))
        {
            Some(left) => {
                allowance = left;
                for source in &steady[&result] {
                    unspent.remove(source);
                }
                derived.push(result);
            }
            None => node.for_each_use(&mut |value| {
                wanted.insert(value);
            }),
        }
    }
    derived.reverse();
    derived
}

/// The resident inputs that the run reads only through steady work, and which so need not be on the tiles.
fn unread_sources(
    module: &Module,
    steady: &Steady,
    wanted: &FxHashSet<Value>,
    worth: &FxHashSet<Value>,
) -> FxHashSet<Value> {
    let mut read = wanted.clone();
    let mut asked_for: FxHashSet<_> = module.main.outputs.iter().copied().collect();
    for node in module.main.nodes.iter().rev() {
        let has =
            |values: &FxHashSet<Value>| node.results.iter().any(|result| values.contains(result));
        if has(&read) && !has(worth) {
            read.extend(&node.operands);
        }
        if has(&asked_for)
            && !has(wanted)
            && node
                .results
                .iter()
                .all(|result| steady.contains_key(result) || matches!(node.op, Op::Named(_)))
        {
            asked_for.extend(&node.operands);
        }
    }
    read.extend(asked_for);
    module
        .main
        .inputs
        .iter()
        .copied()
        .filter(|input| steady.contains_key(input) && !read.contains(input))
        .collect()
}

impl SetUp {
    fn add(&mut self, module: &Module, steady: &Steady, outputs: &[Value]) {
        let needed: FxHashSet<_> = outputs.iter().flat_map(|output| &steady[output]).collect();
        let sources: Vec<_> = (0..module.main.inputs.len())
            .filter(|&input| needed.contains(&module.main.inputs[input]))
            .collect();
        let is_steady = |node: &&Node| {
            node.results
                .first()
                .is_some_and(|result| steady.contains_key(result))
        };
        let mut values = module.values.clone();
        let mut main = Region {
            inputs: sources
                .iter()
                .map(|&input| module.main.inputs[input])
                .collect(),
            nodes: module
                .main
                .nodes
                .iter()
                .filter(is_steady)
                .cloned()
                .collect(),
            outputs: Vec::new(),
        };
        for &output in outputs {
            let named = values.add(values.ty(output).clone());
            let op = Op::Named(format!("set_up{output}").into());
            main.nodes.push(Node {
                op,
                operands: vec![output],
                results: vec![named],
                regions: Vec::new(),
                origin: Origin::default(),
            });
            main.outputs.push(named);
        }
        let mut own = Module {
            values,
            main,
            residents: Vec::new(),
        };
        drop_dead(&mut own);
        self.modules.push(own);
        self.sources.push(sources);
    }
}

fn make_inputs(module: &mut Module, derived: &[Value]) {
    let Module {
        values,
        main,
        residents,
    } = module;
    main.nodes.retain(|node| {
        let Some(&result) = node
            .results
            .first()
            .filter(|result| derived.binary_search(result).is_ok())
        else {
            return true;
        };
        let stem = node
            .origin
            .name
            .as_deref()
            .and_then(|name| name.split('%').next())
            .unwrap_or(node.origin.label);
        values.rename(
            result,
            Arc::from(format!("{stem}%set_up{}", result.index())),
        );
        false
    });
    for &value in derived {
        residents.push(Resident {
            input: main.inputs.len(),
            tiles: None,
            packing: None,
            is_updated: false,
        });
        main.inputs.push(value);
    }
}
