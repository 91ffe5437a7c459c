//! Where a loop's carried values will live. The body is planned only once, so this is worked out beforehand
//! from the tile lists alone. A poor guess costs a move on each pass; it cannot change a result.

use rustc_hash::FxHashMap;

use crate::program::{Block, Op, Program, Step, Tiles, ValueId};

/// The tiles that a value's elements are spread evenly over, in order; `None` for the host.
pub(super) type Home = Option<Tiles>;

/// The home of each carried value, given where the loop's operands are now.
pub(super) fn of_carried(program: &Program, body: &Block, mut operands: Vec<Home>) -> Vec<Home> {
    // A value that is carried on from another takes a further pass to settle.
    for _ in 0..body.outputs.len().min(4) {
        let results = of_results(program, body, &operands);
        if results == operands[..results.len()] {
            break;
        }
        operands.splice(..results.len(), results);
    }
    operands.truncate(body.outputs.len());
    operands
}

fn of_results(program: &Program, block: &Block, inputs: &[Home]) -> Vec<Home> {
    let mut homes: FxHashMap<ValueId, Home> = block
        .inputs
        .iter()
        .copied()
        .zip(inputs.iter().cloned())
        .collect();
    for step in &block.steps {
        let operands = step
            .inputs
            .iter()
            .map(|operand| homes[operand].clone())
            .collect();
        homes.extend(
            step.outputs
                .iter()
                .copied()
                .zip(of_step(program, step, operands)),
        );
    }
    block
        .outputs
        .iter()
        .map(|output| homes[output].clone())
        .collect()
}

fn of_step(program: &Program, step: &Step, operands: Vec<Home>) -> Vec<Home> {
    // The tiles of an operand that has one row on each.
    let by_row = |index: usize| {
        operands[index]
            .as_ref()
            .filter(|tiles| program.ty(step.inputs[index]).shape.first() == Some(&tiles.len()))
    };
    let first_placed = || operands.iter().flatten().next().cloned();
    let home = match &*step.op {
        Op::Repeat { body, .. } => return of_results(program, body, &operands),
        Op::Barrier { .. } => return operands,
        Op::Slice {
            start,
            limit,
            strides,
        } => match by_row(0) {
            Some(tiles) => Some(
                tiles[start[0]..limit[0]]
                    .iter()
                    .step_by(strides[0])
                    .copied()
                    .collect(),
            ),
            None => first_placed(),
        },
        Op::Concatenate { axis: 0 } => {
            let lists: Option<Vec<&[u16]>> = (0..operands.len())
                .map(|index| by_row(index).map(|tiles| &**tiles))
                .collect();
            let modest = |lists: &Vec<&[u16]>| {
                lists.iter().map(|tiles| tiles.len()).sum::<usize>() <= crate::limits::VIEW_PIECES
            };
            lists
                .filter(modest)
                .map(|lists| lists.concat().into())
                .or_else(first_placed)
        }
        Op::Cast { .. } | Op::ToFp8 { .. } | Op::FromFp8 { .. } => operands[0].clone(),
        op => op.tile_lists().first().cloned().or_else(first_placed),
    };
    vec![home.filter(|tiles| !tiles.is_empty()); step.outputs.len()]
}
