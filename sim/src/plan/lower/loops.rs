//! Lowering loops. Each carried value has a home, which every pass reads and leaves its result in.

use super::Walk;
use super::chip::Chip;
use super::choices;
use super::home::{self, Arrival, Home, Homecoming};
use super::stacks::{self, Stacked};
use crate::plan::actions::{Action, Loop, While};
use crate::plan::costs::{self, FREE};
use crate::plan::error::Planned;
use crate::plan::homes::Layout;
use crate::plan::rows::RowId;
use crate::plan::transfer::Account;
use crate::plan::value::Value;
use crate::program::{Block, Cause, Passes, Repeat, Step};

pub(super) fn repeat(
    walk: &mut Walk,
    step: &Step,
    repeat: &Repeat,
    mut operands: Vec<Value>,
) -> Planned<Vec<Value>> {
    let Repeat {
        count,
        carried,
        ref body,
        ..
    } = *repeat;
    if count == 0 {
        operands.truncate(carried);
        operands.resize(step.outputs.len(), Value::default());
        return Ok(operands);
    }
    let wanted = [&body.inputs[..repeat.slices().end], repeat.stacked()].concat();
    let mut layouts = walk.layouts(step, &operands, &wanted)?;
    // These keep their leases to the end, so no pass can change them.
    let fixed = operands.split_off(repeat.slices().end);
    let stacks = Stacks::new(
        walk,
        step,
        repeat,
        operands.split_off(carried),
        layouts.split_off(carried),
    )?;
    let (homes, mut inputs) = enter(walk, step, body, layouts, operands)?;

    let outer_actions = std::mem::take(&mut walk.chip.actions);
    let first_new_row = walk.chip.rows().next_id();
    walk.values.expect(body);
    for stack in &stacks.sliced {
        inputs.push(stack.take(&mut walk.chip)?);
    }
    if let Some(number) = &repeat.pass_number {
        let value = stacks::pass_number(&mut walk.chip, number)?;
        walk.define(&[number.value], vec![value])?;
    }
    inputs.extend(fixed.iter().cloned());
    walk.define(&body.inputs, inputs)?;
    let mut results = walk.steps(body)?;

    walk.chip.begin(step.id);
    for (stack, result) in stacks.stacked.iter().zip(results.split_off(carried)) {
        stack.put(&mut walk.chip, &result)?;
    }
    let mut values = carry(walk, step, body, &homes, results, first_new_row)?;
    close(&mut walk.chip, repeat, outer_actions);
    for stack in stacks.stacked {
        values.push(stack.finish(&mut walk.chip)?);
    }
    Ok(values)
}

struct Stacks<'p> {
    sliced: Vec<Stacked<'p>>,
    stacked: Vec<Stacked<'p>>,
}

impl<'p> Stacks<'p> {
    /// `layouts` are those of the slices of `operands`, and then those of the results to stack.
    fn new(
        walk: &mut Walk,
        step: &Step,
        repeat: &'p Repeat,
        operands: Vec<Value>,
        layouts: Vec<Layout>,
    ) -> Planned<Self> {
        let chip = &mut walk.chip;
        let program = walk.program;
        let mut layouts = layouts.into_iter();
        let mut stacks = Self {
            sliced: Vec::new(),
            stacked: Vec::new(),
        };
        for ((index, value), layout) in repeat.slices().zip(operands).zip(layouts.by_ref()) {
            let operand = (&value, step.inputs[index]);
            stacks.sliced.push(Stacked::of_operand(
                chip,
                program,
                repeat,
                operand,
                repeat.body.inputs[index],
                layout,
            )?);
        }
        let results = step.outputs[repeat.carried..].iter().zip(repeat.stacked());
        for ((&id, &slice), layout) in results.zip(layouts) {
            stacks.stacked.push(Stacked::of_result(
                chip, program, repeat, id, slice, layout,
            )?);
        }
        Ok(stacks)
    }
}

