//! Which chip holds each of a spread program's weights.
//!
//! The weights go to the chips in the order of their first uses, in about equal shares. Each cut between two shares is
//! where the fewest bytes are alive.

use rustc_hash::FxHashMap;

use crate::program::{ArrayOp, Op, Program, ValueId};

/// A smaller constant is simply on each chip that needs it.
const LEAST_WEIGHT_BYTES: usize = 4096;
/// A cut may be this part of a share away from where the shares would be equal.
const TOLERANCE: f64 = 0.1;

pub(super) struct Owners {
    /// The chip of each weight.
    pub of: FxHashMap<ValueId, usize>,
    /// For each step up to the last that is the first to use a weight: the chip whose layers it is among.
    pub stages: Vec<usize>,
}

/// Weights that must be on one chip, and the first step that uses any.
struct Family {
    members: Vec<ValueId>,
    bytes: usize,
    first_use: usize,
}

/// The resident inputs and the large constants. With none of either, the other inputs.
fn weights(program: &Program) -> Vec<ValueId> {
    let residents = program
        .residents
        .iter()
        .map(|resident| program.main.inputs[resident.input]);
    let constants = program
        .main
        .steps
        .iter()
        .filter(|step| matches!(*step.op, Op::Constant(_)))
        .map(|step| step.outputs[0]);
    let is_large = |&value: &ValueId| program.ty(value).bytes() >= LEAST_WEIGHT_BYTES;
    let held: Vec<_> = residents.chain(constants.filter(is_large)).collect();
    if held.is_empty() {
        program
            .main
            .inputs
            .iter()
            .copied()
            .filter(is_large)
            .collect()
    } else {
        held
    }
}

/// Updated values that meet elementwise are one family, as a weight and its optimiser's moments are.
fn families(program: &Program) -> Vec<Family> {
    let mut leaders: Vec<_> = program.value_ids().collect();
    let leader = |leaders: &mut Vec<ValueId>, mut value: ValueId| {
        while leaders[value.index()] != value {
            leaders[value.index()] = leaders[leaders[value.index()].index()];
            value = leaders[value.index()];
        }
        value
    };
    let mut first_uses = FxHashMap::default();
    for (index, step) in program.main.steps.iter().enumerate() {
        let is_elementwise = matches!(
            *step.op,
            Op::Array {
                op: ArrayOp::Unary { .. } | ArrayOp::Binary { .. } | ArrayOp::Cast { .. },
                ..
            }
        );
        for &operand in &step.inputs {
            first_uses.entry(operand).or_insert(index);
            if is_elementwise
                && program.ty(operand).elements() == program.ty(step.outputs[0]).elements()
            {
                let (own, result) = (
                    leader(&mut leaders, operand),
                    leader(&mut leaders, step.outputs[0]),
                );
                leaders[own.index()] = result;
            }
        }
    }
    let updated: Vec<_> = program
        .residents
        .iter()
        .filter(|resident| resident.next.is_some())
        .map(|resident| program.main.inputs[resident.input])
        .collect();
    let mut families = indexmap::IndexMap::<_, Family>::new();
    for weight in weights(program) {
        let is_updated = updated.binary_search(&weight).is_ok();
        let key = (
            is_updated,
            if is_updated {
                leader(&mut leaders, weight)
            } else {
                weight
            },
        );
        let family = families.entry(key).or_insert(Family {
            members: Vec::new(),
            bytes: 0,
            first_use: usize::MAX,
        });
        family.members.push(weight);
        family.bytes += program.ty(weight).bytes();
        family.first_use = family
            .first_use
            .min(first_uses.get(&weight).copied().unwrap_or(0));
    }
    let mut families: Vec<_> = families.into_values().collect();
    families.sort_by_key(|family| family.first_use);
    families
}

/// For each step, the bytes of the earlier results that it or a later step uses.
fn live_bytes(program: &Program) -> Vec<usize> {
    let steps = &program.main.steps;
    let last_uses: FxHashMap<_, _> = steps
        .iter()
        .enumerate()
        .flat_map(|(index, step)| step.inputs.iter().map(move |&value| (value, index)))
        .collect();
    let (mut ending, mut live, mut all) = (vec![0; steps.len()], 0, Vec::new());
    for (index, step) in steps.iter().enumerate() {
        all.push(live);
        live -= ending[index];
        for result in step.outputs.iter().filter(|_| !step.inputs.is_empty()) {
            if let Some(&last) = last_uses.get(result) {
                live += program.ty(*result).bytes();
                ending[last] += program.ty(*result).bytes();
            }
        }
    }
    all
}

pub(super) fn owners(program: &Program, chips: usize) -> Owners {
    let (families, live) = (families(program), live_bytes(program));
    let mut before = vec![0];
    families
        .iter()
        .for_each(|family| before.push(before[before.len() - 1] + family.bytes));
    let share = before[families.len()] as f64 / chips as f64;
    // The quietest step at which a family could be the first of its chip, with the bytes that are alive there.
    let quietest = |family: usize| {
        let last = families[family].first_use;
        (last.min(families[family - 1].first_use + 1)..=last)
            .map(|step| (live.get(step).copied().unwrap_or(0), step))
            .min()
            .unwrap_or_default()
    };
    let mut owners = Owners {
        of: FxHashMap::default(),
        stages: Vec::new(),
    };
    let mut first = 0;
    for chip in 0..chips {
        let off = |family: usize| {
            ((before[family] as f64 - (chip + 1) as f64 * share).abs() - TOLERANCE * share).max(0.0)
                as usize
        };
        let cuts = (first + 1..families.len()).filter(|_| chip + 1 < chips);
        let cut = cuts.min_by_key(|&family| {
            (
                off(family),
                quietest(family).0,
                before[family].abs_diff(((chip + 1) as f64 * share) as usize),
            )
        });
        let end = cut.unwrap_or(families.len());
        owners.of.extend(
            families[first..end]
                .iter()
                .flat_map(|family| &family.members)
                .map(|&weight| (weight, chip)),
        );
        let last_step = cut.map_or(
            families.last().map_or(0, |family| family.first_use),
            |family| quietest(family).1,
        );
        owners
            .stages
            .resize(last_step.max(owners.stages.len()), chip);
        first = end;
    }
    owners
}
