//! Running an instance on the host: some hundreds of points at a time, one operation after another.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::super::arrays::fold::{Reducer, with_reducer};
use super::super::prelude::*;
use super::super::reduce::in_lanes;
use super::super::work_space::WorkSpace;
use super::apply::{Lanes, Operation};
use super::memory::{LANES, Source, lane_of, round_to_half, store};
use super::walk::Walk;
use super::{Expression, Map, Term};
use crate::host::element_size;
use crate::{Cancel, Mode};

/// The memory of one instance.
pub(super) struct Instance<'a> {
    /// One that is overwritten is empty here, and is read from `result`.
    pub fields: &'a [&'a [u8]],
    /// One for each padded axis.
    pub limits: &'a [u32],
    pub result: &'a mut [u8],
    pub mode: Mode<'a>,
    pub cancel: &'a Cancel,
}

/// An expression that is ready to run.
struct Stage {
    /// With the number and the operands of each.
    operations: Vec<(usize, Vec<usize>, Operation)>,
    /// The part of the vertex that its first term is.
    first_part: usize,
}

/// Lanes for each term of an expression.
struct Registers {
    lanes: WorkSpace<u32>,
    width: usize,
}

impl Registers {
    /// Only those of constants have their values.
    #[inline(always)]
    fn new(expression: &Expression, points: usize) -> Self {
        let width = points.min(LANES);
        let mut lanes = WorkSpace::new(expression.terms().len() * width);
        for (term, lanes) in expression.terms().iter().zip(lanes.chunks_exact_mut(width)) {
            if let Term::Constant(bits, dtype) = *term {
                lanes.fill(lane_of(bits, dtype));
            }
        }
        Self { lanes, width }
    }

    fn of(&mut self, term: usize, count: usize) -> &mut [u32] {
        &mut self.lanes[term * self.width..][..count]
    }
}

impl Stage {
    fn new(expression: &Expression, first_part: usize) -> Self {
        let types = expression.types();
        let mut operations = Vec::new();
        for (number, term) in expression.terms().iter().enumerate() {
            if let Term::Apply(op, operands) = term {
                operations.push((
                    number,
                    operands.clone(),
                    Operation::new(*op, types[operands[0]], types[number]),
                ));
            }
        }
        Self {
            operations,
            first_part,
        }
    }

    /// Works on the first `count` lanes, once those of the inputs are loaded.
    #[inline(always)]
    fn run(
        &self,
        registers: &mut Registers,
        count: usize,
        halves: &mut [f16],
        mode: Mode,
    ) -> Checked<()> {
        let width = registers.width;
        for (number, terms, operation) in &self.operations {
            let (earlier, own) = registers.lanes.split_at_mut(number * width);
            let mut operands = [&[][..]; 4];
            for (operand, term) in operands.iter_mut().zip(terms) {
                *operand = &earlier[term * width..][..count];
            }
            operation.apply(
                Lanes {
                    operands,
                    result: &mut own[..count],
                },
                halves,
                mode,
            )?;
            mode.charge_clipped_to(self.first_part + number);
        }
        Ok(())
    }
}

/// The work space of one instance.
struct Scratch {
    halves: WorkSpace<f16>,
    partial: WorkSpace<u32>,
    /// Whether each lane is inside the array, on a tile that has any padding.
    is_inside: [bool; LANES],
}

/// A checked [`Map`], and all that its instances have in common.
pub(super) struct Runner {
    pub map: Map,
    pub result: TensorType,
    body: Stage,
    finish: Option<Stage>,
    inputs: Vec<Walk>,
    padded_axes: Vec<Walk>,
    totals: Walk,
}

impl Runner {
    pub fn new(map: Map) -> Checked<Self> {
        map.check()?;
        let walk = |strides: &[isize], first| Walk::new(&map.loops, strides, first);
        Ok(Self {
            result: map.result_type()?,
            body: Stage::new(&map.body, 0),
            finish: map
                .reduction
                .as_ref()
                .map(|reduction| Stage::new(&reduction.finish, map.reducer_part() + 1)),
            inputs: map
                .inputs
                .iter()
                .map(|access| walk(&access.strides, access.offset))
                .collect(),
            padded_axes: map
                .padded_axes
                .iter()
                .map(|strides| walk(strides, 0))
                .collect(),
            totals: walk(&map.result_strides(), 0),
            map,
        })
    }

