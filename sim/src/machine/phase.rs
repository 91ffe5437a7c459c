//! Runs one phase, sharing its groups of tiles out between threads.
//!
//! Every list runs to its end or its own stop, so that the earliest stop does not depend on the threads.

use std::sync::Mutex;

use rayon::prelude::*;

use super::stage::{Effort, Handover, List, total_effort};
use super::stop::{Ran, earlier};
use super::tile::{Surroundings, Tile};
use super::worker::Worker;

/// Less effort than this is done faster on one thread than handed to another.
pub(super) const EFFORT_WORTH_A_THREAD: Effort = 1 << 15;
/// A group with this much is worth sharing out list by list.
const EFFORT_WORTH_SPLITTING: Effort = 1 << 22;

/// Neighbouring tiles, and their part in a phase.
struct Group<'a, 'm> {
    first_tile: usize,
    tiles: &'a mut [Tile<'m>],
    lists: &'a [List],
    handovers: &'a [Handover],
}

/// More than one thread means those of the pool that this is called in.
pub(super) fn run(tiles: &mut [Tile], around: &Surroundings, threads: usize) -> Ran {
    let Surroundings { phase, grain, .. } = *around;
    let mut all_tiles = tiles.chunks_mut(grain.group_tiles).enumerate();
    let mut handovers = &phase.handovers[..];
    let lists = phase
        .lists
        .chunk_by(|a, b| grain.group_of(a.first_tile) == grain.group_of(b.first_tile));
    let groups = lists.filter_map(|lists| {
        let (number, tiles) =
            all_tiles.find(|&(number, _)| number == grain.group_of(lists[0].first_tile))?;
        let own =
            handovers.partition_point(|handover| grain.group_of(handover.first_tile()) == number);
        Some(Group {
            first_tile: number * grain.group_tiles,
            tiles,
            lists,
            handovers: handovers.split_off(..own)?,
        })
    });
    let helpful = threads.min((phase.effort / EFFORT_WORTH_A_THREAD) as usize);
    if helpful < 2 {
        return groups
            .map(|group| group.run(around, false))
            .fold(Ok(()), earlier);
    }

    // Each thread starts with the same groups in every phase, so that their bytes stay in its cache, and then
    // takes what the others have not reached. Cores that share no cache are otherwise no faster than one.
    let owner = |group: &Group| group.first_tile / grain.group_tiles % threads;
    let groups: Vec<_> = groups
        .map(|group| (owner(&group), Mutex::new(Some(group))))
        .collect();
    let work = |_| {
        let own = groups
            .iter()
            .filter(|(owner, _)| Some(*owner) == rayon::current_thread_index());
        let unclaimed = own
            .chain(groups.iter().rev())
            .filter_map(|(_, group)| group.lock().ok()?.take());
        unclaimed
            .map(|group| group.run(around, true))
            .fold(Ok(()), earlier)
    };
    (0..helpful)
        .into_par_iter()
        .with_max_len(1)
        .map(work)
        .reduce(|| Ok(()), earlier)
}

impl Group<'_, '_> {
    fn run(mut self, around: &Surroundings, in_pool: bool) -> Ran {
        let list_tiles = around.grain.list_tiles;
        if in_pool && total_effort(self.lists) >= EFFORT_WORTH_SPLITTING {
            self.hand_over_below(usize::MAX);
            let run_list = |tiles: &mut [Tile]| {
                let is_own = |list: &List| Some(list.first_tile) == tiles[0].state.number;
                match self.lists.iter().position(is_own) {
                    Some(index) => Worker::new(around).run(
                        tiles,
                        &self.lists[index],
                        self.lists.get(index + 1),
                    ),
                    None => Ok(()),
                }
            };
            return self
                .tiles
                .par_chunks_mut(list_tiles)
                .map(run_list)
                .reduce(|| Ok(()), earlier);
        }
        let mut worker = Worker::new(around);
        let lists = self.lists;
        let run_list = |(index, list): (usize, &List)| {
            let first = usize::from(list.first_tile);
            self.hand_over_below(first + list_tiles);
            worker.run(
                &mut self.tiles[first - self.first_tile..],
                list,
                lists.get(index + 1),
            )
        };
        lists.iter().enumerate().map(run_list).fold(Ok(()), earlier)
    }

    /// Does the handovers that a tile below `end` takes part in. Leaving the rest until later keeps them in cache.
    fn hand_over_below(&mut self, end: usize) {
        while let [handover, later @ ..] = self.handovers
            && usize::from(handover.first_tile()) < end
        {
            let Handover {
                tiles,
                addresses: [from, to],
                bytes,
            } = *handover;
            let tiles = tiles.map(|tile| usize::from(tile) - self.first_tile);
            let source = from as usize..(from + bytes) as usize;
            match self.tiles.get_disjoint_mut(tiles) {
                Ok([sender, listener]) => listener.write(to, &sender.memory[source]),
                Err(_) => self.tiles[tiles[0]].memory.copy_within(source, to as usize),
            }
            self.handovers = later;
        }
    }
}
