//! A loop's body, looked up once for all its passes.
//!
//! The chip copies a carried result home after each pass. The host gets the same bytes, and the same clock, if the
//! result and its home change places instead: so every other pass runs with their addresses swapped.

use std::ops::Range;

use super::tile::{Call, Tile};
use crate::vertex::Role;

const EVERY_ROLE: &[Role] = &[Role::In, Role::InOut, Role::Out, Role::Scratch];

/// A copy of one run of bytes within a tile, at the end of a pass.
pub(super) struct Carry {
    /// The tile's place in its list.
    pub tile: usize,
    pub from: Range<usize>,
    pub to: Range<usize>,
    pub cycles: u64,
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

fn contains(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl Carry {
    pub fn make(&self, tiles: &mut [Tile]) {
        tiles[self.tile]
            .memory
            .copy_within(self.from.clone(), self.to.start);
    }

    fn touches(&self, bytes: &Range<usize>) -> bool {
        overlap(&self.from, bytes) || overlap(&self.to, bytes)
    }

    /// Where a field is when the two ends have changed places.
    fn swapped(&self, field: &Range<usize>) -> Option<usize> {
        let moved = |old: &Range<usize>, new: &Range<usize>| {
            contains(old, field).then(|| new.start + (field.start - old.start))
        };
        moved(&self.from, &self.to).or_else(|| moved(&self.to, &self.from))
    }

    /// Whether no call can tell a swap from the copy: each field moves whole or not at all, and the source is
    /// written over before it is read again.
    fn can_be_a_swap(&self, calls: &[(usize, Call)]) -> bool {
        let frames = || {
            calls
                .iter()
                .filter(|(tile, _)| *tile == self.tile)
                .map(|(_, call)| &call.frame)
        };
        let moves_whole =
            |(_, field): (_, Range<usize>)| !self.touches(&field) || self.swapped(&field).is_some();
        let is_source = |(_, field): (_, Range<usize>)| overlap(&self.from, &field);
        let first_user = frames().find(|frame| frame.fields(EVERY_ROLE).any(is_source));
        let keeps_alignment = self.from.start % 8 == self.to.start % 8;
        keeps_alignment
            && frames().all(|frame| frame.fields(EVERY_ROLE).all(moves_whole))
            && first_user.is_some_and(|frame| {
                frame
                    .fields(&[Role::Out])
                    .any(|(_, field)| field == self.from)
            })
    }
}

/// Calls, each with its tile's place in the list, and then carries.
pub(super) struct Prepared<'a> {
    /// In order of step and tile, so the first to stop is the earliest.
    pub calls: Vec<(usize, Call<'a>)>,
    pub carries: Vec<Carry>,
}

impl Prepared<'_> {
    pub fn can_swap(&self) -> bool {
        let is_alone = |(index, carry): (usize, &Carry)| {
            let mut earlier = self.carries[..index]
                .iter()
                .filter(|other| other.tile == carry.tile);
            earlier.all(|other| !carry.touches(&other.from) && !carry.touches(&other.to))
        };
        self.carries.iter().enumerate().all(is_alone)
            && self
                .carries
                .iter()
                .all(|carry| carry.can_be_a_swap(&self.calls))
    }

    /// The addresses of each call's fields, when the ends of every carry have changed places.
    pub fn swapped_addresses(&self) -> Vec<Vec<u32>> {
        let of_call = |(tile, call): &(usize, Call)| {
            let address = |(_, field): (_, Range<usize>)| {
                let mut carries = self.carries.iter().filter(|carry| carry.tile == *tile);
                carries
                    .find_map(|carry| carry.swapped(&field))
                    .unwrap_or(field.start) as u32
            };
            call.frame.fields(EVERY_ROLE).map(address).collect()
        };
        self.calls.iter().map(of_call).collect()
    }
}
