//! The cycles of a [`Map`], counted from its loop. No chip has run it.
//!
//! Each load and the store take a slot for a 64-bit vector. Each operation adds what its own vertex's loop takes beyond
//! its own loads and store. A slot can issue one operation beside a load, so none takes less than that.

use super::super::arrays::fold::Reducer;
use super::super::prelude::*;
use super::super::{BinaryOp, UnaryOp, binary, cast, fp8, reduce_add, unary};
use super::element_op::is_wide_float;
use super::{Access, ElementOp, Expression, Map, Term, threefry};
use crate::Device;
use crate::host::element_size;

/// A worker's slots before its loop, and the further ones for each pointer. For two inputs, they are `BinaryOp1D`'s.
const ENTRY: usize = 23;
const ENTRY_OF_INPUT: usize = 3;
/// To begin the innermost loop again, as in `popops::BroadcastVectorOuterByRow1D`.
const RESTART: usize = 7;
/// To start and finish each total, as in `popops::ContinuousReduce`.
const EACH_TOTAL: usize = 12;
/// A vector that straddles two takes a second load, and a shuffle.
const MISALIGNED_LOAD: usize = 3;
/// For each vector: an `and` that clears the signs, a comparison with infinity, and an `and` with its mask.
const FINITE_ABS: usize = 3;

/// The elements that one instruction takes. Integers have no vectors, but narrow ones move in words.
fn width(dtype: DataType) -> usize {
    let bytes = if is_wide_float(dtype) || crate::host::is_fp8(dtype) {
        8
    } else {
        4
    };
    bytes / element_size(dtype)
}

/// The slots that one worker spends on its share of the points, in the loop of an operation's own vertex.
fn slots_alone(op: ElementOp, from: DataType, to: DataType, share: usize, device: Device) -> usize {
    let copying = 2 * share.div_ceil(width(to));
    match op {
        ElementOp::Unary(op) => unary::loop_slots(op, from, share, false),
        // To pass NaN on takes a comparison and a mask more.
        ElementOp::Binary(op @ (BinaryOp::Max | BinaryOp::Min)) if is_wide_float(from) => {
            binary::loop_slots(op, from, share, false) + copying
        }
        ElementOp::Binary(op) => binary::loop_slots(op, from, share, false),
        ElementOp::Select => 5 * share,
        ElementOp::Cast(_) => {
            cast::loop_slots(from, to, share).saturating_sub(cast::loop_slots(from, to, 0))
        }
        ElementOp::Bitcast(_) => 0,
        // Each is one instruction.
        ElementOp::LeadingZeros => unary::loop_slots(UnaryOp::Popcount, from, share, false),
        // With four loads and a store.
        ElementOp::Threefry(_) => (threefry::SLOTS + 5) * share,
        // The usual polynomial for `erf` gives this first, and subtracts it from 1.
        ElementOp::Erfc => unary::loop_slots(UnaryOp::Erf, from, share, false),
        ElementOp::FiniteAbs => FINITE_ABS * share.div_ceil(width(to)) + copying,
        // A shift, a mask and two additions find the carry, a mask drops the low bits, and two more keep a NaN.
        ElementOp::RoundToBfloat16 => 7 * share + copying,
        ElementOp::ToFp8(..) | ElementOp::FromFp8(_) => fp8::loop_slots(from, to, share, device),
    }
}

/// What one part of the vertex takes of a worker's time.
#[derive(Clone, Copy, Default)]
struct Slots {
    /// Those that it adds to the loop.
    added: usize,
    /// Those in which it issues arithmetic.
    issued: usize,
}

impl Slots {
    fn total(parts: &[Self]) -> usize {
        let added: usize = parts.iter().map(|part| part.added).sum();
        added.max(parts.iter().map(|part| part.issued).sum())
    }
}

impl Expression {
    /// Whether a term is a word of a Threefry block that an earlier term has worked out.
    fn is_other_word(&self, number: usize) -> bool {
        let block = |term: &Term| match term {
            Term::Apply(ElementOp::Threefry(_), operands) => Some(operands.clone()),
            _ => None,
        };
        let own = block(&self.terms()[number]);
        own.is_some() && self.terms()[..number].iter().any(|term| block(term) == own)
    }

    fn slots(&self, share: usize, device: Device) -> Vec<Slots> {
        let types = self.types();
        let vectors = |term: usize| share.div_ceil(width(types[term]));
        let of_term = |(number, term): (usize, &Term)| match term {
            Term::Input(..) | Term::Constant(..) | Term::Apply(ElementOp::Bitcast(_), _) => {
                Slots::default()
            }
            Term::Apply(..) if self.is_other_word(number) => Slots::default(),
            Term::Apply(op, operands) => {
                let moves = vectors(number)
                    + operands
                        .iter()
                        .map(|&operand| vectors(operand))
                        .sum::<usize>();
                let added = slots_alone(*op, types[operands[0]], types[number], share, device)
                    .saturating_sub(moves);
                Slots {
                    added,
                    issued: added.max(vectors(number)).max(vectors(operands[0])),
                }
            }
        };
        self.terms().iter().enumerate().map(of_term).collect()
    }

