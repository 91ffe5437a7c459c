//! Collectives on a [ring](Ring). What is on its way stays on one set of tiles, the *lanes*, each of which talks to the
//! same tile of the next chip. So no step of the ring has an exchange within the chip.

use super::Placer;
use super::array::{Array, Storage};
use super::chip::Layout;
use super::cut::Cut;
use crate::compiler::ir::{Fused, Groups, Repeat, Ring, RingWork, Value};
use crate::program::{self, Annotation, Cause, Link};
use crate::vertex::builtin::map::Expression;
use crate::{Error, Result};

impl Placer {
    pub fn ring(&mut self, ring: &Ring, x: &Array) -> Result<Array> {
        let (groups, ty) = (&ring.groups, ring.result_type(&x.ty));
        let (size, elements) = (groups.size(), x.ty.elements());
        match &ring.work {
            RingWork::AllReduce(fold) => {
                // The sums are likely to be wanted where the terms were.
                let home = self.natural_layout(x)?;
                let halves = self.in_halves(x, 1, size)?;
                let lanes = self.lanes(&halves, size);
                let own = self.reduce_scatter(groups, fold, &halves, &lanes)?;
                let all = self.all_gather(groups, own, &lanes)?;
                let all = self.b.reshape(all, &[halves.ty.elements()])?;
                let sums = self.b.part(all, 0, 0..elements)?;
                self.landed(sums, &ty.shape, &home)
            }
            RingWork::ReduceScatter(fold) => {
                let halves = self.in_halves(x, size, 1)?;
                let lanes = self.lanes(&halves, size);
                let own = self.reduce_scatter(groups, fold, &halves, &lanes)?;
                let own = self.reshape(&own, &[own.ty.elements()])?;
                let own = self.part(&own, 0, 0..ty.elements())?;
                self.reshape(&own, &ty.shape)
            }
            RingWork::AllGather => {
                let halves = self.in_halves(x, 1, 1)?;
                let lanes = self.lanes(&halves, size);
                let own = self.rows(&halves, &lanes, Cause::LoopEntry)?;
                let own = Array::new(halves.ty.clone(), Storage::Stored(own));
                let all = self.all_gather(groups, own, &lanes)?;
                let all = self.b.reshape(all, &[size, halves.ty.elements()])?;
                let parts = self.b.part(all, 1, 0..elements)?;
                let cut = self.fresh_cut(&ty.shape);
                let home = self.chip.lay_out(cut, x.element_bytes());
                self.landed(parts, &ty.shape, &home)
            }
        }
    }

    /// A matrix with a row for each half of each part. `x` is so many rows, each of which is cut into `parts` after
    /// zeros have been added to make those equal.
    fn in_halves(&mut self, x: &Array, rows: usize, parts: usize) -> Result<Array> {
        let length = x.ty.elements() / rows;
        let half = length.div_ceil(2 * parts);
        let matrix = self.reshape(x, &[rows, length])?;
        let filled = self.padded(&matrix, 1, 2 * parts * half, 0.0)?;
        self.reshape(&filled, &[2 * rows * parts, half])
    }

    /// The layout of two of these halves. A tile also holds its share of the halves of all `size` places.
    fn lanes(&mut self, halves: &Array, size: usize) -> Layout {
        let half = halves.shape()[1];
        let width = self.cut_for_stack(&[half], 2 * size).block_elements();
        self.chip.lay_out(
            Cut::grid(&[2, half], &[2, width]),
            size * halves.element_bytes(),
        )
    }

    /// From the halves of all places to the fold of this chip's. Each starts at the next chip, and goes round.
    fn reduce_scatter(
        &mut self,
        groups: &Groups,
        fold: &Expression,
        halves: &Array,
        lanes: &Layout,
    ) -> Result<Array> {
        let (turns, shape) = (groups.size() - 1, [2, halves.shape()[1]]);
        let by_turn = self.link(groups.sort_by_turn(), halves)?;
        let first = self.b.part(by_turn, 0, 0..2)?;
        let first = self.landed(first, &shape, lanes)?;
        let later = self.b.part(by_turn, 0, 2..2 + 2 * turns)?;
        let later = self.landed(
            later,
            &first.ty.stacked(turns).shape,
            &lanes.with_cut(lanes.cut.stacked(turns)),
        )?;

        let (open, inputs) = self.begin_loop(turns, vec![first.into()], vec![later.into()])?;
        let (partial, term) = (&inputs[0], &inputs[1]);
        let arrived = self.pass_on(groups, partial, lanes)?;
        let folded = self
            .map_in(
                &Fused::new(&shape, fold.clone()),
                vec![arrived, term.clone()],
                lanes,
            )?
            .ok_or_else(|| Error::Bug("a fold cannot follow the lanes of its ring".into()))?;
        let folded = self.array_of(folded, &shape);
        Ok(self
            .end_repeat(round(turns), &open, vec![folded], Vec::new())?
            .remove(0))
    }

    /// From this chip's halves to those of all places, which have yet to [land](Self::landed).
    fn all_gather(&mut self, groups: &Groups, own: Array, lanes: &Layout) -> Result<Value> {
        let turns = groups.size() - 1;
        let (open, inputs) = self.begin_loop(turns, vec![own.clone().into()], Vec::new())?;
        let arrived = self.pass_on(groups, &inputs[0], lanes)?;
        let results = self.end_repeat(
            round(turns),
            &open,
            vec![arrived.clone()],
            vec![arrived.into()],
        )?;

        let others = self.reshape(&results[1], &[2 * turns, own.shape()[1]])?;
        let by_turn = self.concatenate(&[own, others], 0)?;
        self.link(groups.sort_by_place(), &by_turn)
    }

    fn pass_on(&mut self, groups: &Groups, halves: &Array, lanes: &Layout) -> Result<Array> {
        let arrived = self.link(groups.pass_on(), halves)?;
        self.landed(arrived, halves.shape(), lanes)
    }

    fn link(&mut self, link: Link, x: &Array) -> Result<Value> {
        let parts = self.on_tiles(x)?;
        self.step(program::Op::Link(link), &[parts], Annotation::default())
    }

    /// Puts what a link brought on tiles.
    fn landed(&mut self, arrived: Value, shape: &[usize], layout: &Layout) -> Result<Array> {
        let rows = self.put(arrived, layout, None)?;
        Ok(self.array_of(self.blocks(rows, layout), shape))
    }
}

fn round(turns: usize) -> Repeat {
    Repeat {
        count: turns as u64,
        carried: 1,
        ..Repeat::default()
    }
}
