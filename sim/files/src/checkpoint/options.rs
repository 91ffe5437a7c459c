//! What a caller can ask of a cast, and which requests go together.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::str::FromStr;

use quartile_core::DataType;
use quartile_core::fp8::{BlockCast, Encoder, Format, Log2Scale, Overflow};

use super::names::is_wide_float;
use super::{compressed_tensors, recode};
use crate::error::ensure;
use crate::{Cancel, Error, Progress, Result};

/// A cast of the float tensors in a file or a model's folder. Other tensors, names, shapes and metadata pass unchanged.
///
/// Reading applies an fp8 tensor's scale, by any convention in docs/fp8.md, and drops it. In `.npz` and
/// `.safetensors`, writing gives an fp8 tensor `NAME` a `NAME_scale`, and it stands for its codes times that.
#[derive(Clone, Debug)]
#[must_use]
pub struct FileCast {
    pub(super) to: DataType,
    pub(super) from: Option<DataType>,
    scaling: Option<Scaling>,
    /// What stands in for no `scaling`. With none, the scale is 0.
    pub(super) default_scales: Option<Scales>,
    pub(super) overflow: Option<Overflow>,
    pub(super) compress: bool,
    pub(super) include: Vec<String>,
    pub(super) exclude: Vec<String>,
    pub(super) layout: Option<CastLayout>,
    pub(super) rounding_seed: Option<u64>,
    pub(super) keeps_codes: bool,
    pub(super) report: Option<PathBuf>,
    pub(super) overwrites: bool,
    pub(super) progress: Progress,
    pub(super) cancel: Cancel,
}

#[derive(Clone, Copy, Debug)]
enum Scaling {
    Fixed(Log2Scale),
    Chosen(Scales),
}

/// Which values share a power of two that the cast chooses. A row runs along the last axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scales {
    /// A whole tensor, at the scale with the least squared error.
    Tensor,
    /// A row, scaled up as far as it goes without overflow.
    Row,
    /// A block of this many rows and columns, scaled up as far as it goes without overflow.
    Block(NonZeroUsize, NonZeroUsize),
    /// 32 neighbours in a row, by the OCP's rule for MX.
    Mx,
}

/// Reads `tensor`, `row`, `block=RxC` or `mx`.
impl FromStr for Scales {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let block = || {
            let (rows, columns) = text.strip_prefix("block=")?.split_once(['x', 'X'])?;
            Some(Self::Block(rows.parse().ok()?, columns.parse().ok()?))
        };
        match text {
            "tensor" => Ok(Self::Tensor),
            "row" => Ok(Self::Row),
            "mx" => Ok(Self::Mx),
            _ => block().ok_or_else(|| {
                Error::invalid("expected tensor, row, mx, or a block such as block=128x128")
            }),
        }
    }
}

/// Whose convention an output follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CastLayout {
    /// Every float tensor is cast, and has a `NAME_scale`.
    #[default]
    Quartile,
    /// A model's linear layers are cast, by rows unless other scales are asked for, and transformers loads the folder.
    CompressedTensors,
}

/// Reads `quartile` or `compressed-tensors`.
impl FromStr for CastLayout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "quartile" => Ok(Self::Quartile),
            "compressed-tensors" => Ok(Self::CompressedTensors),
            _ => Err(Error::invalid("expected quartile or compressed-tensors")),
        }
    }
}

/// What the tensors that are cast become.
#[derive(Clone, Copy, Debug)]
pub(super) enum Target {
    /// A float type of 16 bits or more.
    Wide(Log2Scale),
    /// fp8 at the encoder's scale.
    Fixed(Encoder),
    /// fp8 at the best scale for each tensor.
    Searched(Encoder),
    Blocks(BlockCast),
    /// This format, from itself or its twin, under the input's own scales.
    Recoded(Format),
}

impl FileCast {
    /// A cast to an fp8 type, `float16`, `bfloat16`, `float32` or `float64`. For fp8 it chooses a scale for each
    /// tensor, except in a `.npy`, which has no room for one.
    ///
    /// It fails if it would make NaN or infinity of a finite value, NaN of an infinity, or zero of most of a tensor,
    /// unless [`FileCast::overflow`] or [`FileCast::scale`] asks for that.
    pub fn to(dtype: DataType) -> Self {
        Self {
            to: dtype,
            from: None,
            scaling: None,
            default_scales: None,
            overflow: None,
            compress: false,
            include: Vec::new(),
            exclude: Vec::new(),
            layout: None,
            rounding_seed: None,
            keeps_codes: false,
            report: None,
            overwrites: false,
            progress: Progress::default(),
            cancel: Cancel::default(),
        }
    }

    /// Says what the bytes are where a NumPy file does not: an fp8 type or `bfloat16`.
    pub fn from(self, dtype: DataType) -> Self {
        Self {
            from: Some(dtype),
            ..self
        }
    }

    /// Multiplies by 2^`scale`, in either direction.
    pub fn scale(self, scale: Log2Scale) -> Self {
        Self {
            scaling: Some(Scaling::Fixed(scale)),
            ..self
        }
    }

    /// Chooses a scale for each tensor, row or block.
    pub fn scales(self, scales: Scales) -> Self {
        Self {
            scaling: Some(Scaling::Chosen(scales)),
            ..self
        }
    }

