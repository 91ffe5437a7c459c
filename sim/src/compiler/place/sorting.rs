//! Sorting. Each tile sorts its run of a row, and the runs then go through a bitonic network, in which two tiles swap
//! runs and each keeps one half of their merge.

use super::array::Array;
use super::chip::Layout;
use super::cut::Cut;
use super::{EXCHANGE_CYCLES, Placer};
use crate::compiler::shapes::with_length;
use crate::program::{Annotation, Cause, Tiles};
use crate::vertex::builtin::arrays::sort::{Half, Key, Records};
use crate::{DataType, Result};

/// One exchange and merge. Run `i` meets run `i ^ mask`, and the lower-numbered keeps the lower half.
struct Round {
    runs: usize,
    mask: usize,
    /// The runs that are still needed after it.
    survivors: Vec<usize>,
}

/// The rounds that leave the first `wanted` of so many runs in order. Every comparison points the same way, so runs
/// that would fill the count to a power of two would never move, and need not exist.
fn network(mut runs: usize, wanted: usize) -> Vec<Round> {
    let group = wanted.next_power_of_two();
    let mut rounds = Vec::new();
    let mut sorted = 1;
    while sorted < runs {
        // Once groups are long enough, the upper half of each two is dropped.
        let dropped = if sorted == group { group } else { 0 };
        let survivors: Vec<_> = (0..runs).filter(|run| run & dropped == 0).collect();
        let left = survivors.len();
        rounds.push(Round {
            runs,
            mask: 2 * sorted - 1,
            survivors,
        });
        runs = left;
        let distances = (0..sorted.ilog2()).rev().map(|power| 1 << power);
        rounds.extend(distances.map(|mask| Round {
            runs,
            mask,
            survivors: (0..runs).collect(),
        }));
        sorted = group.min(2 * sorted);
    }
    rounds
}

/// A way to share a sort out.
struct Sharing {
    block: Records,
    /// A block once it is sorted, without the records that cannot be among those kept.
    run: Records,
    rounds: Vec<Round>,
}

impl Sharing {
    fn new(whole: &Records, kept: usize, parts: usize, tiles: usize) -> Self {
        let length = whole.length.div_ceil(parts);
        let parts = whole.length.div_ceil(length);
        let block = Records {
            rows: whole.rows.div_ceil(tiles / parts),
            length,
            ..whole.clone()
        };
        let run = Records {
            length: length.min(kept),
            ..block.clone()
        };
        Self {
            rounds: network(parts, kept.div_ceil(run.length)),
            block,
            run,
        }
    }

    fn cycles(&self) -> usize {
        let words = self.run.words * self.run.rows * self.run.length;
        self.block.sort_cycles(self.run.length)
            + self.rounds.len() * (EXCHANGE_CYCLES + words + self.run.merge_cycles())
    }
}

impl Placer {
    pub fn sort(&mut self, records: Array, keys: &[Key], kept: usize) -> Result<Array> {
        let shape = records.shape().to_vec();
        let whole = Records {
            keys: keys.into(),
            words: shape[0],
            rows: shape[1],
            length: shape[2],
        };
        let tiles = self.chip.tiles();
        let most = tiles.min(whole.length);
        let counts = (0..=most.ilog2())
            .map(|power| 1 << power)
            .chain([most.min(tiles / whole.rows).max(1)]);
        let sharings = counts.map(|parts| Sharing::new(&whole, kept, parts, tiles));
        let best = sharings.min_by_key(Sharing::cycles);
        let Sharing { block, run, rounds } =
            best.unwrap_or_else(|| Sharing::new(&whole, kept, 1, tiles));

        // A record with every bit set comes after any other.
        let mut runs = whole.length.div_ceil(block.length);
        let padded = self.padded(&records, 2, runs * block.length, u32::MAX.into())?;
        let cut = Cut::grid(padded.shape(), &[block.words, block.rows, block.length]);
        let layout = self.chip.lay_out(cut, size_of::<u32>());
        let mut rows = self.rows(&padded, &layout, Cause::Layout)?.rows;
        let mut tiles = layout.tiles;
        rows = self.run(
            block.sort_equation(run.length)?,
            &tiles,
            &[rows],
            DataType::Uint32,
            Annotation::default(),
        )?;

        for round in &rounds {
            let (own, others, halves) = round.instances(tiles.len());
            if own.len() < tiles.len() {
                tiles = own.iter().map(|&index| tiles[index]).collect::<Tiles>();
            }
            let other = self.hand_out(rows, &others, &tiles, Some(Cause::Layout))?;
            if round.survivors.len() < round.runs {
                rows = self.hand_out(rows, &own, &tiles, Some(Cause::Layout))?;
            }
            let fields = [
                rows,
                other,
                self.numbers_on(&tiles, DataType::Uint32, &halves)?,
            ];
            rows = self.run(
                run.merge_equation()?,
                &tiles,
                &fields,
                DataType::Uint32,
                Annotation::default(),
            )?;
            runs = round.survivors.len();
        }
        let sorted = with_length(&shape, 2, runs * run.length);
        let layout = Layout {
            cut: Cut::grid(&sorted, &[run.words, run.rows, run.length]),
            tiles,
        };
        let sorted = self.array_of(self.blocks(rows, &layout), &sorted);
        self.part(&sorted, 2, 0..kept)
    }
}

impl Round {
    /// For each block that survives, of so many: its number, that of its partner, and the [`Half`] that it keeps.
    fn instances(&self, blocks: usize) -> (Vec<usize>, Vec<usize>, Vec<usize>) {
        let instance = |first: usize, run: usize| {
            let (partner, half) = match run ^ self.mask {
                partner if partner >= self.runs => (run, Half::Own),
                partner if partner > run => (partner, Half::Lower),
                partner => (partner, Half::Upper),
            };
            (first + run, first + partner, half as usize)
        };
        let firsts = (0..blocks).step_by(self.runs);
        firsts
            .flat_map(|first| self.survivors.iter().map(move |&run| instance(first, run)))
            .collect()
    }
}
