//! Where the values that cross the edge of a block will live.
//!
//! A body is lowered only once, so its homes are chosen beforehand, from a sketch of where each value will be. A
//! home starts as its first value lies, and adopts the layout of the body's result whenever more of that was
//! made in the body, or failing that, more of it is on tiles. Both counts can only rise, so this reaches a fixed
//! point: a delay line ends up wholly where its stages are made, and values that merely swap stay where they are.
//! A poor choice would cost a move on each pass; it could not change a result.

mod layout;
mod rules;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

pub(super) use self::layout::{Layout, Part};
use self::rules::{Rule, Rules};
use super::error::Planned;
use super::geometry::places::Places;
use super::geometry::view::View;
use super::rows::{HOST, RowId, Rows};
use super::value::Value;
use crate::program::{Op, Program, Step, Tiles, ValueId};

/// Most values settle at once. One that is worked out more often than this draws on the [`Patience`].
const FREE_VISITS: u32 = 8;

/// The pieces that a whole plan may sketch for values that settle slowly, such as a long shift register, which
/// takes a round for each element. After that, what has not settled joins the rest on its tiles.
pub(super) struct Patience(usize);

impl Default for Patience {
    fn default() -> Self {
        Self(1 << 21)
    }
}

/// Rows that a step will make. They are numbered on from the real ones.
struct Sketched<'p> {
    first_row: usize,
    tiles: Option<&'p Tiles>,
    depth: u32,
}

/// How good a layout is as a home; later fields only break ties.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Merit {
    /// For the result of a `switch`, the same as `on_tiles`; zero otherwise.
    merged_on_tiles: usize,
    /// Elements that are made inside the block, those of nested ones weighing more.
    made_inside: usize,
    on_tiles: usize,
}

#[derive(Default)]
struct Node {
    value: Option<Value>,
    merit: Option<Merit>,
    users: Vec<ValueId>,
    visits: u32,
}

struct Solver<'a> {
    program: &'a Program,
    rows: &'a Rows,
    operands: &'a [Value],
    sketched: Vec<Sketched<'a>>,
    next_row: usize,
    nodes: FxHashMap<ValueId, Node>,
}

/// The layout of each of `wanted`, which are values in the blocks of `step` or its results.
pub(super) fn solve(
    program: &Program,
    rows: &Rows,
    step: &Step,
    operands: &[Value],
    wanted: &[ValueId],
    patience: &mut Patience,
) -> Planned<Vec<Layout>> {
    let rules = Rules::of(step);
    let mut solver = Solver {
        program,
        rows,
        operands,
        sketched: Vec::new(),
        next_row: rows.list.len(),
        nodes: nodes_behind(wanted, &rules),
    };
    // Ids follow the order of the steps, so the lowest has usually got all that it depends on.
    let mut stale: BTreeSet<ValueId> = solver.nodes.keys().copied().collect();
    let mut has_settled = true;
    while let Some(id) = stale.pop_first() {
        let visits = solver.nodes[&id].visits;
        if visits >= FREE_VISITS && patience.0 == 0 {
            has_settled = false;
            continue;
        }
        let Some(value) = solver.work_out(id, &rules.0[&id])? else {
            continue;
        };
        if visits >= FREE_VISITS {
            patience.0 = patience.0.saturating_sub(1 + value.view()?.pieces.len());
        }
        let node = solver.nodes.entry(id).or_default();
        node.value = Some(value);
        node.visits += 1;
        stale.extend(&node.users);
    }

    let mut layouts = Vec::new();
    for &id in wanted {
        let view = solver.value(id).unwrap_or_default().view()?;
        let mut layout = Layout::like(&view, |row| solver.tile_of(row));
        if !has_settled {
            layout.leave_nothing_on_host();
        }
        layouts.push(layout);
    }
    Ok(layouts)
}

/// A node for each value that one of `wanted` depends on.
fn nodes_behind(wanted: &[ValueId], rules: &Rules) -> FxHashMap<ValueId, Node> {
    let mut nodes: FxHashMap<_, _> = wanted.iter().map(|&id| (id, Node::default())).collect();
    let mut pending = wanted.to_vec();
    while let Some(id) = pending.pop() {
        for source in rules.0[&id].sources() {
            let node = nodes.entry(source).or_insert_with(|| {
                pending.push(source);
                Node::default()
            });
            node.users.push(id);
        }
    }
    nodes
}

impl<'a> Solver<'a> {
    fn value(&self, id: ValueId) -> Option<Value> {
        self.nodes[&id].value.clone()
    }

