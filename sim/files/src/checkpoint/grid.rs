//! Which values each scale of a tensor covers.

use crate::error::ensure;
use crate::{Error, Result};

/// A tensor cut into blocks, which start at its first element and may be short at its far edges. Their scales are in
/// row-major order.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Grid {
    shape: Vec<usize>,
    /// From 1 to the length of each axis.
    block: Vec<usize>,
}

/// What is known about a scale besides its shape.
#[derive(Default)]
pub(super) struct Hints<'a> {
    /// The size of a block along every axis, from a marker.
    pub block: Option<Vec<usize>>,
    /// The heights and widths that the config names, and whether it allows nothing else.
    pub config_blocks: &'a [[usize; 2]],
    pub has_only_blocks: bool,
    /// The config's `quant_method`.
    pub method: Option<&'a str>,
    /// Whether the scales are E8M0 bytes.
    pub is_exponent: bool,
    /// Whether it is the `_scale` of stacked experts that are called `down_proj`.
    pub is_down_proj: bool,
}

const MX_WIDTH: usize = 32;
const MODELOPT_SIDE: usize = 128;

impl Grid {
    /// A `block` with too few axes is 1 along the first ones; one with too many loses its first.
    pub fn new(shape: &[usize], block: &[usize]) -> Self {
        let sizes = block.iter().rev().chain(std::iter::repeat(&1));
        let mut block: Vec<_> = shape
            .iter()
            .rev()
            .zip(sizes)
            .map(|(&length, &size)| size.min(length).max(1))
            .collect();
        block.reverse();
        Self {
            shape: shape.into(),
            block,
        }
    }

    pub fn whole(shape: &[usize]) -> Self {
        Self::new(shape, shape)
    }

    pub fn block(&self) -> &[usize] {
        &self.block
    }

    /// The number of blocks along each axis.
    pub fn counts(&self) -> Vec<usize> {
        self.shape
            .iter()
            .zip(&self.block)
            .map(|(length, &size)| length.div_ceil(size))
            .collect()
    }

    pub fn is_whole(&self) -> bool {
        self.shape
            .iter()
            .zip(&self.block)
            .all(|(length, size)| length <= size)
    }

    /// The shape in which quartile writes its scales. Those of a vector are one row.
    pub fn scale_shape(&self) -> Vec<usize> {
        match self.counts()[..] {
            [1] => Vec::new(),
            [count] => vec![1, count],
            ref counts => counts.into(),
        }
    }

    /// The index of an element's scale, and how many elements from it on have that scale.
    pub fn run_at(&self, element: usize) -> (usize, usize) {
        let mut rest = element;
        let (mut index, mut stride) = (0, 1);
        let mut run = None;
        let mut elements_within = 1;
        for (&length, &size) in self.shape.iter().zip(&self.block).rev() {
            let position = rest % length;
            rest /= length;
            index += position / size * stride;
            stride *= length.div_ceil(size);
            if size < length && run.is_none() {
                let steps = (size - position % size).min(length - position);
                run = Some(steps * elements_within - element % elements_within);
            }
            elements_within *= length;
        }
        (index, run.unwrap_or(elements_within - element))
    }

