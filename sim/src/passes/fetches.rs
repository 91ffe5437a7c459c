//! A vertex's operand that is on other tiles is fetched by a step of its own, which can then wait for an exchange
//! like any other transfer. That step is an equation with no vertex, under the number of the one that needs it.

use std::sync::Arc;

use super::Values;
use super::spread::Spread;
use crate::program::{Block, Map, Op, Step};
use crate::vertex::Bound;
use crate::vertex::builtin::copy::reshape_equation;

pub(super) fn make_explicit(block: &Block, values: &mut Values) -> Option<Block> {
    let far_tiles = |step: &'_ Step, values: &Values| match &*step.op {
        Op::Map(map) if !map.equation.vertex.is_empty() => {
            let is_far = |&operand: &_| values.spreads[operand].is_elsewhere_than(&map.tiles);
            step.inputs.iter().any(is_far).then(|| map.tiles.clone())
        }
        _ => None,
    };
    block
        .steps
        .iter()
        .find_map(|step| far_tiles(step, values))?;

    let mut steps = Vec::new();
    for step in &block.steps {
        let mut step = step.clone();
        if let Some(tiles) = far_tiles(&step, values) {
            for operand in &mut step.inputs {
                if !values.spreads[*operand].is_elsewhere_than(&tiles) {
                    continue;
                }
                let row = values.ty(*operand).row();
                let equation = reshape_equation(row.clone(), &row.shape);
                let bound = Arc::new(Bound::without_kernel(&equation));
                let op = Arc::new(Op::Map(Map {
                    equation: Arc::new(equation),
                    bound,
                    tiles: tiles.clone(),
                }));
                let fetched = values.add_like(*operand, " (copy)", Spread::rows(&tiles));
                steps.push(Step {
                    id: step.id,
                    op,
                    inputs: vec![*operand],
                    outputs: vec![fetched],
                });
                *operand = fetched;
            }
        }
        steps.push(step);
    }
    Some(block.with_steps(steps))
}
