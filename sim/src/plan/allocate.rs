//! Gives each row an address on its tile, now that every lifetime is known.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::rows::{ALIGNMENT, HOST, Row, RowId, Rows, Siting, Tick};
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

#[derive(Clone, Copy, PartialEq, Eq)]
struct Request {
    bytes: u64,
    alignment: u64,
    birth: Tick,
    death: Tick,
}

type Priority = fn(&Request) -> (u64, u64);

#[derive(Default)]
struct Layout {
    addresses: Vec<u64>,
    peak: u64,
    peak_tick: Tick,
    extent: u64,
}

pub(super) fn assign_addresses(rows: &mut Rows, device: Device) -> Vec<TileMemory> {
    let mut tiles = rows_by_tile(rows, device);
    let (mut requests, mut previous, mut layout) = (Vec::new(), Vec::new(), Layout::default());
    let mut worth_searching = true;
    for tile in tiles.iter_mut().filter(|tile| !tile.rows.is_empty()) {
        requests.clear();
        requests.extend(tile.rows.iter().map(|&row| request(rows, row)));
        // Neighbouring tiles usually do the same work, and then have the same layout.
        if requests != previous {
            layout = lay_out(&requests, device.tile_bytes(), worth_searching);
            worth_searching &= layout.extent <= device.tile_bytes();
            std::mem::swap(&mut requests, &mut previous);
        }
        for (&row, &address) in tile.rows.iter().zip(&layout.addresses) {
            rows[row].address = address.try_into().unwrap_or(u32::MAX);
        }
        (tile.peak, tile.peak_tick, tile.extent) = (layout.peak, layout.peak_tick, layout.extent);
        if layout.peak_tick == 0 {
            // Constants alone make the peak, so the step to blame is the one that brought the last of them.
            let constants = tile.rows.iter().take_while(|&&row| rows.is_constant(row));
            tile.peak_tick = constants.last().map_or(0, |&row| rows.buffer(row).birth);
        }
    }
    // An inner loop's home may itself be at the home of an outer one, which comes later.
    for (row, home) in std::mem::take(&mut rows.homes).into_iter().rev() {
        rows[row].address = rows[home].address;
    }
    tiles
}

fn rows_by_tile(rows: &Rows, device: Device) -> Vec<TileMemory> {
    let needs_memory = |row: &Row| row.tile != HOST && row.siting != Siting::AtHome;
    let mut counts = vec![0; device.tiles()];
    rows.list.iter().filter(|row| needs_memory(row)).for_each(|row| counts[usize::from(row.tile)] += 1);
    let with_room = |count| TileMemory { rows: Vec::with_capacity(count), ..TileMemory::default() };
    let mut tiles: Vec<_> = counts.into_iter().map(with_room).collect();
    let others = (0..).zip(&rows.list).filter(|&(id, row)| needs_memory(row) && !rows.is_constant(id));
    let in_order = rows.constants.iter().map(|&id| (id, &rows[id])).chain(others);
    in_order.for_each(|(id, row)| tiles[usize::from(row.tile)].rows.push(id));
    tiles
}

fn request(rows: &Rows, row: RowId) -> Request {
    let (birth, death) = rows.lifetime(row);
    let alignment = if rows[row].siting == Siting::On16Bytes { 16 } else { ALIGNMENT };
    Request { bytes: rows.buffer(row).padded_bytes(), alignment, birth, death }
}

fn lay_out(requests: &[Request], capacity: u64, worth_searching: bool) -> Layout {
    /// The search takes time in proportion to the square of the rows.
    const MOST_ROWS_TO_SEARCH: usize = 8192;
    // Where there is room, long rows start on the host's cache lines, which its vector units prefer.
    let roomy = first_fit(requests, |request| if request.bytes >= 1024 { 64 } else { request.alignment });
    if roomy.extent <= capacity {
        return roomy;
    }
    let tight = first_fit(requests, |request| request.alignment);
    if tight.extent <= capacity
        || tight.peak > capacity
        || requests.len() > MOST_ROWS_TO_SEARCH
        || !worth_searching
    {
        return tight;
    }
    let orders: [Priority; 3] = [
        |request| (request.bytes, u64::from(request.death - request.birth)),
        |request| (u64::from(request.death - request.birth), request.bytes),
        |request| (u64::from(request.death), request.bytes),
    ];
    orders.into_iter().fold(tight, |best, priority| {
        let searched = (best.extent > capacity)
            .then(|| by_priority(requests, priority))
            .filter(|(_, extent)| *extent < best.extent);
        match searched {
            Some((addresses, extent)) => Layout { addresses, extent, ..best },
            None => best,
        }
    })
}

