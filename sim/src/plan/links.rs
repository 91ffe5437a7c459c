//! The time of a step on the links between chips.
//!
//! The chips are a ladder, whose rungs are chips 2k and 2k + 1, and whose ends are joined if it has 16 or more. C600
//! cards are a ring. Rates and routes are those of the vendor's model in PopLibs.

use rustc_hash::FxHashMap;

use super::costs::{self, WORD};
use crate::Device;
use crate::program::Routes;
use crate::vertex::Cost;

/// 85% of 128 · 2³⁰ bits a second, each way.
const LINK_BYTES_A_SECOND: f64 = 0.85 * 16.0 * (1_u64 << 30) as f64;
/// For each four chips, and once more.
const SYNC_SECONDS: f64 = 30e-9;
/// Fitted to the mean of the four small all-reduces on 16 GC2 chips, which take 30 steps.
const STEP_CYCLES: u64 = 2550;
const LEAST_CHIPS_OF_TORUS: usize = 16;

/// Links that carry the same traffic one way, from a chip to its neighbour.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Bundle {
    from: usize,
    to: usize,
    links: usize,
}

/// The shorter way from one index to another along a line of this length, or round it if it is closed.
fn path(
    from: usize,
    to: usize,
    length: usize,
    is_closed: bool,
) -> impl Iterator<Item = (usize, usize)> {
    let upwards = (to + length - from) % length;
    let goes_up = if is_closed {
        2 * upwards <= length
    } else {
        to >= from
    };
    let (steps, stride) = if goes_up {
        (upwards, 1)
    } else {
        (length - upwards, length - 1)
    };
    (0..steps).map(move |step| {
        (
            (from + step * stride) % length,
            (from + (step + 1) * stride) % length,
        )
    })
}

fn route(device: Device, chips: usize, from: usize, to: usize) -> Vec<Bundle> {
    let bundle = |(from, to)| Bundle { from, to, links: 2 };
    if device == Device::C600 {
        return path(from, to, chips, true).map(bundle).collect();
    }
    if from / 2 == to / 2 {
        return vec![Bundle { from, to, links: 4 }];
    }
    let side = to % 2;
    let across = (from % 2 != side).then_some((from, from ^ 1));
    let along = path(from / 2, to / 2, chips / 2, chips >= LEAST_CHIPS_OF_TORUS);
    across
        .into_iter()
        .chain(along.map(|(from, to)| (2 * from + side, 2 * to + side)))
        .map(bundle)
        .collect()
}

/// A part that stays on its chip goes through that chip's exchange, from and to all its tiles alike.
pub(super) fn cost(device: Device, routes: &Routes, part_bytes: usize) -> Cost {
    let chips = routes.sources.len();
    let mut parts_through = FxHashMap::<Bundle, usize>::default();
    let mut parts_staying = vec![0; chips];
    for (from, to) in routes.flows() {
        if from == to {
            parts_staying[to] += 1;
            continue;
        }
        route(device, chips, from, to)
            .into_iter()
            .for_each(|bundle| *parts_through.entry(bundle).or_default() += 1);
    }
    let staying_bytes = parts_staying.into_iter().max().unwrap_or(0) * part_bytes as u64;
    let words_each = staying_bytes.div_ceil(WORD * device.tiles() as u64);
    if parts_through.is_empty() {
        return costs::exchange(device, words_each, device.tiles() as u64);
    }
    let busiest = parts_through
        .iter()
        .map(|(bundle, &parts)| parts as f64 / bundle.links as f64)
        .fold(0.0, f64::max);
    let seconds =
        busiest * part_bytes as f64 / LINK_BYTES_A_SECOND + SYNC_SECONDS * (1 + chips / 4) as f64;
    costs::measured_on(
        Device::Gc2,
        device,
        STEP_CYCLES + words_each.max((seconds * device.clock_hz()) as u64),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_route_crosses_the_rung_first_and_then_takes_the_shorter_way() {
        let hops = |device, chips, from, to| {
            Vec::from_iter(
                route(device, chips, from, to)
                    .iter()
                    .map(|hop| (hop.to, hop.links)),
            )
        };
        assert_eq!(hops(Device::Bow, 8, 3, 2), [(2, 4)]);
        assert_eq!(hops(Device::Bow, 8, 6, 1), [(7, 2), (5, 2), (3, 2), (1, 2)]);
        assert_eq!(hops(Device::Bow, 16, 14, 0), [(0, 2)]);
        assert_eq!(hops(Device::C600, 8, 1, 7), [(0, 2), (7, 2)]);
    }
}
