//! Brings the bytes of a thread's next list into its cache, while it runs the one before.
//!
//! The tiles together are far larger than the host's cache, so each tile's turn would otherwise start with a wait.

use super::stage::{Effort, List, Task};
use super::tile::Surroundings;
use crate::prefetch::prefetch;

/// A longer list has long fields, whose bytes the processor learns to fetch by itself.
const MOST_EFFORT: Effort = 1 << 14;

/// Asks for what each task reads or writes on its first tile.
pub(super) fn fetch(list: &List, around: &Surroundings) {
    if list.effort > MOST_EFFORT {
        return;
    }
    let fetch = |tile: u16, address: u32, bytes: usize| {
        prefetch(around.origins[usize::from(tile)] + address as usize, bytes);
    };
    for task in &around.phase.tasks[list.tasks.clone()] {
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
