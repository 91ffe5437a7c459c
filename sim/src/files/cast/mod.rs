//! Casting a whole file to or from fp8: which tensors are cast, and what becomes of their scales.

mod loss;
mod stream;
mod summary;

use std::path::Path;

use quartile_core::DataType;
use quartile_core::fp8::{Format, Log2Scale, Overflow};
use rustc_hash::FxHashMap;

use self::stream::{Job, Stream};
pub use self::summary::{CastSummary, CastTensor};
use super::entry::{Container, Entry, Stored};
use super::writer::Writer;
use super::{ArrayFile, OutputFile};
use crate::error::ensure;
use crate::host::{convert, element_size};
use crate::{Error, Progress, Result};

/// A cast of every float tensor in a file. Other tensors, names, shapes and metadata pass unchanged.
///
/// In `.npz` and `.safetensors`, an fp8 tensor `NAME` has a scalar `NAME_scale`, and stands for its codes
/// times that. Reading applies it and drops it; writing adds it.
#[derive(Clone, Debug)]
#[must_use]
pub struct FileCast {
    pub(super) to: DataType,
    from: Option<DataType>,
    /// `None` chooses for each tensor.
    pub(super) scale: Option<Log2Scale>,
    pub(super) overflow: Overflow,
    compress: bool,
    pub(super) progress: Progress,
}

fn is_wide_float(dtype: DataType) -> bool {
    matches!(
        dtype,
        DataType::Float16 | DataType::Bfloat16 | DataType::Float32 | DataType::Float64
    )
}

fn is_fp8(dtype: DataType) -> bool {
    Format::of(dtype).is_some()
}

fn scale_name(name: &str) -> String {
    format!("{name}_scale")
}

impl FileCast {
    /// A cast to an fp8 type, `float16`, `bfloat16`, `float32` or `float64`, at scale 0 with NaN on overflow.
    pub fn to(dtype: DataType) -> Self {
        Self {
            to: dtype,
            from: None,
            scale: Some(Log2Scale::ZERO),
            overflow: Overflow::Nan,
            compress: false,
            progress: Progress::default(),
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
            scale: Some(scale),
            ..self
        }
    }

    /// Takes the best scale for each tensor.
    pub fn auto_scale(self) -> Self {
        Self {
            scale: None,
            ..self
        }
    }

    /// Chooses what overflow of fp8 gives.
    pub fn overflow(self, overflow: Overflow) -> Self {
        Self { overflow, ..self }
    }

    /// Compresses a `.npz`. One that was made from a compressed `.npz` is compressed anyway.
    pub fn compress(self, compress: bool) -> Self {
        Self { compress, ..self }
    }

