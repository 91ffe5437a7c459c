//! Convolutions and pooling: choose a [`split`], give each tile its box with the halo and any weights in their
//! [`cuts`], slide the windows, and bring any partials together.

mod cuts;
mod split;

use std::rc::Rc;

pub use self::split::{Problem, Split};
use super::Placer;
use super::array::{Array, Blocks, Storage};
use super::bands::{Band, Banded, Outcome};
use super::chip::Layout;
use crate::compiler::ir::{Slide, Value, Windowed};
use crate::compiler::shapes::{elements, inverse};
use crate::program::{Annotation, Cause, Tiles};
use crate::vertex::builtin::windows::Method;
use crate::{DataType, Result, TensorType};

/// Past so many bands of one axis, the next axis is cut too.
const MOST_BANDS: usize = 16;

/// An axis that windows can be split along in time, as nothing reads across it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Serial {
    Batch,
    Groups,
    Outputs,
}

impl Problem {
    fn length(&self, serial: Serial) -> usize {
        match serial {
            Serial::Batch => self.lengths[0],
            Serial::Groups => self.groups,
            Serial::Outputs => self.outputs,
        }
    }

    /// The length of one of so many bands.
    fn band_length(&self, serial: Serial, bands: usize) -> usize {
        let step = if serial == Serial::Outputs {
            self.method.output_block()
        } else {
            1
        };
        self.length(serial)
            .div_ceil(bands)
            .next_multiple_of(step)
            .min(self.length(serial))
    }

    fn with_length(&self, serial: Serial, length: usize) -> Self {
        let mut band = self.clone();
        match serial {
            Serial::Batch => (band.lengths[0], band.slides[0]) = (length, Slide::batch(length)),
            Serial::Groups => band.groups = length,
            Serial::Outputs => band.outputs = length,
        }
        band
    }
}

impl Placer {
    /// The result may still be partials, which the next operation can sum as it reads them.
    pub fn windowed(&mut self, windowed: &Windowed, operands: Vec<Array>) -> Result<Array> {
        let result = windowed.result_type(
            &operands
                .iter()
                .map(|operand| &operand.ty)
                .collect::<Vec<_>>(),
        )?;
        let (rank, shape) = (windowed.slides.len(), operands[0].shape());
        let on_host = operands.iter().filter(|operand| operand.is_on_host());
        let problem = Problem {
            method: windowed.method,
            slides: windowed.slides.clone(),
            lengths: shape[..rank].into(),
            groups: shape[rank],
            inputs: shape[rank + 1],
            outputs: result.shape[rank + 1],
            device: self.chip.device,
            tiles: self.chip.tiles(),
            working_bytes: self.chip.most_working_bytes(),
        };
        let coming_bytes =
            result.bytes() + on_host.map(|operand| operand.ty.bytes()).sum::<usize>();
        let tight = self
            .chip
            .working_bytes(coming_bytes)
            .map(|working_bytes| Problem {
                working_bytes,
                ..problem.clone()
            });
        // Bands keep the operands alive to the end, so they do harm unless some would fit.
        match tight {
            Some(tight)
                if self.split_windows(&problem).working_bytes > tight.working_bytes
                    && self.fits_in_bands(&tight) =>
            {
                self.windows_in_bands(windowed, operands, &tight, Serial::Batch)
            }
            _ => self.windows_at_once(windowed, operands, &problem),
        }
    }

    fn fits_in_bands(&mut self, problem: &Problem) -> bool {
        let axes = [Serial::Batch, Serial::Groups, Serial::Outputs];
        let smallest = axes.into_iter().fold(problem.clone(), |band, serial| {
            band.with_length(serial, band.band_length(serial, MOST_BANDS))
        });
        self.split_windows(&smallest).working_bytes <= problem.working_bytes
    }

    fn split_windows(&mut self, problem: &Problem) -> Split {
        self.window_splits
            .entry(problem.clone())
            .or_insert_with_key(Problem::best_split)
            .clone()
    }

    /// In as few bands as fit, of this axis and then of the later ones.
    fn windows_in_bands(
        &mut self,
        windowed: &Windowed,
        operands: Vec<Array>,
        problem: &Problem,
        serial: Serial,
    ) -> Result<Array> {
        let rank = problem.slides.len();

        let mut length = problem.length(serial);
        for bands in 2..=MOST_BANDS {
            if self
                .split_windows(&problem.with_length(serial, length))
                .working_bytes
                > problem.working_bytes
            {
                length = problem.band_length(serial, bands);
            }
        }
        let (axis, cut_operands, next) = match serial {
            Serial::Batch => (
                0,
                if problem.method.has_weights() {
                    0..1
                } else {
                    0..2
                },
                Some(Serial::Groups),
            ),
            Serial::Groups => (
                rank,
                0..2,
                problem.method.has_weights().then_some(Serial::Outputs),
            ),
            Serial::Outputs => (rank + 1, 1..2, None),
        };
        let banded = operands
            .iter()
            .enumerate()
            .filter(|(place, _)| cut_operands.contains(place));
        let banded = banded
            .map(|(_, array)| Banded {
                array: array.clone(),
                axis,
            })
            .collect();
        let band = Band {
            length,
            working_bytes: problem.working_bytes,
        };
        self.in_bands(
            banded,
            band,
            Outcome::Joined { axis },
            &mut |placer, bands, _| {
                let problem = problem.with_length(serial, bands[0].shape()[axis]);
                let windowed = Windowed {
                    slides: problem.slides.clone(),
                    ..windowed.clone()
                };
                let mut operands = operands.clone();
                operands.splice(cut_operands.start..cut_operands.start + bands.len(), bands);
                match next {
                    Some(next) => placer.windows_in_bands(&windowed, operands, &problem, next),
                    None => placer.windows_at_once(&windowed, operands, &problem),
                }
            },
        )
    }

