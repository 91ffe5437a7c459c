//! The cycles of a [`Sweep`]. Where PopLibs has the vertex, they are its estimate for that, which no chip has checked.
//!
//! A worker streams *runs* of windows along one axis. Loads can stride, so that is whichever axis is quickest.

use super::super::arrays::fold::Reducer;
use super::super::panels::Form;
use super::super::prelude::*;
use super::{Axis, Method, Sweep};
use crate::host::element_size;
use crate::{Cost, Device, Origin};

impl Axis {
    /// About how many windows have an element at any one tap.
    fn reached(&self) -> usize {
        let period = (1..self.spacing.min(self.outputs))
            .find(|windows| (windows * self.stride).is_multiple_of(self.spacing));
        self.outputs
            .div_ceil(period.unwrap_or(self.spacing))
            .min(self.length)
    }
}

/// The busiest worker's part of one tap.
#[derive(Clone, Copy)]
struct Runs {
    count: usize,
    length: usize,
}

impl Sweep {
    /// The windows that have an element at any one tap.
    pub(super) fn reached(&self) -> usize {
        self.over_axes(Axis::reached)
    }

    fn runs_along(&self, axis: &Axis) -> Runs {
        let share = per_worker(self.reached());
        let count = share.div_ceil(axis.reached());
        Runs {
            count,
            length: share.div_ceil(count),
        }
    }

    fn longest_runs(&self) -> Runs {
        let longest = self.axes.iter().max_by_key(|axis| axis.reached());
        longest.map_or(
            Runs {
                count: 1,
                length: 1,
            },
            |axis| self.runs_along(axis),
        )
    }

    pub fn cost(&self, device: Device) -> Cost {
        let is_float = matches!(
            self.method.operand_type(),
            DataType::Float16 | DataType::Float32
        );
        let (cycles, is_vendors) = match self.method {
            Method::Unit(form) => (self.on_unit(form, device), form.parts_of_panel(device) == 1),
            Method::Direct { operand, partial } => {
                let vertical = self.by_vertical_mac(operand);
                let sliding = self
                    .axes
                    .iter()
                    .filter_map(|axis| self.by_slic(axis, partial));
                match sliding
                    .min()
                    .filter(|_| operand == DataType::Float16 && device != Device::Gc2)
                {
                    Some(sliding) if sliding < vertical => (sliding, true),
                    _ => (vertical, false),
                }
            }
            Method::Fold(Reducer::Max | Reducer::Min, _) => (self.pooling(7, 3), is_float),
            Method::Fold(..) => (self.pooling(8, 3), is_float),
            // PopLibs' gradient compares and adds in one loop. Each half here is given that loop's slots.
            Method::Choose(..) | Method::Route(_) => (self.pooling(10, 5), false),
        };
        Cost::new(
            cycles as u64,
            if is_vendors {
                Origin::Vendor
            } else {
                Origin::Assumed
            },
        )
    }

    /// `ConvPartialnx1`, which zeroes its partials, and then streams the runs past each panel of weights.
    fn on_unit(&self, form: Form, device: Device) -> usize {
        let has_half_partials = form.partial == DataType::Float16;
        let block = self.method.input_block(self.inputs);
        let taps_in_panel = form.depth / block;
        let Runs { count, length } = self.longest_runs();
        let run = match (form.operand, length) {
            (DataType::Float32, 1) => 27,
            (DataType::Float32, 2) => 38,
            (DataType::Float32, _) => 15 + 8 * length,
            (DataType::Float16, 1) => 23,
            (DataType::Float16, 2) => 28,
            (DataType::Float16, _) => 16 + 4 * length,
            _ => 31 + 4 * length,
        };
        let all_end_together = if self.reached().is_multiple_of(WORKERS) {
            9
        } else {
            0
        };
        let streaming =
            SLOT * (17 + usize::from(has_half_partials) + count * run) + all_end_together;
        let loading = 15 + 4 * form.columns + [15, 46, 60][taps_in_panel.ilog2() as usize];
        let with_panels_along = |axis: &Axis| {
            axis.taps.div_ceil(taps_in_panel)
                * (14 + self.taps() / axis.taps * (loading + streaming))
        };
        let kernel = self
            .axes
            .iter()
            .map(with_panels_along)
            .min()
            .unwrap_or(loading + streaming);

        let output_blocks = self.outputs / form.columns * form.parts_of_panel(device);
        let partials = per_worker(self.positions() * form.columns / form.parts_of_panel(device));
        let zeroing = SLOT * (5 + (partials * element_size(form.partial)).div_ceil(8));
        let entry = if has_half_partials { 235 } else { 229 };
        let group = output_blocks * (23 + zeroing)
            + self.inputs / block * (14 + output_blocks * (14 + kernel));
        entry + self.groups * group
    }

    /// `ConvPartial1xNSLIC`, which slides four weights of four groups along an axis, if it can.
    fn by_slic(&self, axis: &Axis, partial: DataType) -> Option<usize> {
        const WINDOW: usize = 4;
        const GROUPS: usize = 4;
        const LOADING: usize = 97 + 26;
        let Runs { count, length } = self.runs_along(axis);
        let run = match (axis.stride, partial == DataType::Float16) {
            _ if axis.spacing > 1 || axis.dilation > 1 => return None,
            (1, true) => 20 + length.max(5),
            (1, false) => 31 + 2 * length.max(5),
            (2, true) => 19 + 2 * length.max(3),
            (2, false) => 29 + 4 * length.max(3),
            _ => return None,
        };
        let pieces = self.taps() / axis.taps * axis.taps.div_ceil(WINDOW);
        let passes = pieces * self.groups.div_ceil(GROUPS) * self.inputs * self.outputs;
        Some(LAUNCH + passes * (LOADING + SLOT * (17 + count * run)))
    }

    /// The vendor's loop takes two slots for a vector of floats. An integer takes two loads, a product and a sum. Each
    /// result takes as many to start and finish as in `popops::ContinuousReduce`.
    fn by_vertical_mac(&self, operand: DataType) -> usize {
        let each = if lanes(operand) > 1 { 2 } else { 4 };
        let vectors = self.groups.div_ceil(lanes(operand)) * self.outputs;
        let products = per_worker(vectors * self.reached() * self.taps() * self.inputs);
        LAUNCH + SLOT * (41 + each * products + 12 * per_worker(vectors * self.positions()))
    }

    /// PopLibs' pooling takes channels in blocks of four vectors. For each tap, a vector takes so many slots to begin
    /// a run, and so many for each window.
    fn pooling(&self, to_begin: usize, each: usize) -> usize {
        let Runs { count, length } = self.longest_runs();
        let vectors = self.groups.div_ceil(lanes(self.method.operand_type()));
        let blocks = vectors.div_ceil(4);
        let setting = 4 * blocks + per_worker(vectors * self.positions());
        let run = 23 + 6 * blocks - 4 + vectors * (to_begin + each * length);
        13 + SLOT * (41 + setting + count * (15 + self.taps() * run))
    }
}

/// Integers have no vectors.
fn lanes(dtype: DataType) -> usize {
    match dtype {
        DataType::Float16 => 4,
        DataType::Float32 => 2,
        _ => 1,
    }
}
