//! The cut of an array that has none yet: small, roughly square boxes, so that any view of it has few pieces.

use rustc_hash::FxHashMap;

use crate::compiler::shapes::elements;

/// A last axis is cut at multiples of this, which is a word of the narrowest type and a vector of `float16`.
pub const LAST_AXIS_STEP: usize = 4;
/// The same for fp8, whose runs can then be sent 64 bits at a time.
pub const STEP_FOR_CODES: usize = 8;
/// A block counts as this much longer along the last axis, where loops restart, and along a reduced one, which leaves
/// partial results. Along any other it counts as 1 longer.
const EDGE: usize = 4;
/// The transpose of longer rows would be in too many pieces.
const LONGEST_WHOLE_ROW: usize = 1024;
/// So that each round of a reduction leaves much less to reduce.
const LEAST_REDUCED: usize = 8;

/// What a cut is wanted for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub shape: Vec<usize>,
    pub reduced: Vec<usize>,
    pub most_blocks: usize,
    pub last_axis_step: usize,
    /// To cut the last axis or a reduced one costs a further exchange in each reduction. A block may have so many
    /// more elements if that saves the cut.
    pub cost_of_cutting: usize,
}

/// Each way to cut `count` things into at most `most` parts that gives shorter parts than any with fewer.
pub fn useful_parts(count: usize, most: usize) -> impl Iterator<Item = usize> {
    (1..=count.min(most)).filter(move |&parts| count.div_ceil(count.div_ceil(parts)) == parts)
}

#[derive(Clone)]
struct Choice {
    /// The lengths of a block, from the last axis back.
    lengths: Vec<usize>,
    cost: f64,
}

struct Search<'r> {
    request: &'r Request,
    /// The axes that may not be cut.
    whole: Vec<usize>,
    best: FxHashMap<(usize, usize), Choice>,
}

impl Request {
    fn last_axis(&self) -> Option<usize> {
        self.shape.iter().rposition(|&length| length > 1)
    }

    /// The lengths of a block.
    pub fn block(&self) -> Vec<usize> {
        if self.most_blocks <= 1 || elements(&self.shape) == 1 {
            return self.shape.clone();
        }
        let last = Vec::from_iter(self.last_axis());
        // A reduction says which axes are worth keeping whole. Otherwise it is likely the last.
        let precious = if self.reduced.is_empty() {
            last
        } else {
            self.reduced.clone()
        };
        let best_with = |whole| {
            Search {
                request: self,
                whole,
                best: FxHashMap::default(),
            }
            .from(0, self.most_blocks)
        };
        let (uncut, free) = (best_with(precious), best_with(Vec::new()));
        let is_long = self.reduced.is_empty()
            && self
                .last_axis()
                .is_some_and(|last| self.shape[last] > LONGEST_WHOLE_ROW);
        let allowed = elements(&free.lengths) + elements(&free.lengths) / 32 + self.cost_of_cutting;
        let mut block = if !is_long && elements(&uncut.lengths) <= allowed {
            uncut.lengths
        } else {
            free.lengths
        };
        block.reverse();
        block
    }
}

impl Search<'_> {
    /// The best for the axes from this one on, in at most so many blocks.
    fn from(&mut self, axis: usize, most_blocks: usize) -> Choice {
        let Request { shape, reduced, .. } = self.request;
        let Some(&length) = shape.get(axis) else {
            return Choice {
                lengths: Vec::new(),
                cost: 1.0,
            };
        };
        if let Some(known) = self.best.get(&(axis, most_blocks)) {
            return known.clone();
        }
        let is_last = self.request.last_axis() == Some(axis);
        let step = if is_last {
            self.request.last_axis_step
        } else {
            1
        };
        let edge = if is_last || reduced.contains(&axis) {
            EDGE
        } else {
            1
        };
        let longest_reduced = reduced.iter().max_by_key(|&&axis| shape[axis]);
        let shortest = if longest_reduced == Some(&axis) {
            LEAST_REDUCED
        } else {
            1
        };
        let most_parts = if self.whole.contains(&axis) {
            1
        } else {
            most_blocks.min(length / shortest).max(1)
        };

        let mut best = Choice {
            lengths: Vec::new(),
            cost: f64::INFINITY,
        };
        for parts in useful_parts(length.div_ceil(step), most_parts) {
            let block = length.div_ceil(parts).next_multiple_of(step).min(length);
            let mut choice = self.from(axis + 1, most_blocks / parts);
            choice.cost *= if length == 1 {
                1.0
            } else {
                (block + edge) as f64
            };
            choice.lengths.push(block);
            if choice.cost < best.cost {
                best = choice;
            }
        }
        self.best.insert((axis, most_blocks), best.clone());
        best
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(shape: &[usize], reduced: &[usize]) -> Vec<usize> {
        Request {
            shape: shape.into(),
            reduced: reduced.into(),
            most_blocks: 1472,
            last_axis_step: LAST_AXIS_STEP,
            cost_of_cutting: 256,
        }
        .block()
    }

    #[test]
    fn short_rows_stay_whole_and_large_matrices_become_boxes() {
        assert_eq!(block(&[14_720, 32], &[]), [10, 32]);
        let [height, width] = block(&[4096, 4096], &[])[..] else {
            panic!()
        };
        assert!(
            (32..256).contains(&height) && (64..512).contains(&width),
            "{height} by {width}"
        );
    }

    #[test]
    fn awkward_shapes_are_shared_nearly_evenly() {
        for shape in [
            &[1481, 1021][..],
            &[3, 1_000_003],
            &[33, 33, 33, 33],
            &[2; 24],
            &[1_000_003, 3],
        ] {
            for reduced in [&[][..], &[0]] {
                let block = block(shape, reduced);
                let blocks: usize = shape
                    .iter()
                    .zip(&block)
                    .map(|(length, &block)| length.div_ceil(block))
                    .product();
                assert!(
                    blocks <= 1472 && elements(&block) * 1472 < elements(shape) * 3 / 2,
                    "{shape:?} as {block:?}"
                );
            }
        }
    }
}