    fn windows_at_once(
        &mut self,
        windowed: &Windowed,
        mut operands: Vec<Array>,
        problem: &Problem,
    ) -> Result<Array> {
        let method = windowed.method;
        let result = windowed.result_type(
            &operands
                .iter()
                .map(|operand| &operand.ty)
                .collect::<Vec<_>>(),
        )?;
        let split = self.split_windows(problem);
        let cut = split.result_cut(&result.shape);
        let tiles = self.chip.take(cut.blocks(), usize::MAX);

        let metadata = operands.split_off(operands.len().min(2));
        let mut blocks = Vec::new();
        for (place, operand) in operands.into_iter().enumerate() {
            blocks.push(match place {
                1 if method.has_weights() => self.weights(operand, &split, &tiles)?,
                _ => self.boxes_of(operand, &split, &tiles)?,
            });
        }
        let mut fields: Vec<_> = blocks.iter().map(|blocks| blocks.rows).collect();
        fields.push(self.window_limits(problem, &split, &tiles)?);
        for byte in &metadata {
            fields.push(self.on_each_tile(byte, &tiles)?);
        }
        let annotation = Annotation {
            useful_flops: method.has_weights().then(|| useful_flops(problem, &result)),
            report_note: windowed.note.map(Into::into),
            ..Annotation::default()
        };
        let rows = self.run(
            split.sweep.equation()?,
            &tiles,
            &fields,
            method.result_type(),
            annotation,
        )?;
        drop(blocks);

        let layout = Layout { cut, tiles };
        let blocks = if layout.cut.has_copies() {
            self.with_owners(rows, &layout)?
        } else {
            Blocks {
                partials: (result.dtype != method.result_type()).then_some(1),
                ..self.blocks(rows, &layout)
            }
        };
        Ok(Array::new(result, Storage::Stored(Rc::new(blocks))))
    }

    /// An operand whose vectors are whole words. They lie along its inputs for the unit, and otherwise along its groups.
    fn with_whole_vectors(&mut self, x: Array, split: &Split) -> Result<Array> {
        if let Method::Unit(_) = split.sweep.method {
            return self.in_words(x);
        }
        let (groups, rank) = (split.sweep.axes.len(), x.shape().len());
        if !(x.shape()[groups] * x.element_bytes()).is_multiple_of(4) {
            return Ok(x);
        }
        let order: Vec<_> = (0..rank)
            .filter(|&axis| axis != groups)
            .chain([groups])
            .collect();
        let groups_last = self.transpose(&x, &order)?;
        let groups_last = self.in_words(groups_last)?;
        self.transpose(&groups_last, &inverse(&order))
    }

    fn weights(&mut self, mut weights: Array, split: &Split, tiles: &Tiles) -> Result<Rc<Blocks>> {
        if split.weight_cut(weights.shape()).has_copies() {
            weights = self.with_whole_vectors(weights, split)?;
        }
        let layout = Layout {
            cut: split.weight_cut(weights.shape()),
            tiles: tiles.clone(),
        };
        self.zero_padded_rows(&weights, &layout, weights.shape().len() - 1, Cause::Operand)
    }

    /// Gives each tile the box that its windows read, once. What lies outside the array is copies of other elements.
    fn boxes_of(&mut self, x: Array, split: &Split, tiles: &Tiles) -> Result<Rc<Blocks>> {
        let x = self.with_whole_vectors(x, split)?;
        let x = self.padded(
            &x,
            x.shape().len() - 1,
            split.input_parts * split.sweep.inputs,
            0.0,
        )?;
        let mut value = self.on_tiles(&x)?;
        for (number, (parts, axis)) in split
            .parts
            .iter()
            .zip(&split.sweep.axes)
            .enumerate()
            .filter(|(_, (parts, _))| parts.count > 1)
        {
            value = self.with_lead(value, number, parts.lead)?;
            value = self.overlapping(value, number, parts.count, parts.step, axis.length)?;
        }
        let layout = Layout {
            cut: split.box_cut(&self.b.shape(value)),
            tiles: tiles.clone(),
        };
        self.moved(value, &layout, Cause::Halo)
    }

    /// What is not padding along each axis of each instance.
    fn window_limits(&mut self, problem: &Problem, split: &Split, tiles: &Tiles) -> Result<Value> {
        let mut limits = Vec::new();
        for instance in 0..tiles.len() {
            let mut later_parts = split.output_parts
                * split
                    .parts
                    .iter()
                    .map(|parts| parts.count)
                    .product::<usize>();
            for (number, (parts, axis)) in split.parts.iter().zip(&split.sweep.axes).enumerate() {
                later_parts /= parts.count;
                let part = instance / later_parts % parts.count;
                let (of_outputs, of_taps) = if parts.are_of_taps {
                    (0, part)
                } else {
                    (part, 0)
                };
                let in_box = |element: usize| {
                    (element + parts.lead)
                        .saturating_sub(part * parts.step)
                        .min(axis.length)
                };
                limits.extend([
                    in_box(0),
                    in_box(problem.lengths[number]),
                    problem.slides[number].outputs - of_outputs * axis.outputs,
                    problem.slides[number].taps - of_taps * axis.taps,
                ]);
            }
        }
        self.numbers_on(tiles, DataType::Uint32, &limits)
    }
}

/// As is usual, the padding around the array counts. That between its elements does not.
fn useful_flops(problem: &Problem, result: &TensorType) -> u64 {
    let taps: f64 = problem
        .slides
        .iter()
        .map(|slide| slide.taps as f64 / slide.spacing as f64)
        .product();
    (2.0 * taps * problem.inputs as f64 * elements(&result.shape) as f64) as u64
}
