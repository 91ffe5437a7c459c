//! Puts each step in the earliest round that its operands and its tiles allow, so that parts of a program that
//! share no tile share their exchanges.
//!
//! Rounds alternate: in an even one tiles work, and in an odd one transfers start. Each tile keeps the order of all
//! its steps, and so of its random draws, seeds and counter reads. Nothing passes a step that involves the whole
//! chip, so host steps keep their order too.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::Values;
use super::spread::Spreads;
use crate::Device;
use crate::program::{Block, Op, Step, Tiles, ValueId};

/// Steps in their old order, and then loops with exchanges in them, of which no two share a tile.
#[derive(Default)]
pub(super) struct Round {
    pub steps: Vec<Step>,
    pub loops: Vec<Step>,
}

/// In rising order of what it does to other tiles. A loop is at least as much as anything in it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    View,
    Work,
    Transfer,
    ExchangingLoop,
    WholeChip,
}

/// A step's kind. It adds the lists of the tiles that the step works on or reads from.
fn classify<'a>(step: &'a Step, spreads: &'a Spreads, lists: &mut Vec<&'a Tiles>) -> Kind {
    let first = || &spreads[step.inputs[0]];
    let moves_if = |crosses| if crosses { Kind::Transfer } else { Kind::Work };
    let kind = match &*step.op {
        Op::Slice { .. }
        | Op::Reshape { .. }
        | Op::Bitcast { .. }
        | Op::Transpose { .. }
        | Op::Concatenate { .. }
        | Op::Broadcast { .. }
        | Op::Constant(_) => return Kind::View,
        Op::Host(_)
        | Op::Link(_)
        | Op::StreamRows
        | Op::While { .. }
        | Op::Switch { .. }
        | Op::Array { .. } => {
            return Kind::WholeChip;
        }
        Op::Put {
            tiles,
            replicated: true,
        } => moves_if(first().spreads_to(tiles)),
        Op::Put { tiles, .. } => moves_if(first().crosses_to(tiles, |row| row)),
        Op::Gather { indices, tiles, .. } => {
            moves_if(first().crosses_to(tiles, |row| indices[row] as usize))
        }
        Op::Map(map) if map.equation.vertex.is_empty() => moves_if(
            step.inputs
                .iter()
                .any(|&operand| spreads[operand].is_elsewhere_than(&map.tiles)),
        ),
        Op::Repeat(repeat) => {
            let inside = repeat
                .body
                .steps
                .iter()
                .map(|inner| classify(inner, spreads, lists))
                .max();
            match inside {
                Some(Kind::WholeChip) => Kind::WholeChip,
                Some(Kind::Transfer | Kind::ExchangingLoop) => Kind::ExchangingLoop,
                _ => Kind::Work,
            }
        }
        _ => Kind::Work,
    };
    let of_operands = step.inputs.iter().map(|&operand| &spreads[operand].tiles);
    for list in step.op.tile_lists().iter().chain(of_operands) {
        if lists.last() != Some(&list) {
            lists.push(list);
        }
    }
    kind
}

/// The earliest rounds for a step that shows a value, and for one that reads it.
#[derive(Clone, Copy, Default)]
struct Ready {
    to_show: usize,
    to_read: usize,
}

struct Calendar {
    /// The earliest round for the next step on each tile, and for any step at all.
    tiles: Vec<usize>,
    floor: usize,
    /// The earliest in which all that has been placed is over.
    end: usize,
    values: FxHashMap<ValueId, Ready>,
}

impl Calendar {
    /// Returns the round of the next step.
    fn place(&mut self, step: &Step, kind: Kind, lists: &[&Tiles]) -> usize {
        let mut operands = Ready {
            to_show: self.floor,
            to_read: self.floor,
        };
        for ready in step
            .inputs
            .iter()
            .filter_map(|operand| self.values.get(operand))
        {
            operands.to_show = operands.to_show.max(ready.to_show);
            operands.to_read = operands.to_read.max(ready.to_read);
        }
        let tiles = || {
            lists
                .iter()
                .flat_map(|list| list.iter().map(|&tile| usize::from(tile)))
        };
        let earliest = tiles()
            .map(|tile| self.tiles[tile])
            .fold(operands.to_read, usize::max);
        let next_odd = earliest | 1;
        let (round, ready) = match kind {
            Kind::View => (operands.to_show, operands),
            Kind::Work => (
                earliest,
                Ready {
                    to_show: earliest,
                    to_read: earliest,
                },
            ),
            Kind::Transfer => (
                next_odd,
                Ready {
                    to_show: next_odd,
                    to_read: next_odd + 1,
                },
            ),
            Kind::ExchangingLoop => (
                next_odd,
                Ready {
                    to_show: next_odd + 1,
                    to_read: next_odd + 1,
                },
            ),
            Kind::WholeChip => {
                self.floor = self.end;
                (self.end, Ready::default())
            }
        };
        tiles().for_each(|tile| self.tiles[tile] = ready.to_show);
        self.values
            .extend(step.outputs.iter().map(|&result| (result, ready)));
        self.end = self.end.max(ready.to_read);
        round
    }
}

/// A block's steps by round, or `None` if that would bring no exchange forward.
pub(super) fn rounds(block: &Block, values: &Values) -> Option<Vec<Round>> {
    let mut calendar = Calendar {
        tiles: vec![0; Device::most_tiles()],
        floor: 0,
        end: 0,
        values: FxHashMap::default(),
    };
    let mut placed = Vec::with_capacity(block.steps.len());
    let mut lists = Vec::new();
    let mut latest = 0;
    let mut gains = false;
    for step in &block.steps {
        lists.clear();
        let kind = classify(step, &values.spreads, &mut lists);
        let round = calendar.place(step, kind, &lists);
        gains |= matches!(kind, Kind::Transfer | Kind::ExchangingLoop) && round < latest;
        latest = latest.max(round + usize::from(kind == Kind::ExchangingLoop));
        placed.push((round, kind));
    }
    if !gains {
        return None;
    }

    let mut rounds = BTreeMap::<usize, Round>::new();
    for (step, (round, kind)) in block.steps.iter().zip(placed) {
        let Round { steps, loops } = rounds.entry(round).or_default();
        if kind == Kind::ExchangingLoop {
            loops
        } else {
            steps
        }
        .push(step.clone());
    }
    Some(rounds.into_values().collect())
}
