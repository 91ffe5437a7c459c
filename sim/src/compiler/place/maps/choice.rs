//! Choosing the layout of a map: that of an operand, that of where its result must go, or a fresh one.

use super::super::Placer;
use super::super::array::{Array, Input};
use super::super::chip::Layout;
use super::super::cut::Cut;
use super::super::fresh::{LAST_AXIS_STEP, STEP_FOR_CODES};
use super::super::{EXCHANGE_CYCLES, cycles_to_move};
use super::{Axes, Sharing};
use crate::compiler::ir::Fused;
use crate::compiler::shapes::elements;
use crate::host::{element_size, is_fp8};
use crate::{Error, Result};

/// About what a further round of a reduction takes for each total, beside its exchange and the start of its vertex.
const CYCLES_PER_TOTAL: usize = 3;

impl Placer {
    pub(super) fn fresh_block_for(&mut self, fused: &Fused) -> Vec<usize> {
        let reduced = fused
            .reduced
            .as_ref()
            .map_or(&[][..], |reduced| &reduced.axes);
        // What has a peak is about to be rounded to fp8, in this layout.
        let is_for_codes =
            fused.gives_peak || fused.is_peak() || fused.body.result_type().is_ok_and(is_fp8);
        self.fresh_block_in_steps(
            &fused.domain,
            reduced,
            fused.body.cycles_per_element(self.chip.device),
            if is_for_codes {
                STEP_FOR_CODES
            } else {
                LAST_AXIS_STEP
            },
        )
    }

    pub(super) fn share_out(
        &mut self,
        fused: &Fused,
        operands: &[Array],
        destination: Option<&Input>,
    ) -> Result<Sharing> {
        let home = destination
            .and_then(|input| input.settled.get())
            .map(|settled| &settled.layout);
        let whole = operands.iter().filter(|x| x.shape() == fused.domain);
        let mut layouts: Vec<_> = whole
            .filter_map(Array::found)
            .map(|found| found.into_layout())
            .collect();
        layouts.retain(|layout| !self.chip.is_crowded(&layout.tiles));
        layouts.extend(home.filter(|_| fused.reduced.is_none()).cloned());
        layouts.dedup();
        let fresh = Cut::grid(&fused.domain, &self.fresh_block_for(fused));
        layouts.push(
            self.chip
                .lay_out(fresh, element_size(fused.body.result_type()?)),
        );

        let axes = Axes::of(fused, operands);
        let reduced_length = elements(&fused.domain) / elements(&fused.result_shape());
        let makes_progress =
            |sharing: &Sharing| sharing.cut_of_totals(fused).shape[0] <= reduced_length.div_ceil(2);
        let sharings = layouts
            .iter()
            .filter_map(|layout| axes.sharing(layout))
            .filter(makes_progress);
        let cycles_per_element = fused.body.cycles_per_element(self.chip.device);
        let best = sharings.min_by_key(|sharing| {
            self.estimate(fused, operands, sharing, home, cycles_per_element)
        });
        best.ok_or_else(|| Error::Bug(format!("no layout suits the domain {:?}", fused.domain)))
    }

    /// Cycles that serve only to compare layouts.
    fn estimate(
        &self,
        fused: &Fused,
        operands: &[Array],
        sharing: &Sharing,
        home: Option<&Layout>,
        cycles_per_element: f64,
    ) -> usize {
        let cut = &sharing.layout.cut;
        let in_turn = self.chip.blocks_each(cut);
        let mut cycles = ((in_turn * cut.block_elements()) as f64 * cycles_per_element) as usize
            + (in_turn - 1) * EXCHANGE_CYCLES;
        cycles += cycles_to_move(self.bytes_to_fetch(operands, sharing).iter().sum());
        let totals = sharing.cut_of_totals(fused);
        let result_elements = in_turn * totals.block_elements();
        if totals.shape[0] > 1 {
            cycles += 2 * EXCHANGE_CYCLES + CYCLES_PER_TOTAL * result_elements;
        } else if home.is_some_and(|home| *home != sharing.layout.with_cut(totals.canonical())) {
            cycles += cycles_to_move(size_of::<f32>() * result_elements);
        }
        cycles
    }

    /// For each operand that has to move, the bytes that the fullest tile gets of it.
    pub(super) fn bytes_to_fetch(&self, operands: &[Array], sharing: &Sharing) -> Vec<usize> {
        let bytes = |x: &Array| {
            let layout = sharing.layout_of(x.shape());
            let bytes = self.chip.blocks_each(&layout.cut)
                * layout.cut.block_elements()
                * x.element_bytes();
            (!self.is_free_in(x, &layout)).then_some(bytes)
        };
        operands.iter().filter_map(bytes).collect()
    }
}
