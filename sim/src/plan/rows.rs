//! Rows of memory and their lifetimes.
//!
//! A row is one allocation on one tile, or on the host. It lives while a value, a vertex's field or a waiting
//! transfer refers to it. Time is counted in ticks of the planner, of which a step takes a few.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use crate::Device;
use crate::program::{StepId, ValueId};

pub(crate) type RowId = u32;
pub(crate) type Tick = u32;

/// The `tile` of a row on the host.
pub(crate) const HOST: u16 = u16::MAX;

/// Rows start on, and are padded to, the tile's widest ordinary access.
pub(crate) const ALIGNMENT: u64 = 8;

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
    pub fn padded_bytes(&self) -> u64 {
        self.bytes.next_multiple_of(ALIGNMENT)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub buffer: u32,
    pub tile: u16,
    pub needs_16_byte_alignment: bool,
    /// Whether a waiting transfer will write it.
    pub is_arriving: bool,
    /// References from values and fields.
    pub users: u32,
    /// Whether a waiting transfer will read or write it.
    pub is_held: bool,
    /// The first tick at which it is free.
    pub death: Tick,
    /// The row whose memory it uses: itself, or the home of a loop's result.
    pub home: RowId,
    /// The byte offset on its tile, or the index of its buffer on the host.
    pub address: u32,
}

/// A running count, which the planner uses only to choose when to exchange.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pressure {
    pub live: u64,
    pub peak: u64,
    /// Rows that only waiting transfers keep alive.
    pub lingering: u32,
}

#[derive(Debug)]
pub(crate) struct Rows {
    pub list: Vec<Row>,
    pub buffers: Vec<Buffer>,
    /// The step that each tick belongs to.
    pub ticks: Vec<StepId>,
    pub host_rows: Vec<RowId>,
    /// The constants that are on tiles.
    pub constants: Vec<RowId>,
    pub(super) pressure: Vec<Pressure>,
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

impl Rows {
    /// `expected` is a guess at the number of rows.
    pub(super) fn new(device: Device, expected: usize) -> Self {
        let pressure = vec![Pressure::default(); device.tiles()];
        Self {
            list: Vec::with_capacity(expected),
            buffers: Vec::new(),
            ticks: vec![0],
            host_rows: Vec::new(),
            constants: Vec::new(),
            pressure,
        }
    }

    pub fn buffer(&self, row: RowId) -> &Buffer {
        &self.buffers[self[row].buffer as usize]
    }

    pub fn is_constant(&self, row: RowId) -> bool {
        matches!(self.buffer(row).content, Content::Constant(_))
    }

    /// The ticks from which a row takes memory, and from which it no longer does.
    pub fn lifetime(&self, row: RowId) -> (Tick, Tick) {
        if self.is_constant(row) { (0, Tick::MAX) } else { (self.buffer(row).birth, self[row].death) }
    }

    /// What was released before this call can be reused after it.
    pub(super) fn tick(&mut self, step: StepId) {
        self.ticks.push(step);
    }

    pub(super) fn new_buffer(&mut self, owner: Owner, content: Content, bytes: usize) -> u32 {
        self.buffers.push(Buffer {
            owner,
            content,
            bytes: bytes as u64,
            birth: self.ticks.len() as Tick - 1,
        });
        self.buffers.len() as u32 - 1
    }

    /// A row with no references yet.
    pub(super) fn new_row(&mut self, buffer: u32, tile: u16) -> RowId {
        let (id, address) = (self.list.len() as RowId, self.host_rows.len() as u32);
        self.list.push(Row {
            buffer,
            tile,
            needs_16_byte_alignment: false,
            is_arriving: false,
            users: 0,
            is_held: false,
            death: Tick::MAX,
            home: id,
            address,
        });
        if tile == HOST {
            self.host_rows.push(id);
        }
        id
    }

    /// Changes a row's references, and notes when that brings it to life or ends it.
    #[inline]
    fn count(&mut self, id: RowId, change: impl FnOnce(&mut Row)) {
        let row = &mut self.list[id as usize];
        let (was_used, was_held) = (row.users > 0, row.is_held);
        change(row);
        let (is_used, is_held) = (row.users > 0, row.is_held);
        let Some(pressure) = self.pressure.get_mut(usize::from(row.tile)) else {
            return;
        };
        pressure.lingering =
            pressure.lingering + u32::from(is_held && !is_used) - u32::from(was_held && !was_used);
        let bytes = self.buffers[row.buffer as usize].bytes;
        match (was_used || was_held, is_used || is_held) {
            (false, true) => {
                row.death = Tick::MAX;
                pressure.live = pressure.live.wrapping_add(bytes);
                pressure.peak = pressure.peak.max(pressure.live);
            }
            (true, false) => {
                (pressure.live, row.death) = (pressure.live.wrapping_sub(bytes), self.ticks.len() as Tick)
            }
            _ => {}
        }
    }

    #[inline]
    pub(super) fn retain(&mut self, row: RowId) {
        match &mut self[row].users {
            0 => self.count(row, |row| row.users = 1),
            users => *users += 1,
        }
    }

    #[inline]
    pub(super) fn release(&mut self, row: RowId) {
        match &mut self[row].users {
            1 => self.count(row, |row| row.users = 0),
            users => *users -= 1,
        }
    }

    pub(super) fn hold(&mut self, row: RowId) {
        self.count(row, |row| row.is_held = true);
    }

    pub(super) fn let_go(&mut self, row: RowId) {
        self.count(row, |row| (row.is_held, row.is_arriving) = (false, false));
    }
}
