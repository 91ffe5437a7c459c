//! Runs one phase, sharing its groups of tiles out between threads.
//!
//! Every list runs to its end or its own stop, so that the earliest stop does not depend on the threads.

use std::sync::Mutex;

use rayon::prelude::*;

use super::stage::{Effort, GROUP_TILES, Handover, List, group_of};
use super::stop::{Ran, earlier};
use super::tile::{Surroundings, Tile};
use super::worker::Worker;

/// Less effort than this is done faster on one thread than handed to another.
pub(super) const EFFORT_WORTH_A_THREAD: Effort = 1 << 18;
/// A group with this much is worth sharing out tile by tile.
const EFFORT_WORTH_SPLITTING: Effort = 1 << 22;

/// Neighbouring tiles, and their part in a phase.
struct Group<'a, 'm> {
    number: usize,
    tiles: &'a mut [Tile<'m>],
    lists: &'a [List],
    handovers: &'a [Handover],
}

/// More than one thread means those of the pool that this is called in.
pub(super) fn run(tiles: &mut [Tile], around: &Surroundings, threads: usize) -> Ran {
    let phase = around.phase;
    let (mut all_tiles, mut handovers) = (tiles.chunks_mut(GROUP_TILES).enumerate(), &phase.handovers[..]);
    let groups = phase.lists.chunk_by(|a, b| group_of(a.tile) == group_of(b.tile)).filter_map(|lists| {
        let (number, tiles) = all_tiles.find(|&(number, _)| number == group_of(lists[0].tile))?;
        let own = handovers.partition_point(|handover| group_of(handover.tiles[1]) == number);
        Some(Group { number, tiles, lists, handovers: handovers.split_off(..own)? })
    });
    let helpful = threads.min((phase.effort / EFFORT_WORTH_A_THREAD) as usize);
    if helpful < 2 {
        return groups.map(|group| group.run(around, false)).fold(Ok(()), earlier);
    }

    // Each thread starts with the same groups in every phase, so that their bytes stay in its cache, and then
    // takes what the others have not reached. Cores that share no cache are otherwise no faster than one.
    let groups: Vec<_> = groups.map(|group| (group.number % threads, Mutex::new(Some(group)))).collect();
    let work = |_| {
        let own = groups.iter().filter(|(owner, _)| Some(*owner) == rayon::current_thread_index());
        let unclaimed = own.chain(groups.iter().rev()).filter_map(|(_, group)| group.lock().ok()?.take());
        unclaimed.map(|group| group.run(around, true)).fold(Ok(()), earlier)
    };
    (0..helpful).into_par_iter().with_max_len(1).map(work).reduce(|| Ok(()), earlier)
}

impl Group<'_, '_> {
    fn run(mut self, around: &Surroundings, in_pool: bool) -> Ran {
        self.handovers.iter().for_each(|handover| self.hand_over(handover));
        let effort = self.lists.iter().map(|list| list.effort).fold(0, Effort::saturating_add);
        if in_pool && effort >= EFFORT_WORTH_SPLITTING {
            let run_tile = |tile: &mut Tile| {
                let list = self.lists.iter().find(|list| Some(list.tile) == tile.number);
                list.map_or(Ok(()), |list| Worker::new(around.options).run(tile, list, around))
            };
            return self.tiles.par_iter_mut().map(run_tile).reduce(|| Ok(()), earlier);
        }
        let mut worker = Worker::new(around.options);
        let run_list =
            |list: &List| worker.run(&mut self.tiles[usize::from(list.tile) % GROUP_TILES], list, around);
        self.lists.iter().map(run_list).fold(Ok(()), earlier)
    }

    fn hand_over(&mut self, &Handover { tiles, addresses: [from, to], bytes }: &Handover) {
        let (tiles, source) =
            (tiles.map(|tile| usize::from(tile) % GROUP_TILES), from as usize..(from + bytes) as usize);
        match self.tiles.get_disjoint_mut(tiles) {
            Ok([sender, listener]) => listener.write(to, &sender.memory[source]),
            Err(_) => self.tiles[tiles[0]].memory.copy_within(source, to as usize),
        }
    }
}
