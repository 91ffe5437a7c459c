//! The planner's memory. It makes rows and hands out leases on them; a row lives while it has one.

mod lease;

use std::ops::Range;

use self::lease::Returns;
pub(super) use self::lease::{Lease, Leased};
use super::PlanErrorKind;
use super::error::Planned;
use super::geometry::places::Places;
use super::geometry::view::View;
use super::rows::{Buffer, Content, Guest, HOST, Owner, Row, RowId, Rows, Siting, Tick, indices};
use crate::Device;
use crate::program::StepId;

/// What a waiting transfer will do with a row. Like a lease, this keeps the row alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Transit {
    None,
    Leaving,
    Arriving,
}

/// A running count, which is used only to choose when to exchange.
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

/// A row on a tile, with all that decides whether it lives.
struct Tenant<'a> {
    death: &'a mut Tick,
    leases: u32,
    transit: &'a mut Transit,
    bytes: u64,
    pressure: &'a mut Pressure,
}

pub(super) struct Memory {
    rows: Rows,
    /// How many leases each row has. These are apart from the rows, so that a range of them changes in lanes.
    leases: Vec<u32>,
    transit: Vec<Transit>,
    pressure: Vec<Pressure>,
    returns: Returns,
}

impl Memory {
    pub fn new(device: Device, expected_rows: usize) -> Self {
        let capacity = expected_rows.min(1 << 20);
        Self {
            rows: Rows {
                list: Vec::with_capacity(capacity),
                ticks: vec![StepId::default()],
                ..Rows::default()
            },
            leases: Vec::with_capacity(capacity),
            transit: Vec::with_capacity(capacity),
            pressure: vec![Pressure::default(); device.tiles()],
            returns: Returns::default(),
        }
    }

    pub fn set_port(&mut self, row: RowId, port: super::rows::Port) {
        self.rows.ports.insert(self.rows[row].buffer, port);
    }

    pub fn rows(&self) -> &Rows {
        &self.rows
    }

    /// The rows with their lifetimes. One that still has a lease lives to the end.
    pub fn finish(mut self) -> Rows {
        self.settle();
        self.rows
    }

    /// What was given up before this call can be reused after it.
    pub fn tick(&mut self, step: StepId) {
        self.settle();
        self.rows.ticks.push(step);
    }

    fn now(&self) -> Tick {
        self.rows.ticks.len() as Tick - 1
    }

    /// A new row on each of `tiles`, which may be the host.
    pub fn allocate(
        &mut self,
        owner: Owner,
        content: Content,
        bytes: usize,
        tiles: &[u16],
    ) -> Planned<Leased> {
        let buffer = self.buffer(Buffer {
            owner,
            content,
            bytes: bytes as u64,
            birth: self.now(),
        });
        let new = self.rows.next_id()..self.rows.next_id() + tiles.len() as RowId;
        if self.rows.list.try_reserve(tiles.len()).is_err() {
            let message = format!("the host lacks the memory for a plan of {} rows", new.end);
            return Err(PlanErrorKind::HostMemory(message));
        }
        let row = |&tile| Row {
            buffer,
            tile,
            siting: Siting::Ordinary,
            death: Tick::MAX,
            address: 0,
        };
        self.rows.list.extend(tiles.iter().map(row));
        self.leases.resize(new.end as usize, 0);
        self.transit.resize(new.end as usize, Transit::None);
        if tiles == [HOST] {
            self.rows[new.start].address = self.rows.host_rows.len() as u32;
            self.rows.host_rows.push(new.start);
        } else if matches!(content, Content::Constant(_)) {
            self.rows.constants.extend(new.clone());
        }
        Ok(self.lease_places(Places::starts(new)))
    }

    /// A constant is loaded tile by tile, and those rows share a buffer.
    fn buffer(&mut self, new: Buffer) -> u32 {
        let is_same = |last: &Buffer| {
            (last.content, &last.owner, last.birth) == (new.content, &new.owner, new.birth)
        };
        let is_constant = matches!(new.content, Content::Constant(_));
        if !(is_constant && self.rows.buffers.last().is_some_and(is_same)) {
            self.rows.buffers.push(new);
        }
        self.rows.buffers.len() as u32 - 1
    }

    /// A row that has died comes back to life, and then never was dead: its memory is not given to another.
    pub fn lease_view(&mut self, view: &View) -> Lease {
        let mut lease = self.empty_lease();
        view.for_each_range(|rows| self.extend(&mut lease, rows));
        lease
    }

    pub fn lease_places(&mut self, places: Places) -> Leased {
        let mut lease = self.empty_lease();
        for rows in places.row_ranges() {
            self.extend(&mut lease, rows);
        }
        Leased { places, lease }
    }

