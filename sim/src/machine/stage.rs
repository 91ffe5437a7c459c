//! The work that the machine is given, in the order in which it does it.

use std::ops::Range;

use crate::plan::actions::{Action, Launch, Loop, Message, Transfer};
use crate::program::StepId;

/// Neighbouring tiles that one thread takes together. They are few enough to stay in its cache.
pub(super) const GROUP_TILES: usize = 16;

pub(super) fn group_of(tile: u16) -> usize {
    usize::from(tile) / GROUP_TILES
}

/// A guess at how long work takes, in bytes touched.
pub(super) type Effort = u64;

pub(super) enum Stage<'p> {
    Phase(Phase<'p>),
    /// Gathers messages onto the wire, for the next phase to receive.
    Send(Vec<Parcel<'p>>),
    /// An action of the host, or one that sets the clocks.
    Global(&'p Action),
    Loop {
        step: StepId,
        count: u64,
        stages: Vec<Stage<'p>>,
    },
}

impl Stage<'_> {
    /// That of the largest phase in it.
    pub fn largest_effort(&self) -> Effort {
        match self {
            Self::Phase(phase) => phase.effort,
            Self::Loop { stages, .. } => stages.iter().map(Self::largest_effort).max().unwrap_or(0),
            Self::Send(_) | Self::Global(_) => 0,
        }
    }
}

/// What the tiles do between two exchanges.
pub(super) struct Phase<'p> {
    /// In order of tile.
    pub lists: Vec<List>,
    pub tasks: Vec<Task<'p>>,
    /// The address of each slot of each vertex instance.
    pub addresses: Vec<u32>,
    /// In order of group. A group does its own before any of its lists.
    pub handovers: Vec<Handover>,
    pub effort: Effort,
}

/// One tile's part in a phase.
pub(super) struct List {
    pub tile: u16,
    pub tasks: Range<usize>,
    pub effort: Effort,
}

/// Something that one tile does on its own.
#[derive(Clone, Copy)]
pub(super) enum Task<'p> {
    /// `addresses` is where this instance's start among those of the phase.
    Run {
        launch: &'p Launch,
        addresses: u32,
    },
    Copy {
        transfer: &'p Transfer,
        message: u32,
        address: u32,
    },
    /// The two halves of a copy that is one of several at once.
    Lift {
        transfer: &'p Transfer,
        message: u32,
    },
    Drop {
        address: u32,
        from: u32,
        bytes: u32,
    },
    Receive {
        address: u32,
        from: u32,
        bytes: u32,
    },
    /// Repeats the next `length` tasks.
    Loop {
        repeat: &'p Loop,
        length: u32,
    },
}

/// A message of one run from a tile to another in its group. One thread has both, so it needs no wire.
pub(super) struct Handover {
    /// The sender, and then the listener.
    pub tiles: [u16; 2],
    pub addresses: [u32; 2],
    pub bytes: u32,
}

pub(super) struct Parcel<'p> {
    pub transfer: &'p Transfer,
    pub message: &'p Message,
    /// Where it goes on the wire.
    pub at: usize,
}
