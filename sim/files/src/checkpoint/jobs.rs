//! What becomes of each tensor of the input.

use std::collections::BTreeSet;

use quartile_core::DataType;

use super::compressed_tensors::{self, Linears};
use super::input::{Checkpoint, TensorId};
use super::labels::is_long_double;
use super::names::{self, Names};
use super::scaling::{Finder, Scaling};
use super::selection::Selection;
use super::{FileCast, Scales};
use crate::entry::Stored;
use crate::error::ensure;
use crate::host::is_fp8;
use crate::{Error, Result};

/// One tensor of the output, and any scale that it gets.
pub(super) struct Job {
    pub source: TensorId,
    /// Its name in the output.
    pub name: String,
    /// The type to read it as, or `None` to copy it.
    pub from: Option<DataType>,
    pub scaling: Option<Scaling>,
    /// Whether it is fp8 that must not be rounded again.
    pub keeps_values: bool,
}

impl Job {
    pub fn reads_fp8(&self) -> bool {
        self.from.is_some_and(is_fp8)
    }
}

pub(super) struct Jobs {
    /// In the order of the input. The scales that they apply have none.
    pub list: Vec<Job>,
    /// Whether some quantised weight is copied as it is, and still needs the config.
    pub leaves_quantised: bool,
    reads_fp8: bool,
    /// The kind of scale that the config will name, in the compressed-tensors layout.
    pub strategy: Option<Scales>,
    pub notices: Vec<String>,
}

impl Jobs {
    pub fn new(options: &FileCast, checkpoint: &Checkpoint) -> Result<Self> {
        let names: Names = checkpoint
            .shards
            .iter()
            .flat_map(|shard| &shard.entries)
            .collect();
        let bookkeeping = names.bookkeeping();
        let all: Vec<_> = checkpoint
            .tensors()
            .map(|(_, entry)| entry.name.as_str())
            .collect();
        let selection = Selection::new(options, &all)?;
        let linears = options
            .is_for_transformers()
            .then(|| Linears::new(options, checkpoint))
            .transpose()?;

        let is_scale_given = options.fixed_scale().is_some() && !is_fp8(options.to);
        let mut finder = Finder::new(checkpoint, &names, is_scale_given)?;
        let mut list = Vec::new();
        for (source, entry) in checkpoint.tensors() {
            let is_chosen = selection.has(&entry.name)
                && !bookkeeping.contains(&*entry.name)
                && linears.as_ref().is_none_or(|linears| linears.has(entry));
            list.push(Job {
                source,
                name: entry.name.clone(),
                from: if is_chosen {
                    finder.float_type(entry)?
                } else {
                    None
                },
                scaling: None,
                keeps_values: false,
            });
        }
        keep_fp8_values(options, &mut list)?;

        let mut spent = BTreeSet::new();
        for job in &mut list {
            let entry = checkpoint.entry(job.source);
            if job.reads_fp8() {
                let found = finder.find(entry)?;
                job.scaling = found.scaling;
                job.name = names::decoded(&entry.name);
                spent.extend(found.spent);
            } else if let Some(linears) = &linears
                && job.from.is_none()
                && linears.has(entry)
            {
                linears.check_left(entry)?;
            }
        }
        list.retain(|job| !spent.contains(&job.source));

        let is_quantised = |job: &&Job| {
            let entry = checkpoint.entry(job.source);
            let is_weights_scale =
                bookkeeping.contains(&*job.name) && !names::is_of_activations(&job.name);
            job.from.is_none()
                && !names::is_file_marker(&job.name)
                && (is_weights_scale || entry.dtype().is_some_and(is_fp8))
        };
        let left = list.iter().find(is_quantised).map(|job| job.name.clone());
        let mut strategy = None;
        if linears.is_some() {
            let scales = compressed_tensors::strategy(options, checkpoint, &list)?;
            compressed_tensors::check_experts(checkpoint, &list, scales)?;
            strategy = Some(scales);
        }
        let mut jobs = Self {
            reads_fp8: list.iter().any(Job::reads_fp8),
            list,
            leaves_quantised: left.is_some(),
            notices: linears
                .iter()
                .flat_map(|linears| linears.notices(options))
                .collect(),
            strategy,
        };
        if let Some(left) = left {
            ensure!(
                linears.is_none(),
                "`{left}` is part of a quantisation that would be left as it is; cast the model to bfloat16 first"
            );
            if checkpoint.config.is_quantised() && checkpoint.folder.is_some() && jobs.reads_fp8 {
                jobs.notices.push(format!("the quantisation config is kept for `{left}`, and no longer fits the tensors that were cast"));
            }
        } else if jobs.reads_fp8 {
            jobs.list
                .retain(|job| job.from.is_some() || !names::is_file_marker(&job.name));
        }
        jobs.check_any_cast()?;
        let cast = jobs.list.iter().filter(|job| job.from.is_some());
        let cast: Vec<_> = cast
            .map(|job| checkpoint.entry(job.source).name.as_str())
            .collect();
        if let Some(glob) = selection.idle_include(&cast) {
            let rule = match linears {
                Some(_) => {
                    "Only linear layers are cast for transformers, and not heads or routers; --layout quartile casts any float"
                }
                None => "Scales and tensors that are not floats are always copied",
            };
            return Err(Error::invalid(format!(
                "--include `{glob}` leaves nothing to cast. {rule}"
            )));
        }
        if options.misleads_transformers(checkpoint) {
            jobs.notices.push("transformers would ignore the scales of this layout; decode the folder before it is loaded, or use --layout compressed-tensors".into());
        }
        jobs.note_assumptions(checkpoint);
        Ok(jobs)
    }

