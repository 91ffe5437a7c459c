//! Rows of memory and their lifetimes.
//!
//! A row is one allocation on one tile, or on the host. It lives while a value, a vertex's field or a waiting
//! transfer refers to it. Time is counted in ticks of the planner, of which a step takes a few.

use std::ops::{Index, IndexMut, Range};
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

/// What a waiting transfer will do with a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hold {
    None,
    Leaving,
    Arriving,
}

/// How a row gets its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Siting {
    Ordinary,
    On16Bytes,
    /// It is a loop's result, and uses the memory of its home.
    AtHome,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub buffer: u32,
    pub tile: u16,
    pub(super) hold: Hold,
    pub(super) siting: Siting,
    /// The first tick at which it is free.
    pub death: Tick,
    /// The byte offset on its tile, or the index of its buffer on the host.
    pub address: u32,
}

// A plan can have a hundred million.
const _: () = assert!(size_of::<Row>() == 16);

/// A running count, which the planner uses only to choose when to exchange.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pressure {
    pub live: u64,
    pub peak: u64,
    /// Rows that only waiting transfers keep alive.
    pub lingering: u32,
}

impl Pressure {
    fn gain(&mut self, bytes: u64) {
        self.live = self.live.wrapping_add(bytes);
        self.peak = self.peak.max(self.live);
    }

    fn lose(&mut self, bytes: u64) {
        self.live = self.live.wrapping_sub(bytes);
    }
}

#[derive(Debug)]
pub(crate) struct Rows {
    pub list: Vec<Row>,
    /// References to each row from values and fields. They are apart so that a range of them changes in lanes.
    users: Vec<u32>,
    /// Each row that is sited at its home, and that home.
    pub(super) homes: Vec<(RowId, RowId)>,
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

fn indices(rows: Range<RowId>) -> Range<usize> {
    rows.start as usize..rows.end as usize
}

impl Rows {
    /// `expected` is a guess at the number of rows.
    pub(super) fn new(device: Device, expected: usize) -> Self {
        let pressure = vec![Pressure::default(); device.tiles()];
        Self {
            list: Vec::with_capacity(expected),
            users: Vec::with_capacity(expected),
            homes: Vec::new(),
            buffers: Vec::new(),
            ticks: vec![StepId::default()],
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
        (self.buffer(row).first_tick(), self[row].death)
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

    pub fn slice(&self, rows: Range<RowId>) -> &[Row] {
        &self.list[indices(rows)]
    }

    pub(super) fn users(&self, rows: Range<RowId>) -> &[u32] {
        &self.users[indices(rows)]
    }

    pub(super) fn any_arriving(&self, rows: Range<RowId>) -> bool {
        self.slice(rows)
            .iter()
            .any(|row| row.hold == Hold::Arriving)
    }

    /// A row on each of `tiles`, with no references yet.
    pub(super) fn new_rows(
        &mut self,
        buffer: u32,
        tiles: impl IntoIterator<Item = u16>,
    ) -> Range<RowId> {
        let first = self.list.len() as RowId;
        let (hold, siting) = (Hold::None, Siting::Ordinary);
        self.list.extend(tiles.into_iter().map(|tile| Row {
            buffer,
            tile,
            hold,
            siting,
            death: Tick::MAX,
            address: 0,
        }));
        self.users.resize(self.list.len(), 0);
        first..self.list.len() as RowId
    }

    pub(super) fn new_host_row(&mut self, buffer: u32) -> RowId {
        let row = self.new_rows(buffer, [HOST]).start;
        self[row].address = self.host_rows.len() as u32;
        self.host_rows.push(row);
        row
    }

    /// Makes a row that will not be used again share the memory of an older one.
    pub(super) fn site_at_home(&mut self, row: RowId, home: RowId) {
        if std::mem::replace(&mut self[row].siting, Siting::AtHome) == Siting::On16Bytes {
            self[home].siting = Siting::On16Bytes;
        }
        self.homes.push((row, home));
    }

    /// Visits each of these rows that is on a tile, with its users, its size and that tile's pressure.
    #[inline]
    fn for_each_on_tile(
        &mut self,
        rows: Range<RowId>,
        visit: impl Fn(&mut Row, u32, u64, &mut Pressure),
    ) {
        let (buffers, pressure) = (&self.buffers[..], &mut self.pressure[..]);
        for (row, &users) in self.list[indices(rows.clone())]
            .iter_mut()
            .zip(&self.users[indices(rows)])
        {
            if let Some(pressure) = pressure.get_mut(usize::from(row.tile)) {
                visit(row, users, buffers[row.buffer as usize].bytes, pressure);
            }
        }
    }

    pub(super) fn retain(&mut self, rows: Range<RowId>) {
        let mut any_first = false;
        for users in &mut self.users[indices(rows.clone())] {
            *users += 1;
            any_first |= *users == 1;
        }
        if any_first {
            self.for_each_on_tile(rows, |row, users, bytes, pressure| {
                match (users, row.hold) {
                    (1, Hold::None) => {
                        row.death = Tick::MAX;
                        pressure.gain(bytes);
                    }
                    (1, _) => pressure.lingering -= 1,
                    _ => {}
                }
            });
        }
    }

    pub(super) fn release(&mut self, rows: Range<RowId>) {
        let (mut any_last, now) = (false, self.ticks.len() as Tick);
        for users in &mut self.users[indices(rows.clone())] {
            *users -= 1;
            any_last |= *users == 0;
        }
        if any_last {
            self.for_each_on_tile(rows, |row, users, bytes, pressure| {
                match (users, row.hold) {
                    (0, Hold::None) => {
                        row.death = now;
                        pressure.lose(bytes);
                    }
                    (0, _) => pressure.lingering += 1,
                    _ => {}
                }
            });
        }
    }

    /// Keeps rows alive for a waiting transfer. The host's never die, so they are not held.
    pub(super) fn hold(&mut self, rows: Range<RowId>, hold: Hold) {
        self.for_each_on_tile(rows, |row, users, bytes, pressure| {
            if (users, row.hold) == (0, Hold::None) {
                row.death = Tick::MAX;
                pressure.gain(bytes);
                pressure.lingering += 1;
            }
            row.hold = row.hold.max(hold);
        });
    }

    /// Ends whatever hold these rows are under.
    pub(super) fn let_go(&mut self, rows: Range<RowId>) {
        let now = self.ticks.len() as Tick;
        self.for_each_on_tile(rows, |row, users, bytes, pressure| {
            if std::mem::replace(&mut row.hold, Hold::None) != Hold::None && users == 0 {
                row.death = now;
                pressure.lose(bytes);
                pressure.lingering -= 1;
            }
        });
    }
}
