//! Rows of memory and their lifetimes.
//!
//! A row is one allocation on one tile, or on the host. Time is counted in ticks of the planner, of which a step
//! takes a few.

use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::program::{StepId, ValueId};

pub(crate) type RowId = u32;
pub(crate) type Tick = u32;

/// The `tile` of a row on the host.
pub(crate) const HOST: u16 = u16::MAX;

/// Rows start on, and are padded to, the tile's widest ordinary access.
pub(crate) const ALIGNMENT: u64 = 8;

/// How the bytes of a row that is on no tile come onto the chip.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Port {
    #[default]
    Host,
    /// They have come from another chip, and the step that brought them has paid for that.
    Link,
    StreamingMemory,
}

/// What a buffer is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Owner {
    Value(ValueId),
    /// A copy of a value that the program did not ask for.
    CopyOf(ValueId),
    /// A vertex's constant or scratch field.
    Field(Arc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Blank,
    /// The program's input with this index.
    Input(usize),
    /// The plan's constant with this index. It is loaded once, stays, and is never written.
    Constant(usize),
    /// A resident value, which is there when the run starts and stays when it ends.
    Resident,
}

/// What the rows that were made together share.
#[derive(Debug)]
pub(crate) struct Buffer {
    pub owner: Owner,
    pub content: Content,
    pub bytes: u64,
    pub birth: Tick,
}

impl Buffer {
    /// The tick from which its rows take memory. A constant is there from the start.
    pub fn first_tick(&self) -> Tick {
        if matches!(self.content, Content::Constant(_)) {
            0
        } else {
            self.birth
        }
    }

    pub fn padded_bytes(&self) -> u64 {
        self.bytes.next_multiple_of(ALIGNMENT)
    }
}

/// How a row gets its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Siting {
    Ordinary,
    On16Bytes,
    /// It is a block's result, and uses the memory of its home.
    AtHome,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub buffer: u32,
    pub tile: u16,
    pub siting: Siting,
    /// The first tick at which it is free.
    pub death: Tick,
    /// The byte offset on its tile, or the index of its buffer on the host.
    pub address: u32,
}

impl Row {
    /// Whether it takes room of its own on a tile.
    pub fn needs_memory(&self) -> bool {
        self.tile != HOST && self.siting != Siting::AtHome
    }
}

// A plan can have a hundred million.
const _: () = assert!(size_of::<Row>() == 16);

/// A row that is made in the memory of a home, which takes it over when its block ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Guest {
    pub row: RowId,
    pub home: RowId,
}

#[derive(Debug, Default)]
pub(crate) struct Rows {
    pub list: Vec<Row>,
    pub buffers: Vec<Buffer>,
    /// The step that each tick belongs to.
    pub ticks: Vec<StepId>,
    pub host_rows: Vec<RowId>,
    /// The constants that are on tiles.
    pub constants: Vec<RowId>,
    pub guests: Vec<Guest>,
    /// By buffer, for the rows off the tiles that are not really the host's.
    pub ports: FxHashMap<u32, Port>,
}

impl Index<RowId> for Rows {
    type Output = Row;

    fn index(&self, row: RowId) -> &Row {
        &self.list[row as usize]
    }
}

impl IndexMut<RowId> for Rows {
    fn index_mut(&mut self, row: RowId) -> &mut Row {
        &mut self.list[row as usize]
    }
}

pub(super) fn indices(rows: &Range<RowId>) -> Range<usize> {
    rows.start as usize..rows.end as usize
}

impl Rows {
    pub fn buffer(&self, row: RowId) -> &Buffer {
        &self.buffers[self[row].buffer as usize]
    }

    pub fn port(&self, row: &Row) -> Port {
        self.ports.get(&row.buffer).copied().unwrap_or_default()
    }

    pub fn is_constant(&self, row: RowId) -> bool {
        matches!(self.buffer(row).content, Content::Constant(_))
    }

    /// The ticks at which a row takes memory.
    pub fn lifetime(&self, row: RowId) -> Range<Tick> {
        self.buffer(row).first_tick()..self[row].death
    }

    pub fn slice(&self, rows: Range<RowId>) -> &[Row] {
        &self.list[indices(&rows)]
    }

    /// The id that the next row will have.
    pub fn next_id(&self) -> RowId {
        self.list.len() as RowId
    }
}