    /// Returns the peak, or 0 if the map gives none.
    #[inline(always)]
    pub fn run(&self, mut instance: Instance) -> Checked<f32> {
        let Map {
            body, reduction, ..
        } = &self.map;
        let (all_points, mode) = (self.map.points(), instance.mode);
        let last_term = body.terms().len() - 1;
        let total_type = super::Reduction::total_type(body.result_type()?);
        let mut registers = Registers::new(body, all_points);
        let mut scratch = Scratch {
            halves: WorkSpace::new(LANES),
            partial: WorkSpace::new(LANES),
            is_inside: [true; LANES],
        };
        let (padding, results) = match reduction {
            Some(reduction) => (
                identity(reduction.reducer, total_type)?,
                self.result.elements(),
            ),
            None => (0, 0),
        };
        let (mut totals, mut peak) = (WorkSpace::filled(results, padding), 0);
        let has_padding = self
            .padded_axes
            .iter()
            .zip(instance.limits)
            .any(|(axis, &limit)| axis.last() >= limit as usize);

        for first in (0..all_points).step_by(LANES) {
            require!(!instance.cancel.is_cancelled(), "the run was cancelled");
            let points = first..all_points.min(first + LANES);
            let mut count = points.len();
            if has_padding {
                count = self.mark_inside(points.clone(), instance.limits, &mut scratch.is_inside);
            }
            self.load(
                &instance,
                points.clone(),
                count,
                &mut registers,
                &mut scratch,
            );
            self.body
                .run(&mut registers, count, &mut scratch.halves, mode)?;

            let mut values = &*registers.of(last_term, points.len());
            if count < points.len() {
                let spread = &mut scratch.partial[..points.len()];
                spread_out(values, &scratch.is_inside, padding, spread);
                values = spread;
            }
            if self.map.gives_peak {
                peak = peak.max(peak_bits(values));
            }
            match reduction {
                Some(reduction) => {
                    self.reduce(reduction.reducer, total_type, values, points, &mut totals)?
                }
                None => store(values, self.result.dtype, instance.result, first, mode),
            }
        }
        self.finish(&totals, total_type, &mut instance, &mut scratch)?;
        Ok(f32::from_bits(peak))
    }

    /// Returns how many of the points are inside.
    fn mark_inside(&self, points: Range<usize>, limits: &[u32], is_inside: &mut [bool]) -> usize {
        let is_inside = &mut is_inside[..points.len()];
        is_inside.fill(true);
        for (axis, &limit) in self.padded_axes.iter().zip(limits) {
            if axis.last() < limit as usize {
                continue;
            }
            axis.for_each_run(points.clone(), |run| {
                // No stride is negative here, so a run is inside up to some lane.
                let left = (limit as usize).saturating_sub(run.first);
                let inside = if run.stride == 0 && left > 0 {
                    usize::MAX
                } else {
                    left.div_ceil(run.stride.unsigned_abs().max(1))
                };
                if let Some(outside) = is_inside[run.lanes].get_mut(inside..) {
                    outside.fill(false);
                }
            });
        }
        is_inside.iter().filter(|&&is_inside| is_inside).count()
    }

    /// Leaves the `count` points that are inside in the first lanes of each input.
    #[inline(always)]
    fn load(
        &self,
        instance: &Instance,
        points: Range<usize>,
        count: usize,
        registers: &mut Registers,
        scratch: &mut Scratch,
    ) {
        let mode = instance.mode;
        for (number, term) in self.map.body.terms().iter().enumerate() {
            let Term::Input(input, dtype) = *term else {
                continue;
            };
            let (access, walk) = (&self.map.inputs[input], &self.inputs[input]);
            let field = &self.map.fields[access.field];
            let is_overwritten = self.map.is_in_place && access.field == 0;
            let bytes = if is_overwritten {
                &*instance.result
            } else {
                instance.fields[access.field]
            };
            let lanes = registers.of(number, points.len());
            if let Some(partials) = access.partials {
                let partial = &mut scratch.partial[..points.len()];
                lanes.fill(0);
                for bytes in bytes
                    .chunks_exact(field.elements() / partials * element_size(field.dtype))
                    .take(partials)
                {
                    Source {
                        bytes,
                        dtype: field.dtype,
                    }
                    .load(
                        walk,
                        points.clone(),
                        partial,
                        &mut scratch.halves,
                        mode,
                    );
                    for (sum, term) in
                        cast_slice_mut::<_, f32>(lanes)
                            .iter_mut()
                            .zip(cast_slice::<_, f32>(partial))
                    {
                        *sum += term;
                    }
                }
                // Rounding to `f16`, below, does this too.
                if dtype == DataType::Float32 {
                    for sum in cast_slice_mut::<_, f32>(lanes) {
                        *sum = sum.tidy();
                    }
                }
            } else {
                Source { bytes, dtype }.load(
                    walk,
                    points.clone(),
                    lanes,
                    &mut scratch.halves,
                    mode,
                );
            }
            if count < points.len() {
                close_up(lanes, &scratch.is_inside);
            }
            if access.partials.is_some() && dtype == DataType::Float16 {
                round_to_half(&mut lanes[..count], &mut scratch.halves, mode);
                mode.charge_clipped_to(number);
            }
        }
    }

