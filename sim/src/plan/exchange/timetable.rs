//! When each send of an exchange takes place, and so how long the exchange lasts.
//!
//! The chip has no queues: a compiler fixes the cycle of every send. A tile sends one thing at a time, and listens to one
//! other tile at a time, so a send must wait until its sender and all its listeners are free at once. Those waits are the
//! gaps by which an exchange outlasts its busiest tile.
//!
//! This is list scheduling, which is quick but need not find the shortest timetable.

use std::collections::BTreeMap;

/// The number of sends among which listeners look for a free sender. It keeps the work in proportion to the sends.
const LOOKAHEAD: usize = 32;

/// All that one tile has for one set of listeners.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Transmission {
    pub tile: u16,
    /// Whether it goes 64 bits at a time, so that the other tile of the pair cannot send.
    pub is_wide: bool,
    pub cycles: u64,
}

/// The sends that one set of tiles is to hear.
pub(super) struct Queue<'l> {
    listeners: &'l [u16],
    sends: Vec<Transmission>,
    /// So many at the start of `sends` have their times.
    booked: usize,
}

pub(super) struct Timetable {
    /// The cycle from which each tile is free to send.
    sends_from: Vec<u64>,
    /// The cycle from which each tile is free to listen.
    listens_from: Vec<u64>,
}

impl Transmission {
    /// The tiles that can send nothing else meanwhile, which are one and the same unless it is wide.
    fn occupied(self) -> [usize; 2] {
        [self.tile, self.tile ^ u16::from(self.is_wide)].map(usize::from)
    }
}

impl<'l> Queue<'l> {
    pub fn new(listeners: &'l [u16], sends: Vec<Transmission>) -> Self {
        Self {
            listeners,
            sends,
            booked: 0,
        }
    }

    fn is_done(&self) -> bool {
        self.booked == self.sends.len()
    }
}

impl Timetable {
    pub fn new(tiles: usize) -> Self {
        Self {
            sends_from: vec![0; tiles],
            listens_from: vec![0; tiles],
        }
    }

    /// The cycle at which all that is booked has arrived.
    pub fn length(&self) -> u64 {
        self.listens_from.iter().copied().max().unwrap_or(0)
    }

    /// A tile does not listen while it copies what it has already.
    pub fn book_copy(&mut self, tile: u16, cycles: u64) {
        let own = &mut self.listens_from[usize::from(tile)];
        *own = own.saturating_add(cycles);
    }

    /// Books the sends of queues that have no listener in common. Whichever has its listeners free soonest goes next.
    pub fn book_round(&mut self, queues: &mut [Queue]) {
        // Sends are mostly of a few lengths, so many queues are free from the same cycle.
        let mut free_from = BTreeMap::<u64, Vec<usize>>::new();
        for (index, queue) in queues
            .iter()
            .enumerate()
            .filter(|(_, queue)| !queue.is_done())
        {
            free_from
                .entry(self.all_listen_from(queue.listeners))
                .or_default()
                .push(index);
        }
        while let Some((now, mut free)) = free_from.pop_first() {
            free.sort_unstable();
            for index in free {
                let queue = &mut queues[index];
                let send = self.take_next(queue, now);
                let end = self.book_send(send, now);
                if queue.is_done() {
                    for &tile in queue.listeners {
                        self.listens_from[usize::from(tile)] = end;
                    }
                } else {
                    free_from.entry(end).or_default().push(index);
                }
            }
        }
    }

    fn take_next(&self, queue: &mut Queue, now: u64) -> Transmission {
        let left = &mut queue.sends[queue.booked..];
        if queue.booked == 0 {
            // Queues that have the same senders then go round them in step, each from a different one.
            left.rotate_left(self.soonest(left, now));
        } else {
            let chosen = self.soonest(&left[..left.len().min(LOOKAHEAD)], now);
            left[..=chosen].rotate_right(1);
        }
        queue.booked += 1;
        left[0]
    }

    fn all_listen_from(&self, tiles: &[u16]) -> u64 {
        let each = tiles
            .iter()
            .map(|&tile| self.listens_from[usize::from(tile)]);
        each.max().unwrap_or(0)
    }

    fn start_of(&self, send: Transmission, now: u64) -> u64 {
        let [own, partner] = send.occupied().map(|tile| self.sends_from[tile]);
        now.max(own).max(partner)
    }

    /// The index of the first send that can start now, or else of the one that can start soonest.
    fn soonest(&self, sends: &[Transmission], now: u64) -> usize {
        let (mut best, mut best_start) = (0, u64::MAX);
        for (index, &send) in sends.iter().enumerate() {
            let start = self.start_of(send, now);
            if start == now {
                return index;
            }
            if start < best_start {
                (best, best_start) = (index, start);
            }
        }
        best
    }

    /// Returns the cycle at which it ends.
    fn book_send(&mut self, send: Transmission, now: u64) -> u64 {
        let end = self.start_of(send, now).saturating_add(send.cycles);
        for tile in send.occupied() {
            self.sends_from[tile] = end;
        }
        end
    }
}
