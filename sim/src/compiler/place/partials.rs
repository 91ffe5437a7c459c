//! Bringing partial sums together. The tiles that made the partials of a block share out their sums.

use super::Placer;
use super::array::Blocks;
use super::chip::Layout;
use super::cut::{Cut, lengths};
use crate::Result;
use crate::compiler::ir::Value;
use crate::compiler::shapes::{elements, offsets, permuted};
use crate::program::{Cause, Digit};
use crate::vertex::builtin::map::dense_strides;

/// A vector of `float16`.
const SHORTEST_RUN: usize = 4;

/// Into how many equal parts each inner digit of a block is cut, for at most so many owners.
pub fn owners_along(lengths: &[usize], mut most: usize) -> Vec<usize> {
    let parts_of = |(place, &length): (usize, &usize)| {
        let step = if place + 1 == lengths.len() {
            SHORTEST_RUN
        } else {
            1
        };
        let parts = (1..=most.min(length))
            .rfind(|parts| length.is_multiple_of(parts * step))
            .unwrap_or(1);
        most /= parts;
        parts
    };
    lengths.iter().enumerate().map(parts_of).collect()
}

impl Placer {
    /// For rows in a layout whose copies of a block are its partials: blocks that hold all the terms of their sums.
    pub fn with_owners(
        &mut self,
        partials: Value,
        Layout { cut, tiles }: &Layout,
    ) -> Result<Blocks> {
        let (outer, count) = (lengths(&cut.outer), cut.copies());
        let (copying, distinct): (Vec<_>, Vec<_>) =
            (0..outer.len()).partition(|&place| cut.outer[place].stride == 0);
        let owners = owners_along(&lengths(&cut.inner), count);
        let split = cut.inner.iter().zip(&owners).map(|(&digit, &parts)| {
            let length = digit.length / parts;
            (
                Digit::new(digit.axis, digit.stride * length, parts),
                Digit { length, ..digit },
            )
        });
        let (high, low): (Vec<_>, Vec<_>) = split.unzip();
        let owned = Cut::new(
            &cut.shape,
            &[&permuted(&cut.outer, &distinct)[..], &high].concat(),
            &low,
        );

        let instances = |places: &[usize]| {
            offsets(
                &permuted(&outer, places),
                0,
                &permuted(&dense_strides(&outer), places),
            )
        };
        let copies = &instances(&copying)[..elements(&owners)];
        let owning = instances(&distinct)
            .into_iter()
            .flat_map(|first| copies.iter().map(move |copy| tiles[first + copy]));
        let layout = Layout {
            cut: owned,
            tiles: owning.collect(),
        };

        let pairs = high
            .iter()
            .zip(&low)
            .flat_map(|(high, low)| [high.length, low.length]);
        let by_digit = self.b.reshape(
            partials,
            &outer.iter().copied().chain(pairs).collect::<Vec<_>>(),
        )?;
        let halves = |half: usize| {
            Vec::from_iter((0..low.len()).map(|place| outer.len() + 2 * place + half))
        };
        let by_owner = self.b.transpose(
            by_digit,
            &[distinct, halves(0), copying, halves(1)].concat(),
        )?;
        let by_owner = self.b.reshape(
            by_owner,
            &[layout.tiles.len(), count * layout.cut.block_elements()],
        )?;
        let rows = self.hand_out(
            by_owner,
            &Vec::from_iter(0..layout.tiles.len()),
            &layout.tiles,
            Some(Cause::Partials),
        )?;
        Ok(Blocks {
            partials: Some(count),
            ..self.blocks(rows, &layout)
        })
    }
}
