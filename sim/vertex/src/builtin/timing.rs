//! What the cost formulas share.

use crate::Device;
use crate::device::WORKERS;
use crate::{Cost, Origin};

/// Cycles from one instruction bundle of a worker to its next, as the six take turns.
pub(crate) const SLOT: usize = WORKERS;

/// Cycles to start and finish a vertex that the vendor's formulas leave out. Fitted to `BinaryOp1D`, and
/// applied to the families that have no count of their own.
pub(crate) const LAUNCH: usize = 82;

/// The busiest worker's share.
pub(super) fn per_worker(count: usize) -> usize {
    count.div_ceil(WORKERS)
}

/// The counts come from GC200 and Bow chips, so on the others the same formula is an assumption.
pub(super) fn fitted(cycles: usize) -> impl Fn(Device) -> Cost {
    move |device| {
        let origin = if matches!(device, Device::Gc200 | Device::Bow) {
            Origin::Fitted
        } else {
            Origin::Assumed
        };
        Cost::new(cycles as u64, origin)
    }
}

pub(super) fn vendor(cycles: usize) -> impl Fn(Device) -> Cost {
    move |_| Cost::new(cycles as u64, Origin::Vendor)
}

pub(super) fn assumed(cycles: usize) -> impl Fn(Device) -> Cost {
    move |_| Cost::new(cycles as u64, Origin::Assumed)
}
