//! Finding the scale of some codes for certain, and reading it.

use quartile_core::DataType;
use quartile_core::fp8::BlockScale;

use super::grid::{Grid, Hints};
use super::input::{Checkpoint, Reader, TensorId};
use super::markers::{Marked, Markers};
use super::names::{self, Names, is_wide_float};
use crate::entry::{Entry, Stored};
use crate::error::ensure;
use crate::host::{convert, is_fp8};
use crate::{Error, Result};

/// The scales of one fp8 tensor.
pub(super) struct Scaling {
    pub tensor: TensorId,
    pub grid: Grid,
    /// Whether they are in ComfyUI's tiles, and not in row-major order.
    is_tiled: bool,
}

/// An fp8 tensor's scaling, and all the tensors that mean nothing once it has been applied.
pub(super) struct Found {
    pub scaling: Option<Scaling>,
    pub spent: Vec<TensorId>,
}

pub(super) fn is_exponent(scale: &Entry) -> bool {
    matches!(
        scale.stored,
        Stored::Known(DataType::Uint8) | Stored::OtherSafetensors(safetensors::Dtype::F8_E8M0)
    )
}

/// Whether fbgemm would have written this scale's axes the other way round.
pub(super) fn is_down_proj(scale: &str) -> bool {
    names::leaf(scale) == "down_proj_scale"
}

pub(super) struct Finder<'a> {
    checkpoint: &'a Checkpoint,
    names: &'a Names<'a>,
    markers: Markers<'a>,
    config_blocks: Vec<[usize; 2]>,
    /// Whether the user has said what scale the codes with none are at.
    is_scale_given: bool,
    reader: Reader<'a>,
}

impl<'a> Finder<'a> {
    pub fn new(
        checkpoint: &'a Checkpoint,
        names: &'a Names<'a>,
        is_scale_given: bool,
    ) -> Result<Self> {
        let markers = Markers::new(checkpoint)?;
        Ok(Self {
            checkpoint,
            names,
            markers,
            config_blocks: checkpoint.config.blocks()?,
            is_scale_given,
            reader: checkpoint.reader(),
        })
    }

    fn marked(&mut self, name: &str) -> Result<Marked> {
        self.markers.comfy(name, &mut self.reader)
    }

    /// The type of a tensor's values, if they are floats. A marker can say that bytes are fp8.
    pub fn float_type(&mut self, entry: &Entry) -> Result<Option<DataType>> {
        Ok(match entry.dtype() {
            Some(DataType::Uint8) => self.marked(&entry.name)?.dtype(),
            dtype => dtype.filter(|&dtype| is_wide_float(dtype) || is_fp8(dtype)),
        })
    }

    fn id(&self, entry: &Entry) -> Result<TensorId> {
        self.checkpoint
            .find(&entry.name)
            .ok_or_else(|| Error::invalid(format!("`{}` is missing", entry.name)))
    }

    pub fn find(&mut self, codes: &Entry) -> Result<Found> {
        let name = &codes.name;
        let marked = &self.marked(name)?;
        if let Some(format) = &marked.format {
            ensure!(
                marked.dtype().is_some(),
                "`{name}` is marked as `{format}`, whose scales are not supported"
            );
        }
        let companions = self.names.companions(name);
        let mut spent = Vec::from_iter(marked.marker);
        for unknown in companions.unknown {
            let id = self.id(unknown)?;
            let changes_nothing = unknown.name.ends_with("zero_point")
                && self.reader.whole(id)?.iter().all(|&byte| byte == 0);
            ensure!(
                changes_nothing,
                "`{}` looks like a scale of `{name}`, but by no known convention, so it cannot be applied. --exclude `{name}` copies both",
                unknown.name
            );
            spent.push(id);
        }
        let scale = match companions.scales[..] {
            [] => {
                return self.check_unscaled(codes, marked).map(|()| Found {
                    scaling: None,
                    spent,
                });
            }
            [only] => only,
            [first, second, ..] => {
                return Err(Error::invalid(format!(
                    "`{name}` has two scales, `{}` and `{}`",
                    first.name, second.name
                )));
            }
        };
        let is_number = is_exponent(scale) || scale.dtype().is_some_and(is_wide_float);
        ensure!(
            is_number,
            "`{}` is {}, but a scale should be a float of 16 bits or more, or an E8M0 byte",
            scale.name,
            scale.stored
        );

        let is_tiled = marked.has_tiled_scales();
        let grid = if is_tiled {
            tiled_grid(codes, scale)
        } else {
            self.grid(codes, scale, companions.block)
        };
        let shapes = format!(
            "`{}` has shape {:?}, beside `{name}` of {:?}",
            scale.name, scale.shape, codes.shape
        );
        let scaling = Scaling {
            tensor: self.id(scale)?,
            grid: grid.map_err(|error| error.within(shapes))?,
            is_tiled,
        };
        spent.push(scaling.tensor);
        spent.extend(companions.block.map(|block| self.id(block)).transpose()?);
        Ok(Found {
            scaling: Some(scaling),
            spent,
        })
    }

