//! The work that the machine is given, in the order in which it does it.

use std::ops::Range;

use crate::plan::actions::{Action, Copy, Launch, Loop, PerIteration, Switch, While};
use crate::plan::rows::RowId;
use crate::plan::transfer::{Message, Transfer};

/// A guess at how long work takes, in bytes touched.
pub(super) type Effort = u64;
/// That of starting a task or a message.
pub(super) const TASK_EFFORT: Effort = 512;

pub(super) enum Stage<'p> {
    Phase(Phase<'p>),
    /// Gathers messages onto the wire, for the next phase to receive.
    Send(Vec<Parcel<'p>>),
    /// An action of the host, or one that sets the clocks.
    Global(&'p Action),
    Loop {
        repeat: &'p Loop,
        body: Vec<Stage<'p>>,
    },
    /// With the stages of the condition and of the body.
    While {
        repeat: &'p While,
        blocks: [Vec<Stage<'p>>; 2],
    },
    Switch {
        switch: &'p Switch,
        branches: Vec<Vec<Stage<'p>>>,
    },
}

impl Stage<'_> {
    /// That of the largest phase in it.
    pub fn largest_effort(&self) -> Effort {
        let blocks = match self {
            Self::Phase(phase) => return phase.effort,
            Self::Send(_) | Self::Global(_) => return 0,
            Self::Loop { body, .. } => std::slice::from_ref(body),
            Self::While { blocks, .. } => blocks,
            Self::Switch { branches, .. } => branches,
        };
        blocks
            .iter()
            .flatten()
            .map(Self::largest_effort)
            .max()
            .unwrap_or(0)
    }
}

/// What the tiles do between two exchanges.
pub(super) struct Phase<'p> {
    /// In order of tile.
    pub lists: Vec<List>,
    pub tasks: Vec<Task<'p>>,
    /// The address of each slot of each vertex instance.
    pub addresses: Vec<u32>,
    /// In order of [`Handover::first_tile`]. Each is done before the list of either of its tiles.
    pub handovers: Vec<Handover>,
    pub effort: Effort,
}

/// The part in a phase of one tile, or of a few small neighbours.
pub(super) struct List {
    pub first_tile: u16,
    pub tasks: Range<usize>,
    pub effort: Effort,
}

pub(super) fn total_effort(lists: &[List]) -> Effort {
    lists
        .iter()
        .map(|list| list.effort)
        .fold(0, Effort::saturating_add)
}

/// Something that the tiles of a list do on their own.
#[derive(Clone)]
pub(super) enum Task<'p> {
    Run(Instances<'p>),
    Copy {
        copy: &'p Copy,
        message: u32,
        row: RowId,
    },
    /// The two halves of a copy that is one of several at once.
    Lift {
        copy: &'p Copy,
        message: u32,
        tile: u16,
    },
    Drop {
        row: RowId,
        from: u32,
        bytes: u32,
    },
    Receive {
        rows: Range<RowId>,
        from: u32,
        bytes: u32,
    },
    /// With the addresses of the slice or the number, and of any stack.
    PerIteration {
        per_iteration: &'p PerIteration,
        tile: u16,
        address: u32,
        stack: u32,
    },
    /// Repeats the next `length` tasks.
    Loop {
        repeat: &'p Loop,
        length: u32,
    },
}

/// Consecutive instances of a launch.
#[derive(Clone)]
pub(super) struct Instances<'p> {
    pub launch: &'p Launch,
    pub tiles: &'p [u16],
    /// Where their addresses start among those of the phase.
    pub addresses: u32,
}

/// A message of one run from a tile to another in its group. One thread has both, so it needs no wire.
pub(super) struct Handover {
    /// The sender, and then the listener.
    pub tiles: [u16; 2],
    pub addresses: [u32; 2],
    pub bytes: u32,
}

impl Handover {
    pub fn first_tile(&self) -> u16 {
        self.tiles[0].min(self.tiles[1])
    }
}

pub(super) struct Parcel<'p> {
    pub transfer: &'p Transfer,
    pub message: &'p Message,
    /// Where it goes on the wire.
    pub at: usize,
}
