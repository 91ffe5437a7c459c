//! Casting and loading files and models' folders.

use std::path::PathBuf;

use pyo3::prelude::*;
use quartile_core::fp8::{Log2Scale, Overflow};
use quartile_sim::files::{FileCast, LoadedCheckpoint};

use crate::error::{detached, invalid, raised};
use crate::plan::Cancel;
use crate::tensor::{Given, data_type, give};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    to: String,
    stored_as: Option<String>,
    include: Vec<String>,
    exclude: Vec<String>,
    log2_scale: Option<i32>,
    scales: Option<String>,
    layout: Option<String>,
    keep_codes: bool,
    saturate: Option<bool>,
    rounding_seed: Option<u64>,
    compress: bool,
    overwrite: bool,
}

impl Options {
    fn cast(self) -> PyResult<FileCast> {
        let mut cast = FileCast::to(data_type(&self.to)?)
            .keep_codes(self.keep_codes)
            .overwrite(self.overwrite)
            .compress(self.compress);
        if let Some(saturates) = self.saturate {
            cast = cast.overflow(if saturates {
                Overflow::Saturate
            } else {
                Overflow::Nan
            });
        }
        if let Some(layout) = self.layout {
            cast = cast.layout(layout.parse().map_err(raised)?);
        }
        if let Some(name) = self.stored_as {
            cast = cast.from(data_type(&name)?);
        }
        if let Some(exponent) = self.log2_scale {
            cast = cast.scale(Log2Scale::new(exponent).map_err(invalid)?);
        }
        if let Some(scales) = self.scales {
            cast = cast.scales(scales.parse().map_err(raised)?);
        }
        cast = self.include.into_iter().fold(cast, FileCast::include);
        cast = self.exclude.into_iter().fold(cast, FileCast::exclude);
        Ok(self
            .rounding_seed
            .into_iter()
            .fold(cast, FileCast::stochastic_rounding))
    }
}

/// Returns the summary as text and as JSON, and its notices.
#[pyfunction]
pub fn cast_files(
    py: Python,
    input: PathBuf,
    output: PathBuf,
    options: Options,
    cancel: &Cancel,
) -> PyResult<(String, String, Vec<String>)> {
    let cast = options.cast()?.cancel(cancel.0.clone());
    let summary = detached(py, || cast.run(input, output))?;
    let notices = summary
        .notices
        .iter()
        .map(|notice| quartile_sim::printable(notice));
    Ok((summary.to_string(), summary.to_json(), notices.collect()))
}

/// A tensor's name and data, and any block with its scales.
type Loaded<'py> = (String, Given<'py>, Option<(Vec<usize>, Given<'py>)>);

/// Returns the tensors, and the notices.
#[pyfunction]
pub fn load_checkpoint<'py>(
    py: Python<'py>,
    path: PathBuf,
    stored_as: Option<&str>,
) -> PyResult<(Vec<Loaded<'py>>, Vec<String>)> {
    let stored_as = stored_as.map(data_type).transpose()?;
    let loaded = detached(py, || LoadedCheckpoint::read(path, stored_as))?;
    let tensors = loaded.tensors.into_iter().map(|tensor| {
        let scales = tensor
            .scales
            .map(|scales| (scales.block, give(py, scales.factors)));
        (tensor.name, give(py, tensor.data), scales)
    });
    let notices = loaded
        .notices
        .iter()
        .map(|notice| quartile_sim::printable(notice));
    Ok((tensors.collect(), notices.collect()))
}
