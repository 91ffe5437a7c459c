//! Fits rows with known lifetimes into the memory of one tile.

use std::cmp::Reverse;
use std::ops::Range;

use crate::plan::rows::{ALIGNMENT, Tick};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Request {
    pub bytes: u64,
    pub alignment: u64,
    pub birth: Tick,
    pub death: Tick,
}

type Priority = fn(&Request) -> (u64, u64);

#[derive(Default)]
pub(super) struct Fit {
    pub addresses: Vec<u64>,
    pub peak: u64,
    pub peak_tick: Tick,
    pub extent: u64,
}

/// `requests` are in order of birth.
pub(super) fn fit(requests: &[Request], capacity: u64, worth_searching: bool) -> Fit {
    /// The search takes time in proportion to the square of the rows.
    const MOST_ROWS_TO_SEARCH: usize = 8192;
    /// Where there is room, shorter rows than this go above all the longer ones, whose gaps they would split.
    const SHORT_BYTES: u64 = 1024;
    let apart = first_fit(requests, SHORT_BYTES);
    if apart.extent <= capacity {
        return apart;
    }
    let mut best = first_fit(requests, 0);
    if best.peak > capacity || requests.len() > MOST_ROWS_TO_SEARCH || !worth_searching {
        return best;
    }
    let orders: [Priority; 3] = [
        |request| (request.bytes, u64::from(request.death - request.birth)),
        |request| (u64::from(request.death - request.birth), request.bytes),
        |request| (u64::from(request.death), request.bytes),
    ];
    for priority in orders {
        if best.extent <= capacity {
            break;
        }
        let (addresses, extent) = by_priority(requests, priority);
        if extent < best.extent {
            best = Fit {
                addresses,
                extent,
                ..best
            };
        }
    }
    best
}

/// Free ranges in order of address. The last is all the space above the highest live row.
struct Gaps(Vec<Range<u64>>);

impl Default for Gaps {
    fn default() -> Self {
        Self(vec![Range {
            start: 0,
            end: u64::MAX,
        }])
    }
}

impl Gaps {
    /// Takes the lowest range of this size and alignment.
    #[inline]
    fn take(&mut self, bytes: u64, alignment: u64) -> Range<u64> {
        let gaps = &mut self.0;
        let aligned = |start: u64| (start + alignment - 1) & !(alignment - 1);
        let index = gaps
            .iter()
            .position(|gap| aligned(gap.start) + bytes <= gap.end)
            .unwrap_or(gaps.len() - 1);
        let gap = gaps[index].clone();
        let taken = occupied(aligned(gap.start), bytes);
        match (gap.start < taken.start, taken.end < gap.end) {
            (true, true) => {
                gaps[index].start = taken.end;
                gaps.insert(index, gap.start..taken.start);
            }
            (true, false) => gaps[index].end = taken.start,
            (false, true) => gaps[index].start = taken.end,
            (false, false) => drop(gaps.remove(index)),
        }
        taken
    }

    #[inline]
    fn give_back(&mut self, range: Range<u64>) {
        let gaps = &mut self.0;
        let next = gaps
            .iter()
            .take_while(|gap| gap.start < range.start)
            .count();
        match (
            next > 0 && gaps[next - 1].end == range.start,
            gaps[next].start == range.end,
        ) {
            (true, true) => gaps[next - 1].end = gaps.remove(next).end,
            (true, false) => gaps[next - 1].end = range.end,
            (false, true) => gaps[next].start = range.start,
            (false, false) => gaps.insert(next, range),
        }
    }
}

/// Far beyond any tile, addresses stop growing so that they cannot overflow.
fn occupied(start: u64, bytes: u64) -> Range<u64> {
    start..(start + bytes).min(1 << 62).max(start)
}

/// How many of these are born before a tick. Most rows die soon, so the search gallops from the front.
#[inline]
fn born_before(requests: &[Request], tick: Tick) -> usize {
    let is_earlier = |request: &Request| request.birth < tick;
    let mut start = 0;
    while requests.get(2 * start).is_some_and(is_earlier) {
        start = 2 * start + 1;
    }
    let end = requests.len().min(2 * start);
    start + requests[start..end].partition_point(is_earlier)
}

/// Takes the rows in order of birth, and puts each in the lowest gap that holds it. Those under `short_bytes` have
/// a zone of their own, above the others.
fn first_fit(requests: &[Request], short_bytes: u64) -> Fit {
    const NONE: u32 = u32::MAX;
    let zone_of = |request: &Request| usize::from(request.bytes < short_bytes);
    let mut fit = Fit {
        addresses: Vec::with_capacity(requests.len()),
        ..Fit::default()
    };
    let mut zones = [Gaps::default(), Gaps::default()];
    let mut extents = [0; 2];
    let mut live = 0_u64;
    // Each request has a linked list of those that die just before it is born.
    let mut first_dead = vec![NONE; requests.len() + 1];
    let mut next_dead = vec![NONE; requests.len()];
    for (index, request) in requests.iter().enumerate() {
        let mut dead = first_dead[index];
        while dead != NONE {
            let leaver = &requests[dead as usize];
            let freed = occupied(fit.addresses[dead as usize], leaver.bytes);
            live = live.saturating_sub(freed.end - freed.start);
            zones[zone_of(leaver)].give_back(freed);
            dead = next_dead[dead as usize];
        }
        let zone = zone_of(request);
        let taken = zones[zone].take(request.bytes, request.alignment);
        if request.death != Tick::MAX && !taken.is_empty() {
            let heir = index + 1 + born_before(&requests[index + 1..], request.death);
            next_dead[index] = std::mem::replace(&mut first_dead[heir], index as u32);
        }
        live = live.saturating_add(request.bytes);
        if live > fit.peak {
            fit.peak = live;
            fit.peak_tick = request.birth;
        }
        extents[zone] = extents[zone].max(taken.end);
        fit.addresses.push(taken.start);
    }

    let [long, short] = extents;
    fit.extent = long.max(short);
    if long > 0 && short > 0 {
        let floor = long.next_multiple_of(2 * ALIGNMENT);
        for (address, request) in fit.addresses.iter_mut().zip(requests) {
            *address += floor * zone_of(request) as u64;
        }
        fit.extent = floor + short;
    }
    fit
}

/// Takes the rows from the highest priority down, and puts each as low as those it coexists with allow.
fn by_priority(requests: &[Request], priority: Priority) -> (Vec<u64>, u64) {
    let mut order: Vec<usize> = (0..requests.len()).collect();
    order.sort_by_key(|&index| Reverse(priority(&requests[index])));
    let mut addresses = vec![0; requests.len()];
    let mut extent = 0;
    // In order of address.
    let mut placed: Vec<(u64, Request)> = Vec::new();
    for index in order {
        let request = requests[index];
        let mut start = 0;
        for &(address, other) in placed
            .iter()
            .filter(|(_, other)| other.birth < request.death && request.birth < other.death)
        {
            if start + request.bytes <= address {
                break;
            }
            start = start.max((address + other.bytes).next_multiple_of(request.alignment));
        }
        placed.insert(
            placed.partition_point(|&(address, _)| address < start),
            (start, request),
        );
        addresses[index] = start;
        extent = extent.max(start + request.bytes);
    }
    (addresses, extent)
}