    #[inline(always)]
    fn reduce(
        &self,
        reducer: Reducer,
        dtype: DataType,
        values: &[u32],
        points: Range<usize>,
        totals: &mut [u32],
    ) -> Checked<()> {
        if reducer == Reducer::Bits {
            return self.reduce_with::<u32>(values, points, totals, 0, |a, b| a | b);
        }
        if reducer == Reducer::Parity {
            return self.reduce_with::<u32>(values, points, totals, 0, |a, b| a ^ b);
        }
        for_type!(dtype, T in [f32, i32, u32] => {
            with_reducer!(reducer, T, |f, start| self.reduce_with::<T>(values, points, totals, start, f))
        })
    }

    #[inline(always)]
    fn reduce_with<T: Stored<Wide = T> + Wide>(
        &self,
        values: &[u32],
        points: Range<usize>,
        totals: &mut [u32],
        start: T,
        f: impl Fn(T, T) -> T,
    ) -> Checked<()> {
        let (values, totals): (&[T], &mut [T]) = (cast_slice(values), cast_slice_mut(totals));
        // The result is dense, so a run either stays on one total or goes along neighbours.
        self.totals.for_each_run(
            points,
            #[inline(always)]
            |run| {
                let values = &values[run.lanes];
                if run.stride == 0 {
                    totals[run.first] = f(
                        totals[run.first],
                        in_lanes(values, Mode::default(), start, &f),
                    );
                } else {
                    let totals = &mut totals[run.first..][..values.len()];
                    for (lane, total) in totals.iter_mut().enumerate() {
                        *total = f(*total, values[lane]);
                    }
                }
            },
        );
        Ok(())
    }

    fn finish(
        &self,
        totals: &[u32],
        dtype: DataType,
        instance: &mut Instance,
        scratch: &mut Scratch,
    ) -> Checked<()> {
        let (Some(stage), Some(reduction)) = (&self.finish, &self.map.reduction) else {
            return Ok(());
        };
        let terms = reduction.finish.terms();
        let tidy = |lane: u32| {
            if dtype == DataType::Float32 {
                f32::from_lane(lane).tidy().to_lane()
            } else {
                lane
            }
        };
        let mut registers = Registers::new(&reduction.finish, totals.len());
        for (index, totals) in totals.chunks(LANES).enumerate() {
            for number in
                (0..terms.len()).filter(|&number| matches!(terms[number], Term::Input(..)))
            {
                for (lane, &total) in registers.of(number, totals.len()).iter_mut().zip(totals) {
                    *lane = tidy(total);
                }
            }
            stage.run(
                &mut registers,
                totals.len(),
                &mut scratch.halves,
                instance.mode,
            )?;
            let values = registers.of(terms.len() - 1, totals.len());
            store(
                values,
                self.result.dtype,
                instance.result,
                index * LANES,
                instance.mode,
            );
        }
        Ok(())
    }
}

/// The bits of the largest finite magnitude in lanes of floats. Those of positive floats are in their order.
#[inline(always)]
fn peak_bits(lanes: &[u32]) -> u32 {
    let magnitudes = lanes.iter().map(|&lane| f32::from_bits(lane).abs());
    magnitudes.fold(0, |peak, magnitude| {
        peak.max(if magnitude.is_finite() {
            magnitude.to_bits()
        } else {
            0
        })
    })
}

fn identity(reducer: Reducer, dtype: DataType) -> Checked<u32> {
    if matches!(reducer, Reducer::Bits | Reducer::Parity) {
        return Ok(0);
    }
    for_type!(dtype, T in [f32, i32, u32] => with_reducer!(reducer, T, |_f, start| Ok(start.to_lane())))
}

/// Moves the lanes that are inside to the front.
fn close_up(lanes: &mut [u32], is_inside: &[bool]) {
    let mut kept = 0;
    for lane in 0..lanes.len() {
        lanes[kept] = lanes[lane];
        kept += usize::from(is_inside[lane]);
    }
}

/// Undoes [`close_up`], with `padding` in the other lanes.
fn spread_out(closed: &[u32], is_inside: &[bool], padding: u32, spread: &mut [u32]) {
    let mut taken = 0;
    for (lane, &is_inside) in spread.iter_mut().zip(is_inside) {
        *lane = if is_inside { closed[taken] } else { padding };
        taken += usize::from(is_inside);
    }
}
