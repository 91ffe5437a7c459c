//! The cycles of what is not a vertex.

use crate::Device;
use crate::vertex::{Cost, Origin};

/// Waiting for other tiles without sending anything. No chip has been measured for this alone; it is a GC2's
/// latency with a sync, less its typical latency without one.
pub(super) const SYNC: Cost = Cost::new(105, Origin::Assumed);

pub(super) const FREE: Cost = Cost::new(0, Origin::Assumed);

/// A worker loads the number of the pass, adds one and stores it, in three slots.
pub(super) const PASS_NUMBER: Cost = Cost::new(18, Origin::Assumed);

/// A tile sends and receives one 32-bit word in a cycle, and can do both at once.
pub(super) const WORD: u64 = 4;

/// The time on the host link, at the rates that were measured on an IPU-M2000. Its latency is left out.
pub(crate) fn host_seconds(bytes_to_tiles: u64, bytes_from_tiles: u64) -> f64 {
    bytes_to_tiles as f64 / 3.3e9 + bytes_from_tiles as f64 / 3.76e9
}

/// A copy from streaming memory. Both constants are from one Bow's reads of 1 to 64 MiB, and the first includes a small
/// product, so it is too high if anything.
pub(super) fn streamed_read(device: Device, bytes: u64) -> Cost {
    const SECONDS_EACH: f64 = 10e-6;
    const BYTES_A_SECOND: f64 = 7.1e9;
    measured_on(
        Device::Bow,
        device,
        ((SECONDS_EACH + bytes as f64 / BYTES_A_SECOND) * device.clock_hz()) as u64,
    )
}

/// Only the chip that a count came from has evidence for it.
pub(super) fn measured_on(chip: Device, device: Device, cycles: u64) -> Cost {
    Cost::new(
        cycles,
        if device == chip {
            Origin::Fitted
        } else {
            Origin::Assumed
        },
    )
}

/// An exchange whose timetable has this length.
pub(super) fn exchange(device: Device, length: u64, tiles_taking_part: u64) -> Cost {
    // Sync and latency: a base, and one more cycle for this many tiles.
    const LATENCY: u64 = 210;
    const TILES_PER_CYCLE: u64 = 18;
    measured_on(
        Device::Gc2,
        device,
        length.saturating_add(LATENCY + tiles_taking_part / TILES_PER_CYCLE),
    )
}

/// A copy within a tile, of this many separate runs: the cheaper of one worker moving a word in each slot, and all
/// six moving 8 bytes a cycle after their start.
pub(super) fn copy(device: Device, bytes: usize, runs: usize) -> Cost {
    let bytes = bytes as u64;
    let runs = runs as u64;
    let one_worker = 13 + 6 * bytes.div_ceil(WORD).max(runs);
    let six_workers = 284 + bytes.div_ceil(8) + 2 * (runs - 1);
    if one_worker <= six_workers {
        measured_on(Device::Gc2, device, one_worker)
    } else {
        measured_on(Device::C600, device, six_workers)
    }
}

/// Picking this many runs out of the words that came for them: a copy, and a slot to shift and merge each word.
pub(super) fn unpack(device: Device, bytes: usize, runs: usize) -> Cost {
    let merging = (bytes as u64).div_ceil(WORD);
    Cost::new(copy(device, bytes, runs).cycles + merging, Origin::Assumed)
}