    /// About the cycles that a tile takes for each element of a large block.
    pub fn cycles_per_element(&self, device: Device) -> f64 {
        const SHARE: usize = 64;
        let mut parts = self.slots(SHARE, device);
        let moved = self
            .inputs()
            .map(|(_, dtype)| dtype)
            .chain(self.types().last().copied());
        parts.extend(moved.map(|dtype| Slots {
            added: SHARE / width(dtype),
            issued: 0,
        }));
        Slots::total(&parts) as f64 / SHARE as f64
    }
}

/// How a worker goes through the loops. Vectors lie along the last. Loads can stride, so the loop with the most passes
/// can be the innermost in time, whichever it is.
struct Schedule {
    share: usize,
    innermost: Option<usize>,
    restarts: usize,
}

impl Map {
    fn schedule(&self) -> Schedule {
        let share = per_worker(self.points());
        let floats = self
            .body
            .types()
            .iter()
            .filter(|&&dtype| is_wide_float(dtype));
        let vector = floats.map(|&dtype| width(dtype)).max().unwrap_or(1);
        let last = self.loops.len().saturating_sub(1);
        let passes = |level: usize| {
            if level == last {
                self.loops[level].length.div_ceil(vector)
            } else {
                self.loops[level].length
            }
        };
        let innermost = (0..self.loops.len()).max_by_key(|&level| passes(level));
        let runs: usize = (0..self.loops.len())
            .filter(|&level| Some(level) != innermost)
            .map(passes)
            .product();
        Schedule {
            share,
            innermost,
            restarts: per_worker(runs) - 1,
        }
    }

    fn load_slots(&self, access: &Access, schedule: &Schedule) -> usize {
        let dtype = self.fields[access.field].dtype;
        if let Some(partials @ 2..) = access.partials {
            return reduce_add::loop_slots(dtype, partials, self.points());
        }
        let (Some(innermost), Some((&along, across))) =
            (schedule.innermost, access.strides.split_last())
        else {
            return 1;
        };
        let vectors = schedule.share.div_ceil(width(dtype));
        let is_aligned = across
            .iter()
            .map(|stride| stride.unsigned_abs())
            .chain([access.offset])
            .all(|step| step.is_multiple_of(width(dtype)));
        match along {
            // It stays in a register.
            _ if access.strides[innermost] == 0 => 0,
            0 => vectors,
            1 if is_aligned => vectors,
            1 => MISALIGNED_LOAD * vectors,
            // Each element is loaded, and merged into its vector.
            _ => 2 * schedule.share,
        }
    }

    fn reducer_slots(&self, reducer: Reducer, schedule: &Schedule) -> Slots {
        let dtype = self.body.types()[self.reducer_part() - 1];
        let issued = reducer.loop_slots(dtype, schedule.share);
        let totals: usize = self
            .loops
            .iter()
            .filter(|each| !each.is_reduced)
            .map(|each| each.length)
            .product();
        let ends = if self.loops.last().is_some_and(|each| each.is_reduced) {
            // A worker takes whole rows if there are enough, and otherwise all share each row and then add up.
            let idle_share = (totals.next_multiple_of(WORKERS) - totals) * issued / totals;
            (per_worker(totals) * EACH_TOTAL + idle_share).min(totals * (2 * EACH_TOTAL + WORKERS))
        } else {
            EACH_TOTAL
        };
        // Its own loop has one load for each vector, which is counted with the input.
        let loads = schedule.share.div_ceil(width(dtype));
        Slots {
            added: issued.saturating_sub(loads) + ends,
            issued: issued + ends,
        }
    }

    fn slots(&self, schedule: &Schedule, device: Device) -> Vec<Slots> {
        let mut parts = self.body.slots(schedule.share, device);
        for (part, term) in parts.iter_mut().zip(self.body.terms()) {
            if let Term::Input(input, _) = *term {
                part.added = self.load_slots(&self.inputs[input], schedule);
            }
        }
        let Ok(result) = self.result_type() else {
            return parts;
        };
        let result_share = per_worker(result.elements());
        if let Some(reduction) = &self.reduction {
            parts.push(self.reducer_slots(reduction.reducer, schedule));
            parts.extend(reduction.finish.slots(result_share, device));
        }
        if let Some(last) = parts.last_mut() {
            let vectors = result_share.div_ceil(width(result.dtype));
            last.added += vectors;
            if self.gives_peak {
                // A running maximum in a register, and then the workers' totals are brought together.
                let slots = (FINITE_ABS + 1) * vectors + 2 * EACH_TOTAL + WORKERS;
                last.added += slots;
                last.issued += slots;
            }
        }
        parts
    }

    /// For each [part](Self::reducer_part), a number in proportion to its time.
    pub fn weights(&self, device: Device) -> Vec<usize> {
        let parts = self.slots(&self.schedule(), device);
        parts
            .iter()
            .map(|part| part.added.max(part.issued))
            .collect()
    }

    /// Of one instance.
    pub fn cycles(&self, device: Device) -> usize {
        let schedule = self.schedule();
        let entry = ENTRY + ENTRY_OF_INPUT * self.inputs.len();
        LAUNCH
            + 11
            + SLOT
                * (entry
                    + Slots::total(&self.slots(&schedule, device))
                    + RESTART * schedule.restarts)
    }
}