    /// The one grid that a scale of this shape can mean. The error completes a sentence on the two shapes.
    pub fn of_scale(shape: &[usize], scale: &[usize], hints: &Hints) -> Result<Self> {
        let scales = scale
            .iter()
            .fold(1_usize, |count, &length| count.saturating_mul(length));
        if scales == 1 || shape.contains(&0) {
            return Ok(Self::whole(shape));
        }
        if let Some(block) = &hints.block {
            let grid = Self::new(shape, block);
            let fits = block.len() == shape.len()
                && !block.contains(&0)
                && grid.counts().iter().product::<usize>() == scales;
            ensure!(
                fits,
                "its marker gives blocks of {block:?}, which would not make that many scales"
            );
            return Ok(grid);
        }
        if let Some(grid) = Self::of_fbgemm_experts(shape, scale, hints)? {
            return Ok(grid);
        }
        match (shape, scale) {
            ([_, _], &[down, 1, across, 1]) if !hints.config_blocks.is_empty() => {
                // ModelOpt's blocks are square, and its config gives their side as a `group_size`.
                let square = |&[rows, columns]: &[usize; 2]| {
                    [if rows == 1 { columns } else { rows }, columns]
                };
                let squares: Vec<_> = hints.config_blocks.iter().map(square).collect();
                let of_squares = Hints {
                    config_blocks: &squares,
                    has_only_blocks: true,
                    ..Hints::default()
                };
                Self::of_counts(shape, &[down, across], hints)
                    .or_else(|_| Self::of_counts(shape, &[down, across], &of_squares))
            }
            // The same with no config, and the groups that some tools write for ComfyUI.
            (&[rows, columns], &[down, 1, across, 1] | &[down, across, 1]) => {
                Self::of_counts(shape, &[down, across], hints).or_else(|error| {
                    // ModelOpt pads a matrix to whole blocks, so its blocks of 128 can pass for an even split.
                    let padded = Self::new(shape, &[MODELOPT_SIDE; 2]);
                    let is_even = hints.config_blocks.is_empty()
                        && rows.is_multiple_of(down)
                        && columns.is_multiple_of(across)
                        && (scale.len() == 3 || padded.counts() != [down, across]);
                    is_even
                        .then(|| Self::new(shape, &[rows / down, columns / across]))
                        .ok_or(error)
                })
            }
            ([_], &[1, across]) => Self::of_counts(shape, &[across], hints),
            ([_], [_]) if !hints.is_exponent => Err(Error::invalid(
                "no convention gives a vector a flat list of scales",
            )),
            _ if scale.len() == shape.len() => Self::of_counts(shape, scale, hints),
            // A flat scale is by rows, where broadcasting would apply it by columns.
            _ if shape.starts_with(scale) => Ok(Self::new(shape, &shape[scale.len()..])),
            _ => Err(Error::invalid("that is not one for each row or block")),
        }
    }

    /// fbgemm's experts are `[E, in, out]`, and their scales run along `out` whatever their own shape.
    fn of_fbgemm_experts(shape: &[usize], scale: &[usize], hints: &Hints) -> Result<Option<Self>> {
        let &[experts, inputs, outputs] = shape else {
            return Ok(None);
        };
        let along_last = Self::new(shape, &[1, inputs, 1]);
        if scale != [experts, outputs, 1] {
            return Ok(None);
        }
        match hints.method {
            Some("fbgemm_fp8") => Ok(Some(along_last)),
            None if hints.is_down_proj && inputs != outputs => Ok(Some(along_last)),
            None if hints.is_down_proj => Err(Error::invalid(
                "fbgemm means that by columns and other writers by rows, and there is no config to say which",
            )),
            _ => Ok(None),
        }
    }

    /// Finds the blocks from how many there are along each axis.
    fn of_counts(shape: &[usize], counts: &[usize], hints: &Hints) -> Result<Self> {
        let fitting =
            |block: &[usize]| Some(Self::new(shape, block)).filter(|grid| grid.counts() == counts);
        let mut named: Vec<_> = hints
            .config_blocks
            .iter()
            .filter_map(|block| fitting(block))
            .collect();
        named.dedup();
        ensure!(
            named.len() <= 1,
            "the config names several sizes of block that would fit"
        );
        if let Some(grid) = named
            .pop()
            .or_else(|| fitting(&[MX_WIDTH]).filter(|_| hints.is_exponent))
        {
            return Ok(grid);
        }
        let is_plain = shape
            .iter()
            .zip(counts)
            .all(|(length, count)| *count == 1 || count == length);
        let may_guess = hints.config_blocks.is_empty() || (is_plain && !hints.has_only_blocks);
        ensure!(
            may_guess,
            "the config gives blocks of {:?}, which would not make that shape",
            hints.config_blocks.first().unwrap_or(&[1, 1])
        );
        let block = shape
            .iter()
            .zip(counts)
            .map(|(&length, &count)| block_size(length, count));
        Ok(Self::new(shape, &block.collect::<Result<Vec<_>>>()?))
    }
}

/// The power of two that cuts an axis into this many blocks, unless an even split is as likely.
fn block_size(length: usize, count: usize) -> Result<usize> {
    ensure!(
        (1..=length).contains(&count),
        "that is not one for each row or block"
    );
    if count == 1 {
        return Ok(length);
    }
    let size = length.div_ceil(count).next_power_of_two();
    let even = length / count;
    ensure!(
        length.div_ceil(size) == count,
        "no power of two cuts {length} into {count} blocks, and there is no config to give their size"
    );
    ensure!(
        !length.is_multiple_of(count) || even == size,
        "its blocks could be of {size} or of {even}, and there is no config to say which; cast the model's folder"
    );
    Ok(size)
}