    /// A value's new sketch, or `None` if it has not changed or must wait for another.
    fn work_out(&mut self, id: ValueId, rule: &Rule<'a>) -> Planned<Option<Value>> {
        let ty = self.program.ty(id);
        if ty.elements() == 0 {
            return Ok(self.value(id).is_none().then(Value::default));
        }
        Ok(match *rule {
            Rule::Given(index) => Some(self.operands[index].clone()),
            Rule::Made { tiles, depth } => Some(self.make(ty.elements(), tiles, depth)),
            Rule::Same(source) => self.value(source),
            Rule::Shown(step) => self.show(step)?,
            Rule::FirstSlice(stack) => {
                let all = self.program.ty(stack).elements();
                self.derive(stack, |view| view.window(all, (0, ty.elements()), all, 0))?
            }
            Rule::Stacked(slice) => {
                let each = self.program.ty(slice).elements();
                self.derive(slice, |view| {
                    view.rearrange(&[each], &[ty.shape[0], each], &[1])
                })?
            }
            Rule::Best {
                ref candidates,
                depth,
            } => self.improve(id, candidates, |solver, view| solver.merit(view, depth))?,
            Rule::Merged {
                ref candidates,
                depth,
            } => self.improve(id, candidates, |solver, view| {
                let merit = solver.merit(view, depth);
                Merit {
                    merged_on_tiles: merit.on_tiles,
                    ..merit
                }
            })?,
        })
    }

    fn make(&mut self, elements: usize, tiles: Option<&'a Tiles>, depth: u32) -> Value {
        let count = tiles.map_or(1, |tiles| tiles.len());
        let first_row = self.next_row;
        self.next_row += count;
        self.sketched.push(Sketched {
            first_row,
            tiles,
            depth,
        });
        let places = Places::starts(first_row as RowId..self.next_row as RowId);
        // Only the order of the bytes in a row matters here, so any size of element will do.
        Value::new(View::of_rows(&places, elements / count, 1), None)
    }

    fn derive(
        &self,
        source: ValueId,
        derive: impl FnOnce(&View) -> Planned<View>,
    ) -> Planned<Option<Value>> {
        let derived = |source: Value| Ok(Value::new(derive(&*source.view()?)?, None));
        self.value(source).map(derived).transpose()
    }

    fn show(&self, step: &Step) -> Planned<Option<Value>> {
        let operands: Option<Vec<_>> = step.inputs.iter().map(|&id| self.value(id)).collect();
        let Some(operands) = operands else {
            return Ok(None);
        };
        let shape = |&id: &ValueId| self.program.ty(id).shape();
        let new_shape = shape(&step.outputs[0]);
        Ok(Some(match &*step.op {
            Op::Concatenate { axis } => Value::join(
                operands.into_iter().zip(step.inputs.iter().map(shape)),
                new_shape,
                *axis,
            )?,
            op => Value::new(
                operands[0]
                    .view()?
                    .shown_by(op, shape(&step.inputs[0]), new_shape)?,
                None,
            ),
        }))
    }

    /// The first of the best candidates, if it is better than what the home has.
    fn improve(
        &mut self,
        id: ValueId,
        candidates: &[ValueId],
        merit_of: impl Fn(&Self, &View) -> Merit,
    ) -> Planned<Option<Value>> {
        let mut best = None;
        let mut best_merit = self.nodes[&id].merit;
        for candidate in candidates
            .iter()
            .filter_map(|&candidate| self.value(candidate))
        {
            let view = candidate.view()?;
            let merit = Some(merit_of(self, &view));
            if merit > best_merit {
                best = Some(view);
                best_merit = merit;
            }
        }
        self.nodes.entry(id).or_default().merit = best_merit;
        Ok(best.map(|view| Value::new(view.coalesced(), None)))
    }

    fn merit(&self, view: &View, depth: u32) -> Merit {
        let mut merit = Merit::default();
        for piece in &view.pieces {
            let made_at = self.sketch_of(piece.row).map_or(0, |rows| rows.depth);
            merit.made_inside += piece.elements() * made_at.min(depth) as usize;
            if self.tile_of(piece.row) != HOST {
                merit.on_tiles += piece.elements();
            }
        }
        merit
    }

    fn sketch_of(&self, row: usize) -> Option<&Sketched<'a>> {
        let after = self.sketched.partition_point(|rows| rows.first_row <= row);
        self.sketched[..after].last()
    }

    fn tile_of(&self, row: usize) -> u16 {
        match self.sketch_of(row) {
            Some(rows) => rows.tiles.map_or(HOST, |tiles| tiles[row - rows.first_row]),
            None => self.rows.list[row].tile,
        }
    }
}