/// Takes the rows in order of birth, and puts each in the lowest gap that holds it.
fn first_fit(requests: &[Request], alignment: impl Fn(&Request) -> u64) -> Layout {
    let mut layout = Layout { addresses: Vec::with_capacity(requests.len()), ..Layout::default() };
    // In order of address. The last is all the space above the highest live row.
    let mut gaps = vec![(0, u64::MAX)];
    // The tick of each death to come, above the index of its request.
    let (mut deaths, mut live) = (BinaryHeap::<Reverse<u64>>::new(), 0_u64);
    // Far beyond any tile, addresses stop growing so that they cannot overflow.
    let end_of = |start: u64, request: &Request| (start + request.bytes).min(1 << 62).max(start);
    for (number, request) in (0..).zip(requests) {
        while let Some(&Reverse(death)) =
            deaths.peek().filter(|death| (death.0 >> 32) as Tick <= request.birth)
        {
            deaths.pop();
            let dead = death as u32 as usize;
            let (start, end) = (layout.addresses[dead], end_of(layout.addresses[dead], &requests[dead]));
            live = live.saturating_sub(end - start);
            let next = gaps.partition_point(|&(gap, _)| gap < start);
            match (next > 0 && gaps[next - 1].1 == start, gaps[next].0 == end) {
                (true, true) => gaps[next - 1].1 = gaps.remove(next).1,
                (true, false) => gaps[next - 1].1 = end,
                (false, true) => gaps[next].0 = start,
                (false, false) => gaps.insert(next, (start, end)),
            }
        }
        let mask = alignment(request) - 1;
        let index = gaps
            .iter()
            .position(|&(start, end)| ((start + mask) & !mask) + request.bytes <= end)
            .unwrap_or(gaps.len() - 1);
        let (gap_start, gap_end) = gaps[index];
        let start = (gap_start + mask) & !mask;
        let end = end_of(start, request);
        match (gap_start < start, end < gap_end) {
            (true, true) => {
                gaps[index].0 = end;
                gaps.insert(index, (gap_start, start));
            }
            (true, false) => gaps[index].1 = start,
            (false, true) => gaps[index].0 = end,
            (false, false) => drop(gaps.remove(index)),
        }
        if request.death != Tick::MAX && start < end {
            deaths.push(Reverse(u64::from(request.death) << 32 | number));
        }
        live = live.saturating_add(request.bytes);
        if live > layout.peak {
            (layout.peak, layout.peak_tick) = (live, request.birth);
        }
        layout.extent = layout.extent.max(end);
        layout.addresses.push(start);
    }
    layout
}

/// Takes the rows from the highest priority down, and puts each as low as those it coexists with allow.
fn by_priority(requests: &[Request], priority: Priority) -> (Vec<u64>, u64) {
    let mut order: Vec<usize> = (0..requests.len()).collect();
    order.sort_by_key(|&index| Reverse(priority(&requests[index])));
    let (mut addresses, mut extent) = (vec![0; requests.len()], 0);
    // In order of address.
    let mut placed: Vec<(u64, Request)> = Vec::new();
    for index in order {
        let (request, mut start) = (requests[index], 0);
        for &(address, other) in
            placed.iter().filter(|(_, other)| other.birth < request.death && request.birth < other.death)
        {
            if start + request.bytes <= address {
                break;
            }
            start = start.max((address + other.bytes).next_multiple_of(request.alignment));
        }
        placed.insert(placed.partition_point(|&(address, _)| address < start), (start, request));
        (addresses[index], extent) = (start, extent.max(start + request.bytes));
    }
    (addresses, extent)
}