    /// Reports to `progress`, which another thread can watch.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Casts one file into another, a chunk at a time. On failure, an existing output is as it was.
    pub fn run(&self, input: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<CastSummary> {
        let (path, to) = (input.as_ref(), self.to);
        ensure!(
            is_fp8(to) || is_wide_float(to),
            "cannot cast to {to}, which is not a float type"
        );
        ensure!(
            self.scale.is_some() || is_fp8(to),
            "an automatic scale is for a cast to fp8, not to {to}"
        );
        let (container, mut input) = (Container::of(output.as_ref())?, ArrayFile::open(path)?);
        let mut summary = CastSummary {
            tensors: Vec::new(),
            notices: Vec::new(),
            bytes_before: input.size,
            bytes_after: 0,
            unrecorded_scale: None,
        };
        let writes_scales = is_fp8(to) && container != Container::Npy;
        let jobs = self
            .label(&mut input)
            .and_then(|()| self.jobs(&mut input, writes_scales, &mut summary.notices));
        let jobs = jobs.map_err(|error| error.within(path.display()))?;
        if input.notes.as_ref().is_some_and(|notes| !notes.is_empty())
            && container != Container::Safetensors
        {
            summary.notices.push(
                "a NumPy file has no place for the safetensors metadata, which is left out".into(),
            );
        }

        let mut entries = Vec::new();
        for job in &jobs {
            let entry = &input.entries[job.index];
            entries.push(if job.from.is_some() {
                Entry::known(&entry.name, to, &entry.shape)
            } else {
                entry.clone()
            });
            entries.extend(
                job.from
                    .filter(|_| writes_scales)
                    .map(|_| Entry::known(&scale_name(&entry.name), DataType::Float32, &[])),
            );
        }
        let passes = |job: &Job| {
            if job.from.is_some() && self.scale.is_none() {
                2
            } else {
                1
            }
        };
        self.progress.start(
            jobs.iter()
                .map(|job| input.entries[job.index].bytes * passes(job))
                .sum(),
        );
        let file = OutputFile::create(output)?;
        let writer = Writer::new(
            &file,
            container,
            entries,
            &input.notes,
            self.compress || input.is_compressed,
        )?;
        let mut stream = Stream::new(self, input, writer);
        for job in &jobs {
            let tensor = stream.cast(job)?;
            match tensor.log2_scale.filter(|_| is_fp8(to)) {
                Some(scale) if writes_scales => stream.write_scalar(2_f32.powi(-scale.get()))?,
                scale => summary.unrecorded_scale = scale,
            }
            summary.tensors.push(tensor);
        }
        stream.finish()?;
        summary.bytes_after = file.size()?;
        file.commit()?;
        summary.note_losses(to, self.overflow);
        Ok(summary)
    }

    /// Gives unlabelled arrays the type that the caller named.
    fn label(&self, input: &mut ArrayFile) -> Result<()> {
        let alone = input.container == Container::Npy;
        ensure!(
            self.from
                .is_none_or(|from| is_fp8(from) || is_wide_float(from)),
            "--from takes a float type"
        );
        for Entry { name, stored, .. } in &mut input.entries {
            match (&*stored, self.from) {
                (&Stored::Unlabelled(size), from) => {
                    let choices = if size == 1 {
                        "float8_143, float8_152, float8_e4m3fn or float8_e5m2"
                    } else {
                        "bfloat16"
                    };
                    let from = from.filter(|&from| element_size(from) == size);
                    let unknown = || {
                        Error::invalid(format!(
                            "`{name}` does not say what its {size}-byte elements are; pass --from {choices}"
                        ))
                    };
                    *stored = Stored::Known(from.ok_or_else(unknown)?);
                }
                // Codes that were saved as plain unsigned integers.
                (Stored::Known(DataType::Uint8), Some(from)) if alone && is_fp8(from) => {
                    *stored = Stored::Known(from)
                }
                (Stored::Known(DataType::Uint16), Some(from @ DataType::Bfloat16)) if alone => {
                    *stored = Stored::Known(from)
                }
                (Stored::OtherNumpy(npyz::DType::Plain(ty)), _)
                    if ty.type_char() == npyz::TypeChar::Float =>
                {
                    return Err(Error::invalid(format!(
                        "`{name}` is {stored}, whose format depends on the machine; save it as float64"
                    )));
                }
                _ => {}
            }
        }
        match (self.from, input.entries.first()) {
            (Some(from), Some(first))
                if input
                    .entries
                    .iter()
                    .all(|entry| entry.dtype() != Some(from)) =>
            {
                Err(Error::invalid(format!(
                    "--from is {from}, but the file says that `{}` is {}",
                    first.name, first.stored
                )))
            }
            _ => Ok(()),
        }
    }

    /// What to do with each array that is not the scale of another.
    fn jobs(
        &self,
        input: &mut ArrayFile,
        writes_scales: bool,
        notices: &mut Vec<String>,
    ) -> Result<Vec<Job>> {
        let entries = input.entries.clone();
        let indices: FxHashMap<&str, usize> = entries
            .iter()
            .enumerate()
            .map(|(index, entry)| (&*entry.name, index))
            .collect();
        let is_scale = |name: &str| {
            name.strip_suffix("_scale")
                .and_then(|owner| entries[*indices.get(owner)?].dtype())
                .is_some_and(is_fp8)
        };
        let (mut jobs, mut unscaled) = (Vec::new(), Vec::new());
        for (index, entry @ Entry { name, .. }) in entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| !is_scale(&entry.name))
        {
            let from = entry
                .dtype()
                .filter(|&dtype| is_fp8(dtype) || is_wide_float(dtype));
            let (reads_scale, scale) = (from.is_some_and(is_fp8), indices.get(&*scale_name(name)));
            if reads_scale || (writes_scales && from.is_some()) {
                ensure!(
                    !indices.contains_key(&*format!("{name}_scale_inv")),
                    "`{name}_scale_inv` is a scale by another convention, which is not supported"
                );
                ensure!(
                    reads_scale || scale.is_none(),
                    "`{name}_scale` exists already, so `{name}` cannot be given a scale of that name"
                );
            }
            let factor = match scale.filter(|_| reads_scale) {
                Some(&scale) => read_scale(input, scale)?,
                None => 1.0,
            };
            unscaled.extend((reads_scale && scale.is_none()).then_some(name));
            jobs.push(Job {
                index,
                from,
                factor,
            });
        }
        if let Some(first) = unscaled.first() {
            let others = if unscaled.len() > 1 {
                format!(", and so are {} more", unscaled.len() - 1)
            } else {
                String::new()
            };
            notices.push(format!(
                "`{first}` has no `{first}_scale`, so it is read at scale 0{others}"
            ));
        }
        Ok(jobs)
    }
}

fn read_scale(input: &mut ArrayFile, index: usize) -> Result<f64> {
    let Entry {
        name,
        stored,
        shape,
        ..
    } = input.entries[index].clone();
    ensure!(
        shape.iter().all(|&dim| dim == 1),
        "`{name}` has shape {shape:?}; only one scale for a whole tensor is supported"
    );
    let dtype = input.entries[index]
        .dtype()
        .filter(|&dtype| is_wide_float(dtype));
    let dtype = dtype.ok_or_else(|| {
        Error::invalid(format!(
            "`{name}` is {stored}, but a scale should be a float"
        ))
    })?;
    let factor: f64 = bytemuck::pod_read_unaligned(&convert::elements(
        dtype,
        &input.data(index)?.whole()?,
        DataType::Float64,
    )?);
    ensure!(
        factor.is_finite(),
        "`{name}` is {factor}, which is no scale"
    );
    Ok(factor)
}
