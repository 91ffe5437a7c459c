//! Brings the bytes of a thread's next list into its cache, while it runs the one before.
//!
//! The tiles together are far larger than the host's cache, so each tile's turn would otherwise start with a wait.

use super::stage::{List, Task};
use super::tile::Surroundings;
use crate::prefetch::prefetch;

/// What later tasks touch is mostly what these have written.
const TASKS_AHEAD: usize = 4;
/// The processor finds the rest of a longer field by itself.
const BYTES_AHEAD: usize = 2048;

/// Asks for the start of what each task reads or writes on its first tile.
pub(super) fn fetch(list: &List, around: &Surroundings) {
    let fetch = |tile: u16, address: u32, bytes: usize| {
        prefetch(
            around.origins[usize::from(tile)] + address as usize,
            bytes.min(BYTES_AHEAD),
        );
    };
    for task in around.phase.tasks[list.tasks.clone()]
        .iter()
        .take(TASKS_AHEAD)
    {
        match task {
            Task::Run(instances) => {
                let addresses = &around.phase.addresses[instances.addresses as usize..];
                for (slot, &address) in instances.launch.bound.slots.iter().zip(addresses) {
                    fetch(instances.tiles[0], address, slot.bytes);
                }
            }
            Task::Receive { rows, bytes, .. } => {
                let row = around.plan.rows[rows.start];
                fetch(row.tile, row.address, *bytes as usize);
            }
            _ => {}
        }
    }
}