    /// Lets values overflow, and chooses what they then become.
    pub fn overflow(self, overflow: Overflow) -> Self {
        Self {
            overflow: Some(overflow),
            ..self
        }
    }

    /// Compresses a `.npz`. One that was made from a compressed `.npz` is compressed anyway.
    pub fn compress(self, compress: bool) -> Self {
        Self { compress, ..self }
    }

    /// Casts only the tensors whose whole names match this glob, or another that is included. It must match some.
    pub fn include(mut self, glob: impl Into<String>) -> Self {
        self.include.push(glob.into());
        self
    }

    /// Leaves the tensors that match this glob as they are. It must match some.
    pub fn exclude(mut self, glob: impl Into<String>) -> Self {
        self.exclude.push(glob.into());
        self
    }

    /// Chooses whose convention the output follows. By default, a transformers folder that is cast to fp8 gets
    /// [`CastLayout::CompressedTensors`], and anything else [`CastLayout::Quartile`].
    pub fn layout(self, layout: CastLayout) -> Self {
        Self {
            layout: Some(layout),
            ..self
        }
    }

    /// Rounds stochastically. A value's result depends only on the seed, its tensor's name and its place there.
    pub fn stochastic_rounding(self, seed: u64) -> Self {
        Self {
            rounding_seed: Some(seed),
            ..self
        }
    }

    /// Fails unless the cast turns `float8_e4m3fn` into `float8_143`, or `float8_e5m2` into `float8_152`, by doubling
    /// the scales. That is what such a cast does anyway, if it is given no scale.
    pub fn keep_codes(self, keeps_codes: bool) -> Self {
        Self {
            keeps_codes,
            ..self
        }
    }

    /// Writes the summary there as JSON. If that fails, there is no output either.
    pub fn report(self, path: impl Into<PathBuf>) -> Self {
        Self {
            report: Some(path.into()),
            ..self
        }
    }

    /// Lets the output replace the input, or any other file that the cast reads.
    pub fn overwrite(self, overwrites: bool) -> Self {
        Self { overwrites, ..self }
    }

    /// Reports to `progress`, which another thread can watch.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Stops when another thread sets this flag.
    pub fn cancel(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    pub(super) fn is_for_transformers(&self) -> bool {
        self.layout == Some(CastLayout::CompressedTensors)
    }

    pub(super) fn fixed_scale(&self) -> Option<Log2Scale> {
        match self.scaling {
            Some(Scaling::Fixed(scale)) => Some(scale),
            _ => None,
        }
    }

    /// `None` for a fixed scale.
    pub(super) fn chosen_scales(&self) -> Option<Scales> {
        match self.scaling {
            Some(Scaling::Chosen(scales)) => Some(scales),
            Some(Scaling::Fixed(_)) => None,
            None => self.default_scales,
        }
    }

    /// The formats whose tensors keep every value: that of the cast, and its twin.
    pub(super) fn kept_formats(&self) -> Vec<DataType> {
        match Format::of(self.to) {
            Some(to) if self.keeps_codes => vec![recode::twin(to).data_type()],
            Some(to) if self.scaling.is_none() => vec![self.to, recode::twin(to).data_type()],
            _ => Vec::new(),
        }
    }

    pub(super) fn target(&self) -> Result<Target> {
        let to = self.to;
        ensure!(
            Format::of(to).is_some() || is_wide_float(to),
            "cannot cast to {to}, which is not a float type"
        );
        if self.is_for_transformers() {
            compressed_tensors::check_options(self)?;
        }
        if self.keeps_codes {
            self.check_keeps_codes()?;
        }
        let fixed = self.fixed_scale().unwrap_or_default();
        let Some(format) = Format::of(to) else {
            ensure!(
                self.chosen_scales().is_none(),
                "an automatic scale is for a cast to fp8, not to {to}"
            );
            ensure!(
                self.rounding_seed.is_none() || to.size() == Some(2),
                "stochastic rounding is for fp8, float16 and bfloat16, not {to}"
            );
            return Ok(Target::Wide(fixed));
        };
        ensure!(
            self.chosen_scales() != Some(Scales::Mx) || self.overflow != Some(Overflow::Nan),
            "MX always saturates, so --scales mx cannot have --overflow nan"
        );
        let overflow = self.overflow.unwrap_or_default();
        let encoder = Encoder::new(format).with_overflow(overflow);
        let blocks = |cast: BlockCast| Target::Blocks(cast.with_overflow(overflow));
        Ok(match self.chosen_scales() {
            None => Target::Fixed(encoder.with_scale(fixed)),
            Some(Scales::Tensor) => Target::Searched(encoder),
            Some(Scales::Row) => blocks(BlockCast::rows(format)),
            Some(Scales::Block(rows, columns)) => blocks(BlockCast::blocks(format, rows, columns)),
            Some(Scales::Mx) => blocks(BlockCast::mx(format)),
        })
    }

    fn check_keeps_codes(&self) -> Result<()> {
        ensure!(
            self.scaling.is_none() && self.rounding_seed.is_none(),
            "--keep-codes rounds nothing, and takes its scales from the input"
        );
        ensure!(
            Format::of(self.to).is_some_and(recode::is_graphcores),
            "--keep-codes is for a cast to float8_143 or float8_152, not to {}",
            self.to
        );
        Ok(())
    }
}
