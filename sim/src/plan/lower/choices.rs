//! Lowering `switch`, and the decision that it shares with `while`.
//!
//! Only one branch runs, so each is lowered as if it had the operands to itself. Each leaves its results in the
//! same homes.

use std::cmp::Reverse;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Walk;
use super::fetch::{self, Need, Wanted};
use super::home::{self, Arrival, Home, Homecoming};
use crate::host::element_size;
use crate::plan::actions::{Action, Decision, Switch};
use crate::plan::clock::Clocks;
use crate::plan::costs::{self, WORD};
use crate::plan::error::Planned;
use crate::plan::geometry::view::View;
use crate::plan::homes::Layout;
use crate::plan::rows::{HOST, RowId};
use crate::plan::transfer::{Account, Traffic};
use crate::plan::value::Value;
use crate::program::{Block, Cause, Step, ValueId};

/// Tells every tile one bool or integer. They all run the same sequence of steps, also those with no work in it.
/// A value on the host goes by way of tile 0.
pub(super) fn decide(walk: &mut Walk, value: Value, id: ValueId) -> Planned<Decision> {
    let chip = &mut walk.chip;
    let dtype = walk.program.ty(id).dtype;
    let view = value.view()?;
    let tile = match chip.rows()[view.pieces[0].row as RowId].tile {
        HOST => 0,
        tile => tile,
    };
    let wanted = Wanted {
        tiles: &[tile],
        length: 1,
        size: element_size(dtype),
        need: Need::Readable { alignment: 1 },
    };
    let row = fetch::fetch(chip, &view, id, wanted)?;
    // Nothing may be waiting where the paths part.
    chip.flush();

    let tiles = chip.device.tiles() as u64;
    let cost = costs::exchange(chip.device, 1, tiles);
    let traffic = Traffic {
        sent: WORD,
        received: WORD * (tiles - 1),
        ..Traffic::default()
    };
    let account = Account {
        traffic,
        exchange_cycles: cost.cycles,
        ..Account::new(chip.step, None)
    };
    let place = row.places.iter().next().unwrap_or_default();
    Ok(Decision {
        place,
        dtype,
        account,
        cost,
    })
}

pub(super) fn switch(
    walk: &mut Walk,
    step: &Step,
    branches: &[Block],
    mut operands: Vec<Value>,
) -> Planned<Vec<Value>> {
    let layouts = walk.layouts(step, &operands, &step.outputs)?;
    let index = operands.remove(0);
    let homes = settle_results(walk, step, branches, layouts, &mut operands)?;
    let decision = decide(walk, index, step.inputs[0])?;
    let views = operands
        .into_iter()
        .map(|operand| operand.view())
        .collect::<Planned<Vec<Rc<View>>>>()?;

    let outer_actions = std::mem::take(&mut walk.chip.actions);
    let mut lowered = Vec::new();
    let mut results = Vec::new();
    for branch in branches {
        results.clear();
        let memory = &mut walk.chip.memory;
        let inputs = views
            .iter()
            .map(|view| Value::new(view.clone(), Some(memory.lease_view(view))))
            .collect();
        let first_new_row = walk.chip.rows().next_id();
        let outputs = walk.block(branch, inputs)?;
        walk.chip.begin(step.id);
        let end = Homecoming {
            homes: &homes,
            results: outputs,
            result_ids: &branch.outputs,
            first_new_row,
            cause: Cause::BranchResult,
        };
        results = home::come_home(&mut walk.chip, end)?.values;
        lowered.push(std::mem::take(&mut walk.chip.actions));
    }

    let chip = &mut walk.chip;
    let cycles = |&branch: &usize| {
        let mut clocks = Clocks::new(chip.rows(), chip.device.tiles(), None);
        clocks.advance(&lowered[branch], &mut ());
        Reverse(clocks.latest())
    };
    let costliest = (0..lowered.len()).min_by_key(cycles).unwrap_or(0);
    chip.actions = outer_actions;
    chip.actions.push(Action::Switch(Switch {
        step: step.id,
        decision,
        branches: lowered,
        costliest,
    }));
    Ok(results)
}

/// A home for each result. One that some branch makes of an operand, in place or by leaving it alone, takes over
/// that operand's rows, which `operands` then has.
fn settle_results(
    walk: &mut Walk,
    step: &Step,
    branches: &[Block],
    layouts: Vec<Layout>,
    operands: &mut [Value],
) -> Planned<Vec<Home>> {
    let origins: Vec<_> = branches.iter().map(origins).collect();
    let mut taken = FxHashSet::default();
    let mut homes = Vec::new();
    for (result, (layout, &inner_id)) in layouts.into_iter().zip(&step.outputs).enumerate() {
        let chip = &mut walk.chip;
        let mut inherited = None;
        for operand in origins.iter().filter_map(|origins| origins[result]) {
            let own_layout = Layout::like(&*operands[operand].view()?, |row| {
                chip.rows().list[row].tile
            });
            if own_layout == layout && !operands[operand].is_shared() && taken.insert(operand) {
                inherited = Some(operand);
                break;
            }
        }
        homes.push(match inherited {
            Some(operand) => {
                let value = std::mem::take(&mut operands[operand]);
                let arrival = Arrival {
                    layout,
                    value,
                    id: step.inputs[1 + operand],
                    inner_id,
                };
                let (mut homes, mut values) =
                    home::move_in(chip, walk.program, vec![arrival], Cause::BranchResult)?;
                operands[operand] = values.swap_remove(0);
                homes.swap_remove(0)
            }
            None => {
                Home::empty(
                    chip,
                    layout,
                    inner_id,
                    element_size(walk.program.ty(inner_id).dtype),
                )?
                .0
            }
        });
    }
    Ok(homes)
}

/// For each output of a branch, the index of the input that it is, perhaps after updates in place.
fn origins(branch: &Block) -> Vec<Option<usize>> {
    let mut origins: FxHashMap<_, _> = branch.inputs.iter().copied().zip(0..).collect();
    for step in &branch.steps {
        for (operand, &result) in step
            .inputs
            .iter()
            .zip(&step.outputs)
            .take(step.op.updated_in_place())
        {
            if let Some(&origin) = origins.get(operand) {
                origins.insert(result, origin);
            }
        }
    }
    branch
        .outputs
        .iter()
        .map(|output| origins.get(output).copied())
        .collect()
}
