//! What a plan tells the machine to do.

use std::sync::Arc;

use quartile_core::DataType;

use super::geometry::places::{Place, Places};
use super::geometry::span::Span;
use super::rows::{Guest, HOST, RowId};
use super::transfer::{Account, Transfer};
use crate::program::{Passes, Routes, StepId, Tiles, ValueId};
use crate::vertex::{Bound, Cost, HostFunction};

#[derive(Debug)]
pub(crate) enum Action {
    Launch(Launch),
    /// Deliveries that need no exchange: each comes from the host or from its own tile.
    Copy(Copy),
    Exchange(Exchange),
    /// These tiles wait for each other.
    Sync {
        step: StepId,
        tiles: Tiles,
        cost: Cost,
    },
    Store(Store),
    HostCast(HostCast),
    HostCall(HostCall),
    /// Homes take over the results that were made in their memory. No byte moves.
    Adopt {
        step: StepId,
        guests: Vec<Guest>,
    },
    PerIteration(PerIteration),
    Loop(Loop),
    While(While),
    Switch(Switch),
}

/// These actions and all that are inside them, each once.
pub(crate) fn flattened(actions: &[Action]) -> impl Iterator<Item = &Action> {
    let mut pending = vec![actions];
    std::iter::from_fn(move || {
        loop {
            if let Some(action) = pending.last_mut()?.split_off_first() {
                pending.extend(action.blocks().iter().rev().map(Vec::as_slice));
                return Some(action);
            }
            pending.pop();
        }
    })
}

/// One vertex instance on each of a list of tiles.
#[derive(Debug)]
pub(crate) struct Launch {
    pub step: StepId,
    pub bound: Arc<Bound>,
    pub tiles: Tiles,
    pub cost: Cost,
    /// Where each slot is for each instance. A slot of no bytes is nowhere.
    pub places: Vec<Places>,
}

#[derive(Debug)]
pub(crate) struct Copy {
    pub transfer: Transfer,
    pub account: Account,
    /// What each message costs a tile to copy. The host's cost nothing.
    pub costs: Vec<Cost>,
}

/// All tiles wait for each other, and then the messages go at once.
#[derive(Debug)]
pub(crate) struct Exchange {
    /// Its deliveries are in order of message.
    pub transfer: Transfer,
    /// One for each move that shares the exchange.
    pub accounts: Vec<Account>,
    pub cost: Cost,
}

/// Collects spans into a row on the host.
#[derive(Debug)]
pub(crate) struct Store {
    pub step: StepId,
    pub spans: Vec<Span>,
    pub row: RowId,
    pub bytes_from_tiles: u64,
    /// Whether it only shows the user a kept value, or a part of one. The chip would not do that.
    pub is_peek: bool,
}

/// Runs a cast on the host, and leaves its result in a row there.
#[derive(Debug)]
pub(crate) struct HostCast {
    pub step: StepId,
    pub bound: Arc<Bound>,
    /// The spans of each input field.
    pub inputs: Vec<Vec<Span>>,
    pub row: RowId,
    pub bytes_from_tiles: u64,
}

/// What all tiles can wait for.
#[derive(Debug)]
pub(crate) enum Outside {
    /// A function on the host, if it is known.
    Function(Option<HostFunction>),
    /// The other chips. A part of the operand, and of the result, has so many bytes.
    Link {
        routes: Arc<Routes>,
        part_bytes: usize,
    },
    /// Streaming memory is told which rows of a table will be read.
    Rows,
    /// The end of a read from streaming memory.
    Read,
}

/// All tiles wait for something outside the chip.
#[derive(Debug)]
pub(crate) struct HostCall {
    pub step: StepId,
    pub outside: Outside,
    pub cost: Cost,
    pub operands: Vec<(ValueId, Vec<Span>)>,
    /// Each in a row on the host.
    pub results: Vec<(ValueId, RowId)>,
    pub bytes_from_tiles: u64,
}

impl HostCall {
    /// With no operands and no results.
    pub fn new(step: StepId, outside: Outside, cost: Cost) -> Self {
        Self {
            step,
            outside,
            cost,
            operands: Vec::new(),
            results: Vec::new(),
            bytes_from_tiles: 0,
        }
    }
}

/// Work that depends on the pass of the loop whose body it is directly in. Each tile does its own, or the host does.
#[derive(Debug)]
pub(crate) struct PerIteration {
    pub step: StepId,
    pub work: IterationWork,
    pub tiles: Tiles,
    /// The place of one slice or number on each, and its size.
    pub places: Places,
    pub bytes: usize,
    pub cost: Cost,
}

#[derive(Debug)]
pub(crate) enum IterationWork {
    /// Writes the number of the pass.
    Number,
    /// Copies this pass's slice out of a stack.
    Take(Stack),
    /// Copies this pass's slice into a stack.
    Put(Stack),
}

/// A slice for each pass, one after another.
#[derive(Debug)]
pub(crate) struct Stack {
    pub places: Places,
    pub count: u64,
    pub reverse: bool,
}

impl Stack {
    /// The index of a pass's slice.
    pub fn index(&self, pass: u64) -> usize {
        (if self.reverse {
            self.count - 1 - pass
        } else {
            pass
        }) as usize
    }
}

impl PerIteration {
    pub fn is_on_host(&self) -> bool {
        *self.tiles == [HOST]
    }

    pub fn stack(&self) -> Option<&Stack> {
        match &self.work {
            IterationWork::Number => None,
            IterationWork::Take(stack) | IterationWork::Put(stack) => Some(stack),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Loop {
    pub step: StepId,
    /// At least 1.
    pub count: u64,
    /// The passes that an earlier action has made of the same loop.
    pub first_pass: u64,
    /// The other loops whose passes it makes too.
    pub joined: Vec<StepId>,
    pub body: Vec<Action>,
    /// Whether any action of the body [joins all tiles](Action::joins_all).
    pub joins_all: bool,
    /// Whether any action of the body [varies](Action::varies).
    pub varies: bool,
}

/// An exchange in which one tile tells all the others a bool or an integer, so that they go the same way.
#[derive(Debug)]
pub(crate) struct Decision {
    pub place: Place,
    pub dtype: DataType,
    pub account: Account,
    pub cost: Cost,
}

/// The condition, the decision, and then the body and all three again unless the predicate is zero.
#[derive(Debug)]
pub(crate) struct While {
    pub step: StepId,
    /// The condition and the body.
    pub blocks: [Vec<Action>; 2],
    pub decision: Decision,
    pub passes: Passes,
}

#[derive(Debug)]
pub(crate) struct Switch {
    pub step: StepId,
    pub decision: Decision,
    pub branches: Vec<Vec<Action>>,
    /// The first of those that take the longest.
    pub costliest: usize,
}
