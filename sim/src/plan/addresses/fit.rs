//! Fits rows with known lifetimes into the memory of one tile.

use std::cmp::Reverse;
use std::ops::Range;

use crate::plan::rows::Tick;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Request {
    pub bytes: u64,
    pub alignment: u64,
    pub birth: Tick,
    pub death: Tick,
}

type Priority = fn(&Request) -> (u64, u64);

#[derive(Default)]
pub(super) struct Layout {
    pub addresses: Vec<u64>,
    pub peak: u64,
    pub peak_tick: Tick,
    pub extent: u64,
}

/// `requests` are in order of birth.
pub(super) fn lay_out(requests: &[Request], capacity: u64, worth_searching: bool) -> Layout {
    /// The search takes time in proportion to the square of the rows.
    const MOST_ROWS_TO_SEARCH: usize = 8192;
    // Where there is room, long rows start on the host's cache lines, which its vector units prefer.
    let roomy = first_fit(requests, |request| {
        if request.bytes >= 1024 {
            64
        } else {
            request.alignment
        }
    });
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
            Some((addresses, extent)) => Layout {
                addresses,
                extent,
                ..best
            },
            None => best,
        }
    })
}

/// Free ranges in order of address. The last is all the space above the highest live row.
struct Gaps(Vec<Range<u64>>);

impl Gaps {
    /// Takes the lowest range of this size and alignment.
    #[inline]
    fn take(&mut self, bytes: u64, alignment: u64) -> Range<u64> {
        let (gaps, aligned) = (&mut self.0, |start: u64| {
            (start + alignment - 1) & !(alignment - 1)
        });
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

/// How many of these are born before a tick. Most rows die soon, so the first few are tried one by one.
#[inline]
fn born_before(requests: &[Request], tick: Tick) -> usize {
    let is_earlier = |request: &Request| request.birth < tick;
    let nearby = requests
        .iter()
        .take(8)
        .position(|request| !is_earlier(request));
    nearby.unwrap_or_else(|| requests.partition_point(is_earlier))
}

/// Takes the rows in order of birth, and puts each in the lowest gap that holds it.
fn first_fit(requests: &[Request], alignment: impl Fn(&Request) -> u64) -> Layout {
    const NONE: u32 = u32::MAX;
    let mut layout = Layout {
        addresses: Vec::with_capacity(requests.len()),
        ..Layout::default()
    };
    let (mut gaps, mut live) = (
        Gaps(vec![Range {
            start: 0,
            end: u64::MAX,
        }]),
        0_u64,
    );
    // Each request has a linked list of those that die just before it is born.
    let (mut first_dead, mut next_dead) =
        (vec![NONE; requests.len() + 1], vec![NONE; requests.len()]);
    for (index, request) in requests.iter().enumerate() {
        let mut dead = first_dead[index];
        while dead != NONE {
            let freed = occupied(
                layout.addresses[dead as usize],
                requests[dead as usize].bytes,
            );
            live = live.saturating_sub(freed.end - freed.start);
            gaps.give_back(freed);
            dead = next_dead[dead as usize];
        }
        let taken = gaps.take(request.bytes, alignment(request));
        if request.death != Tick::MAX && !taken.is_empty() {
            let heir = index + 1 + born_before(&requests[index + 1..], request.death);
            next_dead[index] = std::mem::replace(&mut first_dead[heir], index as u32);
        }
        live = live.saturating_add(request.bytes);
        if live > layout.peak {
            (layout.peak, layout.peak_tick) = (live, request.birth);
        }
        layout.extent = layout.extent.max(taken.end);
        layout.addresses.push(taken.start);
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
        (addresses[index], extent) = (start, extent.max(start + request.bytes));
    }
    (addresses, extent)
}
