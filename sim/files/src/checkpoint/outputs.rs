//! The tensors that a cast will write, checked so that they will be read back as they are meant.

use std::collections::BTreeSet;

use quartile_core::DataType;

use super::grid::{Grid, Hints};
use super::jobs::Job;
use super::names::{Names, OWN_BLOCK, OWN_SCALE};
use super::options::Target;
use super::{Cast, Scales, encode, scaling};
use crate::entry::{Container, Entry};
use crate::error::ensure;
use crate::host::is_fp8;
use crate::{Error, Result};

/// The entries of one file.
#[derive(Default)]
pub(super) struct Outputs {
    pub entries: Vec<Entry>,
    /// One for each job.
    pub places: Vec<Place>,
}

/// Which entries a job writes.
pub(super) struct Place {
    pub tensor: usize,
    pub scale: Option<(usize, DataType)>,
    /// With the sizes that it holds.
    pub block: Option<(usize, Vec<usize>)>,
}

impl Outputs {
    fn add(&mut self, entry: Entry) -> usize {
        self.entries.push(entry);
        self.entries.len() - 1
    }

    fn add_job(&mut self, cast: &Cast, job: &Job) -> Result<()> {
        let source = cast.checkpoint.entry(job.source);
        let to = cast.options.to;
        let tensor = self.add(if job.from.is_some() {
            Entry::known(&job.name, to, &source.shape)
        } else {
            source.clone()
        });
        let mut place = Place {
            tensor,
            scale: None,
            block: None,
        };
        if job.from.is_some() && is_fp8(to) {
            if cast.container == Container::Npy {
                let has_one_power = matches!(
                    (cast.target_of(job), &job.scaling),
                    (Target::Fixed(_) | Target::Searched(_), _) | (Target::Recoded(_), None)
                );
                ensure!(
                    has_one_power,
                    "a .npy has no room for the scales of `{}`; use .npz or .safetensors",
                    job.name
                );
            } else {
                self.add_scale(cast, job, &mut place)?;
            }
        }
        self.places.push(place);
        Ok(())
    }

    fn add_scale(&mut self, cast: &Cast, job: &Job, place: &mut Place) -> Result<()> {
        let source = cast.checkpoint.entry(job.source);
        let is_for_transformers = cast.options.is_for_transformers();
        let (grid, dtype) = match (cast.target_of(job), &job.scaling) {
            (Target::Blocks(blocks), _) => {
                encode::check_band(blocks, source)?;
                let is_mx = cast.options.chosen_scales() == Some(Scales::Mx);
                (
                    Some(Grid::new(&source.shape, &blocks.block())),
                    if is_mx {
                        DataType::Uint8
                    } else {
                        DataType::Float32
                    },
                )
            }
            (Target::Recoded(_), Some(scaling)) => {
                let scale = cast.checkpoint.entry(scaling.tensor);
                let dtype = match scale.dtype() {
                    _ if is_for_transformers => DataType::Float32,
                    _ if scaling::is_exponent(scale) => DataType::Uint8,
                    Some(DataType::Float64) => DataType::Float64,
                    _ => DataType::Float32,
                };
                (
                    Some(scaling.grid.clone()).filter(|grid| match cast.jobs.strategy {
                        Some(strategy) => strategy != Scales::Tensor,
                        None => !grid.is_whole(),
                    }),
                    dtype,
                )
            }
            _ => (None, DataType::Float32),
        };
        let shape = match &grid {
            Some(grid) => grid.scale_shape(),
            None if is_for_transformers => vec![1],
            None => Vec::new(),
        };
        let name = format!("{}{OWN_SCALE}", job.name);
        place.scale = Some((self.add(Entry::known(&name, dtype, &shape)), dtype));

        let Some(grid) = grid.filter(|_| !is_for_transformers && source.elements() > 0) else {
            return Ok(());
        };
        let hints = Hints {
            is_exponent: dtype == DataType::Uint8,
            is_down_proj: scaling::is_down_proj(&name),
            ..Hints::default()
        };
        let keeps_config = cast.checkpoint.config.is_quantised() && !cast.jobs.ends_quantisation();
        if keeps_config
            || Grid::of_scale(&source.shape, &shape, &hints).ok().as_ref() != Some(&grid)
        {
            let marker = Entry::known(
                &format!("{}{OWN_BLOCK}", job.name),
                DataType::Int64,
                &[grid.block().len()],
            );
            place.block = Some((self.add(marker), grid.block().into()));
        }
        Ok(())
    }
}

/// One for each shard that is written.
pub(super) fn of(cast: &Cast) -> Result<Vec<Outputs>> {
    let mut all = Vec::new();
    for shard in 0..cast.checkpoint.written().len() {
        let mut outputs = Outputs::default();
        cast.jobs
            .of_shard(shard)
            .iter()
            .try_for_each(|job| outputs.add_job(cast, job))?;
        all.push(outputs);
    }
    check_names(&all)?;
    Ok(all)
}

fn check_names(all: &[Outputs]) -> Result<()> {
    let entries = || all.iter().flat_map(|outputs| &outputs.entries);
    let mut seen = BTreeSet::new();
    for Entry { name, .. } in entries() {
        ensure!(
            seen.insert(name),
            "`{name}` exists already, so the cast cannot give that name to a scale or a decoded weight"
        );
    }
    let names: Names = entries().collect();
    for outputs in all {
        for place in outputs.places.iter().filter(|place| place.scale.is_some()) {
            let name = &outputs.entries[place.tensor].name;
            let companions = names.companions(name);
            let stale_block = companions.block.filter(|_| place.block.is_none());
            // The first is its own.
            if let Some(other) = companions
                .scales
                .into_iter()
                .skip(1)
                .chain(companions.unknown)
                .chain(stale_block)
                .next()
            {
                return Err(Error::invalid(format!(
                    "`{}` would be taken for a scale of `{name}`; --exclude `{name}`, or cast both",
                    other.name
                )));
            }
        }
    }
    Ok(())
}