    /// Whether the input was quantised, and none of that is left.
    pub fn ends_quantisation(&self) -> bool {
        !self.leaves_quantised && self.reads_fp8
    }

    pub fn of_shard(&self, shard: usize) -> &[Job] {
        let before = |shard: usize| self.list.partition_point(|job| job.source.shard < shard);
        &self.list[before(shard)..before(shard + 1)]
    }

    fn check_any_cast(&self) -> Result<()> {
        ensure!(
            self.strategy.is_none() || self.list.iter().any(|job| job.from.is_some()),
            "there is no linear layer to cast. The output head, embeddings, norms and biases stay as they are, but for --layout quartile"
        );
        Ok(())
    }

    fn note_assumptions(&mut self, checkpoint: &Checkpoint) {
        let mut note = |is_so: &dyn Fn(&Job) -> bool, sentence: &dyn Fn(&str) -> String| {
            let mut jobs = self.list.iter().filter(|job| is_so(job));
            let Some(first) = jobs.next() else { return };
            self.notices.push(match jobs.count() {
                0 => sentence(&first.name),
                more => format!("{}, and so are {more} more", sentence(&first.name)),
            });
        };
        let stored = |job: &Job| &checkpoint.entry(job.source).stored;
        note(&|job| job.reads_fp8() && job.scaling.is_none(), &|name| {
            format!("`{name}` has no `{name}_scale`, so it is read at scale 0")
        });
        note(&|job| is_long_double(stored(job)), &|name| {
            format!(
                "`{name}` has long doubles, whose format depends on the machine, so it is copied"
            )
        });
        note(
            &|job| matches!(stored(job), Stored::Opaque { .. }),
            &|name| format!("`{name}` is not an array of numbers, so it is copied unread"),
        );
    }
}

/// An input that has tensors in the format of the cast, or in its twin, is fp8 already. Those keep their values, and
/// the others were left wide on purpose, so they are copied unless the caller names them.
fn keep_fp8_values(options: &FileCast, jobs: &mut [Job]) -> Result<()> {
    let formats = options.kept_formats();
    for job in &mut *jobs {
        job.keeps_values = job.from.is_some_and(|from| formats.contains(&from));
    }
    if !jobs.iter().any(|job| job.keeps_values) {
        ensure!(
            !options.keeps_codes,
            "--keep-codes finds no {} tensor to turn into {}",
            formats[0],
            options.to
        );
        return Ok(());
    }
    if options.include.is_empty() || options.keeps_codes {
        for job in jobs.iter_mut().filter(|job| !job.keeps_values) {
            job.from = None;
        }
    }
    let rounds = jobs
        .iter()
        .any(|job| job.from.is_some() && !job.keeps_values);
    ensure!(
        rounds || options.rounding_seed.is_none(),
        "it is fp8 already, so nothing is rounded; for stochastic rounding under new scales, pass --scales too"
    );
    Ok(())
}