pub(super) fn repeat_while(
    walk: &mut Walk,
    step: &Step,
    [condition, body]: &[Block; 2],
    passes: Passes,
    mut operands: Vec<Value>,
) -> Planned<Vec<Value>> {
    let carried = body.outputs.len();
    let layouts = walk.layouts(step, &operands, &body.inputs[..carried])?;
    let fixed = operands.split_off(carried);
    let (homes, mut inputs) = enter(walk, step, body, layouts, operands)?;
    inputs.extend(fixed.iter().cloned());

    let mut outer_actions = std::mem::take(&mut walk.chip.actions);
    // The body's inputs keep their leases meanwhile, so the condition cannot change them.
    let predicate = walk.block(condition, inputs.clone())?.swap_remove(0);
    walk.chip.begin(step.id);
    let mut decision = choices::decide(walk, predicate, condition.outputs[0])?;
    if passes.is_counted {
        let tiles = (0..walk.chip.device.tiles() as u16).collect();
        outer_actions.push(Action::Sync {
            step: step.id,
            tiles,
            cost: decision.cost,
        });
        decision.cost = costs::PASS_NUMBER;
        decision.account = Account {
            exchange_cycles: decision.cost.cycles,
            ..Account::new(step.id, None)
        };
    }
    let condition_actions = std::mem::take(&mut walk.chip.actions);

    let first_new_row = walk.chip.rows().next_id();
    let results = walk.block(body, inputs)?;
    walk.chip.begin(step.id);
    let values = carry(walk, step, body, &homes, results, first_new_row)?;
    let blocks = [
        condition_actions,
        std::mem::replace(&mut walk.chip.actions, outer_actions),
    ];
    walk.chip.actions.push(Action::While(While {
        step: step.id,
        blocks,
        decision,
        passes,
    }));
    Ok(values)
}

/// Gives each carried value a home that holds its initial value.
fn enter(
    walk: &mut Walk,
    step: &Step,
    body: &Block,
    layouts: Vec<Layout>,
    initial: Vec<Value>,
) -> Planned<(Vec<Home>, Vec<Value>)> {
    let ids = step.inputs.iter().zip(&body.inputs);
    let arrivals =
        layouts
            .into_iter()
            .zip(initial)
            .zip(ids)
            .map(|((layout, value), (&id, &inner_id))| Arrival {
                layout,
                value,
                id,
                inner_id,
            });
    home::move_in(
        &mut walk.chip,
        walk.program,
        arrivals.collect(),
        Cause::LoopEntry,
    )
}

/// Ends a pass, and returns the values that the homes hold after the last.
fn carry(
    walk: &mut Walk,
    step: &Step,
    body: &Block,
    homes: &[Home],
    results: Vec<Value>,
    first_new_row: RowId,
) -> Planned<Vec<Value>> {
    let end = Homecoming {
        homes,
        results,
        result_ids: &body.outputs,
        first_new_row,
        cause: Cause::LoopCarry,
    };
    let at_home = home::come_home(&mut walk.chip, end)?;
    walk.notes
        .of_copies_home(walk.program, step.id, body, &at_home.copied);
    Ok(at_home.values)
}

/// Wraps the body's actions up as a loop.
fn close(chip: &mut Chip, repeat: &Repeat, outer_actions: Vec<Action>) {
    let joins_all = chip.actions.iter().any(Action::joins_all);
    // Tiles that wait for each other in the body also start each pass together, which makes all passes equally
    // long. An inner loop's syncs show as the one before it.
    let mut synced = Vec::new();
    for action in chip.actions.iter().filter(|_| !joins_all) {
        if let Action::Sync { tiles, .. } = action {
            synced.extend_from_slice(tiles);
        }
    }
    let join = |chip: &mut Chip| {
        if !synced.is_empty() {
            chip.sync(synced.iter().copied(), FREE);
        }
    };
    join(chip);
    let body = std::mem::replace(&mut chip.actions, outer_actions);
    join(chip);
    chip.actions.push(Action::Loop(Loop {
        step: chip.step,
        count: repeat.count,
        first_pass: repeat.first_pass,
        joined: repeat.joined.clone(),
        varies: body.iter().any(Action::varies),
        body,
        joins_all,
    }));
}