    fn empty_lease(&self) -> Lease {
        Lease {
            ranges: Default::default(),
            returns: self.returns.clone(),
        }
    }

    fn extend(&mut self, lease: &mut Lease, rows: Range<RowId>) {
        let mut any_first = false;
        for leases in &mut self.leases[indices(&rows)] {
            *leases += 1;
            any_first |= *leases == 1;
        }
        if any_first {
            self.for_each_tenant(&rows, |tenant| match (tenant.leases, *tenant.transit) {
                (1, Transit::None) => {
                    *tenant.death = Tick::MAX;
                    tenant.pressure.gain(tenant.bytes);
                }
                (1, _) => tenant.pressure.lingering -= 1,
                _ => {}
            });
        }
        match lease.ranges.last_mut() {
            Some(last) if last.end == rows.start => last.end = rows.end,
            _ => lease.ranges.push(rows),
        }
    }

    /// Takes back the rows of the leases that have been dropped.
    fn settle(&mut self) {
        let next_tick = self.now() + 1;
        let returns = self.returns.clone();
        for rows in returns.borrow_mut().drain(..) {
            let mut any_last = false;
            for leases in &mut self.leases[indices(&rows)] {
                *leases -= 1;
                any_last |= *leases == 0;
            }
            if any_last {
                self.for_each_tenant(&rows, |tenant| match (tenant.leases, *tenant.transit) {
                    (0, Transit::None) => {
                        *tenant.death = next_tick;
                        tenant.pressure.lose(tenant.bytes);
                    }
                    (0, _) => tenant.pressure.lingering += 1,
                    _ => {}
                });
            }
        }
    }

    /// Rows on the host never die, so they are passed over.
    #[inline]
    fn for_each_tenant(&mut self, rows: &Range<RowId>, visit: impl Fn(Tenant)) {
        let buffers = &self.rows.buffers[..];
        let pressures = &mut self.pressure[..];
        let states = self.leases[indices(rows)]
            .iter()
            .zip(&mut self.transit[indices(rows)]);
        for (row, (&leases, transit)) in self.rows.list[indices(rows)].iter_mut().zip(states) {
            if let Some(pressure) = pressures.get_mut(usize::from(row.tile)) {
                let bytes = buffers[row.buffer as usize].bytes;
                visit(Tenant {
                    death: &mut row.death,
                    leases,
                    transit,
                    bytes,
                    pressure,
                });
            }
        }
    }

    /// How many leases each row has.
    pub fn lease_counts(&mut self) -> &[u32] {
        self.settle();
        &self.leases
    }

    pub fn pressure(&mut self) -> &[Pressure] {
        self.settle();
        &self.pressure
    }

    pub fn transit(&self, rows: Range<RowId>) -> &[Transit] {
        &self.transit[indices(&rows)]
    }

    pub fn begin_transit(&mut self, rows: Range<RowId>, transit: Transit) {
        self.for_each_tenant(&rows, |tenant| {
            if tenant.leases == 0 && *tenant.transit == Transit::None {
                *tenant.death = Tick::MAX;
                tenant.pressure.gain(tenant.bytes);
                tenant.pressure.lingering += 1;
            }
            *tenant.transit = transit.max(*tenant.transit);
        });
    }

    pub fn end_transit(&mut self, rows: Range<RowId>) {
        let next_tick = self.now() + 1;
        self.for_each_tenant(&rows, |tenant| {
            let was = std::mem::replace(tenant.transit, Transit::None);
            if was != Transit::None && tenant.leases == 0 {
                *tenant.death = next_tick;
                tenant.pressure.lose(tenant.bytes);
                tenant.pressure.lingering -= 1;
            }
        });
    }

    pub fn align_on_16_bytes(&mut self, row: RowId) {
        self.rows[row].siting = Siting::On16Bytes;
    }

    /// Makes a row that will not be used again share the memory of its home, if the home's old contents are dead
    /// before the row is born.
    pub fn try_site_at_home(&mut self, guest: Guest) -> bool {
        self.settle();
        let Guest { row, home } = guest;
        let rows = &mut self.rows;
        let buffer = rows.buffer(row);
        let is_free = self.leases[home as usize] == 0 && rows[home].death <= buffer.birth;
        let is_alike = rows[row].tile == rows[home].tile && buffer.bytes == rows.buffer(home).bytes;
        let is_movable = rows[row].siting != Siting::AtHome && buffer.content == Content::Blank;
        if !(is_free && is_alike && is_movable) {
            return false;
        }
        if std::mem::replace(&mut rows[row].siting, Siting::AtHome) == Siting::On16Bytes {
            rows[home].siting = Siting::On16Bytes;
        }
        rows.guests.push(guest);
        true
    }
}