    /// Some fp8 files have no scales. Others say that they have.
    fn check_unscaled(&self, codes: &Entry, marked: &Marked) -> Result<()> {
        let name = &codes.name;
        let is_matrix = codes.shape.len() > 1;
        ensure!(
            !marked.has_tiled_scales() && names::decoded(name) == *name,
            "`{name}` should have a scale, but has none"
        );
        ensure!(
            !is_matrix || !self.checkpoint.config.is_quantised(),
            "`{name}` has no scale, though the model's config says that it is quantised"
        );
        ensure!(
            !is_matrix || !self.checkpoint.is_stray_shard,
            "`{name}` has no scale in this shard, and there is no index beside it to say whether another has one"
        );
        match self.names.possible_scale(codes) {
            Some(other) if !self.is_scale_given => Err(Error::invalid(format!(
                "`{name}` has no scale by a known convention, but `{}` could be one. If it is not, pass --log2-scale 0 in a cast to a wide type; --exclude `{name}` copies both",
                other.name
            ))),
            _ => Ok(()),
        }
    }

    fn grid(&mut self, codes: &Entry, scale: &Entry, marker: Option<&Entry>) -> Result<Grid> {
        let block = match marker {
            Some(marker) => {
                let is_list =
                    marker.dtype() == Some(DataType::Int64) && marker.shape == [codes.shape.len()];
                ensure!(is_list, "`{}` is not an int64 for each axis", marker.name);
                let sizes: Vec<i64> =
                    bytemuck::pod_collect_to_vec(&self.reader.whole(self.id(marker)?)?);
                Some(sizes.into_iter().map(|size| size.max(0) as usize).collect())
            }
            None => self.markers.torchao_block(&codes.name)?,
        };
        let hints = Hints {
            block,
            config_blocks: &self.config_blocks,
            has_only_blocks: self.checkpoint.config.has_only_blocks(),
            method: self.checkpoint.config.method(),
            is_exponent: is_exponent(scale),
            is_down_proj: is_down_proj(&scale.name),
        };
        Grid::of_scale(&codes.shape, &scale.shape, &hints)
    }
}

/// ComfyUI pads its MX scales to whole tiles of this many rows and columns.
const TILE: [usize; 2] = [128, 4];

fn tiled_grid(codes: &Entry, scale: &Entry) -> Result<Grid> {
    let grid = Grid::new(&codes.shape, &[1, 32]);
    let padded = match grid.counts()[..] {
        [rows, columns] if codes.elements() > 0 => {
            Some(rows.next_multiple_of(TILE[0]) * columns.next_multiple_of(TILE[1]))
        }
        _ => None,
    };
    ensure!(
        is_exponent(scale) && padded == Some(scale.elements()),
        "it is marked as ComfyUI's mxfp8, whose scales are bytes in tiles of 128 by 4"
    );
    Ok(grid)
}

fn untiled(bytes: &[u8], rows: usize, columns: usize) -> Vec<u8> {
    let [height, width] = TILE;
    let place = |row: usize, column: usize| {
        let tile = row / height * columns.div_ceil(width) + column / width;
        // Within a tile, rows 32 apart are side by side.
        tile * height * width + row % 32 * 16 + row % height / 32 * width + column % width
    };
    (0..rows * columns)
        .map(|index| bytes[place(index / columns, index % columns)])
        .collect()
}

/// Scales in row-major order.
pub(super) enum Factors {
    Exponents(Vec<u8>),
    Floats(Vec<f64>),
}

impl Factors {
    pub fn get(&self, index: usize) -> f64 {
        match self {
            Self::Exponents(bytes) => BlockScale::from_bits(bytes[index]).to_f64(),
            Self::Floats(floats) => floats[index],
        }
    }
}

impl Scaling {
    pub fn read(&self, checkpoint: &Checkpoint, reader: &mut Reader) -> Result<Factors> {
        let scale = checkpoint.entry(self.tensor);
        let bytes = reader.whole(self.tensor)?;
        let Some(dtype) = scale.dtype().filter(|&dtype| is_wide_float(dtype)) else {
            return Ok(Factors::Exponents(match self.grid.counts()[..] {
                [rows, columns] if self.is_tiled => untiled(&bytes, rows, columns),
                _ => bytes,
            }));
        };
        let floats: Vec<f64> =
            bytemuck::pod_collect_to_vec(&convert::elements(dtype, &bytes, DataType::Float64)?);
        if let Some(factor) = floats.iter().find(|factor| !factor.is_finite()) {
            let path = checkpoint.shards[self.tensor.shard].path.display();
            return Err(Error::invalid(format!(
                "{path}: `{}` holds {factor}, which is no scale",
                scale.name
            )));
        }
        Ok(Factors::Floats(floats))
    }
}
