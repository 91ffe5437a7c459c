//! Gives each row an address on its tile, now that every lifetime is known.

mod fit;

use std::rc::Rc;

use self::fit::{Fit, Request};
use super::PlanOptions;
use super::error::{Planned, check_cancelled};
use super::rows::{ALIGNMENT, Buffer, Row, RowId, Rows, Siting, Tick};
use crate::Device;

/// One tile's use of memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct TileMemory {
    /// The rows that have memory of their own: constants, and then the rest in order of birth.
    pub rows: Vec<RowId>,
    /// The most that it holds at once, and the first tick at which it does.
    pub peak: u64,
    pub peak_tick: Tick,
    /// One past its highest address. Gaps can make this more than `peak`.
    pub extent: u64,
}

impl TileMemory {
    fn record(&mut self, fit: &Fit, rows: &Rows) {
        self.peak = fit.peak;
        self.peak_tick = fit.peak_tick;
        self.extent = fit.extent;
        if fit.peak_tick == 0 {
            // Constants alone make the peak, so the step to blame is the one that brought the last of them.
            let constants = self.rows.iter().take_while(|&&row| rows.is_constant(row));
            self.peak_tick = constants.last().map_or(0, |&row| rows.buffer(row).birth);
        }
    }
}

/// Fits one tile after another. Neighbours usually do the same work, and then share a fit.
struct Fitter {
    capacity: u64,
    latest_requests: Vec<Request>,
    latest: Rc<Fit>,
    worth_searching: bool,
}

impl Fitter {
    fn new(device: Device) -> Self {
        Self {
            capacity: device.tile_bytes(),
            latest_requests: Vec::new(),
            latest: Rc::default(),
            worth_searching: true,
        }
    }

    /// It keeps `requests` to compare with the next tile's, and leaves a spare vector in their place.
    fn fit(&mut self, requests: &mut Vec<Request>) -> Rc<Fit> {
        if requests.is_empty() {
            return Rc::default();
        }
        if *requests != self.latest_requests {
            self.latest = Rc::new(fit::fit(requests, self.capacity, self.worth_searching));
            self.worth_searching &= self.latest.extent <= self.capacity;
            std::mem::swap(requests, &mut self.latest_requests);
        }
        self.latest.clone()
    }
}

/// How many tiles' rows are visited together.
const NEIGHBOURS: usize = 8;

/// Visits a few rows of each tile in turn, with the indices of the tile and the row. One
/// tile's rows lie far apart in the host's memory, but beside those of its neighbours.
fn in_turns(tiles: &[TileMemory], mut visit: impl FnMut(usize, usize, RowId)) {
    const TURN: usize = 64;
    let longest = tiles.iter().map(|tile| tile.rows.len()).max().unwrap_or(0);
    for first in (0..longest).step_by(TURN) {
        for (number, tile) in tiles.iter().enumerate() {
            for (index, &row) in tile.rows.iter().enumerate().skip(first).take(TURN) {
                visit(number, index, row);
            }
        }
    }
}

pub(super) fn assign(rows: &mut Rows, options: &PlanOptions) -> Planned<Vec<TileMemory>> {
    let device = options.device;
    let needs = |buffer: &Buffer| (buffer.padded_bytes(), buffer.first_tick());
    let by_buffer: Vec<_> = rows.buffers.iter().map(needs).collect();
    let request = |row: Row| {
        let (bytes, birth) = by_buffer[row.buffer as usize];
        let alignment = if row.siting == Siting::On16Bytes {
            16
        } else {
            ALIGNMENT
        };
        Request {
            bytes,
            alignment,
            birth,
            death: row.death,
        }
    };

    let mut tiles = rows_by_tile(rows, device);
    let mut requests: [Vec<Request>; NEIGHBOURS] = Default::default();
    let mut fitter = Fitter::new(device);
    for group in tiles.chunks_mut(NEIGHBOURS) {
        check_cancelled(&options.cancel)?;
        requests.iter_mut().for_each(Vec::clear);
        in_turns(group, |tile, _, row| {
            requests[tile].push(request(rows[row]))
        });
        let fits: Vec<_> = requests[..group.len()]
            .iter_mut()
            .map(|requests| fitter.fit(requests))
            .collect();
        in_turns(group, |tile, index, row| {
            rows[row].address = fits[tile].addresses[index].try_into().unwrap_or(u32::MAX);
        });
        for (tile, fit) in group.iter_mut().zip(fits) {
            tile.record(&fit, rows);
        }
    }
    // An inner loop's home may itself be at the home of an outer one, which comes later.
    for guest in std::mem::take(&mut rows.guests).into_iter().rev() {
        rows[guest.row].address = rows[guest.home].address;
    }
    Ok(tiles)
}

fn rows_by_tile(rows: &Rows, device: Device) -> Vec<TileMemory> {
    let mut counts = vec![0; device.tiles()];
    for row in rows.list.iter().filter(|row| row.needs_memory()) {
        counts[usize::from(row.tile)] += 1;
    }
    let with_room = |count| TileMemory {
        rows: Vec::with_capacity(count),
        ..TileMemory::default()
    };
    let mut tiles: Vec<_> = counts.into_iter().map(with_room).collect();
    for &id in &rows.constants {
        tiles[usize::from(rows[id].tile)].rows.push(id);
    }
    let mut first = 0;
    for made_together in rows.list.chunk_by(|a, b| a.buffer == b.buffer) {
        if !rows.is_constant(first) {
            for (id, row) in (first..)
                .zip(made_together)
                .filter(|(_, row)| row.needs_memory())
            {
                tiles[usize::from(row.tile)].rows.push(id);
            }
        }
        first += made_together.len() as RowId;
    }
    tiles
}
