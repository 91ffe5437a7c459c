//! Reading a checkpoint into memory, with its fp8 tensors as codes and scales.

use std::path::Path;

use quartile_core::DataType;

use super::input::Checkpoint;
use super::jobs::Jobs;
use super::{FileCast, labels};
use crate::{Error, HostTensor, Result, TensorType};

/// The tensors of any file or model's folder that [`FileCast`] reads, under the names that a cast to floats gives them.
#[derive(Debug)]
#[non_exhaustive]
pub struct LoadedCheckpoint {
    /// In the order of the input. The scales of fp8 tensors are with those.
    pub tensors: Vec<LoadedTensor>,
    /// What had to be assumed.
    pub notices: Vec<String>,
}

/// One tensor, as it is stored.
#[derive(Debug)]
#[non_exhaustive]
pub struct LoadedTensor {
    /// Such as `model.norm.weight`.
    pub name: String,
    /// Its values, or its codes.
    pub data: HostTensor<'static>,
    /// What the codes are to be multiplied by.
    pub scales: Option<BlockScales>,
}

/// A scale for each block of a tensor. The blocks start at its first element, and may be short at its far edges.
#[derive(Debug)]
#[non_exhaustive]
pub struct BlockScales {
    /// A block's length along each axis.
    pub block: Vec<usize>,
    /// `float64`, with the tensor's rank.
    pub factors: HostTensor<'static>,
}

impl LoadedCheckpoint {
    /// `stored_as` says what the bytes are where a NumPy file does not, as [`FileCast::from`] does.
    pub fn read(path: impl AsRef<Path>, stored_as: Option<DataType>) -> Result<Self> {
        let path = path.as_ref();
        let mut checkpoint = Checkpoint::open(path)?;
        let jobs = labels::apply(stored_as, &mut checkpoint)
            .and_then(|()| Jobs::new(&FileCast::to(DataType::Float32), &checkpoint));
        let jobs = jobs.map_err(|error| error.within(path.display()))?;
        let mut reader = checkpoint.reader();
        let mut tensors = Vec::new();
        for job in jobs.list {
            let entry = checkpoint.entry(job.source);
            let dtype = entry.dtype().ok_or_else(|| {
                Error::invalid(format!(
                    "{}: `{}` is {}, which cannot be loaded",
                    path.display(),
                    entry.name,
                    entry.stored
                ))
            })?;
            let data = HostTensor::from_bytes(
                TensorType::new(dtype, &entry.shape),
                reader.whole(job.source)?,
            )?;
            let mut scales = None;
            if let Some(scaling) = job.scaling.filter(|_| entry.elements() > 0) {
                let ty = TensorType::new(DataType::Float64, &scaling.grid.counts());
                let factors = scaling.read(&checkpoint, &mut reader)?;
                let bytes: Vec<_> = (0..ty.elements())
                    .flat_map(|index| factors.get(index).to_le_bytes())
                    .collect();
                scales = Some(BlockScales {
                    block: scaling.grid.block().into(),
                    factors: HostTensor::from_bytes(ty, bytes)?,
                });
            }
            tensors.push(LoadedTensor {
                name: job.name,
                data,
                scales,
            });
        }
        Ok(Self {
            tensors,
            notices: jobs.notices,
        })
    }
}
