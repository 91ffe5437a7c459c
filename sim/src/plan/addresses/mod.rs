//! Gives each row an address on its tile, now that every lifetime is known.

mod fit;

use self::fit::{Fit, Request};
use super::rows::{ALIGNMENT, Buffer, HOST, Row, RowId, Rows, Siting, Tick};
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

pub(super) fn assign(rows: &mut Rows, device: Device) -> Vec<TileMemory> {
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
    let mut requests = Vec::new();
    let mut previous = Vec::new();
    let mut fit = Fit::default();
    let mut worth_searching = true;
    for tile in tiles.iter_mut().filter(|tile| !tile.rows.is_empty()) {
        requests.clear();
        requests.extend(tile.rows.iter().map(|&row| request(rows[row])));
        // Neighbouring tiles usually do the same work, and then have the same addresses.
        if requests != previous {
            fit = fit::fit(&requests, device.tile_bytes(), worth_searching);
            worth_searching &= fit.extent <= device.tile_bytes();
            std::mem::swap(&mut requests, &mut previous);
        }
        for (&row, &address) in tile.rows.iter().zip(&fit.addresses) {
            rows[row].address = address.try_into().unwrap_or(u32::MAX);
        }
        tile.peak = fit.peak;
        tile.peak_tick = fit.peak_tick;
        tile.extent = fit.extent;
        if fit.peak_tick == 0 {
            // Constants alone make the peak, so the step to blame is the one that brought the last of them.
            let constants = tile.rows.iter().take_while(|&&row| rows.is_constant(row));
            tile.peak_tick = constants.last().map_or(0, |&row| rows.buffer(row).birth);
        }
    }
    // An inner loop's home may itself be at the home of an outer one, which comes later.
    for guest in std::mem::take(&mut rows.guests).into_iter().rev() {
        rows[guest.row].address = rows[guest.home].address;
    }
    tiles
}

fn rows_by_tile(rows: &Rows, device: Device) -> Vec<TileMemory> {
    let needs_memory = |row: &Row| row.tile != HOST && row.siting != Siting::AtHome;
    let mut counts = vec![0; device.tiles()];
    for row in rows.list.iter().filter(|row| needs_memory(row)) {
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
                .filter(|(_, row)| needs_memory(row))
            {
                tiles[usize::from(row.tile)].rows.push(id);
            }
        }
        first += made_together.len() as RowId;
    }
    tiles
}
